//! The backward pass. Each output adds its patch of the image to its channel's weight gradient, and its channel's weights
//! to the patch's gradient. After pooling most outputs have no gradient, so there it visits only those that do.

use super::combine::{Block, combine};
use super::{CHUNK, Convolution, Geometry, Rearrangement};
use crate::tensor::buffer::Buffer;
use crate::tensor::kernels::{ARCH, Gradients, add_to, sum, vectorised};
use crate::tensor::{Window, parallel};
use pulp::{Simd, WithSimd};

/// The lanes of the widest instruction set. Patches are padded to a multiple of this.
const LANES: usize = 16;
/// The partial gradients that are held at once take at most about this many numbers.
const PARTIALS: usize = 1 << 22;

/// For each column of outputs, the strip of the image under it, with channels last. A patch is consecutive in there.
pub struct Patches {
    strips: Rearrangement,
    /// For each place of the window, row by row, where its patch starts.
    starts: Vec<u32>,
    /// For each output of a channel, its place, or the first of its four.
    places: Vec<u32>,
    /// For each weight of a channel, its position in a patch.
    positions: Vec<u32>,
    len: usize,
}

impl Patches {
    pub fn new(geometry: &Geometry) -> Patches {
        let (Window { size, stride, .. }, [height, width], channels) =
            (geometry.window, geometry.padded(), geometry.input[0]);
        let ([down, across], [_, rows, columns], row_len) = (geometry.places(), geometry.output, size * channels);
        let place = |channel: usize, y: usize, x: usize| (y * width + x) * channels + channel;
        let strips = (0..across * height).map(|at| place(0, at % height, at / height * stride) as u32).collect();
        Patches {
            strips: Rearrangement::new(geometry, height * width * channels, place, strips, row_len),
            starts: (0..down * across)
                .map(|at| ((at % across * height + at / across * stride) * row_len) as u32)
                .collect(),
            places: (0..rows * columns)
                .map(|at| ((at / columns * across + at % columns) << usize::from(geometry.is_pooled)) as u32)
                .collect(),
            positions: (0..geometry.taps())
                .map(|tap| (tap % (size * size) * channels + tap / (size * size)) as u32)
                .collect(),
            len: geometry.taps().next_multiple_of(LANES),
        }
    }
}

impl Convolution {
    pub fn backward(
        &self,
        [x, weights, dy]: [&[f32]; 3],
        corners: &[u8],
        gradients: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let ((x_len, y_len), channels, Patches { positions, len, .. }) =
            (self.geometry.sizes(), self.geometry.output[0], &self.patches);
        let mut reordered = Buffer::zeroed(if dx.is_some() { channels * len } else { 0 });
        for (patch, own) in reordered.chunks_exact_mut(*len).zip(weights.chunks_exact(positions.len())) {
            positions.iter().zip(own).for_each(|(&position, &weight)| patch[position as usize] = weight);
        }
        let (width, weights, learns) =
            (channels * len + channels.next_multiple_of(LANES), &reordered[..], gradients.is_some());
        let (mut total, mut dx) = (Buffer::zeroed(width), dx.map(|dx| dx.chunks_mut(CHUNK * x_len)));
        let mut chunks = x.chunks(CHUNK * x_len).zip(dy.chunks(CHUNK * y_len)).zip(corners.chunks(CHUNK * y_len));
        while chunks.len() > 0 {
            let mut partials = Buffer::zeroed(chunks.len().min((PARTIALS / width).max(8)) * width);
            let work =
                partials.chunks_mut(width).zip(&mut chunks).map(|item| (item, dx.as_mut().and_then(Iterator::next)));
            parallel::for_each(work, |((partial, ((x, dy), corners)), dx)| {
                ARCH.dispatch(Backward { layer: self, x, weights, dy, corners, partial: learns.then_some(partial), dx })
            });
            vectorised(
                #[inline(always)]
                || {
                    partials.chunks_exact(width).for_each(
                        #[inline(always)]
                        |partial| add_to(&mut total, partial),
                    )
                },
            );
        }
        let Some([of_weights, of_bias]) = gradients else { return };
        for (own, patch) in of_weights.chunks_exact_mut(positions.len()).zip(total.chunks_exact(*len)) {
            own.iter_mut().zip(positions).for_each(|(sum, &position)| *sum += patch[position as usize]);
        }
        add_to(of_bias, &total[channels * len..]);
    }
}

