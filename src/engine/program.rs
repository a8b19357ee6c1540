//! A loaded program.

use super::model::{Manifest, Saved};
use super::{Error, Event, Options, Problem, Report};
use crate::diagnostic::{At, Cause, Fault, Result, Sources, Span, closest, fault, suggest};
use crate::infer::{Planner, Runtime};
use crate::learn::{self, Networks};
use crate::program::{self, Action, Loaded, Semantics, Text, bundled_program, bundled_programs, read_text};
use crate::random::Stream;
use crate::syntax::{Statements, parse};
use crate::tasks::{self, Goal};
use crate::tensor::{Array, Parameters, parallel};
use std::path::Path;
use std::sync::Arc;

/// Where a program's text comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A `.lgc` or `.pl` file or, if there is no such file, the bundled program of this name.
    Path(&'a Path),
    /// Text whose relative paths start from the working folder.
    Text(&'a str),
}

/// A program with its data and its weights. Any number of threads can query it at once.
pub struct Program {
    pub(super) loaded: Arc<Loaded>,
    pub(super) networks: Networks,
    pub(super) sources: Sources,
    pub(super) options: Options,
    /// The learnable clauses, as the last training left them.
    pub(super) learnt: Vec<String>,
    /// The one that the options ask for.
    semantics: Option<Semantics>,
    arrays: Vec<Array>,
}

impl Source<'_> {
    fn text(self) -> Result<Text> {
        let path = match self {
            Source::Text(text) => {
                return Ok(Text::from_memory("<text>", text.trim_start_matches('\u{feff}').to_string()));
            }
            Source::Path(path) => path,
        };
        let name = path.to_string_lossy();
        match bundled_program(&name).filter(|_| !path.is_file()) {
            Some(text) => Ok(Text::from_memory(&name, text.to_string())),
            None if path.exists() => read_text(path).map(|text| Text::from_file(path, text)),
            None => {
                let similar = closest(&name, bundled_programs().map(|(name, _)| name));
                let hint = similar.map_or("`lgc list` names the bundled programs".to_string(), |name| {
                    format!("did you mean `{name}`?")
                });
                Err(fault(format!("there is no file or bundled program `{name}`"), hint))
            }
        }
    }
}

fn read_data(loaded: &mut Loaded, options: &Options) -> Result<Vec<Array>, Vec<Fault>> {
    let (Loaded { database, declarations, .. }, datasets) = (loaded, options.datasets());
    let (mut arrays, mut faults) = (Vec::new(), Vec::new());
    let read_all = || {
        for block in &declarations.data {
            match crate::data::read(block, datasets.as_deref(), Arc::make_mut(&mut database.store), &mut arrays) {
                Ok(relation) => database
                    .relation(block.name, block.arguments.len(), block.span)
                    .add_facts(relation.rows, relation.count),
                Err(fault) => faults.push(fault),
            }
        }
    };
    if !declarations.data.is_empty() {
        parallel::with_threads(options.threads, read_all).map_err(|fault| vec![fault])?;
    }
    if faults.is_empty() { Ok(arrays) } else { Err(faults) }
}

impl Program {
    /// Reads a program, its data, and the model that `options` names.
    pub fn load(source: Source, options: &Options) -> Result<Program, Error> {
        let mut sources = Sources::default();
        Program::build(source, options.clone(), &mut sources, true).map_err(|faults| Error::new(faults, &sources))
    }

    /// Finds every fault that shows without reading the data or running anything.
    pub fn check(source: Source, options: &Options) -> Result<(), Error> {
        let mut sources = Sources::default();
        Program::build(source, options.clone(), &mut sources, false)
            .map(drop)
            .map_err(|faults| Error::new(faults, &sources))
    }

