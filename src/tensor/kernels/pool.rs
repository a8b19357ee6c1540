//! Max and mean pooling over any square window.

use crate::tensor::{Pooling, Window, parallel};

/// The numbers in a unit of work.
const CHUNK: usize = 1 << 15;

#[derive(Debug)]
pub struct Pool {
    pub pooling: Pooling,
    pub window: Window,
    /// Heights and widths.
    pub input: [usize; 2],
    pub output: [usize; 2],
}

impl Pool {
    fn sizes(&self) -> (usize, usize, usize) {
        let area = self.input[0] * self.input[1];
        (area, self.output[0] * self.output[1], CHUNK.div_ceil(area))
    }

    /// Where each output's window starts in a plane.
    fn starts(&self) -> impl Iterator<Item = usize> {
        (0..self.output[0])
            .flat_map(move |y| (0..self.output[1]).map(move |x| (y * self.input[1] + x) * self.window.stride))
    }

    fn cells(&self) -> Vec<usize> {
        (0..self.window.size).flat_map(|y| (0..self.window.size).map(move |x| y * self.input[1] + x)).collect()
    }

    pub fn forward(&self, x: &[f32], y: &mut [f32]) {
        let ((x_len, y_len, planes), cells) = (self.sizes(), self.cells());
        parallel::for_each(x.chunks(planes * x_len).zip(y.chunks_mut(planes * y_len)), |(x, y)| {
            for (x, y) in x.chunks_exact(x_len).zip(y.chunks_exact_mut(y_len)) {
                for (start, y) in self.starts().zip(y) {
                    let values = cells.iter().map(|cell| x[start + cell]);
                    *y = match self.pooling {
                        Pooling::Max => values.fold(x[start], |best, value| if value > best { value } else { best }),
                        Pooling::Mean => values.sum::<f32>() / cells.len() as f32,
                    };
                }
            }
        });
    }

    /// Of equal maxima, the first gets the gradient.
    pub fn backward(&self, [x, y, dy]: [&[f32]; 3], dx: &mut [f32]) {
        let ((x_len, y_len, planes), cells) = (self.sizes(), self.cells());
        parallel::for_each(dx.chunks_mut(planes * x_len).enumerate(), |(chunk, dx)| {
            dx.fill(0.);
            for (plane, dx) in (chunk * planes..).zip(dx.chunks_exact_mut(x_len)) {
                let x = &x[plane * x_len..];
                for ((start, &y), &dy) in self.starts().zip(&y[plane * y_len..]).zip(&dy[plane * y_len..]) {
                    match self.pooling {
                        Pooling::Max => dx[start + cells.iter().find(|&cell| x[start + cell] == y).unwrap_or(&0)] += dy,
                        Pooling::Mean => cells.iter().for_each(|cell| dx[start + cell] += dy / cells.len() as f32),
                    }
                }
            }
        });
    }
}
