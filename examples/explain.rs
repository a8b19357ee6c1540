//! Trains a program and times its explanations: `explain PROGRAM GOAL [NAME=VALUE...]`. `{}` in the goal counts from 1.

use lgc::{Options, Program, Source};
use std::time::Instant;

const GOALS: u32 = 100;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, goal, params @ ..] = &arguments[..] else { return Err("give a program and a goal".into()) };
    let params = params.iter().filter_map(|param| param.split_once('='));
    let options = params.fold(Options::default(), |options, (name, value)| options.set(name, value));
    let mut program = Program::load(Source::Path(name.as_ref()), &options)?;
    program.run()?;
    // The first one also indexes the facts.
    let explain = |number: u32| program.explain(&goal.replace("{}", &number.to_string()), 1);
    lgc::report::write_results(&explain(1)?, &mut std::io::stdout())?;
    let start = Instant::now();
    (2..2 + GOALS).try_for_each(|number| explain(number).map(drop))?;
    println!(r#"{{"milliseconds": {}}}"#, (start.elapsed() / GOALS).as_secs_f64() * 1e3);
    Ok(())
}
