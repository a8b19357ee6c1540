//! For covariances `S`, matrices `A` such that `|A x|^2 = x' S^-1 x`.

use super::buffer::contiguous_values;
use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};

/// The gradient is right for any loss that depends on `A` only through such lengths.
pub fn whitening(covariances: &Tensor) -> Result<Tensor> {
    covariances.contiguous()?.apply_op1(InverseCholesky)
}

struct InverseCholesky;

/// The inverse of the lower factor, row by row.
fn inverse_factor(covariance: &[f32], side: usize) -> Vec<f64> {
    let (mut factor, mut inverse) = (vec![0.; side * side], vec![0.; side * side]);
    for row in 0..side {
        for column in 0..=row {
            let known: f64 = (0..column).map(|at| factor[row * side + at] * factor[column * side + at]).sum();
            let entry = f64::from(covariance[row * side + column]);
            // Rounding can leave a nearly flat covariance just short of positive.
            factor[row * side + column] = if column == row {
                (entry - known).max(entry * f64::from(f32::EPSILON)).sqrt()
            } else {
                (entry - known) / factor[column * side + column]
            };
        }
        for column in 0..=row {
            let known: f64 = (column..row).map(|at| factor[row * side + at] * inverse[at * side + column]).sum();
            inverse[row * side + column] = (f64::from(row == column) - known) / factor[row * side + row];
        }
    }
    inverse
}

impl CustomOp1 for InverseCholesky {
    fn name(&self) -> &'static str {
        "whitening"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (all, side) = (contiguous_values(storage, layout)?, layout.shape().dims3()?.2);
        let numbers = all.chunks(side * side).flat_map(|covariance| inverse_factor(covariance, side));
        Ok((CpuStorage::F32(numbers.map(|number| number as f32).collect()), layout.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, result: &Tensor, slopes: &Tensor) -> Result<Option<Tensor>> {
        let (result, transposed) = (result.detach(), result.detach().t()?);
        (transposed.matmul(&slopes.contiguous()?)?.matmul(&transposed.matmul(&result)?)? * -0.5).map(Some)
    }
}
