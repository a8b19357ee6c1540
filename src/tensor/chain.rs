//! A run of layers as one operation on candle's tape.

use super::buffer::{contiguous_values, with_values};
use super::parameter::anchor;
use super::rows::Rows;
use super::stage::{Kind, Stage};
use super::tiles::Tiles;
use super::{Detached, Kernels, Mode, Parameter, plain, with_gradient};
use crate::diagnostic::Result;
use candle_core::{CpuStorage, CustomOp2, Device, Layout, Shape, Tensor};
use std::sync::Arc;

pub struct Chain {
    pub stages: Vec<Stage>,
    pub input: Vec<usize>,
    pub output: Vec<usize>,
}

fn zeros(len: usize) -> Vec<f32> {
    vec![0.; len]
}

impl Chain {
    /// One stage without weights, which keeps the shape of `x`.
    pub fn apply(kind: Kind, x: &Tensor, mode: Mode) -> Result<Tensor> {
        let shape = x.dims()[1..].to_vec();
        let stage = Stage { kind, parameters: None, input: shape.clone(), output: shape.clone() };
        Arc::new(Chain { stages: vec![stage], input: shape.clone(), output: shape }).forward(Rows::of(x.clone()), mode)
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &Arc<Parameter>> {
        self.stages.iter().flat_map(|stage| &stage.parameters).flatten()
    }

    pub(super) fn learns(&self, mode: Mode) -> bool {
        self.parameters().any(|parameter| mode.trains(&parameter.group))
    }

    /// What stands for the weights on the tape: those that are derived from others, or else a mere scalar.
    fn taped_weights(&self, mode: Mode) -> Result<Tensor> {
        let derived = self.parameters().filter_map(|parameter| Some(parameter.origin.as_ref()?.flatten_all()));
        let derived = derived.collect::<Result<Vec<_>, _>>()?;
        Ok(if derived.is_empty() { anchor(self.learns(mode))? } else { Tensor::cat(&derived, 0)? })
    }

    /// After a backward pass, the gradient of the derived weights, if they have one.
    fn derived_gradient(&self) -> Option<Vec<f32>> {
        let derived = self.parameters().filter(|parameter| parameter.origin.is_some());
        let all: Vec<f32> = derived.flat_map(|parameter| std::mem::take(&mut parameter.gradient().numbers)).collect();
        (!all.is_empty()).then_some(all)
    }

    /// The result is on the device that ran it. Layers without weights are not worth the way there.
    pub fn forward(self: &Arc<Self>, rows: Rows, mode: Mode) -> Result<Tensor> {
        let stays =
            mode.kernels.fuses_the_rest() && rows.numbers.device().is_cpu() && self.parameters().next().is_none();
        if mode.kernels != Kernels::Fused && !stays {
            let x = Rows { numbers: rows.numbers.to_device(mode.kernels.device()?)?, ..rows }.into_tensor()?;
            return plain::forward(self, &x, self.learns(mode), mode.training.map(|training| training.random));
        }
        let tiles = Tiles::new(self.clone(), rows.layout, rows.numbers.track_op(), mode);
        Ok(rows.numbers.contiguous()?.apply_op2(&self.taped_weights(mode)?, tiles)?)
    }

    /// Like `forward`, but the result and its gradient stay off the tape, which would copy and add them.
    pub fn detached(self: &Arc<Self>, rows: Rows, mode: Mode) -> Result<Detached> {
        if mode.kernels != Kernels::Fused {
            return Detached::of(self.forward(rows, mode)?.to_device(&Device::Cpu)?);
        }
        let (x, weights, count) = (rows.numbers, self.taped_weights(mode)?, rows.layout.count);
        let tiles = Tiles::new(self.clone(), rows.layout, x.track_op(), mode);
        let values = with_values(&x, |x| tiles.forward(x, zeros))?;
        let backward = move |dy: Vec<f32>| {
            let dx = with_values(&x, |x| tiles.backward(x, &dy, zeros))?;
            let gradients = [(&x, dx), (&weights, tiles.chain.derived_gradient())];
            gradients.into_iter().filter_map(|(tensor, gradient)| Some(with_gradient(tensor, gradient?))).collect()
        };
        Ok(Detached { rows: count, values, backward: Box::new(backward) })
    }
}

impl CustomOp2 for Tiles {
    fn name(&self) -> &'static str {
        "layers"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let shape = [&[self.output.count], &self.chain.output[..]].concat();
        Ok((CpuStorage::F32(self.forward(contiguous_values(x, layout)?, zeros)), shape.into()))
    }

    fn bwd(
        &self,
        x: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        let dx = with_values(x, |x| with_values(dy, |dy| self.backward(x, dy, zeros)))??;
        let derived = self.chain.derived_gradient().map(|all| Tensor::new(all, &Device::Cpu));
        Ok((dx.map(|dx| Tensor::from_vec(dx, x.shape(), &Device::Cpu)).transpose()?, derived.transpose()?))
    }
}
