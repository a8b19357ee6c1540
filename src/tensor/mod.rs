//! Lazy tensor graphs, networks and their weights. Nothing here knows of logic.
//!
//! candle holds the tensors that pass between operations, and the tape that orders the backward pass. Runs of
//! layers are single operations on that tape, made of the kernels in `kernels`.

mod array;
mod backward;
mod batch;
mod buffer;
mod cell;
mod chain;
mod device;
mod feed;
mod function;
mod graph;
pub mod kernels;
mod layer;
mod lookup;
mod loss;
mod membership;
mod merge;
mod module;
mod network;
mod normalise;
mod optimizer;
pub mod parallel;
mod parameter;
mod parameters;
mod pass;
mod plain;
mod planes;
mod pretrained;
mod resident;
mod rows;
mod rowwise;
mod sample;
mod schedule;
mod shards;
mod slab;
mod stage;
mod template;
#[cfg(test)]
mod tests;
mod tiles;
mod update;
mod warp;
mod whitening;

pub use array::{Array, Elements};
pub use buffer::with_values;
pub use cell::Recurrence;
pub use device::Kernels;
pub use feed::{Feed, Loan, ticket_and_row};
pub use function::{Function, Slice};
pub use graph::{Constant, Leaf, NodeId, Operation, SourceRef, TensorGraph};
pub use kernels::Activation;
pub use layer::{Layer, Link, Pooling, Window};
pub use lookup::{Initial, Lookup};
pub use loss::{Backward, Detached, from_outside, with_gradient};
pub use membership::{Family, Membership, Outline};
pub use merge::Inputs;
pub use module::Module;
pub use network::{Network, Scores};
pub use optimizer::{Optimizers, clip};
pub use parameter::Parameter;
pub use parameters::{Kept, Parameters};
pub use planes::Planes;
pub use pretrained::{Start, WeightFile};
pub use rows::Spread;
pub use sample::{Nearest, Sample, Standard};
pub use shards::{Member, Merged, run_together};
pub use slab::{Slab, SlabBackward};
pub use stage::Owner;
pub use template::{SharedGraph, Template};
pub use update::Method;
pub use warp::Move;

use crate::diagnostic::{Fault, Result, fault};
use crate::random::Stream;
use crate::term::Symbol;
use candle_core::{Device, Tensor};

#[derive(Clone, Copy)]
pub struct Mode<'a> {
    pub kernels: Kernels,
    /// `None` outside training.
    pub training: Option<Training<'a>>,
}

#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// The groups of weights that learn. `None` is all of them.
    pub groups: Option<&'a [String]>,
    /// Differs for every step and every operation in it.
    pub random: Stream,
}

/// Whether a name in an optimiser's list stands for a group: its own, or its family's.
pub fn covers(name: &str, group: &str) -> bool {
    group.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
}

impl Mode<'_> {
    pub fn trains(&self, group: &str) -> bool {
        self.training.is_some_and(|training| {
            training.groups.is_none_or(|groups| groups.iter().any(|other| covers(other, group)))
        })
    }

    pub fn numbered(mut self, number: usize) -> Self {
        if let Some(training) = &mut self.training {
            training.random = training.random.numbered(number as u64);
        }
        self
    }
}

/// One input of an operation, for each row of a batch.
#[derive(Clone)]
pub enum Input {
    /// The first axis is the batch.
    Tensor(Tensor),
    Constants(Vec<Constant>),
    /// Fewer values, which fill the rows in a pattern.
    Spread(Box<Input>, Spread),
}

impl Input {
    /// Changes each distinct value once.
    fn map_values(self, change: impl FnOnce(Input) -> Result<Input>) -> Result<Input> {
        match self {
            Input::Spread(values, spread) => Ok(Input::Spread(Box::new(change(*values)?), spread)),
            whole => change(whole),
        }
    }

    /// Numbers count as scalars.
    pub fn into_tensor(self) -> Result<Tensor> {
        let constants = match self {
            Input::Tensor(tensor) => return Ok(tensor),
            Input::Constants(constants) => constants,
            Input::Spread(values, spread) => return spread.apply(&values.into_tensor()?),
        };
        let number = |constant: &Constant| {
            let hint = "a network reads names through `embedding(Size)` or `one_hot(Values)` as its first layer";
            constant
                .number()
                .ok_or_else(|| fault(format!("`{}` is neither a tensor nor a number", constant.text()), hint))
        };
        Ok(Tensor::from_vec(
            constants.iter().map(number).collect::<Result<Vec<f32>>>()?,
            constants.len(),
            &Device::Cpu,
        )?)
    }
}

/// Anything that maps a batch of inputs to values and learns from their gradient: a network, a table of learnable
/// numbers, or another learner. Its backward pass is whatever it puts on the result's tape.
pub trait Source: Send + Sync {
    fn forward(&self, inputs: Vec<Input>, mode: Mode) -> Result<Tensor>;

    /// Whether a row's result may depend on the batch's other rows, or its gradient goes anywhere but to parameters.
    fn mixes_rows(&self) -> bool {
        true
    }

    /// The name that its temperature is kept under, if it gives scores.
    fn model(&self) -> Option<Symbol> {
        None
    }

    /// The table whose rows it gives for constants, if that is all it does.
    fn table(&self) -> Option<&Lookup> {
        None
    }

    /// Whether `on_slabs` may serve.
    fn takes_slabs(&self) -> bool {
        false
    }

    /// A way round the tape, which would clear and copy each gradient. `None` leaves it to `forward`.
    fn on_slabs(&self, _inputs: Vec<Slab>, _mode: Mode) -> Result<Option<(Slab, Option<SlabBackward>)>> {
        Ok(None)
    }

    fn detached(&self, inputs: Vec<Input>, mode: Mode) -> Result<Detached> {
        Detached::of(self.forward(inputs, mode)?)
    }

    /// The boxes and prototypes of its concepts, among inputs of this many numbers.
    fn outlines(&self, _width: usize) -> Result<Vec<Outline>> {
        Ok(Vec::new())
    }
}

fn without_backtrace(mut error: candle_core::Error) -> candle_core::Error {
    while let candle_core::Error::WithBacktrace { inner, .. } = error {
        error = *inner;
    }
    error
}

impl From<candle_core::Error> for Fault {
    fn from(error: candle_core::Error) -> Fault {
        let message = without_backtrace(error).to_string();
        let hint = match message.contains("OUT_OF_MEMORY") {
            true => "lower `batch`, or use the device `cpu`",
            false => "check the shapes of its operands",
        };
        fault(format!("a tensor operation failed: {message}"), hint)
    }
}
