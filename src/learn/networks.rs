//! A program's networks, each built when it is first used.

use super::Model;
use super::checkpoint::Weights;
use super::layers::LayerReader;
use crate::diagnostic::{At, Fault, Result, Span, fault, suggest};
use crate::ground::{Grounder, Output};
use crate::infer::{Learners, Runtime};
use crate::limits::Limits;
use crate::program::{Database, LearnBlock, Loaded, NetworkDeclaration};
use crate::random::Stream;
use crate::syntax::{Operators, Writer, show};
use crate::tensor::{
    Array, Initial, Kernels, Link, Lookup, Mode, Network, Parameter, Parameters, Scores, SourceRef, WeightFile,
};
use crate::term::{Store, Term};
use candle_core::Tensor;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
struct Built {
    /// By name: the network, and its scores.
    networks: BTreeMap<String, (Arc<Network>, SourceRef)>,
    tables: BTreeMap<String, SourceRef>,
    files: BTreeMap<PathBuf, Arc<WeightFile>>,
    /// The layers of each network that has been built or loaded, as text.
    descriptions: BTreeMap<String, String>,
}

pub struct Networks {
    pub(super) program: Arc<Loaded>,
    /// The program's data, which some layers are fitted to.
    pub arrays: Arc<[Array]>,
    pub(super) limits: Limits,
    random: Stream,
    pub parameters: Arc<Parameters>,
    /// The layers that Rust code has registered.
    pub modules: Vec<Arc<crate::tensor::Module>>,
    built: Mutex<Built>,
    /// One for each `learn` block.
    models: Vec<Mutex<Model>>,
}

impl Networks {
    /// `random` is the stream that the program's rules draw from. `saved` describes the networks of a loaded model.
    pub fn new(
        program: Arc<Loaded>,
        arrays: Arc<[Array]>,
        limits: Limits,
        random: Stream,
        parameters: Parameters,
        saved: BTreeMap<String, String>,
    ) -> Networks {
        let built = Mutex::new(Built { descriptions: saved, ..Built::default() });
        let writer = Writer::quoted(&program.database.store, Operators::standard());
        let untrained = |block: &LearnBlock| Model {
            classes: block.classes.iter().map(|&class| writer.text(class)).collect(),
            ..Model::default()
        };
        let models = program.declarations.learned.iter().map(untrained).map(Mutex::new).collect();
        Networks {
            program,
            arrays,
            limits,
            random,
            parameters: Arc::new(parameters),
            modules: Vec::new(),
            built,
            models,
        }
    }

    /// The same program with nothing trained, and with first weights that depend on `number`.
    pub fn fresh(&self, number: u64) -> Networks {
        let parameters = Parameters::new(self.parameters.random.numbered(number), []);
        let fresh = Networks::new(
            self.program.clone(),
            self.arrays.clone(),
            self.limits.clone(),
            self.random,
            parameters,
            BTreeMap::new(),
        );
        Networks { modules: self.modules.clone(), ..fresh }
    }

    /// That of the `learn` block at this position.
    pub fn model(&self, number: usize) -> MutexGuard<'_, Model> {
        self.models[number].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn weights(&self) -> Weights {
        Weights(self.parameters.kept(), (0..self.models.len()).map(|number| self.model(number).clone()).collect())
    }

    pub fn restore(&self, Weights(parameters, models): Weights) {
        self.parameters.restore(parameters);
        models.into_iter().enumerate().for_each(|(number, model)| *self.model(number) = model);
    }

    /// Lends a grounder for rules that read nothing that learns.
    pub(super) fn with_grounder<T>(&self, database: &Database, work: impl FnOnce(&mut Grounder) -> T) -> T {
        let (operators, arrays, limits, random) = (&self.program.operators, &*self.arrays, &self.limits, self.random);
        let (learners, kernels, output, semantics) = (&NoLearners, Kernels::Fused, &Output::default(), [None; 2]);
        let runtime = Runtime { database, operators, arrays, learners, limits, kernels, random, output, semantics };
        work(&mut Grounder::new(runtime.world()))
    }

    /// Builds every network that is not a family, so that its faults show at once.
    pub fn build_all(&self) -> Vec<Fault> {
        let plain = self.program.declarations.networks.iter().filter(|declared| declared.name.is_ground());
        let mut faults: Vec<_> = plain
            .filter_map(|declared| self.network(&self.program.database.store, declared.name, None).err())
            .collect();
        faults.dedup();
        faults
    }

    /// The size, as the weight penalty has it, of each network that learns.
    pub fn sizes(&self, mode: Mode) -> Result<Vec<Tensor>> {
        let learning: Vec<_> = self
            .built()
            .networks
            .values()
            .map(|built| built.0.clone())
            .filter(|each| mode.trains(&each.name))
            .collect();
        let is_learned =
            |own: &Arc<Parameter>| self.program.declarations.learned.iter().any(|block| block.indicator() == own.group);
        let machines = self.parameters.all().into_iter().filter(|own| is_learned(own) && mode.trains(&own.group));
        let machines = machines.map(|weights| Ok(weights.tensor(true)?.sqr()?.sum_all()?));
        learning.iter().map(|network| network.size(mode)).chain(machines).collect()
    }

