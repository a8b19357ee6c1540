//! Trains a candle module of one's own through the logic, saves it, and loads it: `cargo run --example module`.

use lgc::candle_core::{DType, Device};
use lgc::{Options, Program, Source};

const TEXT: &str = "
    data image(Index, Pixels, Digit) { from = dataset(digits). }
    network reader = [flatten, mine].
    nn(reader, [X], D, 0..9) :: digit(X, D).
    examples digits(First, Last) { digit(X, ?D) :- between(First, Last, I), image(I, X, D). }
    train { on = digits(0, 1399).  epochs = 10.  optimizer = adam(0.01). }
    evaluate test { on = digits(1400, 1796). }
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let variables = candle_nn::VarMap::new();
    let layer =
        candle_nn::linear_no_bias(64, 10, candle_nn::VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu))?;
    let mut options = Options::default().module("mine", layer, variables.all_vars());
    let (mut program, folder) = (Program::load(Source::Text(TEXT), &options)?, tempfile::tempdir()?);
    println!("trained: {:?}", program.run()?.metric("test", "accuracy"));
    program.save(folder.path(), false)?;
    options.model = Some(folder.path().into());
    println!("loaded: {:?}", Program::load(Source::Text(TEXT), &options)?.run()?.metric("test", "accuracy"));
    Ok(())
}
