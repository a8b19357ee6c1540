//! Tables, and the steps that fill each from earlier ones.

use super::fold::{Partial, Segments};
use super::sweep::Sweep;
use super::{Axis, Degree, Fold, Operand, Table, Value};
use crate::tensor::kernels::{Matrix, Product, add_to};
use crate::tensor::parallel;
use std::ops::Range;
use std::sync::Arc;

/// A sweep is shared between threads in up to eight parts of at least this many combinations.
const SHARE: usize = 1 << 14;

/// An axis whose rows depend on those of other axes.
#[derive(Clone)]
pub struct Ragged {
    pub axis: Axis,
    pub parents: Vec<Axis>,
    /// For each combination of the parents' rows, where its own rows end.
    pub ends: Arc<[u32]>,
}

/// What a quantifier ranges over: every combination of these axes' rows.
#[derive(Clone, Default)]
pub struct Domain {
    pub ragged: Option<Ragged>,
    pub axes: Vec<Axis>,
}

enum Step {
    Fold(Sweep, Fold, Segments),
    Tabulate(Sweep),
    /// The matrix product of two tables, with the rows, the inner length and the columns.
    Product([Table; 2], [usize; 3]),
}

#[derive(Default)]
pub struct Machine {
    axes: u32,
    /// The length of each table, and whether it depends on anything that learns.
    tables: Vec<(usize, bool)>,
    constants: Vec<(Table, Vec<f64>)>,
    steps: Vec<(Table, Step)>,
    /// Whether sums of products may become matrix products.
    pub contracts: bool,
    /// The cells of all tables.
    pub cells: usize,
    /// The combinations that a forward pass goes through.
    pub work: usize,
}

/// The numbers of one run.
#[derive(Default)]
pub struct State<T> {
    values: Vec<Vec<T>>,
    /// Empty for a table that does not learn.
    gradients: Vec<Vec<T>>,
    /// For a table of extremes, how many values reach each.
    ties: Vec<Vec<T>>,
}

pub fn combinations(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |all, axis| all.saturating_mul(axis.len))
}

impl Ragged {
    /// For each of its rows, the row of one parent.
    pub fn rows_of(&self, parent: usize) -> impl Iterator<Item = usize> {
        let (run, len) = (combinations(&self.parents[parent + 1..]), self.parents[parent].len);
        let count = |at: usize| self.ends[at] - at.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.ends.len()).flat_map(move |at| std::iter::repeat_n(at / run % len, count(at) as usize))
    }

    /// The same cells, with the parents' rows reached through this axis.
    fn inward(&self, mut operand: Operand) -> Operand {
        for (parent, axis) in self.parents.iter().enumerate() {
            if let Some(at) = operand.offsets.iter().position(|entry| entry.0 == *axis) {
                let (_, offsets) = operand.offsets.remove(at);
                operand.shift(self.axis, self.rows_of(parent).map(|row| offsets.at(row) as u32).collect());
            }
        }
        operand
    }
}

impl Domain {
    pub fn all_axes(&self) -> Vec<Axis> {
        self.ragged.iter().map(|ragged| ragged.axis).chain(self.axes.iter().copied()).collect()
    }

    pub fn len(&self) -> usize {
        combinations(&self.all_axes())
    }
}

