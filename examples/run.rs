//! Runs a program through the library: `cargo run --release --example run digit_addition epochs=3`.
//! The benchmarks time this beside the command.

use lgc::{Options, Program, Source, report};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, params) = arguments.split_first().ok_or("usage: run PROGRAM [NAME=VALUE]...")?;
    let mut options = Options::default();
    for param in params {
        let (name, value) = param.split_once('=').ok_or("a param is NAME=VALUE")?;
        options = options.set(name, value);
    }
    let results = Program::load(Source::Path(path.as_ref()), &options)?.run()?;
    results.trainings.iter().for_each(|training| eprintln!("{}", report::describe_training(training)));
    Ok(report::write_json(&results, &mut std::io::BufWriter::new(std::io::stdout().lock()))?)
}
