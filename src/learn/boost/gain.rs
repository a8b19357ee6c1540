//! How much a test would lower the loss of the cases at one node.

use super::sample::Pulls;
use crate::coverage::Value;
use crate::program::Boosting;
use smallvec::SmallVec;

/// A sum of rows.
pub type Sums = SmallVec<[f64; 8]>;

/// After a row of `Pulls` come a pull and a curvature for the cases that pull up, and a pair for those that pull down.
/// These are of the score that is fitted worst.
pub struct Cases {
    pub heads: Vec<Value>,
    pub head: usize,
    rows: Vec<f64>,
    width: usize,
    worst: usize,
    total: Sums,
    damping: f64,
    min_leaf: f64,
    /// The squared error that is left if the node stays a leaf.
    pub error: f64,
}

impl Cases {
    /// `members` are rows of `pulls`, whose cases are numbers of `heads`.
    pub fn new(pulls: &Pulls, members: &[usize], (heads, head): (&[Value], usize), settings: &Boosting) -> Cases {
        let (width, rows) = (pulls.width, || members.iter().map(|&at| pulls.row(at)));
        let sum = |column: usize| rows().map(|row| row[column]).sum::<f64>();
        let means: Sums = (0..width).map(|at| sum(1 + at) / sum(1 + width + at).max(1e-300)).collect();
        let residual = |row: &[f64], at: usize| row[1 + at] - means[at] * row[1 + width + at];
        let error = |at: usize| {
            let curvature = sum(1 + width + at).max(1e-300) / sum(0);
            rows().map(|row| residual(row, at).powi(2) / row[0]).sum::<f64>() / (curvature + settings.damping / sum(0))
        };
        let errors: Sums = (0..width).map(error).collect();
        let worst = (0..width).max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
        let mut cases = Cases {
            heads: members.iter().flat_map(|&at| &heads[pulls.cases[at] as usize * head..][..head]).copied().collect(),
            head,
            rows: Vec::with_capacity(members.len() * (pulls.stride() + 4)),
            width,
            worst,
            total: Sums::new(),
            damping: settings.damping.max(1e-9),
            min_leaf: settings.min_leaf as f64,
            error: errors.iter().sum(),
        };
        for row in rows() {
            let (pull, curvature) = (row[1 + worst], row[1 + width + worst]);
            cases.rows.extend_from_slice(row);
            cases.rows.extend(if residual(row, worst) > 0. {
                [pull, curvature, 0., 0.]
            } else {
                [0., 0., pull, curvature]
            });
        }
        let mut total = cases.nothing();
        (0..members.len() as u32).for_each(|row| cases.add(&mut total, row));
        Cases { total, ..cases }
    }

    pub fn len(&self) -> usize {
        self.heads.len() / self.head
    }

    pub fn examples(&self) -> f64 {
        self.total[0]
    }

    #[inline]
    pub fn head(&self, row: u32) -> &[Value] {
        &self.heads[row as usize * self.head..][..self.head]
    }

    pub fn nothing(&self) -> Sums {
        smallvec::smallvec![0.; 5 + 2 * self.width]
    }

    #[inline]
    pub fn add(&self, sums: &mut [f64], row: u32) {
        let row = &self.rows[row as usize * sums.len()..][..sums.len()];
        sums.iter_mut().zip(row).for_each(|(sum, own)| *sum += own);
    }

    #[inline]
    fn score_gain(&self, at: usize, pull: f64, curvature: f64) -> f64 {
        let (all, all_curvature) = (self.total[1 + at], self.total[1 + self.width + at]);
        let fit = |pull: f64, curvature: f64| pull * pull / (curvature.max(0.) + self.damping);
        fit(pull, curvature) + fit(all - pull, all_curvature - curvature) - fit(all, all_curvature)
    }

    /// Of a test that covers these sums. It is 0 if a side has too few examples.
    #[inline]
    pub fn gain(&self, sums: &[f64]) -> f64 {
        if sums[0].min(self.total[0] - sums[0]) < self.min_leaf {
            return 0.;
        }
        (0..self.width).map(|at| self.score_gain(at, sums[1 + at], sums[1 + self.width + at])).sum()
    }

    /// What a longer test would gain if it kept just those of these cases that pull one way.
    pub fn promise(&self, sums: &[f64]) -> f64 {
        let sides = sums[1 + 2 * self.width..].as_chunks().0.iter();
        let best = sides.map(|&[pull, curvature]| self.score_gain(self.worst, pull, curvature)).fold(0., f64::max);
        if sums[0] < self.min_leaf { 0. } else { best * self.width.min(2) as f64 }
    }

    /// The best test that a row's number is at least a threshold: its sums, how many rows it covers, and the threshold.
    pub fn threshold(&self, mut numbers: Vec<(f64, u32)>) -> Option<(Sums, usize, f64)> {
        numbers.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let (mut sums, mut best, mut most) = (self.nothing(), None, 0.);
        for (count, pair) in (1..).zip(numbers.windows(2)) {
            self.add(&mut sums, pair[0].1);
            let gain = if pair[0].0 > pair[1].0 { self.gain(&sums) } else { 0. };
            if gain > most {
                (best, most) = (Some((sums.clone(), count, pair[1].0, pair[0].0)), gain);
            }
        }
        best.map(|(sums, count, below, least)| (sums, count, short_number(below, least)))
    }
}

/// A number of few digits near the middle of `low` and `high`, which is above the first and at most the second.
fn short_number(low: f64, high: f64) -> f64 {
    let (middle, room) = (low / 2. + high / 2., high / 4. - low / 4.);
    if high - low == 1. && high.fract() == 0. {
        return high;
    }
    let rounded = (0..17).filter_map(|digits| format!("{middle:.digits$e}").parse::<f64>().ok());
    rounded.into_iter().find(|&number| (number - middle).abs() <= room && number > low).unwrap_or(high)
}
