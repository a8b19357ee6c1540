//! Examples and theories, the objective over them, the training loop, metrics, and mining.

mod cases;
mod evaluate;
mod example_loss;
mod examples;
mod fitted;
mod labelled;
mod layers;
mod learnt;
mod metrics;
mod mine;
mod multilabel;
mod networks;
mod objective;
mod plot;
mod train;

pub use evaluate::{Evaluation, evaluate};
pub use examples::with_given;
pub use learnt::{clause_text, learnable_clauses};
pub use mine::{Cell, Mined, MinedRule, Table, mine};
pub use networks::Networks;
pub use plot::{Concept, Plot};
pub use train::{Progress, Session, Training, train};
