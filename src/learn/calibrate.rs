//! Temperature scaling. The networks run once, and only the circuits run again for each temperature that is tried.

use super::example_loss::{Penalty, add_negatives, penalties, unprovable};
use super::examples::{Example, examples};
use super::minimise::minimise;
use super::permutation::by_network;
use super::{Evaluation, Setting};
use crate::diagnostic::{At, Fault, Result, fault};
use crate::infer::{Batch, Instance, Planner};
use crate::program::{Calibrate, Loss, Semantics};
use crate::tensor::Parameters;
use ndarray::Array1;

/// A temperature stays within this factor of 1. Without a limit, examples that are all right would take it to 0.
const FURTHEST: f64 = 100.;
/// The examples whose networks run at a time.
const AT_ONCE: usize = 512;

/// One model's part in a fit.
pub struct Fitted {
    pub model: String,
    /// What this fit divided its scores by, and what all fits together do.
    pub factor: f64,
    pub temperature: f64,
}

pub struct Calibrator<'p> {
    planner: Planner<'p>,
    block: &'p Calibrate,
    examples: Vec<Example>,
    /// Grounded once, unless they depend on the weights or their labels are aligned anew.
    terms: Vec<(Instance, Penalty)>,
    has_permuted: bool,
    skipped: usize,
}

impl<'p> Calibrator<'p> {
    pub fn new(mut planner: Planner<'p>, setting: Setting, block: &'p Calibrate) -> Result<Self> {
        if let Some(goal) =
            block.on.goals.iter().find(|goal| !setting.declarations.has_examples(&planner.grounder.store, goal.0))
        {
            return Err(fault("only examples can calibrate", "name an `examples` block").at(goal.2));
        }
        let mut examples = examples(&mut planner, &setting.declarations.examples, &block.on)?;
        if !matches!(
            planner.semantics,
            Semantics::Exact | Semantics::TopK(_) | Semantics::Viterbi | Semantics::TopValues(_)
        ) {
            return Err(
                fault("calibration needs probabilities and their gradient", "add `semantics = exact.`").at(block.span)
            );
        }
        setting.close_worlds(&mut planner, &block.on, &mut examples, false)?;
        add_negatives(&mut planner, &mut examples)?;
        examples.iter_mut().filter(|own| own.loss == Loss::SquaredError).for_each(|own| own.loss = Loss::CrossEntropy);
        Ok(Calibrator { planner, block, examples, terms: Vec::new(), has_permuted: false, skipped: 0 })
    }

    fn ground(&mut self) -> Result<()> {
        let planner = &mut self.planner;
        planner.weights_changed();
        let mut aligned = self.examples.clone();
        let labelled = by_network(planner, &self.examples)?.0;
        let is_permuted = labelled.iter().filter(|own| own.align(&mut aligned)).count() > 0;
        let was_permuted = std::mem::replace(&mut self.has_permuted, is_permuted);
        if !(self.terms.is_empty() || is_permuted || was_permuted || self.terms.iter().any(|own| own.0.is_volatile())) {
            return Ok(());
        }
        (self.terms, self.skipped) = (Vec::new(), 0);
        'examples: for example in &aligned {
            let before = self.terms.len();
            for (is_negated, penalty) in penalties(example, None) {
                let goal = if is_negated { planner.grounder.store.build("\\+", &[example.atom]) } else { example.atom };
                match planner.event(goal).at(example.span)? {
                    instance if !instance.plan().is_impossible() => self.terms.push((instance, penalty)),
                    _ if self.block.on.skips_unprovable => {
                        self.terms.truncate(before);
                        self.skipped += 1;
                        continue 'examples;
                    }
                    _ => return Err(unprovable(planner, example, goal)),
                }
            }
        }
        Ok(())
    }

    /// Sets the temperatures of the models that the examples reach. Gives them, and the mean loss before and after.
    pub fn fit(&mut self, parameters: &Parameters) -> Result<(Vec<Fitted>, [f64; 2])> {
        self.ground().at(self.block.span)?;
        let (runtime, count, mut models) =
            (self.planner.runtime, (self.examples.len() - self.skipped) as f64, Vec::new());
        let mut batches = Vec::new();
        for terms in self.terms.chunks(AT_ONCE) {
            let batch = Batch::run(runtime, terms.iter().map(|own| own.0.item()), runtime.testing())?;
            batches.push((batch.owners(&mut models), batch, terms));
        }
        if models.is_empty() {
            let hint =
                "they must depend on a neural fact or choice, or on a learned predicate that gives probabilities";
            return Err(fault("these examples reach nothing that has a temperature", hint).at(self.block.span));
        }
        let before: Array1<f64> =
            models.iter().map(|model| f64::from(parameters.temperature(model.text())).ln()).collect();
        let loss = |logs: &Array1<f64>| {
            runtime.limits.check_cancelled()?;
            let (mut total, mut slopes, factors) = (0., Array1::zeros(models.len()), (&before - logs).exp());
            for (owners, batch, terms) in &batches {
                let factor = |at: usize| owners[at].map_or(1., |model| factors[model as usize] as f32);
                let (numbers, losses, gradient) = batch.rescaled(factor, |item, log| terms[item].1.at(log))?;
                total += losses.iter().sum::<f64>();
                for ((owner, number), slope) in owners.iter().zip(numbers).zip(gradient) {
                    owner.iter().for_each(|&model| slopes[model as usize] -= f64::from(number) * f64::from(slope));
                }
            }
            Ok::<_, Fault>((total / count, slopes / count))
        };
        let (after, losses) = minimise(before.clone(), FURTHEST.ln(), loss).at(self.block.span)?;
        let fitted = |(at, model): (usize, &crate::term::Symbol)| {
            parameters.set_temperature(model.text(), after[at].exp() as f32)?;
            Ok(Fitted {
                model: model.to_string(),
                factor: (after[at] - before[at]).exp(),
                temperature: after[at].exp(),
            })
        };
        Ok((models.iter().enumerate().map(fitted).collect::<Result<_>>()?, losses))
    }

    /// Fits for the last time, and gives the results and the warnings.
    pub fn finish(mut self, parameters: &Parameters) -> Result<(Evaluation, Vec<Fault>)> {
        let ((fitted, [before, after]), mut metrics, mut warnings) = (self.fit(parameters)?, Vec::new(), Vec::new());
        for Fitted { model, factor, temperature } in fitted {
            let is_first = factor == temperature || self.block.name.is_empty();
            metrics.push((format!("temperature({model})"), if is_first { temperature } else { factor }));
            metrics.extend((!is_first).then(|| (format!("overall_temperature({model})"), temperature)));
            if temperature.ln().abs() > FURTHEST.ln() - 1e-6 {
                let why =
                    if temperature < 1. { "it gets every example right" } else { "it does no better than chance" };
                warnings.push(fault(
                    format!("the temperature of {model} has stopped at its limit, {temperature:.2}"),
                    format!("{why}; calibrate on more examples, or train it further"),
                ));
            }
        }
        if self.skipped > 0 {
            let message = format!("examples without a proof were skipped ({} in all)", self.skipped);
            warnings.push(fault(message, "remove `unprovable = skip` to see the first"));
        }
        metrics.extend([("nll_before".to_string(), before), ("nll".to_string(), after)]);
        let (name, cases, semantics) = (self.block.name.clone(), self.examples.len(), self.planner.semantics);
        let warnings = warnings.into_iter().map(|warning| warning.at(self.block.span)).collect();
        Ok((Evaluation { name, metrics, cases, semantics, ..Evaluation::default() }, warnings))
    }
}
