//! Loaded numbers, whose rows are the tensors of a relation.

use super::kernels::vectorised;

pub enum Elements {
    /// Kept as they are in the file, at a quarter of the size. The value is `byte * factor + offset`.
    Bytes {
        bytes: Vec<u8>,
        factor: f32,
        offset: f32,
    },
    Floats(Vec<f32>),
}

pub struct Array {
    /// The shape of one row.
    pub shape: Vec<usize>,
    pub elements: Elements,
}

impl Array {
    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn copy_row(&self, row: usize, out: &mut [f32]) {
        let range = row * out.len()..(row + 1) * out.len();
        match self.elements {
            Elements::Floats(ref floats) => out.copy_from_slice(&floats[range]),
            Elements::Bytes { ref bytes, factor, offset } => vectorised(
                #[inline(always)]
                || out.iter_mut().zip(&bytes[range]).for_each(|(out, &byte)| *out = f32::from(byte) * factor + offset),
            ),
        }
    }
}
