//! Convolution with bias, and with a 2x2 max pooling fused in if one follows.
//!
//! Both passes first copy the image once for each column of the window, rather than once for each cell as im2col
//! does. That is enough to make everything they read consecutive, whatever the padding and the stride.

mod backward;
mod combine;
mod forward;

use crate::tensor::Window;
use backward::Patches;
use forward::Planes;

/// The images in a unit of work. Fixed, so that sums do not depend on the thread count.
const CHUNK: usize = 8;
/// Short rows are copied in whole blocks of this many numbers, past their end.
const BLOCK: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Channels, height and width.
    pub input: [usize; 3],
    /// After any pooling.
    pub output: [usize; 3],
    pub window: Window,
    pub is_pooled: bool,
}

impl Geometry {
    fn padded(&self) -> [usize; 2] {
        [self.input[1], self.input[2]].map(|side| side + 2 * self.window.padding)
    }

    /// The height and width before pooling, less any row or column that pooling drops.
    fn places(&self) -> [usize; 2] {
        [self.output[1], self.output[2]].map(|side| side << usize::from(self.is_pooled))
    }

    fn sizes(&self) -> (usize, usize) {
        (self.input.iter().product(), self.output.iter().product())
    }

    /// The weights of one output channel.
    fn taps(&self) -> usize {
        self.input[0] * self.window.size * self.window.size
    }
}

pub struct Convolution {
    pub geometry: Geometry,
    planes: Planes,
    patches: Patches,
}

impl Convolution {
    pub fn new(geometry: Geometry) -> Convolution {
        Convolution { geometry, planes: Planes::new(&geometry), patches: Patches::new(&geometry) }
    }
}

/// Rearranges an image in two moves: each pixel to its place in a padded image, and then rows of that, with repeats.
struct Rearrangement {
    /// Empty if every pixel stays where it is.
    pixels: Vec<u32>,
    padded_len: usize,
    /// Where each row starts in the padded image. They are laid end to end.
    rows: Vec<u32>,
    row_len: usize,
}

impl Rearrangement {
    /// `place` takes a channel, a row and a column of the padded image.
    fn new(
        geometry: &Geometry,
        padded_len: usize,
        place: impl Fn(usize, usize, usize) -> usize,
        rows: Vec<u32>,
        row_len: usize,
    ) -> Self {
        let ([channels, height, width], padding) = (geometry.input, geometry.window.padding);
        let pixel =
            |at: usize| place(at / (height * width), at / width % height + padding, at % width + padding) as u32;
        let mut pixels: Vec<u32> = (0..channels * height * width).map(pixel).collect();
        if pixels.iter().copied().eq(0..pixels.len() as u32) {
            pixels.clear();
        }
        Rearrangement { pixels, padded_len: padded_len + BLOCK, rows, row_len }
    }

    fn len(&self) -> usize {
        self.rows.len() * self.row_len + BLOCK
    }

    /// `padded` must be zero outside the image.
    #[inline(always)]
    fn apply(&self, image: &[f32], padded: &mut [f32], out: &mut [f32]) {
        if self.pixels.is_empty() {
            padded[..image.len()].copy_from_slice(image);
        }
        self.pixels.iter().zip(image).for_each(|(&place, &pixel)| padded[place as usize] = pixel);
        // The last blocks go first, so that what spills into the next row is overwritten.
        for block in (0..self.row_len).step_by(BLOCK).rev() {
            for (row, &start) in self.rows.iter().enumerate() {
                let (from, to) = (start as usize + block, row * self.row_len + block);
                out[to..to + BLOCK].copy_from_slice(&padded[from..from + BLOCK]);
            }
        }
    }

    /// The reverse of `apply`, adding up the repeats.
    #[inline(always)]
    fn fold(&self, rows: &[f32], padded: &mut [f32], image: &mut [f32]) {
        padded.fill(0.);
        for block in (0..self.row_len).step_by(BLOCK) {
            let is_inside: [u32; BLOCK] = std::array::from_fn(|at| u32::from(block + at < self.row_len).wrapping_neg());
            for (row, &start) in self.rows.iter().enumerate() {
                let (to, from) = (start as usize + block, row * self.row_len + block);
                let (sums, values) = (&mut padded[to..to + BLOCK], &rows[from..from + BLOCK]);
                let added: [f32; BLOCK] = std::array::from_fn(
                    #[inline(always)]
                    |at| sums[at] + f32::from_bits(values[at].to_bits() & is_inside[at]),
                );
                sums.copy_from_slice(&added);
            }
        }
        if self.pixels.is_empty() {
            image.copy_from_slice(&padded[..image.len()]);
        }
        self.pixels.iter().zip(image).for_each(|(&place, pixel)| *pixel = padded[place as usize]);
    }
}
