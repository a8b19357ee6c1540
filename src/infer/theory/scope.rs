//! The variables that ranges have bound, each to a column of an axis.

use crate::diagnostic::{Result, fault};
use crate::infer::fuzzy::{Axis, combinations};
use crate::term::{Store, Symbol, Term};
use std::sync::Arc;

#[derive(Clone)]
pub struct Column {
    pub axis: Axis,
    pub terms: Arc<[Term]>,
}

/// By the variable's number.
#[derive(Clone, Default)]
pub struct Scope(Vec<Option<Column>>);

impl Scope {
    pub fn get(&self, slot: usize) -> Option<&Column> {
        self.0.get(slot)?.as_ref()
    }

    pub fn bind(&mut self, slot: usize, column: Column) {
        self.0.resize(self.0.len().max(slot + 1), None);
        self.0[slot] = Some(column);
    }

    pub fn columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.0.iter().enumerate().filter_map(|(slot, column)| Some((slot, column.as_ref()?)))
    }

    /// The axes of a term's bound variables, in order.
    pub fn axes(&self, store: &Store, term: Term) -> Vec<Axis> {
        let mut axes: Vec<Axis> = store.slots(term).into_iter().filter_map(|slot| Some(self.get(slot)?.axis)).collect();
        axes.sort_unstable();
        axes.dedup();
        axes
    }

    /// Each variable's value at one combination of some axes. A variable of another axis stands for itself.
    pub fn bindings(&self, axes: &[Axis], position: usize) -> impl Iterator<Item = Term> {
        self.0.iter().enumerate().map(move |(slot, column)| {
            let value = |column: &Column| {
                let at = axes.iter().position(|&axis| axis == column.axis)?;
                Some(column.terms[position / combinations(&axes[at + 1..]) % column.axis.len])
            };
            column.as_ref().and_then(value).unwrap_or(Term::slot(slot))
        })
    }

    /// A term at each combination of some axes.
    pub fn instances(&self, store: &mut Store, term: Term, axes: &[Axis]) -> Vec<Term> {
        if let (Some(column), [_]) = (term.as_slot().and_then(|slot| self.get(slot)), axes) {
            return column.terms.to_vec();
        }
        let mut bindings = Vec::new();
        let instance = |position| {
            bindings.clear();
            bindings.extend(self.bindings(axes, position));
            store.substitute(term, &bindings)
        };
        (0..combinations(axes)).map(instance).collect()
    }

    /// Refuses a term with a variable that is not bound.
    pub fn require(&self, store: &Store, term: Term, names: &[Symbol]) -> Result<()> {
        store
            .slots(term)
            .into_iter()
            .find(|&slot| self.get(slot).is_none())
            .map_or(Ok(()), |slot| Err(unbound(names, slot)))
    }

    /// Cuts goals into groups that share no unbound variable. Each keeps its goals' order.
    pub fn independent(&self, store: &Store, goals: &[Term]) -> Vec<Vec<Term>> {
        let mut groups: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
        for (at, &goal) in goals.iter().enumerate() {
            let own: Vec<usize> = store.slots(goal).into_iter().filter(|&slot| self.get(slot).is_none()).collect();
            let (mut members, mut slots) = (vec![at], own.clone());
            for (more, their) in groups.extract_if(.., |(_, their)| their.iter().any(|slot| own.contains(slot))) {
                members.extend(more);
                slots.extend(their);
            }
            members.sort_unstable();
            groups.push((members, slots));
        }
        groups.sort();
        groups.into_iter().map(|(members, _)| members.into_iter().map(|at| goals[at]).collect()).collect()
    }
}

pub fn unbound(names: &[Symbol], slot: usize) -> crate::diagnostic::Fault {
    let name = names.get(slot).map_or("a variable".to_string(), |name| format!("the variable `{name}`"));
    fault(format!("{name} is not bound by any range"), "quantify it, as in `forall(person(X), ...)`")
}

/// `call(genre, X, drama)` as `genre(X, drama)`.
pub fn uncalled(store: &mut Store, goal: Term) -> Term {
    let Some((Symbol::CALL, [closure, extra @ ..])) = store.callable(goal) else { return goal };
    let whole = store.callable(*closure).map(|(name, args)| (name, [args, extra].concat()));
    whole.map_or(goal, |(name, args)| store.compound(name, &args))
}

/// The goals of a conjunction, in order.
pub fn conjuncts(store: &Store, goal: Term) -> Vec<Term> {
    let mut goals = Vec::new();
    store.walk(goal, |part| {
        let is_conjunction = matches!(store.callable(part), Some((Symbol::COMMA, [_, _])));
        goals.extend((!is_conjunction && part != Term::TRUE).then_some(part));
        is_conjunction
    });
    goals
}

pub fn conjunction(store: &mut Store, goals: &[Term]) -> Term {
    goals.iter().copied().rev().reduce(|rest, goal| store.compound(Symbol::COMMA, &[goal, rest])).unwrap_or(Term::TRUE)
}
