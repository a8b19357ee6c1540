//! Many runs: the mean and the spread of each configuration over its seeds, and the choice among them.

use super::page::Page;
use super::{chart, files::csv, text::aligned};
use crate::groups::grouped;
use crate::learn::{correlation, mean};
use crate::program::Metric;
use crate::{Cell, Report};
use hashbrown::HashSet;
use ndarray::Array1;
use serde::{Deserialize, Serialize};
use std::io;

/// A metric gives a point for each of these percentiles that a configuration beats.
const PERCENTILES: [f64; 4] = [0.01, 0.02, 0.03, 0.05];
const SHORTLIST: usize = 20;
/// The most columns of metrics that the table for a terminal has.
const SHOWN: usize = 6;

/// One run of a study.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StudyRun {
    /// The name and the value of each thing that tells its configuration from the others.
    pub settings: Vec<(String, String)>,
    /// Its seed.
    pub seed: u64,
    /// By `block.metric`. A value that is not finite is absent.
    pub metrics: Vec<(String, Option<f64>)>,
    /// Why it failed, if it did.
    pub error: Option<String>,
    /// Its warnings.
    pub warnings: Vec<String>,
}

impl StudyRun {
    /// Takes a report's warnings, its metrics, its histories' correlations, and up to 100 answers.
    pub fn record(&mut self, report: &Report) {
        let mut add = |name: String, value: f64| self.metrics.push((name, Some(value).filter(|own| own.is_finite())));
        for own in &report.evaluations {
            own.metrics.iter().for_each(|(metric, value)| add(format!("{}.{metric}", own.name), *value));
        }
        for own in report.trainings.last().iter().flat_map(|own| &own.history).flat_map(|own| &own.metrics) {
            add(format!("loss_correlation.{}", own.name), own.correlation);
        }
        report
            .queries
            .iter()
            .filter(|_| report.queries.len() <= 100)
            .for_each(|own| add(format!("query.{}", own.atom), own.value));
        self.warnings = report.warnings.iter().map(ToString::to_string).collect();
    }

    fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.iter().find(|own| own.0 == metric)?.1
    }
}

/// The runs that differ only in their seeds, without those that failed.
type Configuration<'a> = Vec<&'a StudyRun>;

/// The analysis of a study's runs.
pub struct Study<'a> {
    runs: &'a [StudyRun],
    configurations: Vec<Configuration<'a>>,
    metrics: Vec<&'a str>,
    /// Those that choose, each with the sign that makes lower better.
    criteria: Vec<(&'a str, f64)>,
}

/// Absent unless every run has the metric. One run has no spread.
fn summary(runs: &Configuration, metric: &str) -> Option<(f64, Option<f64>)> {
    let values: Array1<f64> = runs.iter().map(|run| run.value(metric)).collect::<Option<_>>()?;
    Some((mean(values.iter().copied()), (values.len() > 1).then(|| values.std(1.))))
}

