//! Convolution with bias, and with a 2x2 max pooling fused in if one follows.
//!
//! Each channel is copied into a padded plane, and for stride `s` into `s * s` planes of every `s`-th pixel. Every
//! tap then reads consecutive numbers. That wastes a few columns in each row, but needs no im2col buffer and fills
//! every SIMD lane even for one image.

use super::correlate::{Planes, SPAN, Taps, plane_products};
use super::{ARCH, Gradients, add_to, vectorised};
use crate::tensor::buffer::Buffer;
use crate::tensor::{Window, parallel};
use pulp::{Simd, WithSimd};

/// The images in a unit of work. Fixed, so that sums do not depend on the thread count.
const CHUNK: usize = 8;
/// The partial gradients that are held at once take at most about this many numbers.
const PARTIALS: usize = 1 << 22;

#[derive(Debug)]
pub struct Convolution {
    /// Channels, height and width.
    pub input: [usize; 3],
    pub channels: usize,
    pub window: Window,
    pub is_pooled: bool,
    /// The height and width before pooling.
    full: [usize; 2],
    /// The width and the area of a source plane.
    pitch: usize,
    area: usize,
    /// Where each (channel, y, x) tap reads the source planes.
    offsets: Vec<usize>,
    /// Where each channel's gradient plane starts, after a margin of zeros.
    gradient_offsets: Vec<usize>,
    /// For each of a channel's source planes, its taps: which weight, and where it reads the gradient planes.
    reversed: Vec<(Vec<usize>, Vec<usize>)>,
}

impl Convolution {
    /// `full` is the size of the output before pooling.
    pub fn new(input: [usize; 3], channels: usize, window: Window, full: [usize; 2], is_pooled: bool) -> Convolution {
        let (Window { size, stride, padding }, phases) = (window, window.stride * window.stride);
        let [height, pitch] = [input[1], input[2]].map(|side| (side + 2 * padding).div_ceil(stride));
        let (area, taps) = (height * pitch, size * size);
        let phase = |tap: usize| tap / size % stride * stride + tap % size % stride;
        let shift = |tap: usize| tap / size / stride * pitch + tap % size / stride;
        let offsets = (0..input[0] * taps)
            .map(|at| (phase(at % taps) * input[0] + at / taps) * area + shift(at % taps))
            .collect();
        let margin = shift(taps - 1).next_multiple_of(16);
        let gradient_offsets: Vec<_> =
            (0..channels).map(|at| at * (margin + area.next_multiple_of(SPAN)) + margin).collect();
        let reversed_for = |wanted: usize| {
            let all = (0..channels).flat_map(|channel| (0..taps).map(move |tap| (channel, tap)));
            let own = all.filter(|&(_, tap)| phase(tap) == wanted);
            own.map(|(channel, tap)| (channel * input[0] * taps + tap, gradient_offsets[channel] - shift(tap))).unzip()
        };
        let reversed = (0..phases).map(reversed_for).collect();
        Convolution { input, channels, window, is_pooled, full, pitch, area, offsets, gradient_offsets, reversed }
    }

    pub fn output(&self) -> [usize; 3] {
        let [height, width] = self.full.map(|side| if self.is_pooled { side / 2 } else { side });
        [self.channels, height, width]
    }

    fn sizes(&self) -> (usize, usize) {
        (self.input.iter().product(), self.output().iter().product())
    }

    fn source_len(&self) -> usize {
        self.input[0] * self.reversed.len() * self.area
    }

    /// The zeroed source planes for some images, with room for the last tile to read past them.
    fn sources(&self, images: usize) -> Buffer {
        Buffer::zeroed(images * self.source_len() + SPAN + self.window.size)
    }

    /// Calls `visit(source, pixel, count, step)` for runs of `count` numbers in the source planes, which stand for
    /// every `step`-th number of the image from `pixel` on.
    #[inline(always)]
    fn runs(&self, plane: usize, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let (Window { stride, padding, .. }, [channels, height, width]) = (self.window, self.input);
        for channel in 0..channels {
            if stride == 1 && padding == 0 {
                visit(channel * plane, channel * self.area, self.area, 1);
                continue;
            }
            for (y, x) in (0..height).flat_map(|y| (0..stride.min(width)).map(move |x| (y, x))) {
                let (row, column) = (y + padding, x + padding);
                let phase = (row % stride * stride + column % stride) * channels + channel;
                let source = phase * plane + row / stride * self.pitch + column / stride;
                visit(source, (channel * height + y) * width + x, (width - x).div_ceil(stride), stride);
            }
        }
    }

