//! Solves a quantifier's range. Parts of it that share no variable become separate axes.

use super::event::as_goal;
use super::lower::Lowering;
use super::scope::{Column, Scope, conjunction, conjuncts};
use crate::diagnostic::{Result, fault};
use crate::ground::{Answers, Truth};
use crate::infer::fuzzy::{Domain, Ragged, combinations};
use crate::random::Stream;
use crate::syntax::show;
use crate::term::Term;
use hashbrown::HashMap;
use std::sync::Arc;

/// Which rows of each axiom's outermost range one training step takes.
#[derive(Clone, Copy, PartialEq)]
pub struct Slice {
    pub rows: usize,
    pub step: usize,
    /// Absent if the rows keep their order.
    pub shuffle: Option<Stream>,
}

/// What lasts from one step to the next.
#[derive(Default)]
pub struct Solved {
    answers: HashMap<Term, Arc<Answers>>,
    /// By the number of rows, so that equal ranges give equal slices.
    orders: HashMap<usize, (Option<Stream>, Vec<u32>)>,
}

impl Solved {
    fn rows(&mut self, len: usize, slice: Slice) -> Vec<usize> {
        let (stream, order) = self.orders.entry(len).or_default();
        if order.is_empty() || *stream != slice.shuffle {
            (*stream, *order) = (slice.shuffle, (0..len as u32).collect());
            slice.shuffle.iter().for_each(|stream| stream.numbered(len as u64).shuffle(order));
        }
        let chosen = order.chunks(slice.rows).nth(slice.step % len.div_ceil(slice.rows)).unwrap_or_default();
        chosen.iter().map(|&row| row as usize).collect()
    }
}

pub struct Range {
    pub domain: Domain,
    /// With the range's own variables.
    pub scope: Scope,
    /// Its rows, before any slice is taken.
    pub instances: usize,
    /// The rows of its longest axis, likewise.
    pub longest: usize,
}

impl Lowering<'_, '_> {
    /// A goal's distinct answers, and the variable that each of their bindings is for.
    pub fn solve(&mut self, goal: Term) -> Result<(Arc<Answers>, Vec<usize>)> {
        let (goal, slots) = self.planner.grounder.store.renumber(goal);
        if let Some(known) = self.solved.answers.get(&goal) {
            return Ok((known.clone(), slots));
        }
        self.planner.trim_caches();
        let answers = Arc::new(self.planner.grounder.solve(goal)?);
        self.is_volatile |= self.planner.grounder.used_oracle;
        Ok((self.solved.answers.entry(goal).or_insert(answers).clone(), slots))
    }

    fn solve_range(&mut self, goal: Term) -> Result<(Arc<Answers>, Vec<usize>)> {
        let (answers, slots) = self.solve(goal)?;
        if answers.truths.iter().any(|&truth| truth != Truth::TRUE) {
            let message = format!("the range `{}` is uncertain", self.text(goal));
            return Err(fault(message, "move its uncertain part into the formula, with `implies` or `and`"));
        }
        Ok((answers, slots))
    }

    /// With a slice, the longest axis keeps only the slice's rows.
    pub fn range(&mut self, range: Term, outer: &Scope, slice: Option<Slice>) -> Result<Range> {
        let store = &mut self.planner.grounder.store;
        let goal = as_goal(self.vocabulary, store, range)
            .ok_or_else(|| fault(format!("`{}` is not a range", show(store, range)), "a range is a certain goal"))?;
        let goals = conjuncts(store, goal);
        let (dependent, free): (Vec<_>, Vec<_>) = outer
            .independent(store, &goals)
            .into_iter()
            .partition(|group| group.iter().any(|&goal| !outer.axes(store, goal).is_empty()));
        let (mut domain, mut scope) = (Domain::default(), outer.clone());
        if !dependent.is_empty() {
            let goal = conjunction(store, &dependent.concat());
            domain.ragged = Some(self.ragged(goal, outer, &mut scope)?);
        }
        let mut solved = Vec::new();
        for group in free {
            let goal = conjunction(&mut self.planner.grounder.store, &group);
            solved.push(self.solve_range(goal)?);
        }
        let lengths = || solved.iter().map(|(answers, _)| answers.len());
        let (instances, longest) = (lengths().fold(domain.len(), usize::saturating_mul), lengths().max().unwrap_or(0));
        let mut slice = slice.filter(|slice| longest > slice.rows);
        for (answers, slots) in solved {
            let rows = match slice.take_if(|_| answers.len() == longest) {
                Some(slice) => self.solved.rows(longest, slice),
                None => (0..answers.len()).collect(),
            };
            let axis = self.machine.axis(rows.len());
            for (at, slot) in slots.into_iter().enumerate() {
                bind_if_ground(
                    &mut scope,
                    slot,
                    Column { axis, terms: rows.iter().map(|&row| answers.bindings(row)[at]).collect() },
                );
            }
            domain.axes.push(axis);
        }
        Ok(Range { domain, scope, instances, longest })
    }

    /// A part that mentions outer variables has rows of its own for each of their values. Inside, those variables
    /// are columns of the new axis.
    fn ragged(&mut self, goal: Term, outer: &Scope, scope: &mut Scope) -> Result<Ragged> {
        let parents = outer.axes(&self.planner.grounder.store, goal);
        self.reserve(combinations(&parents).saturating_mul(200))?;
        let (mut ends, mut columns, mut rows) = (Vec::new(), HashMap::<usize, Vec<Term>>::new(), 0);
        for instance in outer.instances(&mut self.planner.grounder.store, goal, &parents) {
            let (answers, slots) = self.solve_range(instance)?;
            self.reserve(answers.len() * (8 + 8 * (slots.len() + outer.columns().count())))?;
            for (at, slot) in slots.into_iter().enumerate() {
                columns.entry(slot).or_default().extend(answers.iter().map(|(bindings, _)| bindings[at]));
            }
            rows += answers.len();
            ends.push(rows as u32);
        }
        let ragged = Ragged { axis: self.machine.axis(rows), parents, ends: ends.into() };
        for (slot, column) in outer.columns() {
            if let Some(parent) = ragged.parents.iter().position(|&axis| axis == column.axis) {
                scope.bind(
                    slot,
                    Column { axis: ragged.axis, terms: ragged.rows_of(parent).map(|row| column.terms[row]).collect() },
                );
            }
        }
        for (slot, terms) in columns {
            bind_if_ground(scope, slot, Column { axis: ragged.axis, terms: terms.into() });
        }
        Ok(ragged)
    }
}

/// A variable inside a negation or a `findall` stays unbound.
fn bind_if_ground(scope: &mut Scope, slot: usize, column: Column) {
    if column.terms.iter().all(|term| term.is_ground()) {
        scope.bind(slot, column);
    }
}
