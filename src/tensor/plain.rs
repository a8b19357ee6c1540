//! Each stage in ordinary candle operations, avoiding those whose gradients are wrong: its own pooling, strided
//! convolution, `max` over ties, `relu` at zero and `softmax_last_dim`.

use super::chain::Chain;
use super::kernels::{Field, LEAST_DISTANCE, LEAST_SQUARE, Shape};
use super::stage::{Kind, Stage, dropout_factor};
use super::{Activation, Pooling, Window};
use crate::diagnostic::Result;
use crate::random::Stream;
use candle_core::{D, DType, Tensor};

pub fn forward(chain: &Chain, x: &Tensor, learns: bool, random: Option<Stream>) -> Result<Tensor> {
    let batched = |x: &Tensor, shape: &[usize]| x.reshape([&x.dims()[..1], shape].concat());
    let mut x = x.clone();
    for (at, stage) in chain.stages.iter().enumerate() {
        x = apply(stage, &batched(&x, &stage.input)?, learns, random.map(|random| random.numbered(at as u64)))?;
    }
    Ok(batched(&x, &chain.output)?)
}

fn apply(stage: &Stage, x: &Tensor, learns: bool, random: Option<Stream>) -> Result<Tensor> {
    let rows = x.dim(0)?;
    let parameter = |at: usize| {
        stage
            .parameters
            .as_ref()
            .map_or(Ok(x.clone()), |pair| Result::<_>::Ok(pair[at].tensor(learns)?.to_device(x.device())?))
    };
    Ok(match &stage.kind {
        Kind::Dense(dense) => x.reshape((rows, dense.inputs))?.matmul(&parameter(0)?)?.broadcast_add(&parameter(1)?)?,
        Kind::Convolution(convolution) => {
            let layer = convolution.geometry;
            let ([channels, height, width], padding) = (layer.input, layer.window.padding);
            let image = x
                .reshape((rows, channels, height, width))?
                .pad_with_zeros(2, padding, padding)?
                .pad_with_zeros(3, padding, padding)?;
            let patches = windows(&image, Window { padding: 0, ..layer.window })?;
            let (_, _, _, height, width) = patches.dims5()?;
            let sums =
                parameter(0)?.flatten_from(1)?.broadcast_matmul(&patches.reshape((rows, (), height * width))?)?;
            let y =
                sums.broadcast_add(&parameter(1)?.unsqueeze(1)?)?.reshape((rows, layer.output[0], height, width))?;
            if layer.is_pooled {
                first_maximum(&windows(&y, Window { size: 2, stride: 2, padding: 0 })?, 2)?
            } else {
                y
            }
        }
        Kind::Pool(pool) => {
            let cells = windows(&x.reshape((rows, (), pool.input[0], pool.input[1]))?, pool.window)?;
            if pool.pooling == Pooling::Max { first_maximum(&cells, 2)? } else { cells.mean(2)? }
        }
        Kind::Activation(activation) => {
            let is_positive = x.gt(0.)?;
            match activation {
                Activation::Relu => is_positive.where_cond(x, &(x * 0.)?)?,
                Activation::LeakyRelu => is_positive.where_cond(x, &(x * f64::from(Activation::LEAK))?)?,
                Activation::Elu => {
                    is_positive.where_cond(x, &(is_positive.where_cond(&x.zeros_like()?, x)?.exp()? - 1.)?)?
                }
                Activation::Sigmoid => candle_nn::ops::sigmoid(x)?,
                Activation::Tanh => x.tanh()?,
            }
        }
        Kind::Softmax if x.rank() == 1 => candle_nn::ops::softmax(&x.unsqueeze(1)?, 1)?,
        Kind::Softmax => candle_nn::ops::softmax(x, D::Minus1)?,
        Kind::Standardize(standard) => {
            let [means, factors] =
                [&standard.means, &standard.factors].map(|row| Tensor::from_slice(row, &stage.input[..], x.device()));
            x.broadcast_sub(&means?)?.broadcast_mul(&factors?)?
        }
        Kind::Field(layer) => field(layer, x, [parameter(0)?, parameter(1)?])?,
        Kind::Normalise(normaliser) => normaliser.plain(x, [parameter(0)?, parameter(1)?], learns)?,
        Kind::Dropout(rate) => {
            let factor = |position| random.map_or(1., |random| dropout_factor(random, *rate, position));
            (x * Tensor::from_vec((0..x.elem_count()).map(factor).collect(), x.shape(), x.device())?)?
        }
    })
}

fn field(&Field { shape, inputs, outputs }: &Field, x: &Tensor, [weights, bias]: [Tensor; 2]) -> Result<Tensor> {
    let groups = || x.reshape((x.dim(0)?, (), outputs));
    let positive = |x: Tensor| x.gt(0.)?.where_cond(&x, &x.zeros_like()?);
    Ok(match shape {
        Shape::Pairs => {
            let products = (0..inputs).map(|at| x.narrow(1, at, inputs - at)?.broadcast_mul(&x.narrow(1, at, 1)?));
            Tensor::cat(&std::iter::once(Ok(x.clone())).chain(products).collect::<Result<Vec<_>, _>>()?, 1)?
        }
        Shape::Mixture => groups()?.broadcast_mul(&weights.reshape(((), outputs))?)?.sum(1)?.broadcast_add(&bias)?,
        Shape::Squares => (groups()?.sqr()?.sum(1)? * 0.5)?,
        Shape::Boxes => {
            let beyond = |first| x.unsqueeze(2)?.broadcast_sub(&weights.narrow(0, first, inputs)?);
            let gaps = (positive(beyond(0)?.neg()?)? + positive(beyond(inputs)?)?)?;
            (gaps.sqr()?.broadcast_mul(&bias)?.sum(1)? + f64::from(LEAST_SQUARE))?.sqrt()?
        }
        Shape::Closest => {
            let least = first_maximum(&groups()?.neg()?, 1)?.neg()?.to_dtype(DType::F64)?;
            let z = (positive((least - f64::from(LEAST_DISTANCE))?)? + f64::from(LEAST_DISTANCE))?;
            (z.neg()? - (1. - z.neg()?.exp()?)?.log()?)?.to_dtype(DType::F32)?
        }
    })
}

/// `[rows, channels, height, width]` to `[rows, channels, cell of the window, places down, places across]`.
fn windows(x: &Tensor, window: Window) -> Result<Tensor> {
    let (rows, channels, height, width) = x.dims4()?;
    let [down, across] = [height, width].map(|side| window.places(side).unwrap_or_default());
    let cells = window.size * window.size;
    let pixel = |at: usize| {
        let (cell, y, x) = (at / (down * across), at / across % down, at % across);
        ((y * window.stride + cell / window.size) * width + x * window.stride + cell % window.size) as u32
    };
    let pixels = Tensor::from_iter((0..cells * down * across).map(pixel), x.device())?;
    Ok(x.flatten_from(2)?.contiguous()?.index_select(&pixels, 2)?.reshape((rows, channels, cells, down, across))?)
}

/// The maximum along an axis, whose gradient goes to the first of equal maxima.
pub fn first_maximum(x: &Tensor, axis: usize) -> Result<Tensor> {
    let mut shape = vec![1; x.rank()];
    shape[axis] = x.dim(axis)?;
    let positions = Tensor::arange(0, shape[axis] as u32, x.device())?.reshape(shape)?;
    let is_first = positions.broadcast_eq(&x.detach().argmax_keepdim(axis)?)?;
    Ok(is_first.where_cond(x, &x.zeros_like()?)?.sum(axis)?)
}
