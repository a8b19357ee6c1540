//! What running a program gives.

use super::{Place, Problem};
use crate::infer::theory::AxiomInstance;
use crate::learn::{Evaluation, Learned, Progress, Reason, Training};
use crate::program::Semantics;
use crate::tasks::{Answer, Influence};

/// The results of a run or of a query.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The answers to the queries, in the order they were asked and found.
    pub queries: Vec<Answer>,
    /// What their values mean. Any but `Exact` is an approximation.
    pub semantics: Semantics,
    /// What a task other than `Probability` found, or an explanation.
    pub outcome: Option<Outcome>,
    /// The natural logarithm of the evidence's probability.
    pub log_evidence: f64,
    /// One entry for each `train` block that ran.
    pub trainings: Vec<Training>,
    /// One entry for each action but `train`.
    pub evaluations: Vec<Evaluation>,
    /// After a run, each learned predicate that is trained.
    pub learned: Vec<Learned>,
    /// What the program wrote with `write/1`, `format/2` and the like.
    pub output: String,
    /// What the user should know of, though it stopped nothing.
    pub warnings: Vec<Problem>,
}

impl Report {
    /// A metric of the block with this name.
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
    /// Any other action is done.
    Evaluated(&'a Evaluation),
}

/// What a task found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The report's queries have the values 0 and 1 that are likeliest together.
    Assignment {
        /// For `mpe` that of the whole world; for `map` that of the values given the evidence.
        probability: f64,
        /// Its natural logarithm.
        log_probability: f64,
    },
    /// The best decisions.
    Strategy {
        /// Each decision's atom, and whether to make it true.
        decisions: Vec<(String, bool)>,
        /// The expected utility.
        score: f64,
    },
    /// For each sampled world, the answers that hold in it.
    Samples(Vec<Vec<String>>),
    /// Probabilities learnt from interpretations.
    Learnt {
        /// The program's own file, with the learnt probabilities in place.
        program: String,
        /// Each learnt clause, from whichever file.
        clauses: Vec<String>,
        /// The natural logarithm of the examples' probability.
        log_likelihood: f64,
    },
    /// One for each answer that is explained.
    Explanations(Vec<Explanation>),
    /// The axioms of the theory or the formula that is explained, the least true first.
    Axioms(Vec<AxiomValue>),
}

/// How true an axiom is, and where it is least so.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AxiomValue {
    /// As a theory would write it.
    pub formula: String,
    /// Where its clause is.
    pub place: Place,
    /// Its degree, or under `logic = exact` its probability.
    pub value: f64,
    /// Its weight in the theory.
    pub weight: f64,
    /// The rows of its outermost range.
    pub instances: usize,
    /// The least true of those rows, in that order.
    pub worst: Vec<AxiomInstance>,
}

/// Why an answer holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer and its probability.
    pub answer: Answer,
    /// Its likeliest proofs before any evidence, best first.
    pub proofs: Vec<ProofTree>,
    /// The uncertain facts that it is most sensitive to, strongest first.
    pub influences: Vec<Influence>,
    /// One for each case of a learned predicate in those proofs, unless an earlier answer has it.
    pub reasons: Vec<Reason>,
}

/// One proof.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProofTree {
    /// The natural logarithm of the probability of its choices.
    pub log_probability: f64,
    /// Each goal, followed by the goals of its clause.
    pub steps: Vec<ProofStep>,
}

/// One goal of a proof.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProofStep {
    /// 0 for a goal that was asked.
    pub depth: usize,
    /// The goal as it was proved.
    pub goal: String,
    /// The weight of its clause, if that has one.
    pub probability: Option<f64>,
    /// Where its clause is, unless that is a plain fact.
    pub place: Option<Place>,
    /// Whether its proof is given earlier.
    pub is_repeat: bool,
}
