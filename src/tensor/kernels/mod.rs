//! Kernels on slices of `f32`. The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time.

mod activation;
mod convolution;
mod dense;
mod elementary;
mod field;
pub mod panel;
mod pool;
mod product;
mod unpacked;

pub use activation::{Activation, sigmoid, softmax, softmax_backward, tanh};
pub use convolution::{Convolution, Geometry};
pub use dense::Dense;
pub use elementary::{exp, ln};
pub use field::{Field, LEAST_DISTANCE, LEAST_SQUARE, Shape};
pub use pool::Pool;
pub use product::{Factor, Matrix, Product};

use std::sync::LazyLock;

static ARCH: LazyLock<pulp::Arch> = LazyLock::new(pulp::Arch::new);

/// Compiles `body` for each instruction set and runs the best. It must be `#[inline(always)]`, as must all it calls.
#[inline]
pub fn vectorised<T>(body: impl FnOnce() -> T) -> T {
    ARCH.dispatch(body)
}

#[inline(always)]
pub fn add_to<T: Copy + std::ops::AddAssign>(sums: &mut [T], values: &[T]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    let ((whole, rest), mut sums) = (values.as_chunks::<16>(), [0.; 16]);
    whole.iter().for_each(|own| add_to(&mut sums, own));
    [8, 4, 2, 1].into_iter().for_each(|half| (0..half).for_each(|lane| sums[lane] += sums[half + lane]));
    sums[0] + rest.iter().sum::<f32>()
}

#[inline(always)]
pub fn dot(x: &[f32], y: &[f32]) -> f32 {
    let ((xs, x_rest), (ys, y_rest), mut sums) = (x.as_chunks::<16>(), y.as_chunks::<16>(), [0.; 16]);
    xs.iter().zip(ys).for_each(|(x, y)| (0..16).for_each(|lane| sums[lane] += x[lane] * y[lane]));
    sums.iter().sum::<f32>() + x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum::<f32>()
}

/// Where a layer adds the gradients of its weights and of its bias.
pub type Gradients<'a> = [&'a mut [f32]; 2];
