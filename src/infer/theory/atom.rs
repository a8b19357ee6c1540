//! The table of an atom's values: from a network, from numbers, from facts, or goal by goal.

use super::lower::Lowering;
use super::scope::{Scope, uncalled};
use crate::diagnostic::{Result, fault};
use crate::infer::fuzzy::{Algebra, Axis, Operand, Value, combinations};
use crate::program::{Definition, Module};
use crate::syntax::show;
use crate::term::{Term, arithmetic};
use hashbrown::HashSet;
use smallvec::SmallVec;

/// About what a goal's plan takes.
const BYTES_FOR_A_GOAL: usize = 600;

impl Lowering<'_, '_> {
    pub fn atom(&mut self, atom: Term, scope: &Scope) -> Result<Value> {
        let atom = uncalled(&mut self.planner.grounder.store, atom);
        let store = &self.planner.grounder.store;
        scope.require(store, atom, self.names)?;
        let first = atom.as_slot().and_then(|slot| scope.get(slot)).map_or(atom, |column| column.terms[0]);
        if store.as_number(first).is_some() {
            return self.numbers(atom, scope, 1., "a truth value is from 0 to 1");
        }
        if first.as_tensor().is_some() {
            return Err(fault("a tensor stands as a formula", "make it a weight, as in `P :: holds(P).`"));
        }
        if let Some(value) = self.facts(atom, scope)? {
            return Ok(value);
        }
        self.direct(atom, scope)?.map_or_else(|| self.general(atom, scope, false), Ok)
    }

    fn constants(&mut self, values: Vec<f64>, axes: &[Axis]) -> Value {
        match values[..] {
            [only] => Value::constant(only),
            _ => Operand::dense(self.machine.filled(values, false), axes).into(),
        }
    }

    /// The values of an arithmetic expression, which must be from 0 to `most`.
    pub fn numbers(&mut self, expression: Term, scope: &Scope, most: f64, hint: &str) -> Result<Value> {
        scope.require(&self.planner.grounder.store, expression, self.names)?;
        let axes = scope.axes(&self.planner.grounder.store, expression);
        self.reserve(combinations(&axes).saturating_mul(64))?;
        let store = &mut self.planner.grounder.store;
        let instances = scope.instances(store, expression, &axes);
        let number = |term| match arithmetic::constant(store, term)?.to_f64() {
            number if (0. ..=most).contains(&number) => Ok(number),
            _ => Err(fault(format!("{} is out of range", show(store, term)), hint)),
        };
        let values = instances.into_iter().map(number).collect::<Result<_>>()?;
        Ok(self.constants(values, &axes))
    }

    /// For a relation of plain facts, which is read once rather than asked for each instance.
    fn facts(&mut self, atom: Term, scope: &Scope) -> Result<Option<Value>> {
        let (database, store) = (self.planner.runtime.database, &self.planner.grounder.store);
        let called = store.callable(atom).and_then(|(name, args)| database.find(Module::USER, name, args.len()));
        let axes = scope.axes(store, atom);
        let is_facts = |id| {
            let predicate = database.predicate(id);
            predicate.definition == Definition::Clauses && predicate.is_ground_facts()
        };
        if axes.is_empty() || !called.is_some_and(is_facts) {
            return Ok(None);
        }
        self.reserve(combinations(&axes).saturating_mul(8))?;
        let (answers, slots) = self.solve(atom)?;
        let (holding, mut bindings): (HashSet<&[Term]>, _) =
            (answers.iter().map(|answer| answer.0).collect(), Vec::new());
        let holds = |position| {
            bindings.clear();
            bindings.extend(scope.bindings(&axes, position));
            f64::from(holding.contains(&slots.iter().map(|&slot| bindings[slot]).collect::<SmallVec<[Term; 4]>>()[..]))
        };
        let values = (0..combinations(&axes)).map(holds).collect();
        Ok(Some(self.constants(values, &axes)))
    }

    /// Grounds each instance of a goal. With `as_logs`, the table has the logarithms of their values.
    pub fn general(&mut self, goal: Term, scope: &Scope, as_logs: bool) -> Result<Value> {
        let axes = scope.axes(&self.planner.grounder.store, goal);
        self.reserve(combinations(&axes).saturating_mul(64))?;
        let (mut values, mut cells) = (Vec::new(), Vec::new());
        for instance in scope.instances(&mut self.planner.grounder.store, goal, &axes) {
            let event = self.events.add(self.planner, instance)?;
            self.is_volatile |= self.planner.grounder.used_oracle;
            if let Ok(number) = event {
                cells.push((values.len() as u32, number));
            }
            values.push(event.err().map_or(0., |holds| if as_logs { f64::from(holds).ln() } else { holds.into() }));
            if values.len() % 1024 == 0 {
                self.reserve(1024 * if event.is_ok() { BYTES_FOR_A_GOAL } else { 64 })?;
            }
        }
        if cells.is_empty() {
            return Ok(self.constants(values, &axes));
        }
        let table = self.machine.filled(values, true);
        self.events.link(table, cells, as_logs);
        Ok(Operand::dense(table, &axes).into())
    }
}
