//! From a ground graph to circuits, and from circuits and tensors to probabilities and their gradients.

mod batch;
mod circuit;
mod compile;
mod formula;
mod link;
mod lower;
mod plan;
mod planner;
mod runtime;
mod wide;

pub use batch::{Batch, Posterior};
pub use lower::constant;
pub use plan::Plan;
pub use planner::{Instance, Planner};
pub use runtime::{Learners, Runtime};
pub use wide::Wide;
