//! Atoms, strings, and lists of characters or codes.

use crate::diagnostic::{Result, Sources, fault};
use crate::ground::Grounder;
use crate::syntax::{Statements, parse};
use crate::term::{Number, Term};

impl Grounder<'_> {
    /// The text of a stored atom, string, number, or list of characters or codes.
    pub(super) fn text_of(&self, term: Term) -> Result<String> {
        let character = |item: Term| match item.as_text() {
            Some(text) => text.parse().ok(),
            None => char::from_u32(item.as_index()?.try_into().ok()?),
        };
        let text = match (term.as_text(), self.store.as_number(term)) {
            (Some(text), _) if term != Term::NIL => Some(text.to_string()),
            (_, Some(number)) => Some(number.to_string()),
            _ => self.store.as_list(term).and_then(|items| items.into_iter().map(character).collect()),
        };
        text.ok_or_else(|| self.expected("text", term))
    }

    pub(super) fn text_argument(&mut self, at: usize) -> Result<String> {
        let term = self.stored_alone(at)?;
        self.text_of(term)
    }

    /// `'$text'(Kind, Text, Converted)`
    pub(super) fn convert_text(&mut self) -> Result<bool> {
        let text = self.text_argument(1)?;
        let mut list = |item: fn(char) -> Term| self.heap.list(&text.chars().map(item).collect::<Vec<_>>());
        let converted = match self.args[0].as_text() {
            Some("string") => Term::string(&text),
            Some("codes") => list(|character| Term::index(character as usize)),
            Some("chars") => list(|character| Term::named(character.encode_utf8(&mut [0; 4]))),
            Some("number") => match Number::parse(text.trim()) {
                Some(number) => self.store.number(&number),
                None => return Ok(false),
            },
            _ => Term::named(&text),
        };
        self.give(2, converted)
    }

    pub(super) fn read_term(&mut self) -> Result<bool> {
        let (text, mut sources) = (self.text_argument(0)?, Sources::default());
        let file = sources.add("", text.clone(), true)?;
        let span = Statements::new(&text, file).single_term();
        let parsed = span.and_then(|span| parse(&sources, span, self.world.operators, &mut self.store, &[]));
        let term = parsed
            .map_err(|why| fault(format!("the text is not a term: {}", why.message), why.hint))?
            .node
            .lower(&mut self.store);
        let term = self.heap.thaw(&self.store, term, &mut Vec::new());
        self.give(1, term)
    }

    pub(super) fn concatenate(&mut self) -> Result<bool> {
        let list = self.stored_alone(0)?;
        let parts = self.store.as_list(list).ok_or_else(|| self.expected("a list of text", list))?;
        let text: String = parts.into_iter().map(|part| self.text_of(part)).collect::<Result<_>>()?;
        // Names are never freed, so one that doubles in a loop must be caught early.
        self.check_limits(16 * text.len())?;
        self.give(1, Term::named(&text))
    }

    /// `'$sub_text'(Text, Before, Length, Part)`
    pub(super) fn sub_text(&mut self) -> Result<bool> {
        let (text, before, length) = (self.text_argument(0)?, self.index_argument(1)?, self.index_argument(2)?);
        self.give(3, Term::named(&text.chars().skip(before).take(length).collect::<String>()))
    }

    /// `'$occurrences'(Text, Part, Positions)`, overlapping ones included.
    pub(super) fn occurrences(&mut self) -> Result<bool> {
        let (text, part) = (self.text_argument(0)?, self.text_argument(1)?);
        let starts = text.char_indices().map(|(start, _)| start).chain([text.len()]).enumerate();
        let positions: Vec<Term> =
            starts.filter(|&(_, start)| text[start..].starts_with(&part)).map(|(at, _)| Term::index(at)).collect();
        let positions = self.heap.list(&positions);
        self.give(2, positions)
    }

    /// `split_string(Text, Separators, Padding, Parts)`
    pub(super) fn split(&mut self) -> Result<bool> {
        let (text, separators, padding) = (self.text_argument(0)?, self.text_argument(1)?, self.text_argument(2)?);
        let parts =
            text.split(|c| separators.contains(c)).map(|part| Term::string(part.trim_matches(|c| padding.contains(c))));
        let parts = self.heap.list(&parts.collect::<Vec<_>>());
        self.give(3, parts)
    }
}
