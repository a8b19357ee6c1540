//! Running a loaded program, and asking it goals.

use super::{Error, Event, Problem, Program, Report};
use crate::diagnostic::{At, Cause, Result, Sources, Span, fault};
use crate::ground::Output;
use crate::infer::{Planner, Runtime};
use crate::random::Stream;
use crate::syntax::{Statements, parse};
use crate::tasks::{self, Goal};
use crate::tensor::parallel;

impl Program {
    /// Runs the program's actions in order, and then answers its queries.
    pub fn run(&mut self) -> Result<Report, Error> {
        self.run_observed(|_| {})
    }

    /// Like `run`, telling `observe` of each step.
    pub fn run_observed(&mut self, mut observe: impl FnMut(Event) + Send) -> Result<Report, Error> {
        self.with_rules = None;
        let mut with_rules = None;
        let report = self.report(|planner, sources, report| {
            for &(goal, span) in &self.loaded.declarations.startup {
                if planner.grounder.solve(goal).at(span)?.len() == 0 {
                    self.warn(report, "this directive failed", "a directive is a goal that should hold", Some(span));
                }
            }
            if !self.loaded.declarations.actions.is_empty() {
                with_rules = parallel::with_threads(self.options.threads, || {
                    self.run_actions(*planner.runtime, report, &mut observe)
                })??;
                planner.weights_changed();
            }
            let mut answer = |planner: &mut Planner| {
                planner.set_semantics(planner.runtime.semantics(None));
                let stated = tasks::stated(&mut planner.grounder, "query", 1)?;
                let goals: Vec<Goal> = stated.into_iter().map(|(args, span)| (args[0], span)).collect();
                self.run_task(planner, &goals, sources, report)
            };
            match &with_rules {
                Some(database) => answer(&mut Planner::new(&Runtime { database, ..*planner.runtime })),
                None => answer(planner),
            }
        })?;
        self.with_rules = with_rules;
        if let Some(last) = report.trainings.last() {
            self.learnt.clone_from(&last.learnt);
        }
        Ok(report)
    }

    /// Answers one goal, given the program's evidence. No action runs.
    pub fn query(&self, goal: &str) -> Result<Report, Error> {
        self.with_goal(goal, |planner, goal, sources, report| self.run_task(planner, &[goal], sources, report))
    }

    /// Parses a goal, and has `work` fill a report for it.
    pub(super) fn with_goal(
        &self,
        text: &str,
        work: impl FnOnce(&mut Planner, Goal, &mut Sources, &mut Report) -> Result<()>,
    ) -> Result<Report, Error> {
        self.report(|planner, sources, report| {
            let span = Statements::new(text, sources.add("<goal>", text.to_string(), false)?).single_term()?;
            let mut parsed = parse(sources, span, &self.loaded.operators, &mut planner.grounder.store, &[])?;
            self.loaded.declarations.put_params(&mut parsed.node, false)?;
            let goal = parsed.node.lower(&mut planner.grounder.store);
            planner.set_semantics(planner.runtime.semantics(None));
            work(planner, (goal, span), sources, report)
        })
    }

    /// Has `work` fill a report, with scratch state of its own.
    fn report(
        &self,
        work: impl FnOnce(&mut Planner, &mut Sources, &mut Report) -> Result<()>,
    ) -> Result<Report, Error> {
        let (output, mut sources, mut report) = (Output::default(), self.sources.clone(), Report::default());
        let runtime = Runtime {
            database: self.with_rules.as_ref().unwrap_or(&self.loaded.database),
            operators: &self.loaded.operators,
            arrays: &self.networks.arrays,
            learners: &self.networks,
            limits: &self.options.limits,
            kernels: self.options.kernels,
            random: Stream::new(self.options.seed.unwrap_or(0)),
            output: &output,
            semantics: [self.semantics, self.loaded.declarations.semantics],
        };
        let outcome = work(&mut Planner::new(&runtime), &mut sources, &mut report);
        let output = std::mem::take(&mut *output.text());
        let Err(fault) = outcome else { return Ok(self.with_warnings(Report { output, ..report })) };
        // One unknown predicate is a reason to report the program's others too.
        let mut others =
            if fault.cause == Cause::UnknownPredicate { runtime.database.unknown_calls(&sources) } else { Vec::new() };
        others.retain(|other| other.message != fault.message);
        Err(Error { output, ..Error::new(std::iter::once(fault).chain(others), &sources) })
    }

    pub(super) fn warn(&self, report: &mut Report, message: &str, hint: &str, span: Option<Span>) {
        let mut warning = fault(message, hint);
        warning.span = span;
        report.warnings.push(Problem::new(&warning, &self.sources));
    }

    /// Warns of weights that were used just as they were drawn.
    fn with_warnings(&self, mut report: Report) -> Report {
        let (all, networks) = (self.networks.parameters.all(), self.networks.descriptions());
        let is_used = |name: &&String| all.iter().any(|each| each.group == **name && !each.values().numbers.is_empty());
        for name in networks.keys().filter(is_used) {
            if all.iter().all(|each| each.group != *name || !each.values().is_trained) {
                let hint = "train it with `lgc run --out DIR`, and load it with `--model DIR`";
                self.warn(
                    &mut report,
                    &format!("the network {name} is untrained, so its weights are random"),
                    hint,
                    None,
                );
            }
        }
        report
    }
}
