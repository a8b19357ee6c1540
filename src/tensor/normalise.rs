//! Batch normalisation, whose running statistics are state that no gradient moves.

use super::Mode;
use super::stage::Owner;
use crate::diagnostic::Result;
use candle_core::Tensor;

const MOMENTUM: f32 = 0.1;
const EPSILON: f64 = 1e-5;

/// Normalises each channel of images, or each number of vectors.
pub fn batch_norm(x: &Tensor, number: usize, owner: Owner, mode: Mode) -> Result<Tensor> {
    let channels = x.dims().get(1).copied().unwrap_or(1);
    let make = |part: &str, start: f64| {
        owner.parameters.dense(&format!("{}.{number}.{part}", owner.network), owner.network, &[channels], |_, _| start)
    };
    let (scale, shift, means, variances) =
        (make("weight", 1.)?, make("bias", 0.)?, make("mean", 0.)?, make("variance", 1.)?);
    let (learns, grouped) = (mode.trains(owner.network), x.reshape((x.dim(0)?, channels, ()))?);
    let (samples, column) = (x.elem_count() / channels, |tensor: Tensor| tensor.reshape((1, channels, 1)));
    // One sample has no spread, so it is normalised as in testing.
    let (centred, variance) = if learns && samples > 1 {
        let mean = grouped.mean_keepdim((0, 2))?;
        let centred = grouped.broadcast_sub(&mean)?;
        let variance = centred.sqr()?.mean_keepdim((0, 2))?;
        for (running, seen, factor) in
            [(&means, &mean, 1.), (&variances, &variance, samples as f32 / (samples - 1) as f32)]
        {
            let (seen, mut running) = (seen.flatten_all()?.to_vec1::<f32>()?, running.values_mut());
            running.numbers.iter_mut().zip(seen).for_each(|(old, new)| *old += MOMENTUM * (new * factor - *old));
        }
        (centred, variance)
    } else {
        (grouped.broadcast_sub(&column(means.tensor(false)?)?)?, column(variances.tensor(false)?)?)
    };
    let factor = (column(scale.tensor(learns)?)? / (variance + EPSILON)?.sqrt()?)?;
    Ok(centred.broadcast_mul(&factor)?.broadcast_add(&column(shift.tensor(learns)?)?)?.reshape(x.shape())?)
}
