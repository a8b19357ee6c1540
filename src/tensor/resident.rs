//! For the plain forms, a block of weights and its gradient stay on the device between steps.

use super::Parameter;
use super::loss::with_backward;
use crate::diagnostic::Result;
use candle_core::{DType, Device, Tensor, Var};
use std::sync::Arc;

impl Parameter {
    /// A dense parameter as a tensor on a device, where its gradient is kept too.
    pub(super) fn on(self: &Arc<Self>, device: &Device, is_tracked: bool) -> Result<Tensor> {
        if let Some(origin) = &self.origin {
            return Ok(origin.to_device(device)?);
        }
        let (values, parameter) = (self.resident(device)?, self.clone());
        let keep = move |slopes: &Tensor| {
            let parts = &mut parameter.gradient().resident;
            let sum = parts.pop().map_or_else(|| Ok(slopes.clone()), |earlier| earlier + slopes)?;
            parts.push(sum);
            Ok(None)
        };
        if is_tracked {
            with_backward(Var::zeros((), DType::F32, device)?.as_tensor(), &values, keep)
        } else {
            Ok(values)
        }
    }

    /// If any of its gradient is on a device, this moves all of it there.
    pub(super) fn resident_gradient(&self) -> Result<Option<Tensor>> {
        let gradient = &mut *self.gradient();
        let mut parts = std::mem::take(&mut gradient.resident).into_iter();
        let Some(first) = parts.next() else { return Ok(None) };
        let mut sum = parts.try_fold(first, |sum, part| sum + part)?;
        if gradient.touched.drain(..).len() > 0 {
            sum = (Tensor::from_vec(std::mem::take(&mut gradient.numbers), sum.shape(), sum.device())? + sum)?;
        }
        gradient.resident.push(sum.clone());
        Ok(Some(sum))
    }
}
