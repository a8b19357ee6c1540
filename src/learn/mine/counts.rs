//! Counts every set of labels with every pattern of negations.
//!
//! Only the items that have all of a set's labels are ever counted. The other patterns follow from the counts of its
//! subsets, by inclusion and exclusion, for sixteen choices of the set's last label at a time.

use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::tensor::kernels::vectorised;
use crate::tensor::parallel;

pub const LANES: usize = 16;
pub type Lanes = [i32; LANES];

#[inline(always)]
pub fn lanes(value: impl Fn(usize) -> i32) -> Lanes {
    let mut all = [0; LANES];
    for (lane, own) in all.iter_mut().enumerate() {
        *own = value(lane);
    }
    all
}

/// Something that looks at the counts of sets with `N` patterns.
pub trait Visitor<const N: usize>: Send {
    /// The sets are `prefix` with each of the labels from `first` on. Bit `b` of a pattern says that label `b` of the
    /// set holds. Lanes past the last label count no item. It must be `#[inline(always)]`.
    fn visit(&mut self, prefix: &[usize], first: usize, cells: &[Lanes; N]);
    fn is_full(&self) -> bool;
}

pub struct Counts {
    labels: usize,
    items: usize,
    /// For each item and label, 1 if it has the label.
    dense: Vec<u8>,
    /// By the size of a set and then by its rank: for each later label, how many items have it and the whole set.
    extensions: Vec<Vec<i32>>,
    binomials: Vec<Vec<usize>>,
}

pub fn binomial(count: usize, chosen: usize) -> f64 {
    (0..chosen).fold(1., |product, at| product * count.saturating_sub(at) as f64 / (at + 1) as f64)
}

/// One thread's way down through the sets that start with one label.
struct Walk<'a, V> {
    counts: &'a Counts,
    visitor: V,
    prefix: Vec<usize>,
    /// The extensions of each whole prefix, with its rank, if a longer pass will need them.
    found: Option<Vec<(usize, Vec<i32>)>>,
}

impl Counts {
    /// The bytes that sets of up to `limit` labels need.
    pub fn memory(items: usize, labels: usize, limit: usize) -> f64 {
        (labels + LANES) as f64 * (items as f64 + 8. * binomial(labels, limit.saturating_sub(2)))
    }

    pub fn new(sets: &[Vec<u32>], labels: usize, limit: usize) -> Counts {
        let mut dense = vec![0; sets.len() * (labels + LANES)];
        for (row, set) in dense.chunks_mut(labels + LANES).zip(sets) {
            set.iter().for_each(|&label| row[label as usize] = 1);
        }
        let binomials =
            (0..=limit).map(|chosen| (0..=labels).map(|count| binomial(count, chosen).round() as usize).collect());
        Counts { labels, items: sets.len(), dense, extensions: Vec::new(), binomials: binomials.collect() }
    }

    fn stride(&self) -> usize {
        self.labels + LANES
    }

    /// A set's size, and its place among those of that size.
    #[inline(always)]
    fn rank(&self, set: impl Iterator<Item = usize>) -> (usize, usize) {
        set.fold((0, 0), |(size, rank), label| (size + 1, rank + self.binomials[size + 1][label]))
    }

