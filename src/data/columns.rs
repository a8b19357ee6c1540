//! Decides which columns of which file each argument takes.

use crate::diagnostic::{At, Result, fault, suggest};
use crate::program::{Column, DataBlock, Selector};

pub struct Heading {
    pub file: String,
    /// Empty if the file has no header.
    pub names: Vec<String>,
    pub width: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Value,
    Text,
    Tensor,
    List,
    /// A list that runs to the end of each row, however long that is.
    Rest,
    /// A list of the columns that hold 1.
    Ones,
}

pub struct Wanted {
    pub argument: usize,
    pub reading: Reading,
    /// Counted from 0 within the file.
    pub columns: Vec<usize>,
}

/// For a file whose columns are a name and a block of numbers. `layout` says so in a message.
pub fn refuse_selectors(wanted: &[Wanted], layout: &str) -> Result<()> {
    let is_plain = wanted.iter().all(|own| matches!(own.reading, Reading::Value | Reading::Text));
    if is_plain { Ok(()) } else { Err(fault(layout, "leave out the selector")) }
}

/// That block, once for each argument that reads it. Only a second reader costs a copy.
pub fn for_each_reader<T: Clone>(wanted: &[Wanted], block: T) -> impl Iterator<Item = T> + use<T> {
    std::iter::repeat_n(block, wanted.iter().filter(|own| own.columns != [0]).count())
}

/// `User ID`, `user_id` and `UserId` are one name.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let letters =
        |name: &str| name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>();
    !letters(a).is_empty() && letters(a) == letters(b)
}

/// The columns of all the files, side by side.
struct Columns<'a>(Vec<(&'a Heading, usize)>);

impl Columns<'_> {
    fn name(&self, at: usize) -> Option<&str> {
        self.0[at].0.names.get(self.0[at].1).map(String::as_str)
    }

    fn named(&self, name: &str) -> Result<Option<usize>> {
        let exact: Vec<usize> = (0..self.0.len()).filter(|&at| self.name(at) == Some(name)).collect();
        let alike = (0..self.0.len()).filter(|&at| self.name(at).is_some_and(|other| is_same_name(name, other)));
        match (if exact.is_empty() { alike.collect() } else { exact })[..] {
            [a, b, ..] => Err(fault(
                format!("columns {} and {} are both named `{name}`", a + 1, b + 1),
                "select one with `column(Number)`",
            )),
            ref found => Ok(found.first().copied()),
        }
    }

    /// A free column whose name is one slip from this one.
    fn misspelt(&self, name: &str, is_taken: &[bool]) -> Option<usize> {
        let is_near = |other: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase()) == 1;
        (0..self.0.len()).find(|&at| name.len() > 3 && !is_taken[at] && self.name(at).is_some_and(is_near))
    }

    fn too_few(&self, what: String) -> crate::diagnostic::Fault {
        let file = self.0.last().map_or("the file", |last| &last.0.file);
        fault(
            format!("{what}, but {file} ends after {} columns", self.0.len()),
            "columns count from 1; is `separator` right?",
        )
    }

    fn position(&self, column: &Column) -> Result<usize> {
        match column {
            Column::Last => {
                self.0.len().checked_sub(1).ok_or_else(|| self.too_few("the last column is selected".into()))
            }
            Column::Number(number) if *number <= self.0.len() => Ok(number - 1),
            Column::Number(number) => Err(self.too_few(format!("column {number} is selected"))),
            Column::Named(name) => self.named(name)?.ok_or_else(|| {
                fault(
                    format!("no column is named `{name}`"),
                    suggest(name, (0..self.0.len()).filter_map(|at| self.name(at))),
                )
            }),
        }
    }

    fn selected(&self, selector: &Selector) -> Result<(Reading, Vec<usize>)> {
        let (reading, ranges) = match selector {
            Selector::Column(column) => (Reading::Value, vec![[column, column]]),
            Selector::Text(column) => (Reading::Text, vec![[column, column]]),
            Selector::Tensor(ranges) => (Reading::Tensor, ranges.iter().map(|range| range.each_ref()).collect()),
            Selector::List(first, last @ Column::Last) => (Reading::Rest, vec![[first, last]]),
            Selector::List(first, last) => (Reading::List, vec![[first, last]]),
            Selector::Ones(first, last) => (Reading::Ones, vec![[first, last]]),
            Selector::Row | Selector::OneOf(_) => {
                return Err(fault("this selector takes no column", "use it for a variable of the path"));
            }
        };
        let mut all = Vec::new();
        for [first, last] in ranges {
            let (first, last) = (self.position(first)?, self.position(last)?);
            all.extend(first..=last);
            if first > last || [first, last].iter().any(|&at| !std::ptr::eq(self.0[all[0]].0, self.0[at].0)) {
                return Err(fault(
                    "this range of columns runs backwards, or spans two files",
                    "list the columns, as in `columns([x, y])`",
                ));
            }
        }
        Ok((reading, all))
    }
}

/// For each file, what the given arguments want of it. An argument has a selector, or else takes the column of its
/// name, or else the next column that no other argument has taken.
pub fn assign(block: &DataBlock, arguments: &[usize], headings: &[Heading]) -> Result<Vec<Vec<Wanted>>> {
    let columns =
        Columns(headings.iter().flat_map(|heading| (0..heading.width).map(move |at| (heading, at))).collect());
    let mut chosen = Vec::new();
    for argument in arguments.iter().map(|&at| &block.arguments[at]) {
        let by_name = || Ok(columns.named(&argument.name)?.map(|at| (Reading::Value, vec![at])));
        chosen.push(
            argument
                .selector
                .as_ref()
                .map_or_else(by_name, |selector| columns.selected(selector).map(Some))
                .at(argument.span)?,
        );
    }
    // A column with an empty name in a header is a row index or padding.
    let mut is_taken: Vec<bool> = (0..columns.0.len()).map(|at| columns.name(at) == Some("")).collect();
    chosen.iter().flatten().flat_map(|(_, range)| range).for_each(|&at| is_taken[at] = true);
    let (mut wanted, mut next): (Vec<Vec<Wanted>>, _) = (headings.iter().map(|_| Vec::new()).collect(), 0);
    for (&argument, choice) in arguments.iter().zip(chosen) {
        let free = (next..is_taken.len()).chain(0..next).find(|&at| !is_taken[at]).map(|at| (Reading::Value, vec![at]));
        let own = &block.arguments[argument];
        if let (None, Some((_, next))) = (&choice, &free)
            && let Some(meant) =
                columns.misspelt(&own.name, &is_taken).filter(|&at| at != next[0]).and_then(|at| columns.name(at))
        {
            let hint = format!(
                "did you mean `{meant}`? To take the next free column, write `{} = column({}).`",
                own.name,
                next[0] + 1
            );
            return Err(fault(format!("no column is named `{}`", own.name), hint).at(own.span));
        }
        let (reading, range) =
            choice.or(free).ok_or_else(|| columns.too_few(format!("`{}` needs a column", own.name)).at(own.span))?;
        (is_taken[range[0]], next) = (true, range[range.len() - 1] + 1);
        let heading = columns.0[range[0]].0;
        let file = headings.iter().position(|other| std::ptr::eq(other, heading)).unwrap_or_default();
        wanted[file].push(Wanted { argument, reading, columns: range.into_iter().map(|at| columns.0[at].1).collect() });
    }
    Ok(wanted)
}
