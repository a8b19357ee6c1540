//! Running a loaded program, and asking it goals.

use super::{Error, Event, Problem, Program, Report};
use crate::diagnostic::{At, Cause, Result, Sources, Span, fault};
use crate::ground::Output;
use crate::infer::{Planner, Runtime};
use crate::learn::{Journal, Situation, with_given};
use crate::program::{Action, Database};
use crate::random::Stream;
use crate::syntax::{Statements, parse};
use crate::tasks::{self, Goal};
use crate::tensor::parallel;
use crate::term::{Store, Symbol};
use std::sync::Arc;

/// What the text of a goal is called in messages.
pub(super) const GOAL: &str = "<goal>";

impl Program {
    /// Runs the program's actions in order, and then answers its queries.
    pub fn run(&mut self) -> Result<Report, Error> {
        self.run_observed(|_| {})
    }

    /// Like `run`, telling `observe` of each step.
    pub fn run_observed(&mut self, mut observe: impl FnMut(Event) + Send) -> Result<Report, Error> {
        let (mut after, mut grown) = (None, None);
        let mut report = self.report(|planner, sources, report| {
            let (declarations, runtime) = (&self.loaded.declarations, *planner.runtime);
            for &(goal, span) in &declarations.startup {
                if planner.grounder.solve(goal).at(span)?.len() == 0 {
                    self.warn(report, "this directive failed", "a directive is a goal that should hold", Some(span));
                }
            }
            let answer = |planner: &mut Planner, sources: &mut Sources, report: &mut Report| {
                planner.set_semantics(planner.runtime.semantics(None));
                let stated = tasks::stated(&mut planner.grounder, "query", 1)?;
                let goals: Vec<Goal> = stated.into_iter().map(|(args, span)| (args[0], span)).collect();
                self.run_task(planner, &goals, sources, report)
            };
            if declarations.actions.is_empty() {
                return answer(planner, sources, report);
            }
            let journal = self.journal();
            let actions = || {
                self.run_actions(runtime, (&self.base, journal.as_ref()), &declarations.actions, report, &mut observe)
            };
            let database = parallel::with_threads(self.options.threads, actions)??;
            if let Some(span) = tasks::evidence_place(&self.loaded.database) {
                let hint = "to condition an example, put the goal in its rule";
                self.warn(report, "evidence applies to queries, not to examples", hint, Some(span));
            }
            let situation = after.insert(self.for_queries(database, sources)?);
            grown = Some(sources.clone());
            answer(&mut Planner::new(&situation.runtime(runtime)), sources, report)?;
            self.warn_of_learners(situation, report);
            Ok(())
        });
        if after.is_none() && !self.loaded.declarations.actions.is_empty() {
            // The actions that did run may have changed the model.
            after = self.for_queries(self.base.database.clone(), grown.insert(self.sources.clone())).ok();
        }
        grown.into_iter().filter(|_| !self.options.given.is_empty()).for_each(|sources| self.sources = sources);
        after.into_iter().for_each(|after| self.situation = after);
        let blocks = self.loaded.declarations.learned.iter().enumerate();
        let described = |(number, block)| {
            self.base.networks.model(number).described(block, &self.base.database, &self.base.networks.parameters)
        };
        report.iter_mut().for_each(|report| report.learned = blocks.clone().filter_map(described).collect());
        let report = report?;
        if let Some(last) = report.trainings.last() {
            self.learnt.clone_from(&last.learnt);
        }
        Ok(report)
    }

    /// Answers one goal, given the program's evidence. No action runs.
    pub fn query(&self, goal: &str) -> Result<Report, Error> {
        self.with_goal(goal, |planner, goal, sources, report| self.run_task(planner, &[goal], sources, report))
    }

    /// The ground clauses that a goal depends on, with the present probabilities, as a program that gives its answers
    /// before any evidence.
    pub fn ground(&self, goal: &str) -> Result<String, Error> {
        let mut text = String::new();
        self.with_goal(goal, |planner, goal, _, _| {
            planner.set_semantics(crate::Semantics::Exact);
            tasks::ground_program(planner, goal).map(|own| text = own)
        })?;
        Ok(text)
    }

    fn journal(&self) -> Option<Journal> {
        let (checkpoints, crate::Options { params, seed, semantics, kernels, .. }) =
            (self.options.checkpoints.clone()?, &self.options);
        let start = self
            .base
            .networks
            .parameters
            .kept()
            .into_iter()
            .map(|own| crate::files::checksum(bytemuck::cast_slice(&own.numbers)));
        let (params, start): (std::collections::BTreeMap<_, _>, Vec<u32>) =
            (params.iter().cloned().collect(), start.collect());
        let causes = vec![
            ("another version of lgc", env!("CARGO_PKG_VERSION").to_string()),
            ("another program, or of this one before its text changed", self.fingerprint()),
            ("other params", format!("{params:?}")),
            ("another seed", format!("{seed:?}")),
            ("another semantics", format!("{semantics:?}")),
            ("another device, or other kernels", format!("{kernels:?}")),
            ("other data", format!("{:?}", self.data.checksums)),
            ("other first weights", format!("{start:?}")),
        ];
        Some(Journal::new(checkpoints, causes))
    }

