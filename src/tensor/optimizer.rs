//! The optimisers, each as one pass over the rows that have a gradient.

use super::kernels::{dot, vectorised};
use super::parameter::Gradient;
use super::{Parameter, Parameters, parallel};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The numbers in a unit of work: of one long row, and of a table's scattered rows.
const CHUNK: usize = 1 << 16;
const STRETCH: usize = 1 << 13;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// With PyTorch's betas and epsilon. The decay is decoupled, as in AdamW.
    Adam {
        rate: f64,
        decay: f64,
    },
    Sgd {
        rate: f64,
        momentum: f64,
    },
    /// These three start their sums of squares as TensorFlow 1 does: at 0.1, 1 and 0.1.
    Adagrad {
        rate: f64,
    },
    RmsProp {
        rate: f64,
    },
    /// FTRL-Proximal, without regularisation.
    Ftrl {
        rate: f64,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    moments: [Vec<f32>; 2],
    /// How often each row has been updated.
    steps: Vec<i32>,
    /// The method that the moments are of.
    method: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Optimizers(BTreeMap<String, State>);

impl Optimizers {
    /// Whether any step has moved anything.
    pub fn have_moved(&self) -> bool {
        !self.0.is_empty()
    }

    /// Moves every parameter that has a gradient, by its group's method, and clears the gradients.
    pub fn step(&mut self, parameters: &Parameters, method_for: impl Fn(&str) -> Option<Method>) {
        for parameter in parameters.all() {
            if let Some(method) = method_for(&parameter.group).filter(|_| !parameter.gradient().touched.is_empty()) {
                self.0.entry(parameter.name.clone()).or_default().update(&parameter, method);
            }
        }
    }
}

/// Scales all gradients down, if need be, so that together they are at most this long.
pub fn clip(parameters: &Parameters, most: f64) {
    let all = parameters.all();
    let each_row = |visit: &mut dyn FnMut(&mut [f32])| {
        for parameter in &all {
            let (mut gradient, width) = (parameter.gradient(), parameter.width());
            let Gradient { numbers, touched } = gradient.settled();
            touched.iter().for_each(|&row| visit(&mut numbers[row as usize * width..][..width]));
        }
    };
    let mut squares = Vec::new();
    each_row(&mut |row| {
        squares.push(vectorised(
            #[inline(always)]
            || dot(row, row),
        ))
    });
    // The order of a table's rows depends on which thread met them first.
    squares.sort_by(f32::total_cmp);
    let length = squares.into_iter().map(f64::from).sum::<f64>().sqrt();
    if length > most {
        let factor = (most / length) as f32;
        each_row(&mut |row| row.iter_mut().for_each(|slope| *slope *= factor));
    }
}

impl State {
    fn update(&mut self, parameter: &Parameter, method: Method) {
        let (number, start) = match method {
            Method::Adam { .. } => (0, 0.),
            Method::Sgd { .. } => (1, 0.),
            Method::Adagrad { .. } => (2, 0.1),
            Method::Ftrl { .. } => (3, 0.1),
            Method::RmsProp { .. } => (4, 1.),
        };
        if self.method != number {
            *self = State { method: number, ..State::default() };
        }
        let (gradient, values, width) = (&mut *parameter.gradient(), &mut *parameter.values_mut(), parameter.width());
        let [first, second] = &mut self.moments;
        // After a checkpoint is read, the moments may have more rows than the gradient.
        let len = gradient.numbers.len().max(first.len());
        first.resize(len, 0.);
        second.resize(len, start);
        self.steps.resize(len / width, 0);
        values.is_trained = true;
        let Gradient { numbers, touched } = gradient.settled();
        let (mut rest, mut steps) =
            ([&mut values.numbers, numbers, first, second].map(|own| &mut own[..]), &mut self.steps[..]);
        let mut done = 0;
        // Each stretch of a table ends with the last of its touched rows.
        let stretches = touched.chunks(STRETCH.div_ceil(width)).map(|rows| {
            let start = std::mem::replace(&mut done, rows[rows.len() - 1] as usize + 1);
            let numbers = rest.each_mut().map(|own| own.split_off_mut(..(done - start) * width).unwrap_or_default());
            (rows, start, numbers, steps.split_off_mut(..done - start).unwrap_or_default())
        });
        parallel::for_each(stretches, |(rows, start, mut numbers, steps)| {
            for row in rows.iter().map(|&row| row as usize - start) {
                steps[row] = steps[row].saturating_add(1);
                update_row(method, steps[row], numbers.each_mut().map(|own| &mut own[row * width..][..width]));
            }
        });
        touched.clear();
    }
}

/// Takes the values, the gradient and both moments.
#[inline]
fn update_row(method: Method, step: i32, row: [&mut [f32]; 4]) {
    let run = |[values, gradient, first, second]: [&mut [f32]; 4]| {
        vectorised(
            #[inline(always)]
            || apply(method, step, values, gradient, first, second),
        )
    };
    if row[0].len() <= CHUNK {
        return run(row);
    }
    let [values, gradient, first, second] = row.map(|numbers| numbers.chunks_mut(CHUNK));
    parallel::for_each(values.zip(gradient).zip(first.zip(second)), |((a, b), (c, d))| run([a, b, c, d]));
}

/// The moments of dead units would decay into denormal numbers, which are very slow.
#[inline(always)]
fn flush(x: f32) -> f32 {
    if x.abs() < 1e-30 { 0. } else { x }
}

#[inline(always)]
fn apply(method: Method, step: i32, values: &mut [f32], gradient: &mut [f32], first: &mut [f32], second: &mut [f32]) {
    let cells = values.iter_mut().zip(gradient).zip(first.iter_mut().zip(second));
    match method {
        Method::Adam { rate, decay } => {
            let (size, kept) = ((rate / (1. - 0.9f64.powi(step))) as f32, (1. - rate * decay) as f32);
            let scale = (1. - 0.999f64.powi(step)).sqrt().recip() as f32;
            for ((value, gradient), (first, second)) in cells {
                let gradient = std::mem::take(gradient);
                *first = flush(0.9 * *first + 0.1 * gradient);
                *second = flush(0.999 * *second + 0.001 * gradient * gradient);
                *value = kept * *value - size * *first / (second.sqrt() * scale + 1e-8);
            }
        }
        Method::Adagrad { rate } | Method::RmsProp { rate } => {
            let (kept, added) = if matches!(method, Method::Adagrad { .. }) { (1., 1.) } else { (0.9, 0.1) };
            for ((value, gradient), (_, squares)) in cells {
                let gradient = std::mem::take(gradient);
                *squares = flush(kept * *squares + added * gradient * gradient);
                *value -= rate as f32 * gradient / (*squares + 1e-10).sqrt();
            }
        }
        Method::Ftrl { rate } => {
            // It keeps `-rate * z`, which needs no division by the rate.
            for ((value, gradient), (pull, squares)) in cells {
                let (gradient, before) = (std::mem::take(gradient), squares.sqrt());
                *squares += gradient * gradient;
                *pull += (squares.sqrt() - before) * *value - rate as f32 * gradient;
                *value = *pull / squares.sqrt();
            }
        }
        Method::Sgd { rate, momentum } => {
            for ((value, gradient), (velocity, _)) in cells {
                *velocity = flush(momentum as f32 * *velocity + std::mem::take(gradient));
                *value -= rate as f32 * *velocity;
            }
        }
    }
}
