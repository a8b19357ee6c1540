//! A program's networks, each built when it is first used.

use super::layers::LayerReader;
use crate::diagnostic::{At, Fault, Result, Span, fault, suggest};
use crate::ground::{Graph, Grounder, Oracle, Output, Truth, World};
use crate::infer::Learners;
use crate::limits::Limits;
use crate::program::Loaded;
use crate::syntax::{Writer, show};
use crate::tensor::{Initial, Link, Lookup, Network, Parameters, Scores, SourceRef};
use crate::term::{Store, Term};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
struct Built {
    /// By name: the network, and its scores.
    networks: BTreeMap<String, (Arc<Network>, SourceRef)>,
    tables: BTreeMap<String, SourceRef>,
    /// The layers of each network that has been built or loaded, as text.
    descriptions: BTreeMap<String, String>,
}

pub struct Networks {
    program: Arc<Loaded>,
    limits: Limits,
    pub parameters: Arc<Parameters>,
    built: Mutex<Built>,
}

impl Networks {
    /// Builds every network that is not a family, so that its faults show at once. `saved` describes loaded ones.
    pub fn new(
        program: Arc<Loaded>,
        limits: Limits,
        parameters: Parameters,
        saved: BTreeMap<String, String>,
    ) -> Result<Networks, Vec<Fault>> {
        let built = Mutex::new(Built { descriptions: saved, ..Built::default() });
        let networks = Networks { program, limits, parameters: Arc::new(parameters), built };
        let plain = networks.program.declarations.networks.iter().filter(|declared| declared.name.is_ground());
        let mut faults: Vec<_> = plain
            .filter_map(|declared| networks.network(&networks.program.database.store, declared.name, None).err())
            .collect();
        faults.dedup();
        if faults.is_empty() { Ok(networks) } else { Err(faults) }
    }

    fn built(&self) -> MutexGuard<'_, Built> {
        self.built.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// What an optimiser can name: the networks, the predicates with learnable probabilities, and `t`.
    pub fn groups(&self) -> Vec<String> {
        let database = &self.program.database;
        let predicates = database.choices.iter().filter_map(|rule| rule.learnable_group(&database.store));
        let mut groups: Vec<String> =
            self.declared().map(|(name, _)| show(&database.store, Term::named(name))).chain(predicates).collect();
        groups.push("t".to_string());
        groups.dedup();
        groups
    }

    /// The layers that the first matching declaration gives a name, each with its place.
    fn declaration(&self, grounder: &mut Grounder, name: Term) -> Result<(Span, Vec<(Term, Span)>)> {
        for declared in &self.program.declarations.networks {
            let goal = grounder.store.build("=", &[declared.name, name]);
            if let Some((bindings, _)) = grounder.solve(goal)?.iter().next() {
                let mut item = |node: &crate::syntax::Node| {
                    let term = node.lower(&mut grounder.store);
                    (grounder.store.substitute(term, bindings), node.span)
                };
                return Ok((declared.layers.span, declared.layers.one_or_many().iter().map(&mut item).collect()));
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
        let (span, items) = self.declaration(grounder, name)?;
        let mut reader = LayerReader { networks: self, grounder, nesting, description: Vec::new() };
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
        let (Loaded { database, operators, .. }, text) =
            (&*self.program, Writer::quoted(store, &self.program.operators).text(name));
        if !self.built().networks.contains_key(&text) {
            let output = Output::default();
            let mut grounder = Grounder::new(World {
                database,
                operators,
                limits: &self.limits,
                random: self.parameters.random,
                oracle: &NoValues,
                output: &output,
            });
            let name = grounder.store.import(store, name);
            self.build(&mut grounder, name, 0)?;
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

/// A network's layers may not depend on any weight.
struct NoValues;

fn no_values<T>() -> Result<T> {
    Err(fault("a network's layers depend on a probability or a tensor", "give them by a certain rule"))
}

impl Oracle for NoValues {
    fn values(&self, _: &Store, _: &[Term]) -> Result<Vec<Vec<f32>>> {
        no_values()
    }

    fn distributions(&self, _: &Store, _: &Graph, _: &[u32]) -> Result<Vec<Vec<f64>>> {
        no_values()
    }

    fn probabilities(&self, _: &Store, _: &Graph, _: &[Truth], _: Truth) -> Result<Vec<f64>> {
        no_values()
    }
}
