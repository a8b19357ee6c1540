//! Dense layers on panels: 64 rows of a batch, stored one column after another. The SIMD lanes then run along the
//! rows, and are full however narrow a layer is.

use super::{ARCH, Dense, Gradients};
use pulp::{Simd, WithSimd};

pub const PANEL: usize = 64;
pub type Column = [f32; PANEL];

#[inline(always)]
pub fn columns(numbers: &[f32]) -> &[Column] {
    numbers.as_chunks().0
}

#[inline(always)]
pub fn columns_mut(numbers: &mut [f32]) -> &mut [Column] {
    numbers.as_chunks_mut().0
}

/// The sum of `term(row)` over a panel's rows.
#[inline(always)]
pub fn total(term: impl Fn(usize) -> f32) -> f32 {
    let mut sums = [0.; PANEL / 4];
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum = (term(at) + term(at + 16)) + (term(at + 32) + term(at + 48));
    }
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|at| sums[at] += sums[at + half]);
    }
    sums[0]
}

/// `y = x * weights + bias`, with the weights as `[inputs, outputs]`.
struct Forward<'a> {
    layer: Dense,
    x: &'a [f32],
    weights: &'a [f32],
    bias: Option<&'a [f32]>,
    y: &'a mut [f32],
}

impl Forward<'_> {
    /// Fills the outputs from `first` on, `OUTPUTS` at a time, and gives the first that is left.
    #[inline(always)]
    fn fill<S: Simd, const OUTPUTS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        x: &[Column],
        y: &mut [Column],
        first: usize,
    ) -> usize {
        let (step, outputs) = (VECTORS * S::F32_LANES, y.len());
        for (block, y) in y[first..].as_chunks_mut::<OUTPUTS>().0.iter_mut().enumerate() {
            let output = first + block * OUTPUTS;
            for row in (0..PANEL).step_by(step) {
                let mut sums = [[simd.splat_f32s(0.); VECTORS]; OUTPUTS];
                if let Some(bias) = self.bias {
                    (0..OUTPUTS).for_each(|at| sums[at] = [simd.splat_f32s(bias[output + at]); VECTORS]);
                }
                for (x, weights) in x.iter().zip(self.weights.chunks_exact(outputs)) {
                    let x = S::as_simd_f32s(&x[row..][..step]).0;
                    for (sums, &weight) in sums.iter_mut().zip(&weights[output..][..OUTPUTS]) {
                        let weight = simd.splat_f32s(weight);
                        for (sum, &x) in sums.iter_mut().zip(x) {
                            *sum = simd.mul_add_e_f32s(weight, x, *sum);
                        }
                    }
                }
                for (y, sums) in y.iter_mut().zip(&sums) {
                    S::as_mut_simd_f32s(&mut y[row..][..step]).0.copy_from_slice(sums);
                }
            }
        }
        outputs - (outputs - first) % OUTPUTS
    }

    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        let y = columns_mut(std::mem::take(&mut self.y));
        for (x, y) in columns(self.x).chunks_exact(self.layer.inputs).zip(y.chunks_exact_mut(self.layer.outputs)) {
            let done = self.fill::<S, 4, VECTORS>(simd, x, y, 0);
            let done = self.fill::<S, 2, VECTORS>(simd, x, y, done);
            self.fill::<S, 1, VECTORS>(simd, x, y, done);
        }
    }
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // AVX2 has half as many registers.
        if S::F32_LANES == 8 { self.run::<S, 2>(simd) } else { self.run::<S, 4>(simd) }
    }
}

struct OfWeights<'a> {
    layer: Dense,
    x: &'a [f32],
    dy: &'a [f32],
    gradients: Gradients<'a>,
}

impl OfWeights<'_> {
    /// Adds to the gradients of a block of weights, from every row of every panel. Gives its width.
    #[inline(always)]
    fn block<S: Simd, const INPUTS: usize, const OUTPUTS: usize>(
        &mut self,
        simd: S,
        input: usize,
        output: usize,
    ) -> usize {
        let (Dense { inputs, outputs }, mut sums) = (self.layer, [[simd.splat_f32s(0.); OUTPUTS]; INPUTS]);
        for (x, dy) in columns(self.x).chunks_exact(inputs).zip(columns(self.dy).chunks_exact(outputs)) {
            let (x, dy) = (&x[input..][..INPUTS], &dy[output..][..OUTPUTS]);
            for at in 0..PANEL / S::F32_LANES {
                for (sums, x) in sums.iter_mut().zip(x) {
                    let x = S::as_simd_f32s(x).0[at];
                    for (sum, dy) in sums.iter_mut().zip(dy) {
                        *sum = simd.mul_add_e_f32s(x, S::as_simd_f32s(dy).0[at], *sum);
                    }
                }
            }
        }
        for (at, sums) in sums.iter().enumerate() {
            for (gradient, &sum) in self.gradients[0][(input + at) * outputs + output..].iter_mut().zip(sums) {
                *gradient += simd.reduce_sum_f32s(sum);
            }
        }
        OUTPUTS
    }

    #[inline(always)]
    fn rows<S: Simd, const INPUTS: usize>(&mut self, simd: S, input: usize) -> usize {
        let mut output = 0;
        while output < self.layer.outputs {
            output += match self.layer.outputs - output {
                4.. => self.block::<S, INPUTS, 4>(simd, input, output),
                2.. => self.block::<S, INPUTS, 2>(simd, input, output),
                _ => self.block::<S, INPUTS, 1>(simd, input, output),
            };
        }
        INPUTS
    }
}

impl WithSimd for OfWeights<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (Dense { inputs, outputs }, mut input) = (self.layer, 0);
        while input < inputs {
            input += match inputs - input {
                4.. if S::F32_LANES != 8 => self.rows::<S, 4>(simd, input),
                2.. => self.rows::<S, 2>(simd, input),
                _ => self.rows::<S, 1>(simd, input),
            };
        }
        for (output, bias) in self.gradients[1].iter_mut().enumerate() {
            let mut sum = simd.splat_f32s(0.);
            for &slopes in
                columns(self.dy)[output..].iter().step_by(outputs).flat_map(|column| S::as_simd_f32s(column).0)
            {
                sum = simd.add_f32s(sum, slopes);
            }
            *bias += simd.reduce_sum_f32s(sum);
        }
    }
}

impl Dense {
    pub fn forward_panels(&self, x: &[f32], [weights, bias]: [&[f32]; 2], y: &mut [f32]) {
        ARCH.dispatch(Forward { layer: *self, x, weights, bias: Some(bias), y });
    }

    /// The weights as `[outputs, inputs]`, which the backward pass takes.
    pub fn transposed(&self, weights: &[f32]) -> Vec<f32> {
        let mut turned = vec![0.; weights.len()];
        for (output, row) in turned.chunks_exact_mut(self.inputs).enumerate() {
            row.iter_mut().zip(weights.chunks_exact(self.outputs)).for_each(|(own, from)| *own = from[output]);
        }
        turned
    }

    pub fn backward_panels(
        &self,
        x: &[f32],
        transposed: &[f32],
        dy: &[f32],
        gradients: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        if let Some(gradients) = gradients {
            ARCH.dispatch(OfWeights { layer: *self, x, dy, gradients: gradients.map(|each| &mut *each) });
        }
        if let Some(y) = dx {
            let layer = Dense { inputs: self.outputs, outputs: self.inputs };
            ARCH.dispatch(Forward { layer, x: dy, weights: transposed, bias: None, y });
        }
    }
}
