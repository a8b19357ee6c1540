//! Interned names.

use hashbrown::HashMap;
use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

/// A name, interned for the life of the process. Its number depends on timing, so never order by it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(pub(super) u32);

macro_rules! well_known {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }
        impl Symbol { $(pub const $name: Symbol = Symbol(Position::$name as u32);)* }
        const WELL_KNOWN: &[&str] = &[$($text),*];
    };
}

well_known! {
    NIL "[]" CONS "[|]" BRACES "{}" COMMA "," SEMICOLON ";" TRUE "true" TUPLE "$tuple"
    PLUS "+" MINUS "-" TIMES "*" FLOOR_DIVIDE "//" MOD "mod" RANGE ".." WEIGHT "::"
    FLOAT "$float" BIG "$big" APPLY "$apply" SCORES "$scores" LEARNT "$learnt" CALL "call"
    CERTAIN "certain" UNCERTAIN "uncertain" QUERY "query" EVIDENCE "evidence" UTILITY "utility"
}

static IDS: LazyLock<RwLock<HashMap<&'static str, Symbol>>> =
    LazyLock::new(|| RwLock::new(WELL_KNOWN.iter().zip(0..).map(|(&text, id)| (text, Symbol(id))).collect()));
/// The texts of the others, which are read without a lock.
static TEXTS: boxcar::Vec<&'static str> = boxcar::Vec::new();

impl Symbol {
    pub fn new(text: &str) -> Symbol {
        if let Some(&symbol) = IDS.read().unwrap_or_else(PoisonError::into_inner).get(text) {
            return symbol;
        }
        let (ids, text) = (&mut *IDS.write().unwrap_or_else(PoisonError::into_inner), &*Box::leak(text.into()));
        *ids.entry(text).or_insert_with(|| Symbol((WELL_KNOWN.len() + TEXTS.push(text)) as u32))
    }

    /// Whether this is one of the constants above, which is quicker to ask than its text.
    pub fn is_well_known(self) -> bool {
        (self.0 as usize) < WELL_KNOWN.len()
    }

    pub fn text(self) -> &'static str {
        match WELL_KNOWN.get(self.0 as usize) {
            Some(text) => text,
            None => TEXTS[self.0 as usize - WELL_KNOWN.len()],
        }
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.text())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.text().fmt(out)
    }
}