fn name(runs: &Configuration) -> String {
    runs[0].settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn cell(value: Option<f64>) -> Cell {
    value.map_or(Cell::Text(String::new()), Cell::Number)
}

fn settings(run: &StudyRun) -> impl Iterator<Item = Cell> {
    let one = |text: &String| match text.parse::<f64>() {
        // As a number, a negative one needs no guard in a spreadsheet.
        Ok(number) if number < 0. && number.to_string() == *text => Cell::Number(number),
        _ => Cell::Text(text.clone()),
    };
    run.settings.iter().map(move |own| one(&own.1))
}

impl<'a> Study<'a> {
    /// Whether any metric of the chooser ranks the configurations.
    pub fn chooses(&self) -> bool {
        !self.criteria.is_empty()
    }

    /// `chooser` names the block, on validation data, whose metrics choose among the configurations.
    pub fn new(runs: &'a [StudyRun], chooser: Option<&str>) -> Study<'a> {
        let (configurations, mut seen) =
            (grouped(runs.iter().filter(|run| run.error.is_none()), |&run| &run.settings), HashSet::new());
        let metrics: Vec<&str> =
            runs.iter().flat_map(|run| &run.metrics).map(|own| &*own.0).filter(|&own| seen.insert(own)).collect();
        let criterion = |&name: &&'a str| {
            let own = name.strip_prefix(chooser?)?.strip_prefix('.')?;
            let metric = Metric::NAMES.iter().find(|known| known.0 == own && known.1 != Metric::Majority)?.1;
            Some((name, if metric.is_better_low() { 1. } else { -1. }))
        };
        Study { runs, criteria: metrics.iter().filter_map(criterion).collect(), configurations, metrics }
    }

    fn columns(&self, more: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        let names = self.runs.iter().take(1).flat_map(|run| &run.settings).map(|own| own.0.clone());
        names.chain(more.into_iter().map(|own| own.to_string())).collect()
    }

    /// For each criterion, each configuration's mean, made so that lower is better. One that is absent is the worst.
    fn costs(&self) -> Vec<Vec<f64>> {
        let cost = |runs, (metric, sign): (&str, f64)| summary(runs, metric).map_or(f64::MAX, |own| sign * own.0);
        self.criteria.iter().map(|&own| self.configurations.iter().map(|runs| cost(runs, own)).collect()).collect()
    }

    /// Each configuration's percentile score.
    fn scores(&self) -> Vec<u64> {
        let mut scores = vec![0; self.configurations.len()];
        for costs in self.costs() {
            let mut sorted = costs.clone();
            sorted.sort_by(f64::total_cmp);
            for place in PERCENTILES.map(|share| share * (sorted.len() - 1) as f64) {
                let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
                let level = below + place.fract() * (above - below);
                scores.iter_mut().zip(&costs).for_each(|(score, &own)| *score += u64::from(own < level));
            }
        }
        scores
    }

    /// Those that are best in some metric, and those of the highest scores that no other of them dominates.
    fn chosen(&self) -> Vec<usize> {
        let (costs, scores, mut all) = (self.costs(), self.scores(), Vec::from_iter(0..self.configurations.len()));
        all.sort_by_key(|&at| std::cmp::Reverse(scores[at]));
        let shortlist = &all[..all.len().min(SHORTLIST)];
        let dominates =
            |a: usize, b: usize| costs.iter().all(|own| own[a] <= own[b]) && costs.iter().any(|own| own[a] < own[b]);
        let least: Vec<f64> = costs.iter().map(|own| own.iter().copied().fold(f64::MAX, f64::min)).collect();
        let is_best = |at: usize| costs.iter().zip(&least).any(|(own, &least)| own[at] == least);
        let is_chosen = |&at: &usize| {
            is_best(at) || shortlist.contains(&at) && !shortlist.iter().any(|&other| dominates(other, at))
        };
        all.iter().copied().filter(is_chosen).collect()
    }

    fn table(&self, rows: impl IntoIterator<Item = usize>, metrics: &[&str]) -> (Vec<String>, Vec<Vec<Cell>>) {
        let (scores, is_scored) = (self.scores(), !self.criteria.is_empty());
        let row = |at: usize| {
            let runs = &self.configurations[at];
            let figure = |metric: &&str| match summary(runs, metric) {
                Some((mean, Some(spread))) => Cell::Text(format!("{mean:.4} ± {spread:.4}")),
                other => cell(other.map(|own| own.0)),
            };
            let counts = [runs.len() as u64].into_iter().chain(is_scored.then_some(scores[at]));
            settings(runs[0]).chain(counts.map(|own| Cell::Count(own as _))).chain(metrics.iter().map(figure)).collect()
        };
        let more = ["seeds"].into_iter().chain(is_scored.then_some("score")).chain(metrics.iter().copied());
        (self.columns(more), rows.into_iter().map(row).collect())
    }

    fn extremes(&self) -> Vec<Vec<Cell>> {
        let row = |(&(metric, _), costs): (&(&str, f64), Vec<f64>)| {
            let order = |a: &usize, b: &usize| costs[*a].total_cmp(&costs[*b]);
            let ends = [(0..costs.len()).min_by(order), (0..costs.len()).max_by(order)].into_iter().flatten();
            let cells = ends
                .map(|at| &self.configurations[at])
                .flat_map(|runs| [cell(summary(runs, metric).map(|own| own.0)), Cell::Text(name(runs))]);
            [Cell::Text(metric.to_string())].into_iter().chain(cells).collect()
        };
        self.criteria.iter().zip(self.costs()).map(row).collect()
    }

    /// The tables for a terminal: each configuration, or the chosen ones of many, and the best and worst of each metric.
    pub fn describe(&self) -> String {
        let is_shared = |metric: &&str| self.configurations.iter().all(|runs| summary(runs, metric).is_some());
        let shown: Vec<&str> = self.criteria.iter().map(|own| own.0).collect();
        let shown = if shown.is_empty() { self.metrics.iter().copied().filter(is_shared).collect() } else { shown };
        let is_long = self.configurations.len() > 3 * SHORTLIST && !self.criteria.is_empty();
        let rows = if is_long { self.chosen() } else { (0..self.configurations.len()).collect() };
        let (columns, rows) = self.table(rows, &shown[..shown.len().min(SHOWN)]);
        let choice = (!self.criteria.is_empty())
            .then(|| "\n".to_string() + &aligned(&["metric", "best", "with", "worst", "with"], &self.extremes()));
        let chosen = || {
            self.chosen()
                .into_iter()
                .take(SHORTLIST)
                .map(|at| name(&self.configurations[at]))
                .collect::<Vec<_>>()
                .join("; ")
        };
        (aligned(&columns, &rows) + &choice.map_or(String::new(), |table| format!("{table}\n\nchosen: {}", chosen())))
            .trim_start_matches('\n')
            .to_string()
    }

    fn page(&self) -> Vec<u8> {
        let mut page = Page::new(&format!("A study of {} runs", self.runs.len()));
        let means = |metric: &str| {
            self.configurations.iter().map(|runs| summary(runs, metric).map_or(f64::NAN, |own| own.0)).collect()
        };
        if !self.criteria.is_empty() {
            page.heading("Best and worst");
            page.table(&["metric", "best", "with", "worst", "with"], self.extremes());
            page.heading("Chosen configurations");
            let (columns, rows) = self.table(self.chosen(), &self.metrics);
            page.table(&columns, rows);
            page.heading("Correlation of the metrics");
            let names = || self.criteria.iter().map(|own| own.0);
            let row = |a: &str| {
                [Cell::Text(a.to_string())]
                    .into_iter()
                    .chain(names().map(|b| Cell::Number(correlation([means(a), means(b)]))))
                    .collect()
            };
            page.table(&[""].into_iter().chain(names()).collect::<Vec<_>>(), names().map(row));
        }
        page.heading("Mean and standard deviation over the seeds");
        let (columns, rows) = self.table(0..self.configurations.len(), &self.metrics);
        page.table(&columns, rows);
        page.heading("Distributions");
        let values = |metric| self.runs.iter().filter_map(|run| run.value(metric)).collect::<Vec<_>>();
        page.figures(self.metrics.iter().map(|metric| chart::histogram(metric, &values(metric))));
        let notes = |run: &StudyRun| run.error.iter().chain(&run.warnings).cloned().collect::<Vec<_>>().join("; ");
        let noted: Vec<Vec<Cell>> = self
            .runs
            .iter()
            .filter(|run| !notes(run).is_empty())
            .map(|run| settings(run).chain([Cell::Count(run.seed as _), Cell::Text(notes(run))]).collect())
            .collect();
        if !noted.is_empty() {
            page.heading("Errors and warnings");
            page.table(&self.columns(["seed", "message"]), noted);
        }
        page.finish()
    }

    /// The name and the bytes of `results.csv`, with a row for each run, of `summary.csv` and of `report.html`.
    pub fn files(&self) -> io::Result<Vec<(String, Vec<u8>)>> {
        let run = |run: &StudyRun| {
            let (seed, error) = (Cell::Count(run.seed as _), Cell::Text(run.error.clone().unwrap_or_default()));
            settings(run)
                .chain([seed])
                .chain(self.metrics.iter().map(|metric| cell(run.value(metric))))
                .chain([error])
                .collect()
        };
        let configuration = |(runs, score): (&Configuration, u64)| {
            let figures = self
                .metrics
                .iter()
                .map(|metric| summary(runs, metric))
                .flat_map(|own| [own.map(|own| own.0), own.and_then(|own| own.1)]);
            settings(runs[0])
                .chain([Cell::Count(runs.len() as _), Cell::Count(score as _)])
                .chain(figures.map(cell))
                .collect()
        };
        let both = self.metrics.iter().flat_map(|metric| [format!("{metric} mean"), format!("{metric} sd")]);
        let of_runs = self.columns(["seed"].iter().chain(&self.metrics).chain(&["error"]));
        let of_configurations = self.columns(["seeds".to_string(), "score".to_string()].into_iter().chain(both));
        Ok(vec![
            ("results.csv".to_string(), csv(&of_runs, self.runs.iter().map(run))?),
            (
                "summary.csv".to_string(),
                csv(&of_configurations, self.configurations.iter().zip(self.scores()).map(configuration))?,
            ),
            ("report.html".to_string(), self.page()),
        ])
    }
}
