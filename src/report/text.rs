//! Results for people.

use crate::{Answer, Evaluation, Report, Semantics, Training};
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
    if exponent >= -4. {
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
        writeln!(out, "% approximate: {}", report.semantics)?;
    }
    match &report.outcome {
        Some(outcome) => super::outcome::write(outcome, &report.queries, out),
        None => write_answers(&report.queries, out),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn approximation(semantics: Semantics) -> String {
    if semantics == Semantics::Exact { String::new() } else { format!(", approximate: {semantics}") }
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
    let Training { examples, seconds, kept_epoch, .. } = *training;
    let epochs = training.losses.len();
    let mut text =
        format!("trained on {} for {} in {seconds:.2} s", counted(examples, "example"), counted(epochs, "epoch"));
    text.extend(training.losses.last().map(|loss| format!(", loss {loss:.4}")));
    let best = training.validation_losses.get(kept_epoch.wrapping_sub(1));
    text.extend(best.map(|loss| format!("; kept epoch {kept_epoch}, validation loss {loss:.4}")));
    text += &approximation(training.semantics);
    text.extend(training.learnt.iter().map(|clause| format!("\n  {clause}")));
    text
}

/// An `evaluate` block's metrics on a line, and then each group's.
pub fn describe_evaluation(evaluation: &Evaluation) -> String {
    let metrics: Vec<String> = evaluation.metrics.iter().map(|(name, value)| format!("{name} {value:.4}")).collect();
    let mut text = format!(
        "{}: {} ({}{})",
        evaluation.name,
        metrics.join(", "),
        counted(evaluation.cases, "case"),
        approximation(evaluation.semantics)
    );
    text.extend(evaluation.groups.iter().map(|group| format!("\n  {}", describe_evaluation(group))));
    text
}
