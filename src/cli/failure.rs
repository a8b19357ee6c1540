//! Why a command failed, and how that is shown.

use lgc::Problem;
use lgc::report::{Severity, render_problem};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

pub enum Failure {
    Program(lgc::Error),
    /// These two have a message and a hint.
    WrongCall(String, String),
    Other(String, String),
    Output(io::Error),
}

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl From<lgc::Error> for Failure {
    fn from(error: lgc::Error) -> Failure {
        Failure::Program(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

impl Failure {
    pub fn wrong_call(message: impl Into<String>, hint: impl Into<String>) -> Failure {
        Failure::WrongCall(message.into(), hint.into())
    }

    /// For an error in reading or writing this path.
    pub fn at<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Failure {
        move |error| {
            Failure::Other(
                format!("cannot use {}: {error}", path.display()),
                "check the path and its permissions".into(),
            )
        }
    }

    pub fn status(&self) -> u8 {
        match self {
            Failure::Program(error) => 1 + u8::from(error.is_wrong_call),
            Failure::WrongCall(..) => 2,
            Failure::Other(..) | Failure::Output(_) => 1,
        }
    }

    pub fn show(&self) {
        match self {
            Failure::Program(error) => show_problems(&error.problems, Severity::Error),
            Failure::WrongCall(message, hint) | Failure::Other(message, hint) => {
                note(&format!("Error: {message}\n  Help: {hint}"))
            }
            Failure::Output(error) => note(&format!("Error: cannot write the results: {error}")),
        }
    }
}

pub fn is_coloured(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// A line on standard error, which may be closed.
pub fn note(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

pub fn show_problems(problems: &[Problem], severity: Severity) {
    let text: String = problems.iter().map(|own| render_problem(own, severity, is_coloured(&io::stderr()))).collect();
    _ = io::stderr().write_all(text.as_bytes());
}
