//! Layers with their sizes worked out and their weights attached.

use super::kernels::{Convolution, Dense, Field, Geometry, Pool};
use super::normalise::Normaliser;
use super::{Activation, Layer, Parameter, Parameters, Pooling, Standard, Window};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use std::sync::Arc;

/// The most numbers that a layer may give for one input.
const MAX_OUTPUT: usize = 1 << 28;

pub enum Kind {
    Dense(Dense),
    Convolution(Box<Convolution>),
    Pool(Pool),
    Activation(Activation),
    /// Over the last axis.
    Softmax,
    Dropout(f32),
    Standardize(Standard),
    Field(Field),
    Normalise(Normaliser),
}

pub struct Stage {
    pub kind: Kind,
    /// The weights and the bias.
    pub parameters: Option<[Arc<Parameter>; 2]>,
    /// The shapes for one row of a batch.
    pub input: Vec<usize>,
    pub output: Vec<usize>,
}

/// Where a run of layers gets its weights.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub parameters: &'a Parameters,
    pub network: &'a str,
}

impl Owner<'_> {
    /// What a part of a layer's weights is called, here and in a saved model.
    pub(super) fn name(&self, layer: usize, part: impl std::fmt::Display) -> String {
        format!("{}.{layer}.{part}", self.network)
    }

    /// Uniform within `1 / sqrt(inputs)`, as in PyTorch.
    fn weights(&self, number: usize, shape: &[usize], inputs: usize, outputs: usize) -> Result<[Arc<Parameter>; 2]> {
        let start = |random: Stream, at| (2. * random.uniform(at) - 1.) / (inputs as f64).sqrt();
        let make = |part, shape| self.parameters.dense(&self.name(number, part), self.network, shape, start);
        Ok([make("weight", shape)?, make("bias", &[outputs])?])
    }
}

/// The channels, height and width of an image, and the places that a window takes on it.
fn image(shape: &[usize], window: Window, layer: &str) -> Result<([usize; 3], [usize; 2])> {
    let image = match *shape {
        [height, width] => [1, height, width],
        [channels, height, width] => [channels, height, width],
        _ => {
            let hint = "give the data a `shape = [Channels, Height, Width]`, or put `reshape([...])` first";
            return Err(fault(format!("{layer} needs an image, but its input has the shape {shape:?}"), hint));
        }
    };
    let places = window.places(image[1]).zip(window.places(image[2])).ok_or_else(|| {
        let message = format!("{layer} has a {0}x{0} window, but its input has the shape {image:?}", window.size);
        fault(message, "shapes are [Channels, Height, Width]; use larger images, a smaller window, or padding")
    })?;
    Ok((image, places.into()))
}

fn check_size(number: usize, count: usize) -> Result<()> {
    let too_large =
        || fault(format!("layer {number} needs {count} numbers for one input"), format!("the limit is {MAX_OUTPUT}"));
    (count <= MAX_OUTPUT).then_some(()).ok_or_else(too_large)
}

/// The stages for numbered layers, and the shape that comes out.
pub fn stages(layers: &[(usize, Layer)], mut shape: Vec<usize>, owner: Owner) -> Result<(Vec<Stage>, Vec<usize>)> {
    const HALVING: Window = Window { size: 2, stride: 2, padding: 0 };
    let (mut stages, mut fused) = (Vec::new(), None);
    for (at, &(number, ref layer)) in layers.iter().enumerate() {
        let (count, name) = (shape.iter().product::<usize>(), |kind: &str| format!("layer {number} ({kind})"));
        let (kind, parameters, output) = match *layer {
            _ if fused == Some(at) => continue,
            Layer::Linear(outputs) => {
                let parameters = owner.weights(number, &[count, outputs], count, outputs)?;
                (Kind::Dense(Dense { inputs: count, outputs }), Some(parameters), vec![outputs])
            }
            Layer::Convolution { channels, window } => {
                let (input, full) = image(&shape, window, &name("conv"))?;
                // Max pooling and ReLU give the same in either order.
                let next =
                    (at + 1..layers.len()).find(|&at| !matches!(layers[at].1, Layer::Activation(Activation::Relu)));
                fused = next.filter(|&at| {
                    matches!(layers[at].1, Layer::Pool(Pooling::Max, HALVING)) && full.iter().all(|&side| side > 1)
                });
                let weights = [channels, input[0], window.size, window.size];
                let parameters = owner.weights(number, &weights, weights[1..].iter().product(), channels)?;
                let [height, width] = full.map(|side| side >> usize::from(fused.is_some()));
                let geometry =
                    Geometry { input, output: [channels, height, width], window, is_pooled: fused.is_some() };
                let padded = input[0]
                    * (input[1] + 2 * window.padding + window.stride)
                    * (input[2] + 2 * window.padding + window.stride);
                check_size(number, 2 * padded * window.size)?;
                (Kind::Convolution(Box::new(Convolution::new(geometry))), Some(parameters), geometry.output.to_vec())
            }
            Layer::Pool(pooling, window) => {
                let ([channels, height, width], output) = image(&shape, window, &name("pooling"))?;
                (
                    Kind::Pool(Pool { pooling, window, input: [height, width], output }),
                    None,
                    vec![channels, output[0], output[1]],
                )
            }
            Layer::Activation(activation) => (Kind::Activation(activation), None, shape.clone()),
            Layer::Standardize(ref standard) if standard.means.len() != count => {
                let message = format!(
                    "{} was fitted to {} numbers, but its input has {count}",
                    name("standardize"),
                    standard.means.len()
                );
                return Err(fault(message, "give its goal the same kind of points"));
            }
            Layer::Standardize(ref standard) => (Kind::Standardize(standard.kept(number, owner)?), None, shape.clone()),
            Layer::BatchNorm => {
                let (normaliser, parameters) = Normaliser::new(&shape, number, owner)?;
                (Kind::Normalise(normaliser), Some(parameters), shape.clone())
            }
            Layer::Softmax => (Kind::Softmax, None, shape.clone()),
            Layer::Dropout(rate) => (Kind::Dropout(rate), None, shape.clone()),
            Layer::Reshape(ref wanted)
                if wanted.iter().try_fold(1usize, |count, &side| count.checked_mul(side)) != Some(count) =>
            {
                let message = format!("{} cannot make the shape {wanted:?} from {shape:?}", name("reshape"));
                return Err(fault(message, format!("the sizes must multiply to {count}")));
            }
            _ => {
                shape = if let Layer::Reshape(wanted) = layer { wanted.clone() } else { vec![count] };
                continue;
            }
        };
        check_size(number, output.iter().product())?;
        stages.push(Stage { kind, parameters, input: std::mem::replace(&mut shape, output.clone()), output });
    }
    Ok((stages, shape))
}

/// What dropout multiplies the number at a position by.
#[inline(always)]
pub fn dropout_factor(random: Stream, rate: f32, position: usize) -> f32 {
    if random.uniform(position as u64) < f64::from(rate) { 0. } else { 1. / (1. - rate) }
}
