//! Finds the arguments that a predicate only hands on, to networks and to random choices. One grounding then serves
//! any constant there.

use super::{Builtin, ChoiceKind, Database, Definition, Instruction, PredicateId};
use crate::term::{Store, Term};
use hashbrown::HashSet;

/// Whether `variable` occurs in a term, other than as the key of a learnable tensor if `skips_keys`.
fn mentions(store: &Store, term: Term, variable: Term, skips_keys: bool) -> bool {
    let mut is_found = false;
    store.walk(term, |part| {
        is_found |= part == variable;
        let is_key = matches!(store.parts(part), Some(("t", &[start, key])) if key == variable && start.is_ground());
        !(part.is_ground() || skips_keys && is_key)
    });
    is_found
}

/// Whether `[Network, Inputs, ...]` has a variable only as whole inputs.
fn is_only_input(store: &Store, parts: &[Term], variable: Term) -> bool {
    let inputs = store.as_list(parts[1]).unwrap_or(vec![parts[1]]);
    let others = inputs.iter().filter(|&&input| input != variable).chain(&parts[..1]).chain(&parts[2..]);
    parts[1] != variable && others.into_iter().all(|&other| !mentions(store, other, variable, false))
}

impl Database {
    /// Whether no clause that an argument reaches can tell which constant it is.
    pub fn is_opaque(&self, id: PredicateId, position: usize) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![(id, position)]);
        while let Some((id, position)) = pending.pop() {
            if !seen.insert((id, position)) {
                continue;
            }
            let predicate = self.predicate(id);
            let mut hands_on = |clause: usize| {
                let (head, entry) = (predicate.head(clause), predicate.rule(clause).entry);
                let (variable, mut body) = (head[position], entry.into_iter().flat_map(|entry| self.code.body(entry)));
                variable.as_slot().is_some()
                    && head.iter().filter(|&&arg| mentions(&self.store, arg, variable, false)).count() == 1
                    && body.all(|(_, instruction)| self.hands_on(instruction, variable, &mut pending))
            };
            if predicate.definition != Definition::Clauses || !(0..predicate.len()).all(&mut hands_on) {
                return false;
            }
        }
        true
    }

    /// Adds to `passed` the arguments that get the variable.
    fn hands_on(&self, instruction: Instruction, variable: Term, passed: &mut Vec<(PredicateId, usize)>) -> bool {
        let (store, lacks) = (&*self.store, |term| !mentions(&self.store, term, variable, false));
        match instruction {
            Instruction::Call { predicate, goal, .. } => match self.predicate(predicate).definition {
                Definition::Builtin(Builtin::Apply) => is_only_input(store, store.args(goal), variable),
                _ => store.args(goal).iter().enumerate().all(|(at, &arg)| {
                    passed.extend((arg == variable).then_some((predicate, at)));
                    arg == variable || lacks(arg)
                }),
            },
            Instruction::Choose { rule, .. } => match &self.choices[rule as usize] {
                rule if matches!(rule.kind, ChoiceKind::Weighted | ChoiceKind::Decision) => lacks(rule.weights),
                rule => store.as_list(rule.weights).is_some_and(|parts| is_only_input(store, &parts, variable)),
            },
            Instruction::Is(result, expression) => lacks(result) && !mentions(store, expression, variable, true),
            Instruction::Unify(left, right) | Instruction::Compare(_, left, right) => lacks(left) && lacks(right),
            Instruction::CallTerm { call: term, .. } | Instruction::Found(term) => lacks(term),
            _ => true,
        }
    }
}
