//! The page of a run's results.

use super::page::Page;
use super::text::probability;
use super::{chart, describe_training, diagram, plot, reasons_svg, reliability, write_results};
use crate::{Cell, Evaluation, Exported, Report, Training};
use std::io;

fn training(page: &mut Page, training: &Training) {
    page.text(&describe_training(training));
    let validation = format!("validation {}", training.validation_metric.unwrap_or("loss"));
    let curves = [
        ("loss", &training.losses),
        (&validation, &training.validation_losses),
        ("satisfaction", &training.satisfactions),
    ];
    let by_epoch = curves
        .map(|(name, values)| chart::line(name, "epoch", (1..).zip(values).map(|(at, &own)| [f64::from(at), own])));
    let by_step = training.history.iter().flat_map(|history| {
        history.metrics.iter().map(|own| {
            chart::line(&own.name, "step", history.steps.iter().zip(&own.values).map(|(&at, &own)| [at as f64, own]))
        })
    });
    page.figures(by_epoch.into_iter().chain(by_step));
}

fn figures(page: &mut Page, evaluation: &Evaluation) {
    page.figures((!evaluation.reliability.is_empty()).then(|| reliability::svg(&evaluation.reliability)));
    page.figures(evaluation.plot.iter().map(|own| plot::svg(own, &evaluation.name)));
    if let Some(Exported::Trees(trees)) = evaluation.exported.as_deref() {
        page.figures([diagram::svg(trees)]);
    }
    evaluation.groups.iter().for_each(|group| figures(page, group));
}

pub fn page(title: &str, report: &Report, explained: &[Report]) -> io::Result<Vec<u8>> {
    let (mut page, results) = (Page::new(title), |report: &Report| {
        let mut text = Vec::new();
        write_results(report, &mut text).map(|()| String::from_utf8_lossy(&text).into_owned())
    });
    report.warnings.iter().for_each(|warning| page.text(&format!("Warning: {warning}")));
    for evaluation in &report.evaluations {
        page.heading(&evaluation.name);
        page.text(&super::describe_evaluation(evaluation));
        figures(&mut page, evaluation);
    }
    if report.outcome.is_some() {
        page.heading("Results");
        page.text(&results(report)?);
    } else if !report.queries.is_empty() || !report.output.is_empty() {
        page.heading(&format!("Queries ({})", report.semantics));
        let row =
            |own: &crate::Answer| vec![Cell::Text(own.atom.clone()), Cell::Text(probability(own.value, own.log_value))];
        page.table(&["answer", "value"], report.queries.iter().map(row));
        report.output.lines().next().iter().for_each(|_| page.text(&report.output));
    }
    for (number, own) in (1..).zip(&report.trainings) {
        page.heading(&format!("Training {number}"));
        training(&mut page, own);
    }
    for own in explained.iter().filter(|own| !own.queries.is_empty()) {
        page.heading(&format!("Why {}", own.queries[0].atom));
        page.figures(reasons_svg(own));
        page.text(&results(own)?);
    }
    for learned in &report.learned {
        page.heading(&format!("{}/{}, as learned", learned.name, learned.arity));
        match &learned.diagrams[..] {
            [] => page.text(&learned.program),
            trees => page.figures([diagram::svg(trees)]),
        }
    }
    Ok(page.finish())
}
