//! The files that a run's results make.

use super::{diagram, mined, plot, reliability};
use crate::{Cell, Evaluation, Exported, Report};
use ndarray::ArrayView2;
use ndarray_npy::WriteNpyExt;
use std::io;

/// The file that holds what [`write_json`](super::write_json) writes.
pub const RESULTS_FILE: &str = "results.json";

/// A block's name as part of a file's. Different names stay different.
fn file_name(name: &str) -> String {
    let safe = |byte: u8| {
        if byte.is_ascii_alphanumeric() || byte == b'_' { char::from(byte).to_string() } else { format!("%{byte:02X}") }
    };
    name.bytes().map(safe).collect()
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it.
pub(super) fn csv(columns: &[impl AsRef<str>], rows: impl Iterator<Item = Vec<Cell>>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in std::iter::once(columns.iter().map(|own| Cell::Text(own.as_ref().to_string())).collect()).chain(rows) {
        writer.write_record(row.into_iter().map(|cell| match cell {
            Cell::Text(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Cell::Text(text) => text,
            Cell::Count(count) => count.to_string(),
            Cell::Number(number) => number.to_string(),
        }))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn add_files(evaluation: &Evaluation, stem: &str, files: &mut Vec<(String, Vec<u8>)>) -> io::Result<()> {
    files.extend(
        evaluation.plot.iter().map(|own| (format!("{stem}.svg"), plot::svg(own, &evaluation.name).into_bytes())),
    );
    if !evaluation.reliability.is_empty() {
        files.push((format!("{stem}.reliability.svg"), reliability::svg(&evaluation.reliability).into_bytes()));
    }
    if let Some(table) = &evaluation.predictions {
        files.push((format!("{stem}.{}.csv", table.name), csv(table.columns, table.rows.iter().cloned())?));
    }
    match evaluation.exported.as_deref() {
        Some(Exported::Trees(trees)) => files.push((format!("{stem}.svg"), diagram::svg(trees).into_bytes())),
        Some(Exported::Vectors { keys, numbers }) => {
            let (mut bytes, shape) = (Vec::new(), (keys.len(), numbers.len() / keys.len()));
            ArrayView2::from_shape(shape, numbers)
                .map_err(io::Error::other)?
                .write_npy(&mut bytes)
                .map_err(io::Error::other)?;
            let keys = csv(&["key"], keys.iter().map(|key| vec![Cell::Text(key.clone())]))?;
            files.extend([(format!("{stem}.npy"), bytes), (format!("{stem}.keys.csv"), keys)]);
        }
        None => {}
    }
    if let Some(found) = &evaluation.mined {
        files.extend(
            mined::files(found, &evaluation.name)?
                .into_iter()
                .map(|(ending, bytes)| (format!("{stem}.{ending}"), bytes)),
        );
    }
    evaluation
        .groups
        .iter()
        .try_for_each(|group| add_files(group, &format!("{stem}.{}", file_name(&group.name)), files))
}

fn metric_rows(block: &str, group: &str, evaluation: &Evaluation) -> Vec<Vec<Cell>> {
    let row = |(metric, value): &(String, f64)| {
        [block, group, metric]
            .map(|own| Cell::Text(own.to_string()))
            .into_iter()
            .chain([Cell::Number(*value)])
            .collect()
    };
    let inner =
        evaluation.groups.iter().flat_map(|own| metric_rows(block, format!("{group} {}", own.name).trim(), own));
    evaluation.metrics.iter().map(row).chain(inner).collect()
}

/// The name and the bytes of each file: the results as JSON and CSV, a page with a title and the explanations,
/// plots and trees as SVG, mined rules as CSV and as a theory,
/// learned predicates as clauses, and the counts of advice and histories as CSV.
pub fn result_files(title: &str, report: &Report, explained: &[Report]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = vec![(RESULTS_FILE.to_string(), Vec::new())];
    super::write_json(report, &mut files[0].1)?;
    files.push(("report.html".to_string(), super::html::page(title, report, explained)?));
    if !report.evaluations.is_empty() {
        let rows = report.evaluations.iter().flat_map(|own| metric_rows(&own.name, "", own));
        files.push(("metrics.csv".to_string(), csv(&["block", "group", "metric", "value"], rows)?));
    }
    if !report.queries.is_empty() {
        let rows = report.queries.iter().map(|own| vec![Cell::Text(own.atom.clone()), Cell::Number(own.value)]);
        files.push(("queries.csv".to_string(), csv(&["answer", "value"], rows)?));
    }
    report.evaluations.iter().try_for_each(|each| add_files(each, &file_name(&each.name), &mut files))?;
    for learned in &report.learned {
        let stem = format!("{}-{}", file_name(&learned.name), learned.arity);
        files.push((format!("{stem}.lgc"), learned.program.clone().into_bytes()));
        files.extend(
            learned.diagrams.first().map(|_| (format!("{stem}.svg"), diagram::svg(&learned.diagrams).into_bytes())),
        );
    }
    for (number, training) in (1..).zip(&report.trainings).filter(|each| !each.1.advice_counts.is_empty()) {
        let row = |(atom, count): &(String, i64)| vec![Cell::Text(atom.clone()), Cell::Number(*count as f64)];
        files.push((
            format!("advice-{number}.csv"),
            csv(&["example", "count"], training.advice_counts.iter().map(row))?,
        ));
    }
    for (number, history) in (1..).zip(&report.trainings).filter_map(|own| Some((own.0, own.1.history.as_ref()?))) {
        let columns: Vec<&str> =
            ["step", "loss"].into_iter().chain(history.metrics.iter().map(|own| &*own.name)).collect();
        let row = |at: usize| {
            let numbers = [history.losses[at]].into_iter().chain(history.metrics.iter().map(|own| own.values[at]));
            [Cell::Count(history.steps[at] as _)].into_iter().chain(numbers.map(Cell::Number)).collect()
        };
        files.push((format!("history-{number}.csv"), csv(&columns, (0..history.steps.len()).map(row))?));
    }
    Ok(files)
}
