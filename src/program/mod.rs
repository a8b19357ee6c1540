//! Statements to checked declarations and compiled clauses. Nothing here evaluates anything.

mod actions;
mod analysis;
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
mod index;
mod link;
mod load;
mod params;
mod predicate;
mod semantics;
mod settings;

pub use actions::{Action, Evaluate, Metric, Optimizer, Sets, Train};
pub use body::BodyCompiler;
pub use builtin::Builtin;
pub use bundle::{bundled_file, bundled_program, bundled_programs, decode, read_text};
pub use choice::{ChoiceKind, ChoiceRule, distribution};
pub use code::{Barrier, Code, Comparison, Instruction};
pub use data::{Argument, Column, DataBlock, Format, Location, Rescale, Selector};
pub use database::{Database, Module, PredicateId};
pub use examples::{ExampleBlock, Loss};
pub use index::Cursor;
pub use link::for_any_arity;
pub use load::{Text, load};
pub use params::Param;
pub use predicate::{Definition, Predicate, Tabling};
pub use semantics::Semantics;

use crate::diagnostic::Span;
use crate::syntax::{Node, Operators};
use crate::term::Term;

/// `network NAME = Layers.` A name with arguments declares a family.
pub struct NetworkDeclaration {
    pub name: Term,
    pub layers: Node,
}

/// All that a program declares beside its clauses.
#[derive(Default)]
pub struct Declarations {
    pub params: Vec<Param>,
    pub networks: Vec<NetworkDeclaration>,
    pub data: Vec<DataBlock>,
    pub examples: Vec<ExampleBlock>,
    pub actions: Vec<Action>,
    /// The goals of `:-` directives that are not about loading.
    pub startup: Vec<(Term, Span)>,
    pub semantics: Option<Semantics>,
}

pub struct Loaded {
    pub database: Database,
    pub declarations: Declarations,
    pub operators: Operators,
}
