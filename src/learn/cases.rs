//! Predicts cases, which are the examples that agree outside `?`, and gathers what the metrics need.

use super::binary::{Verdict, Verdicts};
use super::examples::Example;
use super::metrics::Scores;
use super::multilabel::Rankings;
use crate::diagnostic::{At, Result, fault};
use crate::ground::Oracle;
use crate::infer::{Batch, Instance, Planner, Wide};
use crate::program::{Loss, Metric};
use crate::syntax::show;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashSet;
use smallvec::SmallVec;

/// The cases that are predicted at a time.
const BATCH: usize = 256;

#[derive(Default)]
pub struct Predictions {
    pub scores: Scores,
    /// Filled only if a metric or a plot needs it.
    pub rankings: Rankings,
    /// Filled only if a metric needs it.
    pub verdicts: Verdicts,
    /// The examples whose label is not among the answers.
    pub unprovable: usize,
    /// Whether any answer is weighted by a network.
    pub reads_networks: bool,
}

/// What an answer has in place of the variables of an open atom.
fn label(store: &mut Store, open: Term, answer: Term) -> Term {
    let (mut found, mut pending): (SmallVec<[Term; 2]>, SmallVec<[_; 8]>) =
        (SmallVec::new(), smallvec::smallvec![(open, answer)]);
    while let Some((pattern, part)) = pending.pop() {
        found.extend(pattern.as_slot().map(|_| part));
        let pairs = store.args(pattern).iter().copied().zip(store.args(part).iter().copied());
        pending.extend(pairs.rev().filter(|pair| !pair.0.is_ground()));
    }
    if let [only] = found[..] { only } else { store.compound(Symbol::MINUS, &found) }
}

impl Predictions {
    pub fn of(planner: &mut Planner, cases: &[Vec<&Example>], metrics: &[Metric], has_plot: bool) -> Result<Predictions> {
        let (mut all, asks) =
            (Predictions::default(), |wanted: fn(Metric) -> bool| metrics.iter().any(|&metric| wanted(metric)));
        let (ranks, measures) = (asks(Metric::ranks_labels) || has_plot, asks(Metric::is_of_errors));
        let needs_labels = measures || asks(|metric| matches!(metric, Metric::NegativeLogLikelihood | Metric::LogLikelihood));
        for cases in cases.chunks(BATCH) {
            planner.runtime.limits.check_cancelled()?;
            planner.expect(cases.iter().map(|case| case[0].open));
            let instances =
                cases.iter().map(|case| planner.answers(case[0].open).at(case[0].span)).collect::<Result<Vec<_>>>()?;
            let posteriors =
                Batch::run(planner.runtime, instances.iter().map(Instance::item), planner.runtime.testing())?
                    .posteriors()?;
            let mut numeric = Vec::new();
            for ((case, instance), posterior) in cases.iter().zip(&instances).zip(posteriors) {
                let store = &mut planner.grounder.store;
                let missing = all.score(case, instance, &posterior.queries, store);
                all.reads_networks |= instance.plan().has_networks();
                if asks(Metric::is_binary) {
                    all.judge(case, instance, &posterior.queries, store);
                }
                if ranks {
                    all.rank(case, instance, &posterior.queries, store).at(case[0].span)?;
                }
                if measures && is_numeric(case[0], instance, store) {
                    numeric.extend(case);
                    continue;
                }
                all.unprovable += if instance.is_cut_short() { 0 } else { missing };
                let first = all.scores.examples.len() - case.len();
                for (example, scored) in case.iter().zip(&mut all.scores.examples[first..]) {
                    if needs_labels && instance.is_cut_short() {
                        // Pruning may have dropped a label's own answer, whose value these metrics need.
                        let instance = planner.event(example.atom).at(example.span)?;
                        scored.0 = planner.runtime.posterior(instance.plan())?.evidence.ln().min(0.);
                    }
                    all.scores.errors.push(scored.0.exp() - scored.1);
                }
            }
            all.scores.errors.extend(differences(planner, &numeric)?);
        }
        Ok(all)
    }

