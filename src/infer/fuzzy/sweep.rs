//! Computes an expression over all combinations of some axes, a chunk at a time. The backward pass
//! computes each chunk again, so memory never grows with the combinations.

use super::primitive::{finite, specialised};
use super::value::{Expression, Node};
use super::{Axis, Degree, Fold, Offsets, Operand, Operation, Value};
use crate::limits::deeper;
use crate::tensor::kernels::{add_to, vectorised};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

const CHUNK: usize = 512;

/// `factor * row + offset`, for a row of the scratch. Row 0 is zeros.
#[derive(Clone, Copy)]
struct Slot {
    row: usize,
    factor: f64,
    offset: f64,
}

enum Step {
    /// The offsets are by position among the sweep's axes.
    Read {
        table: usize,
        start: usize,
        offsets: SmallVec<[Offsets; 3]>,
    },
    Apply(Operation, [Slot; 2]),
}

pub struct Sweep {
    sizes: SmallVec<[usize; 3]>,
    /// Step `n` fills row `n + 1`.
    steps: Vec<Step>,
    /// For each row, whether it depends on anything that learns.
    learns: Vec<bool>,
    result: Slot,
}

fn chunks(whole: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(CHUNK).map(move |start| start..whole.end.min(start + CHUNK))
}

impl Sweep {
    /// `place` may restate an operand in terms of `axes`, and says whether it learns.
    pub fn new(value: &Value, axes: &[Axis], place: &impl Fn(&Operand) -> (Operand, bool)) -> Sweep {
        let mut axes: Vec<Axis> = axes.iter().copied().filter(|axis| axis.len != 1).collect();
        axes.extend(axes.is_empty().then_some(Axis { id: u32::MAX, len: 1 }));
        let (sizes, result) = (axes.iter().map(|axis| axis.len).collect(), Slot { row: 0, factor: 0., offset: 0. });
        let mut sweep = Sweep { sizes, steps: Vec::new(), learns: vec![false], result };
        sweep.result = sweep.slot(value, &axes, place, &mut HashMap::new());
        sweep
    }

    fn slot(
        &mut self,
        value: &Value,
        axes: &[Axis],
        place: &impl Fn(&Operand) -> (Operand, bool),
        rows: &mut HashMap<*const Node, usize>,
    ) -> Slot {
        let slot = |row| Slot { row, factor: value.factor, offset: value.offset };
        let Some(node) = &value.node else { return slot(0) };
        if let Some(&row) = rows.get(&Arc::as_ptr(node)) {
            return slot(row);
        }
        let (step, learns) = match &node.expression {
            Expression::Applied(operation, inputs) => {
                let slots = deeper(|| inputs.each_ref().map(|input| self.slot(input, axes, place, rows)));
                (Step::Apply(*operation, slots), slots.iter().any(|input| self.learns[input.row]))
            }
            Expression::Cells(operand) => {
                let (Operand { table, start, offsets }, learns) = place(operand);
                let along = |axis| {
                    offsets.iter().find(|entry| entry.0 == axis).map_or(Offsets::Stride(0), |entry| entry.1.clone())
                };
                (Step::Read { table: table.0, start, offsets: axes.iter().copied().map(along).collect() }, learns)
            }
        };
        self.steps.push(step);
        self.learns.push(learns);
        slot(*rows.entry(Arc::as_ptr(node)).or_insert(self.steps.len()))
    }

    pub fn len(&self) -> usize {
        self.sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
    }

    /// The operations on one number that a forward pass takes.
    pub fn cost(&self) -> usize {
        self.len() * (self.steps.len() + 1)
    }

