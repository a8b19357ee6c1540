//! Tables, and the steps that fill each from earlier ones.

use super::fold::Segments;
use super::sweep::Sweep;
use super::{Axis, Fold, Operand, Table, Value};
use std::sync::Arc;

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

pub(super) enum Step {
    Fold(Sweep, Fold, Segments),
    Tabulate(Sweep),
    /// The matrix product of two tables, with the rows, the inner length and the columns.
    Product([Table; 2], [usize; 3]),
}

/// What is known of a table before a run.
pub(super) struct Facts {
    pub len: usize,
    /// Whether it depends on anything that learns.
    pub learns: bool,
    /// How many levels must run to fill it.
    depth: usize,
}

#[derive(Default)]
pub struct Machine {
    axes: u32,
    pub(super) tables: Vec<Facts>,
    pub(super) constants: Vec<(Table, Vec<f64>)>,
    /// Each step is in the level after the last that it reads from.
    pub(super) levels: Vec<Vec<(Table, Step)>>,
    /// Whether sums of products may become matrix products.
    pub contracts: bool,
    /// The cells of all tables.
    pub cells: usize,
    /// The combinations that a forward pass goes through.
    pub work: usize,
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

impl Machine {
    pub fn axis(&mut self, len: usize) -> Axis {
        self.axes += 1;
        Axis { id: self.axes, len }
    }

    /// A table that the caller fills before each run.
    pub fn table(&mut self, len: usize, learns: bool) -> Table {
        self.tables.push(Facts { len, learns, depth: 0 });
        self.cells = self.cells.saturating_add(len);
        Table(self.tables.len() - 1)
    }

    pub fn resize(&mut self, table: Table, len: usize) {
        self.cells = (self.cells - std::mem::replace(&mut self.tables[table.0].len, len)).saturating_add(len);
    }

    /// A table that starts with these values, of which the caller may replace some before each run.
    pub fn filled(&mut self, values: Vec<f64>, learns: bool) -> Table {
        let table = self.table(values.len(), learns);
        self.constants.push((table, values));
        table
    }

    pub(super) fn sweep(&self, value: &Value, axes: &[Axis], ragged: Option<&Ragged>) -> Sweep {
        let restated = |operand: &Operand| ragged.map_or(operand.clone(), |ragged| ragged.inward(operand.clone()));
        Sweep::new(value, axes, &|operand| (restated(operand), self.tables[operand.table.0].learns))
    }

    fn add(&mut self, len: usize, sweep: Sweep, step: impl FnOnce(Sweep) -> Step) -> Table {
        self.work = self.work.saturating_add(sweep.len());
        let read: Vec<Table> = sweep.tables().map(Table).collect();
        self.push(len, &read, step(sweep))
    }

    fn push(&mut self, len: usize, read: &[Table], step: Step) -> Table {
        let level = read.iter().map(|table| self.tables[table.0].depth).max().unwrap_or(0);
        let table = self.table(len, read.iter().any(|table| self.tables[table.0].learns));
        self.tables[table.0].depth = level + 1;
        self.levels.resize_with(self.levels.len().max(level + 1), Vec::new);
        self.levels[level].push((table, step));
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
        // A multiplication inside a matrix product costs a small part of a step of a sweep.
        self.work = self.work.saturating_add(rows.saturating_mul(inner).saturating_mul(columns) / 64);
        self.push(rows.saturating_mul(columns), &tables, Step::Product(tables, sizes))
    }
}
