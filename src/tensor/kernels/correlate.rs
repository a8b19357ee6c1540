//! The register-tiled loops of a convolution. A plane is one flat row, so a tap is a load at an offset.

use pulp::Simd;

/// Every register tile's width, on every instruction set, divides this.
pub const SPAN: usize = 48;

/// Weights regrouped as `[tile][tap][row in tile]`, and where each tap reads its source.
pub struct Taps<'a> {
    tile: usize,
    rows: usize,
    weights: Vec<f32>,
    offsets: &'a [usize],
}

impl<'a> Taps<'a> {
    pub fn new(rows: usize, offsets: &'a [usize], weight: impl Fn(usize, usize) -> f32) -> Self {
        let tile = [8, 6].into_iter().find(|tile| rows.is_multiple_of(*tile)).unwrap_or(4);
        let mut weights = vec![0.; rows.next_multiple_of(tile) * offsets.len()];
        for (first, block) in (0..rows).step_by(tile).zip(weights.chunks_exact_mut((tile * offsets.len()).max(1))) {
            for (tap, slot) in block.chunks_exact_mut(tile).enumerate() {
                slot.iter_mut().zip(first..rows).for_each(|(slot, row)| *slot = weight(row, tap));
            }
        }
        Taps { tile, rows, weights, offsets }
    }

    /// `out[row][p]` is the sum over taps of `weight[row][tap] * source[offsets[tap] + p]`.
    #[inline(always)]
    pub fn correlate<S: Simd>(&self, simd: S, source: &[f32], out: &mut [f32]) {
        match (self.tile, S::REGISTER_COUNT >= 32) {
            _ if self.offsets.is_empty() => out.fill(0.),
            (8, true) => self.tiles::<S, 8, 3>(simd, source, out),
            (8, false) => self.tiles::<S, 8, 1>(simd, source, out),
            (6, true) => self.tiles::<S, 6, 3>(simd, source, out),
            (6, false) => self.tiles::<S, 6, 2>(simd, source, out),
            _ => self.tiles::<S, 4, 3>(simd, source, out),
        }
    }

    #[inline(always)]
    fn tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, source: &[f32], out: &mut [f32]) {
        let (len, step) = (out.len() / self.rows, VECTORS * S::F32_LANES);
        for (block, out) in self.weights.chunks_exact(ROWS * self.offsets.len()).zip(out.chunks_mut(ROWS * len)) {
            for p in (0..len).step_by(step) {
                let mut sums = [[simd.splat_f32s(0.); VECTORS]; ROWS];
                for (weights, &offset) in block.chunks_exact(ROWS).zip(self.offsets) {
                    let x = S::as_simd_f32s(&source[offset + p..][..step]).0;
                    for (sums, &weight) in sums.iter_mut().zip(weights) {
                        let weight = simd.splat_f32s(weight);
                        for (sum, &x) in sums.iter_mut().zip(x) {
                            *sum = simd.mul_add_e_f32s(weight, x, *sum);
                        }
                    }
                }
                for (row, sums) in sums.iter().enumerate() {
                    if let Some(out) = out.get_mut(row * len + p..row * len + p + step) {
                        S::as_mut_simd_f32s(out).0.copy_from_slice(sums);
                    }
                }
            }
        }
    }
}

/// Planes of equal length for each image, at a fixed distance.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub values: &'a [f32],
    pub image: usize,
    pub offsets: &'a [usize],
}

/// `out[a][b]` is the dot product of plane `a` of `left` and plane `b` of `right`, summed over the images.
#[inline(always)]
pub fn plane_products<S: Simd>(simd: S, left: Planes, right: Planes, images: usize, len: usize, out: &mut [f32]) {
    match (S::REGISTER_COUNT >= 32, left.offsets.len().is_multiple_of(4)) {
        (true, true) => product_tiles::<S, 4, 5>(simd, left, right, images, len, out),
        (true, false) => product_tiles::<S, 3, 5>(simd, left, right, images, len, out),
        (false, _) => product_tiles::<S, 2, 5>(simd, left, right, images, len, out),
    }
}

/// `N` planes from `first` on. A tile at the edge repeats the last plane, and its result is dropped.
#[inline(always)]
fn vectors<'a, S: Simd, const N: usize>(
    planes: Planes<'a>,
    image: usize,
    first: usize,
    count: usize,
) -> [&'a [S::f32s]; N] {
    let mut vectors: [&[S::f32s]; N] = [&[]; N];
    for (at, vectors) in vectors.iter_mut().enumerate() {
        let start = image * planes.image + planes.offsets[(first + at).min(planes.offsets.len() - 1)];
        *vectors = &S::as_simd_f32s(&planes.values[start..]).0[..count];
    }
    vectors
}

#[inline(always)]
fn product_tiles<S: Simd, const A: usize, const B: usize>(
    simd: S,
    left: Planes,
    right: Planes,
    images: usize,
    len: usize,
    out: &mut [f32],
) {
    let (rows, columns, count) = (left.offsets.len(), right.offsets.len(), len.div_ceil(S::F32_LANES));
    for row in (0..rows).step_by(A) {
        for column in (0..columns).step_by(B) {
            let mut sums = [[simd.splat_f32s(0.); B]; A];
            for image in 0..images {
                let (lefts, rights) =
                    (vectors::<S, A>(left, image, row, count), vectors::<S, B>(right, image, column, count));
                for p in 0..count {
                    for (b, right) in rights.iter().enumerate() {
                        for (sums, left) in sums.iter_mut().zip(&lefts) {
                            sums[b] = simd.mul_add_e_f32s(left[p], right[p], sums[b]);
                        }
                    }
                }
            }
            for (a, sums) in sums.iter().enumerate() {
                for (b, &sum) in sums.iter().enumerate() {
                    if row + a < rows && column + b < columns {
                        out[(row + a) * columns + column + b] = simd.reduce_sum_f32s(sum);
                    }
                }
            }
        }
    }
}
