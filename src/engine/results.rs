//! What running a program gives.

use super::Problem;
use crate::learn::{Evaluation, Progress, Training};

/// One answer to a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// As Prolog's `writeq` writes it.
    pub atom: String,
    /// Its probability, given the evidence.
    pub value: f64,
    /// The natural logarithm of the value. It stays right where the value underflows.
    pub log_value: f64,
}

/// The results of a run or of a query.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The answers to the queries, in the order they were asked and found.
    pub queries: Vec<Answer>,
    /// The natural logarithm of the evidence's probability.
    pub log_evidence: f64,
    /// One entry for each `train` block that ran.
    pub trainings: Vec<Training>,
    /// One entry for each `evaluate` block.
    pub evaluations: Vec<Evaluation>,
    /// What the program wrote with `write/1`, `format/2` and the like.
    pub output: String,
    /// What the user should know of, though it stopped nothing.
    pub warnings: Vec<Problem>,
}

impl Report {
    /// A metric of the `evaluate` block with this name.
    pub fn metric(&self, block: &str, metric: &str) -> Option<f64> {
        let evaluation = self.evaluations.iter().find(|evaluation| evaluation.name == block)?;
        evaluation.metrics.iter().find(|(name, _)| name == metric).map(|&(_, value)| value)
    }

    /// The value of the answer that is written this way.
    pub fn value(&self, atom: &str) -> Option<f64> {
        self.queries.iter().find(|answer| answer.atom == atom).map(|answer| answer.value)
    }
}

/// Something that has just happened in a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A training step is done.
    Step(Progress),
    /// A `train` block is done.
    Trained(&'a Training),
    /// An `evaluate` block is done.
    Evaluated(&'a Evaluation),
}