    fn build(
        source: Source,
        mut options: Options,
        sources: &mut Sources,
        will_run: bool,
    ) -> Result<Program, Vec<Fault>> {
        let one = |fault| vec![fault];
        let Saved { manifest, parameters } =
            options.model.as_deref().map(Saved::read).transpose().map_err(one)?.unwrap_or_default();
        let asked = options.params.clone();
        // Splits and sizes depend on the seed and the params, so a model brings its own.
        options.params.splice(..0, manifest.params.clone());
        options.seed = options.seed.or(Some(manifest.seed));
        let mut loaded = program::load(source.text().map_err(one)?, &options.params, sources)?;
        let semantics = options
            .semantics
            .as_deref()
            .map(|text| Semantics::parse(text, sources))
            .transpose()
            .map_err(|fault| one(fault.because(Cause::WrongCall)))?;
        let (declarations, database) = (&loaded.declarations, &loaded.database);
        let is_declared = |name: &String| declarations.params.iter().any(|param| param.name == *name);
        if let Some((name, _)) = asked.iter().find(|(name, _)| !is_declared(name)) {
            let hint = suggest(name, declarations.params.iter().map(|param| &param.name));
            return Err(one(fault(format!("the program has no param `{name}`"), hint).because(Cause::WrongCall)));
        }
        options.params.retain(|(name, _)| is_declared(name));
        // As in ProbLog, a program of queries may name predicates that it never gets to call. `given` may define some.
        let has_given = declarations.actions.iter().flat_map(Action::sets).any(|sets| !sets.given.is_empty());
        let is_strict = !has_given && (!will_run || !declarations.actions.is_empty());
        let unknown = if is_strict { database.unknown_calls(sources) } else { Vec::new() };
        if !unknown.is_empty() {
            return Err(unknown);
        }
        let arrays = if will_run { read_data(&mut loaded, &options)? } else { Vec::new() };
        let (loaded, seed) =
            (Arc::new(loaded), if options.model.is_some() { manifest.seed } else { options.seed.unwrap_or(0) });
        let parameters = Parameters::new(Stream::new(seed).named("weights"), parameters);
        let networks = Networks::new(loaded.clone(), options.limits.clone(), parameters, manifest.networks.clone())?;
        let program = Program {
            loaded,
            networks,
            sources: sources.clone(),
            options,
            learnt: manifest.learnt.clone(),
            semantics,
            arrays,
        };
        manifest.check_fits(&program).map(|()| program).map_err(one)
    }

