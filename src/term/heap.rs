//! Live terms: variables that are bound, and unbound again on backtracking.

use super::store::compound_at;
use super::{Store, Symbol, Term, tag};
use crate::diagnostic::{Fault, Result, fault};
use crate::limits::deeper;
use hashbrown::HashMap;
use smallvec::SmallVec;

#[derive(Default)]
pub struct Heap {
    pub(super) cells: Vec<Term>,
    /// The variables of the running clauses. A stored pattern is read against a `base` in here.
    pub slots: Vec<Term>,
    /// What to undo: the address of a cell, or of a slot if `SLOT_ENTRY` is set.
    trail: Vec<u32>,
    /// The newest state that may be returned to. Only what is older needs trailing.
    pub protected: Mark,
}

const SLOT_ENTRY: u32 = 1 << 31;

#[derive(Clone, Copy, Default)]
pub struct Mark {
    cells: u32,
    pub slots: u32,
    trail: u32,
}

/// The variables met while storing live terms. Slot `n` of the stored term stands for the n-th.
#[derive(Default)]
pub struct Variables {
    pub met: Vec<Term>,
    /// Filled only once a search through `met` would be slow.
    numbers: HashMap<Term, usize>,
}

impl Variables {
    pub fn clear(&mut self) {
        self.met.clear();
        if !self.numbers.is_empty() {
            self.numbers = HashMap::new();
        }
    }

    fn number(&mut self, variable: Term) -> usize {
        const SEARCHED: usize = 16;
        let next = self.met.len();
        let number = match self.met.iter().take(SEARCHED).position(|&met| met == variable) {
            Some(number) => number,
            None if next < SEARCHED => next,
            None => *self.numbers.entry(variable).or_insert(next),
        };
        if number == next {
            self.met.push(variable);
        }
        number
    }
}

fn cyclic_term() -> Fault {
    fault("a term contains itself", "a variable was unified with a term that holds it, as in `X = f(X)`")
}

impl Heap {
    pub fn memory(&self) -> usize {
        (self.cells.len() + self.slots.len()) * size_of::<Term>() + self.trail.len() * size_of::<u32>()
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { cells: self.cells.len() as u32, slots: self.slots.len() as u32, trail: self.trail.len() as u32 }
    }

    #[inline]
    pub fn undo(&mut self, mark: Mark) {
        for &entry in &self.trail[mark.trail as usize..] {
            if entry & SLOT_ENTRY == 0 {
                self.cells[entry as usize] = Term::tagged(tag::VARIABLE, entry.into());
            } else if let Some(slot) = self.slots.get_mut((entry ^ SLOT_ENTRY) as usize) {
                *slot = Term::UNSET;
            }
        }
        self.trail.truncate(mark.trail as usize);
        self.cells.truncate(mark.cells as usize);
        self.slots.truncate(mark.slots as usize);
    }

    #[inline]
    pub fn variable(&mut self) -> Term {
        let variable = Term::tagged(tag::VARIABLE, self.cells.len() as u64);
        self.cells.push(variable);
        variable
    }

    /// Orders two unbound variables by age.
    pub fn compare_variables(left: Term, right: Term) -> std::cmp::Ordering {
        left.0.cmp(&right.0)
    }

    pub fn compound(&mut self, name: Symbol, args: &[Term]) -> Term {
        if args.is_empty() {
            return Term::atom(name);
        }
        let compound = Term::tagged(tag::CELL, self.cells.len() as u64);
        self.cells.push(Term::functor(name, args.len()));
        self.cells.extend_from_slice(args);
        compound
    }

    pub fn list(&mut self, items: &[Term]) -> Term {
        items.iter().rev().fold(Term::NIL, |rest, &item| self.compound(Symbol::CONS, &[item, rest]))
    }

    /// Follows bindings to a value or an unbound variable.
    #[inline(always)]
    pub fn resolve(&self, mut term: Term) -> Term {
        while term.is_variable() && self.cells[term.payload()] != term {
            term = self.cells[term.payload()];
        }
        term
    }

    #[inline(always)]
    fn cells<'a>(&'a self, store: &'a Store, compound: Term) -> &'a [Term] {
        if compound.tag() == tag::CELL { compound_at(&self.cells, compound.payload()) } else { store.cells(compound) }
    }

    #[inline(always)]
    pub(super) fn cell(&self, store: &Store, compound: Term, at: usize) -> Term {
        if compound.tag() == tag::CELL { self.cells[compound.payload() + at] } else { store.cell(compound, at) }
    }

