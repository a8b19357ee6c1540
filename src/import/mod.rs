//! Programs for other tools' files. Each function gives the text of a program that runs from any folder.

mod ltn;

pub use ltn::ltn;

use crate::diagnostic::{Result, fault};
use crate::syntax::{Operators, Writer};
use crate::term::{Store, Term};
use std::path::Path;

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
