//! The names of the metrics.

macro_rules! metrics {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Metric { $($variant),* }

        impl Metric {
            pub const NAMES: &[(&str, Metric)] = &[$(($name, Metric::$variant)),*];

            pub fn name(self) -> &'static str {
                match self { $(Metric::$variant => $name),* }
            }
        }
    };
}

impl Metric {
    pub fn is_better_low(self) -> bool {
        use Metric::*;
        let is_error =
            matches!(self, SquaredError | RootSquaredError | AbsoluteError | CalibrationError | NegativeLogLikelihood);
        is_error
            || matches!(self, WorstCalibrationError | Brier | NetworkCalibrationError)
            || matches!(self, OneError | Coverage | RankingLoss | CrossEntropy | HammingLoss)
    }

    /// Whether it is over pairs of a predicted number and its label.
    pub fn is_of_errors(self) -> bool {
        matches!(
            self,
            Metric::SquaredError
                | Metric::RootSquaredError
                | Metric::AbsoluteError
                | Metric::Pearson
                | Metric::Spearman
        )
    }

    /// The metric that it is the mean of, over the networks.
    pub fn of_each_network(self) -> Option<Metric> {
        match self {
            Metric::NetworkAccuracy => Some(Metric::Accuracy),
            Metric::NetworkCalibrationError => Some(Metric::CalibrationError),
            _ => None,
        }
    }

    /// Whether it is over predictions of yes or no.
    pub fn is_binary(self) -> bool {
        matches!(self, Metric::AreaUnderRoc | Metric::AreaUnderPrecision | Metric::F1)
    }

    /// Whether it is over the value of every label in every case.
    pub fn ranks_labels(self) -> bool {
        use Metric::*;
        let is_other =
            matches!(self, Accuracy | CalibrationError | NegativeLogLikelihood | LogLikelihood | Satisfaction);
        !(matches!(self, Fidelity | ExplanatoryFidelity | Majority | MacroF1 | WorstCalibrationError | Brier)
            || self.of_each_network().is_some()
            || self.is_of_errors()
            || self.is_binary()
            || is_other)
    }
}

metrics! {
    Accuracy "accuracy"  CalibrationError "ece"  NegativeLogLikelihood "nll"  LogLikelihood "cll"
    WorstCalibrationError "mce"  Brier "brier"  NetworkAccuracy "network_accuracy"  NetworkCalibrationError "network_ece"
    AreaUnderRoc "auc_roc"  AreaUnderPrecision "auc_pr"  F1 "f1"
    Fidelity "fidelity"  ExplanatoryFidelity "explanatory_fidelity"  Majority "majority"
    Pearson "pearson"  Spearman "spearman"  MacroF1 "macro_f1"
    SquaredError "mse"  RootSquaredError "rmse"  AbsoluteError "mae"
    OneError "one_error"  Coverage "coverage"  RankingLoss "ranking_loss"  CrossEntropy "cross_entropy"
    AveragePrecision "average_precision"  ExactMatch "exact_match"  HammingLoss "hamming_loss"
    LeastLabelPrecision "label_precision_min"  MeanLabelPrecision "label_precision_mean"
    LabelPrecision "label_precision"
    Satisfaction "satisfaction"
}