    /// The tables that it reads, with repeats.
    pub fn tables(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|step| if let Step::Read { table, .. } = step { Some(*table) } else { None })
    }

    /// The tables that it passes a gradient to, with repeats.
    pub fn learning_tables(&self) -> impl Iterator<Item = usize> {
        let learning = self.steps.iter().zip(&self.learns[1..]).filter(|(_, learns)| **learns);
        learning.filter_map(|(step, _)| if let Step::Read { table, .. } = step { Some(*table) } else { None })
    }

    /// Each stretch of a chunk along the last axis: its place in the chunk, its first cell, and its rows of that axis.
    #[inline(always)]
    fn stretches(
        &self,
        chunk: Range<usize>,
        start: usize,
        offsets: &[Offsets],
    ) -> impl Iterator<Item = (Range<usize>, usize, Range<usize>)> {
        let (last, inner) = (self.sizes.len() - 1, self.sizes[self.sizes.len() - 1]);
        (chunk.start / inner..chunk.end.div_ceil(inner)).map(move |line| {
            let (mut rest, mut first) = (line, start);
            for (offsets, size) in offsets[..last].iter().zip(&self.sizes).rev() {
                first += offsets.at(rest % size);
                rest /= size;
            }
            let (from, to) = (chunk.start.max(line * inner), chunk.end.min((line + 1) * inner));
            (from - chunk.start..to - chunk.start, first, from - line * inner..to - line * inner)
        })
    }

    /// Fills the scratch, and last its final row with the result.
    #[inline(always)]
    fn compute<T: Degree>(&self, tables: &[Vec<T>], chunk: Range<usize>, scratch: &mut [T]) {
        let (width, len) = (scratch.len() / (self.steps.len() + 2), chunk.len());
        for (at, step) in self.steps.iter().enumerate() {
            let (earlier, out) = scratch.split_at_mut((at + 1) * width);
            match *step {
                Step::Read { table, start, ref offsets } => {
                    for (place, first, rows) in self.stretches(chunk.clone(), start, offsets) {
                        gather(&mut out[place], &tables[table][first..], &offsets[offsets.len() - 1], rows);
                    }
                }
                Step::Apply(operation, slots) => {
                    let ([x, y], out) = (slots.map(|slot| Reader::new(earlier, slot, width, len)), &mut out[..len]);
                    specialised!(operation, |known| {
                        for (at, out) in out.iter_mut().enumerate() {
                            *out = known.at(x.at(at), y.at(at))[0];
                        }
                    });
                }
            }
        }
        let (earlier, out) = scratch.split_at_mut((self.steps.len() + 1) * width);
        let result = Reader::new(earlier, self.result, width, len);
        out[..len].iter_mut().enumerate().for_each(|(at, out)| *out = result.at(at));
    }

    fn scratch<T: Degree>(&self, positions: &Range<usize>) -> (Vec<T>, usize) {
        let width = positions.len().min(CHUNK);
        (vec![T::zero(); (self.steps.len() + 2) * width], width)
    }

    /// Gives `visit` each chunk of these positions, with its values. It must be `#[inline(always)]`.
    #[inline(always)]
    pub fn forward<T: Degree>(
        &self,
        tables: &[Vec<T>],
        positions: Range<usize>,
        mut visit: impl FnMut(Range<usize>, &[T]),
    ) {
        let (mut scratch, width) = self.scratch(&positions);
        vectorised(
            #[inline(always)]
            || {
                for chunk in chunks(positions) {
                    self.compute(tables, chunk.clone(), &mut scratch);
                    visit(chunk.clone(), &scratch[(self.steps.len() + 1) * width..][..chunk.len()]);
                }
            },
        )
    }

    /// Adds to the tables' gradients. `seed` turns a chunk's values into the gradients by them.
    #[inline(always)]
    pub fn backward<T: Degree>(
        &self,
        tables: &[Vec<T>],
        gradients: &mut [Vec<T>],
        positions: Range<usize>,
        seed: impl Fn(Range<usize>, &mut [T]),
    ) {
        let ((mut scratch, width), (mut slopes, _)) = (self.scratch(&positions), self.scratch::<T>(&positions));
        vectorised(
            #[inline(always)]
            || {
                for chunk in chunks(positions) {
                    self.compute(tables, chunk.clone(), &mut scratch);
                    let (values, result) = scratch.split_at_mut((self.steps.len() + 1) * width);
                    seed(chunk.clone(), &mut result[..chunk.len()]);
                    slopes.fill(T::zero());
                    let (factor, of_result) = (T::of(self.result.factor), &mut slopes[self.result.row * width..]);
                    of_result.iter_mut().zip(&result[..chunk.len()]).for_each(|(slope, &seed)| *slope = factor * seed);
                    self.unwind(chunk, values, &mut slopes, gradients);
                }
            },
        )
    }

    #[inline(always)]
    fn unwind<T: Degree>(&self, chunk: Range<usize>, values: &[T], slopes: &mut [T], gradients: &mut [Vec<T>]) {
        let (width, len) = (values.len() / (self.steps.len() + 1), chunk.len());
        for (at, step) in self.steps.iter().enumerate().rev().filter(|(at, _)| self.learns[at + 1]) {
            let (earlier, own) = slopes.split_at_mut((at + 1) * width);
            match *step {
                Step::Read { table, start, ref offsets } => {
                    for (place, first, rows) in self.stretches(chunk.clone(), start, offsets) {
                        scatter(&own[place], &mut gradients[table][first..], &offsets[offsets.len() - 1], rows);
                    }
                }
                Step::Apply(operation, slots) => {
                    let ([x, y], own) = (slots.map(|slot| Reader::new(values, slot, width, len)), &own[..len]);
                    for side in (0..2).filter(|&side| self.learns[slots[side].row]) {
                        let (sums, factor) =
                            (&mut earlier[slots[side].row * width..][..len], T::of(slots[side].factor));
                        specialised!(operation, |known| {
                            for (at, sum) in sums.iter_mut().enumerate() {
                                let [_, by_x, by_y] = known.at(x.at(at), y.at(at));
                                *sum += finite(own[at] * factor * if side == 0 { by_x } else { by_y });
                            }
                        });
                    }
                }
            }
        }
    }
}

