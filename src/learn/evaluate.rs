//! Runs an `evaluate` block.

use super::cases::Predictions;
use super::examples::{Example, examples, theories};
use super::metrics::mean;
use super::plot::plot;
use super::{Mined, Plot};
use crate::diagnostic::{At, Result, fault};
use crate::infer::{Planner, Runtime};
use crate::program::{Declarations, Evaluate, Metric, Semantics};
use crate::syntax::show;
use crate::term::Term;
use hashbrown::{HashMap, HashSet};
use std::sync::Arc;

/// The results of an `evaluate` or a `mine` block.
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
    /// The axioms whose satisfaction was measured.
    pub axioms: usize,
    /// Whether a network gave every case the same values. It is checked only where labels are ranked.
    pub has_collapsed: bool,
    /// Present if the block asks for one.
    pub plot: Option<Arc<Plot>>,
    /// Present for a `mine` block.
    pub mined: Option<Arc<Mined>>,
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

fn evaluate_group(
    planner: &mut Planner,
    group: &[&Example],
    block: &Evaluate,
    metrics: &[Metric],
) -> Result<Evaluation> {
    let cases = grouped(group.iter().copied(), |example| example.open);
    let Predictions { scores, mut rankings, unprovable, reads_networks } = Predictions::of(planner, &cases, block)?;
    let (totals, store, mut values) = (rankings.totals(), &planner.grounder.store, Vec::new());
    for &metric in metrics {
        let name = metric.name().to_string();
        match metric {
            Metric::LabelPrecision => values.extend(
                totals.precisions().map(|(at, value)| (format!("{name}({})", show(store, rankings.labels[at])), value)),
            ),
            _ if metric.ranks_labels() => values.push((name, totals.metric(metric))),
            _ => values.extend(scores.metric(metric).map(|value| (name, value))),
        }
    }
    let (name, goals): (_, Vec<Term>) = (show(store, group[0].group), cases.iter().map(|case| case[0].open).collect());
    Ok(Evaluation {
        name,
        semantics: planner.semantics,
        metrics: values,
        cases: scores.predictions.len(),
        has_collapsed: reads_networks && rankings.is_constant(),
        unprovable,
        plot: block.plot.as_ref().map(|wanted| plot(planner, &goals, &rankings, wanted).map(Arc::new)).transpose()?,
        ..Evaluation::default()
    })
}

/// The block's metrics, or else the usual one for each kind of set. Each must have a set to measure.
fn metrics(block: &Evaluate, has_examples: bool, has_theories: bool) -> Result<Vec<Metric>> {
    let has_sets = |&metric: &Metric| if metric == Metric::Satisfaction { has_theories } else { has_examples };
    let unmet = block.metrics.iter().find(|metric| !has_sets(metric)).map(|metric| metric.name());
    if let Some(name) = unmet.or(block.plot.as_ref().filter(|_| !has_examples).map(|_| "plot")) {
        let kind = if has_examples { "a theory" } else { "examples" };
        return Err(fault(format!("`{name}` needs {kind}"), format!("name {kind} in `on`")));
    }
    let usual = [Metric::Accuracy, Metric::Satisfaction].into_iter().filter(has_sets);
    Ok(if block.metrics.is_empty() { usual.collect() } else { block.metrics.clone() })
}

pub fn evaluate(runtime: &Runtime, declarations: &Declarations, block: &Evaluate) -> Result<Evaluation> {
    let mut planner = Planner::new(runtime);
    let examples = examples(&mut planner, &declarations.examples, &block.on)?;
    let theories = theories::<f64>(&mut planner, declarations, &block.on)?;
    let wanted = metrics(block, !examples.is_empty(), !theories.is_empty()).at(block.span)?;
    let has_groups = block.on.goals.iter().any(|goal| !goal.0.is_ground());
    let groups = grouped(&examples, |example| if has_groups { example.group } else { Term::NIL });
    let groups = groups.iter().map(|group| evaluate_group(&mut planner, group, block, &wanted));
    let groups = groups.collect::<Result<Vec<_>>>().at(block.span)?;
    let all: Vec<&(String, f64)> = groups.iter().flat_map(|group| &group.metrics).collect();
    let mut seen = HashSet::new();
    let names = all.iter().map(|(name, _)| name).filter(|name| seen.insert(*name));
    let of_groups = |name: &String| (name.clone(), mean(all.iter().filter(|each| each.0 == *name).map(|each| each.1)));
    let (mut metrics, mut levels, mut axioms): (Vec<_>, _, _) = (names.map(of_groups).collect(), Vec::new(), 0);
    for (mut theory, _) in theories.into_iter().filter(|_| wanted.contains(&Metric::Satisfaction)) {
        levels.push(
            theory
                .measure(&mut planner, declarations.last_epoch(), None, runtime.testing(), 1.)
                .at(block.span)?
                .satisfaction,
        );
        axioms += theory.len();
    }
    metrics.extend(levels.into_iter().reduce(f64::min).map(|least| (Metric::Satisfaction.name().to_string(), least)));
    Ok(Evaluation {
        name: block.name.clone(),
        semantics: planner.semantics,
        metrics,
        cases: groups.iter().map(|group| group.cases).sum(),
        axioms,
        unprovable: groups.iter().map(|group| group.unprovable).sum(),
        plot: groups.first().filter(|_| !has_groups).and_then(|only| only.plot.clone()),
        has_collapsed: groups.iter().any(|group| group.has_collapsed),
        mined: None,
        groups: if has_groups { groups.clone() } else { Vec::new() },
    })
}
