//! Lowers formulas, part by part.

use super::event::as_goal;
use super::events::Events;
use super::neural::Blocks;
use super::range::{Range, Slice, Solved};
use super::scope::{Scope, conjunction};
use crate::diagnostic::{Result, fault};
use crate::infer::Planner;
use crate::infer::fuzzy::{Algebra, Machine, Operation, Value};
use crate::limits::{Usage, deeper};
use crate::program::{Aggregator, Binder, Connectives, Form, Logic, Vocabulary, aggregator};
use crate::syntax::{Operators, Writer};
use crate::term::{Symbol, Term};
use std::time::Instant;

/// The most combinations of rows that one evaluation of a theory may go through.
const MOST_WORK: usize = 100_000_000_000;

pub struct Lowering<'a, 'p> {
    pub planner: &'a mut Planner<'p>,
    pub vocabulary: Vocabulary<'a>,
    pub solved: &'a mut Solved,
    /// Absent under `logic = exact`.
    pub connectives: Option<Connectives>,
    /// Those of `forall` and `exists`.
    pub aggregators: [Aggregator; 2],
    pub epoch: usize,
    /// The variables of the axiom in hand.
    pub names: &'a [Symbol],
    pub machine: Machine,
    pub blocks: Blocks,
    pub events: Events,
    /// Each atom met, with its value.
    pub atoms: Vec<(Term, Value)>,
    /// The other aggregators met, which may change with the epoch.
    pub named: Vec<(Term, Aggregator)>,
    /// Whether anything was grounded with a look at the weights.
    pub is_volatile: bool,
    pub reserved: usize,
    pub start: Instant,
}

/// An axiom's outermost quantifier.
pub struct Outermost {
    pub range: Range,
    pub body: Term,
    /// Absent for an event, whose instances have no values of their own.
    pub value: Option<Value>,
    /// Whether every row should hold, so that a slice of them says something of all.
    pub is_universal: bool,
}

impl Lowering<'_, '_> {
    /// The connectives, or under `exact` those that leave probabilities as they are.
    pub fn logic(&self) -> Connectives {
        self.connectives.unwrap_or(Connectives::of(Logic::Product, false))
    }

    pub fn text(&self, term: Term) -> String {
        let operators = Operators::standard().with_connectives();
        Writer { names: self.names, room: 200, ..Writer::quoted(&self.planner.grounder.store, &operators) }.text(term)
    }

