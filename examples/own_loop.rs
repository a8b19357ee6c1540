//! Uses the logic as a loss in one's own candle training loop: `cargo run --example own_loop`.

use candle_nn::{AdamW, Optimizer};
use lgc::candle_core::{DType, Device, Tensor, Var};
use lgc::{Column, Options, Program, Source, Value};

const TEXT: &str = "
    network given = softmax.
    nn(given, [Scores], D, 0..2) :: digit(Scores, D).
    addition(X, Y, Sum) :- digit(X, A), digit(Y, B), Sum is A + B.
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let program = Program::load(Source::Text(TEXT), &Options::default())?;
    let addition = program.prepare("addition(X, Y, Sum)", &["X", "Y", "Sum"])?;
    // Three symbols, of which only some sums are known.
    let (scores, sums) = (Var::zeros((3, 3), DType::F32, &Device::Cpu)?, [4, 2, 1].map(Value::from));
    let (left, right) = (Tensor::new(&[0u32, 0, 1], &Device::Cpu)?, Tensor::new(&[0u32, 1, 2], &Device::Cpu)?);
    let mut optimizer = AdamW::new_lr(vec![scores.clone()], 0.1)?;
    for _ in 0..100 {
        let (x, y) = (scores.index_select(&left, 0)?, scores.index_select(&right, 0)?);
        let logs = addition.log_probabilities(&[Column::Tensor(&x), Column::Tensor(&y), Column::Values(&sums)])?;
        optimizer.backward_step(&logs.mean_all()?.neg()?)?;
    }
    println!("the symbols are {:?}", scores.argmax(1)?.to_vec1::<u32>()?);
    Ok(())
}
