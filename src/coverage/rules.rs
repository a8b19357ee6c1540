//! Tells the rules whose answers can all be listed at once from those that must be given their inputs.

use crate::limits::deeper;
use crate::program::{Database, Definition, Module, PredicateId};
use crate::term::{Symbol, Term};
use hashbrown::{HashMap, HashSet};

pub struct Listable<'a> {
    pub database: &'a Database,
    pub known: HashMap<PredicateId, bool>,
}

impl Listable<'_> {
    /// Whether a call with nothing bound gives, as ground atoms, just what calls with bound arguments would accept.
    pub fn predicate(&mut self, id: PredicateId) -> bool {
        let predicate = self.database.predicate(id);
        if predicate.definition != Definition::Clauses || predicate.module != Module::USER {
            return false;
        }
        if let Some(known) = self.known.get(&id).copied().or(predicate.is_ground_facts().then_some(true)) {
            return known;
        }
        // A recursive rule may have endless answers, and often has far more than a search will ask for.
        self.known.insert(id, false);
        let is_listable =
            (0..predicate.len()).all(|at| deeper(|| self.clause(predicate.head(at), predicate.rule(at).body)));
        self.known.insert(id, is_listable);
        is_listable
    }

    fn clause(&mut self, head: &[Term], mut body: Term) -> bool {
        let store = &*self.database.store;
        let (head, mut bound): (Vec<usize>, _) =
            (head.iter().flat_map(|&arg| store.slots(arg)).collect(), HashSet::new());
        loop {
            let (goal, rest) = match store.callable(body) {
                Some((Symbol::COMMA, &[goal, rest])) => (goal, Some(rest)),
                _ => (body, None),
            };
            let Some((name, args)) = store.callable(goal) else { return false };
            let is_known = |term: Term| store.slots(term).iter().all(|slot| bound.contains(slot));
            let spares_head =
                |term: Term| store.slots(term).iter().all(|slot| bound.contains(slot) || !head.contains(slot));
            let called = self.database.find(Module::USER, name, args.len());
            let binds = match (name.text(), args) {
                _ if called.is_some_and(|id| self.predicate(id)) => goal,
                ("is" | "member" | "=", &[result, source]) if is_known(source) => result,
                ("length" | "=", &[source, result]) if is_known(source) => result,
                ("between", &[low, high, result]) if is_known(low) && is_known(high) => result,
                ("findall" | "all" | "all_or_none" | "aggregate_all", &[_, inner, result]) if spares_head(inner) => {
                    result
                }
                ("!" | ";" | "->" | "*->" | ",", _) => return false,
                _ if is_known(goal) || matches!(name.text(), "\\+" | "not") && spares_head(goal) => Term::NIL,
                _ => return false,
            };
            bound.extend(store.slots(binds));
            let Some(rest) = rest else { return head.iter().all(|slot| bound.contains(slot)) };
            body = rest;
        }
    }
}
