//! Answers queries, each as a goal or as a formula.

use super::{AxiomValue, Outcome, Place, Problem, Program, Report};
use crate::diagnostic::{Result, Sources, fault};
use crate::infer::Planner;
use crate::infer::theory::AxiomReport;
use crate::syntax::{parse, show};
use crate::tasks::{self, Asked, Goal};
use crate::term::Symbol;
use hashbrown::HashMap;

impl Program {
    pub(super) fn answer(
        &self,
        planner: &mut Planner,
        goals: &[Goal],
        sources: &Sources,
        report: &mut Report,
    ) -> Result<()> {
        let (declarations, mut first) = (&self.loaded.declarations, 0);
        for (at, &goal) in goals.iter().enumerate() {
            if let Some(asked) = tasks::asked(planner, declarations, goal.0) {
                if let before @ [_, ..] = &goals[std::mem::replace(&mut first, at + 1)..at] {
                    self.answer_goals(planner, before, sources, report)?;
                }
                let names = self.variable_names(planner, goal, sources);
                report.queries.push(tasks::answer(planner, declarations, goal, asked, &names, 0)?.0);
            }
        }
        self.answer_goals(planner, &goals[first..], sources, report)
    }

    fn answer_goals(
        &self,
        planner: &mut Planner,
        goals: &[Goal],
        sources: &Sources,
        report: &mut Report,
    ) -> Result<()> {
        let mut marginals = tasks::marginals(planner, goals)?;
        if report.queries.is_empty() {
            std::mem::swap(&mut report.queries, &mut marginals.answers);
        }
        report.queries.append(&mut marginals.answers);
        report.log_evidence = marginals.log_evidence;
        for (goal, span) in marginals.cut_short {
            let message = format!(
                "{} has too many answers to list, so these are its likeliest",
                show(&planner.grounder.store, goal)
            );
            report
                .warnings
                .push(Problem::new(&fault(message, "bind its variables to ask for another").at(span), sources));
        }
        Ok(())
    }

    /// The names that a goal's variables have where it is written, or else made-up ones.
    fn variable_names(&self, planner: &mut Planner, (goal, span): Goal, sources: &Sources) -> Vec<Symbol> {
        let store = &mut planner.grounder.store;
        let count = store.slots(goal).into_iter().max().map_or(0, |last| last + 1);
        let written = parse(sources, span, &self.loaded.operators, store, &[])
            .ok()
            .filter(|parsed| parsed.variables.len() == count);
        written.map_or_else(
            || (1..=count).map(|number| Symbol::new(&format!("X{number}"))).collect(),
            |parsed| parsed.variables,
        )
    }

    /// Reports each axiom, the least true first, with its `worst` instances.
    pub(super) fn explain_formula(
        &self,
        planner: &mut Planner,
        (goal, asked): (Goal, Asked),
        worst: usize,
        sources: &Sources,
        report: &mut Report,
    ) -> Result<()> {
        let names = self.variable_names(planner, goal, sources);
        let (answer, mut axioms) = tasks::answer(planner, &self.loaded.declarations, goal, asked, &names, worst)?;
        axioms.sort_by(|a, b| a.log_value.total_cmp(&b.log_value));
        let mut places = HashMap::new();
        let public = |AxiomReport { formula, span, value, weight, instances, worst, .. }| AxiomValue {
            formula,
            place: places.entry(span).or_insert_with(|| Place::new(span, sources)).clone(),
            value,
            weight,
            instances,
            worst,
        };
        (report.queries, report.outcome) =
            (vec![answer], Some(Outcome::Axioms(axioms.into_iter().map(public).collect())));
        Ok(())
    }
}
