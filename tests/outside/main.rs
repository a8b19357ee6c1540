//! Tests on other people's data and programs: Chromium, tmux, Slurm and Grid Engine.
//! `LGC_DATA` must hold the named data sets, `LGC_PROBLOG` the folders
//! `conformance` (ProbLog's own tests, with their answers) and `faults`, and `LGC_LTN` the files
//! `operator_values.json` and `expected_counts.json`.

mod browser;
mod calibration;
mod catalogue;
mod ltn;
mod operators;
mod problog;
mod relational;
mod schedulers;
mod terminal;
mod trees;

use lgc::{Options, Program, Report, Source};
use std::path::PathBuf;

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

fn json(variable: &str, file: &str) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(folder(variable).join(file)).unwrap()).unwrap()
}

#[track_caller]
fn run(text: &str) -> Report {
    Program::load(Source::Text(text), &Options::default())
        .and_then(|mut program| program.run())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn bundled(name: &str, params: &[(&str, &str)]) -> Report {
    let options = params.iter().fold(Options::default(), |options, (name, value)| options.set(name, value));
    Program::load(Source::Path(name.as_ref()), &options).unwrap().run().unwrap()
}

#[test]
fn mnist_addition_reaches_deepproblogs_accuracy() {
    let report = bundled("mnist_addition", &[]);
    assert_eq!((report.trainings[0].examples, report.evaluations[0].cases), (30_000, 5_000));
    assert!(report.metric("test", "accuracy").unwrap() >= 0.972);
}

#[test]
fn longer_numbers_pair_all_the_images_and_decode_by_their_best_proof() {
    let report = bundled("mnist_addition", &[("digits", "4"), ("epochs", "3"), ("batch", "4")]);
    assert_eq!((report.trainings[0].examples, report.evaluations[0].cases), (7_500, 1_250));
    assert!(report.metric("test", "accuracy").unwrap() >= 0.8);
}
