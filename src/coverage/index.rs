//! Tables of values, and their indexes.

use super::Value;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// One thread builds an index while others use the rest.
type Place = Arc<OnceLock<Arc<Index>>>;

pub struct Table {
    pub arity: usize,
    pub cells: Vec<Value>,
    /// The values that each column lies within.
    pub ranges: Vec<Range<Value>>,
    indexes: Mutex<HashMap<(u32, u32), Place>>,
}

/// The distinct rows of some columns, in order. The first are the key.
pub struct Index {
    pub columns: SmallVec<[usize; 6]>,
    pub keys: usize,
    cells: Vec<Value>,
    /// Where the rows start for each value of the first key, from `least`.
    starts: Vec<u32>,
    least: Value,
    /// The rows that share a row's key, on average.
    pub fan_out: f64,
}

impl Table {
    pub fn new(arity: usize, cells: Vec<Value>) -> Table {
        let range = |column: usize| {
            let values = || cells.iter().skip(column).step_by(arity);
            values().min().zip(values().max()).map_or(0..0, |(&least, &most)| least..most + 1)
        };
        Table { arity, ranges: (0..arity).map(range).collect(), cells, indexes: Mutex::default() }
    }

    /// `keys` and `kept` are sets of columns, as bits.
    pub fn index(&self, keys: u32, kept: u32) -> Arc<Index> {
        let place =
            self.indexes.lock().unwrap_or_else(PoisonError::into_inner).entry((keys, kept)).or_default().clone();
        place.get_or_init(|| Arc::new(Index::new(self, keys, kept))).clone()
    }
}

impl Index {
    fn new(table: &Table, keys: u32, kept: u32) -> Index {
        let among = |set: u32| (0..table.arity).filter(move |column| set >> column & 1 == 1);
        let mut columns: SmallVec<[usize; 6]> = among(keys).collect();
        columns.sort_by_key(|&column| std::cmp::Reverse(table.ranges[column].len()));
        let keys = columns.len();
        columns.extend(among(kept));
        let Some(&first) = columns.first() else {
            let starts = vec![0, u32::from(!table.cells.is_empty())];
            return Index { columns, keys, cells: Vec::new(), starts, least: 0, fan_out: 0. };
        };
        let (width, least) = (columns.len(), table.ranges[first].start);
        let all: Vec<Value> =
            table.cells.chunks_exact(table.arity).flat_map(|row| columns.iter().map(|&column| row[column])).collect();
        let mut rows: Vec<&[Value]> = all.chunks_exact(width).collect();
        // Facts often come in order already, which this sort sees.
        rows.sort();
        rows.dedup();
        let runs = rows.chunk_by(|a, b| a[..keys] == b[..keys]);
        let fan_out = runs.map(|run| (run.len() as f64).powi(2)).sum::<f64>() / rows.len().max(1) as f64;
        let mut starts = vec![0; if keys == 0 { 2 } else { table.ranges[first].len() + 1 }];
        rows.iter().for_each(|row| starts[if keys == 0 { 1 } else { (row[0] - least) as usize + 1 }] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        Index { cells: rows.concat(), columns, keys, starts, least, fan_out }
    }

    /// The rows whose key is `key(0)`, `key(1)` and so on.
    #[inline]
    pub fn find(&self, key: impl Fn(usize) -> Value) -> Range<usize> {
        let first = if self.keys == 0 { 0 } else { key(0).wrapping_sub(self.least) as usize };
        let Some(&[start, end]) = self.starts.get(first..first + 2) else { return 0..0 };
        let mut rows = start as usize..end as usize;
        for column in 1..self.keys {
            let value = key(column);
            rows.start = self.first_from(rows.clone(), column, value);
            rows.end = if column + 1 == self.columns.len() {
                rows.start + usize::from(rows.start < rows.end && self.cell(rows.start, column) == value)
            } else {
                self.first_from(rows.clone(), column, value + 1)
            };
        }
        rows
    }

    #[inline]
    fn first_from(&self, Range { mut start, mut end }: Range<usize>, column: usize, value: Value) -> usize {
        while start < end {
            let middle = (start + end) / 2;
            if self.cell(middle, column) < value { start = middle + 1 } else { end = middle }
        }
        start
    }

    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> Value {
        self.cells[row * self.columns.len() + column]
    }
}
