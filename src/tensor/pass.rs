//! The forward and backward pass of a run of stages over some rows.

use super::buffer::Buffer;
use super::kernels::panel::PANEL;
use super::kernels::{Gradients, softmax, softmax_backward};
use super::normalise::Statistics;
use super::parallel;
use super::stage::{Kind, Stage, dropout_factor};
use crate::random::Stream;

/// The numbers of an activation that a thread takes at a time.
const SHARE: usize = 1 << 17;

pub struct Pass<'a> {
    pub stages: &'a [Stage],
    /// Each stage's weights and bias, which are empty if it has none.
    pub weights: &'a [[&'a [f32]; 2]],
    /// Absent outside training.
    pub random: Option<Stream>,
    pub learns: bool,
    /// The position of these rows in the batch.
    pub rows: std::ops::Range<usize>,
    /// Whether the numbers are in panels.
    pub in_panels: bool,
    /// For a backward pass in panels, each dense stage's weights, transposed.
    pub transposed: &'a [Vec<f32>],
}

/// What a stage leaves for the backward pass.
#[derive(Default)]
pub struct Kept {
    /// Empty if the next stage has overwritten it.
    pub output: Buffer,
    corners: Vec<u8>,
    statistics: Statistics,
}

impl Kind {
    fn works_in_place(&self) -> bool {
        matches!(self, Kind::Activation(_) | Kind::Softmax | Kind::Dropout(_) | Kind::Standardize(_))
    }

    pub(super) fn works_on_panels(&self) -> bool {
        matches!(self, Kind::Dense(_) | Kind::Activation(_) | Kind::Standardize(_) | Kind::Field(_))
    }

    fn needs_its_output(&self) -> bool {
        matches!(self, Kind::Activation(_) | Kind::Softmax | Kind::Pool(_) | Kind::Field(_))
    }
}

impl Pass<'_> {
    /// How many rows' numbers for one column lie together.
    fn run(&self) -> usize {
        if self.in_panels { PANEL } else { 1 }
    }

    fn drop_out(&self, at: usize, rate: f32, values: &mut [f32]) {
        if let Some(random) = self.random.filter(|_| rate > 0.).map(|random| random.numbered(at as u64)) {
            let first = self.rows.start * (values.len() / self.rows.len().max(1));
            super::kernels::vectorised(
                #[inline(always)]
                || {
                    values
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, value)| *value *= dropout_factor(random, rate, first + at))
                },
            );
        }
    }

    /// The last entry has the result. The others are there only if it `keeps` them for a backward pass.
    pub fn forward(&self, input: &[f32], keeps: bool) -> Vec<Kept> {
        let mut kept: Vec<Kept> = Vec::with_capacity(self.stages.len());
        for (at, (stage, &weights)) in self.stages.iter().zip(self.weights).enumerate() {
            let len = self.rows.len().next_multiple_of(self.run()) * stage.output.iter().product::<usize>();
            let is_spare = at > 0 && !(keeps && self.stages[at - 1].kind.needs_its_output());
            let mut y = match kept.last_mut() {
                Some(previous) if stage.kind.works_in_place() && is_spare => std::mem::take(&mut previous.output),
                previous if stage.kind.works_in_place() => {
                    Buffer::copied(previous.map_or(input, |previous| &previous.output))
                }
                _ => Buffer::dirty(len),
            };
            let (x, mut corners) = (kept.last().map_or(input, |previous| &previous.output), Vec::new());
            let mut statistics = Statistics::default();
            match &stage.kind {
                Kind::Dense(dense) if self.in_panels => dense.forward_panels(x, weights, &mut y),
                Kind::Dense(dense) => dense.forward(x, weights, &mut y),
                Kind::Convolution(convolution) => {
                    corners.resize(len, 0);
                    convolution.forward(x, weights, &mut y, &mut corners);
                }
                Kind::Pool(pool) => pool.forward(x, &mut y),
                Kind::Activation(activation) => parallel::for_each(y.chunks_mut(SHARE), |y| activation.apply(y)),
                Kind::Softmax => softmax(&mut y, stage.output.last().copied().unwrap_or(1)),
                Kind::Dropout(rate) => self.drop_out(at, *rate, &mut y),
                Kind::Standardize(standard) => standard.apply(&mut y, self.run()),
                Kind::Field(field) => field.forward(x, weights, &mut y),
                Kind::Normalise(layer) => statistics = layer.forward(x, weights, self.learns, &mut y),
            }
            if !keeps {
                kept.clear();
            }
            kept.push(Kept { output: y, corners, statistics });
        }
        kept
    }

    /// Adds to each stage's sink, if it has one. Gives the gradient of the input, if it is wanted.
    pub fn backward(
        &self,
        (input, kept): (&[f32], &[Kept]),
        mut dy: Buffer,
        sinks: &mut [Option<Gradients>],
        wants_input: bool,
    ) -> Option<Buffer> {
        for (at, (stage, sink)) in self.stages.iter().zip(sinks).enumerate().rev() {
            let (x, y) = (at.checked_sub(1).map_or(input, |before| &kept[before].output), &kept[at].output[..]);
            let goes_on = wants_input || self.stages[..at].iter().any(|earlier| earlier.parameters.is_some());
            let mut dx = (goes_on && !stage.kind.works_in_place()).then(|| Buffer::dirty(x.len()));
            let gradients = sink.as_mut().map(|pair| pair.each_mut().map(|gradient| &mut **gradient));
            let weights = self.weights[at];
            match &stage.kind {
                Kind::Dense(dense) if self.in_panels => {
                    dense.backward_panels(x, &self.transposed[at], &dy, gradients, dx.as_deref_mut())
                }
                Kind::Dense(dense) => dense.backward(x, weights[0], &dy, gradients, dx.as_deref_mut()),
                Kind::Convolution(layer) => {
                    layer.backward([x, weights[0], &dy], &kept[at].corners, gradients, dx.as_deref_mut())
                }
                Kind::Pool(pool) => pool.backward([x, y, &dy], dx.as_deref_mut()?),
                Kind::Activation(activation) => {
                    parallel::for_each(y.chunks(SHARE).zip(dy.chunks_mut(SHARE)), |(y, dy)| activation.backward(y, dy))
                }
                Kind::Softmax => softmax_backward(y, &mut dy, stage.output.last().copied().unwrap_or(1)),
                Kind::Dropout(rate) => self.drop_out(at, *rate, &mut dy),
                Kind::Standardize(standard) => standard.backward(&mut dy, self.run()),
                Kind::Field(field) => field.backward([x, y, &dy], weights, gradients, dx.as_deref_mut()),
                Kind::Normalise(layer) => {
                    layer.backward([x, weights[0], &dy], &kept[at].statistics, gradients, dx.as_deref_mut())
                }
            }
            if !goes_on {
                return None;
            }
            dy = dx.unwrap_or(dy);
        }
        Some(dy)
    }
}