struct Backward<'a> {
    layer: &'a Convolution,
    x: &'a [f32],
    /// Each channel's, laid out as a patch.
    weights: &'a [f32],
    dy: &'a [f32],
    corners: &'a [u8],
    /// The gradients of those weights, and then of the bias.
    partial: Option<&'a mut [f32]>,
    dx: Option<&'a mut [f32]>,
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Backward { layer: Convolution { geometry, patches, .. }, x, weights, dy, corners, mut partial, mut dx } =
            self;
        let (Patches { strips, starts, places, len, .. }, (x_len, y_len), channels) =
            (patches, geometry.sizes(), geometry.output[0]);
        let across = geometry.places()[1] as u32;
        let place = |first: u32, corner: u8| (first + u32::from(corner & 1) + u32::from(corner >> 1) * across) as usize;
        let (mut padded, mut folded) = (Buffer::zeroed(strips.padded_len), Buffer::dirty(strips.padded_len));
        let mut buffer = Buffer::zeroed(strips.len() + LANES);
        let (mut terms, mut counts) =
            (vec![(0., 0); if dx.is_some() { starts.len() * channels } else { places.len() }], vec![0; starts.len()]);
        let rows: Vec<u32> = (0..channels).map(|channel| (channel * len) as u32).collect();
        for (image, pixels) in x.chunks_exact(x_len).enumerate() {
            let (factors, len) = (&dy[image * y_len..][..y_len], *len);
            let outputs = || {
                dy[image * y_len..][..y_len]
                    .chunks_exact(places.len())
                    .zip(corners[image * y_len..].chunks_exact(places.len()))
            };
            if let Some((of_weights, of_bias)) = partial.as_mut().map(|partial| partial.split_at_mut(channels * len)) {
                strips.apply(pixels, &mut padded, &mut buffer);
                for ((dy, corners), (of_weights, of_bias)) in
                    outputs().zip(of_weights.chunks_exact_mut(len).zip(of_bias))
                {
                    *of_bias += sum(dy);
                    if !geometry.is_pooled {
                        continue;
                    }
                    let mut count = 0;
                    for ((&dy, &corner), &first) in dy.iter().zip(corners).zip(places) {
                        terms[count] = (dy, starts[place(first, corner)]);
                        count += usize::from(is_nonzero(dy));
                    }
                    combine(simd, of_weights, &terms[..count], &buffer);
                }
                if !geometry.is_pooled {
                    let steps = [places.len(), 1];
                    Block { factors, steps, targets: &rows, starts, source: &buffer, len }.add_to(simd, of_weights);
                }
            }
            let Some(dx) = &mut dx else { continue };
            buffer.fill(0.);
            if !geometry.is_pooled {
                let steps = [1, places.len()];
                Block { factors, steps, targets: starts, starts: &rows, source: weights, len }
                    .add_to(simd, &mut buffer);
            }
            for (channel, (dy, corners)) in outputs().enumerate().filter(|_| geometry.is_pooled) {
                for ((&dy, &corner), &first) in dy.iter().zip(corners).zip(places) {
                    let place = place(first, corner);
                    terms[place * channels + counts[place]] = (dy, rows[channel]);
                    counts[place] += usize::from(is_nonzero(dy));
                }
            }
            for ((terms, count), &start) in terms.chunks_exact(channels).zip(&mut counts).zip(starts) {
                if *count > 0 {
                    combine(simd, &mut buffer[start as usize..][..len], &terms[..std::mem::take(count)], weights);
                }
            }
            strips.fold(&buffer, &mut folded, &mut dx[image * x_len..][..x_len]);
        }
    }
}

#[inline(always)]
fn is_nonzero(value: f32) -> bool {
    value.to_bits() << 1 != 0
}
