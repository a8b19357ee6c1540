//! Checks that what a program names is declared.

use super::formula::aggregator;
use super::load::Loader;
use super::{Action, Declarations, LearnBlock, Loaded, Mining, Module, RuleTypes};
use crate::diagnostic::{At, Fault, Sources, Span, fault, suggest};
use crate::term::{Store, Symbol};

impl Loaded {
    /// A fault for each call of a predicate that is defined nowhere, in a clause, an axiom, a mode or advice.
    pub fn unknown_calls(&self, sources: &Sources) -> Vec<Fault> {
        let (vocabulary, mut store) = (self.declarations.vocabulary(&self.database), Store::over(&self.database.store));
        let rules = self.declarations.theories.iter().flat_map(|theory| &theory.rules);
        let in_axioms = rules.filter_map(|rule| vocabulary.check(&mut store, rule.formula).at(rule.span).err());
        let modes = self.declarations.modes.iter().map(|mode| (mode.name, mode.markers.len(), mode.span));
        let pieces = self.declarations.advice.iter().flat_map(|block| &block.pieces);
        let named = modes.chain(pieces.flat_map(|piece| piece.labels.iter().copied()));
        let unknown = named.filter(|&(name, arity, _)| self.database.find(Module::USER, name, arity).is_none());
        let others = unknown.map(|(name, arity, span)| self.database.unknown_predicate(name, arity).at(span));
        self.database.unknown_calls(sources).into_iter().chain(in_axioms).chain(others).collect()
    }
}

impl Loader<'_> {
    /// Checks the aggregators that keys and quantifiers name, as they are in the first epoch.
    pub(super) fn check_aggregators(&mut self) {
        let (store, Declarations { quantifiers, theories, .. }) = (&mut self.linker.store, &self.declarations);
        for declared in quantifiers.iter().filter(|declared| declared.arity == 0) {
            self.faults.extend(
                declared.span.and_then(|span| aggregator(quantifiers, store, declared.value, 1).at(span).err()),
            );
        }
        self.faults
            .extend(theories.iter().filter_map(|each| each.interpretation.aggregators(quantifiers, store, 1).err()));
    }

    /// Checks that the networks, examples and theories which the program names are declared.
    pub(super) fn check_references(&mut self) {
        let (store, Declarations { networks, theories, actions, modes, learned, .. }) =
            (&self.linker.store, &self.declarations);
        let signature = |term| store.callable(term).map(|(name, args)| (name, args.len()));
        let mut check = |what: &str, used: Option<(Symbol, usize)>, declared: &[(Symbol, usize)], span: Span| {
            let Some((name, arity)) = used.filter(|used| !declared.contains(used)) else { return };
            let hint = match declared.iter().find(|other| other.0 == name) {
                Some((_, expected)) => format!("`{name}` is declared with {expected} arguments, not {arity}"),
                None if declared.is_empty() && what == "network" => {
                    format!("declare it, as in `network {name} = mlp([32, 10]).`")
                }
                None if declared.is_empty() && what == "theory" => {
                    format!("declare it, as in `theory {name} {{ ... }}`")
                }
                None if declared.is_empty() => format!("declare them, as in `examples {name} {{ ... }}`"),
                None => suggest(name.text(), declared.iter().map(|other| other.0.text())),
            };
            self.faults.push(fault(format!("unknown {what} `{name}`"), hint).at(span));
        };
        let declared: Vec<_> = networks.iter().filter_map(|network| signature(network.name)).collect();
        for used in &self.linker.networks_used {
            check("network", used.parts().map(|(name, args)| (Symbol::new(name), args.len())), &declared, used.span);
        }
        let declared: Vec<_> = theories.iter().map(|block| (block.name, block.arity)).collect();
        for action in actions {
            if let Action::Mine(mine) = action
                && let Mining::RuleTypes(RuleTypes { theory: Some((goal, span)), .. }) = mine.method
            {
                check("theory", signature(goal), &declared, span);
            }
        }
        let declared: Vec<_> = self.declarations.sets().collect();
        for &(goal, _, span) in actions.iter().flat_map(Action::sets).flat_map(|sets| &sets.goals) {
            check("examples", signature(goal), &declared, span);
        }
        for mode in modes {
            let is_it = |block: &&LearnBlock| (block.name, block.arity()) == (mode.name, mode.markers.len());
            let hint = "its `learn` block gives its types; to use known cases in clauses, give them another name";
            let message = |block: &LearnBlock| format!("{} is learned, so it cannot have a mode", block.indicator());
            self.faults.extend(learned.iter().find(is_it).map(|block| fault(message(block), hint).at(mode.span)));
        }
    }
}
