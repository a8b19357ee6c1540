//! Calls the predicates that Rust code has registered.

use super::Grounder;
use crate::diagnostic::{Result, fault};
use crate::limits::deeper;
use crate::program::Value;
use crate::term::{Handle, Store, Term};
use ndarray::{ArrayD, ArrayViewD};

fn nested(store: &mut Store, array: ArrayViewD<f32>) -> Term {
    if let (0, Some(&only)) = (array.ndim(), array.first()) {
        return store.float(only.into());
    }
    let rows: Vec<Term> = array.outer_iter().map(|row| deeper(|| nested(store, row))).collect();
    store.list(&rows)
}

impl Grounder<'_> {
    /// `'$foreign'(Number, Inputs, Solutions)`
    pub(super) fn foreign(&mut self) -> Result<bool> {
        let (number, inputs, mut has_tensor) = (self.index_argument(0)?, self.stored_alone(1)?, false);
        let Some(own) = self.world.database.foreign.get(number) else { return Ok(false) };
        self.store.walk(inputs, |part| {
            has_tensor |= part.as_tensor().is_some();
            true
        });
        if has_tensor {
            self.consult_oracle()?;
        }
        let numbers = |tensor| Ok(self.world.oracle.values(&self.store, &[tensor])?.concat());
        let Value::List(inputs) = Value::of(&self.store, inputs, &numbers)? else { return Ok(false) };
        let failed = |why: String| fault(format!("the Rust predicate {own:?} failed: {why}"), "check its arguments");
        let solutions = (own.solve)(&inputs).map_err(failed)?;
        if let Some(other) = solutions.iter().find(|outputs| outputs.len() != own.outputs) {
            return Err(failed(format!("it gave {} outputs in place of {}", other.len(), own.outputs)));
        }
        let tensor = &mut |store: &mut Store, array: &ArrayD<f32>| {
            let numbers = nested(store, array.view());
            Term::tensor(Handle::Lazy(store.build("tensor", &[numbers])))
        };
        let solutions = Value::from(solutions).term(&mut self.store, tensor)?;
        self.give(2, solutions)
    }
}
