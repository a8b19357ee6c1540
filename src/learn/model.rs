//! What a learned predicate has learnt, apart from any world. This is what a saved model holds of it.

use super::boost::Forest;
use super::reasons::{Learned, quoted};
use crate::coverage::{Test, Written};
use crate::program::{Database, LearnBlock, Module, Prediction, WIDEST_MODE};
use crate::term::Symbol;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    /// As `writeq` gives them. Empty unless it predicts a class and has met its examples.
    pub classes: Vec<String>,
    /// Absent until it is trained.
    pub forest: Option<Forest>,
}

impl Model {
    pub fn is_trained(&self) -> bool {
        self.forest.is_some()
    }

    /// How many scores it gives a case.
    pub fn width(&self) -> usize {
        self.classes.len().max(1)
    }

    fn literals(&self) -> impl Iterator<Item = &Written> {
        self.forest.iter().flat_map(Forest::literals)
    }

    /// The predicates that its clauses call.
    pub fn reads(&self) -> BTreeSet<(&str, usize)> {
        let called = self.literals().map(|literal| (literal.name.as_str(), literal.args.len()));
        called.filter(|&(name, arity)| Test::of_operator(name, arity).is_none()).collect()
    }

    /// Whether a model that was read from a file can stand for this block.
    pub fn fits(&self, block: &LearnBlock) -> bool {
        let has_classes = matches!(block.prediction, Prediction::Class(_));
        let is_plain = |literal: &Written| {
            (1..=WIDEST_MODE).contains(&literal.args.len()) && literal.variables().all(|variable| variable < 1 << 16)
        };
        (has_classes == (self.classes.len() > 1))
            && self.forest.as_ref().is_none_or(|forest| forest.is_sound(self.width()))
            && self.literals().all(is_plain)
    }

    pub fn described(&self, block: &LearnBlock, database: &Database) -> Option<Learned> {
        let forest = self.forest.as_ref()?;
        let is_own = |&(name, arity): &(&str, usize)| {
            database.find(Module::USER, Symbol::new(name), arity).is_none_or(|id| !database.predicate(id).module.is_library)
        };
        let mut program = "% Load this beside the facts and the rules that it calls.\n\n".to_string();
        let called: Vec<_> = self.reads().into_iter().filter(is_own).collect();
        program.extend(called.iter().map(|(name, arity)| format!(":- dynamic {}/{arity}.\n", quoted(name))));
        program += if called.is_empty() { "" } else { "\n" };
        program += &forest.program(block, &self.classes);
        Some(Learned { name: block.name.to_string(), arity: block.arity(), program, diagrams: forest.diagrams() })
    }
}
