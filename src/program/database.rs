//! All the predicates of a program.

use super::{ChoiceRule, Code, Definition, Instruction, Predicate};
use crate::diagnostic::{Cause, Fault, Sources, Span, closest, fault};
use crate::term::{Store, Symbol, Term};
use hashbrown::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PredicateId(pub u32);

/// A namespace of predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub number: u16,
    pub is_library: bool,
}

impl Module {
    pub const USER: Module = Module { number: 0, is_library: false };
    pub const SYSTEM: Module = Module { number: 1, is_library: true };
}

/// Cheap to copy, so that an action can add facts of its own and leave the program as it was.
#[derive(Clone, Default)]
pub struct Database {
    pub store: Arc<Store>,
    pub code: Arc<Code>,
    pub choices: Arc<Vec<ChoiceRule>>,
    pub(super) predicates: Vec<Arc<Predicate>>,
    pub(super) by_module: HashMap<(Module, Symbol, usize), PredicateId>,
    /// What a name means in the user's program.
    pub(super) visible: HashMap<(Symbol, usize), PredicateId>,
    pub(super) uncertain_names: HashSet<Symbol>,
    /// Where each fact of `query/1`, `evidence/1,2` and `utility/2` is, by its first argument.
    pub(super) statements: Arc<HashMap<(Symbol, Term), Span>>,
    /// Set by `:- unknown(fail).`
    pub unknown_fails: bool,
    pub foreign: Arc<[super::Foreign]>,
}

impl Database {
    #[inline]
    pub fn predicate(&self, id: PredicateId) -> &Predicate {
        &self.predicates[id.0 as usize]
    }

    /// The predicates that the user's files define, in order of first mention.
    pub fn own_predicates(&self) -> impl Iterator<Item = &Predicate> {
        let all = self.predicates.iter().map(|predicate| &**predicate);
        all.filter(|each| each.definition == Definition::Clauses && !each.module.is_library)
    }

    pub fn statement_span(&self, id: PredicateId, args: &[Term]) -> Option<Span> {
        self.statements.get(&(self.predicate(id).name, *args.first()?)).copied()
    }

    pub fn is_uncertain_name(&self, name: Symbol) -> bool {
        self.uncertain_names.contains(&name)
    }

    /// The defined predicate that a goal built in `module` calls.
    pub fn find(&self, module: Module, name: Symbol, arity: usize) -> Option<PredicateId> {
        let is_defined = |id: &&PredicateId| self.predicate(**id).definition != Definition::Missing;
        let own = self.by_module.get(&(module, name, arity)).filter(|_| !module.is_library).filter(is_defined);
        own.or_else(|| self.visible.get(&(name, arity)).filter(is_defined)).copied().or_else(|| {
            // A module may hand a private predicate to a library's `maplist`.
            let is_it = |other: &Arc<Predicate>| {
                (other.name, other.arity, other.definition) == (name, arity, Definition::Clauses)
            };
            module.is_library.then(|| self.predicates.iter().position(is_it))?.map(|at| PredicateId(at as u32))
        })
    }

    /// The user's predicate of this name, to add facts to.
    pub fn relation(&mut self, name: Symbol, arity: usize, span: Span) -> &mut Predicate {
        let fresh = PredicateId(self.predicates.len() as u32);
        let id = *self.by_module.entry((Module::USER, name, arity)).or_insert(fresh);
        if id == fresh {
            self.predicates.push(Arc::new(Predicate::new(name, arity, Module::USER)));
        }
        self.visible.insert((name, arity), id);
        let predicate = Arc::make_mut(&mut self.predicates[id.0 as usize]);
        predicate.indexes = Default::default();
        predicate.define(span);
        predicate
    }

    /// Leaves a predicate of the user's with no clauses, and undefined until `relation` is called for it.
    pub fn remove(&mut self, name: Symbol, arity: usize) {
        if let Some(id) = self.by_module.get(&(Module::USER, name, arity)) {
            self.predicates[id.0 as usize] = Arc::new(Predicate::new(name, arity, Module::USER));
        }
    }

    /// The predicates that a user's goal can name.
    pub fn callable(&self) -> impl Iterator<Item = &Predicate> {
        let all = self.visible.values().map(|&id| self.predicate(id));
        all.filter(|other| other.definition != Definition::Missing && !other.name.text().contains(['$', '*', ' ']))
    }

    pub fn unknown_predicate(&self, name: Symbol, arity: usize) -> Fault {
        let defined = || self.callable();
        let similar = closest(name.text(), defined().map(|other| other.name.text()));
        let mut arities: Vec<String> =
            defined().filter(|other| Some(other.name.text()) == similar).map(Predicate::indicator).collect();
        arities.sort();
        let hint = match name.text() {
            "assert" | "asserta" | "assertz" | "retract" | "retractall" => {
                "a program cannot change while it runs; pass the state as an argument".to_string()
            }
            "and" | "or" | "implies" | "iff" | "exists" if arity == 2 => {
                "a formula can stand in a theory or a query, but not in a clause's body".to_string()
            }
            "catch" => "an error ends the run; test for its cause before the goal".to_string(),
            _ if arities.is_empty() => {
                format!("define it, or write `:- dynamic {name}/{arity}.` if it may have no clauses")
            }
            _ => format!("did you mean {}?", arities.join(" or ")),
        };
        fault(format!("unknown predicate {name}/{arity}"), hint).because(Cause::UnknownPredicate)
    }

    /// A fault for the first call of each predicate that is defined nowhere.
    pub fn unknown_calls(&self, sources: &Sources) -> Vec<Fault> {
        let mut reported = HashSet::new();
        let calls = self.code.instructions.iter().zip(&self.code.spans).filter_map(|(instruction, &span)| {
            let &Instruction::Call { predicate: id, .. } = instruction else { return None };
            let (called, span) = (self.predicate(id), span.filter(|span| !sources.file(span.file).is_library)?);
            (called.definition == Definition::Missing && !self.unknown_fails && reported.insert(id))
                .then(|| self.unknown_predicate(called.name, called.arity).at(span))
        });
        calls.take(50).collect()
    }
}
