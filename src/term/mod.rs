//! Terms in one machine word, the store that shares their structure, and arithmetic on them.

pub mod arithmetic;
mod heap;
mod number;
mod order;
mod registers;
mod store;
mod symbol;

pub use heap::{Heap, Mark, Variables};
pub use number::Number;
pub use registers::{Part, Register, Registers};
pub use store::{Store, View};
pub use symbol::Symbol;

/// A Prolog term.
///
/// A *stored* term has its structure in a [`Store`], where equal terms are the same word, and its variables are
/// numbered slots. Clauses, table keys and answers are stored terms. A *live* term may also point into a [`Heap`].
///
/// The low two bits are 00 for an integer and 10 for a float; otherwise the low byte is a tag.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Term(u64);

mod tag {
    pub const ATOM: u8 = 0x01;
    pub const STRING: u8 = 0x03;
    /// A number that does not fit the word.
    pub const BOXED: u8 = 0x05;
    pub const GROUND: u8 = 0x07;
    pub const ROW: u8 = 0x09;
    pub const INPUT: u8 = 0x0b;
    pub const LAZY: u8 = 0x0d;
    /// Set in every tag whose term may hold a variable.
    pub const MAY_VARY: u8 = 0x10;
    /// A stored compound with slots in it.
    pub const OPEN: u8 = 0x11;
    pub const SLOT: u8 = 0x13;
    pub const VARIABLE: u8 = 0x15;
    /// A compound on the heap.
    pub const CELL: u8 = 0x17;
    pub const UNSET: u8 = 0x19;
    pub const FUNCTOR: u8 = 0x1b;
    pub const BOOKMARK: u8 = 0x1d;
}

/// A tensor as logic sees it: a name for a value that is computed later, in a batch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Handle {
    /// A row of a loaded array.
    Row { array: u32, row: u32 },
    /// Stands for the n-th distinct tensor of any query with the same shape.
    Input(u32),
    /// An operation on other tensors, written as a ground compound.
    Lazy(Term),
}

/// Arity is kept in 24 bits.
pub const MAX_ARITY: usize = (1 << 24) - 1;
const FLOAT_BIAS: u64 = 1 << 60;

impl Term {
    pub const NIL: Term = Term::atom(Symbol::NIL);
    pub const TRUE: Term = Term::atom(Symbol::TRUE);
    /// What a clause's variable holds before its first use.
    pub const UNSET: Term = Term::tagged(tag::UNSET, 0);

    const fn tagged(tag: u8, payload: u64) -> Term {
        Term(payload << 8 | tag as u64)
    }

    #[inline]
    fn tag(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    fn payload(self) -> usize {
        (self.0 >> 8) as usize
    }

    pub const fn atom(name: Symbol) -> Term {
        Term::tagged(tag::ATOM, name.0 as u64)
    }

    pub fn named(text: &str) -> Term {
        Term::atom(Symbol::new(text))
    }

    pub fn string(text: &str) -> Term {
        Term::tagged(tag::STRING, Symbol::new(text).0.into())
    }

    pub fn slot(number: usize) -> Term {
        Term::tagged(tag::SLOT, number as u64)
    }

    /// A count or a position, which always fits.
    pub fn index(number: usize) -> Term {
        Term((number as u64) << 2)
    }

    #[inline]
    pub fn small_int(value: i64) -> Option<Term> {
        (value << 2 >> 2 == value).then_some(Term((value << 2) as u64))
    }

    /// Floats between about 1e-77 and 1e77 share two exponent bits, which serve as their tag.
    #[inline]
    pub fn small_float(value: f64) -> Option<Term> {
        let word = value.to_bits().wrapping_add(FLOAT_BIAS).rotate_left(3);
        (word & 3 == 2).then_some(Term(word))
    }

    pub fn tensor(handle: Handle) -> Term {
        match handle {
            Handle::Row { array, row } => Term::tagged(tag::ROW, u64::from(array) << 32 | u64::from(row)),
            Handle::Input(number) => Term::tagged(tag::INPUT, number.into()),
            Handle::Lazy(operation) => Term::tagged(tag::LAZY, operation.payload() as u64),
        }
    }

    /// Two small numbers that the solver keeps among a clause's variables. No program ever sees one.
    pub fn bookmark(first: usize, second: u32) -> Term {
        Term::tagged(tag::BOOKMARK, (first as u64) << 28 | u64::from(second))
    }

    pub fn as_bookmark(self) -> Option<(usize, u32)> {
        (self.tag() == tag::BOOKMARK).then(|| (self.payload() >> 28, self.payload() as u32 & ((1 << 28) - 1)))
    }

    /// The first cell of a compound.
    #[inline]
    fn functor(name: Symbol, arity: usize) -> Term {
        Term::tagged(tag::FUNCTOR, u64::from(name.0) << 24 | arity as u64)
    }

    #[inline]
    fn functor_name(self) -> Symbol {
        Symbol((self.0 >> 32) as u32)
    }

    #[inline]
    fn functor_arity(self) -> usize {
        self.payload() & MAX_ARITY
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        (self.0 & 3 == 0).then_some(self.0 as i64 >> 2)
    }

    /// The word, if half of it is enough.
    #[inline]
    pub fn narrow(self) -> Option<u32> {
        self.0.try_into().ok()
    }

    pub fn as_index(self) -> Option<usize> {
        usize::try_from(self.as_int()?).ok()
    }

    #[inline]
    fn as_small_float(self) -> Option<f64> {
        (self.0 & 3 == 2).then(|| f64::from_bits(self.0.rotate_right(3).wrapping_sub(FLOAT_BIAS)))
    }

    #[inline]
    pub fn as_atom(self) -> Option<Symbol> {
        (self.tag() == tag::ATOM).then(|| Symbol(self.payload() as u32))
    }

    /// The text of an atom or a string.
    pub fn as_text(self) -> Option<&'static str> {
        matches!(self.tag(), tag::ATOM | tag::STRING).then(|| Symbol(self.payload() as u32).text())
    }

    #[inline]
    pub fn as_slot(self) -> Option<usize> {
        (self.tag() == tag::SLOT).then(|| self.payload())
    }

    pub fn as_tensor(self) -> Option<Handle> {
        match self.tag() {
            tag::ROW => Some(Handle::Row { array: (self.0 >> 40) as u32, row: self.payload() as u32 }),
            tag::INPUT => Some(Handle::Input(self.payload() as u32)),
            tag::LAZY => Some(Handle::Lazy(Term::tagged(tag::GROUND, self.payload() as u64))),
            _ => None,
        }
    }

    /// Whether this is a stored term with no variable in it. Two such terms are equal only if they are the same word.
    #[inline]
    pub fn is_ground(self) -> bool {
        self.0 & 1 == 0 || self.tag() & tag::MAY_VARY == 0
    }

    #[inline]
    pub fn is_compound(self) -> bool {
        matches!(self.tag(), tag::GROUND | tag::OPEN | tag::CELL)
    }

    /// Whether this is a variable on the heap.
    #[inline]
    pub fn is_variable(self) -> bool {
        self.tag() == tag::VARIABLE
    }
}

/// A fast hash of a few terms.
#[inline]
pub fn hash_terms(terms: impl IntoIterator<Item = Term>) -> u64 {
    hash_words(terms.into_iter().map(|term| term.0))
}

#[inline]
pub fn hash_words(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0x243f_6a88_85a3_08d3, |hash, word| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}
