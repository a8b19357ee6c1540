//! Batch normalisation, whose running statistics are state that no gradient moves.

use super::buffer::on_host;
use super::kernels::{Gradients, add_to, vectorised};
use super::stage::Owner;
use super::{Parameter, parallel};
use crate::diagnostic::Result;
use candle_core::Tensor;
use std::sync::Arc;

const MOMENTUM: f32 = 0.1;
const EPSILON: f32 = 1e-5;
/// The numbers that a thread takes at a time, and the sums that are kept side by side.
const SHARE: usize = 1 << 15;
const LANES: usize = 16;

/// How a batch lies in memory: for each row, a run of numbers for each channel.
#[derive(Clone, Copy)]
struct Runs {
    channels: usize,
    len: usize,
}

impl Runs {
    /// For each channel, the sum of `term(channel, a, b)` over the numbers of two batches.
    fn sums(self, a: &[f32], b: &[f32], term: impl Fn(usize, f32, f32) -> f32 + Sync) -> Vec<f32> {
        let share = SHARE.next_multiple_of(self.channels * self.len);
        let part = |(a, b): (&[f32], &[f32])| {
            let mut lanes = vec![[0.; LANES]; self.channels];
            vectorised(
                #[inline(always)]
                || {
                    for ((a, b), channel) in a.chunks(self.len).zip(b.chunks(self.len)).zip((0..self.channels).cycle())
                    {
                        let (mut sums, (a, b)) = (lanes[channel], (a.as_chunks::<LANES>(), b.as_chunks::<LANES>()));
                        for (a, b) in a.0.iter().zip(b.0) {
                            sums = std::array::from_fn(
                                #[inline(always)]
                                |at| sums[at] + term(channel, a[at], b[at]),
                            );
                        }
                        lanes[channel] = sums;
                        lanes[channel][0] += a.1.iter().zip(b.1).map(|(&a, &b)| term(channel, a, b)).sum::<f32>();
                    }
                },
            );
            lanes.iter().map(|own| own.iter().sum()).collect::<Vec<f32>>()
        };
        let mut total = vec![0.; self.channels];
        parallel::map(a.chunks(share).zip(b.chunks(share)), part).iter().for_each(|own| add_to(&mut total, own));
        total
    }

    /// `p * a + q * b + r`, with each channel's own `[p, q, r]`.
    fn mixed(self, a: &[f32], b: &[f32], factors: impl Fn(usize) -> [f32; 3], out: &mut [f32]) {
        let factors: Vec<[f32; 3]> = (0..self.channels).map(factors).collect();
        let share = SHARE.next_multiple_of(self.channels * self.len);
        parallel::for_each(out.chunks_mut(share).zip(a.chunks(share).zip(b.chunks(share))), |(out, (a, b))| {
            let runs = out.chunks_mut(self.len).zip(a.chunks(self.len).zip(b.chunks(self.len)));
            vectorised(
                #[inline(always)]
                || {
                    for ((out, (a, b)), [p, q, r]) in runs.zip(factors.iter().cycle()) {
                        out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (a, b))| *out = p * a + q * b + r);
                    }
                },
            )
        });
    }
}

type Pair = [Arc<Parameter>; 2];

/// Normalises each channel of images, or each number of vectors.
pub struct Normaliser {
    runs: Runs,
    /// The means and the variances.
    running: Pair,
}

/// What one batch is normalised by.
#[derive(Default)]
pub struct Statistics {
    means: Vec<f32>,
    /// Of the standard deviations.
    inverses: Vec<f32>,
    /// Whether they are the batch's own.
    is_measured: bool,
}

impl Normaliser {
    /// With its scales and its shifts.
    pub fn new(shape: &[usize], number: usize, owner: Owner) -> Result<(Normaliser, Pair)> {
        let runs = Runs { channels: shape.first().copied().unwrap_or(1), len: shape.iter().skip(1).product() };
        let make = |part: &str, start: f64| {
            owner.parameters.dense(&owner.name(number, part), owner.network, &[runs.channels], |_, _| start)
        };
        let running = [make("mean", 0.)?, make("variance", 1.)?];
        Ok((Normaliser { runs, running }, [make("weight", 1.)?, make("bias", 0.)?]))
    }

