//! Runs many plans at once. Each network runs once on its distinct inputs, and all the circuits are one operation.

use super::link::{self, Numbers};
use super::{Plan, Runtime, Wide};
use crate::diagnostic::{Result, fault};
use crate::tensor::{Inputs, Member, Merged, Mode, parallel, run_together, with_gradient, with_values};
use crate::term::Symbol;
use candle_core::Tensor;
use std::ops::Range;

/// Circuits with fewer terms than this in all are not worth a second thread.
const WORTH_SHARING: usize = 1 << 15;
/// What even the smallest circuit costs, in terms.
const OVERHEAD: usize = 128;

/// About the most tensor operations that run at once outside a training step, which bounds their memory.
pub const MOST_NODES: usize = 30_000;

pub struct Posterior {
    pub evidence: Wide,
    /// Given the evidence.
    pub queries: Vec<Wide>,
    /// Their standard errors, if they were estimated by sampling.
    pub errors: Vec<f64>,
}

pub trait Penalty: Fn(usize, f64) -> (f64, f64) + Sync {}
impl<F: Fn(usize, f64) -> (f64, f64) + Sync> Penalty for F {}

/// Plans whose tensors have been computed.
pub struct Batch<'a> {
    /// Each plan, and where its readings start in `ranges`.
    plans: Vec<(&'a Plan, usize)>,
    ranges: Vec<Range<usize>>,
    numbers: Tensor,
}

impl<'a> Batch<'a> {
    pub fn run(runtime: &Runtime, items: impl Iterator<Item = (&'a Plan, Inputs<'a>)>, mode: Mode) -> Result<Self> {
        Batch::run_again(runtime, items, None, mode)
    }

    /// `merged` must be new, or have served these same items.
    pub fn run_again(
        runtime: &Runtime,
        items: impl Iterator<Item = (&'a Plan, Inputs<'a>)>,
        merged: Option<&Merged>,
        mode: Mode,
    ) -> Result<Self> {
        let (mut members, mut plans, mut readings) = (Vec::new(), Vec::new(), 0);
        for (plan, inputs) in items {
            members.push(Member { template: &plan.tensors, inputs, wanted: plan.readings.iter().map(|own| own.node) });
            plans.push((plan, readings));
            readings += plan.readings.len();
        }
        let (numbers, ranges) = run_together(&members, merged, runtime.arrays, mode)?;
        with_values(&numbers, |all| {
            for (reading, range) in plans.iter().flat_map(|(plan, _)| &plan.readings).zip(&ranges) {
                if range.len() != reading.width {
                    let message =
                        format!("this weight needs {} numbers, but its tensor has {}", reading.width, range.len());
                    return Err(fault(
                        message,
                        format!("a network that gives it must end in `linear({})`", reading.width),
                    )
                    .at(reading.span));
                }
                if !all[range.clone()].iter().all(|number| number.is_finite()) {
                    let hint =
                        "lower the learning rate, scale the inputs to about -1..1, or guard a division or a `log`";
                    return Err(fault("this weight is NaN or infinite, and so is the loss", hint).at(reading.span));
                }
            }
            Ok(())
        })??;
        Ok(Batch { plans, ranges, numbers })
    }

    /// Applies `work` to each plan with its numbers and its probabilities.
    fn map<T: Send>(&self, work: impl Fn(usize, &Plan, Numbers, Vec<f64>) -> T + Sync) -> Result<Vec<T>> {
        let is_large = self.plans.iter().map(|(plan, _)| plan.size() + OVERHEAD).sum::<usize>() > WORTH_SHARING;
        let share = if is_large { self.plans.len().div_ceil(16) } else { self.plans.len().max(1) };
        let mut results: Vec<Option<Result<T>>> = self.plans.iter().map(|_| None).collect();
        with_values(&self.numbers, |all| {
            parallel::for_each(results.chunks_mut(share).enumerate(), |(chunk, results)| {
                for (item, result) in (chunk * share..).zip(results) {
                    let (plan, start) = self.plans[item];
                    let numbers = Numbers { all, ranges: &self.ranges[start..] };
                    *result =
                        Some(plan.probabilities(numbers).map(|probabilities| work(item, plan, numbers, probabilities)));
                }
            })
        })?;
        results.into_iter().flatten().collect()
    }

    /// For each plan, the probability of every value of its variables.
    pub fn probabilities(&self) -> Result<Vec<Vec<f64>>> {
        self.map(|_, _, _, probabilities| probabilities)
    }

    pub fn posteriors(&self) -> Result<Vec<Posterior>> {
        self.map(|_, plan, _, probabilities| plan.posterior(&probabilities))?.into_iter().collect()
    }

    /// Each plan's loss, and one node on the tape that has the gradient of their sum. `penalty` takes a plan's position and the logarithm
    /// of its evidence's probability, and gives its loss and the loss's derivative by that. Where the probability is
    /// zero, the derivative is by the probability itself.
    pub fn loss(&self, penalty: impl Penalty) -> Result<(Vec<f64>, Tensor)> {
        let (losses, gradient) = self.slopes(penalty)?;
        Ok((losses, with_gradient(&self.numbers, gradient)?))
    }

    /// For each number, the position in `models` of the model whose score it is. New models are added.
    pub fn owners(&self, models: &mut Vec<Symbol>) -> Vec<Option<u32>> {
        let mut owners = vec![None; self.numbers.elem_count()];
        for (reading, range) in self.plans.iter().flat_map(|(plan, _)| &plan.readings).zip(&self.ranges) {
            models.extend(reading.model.filter(|own| !models.contains(own)));
            owners[range.clone()].fill(models.iter().position(|&own| Some(own) == reading.model).map(|at| at as u32));
        }
        owners
    }

    /// With each number multiplied by a factor: those numbers, each plan's loss, and the gradient of their sum.
    pub fn rescaled(
        &self,
        factor: impl Fn(usize) -> f32,
        penalty: impl Penalty,
    ) -> Result<(Vec<f32>, Vec<f64>, Vec<f32>)> {
        let scaled: Vec<f32> =
            with_values(&self.numbers, |all| all.iter().enumerate().map(|(at, own)| own * factor(at)).collect())?;
        let numbers = Tensor::new(&scaled[..], self.numbers.device())?;
        let (losses, gradient) =
            Batch { plans: self.plans.clone(), ranges: self.ranges.clone(), numbers }.slopes(penalty)?;
        Ok((scaled, losses, gradient))
    }

    fn slopes(&self, penalty: impl Penalty) -> Result<(Vec<f64>, Vec<f32>)> {
        let results = self.map(|item, plan, numbers, probabilities| {
            let (evidence, slopes) = plan.gradient(&probabilities)?;
            let ((loss, scale), mut start) = (penalty(item, evidence.ln()), 0);
            let mut gradient = Vec::with_capacity(probabilities.len());
            for (weights, _) in &plan.choices {
                let range = start..start + weights.size();
                start = range.end;
                link::backward(weights, numbers, &probabilities[range.clone()], &slopes[range], |at, slope| {
                    gradient.push((at, scale * slope))
                });
            }
            Ok((loss, gradient))
        })?;
        let results = results.into_iter().collect::<Result<Vec<_>>>()?;
        let mut gradient = vec![0.; self.numbers.elem_count()];
        results.iter().flat_map(|result| &result.1).for_each(|&(at, slope)| gradient[at] += slope as f32);
        Ok((results.into_iter().map(|result| result.0).collect(), gradient))
    }
}