    /// Parses a goal, and has `work` fill a report for it.
    pub(super) fn with_goal(
        &self,
        text: &str,
        work: impl FnOnce(&mut Planner, Goal, &mut Sources, &mut Report) -> Result<()>,
    ) -> Result<Report, Error> {
        self.report(|planner, sources, report| {
            let goal = self.read_goal(text, &mut planner.grounder.store, sources)?.0;
            planner.set_semantics(planner.runtime.semantics(None));
            work(planner, goal, sources, report)
        })
    }

    /// Also gives the names of its variables.
    pub(super) fn read_goal(
        &self,
        text: &str,
        store: &mut Store,
        sources: &mut Sources,
    ) -> Result<(Goal, Vec<Symbol>)> {
        let span = Statements::new(text, sources.add(GOAL, text.to_string(), false)?).single_term()?;
        let mut parsed = parse(sources, span, &self.loaded.operators, store, &[])?;
        self.loaded.declarations.put_params(&mut parsed.node, false)?;
        Ok(((parsed.node.lower(store), span), parsed.variables))
    }

    /// The model under a database and the facts that the options give.
    pub(super) fn for_queries(&self, mut database: Database, sources: &mut Sources) -> Result<Situation> {
        let networks = &self.base.networks;
        if !self.options.given.is_empty() {
            let mut store = Store::over(&database.store);
            let goals =
                self.options.given.iter().map(|text| self.read_goal(text, &mut store, sources).map(|own| own.0));
            let goals = goals.collect::<Result<Vec<_>>>()?;
            database.store = Arc::new(store.flattened());
            database =
                with_given(&self.runtime(&Situation::new(networks.clone(), database)?, &Output::default()), &goals)?;
        }
        Situation::new(networks.clone(), database)
    }

    pub(super) fn runtime<'a>(&'a self, situation: &'a Situation, output: &'a Output) -> Runtime<'a> {
        Runtime {
            database: &situation.database,
            operators: &self.loaded.operators,
            arrays: &situation.networks.arrays,
            learners: situation,
            limits: &self.options.limits,
            kernels: self.options.kernels,
            random: Stream::new(self.options.seed.unwrap_or(0)),
            output,
            semantics: [self.semantics, self.loaded.declarations.semantics],
        }
    }

    /// Has `work` fill a report, with scratch state of its own.
    fn report(
        &self,
        work: impl FnOnce(&mut Planner, &mut Sources, &mut Report) -> Result<()>,
    ) -> Result<Report, Error> {
        let (output, mut sources, mut report) = (Output::default(), self.sources.clone(), Report::default());
        let runtime = self.runtime(&self.situation, &output);
        let outcome = work(&mut Planner::new(&runtime), &mut sources, &mut report);
        for (message, items) in &*output.warnings() {
            let some: Vec<&str> = items.iter().step_by(items.len().div_ceil(5)).map(String::as_str).collect();
            self.warn(
                &mut report,
                &format!("{message} ({} in all)", items.len()),
                &format!("among them: {}", some.join(", ")),
                None,
            );
        }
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

    /// Warns of what the learned predicates that queries have used may lack.
    fn warn_of_learners(&self, situation: &Situation, report: &mut Report) {
        self.warn_of_untrained(situation, report);
        let mut given = self.loaded.declarations.actions.iter().flat_map(Action::own_sets).flat_map(|sets| &sets.given);
        let message = "the queries read a learned predicate without the facts that this gives";
        let is_needed = self.options.given.is_empty() && !situation.used().is_empty();
        if let Some(&(_, span)) =
            given.next().filter(|_| is_needed && report.warnings.iter().all(|own| own.message != message))
        {
            self.warn(report, message, "name the facts for queries as in `--given 'world(test)'`", Some(span));
        }
    }

    /// Warns of weights that were used just as they were drawn.
    fn with_warnings(&self, mut report: Report) -> Report {
        let (all, networks) = (self.base.networks.parameters.all(), self.base.networks.descriptions());
        let is_used = |name: &&String| {
            all.iter().any(|each| each.group == **name && !each.is_temperature() && !each.values().numbers.is_empty())
        };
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
        self.warn_of_learners(&self.situation, &mut report);
        report
    }
}
