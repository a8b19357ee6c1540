//! One step of a GRU or an LSTM. Its inputs are the step's input, already multiplied by its weights, and the state.

use super::buffer::Buffer;
use super::kernels::{Matrix, Product, sigmoid, tanh, vectorised};
use super::stage::Owner;
use super::{Mode, Parameter, Slab, SlabBackward};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use candle_core::Tensor;
use candle_nn::ops::sigmoid as plain_sigmoid;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recurrence {
    /// TensorFlow's, whose reset gate acts before the product. The input has the parts reset, update and candidate.
    Gru,
    /// The input has the parts input, forget, output and candidate. The state is the memory and then the output.
    Lstm,
}

/// What is added to a GRU's gates and to an LSTM's forget gate, so that a state starts by being kept.
const GRU_BIAS: f32 = 1.;
const FORGET_BIAS: f32 = 2.5;

#[derive(Clone)]
pub struct Cell {
    kind: Recurrence,
    size: usize,
    /// From the state to the gates, and for a GRU to the candidate.
    pub weights: Vec<Arc<Parameter>>,
}

/// `out += left * weights`, where `left` has rows that are `stride` apart.
fn add_product(out: &mut [f32], (left, stride): (&[f32], usize), weights: &Parameter) {
    let (values, [inner, columns]) = (weights.values(), [weights.shape[0], weights.shape[1]]);
    let (left, right) = (Matrix::new(left, stride), Matrix::new(&values.numbers, columns));
    Product::run_all([Product { out, left, right, columns, inner, accumulates: true }]);
}

/// The backward pass of `add_product`. It writes `dx`.
fn product_back(dy: &[f32], (x, stride): (&[f32], usize), weights: &Parameter, learns: bool, dx: &mut [f32]) {
    let (values, [inputs, outputs]) = (weights.values(), [weights.shape[0], weights.shape[1]]);
    let (by_output, mut gradient) = (Matrix::new(dy, outputs), learns.then(|| weights.gradient_of(&[0])));
    let right = Matrix::new(values.transposed(outputs), inputs);
    let of_inputs = Product { out: dx, left: by_output, right, columns: inputs, inner: outputs, accumulates: false };
    let (left, inner) = (Matrix::new(x, stride).transposed(), dy.len() / outputs);
    let of_weights = gradient.as_mut().map(|own| Product {
        out: &mut own.numbers,
        left,
        right: by_output,
        columns: outputs,
        inner,
        accumulates: true,
    });
    Product::run_all(std::iter::once(of_inputs).chain(of_weights));
}

/// Runs `row` on each row number, compiled for the processor's widest vectors.
#[inline(always)]
fn each_row(rows: usize, row: impl FnMut(usize)) {
    vectorised(
        #[inline(always)]
        || (0..rows).for_each(row),
    );
}

impl Cell {
    pub fn new(kind: Recurrence, size: usize, number: usize, owner: Owner) -> Result<Cell> {
        let parts: &[(&str, usize)] =
            if kind == Recurrence::Gru { &[("gates", 2), ("candidate", 1)] } else { &[("gates", 4)] };
        let make = |&(part, count): &(&str, usize)| {
            let start = |random: Stream, at| (2. * random.uniform(at) - 1.) * (6. / ((1 + count) * size) as f64).sqrt();
            owner.parameters.dense(&owner.name(number, part), owner.network, &[size, count * size], start)
        };
        Ok(Cell { kind, size, weights: parts.iter().map(make).collect::<Result<_>>()? })
    }

    /// The widths of the input and of the state.
    fn widths(&self) -> [usize; 2] {
        if self.kind == Recurrence::Gru { [3 * self.size, self.size] } else { [4 * self.size, 2 * self.size] }
    }

    fn check(&self, shapes: &[&[usize]]) -> Result<()> {
        let [input, state] = self.widths();
        if !(1..=2).contains(&shapes.len())
            || shapes.iter().zip([input, state]).any(|(shape, width)| **shape != [width])
        {
            let hint = format!("it takes an input of {input} numbers, and then a state of {state} unless that is zero");
            return Err(fault(format!("a cell is given tensors of the shapes {shapes:?}"), hint));
        }
        Ok(())
    }

