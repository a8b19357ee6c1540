//! The relations that the modes name, as they are under one set of facts.

use super::constants::Constants;
use super::index::Table;
use super::rules::Listable;
use super::{Arg, Literal, Test, Value, Written, WrittenArg};
use crate::diagnostic::{At, Fault, Result, Span, fault};
use crate::ground::{Grounder, Truth};
use crate::program::{Database, ModeDeclaration, Module};
use crate::syntax::show;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The answers of rules are kept for this many calls.
const KEPT_CALLS: usize = 1 << 19;

/// Runs the program's own rules.
pub trait Prover: Send + Sync {
    fn with_grounder(&self, work: &mut dyn FnMut(&mut Grounder) -> Result<()>) -> Result<()>;
}

pub(super) struct Relation {
    pub name: Symbol,
    pub arity: usize,
    span: Span,
    /// Absent for a rule that is called for each of its inputs.
    pub table: Option<Table>,
}

/// A relation, and the values of the arguments that it is given.
type Call = (u32, SmallVec<[Option<Value>; 4]>);

pub struct World {
    pub(super) relations: Vec<Relation>,
    /// The values in the columns of each type.
    domains: HashMap<Symbol, Vec<Value>>,
    constants: RwLock<Constants>,
    /// The number that each constant of the tables is.
    numbers: Vec<f64>,
    prover: Box<dyn Prover>,
    calls: RwLock<HashMap<Call, Result<Arc<[Value]>>>>,
    /// The first fault of a rule. The search takes such a call as failed, and its caller must then ask for this.
    fault: Mutex<Option<Fault>>,
}

/// The arguments of a goal's answers, one answer after another, as terms of the grounder.
fn answers(grounder: &mut Grounder, goal: Term) -> Result<Vec<Term>> {
    let (found, mut cells) = (grounder.solve(goal)?, Vec::new());
    for (bindings, truth) in found.iter() {
        if truth != Truth::TRUE || !bindings.iter().all(|value| value.is_ground()) {
            let answer = grounder.store.substitute(goal, bindings);
            let message = format!("`{}` is uncertain or not ground", show(&grounder.store, answer));
            return Err(fault(message, "a mode's predicate must give plain facts, once its `+` arguments are bound"));
        }
        cells.extend(grounder.store.args(goal).iter().map(|arg| arg.as_slot().map_or(*arg, |slot| bindings[slot])));
    }
    Ok(cells)
}

impl Relation {
    /// Its facts as terms of `store`, if they can be listed.
    fn list<'a>(
        &self,
        rules: &mut Listable<'a>,
        prover: &dyn Prover,
        store: &mut Store,
    ) -> Result<Option<Cow<'a, [Term]>>> {
        let database = rules.database;
        let id = database.find(Module::USER, self.name, self.arity);
        let id = id.ok_or_else(|| database.unknown_predicate(self.name, self.arity))?;
        let (predicate, mut cells) = (database.predicate(id), Vec::new());
        if predicate.is_uncertain && !predicate.module.is_library {
            let hint = "learned clauses read certain facts only; write a certain rule, perhaps with `subquery/2`";
            return Err(fault(format!("{} is uncertain", predicate.indicator()), hint));
        }
        if !rules.predicate(id) {
            return Ok(None);
        }
        if predicate.is_ground_facts() {
            return Ok(Some(predicate.heads().into()));
        }
        prover.with_grounder(&mut |grounder| {
            let goal = grounder.store.compound(self.name, &(0..self.arity).map(Term::slot).collect::<Vec<_>>());
            cells = answers(grounder, goal)?.into_iter().map(|term| store.import(&grounder.store, term)).collect();
            Ok(())
        })?;
        Ok(Some(cells.into()))
    }
}

impl World {
    /// `others` are the predicates that a model reads, whether or not they have modes.
    pub fn new(
        database: &Database,
        modes: &[ModeDeclaration],
        others: impl Iterator<Item = (Symbol, usize, Span)>,
        prover: Box<dyn Prover>,
    ) -> Result<World> {
        let mut relations: Vec<Relation> = Vec::new();
        let position =
            |all: &[Relation], name, arity| all.iter().position(|each| (each.name, each.arity) == (name, arity));
        for (name, arity, span) in modes.iter().map(|mode| (mode.name, mode.markers.len(), mode.span)).chain(others) {
            if Test::of_operator(name.text(), arity).is_none() && position(&relations, name, arity).is_none() {
                relations.push(Relation { name, arity, span, table: None });
            }
        }
        let (mut constants, mut rules) =
            (Constants::new(Store::over(&database.store)), Listable { database, known: HashMap::new() });
        let listed = relations.iter().map(|each| each.list(&mut rules, &*prover, &mut constants.store).at(each.span));
        let listed = listed.collect::<Result<Vec<_>>>()?;
        // A type's constants are numbered together, so that what is indexed by them is dense.
        let mut columns: Vec<(Option<Symbol>, usize, usize)> = Vec::new();
        for mode in modes {
            let Some(relation) = position(&relations, mode.name, mode.markers.len()) else { continue };
            for column in mode.markers.iter().enumerate().map(|(at, marker)| (marker.kind(), relation, at)) {
                let after = columns.iter().rposition(|other| other.0 == column.0).map_or(columns.len(), |at| at + 1);
                if !columns.contains(&column) {
                    columns.insert(after, column);
                }
            }
        }
        columns.extend(
            relations.iter().enumerate().flat_map(|(at, each)| (0..each.arity).map(move |column| (None, at, column))),
        );
        let mut cells: Vec<Vec<Value>> =
            listed.iter().map(|terms| vec![Value::MAX; terms.as_ref().map_or(0, |terms| terms.len())]).collect();
        let mut domains: HashMap<Symbol, Vec<Value>> = HashMap::new();
        for (kind, relation, column) in columns {
            let (terms, cells) = (listed[relation].as_deref().unwrap_or_default(), &mut cells[relation]);
            let places = (column..terms.len()).step_by(relations[relation].arity);
            if cells.get(column) == Some(&Value::MAX) {
                places.clone().for_each(|at| cells[at] = constants.value(terms[at]));
            }
            kind.into_iter()
                .for_each(|kind| domains.entry(kind).or_default().extend(places.clone().map(|at| cells[at])));
        }
        for values in domains.values_mut() {
            let mut is_met = vec![false; constants.terms.len()];
            values.retain(|&value| !std::mem::replace(&mut is_met[value as usize], true));
        }
        for ((relation, cells), listed) in relations.iter_mut().zip(cells).zip(&listed) {
            relation.table = listed.is_some().then(|| Table::new(relation.arity, cells));
        }
        let numbers = (0..constants.terms.len() as Value).map(|value| constants.number(value)).collect();
        let (calls, fault) = Default::default();
        Ok(World { relations, domains, constants: RwLock::new(constants), numbers, prover, calls, fault })
    }

