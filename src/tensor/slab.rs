//! Batches that pass between operations without candle's tape.

use super::buffer::Buffer;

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
        let (width, mut start) = (parts.iter().map(Slab::width).sum(), 0);
        let mut numbers = Buffer::dirty(parts.iter().map(|own| own.numbers.len()).sum());
        for part in &parts {
            let rows = numbers.chunks_exact_mut(width).zip(part.numbers.chunks_exact(part.width()));
            rows.for_each(|(row, own)| row[start..][..own.len()].copy_from_slice(own));
            start += part.width();
        }
        Some(Slab { numbers, shape: vec![width], is_tracked: parts.iter().any(|own| own.is_tracked) })
    }
}

/// Cuts each row into parts of these widths.
pub(super) fn columns(numbers: Buffer, widths: &[usize]) -> Vec<Buffer> {
    let (whole, mut start) = (widths.iter().sum::<usize>(), 0);
    if widths.len() == 1 {
        return vec![numbers];
    }
    let part = |&width: &usize| {
        let mut own = Buffer::dirty(numbers.len() / whole * width);
        let rows = own.chunks_exact_mut(width).zip(numbers.chunks_exact(whole));
        rows.for_each(|(own, row)| own.copy_from_slice(&row[start..][..width]));
        start += width;
        own
    };
    widths.iter().map(part).collect()
}

/// Takes a result's numbers and their gradient, and gives each input's gradient, or nothing for one that needs none.
pub type SlabBackward = Box<dyn FnOnce(&[f32], Buffer) -> Vec<Buffer> + Send>;
