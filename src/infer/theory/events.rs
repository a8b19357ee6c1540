//! The atoms that are grounded one by one, and get their values from the action's semantics.

use crate::diagnostic::Result;
use crate::infer::fuzzy::{Degree, State, Table};
use crate::infer::{Batch, Instance, Planner, Runtime};
use crate::tensor::Mode;
use crate::term::{Symbol, Term};
use candle_core::Tensor;
use hashbrown::HashMap;

/// An event's number, or else whether the goal is certainly true.
pub type Found = Result<u32, bool>;

struct Link {
    table: Table,
    /// Each cell, and its event.
    cells: Vec<(u32, u32)>,
    as_logs: bool,
}

#[derive(Default)]
pub struct Events {
    /// A goal that all values are conditioned on, with the logarithm of its probability.
    pub evidence: Option<(Term, f64)>,
    numbers: HashMap<Term, u32>,
    instances: Vec<Instance>,
    links: Vec<Link>,
}

pub struct Run<'a> {
    batch: Batch<'a>,
    logs: Vec<f64>,
}

impl Events {
    pub fn given(evidence: Option<(Term, f64)>) -> Events {
        Events { evidence, ..Events::default() }
    }

    pub fn add(&mut self, planner: &mut Planner, goal: Term) -> Result<Found> {
        let store = &mut planner.grounder.store;
        let goal = self.evidence.map_or(goal, |(evidence, _)| store.compound(Symbol::COMMA, &[goal, evidence]));
        let goal = store.renumber(goal).0;
        if let Some(&number) = self.numbers.get(&goal) {
            return Ok(Ok(number));
        }
        let instance = planner.event(goal)?;
        if let Some(holds) = instance.plan().certainty() {
            return Ok(Err(holds));
        }
        self.instances.push(instance);
        Ok(Ok(*self.numbers.entry(goal).or_insert(self.instances.len() as u32 - 1)))
    }

    pub fn link(&mut self, table: Table, cells: Vec<(u32, u32)>, as_logs: bool) {
        self.links.push(Link { table, cells, as_logs });
    }

    /// Fills the tables, if there are any.
    pub fn forward<T: Degree>(&self, runtime: &Runtime, mode: Mode, state: &mut State<T>) -> Result<Option<Run<'_>>> {
        if self.instances.is_empty() {
            return Ok(None);
        }
        let (batch, given) = (
            Batch::run(runtime, self.instances.iter().map(Instance::item), mode)?,
            self.evidence.map_or(0., |given| given.1),
        );
        let values: Vec<_> = batch.posteriors()?.into_iter().map(|posterior| posterior.evidence).collect();
        let logs: Vec<f64> = values.iter().map(|value| (value.ln() - given).min(0.)).collect();
        for Link { table, cells, as_logs } in &self.links {
            let out = state.values_mut(*table);
            for (cell, event) in cells.iter().map(|&(cell, event)| (cell as usize, event as usize)) {
                out[cell] = T::of(match (as_logs, self.evidence) {
                    (true, _) => logs[event],
                    (false, None) => values[event].to_f64().min(1.),
                    (false, Some(_)) => logs[event].exp(),
                });
            }
        }
        Ok(Some(Run { batch, logs }))
    }

    pub fn backward<T: Degree>(&self, Run { batch, logs }: Run, state: &State<T>) -> Result<Tensor> {
        let mut slopes = vec![0.; logs.len()];
        for Link { table, cells, as_logs } in &self.links {
            for (cell, event) in cells.iter().map(|&(cell, event)| (cell as usize, event as usize)) {
                slopes[event] += state.gradient(*table)[cell].wide()
                    * match (as_logs, logs[event] == f64::NEG_INFINITY) {
                        (true, is_zero) => f64::from(!is_zero),
                        (false, true) => 1.,
                        (false, false) => logs[event].exp(),
                    };
            }
        }
        Ok(batch.loss(|event, _| (0., slopes[event]))?.1)
    }
}
