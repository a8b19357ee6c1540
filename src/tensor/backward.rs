//! The values of a tensor graph that has run, and their backward pass.

use super::buffer::Buffer;
use super::graph::NodeId;
use super::kernels::{add_to, vectorised};
use super::{Function, Slab, SlabBackward, from_outside, with_gradient};
use crate::diagnostic::Result;
use candle_core::Tensor;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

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
    pub fn push(&mut self, places: impl Iterator<Item = Place>) {
        self.places.extend(places);
        self.ends.push(self.places.len() as u32);
    }

    #[inline]
    pub fn of(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[row] as usize
    }
}

/// The gradients that candle has found, each with the position of its operand.
pub(super) type Slopes = Arc<Mutex<Vec<(usize, Vec<f32>)>>>;

/// How a batch passes its gradient on. The operands are by node for the first kind, and by position for the others.
pub(super) enum Back {
    Rowwise { function: Function, operands: Operands },
    Slabs { backward: SlabBackward, operands: Vec<Vec<Place>> },
    Tape { result: Tensor, slopes: Slopes, operands: Vec<Vec<Place>> },
}

pub(super) struct Done {
    pub values: Slab,
    /// Absent if it depends on nothing that learns.
    pub back: Option<Back>,
}

pub struct Computed {
    pub(super) batches: Vec<Done>,
    /// That of each node that is not a leaf.
    pub(super) places: Vec<Place>,
}

/// For each batch, its gradient so far, which is empty until something adds to it.
struct Gradients(Vec<Buffer>);

impl Gradients {
    /// `None` for a row that needs no gradient.
    #[inline]
    fn row(&mut self, batches: &[Done], Place { batch, row }: Place) -> Option<&mut [f32]> {
        let (values, own) = (&batches[batch as usize].values, &mut self.0[batch as usize]);
        if values.is_tracked && own.is_empty() {
            *own = Buffer::zeroed(values.numbers.len());
        }
        values.is_tracked.then(|| &mut own[row as usize * values.width()..][..values.width()])
    }

    fn add(&mut self, batches: &[Done], places: &[Place], mut slopes: &[f32]) {
        for &place in places {
            let own;
            (own, slopes) = slopes.split_at(batches[place.batch as usize].values.width());
            self.row(batches, place).into_iter().for_each(|sums| {
                vectorised(
                    #[inline(always)]
                    || add_to(sums, own),
                )
            });
        }
    }
}

impl Computed {
    #[inline]
    pub(super) fn row(&self, Place { batch, row }: Place) -> &[f32] {
        let values = &self.batches[batch as usize].values;
        &values.numbers[row as usize * values.width()..][..values.width()]
    }

    /// One tensor that holds the numbers of all these nodes, and where each node's are in it.
    pub fn flat(self, nodes: &[NodeId]) -> Result<(Tensor, Vec<Range<usize>>)> {
        let (mut starts, mut distinct, mut end) = (vec![usize::MAX; self.places.len()], Vec::new(), 0);
        let range = |&node: &NodeId| {
            let (start, len) = (&mut starts[node as usize], self.row(self.places[node as usize]).len());
            if *start == usize::MAX {
                distinct.push(node);
                (*start, end) = (end, end + len);
            }
            *start..*start + len
        };
        let ranges = nodes.iter().map(range).collect();
        Ok((self.joined(&distinct)?, ranges))
    }

    /// The numbers of some nodes, end to end.
    pub(super) fn joined(self, nodes: &[NodeId]) -> Result<Tensor> {
        let places: Vec<Place> = nodes.iter().map(|&node| self.places[node as usize]).collect();
        let numbers = places.iter().map(|&place| self.row(place)).collect::<Vec<_>>().concat();
        let is_tracked = places.iter().any(|place| self.batches[place.batch as usize].values.is_tracked);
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
                Some(Back::Rowwise { function, operands: all }) => {
                    let mut operands = Vec::new();
                    let rows = values.numbers.chunks(values.width()).zip(dy.chunks_mut(values.width()));
                    for ((y, dy), places) in rows.zip((0..all.ends.len()).map(|row| &all.places[all.of(row)])) {
                        operands.clear();
                        operands.extend(places.iter().map(|&place| self.row(place)));
                        for (at, &place) in places.iter().enumerate() {
                            match gradients.row(&self.batches, place) {
                                Some(dx) => function.backward_row(&operands, at, (y, dy), dx),
                                None => function.backward_row(
                                    &operands,
                                    at,
                                    (y, dy),
                                    &mut Buffer::zeroed(operands[at].len()),
                                ),
                            }
                        }
                    }
                }
                Some(Back::Slabs { backward, operands }) => {
                    let all = backward(&values.numbers, dy).into_iter().zip(&operands);
                    all.filter(|each| !each.0.is_empty())
                        .for_each(|(dx, places)| gradients.add(&self.batches, places, &dx));
                }
                Some(Back::Tape { result, slopes, operands }) => {
                    with_gradient(&result, dy.to_vec())?.backward()?;
                    let found = slopes.lock().unwrap_or_else(PoisonError::into_inner);
                    found.iter().for_each(|(at, dx)| gradients.add(&self.batches, &operands[*at], dx));
                }
            }
        }
        Ok(())
    }
}
