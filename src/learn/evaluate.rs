//! Runs an `evaluate` block.

use super::cases::{Predictions, majority};
use super::examples::{Example, examples, theories};
use super::fidelity::explanatory_fidelity;
use super::metrics::{macro_f1, mean};
use super::permutation::by_network;
use super::plot::plot;
use super::{Exported, Mined, Plot, Reliability, Setting, Situation, Table};
use crate::diagnostic::{At, Result, fault};
use crate::groups::grouped;
use crate::infer::{Planner, Runtime};
use crate::program::{Evaluate, Metric, Semantics};
use crate::syntax::show;
use crate::term::Term;
use std::sync::Arc;

/// The results of an `evaluate`, `calibrate`, `cross_validate` or `mine` block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evaluation {
    /// The block's name.
    pub name: String,
    /// Each metric's name and value. Where there are groups, it is the mean of theirs.
    pub metrics: Vec<(String, f64)>,
    /// What the predictions' values meant.
    pub semantics: Semantics,
    /// The predictions that were scored, or the items that were mined.
    pub cases: usize,
    /// Those of them that are negative because a closed world does not list them.
    pub assumed_negatives: usize,
    /// The axioms whose satisfaction was measured.
    pub axioms: usize,
    /// Whether a network gave every case the same values. It is checked only where labels are ranked.
    pub has_collapsed: bool,
    /// Present if the block asks for one.
    pub plot: Option<Arc<Plot>>,
    /// Present if the options ask for them.
    pub predictions: Option<Arc<Table>>,
    /// With `ece` or `mce`, that of the whole model, and with `network_ece` that of each network.
    pub reliability: Vec<Reliability>,
    /// The networks whose classes were learnt permuted, and were aligned before they were measured.
    pub permuted: Vec<String>,
    /// Present for an `export` block.
    pub exported: Option<Arc<Exported>>,
    /// Present for a `mine` block.
    pub mined: Option<Arc<Mined>>,
    /// The examples whose label is not among the answers at all. They count as wrong.
    pub unprovable: usize,
    /// One entry for each value of the unbound variables in `on`, if it has any, or for each run of `cross_validate`.
    pub groups: Vec<Evaluation>,
}

impl Evaluation {
    /// Each metric is the mean over the groups that have it.
    pub(crate) fn mean_of(name: String, groups: Vec<Evaluation>) -> Evaluation {
        let alike = grouped(groups.iter().flat_map(|group| &group.metrics), |&own| &own.0);
        let metrics = alike.iter().map(|all| (all[0].0.clone(), mean(all.iter().map(|own| own.1)))).collect();
        let sum = |count: fn(&Evaluation) -> usize| groups.iter().map(count).sum();
        Evaluation {
            name,
            metrics,
            semantics: groups.first().map(|first| first.semantics).unwrap_or_default(),
            cases: sum(|group| group.cases),
            assumed_negatives: sum(|group| group.assumed_negatives),
            axioms: sum(|group| group.axioms),
            unprovable: sum(|group| group.unprovable),
            has_collapsed: groups.iter().any(|group| group.has_collapsed),
            groups,
            ..Evaluation::default()
        }
    }
}

/// Adds the metrics of each network on its labelled inputs, and their means.
fn add_networks(planner: &mut Planner, setting: Setting, block: &Evaluate, all: &mut Evaluation) -> Result<()> {
    let Some(sets) = &block.labels else { return Ok(()) };
    let mut examples = examples(planner, &setting.declarations.examples, sets)?;
    let (networks, other) = by_network(planner, &examples)?;
    if let Some(example) = other {
        let message =
            format!("{} is not the label of one network's input", show(&planner.grounder.store, example.atom));
        return Err(fault(message, "give such examples, as `digit(X, ?D)` is, in `labels = Set.`").at(example.span));
    }
    let mut scored = Vec::new();
    for network in &networks {
        all.permuted.extend(network.align(&mut examples).then(|| network.model.to_string()));
        let cases = grouped(network.examples.iter().map(|&at| &examples[at]), |example| example.open);
        scored
            .push((network.model.to_string(), Predictions::of(planner, setting.situation, &cases, &[], block)?.scores));
    }
    for (name, metric) in block.metrics.iter().filter_map(|own| Some((own.name(), own.of_each_network()?))) {
        let each =
            || scored.iter().filter_map(|(model, scores)| Some((format!("{name}({model})"), scores.metric(metric)?)));
        all.metrics.push((name.to_string(), mean(each().map(|own| own.1))));
        all.metrics.extend(each().filter(|_| scored.len() > 1));
    }
    if block.metrics.contains(&Metric::NetworkCalibrationError) {
        all.reliability.extend(scored.into_iter().map(|(name, scores)| Reliability { name, bins: scores.bins() }));
    }
    Ok(())
}

