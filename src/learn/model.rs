//! What a learned predicate has learnt, apart from any world. This is what a saved model holds of it.

use super::boost::Forest;
use super::crm::Features;
use super::reasons::Learned;
use crate::coverage::{Test, Written};
use crate::program::{Database, LearnBlock, Learning, Module, Prediction, WIDEST_MODE};
use crate::syntax::{Operators, Writer, quoted};
use crate::tensor::Parameters;
use crate::term::Symbol;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Model {
    /// As `writeq` gives them. Empty unless it predicts a class and has met its examples.
    pub classes: Vec<String>,
    /// Once it is trained, it has one of these two. A CRM's weights are among the parameters.
    pub forest: Option<Forest>,
    pub features: Option<Arc<Features>>,
}

impl Model {
    pub fn is_trained(&self) -> bool {
        self.forest.is_some() || self.features.is_some()
    }

    /// How many scores it gives a case.
    pub fn width(&self) -> usize {
        self.classes.len().max(1)
    }

    fn literals(&self) -> impl Iterator<Item = &Written> {
        let features = self.features.iter().flat_map(|features| &features.all);
        self.forest.iter().flat_map(Forest::literals).chain(features.flat_map(|feature| &feature.body))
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
        let is_whole = match (&block.method, &self.forest, &self.features) {
            (Learning::Boosting(_), Some(forest), None) => forest.is_sound(self.width()),
            (Learning::Composition(settings), None, Some(features)) => {
                features.is_sound()
                    && (features.head == block.inputs.len() || settings.rows.is_some() && features.head <= WIDEST_MODE)
            }
            _ => false,
        };
        (has_classes == (self.classes.len() > 1)) && is_whole && self.literals().all(is_plain)
    }

    pub fn described(&self, block: &LearnBlock, database: &Database, parameters: &Parameters) -> Option<Learned> {
        let rows = block.rows().and_then(|goal| database.store.parts(goal)).map(|(name, args)| {
            let writer = Writer::quoted(&database.store, Operators::standard());
            args.iter().fold(quoted(name) + "(", |text, &arg| text + &writer.text(arg) + ", ")
        });
        let clauses = match (&self.forest, &self.features) {
            (Some(forest), _) => forest.program(block, &self.classes, parameters),
            (_, features) => features.as_ref()?.program(block, &self.classes, parameters, rows).ok()?,
        };
        let is_own = |&(name, arity): &(&str, usize)| {
            database
                .find(Module::USER, Symbol::new(name), arity)
                .is_none_or(|id| !database.predicate(id).module.is_library)
        };
        let mut program = "% Load this beside the facts and the rules that it calls.\n\n".to_string();
        let called: Vec<_> = self.reads().into_iter().filter(is_own).collect();
        program.extend(called.iter().map(|(name, arity)| format!(":- dynamic {}/{arity}.\n", quoted(name))));
        program += if called.is_empty() { "" } else { "\n" };
        program += &clauses;
        Some(Learned {
            name: block.name.to_string(),
            arity: block.arity(),
            program,
            diagrams: self.forest.iter().flat_map(Forest::diagrams).collect(),
        })
    }
}
