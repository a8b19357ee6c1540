//! `x * weights + bias`, with the weights stored as `[inputs, outputs]`.

use super::{Gradients, Matrix, Product, add_to, vectorised};

#[derive(Clone, Copy, Debug)]
pub struct Dense {
    pub inputs: usize,
    pub outputs: usize,
}

impl Dense {
    pub fn forward(&self, x: &[f32], [weights, bias]: [&[f32]; 2], y: &mut [f32]) {
        y.chunks_exact_mut(self.outputs).for_each(|row| row.copy_from_slice(bias));
        let (left, right) = (Matrix::new(x, self.inputs), Matrix::new(weights, self.outputs));
        Product::run_all([Product {
            out: y,
            left,
            right,
            columns: self.outputs,
            inner: self.inputs,
            accumulates: true,
        }]);
    }

    pub fn backward(
        &self,
        x: &[f32],
        weights: &[f32],
        dy: &[f32],
        gradients: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let (Dense { inputs, outputs }, by_output) = (*self, Matrix::new(dy, self.outputs));
        let of_weights = gradients.map(|[out, bias]| {
            vectorised(
                #[inline(always)]
                || dy.chunks_exact(outputs).for_each(|row| add_to(bias, row)),
            );
            let left = Matrix::new(x, inputs).transposed();
            Product { out, left, right: by_output, columns: outputs, inner: dy.len() / outputs, accumulates: true }
        });
        let right = Matrix::new(weights, outputs).transposed();
        let of_inputs =
            dx.map(|out| Product { out, left: by_output, right, columns: inputs, inner: outputs, accumulates: false });
        Product::run_all(of_inputs.into_iter().chain(of_weights));
    }
}
