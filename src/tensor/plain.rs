//! Each stage in ordinary candle operations, avoiding those whose gradients are wrong: its own pooling, strided
//! convolution, `max` over ties, `relu` at zero and `softmax_last_dim`.

use super::chain::Chain;
use super::kernels::{Field, LEAST_DISTANCE, LEAST_SQUARE, Shape};
use super::loss::with_backward;
use super::stage::{Kind, Stage, dropout_factor};
use super::{Activation, Pooling, Window};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use candle_core::{D, DType, Tensor};

/// candle counts in 32 bits on a GPU.
const MAX_WINDOWS: usize = 1 << 31;

pub fn forward(chain: &Chain, x: &Tensor, learns: bool, random: Option<Stream>) -> Result<Tensor> {
    // Each operation on the tape costs its backward pass a copy.
    let batched = |x: &Tensor, shape: &[usize]| match x.dims().split_at(1) {
        (_, own) if own == shape => Ok(x.clone()),
        (rows, _) => x.reshape([rows, shape].concat()),
    };
    let mut x = x.clone();
    for (at, stage) in chain.stages.iter().enumerate() {
        x = apply(stage, &batched(&x, &stage.input)?, learns, random.map(|random| random.numbered(at as u64)))?;
    }
    Ok(batched(&x, &chain.output)?)
}

fn apply(stage: &Stage, x: &Tensor, learns: bool, random: Option<Stream>) -> Result<Tensor> {
    let rows = x.dim(0)?;
    let parameter = |at: usize| stage.parameters.as_ref().map_or(Ok(x.clone()), |pair| pair[at].on(x.device(), learns));
    Ok(match &stage.kind {
        Kind::Dense(dense) => x.reshape((rows, dense.inputs))?.matmul(&parameter(0)?)?.broadcast_add(&parameter(1)?)?,
        Kind::Convolution(convolution) => {
            let layer = convolution.geometry;
            let patches = windows(&rows_last(x, layer.input)?, layer.window)?;
            let (_, _, height, width, _) = patches.dims5()?;
            let sums = parameter(0)?.flatten_from(1)?.matmul(&patches.reshape(((), height * width * rows))?)?;
            let mut y = sums.broadcast_add(&parameter(1)?.unsqueeze(1)?)?.reshape(((), height, width, rows))?;
            if layer.is_pooled {
                y = first_maximum(&windows(&y, Window { size: 2, stride: 2, padding: 0 })?, 1)?;
            }
            y.permute((3, 0, 1, 2))?
        }
        Kind::Pool(pool) => {
            let cells = windows(&rows_last(x, [stage.output[0], pool.input[0], pool.input[1]])?, pool.window)?;
            let y = if pool.pooling == Pooling::Max { first_maximum(&cells, 1)? } else { cells.mean(1)? };
            y.permute((3, 0, 1, 2))?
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

/// With the rows last, a convolution is one matrix product.
fn rows_last(x: &Tensor, [channels, height, width]: [usize; 3]) -> Result<Tensor> {
    Ok(x.reshape((x.dim(0)?, channels, height, width))?.permute((1, 2, 3, 0))?.contiguous()?)
}

/// `[channels, height, width, rows]` to `[channels, cell of the window, places down, places across, rows]`.
fn windows(x: &Tensor, window: Window) -> Result<Tensor> {
    /// `index_select` reads a zero there.
    const OUTSIDE: u32 = u32::MAX;
    let ((channels, height, width, rows), Window { size, stride, padding }) = (x.dims4()?, window);
    let [down, across] = [height, width].map(|side| window.places(side).unwrap_or_default());
    let (cells, most_readers) = (size * size, size.div_ceil(stride).pow(2));
    let count = channels * rows * (cells * down * across).max(most_readers * height * width);
    if count > MAX_WINDOWS {
        let message = format!("the windows of one batch have {count} numbers");
        return Err(fault(message, format!("the limit is {MAX_WINDOWS} on a GPU or with `--plain`; lower `batch`")));
    }
    let (mut pixels, mut readers) = (Vec::new(), vec![OUTSIDE; most_readers * height * width]);
    for (top, left) in (0..cells).map(|cell| (cell / size, cell % size)) {
        // Cells that share a pixel are a whole number of strides apart.
        let own = &mut readers[(top / stride * size.div_ceil(stride) + left / stride) * height * width..];
        for (y, x) in (0..down).flat_map(|y| (0..across).map(move |x| (y * stride + top, x * stride + left))) {
            let (y, x) = (y.wrapping_sub(padding), x.wrapping_sub(padding));
            let pixel = (y < height && x < width).then(|| y * width + x);
            pixel.into_iter().for_each(|pixel| own[pixel] = pixels.len() as u32);
            pixels.push(pixel.map_or(OUTSIDE, |pixel| pixel as u32));
        }
    }
    let read = x.detach().reshape((channels, (), rows))?.index_select(&Tensor::new(pixels, x.device())?, 1)?;
    // The gradient of `index_select` takes the indexes one at a time, even on a GPU.
    with_backward(x, &read.reshape((channels, cells, down, across, rows))?, move |dy| {
        let slopes = dy.reshape((channels, (), rows))?.index_select(&Tensor::new(&readers[..], dy.device())?, 1)?;
        slopes.reshape((channels, most_readers, ()))?.sum(1)?.reshape((channels, height, width, rows)).map(Some)
    })
}

/// The maximum along an axis, whose gradient goes to the first of equal maxima.
pub fn first_maximum(x: &Tensor, axis: usize) -> Result<Tensor> {
    let mut shape = vec![1; x.rank()];
    shape[axis] = x.dim(axis)?;
    let positions = Tensor::arange(0, shape[axis] as u32, x.device())?.reshape(shape)?;
    // On a GPU `argmax` may give any of them, so each is ranked by its position.
    let is_below = x.detach().broadcast_ne(&x.detach().max_keepdim(axis)?)?.to_dtype(DType::F32)?;
    let ranks = (is_below * (2 * x.dim(axis)?) as f64)?.broadcast_add(&positions.to_dtype(DType::F32)?)?;
    let is_first = positions.broadcast_eq(&ranks.argmin_keepdim(axis)?)?;
    Ok(is_first.where_cond(x, &x.zeros_like()?)?.sum(axis)?)
}
