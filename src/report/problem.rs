//! A problem, drawn under the line that it is about.

use crate::Problem;
use ariadne::{Color, Config, IndexType, Label, Report, ReportKind, Source};

/// How a problem is headed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It stopped the work.
    Error,
    /// It did not.
    Warning,
}

/// A program's or a file's text must not drive the terminal.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_control() && c != '\t' { ' ' } else { c }).collect()
}

/// A problem as several lines of text for a person, with terminal colours if asked.
pub fn render_problem(problem: &Problem, severity: Severity, is_coloured: bool) -> String {
    let (kind, colour) = if severity == Severity::Error {
        (ReportKind::Error, Color::Red)
    } else {
        (ReportKind::Warning, Color::Yellow)
    };
    let (message, hint) = (printable(&problem.message), printable(&problem.hint));
    let plain = format!("{kind}: {message}\n  Help: {hint}\n");
    let Some(place) = &problem.place else { return plain };
    // Empty lines above the excerpt give it its own number.
    let above = place.line - 1;
    let (span, mut drawn) = ((place.file.as_str(), above + place.marked.start..above + place.marked.end), Vec::new());
    let source = Source::from("\n".repeat(above) + &printable(&place.excerpt));
    let report = Report::build(kind, span.clone())
        .with_config(Config::default().with_color(is_coloured).with_index_type(IndexType::Byte))
        .with_message(message)
        .with_label(Label::new(span).with_color(colour).with_message(hint));
    report.finish().write((place.file.as_str(), source), &mut drawn).map_or(plain, |()| {
        let at = |column: usize| format!("{}:{}:{column} ", place.file, place.line);
        String::from_utf8_lossy(&drawn).replacen(
            &at(place.excerpt[..place.marked.start].chars().count() + 1),
            &at(place.column),
            1,
        )
    })
}