    pub fn constants(&self) -> RwLockReadGuard<'_, Constants> {
        self.constants.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn constants_mut(&self) -> RwLockWriteGuard<'_, Constants> {
        self.constants.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn domain(&self, kind: Symbol) -> &[Value] {
        self.domains.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// Whether any listed fact has it.
    pub fn mentions(&self, value: Value) -> bool {
        (value as usize) < self.numbers.len()
    }

    #[inline]
    pub fn number(&self, value: Value) -> f64 {
        self.numbers.get(value as usize).copied().unwrap_or_else(|| self.constants().number(value))
    }

    pub(super) fn test(&self, name: &str, arity: usize) -> Option<Test> {
        let relation = || self.relations.iter().position(|each| each.arity == arity && each.name.text() == name);
        Test::of_operator(name, arity).or_else(|| relation().map(|at| Test::Relation(at as u32)))
    }

    pub(super) fn table(&self, test: Test) -> Option<&Table> {
        if let Test::Relation(relation) = test { self.relations[relation as usize].table.as_ref() } else { None }
    }

    pub fn write(&self, literal: &Literal) -> Written {
        let name = match literal.test {
            Test::Relation(relation) => self.relations[relation as usize].name.text(),
            test => Test::OPERATORS.iter().find(|each| each.1 == test).map_or("", |each| each.0),
        };
        let arg = |&arg: &Arg| match arg {
            Arg::Variable(variable) => WrittenArg::Variable(variable),
            Arg::Value(value) => WrittenArg::Constant(self.constants().text(value)),
        };
        Written { name: name.to_string(), args: literal.args.iter().map(arg).collect() }
    }

    pub fn read(&self, Written { name, args }: &Written) -> Result<Literal> {
        let unknown = || fault(format!("the model reads {name}/{}, which has no mode", args.len()), "declare one");
        let arg = |arg: &WrittenArg| match arg {
            WrittenArg::Variable(variable) => Ok(Arg::Variable(*variable)),
            WrittenArg::Constant(text) => self.constants_mut().read(text).map(Arg::Value),
        };
        Ok(Literal {
            test: self.test(name, args.len()).ok_or_else(unknown)?,
            args: args.iter().map(arg).collect::<Result<_>>()?,
        })
    }

    /// The arguments of each answer of a rule, one answer after another.
    pub(super) fn call(&self, call: Call) -> Result<Arc<[Value]>> {
        if let Some(known) = self.calls.read().unwrap_or_else(PoisonError::into_inner).get(&call) {
            return known.clone();
        }
        let (Relation { name, span, .. }, mut cells) = (&self.relations[call.0 as usize], Vec::new());
        let outcome = self.prover.with_grounder(&mut |grounder| {
            let (constants, mut open) = (self.constants(), (0..).map(Term::slot));
            let given = |value: Value| grounder.store.import(&constants.store, constants.terms[value as usize]);
            let (args, mut given): (&[Option<Value>], _) = (&call.1, given);
            let args: Vec<Term> =
                args.iter().filter_map(|value| value.map(&mut given).or_else(|| open.next())).collect();
            drop(constants);
            let goal = grounder.store.compound(*name, &args);
            let (terms, mut constants) = (answers(grounder, goal)?, self.constants_mut());
            cells = terms.into_iter().map(|term| constants.import(&grounder.store, term)).collect();
            Ok(())
        });
        let (outcome, mut calls) =
            (outcome.at(*span).map(|()| cells.into()), self.calls.write().unwrap_or_else(PoisonError::into_inner));
        if calls.len() >= KEPT_CALLS {
            calls.clear();
        }
        calls.insert(call, outcome.clone());
        outcome
    }

    pub(super) fn note_fault(&self, fault: Fault) {
        self.fault.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(fault);
    }

    /// Fails if a rule has. What was found since is then not to be trusted.
    pub fn check(&self) -> Result<()> {
        self.fault.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }
}
