//! The one objective: the mean loss of an action's examples and of the advice on them, plus the loss of each of its theories.

use super::Setting;
use super::advice::{Advised, advise};
use super::example_loss::{ExampleLoss, add_negatives};
use super::examples::{examples, theories};
use super::learnt::check_starts;
use crate::diagnostic::{At, Result, fault};
use crate::infer::theory::{Slice, Theory};
use crate::infer::{MOST_NODES, Planner};
use crate::program::{Semantics, Sets};
use crate::random::Stream;
use crate::tensor::Mode;
use candle_core::Tensor;

/// The examples in a step, unless the block says otherwise.
const BATCH: usize = 32;
/// The loss of all examples is found for this many examples at a time.
const MEASURED_AT_ONCE: usize = 256;

pub struct Objective<'a> {
    examples: ExampleLoss,
    /// The examples, as this epoch takes them.
    order: Vec<usize>,
    theories: Vec<(Theory<'a, f32>, f64)>,
    pub advised: Advised,
    /// The negative examples that a closed world added.
    pub assumed: usize,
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

/// Runs the backward pass of the sum of some nodes.
pub fn backward(tapes: &[Tensor]) -> Result<()> {
    if let Some((first, rest)) = tapes.split_first() {
        rest.iter().try_fold(first.clone(), |sum, tape| sum + tape)?.backward()?;
    }
    Ok(())
}

impl<'a> Objective<'a> {
    /// Without a `batch`, each step takes the theories whole.
    pub fn new(planner: &mut Planner, setting: Setting<'a>, sets: &Sets, batch: Option<usize>) -> Result<Self> {
        let Setting { situation, declarations, .. } = setting;
        let used = situation.used().clone();
        let mut listed = examples(planner, &declarations.examples, sets)?;
        let assumed = setting.close_worlds(planner, sets, &mut listed, false)?;
        // A learned predicate that only gives the examples their labels is not trained.
        *situation.used() = used;
        if let Semantics::Sample(_) = planner.semantics {
            let hint = "train under `exact`, `top_k(K)`, `viterbi`, `top_values(K)` or `fuzzy(Logic)`";
            return Err(fault("`sample(N)` has no gradient", hint));
        }
        add_negatives(planner, &mut listed)?;
        let (mut advised, has_examples) =
            (advise(planner, situation, declarations, sets, &listed)?, !listed.is_empty());
        advised.warnings.extend(setting.conflict(planner, &listed));
        let examples =
            ExampleLoss::new(planner, situation, listed, std::mem::take(&mut advised.terms), sets.skips_unprovable);
        check_starts(planner)?;
        let (examples, theories) = (examples?, theories(planner, declarations, sets)?);
        if examples.len() == 0 && (has_examples || theories.is_empty()) {
            let span = sets.goals.first().map(|goal| goal.2).unwrap_or_default();
            return Err(fault("no example has a proof", "check the labels and the rules")).at(span);
        }
        Ok(Objective {
            order: (0..examples.len()).collect(),
            examples,
            theories,
            advised,
            assumed,
            batch,
            epoch: 1,
            shuffle: None,
        })
    }

    pub fn examples(&self) -> usize {
        self.examples.len()
    }

    pub fn axioms(&self) -> usize {
        self.theories.iter().map(|(theory, _)| theory.len()).sum()
    }

    /// Whether it reads anything but the atoms of learned predicates.
    pub fn has_plans(&self) -> bool {
        self.examples.has_plans || !self.theories.is_empty()
    }

    pub fn has_planned_examples(&self) -> bool {
        self.examples.has_plans
    }

    pub fn weights(&self, learner: usize) -> Vec<[f64; 2]> {
        self.examples.weights(learner)
    }

    /// How often an example was left out for having no proof.
    pub fn skipped(&mut self) -> &mut usize {
        &mut self.examples.skipped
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
        let has_batches = self.order.len() > self.batch.unwrap_or(BATCH);
        shuffle.iter().filter(|_| has_batches).for_each(|stream| stream.shuffle(&mut self.order));
    }

    pub fn step(&mut self, planner: &mut Planner, step: usize, mode: Mode) -> Result<Loss> {
        let (mut loss, batches) =
            (Loss { count: 1, ..Loss::default() }, self.order.chunks(self.batch.unwrap_or(BATCH)));
        if let Some(chosen) = batches.clone().nth(step % batches.len().max(1)) {
            let (value, tapes) = self.examples.loss(planner, chosen, chosen.len(), mode)?;
            loss = Loss { value, satisfaction: None, count: chosen.len(), tapes };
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

    /// The loss of everything, with the settings of an epoch. In a training mode it runs the backward pass too.
    pub fn whole(&mut self, planner: &mut Planner, epoch: usize, mode: Mode) -> Result<f64> {
        let (all, mut value): (Vec<usize>, _) = ((0..self.order.len()).collect(), 0.);
        let finish = |tapes: &[Tensor]| mode.training.map_or(Ok(()), |_| backward(tapes));
        let at_once = if self.examples.has_plans {
            let overlap = planner.overlap();
            (MOST_NODES * overlap * all.len() / self.examples.nodes.max(1)).clamp(1, MEASURED_AT_ONCE) * overlap
        } else {
            16 * MEASURED_AT_ONCE
        };
        for (number, chosen) in all.chunks(at_once).enumerate() {
            planner.runtime.limits.check_cancelled()?;
            let (own, tapes) = self.examples.loss(planner, chosen, all.len(), mode.numbered(number))?;
            value += finish(&tapes).map(|()| own)?;
        }
        let loss = self.add_theories(planner, epoch, None, mode, Loss { value, ..Loss::default() })?;
        finish(&loss.tapes).map(|()| loss.value)
    }
}
