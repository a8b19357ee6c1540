//! From the numbers that learners give to the probabilities of a choice's values, and the gradient back.

use crate::diagnostic::{Result, fault};
use crate::ground::{Weight, Weights};
use std::ops::Range;

/// The smallest exponent used, which keeps every probability of a softmax above zero in an `f64`.
const FLOOR: f64 = -700.;
/// How far an `f32` probability may stray outside 0..1 by rounding.
const ROUNDING: f64 = 1e-5;

/// The numbers of all tensors, and where those of each of a plan's tensors are.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub all: &'a [f32],
    pub ranges: &'a [Range<usize>],
}

impl Numbers<'_> {
    fn of(&self, tensor: usize) -> &[f32] {
        &self.all[self.ranges[tensor].clone()]
    }
}

fn sigmoid(x: f64) -> f64 {
    1. / (1. + (-x).min(-FLOOR).exp())
}

/// Appends the probability of each value.
pub fn forward(weights: &Weights<usize>, numbers: Numbers, out: &mut Vec<f64>) -> Result<()> {
    let start = out.len();
    match *weights {
        Weights::Fixed(ref probabilities) => out.extend_from_slice(probabilities),
        Weights::Decision { .. } => {
            return Err(fault("a decision has no probability", "run the program with `--task dt`"));
        }
        Weights::Softmax { scores, .. } => {
            let top = f64::from(numbers.of(scores).iter().copied().fold(f32::MIN, f32::max));
            out.extend(numbers.of(scores).iter().map(|&score| (f64::from(score) - top).max(FLOOR).exp()));
            let total: f64 = out[start..].iter().sum();
            out[start..].iter_mut().for_each(|weight| *weight /= total);
        }
        Weights::Sigmoid { scores, position, .. } => {
            let score = f64::from(numbers.of(scores)[position]);
            out.extend([sigmoid(score), sigmoid(-score)]);
        }
        Weights::Mixed(ref weights) => mixed(weights, numbers, out)?,
    }
    Ok(())
}

fn mixed(weights: &[Weight<usize>], numbers: Numbers, out: &mut Vec<f64>) -> Result<()> {
    let scalar = |tensor: usize| f64::from(numbers.of(tensor)[0]);
    let learnt = || {
        weights.iter().filter_map(|weight| match *weight {
            Weight::Learnt { start, shift } if start > 0. => Some((start, shift.map_or(0., scalar))),
            _ => None,
        })
    };
    let top = learnt().map(|(_, shift)| shift).fold(f64::MIN, f64::max);
    let grown = |start: f64, shift: f64| start * (shift - top).clamp(FLOOR / 2., 0.).exp();
    let scale =
        learnt().map(|(start, _)| start).sum::<f64>() / learnt().map(|(start, shift)| grown(start, shift)).sum::<f64>();
    let mut total = 0.;
    for weight in weights {
        let probability = match *weight {
            Weight::Fixed(probability) | Weight::Learnt { start: probability @ 0., .. } => probability,
            Weight::Learnt { start, shift } => scale * grown(start, shift.map_or(0., scalar)),
            Weight::Computed(tensor) => scalar(tensor),
            Weight::Rest => 1. - total,
        };
        if !(-ROUNDING..=1. + ROUNDING).contains(&probability) {
            let found = if *weight == Weight::Rest {
                format!("add up to {total:.6}")
            } else {
                format!("include {probability:.6}")
            };
            return Err(fault(
                format!("this clause's computed probabilities {found}"),
                "keep them in 0..1, as `sigmoid` does",
            ));
        }
        total += probability;
        out.push(probability.clamp(0., 1.));
    }
    Ok(())
}

/// Given the derivative by each probability, calls `add(position in all numbers, derivative)`.
pub fn backward(
    weights: &Weights<usize>,
    numbers: Numbers,
    probabilities: &[f64],
    slopes: &[f64],
    mut add: impl FnMut(usize, f64),
) {
    let first = |tensor: usize| numbers.ranges[tensor].start;
    let pairs = || probabilities.iter().zip(slopes);
    match *weights {
        Weights::Fixed(_) | Weights::Decision { .. } => {}
        Weights::Softmax { scores, .. } => {
            let mean: f64 = pairs().map(|(p, slope)| p * slope).sum();
            pairs().enumerate().for_each(|(value, (p, slope))| add(first(scores) + value, p * (slope - mean)));
        }
        Weights::Sigmoid { scores, position, .. } => {
            add(first(scores) + position, probabilities[0] * probabilities[1] * (slopes[0] - slopes[1]));
        }
        Weights::Mixed(ref weights) => {
            let learnt = || {
                pairs().zip(weights).filter(|(_, weight)| matches!(weight, Weight::Learnt { .. })).map(|(pair, _)| pair)
            };
            let mass: f64 = learnt().map(|(p, _)| p).sum();
            let mean = if mass > 0. { learnt().map(|(p, slope)| p * slope).sum::<f64>() / mass } else { 0. };
            for ((p, slope), weight) in pairs().zip(weights) {
                match *weight {
                    Weight::Computed(tensor) => add(first(tensor), slope - slopes[slopes.len() - 1]),
                    Weight::Learnt { shift: Some(shift), .. } => add(first(shift), p * (slope - mean)),
                    _ => {}
                }
            }
        }
    }
}
