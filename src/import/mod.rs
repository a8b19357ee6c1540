//! Programs for other tools' files. Each function gives the text of a program that runs from any folder.

mod aleph;
mod boostsrl;
mod ltn;

pub use aleph::aleph;
pub use boostsrl::{BoostSrl, boostsrl};
pub use ltn::ltn;

use crate::diagnostic::{Result, fault};
use crate::syntax::{Operators, Writer};
use crate::term::{Store, Term};
use std::path::Path;

/// A predicate's name and arity.
type Name = (String, usize);

/// A program for another tool's files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// Its text.
    pub program: String,
    /// Each thing in the files that the program does not honour, and why. Its first comment lists them too.
    pub left_out: Vec<String>,
}

impl Imported {
    fn new(title: &str, left_out: Vec<(String, &str)>, body: &str) -> Imported {
        let mut seen = hashbrown::HashSet::new();
        let line = |(what, why): (String, &str)| {
            format!(
                "{}: {why}",
                commented(&what.split_whitespace().collect::<Vec<_>>().join(" ")).trim_end_matches(['.', ';'])
            )
        };
        let left_out: Vec<String> = left_out.into_iter().map(line).filter(|line| seen.insert(line.clone())).collect();
        let mut program = format!("% {}\n", commented(title));
        program += if left_out.is_empty() { "" } else { "%\n% Not honoured:\n" };
        program.extend(left_out.iter().map(|line| format!("%   {line}\n")));
        Imported { program: format!("{program}\n{body}"), left_out }
    }
}

fn indicator((name, arity): &Name) -> String {
    format!("{}/{arity}", written(Term::named(name)))
}

fn written(term: Term) -> String {
    Writer::quoted(&Store::default(), Operators::standard()).text(term)
}

/// A file's whole path, as a string of the language.
fn path_text(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).ok().and_then(|whole| whole.into_os_string().into_string().ok());
    whole
        .map(|whole| written(Term::string(&whole)))
        .ok_or_else(|| fault(format!("the path {} is not UTF-8", path.display()), "rename it"))
}

/// Text from a file, as one line of a comment.
fn commented(text: &str) -> String {
    text.replace(char::is_control, " ")
}