    /// In ordinary candle operations.
    pub fn plain(&self, inputs: &[Tensor], mode: Mode) -> Result<Tensor> {
        self.check(&inputs.iter().map(|input| &input.dims()[1..]).collect::<Vec<_>>())?;
        let device = mode.kernels.device()?;
        let inputs = inputs.iter().map(|own| own.to_device(device)).collect::<Result<Vec<_>, _>>()?;
        let (x, size) = (&inputs[0], self.size);
        let state =
            inputs.get(1).map_or_else(|| x.narrow(1, 0, self.widths()[1])?.zeros_like(), |state| Ok(state.clone()))?;
        let part = |all: &Tensor, at: usize| all.narrow(1, at * size, size)?.contiguous();
        let times = |left: &Tensor, at: usize| {
            Ok::<_, crate::diagnostic::Fault>(
                left.matmul(&self.weights[at].on(device, mode.trains(&self.weights[at].group))?)?,
            )
        };
        if self.kind == Recurrence::Gru {
            let gates = plain_sigmoid(&((x.narrow(1, 0, 2 * size)? + times(&state, 0)?)? + f64::from(GRU_BIAS))?)?;
            let candidate = (part(x, 2)? + times(&(part(&gates, 0)? * &state)?, 1)?)?.tanh()?;
            return Ok((&candidate + (part(&gates, 1)? * (state - &candidate)?)?)?);
        }
        let all = (x + times(&part(&state, 1)?, 0)?)?;
        let kept = (plain_sigmoid(&(part(&all, 1)? + f64::from(FORGET_BIAS))?)? * part(&state, 0)?)?;
        let memory = (kept + (plain_sigmoid(&part(&all, 0)?)? * part(&all, 3)?.tanh()?)?)?;
        let output = (plain_sigmoid(&part(&all, 2)?)? * memory.tanh()?)?;
        Ok(Tensor::cat(&[memory, output], 1)?)
    }

    pub fn fused(&self, mut inputs: Vec<Slab>, mode: Mode) -> Result<(Slab, Option<SlabBackward>)> {
        self.check(&inputs.iter().map(|input| &input.shape[..]).collect::<Vec<_>>())?;
        let (learns, has_state) = (mode.trains(&self.weights[0].group), inputs.len() > 1);
        let is_tracked = learns && has_state || inputs.iter().any(|input| input.is_tracked);
        let (x, width) = (inputs.remove(0).numbers, self.widths()[1]);
        let state =
            inputs.pop().map_or_else(|| Buffer::zeroed(x.len() / self.widths()[0] * width), |state| state.numbers);
        let step = Step { cell: self.clone(), rows: state.len() / width, has_state, learns, state };
        let (numbers, backward) = if self.kind == Recurrence::Gru { step.gru(x) } else { step.lstm(x) };
        Ok((Slab { numbers, shape: vec![width], is_tracked }, is_tracked.then_some(backward)))
    }
}

struct Step {
    cell: Cell,
    rows: usize,
    /// Without one, the state is zero and its products are skipped.
    has_state: bool,
    learns: bool,
    state: Buffer,
}

impl Step {
    fn gru(self, x: Buffer) -> (Buffer, SlabBackward) {
        let Step { cell: Cell { size, weights, .. }, rows, has_state, learns, state } = self;
        let [mut gates, mut candidate, mut reset, mut y] = [2, 1, 1, 1].map(|parts| Buffer::dirty(rows * parts * size));
        for row in 0..rows {
            gates[row * 2 * size..][..2 * size].copy_from_slice(&x[row * 3 * size..][..2 * size]);
            candidate[row * size..][..size].copy_from_slice(&x[(row * 3 + 2) * size..][..size]);
        }
        has_state.then(|| add_product(&mut gates, (&state, size), &weights[0]));
        vectorised(
            #[inline(always)]
            || {
                gates.iter_mut().for_each(
                    #[inline(always)]
                    |gate| *gate = sigmoid(*gate + GRU_BIAS),
                )
            },
        );
        each_row(
            rows,
            #[inline(always)]
            |row| {
                let (out, r, s) =
                    (&mut reset[row * size..][..size], &gates[row * 2 * size..][..size], &state[row * size..][..size]);
                (0..size).for_each(|at| out[at] = r[at] * s[at]);
            },
        );
        has_state.then(|| add_product(&mut candidate, (&reset, size), &weights[1]));
        vectorised(
            #[inline(always)]
            || {
                candidate.iter_mut().for_each(
                    #[inline(always)]
                    |own| *own = tanh(*own),
                )
            },
        );
        each_row(
            rows,
            #[inline(always)]
            |row| {
                let [s, c] = [&state, &candidate].map(|all| &all[row * size..][..size]);
                let (y, z) = (&mut y[row * size..][..size], &gates[(row * 2 + 1) * size..][..size]);
                (0..size).for_each(|at| y[at] = c[at] + z[at] * (s[at] - c[at]));
            },
        );
        let backward = move |_: &[f32], dy: Buffer| {
            let (mut dx, mut d_gates, mut d_candidate, mut ds) =
                (x, Buffer::dirty(gates.len()), Buffer::dirty(dy.len()), Buffer::zeroed(dy.len()));
            each_row(
                rows,
                #[inline(always)]
                |row| {
                    let [c, dy] = [&candidate, &dy].map(|all| &all[row * size..][..size]);
                    let (out, z) = (&mut d_candidate[row * size..][..size], &gates[(row * 2 + 1) * size..][..size]);
                    (0..size).for_each(|at| out[at] = dy[at] * (1. - z[at]) * (1. - c[at] * c[at]));
                },
            );
            has_state.then(|| product_back(&d_candidate, (&reset, size), &weights[1], learns, &mut ds));
            each_row(
                rows,
                #[inline(always)]
                |row| {
                    let [s, c, dy] = [&state, &candidate, &dy].map(|all| &all[row * size..][..size]);
                    let ((r, z), (dr, dz)) = (
                        gates[row * 2 * size..][..2 * size].split_at(size),
                        d_gates[row * 2 * size..][..2 * size].split_at_mut(size),
                    );
                    let ds = &mut ds[row * size..][..size];
                    (0..size).for_each(|at| dr[at] = ds[at] * s[at] * r[at] * (1. - r[at]));
                    (0..size).for_each(|at| dz[at] = dy[at] * (s[at] - c[at]) * z[at] * (1. - z[at]));
                    (0..size).for_each(|at| ds[at] = ds[at] * r[at] + dy[at] * z[at]);
                    dx[row * 3 * size..][..2 * size].copy_from_slice(&d_gates[row * 2 * size..][..2 * size]);
                    dx[(row * 3 + 2) * size..][..size].copy_from_slice(&d_candidate[row * size..][..size]);
                },
            );
            if has_state {
                product_back(&d_gates, (&state, size), &weights[0], learns, &mut d_candidate);
                vectorised(
                    #[inline(always)]
                    || super::kernels::add_to(&mut ds, &d_candidate),
                );
            }
            vec![dx, ds]
        };
        (y, Box::new(backward))
    }

