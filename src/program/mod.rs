//! Statements to checked declarations and compiled clauses. Nothing here runs a goal.

mod actions;
mod advice;
mod analysis;
mod blocks;
mod body;
mod builtin;
mod bundle;
mod choice;
mod clause;
mod code;
mod data;
mod database;
mod directive;
mod examples;
mod folds;
mod foreign;
mod formula;
mod frameless;
mod index;
mod learned;
mod link;
mod lint;
mod load;
mod logic;
mod methods;
mod metric;
mod mine;
mod modes;
mod opaque;
mod optimizer;
mod params;
mod periodic;
mod predicate;
mod references;
mod schedule;
mod semantics;
mod settings;
mod theory;
mod value;

pub use actions::{Action, Evaluate, Export, Sets, Train};
pub use advice::AdviceBlock;
pub use body::BodyCompiler;
pub use builtin::Builtin;
pub use bundle::{bundled_file, bundled_program, bundled_programs};
pub use choice::{ChoiceKind, ChoiceRule, distribution};
pub use code::{Barrier, Code, Comparison, Instruction};
pub use data::{Argument, Column, DataBlock, Format, Location, Rescale, Selector};
pub use database::{Database, Module, PredicateId};
pub use examples::{ExampleBlock, Loss};
pub use folds::Folds;
pub use foreign::Foreign;
pub use formula::{Binder, Connective, Form, Quantifier, Vocabulary, aggregator};
pub use frameless::{Frameless, Step};
pub use index::Cursor;
pub use learned::{LearnBlock, Prediction};
pub use link::for_any_arity;
pub use lint::lint;
pub use load::{Edits, Text, load};
pub use logic::{Aggregator, Connectives, Implication, Logic};
pub use methods::{Boosting, Composition, Construction, Learning};
pub use metric::Metric;
pub use mine::{Association, LONGEST_RULE, Mine, Mining, RuleTypes};
pub use modes::{Marker, ModeDeclaration, WIDEST_MODE};
pub use optimizer::Optimizer;
pub use params::Param;
pub use periodic::{Calibrate, Period};
pub use predicate::{Definition, Predicate, Tabling};
pub use schedule::scheduled;
pub use semantics::Semantics;
pub use theory::{Interpretation, TheoryBlock};
pub use value::Value;

use crate::diagnostic::Span;
use crate::syntax::{Node, Operators};
use crate::term::{Store, Symbol, Term};

/// `network NAME = Layers.` A name with arguments declares a family.
pub struct NetworkDeclaration {
    pub name: Term,
    pub layers: Node,
    /// Where its files of weights are looked for.
    pub folder: std::path::PathBuf,
}

/// All that a program declares beside its clauses.
#[derive(Default)]
pub struct Declarations {
    pub params: Vec<Param>,
    pub networks: Vec<NetworkDeclaration>,
    pub data: Vec<DataBlock>,
    pub examples: Vec<ExampleBlock>,
    pub theories: Vec<TheoryBlock>,
    pub advice: Vec<AdviceBlock>,
    pub modes: Vec<ModeDeclaration>,
    pub learned: Vec<LearnBlock>,
    pub quantifiers: Vec<Quantifier>,
    pub actions: Vec<Action>,
    /// The goals of `:-` directives that are not about loading.
    pub startup: Vec<(Term, Span)>,
    pub semantics: Option<Semantics>,
}

impl Declarations {
    pub fn has_examples(&self, store: &Store, goal: Term) -> bool {
        let signature = store.callable(goal).map(|(name, args)| (name, args.len()));
        self.examples.iter().any(|block| Some((block.name, block.arity)) == signature)
    }

    pub fn vocabulary<'a>(&'a self, database: &'a Database) -> Vocabulary<'a> {
        Vocabulary { database, quantifiers: &self.quantifiers }
    }

    /// The theory that a goal such as `social` or `rules(train)` names.
    pub fn theory(&self, store: &Store, goal: Term) -> Option<&TheoryBlock> {
        let (name, args) = store.callable(goal)?;
        self.theories.iter().find(|theory| (theory.name, theory.arity) == (name, args.len()))
    }

    /// The advice that such a goal names.
    pub fn advice(&self, store: &Store, goal: Term) -> Option<&AdviceBlock> {
        let (name, args) = store.callable(goal)?;
        self.advice.iter().find(|advice| (advice.name, advice.arity) == (name, args.len()))
    }

    /// The name and arity of everything that `on` can name.
    fn sets(&self) -> impl Iterator<Item = (Symbol, usize)> {
        let examples = self.examples.iter().map(|block| (block.name, block.arity));
        let theories = self.theories.iter().map(|block| (block.name, block.arity));
        examples.chain(theories).chain(self.advice.iter().map(|block| (block.name, block.arity)))
    }

    /// What `$epoch` is outside training: the number of the last that the program plans.
    pub fn last_epoch(&self) -> usize {
        let after = |done: usize, action: &Action| match action {
            Action::Train(train) if train.is_wanted => train.epochs.unwrap_or(1) + if train.resumes { done } else { 0 },
            _ => done,
        };
        self.actions.iter().fold(0, after).max(1)
    }
}

pub struct Loaded {
    pub database: Database,
    pub declarations: Declarations,
    pub operators: Operators,
}
