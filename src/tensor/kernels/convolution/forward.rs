//! The forward pass. A plane of outputs is one flat row, and each tap is a load at an offset, so every SIMD lane is
//! full even for one image.

use super::{CHUNK, Convolution, Geometry, Rearrangement};
use crate::tensor::buffer::Buffer;
use crate::tensor::kernels::ARCH;
use crate::tensor::{Window, parallel};
use pulp::{Simd, WithSimd};

/// The widest register tile, on any instruction set.
const WIDEST_TILE: usize = 48;

/// A plane for each channel, each column of the window, and each remainder of a row's number by the stride.
pub struct Planes {
    source: Rearrangement,
    /// Where each tap reads the planes. With pooling there are two lists: for the even rows, and for the odd.
    offsets: Vec<Vec<usize>>,
}

impl Planes {
    pub fn new(geometry: &Geometry) -> Planes {
        let (Window { size, stride, .. }, [height, width], channels) =
            (geometry.window, geometry.padded(), geometry.input[0]);
        let (halves, row_len) = (1 + usize::from(geometry.is_pooled), geometry.places()[1]);
        // The columns of a padded row are grouped by their remainder too.
        let (period, group) = (stride * halves, width.div_ceil(stride));
        let place =
            |channel: usize, y: usize, x: usize| ((channel * height + y) * stride + x % stride) * group + x / stride;
        let plane_rows = height.div_ceil(period);
        let row = |at: usize| {
            let (plane, y) = (at / (period * plane_rows), at % plane_rows * period + at / plane_rows % period);
            place(plane / size, y.min(height - 1), plane % size) as u32
        };
        let rows = (0..channels * size * period * plane_rows).map(row).collect();
        let offset = |half: usize, tap: usize| {
            let (plane, y) = (tap / (size * size) * size + tap % size, tap / size % size + half * stride);
            ((plane * period + y % period) * plane_rows + y / period) * row_len
        };
        Planes {
            source: Rearrangement::new(geometry, channels * height * stride * group, place, rows, row_len),
            offsets: (0..halves).map(|half| (0..geometry.taps()).map(|tap| offset(half, tap)).collect()).collect(),
        }
    }
}

/// The bias and the weights, regrouped as `[tile][tap][channel in tile]`.
struct Tiles {
    channels: usize,
    weights: Buffer,
}

impl Tiles {
    fn new([weights, bias]: [&[f32]; 2]) -> Tiles {
        let (taps, channels) =
            (weights.len() / bias.len(), [8, 6].into_iter().find(|&tile| bias.len().is_multiple_of(tile)).unwrap_or(4));
        let mut regrouped = Buffer::zeroed(bias.len().next_multiple_of(channels) * (1 + taps));
        for (channel, (own, bias)) in weights.chunks_exact(taps).zip(bias).enumerate() {
            let slots = &mut regrouped[channel / channels * channels * (1 + taps) + channel % channels..];
            slots[0] = *bias;
            own.iter().enumerate().for_each(|(tap, &weight)| slots[(1 + tap) * channels] = weight);
        }
        Tiles { channels, weights: regrouped }
    }

    /// `out[channel][p]` is the bias plus the sum over taps of `weight * source[offset + p]`.
    #[inline(always)]
    fn correlate<S: Simd, const CHANNELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        source: &[f32],
        offsets: &[usize],
        out: &mut [f32],
        len: usize,
    ) {
        let step = VECTORS * S::F32_LANES;
        let tiles = self.weights.as_chunks::<CHANNELS>().0.chunks_exact(1 + offsets.len());
        for (tile, out) in tiles.zip(out.chunks_exact_mut(CHANNELS * len)) {
            for p in (0..len).step_by(step) {
                let mut sums = [[simd.splat_f32s(0.); VECTORS]; CHANNELS];
                for (sums, &bias) in sums.iter_mut().zip(&tile[0]) {
                    *sums = [simd.splat_f32s(bias); VECTORS];
                }
                for (weights, &offset) in tile[1..].iter().zip(offsets) {
                    let x = S::as_simd_f32s(&source[offset + p..][..step]).0;
                    for (sums, &weight) in sums.iter_mut().zip(weights) {
                        let weight = simd.splat_f32s(weight);
                        for (sum, &x) in sums.iter_mut().zip(x) {
                            *sum = simd.mul_add_e_f32s(weight, x, *sum);
                        }
                    }
                }
                for (channel, sums) in sums.iter().enumerate() {
                    S::as_mut_simd_f32s(&mut out[channel * len + p..][..step]).0.copy_from_slice(sums);
                }
            }
        }
    }
}

