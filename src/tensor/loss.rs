//! Puts on the tape losses and numbers that were found outside it.

use super::parameter::anchor;
use super::with_values;
use crate::diagnostic::Result;
use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp1, CustomOp2, Device, Layout, Shape, Tensor};
use std::sync::{Mutex, PoisonError};

/// A scalar that, in the one backward pass, gives `numbers` this gradient. Such scalars may only be added up.
pub fn with_gradient(numbers: &Tensor, gradient: Vec<f32>) -> Result<Tensor> {
    Ok(numbers.apply_op1(Known(Mutex::new(gradient)))?)
}

/// Numbers that were computed off the tape. `backward`, if there is one, is given their gradient.
pub fn from_outside(
    values: Vec<f32>,
    shape: &[usize],
    backward: Option<impl Fn(&[f32]) -> Result<()> + Send + Sync + 'static>,
) -> Result<Tensor> {
    let shape = Shape::from(shape);
    Ok(match backward {
        Some(backward) => anchor(true)?.apply_op1(Outside(Mutex::new(values), shape, backward))?,
        None => Tensor::from_vec(values, shape, &Device::Cpu)?,
    })
}

/// Values that were computed from `x` off the tape. `backward` takes `x` and their gradient, and gives that of `x`.
pub(super) fn through(
    x: &Tensor,
    values: Vec<f32>,
    shape: Vec<usize>,
    learns: bool,
    backward: impl Fn(&[f32], &[f32]) -> Result<Vec<f32>> + Send + Sync + 'static,
) -> Result<Tensor> {
    Ok(x.apply_op2(&anchor(learns)?, Outside(Mutex::new(values), shape.into(), backward))?)
}

impl<F: Fn(&[f32], &[f32]) -> Result<Vec<f32>>> CustomOp2 for Outside<F> {
    fn name(&self) -> &'static str {
        "through"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        Ok(self.taken())
    }

    fn bwd(
        &self,
        x: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        let dx = with_values(x, |x| with_values(dy, |dy| self.2(x, dy)))??
            .map_err(|fault| candle_core::Error::Msg(fault.message))?;
        Ok((Some(Tensor::from_vec(dx, x.shape(), &Device::Cpu)?), None))
    }
}

impl<F> Outside<F> {
    fn taken(&self) -> (CpuStorage, Shape) {
        (CpuStorage::F32(std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))), self.1.clone())
    }
}

struct Outside<F>(Mutex<Vec<f32>>, Shape, F);

impl<F: Fn(&[f32]) -> Result<()>> CustomOp1 for Outside<F> {
    fn name(&self) -> &'static str {
        "from outside"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        Ok(self.taken())
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, slopes: &Tensor) -> candle_core::Result<Option<Tensor>> {
        with_values(slopes, &self.2)?.map(|()| None).map_err(|fault| candle_core::Error::Msg(fault.message))
    }
}

/// The new tensor `y`, as a result of `x` on any device. `backward` takes its gradient, and gives that of `x`.
pub(super) fn with_backward(
    x: &Tensor,
    y: &Tensor,
    backward: impl Fn(&Tensor) -> candle_core::Result<Option<Tensor>> + Send + Sync + 'static,
) -> Result<Tensor> {
    Ok(if x.track_op() { x.apply_op2(y, Passed(backward))? } else { y.clone() })
}

struct Passed<F>(F);

fn copied<S: BackendStorage>(storage: &S, layout: &Layout) -> candle_core::Result<(S, Shape)> {
    let Some((0, _)) = layout.contiguous_offsets() else { candle_core::bail!("expected a whole tensor") };
    Ok((storage.try_clone(layout)?, layout.shape().clone()))
}

impl<F: Fn(&Tensor) -> candle_core::Result<Option<Tensor>>> CustomOp2 for Passed<F> {
    fn name(&self) -> &'static str {
        "with backward"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        y: &CpuStorage,
        layout: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        copied(y, layout)
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        y: &CudaStorage,
        layout: &Layout,
    ) -> candle_core::Result<(CudaStorage, Shape)> {
        copied(y, layout)
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        Ok((self.0(dy)?, None))
    }
}

/// Takes the gradient of some numbers, and gives nodes on the tape whose sum has what follows from it.
pub type Backward = Box<dyn FnOnce(Vec<f32>) -> Result<Vec<Tensor>>>;

/// A batch of results, for a caller that will find their gradient itself.
pub struct Detached {
    pub rows: usize,
    pub values: Vec<f32>,
    pub backward: Backward,
}

impl Detached {
    pub fn of(tensor: Tensor) -> Result<Detached> {
        let (rows, values) = (tensor.dim(0)?, with_values(&tensor, <[f32]>::to_vec)?);
        Ok(Detached { rows, values, backward: Box::new(move |gradient| Ok(vec![with_gradient(&tensor, gradient)?])) })
    }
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