    fn built(&self) -> MutexGuard<'_, Built> {
        self.built.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn weight_file(&self, path: PathBuf) -> Arc<WeightFile> {
        self.built().files.entry(path.clone()).or_insert_with(|| Arc::new(WeightFile::new(path))).clone()
    }

    pub fn descriptions(&self) -> BTreeMap<String, String> {
        self.built().descriptions.clone()
    }

    fn declared(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let names = self
            .program
            .declarations
            .networks
            .iter()
            .filter_map(|declared| self.program.database.store.parts(declared.name));
        names.map(|(name, args)| (name, args.len()))
    }

    pub fn is_declared(&self, name: &str, arity: usize) -> bool {
        self.declared().any(|declared| declared == (name, arity))
    }

    /// What an optimiser can name: the networks, the learned predicates, those with learnable probabilities, and `t`.
    pub fn groups(&self) -> Vec<String> {
        let database = &self.program.database;
        let predicates = database.choices.iter().filter_map(|rule| rule.learnable_group(&database.store));
        let mut groups: Vec<String> =
            self.declared().map(|(name, _)| show(&database.store, Term::named(name))).chain(predicates).collect();
        groups.extend(self.program.declarations.learned.iter().map(LearnBlock::indicator));
        groups.push("t".to_string());
        groups.dedup();
        groups
    }

    /// The layers that the first matching declaration gives a name, each with its place.
    fn declaration(&self, grounder: &mut Grounder, name: Term) -> Result<(&NetworkDeclaration, Vec<(Term, Span)>)> {
        for declared in &self.program.declarations.networks {
            let goal = grounder.store.build("=", &[declared.name, name]);
            if let Some((bindings, _)) = grounder.solve(goal)?.iter().next() {
                let mut item = |node: &crate::syntax::Node| {
                    let term = node.lower(&mut grounder.store);
                    (grounder.store.substitute(term, bindings), node.span)
                };
                return Ok((declared, declared.layers.one_or_many().iter().map(&mut item).collect()));
            }
        }
        let text = show(&grounder.store, name);
        Err(fault(format!("unknown network `{text}`"), suggest(&text, self.declared().map(|(name, _)| name))))
    }

    pub(super) fn build(&self, grounder: &mut Grounder, name: Term, nesting: usize) -> Result<Arc<Network>> {
        let text = Writer::quoted(&grounder.store, &self.program.operators).text(name);
        if let Some((network, _)) = self.built().networks.get(&text) {
            return Ok(network.clone());
        }
        let (declared, items) = self.declaration(grounder, name)?;
        let span = declared.layers.span;
        let mut reader = LayerReader {
            networks: self,
            grounder,
            nesting,
            description: Vec::new(),
            earlier: Default::default(),
            name: &text,
            folder: &declared.folder,
        };
        let layers =
            items.into_iter().map(|(item, span)| reader.layers(item).at(span)).collect::<Result<Vec<_>>>()?.concat();
        let description = reader.description.join(" ");
        let saved = self.built().descriptions.entry(text.clone()).or_insert(description.clone()).clone();
        if saved != description {
            let message = format!("the loaded model's {text} is `{saved}`, but the program's is `{description}`");
            return Err(fault(message, "load the model with the program and the params that trained it").at(span));
        }
        let network = Arc::new(Network::new(text.clone(), span, layers, self.parameters.clone()).at(span)?);
        Ok(self
            .built()
            .networks
            .entry(text)
            .or_insert((network.clone(), SourceRef(Arc::new(Scores(network)))))
            .0
            .clone())
    }
}

impl Learners for Networks {
    fn network(&self, store: &Store, name: Term, link: Option<Link>) -> Result<SourceRef> {
        let text = Writer::quoted(store, &self.program.operators).text(name);
        if !self.built().networks.contains_key(&text) {
            self.with_grounder(&self.program.database, |grounder| {
                let name = grounder.store.import(store, name);
                self.build(grounder, name, 0)
            })?;
        }
        let (network, scores) = self.built().networks[&text].clone();
        match (link, network.link()) {
            (None, _) => Ok(SourceRef(network)),
            (Some(wanted), Some(own)) if wanted != own => Err(fault(
                format!("this clause needs a {wanted:?}, but the network {text} ends in a {own:?}").to_lowercase(),
                "a choice among values takes `softmax`; a neural fact and `each(Values)` take `sigmoid`",
            )),
            _ => Ok(scores),
        }
    }

    fn table(&self, name: &str, group: &str, shape: &[usize], initial: Initial) -> Result<SourceRef> {
        if let Some(table) = self.built().tables.get(name) {
            return Ok(table.clone());
        }
        let table = SourceRef(Arc::new(Lookup::new(&self.parameters, name, group, shape, initial)?));
        Ok(self.built().tables.entry(name.to_string()).or_insert(table).clone())
    }
}

/// A network's layers and a mode's rules may depend on data, but not on anything that learns.
struct NoLearners;

impl Learners for NoLearners {
    fn network(&self, _: &Store, _: Term, _: Option<Link>) -> Result<SourceRef> {
        Err(fault(
            "a network's layers or a mode's rule depend on something that learns",
            "write the rule over data alone",
        ))
    }

    fn table(&self, _: &str, _: &str, _: &[usize], _: Initial) -> Result<SourceRef> {
        self.network(&Store::default(), Term::NIL, None)
    }
}
