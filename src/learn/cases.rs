//! Predicts cases, which are the examples that agree outside `?`, and gathers what the metrics need.

use super::binary::{Verdict, Verdicts};
use super::examples::Example;
use super::metrics::Scores;
use super::multilabel::Rankings;
use super::{Cell, Situation, direct};
use crate::diagnostic::{At, Result, fault};
use crate::ground::Oracle;
use crate::infer::{Batch, Instance, MOST_NODES, Planner, Real, Wide};
use crate::program::{Evaluate, Loss, Metric};
use crate::syntax::show;
use crate::term::{Store, Symbol, Term};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// The cases that are predicted at a time.
pub(super) const BATCH: usize = 256;

#[derive(Default)]
pub struct Predictions {
    pub scores: Scores,
    /// Filled only if a metric or a plot needs it.
    pub rankings: Rankings,
    /// Filled only if a metric needs it.
    pub verdicts: Verdicts,
    /// For each case, its likeliest label and its right one. Filled only for `macro_f1`.
    pub labels: Vec<[Term; 2]>,
    /// Each example, what is predicted of it, and that answer's value. Filled only if the block asks.
    pub records: Vec<Vec<Cell>>,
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

/// The share of the examples that have the commonest label, which is true or false where there is no `?`.
pub fn majority(store: &mut Store, examples: &[&Example]) -> f64 {
    let mut counts: HashMap<(Term, bool), usize> = HashMap::new();
    for example in examples.iter().filter(|example| example.open.is_ground() || example.target > 0.5) {
        *counts.entry((label(store, example.open, example.atom), example.target > 0.5)).or_default() += 1;
    }
    counts.values().max().map_or(0., |&most| most as f64 / counts.values().sum::<usize>() as f64)
}

/// A case's answers and their values.
pub(super) struct Predicted {
    pub answers: Vec<Term>,
    pub values: Vec<Wide>,
    /// Absent for an atom of a learned predicate.
    pub instance: Option<Instance>,
}

/// The first of the highest values, unless they are all 0.
pub(super) fn likeliest(values: &[Wide]) -> Option<usize> {
    let possible = (0..values.len()).filter(|&at| !values[at].is_zero());
    possible.reduce(|best, at| if values[at].exceeds(values[best]) { at } else { best })
}

pub(super) fn predict_planned<'a>(
    planner: &mut Planner,
    cases: impl Iterator<Item = &'a Example> + Clone,
) -> Result<Vec<Predicted>> {
    planner.expect(cases.clone().map(|own| own.open));
    let instances = cases.map(|first| planner.answers(first.open).at(first.span)).collect::<Result<Vec<_>>>()?;
    let (mut posteriors, largest) = (Vec::new(), instances.iter().map(|own| own.plan().tensor_nodes()).sum::<usize>());
    // With overlap there are more cases here, and more of them fit in a run.
    let runs = largest.div_ceil(MOST_NODES * planner.overlap().pow(2)).max(1);
    for some in instances.chunks(instances.len().div_ceil(runs).max(1)) {
        posteriors.extend(
            Batch::run(planner.runtime, some.iter().map(Instance::item), planner.runtime.testing())?.posteriors()?,
        );
    }
    let predicted = |(instance, posterior): (Instance, crate::infer::Posterior)| Predicted {
        answers: instance.answers().to_vec(),
        values: posterior.queries,
        instance: Some(instance),
    };
    Ok(instances.into_iter().zip(posteriors).map(predicted).collect())
}

fn predict(planner: &mut Planner, situation: &Situation, cases: &[Vec<&Example>]) -> Result<Vec<Predicted>> {
    let atoms: Vec<Term> = cases.iter().map(|case| case[0].open).collect();
    let direct = direct::answers(situation, &mut planner.grounder.store, &atoms).at(cases[0][0].span)?;
    let others = cases.iter().zip(&direct).filter(|each| each.1.is_none()).map(|each| each.0[0]);
    let mut planned = predict_planned(planner, others)?.into_iter();
    let unplanned = |answers: direct::Answers| {
        let (answers, values) =
            answers.into_iter().map(|(answer, log)| (answer, Wide::of(log.max(-700.).exp()))).unzip();
        Predicted { answers, values, instance: None }
    };
    Ok(direct.into_iter().filter_map(|own| own.map(unplanned).or_else(|| planned.next())).collect())
}

