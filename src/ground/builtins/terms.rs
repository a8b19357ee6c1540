//! Comparing, sorting, building and inspecting terms.

use crate::diagnostic::{Result, fault};
use crate::ground::Grounder;
use crate::ground::call::needs_actual_tensors;
use crate::ground::machine::Alternative;
use crate::program::{Definition, Module, Predicate};
use crate::term::{Heap, MAX_ARITY, Symbol, Term};
use std::cmp::Ordering;

impl Grounder<'_> {
    pub(super) fn are_unifiable(&mut self) -> Result<bool> {
        let (mark, height) = (self.heap.mark(), self.choices.len());
        self.push_choice(Alternative::Dropped);
        let unified = self.heap.unify(&self.store, self.args[0], self.args[1])?;
        self.heap.undo(mark);
        self.cut_to(height);
        Ok(unified)
    }

    pub(super) fn are_identical(&mut self) -> Result<bool> {
        let (left, right) = (self.args[0], self.args[1]);
        if left == right || !left.is_compound() || !right.is_compound() {
            return Ok(left == right);
        }
        self.stored().map(|[left, right]| left == right)
    }

    /// The standard order of this argument and the next.
    pub(super) fn order(&mut self, at: usize) -> Result<Ordering> {
        let stored = self.stored_in_order(&[self.args[at], self.args[at + 1]])?;
        Ok(self.store.compare(stored[0], stored[1]))
    }

    /// Stores terms so that their variables are numbered by age, which makes their order the same in every call.
    fn stored_in_order(&mut self, terms: &[Term]) -> Result<Vec<Term>> {
        let freeze_all = |this: &mut Self, terms: &[Term]| -> Result<Vec<Term>> {
            terms.iter().map(|&term| this.heap.freeze(&mut this.store, term, &mut this.variables)).collect()
        };
        self.variables.clear();
        let mut stored = freeze_all(self, terms)?;
        if self.variables.met.len() > 1 {
            let mut by_age = self.variables.met.clone();
            by_age.sort_by(|&a, &b| Heap::compare_variables(a, b));
            self.variables.clear();
            freeze_all(self, &by_age)?;
            stored = freeze_all(self, terms)?;
        }
        let mut has_tensor = false;
        for &term in stored.iter().filter(|_| self.is_abstract) {
            self.store.walk(term, |part| {
                has_tensor |= part.as_tensor().is_some();
                !has_tensor
            });
        }
        if has_tensor { Err(needs_actual_tensors()) } else { Ok(stored) }
    }

    /// `sort(Key, Order, List, Sorted)`
    pub(super) fn sort(&mut self) -> Result<bool> {
        let (key, items) = (self.index_argument(0)?, self.list_argument(2)?);
        let (is_descending, keeps_equals) = match self.args[1].as_text() {
            Some("@<") => (false, false),
            Some("@=<") => (false, true),
            Some("@>") => (true, false),
            Some("@>=") => (true, true),
            _ => return Err(fault("unknown order for sorting", "use @<, @=<, @> or @>=")),
        };
        let mut keyed = Vec::with_capacity(items.len());
        for (stored, item) in self.stored_in_order(&items)?.into_iter().zip(items) {
            let part = if key == 0 { Some(stored) } else { self.store.args(stored).get(key - 1).copied() };
            keyed.push((part.ok_or_else(|| self.expected("a pair or a compound to sort by", stored))?, item));
        }
        keyed.sort_by(|a, b| if is_descending { self.store.compare(b.0, a.0) } else { self.store.compare(a.0, b.0) });
        keyed.dedup_by(|a, b| a.0 == b.0 && !keeps_equals);
        let sorted = self.heap.list(&keyed.into_iter().map(|(_, item)| item).collect::<Vec<_>>());
        self.give(3, sorted)
    }

    fn build(&mut self, name: Term, args: &[Term]) -> Result<bool> {
        let term = match name.as_atom() {
            Some(name) if args.len() <= MAX_ARITY => self.heap.compound(name, args),
            _ if args.is_empty() && !name.is_variable() && !name.is_compound() => name,
            _ => {
                return Err(fault(
                    "a term is built without a name",
                    "its name must be an atom, or bind the term itself",
                ));
            }
        };
        self.give(0, term)
    }

    /// The name and the arguments of the first argument. A constant is its own name.
    fn take_apart(&self) -> (Term, Vec<Term>) {
        let parts = self.heap.callable(&self.store, self.args[0]);
        parts.map_or((self.args[0], Vec::new()), |(name, args)| (Term::atom(name), args.to_vec()))
    }

    pub(super) fn functor(&mut self) -> Result<bool> {
        if self.args[0].is_variable() {
            let arity = self.index_argument(2)?;
            if arity > MAX_ARITY {
                return Err(fault(
                    format!("a term cannot have {arity} arguments"),
                    format!("the limit is {MAX_ARITY}"),
                ));
            }
            let args: Vec<Term> = (0..arity).map(|_| self.heap.variable()).collect();
            return self.build(self.args[1], &args);
        }
        let (name, args) = self.take_apart();
        Ok(self.give(1, name)? && self.give(2, Term::index(args.len()))?)
    }

    pub(super) fn arg(&mut self) -> Result<bool> {
        let args = self.heap.callable(&self.store, self.args[1]).map_or(&[][..], |(_, args)| args);
        match self.args[0].as_index().and_then(|position| args.get(position.checked_sub(1)?)) {
            Some(&arg) => self.give(2, arg),
            None => Ok(false),
        }
    }

    pub(super) fn univ(&mut self) -> Result<bool> {
        if self.args[0].is_variable() {
            let parts = self.list_argument(1)?;
            return self.build(parts.first().copied().unwrap_or(self.args[0]), parts.get(1..).unwrap_or_default());
        }
        let (name, mut parts) = self.take_apart();
        parts.insert(0, name);
        let list = self.heap.list(&parts);
        self.give(1, list)
    }

    /// Lists, as `clause(Head, Body, Weight)`, the user's clauses that may match a head.
    pub(super) fn clauses(&mut self) -> Result<bool> {
        let (database, head, result) = (self.world.database, self.args[0], self.args[1]);
        let predicates: Vec<&Predicate> = match self.heap.callable(&self.store, head) {
            Some((name, args)) => {
                database.find(Module::USER, name, args.len()).map(|id| database.predicate(id)).into_iter().collect()
            }
            None => database.own_predicates().filter(|own| !own.name.text().contains(' ')).collect(),
        };
        let (mut clauses, certain) = (Vec::new(), self.store.float(1.));
        for predicate in predicates.into_iter().filter(|predicate| predicate.definition == Definition::Clauses) {
            if predicate.holds_tensors && self.is_abstract {
                return Err(needs_actual_tensors());
            }
            self.args = match self.heap.callable(&self.store, head) {
                Some((_, args)) => args.iter().map(|&arg| self.heap.resolve(arg)).collect(),
                None => vec![head; predicate.arity],
            };
            let mut candidates = self.candidates(predicate)?;
            while let Some(clause) = self.next_match(predicate, &mut candidates) {
                let (rule, head) =
                    (predicate.rule(clause), self.store.compound(predicate.name, predicate.head(clause)));
                let clause = self.store.compound(Symbol::TUPLE, &[head, rule.body, rule.weight.unwrap_or(certain)]);
                clauses.push(self.heap.thaw(&self.store, clause, &mut Vec::new()));
            }
        }
        let clauses = self.heap.list(&clauses);
        self.heap.unify(&self.store, result, clauses)
    }
}
