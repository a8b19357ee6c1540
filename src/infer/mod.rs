//! From a ground graph to circuits, and from circuits and tensors to probabilities and their gradients.

mod approximate;
mod batch;
mod bounds;
mod circuit;
mod compile;
mod formula;
pub mod fuzzy;
mod generalise;
mod link;
mod lower;
mod plan;
mod planner;
mod proofs;
mod runtime;
pub mod theory;
mod wide;
mod worlds;

pub use approximate::Needed;
pub use batch::{Batch, MOST_NODES, Posterior};
pub use circuit::Circuit;
pub use compile::Compiler;
pub use formula::{Part, Subject, parts};
pub use lower::constant;
pub use plan::Plan;
pub use planner::{Instance, Planner};
pub use proofs::{Proof, best_proofs};
pub use runtime::{Learners, Runtime};
pub use wide::{Real, Wide};
pub use worlds::{Worlds, draw};
