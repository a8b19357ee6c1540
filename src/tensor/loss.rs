//! Puts on the tape a loss whose gradient was found outside it.

use crate::diagnostic::Result;
use candle_core::{CpuStorage, CustomOp1, Device, Layout, Shape, Tensor};
use std::sync::{Mutex, PoisonError};

/// A scalar that, in the one backward pass, gives `numbers` this gradient. Such scalars may only be added up.
pub fn with_gradient(numbers: &Tensor, gradient: Vec<f32>) -> Result<Tensor> {
    Ok(numbers.apply_op1(Known(Mutex::new(gradient)))?)
}

struct Known(Mutex<Vec<f32>>);

impl CustomOp1 for Known {
    fn name(&self) -> &'static str {
        "known gradient"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        Ok((CpuStorage::F32(vec![0.]), ().into()))
    }

    fn bwd(&self, numbers: &Tensor, _: &Tensor, _: &Tensor) -> candle_core::Result<Option<Tensor>> {
        let gradient = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        Tensor::from_vec(gradient, numbers.shape(), &Device::Cpu).map(Some)
    }
}