struct Reader<'a, T>(&'a [T], T, T);

impl<'a, T: Degree> Reader<'a, T> {
    #[inline(always)]
    fn new(scratch: &'a [T], slot: Slot, width: usize, len: usize) -> Self {
        Reader(&scratch[slot.row * width..][..len], T::of(slot.factor), T::of(slot.offset))
    }

    #[inline(always)]
    fn at(&self, at: usize) -> T {
        self.0[at] * self.1 + self.2
    }
}

#[inline(always)]
fn gather<T: Degree>(out: &mut [T], cells: &[T], offsets: &Offsets, rows: Range<usize>) {
    match *offsets {
        Offsets::Stride(0) => out.fill(cells[0]),
        Offsets::Stride(1) => out.copy_from_slice(&cells[rows]),
        Offsets::Stride(stride) => out.iter_mut().zip(rows).for_each(|(out, row)| *out = cells[row * stride]),
        Offsets::Listed(ref listed) => {
            out.iter_mut().zip(&listed[rows]).for_each(|(out, &at)| *out = cells[at as usize])
        }
    }
}

#[inline(always)]
fn scatter<T: Degree>(slopes: &[T], cells: &mut [T], offsets: &Offsets, rows: Range<usize>) {
    match *offsets {
        Offsets::Stride(0) => cells[0] += T::of(Fold::Sum.of(slopes).0),
        Offsets::Stride(1) => add_to(&mut cells[rows], slopes),
        Offsets::Stride(stride) => slopes.iter().zip(rows).for_each(|(&slope, row)| cells[row * stride] += slope),
        Offsets::Listed(ref listed) => {
            slopes.iter().zip(&listed[rows]).for_each(|(&slope, &at)| cells[at as usize] += slope)
        }
    }
}
