//! One Prolog-like language for neurosymbolic AI: logic, probabilities and neural networks.
//!
//! ```
//! use lgc::{Options, Program, Source};
//!
//! let text = "0.3 :: rain.  0.5 :: sprinkler.  wet :- rain.  wet :- sprinkler.";
//! let program = Program::load(Source::Text(text), &Options::default())?;
//! let wet = program.query("wet")?.queries[0].value;
//! assert!((wet - 0.65).abs() < 1e-12);
//! # Ok::<(), lgc::Error>(())
//! ```
//!
//! The library never prints, and never panics on its input. `docs/architecture.md` maps the modules.

#![warn(missing_docs)]
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod components;
mod coverage;
mod data;
mod diagnostic;
mod engine;
mod files;
mod ground;
mod groups;
pub mod import;
mod infer;
mod learn;
mod limits;
mod program;
mod random;
pub mod report;
mod syntax;
mod tasks;
mod tensor;
mod term;

pub use engine::{
    AxiomValue, Column, Entry, Error, Event, Explanation, MODEL_FILES, Options, Outcome, Outline, Place, Prepared,
    Problem, Program, ProofStep, ProofTree, Report, Solution, Source, Task, Value, format, write_atomically,
};
pub use infer::theory::AxiomInstance;
pub use learn::{
    AdviceUse, Bin, Cell, Checkpoints, Concept, Course, Diagram, DiagramBox, Evaluation, Exported, FiredClause,
    History, Learned, Mined, MinedRule, Plot, Progress, Reason, Reliability, Table, Training,
};
pub use limits::Limits;
pub use program::{Logic, Semantics, bundled_program, bundled_programs};
pub use tasks::{Answer, Influence};
pub use tensor::Kernels;
pub use {candle_core, ndarray};