    /// Checks the limits, as they will be once so many more bytes are in use.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.reserved = self.reserved.saturating_add(bytes);
        let memory = self.reserved.saturating_add(self.machine.cells.saturating_mul(16));
        let advice = "narrow its ranges, or train with a `batch`";
        self.planner
            .runtime
            .limits
            .check(self.start, Usage { memory, depth: 0 }, || ("this formula".into(), advice.into()))?;
        if self.machine.work > MOST_WORK {
            return Err(fault(format!("this formula has more than {MOST_WORK} instances"), advice));
        }
        Ok(())
    }

    /// A closed formula. A slice applies to its outermost quantifier, if that is universal.
    pub fn axiom(&mut self, formula: Term, slice: Option<Slice>) -> Result<(Value, Option<Outermost>)> {
        let (store, scope) = (&mut self.planner.grounder.store, Scope::default());
        match self.vocabulary.form(store, formula) {
            Form::Quantified { binder: Binder::Forall, range, body }
                if self.connectives.is_none()
                    && let Some(goal) = as_goal(self.vocabulary, store, body) =>
            {
                let range = self.range(range, &scope, slice)?;
                Ok((self.all_hold(&range, goal)?, Some(Outermost { range, body, value: None, is_universal: true })))
            }
            Form::Quantified { binder, range, body } if self.connectives.is_some() || binder != Binder::Exists => {
                self.quantified(binder, range, body, &scope, slice).map(|(value, outermost)| (value, Some(outermost)))
            }
            _ => Ok((self.formula(formula, &scope)?, None)),
        }
    }

    /// The probability that a goal holds in all rows of a range at once.
    fn all_hold(&mut self, range: &Range, goal: Term) -> Result<Value> {
        self.reserve(range.domain.len().saturating_mul(200))?;
        let (store, mut goals) = (&mut self.planner.grounder.store, Vec::new());
        for &axis in &range.domain.axes {
            let slots =
                range.scope.columns().filter(|(_, column)| column.axis == axis).map(|(slot, _)| Term::slot(slot));
            let row = store.compound(Symbol::TUPLE, &slots.collect::<Vec<_>>());
            let rows = range.scope.instances(store, row, &[axis]);
            let rows = store.list(&rows);
            goals.push(store.build("$row", &[row, rows]));
        }
        let rows = conjunction(store, &goals);
        let event = store.build("$for_all", &[rows, goal]);
        Ok(self.general(event, &Scope::default(), true)?.through(Operation::Exp))
    }

    pub fn formula(&mut self, formula: Term, scope: &Scope) -> Result<Value> {
        let store = &mut self.planner.grounder.store;
        let (form, logic) = (self.vocabulary.form(store, formula), self.connectives);
        match (form, logic) {
            (Form::Atom, _) => {
                let value = self.atom(formula, scope)?;
                self.atoms.push((formula, value.clone()));
                Ok(value)
            }
            (_, None) if let Some(goal) = as_goal(self.vocabulary, store, formula) => {
                Ok(self.general(goal, scope, true)?.through(Operation::Exp))
            }
            (Form::Not(inner), _) => deeper(|| self.formula(inner, scope)).map(|inner| self.logic().negated(&inner)),
            (Form::Joined(connective, left, right), Some(logic)) => {
                deeper(|| Ok(logic.joined(connective, &self.formula(left, scope)?, &self.formula(right, scope)?)))
            }
            (Form::Joined(..), None) => Err(not_an_event()),
            (Form::Quantified { binder, range, body }, _) => {
                deeper(|| self.quantified(binder, range, body, scope, None)).map(|(value, _)| value)
            }
        }
    }

    fn quantified(
        &mut self,
        binder: Binder,
        range: Term,
        body: Term,
        outer: &Scope,
        slice: Option<Slice>,
    ) -> Result<(Value, Outermost)> {
        let (aggregator, is_one_if_empty) = match binder {
            Binder::Forall | Binder::Exists if self.connectives.is_none() => return Err(not_an_event()),
            Binder::Forall => (self.aggregators[0].clone(), true),
            Binder::Exists => (self.aggregators[1].clone(), false),
            Binder::Weighted(_) => (Aggregator::Mean, false),
            Binder::Named(name) => {
                let named =
                    aggregator(self.vocabulary.quantifiers, &mut self.planner.grounder.store, name, self.epoch)?;
                self.named.extend(self.named.iter().all(|other| other.0 != name).then(|| (name, named.clone())));
                let is_universal = named.is_universal();
                (named, is_universal)
            }
        };
        let is_universal = is_one_if_empty || aggregator == Aggregator::Mean && binder != Binder::Exists;
        let (range, logic) = (self.range(range, outer, slice.filter(|_| is_universal))?, self.logic());
        let is_empty = range.domain.len() == 0;
        let inner = if is_empty { Value::constant(0.) } else { self.formula(body, &range.scope)? };
        let value = match binder {
            Binder::Weighted(weight) if !is_empty => {
                let weights = self.numbers(weight, &range.scope, f64::MAX, "a weight is 0 or more")?;
                self.machine.weighted(&weights, logic, &inner, &range.domain)
            }
            _ => self.machine.quantified(&aggregator, logic, &inner, &range.domain, is_one_if_empty.into()),
        };
        self.reserve(0)?;
        Ok((value, Outermost { range, body, value: Some(inner), is_universal }))
    }
}

fn not_an_event() -> crate::diagnostic::Fault {
    fault(
        "under `logic = exact`, an aggregator cannot stand inside a connective, `forall` or `exists`",
        "make it the axiom's outermost quantifier, or choose a fuzzy logic",
    )
}
