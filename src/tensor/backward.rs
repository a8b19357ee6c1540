//! The values of a tensor graph that has run, and their backward pass.

use super::buffer::Buffer;
use super::function::Reduction;
use super::graph::NodeId;
use super::slab::scatter;
use super::{Function, Slab, SlabBackward, from_outside, with_gradient};
use crate::diagnostic::Result;
use candle_core::Tensor;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// The batch of a leaf, whose row is its node.
pub(super) const LEAF: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub batch: u32,
    pub row: u32,
}

/// Those of each node of a batch, end to end.
#[derive(Default)]
pub(super) struct Operands {
    pub places: Vec<Place>,
    ends: Vec<u32>,
}

impl Operands {
    #[inline]
    pub fn push(&mut self, places: &[Place]) {
        places.iter().for_each(|&place| self.places.push(place));
        self.ends.push(self.places.len() as u32);
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn of(&self, row: usize) -> &[Place] {
        &self.places[row.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[row] as usize]
    }

    /// One operand of each node, where all have as many.
    pub fn column(&self, at: usize) -> Vec<Place> {
        self.places[at..].iter().copied().step_by(self.of(0).len()).collect()
    }
}

/// The gradients that candle has found, each with the position of its operand.
pub(super) type Slopes = Arc<Mutex<Vec<(usize, Vec<f32>)>>>;

/// How a batch passes its gradient on.
pub(super) enum Back {
    Rowwise { function: Function, operands: Arc<Operands> },
    Slabs { backward: SlabBackward, columns: Vec<Vec<Place>> },
    Tape { result: Tensor, slopes: Slopes, columns: Vec<Vec<Place>> },
}

pub(super) struct Done {
    pub values: Slab,
    /// Absent if it depends on nothing that learns.
    pub back: Option<Back>,
}

#[derive(Default)]
pub struct Computed {
    pub(super) batches: Vec<Done>,
    /// That of each node.
    pub(super) places: Arc<Vec<Place>>,
}

/// For each batch, its gradient so far, which is empty until something adds to it.
struct Gradients(Vec<Buffer>);

impl Gradients {
    /// `None` for a batch that needs no gradient.
    #[inline]
    fn of(&mut self, batches: &[Done], batch: u32) -> Option<&mut [f32]> {
        let (values, own) = (&batches[batch as usize].values, &mut self.0[batch as usize]);
        if values.is_tracked && own.is_empty() {
            *own = Buffer::zeroed(values.numbers.len());
        }
        values.is_tracked.then_some(own)
    }

    #[inline]
    fn row(&mut self, batches: &[Done], Place { batch, row }: Place) -> Option<&mut [f32]> {
        let width = batches[batch as usize].values.width();
        self.of(batches, batch).map(|all| &mut all[row as usize * width..][..width])
    }

    /// `slopes` has those of each place, end to end.
    fn add(&mut self, batches: &[Done], places: &[Place], mut slopes: &[f32]) {
        for run in places.chunk_by(|a, b| a.batch == b.batch).take_while(|run| run[0].batch != LEAF) {
            let (width, own) = (batches[run[0].batch as usize].values.width(), slopes);
            slopes = &slopes[run.len() * width..];
            if let Some(sums) = self.of(batches, run[0].batch) {
                scatter(sums, width, run.iter().zip(own.chunks_exact(width)).map(|(place, own)| (place.row, own, 1.)));
            }
        }
    }

    /// The backward pass of sums or means whose operands all lie in one batch.
    fn spread(&mut self, batches: &[Done], all: &Operands, dy: &[f32], is_mean: bool) {
        let (width, mut readers) = (dy.len() / all.len(), Vec::with_capacity(all.places.len()));
        for (row, count) in (0..all.len()).map(|row| (row, all.of(row).len())) {
            readers.extend(std::iter::repeat_n((row as u32, if is_mean { (count as f32).recip() } else { 1. }), count));
        }
        let terms = all.places.iter().zip(&readers);
        if let Some(sums) = self.of(batches, all.places[0].batch) {
            scatter(
                sums,
                width,
                terms.map(|(place, &(row, factor))| (place.row, &dy[row as usize * width..][..width], factor)),
            );
        }
    }
}

impl Computed {
    #[inline]
    pub(super) fn row(&self, Place { batch, row }: Place) -> &[f32] {
        let values = &self.batches[batch as usize].values;
        &values.numbers[row as usize * values.width()..][..values.width()]
    }

