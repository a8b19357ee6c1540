//! Reads the cells of a text table.

use super::columns::{Reading, Wanted};
use super::dialect::{Dialect, cells, reader};
use super::{Extracted, floats};
use crate::diagnostic::{Fault, Result, fault};
use crate::files::decode;
use crate::program::DataBlock;
use crate::term::{Number, Store, Term};
use csv::StringRecord;
use hashbrown::HashMap;

const SHORT: usize = 16;
const MOST_ATOMS: usize = 1 << 18;

pub struct Table {
    file: String,
    text: String,
    /// The lines that `skip` removed from the top.
    skipped: usize,
    separator: u8,
    leading: usize,
    pub names: Vec<String>,
    pub width: usize,
}

/// What a cell holds.
enum Cell {
    Number(Number),
    /// A number with a decimal comma. It is in doubt if the comma could separate thousands.
    Comma(f64, bool),
    /// A number in some other spelling, such as `1,234.5` or `12%`.
    Formatted,
    Text,
}

fn classify(cell: &str) -> Cell {
    if cell.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Cell::Text;
    }
    if let Some(number) = Number::parse(cell) {
        return Cell::Number(number);
    }
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let plain = cell.replace('\u{2212}', "-");
    if let Some((whole, fraction)) = plain.trim_start_matches('-').split_once(',').filter(|(whole, _)| is_digits(whole))
        && let Some(Number::Float(value)) =
            Number::parse(&plain.replace(',', ".")).filter(|_| fraction.starts_with(|c: char| c.is_ascii_digit()))
    {
        return Cell::Comma(value, fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0'));
    }
    let bare = plain.trim_matches(|c: char| "-()%$€£".contains(c) || c.is_whitespace());
    let mut groups = bare.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let is_grouped =
        groups.next().is_some_and(|first| is_digits(first) && (first.len() <= 3 || bare.len() < plain.len()))
            && groups.next_back().is_none_or(|last| is_digits(last) && (last.len() == 3 || bare.contains([',', '.'])))
            && groups.all(|group| is_digits(group) && group.len() == 3);
    match Number::parse(&plain) {
        Some(number) => Cell::Number(number),
        None if is_grouped && bare.matches('.').count() < 3 => Cell::Formatted,
        None => Cell::Text,
    }
}

/// The state of reading one file's rows.
struct Rows<'a> {
    table: &'a Table,
    line: usize,
    /// The first number whose comma is in doubt, and whether some other has settled that commas are decimal.
    doubt: Option<Fault>,
    commas_are_decimal: bool,
    /// The first number like `1.200`, which is in doubt if commas are decimal.
    point: Option<Fault>,
    /// Each column's total so far, to tell a row of totals from data.
    totals: Vec<f64>,
    /// The atoms of short cells, by their bytes, which spares following a pointer to compare them.
    atoms: HashMap<[u8; SHORT], Term>,
}

