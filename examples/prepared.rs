//! Prepares a query once, and calls it often and from several threads: `cargo run --release --example prepared`.

use lgc::{Options, Program, Source, Value};
use std::time::Instant;

const TEXT: &str = "
    0.1 :: burglary.  0.2 :: earthquake.
    0.9 :: alarm :- burglary.  0.3 :: alarm :- earthquake.
    0.7 :: calls(Neighbour) :- alarm, integer(Neighbour).
";
const CALLS: u32 = 50_000;

fn main() -> Result<(), lgc::Error> {
    let program = Program::load(Source::Text(TEXT), &Options::default())?;
    let calls = program.prepare("calls(Neighbour)", &["Neighbour"])?;
    std::thread::scope(|scope| {
        for neighbour in 0..2 {
            let calls = &calls;
            scope.spawn(move || println!("{:?}", calls.call(&[neighbour.into()])));
        }
    });
    let time = |input: fn(u32) -> Value| {
        let start = Instant::now();
        (0..CALLS)
            .try_for_each(|at| calls.call(&[input(at)]).map(drop))
            .map(|()| start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
    };
    let (known, new) = (time(|at| (at % 100).into())?, time(|at| (100 + at).into())?);
    println!(r#"{{"known": {known}, "new": {new}}}"#);
    Ok(())
}
