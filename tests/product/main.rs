//! The tests that need nothing but this repository.

mod boosting;
mod brute_force;
mod calibration;
mod command;
mod concepts;
mod data;
mod datasets;
mod docs;
mod embedding;
mod files;
mod formulas;
mod frameless;
mod fuzz;
mod images;
mod import;
mod import_relational;
mod labels;
mod learned;
mod learning;
mod lints;
mod long;
mod mining;
mod random_programs;
mod repl;
mod resume;
mod settings;
mod shapes;
mod sweep;
mod tasks;
mod theories;
mod trees;

use lgc::{Error, Kernels, Options, Program, Report, Source};
use std::path::Path;
use std::process::{Command, Output};

/// With the feature `cuda`, what is compared with the fused kernels is the GPU.
const PLAIN: Kernels = if cfg!(feature = "cuda") { Kernels::Cuda } else { Kernels::Plain };

fn try_run(text: &str, options: &Options) -> Result<Report, Error> {
    Program::load(Source::Text(text), options)?.run()
}

#[track_caller]
fn run(text: &str) -> Report {
    try_run(text, &Options::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

fn lgc(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_lgc")).args(arguments).current_dir(folder).output().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// A seeded generator, independent of the product's.
struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (((self.0 ^ self.0 >> 29).wrapping_mul(0x2545_f491_4f6c_dd1d) >> 33) % count as u64) as usize
    }

    /// Probabilities in thousandths that add up to 1.
    fn distribution(&mut self, count: usize) -> Vec<f64> {
        let raw: Vec<usize> = (0..count).map(|_| 1 + self.below(9)).collect();
        let mut parts: Vec<usize> = raw.iter().map(|weight| 1000 * weight / raw.iter().sum::<usize>()).collect();
        parts[0] += 1000 - parts.iter().sum::<usize>();
        parts.into_iter().map(|part| part as f64 / 1000.).collect()
    }
}

fn disjunction(probabilities: &[f64], head: impl Fn(usize) -> String) -> String {
    probabilities
        .iter()
        .enumerate()
        .map(|(at, probability)| format!("{probability}::{}", head(at)))
        .collect::<Vec<_>>()
        .join("; ")
}
