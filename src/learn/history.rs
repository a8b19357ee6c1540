//! What runs between the steps of training: calibration, and the history of an evaluation.

use super::calibrate::Calibrator;
use super::evaluate::evaluate_with;
use super::metrics::correlation;
use super::{Evaluation, Setting};
use crate::diagnostic::{Fault, Result};
use crate::infer::{Planner, Runtime};
use crate::program::{Period, Train};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

/// The course of the metrics that an `evaluate` block inside `train` asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// The steps that were done at each measurement.
    pub steps: Vec<usize>,
    /// The mean training loss since the measurement before.
    pub losses: Vec<f64>,
    /// One for each metric.
    pub metrics: Vec<Course>,
}

/// One metric over the measurements.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Course {
    /// The metric's name.
    pub name: String,
    /// One for each measurement.
    pub values: Vec<f64>,
    /// Pearson's, with the losses. It is 0 if either is constant.
    pub correlation: f64,
}

pub struct Interludes<'p> {
    block: &'p Train,
    setting: Setting<'p>,
    calibrator: Option<Calibrator<'p>>,
    /// They have planners of their own, because their semantics may differ from that of training.
    planner: Planner<'p>,
    history: History,
    steps: usize,
    /// The sum of the losses since the last measurement, and their number.
    recent: [f64; 2],
}

impl<'p> Interludes<'p> {
    pub fn new(runtime: &'p Runtime<'p>, setting: Setting<'p>, block: &'p Train) -> Result<Self> {
        let calibrator = block.calibrate.as_ref().map(|own| Calibrator::new(Planner::new(runtime), setting, &own.0));
        let (calibrator, planner) = (calibrator.transpose()?, Planner::new(runtime));
        Ok(Interludes { block, setting, calibrator, planner, history: History::default(), steps: 0, recent: [0.; 2] })
    }

    pub fn state(&self) -> (History, usize, [f64; 2]) {
        (self.history.clone(), self.steps, self.recent)
    }

    pub fn restore(&mut self, state: (History, usize, [f64; 2])) {
        (self.history, self.steps, self.recent) = state;
    }

    pub fn after_step(&mut self, loss: f64) -> Result<()> {
        (self.steps, self.recent) = (self.steps + 1, [self.recent[0] + loss, self.recent[1] + 1.]);
        let steps = self.steps;
        self.run(|period| matches!(period, Period::Steps(every) if steps.is_multiple_of(every)))
    }

    pub fn after_epoch(&mut self, epoch: usize) -> Result<()> {
        self.run(|period| matches!(period, Period::Epochs(every) if epoch.is_multiple_of(every)))
    }

    fn run(&mut self, is_due: impl Fn(Period) -> bool) -> Result<()> {
        if let (Some(calibrator), Some((_, period))) = (&mut self.calibrator, &self.block.calibrate)
            && is_due(*period)
        {
            calibrator.fit(&self.setting.situation.networks.parameters)?;
        }
        let Some((block, _)) = self.block.history.as_ref().filter(|own| is_due(own.1)) else { return Ok(()) };
        let (History { steps, losses, metrics }, [sum, count]) = (&mut self.history, std::mem::take(&mut self.recent));
        for (name, value) in evaluate_with(&mut self.planner, self.setting, block)?.metrics {
            match metrics.iter_mut().find(|own| own.name == name) {
                Some(own) => own.values.push(value),
                None => metrics.extend(steps.is_empty().then(|| Course { name, values: vec![value], correlation: 0. })),
            }
        }
        steps.push(self.steps);
        losses.push(sum / count);
        metrics.iter_mut().for_each(|own| own.values.resize(steps.len(), f64::NAN));
        Ok(())
    }

    /// Calibrates the weights that were kept.
    pub fn finish(mut self) -> Result<(Option<History>, Option<Evaluation>, Vec<Fault>)> {
        for own in &mut self.history.metrics {
            own.correlation = correlation([&own.values, &self.history.losses].map(|side| Array1::from(side.clone())));
        }
        let last = self.calibrator.map(|own| own.finish(&self.setting.situation.networks.parameters)).transpose()?;
        let (calibration, warnings) = last.unzip();
        Ok((self.block.history.as_ref().map(|_| self.history), calibration, warnings.unwrap_or_default()))
    }
}
