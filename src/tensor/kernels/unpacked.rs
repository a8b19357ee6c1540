//! A product that reads its operands where they lie. A general one first copies them into blocks, which costs more than
//! the multiplying when one side has few rows, as each level of a recursion has.

use super::{ARCH, Product};
use pulp::{Simd, WithSimd};

/// The most numbers that the right side may have, so that it stays in the second-level cache.
const MOST_RIGHT: usize = 1 << 18;
/// A left side this wide leaves it half as much room on processors without AVX-512, whose caches are smaller.
const WIDE_LEFT: usize = 768;
const WIDEST_VECTOR: usize = 16;

impl<T> Product<'_, T> {
    pub(super) fn suits_unpacked(&self) -> bool {
        let has_small_cache = self.left.row.max(self.left.column) >= WIDE_LEFT && ARCH.dispatch(Lanes) < WIDEST_VECTOR;
        let most = if has_small_cache { MOST_RIGHT / 2 } else { MOST_RIGHT };
        self.right.column == 1 && self.columns >= WIDEST_VECTOR && self.inner * self.columns <= most
    }
}

struct Lanes;

impl WithSimd for Lanes {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F32_LANES
    }
}

impl Product<'_, f32> {
    /// Its operands must hold all that their sizes say.
    pub(super) unsafe fn run_unpacked(self) {
        ARCH.dispatch(Unpacked(self));
    }
}

struct Unpacked<'a>(Product<'a, f32>);

impl Unpacked<'_> {
    /// Fills blocks of `ROWS` rows from `row` on, in the vectors from `first`, and gives the first row that is left.
    /// The last vector of a row overlaps the one before, so they must be in one block.
    #[inline(always)]
    fn fill<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        mut row: usize,
        first: usize,
    ) -> usize {
        let Product { ref mut out, left, right, columns, inner, accumulates } = self.0;
        let starts: [usize; VECTORS] =
            std::array::from_fn(|at| ((first + at) * S::F32_LANES).min(columns - S::F32_LANES));
        while (row + ROWS) * columns <= out.len() {
            let (block, mut sums) = (out[row * columns..].as_mut_ptr(), [[simd.splat_f32s(0.); VECTORS]; ROWS]);
            // SAFETY: each start leaves a whole vector in its row, the loop's condition keeps the block inside `out`, and
            // the caller has checked the operands.
            unsafe {
                let place = |down: usize, across: usize| block.add(down * columns + starts[across]).cast::<S::f32s>();
                for down in (0..ROWS).filter(|_| accumulates) {
                    (0..VECTORS).for_each(|across| sums[down][across] = place(down, across).read_unaligned());
                }
                for step in 0..inner {
                    let (line, mut vectors) = (right.values.as_ptr().add(step * right.row), sums[0]);
                    (0..VECTORS).for_each(|at| vectors[at] = line.add(starts[at]).cast::<S::f32s>().read_unaligned());
                    for (down, sums) in sums.iter_mut().enumerate() {
                        let factor =
                            simd.splat_f32s(*left.values.get_unchecked((row + down) * left.row + step * left.column));
                        for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                            *sum = simd.mul_add_e_f32s(factor, vector, *sum);
                        }
                    }
                }
                for (down, sums) in sums.iter().enumerate() {
                    (0..VECTORS).for_each(|across| place(down, across).write_unaligned(sums[across]));
                }
            }
            row += ROWS;
        }
        row
    }

    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(&mut self, simd: S, first: usize) {
        // Only AVX-512 has registers for six rows.
        let done = if S::F32_LANES == WIDEST_VECTOR { self.fill::<S, 6, VECTORS>(simd, 0, first) } else { 0 };
        let done = self.fill::<S, 3, VECTORS>(simd, done, first);
        let done = self.fill::<S, 2, VECTORS>(simd, done, first);
        self.fill::<S, 1, VECTORS>(simd, done, first);
    }
}

impl WithSimd for Unpacked<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (vectors, mut first) = (self.0.columns.div_ceil(S::F32_LANES), 0);
        let most = if S::F32_LANES == WIDEST_VECTOR { 4 } else { 3 };
        while first < vectors {
            let rest = vectors - first;
            let width = if rest == most + 1 { most - 1 } else { rest.min(most) };
            match width {
                1 => self.strip::<S, 1>(simd, first),
                2 => self.strip::<S, 2>(simd, first),
                3 => self.strip::<S, 3>(simd, first),
                _ => self.strip::<S, 4>(simd, first),
            }
            first += width;
        }
    }
}
