//! Predicts each case of an `evaluate` block, and scores the predictions.

use super::examples::{Example, examples};
use super::metrics::Scores;
use crate::diagnostic::{At, Result};
use crate::infer::{Batch, Instance, Planner, Runtime, Wide};
use crate::program::{Evaluate, ExampleBlock, Metric, Semantics};
use crate::syntax::show;
use crate::term::{Store, Term};
use hashbrown::{HashMap, HashSet};

/// The cases that are predicted at a time.
const BATCH: usize = 256;

/// The results of an `evaluate` block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evaluation {
    /// The block's name.
    pub name: String,
    /// Each metric's name and value. Where there are groups, it is the mean of theirs.
    pub metrics: Vec<(String, f64)>,
    /// What the predictions' values meant.
    pub semantics: Semantics,
    /// The predictions that were scored.
    pub cases: usize,
    /// The examples whose label is not among the answers at all. They count as wrong.
    pub unprovable: usize,
    /// One entry for each value of the unbound variables in `on`, if it has any.
    pub groups: Vec<Evaluation>,
}

/// Groups items in order of first appearance.
fn grouped<'a>(
    examples: impl IntoIterator<Item = &'a Example>,
    key: impl Fn(&Example) -> Term,
) -> Vec<Vec<&'a Example>> {
    let (mut positions, mut groups) = (HashMap::new(), Vec::<Vec<&Example>>::new());
    for example in examples {
        let position = *positions.entry(key(example)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(example);
    }
    groups
}

/// Scores the examples that agree outside `?`, and gives how many of them are not answers.
fn score(case: &[&Example], instance: &Instance, values: &[Wide], store: &mut Store, scores: &mut Scores) -> usize {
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
        scores
            .predictions
            .push((confidence, labels.iter().any(|&(answer, target)| is_best(answer) && target == top) == (top > 0.)));
    }
    labels.iter().filter(|&&(answer, target)| answer.is_none() && target > 0.).count()
}

fn evaluate_group(planner: &mut Planner, group: &[&Example], block: &Evaluate) -> Result<Evaluation> {
    let (mut scores, mut unprovable) = (Scores::default(), 0);
    for cases in grouped(group.iter().copied(), |example| example.open).chunks(BATCH) {
        planner.runtime.limits.check_cancelled()?;
        planner.expect(cases.iter().map(|case| case[0].open));
        let instances =
            cases.iter().map(|case| planner.answers(case[0].open).at(case[0].span)).collect::<Result<Vec<_>>>()?;
        let posteriors = Batch::run(planner.runtime, instances.iter().map(Instance::item), planner.runtime.testing())?
            .posteriors()?;
        for ((case, instance), posterior) in cases.iter().zip(&instances).zip(posteriors) {
            let missing = score(case, instance, &posterior.queries, &mut planner.grounder.store, &mut scores);
            if !instance.is_cut_short() {
                unprovable += missing;
            } else if block
                .metrics
                .iter()
                .any(|metric| matches!(metric, Metric::NegativeLogLikelihood | Metric::SquaredError))
            {
                // Pruning may have dropped a label's own answer, whose value these metrics need.
                let first = scores.examples.len() - case.len();
                for (example, scored) in case.iter().zip(&mut scores.examples[first..]) {
                    let instance = planner.event(example.atom).at(example.span)?;
                    scored.0 = planner.runtime.posterior(instance.plan())?.evidence.ln().min(0.);
                }
            }
        }
    }
    let metrics = block.metrics.iter().map(|&metric| (metric.name().to_string(), scores.metric(metric))).collect();
    let name = show(&planner.grounder.store, group[0].group);
    Ok(Evaluation {
        name,
        semantics: planner.semantics,
        metrics,
        cases: scores.predictions.len(),
        unprovable,
        groups: Vec::new(),
    })
}

pub fn evaluate(runtime: &Runtime, blocks: &[ExampleBlock], block: &Evaluate) -> Result<Evaluation> {
    let mut planner = Planner::new(runtime);
    let examples = examples(&mut planner, blocks, &block.on)?;
    let has_groups = block.on.goals.iter().any(|goal| !goal.0.is_ground());
    let groups = grouped(&examples, |example| if has_groups { example.group } else { Term::NIL });
    let groups = groups
        .iter()
        .map(|group| evaluate_group(&mut planner, group, block))
        .collect::<Result<Vec<_>>>()
        .at(block.span)?;
    let mean = |at: usize| groups.iter().map(|group| group.metrics[at].1).sum::<f64>() / groups.len() as f64;
    Ok(Evaluation {
        name: block.name.clone(),
        semantics: planner.semantics,
        metrics: block.metrics.iter().enumerate().map(|(at, metric)| (metric.name().to_string(), mean(at))).collect(),
        cases: groups.iter().map(|group| group.cases).sum(),
        unprovable: groups.iter().map(|group| group.unprovable).sum(),
        groups: if has_groups { groups } else { Vec::new() },
    })
}
