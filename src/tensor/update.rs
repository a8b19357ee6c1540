//! How each optimiser moves a row of weights, fused and in its plain form.

use super::kernels::vectorised;
use super::parallel;
use crate::diagnostic::Result;
use candle_core::Tensor;

/// The numbers of one long row in a unit of work.
const CHUNK: usize = 1 << 16;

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

/// Takes the values, the gradient and both moments.
#[inline]
pub(super) fn update_row(method: Method, step: i32, row: [&mut [f32]; 4]) {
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

/// The size of the step, the share of a weight that decay leaves, and the correction of the second moment's root.
fn adams_factors(rate: f64, decay: f64, step: i32) -> [f64; 3] {
    [rate / (1. - 0.9f64.powi(step)), 1. - rate * decay, (1. - 0.999f64.powi(step)).sqrt().recip()]
}

#[inline(always)]
fn apply(method: Method, step: i32, values: &mut [f32], gradient: &mut [f32], first: &mut [f32], second: &mut [f32]) {
    let cells = values.iter_mut().zip(gradient).zip(first.iter_mut().zip(second));
    match method {
        Method::Adam { rate, decay } => {
            let [size, kept, scale] = adams_factors(rate, decay, step).map(|factor| factor as f32);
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

/// Takes and gives the values and both moments.
pub(super) fn apply_plain(
    method: Method,
    step: i32,
    gradient: &Tensor,
    [values, first, second]: [Tensor; 3],
) -> Result<[Tensor; 3]> {
    let times = |x: &Tensor, factor: f64| if factor == 1. { Ok(x.clone()) } else { x * factor };
    let mixed = |a: &Tensor, kept: f64, b: &Tensor, added: f64| times(a, kept)? + times(b, added)?;
    Ok(match method {
        Method::Adam { rate, decay } => {
            let [size, kept, scale] = adams_factors(rate, decay, step);
            let (first, second) = (mixed(&first, 0.9, gradient, 0.1)?, mixed(&second, 0.999, &gradient.sqr()?, 0.001)?);
            [mixed(&values, kept, &(&first / second.sqrt()?.affine(scale, 1e-8)?)?, -size)?, first, second]
        }
        Method::Adagrad { rate } | Method::RmsProp { rate } => {
            let (kept, added) = if matches!(method, Method::Adagrad { .. }) { (1., 1.) } else { (0.9, 0.1) };
            let squares = mixed(&second, kept, &gradient.sqr()?, added)?;
            [mixed(&values, 1., &(gradient / (&squares + 1e-10)?.sqrt()?)?, -rate)?, first, squares]
        }
        Method::Ftrl { rate } => {
            let squares = (&second + gradient.sqr()?)?;
            let pull = (first + mixed(&((squares.sqrt()? - second.sqrt()?)? * values)?, 1., gradient, -rate)?)?;
            [(&pull / squares.sqrt()?)?, pull, squares]
        }
        Method::Sgd { rate, momentum } => {
            let velocity = mixed(&first, momentum, gradient, 1.)?;
            [mixed(&values, 1., &velocity, -rate)?, velocity, second]
        }
    })
}
