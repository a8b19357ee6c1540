//! Weighted sums of runs of numbers, which may overlap.

use pulp::Simd;

/// A factor, and where the numbers that it multiplies start.
type Term = (f32, u32);

/// Adds `factor * source[start..]` to `out` for each term, holding as much of `out` in registers as fits.
#[inline(always)]
pub fn combine<S: Simd>(simd: S, out: &mut [f32], terms: &[Term], source: &[f32]) {
    let (out, mut done) = (S::as_mut_simd_f32s(out).0, 0);
    while done < out.len() {
        let (out, source) = (&mut out[done..], &source[done * S::F32_LANES..]);
        done += match out.len() {
            1 => combine_vectors::<S, 1>(simd, out, terms, source),
            2 => combine_vectors::<S, 2>(simd, out, terms, source),
            3 => combine_vectors::<S, 3>(simd, out, terms, source),
            4 => combine_vectors::<S, 4>(simd, out, terms, source),
            5..=9 => combine_vectors::<S, 5>(simd, out, terms, source),
            _ => combine_vectors::<S, 10>(simd, out, terms, source),
        };
    }
}

#[inline(always)]
fn combine_vectors<S: Simd, const N: usize>(simd: S, out: &mut [S::f32s], terms: &[Term], source: &[f32]) -> usize {
    let mut sums = [simd.splat_f32s(0.); N];
    for &(factor, start) in terms {
        let (factor, values) =
            (simd.splat_f32s(factor), S::as_simd_f32s(&source[start as usize..][..N * S::F32_LANES]).0);
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum = simd.mul_add_e_f32s(factor, value, *sum);
        }
    }
    for (out, sum) in out[..N].iter_mut().zip(sums) {
        *out = simd.add_f32s(*out, sum);
    }
    N
}

/// Many sums of the same runs, so that a run is loaded once for several of them.
pub struct Block<'a> {
    pub factors: &'a [f32],
    /// How far apart the factors are from one sum to the next, and from one run to the next.
    pub steps: [usize; 2],
    /// Where each sum is added, and where each run starts in `source`.
    pub targets: &'a [u32],
    pub starts: &'a [u32],
    pub source: &'a [f32],
    /// That of a run, in whole vectors.
    pub len: usize,
}

impl Block<'_> {
    #[inline(always)]
    pub fn add_to<S: Simd>(&self, simd: S, out: &mut [f32]) {
        let mut done = 0;
        while done < self.len {
            done += match (self.len - done) / S::F32_LANES {
                1 => self.strip::<S, 8, 1>(simd, out, done),
                6.. if S::REGISTER_COUNT >= 32 => self.strip::<S, 4, 6>(simd, out, done),
                _ => self.strip::<S, 4, 2>(simd, out, done),
            };
        }
    }

    /// Does `N` vectors of every sum, and gives how many numbers that is.
    #[inline(always)]
    fn strip<S: Simd, const SUMS: usize, const N: usize>(&self, simd: S, out: &mut [f32], offset: usize) -> usize {
        let (width, last) = (N * S::F32_LANES, self.targets.len() - 1);
        for (block, targets) in self.targets.chunks(SUMS).enumerate() {
            // A last block that is short works its last sum out several times, and adds it once.
            let len = (self.starts.len() - 1) * self.steps[1] + 1;
            let factors: [&[f32]; SUMS] =
                std::array::from_fn(|at| &self.factors[(block * SUMS + at).min(last) * self.steps[0]..][..len]);
            let mut sums = [[simd.splat_f32s(0.); N]; SUMS];
            for (&start, at) in self.starts.iter().zip((0..len).step_by(self.steps[1])) {
                let values = S::as_simd_f32s(&self.source[start as usize + offset..][..width]).0;
                for (sums, factors) in sums.iter_mut().zip(factors) {
                    let factor = simd.splat_f32s(factors[at]);
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum = simd.mul_add_e_f32s(factor, value, *sum);
                    }
                }
            }
            for (&target, sums) in targets.iter().zip(sums) {
                for (out, sum) in
                    S::as_mut_simd_f32s(&mut out[target as usize + offset..][..width]).0.iter_mut().zip(sums)
                {
                    *out = simd.add_f32s(*out, sum);
                }
            }
        }
        width
    }
}
