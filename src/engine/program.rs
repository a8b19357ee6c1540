//! Loading a program, with its data and its weights.

use super::data::Data;
use super::model::{Manifest, Saved};
use super::{Error, Options};
use crate::diagnostic::{Cause, Fault, Result, Sources, closest, fault, suggest};
use crate::files::read_text;
use crate::learn::{Networks, Situation};
use crate::program::{self, Action, Edits, Loaded, Semantics, Text, bundled_program, bundled_programs};
use crate::random::Stream;
use crate::tensor::Parameters;
use crate::term::Symbol;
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
    /// The model under the program's own facts, as it was loaded.
    pub(super) base: Situation,
    /// The same under the facts that queries see: with the rules that the last run mined, and those of `given`.
    pub(super) situation: Situation,
    pub(super) edits: Edits,
    pub(super) data: Data,
    pub(super) sources: Sources,
    pub(super) options: Options,
    /// The learnable clauses, as the last training left them.
    pub(super) learnt: Vec<String>,
    /// The params that a loaded model brought.
    pub(super) model_params: Vec<(String, String)>,
    /// The one that the options ask for.
    pub(super) semantics: Option<Semantics>,
}

impl Source<'_> {
    pub(super) fn edits(self) -> Result<Edits> {
        Ok(Edits { main: self.text()?, added: Vec::new(), removed: Vec::new() })
    }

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

/// What a program is built for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Run,
    /// Its data is not read.
    Check,
    /// It takes the place of another, whose data it keeps if this says so.
    Edit(&'a Program, bool),
}

impl Program {
    /// Reads a program, its data, and the model that `options` names.
    pub fn load(source: Source, options: &Options) -> Result<Program, Error> {
        Program::open(source, options, Purpose::Run)
    }

    pub(super) fn open(source: Source, options: &Options, purpose: Purpose) -> Result<Program, Error> {
        let (mut sources, saved) = (Sources::default(), Saved::named_by(options).map_err(Error::unplaced)?);
        let edits = source.edits().map_err(Error::unplaced)?;
        Program::build(edits, options.clone(), saved, &mut sources, purpose).map_err(|all| Error::new(all, &sources))
    }

    pub(super) fn build(
        edits: Edits,
        mut options: Options,
        Saved { manifest, parameters }: Saved,
        sources: &mut Sources,
        purpose: Purpose,
    ) -> Result<Program, Vec<Fault>> {
        let (one, will_run) = (|fault| vec![fault], !matches!(purpose, Purpose::Check));
        options.kernels.device().map_err(|fault| one(fault.because(Cause::WrongCall)))?;
        let asked = options.params.clone();
        // Splits and sizes depend on the seed and the params, so a model brings its own.
        options.params.splice(..0, manifest.params.clone());
        options.seed = options.seed.or(Some(manifest.seed));
        let mut loaded = program::load(&edits, &options.predicates, &options.params, sources)?;
        let semantics = options
            .semantics
            .as_deref()
            .map(|text| Semantics::parse(text, sources))
            .transpose()
            .map_err(|fault| one(fault.because(Cause::WrongCall)))?;
        let declarations = &loaded.declarations;
        let is_declared = |name: &String| declarations.params.iter().any(|param| param.name == *name);
        if let Some((name, _)) = asked.iter().find(|(name, _)| !is_declared(name)) {
            let hint = suggest(name, declarations.params.iter().map(|param| &param.name));
            return Err(one(fault(format!("the program has no param `{name}`"), hint).because(Cause::WrongCall)));
        }
        options.params.retain(|(name, _)| is_declared(name));
        // As in ProbLog, a program of queries may name predicates that it never gets to call. `given` may define some.
        let has_given = !options.given.is_empty()
            || declarations.actions.iter().flat_map(Action::sets).any(|sets| !sets.given.is_empty());
        let is_strict =
            !has_given && (!will_run || !declarations.actions.is_empty()) && !matches!(purpose, Purpose::Edit(..));
        let taken = if let Purpose::Edit(old, true) = purpose { Data::taken_over(old, &mut loaded) } else { None };
        for (name, rows) in options.facts.iter().map(|own| &**own).filter(|_| taken.is_none()) {
            rows.first()
                .iter()
                .for_each(|row| _ = loaded.database.relation(Symbol::new(name), row.len(), Default::default()));
        }
        let unknown = if is_strict { loaded.unknown_calls(sources) } else { Vec::new() };
        if !unknown.is_empty() {
            return Err(unknown);
        }
        let data = match taken {
            Some(data) => data,
            None if will_run => Data::read(&mut loaded, &options)?,
            None => Data::default(),
        };
        // A network that reads the data cannot be checked without it, and will say so by this fault.
        loaded
            .declarations
            .data
            .iter()
            .filter(|_| !will_run)
            .for_each(|block| loaded.database.remove(block.name, block.arguments.len()));
        let (loaded, seed) =
            (Arc::new(loaded), if options.model.is_some() { manifest.seed } else { options.seed.unwrap_or(0) });
        let parameters = Parameters::new(Stream::new(seed).named("weights"), parameters);
        let random = Stream::new(options.seed.unwrap_or(0));
        let mut networks = Networks::new(
            loaded.clone(),
            data.arrays.clone(),
            options.limits.clone(),
            random,
            parameters,
            manifest.networks.clone(),
        );
        networks.modules.clone_from(&options.modules);
        let faults: Vec<Fault> = networks
            .build_all()
            .into_iter()
            .filter(|fault| will_run || fault.cause != Cause::UnknownPredicate)
            .collect();
        if !faults.is_empty() {
            return Err(faults);
        }
        manifest.restore_models(&loaded, &networks).map_err(one)?;
        let networks = Arc::new(networks);
        let situation = || Situation::new(networks.clone(), loaded.database.clone()).map_err(one);
        let mut program = Program {
            base: situation()?,
            situation: situation()?,
            loaded,
            edits,
            data,
            sources: sources.clone(),
            options,
            learnt: manifest.learnt.clone(),
            model_params: manifest.params.clone(),
            semantics,
        };
        manifest.check_fits(&program).map_err(one)?;
        if will_run {
            let mut database = program.base.database.clone();
            if let Purpose::Edit(old, _) = purpose {
                program.take_over_rules(old, &mut database);
            }
            program.situation = program.for_queries(database, sources).map_err(one)?;
            // The given facts are placed in the text of their goals.
            program.sources.clone_from(sources);
        }
        Ok(program)
    }

    /// Writes the weights to a folder, as `model.safetensors` and the readable `model.txt`. Each appears whole or not
    /// at all. Unless `overwrites`, a model that is already there is left alone, and that is an error.
    pub fn save(&self, folder: &Path, overwrites: bool) -> Result<(), Error> {
        Manifest::of(self).save(self, folder, overwrites).map_err(Error::unplaced)
    }
}