    /// The numbers in a channel, if a batch of `len` is to be measured. One sample has no spread, so it is normalised as in testing.
    fn measured(&self, len: usize, learns: bool) -> Option<f32> {
        Some((len / self.runs.channels) as f32).filter(|&count| learns && count > 1.)
    }

    /// Moves the running statistics towards a batch's means and variances.
    fn remember(&self, both: [&[f32]; 2], count: f32) {
        for ((running, seen), factor) in self.running.iter().zip(both).zip([1., count / (count - 1.)]) {
            let numbers = &mut running.values_mut().numbers;
            numbers.iter_mut().zip(seen).for_each(|(old, new)| *old += MOMENTUM * (new * factor - *old));
        }
    }

    fn statistics(&self, x: &[f32], learns: bool) -> Statistics {
        let measure = |count: f32| {
            let means = self.runs.sums(x, x, |_, x, _| x / count);
            let variances = self.runs.sums(x, x, |channel, x, _| (x - means[channel]).powi(2) / count);
            self.remember([&means, &variances], count);
            [means, variances]
        };
        let measured = self.measured(x.len(), learns).map(measure);
        let is_measured = measured.is_some();
        let [means, variances] =
            measured.unwrap_or_else(|| self.running.each_ref().map(|own| own.values().numbers.clone()));
        Statistics {
            means,
            inverses: variances.iter().map(|own| (own + EPSILON).sqrt().recip()).collect(),
            is_measured,
        }
    }

    pub fn forward(&self, x: &[f32], [scales, shifts]: [&[f32]; 2], learns: bool, y: &mut [f32]) -> Statistics {
        let statistics = self.statistics(x, learns);
        let factor = |at: usize| scales[at] * statistics.inverses[at];
        self.runs.mixed(x, x, |at| [factor(at), 0., shifts[at] - statistics.means[at] * factor(at)], y);
        statistics
    }

    pub fn backward(
        &self,
        [x, scales, dy]: [&[f32]; 3],
        Statistics { means, inverses, is_measured }: &Statistics,
        gradients: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let (runs, share) = (self.runs, f32::from(*is_measured) / (x.len() / self.runs.channels) as f32);
        let slopes =
            [runs.sums(x, dy, |at, x, dy| dy * (x - means[at]) * inverses[at]), runs.sums(dy, dy, |_, dy, _| dy)];
        gradients.into_iter().flatten().zip(&slopes).for_each(|(sums, own)| add_to(sums, own));
        let factors = |at: usize| {
            let own = scales[at] * inverses[at];
            let of_spread = own * share * slopes[0][at] * inverses[at];
            [own, -of_spread, of_spread * means[at] - own * share * slopes[1][at]]
        };
        dx.into_iter().for_each(|dx| runs.mixed(dy, x, factors, dx));
    }

    pub fn plain(&self, x: &Tensor, [scales, shifts]: [Tensor; 2], learns: bool) -> Result<Tensor> {
        let (rows, channels) = (x.dim(0)?, self.runs.channels);
        let by_channel = x.reshape((rows, channels, ()))?.permute((1, 2, 0))?.reshape((channels, ()))?;
        let running = |at: usize| Result::<_>::Ok(self.running[at].resident(x.device())?.unsqueeze(1)?);
        let (centred, variances) = match self.measured(x.elem_count(), learns) {
            Some(count) => {
                let means = by_channel.mean_keepdim(1)?;
                let centred = by_channel.broadcast_sub(&means)?;
                let variances = centred.sqr()?.mean_keepdim(1)?;
                self.remember([&on_host(&means)?, &on_host(&variances)?], count);
                (centred, variances)
            }
            None => (by_channel.broadcast_sub(&running(0)?)?, running(1)?),
        };
        let factors = (scales.unsqueeze(1)? / (variances + f64::from(EPSILON))?.sqrt()?)?;
        let y = centred.broadcast_mul(&factors)?.broadcast_add(&shifts.unsqueeze(1)?)?;
        Ok(y.reshape((channels, (), rows))?.permute((2, 0, 1))?.reshape(x.shape())?)
    }
}
