//! Numbers the constants of a world.

use super::Value;
use crate::diagnostic::{Result, Sources, fault};
use crate::syntax::{Operators, Statements, Writer, parse};
use crate::term::{Number, Store, Term};
use hashbrown::HashMap;

pub struct Constants {
    pub store: Store,
    pub terms: Vec<Term>,
    values: HashMap<Term, Value>,
}

impl Constants {
    pub fn new(store: Store) -> Constants {
        Constants { store, terms: Vec::new(), values: HashMap::new() }
    }

    /// Of a term of this store.
    #[inline]
    pub fn value(&mut self, term: Term) -> Value {
        *self.values.entry(term).or_insert_with(|| {
            self.terms.push(term);
            self.terms.len() as Value - 1
        })
    }

    pub fn import(&mut self, store: &Store, term: Term) -> Value {
        let term = if term.as_atom().is_some() { term } else { self.store.import(store, term) };
        self.value(term)
    }

    /// Of a constant as `text` gives it.
    pub fn read(&mut self, text: &str) -> Result<Value> {
        let term = read_constant(&mut self.store, text)?;
        Ok(self.value(term))
    }

    pub fn text(&self, value: Value) -> String {
        Writer::quoted(&self.store, Operators::standard()).text(self.terms[value as usize])
    }

    /// NaN for what is not a number, so that no comparison holds of it.
    pub fn number(&self, value: Value) -> f64 {
        self.store.as_f64(self.terms[value as usize]).unwrap_or(f64::NAN)
    }
}

/// The term that `writeq` gives this text for.
pub fn read_constant(store: &mut Store, text: &str) -> Result<Term> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if text.starts_with(|first: char| first.is_ascii_lowercase()) && text.bytes().all(is_word) {
        return Ok(Term::named(text));
    }
    if let Some(number) = Number::parse(text) {
        return Ok(store.number(&number));
    }
    let mut sources = Sources::default();
    let span = Statements::new(text, sources.add("", text.to_string(), false)?).single_term();
    let parsed = span.and_then(|span| parse(&sources, span, Operators::standard(), store, &[]));
    let term = parsed.ok().map(|parsed| parsed.node.lower(store)).filter(|term| term.is_ground());
    term.ok_or_else(|| fault(format!("`{text}` is not a constant"), "give a learned predicate names or numbers"))
}