    pub(super) fn runtime(&self) -> Runtime<'_> {
        Runtime {
            database: &self.loaded.database,
            operators: &self.loaded.operators,
            arrays: &self.arrays,
            learners: &self.networks,
            limits: &self.options.limits,
            kernels: self.options.kernels,
            random: Stream::new(self.options.seed.unwrap_or(0)),
            semantics: [self.semantics, self.loaded.declarations.semantics],
        }
    }

    /// One unknown predicate is a reason to report the program's others too.
    pub(super) fn error(&self, fault: Fault, sources: &Sources) -> Error {
        let others = if fault.cause == Cause::UnknownPredicate {
            self.loaded.database.unknown_calls(sources)
        } else {
            Vec::new()
        };
        let message = fault.message.clone();
        Error::new(std::iter::once(fault).chain(others.into_iter().filter(|other| other.message != message)), sources)
    }

    /// Runs the program's actions in order, and then answers its queries.
    pub fn run(&mut self) -> Result<Report, Error> {
        self.run_observed(|_| {})
    }

    /// Like `run`, telling `observe` of each step.
    pub fn run_observed(&mut self, mut observe: impl FnMut(Event) + Send) -> Result<Report, Error> {
        let (mut report, mut sources) = (Report::default(), self.sources.clone());
        self.run_into(&mut report, &mut sources, &mut observe).map_err(|fault| self.error(fault, &sources))?;
        if let Some(last) = report.trainings.last() {
            self.learnt.clone_from(&last.learnt);
        }
        Ok(self.with_warnings(report))
    }

    fn run_into(
        &self,
        report: &mut Report,
        sources: &mut Sources,
        observe: &mut (dyn FnMut(Event) + Send),
    ) -> Result<()> {
        let runtime = self.runtime();
        let mut planner = Planner::new(&runtime);
        for &(goal, span) in &self.loaded.declarations.startup {
            if planner.grounder.solve(goal).at(span)?.len() == 0 {
                self.warn(report, "this directive failed", "a directive is a goal that should hold", Some(span));
            }
        }
        if !self.loaded.declarations.actions.is_empty() {
            parallel::with_threads(self.options.threads, || self.run_actions(report, observe))??;
            planner.weights_changed();
        }
        planner.set_semantics(runtime.semantics(None));
        let goals: Vec<Goal> =
            tasks::stated(&mut planner.grounder, "query", 1)?.into_iter().map(|(args, span)| (args[0], span)).collect();
        self.run_task(&mut planner, &goals, sources, report)?;
        report.output += &planner.grounder.output;
        Ok(())
    }

    fn run_actions(&self, report: &mut Report, observe: &mut dyn FnMut(Event)) -> Result<()> {
        let (runtime, blocks) = (self.runtime(), &self.loaded.declarations.examples);
        for (number, action) in self.loaded.declarations.actions.iter().enumerate() {
            match action {
                Action::Train(block) if self.options.model.is_some() && !self.options.keeps_training => {
                    self.warn(
                        report,
                        "a model is loaded, so this block does not run",
                        "add --keep-training to train it further",
                        Some(block.span),
                    );
                }
                Action::Train(block) => {
                    let runtime = Runtime { database: &learn::with_given(&runtime, &block.on)?, ..runtime };
                    let training = learn::train(&runtime, &self.networks, blocks, block, number, &mut |step| {
                        observe(Event::Step(step))
                    })?;
                    if training.skipped > 0 {
                        let message = format!("examples without a proof were skipped ({} in all)", training.skipped);
                        self.warn(report, &message, "remove `unprovable = skip` to see the first", Some(block.span));
                    }
                    observe(Event::Trained(&training));
                    report.trainings.push(training);
                }
                Action::Evaluate(block) => {
                    let evaluation = learn::evaluate(
                        &Runtime { database: &learn::with_given(&runtime, &block.on)?, ..runtime },
                        blocks,
                        block,
                    )?;
                    if evaluation.unprovable > 0 {
                        let message =
                            format!("examples without a proof count as wrong ({} in all)", evaluation.unprovable);
                        self.warn(
                            report,
                            &message,
                            "check that their labels are among the goal's answers",
                            Some(block.span),
                        );
                    }
                    observe(Event::Evaluated(&evaluation));
                    report.evaluations.push(evaluation);
                }
            }
        }
        if let Some(span) = tasks::evidence_place(&self.loaded.database) {
            self.warn(
                report,
                "evidence applies to queries, not to examples",
                "to condition an example, put the goal in its rule",
                Some(span),
            );
        }
        Ok(())
    }

    pub(super) fn warn(&self, report: &mut Report, message: &str, hint: &str, span: Option<Span>) {
        let mut warning = fault(message, hint);
        warning.span = span;
        report.warnings.push(Problem::new(&warning, &self.sources));
    }

    /// Warns of weights that were used just as they were drawn.
    pub(super) fn with_warnings(&self, mut report: Report) -> Report {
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
        let (runtime, mut sources, mut report) = (self.runtime(), self.sources.clone(), Report::default());
        let mut planner = Planner::new(&runtime);
        let outcome = sources.add("<goal>", text.to_string(), false).and_then(|file| {
            let span = Statements::new(text, file).single_term()?;
            let mut parsed = parse(&sources, span, &self.loaded.operators, &mut planner.grounder.store, &[])?;
            self.loaded.declarations.put_params(&mut parsed.node, false)?;
            let goal = parsed.node.lower(&mut planner.grounder.store);
            planner.set_semantics(runtime.semantics(None));
            work(&mut planner, (goal, span), &mut sources, &mut report)
        });
        report.output = planner.grounder.output;
        outcome.map(|()| self.with_warnings(report)).map_err(|fault| self.error(fault, &sources))
    }

    /// Writes the weights to a folder, as `model.safetensors` and the readable `model.txt`. Each appears whole or not
    /// at all. Unless `overwrites`, a model that is already there is left alone, and that is an error.
    pub fn save(&self, folder: &Path, overwrites: bool) -> Result<(), Error> {
        Manifest::of(self).save(self, folder, overwrites).map_err(|fault| self.error(fault, &self.sources))
    }
}
