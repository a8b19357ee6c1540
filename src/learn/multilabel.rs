//! Metrics over cases that each rank all labels, of which any number are right.

use crate::program::Metric;
use crate::term::Term;
use hashbrown::HashMap;

/// What the cross-entropy charges for a label of probability zero, in bits.
const MOST_BITS: f64 = 1000.;

/// A label that a case does not list has the value 0 and is wrong.
#[derive(Default)]
pub struct Rankings {
    pub labels: Vec<Term>,
    positions: HashMap<Term, usize>,
    /// For each case and label, its value and whether it is right. A case may end before the later labels.
    pub cases: Vec<Vec<(f64, bool)>>,
}

/// Sums over cases, each with the number of cases that count in it.
#[derive(Default)]
pub struct Totals {
    sums: HashMap<&'static str, (f64, usize)>,
    /// For each label, how often it outranks all wrong ones, and how often it is right.
    labels: Vec<(usize, usize)>,
}

impl Rankings {
    /// The entry of the latest case for a label.
    pub fn entry(&mut self, label: Term) -> &mut (f64, bool) {
        let at = *self.positions.entry(label).or_insert(self.labels.len());
        self.labels.extend((at == self.labels.len()).then_some(label));
        let last = self.cases.len() - 1;
        self.cases[last].resize(self.labels.len(), (0., false));
        &mut self.cases[last][at]
    }

    /// Whether there are several cases, and no label's value varies between them.
    pub fn is_constant(&self) -> bool {
        const LEAST_SPAN: f64 = 1e-5;
        let is_alike = |case: &Vec<(f64, bool)>| {
            case.iter().zip(&self.cases[0]).all(|(own, first)| (own.0 - first.0).abs() <= LEAST_SPAN)
        };
        self.cases.len() > 1 && self.cases.iter().all(is_alike)
    }

    pub fn totals(&mut self) -> Totals {
        let mut totals = Totals { labels: vec![(0, 0); self.labels.len()], ..Totals::default() };
        for case in self.cases.iter_mut().filter(|_| !self.labels.is_empty()) {
            case.resize(self.labels.len(), (0., false));
            totals.add_case(case);
        }
        totals
    }
}

impl Totals {
    fn add(&mut self, metric: Metric, value: f64) {
        let sum = self.sums.entry(metric.name()).or_default();
        *sum = (sum.0 + value, sum.1 + 1);
    }

    /// Labels of equal value all get the worst of their ranks.
    fn add_case(&mut self, case: &[(f64, bool)]) {
        let mut ranked = case.to_vec();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (mut rank, mut right, mut coverage, mut precision, mut inversions) = (0, 0, 0, 0., 0);
        for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
            let own = tied.iter().filter(|label| label.1).count();
            if rank == 0 {
                self.add(Metric::OneError, 1. - own as f64 / tied.len() as f64);
            }
            inversions += own * (rank - right);
            (rank, right) = (rank + tied.len(), right + own);
            coverage = if own > 0 { rank } else { coverage };
            precision += (own * right) as f64 / rank as f64;
        }
        self.add(Metric::Coverage, coverage as f64);
        if right > 0 {
            self.add(Metric::AveragePrecision, precision / right as f64);
        }
        if right > 0 && right < rank {
            self.add(Metric::RankingLoss, inversions as f64 / (right * (rank - right)) as f64);
        }
        self.add(Metric::ExactMatch, f64::from(coverage == right));
        let bits =
            |&(value, is_right): &(f64, bool)| (-(if is_right { value } else { 1. - value }).log2()).min(MOST_BITS);
        self.add(Metric::CrossEntropy, case.iter().map(bits).sum());
        self.add(
            Metric::HammingLoss,
            case.iter().filter(|label| (label.0 > 0.5) != label.1).count() as f64 / rank as f64,
        );
        let best_wrong = ranked.iter().find(|label| !label.1).map_or(-1., |label| label.0);
        for (label, counts) in case.iter().zip(&mut self.labels).filter(|(label, _)| label.1) {
            *counts = (counts.0 + usize::from(label.0 > best_wrong), counts.1 + 1);
        }
    }

    /// The position and the precision of each label that is ever right.
    pub fn precisions(&self) -> impl Iterator<Item = (usize, f64)> {
        self.labels
            .iter()
            .enumerate()
            .filter(|(_, counts)| counts.1 > 0)
            .map(|(at, counts)| (at, counts.0 as f64 / counts.1 as f64))
    }

    /// A mean over no case is 0.
    pub fn metric(&self, metric: Metric) -> f64 {
        let precisions = || self.precisions().map(|label| label.1);
        match metric {
            Metric::LeastLabelPrecision => precisions().reduce(f64::min).unwrap_or(0.),
            Metric::MeanLabelPrecision => super::metrics::mean(precisions()),
            _ => self.sums.get(metric.name()).map_or(0., |sum| sum.0 / sum.1 as f64),
        }
    }
}
