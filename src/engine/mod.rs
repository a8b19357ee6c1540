//! The public interface: load a program, run it, query it, and save what it learnt.

mod error;
mod model;
mod options;
mod program;
mod results;
mod run;
mod tasks;

pub use error::{Error, Place, Problem};
pub use model::{MODEL_FILES, write_atomically};
pub use options::{Options, Task};
pub use program::{Program, Source};
pub use results::{Event, Explanation, Outcome, ProofStep, ProofTree, Report};
