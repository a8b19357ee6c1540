//! Results for people.

use crate::{AdviceUse, Answer, Cell, Evaluation, Report, Semantics, Training};
use std::io::{self, Write};

/// Answers are aligned unless the longest is longer than this.
const ALIGNED: usize = 60;

/// Eight significant digits, taken from the logarithm where the value has underflowed.
pub(super) fn probability(value: f64, log_value: f64) -> String {
    let trimmed = |text: String| text.trim_end_matches('0').trim_end_matches('.').to_string();
    if value == 1. || log_value == f64::NEG_INFINITY {
        return (value as u8).to_string();
    }
    let log10 = log_value / std::f64::consts::LN_10;
    let exponent = (log10 + 1e-9).floor();
    if (-4. ..7.).contains(&exponent) {
        return trimmed(format!("{value:.digits$}", digits = (7. - exponent) as usize));
    }
    format!("{}e{exponent}", trimmed(format!("{:.7}", 10f64.powf(log10 - exponent))))
}

/// Writes what the program wrote, and then its answers or its task's outcome.
pub fn write_results(report: &Report, out: &mut impl Write) -> io::Result<()> {
    out.write_all(report.output.as_bytes())?;
    if !report.output.is_empty() && !report.output.ends_with('\n') {
        writeln!(out)?;
    }
    if report.semantics != Semantics::Exact && !report.queries.is_empty() {
        writeln!(out, "% {}: {}", caveat(report.semantics), report.semantics)?;
    }
    match &report.outcome {
        Some(outcome) => super::outcome::write(outcome, &report.queries, out),
        None => write_answers(&report.queries, out),
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as "3 examples and 2 axioms", without a kind of which there are none.
fn both(count: usize, noun: &str, axioms: usize) -> String {
    let kinds = [(count, noun), (axioms, "axiom")].into_iter().filter(|kind| kind.0 > 0);
    kinds.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}

pub(super) fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) => text.clone(),
        Cell::Count(count) => count.to_string(),
        Cell::Number(number) => format!("{number:.4}"),
    }
}

/// A table's lines, each after a line end, with the columns aligned.
pub(super) fn aligned(columns: &[impl ToString], rows: &[Vec<Cell>]) -> String {
    let header: Vec<String> = columns.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> =
        std::iter::once(header).chain(rows.iter().map(|row| row.iter().map(cell).collect())).collect();
    let widths: Vec<usize> =
        (0..columns.len()).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).fold("\n".to_string(), |line, (cell, width)| format!("{line}  {cell:>width$}"))
    };
    rows.iter().map(line).collect()
}

fn approximation(semantics: Semantics) -> String {
    if semantics == Semantics::Exact { String::new() } else { format!(", {}: {semantics}", caveat(semantics)) }
}

fn caveat(semantics: Semantics) -> &'static str {
    if let Semantics::Fuzzy(_) = semantics { "degrees" } else { "approximate" }
}

pub(super) fn write_answers(answers: &[Answer], out: &mut impl Write) -> io::Result<()> {
    let width = answers.iter().map(|answer| answer.atom.len()).max().filter(|&longest| longest <= ALIGNED).unwrap_or(0);
    for answer in answers {
        out.write_all(answer.atom.as_bytes())?;
        out.write_all(b":")?;
        out.write_all(&[b' '; ALIGNED + 1][..=width.saturating_sub(answer.atom.chars().count())])?;
        match answer.standard_error {
            Some(error) => writeln!(out, "{} +- {error:.2e}", probability(answer.value, answer.log_value))?,
            None if answer.value == 1. => out.write_all(b"1\n")?,
            None => writeln!(out, "{}", probability(answer.value, answer.log_value))?,
        }
    }
    Ok(())
}

/// What a `train` block did, in a few lines.
pub fn describe_training(training: &Training) -> String {
    let Training { examples, axioms, seconds, kept_epoch, .. } = *training;
    let epochs = training.losses.len();
    let mut text =
        format!("trained on {} for {} in {seconds:.2} s", both(examples, "example", axioms), counted(epochs, "epoch"));
    text.extend(training.losses.last().map(|loss| format!(", loss {loss:.4}")));
    text.extend(training.satisfactions.last().map(|level| format!(", satisfaction {level:.4}")));
    let best = training.validation_losses.get(kept_epoch.wrapping_sub(1));
    text.extend(best.map(|loss| {
        format!("; kept epoch {kept_epoch}, validation {} {loss:.4}", training.validation_metric.unwrap_or("loss"))
    }));
    text += &approximation(training.semantics);
    text.extend(training.learnt.iter().map(|clause| format!("\n  {clause}")));
    if training.assumed_negatives > 0 {
        text += &format!(
            "\n  no negative example is listed, so {} count as false",
            counted(training.assumed_negatives, "unlisted atom")
        );
    }
    text.extend(training.advice.iter().map(describe_advice));
    text.extend(training.calibration.iter().map(|own| format!("\n  calibration{}", describe_evaluation(own))));
    if let Some(history) = &training.history {
        text += &format!("\n  history of {}", counted(history.steps.len(), "measurement"));
        text.extend(
            history
                .metrics
                .iter()
                .map(|own| format!("; {} and the loss correlate at {:.2}", own.name, own.correlation)),
        );
    }
    text
}

fn describe_advice(AdviceUse { advice, piece, touched, agreement, elsewhere }: &AdviceUse) -> String {
    let mut text = format!("\n  {advice}, piece {piece}: touches {}", counted(*touched, "case"));
    text.extend(agreement.map(|share| format!(", and the labels agree in {:.0}%", 100. * share)));
    text.extend(agreement.and(*elsewhere).map(|share| format!(" (elsewhere {:.0}%)", 100. * share)));
    text
}

/// An `evaluate` block's metrics on a line, and then each group's. For a `mine` block, its totals and its tables.
pub fn describe_evaluation(evaluation: &Evaluation) -> String {
    if evaluation.exported.is_some() {
        return format!("{}: {}, which --out writes", evaluation.name, counted(evaluation.cases, "item"));
    }
    let (digits, noun) = if evaluation.mined.is_some() { (0, "item") } else { (4, "case") };
    let assumed = Some(evaluation.assumed_negatives).filter(|&count| count > 0);
    let assumed = assumed.map_or(String::new(), |count| format!(", of which {count} are unlisted and count as false"));
    let metrics: Vec<String> =
        evaluation.metrics.iter().map(|(name, value)| format!("{name} {value:.digits$}")).collect();
    let mut text = format!(
        "{}: {} ({}{})",
        evaluation.name,
        metrics.join(", "),
        both(evaluation.cases, noun, evaluation.axioms) + &assumed,
        approximation(evaluation.semantics)
    );
    text.extend(
        evaluation
            .mined
            .iter()
            .flat_map(|mined| &mined.tables)
            .filter(|table| !table.rows.is_empty())
            .map(|table| aligned(table.columns, &table.rows)),
    );
    text.extend(
        evaluation
            .permuted
            .iter()
            .map(|name| format!("\n  {name} has learnt its classes permuted, so they were aligned first")),
    );
    // The runs within a group are many, and the group's own line sums them up.
    let line = |group| describe_evaluation(group).lines().next().map(|line| format!("\n  {line}"));
    text.extend(evaluation.groups.iter().filter_map(line));
    text
}
