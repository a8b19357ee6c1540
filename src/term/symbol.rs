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

struct Interner {
    ids: HashMap<&'static str, Symbol>,
    texts: Vec<&'static str>,
}

static INTERNER: LazyLock<RwLock<Interner>> = LazyLock::new(|| {
    let ids = WELL_KNOWN.iter().zip(0..).map(|(&text, id)| (text, Symbol(id))).collect();
    RwLock::new(Interner { ids, texts: WELL_KNOWN.to_vec() })
});

impl Symbol {
    pub fn new(text: &str) -> Symbol {
        if let Some(&symbol) = INTERNER.read().unwrap_or_else(PoisonError::into_inner).ids.get(text) {
            return symbol;
        }
        let Interner { ids, texts } = &mut *INTERNER.write().unwrap_or_else(PoisonError::into_inner);
        let text: &'static str = Box::leak(text.into());
        *ids.entry(text).or_insert_with(|| {
            texts.push(text);
            Symbol(texts.len() as u32 - 1)
        })
    }

    /// Whether this is one of the constants above, which is quicker to ask than its text.
    pub fn is_well_known(self) -> bool {
        (self.0 as usize) < WELL_KNOWN.len()
    }

    pub fn text(self) -> &'static str {
        match WELL_KNOWN.get(self.0 as usize) {
            Some(text) => text,
            None => INTERNER.read().unwrap_or_else(PoisonError::into_inner).texts[self.0 as usize],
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
