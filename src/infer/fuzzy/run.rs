//! Runs a machine forward and backward. The steps of one level read none of each other's tables, so threads share them.

use super::fold::{Partial, Segments};
use super::machine::{Step, combinations};
use super::sweep::Sweep;
use super::{Axis, Degree, Fold, Machine, Table, Value};
use crate::tensor::kernels::{Matrix, Product, add_to};
use crate::tensor::parallel;
use std::ops::Range;

/// Less work than this, in operations on one number, is not worth a thread.
const WORTH_SHARING: usize = 1 << 16;
/// The most parts that a sweep, or a level's backward pass, is cut into.
const SHARES: usize = 8;

/// The numbers of one run.
#[derive(Default)]
pub struct State<T> {
    values: Vec<Vec<T>>,
    /// Empty for a table that does not learn.
    gradients: Vec<Vec<T>>,
    /// For a table of extremes, how many values reach each.
    ties: Vec<Vec<T>>,
    /// The gradients of each part of a backward pass, kept for their memory.
    parts: Vec<Vec<Vec<T>>>,
}

/// A share of a sweep, with where its results go.
enum Job<'a, T> {
    /// From this segment on.
    Fold(&'a Sweep, Range<usize>, (Fold, &'a Segments), usize, Vec<Partial>),
    Tabulate(&'a Sweep, Range<usize>, &'a mut [T]),
}

fn shares(sweep: &Sweep) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
    let len = sweep.len();
    let size = len.div_ceil((sweep.cost() / WORTH_SHARING).clamp(1, SHARES)).max(1);
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

impl<T: Degree> Job<'_, T> {
    fn run(&mut self, values: &[Vec<T>]) {
        match self {
            Job::Tabulate(sweep, share, out) => {
                let start = share.start;
                sweep.forward(values, share.clone(), |chunk, found| {
                    out[chunk.start - start..][..found.len()].copy_from_slice(found)
                });
            }
            Job::Fold(sweep, share, (fold, segments), first, partials) => sweep.forward(
                values,
                share.clone(),
                #[inline(always)]
                |chunk, found| {
                    for (at, part) in segments.within(chunk) {
                        partials[at - *first] = fold.merged(partials[at - *first], fold.of(&found[part]));
                    }
                },
            ),
        }
    }
}

impl Step {
    fn sweep(&self) -> Option<&Sweep> {
        if let Step::Fold(sweep, ..) | Step::Tabulate(sweep) = self { Some(sweep) } else { None }
    }
}

impl<T: Degree> State<T> {
    pub fn values_mut(&mut self, table: Table) -> &mut [T] {
        &mut self.values[table.0]
    }

    pub fn gradient(&self, table: Table) -> &[T] {
        &self.gradients[table.0]
    }

    fn forward(&mut self, level: &[(Table, Step)]) {
        let mut outs: Vec<Vec<T>> = level.iter().map(|(table, _)| std::mem::take(&mut self.values[table.0])).collect();
        let (values, mut jobs) = (&self.values, Vec::new());
        for ((_, step), out) in level.iter().zip(&mut outs) {
            match *step {
                Step::Fold(ref sweep, fold, ref segments) => jobs.extend(shares(sweep).map(|share| {
                    let (first, last) = (segments.holding(share.start), segments.holding(share.end - 1));
                    Job::Fold(sweep, share, (fold, segments), first, vec![fold.start(); last + 1 - first])
                })),
                Step::Tabulate(ref sweep) => {
                    let outs = out.chunks_mut(shares(sweep).next().map_or(1, |first| first.len()));
                    jobs.extend(shares(sweep).zip(outs).map(|(share, out)| Job::Tabulate(sweep, share, out)));
                }
                Step::Product([left, right], [_, inner, columns]) => {
                    let (left, right) = (Matrix::new(&values[left.0], inner), Matrix::new(&values[right.0], columns));
                    Product::run_all([Product { out, left, right, columns, inner, accumulates: false }]);
                }
            }
        }
        let cost: usize = level.iter().filter_map(|(_, step)| step.sweep()).map(Sweep::cost).sum();
        let together = jobs.len().div_ceil((cost / WORTH_SHARING).max(1)).max(1);
        parallel::for_each(jobs.chunks_mut(together), |jobs| jobs.iter_mut().for_each(|job| job.run(values)));
        let folded = jobs
            .into_iter()
            .filter_map(|job| if let Job::Fold(.., first, partials) = job { Some((first, partials)) } else { None });
        let mut folded = folded.collect::<Vec<_>>().into_iter();
        for ((table, step), mut out) in level.iter().zip(outs) {
            if let Step::Fold(ref sweep, fold, ref segments) = *step {
                let mut all = vec![fold.start(); out.len()];
                for (first, partials) in folded.by_ref().take(shares(sweep).len()) {
                    all[first..].iter_mut().zip(partials).for_each(|(all, one)| *all = fold.merged(*all, one));
                }
                for (at, (out, &(value, _))) in out.iter_mut().zip(&all).enumerate() {
                    let size = segments.size(at) as f64;
                    *out = T::of(if size == 0. {
                        1.
                    } else if fold == Fold::Mean {
                        value / size
                    } else {
                        value
                    });
                }
                if matches!(fold, Fold::Min | Fold::Max) {
                    self.ties[table.0] = all.iter().map(|partial| T::of(partial.1)).collect();
                }
            }
            self.values[table.0] = out;
        }
    }