impl Predictions {
    pub fn of(
        planner: &mut Planner,
        situation: &Situation,
        cases: &[Vec<&Example>],
        metrics: &[Metric],
        block: &Evaluate,
    ) -> Result<Predictions> {
        let (mut all, asks) =
            (Predictions::default(), |wanted: fn(Metric) -> bool| metrics.iter().any(|&metric| wanted(metric)));
        let (ranks, measures) = (asks(Metric::ranks_labels) || block.plot.is_some(), asks(Metric::is_of_errors));
        let needs_labels =
            measures || asks(|metric| matches!(metric, Metric::NegativeLogLikelihood | Metric::LogLikelihood));
        let mut rest = cases;
        while let Some(cases @ [_, ..]) = rest.split_off(..rest.len().min(BATCH * planner.overlap())) {
            planner.runtime.limits.check_cancelled()?;
            let mut numeric = Vec::new();
            for (case, predicted) in cases.iter().zip(predict(planner, situation, cases)?) {
                let (store, instance) = (&mut planner.grounder.store, predicted.instance.as_ref());
                let missing = all.score(case, &predicted, store);
                all.reads_networks |= instance.is_some_and(|instance| instance.plan().has_networks());
                if asks(Metric::is_binary) {
                    all.judge(case, &predicted, store);
                }
                if ranks {
                    all.rank(case, &predicted, store).at(case[0].span)?;
                }
                let best = likeliest(&predicted.values);
                let answer = best
                    .map(|at| instance.map_or(predicted.answers[at], |own| own.concrete(store, predicted.answers[at])));
                if asks(|metric| metric == Metric::MacroF1) {
                    let right = case.iter().max_by(|a, b| a.target.total_cmp(&b.target)).map(|example| example.atom);
                    all.labels.push(
                        [answer, right].map(|atom| atom.map_or(Term::NIL, |atom| label(store, case[0].open, atom))),
                    );
                }
                let is_number = measures && is_numeric(case[0], &predicted, store);
                for example in case.iter().filter(|_| block.lists_predictions && !is_number) {
                    let own =
                        answer.filter(|_| !example.open.is_ground()).map(|answer| label(store, example.open, answer));
                    let value = best.map_or(0., |at| predicted.values[at].to_f64());
                    let own = own
                        .map_or_else(|| (example.open.is_ground() && value > 0.5).to_string(), |own| show(store, own));
                    all.records.push(vec![
                        Cell::Text(show(store, example.atom)),
                        Cell::Number(example.target),
                        Cell::Text(own),
                        Cell::Number(value),
                    ]);
                }
                if is_number {
                    numeric.extend(case.iter().map(|&example| (example, answer.unwrap_or(example.atom))));
                    continue;
                }
                let is_cut_short = instance.is_some_and(Instance::is_cut_short);
                all.unprovable += if is_cut_short { 0 } else { missing };
                let first = all.scores.examples.len() - case.len();
                for (example, scored) in case.iter().zip(&mut all.scores.examples[first..]) {
                    if needs_labels && is_cut_short {
                        // Pruning may have dropped a label's own answer, whose value these metrics need.
                        let instance = planner.event(example.atom).at(example.span)?;
                        scored.0 = planner.runtime.posterior(instance.plan())?.evidence.ln().min(0.);
                    }
                    all.scores.pairs.push([scored.0.exp(), scored.1]);
                }
            }
            for (pairs, (example, _)) in numbers(planner, &numeric)?.into_iter().zip(numeric) {
                let (atom, own) = (
                    show(&planner.grounder.store, example.atom),
                    pairs.iter().map(|pair| (pair[0] as f32).to_string()),
                );
                let own = if let [[only, _]] = pairs[..] {
                    Cell::Number(only)
                } else {
                    Cell::Text(own.collect::<Vec<_>>().join(" "))
                };
                all.records.extend(
                    block
                        .lists_predictions
                        .then(|| vec![Cell::Text(atom), Cell::Number(example.target), own, Cell::Number(1.)]),
                );
                all.scores.pairs.extend(pairs);
            }
        }
        Ok(all)
    }

