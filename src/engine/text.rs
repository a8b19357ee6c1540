//! Work on the text of a program that needs no program.

use super::Error;
use crate::diagnostic::{Fault, Sources};
use crate::syntax::{Block, Item, Statement, Statements, laid_out};
use hashbrown::HashSet;

fn add_braces(text: &str, block: &Block, braces: &mut HashSet<usize>) {
    let after = block.head.unwrap_or(block.kind).end as usize;
    braces.extend(Statements::first_token(&text[after..]).map(|at| after + at));
    for item in &block.items {
        if let Item::Block(inner) = item {
            add_braces(text, inner, braces);
        }
    }
}

/// The text with its spaces and indentation tidied. Comments and line breaks stay. `name` is for its faults.
pub fn format(name: &str, text: &str) -> Result<String, Error> {
    let (text, mut sources, mut braces) = (text.trim_start_matches('\u{feff}'), Sources::default(), HashSet::new());
    let (file, mut faults) =
        (sources.add(name, text.to_string(), false).map_err(Error::unplaced)?, Vec::<Fault>::new());
    for statement in Statements::new(text, file) {
        match statement {
            Ok(Statement::Block(block)) => add_braces(text, &block, &mut braces),
            other => faults.extend(other.err().filter(|_| faults.len() < 20)),
        }
    }
    if faults.is_empty() { Ok(laid_out(text, |at| braces.contains(&at))) } else { Err(Error::new(faults, &sources)) }
}

/// What a prompt has been given so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Nothing but comments.
    Empty,
    /// It has no full stop yet.
    Unfinished,
    /// One term that can be asked.
    Goal,
    /// Rules, weighted facts, declarations, blocks, or several statements.
    Statements,
}

impl Entry {
    /// Tells by its tokens alone, so it may yet have faults.
    pub fn of(text: &str) -> Entry {
        if !crate::syntax::is_complete(text) {
            return Entry::Unfinished;
        }
        match &Statements::new(text, 0).take(2).collect::<Vec<_>>()[..] {
            [] => Entry::Empty,
            [Ok(Statement::Fact(_) | Statement::Clause(_))] if !Statements::has_neck(text) => Entry::Goal,
            _ => Entry::Statements,
        }
    }
}
