//! Metrics over scored predictions.

use crate::program::Metric;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashMap;
use ndarray::Array1;

/// The equal bins of confidence for the calibration error.
const BINS: usize = 15;

#[derive(Default)]
pub struct Scores {
    /// For each case, the probability of its prediction and whether that is right.
    pub predictions: Vec<(f64, bool)>,
    /// For each example, the logarithm of its probability, and its target.
    pub examples: Vec<(f64, f64)>,
    /// Each predicted number and its label, or each example's probability and its target.
    pub pairs: Vec<[f64; 2]>,
    pub briers: Vec<f64>,
}

/// Accuracy against confidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reliability {
    /// That of the network, or of the evaluation for the whole model.
    pub name: String,
    /// Equal ranges of confidence, from 0 to 1.
    pub bins: Vec<Bin>,
}

/// The predictions in one range of confidence.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Bin {
    /// How many there are.
    pub cases: usize,
    /// Their mean confidence.
    pub confidence: f64,
    /// The share of them that are right.
    pub accuracy: f64,
}

impl Bin {
    /// How far accuracy and confidence are apart.
    pub fn gap(&self) -> f64 {
        (self.accuracy - self.confidence).abs()
    }
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    Array1::from_iter(values).mean().unwrap_or(0.)
}

/// 0 if either side is constant.
pub fn correlation(sides: [Array1<f64>; 2]) -> f64 {
    let [a, b] = sides.map(|side| &side - side.mean().unwrap_or(0.));
    Some(a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()).filter(|value| value.is_finite()).unwrap_or(0.)
}

/// Equal values share the mean of their ranks.
fn ranks(values: Array1<f64>) -> Array1<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    values.mapv(|own| {
        (sorted.partition_point(|&other| other < own) + sorted.partition_point(|&other| other <= own)) as f64 / 2.
    })
}

/// The mean F1 of the classes, over pairs of a predicted label and the right one. Labels with one name are one class,
/// in which a prediction is right only if its arguments are too.
pub fn macro_f1(store: &Store, labels: &[[Term; 2]], ignored: &[Term]) -> f64 {
    let class =
        |label: Term| store.callable(label).filter(|own| own.0 != Symbol::MINUS).map_or(label, |own| Term::atom(own.0));
    let (mut classes, mut counts) = (Vec::new(), HashMap::<Term, [f64; 3]>::new());
    for &[predicted, right] in labels {
        counts.entry(class(predicted)).or_default()[0] += 1.;
        let [_, listed, found] = counts.entry(class(right)).or_default();
        classes.extend(Some(class(right)).filter(|own| *listed == 0. && !ignored.contains(own)));
        (*listed, *found) = (*listed + 1., *found + f64::from(predicted == right));
    }
    mean(classes.iter().map(|class| counts[class]).map(|[predicted, listed, found]| 2. * found / (predicted + listed)))
}

impl Bin {
    /// The mean gap over the cases of some bins.
    pub(crate) fn expected_gap(bins: &[Bin]) -> f64 {
        let cases = bins.iter().map(|bin| bin.cases).sum::<usize>().max(1);
        bins.iter().map(|bin| bin.cases as f64 * bin.gap()).sum::<f64>() / cases as f64
    }
}

impl Scores {
    pub fn bins(&self) -> Vec<Bin> {
        let mut bins = vec![Bin::default(); BINS];
        for &(confidence, is_right) in &self.predictions {
            let bin = &mut bins[((confidence * BINS as f64).ceil() as usize).clamp(1, BINS) - 1];
            *bin = Bin {
                cases: bin.cases + 1,
                confidence: bin.confidence + confidence,
                accuracy: bin.accuracy + f64::from(is_right),
            };
        }
        let share = |sum: f64, bin: &Bin| sum / bin.cases.max(1) as f64;
        bins.iter()
            .map(|bin| Bin { confidence: share(bin.confidence, bin), accuracy: share(bin.accuracy, bin), ..*bin })
            .collect()
    }

    /// Absent for a metric that is not over these.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        let weighted = |share: f64, log: f64| if share > 0. { share * log } else { 0. };
        Some(match metric {
            Metric::Accuracy | Metric::Fidelity => {
                mean(self.predictions.iter().map(|&(_, is_right)| f64::from(is_right)))
            }
            Metric::CalibrationError => Bin::expected_gap(&self.bins()),
            Metric::WorstCalibrationError => self.bins().iter().map(Bin::gap).fold(0., f64::max),
            Metric::Brier => mean(self.briers.iter().copied()),
            Metric::NegativeLogLikelihood => mean(
                self.examples
                    .iter()
                    .map(|&(log, target)| -weighted(target, log) - weighted(1. - target, (-log.exp_m1()).ln())),
            ),
            Metric::LogLikelihood => -self.metric(Metric::NegativeLogLikelihood)?,
            Metric::SquaredError => mean(self.pairs.iter().map(|[own, label]| (own - label).powi(2))),
            Metric::RootSquaredError => self.metric(Metric::SquaredError)?.sqrt(),
            Metric::AbsoluteError => mean(self.pairs.iter().map(|[own, label]| (own - label).abs())),
            Metric::Pearson | Metric::Spearman => {
                let sides = [0, 1].map(|side| self.pairs.iter().map(|pair| pair[side]).collect::<Array1<f64>>());
                correlation(if metric == Metric::Spearman { sides.map(ranks) } else { sides })
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_match_values_worked_by_hand() {
        let scores = Scores {
            predictions: vec![(0.9, true), (0.9, false), (0.55, true), (1., true)],
            examples: vec![(0.5f64.ln(), 1.), (0.2f64.ln(), 0.)],
            pairs: vec![[0.5, 1.], [0.2, 0.]],
            briers: Vec::new(),
        };
        let close =
            |metric, expected: f64| assert!((scores.metric(metric).unwrap() - expected).abs() < 1e-12, "{metric:?}");
        close(Metric::Accuracy, 0.75);
        close(Metric::WorstCalibrationError, 0.45);
        close(Metric::CalibrationError, (0.8 + 0.45) / 4.);
        close(Metric::NegativeLogLikelihood, -(0.5f64.ln() + 0.8f64.ln()) / 2.);
        close(Metric::AbsoluteError, 0.35);
        let ranked = Scores { pairs: vec![[1., 1.], [2., 3.], [2., 2.], [7., 4.]], ..Scores::default() };
        assert!((ranked.metric(Metric::Pearson).unwrap() - 9. / 110f64.sqrt()).abs() < 1e-12);
        assert!((ranked.metric(Metric::Spearman).unwrap() - 0.9f64.sqrt()).abs() < 1e-12);
        let mut store = Store::default();
        let [[ab, ba], [other, cd]] =
            [["x", "y"].map(|way| store.build("cause", &[Term::named(way)])), ["other", "part"].map(Term::named)];
        let labels = [[ab, ab], [ba, ab], [other, ba], [cd, cd], [cd, other], [other, other]];
        assert!((macro_f1(&store, &labels, &[other]) - (2. / 5. + 2. / 3.) / 2.).abs() < 1e-12);
        close(Metric::SquaredError, (0.25 + 0.04) / 2.);
    }
}
