//! Layers without weights that treat each channel of an image as a whole.

use crate::diagnostic::{Result, fault};
use candle_core::Tensor;

#[derive(Clone)]
pub enum Planes {
    /// Zeros on every side.
    Pad(usize),
    Mean,
    /// Each channel's mean and deviation.
    Normalize([Vec<f32>; 2]),
}

impl Planes {
    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        let wrong = |needed: String| {
            let message = format!("this layer needs {needed}, but its input has the shape {:?}", &x.dims()[1..]);
            Err(fault(message, "an image's shape is [Channels, Height, Width]"))
        };
        Ok(match self {
            _ if x.rank() != 4 => return wrong("an image".into()),
            &Planes::Pad(by) => x.pad_with_zeros(2, by, by)?.pad_with_zeros(3, by, by)?,
            Planes::Mean => x.flatten_from(2)?.mean(2)?,
            Planes::Normalize([means, _]) if means.len() != x.dim(1)? => {
                return wrong(format!("{} channels", means.len()));
            }
            Planes::Normalize(both) => {
                let [means, deviations] =
                    both.each_ref().map(|own| Tensor::from_slice(own, (own.len(), 1, 1), x.device()));
                x.broadcast_sub(&means?)?.broadcast_div(&deviations?)?
            }
        })
    }
}
