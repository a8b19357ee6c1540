//! Works out how a text table was saved: its separator, any title above it, and whether it has a header.

use super::columns::is_same_name;
use crate::diagnostic::{Result, fault};
use crate::program::{Column, DataBlock, Selector};
use crate::term::Number;
use csv::StringRecord;

/// How many rows are looked at.
const SAMPLE: usize = 100;

pub struct Dialect {
    pub separator: u8,
    /// The rows above the data that are not empty, the header included.
    pub leading: usize,
    pub names: Vec<String>,
    pub width: usize,
}

pub fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// The cells of a row, trimmed. Where spaces separate them, a run of spaces counts as one.
pub fn cells(record: &StringRecord, separator: u8) -> impl Iterator<Item = &str> {
    record.iter().filter(move |cell| separator != b' ' || !cell.is_empty()).map(|cell| {
        // The reader sees a quote only straight after the separator.
        let trimmed = cell.trim();
        trimmed
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .filter(|_| cell.starts_with(' '))
            .unwrap_or(trimmed)
    })
}

fn sample(text: &str, separator: u8) -> Vec<Vec<String>> {
    let rows = reader(text, separator)
        .into_records()
        .flatten()
        .map(|record| cells(&record, separator).map(String::from).collect::<Vec<_>>());
    rows.filter(|row| filled(row) > 0).take(SAMPLE).collect()
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// How many rows have the commonest width, and that width. Of equally common ones it is the widest.
fn usual_width(rows: &[Vec<String>]) -> (usize, usize) {
    rows.iter()
        .map(|row| (rows.iter().filter(|other| other.len() == row.len()).count(), row.len()))
        .max()
        .unwrap_or_default()
}

fn is_number(cell: &str) -> bool {
    Number::parse(&cell.replace(',', ".")).is_some()
}

/// The names that the block may find in a header.
fn wanted_names(block: &DataBlock) -> Vec<&str> {
    let mut names = Vec::new();
    for argument in &block.arguments {
        let columns = match &argument.selector {
            Some(Selector::Column(column) | Selector::Text(column)) => vec![column],
            Some(Selector::List(first, last) | Selector::Ones(first, last)) => vec![first, last],
            Some(Selector::Tensor(ranges)) => ranges.iter().flatten().collect(),
            _ => Vec::new(),
        };
        names.extend(
            columns
                .into_iter()
                .filter_map(|column| if let Column::Named(name) = column { Some(name.as_str()) } else { None }),
        );
        names.extend(argument.selector.is_none().then_some(argument.name.as_str()));
    }
    names
}

fn names_found(row: &[String], names: &[&str]) -> usize {
    names.iter().filter(|name| row.iter().any(|cell| is_same_name(name, cell))).count()
}

fn separator(text: &str, file: &str, block: &DataBlock, names: &[&str]) -> Result<u8> {
    let score = |separator: u8| {
        let rows = sample(text, separator);
        let (split, named) =
            (rows.iter().filter(|row| row.len() > 1).count(), rows.iter().map(|row| names_found(row, names)).max());
        let numbers = rows.iter().flatten().filter(|cell| is_number(cell)).count() * 8
            / rows.iter().map(Vec::len).sum::<usize>().max(1);
        (2 * split >= rows.len() && split > 0).then(|| ((named, usual_width(&rows).0, numbers), separator))
    };
    let mut candidates: Vec<_> = b",;\t|".iter().filter_map(|&separator| score(separator)).collect();
    candidates.sort();
    let needs_several = block.arguments.iter().any(|argument| {
        matches!(argument.selector, Some(Selector::Tensor(..) | Selector::List(..) | Selector::Ones(..)))
    }) || names.len() > 1 && sample(text, b',').iter().all(|row| names_found(row, names) == 0);
    match candidates[..] {
        [.., (a, first), (b, second)] if a == b => Err(fault(
            format!("{file} may be separated by {:?} or by {:?}", first as char, second as char),
            "say which, as in `separator = \";\".`",
        )),
        [.., (_, best)] => Ok(best),
        [] => Ok(if needs_several && score(b' ').is_some() { b' ' } else { b',' }),
    }
}

/// Whether a first row that has none of the block's names is a header, if that can be told.
fn is_header(first: &[String], rest: &[Vec<String>]) -> Option<bool> {
    let is_numeric = |column: usize| {
        let cells: Vec<&String> =
            rest.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty()).collect();
        !cells.is_empty() && cells.iter().all(|cell| is_number(cell))
    };
    let words = (0..first.len())
        .filter(|&column| is_numeric(column) && !first[column].is_empty() && !is_number(&first[column]))
        .count();
    let numbers = first.iter().filter(|cell| is_number(cell)).count();
    // A data frame without names is saved with 0, 1, 2, ... as its header.
    let counts_up =
        numbers > 2 && first.iter().filter(|cell| !cell.is_empty()).zip(0..).all(|(cell, at)| *cell == at.to_string());
    match (words, numbers) {
        (1.., 0) => Some(true),
        (0, 1..) if !counts_up => Some(false),
        _ => None,
    }
}

impl Dialect {
    pub fn of(text: &str, file: &str, block: &DataBlock) -> Result<Dialect> {
        let names = wanted_names(block);
        let separator = block.separator.map_or_else(|| separator(text, file, block, &names), Ok)?;
        let rows = sample(text, separator);
        if rows.is_empty() {
            return Err(fault(format!("{file} is empty"), "check that the right file was saved"));
        }
        // A title fills fewer cells than the table, and has no number of its own.
        let full = rows.iter().map(|row| filled(row)).max().unwrap_or(0);
        let is_title = |row: &&Vec<String>| filled(row) < full && 2 * filled(row) <= full.max(2) && !is_number(&row[0]);
        let titles = rows.iter().take_while(is_title).count();
        let named = (0..rows.len().min(titles + 4))
            .rev()
            .map(|at| (names_found(&rows[at], &names), at))
            .max_by_key(|found| found.0);
        let named = named.filter(|&(found, at)| found > 0 && (at <= titles || found == names.len())).map(|(_, at)| at);
        let header = match (block.header, named) {
            (Some(false), _) => None,
            (_, Some(at)) => {
                Some(if names_found(&rows[titles], &names) == names_found(&rows[at], &names) { titles } else { at })
            }
            (Some(true), None) => Some(titles),
            (None, None) => {
                let unclear = || {
                    let message =
                        format!("{file} starts with `{}`, which may be a header or data", rows[titles].join(", "));
                    fault(message, "add `header = true.` or `header = false.`, or name the arguments after the columns")
                };
                is_header(&rows[titles], &rows[titles + 1..]).ok_or_else(unclear)?.then_some(titles)
            }
        };
        let is_ragged =
            block.arguments.iter().any(|argument| matches!(argument.selector, Some(Selector::List(_, Column::Last))));
        let names = header.map(|at| rows[at].clone()).unwrap_or_default();
        let used = |row: &Vec<String>| row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let widest = rows.iter().map(used).max().unwrap_or(0);
        let width = match header {
            _ if is_ragged => widest,
            Some(_) => used(&names),
            None => usual_width(&rows).1.min(widest),
        };
        Ok(Dialect { separator, leading: header.map_or(0, |at| at + 1), names, width })
    }
}
