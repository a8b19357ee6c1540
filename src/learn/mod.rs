//! Examples and theories, the objective over them, the training loop, learned predicates, metrics, and mining.

mod advice;
mod binary;
mod boost;
mod calibrate;
mod cases;
mod checkpoint;
mod crm;
mod direct;
mod evaluate;
mod example_loss;
mod examples;
mod export;
mod fidelity;
mod fitted;
mod given;
mod growth;
mod history;
mod image_layers;
mod labelled;
mod layers;
mod learner;
mod learnt;
mod metrics;
mod mine;
mod minimise;
mod model;
mod multilabel;
mod networks;
mod objective;
mod overlap;
mod permutation;
mod plot;
mod reasons;
mod situation;
mod train;
mod trainer;
mod unlisted;
mod written;

pub use advice::AdviceUse;
pub use calibrate::Calibrator;
pub use checkpoint::{Checkpoints, Journal};
pub use evaluate::{Evaluation, evaluate};
pub use export::{Exported, export};
pub use given::with_given;
pub use history::{Course, History};
pub use learnt::{clause_text, learnable_clauses};
pub use metrics::{Bin, Reliability, correlation, mean};
pub use mine::{Cell, Mined, MinedRule, Table, mine};
pub use model::Model;
pub use networks::Networks;
pub use overlap::overlaps;
pub use plot::{Concept, Plot};
pub use reasons::{Diagram, DiagramBox, FiredClause, Learned, Reason};
pub use situation::Situation;
pub use train::{Progress, Session, Training, train};

use crate::program::{Action, Declarations};

/// What an action runs in.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub situation: &'a Situation,
    pub declarations: &'a Declarations,
    /// The actions that share its model, itself among them.
    pub actions: &'a [Action],
    pub journal: Option<&'a Journal>,
}
