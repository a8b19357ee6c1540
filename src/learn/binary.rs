//! Metrics over predictions of yes or no.

use super::metrics::mean;
use crate::diagnostic::{Result, fault};
use crate::program::Metric;
use crate::term::Term;
use hashbrown::HashMap;

#[derive(Clone, Copy)]
pub struct Verdict {
    /// Any number that rises with the probability.
    pub score: f64,
    pub is_predicted: bool,
    pub is_true: bool,
}

/// Those on each label, in order of first appearance.
#[derive(Default)]
pub struct Verdicts {
    positions: HashMap<Term, usize>,
    by_label: Vec<Vec<Verdict>>,
}

impl Verdicts {
    pub fn add(&mut self, label: Term, verdict: Verdict) {
        let at = *self.positions.entry(label).or_insert(self.by_label.len());
        self.by_label.resize_with(self.by_label.len().max(at + 1), Vec::new);
        self.by_label[at].push(verdict);
    }

    /// The mean over the labels for which it has a meaning.
    pub fn metric(&mut self, metric: Metric) -> Result<f64> {
        let values: Vec<f64> = self.by_label.iter_mut().filter_map(|verdicts| measure(metric, verdicts)).collect();
        if values.is_empty() {
            let message = format!("`{}` needs both positive and negative examples", metric.name());
            return Err(fault(message, "list the negative ones as `0 :: Atom :- Body.`"));
        }
        Ok(mean(values.into_iter()))
    }
}

/// `None` where it has no meaning: an area needs both kinds of example, and F1 needs something true or predicted.
fn measure(metric: Metric, verdicts: &mut [Verdict]) -> Option<f64> {
    let count =
        |verdicts: &[Verdict], test: fn(&Verdict) -> bool| verdicts.iter().filter(|each| test(each)).count() as f64;
    let positives = count(verdicts, |each| each.is_true);
    let negatives = verdicts.len() as f64 - positives;
    if metric == Metric::F1 {
        let both = positives + count(verdicts, |each| each.is_predicted);
        return (both > 0.).then(|| 2. * count(verdicts, |each| each.is_true && each.is_predicted) / both);
    }
    verdicts.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
    let (mut found, mut passed, mut roc, mut precision) = (0., 0., 0., 0.);
    for tied in verdicts.chunk_by(|a, b| a.score == b.score) {
        let right = count(tied, |each| each.is_true);
        roc += (tied.len() as f64 - right) * (found + right / 2.);
        (found, passed) = (found + right, passed + tied.len() as f64);
        precision += right * found / passed;
    }
    let area = if metric == Metric::AreaUnderRoc { roc / negatives } else { precision };
    (positives > 0. && negatives > 0.).then(|| area / positives)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_half_and_share_one_precision() {
        let verdicts = &mut [(0.9, true), (0.6, true), (0.6, false), (0.2, false), (0.1, true)]
            .map(|(score, is_true)| Verdict { score, is_predicted: score > 0.5, is_true });
        let mut close = |metric, expected: f64| assert!((measure(metric, verdicts).unwrap() - expected).abs() < 1e-12);
        close(Metric::AreaUnderRoc, 3.5 / 6.);
        close(Metric::AreaUnderPrecision, (1. + 2. / 3. + 3. / 5.) / 3.);
        close(Metric::F1, 2. / 3.);
        assert_eq!(measure(Metric::AreaUnderRoc, &mut verdicts[..1]), None);
    }
}
