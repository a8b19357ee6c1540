//! Examples, the objective over them, the training loop, and metrics.

mod evaluate;
mod examples;
mod layers;
mod learnt;
mod metrics;
mod networks;
mod objective;
mod train;

pub use evaluate::{Evaluation, evaluate};
pub use examples::with_given;
pub use learnt::{clause_text, learnable_clauses};
pub use networks::Networks;
pub use train::{Progress, Training, train};