impl Rows<'_> {
    fn fault(&self, column: usize, problem: &str, hint: &str) -> Fault {
        let name = self.table.names.get(column).map_or(String::new(), |name| format!(" ({name})"));
        fault(format!("{}, line {}, column {}{name}: {problem}", self.table.file, self.line, column + 1), hint)
    }

    fn number(&mut self, column: usize, cell: &str) -> Result<Option<Number>> {
        const HINT: &str = "save numbers plainly, as in 1234.5, or keep the column as text with `text(Column)`";
        let number = match classify(cell) {
            Cell::Number(number) => {
                let may_be_grouped = cell.len() > 4
                    && cell.as_bytes()[cell.len() - 4] == b'.'
                    && !cell.trim_start_matches('-').starts_with('0');
                if may_be_grouped && self.point.is_none() {
                    self.point = Some(self.fault(
                        column,
                        &format!("the point in `{cell}` may mark thousands, since other numbers have decimal commas"),
                        HINT,
                    ));
                }
                number
            }
            Cell::Comma(value, is_in_doubt) => {
                self.commas_are_decimal |= !is_in_doubt;
                if is_in_doubt && self.doubt.is_none() {
                    self.doubt = Some(self.fault(
                        column,
                        &format!("the comma in `{cell}` may mark decimals or thousands"),
                        HINT,
                    ));
                }
                Number::Float(value)
            }
            Cell::Formatted => return Err(self.fault(column, &format!("`{cell}` is a formatted number"), HINT)),
            Cell::Text => return Ok(None),
        };
        self.totals.resize(self.totals.len().max(column + 1), 0.);
        self.totals[column] += number.to_f64();
        Ok(Some(number))
    }

    fn term(&mut self, column: usize, cell: &str, store: &mut Store) -> Result<Term> {
        if cell.len() <= SHORT && cell.starts_with(|c: char| c.is_ascii_alphabetic()) && self.atoms.len() < MOST_ATOMS {
            let mut key = [0; SHORT];
            key[..cell.len()].copy_from_slice(cell.as_bytes());
            return Ok(*self.atoms.entry(key).or_insert_with(|| Term::named(cell)));
        }
        Ok(self.number(column, cell)?.map_or_else(|| Term::named(cell), |number| store.number(&number)))
    }

    fn single(&mut self, column: usize, cell: &str) -> Result<f32> {
        let number =
            self.number(column, cell)?.map(|number| number.to_f64() as f32).filter(|number| number.is_finite());
        let problem = || {
            if cell.is_empty() {
                "the cell is empty".to_string()
            } else {
                format!("`{cell}` is not a number that a tensor can hold")
            }
        };
        number.ok_or_else(|| {
            self.fault(column, &problem(), "a tensor needs a number in every cell; fill it in, or drop the row")
        })
    }

    /// The column's name, or else its number, if the cell says yes.
    fn flagged(&mut self, column: usize, cell: &str) -> Result<Option<Term>> {
        let is_one_of = |words: [&str; 2]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
        match self.number(column, cell)?.map(|number| number.to_f64()) {
            number if number == Some(1.) || is_one_of(["true", "yes"]) => {
                Ok(Some(self.table.names.get(column).map_or(Term::index(column + 1), |name| Term::named(name))))
            }
            number if number == Some(0.) || cell.is_empty() || is_one_of(["false", "no"]) => Ok(None),
            _ => Err(self.fault(column, &format!("`{cell}` is neither 0 nor 1"), "`ones` reads columns of 0 and 1")),
        }
    }

    fn is_totals(&self, row: &[&str]) -> bool {
        let is_total = |(cell, &total): (&&str, &f64)| match classify(cell) {
            Cell::Number(number) => total != 0. && (number.to_f64() / total - 1.).abs() < 1e-6,
            Cell::Comma(value, _) => total != 0. && (value / total - 1.).abs() < 1e-6,
            _ => false,
        };
        ["total", "totals", "grand total", "sum"].iter().any(|word| row[0].eq_ignore_ascii_case(word))
            && row.iter().zip(&self.totals).any(is_total)
    }

    fn check_width(&self, row: &[&str], wanted: &[Wanted]) -> Result<()> {
        let rest = wanted.iter().filter(|each| each.reading == Reading::Rest).map(|each| each.columns[0]).min();
        let needed = wanted
            .iter()
            .filter(|each| rest.is_some() && each.reading != Reading::Rest)
            .flat_map(|each| &each.columns)
            .max()
            .map(|last| last + 1);
        let width = self.table.width;
        let is_wrong = match rest {
            Some(start) => row.len() < needed.unwrap_or(0).max(start),
            None => row.len() < width || row[width..].iter().any(|cell| !cell.is_empty()),
        };
        if is_wrong {
            let message = format!(
                "{}, line {}: this row ends at column {}, but the table at column {width}",
                self.table.file,
                self.line,
                row.len()
            );
            return Err(fault(
                message,
                "is the file truncated, or a cell missing its quotes? `skip = N.` passes over lines at the top",
            ));
        }
        Ok(())
    }
}

