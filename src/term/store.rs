//! Compound terms, each kept once.

use super::{Handle, Number, Symbol, Term, hash_terms, tag};
use crate::limits::deeper;
use hashbrown::{HashMap, HashTable};
use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;
use std::sync::Arc;

/// Holds the structure of stored terms. A query's store lies over the program's, which it shares and never changes.
#[derive(Clone, Default)]
pub struct Store {
    base: Option<Arc<Store>>,
    /// The address of `cells[0]`; lower ones belong to `base`.
    offset: usize,
    cells: Vec<Term>,
    addresses: HashTable<u32>,
}

/// A stored term, taken apart.
#[derive(Debug)]
pub enum View<'a> {
    Variable(usize),
    Number(Number),
    Atom(Symbol),
    String(&'static str),
    Tensor(Handle),
    Compound(Symbol, &'a [Term]),
}

#[inline]
pub(super) fn compound_at(cells: &[Term], address: usize) -> &[Term] {
    &cells[address..=address + cells[address].functor_arity()]
}

impl Store {
    pub fn over(base: &Arc<Store>) -> Store {
        debug_assert!(base.base.is_none(), "stores are at most two deep");
        Store { base: Some(base.clone()), offset: base.cells.len(), ..Store::default() }
    }

    /// This store and its base as one, with every term keeping its word.
    pub fn flattened(&self) -> Store {
        let mut flat = self.base.as_deref().cloned().unwrap_or_default();
        let mut address = 0;
        while address < self.cells.len() {
            let cells = compound_at(&self.cells, address);
            flat.intern(cells[0], &cells[1..]);
            address += cells.len();
        }
        flat
    }

    /// Where the next compound will be.
    pub fn end(&self) -> usize {
        self.offset + self.cells.len()
    }

    /// Where a stored compound is. No two are adjacent.
    #[inline]
    pub fn address(compound: Term) -> Option<usize> {
        compound.is_compound().then(|| compound.payload())
    }

    pub fn memory(&self) -> usize {
        self.cells.len() * size_of::<Term>() + self.addresses.allocation_size()
    }

    /// The functor and then the arguments of a stored compound.
    #[inline(always)]
    pub(super) fn cells(&self, compound: Term) -> &[Term] {
        match &self.base {
            Some(base) if compound.payload() < self.offset => compound_at(&base.cells, compound.payload()),
            _ => compound_at(&self.cells, compound.payload() - self.offset),
        }
    }

    /// One of those.
    #[inline(always)]
    pub(super) fn cell(&self, compound: Term, at: usize) -> Term {
        match &self.base {
            Some(base) if compound.payload() < self.offset => base.cells[compound.payload() + at],
            _ => self.cells[compound.payload() - self.offset + at],
        }
    }

    fn find(&self, hash: u64, functor: Term, args: &[Term]) -> Option<usize> {
        let is_it = |&at: &u32| self.cells[at as usize] == functor && self.cells[at as usize + 1..].starts_with(args);
        self.addresses.find(hash, is_it).map(|&at| at as usize + self.offset)
    }

    fn intern(&mut self, functor: Term, args: &[Term]) -> u64 {
        let hash = hash_terms(std::iter::once(functor).chain(args.iter().copied()));
        let known = self.find(hash, functor, args).or_else(|| self.base.as_ref()?.find(hash, functor, args));
        if let Some(address) = known {
            return address as u64;
        }
        let Store { cells, addresses, .. } = self;
        let at = cells.len();
        cells.push(functor);
        cells.extend_from_slice(args);
        addresses.insert_unique(hash, at as u32, |&at| hash_terms(compound_at(cells, at as usize).iter().copied()));
        (at + self.offset) as u64
    }

    /// `name(args...)`, or the atom `name` if there are no arguments.
    pub fn compound(&mut self, name: Symbol, args: &[Term]) -> Term {
        if args.is_empty() {
            return Term::atom(name);
        }
        let tag = if args.iter().all(|arg| arg.is_ground()) { tag::GROUND } else { tag::OPEN };
        Term::tagged(tag, self.intern(Term::functor(name, args.len()), args))
    }

    pub fn build(&mut self, name: &str, args: &[Term]) -> Term {
        self.compound(Symbol::new(name), args)
    }

    pub fn list(&mut self, items: &[Term]) -> Term {
        self.list_onto(items, Term::NIL)
    }

    pub fn list_onto(&mut self, items: &[Term], tail: Term) -> Term {
        items.iter().rev().fold(tail, |rest, &item| self.compound(Symbol::CONS, &[item, rest]))
    }

    #[inline]
    pub fn number(&mut self, number: &Number) -> Term {
        match *number {
            Number::Int(value) => Term::small_int(value).unwrap_or_else(|| self.big(&value.into())),
            Number::Float(value) => self.float(value),
            Number::Big(ref value) => self.big(value),
        }
    }

    pub fn float(&mut self, value: f64) -> Term {
        Term::small_float(value).unwrap_or_else(|| {
            // Adding zero turns -0.0 into 0.0, so that the two unify.
            let bits = (value + 0.).to_bits();
            self.boxed(Symbol::FLOAT, [bits as u32, (bits >> 32) as u32].into_iter())
        })
    }

    fn big(&mut self, value: &BigInt) -> Term {
        let sign = u32::from(value.sign() == Sign::Minus);
        self.boxed(Symbol::BIG, std::iter::once(sign).chain(value.iter_u32_digits()))
    }

    fn boxed(&mut self, kind: Symbol, words: impl Iterator<Item = u32>) -> Term {
        let args: SmallVec<[Term; 4]> = words.map(|word| Term::index(word as usize)).collect();
        Term::tagged(tag::BOXED, self.intern(Term::functor(kind, args.len()), &args))
    }

    #[inline]
    pub fn as_number(&self, term: Term) -> Option<Number> {
        if let Some(value) = term.as_int() {
            return Some(Number::Int(value));
        }
        if let Some(value) = term.as_small_float() {
            return Some(Number::Float(value));
        }
        (term.tag() == tag::BOXED).then(|| self.unbox(term))
    }

    fn unbox(&self, term: Term) -> Number {
        let cells = self.cells(term);
        let word = |cell: &Term| (cell.0 >> 2) as u32;
        if cells[0].functor_name() == Symbol::FLOAT {
            return Number::Float(f64::from_bits(u64::from(word(&cells[1])) | u64::from(word(&cells[2])) << 32));
        }
        let sign = if word(&cells[1]) == 1 { Sign::Minus } else { Sign::Plus };
        BigInt::new(sign, cells[2..].iter().map(word).collect()).into()
    }

    pub fn as_f64(&self, term: Term) -> Option<f64> {
        self.as_number(term).map(|number| number.to_f64())
    }

    pub fn view(&self, term: Term) -> View<'_> {
        if let Some(number) = self.as_number(term) {
            return View::Number(number);
        }
        if let Some(handle) = term.as_tensor() {
            return View::Tensor(handle);
        }
        match term.tag() {
            tag::ATOM => View::Atom(Symbol(term.payload() as u32)),
            tag::STRING => View::String(Symbol(term.payload() as u32).text()),
            tag::GROUND | tag::OPEN => View::Compound(self.cells(term)[0].functor_name(), self.args(term)),
            _ => View::Variable(term.payload()),
        }
    }

    /// A word for a compound's name and arity. Any other term stands for itself.
    #[inline(always)]
    pub fn functor(&self, term: Term) -> Term {
        if term.is_compound() { self.cell(term, 0) } else { term }
    }

    /// The arguments of a compound; none for any other term.
    #[inline(always)]
    pub fn args(&self, term: Term) -> &[Term] {
        if term.is_compound() { &self.cells(term)[1..] } else { &[] }
    }

    /// The name and arguments of an atom or a compound.
    #[inline]
    pub fn callable(&self, term: Term) -> Option<(Symbol, &[Term])> {
        if !term.is_compound() {
            return Some((term.as_atom()?, &[]));
        }
        let cells = self.cells(term);
        Some((cells[0].functor_name(), &cells[1..]))
    }

    /// Like `callable`, with the name as text, for matching.
    pub fn parts(&self, term: Term) -> Option<(&'static str, &[Term])> {
        self.callable(term).map(|(name, args)| (name.text(), args))
    }

    /// The items of a list, and what follows the last of them.
    pub fn list_prefix(&self, mut list: Term) -> (Vec<Term>, Term) {
        let mut items = Vec::new();
        while let Some((Symbol::CONS, &[item, rest])) = self.callable(list) {
            items.push(item);
            list = rest;
        }
        (items, list)
    }

    pub fn as_list(&self, list: Term) -> Option<Vec<Term>> {
        let (items, tail) = self.list_prefix(list);
        (tail == Term::NIL).then_some(items)
    }

    /// Rebuilds a term from the top down. Where `replace` gives a term, that stands; elsewhere it looks inside.
    pub fn rewrite(&mut self, term: Term, replace: &mut impl FnMut(&mut Store, Term) -> Option<Term>) -> Term {
        if let Some(replacement) = replace(self, term) {
            return replacement;
        }
        let Some((name, args @ [_, ..])) = self.callable(term) else { return term };
        let mut args = SmallVec::<[Term; 6]>::from_slice(args);
        deeper(|| args.iter_mut().for_each(|arg| *arg = self.rewrite(*arg, replace)));
        if self.args(term) == &args[..] { term } else { self.compound(name, &args) }
    }

    /// A term of another store, as a term of this one.
    pub fn import(&mut self, other: &Store, term: Term) -> Term {
        match other.view(term) {
            View::Number(number) => self.number(&number),
            View::Tensor(Handle::Lazy(operation)) => Term::tensor(Handle::Lazy(self.import(other, operation))),
            View::Compound(name, args) => {
                let args: Vec<Term> = args.iter().map(|&arg| deeper(|| self.import(other, arg))).collect();
                self.compound(name, &args)
            }
            _ => term,
        }
    }

    /// Puts `values[n]` for each slot `n`.
    pub fn substitute(&mut self, term: Term, values: &[Term]) -> Term {
        self.rewrite(term, &mut |_, part| match part.as_slot() {
            Some(slot) => Some(values.get(slot).copied().unwrap_or(part)),
            None => part.is_ground().then_some(part),
        })
    }

    /// Visits a term and its parts from left to right, looking inside those for which `visit` is true.
    pub fn walk(&self, term: Term, mut visit: impl FnMut(Term) -> bool) {
        let mut pending: SmallVec<[Term; 16]> = smallvec::smallvec![term];
        while let Some(part) = pending.pop() {
            if visit(part) {
                pending.extend(self.args(part).iter().rev().copied());
            }
        }
    }

    /// The slots of a term, with repeats, from left to right.
    pub fn slots(&self, term: Term) -> Vec<usize> {
        let mut slots = Vec::new();
        self.walk(term, |part| {
            slots.extend(part.as_slot());
            !part.is_ground()
        });
        slots
    }

    /// A goal with more arguments, which are new variables, and how many variables it had before.
    pub fn extended(&mut self, goal: Term, name: Option<Symbol>, more: usize) -> (Term, usize) {
        let (goal, variables) = self.renumber(goal);
        let (own, args) = self.callable(goal).unwrap_or((Symbol::NIL, &[]));
        let args: Vec<Term> =
            args.iter().copied().chain((0..more).map(|at| Term::slot(variables.len() + at))).collect();
        (self.compound(name.unwrap_or(own), &args), variables.len())
    }

    /// Numbers the slots from 0 in order of appearance, and gives the old number of each.
    pub fn renumber(&mut self, term: Term) -> (Term, Vec<usize>) {
        let (mut old, mut new) = (Vec::new(), HashMap::new());
        let renumbered = self.rewrite(term, &mut |_, part| match part.as_slot() {
            Some(slot) => Some(*new.entry(slot).or_insert_with(|| {
                old.push(slot);
                Term::slot(old.len() - 1)
            })),
            None => part.is_ground().then_some(part),
        });
        (renumbered, old)
    }
}
