//! Batch normalisation, whose running statistics are state that no gradient moves.

use super::kernels::{add_to, vectorised};
use super::loss::through;
use super::stage::Owner;
use super::{Kernels, Mode, Parameter, parallel, with_values};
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
    fn mixed(self, a: &[f32], b: &[f32], factors: &[[f32; 3]]) -> Vec<f32> {
        let (mut out, share) = (vec![0.; a.len()], SHARE.next_multiple_of(self.channels * self.len));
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
        out
    }
}

/// Normalises each channel of images, or each number of vectors.
pub fn batch_norm(x: &Tensor, number: usize, owner: Owner, mode: Mode) -> Result<Tensor> {
    let channels = x.dims().get(1).copied().unwrap_or(1);
    let make = |part: &str, start: f64| {
        owner.parameters.dense(&owner.name(number, part), owner.network, &[channels], |_, _| start)
    };
    let (weights, running) = ([make("weight", 1.)?, make("bias", 0.)?], [make("mean", 0.)?, make("variance", 1.)?]);
    let (samples, learns) = (x.elem_count() / channels, mode.trains(owner.network));
    // One sample has no spread, so it is normalised as in testing.
    let (runs, count, is_measured) =
        (Runs { channels, len: samples / x.dim(0)? }, samples as f32, learns && samples > 1);
    let mut statistics = running.each_ref().map(|own| own.values().numbers.clone());
    if is_measured {
        statistics = with_values(x, |x| {
            let means = runs.sums(x, x, |_, x, _| x / count);
            let variances = runs.sums(x, x, |channel, x, _| (x - means[channel]).powi(2) / count);
            [means, variances]
        })?;
        for ((running, seen), factor) in running.iter().zip(&statistics).zip([1., count / (count - 1.)]) {
            running
                .values_mut()
                .numbers
                .iter_mut()
                .zip(seen)
                .for_each(|(old, new)| *old += MOMENTUM * (new * factor - *old));
        }
    }
    if mode.kernels != Kernels::Fused {
        return plain(x, &weights, (!is_measured).then_some(&running), learns);
    }
    let ([means, variances], [scales, shifts]) =
        (statistics, weights.each_ref().map(|own| own.values().numbers.clone()));
    let inverses: Vec<f32> = variances.iter().map(|variance| (variance + EPSILON).sqrt().recip()).collect();
    let factors = |at: usize| [scales[at] * inverses[at], 0., shifts[at] - means[at] * scales[at] * inverses[at]];
    let y = with_values(x, |x| runs.mixed(x, x, &(0..channels).map(factors).collect::<Vec<_>>()))?;
    let backward = move |x: &[f32], dy: &[f32]| {
        let slopes =
            [runs.sums(x, dy, |at, x, dy| dy * (x - means[at]) * inverses[at]), runs.sums(dy, dy, |_, dy, _| dy)];
        for (parameter, slopes) in weights.iter().zip(&slopes).filter(|_| learns) {
            add_to(&mut parameter.gradient_of(&[0]).numbers, slopes);
        }
        let factors = |at: usize| {
            let (own, share) = (scales[at] * inverses[at], f32::from(is_measured) / count);
            let of_spread = own * share * slopes[0][at] * inverses[at];
            [own, -of_spread, of_spread * means[at] - own * share * slopes[1][at]]
        };
        Ok(runs.mixed(dy, x, &(0..channels).map(factors).collect::<Vec<_>>()))
    };
    through(x, y, x.dims().to_vec(), learns, backward)
}

type Pair = [Arc<Parameter>; 2];

fn plain(x: &Tensor, [scale, shift]: &Pair, running: Option<&Pair>, learns: bool) -> Result<Tensor> {
    let (grouped, column) = (x.reshape((x.dim(0)?, scale.width(), ()))?, |tensor: Tensor| tensor.reshape((1, (), 1)));
    let mean =
        if let Some([means, _]) = running { column(means.tensor(false)?)? } else { grouped.mean_keepdim((0, 2))? };
    let centred = grouped.broadcast_sub(&mean)?;
    let variance =
        if let Some([_, own]) = running { column(own.tensor(false)?)? } else { centred.sqr()?.mean_keepdim((0, 2))? };
    let factor = (column(scale.tensor(learns)?)? / (variance + f64::from(EPSILON))?.sqrt()?)?;
    Ok(centred.broadcast_mul(&factor)?.broadcast_add(&column(shift.tensor(learns)?)?)?.reshape(x.shape())?)
}