fn shares(len: usize, least: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let size = len.div_ceil((len / least).clamp(1, 8)).max(1);
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

impl Machine {
    pub fn axis(&mut self, len: usize) -> Axis {
        self.axes += 1;
        Axis { id: self.axes, len }
    }

    /// A table that the caller fills before each run.
    pub fn table(&mut self, len: usize, learns: bool) -> Table {
        self.tables.push((len, learns));
        self.cells = self.cells.saturating_add(len);
        Table(self.tables.len() - 1)
    }

    pub fn resize(&mut self, table: Table, len: usize) {
        self.cells = (self.cells - std::mem::replace(&mut self.tables[table.0].0, len)).saturating_add(len);
    }

    /// A table that starts with these values, of which the caller may replace some before each run.
    pub fn filled(&mut self, values: Vec<f64>, learns: bool) -> Table {
        let table = self.table(values.len(), learns);
        self.constants.push((table, values));
        table
    }

    fn sweep(&self, value: &Value, axes: &[Axis], ragged: Option<&Ragged>) -> Sweep {
        let restated = |operand: &Operand| ragged.map_or(operand.clone(), |ragged| ragged.inward(operand.clone()));
        Sweep::new(value, axes, &|operand| (restated(operand), self.tables[operand.table.0].1))
    }

    fn add(&mut self, len: usize, sweep: Sweep, step: impl FnOnce(Sweep) -> Step) -> Table {
        let table = self.table(len, sweep.learns());
        self.work = self.work.saturating_add(sweep.len());
        self.steps.push((table, step(sweep)));
        table
    }

    pub fn tabulate(&mut self, value: &Value, axes: &[Axis]) -> Table {
        self.add(combinations(axes), self.sweep(value, axes, None), Step::Tabulate)
    }

    /// Folds over a domain that is not empty. Where a ragged axis has no rows, the result is 1.
    pub fn fold(&mut self, value: &Value, domain: &Domain, fold: Fold) -> Value {
        let (inner, ragged) = (domain.all_axes(), domain.ragged.as_ref());
        let parents = ragged.map_or(&[][..], |ragged| &ragged.parents);
        let free: Vec<Axis> =
            value.axes().iter().copied().filter(|axis| !inner.contains(axis) && !parents.contains(axis)).collect();
        let segments = Segments {
            ends: ragged.map_or(Arc::from([1]), |ragged| ragged.ends.clone()),
            block: combinations(&domain.axes),
        };
        let (sweep, axes) = (self.sweep(value, &[&free[..], &inner].concat(), ragged), [&free[..], parents].concat());
        Operand::dense(self.add(combinations(&axes), sweep, |sweep| Step::Fold(sweep, fold, segments)), &axes).into()
    }

    pub(super) fn product(&mut self, tables: [Table; 2], sizes @ [rows, inner, columns]: [usize; 3]) -> Table {
        let table = self.table(rows.saturating_mul(columns), tables.iter().any(|table| self.tables[table.0].1));
        // A multiplication inside a matrix product costs a small part of a step of a sweep.
        self.work = self.work.saturating_add(rows.saturating_mul(inner).saturating_mul(columns) / 64);
        self.steps.push((table, Step::Product(tables, sizes)));
        table
    }

    pub fn state<T: Degree>(&self) -> State<T> {
        let mut values: Vec<Vec<T>> = self.tables.iter().map(|&(len, _)| vec![T::zero(); len]).collect();
        for (table, constants) in &self.constants {
            values[table.0].iter_mut().zip(constants).for_each(|(value, &constant)| *value = T::of(constant));
        }
        State { gradients: vec![Vec::new(); values.len()], ties: vec![Vec::new(); values.len()], values }
    }

    pub fn forward<T: Degree>(&self, state: &mut State<T>) {
        for (table, step) in &self.steps {
            let mut out = std::mem::take(&mut state.values[table.0]);
            let values = &state.values;
            match *step {
                Step::Fold(ref sweep, fold, ref segments) => {
                    let partials = folded(sweep, fold, segments, values, out.len());
                    for (at, (out, partial)) in out.iter_mut().zip(&partials).enumerate() {
                        let size = segments.size(at) as f64;
                        *out = T::of(if size == 0. {
                            1.
                        } else if fold == Fold::Mean {
                            partial.0 / size
                        } else {
                            partial.0
                        });
                    }
                    if matches!(fold, Fold::Min | Fold::Max) {
                        state.ties[table.0] = partials.iter().map(|partial| T::of(partial.1)).collect();
                    }
                }
                Step::Tabulate(ref sweep) => {
                    let size = shares(out.len(), SHARE).next().map_or(1, |first| first.len());
                    parallel::for_each(shares(out.len(), SHARE).zip(out.chunks_mut(size)), |(share, out)| {
                        let start = share.start;
                        sweep.forward(values, share, |chunk, found| {
                            out[chunk.start - start..][..found.len()].copy_from_slice(found)
                        });
                    });
                }
                Step::Product([left, right], [_, inner, columns]) => {
                    let (left, right) = (Matrix::new(&values[left.0], inner), Matrix::new(&values[right.0], columns));
                    Product::run_all([Product { out: &mut out, left, right, columns, inner, accumulates: false }]);
                }
            }
            state.values[table.0] = out;
        }
    }

    /// The gradient of the sum of a table's cells, times `scale`, by every table that learns.
    pub fn backward<T: Degree>(&self, state: &mut State<T>, root: Table, scale: f64) {
        let State { values, gradients, ties } = state;
        for (at, (gradient, &(len, learns))) in gradients.iter_mut().zip(&self.tables).enumerate() {
            gradient.clear();
            gradient.resize(if learns { len } else { 0 }, T::of(if at == root.0 { scale } else { 0. }));
        }
        for (table, step) in self.steps.iter().rev().filter(|(table, _)| self.tables[table.0].1) {
            let (own, results, ties) = (std::mem::take(&mut gradients[table.0]), &values[table.0], &ties[table.0]);
            match *step {
                Step::Tabulate(ref sweep) => {
                    unwind(sweep, values, gradients, |chunk, seeds| seeds.copy_from_slice(&own[chunk]))
                }
                Step::Fold(ref sweep, fold, ref segments) => unwind(
                    sweep,
                    values,
                    gradients,
                    #[inline(always)]
                    |chunk, seeds| {
                        for (at, part) in segments.within(chunk) {
                            match fold {
                                Fold::Sum => seeds[part].fill(own[at]),
                                Fold::Mean => seeds[part].fill(own[at] / T::of(segments.size(at) as f64)),
                                Fold::Min | Fold::Max => {
                                    let (extreme, share) = (results[at], own[at] / ties[at]);
                                    seeds[part]
                                        .iter_mut()
                                        .for_each(|seed| *seed = if *seed == extreme { share } else { T::zero() });
                                }
                            }
                        }
                    },
                ),
                Step::Product(tables, [rows, inner, columns]) => {
                    let [mut of_left, mut of_right] = tables.map(|table| std::mem::take(&mut gradients[table.0]));
                    let (left, right) =
                        (Matrix::new(&values[tables[0].0], inner), Matrix::new(&values[tables[1].0], columns));
                    let slopes = Matrix::new(&own, columns);
                    let products = [
                        Product {
                            out: &mut of_left,
                            left: slopes,
                            right: right.transposed(),
                            columns: inner,
                            inner: columns,
                            accumulates: true,
                        },
                        Product {
                            out: &mut of_right,
                            left: left.transposed(),
                            right: slopes,
                            columns,
                            inner: rows,
                            accumulates: true,
                        },
                    ];
                    Product::run_all(products.into_iter().filter(|product| !product.out.is_empty()));
                    [gradients[tables[0].0], gradients[tables[1].0]] = [of_left, of_right];
                }
            }
            gradients[table.0] = own;
        }
    }

    /// Gives `visit` the position and the value of each combination of some axes, after a forward pass.
    pub fn each<T: Degree>(&self, state: &State<T>, value: &Value, axes: &[Axis], mut visit: impl FnMut(usize, f64)) {
        let sweep = self.sweep(value, axes, None);
        sweep.forward(&state.values, 0..sweep.len(), |chunk, values| {
            chunk.zip(values).for_each(|(at, value)| visit(at, value.wide()))
        });
    }

    pub fn all<T: Degree>(&self, state: &State<T>, value: &Value, axes: &[Axis]) -> Vec<f64> {
        let mut all = Vec::with_capacity(combinations(axes));
        self.each(state, value, axes, |_, value| all.push(value));
        all
    }

    /// The value at one combination of some axes, after a forward pass.
    pub fn at<T: Degree>(&self, state: &State<T>, value: &Value, axes: &[Axis], position: usize) -> f64 {
        let mut found = 0.;
        self.sweep(value, axes, None)
            .forward(&state.values, position..position + 1, |_, values| found = values[0].wide());
        found
    }
}

impl<T> State<T> {
    pub fn values_mut(&mut self, table: Table) -> &mut [T] {
        &mut self.values[table.0]
    }

    pub fn gradient(&self, table: Table) -> &[T] {
        &self.gradients[table.0]
    }
}

fn folded<T: Degree>(sweep: &Sweep, fold: Fold, segments: &Segments, values: &[Vec<T>], count: usize) -> Vec<Partial> {
    let own =
        |share: &Range<usize>| vec![fold.start(); segments.holding(share.end - 1) + 1 - segments.holding(share.start)];
    let mut parts: Vec<_> =
        shares(sweep.len(), SHARE).map(|share| (segments.holding(share.start), own(&share), share)).collect();
    parallel::for_each(parts.iter_mut(), |(first, partials, share)| {
        sweep.forward(
            values,
            share.clone(),
            #[inline(always)]
            |chunk, found| {
                for (at, part) in segments.within(chunk) {
                    partials[at - *first] = fold.merged(partials[at - *first], fold.of(&found[part]));
                }
            },
        )
    });
    let mut all = vec![fold.start(); count];
    for (first, partials, _) in parts {
        all[first..].iter_mut().zip(partials).for_each(|(all, one)| *all = fold.merged(*all, one));
    }
    all
}

/// Threads need gradients of their own, which pay only where the combinations far outnumber the cells.
#[inline(always)]
fn unwind<T: Degree>(
    sweep: &Sweep,
    values: &[Vec<T>],
    gradients: &mut [Vec<T>],
    seed: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let cells: usize = sweep.learning_tables().map(|table| values[table].len()).sum();
    let shares = shares(sweep.len(), SHARE.max(4 * cells + values.len()));
    if shares.len() == 1 {
        return sweep.backward(values, gradients, 0..sweep.len(), &seed);
    }
    let mut parts: Vec<_> = shares.map(|share| (share, vec![Vec::new(); values.len()])).collect();
    parallel::for_each(parts.iter_mut(), |(share, own)| {
        sweep.learning_tables().for_each(|table| own[table].resize(values[table].len(), T::zero()));
        sweep.backward(values, own, share.clone(), &seed);
    });
    parts.iter().for_each(|(_, own)| gradients.iter_mut().zip(own).for_each(|(total, own)| add_to(total, own)));
}
