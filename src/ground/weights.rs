//! Where the probabilities of a choice's values come from. `T` names a tensor.

use crate::diagnostic::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Weights<T> {
    Fixed(Box<[f64]>),
    /// Chosen by the `dt` task, rather than by chance.
    Decision {
        values: usize,
    },
    /// One weight for each value, of which some depend on tensors.
    Mixed(Box<[Weight<T>]>),
    /// The softmax of a network's scores.
    Softmax {
        scores: T,
        values: usize,
    },
    /// True with the sigmoid of one of a network's `width` scores.
    Sigmoid {
        scores: T,
        position: usize,
        width: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Weight<T> {
    Fixed(f64),
    /// A scalar tensor.
    Computed(T),
    /// What the other values leave of 1.
    Rest,
    /// The learnable values keep their total, and share it in proportion to `start * exp(shift)`.
    Learnt {
        start: f64,
        shift: Option<T>,
    },
}

impl<T: Copy> Weights<T> {
    /// The number of values that the choice has.
    pub fn size(&self) -> usize {
        match self {
            Weights::Fixed(probabilities) => probabilities.len(),
            Weights::Mixed(weights) => weights.len(),
            Weights::Decision { values } | Weights::Softmax { values, .. } => *values,
            Weights::Sigmoid { .. } => 2,
        }
    }

    /// The same weights over other tensors. `convert` is also told how many numbers each tensor must have.
    pub fn map<U>(&self, mut convert: impl FnMut(T, usize) -> Result<U>) -> Result<Weights<U>> {
        Ok(match *self {
            Weights::Fixed(ref probabilities) => Weights::Fixed(probabilities.clone()),
            Weights::Decision { values } => Weights::Decision { values },
            Weights::Softmax { scores, values } => Weights::Softmax { scores: convert(scores, values)?, values },
            Weights::Sigmoid { scores, position, width } => {
                Weights::Sigmoid { scores: convert(scores, width)?, position, width }
            }
            Weights::Mixed(ref weights) => {
                let one = |weight: &Weight<T>| {
                    Ok(match *weight {
                        Weight::Fixed(probability) => Weight::Fixed(probability),
                        Weight::Computed(tensor) => Weight::Computed(convert(tensor, 1)?),
                        Weight::Rest => Weight::Rest,
                        Weight::Learnt { start, shift } => {
                            Weight::Learnt { start, shift: shift.map(|shift| convert(shift, 1)).transpose()? }
                        }
                    })
                };
                Weights::Mixed(weights.iter().map(one).collect::<Result<_>>()?)
            }
        })
    }
}