    /// Visits all sets of the next size, in order. Each first label has a visitor of its own.
    pub fn pass<const N: usize, V: Visitor<N>>(
        &mut self,
        is_last: bool,
        limits: &Limits,
        new: impl Fn() -> V,
    ) -> Result<Vec<V>> {
        let (size, all): (_, Vec<u32>) = (N.ilog2() as usize, (0..self.items as u32).collect());
        let walk = |first| Walk {
            counts: self,
            visitor: new(),
            prefix: (size > 1).then_some(first).into_iter().collect(),
            found: (!is_last).then(Vec::new),
        };
        let mut walks: Vec<Walk<V>> = (0..if size > 1 { self.labels } else { 1 }).map(walk).collect();
        parallel::for_each(walks.iter_mut(), |walk| {
            let having = walk.prefix.first().map(|&first| walk.counts.having(&all, first));
            walk.descend(having.as_ref().unwrap_or(&all), limits);
        });
        limits.check_cancelled()?;
        let mut table = vec![0; if is_last { 0 } else { self.binomials[size - 1][self.labels] * self.stride() }];
        for (rank, extensions) in walks.iter_mut().filter_map(|walk| walk.found.take()).flatten() {
            table[rank * self.stride()..][..self.stride()].copy_from_slice(&extensions);
        }
        let visitors = walks.into_iter().map(|walk| walk.visitor).collect();
        self.extensions.push(table);
        Ok(visitors)
    }

    fn having(&self, items: &[u32], label: usize) -> Vec<u32> {
        let (mut kept, mut count) = (vec![0; items.len()], 0);
        for &item in items {
            kept[count] = item;
            count += usize::from(self.dense[item as usize * self.stride() + label]);
        }
        kept.truncate(count);
        kept
    }
}

impl<V> Walk<'_, V> {
    /// `items` are those that have the whole prefix.
    fn descend<const N: usize>(&mut self, items: &[u32], limits: &Limits)
    where
        V: Visitor<N>,
    {
        let (counts, next) = (self.counts, self.prefix.last().map_or(0, |last| last + 1));
        if self.prefix.len() + 1 == N.ilog2() as usize {
            return vectorised(
                #[inline(always)]
                || self.extend(items, next),
            );
        }
        for label in next..counts.labels {
            if self.visitor.is_full() || limits.check_cancelled().is_err() {
                return;
            }
            self.prefix.push(label);
            self.descend(&counts.having(items, label), limits);
            self.prefix.pop();
        }
    }

    #[inline(always)]
    fn extend<const N: usize>(&mut self, items: &[u32], next: usize)
    where
        V: Visitor<N>,
    {
        let (counts, prefix, stride) = (self.counts, &self.prefix, self.counts.stride());
        let (mut alone, mut extended) = ([counts.items as i32; N], [&[][..]; N]);
        for subset in 0..N / 2 {
            if subset > 0 {
                let last = subset.ilog2() as usize;
                alone[subset] = extended[subset ^ 1 << last][prefix[last]];
            }
            let (size, rank) = counts.rank((0..prefix.len()).filter(|at| subset >> at & 1 == 1).map(|at| prefix[at]));
            extended[subset] = counts.extensions.get(size).map_or(&[], |table| &table[rank * stride..][..stride]);
        }
        let mut kept =
            self.found.as_mut().map(|found| found.push_mut((counts.rank(prefix.iter().copied()).1, vec![0; stride])));
        for first in (next..counts.labels).step_by(LANES) {
            let mut cells = [[0; LANES]; N];
            for &item in items {
                let has = &counts.dense[item as usize * stride + first..][..LANES];
                cells[N - 1] = lanes(|lane| cells[N - 1][lane] + i32::from(has[lane]));
            }
            if let Some((_, kept)) = &mut kept {
                kept[first..][..LANES].copy_from_slice(&cells[N - 1]);
            }
            for subset in 0..N / 2 {
                cells[subset] =
                    lanes(|lane| if (lane as i32) < (counts.labels - first) as i32 { alone[subset] } else { 0 });
                if subset + 1 < N / 2 {
                    cells[N / 2 + subset].copy_from_slice(&extended[subset][first..][..LANES]);
                }
            }
            for bit in 0..N.ilog2() {
                for others in 0..N / 2 {
                    let pattern = ((others >> bit << (bit + 1)) | (others % (1 << bit))) % N;
                    let (without, with) = (cells[pattern], cells[(pattern | 1 << bit) % N]);
                    cells[pattern] = lanes(|lane| without[lane] - with[lane]);
                }
            }
            self.visitor.visit(prefix, first, &cells);
        }
    }
}