    /// Gives how many of a case's examples are not answers.
    fn score(
        &mut self,
        case: &[&Example],
        Predicted { answers, values, instance }: &Predicted,
        store: &mut Store,
    ) -> usize {
        let scores = &mut self.scores;
        let position = |example: &&Example| {
            let label = instance.as_ref().map_or(example.atom, |instance| instance.abstracted(store, example.atom));
            answers.iter().position(|&answer| answer == label)
        };
        let labels: Vec<(Option<usize>, f64)> =
            case.iter().map(position).zip(case.iter().map(|example| example.target)).collect();
        let log = |answer: Option<usize>| answer.map_or(f64::NEG_INFINITY, |answer| values[answer].ln().min(0.));
        scores.examples.extend(labels.iter().map(|&(answer, target)| (log(answer), target)));
        // The sum of `(p - t)^2` over the answers, where a label that is no answer has `p` 0.
        let squares: f64 = values.iter().map(|value| value.to_f64().powi(2)).sum();
        let brier = |&(answer, target): &(Option<usize>, f64)| target * (target - 2. * log(answer).exp());
        let is_repeated =
            case.len() > 1 && case.iter().map(|example| example.atom).collect::<HashSet<_>>().len() < case.len();
        if is_repeated || case[0].open.is_ground() {
            scores.briers.extend(labels.iter().map(|label| squares + brier(label)));
        } else {
            scores.briers.push(squares + labels.iter().map(brier).sum::<f64>());
        }
        let best = likeliest(values);
        let (confidence, is_best) = (log(best).exp(), |answer: Option<usize>| answer.is_some() && answer == best);
        if case[0].open.is_ground() {
            let is_true = confidence > 0.5;
            scores
                .predictions
                .extend(labels.iter().map(|&(_, target)| (confidence.max(1. - confidence), is_true == (target > 0.5))));
        } else if is_repeated {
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
    fn judge(&mut self, case: &[&Example], Predicted { answers, values, .. }: &Predicted, store: &mut Store) {
        let (open, top) = (case[0].open, values.iter().map(|value| value.ln()).fold(f64::NEG_INFINITY, f64::max));
        let verdict = |score: f64, is_true| Verdict { score, is_predicted: score > 0.5f64.ln(), is_true };
        if open.is_ground() {
            return case.iter().for_each(|example| self.verdicts.add(Term::NIL, verdict(top, example.target > 0.5)));
        }
        let mut right: HashSet<Term> = case
            .iter()
            .filter(|example| example.target > 0.5)
            .map(|example| label(store, open, example.atom))
            .collect();
        let best = likeliest(values);
        for (at, (&answer, value)) in answers.iter().zip(values).enumerate() {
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

    fn rank(
        &mut self,
        case: &[&Example],
        Predicted { answers, values, .. }: &Predicted,
        store: &mut Store,
    ) -> Result<()> {
        let open = case[0].open;
        if open.is_ground() {
            let hint = "mark the label with `?`, as in `genre(X, ?Genre)`";
            return Err(fault(format!("the example {} has no labels to rank", show(store, open)), hint));
        }
        self.rankings.cases.push(Vec::new());
        for (&answer, value) in answers.iter().zip(values) {
            self.rankings.entry(label(store, open, answer)).0 = value.to_f64().min(1.);
        }
        case.iter().for_each(|example| self.rankings.entry(label(store, open, example.atom)).1 |= example.target > 0.5);
        Ok(())
    }
}

/// Whether the goal's one answer is certain, and is a number or a tensor.
fn is_numeric(example: &Example, Predicted { answers, instance, .. }: &Predicted, store: &mut Store) -> bool {
    let is_certain = instance.as_ref().is_none_or(|instance| instance.plan().certainty() == Some(true));
    let (&[answer], true) = (&answers[..], is_certain) else { return false };
    let predicted = label(store, example.open, answer);
    predicted.as_tensor().is_some() || store.as_number(predicted).is_some()
}

/// For each example and its answer, each predicted number with its label.
fn numbers(planner: &mut Planner, examples: &[(&Example, Term)]) -> Result<Vec<Vec<[f64; 2]>>> {
    let store = &mut planner.grounder.store;
    let terms: Vec<Term> = examples
        .iter()
        .flat_map(|&(example, answer)| [answer, example.atom].map(|atom| label(store, example.open, atom)))
        .collect();
    let values = planner.runtime.values(store, &terms)?;
    let of = |at: usize| {
        store.as_f64(terms[at]).map_or_else(|| values[at].iter().map(|&each| each.into()).collect(), |only| vec![only])
    };
    let pairs = |(at, (example, _)): (usize, &(&Example, Term))| {
        let (predicted, given): (Vec<f64>, _) = (of(2 * at), of(2 * at + 1));
        if predicted.len() != given.len() || !predicted.iter().all(|number| number.is_finite()) {
            let message =
                format!("the prediction for {} is not {} finite numbers", show(store, example.atom), given.len());
            return Err(fault(message, "check the network's last layer, and its learning rate").at(example.span));
        }
        Ok(predicted.into_iter().zip(given).map(|(predicted, given)| [predicted, given]).collect())
    };
    examples.iter().enumerate().map(pairs).collect()
}
