//! The one objective: the mean loss of an action's examples, plus the loss of each of its theories.

use super::example_loss::ExampleLoss;
use super::examples::{examples, theories};
use super::learnt::check_starts;
use crate::diagnostic::{At, Result, fault};
use crate::infer::Planner;
use crate::infer::theory::{Slice, Theory};
use crate::program::{Declarations, Semantics, Sets};
use crate::random::Stream;
use crate::tensor::Mode;
use candle_core::Tensor;

/// The examples in a step, unless the block says otherwise.
const BATCH: usize = 32;
/// Outside training, the loss is found for this many examples at a time.
const MEASURED_AT_ONCE: usize = 256;

pub struct Objective<'a> {
    examples: ExampleLoss,
    /// The examples, as this epoch takes them.
    order: Vec<usize>,
    theories: Vec<(Theory<'a, f32>, f64)>,
    batch: Option<usize>,
    epoch: usize,
    shuffle: Option<Stream>,
}

#[derive(Default)]
pub struct Loss {
    pub value: f64,
    /// That of the least satisfied theory.
    pub satisfaction: Option<f64>,
    /// The examples that it is the mean of, or 1 if there are none.
    pub count: usize,
    /// Nodes on the tape whose sum has its gradient.
    pub tapes: Vec<Tensor>,
}

impl<'a> Objective<'a> {
    /// Without a `batch`, each step takes the theories whole.
    pub fn new(
        planner: &mut Planner,
        declarations: &'a Declarations,
        sets: &Sets,
        batch: Option<usize>,
    ) -> Result<Self> {
        let listed = examples(planner, &declarations.examples, sets)?;
        if let Semantics::Sample(_) = planner.semantics {
            let hint = "train under `exact`, `top_k(K)`, `viterbi`, `top_values(K)` or `fuzzy(Logic)`";
            return Err(fault("`sample(N)` has no gradient", hint));
        }
        let (has_examples, examples) = (!listed.is_empty(), ExampleLoss::new(planner, listed, sets.skips_unprovable));
        check_starts(planner)?;
        let (examples, theories) = (examples?, theories(planner, declarations, sets)?);
        if examples.len() == 0 && (has_examples || theories.is_empty()) {
            let span = sets.goals.first().map(|goal| goal.2).unwrap_or_default();
            return Err(fault("no example has a proof", "check the labels and the rules")).at(span);
        }
        Ok(Objective { order: (0..examples.len()).collect(), examples, theories, batch, epoch: 1, shuffle: None })
    }

    pub fn examples(&self) -> usize {
        self.examples.len()
    }

    pub fn axioms(&self) -> usize {
        self.theories.iter().map(|(theory, _)| theory.len()).sum()
    }

    /// How often an example was left out for having no proof.
    pub fn skipped(&self) -> usize {
        self.examples.skipped
    }

    /// An epoch goes once through the longest of the examples and the ranges. Shorter ones start again.
    pub fn steps(&mut self, planner: &mut Planner) -> Result<usize> {
        let mut steps = self.order.len().div_ceil(self.batch.unwrap_or(BATCH));
        for (theory, _) in &mut self.theories {
            steps = steps.max(theory.steps(planner, self.batch)?);
        }
        check_starts(planner).map(|()| steps)
    }

    pub fn begin_epoch(&mut self, epoch: usize, shuffle: Option<Stream>) {
        (self.epoch, self.shuffle) = (epoch, shuffle);
        shuffle.iter().for_each(|stream| stream.shuffle(&mut self.order));
    }

    pub fn step(&mut self, planner: &mut Planner, step: usize, mode: Mode) -> Result<Loss> {
        let (mut loss, batches) =
            (Loss { count: 1, ..Loss::default() }, self.order.chunks(self.batch.unwrap_or(BATCH)));
        if let Some(chosen) = batches.clone().nth(step % batches.len().max(1)) {
            let (value, tape) = self.examples.loss(planner, chosen, mode)?;
            loss = Loss { value, satisfaction: None, count: chosen.len(), tapes: vec![tape] };
        }
        let slice = self.batch.map(|rows| Slice { rows, step, shuffle: self.shuffle });
        self.add_theories(planner, self.epoch, slice, mode, loss)
    }

    fn add_theories(
        &mut self,
        planner: &mut Planner,
        epoch: usize,
        slice: Option<Slice>,
        mode: Mode,
        mut loss: Loss,
    ) -> Result<Loss> {
        for (number, (theory, weight)) in self.theories.iter_mut().enumerate() {
            let measure = theory.measure(planner, epoch, slice, mode.numbered(usize::MAX - number), *weight)?;
            loss.value += *weight * measure.loss;
            loss.satisfaction = Some(loss.satisfaction.unwrap_or(1.).min(measure.satisfaction));
            loss.tapes.extend(measure.tapes);
        }
        Ok(loss)
    }

    /// That of the least satisfied theory, on all of its ranges.
    pub fn satisfaction(&mut self, planner: &mut Planner) -> Result<Option<f64>> {
        Ok(self.add_theories(planner, self.epoch, None, planner.runtime.testing(), Loss::default())?.satisfaction)
    }

    /// The loss of everything at once, with the settings of an epoch and with no gradient.
    pub fn whole(&mut self, planner: &mut Planner, epoch: usize) -> Result<f64> {
        let (mode, mut value) = (planner.runtime.testing(), 0.);
        for chosen in self.order.chunks(MEASURED_AT_ONCE) {
            value += self.examples.loss(planner, chosen, mode)?.0 * chosen.len() as f64;
        }
        let loss = Loss { value: value / self.order.len().max(1) as f64, ..Loss::default() };
        Ok(self.add_theories(planner, epoch, None, mode, loss)?.value)
    }
}
