//! Metrics over scored predictions.

use crate::program::Metric;
use ndarray::Array1;

/// The equal bins of confidence for the calibration error.
const BINS: usize = 15;

#[derive(Default)]
pub struct Scores {
    /// For each case, the probability of its prediction and whether that is right.
    pub predictions: Vec<(f64, bool)>,
    /// For each example, the logarithm of its probability, and its target.
    pub examples: Vec<(f64, f64)>,
    /// Each predicted number less its label, or each example's probability less its target.
    pub errors: Vec<f64>,
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    Array1::from_iter(values).mean().unwrap_or(0.)
}

impl Scores {
    /// Absent for a metric that is not over these.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        let weighted = |share: f64, log: f64| if share > 0. { share * log } else { 0. };
        Some(match metric {
            Metric::Accuracy | Metric::Fidelity => {
                mean(self.predictions.iter().map(|&(_, is_right)| f64::from(is_right)))
            }
            Metric::CalibrationError => {
                let mut gaps = Array1::<f64>::zeros(BINS);
                for &(confidence, is_right) in &self.predictions {
                    gaps[((confidence * BINS as f64).ceil() as usize).clamp(1, BINS) - 1] +=
                        f64::from(is_right) - confidence;
                }
                gaps.abs().sum() / self.predictions.len().max(1) as f64
            }
            Metric::NegativeLogLikelihood => mean(
                self.examples
                    .iter()
                    .map(|&(log, target)| -weighted(target, log) - weighted(1. - target, (-log.exp_m1()).ln())),
            ),
            Metric::LogLikelihood => -self.metric(Metric::NegativeLogLikelihood)?,
            Metric::SquaredError => mean(self.errors.iter().map(|error| error * error)),
            Metric::RootSquaredError => self.metric(Metric::SquaredError)?.sqrt(),
            Metric::AbsoluteError => mean(self.errors.iter().map(|error| error.abs())),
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
            errors: vec![-0.5, 0.2],
        };
        let close =
            |metric, expected: f64| assert!((scores.metric(metric).unwrap() - expected).abs() < 1e-12, "{metric:?}");
        close(Metric::Accuracy, 0.75);
        close(Metric::CalibrationError, (0.8 + 0.45) / 4.);
        close(Metric::NegativeLogLikelihood, -(0.5f64.ln() + 0.8f64.ln()) / 2.);
        close(Metric::AbsoluteError, 0.35);
        close(Metric::SquaredError, (0.25 + 0.04) / 2.);
    }
}