    fn lstm(self, mut gates: Buffer) -> (Buffer, SlabBackward) {
        let Step { cell: Cell { size, weights, .. }, rows, has_state, learns, state } = self;
        let parts = move |all: &[f32], row: usize| -> [std::ops::Range<usize>; 4] {
            debug_assert_eq!(all.len(), rows * 4 * size);
            [0, 1, 2, 3].map(|part| (row * 4 + part) * size..(row * 4 + part + 1) * size)
        };
        has_state.then(|| add_product(&mut gates, (&state[size..], 2 * size), &weights[0]));
        let mut y = Buffer::dirty(state.len());
        each_row(
            rows,
            #[inline(always)]
            |row| {
                let ranges = parts(&gates, row);
                for (range, bias) in ranges[..3].iter().zip([0., FORGET_BIAS, 0.]) {
                    gates[range.clone()].iter_mut().for_each(
                        #[inline(always)]
                        |gate| *gate = sigmoid(*gate + bias),
                    );
                }
                gates[ranges[3].clone()].iter_mut().for_each(
                    #[inline(always)]
                    |own| *own = tanh(*own),
                );
                let ([i, f, o, u], before) =
                    (ranges.map(|range| &gates[range][..size]), &state[row * 2 * size..][..size]);
                let (c, h) = y[row * 2 * size..][..2 * size].split_at_mut(size);
                (0..size).for_each(|at| c[at] = f[at] * before[at] + i[at] * u[at]);
                (0..size).for_each(
                    #[inline(always)]
                    |at| h[at] = o[at] * tanh(c[at]),
                );
            },
        );
        let backward = move |y: &[f32], mut ds: Buffer| {
            let mut dx = Buffer::dirty(gates.len());
            each_row(
                rows,
                #[inline(always)]
                |row| {
                    let ([i, f, o, u], [before, c]) = (
                        parts(&gates, row).map(|range| &gates[range][..size]),
                        [&state[..], y].map(|all| &all[row * 2 * size..][..size]),
                    );
                    let ((dc, dh), (front, back)) = (
                        ds[row * 2 * size..][..2 * size].split_at_mut(size),
                        dx[row * 4 * size..][..4 * size].split_at_mut(2 * size),
                    );
                    let ((di, df), (d_o, du)) = (front.split_at_mut(size), back.split_at_mut(size));
                    for at in 0..size {
                        let squashed = tanh(c[at]);
                        d_o[at] = dh[at] * squashed * o[at] * (1. - o[at]);
                        dc[at] += dh[at] * o[at] * (1. - squashed * squashed);
                    }
                    (0..size).for_each(|at| di[at] = dc[at] * u[at] * i[at] * (1. - i[at]));
                    (0..size).for_each(|at| df[at] = dc[at] * before[at] * f[at] * (1. - f[at]));
                    (0..size).for_each(|at| du[at] = dc[at] * i[at] * (1. - u[at] * u[at]));
                    (0..size).for_each(|at| dc[at] *= f[at]);
                },
            );
            if has_state {
                let mut dh = Buffer::dirty(rows * size);
                product_back(&dx, (&state[size..], 2 * size), &weights[0], learns, &mut dh);
                ds.chunks_mut(2 * size).zip(dh.chunks(size)).for_each(|(row, own)| row[size..].copy_from_slice(own));
            }
            vec![dx, ds]
        };
        (y, Box::new(backward))
    }
}
