//! The public interface: load a program, run it, query it, and save what it learnt.

mod actions;
mod data;
mod edit;
mod error;
mod explain;
mod folds;
mod inspect;
mod interpretations;
mod model;
mod options;
mod prepared;
mod program;
mod queries;
mod results;
mod run;
mod tasks;
mod text;

pub use crate::program::Value;
pub use error::{Error, Place, Problem};
pub use inspect::Outline;
pub use model::{MODEL_FILES, write_atomically};
pub use options::{Options, Task};
pub use prepared::{Column, Prepared, Solution};
pub use program::{Program, Source};
pub use results::{AxiomValue, Event, Explanation, Outcome, ProofStep, ProofTree, Report};
pub use text::{Entry, format};