    /// The name and arguments of a resolved atom or compound, live or stored.
    #[inline]
    pub fn callable<'a>(&'a self, store: &'a Store, term: Term) -> Option<(Symbol, &'a [Term])> {
        if !term.is_compound() {
            return Some((term.as_atom()?, &[]));
        }
        let cells = self.cells(store, term);
        Some((cells[0].functor_name(), &cells[1..]))
    }

    /// The resolved items of a live list, and what follows the last of them.
    pub fn list_prefix(&self, store: &Store, list: Term) -> Result<(Vec<Term>, Term)> {
        let (mut items, mut rest, mut on_heap) = (Vec::new(), self.resolve(list), 0);
        while let Some((Symbol::CONS, &[item, tail])) = self.callable(store, rest) {
            on_heap += usize::from(!rest.is_ground());
            self.check_path(on_heap)?;
            items.push(self.resolve(item));
            rest = self.resolve(tail);
        }
        Ok((items, rest))
    }

    /// Whether a live term has no unbound variable, looking at no more than `budget` of its compounds.
    pub fn is_ground_within(&self, term: Term, mut budget: usize) -> Option<bool> {
        let mut pending: SmallVec<[Term; 16]> = smallvec::smallvec![term];
        while let Some(part) = pending.pop().map(|part| self.resolve(part)) {
            if part.is_variable() {
                return Some(false);
            }
            if part.tag() == tag::CELL {
                budget = budget.checked_sub(1)?;
                pending.extend(compound_at(&self.cells, part.payload())[1..].iter().rev().copied());
            }
        }
        Some(true)
    }

    /// There is no occurs check. Instead, a path through more compounds than the heap has must be a cycle.
    #[inline]
    pub fn check_path(&self, length: usize) -> Result<()> {
        if length > self.cells.len() { Err(cyclic_term()) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn bind(&mut self, variable: Term, value: Term) {
        self.cells[variable.payload()] = value;
        if variable.payload() < self.protected.cells as usize {
            self.trail.push(variable.payload() as u32);
        }
    }

    #[inline(always)]
    pub fn set_slot(&mut self, slot: usize, value: Term) {
        self.slots[slot] = value;
        if slot < self.protected.slots as usize {
            self.trail.push(slot as u32 | SLOT_ENTRY);
        }
    }

    #[inline(always)]
    pub fn unify(&mut self, store: &Store, left: Term, right: Term) -> Result<bool> {
        self.unify_below(store, left, right, 0)
    }

    #[inline]
    fn unify_below(&mut self, store: &Store, left: Term, right: Term, depth: usize) -> Result<bool> {
        let (left, right) = (self.resolve(left), self.resolve(right));
        if left == right {
            return Ok(true);
        }
        // The younger variable takes the binding, which keeps chains short.
        if left.is_variable() && !(right.is_variable() && right.0 > left.0) {
            self.bind(left, right);
        } else if right.is_variable() {
            self.bind(right, left);
        } else if left.is_compound() && right.is_compound() && !(left.is_ground() && right.is_ground()) {
            return deeper(|| self.unify_compounds(store, left, right, depth));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn unify_compounds(&mut self, store: &Store, left: Term, right: Term, depth: usize) -> Result<bool> {
        let depth = depth + usize::from(!left.is_ground() && !right.is_ground());
        self.check_path(depth)?;
        let functor = self.cell(store, left, 0);
        if functor != self.cell(store, right, 0) {
            return Ok(false);
        }
        for at in 1..=functor.functor_arity() {
            if !self.unify_below(store, self.cell(store, left, at), self.cell(store, right, at), depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A quick test that is false only if a stored pattern cannot unify with a resolved value.
    #[inline(always)]
    pub fn may_match(&self, store: &Store, pattern: Term, value: Term) -> bool {
        pattern.tag() == tag::SLOT || self.may_have(store, pattern, || store.cell(pattern, 0), value)
    }

    /// The same for a pattern that is no slot, given its functor.
    #[inline(always)]
    pub fn may_have(&self, store: &Store, pattern: Term, functor: impl FnOnce() -> Term, value: Term) -> bool {
        if pattern == value || value.is_variable() {
            return true;
        }
        value.is_compound()
            && (pattern.tag() == tag::OPEN || pattern.tag() == tag::GROUND && value.tag() == tag::CELL)
            && functor() == self.cell(store, value, 0)
    }

    /// Like `Store::functor`, unless the live term is unbound.
    #[inline(always)]
    pub fn functor(&self, store: &Store, term: Term) -> Option<Term> {
        match self.resolve(term) {
            cell if cell.tag() == tag::CELL => Some(self.cells[cell.payload()]),
            other => (!other.is_variable()).then(|| store.functor(other)),
        }
    }

    /// Unifies a stored pattern, whose slots start at `base`, with a live term. It builds only what it must.
    #[inline(always)]
    pub fn matches(&mut self, store: &Store, pattern: Term, base: usize, value: Term) -> Result<bool> {
        match pattern.tag() {
            tag::SLOT => match self.slots[base + pattern.payload()] {
                Term::UNSET => {
                    self.set_slot(base + pattern.payload(), value);
                    Ok(true)
                }
                held => self.unify(store, held, value),
            },
            tag::OPEN => self.matches_compound(store, pattern, base, self.resolve(value)),
            _ if pattern == value => Ok(true),
            _ if value.is_variable() && self.cells[value.payload()] == value => {
                self.bind(value, pattern);
                Ok(true)
            }
            _ => self.unify(store, pattern, value),
        }
    }

    fn matches_compound(&mut self, store: &Store, pattern: Term, base: usize, value: Term) -> Result<bool> {
        if value.is_variable() {
            let built = self.instantiate_compound(store, pattern, base);
            self.bind(value, built);
            return Ok(true);
        }
        let cells = store.cells(pattern);
        if !value.is_compound() || cells[0] != self.cell(store, value, 0) {
            return Ok(false);
        }
        for (at, &part) in cells.iter().enumerate().skip(1) {
            let arg = self.cell(store, value, at);
            let matched = match part.tag() {
                tag::OPEN => deeper(|| self.matches_compound(store, part, base, self.resolve(arg)))?,
                _ => self.matches(store, part, base, arg)?,
            };
            if !matched {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The live term for a stored pattern whose slots start at `base`. Ground parts are shared, not copied.
    #[inline(always)]
    pub fn instantiate(&mut self, store: &Store, pattern: Term, base: usize) -> Term {
        match pattern.tag() {
            tag::SLOT => match self.slots[base + pattern.payload()] {
                Term::UNSET => {
                    let variable = self.variable();
                    self.set_slot(base + pattern.payload(), variable);
                    variable
                }
                held => self.resolve(held),
            },
            tag::OPEN => self.instantiate_compound(store, pattern, base),
            _ => pattern,
        }
    }

    fn instantiate_compound(&mut self, store: &Store, pattern: Term, base: usize) -> Term {
        let (cells, address) = (store.cells(pattern), self.cells.len());
        self.cells.extend_from_slice(cells);
        for (at, &part) in cells.iter().enumerate().skip(1) {
            self.cells[address + at] = match part.tag() {
                tag::OPEN => deeper(|| self.instantiate_compound(store, part, base)),
                _ => self.instantiate(store, part, base),
            };
        }
        Term::tagged(tag::CELL, address as u64)
    }

    /// A live copy of a stored term. Slot `n` becomes `variables[n]`, which is made if it is missing.
    #[inline]
    pub fn thaw(&mut self, store: &Store, term: Term, variables: &mut Vec<Term>) -> Term {
        match term.tag() {
            tag::SLOT => {
                while variables.len() <= term.payload() {
                    variables.push(self.variable());
                }
                variables[term.payload()]
            }
            tag::OPEN => deeper(|| {
                let (cells, address) = (store.cells(term), self.cells.len());
                self.cells.extend_from_slice(cells);
                for (at, &part) in cells.iter().enumerate().skip(1) {
                    self.cells[address + at] = self.thaw(store, part, variables);
                }
                Term::tagged(tag::CELL, address as u64)
            }),
            _ => term,
        }
    }

    /// Stores a live term as it is bound now.
    #[inline(always)]
    pub fn freeze(&self, store: &mut Store, term: Term, variables: &mut Variables) -> Result<Term> {
        let term = self.resolve(term);
        match term.tag() {
            tag::VARIABLE => Ok(Term::slot(variables.number(term))),
            tag::CELL => self.freeze_compound(store, term, variables, 0),
            _ => Ok(term),
        }
    }

    fn freeze_compound(&self, store: &mut Store, top: Term, variables: &mut Variables, depth: usize) -> Result<Term> {
        // Last arguments are followed in a loop, so that a long list needs no stack.
        let mut pending: SmallVec<[Term; 16]> = SmallVec::new();
        let (mut last, mut depth) = (top, depth);
        while last.tag() == tag::CELL {
            depth += 1;
            self.check_path(depth)?;
            let cells = compound_at(&self.cells, last.payload());
            for &arg in &cells[1..cells.len() - 1] {
                let arg = self.resolve(arg);
                pending.push(match arg.tag() {
                    tag::CELL => deeper(|| self.freeze_compound(store, arg, variables, depth))?,
                    _ => self.freeze(store, arg, variables)?,
                });
            }
            pending.push(cells[0]);
            last = self.resolve(cells[cells.len() - 1]);
        }
        let mut frozen = self.freeze(store, last, variables)?;
        while let Some(functor) = pending.pop() {
            pending.push(frozen);
            let first = pending.len() - functor.functor_arity();
            frozen = store.compound(functor.functor_name(), &pending[first..]);
            pending.truncate(first);
        }
        Ok(frozen)
    }
}
