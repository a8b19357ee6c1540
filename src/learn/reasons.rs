//! What a learned predicate has become, and why it gives a case its value.

use crate::program::LearnBlock;
use crate::syntax::quoted;

/// A learned predicate, as training left it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learned {
    /// Its name.
    pub name: String,
    /// Its number of arguments.
    pub arity: usize,
    /// Ordinary clauses that, beside the same facts and rules, give the same predictions.
    pub program: String,
    /// Its trees.
    pub diagrams: Vec<Diagram>,
}

/// Boxes of text, with lines from each to those below it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagram {
    /// A few words.
    pub title: String,
    /// The top one is first, and each comes before those below it.
    pub boxes: Vec<DiagramBox>,
}

/// One box of a diagram.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiagramBox {
    /// Its text.
    pub lines: Vec<String>,
    /// The position of each box below it, with a word for the line to it.
    pub below: Vec<(usize, &'static str)>,
}

/// Why a learned predicate gives one case its value.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// The case.
    pub atom: String,
    /// How the clauses make up the value, or why there are none.
    pub summary: String,
    /// The learned clauses that hold of it.
    pub clauses: Vec<FiredClause>,
}

/// A learned clause that holds of a case.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct FiredClause {
    /// As the written model has it.
    pub clause: String,
    /// In a tree, what it adds to each score.
    pub values: Vec<f64>,
    /// In a CRM, its part of the 100 that the predicted class has.
    pub relevance: Option<f64>,
    /// Each variable of its body, with its value in one solution.
    pub bindings: Vec<(String, String)>,
    /// The tests of its tree that failed on the way to it.
    pub failed: Vec<String>,
    /// The positions of the clauses that it was composed from.
    pub parents: Vec<usize>,
}

/// `label` stands for the class or the number. Without it, `_` does.
pub(super) fn atom_text(block: &LearnBlock, inputs: impl Iterator<Item = String>, label: Option<&str>) -> String {
    let mut args: Vec<String> = inputs.collect();
    block.prediction.position().into_iter().for_each(|at| args.insert(at, label.unwrap_or("_").to_string()));
    format!("{}({})", quoted(block.name.text()), args.join(", "))
}