    #[inline]
    pub(super) fn with_rows(&self, places: &[Place], work: impl FnOnce(&[&[f32]])) {
        match *places {
            [x] => work(&[self.row(x)]),
            [a, b] => work(&[self.row(a), self.row(b)]),
            _ => work(&places.iter().map(|&place| self.row(place)).collect::<SmallVec<[_; 16]>>()),
        }
    }

    /// Whether any of these needs a gradient.
    pub(super) fn tracks_any(&self, places: &[Place]) -> bool {
        places.iter().filter_map(|place| self.batches.get(place.batch as usize)).any(|own| own.values.is_tracked)
    }

    /// One tensor that holds the numbers of all these nodes, and where each node's are in it.
    pub fn flat(self, nodes: &[NodeId]) -> Result<(Tensor, Vec<Range<usize>>)> {
        let (mut starts, mut distinct, mut end) = (vec![usize::MAX; self.places.len()], Vec::new(), 0);
        let range = |&node: &NodeId| {
            let (start, len) = (&mut starts[node as usize], self.row(self.places[node as usize]).len());
            if *start == usize::MAX {
                distinct.push(self.places[node as usize]);
                (*start, end) = (end, end + len);
            }
            *start..*start + len
        };
        let ranges = nodes.iter().map(range).collect();
        Ok((self.joined(distinct)?, ranges))
    }

    /// The numbers at some places, end to end.
    pub(super) fn joined(self, places: Vec<Place>) -> Result<Tensor> {
        let numbers = places.iter().map(|&place| self.row(place)).collect::<Vec<_>>().concat();
        let is_tracked = self.tracks_any(&places);
        let (count, whole) = (numbers.len(), Mutex::new(Some(self)));
        let backward = move |slopes: &[f32]| {
            let computed = whole.lock().unwrap_or_else(PoisonError::into_inner).take();
            computed.map_or(Ok(()), |computed| computed.backward(&places, slopes))
        };
        from_outside(numbers, &[count], is_tracked.then_some(backward))
    }

    fn backward(mut self, places: &[Place], slopes: &[f32]) -> Result<()> {
        let mut gradients = Gradients(self.batches.iter().map(|_| Buffer::default()).collect());
        gradients.add(&self.batches, places, slopes);
        while let (Some(Done { values, back }), Some(mut dy)) = (self.batches.pop(), gradients.0.pop()) {
            match back.filter(|_| !dy.is_empty()) {
                None => {}
                Some(Back::Rowwise {
                    function: Function::Reduce(kind @ (Reduction::Sum | Reduction::Mean)),
                    operands,
                }) if operands.places.iter().all(|own| own.batch == operands.places[0].batch) => {
                    gradients.spread(&self.batches, &operands, &dy, kind == Reduction::Mean)
                }
                Some(Back::Rowwise { function, operands: all }) => {
                    let rows = values.numbers.chunks(values.width()).zip(dy.chunks_mut(values.width()));
                    for ((y, dy), places) in rows.zip((0..all.len()).map(|row| all.of(row))) {
                        self.with_rows(places, |operands| {
                            for (at, &place) in places.iter().enumerate() {
                                let mut pass_on = |dx: &mut [f32]| function.backward_row(operands, at, (y, dy), dx);
                                match gradients.row(&self.batches, place) {
                                    Some(dx) => pass_on(dx),
                                    None => pass_on(&mut Buffer::zeroed(operands[at].len())),
                                }
                            }
                        });
                    }
                }
                Some(Back::Slabs { backward, columns }) => {
                    let all = backward(&values.numbers, dy).into_iter().zip(&columns);
                    all.filter(|each| !each.0.is_empty())
                        .for_each(|(dx, places)| gradients.add(&self.batches, places, &dx));
                }
                Some(Back::Tape { result, slopes, columns }) => {
                    with_gradient(&result, dy.to_vec())?.backward()?;
                    let found = slopes.lock().unwrap_or_else(PoisonError::into_inner);
                    found.iter().for_each(|(at, dx)| gradients.add(&self.batches, &columns[*at], dx));
                }
            }
        }
        Ok(())
    }
}
