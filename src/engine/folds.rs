//! Runs a `cross_validate` block.

use super::{Event, Problem, Program, Report};
use crate::diagnostic::{At, Result, fault};
use crate::ground::{Grounder, Truth};
use crate::groups::grouped;
use crate::infer::Runtime;
use crate::learn::{Evaluation, Journal, Situation};
use crate::program::Folds;
use crate::syntax::show;
use std::sync::Arc;

impl Program {
    /// The program's own model is left as it was.
    pub(super) fn cross_validate(
        &self,
        runtime: Runtime,
        (outer, journal): (&Situation, Option<&Journal>),
        block: &Folds,
        report: &mut Report,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let mut grounder = Grounder::new(runtime.world());
        let (solutions, store) = (grounder.solve(block.over).at(block.span)?, &mut grounder.store);
        if solutions.len() == 0 || solutions.truths.iter().any(|&truth| truth != Truth::TRUE) {
            let hint = "it must list the runs for certain, as `between(1, 5, Fold)` does";
            return Err(fault("the goal in `over` has no solution, or an uncertain one", hint).at(block.span));
        }
        let (mut runs, mut results) = (Vec::new(), Vec::new());
        for (values, _) in solutions.iter() {
            let (group, name) = (store.substitute(block.group, values), store.build("run", values));
            runs.push((show(store, group), show(store, name), block.run(store, values)));
        }
        let mut database = outer.database.clone();
        database.store = Arc::new(store.flattened());
        for (number, (group, name, actions)) in runs.into_iter().enumerate() {
            let (networks, mut own) = (Arc::new(outer.networks.fresh(number as u64)), Report::default());
            let mut steps = |event: Event| {
                if let Event::Step(_) = event {
                    observe(event);
                }
            };
            self.run_actions(
                runtime,
                (&Situation::new(networks, database.clone())?, journal),
                &actions,
                &mut own,
                &mut steps,
            )?;
            let is_same = |one: &Problem, other: &Problem| one.place == other.place && one.hint == other.hint;
            own.warnings.retain(|warning| !report.warnings.iter().any(|other| is_same(warning, other)));
            report.warnings.append(&mut own.warnings);
            results.extend(own.evaluations.pop().map(|evaluation| (group, Evaluation { name, ..evaluation })));
        }
        let mean = |runs: Vec<(String, Evaluation)>| {
            Evaluation::mean_of(runs[0].0.clone(), runs.into_iter().map(|own| own.1).collect())
        };
        let mut groups: Vec<Evaluation> = grouped(results, |own| own.0.clone()).into_iter().map(mean).collect();
        let whole = if block.group.is_ground() { groups.remove(0).groups } else { groups };
        report.evaluations.push(Evaluation::mean_of(block.name.clone(), whole));
        Ok(())
    }
}