    fn unwind_product(&mut self, table: Table, tables: [Table; 2], [rows, inner, columns]: [usize; 3]) {
        let [mut of_left, mut of_right] = tables.map(|table| std::mem::take(&mut self.gradients[table.0]));
        let (left, right) =
            (Matrix::new(&self.values[tables[0].0], inner), Matrix::new(&self.values[tables[1].0], columns));
        let (slopes, accumulates) = (Matrix::new(&self.gradients[table.0], columns), true);
        let products = [
            Product {
                out: &mut of_left,
                left: slopes,
                right: right.transposed(),
                columns: inner,
                inner: columns,
                accumulates,
            },
            Product { out: &mut of_right, left: left.transposed(), right: slopes, columns, inner: rows, accumulates },
        ];
        Product::run_all(products.into_iter().filter(|product| !product.out.is_empty()));
        [self.gradients[tables[0].0], self.gradients[tables[1].0]] = [of_left, of_right];
    }

    /// `own` is the gradient of the step's table.
    fn unwind_share(&self, (table, step): &(Table, Step), own: &[T], share: Range<usize>, gradients: &mut [Vec<T>]) {
        let (results, ties) = (&self.values[table.0], &self.ties[table.0]);
        match *step {
            Step::Tabulate(ref sweep) => {
                sweep.backward(&self.values, gradients, share, |chunk, seeds| seeds.copy_from_slice(&own[chunk]))
            }
            Step::Fold(ref sweep, fold, ref segments) => sweep.backward(
                &self.values,
                gradients,
                share,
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
            Step::Product(..) => {}
        }
    }

    /// Each part but the first needs gradients of its own, so there are only as many as the work repays.
    fn backward(&mut self, level: &[(Table, Step)]) {
        let mut sweeps = Vec::new();
        for step in level {
            match step.1 {
                _ if self.gradients[step.0.0].is_empty() => {}
                Step::Product(tables, sizes) => self.unwind_product(step.0, tables, sizes),
                Step::Fold(ref sweep, ..) | Step::Tabulate(ref sweep) => {
                    sweeps.push((step, sweep, std::mem::take(&mut self.gradients[step.0.0])))
                }
            }
        }
        let mut read: Vec<usize> = sweeps.iter().flat_map(|(_, sweep, _)| sweep.learning_tables()).collect();
        read.sort_unstable();
        read.dedup();
        let (cost, cells) = (
            sweeps.iter().map(|each| each.1.cost()).sum::<usize>(),
            read.iter().map(|&at| self.values[at].len()).sum::<usize>(),
        );
        let count = 1 << (cost / WORTH_SHARING.max(cells + self.values.len())).clamp(1, SHARES).ilog2();
        let mut parts = std::mem::take(&mut self.parts);
        parts.resize_with(parts.len().max(count), Vec::new);
        std::mem::swap(&mut parts[0], &mut self.gradients);
        parallel::for_each(parts[..count].iter_mut().enumerate(), |(number, gradients)| {
            gradients.resize(self.values.len(), Vec::new());
            for &at in read.iter().filter(|_| number > 0) {
                gradients[at].clear();
                gradients[at].resize(self.values[at].len(), T::zero());
            }
            let (mine, mut before) =
                ([number, number + 1].map(|at| (cost as u128 * at as u128 / count as u128) as usize), 0);
            for (step, sweep, own) in &sweeps {
                let [from, to] =
                    mine.map(|end| end.saturating_sub(before).min(sweep.cost()) / (sweep.cost() / sweep.len()));
                before += sweep.cost();
                if from < to {
                    self.unwind_share(step, own, from..to, gradients);
                }
            }
        });
        std::mem::swap(&mut parts[0], &mut self.gradients);
        for (own, &at) in parts[1..count].iter().flat_map(|own| std::iter::repeat(own).zip(&read)) {
            add_to(&mut self.gradients[at], &own[at]);
        }
        sweeps.into_iter().for_each(|(step, _, own)| self.gradients[step.0.0] = own);
        self.parts = parts;
    }
}

impl Machine {
    pub fn state<T: Degree>(&self) -> State<T> {
        let mut values: Vec<Vec<T>> = self.tables.iter().map(|table| vec![T::zero(); table.len]).collect();
        for (table, constants) in &self.constants {
            values[table.0].iter_mut().zip(constants).for_each(|(value, &constant)| *value = T::of(constant));
        }
        State {
            gradients: vec![Vec::new(); values.len()],
            ties: vec![Vec::new(); values.len()],
            values,
            parts: Vec::new(),
        }
    }

    pub fn forward<T: Degree>(&self, state: &mut State<T>) {
        self.levels.iter().for_each(|level| state.forward(level));
    }

    /// The gradient of the sum of a table's cells, times `scale`, by every table that learns.
    pub fn backward<T: Degree>(&self, state: &mut State<T>, root: Table, scale: f64) {
        for (at, (gradient, table)) in state.gradients.iter_mut().zip(&self.tables).enumerate() {
            gradient.clear();
            gradient.resize(if table.learns { table.len } else { 0 }, T::zero());
            gradient.iter_mut().take_while(|_| at == root.0).for_each(|seed| *seed = T::of(scale));
        }
        self.levels.iter().rev().for_each(|level| state.backward(level));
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
