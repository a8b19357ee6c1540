//! What the objective asks of each case, and the cases that a tree's search looks at.

use crate::program::Boosting;
use crate::random::Stream;

/// With reweighting, this many negatives are drawn however few the positives.
const FEWEST_NEGATIVES: f64 = 200.;

/// Each case has a row: how many examples it stands for, the pull on each score, and each score's curvature.
pub struct Pulls {
    pub width: usize,
    pub cases: Vec<u32>,
    pub rows: Vec<f64>,
}

impl Pulls {
    pub fn stride(&self) -> usize {
        1 + 2 * self.width
    }

    pub fn row(&self, at: usize) -> &[f64] {
        &self.rows[at * self.stride()..][..self.stride()]
    }

    /// Under reweighting a case that matters more is likelier to be drawn, and stands for fewer others.
    pub fn drawn(&self, settings: &Boosting, random: Stream) -> Pulls {
        let (count, width) = (self.cases.len(), self.width);
        let total = |at: usize, from: usize| self.row(at)[from..][..width].iter().map(|each| each.abs()).sum::<f64>();
        let [pull, curvature] =
            [1, 1 + width].map(|from| (0..count).map(|at| total(at, from)).sum::<f64>().max(1e-300));
        let size = |at| if settings.reweights { total(at, 1) / pull + total(at, 1 + width) / curvature } else { 1. };
        let (sizes, mut chances): (Vec<f64>, _) = ((0..count).map(size).collect(), vec![1.; count]);
        if settings.negatives.is_finite() {
            let negatives: Vec<usize> = (0..count).filter(|&at| self.row(at)[1] <= 0.).collect();
            let wanted = settings.negatives * (count - negatives.len()) as f64;
            thin(&mut chances, &negatives, &sizes, wanted.max(if settings.reweights { FEWEST_NEGATIVES } else { 1. }));
        }
        let mut kept: Vec<usize> = (0..count).filter(|&at| random.uniform(at as u64) < chances[at]).collect();
        let (mut again, random) = (vec![1.; count], random.named("again"));
        let sizes: Vec<f64> = sizes
            .iter()
            .zip(&chances)
            .map(|(size, chance)| if settings.reweights { size / chance } else { 1. })
            .collect();
        thin(&mut again, &kept, &sizes, settings.sample as f64);
        kept.retain(|&at| random.uniform(at as u64) < again[at]);
        let row = |&at: &usize| {
            let weight = if settings.reweights { 1. / (chances[at] * again[at]) } else { 1. };
            self.row(at)
                .iter()
                .enumerate()
                .map(move |(column, value)| if column == 0 { *value } else { weight * value })
        };
        Pulls {
            width,
            cases: kept.iter().map(|&at| self.cases[at]).collect(),
            rows: kept.iter().flat_map(row).collect(),
        }
    }
}

/// Gives `members` chances in proportion to their sizes, but at most 1, that add up to about `wanted`.
fn thin(chances: &mut [f64], members: &[usize], sizes: &[f64], wanted: f64) {
    if members.len() as f64 <= wanted {
        return;
    }
    let mut factor = 0.;
    for _ in 0..3 {
        let sizes = members.iter().map(|&at| sizes[at]);
        let (sure, rest) =
            sizes.fold(
                (0., 0.),
                |(sure, rest), size| if factor * size >= 1. { (sure + 1., rest) } else { (sure, rest + size) },
            );
        factor = f64::max(factor, (wanted - sure) / f64::max(rest, 1e-300));
    }
    members.iter().for_each(|&at| chances[at] = (factor * sizes[at]).min(1.));
}
