//! Kernels on slices of `f32`. The instruction set (AVX-512, AVX2, NEON or none) is chosen at run time.

mod activation;
mod convolution;
mod dense;
mod elementary;
mod field;
pub mod panel;
mod pool;
mod product;

pub use activation::{Activation, softmax, softmax_backward};
pub use convolution::{Convolution, Geometry};
pub use dense::Dense;
pub use elementary::{exp, ln};
pub use field::{Field, LEAST_DISTANCE, LEAST_SQUARE, Shape};
pub use pool::Pool;
pub use product::{Matrix, Product};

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

/// Where a layer adds the gradients of its weights and of its bias.
pub type Gradients<'a> = [&'a mut [f32]; 2];
