//! A model under one set of facts. Learned predicates read the facts, so each `given` has its own.

use super::Networks;
use super::crm::given_reads;
use super::learner::Learner;
use crate::coverage::{Coverage, Prover, Value, World, read_constant};
use crate::diagnostic::{At, Result, fault};
use crate::ground::Grounder;
use crate::infer::{Learners, Runtime};
use crate::program::{Database, LearnBlock, Module};
use crate::tensor::{Initial, Link, SourceRef};
use crate::term::{Store, Symbol, Term};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub struct Situation {
    pub networks: Arc<Networks>,
    pub database: Database,
    coverage: Mutex<Option<Arc<Coverage>>>,
    /// Those that have been used, by the position of their blocks.
    learners: Mutex<BTreeMap<usize, Arc<Learner>>>,
}

/// An atom of a learned predicate.
pub struct LearnedAtom {
    pub learner: Arc<Learner>,
    pub head: SmallVec<[Value; 4]>,
    /// Its class or its number.
    pub label: Option<Term>,
}

struct Rules(Arc<Networks>, Database);

impl Prover for Rules {
    fn with_grounder(&self, work: &mut dyn FnMut(&mut Grounder) -> Result<()>) -> Result<()> {
        self.0.with_grounder(&self.1, work)
    }
}

impl Situation {
    pub fn new(networks: Arc<Networks>, mut database: Database) -> Result<Situation> {
        for (number, block) in networks.program.declarations.learned.iter().enumerate() {
            if database.find(Module::USER, block.name, block.arity()).is_some_and(|id| database.predicate(id).len() > 1)
            {
                let hint = "list its labels in an `examples` block, under another name for their facts";
                return Err(fault(format!("{} is learned, but has clauses or facts too", block.indicator()), hint)
                    .at(block.span));
            }
            let (classes, mut store) = (networks.model(number).classes.clone(), Store::over(&database.store));
            if !classes.is_empty() {
                let classes =
                    classes.iter().map(|class| read_constant(&mut store, class)).collect::<Result<Vec<_>>>()?;
                let list = store.list(&classes);
                database.remove(block.classes_predicate(), 1);
                database.relation(block.classes_predicate(), 1, block.span).add_fact(&[list]);
                database.store = Arc::new(store.flattened());
            }
        }
        Ok(Situation { networks, database, coverage: Mutex::default(), learners: Mutex::default() })
    }

    pub fn runtime<'a>(&'a self, outer: Runtime<'a>) -> Runtime<'a> {
        Runtime { database: &self.database, learners: self, ..outer }
    }

    fn blocks(&self) -> &[LearnBlock] {
        &self.networks.program.declarations.learned
    }

    /// The position of the block that an atom is of.
    pub fn block_of(&self, store: &Store, atom: Term) -> Option<usize> {
        let (name, args) = store.callable(atom)?;
        self.blocks().iter().position(|block| (block.name, block.arity()) == (name, args.len()))
    }

    pub fn coverage(&self) -> Result<Arc<Coverage>> {
        let build = || -> Result<Arc<Coverage>> {
            let mut read = Vec::new();
            for (number, block) in self.blocks().iter().enumerate().filter(|each| each.1.rows().is_none()) {
                let model = self.networks.model(number);
                read.extend(model.reads().into_iter().map(|(name, arity)| (Symbol::new(name), arity, block.span)));
            }
            for block in self.blocks().iter().filter(|block| block.rows().is_none()) {
                read.extend(
                    given_reads(&self.networks, &self.database, block)?
                        .into_iter()
                        .map(|(name, arity)| (name, arity, block.span)),
                );
            }
            let (modes, rules) =
                (&self.networks.program.declarations.modes, Rules(self.networks.clone(), self.database.clone()));
            Ok(Arc::new(Coverage::new(World::new(&self.database, modes, read.into_iter(), Box::new(rules))?)))
        };
        let mut kept = self.coverage.lock().unwrap_or_else(PoisonError::into_inner);
        let sound = kept.take().filter(|own| own.world.check().is_ok());
        Ok(kept.insert(sound.map_or_else(build, Ok)?).clone())
    }

    /// The learners that have been used since this was last cleared.
    pub fn used(&self) -> MutexGuard<'_, BTreeMap<usize, Arc<Learner>>> {
        self.learners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn learner(&self, number: usize) -> Result<Arc<Learner>> {
        let mut used = self.used();
        // A rule that failed for an earlier goal has spoilt what was found since.
        if let Some(learner) = used.get(&number).filter(|own| own.coverage.world.check().is_ok()) {
            return Ok(learner.clone());
        }
        let learner = Learner::new(self.networks.clone(), self.database.clone(), number, self.coverage()?)
            .at(self.blocks()[number].span)?;
        let learner = Arc::new(learner);
        used.insert(number, learner.clone());
        Ok(learner)
    }

    /// `None` unless it is of a learned predicate, and its inputs are plain constants.
    pub fn learned_atom(&self, store: &Store, atom: Term) -> Result<Option<LearnedAtom>> {
        let Some(number) = self.block_of(store, atom) else { return Ok(None) };
        let ((inputs, label), learner) = (self.blocks()[number].split(store.args(atom)), self.learner(number)?);
        let mut constants = learner.coverage.world.constants_mut();
        let value =
            |input: Term| (input.is_ground() && input.as_tensor().is_none()).then(|| constants.import(store, input));
        let head: Option<_> = inputs.map(value).collect();
        drop(constants);
        Ok(head.map(|head| LearnedAtom { learner, head, label }))
    }
}

impl Learners for Situation {
    fn network(&self, store: &Store, name: Term, link: Option<Link>) -> Result<SourceRef> {
        let text = name.as_text().filter(|text| text.contains('/'));
        match text.and_then(|text| self.blocks().iter().position(|block| block.indicator() == text)) {
            Some(number) => Ok(SourceRef(self.learner(number)?)),
            None => self.networks.network(store, name, link),
        }
    }

    fn table(&self, name: &str, group: &str, shape: &[usize], initial: Initial) -> Result<SourceRef> {
        self.networks.table(name, group, shape, initial)
    }
}