impl Convolution {
    /// `corners` gets, for each pooled output, which of its four inputs it came from.
    pub fn forward(&self, x: &[f32], parameters: [&[f32]; 2], y: &mut [f32], corners: &mut [u8]) {
        let ((x_len, y_len), tiles) = (self.geometry.sizes(), &Tiles::new(parameters));
        let chunks = x.chunks(CHUNK * x_len).zip(y.chunks_mut(CHUNK * y_len)).zip(corners.chunks_mut(CHUNK * y_len));
        parallel::for_each(chunks, |((x, y), corners)| ARCH.dispatch(Forward { layer: self, tiles, x, y, corners }));
    }
}

struct Forward<'a> {
    layer: &'a Convolution,
    tiles: &'a Tiles,
    x: &'a [f32],
    y: &'a mut [f32],
    corners: &'a mut [u8],
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Forward { layer: Convolution { geometry, planes, .. }, tiles, x, y, corners } = self;
        let ([channels, height, width], (x_len, y_len)) = (geometry.output, geometry.sizes());
        let (used, padded_to) = (height * geometry.places()[1], |used: usize, vectors: usize| {
            used.next_multiple_of(vectors * S::F32_LANES)
        });
        let vectors = match (S::REGISTER_COUNT >= 32, tiles.channels) {
            (false, 8) => 1,
            (true, _) if padded_to(used, 3) <= padded_to(used, 2) => 3,
            _ => 2,
        };
        let len = padded_to(used, vectors);
        let half_len = channels.next_multiple_of(tiles.channels) * len;
        let (mut padded, mut source) =
            (Buffer::zeroed(planes.source.padded_len), Buffer::zeroed(planes.source.len() + WIDEST_TILE));
        let mut sums = Buffer::dirty(planes.offsets.len() * half_len);
        for ((image, y), corners) in
            x.chunks_exact(x_len).zip(y.chunks_exact_mut(y_len)).zip(corners.chunks_exact_mut(y_len))
        {
            planes.source.apply(image, &mut padded, &mut source);
            for (offsets, out) in planes.offsets.iter().zip(sums.chunks_exact_mut(half_len)) {
                match (tiles.channels, vectors) {
                    (8, 1) => tiles.correlate::<S, 8, 1>(simd, &source, offsets, out, len),
                    (8, 2) => tiles.correlate::<S, 8, 2>(simd, &source, offsets, out, len),
                    (8, _) => tiles.correlate::<S, 8, 3>(simd, &source, offsets, out, len),
                    (6, 2) => tiles.correlate::<S, 6, 2>(simd, &source, offsets, out, len),
                    (6, _) => tiles.correlate::<S, 6, 3>(simd, &source, offsets, out, len),
                    (_, 2) => tiles.correlate::<S, 4, 2>(simd, &source, offsets, out, len),
                    _ => tiles.correlate::<S, 4, 3>(simd, &source, offsets, out, len),
                }
            }
            // Planes without a gap between them are finished in one long loop.
            let run = if len == used { y_len } else { height * width };
            for (at, (y, corners)) in y.chunks_exact_mut(run).zip(corners.chunks_exact_mut(run)).enumerate() {
                if geometry.is_pooled {
                    pool(&sums[at * len..], &sums[half_len + at * len..], y, corners);
                } else {
                    y.copy_from_slice(&sums[at * len..][..run]);
                }
            }
        }
    }
}

/// The first maximum wins. There are no branches, so that it vectorises.
#[inline(always)]
fn pool(upper: &[f32], lower: &[f32], y: &mut [f32], corners: &mut [u8]) {
    let pairs = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
    for ((upper, lower), (y, corner)) in pairs.zip(y.iter_mut().zip(corners)) {
        let top = if upper[1] > upper[0] { (upper[1], 1) } else { (upper[0], 0) };
        let bottom = if lower[1] > lower[0] { (lower[1], 3) } else { (lower[0], 2) };
        (*y, *corner) = if bottom.0 > top.0 { bottom } else { top };
    }
}
