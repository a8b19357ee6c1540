//! Results for programs. A number that is not finite, such as the logarithm of zero, is `null`.

use crate::{Error, Evaluation, Problem, Report, Semantics, Table, Training};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::io::{self, Write};

#[derive(Serialize)]
struct Answer<'a> {
    atom: &'a str,
    value: f64,
    log_value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    standard_error: Option<f64>,
}

/// The answers may be millions, so they are written without a tree of values.
#[derive(Serialize)]
struct Results<'a> {
    queries: Vec<Answer<'a>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn metrics(evaluation: &Evaluation) -> Value {
    let number = |value: f64| if evaluation.mined.is_some() { json!(value as u64) } else { json!(value) };
    evaluation.metrics.iter().map(|(name, value)| (name.clone(), number(*value))).collect()
}

fn by_name(evaluations: &[Evaluation], value: impl Fn(&Evaluation) -> Value) -> Value {
    evaluations.iter().map(|evaluation| (evaluation.name.clone(), value(evaluation))).collect()
}

fn table(table: &Table) -> Value {
    table
        .rows
        .iter()
        .map(|row| table.columns.iter().zip(row).map(|(column, cell)| (*column, json!(cell))).collect::<Value>())
        .collect()
}

fn details(evaluation: &Evaluation) -> Value {
    if let Some(mined) = &evaluation.mined {
        return mined
            .tables
            .iter()
            .map(|own| (own.name, table(own)))
            .chain([("items", json!(evaluation.cases))])
            .collect();
    }
    json!({
        "semantics": evaluation.semantics.to_string(),
        "cases": evaluation.cases,
        "assumed_negatives": evaluation.assumed_negatives,
        "axioms": evaluation.axioms,
        "unprovable": evaluation.unprovable,
        "permuted": evaluation.permuted,
        "groups": by_name(&evaluation.groups, metrics),
    })
}

fn training(training: &Training) -> Value {
    json!({
        "examples": training.examples,
        "assumed_negatives": training.assumed_negatives,
        "axioms": training.axioms,
        "semantics": training.semantics.to_string(),
        "skipped": training.skipped,
        "epochs": training.losses.len(),
        "kept_epoch": training.kept_epoch,
        "losses": training.losses,
        "satisfactions": training.satisfactions,
        "validation_metric": training.validation_metric,
        "validation_losses": training.validation_losses,
        "learnt": training.learnt,
        "advice": training.advice,
        "calibration": training.calibration.as_ref().map(metrics),
        "history": training.history,
    })
}

fn is_approximate(report: &Report) -> bool {
    report
        .evaluations
        .iter()
        .map(|evaluation| evaluation.semantics)
        .chain([report.semantics])
        .any(|semantics| semantics != Semantics::Exact)
}

fn problems(problems: &[Problem]) -> Value {
    let one = |Problem { message, hint, place }: &Problem| {
        let place = place.as_ref();
        let (file, line, column) =
            (place.map(|place| &place.file), place.map(|place| place.line), place.map(|place| place.column));
        json!({ "message": message, "hint": hint, "file": file, "line": line, "column": column })
    };
    problems.iter().map(one).collect()
}

/// Writes a report as one object on one line. It holds no timing, so equal runs give equal bytes.
pub fn write_json(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut rest = Map::new();
    rest.insert("log_evidence".into(), json!(report.log_evidence));
    rest.insert("metrics".into(), by_name(&report.evaluations, metrics));
    rest.insert("semantics".into(), json!(report.semantics.to_string()));
    rest.insert("approximate".into(), json!(is_approximate(report)));
    rest.extend(report.outcome.iter().flat_map(|outcome| super::outcome::json(outcome, &report.queries)));
    let optional = [
        ("evaluations", !report.evaluations.is_empty(), by_name(&report.evaluations, details)),
        ("training", !report.trainings.is_empty(), report.trainings.iter().map(training).collect()),
        ("output", !report.output.is_empty(), json!(report.output)),
        ("warnings", !report.warnings.is_empty(), problems(&report.warnings)),
    ];
    rest.extend(optional.into_iter().filter(|entry| entry.1).map(|(key, _, value)| (key.to_string(), value)));
    let queries = report.queries.iter().map(|answer| Answer {
        atom: &answer.atom,
        value: answer.value,
        log_value: answer.log_value,
        standard_error: answer.standard_error,
    });
    serde_json::to_writer(&mut *out, &Results { queries: queries.collect(), rest })?;
    writeln!(out)
}

/// Writes an error as one object with the keys `errors` and `output`.
pub fn write_error_json(error: &Error, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", json!({ "errors": problems(&error.problems), "output": error.output }))
}

/// Writes the warnings of a check that found no fault, as one object with the keys `errors` and `warnings`.
pub fn write_check_json(warnings: &[Problem], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", json!({ "errors": [], "warnings": problems(warnings) }))
}
