//! Batches that pass between operations without candle's tape.

use super::buffer::Buffer;
use super::kernels::vectorised;
use super::parallel;

/// The numbers that a thread fills at a time.
const SHARE: usize = 1 << 15;

/// Rows of numbers that are off the tape.
pub struct Slab {
    pub(super) numbers: Buffer,
    /// That of one row.
    pub(super) shape: Vec<usize>,
    /// Whether its gradient is wanted.
    pub(super) is_tracked: bool,
}

impl Slab {
    #[inline]
    pub(super) fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// One slab, or several of vectors side by side.
    pub(super) fn joined(mut parts: Vec<Slab>) -> Option<Slab> {
        if parts.len() == 1 || parts.iter().any(|own| own.shape.len() > 1) {
            return parts.pop().filter(|_| parts.is_empty());
        }
        let widths: Vec<usize> = parts.iter().map(Slab::width).collect();
        let width = widths.iter().sum();
        let mut numbers = Buffer::dirty(parts.iter().map(|own| own.numbers.len()).sum());
        fill_rows(&mut numbers, width, |row, mut out| {
            for (part, &width) in parts.iter().zip(&widths) {
                out.split_off_mut(..width).unwrap_or_default().copy_from_slice(&part.numbers[row * width..][..width]);
            }
        });
        Some(Slab { numbers, shape: vec![width], is_tracked: parts.iter().any(|own| own.is_tracked) })
    }
}

/// Calls `fill` with each row's number and its numbers. Threads share the rows.
pub(super) fn fill_rows(numbers: &mut [f32], width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) {
    let (rows, width) = (SHARE.div_ceil(width.max(1)), width.max(1));
    parallel::for_each(numbers.chunks_mut(rows * width).enumerate(), |(chunk, numbers)| {
        numbers.chunks_mut(width).zip(chunk * rows..).for_each(|(out, row)| fill(row, out));
    });
}

/// Adds each term's numbers, times its factor, to its row of `sums`. A thread takes the terms of its own rows, so every
/// sum keeps its order.
pub(super) fn scatter<'a>(
    sums: &mut [f32],
    width: usize,
    terms: impl ExactSizeIterator<Item = (u32, &'a [f32], f32)> + Clone + Sync,
) {
    let parts = (terms.len() * width / (4 * SHARE)).clamp(1, parallel::threads());
    let rows = (sums.len() / width.max(1)).div_ceil(parts);
    parallel::for_each(sums.chunks_mut((rows * width).max(1)).enumerate(), |(part, sums)| {
        vectorised(
            #[inline(always)]
            || {
                for (row, numbers, factor) in terms.clone() {
                    if let Some(row) = (row as usize).checked_sub(part * rows).filter(|&row| row < rows) {
                        sums[row * width..][..width]
                            .iter_mut()
                            .zip(numbers)
                            .for_each(|(sum, own)| *sum += factor * own);
                    }
                }
            },
        )
    });
}

/// Cuts each row into parts of these widths.
pub(super) fn columns(numbers: Buffer, widths: &[usize]) -> Vec<Buffer> {
    let (whole, mut start) = (widths.iter().sum::<usize>(), 0);
    if widths.len() == 1 {
        return vec![numbers];
    }
    let part = |&width: &usize| {
        let mut own = Buffer::dirty(numbers.len() / whole * width);
        fill_rows(&mut own, width, |row, out| out.copy_from_slice(&numbers[row * whole + start..][..width]));
        start += width;
        own
    };
    widths.iter().map(part).collect()
}

/// Takes a result's numbers and their gradient, and gives each input's gradient, or nothing for one that needs none.
pub type SlabBackward = Box<dyn FnOnce(&[f32], Buffer) -> Vec<Buffer> + Send + Sync>;
