//! Loads a program from text, trains it, and asks it questions: `cargo run --example embed`.

use lgc::{Options, Program, Source};

const TEXT: &str = "
    param epochs = 1.

    t(_) :: rain.
    0.2 :: sprinkler.
    wet :- rain.
    wet :- sprinkler.

    examples days { Seen :: wet :- member(Seen, [1, 1, 1, 0, 0]). }
    train { on = days. epochs = $epochs. optimizer = sgd(2). }
";

fn main() -> Result<(), lgc::Error> {
    let mut program = Program::load(Source::Text(TEXT), &Options::default().set("epochs", 100))?;
    for clause in &program.run()?.trainings[0].learnt {
        println!("learnt {clause}");
    }
    for answer in program.query("wet, \\+ sprinkler")?.queries {
        println!("{}: {:.3}", answer.atom, answer.value);
    }
    Ok(())
}
