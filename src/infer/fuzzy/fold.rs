//! How the values of a sweep are folded, and which of them go together.

use super::Degree;
use std::ops::Range;
use std::sync::Arc;

const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Mean,
    /// Equal extremes share the gradient.
    Min,
    Max,
}

/// Which combinations fold into one result. They come in rounds of `ends.last()` blocks of `block` combinations,
/// and in each round a result ends after each of `ends`.
pub struct Segments {
    pub ends: Arc<[u32]>,
    pub block: usize,
}

/// A fold so far: the sum or the extreme, and how many values reached the extreme.
pub type Partial = (f64, f64);

impl Segments {
    fn round(&self) -> usize {
        self.ends[self.ends.len() - 1] as usize
    }

    fn range(&self, segment: usize) -> Range<usize> {
        let (first, at) = (segment / self.ends.len() * self.round(), segment % self.ends.len());
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        (first + start as usize) * self.block..(first + self.ends[at] as usize) * self.block
    }

    pub fn size(&self, segment: usize) -> usize {
        self.range(segment).len()
    }

    pub fn holding(&self, position: usize) -> usize {
        let (round, block) = (position / self.block / self.round(), position / self.block % self.round());
        round * self.ends.len() + self.ends.partition_point(|&end| end as usize <= block)
    }

    /// Each segment that meets a chunk, with its part of the chunk.
    #[inline(always)]
    pub fn within(&self, chunk: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let ranges = (self.holding(chunk.start)..).map(|segment| (segment, self.range(segment)));
        let ranges = ranges.take_while(move |(_, range)| range.start < chunk.end);
        ranges.map(move |(at, range)| {
            (at, range.start.max(chunk.start) - chunk.start..range.end.min(chunk.end) - chunk.start)
        })
    }
}

impl Fold {
    pub fn start(self) -> Partial {
        match self {
            Fold::Sum | Fold::Mean => (0., 0.),
            Fold::Min => (f64::INFINITY, 0.),
            Fold::Max => (f64::NEG_INFINITY, 0.),
        }
    }

    #[inline(always)]
    pub fn merged(self, a: Partial, b: Partial) -> Partial {
        match self {
            Fold::Sum | Fold::Mean => (a.0 + b.0, 0.),
            _ if a.0 == b.0 => (a.0, a.1 + b.1),
            _ if (a.0 < b.0) == (self == Fold::Min) => a,
            _ => b,
        }
    }

    #[inline(always)]
    pub fn of<T: Degree>(self, values: &[T]) -> Partial {
        #[inline(always)]
        fn by_lanes<T: Degree>(values: &[T], start: T, join: impl Fn(T, T) -> T) -> T {
            let ((blocks, rest), mut lanes) = (values.as_chunks::<LANES>(), [start; LANES]);
            for block in blocks {
                (0..LANES).for_each(|lane| lanes[lane] = join(lanes[lane], block[lane]));
            }
            lanes[..if blocks.is_empty() { 0 } else { LANES }]
                .iter()
                .chain(rest)
                .fold(start, |all, &one| join(all, one))
        }
        let start = T::of(self.start().0);
        let extreme = match self {
            Fold::Sum | Fold::Mean => return (by_lanes(values, start, |a, b| a + b).wide(), 0.),
            Fold::Min => by_lanes(values, start, |a, b| if b < a { b } else { a }),
            Fold::Max => by_lanes(values, start, |a, b| if b > a { b } else { a }),
        };
        (extreme.wide(), values.iter().map(|&value| u32::from(value == extreme)).sum::<u32>().into())
    }
}
