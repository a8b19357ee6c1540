//! The public interface: load a program, run it, query it, and save what it learnt.

mod actions;
mod error;
mod folds;
mod model;
mod options;
mod program;
mod queries;
mod results;
mod run;
mod tasks;

pub use error::{Error, Place, Problem};
pub use model::{MODEL_FILES, write_atomically};
pub use options::{Options, Task};
pub use program::{Program, Source};
pub use results::{AxiomValue, Event, Explanation, Outcome, ProofStep, ProofTree, Report};
