//! Gives a program facts, tensors and a predicate from Rust: `cargo run --example facts`.

use lgc::ndarray::array;
use lgc::{Options, Program, Source, Value};

const TEXT: &str = "
    P :: similar(A, B) :- point(A, U), point(B, V), A \\== B, P is max(0, cosine(U, V)).
    similar_to_a_long_name(A) :- similar(A, B), letters(B, Count), Count > 4.
";

fn main() -> Result<(), lgc::Error> {
    let points = [("ann", array![1f32, 0.]), ("bertha", array![3., 4.])];
    let options = Options::default().facts("point", points.map(|(name, point)| [Value::from(name), point.into()]));
    let options = options.predicate("letters", 1, 1, |inputs| {
        let name = inputs[0].as_str().ok_or("it takes a name")?;
        Ok(vec![vec![Value::Integer(name.chars().count() as i64)]])
    });
    let mut program = Program::load(Source::Text(TEXT), &options)?;
    program.add_facts("point", [[Value::from("cy"), array![0f32, 1.].into()]])?;
    program.add("alone(A) :- point(A, _), \\+ similar_to_a_long_name(A).")?;
    program.query("alone(_)")?.queries.iter().for_each(|answer| println!("{}: {:.2}", answer.atom, answer.value));
    Ok(())
}