    #[inline(always)]
    fn spread(&self, image: &[f32], planes: &mut [f32]) {
        self.runs(
            self.area,
            #[inline(always)]
            |source, pixel, count, step| match step {
                1 => planes[source..][..count].copy_from_slice(&image[pixel..][..count]),
                _ => planes[source..][..count]
                    .iter_mut()
                    .zip(image[pixel..].iter().step_by(step))
                    .for_each(|(to, from)| *to = *from),
            },
        );
    }

    /// `corners` gets, for each pooled output, which of its four inputs it came from.
    pub fn forward(&self, x: &[f32], [weights, bias]: [&[f32]; 2], y: &mut [f32], corners: &mut [u8]) {
        let (x_len, y_len) = self.sizes();
        let taps = &Taps::new(self.channels, &self.offsets, |channel, tap| weights[channel * self.offsets.len() + tap]);
        let chunks = x.chunks(CHUNK * x_len).zip(y.chunks_mut(CHUNK * y_len)).zip(corners.chunks_mut(CHUNK * y_len));
        parallel::for_each(chunks, |((x, y), corners)| {
            ARCH.dispatch(Forward { layer: self, taps, bias, x, y, corners })
        });
    }

    pub fn backward(
        &self,
        [x, weights, dy]: [&[f32]; 3],
        corners: &[u8],
        mut gradients: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let ((x_len, y_len), taps) = (self.sizes(), self.window.size * self.window.size);
        let reversed = self.reversed.iter().filter(|_| dx.is_some());
        let reversed: &Vec<Taps> = &reversed
            .map(|(which, offsets)| Taps::new(self.input[0], offsets, |input, tap| weights[which[tap] + input * taps]))
            .collect();
        let (width, has_gradients) = (weights.len() + self.channels, gradients.is_some());
        let mut dx = dx.map(|dx| dx.chunks_mut(CHUNK * x_len));
        let mut chunks = x.chunks(CHUNK * x_len).zip(dy.chunks(CHUNK * y_len)).zip(corners.chunks(CHUNK * y_len));
        while chunks.len() > 0 {
            let mut partials = Buffer::dirty(chunks.len().min((PARTIALS / width).max(8)) * width);
            let work =
                partials.chunks_mut(width).zip(&mut chunks).map(|item| (item, dx.as_mut().and_then(Iterator::next)));
            parallel::for_each(work, |((partial, ((x, dy), corners)), dx)| {
                let partial = has_gradients.then_some(partial);
                ARCH.dispatch(Backward { layer: self, reversed, x, dy, corners, partial, dx })
            });
            let Some([of_weights, of_bias]) = &mut gradients else { continue };
            for partial in partials.chunks_exact(width) {
                vectorised(
                    #[inline(always)]
                    || add_to(of_weights, partial),
                );
                add_to(of_bias, &partial[weights.len()..]);
            }
        }
    }
}

struct Forward<'a> {
    layer: &'a Convolution,
    taps: &'a Taps<'a>,
    bias: &'a [f32],
    x: &'a [f32],
    y: &'a mut [f32],
    corners: &'a mut [u8],
}

