//! Resolution with tabling. Certain goals are simply run; uncertain ones leave their proofs in a graph.

mod builtins;
mod call;
mod choose;
mod collect;
mod frameless;
mod graph;
mod lookup;
mod machine;
mod numbers;
mod prune;
mod seen;
mod table;
mod tabling;
mod tensors;
mod trace;
mod weights;

pub use graph::{Graph, Node, Truth, Variable};
pub use machine::Grounder;
pub use table::Answers;
pub use trace::{Derivation, Note, Trace};
pub use weights::{Weight, Weights};

use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::program::Database;
use crate::random::Stream;
use crate::syntax::Operators;
use crate::term::{Store, Term};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What grounding sometimes needs to know of values. An implementation may itself ground other goals.
pub trait Oracle: Sync {
    /// The numbers in each tensor.
    fn values(&self, store: &Store, tensors: &[Term]) -> Result<Vec<Vec<f32>>>;

    /// The probability of each value of each variable.
    fn distributions(&self, store: &Store, graph: &Graph, variables: &[u32]) -> Result<Vec<Vec<f64>>>;

    /// The probability of each goal, given the evidence.
    fn probabilities(&self, store: &Store, graph: &Graph, goals: &[Truth], evidence: Truth) -> Result<Vec<f64>>;
}

/// All that the grounders of one run share.
#[derive(Clone, Copy)]
pub struct World<'p> {
    pub database: &'p Database,
    pub operators: &'p Operators,
    pub limits: &'p Limits,
    pub random: Stream,
    pub oracle: &'p dyn Oracle,
    pub output: &'p Output,
}

/// What a program has written, whichever goal or action wrote it.
#[derive(Default)]
pub struct Output(Mutex<String>, Mutex<BTreeMap<String, BTreeSet<String>>>);

impl Output {
    /// The message of each `warn/2`, with the items that it was given.
    pub fn warnings(&self) -> MutexGuard<'_, BTreeMap<String, BTreeSet<String>>> {
        self.1.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn text(&self) -> MutexGuard<'_, String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
