//! Elementwise functions and softmax, written without branches so that they vectorise.

use super::{exp, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Relu,
    LeakyRelu,
    Elu,
    Sigmoid,
    Tanh,
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1. / (1. + exp(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    2. * sigmoid(2. * x) - 1.
}

#[inline(always)]
fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    values.iter_mut().for_each(|value| *value = function(*value));
}

#[inline(always)]
fn scale(gradients: &mut [f32], outputs: &[f32], slope: impl Fn(f32) -> f32) {
    gradients.iter_mut().zip(outputs).for_each(|(gradient, &y)| *gradient *= slope(y));
}

impl Activation {
    pub const LEAK: f32 = 0.01;
    pub const NAMES: [(&str, Activation); 5] = [
        ("relu", Activation::Relu),
        ("leaky_relu", Activation::LeakyRelu),
        ("elu", Activation::Elu),
        ("sigmoid", Activation::Sigmoid),
        ("tanh", Activation::Tanh),
    ];

    pub fn named(name: &str) -> Option<Activation> {
        Activation::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// NaN stays NaN, so that a run which has diverged is noticed.
    pub fn apply(self, values: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || match self {
                Activation::Relu => map(values, |x| if x < 0. { 0. } else { x }),
                Activation::LeakyRelu => map(values, |x| if x < 0. { Activation::LEAK * x } else { x }),
                Activation::Elu => map(
                    values,
                    #[inline(always)]
                    |x| if x < 0. { exp(x) - 1. } else { x },
                ),
                Activation::Sigmoid => map(values, sigmoid),
                Activation::Tanh => map(values, tanh),
            },
        )
    }

    /// Turns the gradients of the outputs into those of the inputs. At a corner the slope is the left one.
    pub fn backward(self, outputs: &[f32], gradients: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || match self {
                Activation::Relu => scale(gradients, outputs, |y| if y > 0. { 1. } else { 0. }),
                Activation::LeakyRelu => scale(gradients, outputs, |y| if y > 0. { 1. } else { Activation::LEAK }),
                Activation::Elu => scale(gradients, outputs, |y| if y > 0. { 1. } else { y + 1. }),
                Activation::Sigmoid => scale(gradients, outputs, |y| y * (1. - y)),
                Activation::Tanh => scale(gradients, outputs, |y| 1. - y * y),
            },
        )
    }
}

pub fn softmax(values: &mut [f32], width: usize) {
    vectorised(
        #[inline(always)]
        || {
            for row in values.chunks_exact_mut(width) {
                let top = row.iter().copied().fold(f32::MIN, f32::max);
                map(
                    row,
                    #[inline(always)]
                    |x| exp(x - top),
                );
                let total: f32 = row.iter().sum();
                map(row, |x| x / total);
            }
        },
    )
}

pub fn softmax_backward(outputs: &[f32], gradients: &mut [f32], width: usize) {
    for (gradients, outputs) in gradients.chunks_exact_mut(width).zip(outputs.chunks_exact(width)) {
        let mean: f32 = gradients.iter().zip(outputs).map(|(gradient, y)| gradient * y).sum();
        gradients.iter_mut().zip(outputs).for_each(|(gradient, y)| *gradient = y * (*gradient - mean));
    }
}
