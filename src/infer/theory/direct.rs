//! Recognises an atom that is one output of a network, so that no instance of it need be grounded.

use super::lower::Lowering;
use super::neural::{Call, Inputs};
use super::scope::{Column, Scope, conjunction, conjuncts};
use crate::diagnostic::{Result, fault, suggest};
use crate::ground::Truth;
use crate::infer::fuzzy::Value;
use crate::program::{ChoiceKind, ChoiceRule, Instruction, Module, Predicate, Semantics};
use crate::syntax::show;
use crate::tensor::Link;
use crate::term::{Store, Symbol, Term};
use hashbrown::HashMap;

/// How many rules may stand between an atom and its neural clause.
const MOST_UNFOLDED: usize = 8;

/// A neural clause, in the atom's variables and some of its own.
struct Unfolded {
    /// The certain goals on the way, which must have one solution.
    conditions: Vec<Term>,
    /// `network(Name, Inputs)`, and for a choice or a label `network(Name, Inputs, Values, Output)`.
    call: Term,
    link: Link,
}

/// A clause's values, and those that the atom asks for.
type Choice = (Vec<Term>, Inputs);

/// Matches a head against a goal without binding any of the goal's variables.
fn matches(store: &Store, pattern: Term, term: Term, values: &mut [Option<Term>]) -> bool {
    match (pattern.as_slot(), store.callable(pattern), store.callable(term)) {
        (Some(slot), ..) => *values[slot].get_or_insert(term) == term,
        (_, Some((name, own)), Some((other, args))) if !pattern.is_ground() => {
            (name, own.len()) == (other, args.len())
                && own.iter().zip(args).all(|(&own, &arg)| matches(store, own, arg, values))
        }
        _ => pattern == term,
    }
}

