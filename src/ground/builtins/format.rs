//! `format/2`'s directives.

use crate::diagnostic::{Result, fault};
use crate::ground::Grounder;
use crate::syntax::{Style, Writer};
use crate::term::{Term, arithmetic};

/// The largest count, precision or column in a directive.
const MAX_COUNT: usize = 10_000;

/// Text with column stops: `~t` marks where padding goes, and `~|` or `~+` ends a column.
#[derive(Default)]
struct Line {
    text: String,
    column_start: usize,
    fills: Vec<(usize, char)>,
}

impl Line {
    fn column_of(&self, at: usize) -> usize {
        self.text[..at].chars().rev().take_while(|&c| c != '\n').count()
    }

    fn pad_to(&mut self, column: usize) {
        let missing = column.saturating_sub(self.column_of(self.text.len()));
        if self.fills.is_empty() {
            self.fills.push((self.text.len(), ' '));
        }
        let (share, mut extra) = (missing / self.fills.len(), missing % self.fills.len());
        for (at, fill) in self.fills.drain(..).rev() {
            self.text.insert_str(at, &fill.to_string().repeat(share + std::mem::take(&mut extra)));
        }
        self.column_start = self.text.len();
    }
}

/// Rust writes `1.5e3` where C and Prolog write `1.5e+03`.
fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$e}");
    match text.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => text,
    }
}

/// An integer with a decimal point before its last `decimals` digits, and perhaps commas between thousands.
fn decimal(integer: &str, decimals: usize, is_grouped: bool) -> String {
    let digits = integer.trim_start_matches('-');
    let padded = format!("{digits:0>width$}", width = decimals + 1);
    let (whole, fraction) = padded.split_at(padded.len() - decimals);
    let mut text = integer[..integer.len() - digits.len()].to_string();
    for (at, digit) in whole.chars().enumerate() {
        text.extend((is_grouped && at > 0 && (whole.len() - at) % 3 == 0).then_some(','));
        text.push(digit);
    }
    if decimals > 0 { format!("{text}.{fraction}") } else { text }
}

impl Grounder<'_> {
    /// The text for the format at this argument and the values at the next.
    pub(super) fn format(&mut self, at: usize) -> Result<String> {
        let (format, values) = (self.text_argument(at)?, self.stored_alone(at + 1)?);
        let mut values = self.store.as_list(values).unwrap_or(vec![values]).into_iter();
        let wrong = |problem: String| {
            fault(format!("in the format {format:?}, {problem}"), "give one value for each directive")
        };
        let mut next = || values.next().ok_or_else(|| wrong("there are too few values".into()));
        let (mut line, mut rest) = (Line::default(), format.chars().peekable());
        while let Some(character) = rest.next() {
            if character != '~' {
                line.text.push(character);
                continue;
            }
            let count = match rest.next_if(|&c| c == '*' || c == '`') {
                Some('*') => next()?.as_index(),
                Some(_) => rest.next().map(|fill| fill as usize),
                None => std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)).collect::<String>().parse().ok(),
            };
            let repeat = |text: &str| text.repeat(count.unwrap_or(1));
            match rest.next().unwrap_or(' ') {
                't' => line
                    .fills
                    .push((line.text.len(), count.and_then(|fill| char::from_u32(fill as u32)).unwrap_or(' '))),
                _ if count > Some(MAX_COUNT) => return Err(wrong(format!("a count is above {MAX_COUNT}"))),
                '|' => line.pad_to(count.unwrap_or(0)),
                '+' => line.pad_to(line.column_of(line.column_start) + count.unwrap_or(8)),
                '~' => line.text.push('~'),
                'n' => line.text += &repeat("\n"),
                'i' => drop(next()?),
                'c' => line.text += &repeat(&next().and_then(|code| self.character(code))?),
                directive => {
                    let unknown =
                        || fault(format!("`~{directive}` is not a format directive"), "use ~w, ~q, ~a, ~d, ~f or ~n");
                    line.text += &self.formatted(directive, count, &mut next)?.ok_or_else(unknown)?;
                }
            }
        }
        if values.next().is_some() { Err(wrong("there are too many values".into())) } else { Ok(line.text) }
    }

    fn character(&self, code: Term) -> Result<String> {
        let character = code.as_index().and_then(|code| char::from_u32(code.try_into().ok()?));
        character.map(String::from).ok_or_else(|| self.expected("a character code", code))
    }

    fn formatted(
        &self,
        directive: char,
        count: Option<usize>,
        mut next: impl FnMut() -> Result<Term>,
    ) -> Result<Option<String>> {
        let write = |term, style| Writer { style, ..Writer::quoted(&self.store, self.world.operators) }.text(term);
        let integer =
            |term| self.store.as_number(term).and_then(|n| n.to_big()).ok_or_else(|| self.expected("an integer", term));
        let float = |term| arithmetic::constant(&self.store, term).map(|number| number.to_f64());
        Ok(Some(match directive {
            'w' | 'a' => write(next()?, Style::Plain),
            'q' | 'p' => write(next()?, Style::Quoted),
            's' => self.text_of(next()?)?,
            'd' | 'D' => decimal(&integer(next()?)?.to_string(), count.unwrap_or(0), directive == 'D'),
            'r' => integer(next()?)?.to_str_radix(count.unwrap_or(8).clamp(2, 36) as u32),
            'f' | 'g' => {
                format!("{:.digits$}", float(next()?)?, digits = count.unwrap_or(if directive == 'f' { 6 } else { 4 }))
            }
            'e' => scientific(float(next()?)?, count.unwrap_or(6)),
            _ => return Ok(None),
        }))
    }
}