fn evaluate_group(
    planner: &mut Planner,
    situation: &Situation,
    group: &[&Example],
    block: &Evaluate,
    metrics: &[Metric],
) -> Result<Evaluation> {
    let cases = grouped(group.iter().copied(), |example| example.open);
    let Predictions { scores, mut rankings, mut verdicts, labels, records, unprovable, reads_networks } =
        Predictions::of(planner, situation, &cases, metrics, block)?;
    let (totals, store, mut values) = (rankings.totals(), &mut planner.grounder.store, Vec::new());
    for &metric in metrics {
        let name = metric.name().to_string();
        match metric {
            Metric::LabelPrecision => values.extend(
                totals.precisions().map(|(at, value)| (format!("{name}({})", show(store, rankings.labels[at])), value)),
            ),
            _ if metric.of_each_network().is_some() => {}
            Metric::MacroF1 => values.push((name, macro_f1(store, &labels, &block.ignored))),
            Metric::Majority => values.push((name, majority(store, group))),
            Metric::ExplanatoryFidelity if let Some((theory, span)) = block.theory => {
                values.push((name, explanatory_fidelity(situation, store, group, theory).at(span)?));
            }
            _ if metric.is_binary() => values.push((name, verdicts.metric(metric)?)),
            _ if metric.ranks_labels() => values.push((name, totals.metric(metric))),
            _ => values.extend(scores.metric(metric).map(|value| (name, value))),
        }
    }
    let (name, goals): (_, Vec<Term>) = (show(store, group[0].group), cases.iter().map(|case| case[0].open).collect());
    let is_drawn = metrics.iter().any(|own| matches!(own, Metric::CalibrationError | Metric::WorstCalibrationError));
    Ok(Evaluation {
        reliability: Vec::from_iter(is_drawn.then(|| Reliability { name: name.clone(), bins: scores.bins() })),
        name,
        semantics: planner.semantics,
        metrics: values,
        cases: scores.predictions.len(),
        predictions: (block.lists_predictions && !records.is_empty()).then(|| {
            Arc::new(Table {
                name: "predictions",
                columns: &["example", "target", "prediction", "value"],
                rows: records,
            })
        }),
        has_collapsed: reads_networks && rankings.is_constant(),
        unprovable,
        plot: block.plot.as_ref().map(|wanted| plot(planner, &goals, &rankings, wanted).map(Arc::new)).transpose()?,
        ..Evaluation::default()
    })
}

/// The block's metrics, or else the usual one for each kind of set. Each must have a set to measure.
fn metrics(block: &Evaluate, has_examples: bool, has_theories: bool, has_numbers: bool) -> Result<Vec<Metric>> {
    let has_sets = |&metric: &Metric| if metric == Metric::Satisfaction { has_theories } else { has_examples };
    let unmet = block.metrics.iter().find(|metric| !has_sets(metric)).map(|metric| metric.name());
    if let Some(name) = unmet.or(block.plot.as_ref().filter(|_| !has_examples).map(|_| "plot")) {
        let kind = if has_examples { "a theory" } else { "examples" };
        return Err(fault(format!("`{name}` needs {kind}"), format!("name {kind} in `on`")));
    }
    let usual = [if has_numbers { Metric::SquaredError } else { Metric::Accuracy }, Metric::Satisfaction]
        .into_iter()
        .filter(has_sets);
    Ok(if block.metrics.is_empty() { usual.collect() } else { block.metrics.clone() })
}

pub fn evaluate(outer: Runtime, setting: Setting, block: &Evaluate) -> Result<Evaluation> {
    evaluate_with(&mut Planner::new(&setting.situation.runtime(outer)), setting, block)
}

/// The planner keeps what it has grounded, for a block that runs again and again.
pub fn evaluate_with(planner: &mut Planner, setting: Setting, block: &Evaluate) -> Result<Evaluation> {
    let (runtime, declarations) = (planner.runtime, setting.declarations);
    let has_groups = block.on.goals.iter().any(|goal| !goal.0.is_ground());
    planner.weights_changed();
    if let Some(goal) =
        block.on.goals.iter().find(|goal| declarations.advice(&planner.grounder.store, goal.0).is_some())
    {
        return Err(fault("advice cannot be evaluated", "`train` reports how well the labels agree with it").at(goal.2));
    }
    let mut examples = examples(planner, &declarations.examples, &block.on)?;
    let assumed_negatives = setting.close_worlds(planner, &block.on, &mut examples, has_groups)?;
    let numbers = examples.iter().map(|example| example.number(setting.situation, &planner.grounder.store));
    let has_numbers = numbers.collect::<Result<Vec<_>>>()?.iter().any(Option::is_some);
    let theories = theories::<f64>(planner, declarations, &block.on)?;
    let wanted = metrics(block, !examples.is_empty(), !theories.is_empty(), has_numbers).at(block.span)?;
    let groups = grouped(&examples, |example| if has_groups { example.group } else { Term::NIL });
    let groups = groups.iter().map(|group| evaluate_group(planner, setting.situation, group, block, &wanted));
    let groups = groups.collect::<Result<Vec<_>>>().at(block.span)?;
    let (mut all, mut levels) =
        (Evaluation { semantics: planner.semantics, ..Evaluation::mean_of(block.name.clone(), groups) }, Vec::new());
    for (mut theory, _) in theories.into_iter().filter(|_| wanted.contains(&Metric::Satisfaction)) {
        levels.push(
            theory
                .measure(planner, declarations.last_epoch(), None, runtime.testing(), 1.)
                .at(block.span)?
                .satisfaction,
        );
        all.axioms += theory.len();
    }
    all.metrics
        .extend(levels.into_iter().reduce(f64::min).map(|least| (Metric::Satisfaction.name().to_string(), least)));
    all.assumed_negatives = assumed_negatives;
    if !has_groups {
        let only = all.groups.pop().unwrap_or_default();
        (all.plot, all.predictions, all.reliability) = (only.plot, only.predictions, only.reliability);
    }
    add_networks(planner, setting, block, &mut all).at(block.span)?;
    Ok(all)
}
