//! Faults as users of the library see them.

use crate::diagnostic::{Cause, Diagnostic, Fault, Sources, Span};
use std::fmt;
use std::ops::Range;

/// At most this much of a long line is kept on each side of a problem.
const MARGIN: usize = 100;

/// Where in a program a problem is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file's path, or the name that the text was given.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// The text of the line, cut short if it is long.
    pub excerpt: String,
    /// The bytes of `excerpt` that are at fault.
    pub marked: Range<usize>,
}

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// Absent where no text of the program is at fault, as for a missing file.
    pub place: Option<Place>,
}

/// Why something failed: one problem or several.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// In the order of the program's text.
    pub problems: Vec<Problem>,
    /// Whether the options are at fault, rather than the program or its data.
    pub is_wrong_call: bool,
    /// What the program had written before it failed.
    pub output: String,
}

impl Place {
    pub(super) fn new(span: Span, sources: &Sources) -> Place {
        let (file, (line, column), start) = (sources.file(span.file), sources.position(span), span.start as usize);
        let line_start = file.text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line_end = file.text[start..].find(['\n', '\r']).map_or(file.text.len(), |at| start + at);
        let from = file.text.floor_char_boundary(start.saturating_sub(MARGIN)).max(line_start);
        let to = file.text.floor_char_boundary(start + 2 * MARGIN).min(line_end);
        let marked = start - from..(span.end as usize).min(to) - from;
        Place { file: file.name.clone(), line, column, excerpt: file.text[from..to].to_string(), marked }
    }
}

impl Problem {
    pub(super) fn new(fault: &Diagnostic, sources: &Sources) -> Problem {
        let place = fault.span.map(|span| Place::new(span, sources));
        Problem { message: fault.message.clone(), hint: fault.hint.clone(), place }
    }
}

impl Error {
    pub(super) fn new(faults: impl IntoIterator<Item = Fault>, sources: &Sources) -> Error {
        let faults: Vec<Fault> = faults.into_iter().collect();
        let is_wrong_call = faults.iter().all(|fault| fault.cause == Cause::WrongCall);
        Error {
            problems: faults.into_iter().map(|fault| Problem::new(&fault, sources)).collect(),
            is_wrong_call,
            output: String::new(),
        }
    }

    /// An error that no text of a program is at fault for.
    pub(crate) fn unplaced(fault: Fault) -> Error {
        Error::new([fault], &Sources::default())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Place { file, line, column, .. }) = &self.place {
            write!(out, "{file}:{line}:{column}: ")?;
        }
        write!(out, "{} ({})", self.message, self.hint)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}