/// One instruction, unlike `f32::max`.
#[inline(always)]
fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Forward { layer, taps, bias, x, y, corners } = self;
        let (pitch, [_, height, width]) = (layer.pitch, layer.output());
        let plane = (layer.full[0] * pitch).next_multiple_of(SPAN);
        let (mut source, mut sums) = (layer.sources(1), Buffer::dirty(layer.channels * plane));
        let mut rows = y.chunks_exact_mut(width).zip(corners.chunks_exact_mut(width));
        for image in x.chunks_exact(layer.sizes().0) {
            layer.spread(image, &mut source);
            taps.correlate(simd, &source, &mut sums);
            for (sums, &bias) in sums.chunks_exact(plane).zip(bias) {
                for (row, (y, corners)) in (0..height).zip(&mut rows) {
                    if !layer.is_pooled {
                        y.iter_mut().zip(&sums[row * pitch..]).for_each(|(y, sum)| *y = sum + bias);
                        continue;
                    }
                    let [upper, lower] =
                        [0, 1].map(|half| sums[(2 * row + half) * pitch..][..2 * width].as_chunks::<2>().0);
                    for (((upper, lower), y), corner) in upper.iter().zip(lower).zip(y).zip(corners) {
                        // The first maximum wins. Branches here would mispredict.
                        let (top, bottom) = (max(upper[1], upper[0]), max(lower[1], lower[0]));
                        let (is_low, right) =
                            (u8::from(bottom > top), [upper, lower].map(|pair| u8::from(pair[1] > pair[0])));
                        *corner = is_low << 1 | is_low & right[1] | !is_low & right[0];
                        *y = max(bottom, top) + bias;
                    }
                }
            }
        }
    }
}

struct Backward<'a> {
    layer: &'a Convolution,
    reversed: &'a [Taps<'a>],
    x: &'a [f32],
    dy: &'a [f32],
    corners: &'a [u8],
    /// The gradients of the weights, and then of the bias.
    partial: Option<&'a mut [f32]>,
    dx: Option<&'a mut [f32]>,
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Backward { layer, reversed, x, dy, corners, partial, dx } = self;
        let (pitch, [channels, height, width], x_len) = (layer.pitch, layer.output(), layer.sizes().0);
        let (images, margin, plane) = (x.len() / x_len, layer.gradient_offsets[0], layer.area.next_multiple_of(SPAN));
        let mut gradients = Buffer::zeroed(images * channels * (margin + plane));
        let (mut rows, places) = (dy.chunks_exact(width).zip(corners.chunks_exact(width)), [0, 1, pitch, pitch + 1]);
        for gradients in gradients.chunks_exact_mut(margin + plane) {
            for (row, (dy, corners)) in (0..height).zip(&mut rows) {
                if !layer.is_pooled {
                    gradients[margin + row * pitch..][..width].copy_from_slice(dy);
                    continue;
                }
                let gradients = &mut gradients[margin + 2 * row * pitch..];
                for (column, (&dy, &corner)) in dy.iter().zip(corners).enumerate() {
                    gradients[2 * column + places[usize::from(corner & 3)]] = dy;
                }
            }
        }
        let left = Planes { values: &gradients, image: channels * (margin + plane), offsets: &layer.gradient_offsets };
        if let Some(partial) = partial {
            let mut sources = layer.sources(images);
            for (image, planes) in x.chunks_exact(x_len).zip(sources.chunks_mut(layer.source_len())) {
                layer.spread(image, planes);
            }
            let (of_weights, of_bias) = partial.split_at_mut(channels * layer.offsets.len());
            let right = Planes { values: &sources, image: layer.source_len(), offsets: &layer.offsets };
            plane_products(simd, left, right, images, layer.full[0] * pitch, of_weights);
            of_bias.fill(0.);
            for (at, dy) in dy.chunks_exact(height * width).enumerate() {
                let (vectors, rest) = S::as_simd_f32s(dy);
                let sum = vectors.iter().fold(
                    simd.partial_load_f32s(rest),
                    #[inline(always)]
                    |sum, &dy| simd.add_f32s(sum, dy),
                );
                of_bias[at % channels] += simd.reduce_sum_f32s(sum);
            }
        }
        let Some(dx) = dx else { return };
        let mut planes = Buffer::dirty(reversed.len() * layer.input[0] * plane);
        for (gradients, dx) in gradients.chunks_exact(left.image).zip(dx.chunks_exact_mut(x_len)) {
            for (taps, planes) in reversed.iter().zip(planes.chunks_exact_mut(layer.input[0] * plane)) {
                taps.correlate(simd, gradients, planes);
            }
            layer.runs(
                plane,
                #[inline(always)]
                |source, pixel, count, step| match step {
                    1 => dx[pixel..][..count].copy_from_slice(&planes[source..][..count]),
                    _ => dx[pixel..]
                        .iter_mut()
                        .step_by(step)
                        .zip(&planes[source..][..count])
                        .for_each(|(to, from)| *to = *from),
                },
            );
        }
    }
}