impl<'p> Lowering<'_, 'p> {
    fn called(&self, goal: Term) -> Option<&'p Predicate> {
        let (database, (name, args)) = (self.planner.runtime.database, self.planner.grounder.store.callable(goal)?);
        database.find(Module::USER, name, args.len()).map(|id| database.predicate(id))
    }

    /// The choice that a predicate's first clause makes, and the variable that its values go to.
    fn choice(&self, predicate: &Predicate) -> Option<(&'p ChoiceRule, Option<Term>)> {
        let (database, store, mut output) = (self.planner.runtime.database, &self.planner.grounder.store, None);
        database.code.body(predicate.rule(0).entry?).find_map(|(_, instruction)| {
            match instruction {
                Instruction::Choose { rule, .. } => return Some((&database.choices[rule as usize], output)),
                Instruction::Call { goal, .. } if let Some(("$value_at", &[_, _, value])) = store.parts(goal) => {
                    output = Some(value)
                }
                _ => {}
            }
            None
        })
    }

    /// Follows predicates of one clause, each of which ends in the next, down to a neural clause.
    fn unfold(&mut self, mut goal: Term) -> Option<Unfolded> {
        let (mut conditions, mut fresh) = (Vec::new(), self.names.len()..);
        for _ in 0..MOST_UNFOLDED {
            let predicate =
                self.called(goal).filter(|each| each.len() == 1 && each.is_uncertain && each.module == Module::USER)?;
            let (choice, store) = (self.choice(predicate), &mut self.planner.grounder.store);
            let mut values = vec![None; predicate.rule(0).slots as usize];
            let mut pairs = predicate.head(0).iter().zip(store.args(goal));
            pairs.all(|(&pattern, &arg)| matches(store, pattern, arg, &mut values)).then_some(())?;
            let values: Vec<Term> = values
                .into_iter()
                .map(|value| value.or_else(|| fresh.next().map(Term::slot)))
                .collect::<Option<_>>()?;
            let body = store.substitute(predicate.rule(0).body, &values);
            conditions.extend(conjuncts(store, body));
            let Some((rule, output)) = choice else {
                goal = conditions.pop()?;
                continue;
            };
            let link = match rule.kind {
                ChoiceKind::NeuralChoice { .. } => Link::Softmax,
                ChoiceKind::NeuralFact | ChoiceKind::NeuralLabel => Link::Sigmoid,
                ChoiceKind::Weighted | ChoiceKind::Decision => return None,
            };
            let parts: Vec<Term> = store.as_list(rule.weights)?.into_iter().take(3).chain(output).collect();
            let call = store.build("network", &parts);
            return Some(Unfolded { conditions, call: store.substitute(call, &values), link });
        }
        None
    }

    /// Binds the conditions' variables, if each group of them follows at most one axis and has one certain solution.
    fn meet(&mut self, Unfolded { conditions, mut call, .. }: Unfolded, outer: &Scope) -> Option<(Term, Scope)> {
        let mut scope = outer.clone();
        (!conditions.contains(&Term::named("!"))
            && !conditions.iter().any(|&goal| self.called(goal).is_some_and(|each| each.is_uncertain)))
        .then_some(())?;
        for group in outer.independent(&self.planner.grounder.store, &conditions) {
            let store = &mut self.planner.grounder.store;
            let goal = conjunction(store, &group);
            let (axes, mut columns) =
                (Some(outer.axes(store, goal)).filter(|axes| axes.len() < 2)?, HashMap::<usize, Vec<Term>>::new());
            for instance in outer.instances(store, goal, &axes) {
                // If it is at fault, grounding the atom in the ordinary way will say where.
                let (answers, slots) =
                    self.solve(instance).ok().filter(|(answers, _)| answers.truths[..] == [Truth::TRUE])?;
                slots
                    .into_iter()
                    .zip(answers.bindings(0))
                    .for_each(|(slot, &value)| columns.entry(slot).or_default().push(value));
            }
            for (slot, terms) in columns.into_iter().filter(|(_, terms)| terms.iter().all(|term| term.is_ground())) {
                if terms.iter().all(|&term| term == terms[0]) {
                    call = self
                        .planner
                        .grounder
                        .store
                        .rewrite(call, &mut |_, part| (part == Term::slot(slot)).then_some(terms[0]));
                } else {
                    scope.bind(slot, Column { axis: axes[0], terms: terms.into() });
                }
            }
        }
        Some((call, scope))
    }

    fn column(&mut self, term: Term, scope: &Scope) -> Option<Inputs> {
        let store = &mut self.planner.grounder.store;
        let axes =
            Some(scope.axes(store, term)).filter(|axes| axes.len() < 2 && scope.require(store, term, &[]).is_ok())?;
        Some(Inputs { axis: axes.first().copied(), terms: scope.instances(store, term, &axes) })
    }

    fn call(&mut self, atom: Term, scope: &Scope) -> Option<(Call, Option<Choice>)> {
        let unfolded = self.unfold(atom)?;
        let (link, (call, scope)) = (unfolded.link, self.meet(unfolded, scope)?);
        let store = &self.planner.grounder.store;
        let &[network, inputs, ref choice @ ..] = &store.args(call).to_vec()[..] else { return None };
        let inputs = store.as_list(inputs).filter(|inputs| !inputs.is_empty() && network.is_ground())?;
        let choice = match *choice {
            [values, output] => {
                let values = store.as_list(values).filter(|list| !list.is_empty() && values.is_ground())?;
                Some((values, self.column(output, &scope)?))
            }
            _ => None,
        };
        let inputs = inputs.into_iter().map(|input| self.column(input, &scope)).collect::<Option<_>>()?;
        Some((Call { network, link, inputs, width: choice.as_ref().map_or(1, |choice| choice.0.len()) }, choice))
    }

    pub fn direct(&mut self, atom: Term, scope: &Scope) -> Result<Option<Value>> {
        let is_weight = !matches!(self.planner.semantics, Semantics::TopValues(_) | Semantics::Sample(_))
            && self.events.evidence.is_none();
        let Some((call, choice)) = is_weight.then(|| self.call(atom, scope)).flatten() else { return Ok(None) };
        let mut shifts = None;
        if let Some((values, output)) = choice {
            let (store, positions): (_, HashMap<Term, u32>) =
                (&self.planner.grounder.store, values.iter().copied().zip(0..).collect());
            if positions.len() < values.len() {
                return Ok(None);
            }
            let unknown = |term| {
                let (name, value) = (store.callable(atom).map_or(Symbol::NIL, |parts| parts.0), show(store, term));
                fault(
                    format!("`{value}` is not among the values of `{name}`"),
                    suggest(&value, values.iter().take(200).map(|&each| show(store, each))),
                )
            };
            let found = output.terms.iter().map(|term| positions.get(term).copied().ok_or_else(|| unknown(*term)));
            shifts = Some((output.axis, found.collect::<Result<Vec<u32>>>()?));
        }
        self.reserve(call.cells().saturating_mul(16))?;
        self.reserved -= call.cells() * 16;
        let mut operand = self.blocks.place(&mut self.machine, &call);
        match shifts {
            Some((Some(axis), shifts)) => operand.shift(axis, shifts),
            Some((None, shifts)) => operand.start += shifts[0] as usize,
            None => {}
        }
        Ok(Some(operand.into()))
    }
}
