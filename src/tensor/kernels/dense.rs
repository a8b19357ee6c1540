//! `x * weights + bias`, with the weights stored as `[inputs, outputs]`.

use super::{Gradients, add_to, vectorised};
use crate::tensor::parallel;

/// A product is cut into pieces of at least this many multiplications, and at least this many rows or columns.
const PIECE: usize = 1 << 19;
const PIECE_SIDE: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Dense {
    pub inputs: usize,
    pub outputs: usize,
}

/// A matrix in a slice, with the distances between its rows and between its columns.
#[derive(Clone, Copy)]
struct Matrix<'a> {
    values: &'a [f32],
    row: usize,
    column: usize,
}

impl<'a> Matrix<'a> {
    fn new(values: &'a [f32], columns: usize) -> Self {
        Matrix { values, row: columns, column: 1 }
    }

    fn transposed(self) -> Self {
        Matrix { row: self.column, column: self.row, ..self }
    }

    fn holds(&self, rows: usize, columns: usize) -> bool {
        (rows - 1) * self.row + (columns - 1) * self.column < self.values.len()
    }
}

/// `out = left * right`, or `out += left * right`, where `out` has `columns` columns.
struct Product<'a> {
    out: &'a mut [f32],
    left: Matrix<'a>,
    right: Matrix<'a>,
    columns: usize,
    inner: usize,
    accumulates: bool,
}

impl<'a> Product<'a> {
    fn work(&self) -> usize {
        self.out.len() * self.inner
    }

    fn pieces(self) -> impl Iterator<Item = Product<'a>> {
        let rows = self.out.len() / self.columns;
        let pieces = (self.work() / PIECE).min(rows / PIECE_SIDE).clamp(1, 8);
        let (step, Product { out, left, right, columns, inner, accumulates }) = (rows.div_ceil(pieces), self);
        out.chunks_mut(step * columns).enumerate().map(move |(piece, out)| {
            let left = Matrix { values: &left.values[piece * step * left.row..], ..left };
            Product { out, left, right, columns, inner, accumulates }
        })
    }

    fn run(self) {
        let Product { out, left, right, columns, inner, accumulates } = self;
        let rows = out.len() / columns;
        assert!(left.holds(rows, inner) && right.holds(inner, columns));
        // SAFETY: `rows` is derived from `out`, and the assertion keeps every read inside its slice.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                inner,
                out.as_mut_ptr(),
                1,
                columns as isize,
                accumulates,
                left.values.as_ptr(),
                left.column as isize,
                left.row as isize,
                right.values.as_ptr(),
                right.column as isize,
                right.row as isize,
                1.,
                1.,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}

fn run_all<'a>(products: impl IntoIterator<Item = Product<'a>>) {
    let pieces: smallvec::SmallVec<[Product; 2]> = products.into_iter().flat_map(Product::pieces).collect();
    if pieces.iter().map(Product::work).sum::<usize>() < 2 * PIECE {
        return pieces.into_iter().for_each(Product::run);
    }
    parallel::for_each(pieces.into_iter(), Product::run);
}

impl Dense {
    pub fn forward(&self, x: &[f32], [weights, bias]: [&[f32]; 2], y: &mut [f32]) {
        y.chunks_exact_mut(self.outputs).for_each(|row| row.copy_from_slice(bias));
        let (left, right) = (Matrix::new(x, self.inputs), Matrix::new(weights, self.outputs));
        run_all([Product { out: y, left, right, columns: self.outputs, inner: self.inputs, accumulates: true }]);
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
        run_all(of_inputs.into_iter().chain(of_weights));
    }
}