    /// Gives how many of a case's examples are not answers.
    fn score(&mut self, case: &[&Example], instance: &Instance, values: &[Wide], store: &mut Store) -> usize {
        let scores = &mut self.scores;
        let position = |example: &&Example| {
            let label = instance.abstracted(store, example.atom);
            instance.answers().iter().position(|&answer| answer == label)
        };
        let labels: Vec<(Option<usize>, f64)> =
            case.iter().map(position).zip(case.iter().map(|example| example.target)).collect();
        let log = |answer: Option<usize>| answer.map_or(f64::NEG_INFINITY, |answer| values[answer].ln().min(0.));
        scores.examples.extend(labels.iter().map(|&(answer, target)| (log(answer), target)));
        let best = (0..values.len())
            .filter(|&at| !values[at].is_zero())
            .reduce(|best, at| if values[at].exceeds(values[best]) { at } else { best });
        let (confidence, is_best) = (log(best).exp(), |answer: Option<usize>| answer.is_some() && answer == best);
        if case[0].open.is_ground() {
            let is_true = confidence > 0.5;
            scores
                .predictions
                .extend(labels.iter().map(|&(_, target)| (confidence.max(1. - confidence), is_true == (target > 0.5))));
        } else if case.len() > 1 && case.iter().map(|example| example.atom).collect::<HashSet<_>>().len() < case.len() {
            // The same label twice is not a set of right answers, but separate observations.
            scores
                .predictions
                .extend(labels.iter().map(|&(answer, target)| (confidence, is_best(answer) == (target > 0.5))));
        } else {
            let top = labels.iter().map(|label| label.1).fold(0., f64::max);
            scores.predictions.push((
                confidence,
                labels.iter().any(|&(answer, target)| is_best(answer) && target == top) == (top > 0.),
            ));
        }
        labels.iter().filter(|&&(answer, target)| answer.is_none() && target > 0.).count()
    }

    /// An example without `?` is one verdict. A case with `?` is one on each label.
    fn judge(&mut self, case: &[&Example], instance: &Instance, values: &[Wide], store: &mut Store) {
        let (open, top) = (case[0].open, values.iter().map(|value| value.ln()).fold(f64::NEG_INFINITY, f64::max));
        let verdict = |score: f64, is_true| Verdict { score, is_predicted: score > 0.5f64.ln(), is_true };
        if open.is_ground() {
            return case.iter().for_each(|example| self.verdicts.add(Term::NIL, verdict(top, example.target > 0.5)));
        }
        let mut right: HashSet<Term> =
            case.iter().filter(|example| example.target > 0.5).map(|example| label(store, open, example.atom)).collect();
        let best = values.iter().position(|value| value.ln() == top);
        for (at, (&answer, value)) in instance.answers().iter().zip(values).enumerate() {
            let label = label(store, open, answer);
            let own = verdict(value.ln(), right.remove(&label));
            let is_predicted = if case[0].loss == Loss::Multilabel { own.is_predicted } else { best == Some(at) };
            self.verdicts.add(label, Verdict { is_predicted, ..own });
        }
        for example in case {
            let label = label(store, open, example.atom);
            right.remove(&label).then(|| self.verdicts.add(label, verdict(f64::NEG_INFINITY, true)));
        }
    }

    fn rank(&mut self, case: &[&Example], instance: &Instance, values: &[Wide], store: &mut Store) -> Result<()> {
        let open = case[0].open;
        if open.is_ground() {
            let hint = "mark the label with `?`, as in `genre(X, ?Genre)`";
            return Err(fault(format!("the example {} has no labels to rank", show(store, open)), hint));
        }
        self.rankings.cases.push(Vec::new());
        for (&answer, value) in instance.answers().iter().zip(values) {
            self.rankings.entry(label(store, open, answer)).0 = value.to_f64().min(1.);
        }
        case.iter().for_each(|example| self.rankings.entry(label(store, open, example.atom)).1 |= example.target > 0.5);
        Ok(())
    }
}

/// Whether the goal's one answer is certain, and is a number or a tensor.
fn is_numeric(example: &Example, instance: &Instance, store: &mut Store) -> bool {
    let (&[answer], Some(true)) = (instance.answers(), instance.plan().certainty()) else { return false };
    let predicted = label(store, example.open, answer);
    predicted.as_tensor().is_some() || store.as_number(predicted).is_some()
}

/// Each predicted number, less its label.
fn differences(planner: &mut Planner, examples: &[&Example]) -> Result<Vec<f64>> {
    let (grounder, mut pairs) = (&mut planner.grounder, Vec::new());
    for example in examples {
        let answers = grounder.solve(example.open).at(example.span)?;
        let answer = grounder.store.substitute(example.open, answers.bindings(0));
        pairs.extend([answer, example.atom].map(|atom| label(&mut grounder.store, example.open, atom)));
    }
    let (store, mut errors) = (&grounder.store, Vec::new());
    let values = planner.runtime.values(store, &pairs)?;
    let numbers = |at: usize| {
        store.as_f64(pairs[at]).map_or_else(|| values[at].iter().map(|&each| each.into()).collect(), |only| vec![only])
    };
    for (at, example) in examples.iter().enumerate() {
        let (predicted, given): (Vec<f64>, _) = (numbers(2 * at), numbers(2 * at + 1));
        if predicted.len() != given.len() || !predicted.iter().all(|number| number.is_finite()) {
            let message =
                format!("the prediction for {} is not {} finite numbers", show(store, example.atom), given.len());
            return Err(fault(message, "check the network's last layer, and its learning rate").at(example.span));
        }
        errors.extend(predicted.iter().zip(given).map(|(predicted, given)| predicted - given));
    }
    Ok(errors)
}
