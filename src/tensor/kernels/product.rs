//! Matrix products on slices of `f32` or `f64`, shared between threads.

use crate::tensor::parallel;
use num_traits::Float;

/// A product is cut into pieces of at least this many multiplications, and at least this many rows or columns.
const PIECE: usize = 1 << 18;
const PIECE_SIDE: usize = 32;
/// A right side with this many rows and columns, and more than the left has rows, is cut by columns.
const WIDE: usize = 256;
/// The rows that are multiplied together. A piece that needs no packing can be that small.
const BLOCK_ROWS: usize = 6;

/// A matrix in a slice, with the distances between its rows and between its columns.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub(super) values: &'a [T],
    pub(super) row: usize,
    pub(super) column: usize,
}

impl<'a, T> Matrix<'a, T> {
    pub fn new(values: &'a [T], columns: usize) -> Self {
        Matrix { values, row: columns, column: 1 }
    }

    pub fn transposed(self) -> Self {
        Matrix { row: self.column, column: self.row, ..self }
    }

    fn holds(&self, rows: usize, columns: usize) -> bool {
        (rows - 1) * self.row + (columns - 1) * self.column < self.values.len()
    }
}

/// `out = left * right`, or `out += left * right`, where `out` has `columns` columns.
pub struct Product<'a, T> {
    pub out: &'a mut [T],
    pub left: Matrix<'a, T>,
    pub right: Matrix<'a, T>,
    pub columns: usize,
    pub inner: usize,
    pub accumulates: bool,
}

/// A kind of number that has products.
pub trait Factor: Float + Send + Sync + 'static {
    /// The same product in `f32`, if it is one that needs no packing.
    fn unpacked<'a>(product: Product<'a, Self>) -> Result<Product<'a, f32>, Product<'a, Self>> {
        Err(product)
    }
}

impl Factor for f64 {}

impl Factor for f32 {
    fn unpacked<'a>(product: Product<'a, f32>) -> Result<Product<'a, f32>, Product<'a, f32>> {
        if product.suits_unpacked() { Ok(product) } else { Err(product) }
    }
}

impl<'a, T: Factor> Product<'a, T> {
    fn work(&self) -> usize {
        self.out.len() * self.inner
    }

    fn pieces(self) -> impl Iterator<Item = Self> {
        let rows = self.out.len() / self.columns;
        let pieces = (self.work() / PIECE)
            .min(rows / if self.suits_unpacked() && size_of::<T>() == 4 { BLOCK_ROWS } else { PIECE_SIDE })
            .clamp(1, 8);
        let (step, Product { out, left, right, columns, inner, accumulates }) =
            (rows.div_ceil(pieces).next_multiple_of(BLOCK_ROWS), self);
        out.chunks_mut(step * columns).enumerate().map(move |(piece, out)| {
            let left = Matrix { values: &left.values[piece * step * left.row..], ..left };
            Product { out, left, right, columns, inner, accumulates }
        })
    }

    fn run(self) {
        let rows = self.out.len() / self.columns;
        assert!(self.left.holds(rows, self.inner) && self.right.holds(self.inner, self.columns));
        // SAFETY: `rows` is derived from `out`, and the assertion keeps every read inside its slice.
        unsafe {
            let Product { out, left, right, columns, inner, accumulates } = match T::unpacked(self) {
                Ok(product) => return product.run_unpacked(),
                Err(product) => product,
            };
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
                T::one(),
                T::one(),
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }

    /// Each piece copies the whole of one side, so here they share out the larger one.
    fn run_by_columns(self) {
        let Product { out, left, right, columns, inner, accumulates } = self;
        let (rows, step) = (out.len() / columns, columns.div_ceil(4).next_multiple_of(WIDE / 4));
        let parts = parallel::map((0..columns).step_by(step), |first| {
            let (columns, right) =
                (step.min(columns - first), Matrix { values: &right.values[first * right.column..], ..right });
            let mut out = vec![T::zero(); rows * columns];
            Product { out: &mut out, left, right, columns, inner, accumulates: false }.run();
            out
        });
        for (number, row) in out.chunks_exact_mut(columns).enumerate() {
            for (row, part) in row.chunks_mut(step).zip(&parts) {
                let own = &part[number * row.len()..];
                row.iter_mut().zip(own).for_each(|(out, &own)| *out = if accumulates { *out + own } else { own });
            }
        }
    }

    /// The transposed product, which reads a large right side that is stored transposed where it lies.
    fn run_turned(self) {
        let Product { out, left, right, columns, inner, accumulates } = self;
        let rows = out.len() / columns;
        let turned: Vec<T> =
            (0..inner * rows).map(|at| left.values[at % rows * left.row + at / rows * left.column]).collect();
        let (mut result, left, right) = (vec![T::zero(); out.len()], right.transposed(), Matrix::new(&turned, rows));
        let product = Product { out: &mut result, left, right, columns: rows, inner, accumulates: false };
        parallel::for_each(product.pieces().collect::<Vec<_>>().into_iter(), Product::run);
        for (number, row) in out.chunks_exact_mut(columns).enumerate() {
            let own = result[number..].iter().step_by(rows);
            row.iter_mut().zip(own).for_each(|(out, &own)| *out = if accumulates { *out + own } else { own });
        }
    }

    pub fn run_all(products: impl IntoIterator<Item = Self>) {
        let mut pieces = smallvec::SmallVec::<[Self; 2]>::new();
        for product in products {
            let is_wide = product.columns.min(product.inner) >= WIDE.max(product.out.len() / product.columns);
            if is_wide && !product.suits_unpacked() && product.work() >= 4 * PIECE {
                let rows = product.out.len() / product.columns;
                if product.right.row == 1 && rows >= PIECE_SIDE && rows * product.inner <= PIECE {
                    product.run_turned();
                } else {
                    product.run_by_columns();
                }
            } else {
                pieces.extend(product.pieces());
            }
        }
        if pieces.iter().map(Product::work).sum::<usize>() < 2 * PIECE {
            return pieces.into_iter().for_each(Product::run);
        }
        parallel::for_each(pieces.into_iter(), Product::run);
    }
}