impl Table {
    pub fn new(bytes: &[u8], file: &str, block: &DataBlock) -> Result<Table> {
        let mut text = decode(bytes, file)?;
        if text.contains('\0') {
            return Err(fault(format!("{file} is not text"), "save it as CSV in UTF-8, or set `format`"));
        }
        text.drain(..text.split_inclusive('\n').take(block.skip).map(str::len).sum::<usize>());
        let Dialect { separator, leading, names, width } = Dialect::of(&text, file, block)?;
        Ok(Table { file: file.to_string(), text, skipped: block.skip, separator, leading, names, width })
    }

    pub fn extract(&self, wanted: &[Wanted], store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
        let mut rows = Rows {
            table: self,
            line: 0,
            doubt: None,
            commas_are_decimal: false,
            point: None,
            totals: Vec::new(),
            atoms: HashMap::new(),
        };
        let mut outputs = vec![(Vec::new(), Vec::new()); wanted.len()];
        let (mut reader, mut record, mut seen) = (reader(&self.text, self.separator), StringRecord::new(), 0);
        while reader
            .read_record(&mut record)
            .map_err(|error| fault(format!("{}: {error}", self.file), "save it again as CSV"))?
        {
            let row: smallvec::SmallVec<[&str; 16]> = cells(&record, self.separator).collect();
            seen += usize::from(row.iter().any(|cell| !cell.is_empty()));
            if seen <= self.leading || row.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            rows.line = self.line_of(&record);
            rows.check_width(&row, wanted)?;
            if seen > self.leading + 2 && rows.is_totals(&row) {
                return Err(rows.fault(
                    0,
                    "this row holds the totals of those above",
                    "remove it, since it is not data",
                ));
            }
            if row.iter().eq(&self.names) {
                return Err(rows.fault(0, "the header is repeated", "remove it from the middle of the file"));
            }
            for (Wanted { reading, columns, .. }, (terms, numbers)) in wanted.iter().zip(&mut outputs) {
                let (first, last) = (columns[0], columns[columns.len() - 1]);
                match reading {
                    Reading::Value => terms.push(rows.term(first, row[first], store)?),
                    Reading::Text => terms.push(Term::named(row[first])),
                    Reading::Tensor => columns
                        .iter()
                        .try_for_each(|&at| rows.single(at, row[at]).map(|number| numbers.push(number)))?,
                    Reading::Ones => {
                        let ones = columns.iter().filter_map(|&at| rows.flagged(at, row[at]).transpose());
                        terms.push(ones.collect::<Result<Vec<_>>>().map(|items| store.list(&items))?);
                    }
                    Reading::List | Reading::Rest => {
                        let end = if *reading == Reading::Rest { row.len() } else { last + 1 };
                        let items =
                            (first..end).filter(|&at| !row[at].is_empty()).map(|at| rows.term(at, row[at], store));
                        terms.push(items.collect::<Result<Vec<_>>>().map(|items| store.list(&items))?);
                    }
                }
            }
        }
        if let Some(doubt) = if rows.commas_are_decimal { rows.point } else { rows.doubt } {
            return Err(doubt);
        }
        if self.text.bytes().filter(|&byte| byte == b'"').count() % 2 == 1
            && record_spans_lines(&self.text, self.separator)
        {
            return Err(fault(
                format!("{}, line {}: a quote is never closed", self.file, rows.line),
                "close it, or double a quote inside a cell",
            ));
        }
        let extracted = wanted.iter().zip(outputs).map(|(wanted, (terms, numbers))| match wanted.reading {
            Reading::Tensor => floats(vec![wanted.columns.len()], numbers),
            _ => Extracted::Terms(terms),
        });
        Ok((seen - self.leading, extracted.collect()))
    }

    /// The reader places a record before the line ends that precede it.
    fn line_of(&self, record: &StringRecord) -> usize {
        let Some(position) = record.position() else { return 0 };
        let ends = self.text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        self.skipped + position.line() as usize + ends.filter(|&&byte| byte == b'\n').count()
    }
}

/// Whether the last record has a line end in its last cell, as it does when a quote swallows the rest of the file.
fn record_spans_lines(text: &str, separator: u8) -> bool {
    reader(text, separator)
        .into_records()
        .flatten()
        .last()
        .is_some_and(|last| last.iter().next_back().is_some_and(|cell| cell.contains('\n')))
}
