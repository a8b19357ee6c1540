//! A run of layers as one operation on candle's tape.

use super::buffer::{Buffer, contiguous_values, with_values};
use super::kernels::{softmax, softmax_backward};
use super::parameter::anchor;
use super::stage::{Kind, Stage, dropout_factor};
use super::{Kernels, Mode, plain};
use crate::diagnostic::Result;
use crate::random::Stream;
use candle_core::{CpuStorage, CustomOp2, Device, Layout, Shape, Tensor};
use std::sync::{Arc, OnceLock};

pub struct Chain {
    pub stages: Vec<Stage>,
    pub input: Vec<usize>,
    pub output: Vec<usize>,
}

impl Chain {
    /// One stage without weights, which keeps the shape of `x`.
    pub fn apply(kind: Kind, x: &Tensor, mode: Mode) -> Result<Tensor> {
        let shape = x.dims()[1..].to_vec();
        let stage = Stage { kind, parameters: None, input: shape.clone(), output: shape.clone() };
        Arc::new(Chain { stages: vec![stage], input: shape.clone(), output: shape }).forward(x, mode)
    }

    pub fn forward(self: &Arc<Self>, x: &Tensor, mode: Mode) -> Result<Tensor> {
        let learns =
            self.stages.iter().flat_map(|stage| &stage.parameters).any(|[weights, _]| mode.trains(&weights.group));
        let random = mode.training.map(|training| training.random);
        if mode.kernels == Kernels::Plain {
            return plain::forward(self, x, learns, random);
        }
        let pass = Pass { chain: self.clone(), learns, random, keeps: learns || x.track_op(), kept: OnceLock::new() };
        Ok(x.contiguous()?.apply_op2(&anchor(learns)?, pass)?)
    }
}

struct Pass {
    chain: Arc<Chain>,
    learns: bool,
    random: Option<Stream>,
    /// Whether a backward pass may follow.
    keeps: bool,
    kept: OnceLock<Vec<Kept>>,
}

/// What a stage leaves for the backward pass.
#[derive(Default)]
struct Kept {
    /// Empty if the next stage has overwritten it.
    output: Buffer,
    corners: Vec<u8>,
}

impl Kind {
    fn works_in_place(&self) -> bool {
        matches!(self, Kind::Activation(_) | Kind::Softmax | Kind::Dropout(_))
    }

    fn needs_its_output(&self) -> bool {
        matches!(self, Kind::Activation(_) | Kind::Softmax | Kind::Pool(_))
    }
}

impl Pass {
    fn drop_out(&self, at: usize, rate: f32, values: &mut [f32]) {
        if let Some(random) = self.random.map(|random| random.numbered(at as u64)) {
            values
                .iter_mut()
                .enumerate()
                .for_each(|(position, value)| *value *= dropout_factor(random, rate, position));
        }
    }

    fn run(&self, input: &[f32], rows: usize) -> Vec<Kept> {
        let mut kept: Vec<Kept> = Vec::with_capacity(self.chain.stages.len());
        for (at, stage) in self.chain.stages.iter().enumerate() {
            let len = rows * stage.output.iter().product::<usize>();
            let is_spare = at > 0 && !(self.keeps && self.chain.stages[at - 1].kind.needs_its_output());
            let mut y = match kept.last_mut() {
                Some(previous) if stage.kind.works_in_place() && is_spare => std::mem::take(&mut previous.output),
                previous if stage.kind.works_in_place() => {
                    Buffer::copied(previous.map_or(input, |previous| &previous.output))
                }
                _ => Buffer::dirty(len),
            };
            let (x, mut corners) = (kept.last().map_or(input, |previous| &previous.output), Vec::new());
            let held = stage.parameters.as_ref().map(|pair| pair.each_ref().map(|parameter| parameter.values()));
            let weights = held.as_ref().map_or([&[][..]; 2], |pair| pair.each_ref().map(|values| &values.numbers[..]));
            match &stage.kind {
                Kind::Dense(dense) => dense.forward(x, weights, &mut y),
                Kind::Convolution(convolution) => {
                    corners.resize(len, 0);
                    convolution.forward(x, weights, &mut y, &mut corners);
                }
                Kind::Pool(pool) => pool.forward(x, &mut y),
                Kind::Activation(activation) => activation.apply(&mut y),
                Kind::Softmax => softmax(&mut y, stage.output.last().copied().unwrap_or(1)),
                Kind::Dropout(rate) => self.drop_out(at, *rate, &mut y),
            }
            if !self.keeps {
                kept.clear();
            }
            kept.push(Kept { output: y, corners });
        }
        kept
    }

    /// The gradient of the input, if it is wanted.
    fn backward(&self, input: &[f32], kept: &[Kept], mut dy: Buffer, wants_input: bool) -> Option<Buffer> {
        for (at, stage) in self.chain.stages.iter().enumerate().rev() {
            let (x, y) = (at.checked_sub(1).map_or(input, |before| &kept[before].output), &kept[at].output[..]);
            let goes_on = wants_input || self.chain.stages[..at].iter().any(|earlier| earlier.parameters.is_some());
            let mut dx = (goes_on && !stage.kind.works_in_place()).then(|| Buffer::dirty(x.len()));
            let held = stage.parameters.as_ref().map(|[weights, _]| weights.values());
            let weights = held.as_ref().map_or(&[][..], |values| &values.numbers);
            let learning = stage.parameters.as_ref().filter(|_| self.learns);
            let mut sinks = learning.map(|pair| pair.each_ref().map(|parameter| parameter.gradient_of(&[0])));
            let gradients = sinks.as_mut().map(|pair| pair.each_mut().map(|gradient| &mut gradient.numbers[..]));
            match &stage.kind {
                Kind::Dense(dense) => dense.backward(x, weights, &dy, gradients, dx.as_deref_mut()),
                Kind::Convolution(layer) => {
                    layer.backward([x, weights, &dy], &kept[at].corners, gradients, dx.as_deref_mut())
                }
                Kind::Pool(pool) => pool.backward([x, y, &dy], dx.as_deref_mut()?),
                Kind::Activation(activation) => activation.backward(y, &mut dy),
                Kind::Softmax => softmax_backward(y, &mut dy, stage.output.last().copied().unwrap_or(1)),
                Kind::Dropout(rate) => self.drop_out(at, *rate, &mut dy),
            }
            if !goes_on {
                return None;
            }
            dy = dx.unwrap_or(dy);
        }
        Some(dy)
    }
}

impl CustomOp2 for Pass {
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
        let (input, rows) = (contiguous_values(x, layout)?, layout.dims()[0]);
        let kept = self.run(input, rows);
        let output = kept.last().map_or(input, |last| &last.output).to_vec();
        if self.keeps {
            self.kept.get_or_init(|| kept);
        }
        Ok((CpuStorage::F32(output), [&[rows], &self.chain.output[..]].concat().into()))
    }

    fn bwd(
        &self,
        x: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        let Some(kept) = self.kept.get() else { candle_core::bail!("the forward pass kept nothing") };
        let dy = with_values(dy, Buffer::copied)?;
        let dx = with_values(x, |input| self.backward(input, kept, dy, x.track_op()))?;
        Ok((dx.map(|dx| Tensor::from_slice(&dx, x.shape(), &Device::Cpu)).transpose()?, None))
    }
}
