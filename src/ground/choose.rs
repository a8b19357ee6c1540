//! Turns an instance of a weighted clause into a random variable.

use super::{Grounder, Note, Weight, Weights};
use crate::diagnostic::{At, Result, fault};
use crate::program::{ChoiceKind, ChoiceRule, distribution};
use crate::syntax::{Writer, show_heads};
use crate::term::{Handle, Symbol, Term};

impl Grounder<'_> {
    #[inline(never)]
    pub(super) fn choose(&mut self, number: u32, value: Term, base: usize) -> Result<bool> {
        let rule = &self.world.database.choices[number as usize];
        let key = self.heap.instantiate(&self.store, rule.key, base);
        self.variables.clear();
        let key = self.heap.freeze(&mut self.store, key, &mut self.variables)?;
        let variable = match self.graph.find_variable(number, key) {
            Some(variable) => variable,
            None => {
                let values = self.store.args(key).to_vec();
                let weights = self.weights(rule, &values).at(rule.span)?;
                self.note_use(key);
                self.note_learnable(number, &values, &weights);
                self.graph.add_variable(number, key, weights)
            }
        };
        let value = self.heap.instantiate(&self.store, value, base).as_index().unwrap_or_default();
        if self.pruning.values.is_some() && !self.keeps_value(variable, value)? {
            return Ok(false);
        }
        self.note(Note::Choice { variable, value });
        let variable = &self.graph.variables[variable as usize];
        let is_sure = matches!(&variable.weights, Weights::Fixed(probabilities) if probabilities.len() == 1);
        Ok(is_sure || self.require(variable.takes(value)))
    }

    /// Keeps one variable for each set of learnable probabilities, so that they can be reported after training.
    fn note_learnable(&mut self, number: u32, values: &[Term], weights: &Weights<Term>) {
        if !matches!(weights, Weights::Mixed(each) if each.iter().any(|weight| matches!(weight, Weight::Learnt { .. })))
        {
            return;
        }
        let own = self.store.slots(self.world.database.choices[number as usize].weights);
        let kept = |(slot, &value): (usize, &Term)| {
            if own.contains(&slot) && value.is_ground() { value } else { Term::slot(slot) }
        };
        let key = self.store.compound(Symbol::TUPLE, &values.iter().enumerate().map(kept).collect::<Vec<_>>());
        if self.learnable.find_variable(number, key).is_none() {
            self.learnable.add_variable(number, key, weights.clone());
        }
    }

    fn weights(&mut self, rule: &ChoiceRule, values: &[Term]) -> Result<Weights<Term>> {
        let is_neural = !matches!(rule.kind, ChoiceKind::Weighted | ChoiceKind::Decision);
        let mut needed = self.store.slots(rule.heads);
        needed.extend(self.store.slots(rule.weights).into_iter().filter(|_| is_neural));
        if let Some(&unbound) = needed.iter().find(|&&slot| !values[slot].is_ground()) {
            let mut values = values.to_vec();
            if let ChoiceKind::NeuralChoice { output } = rule.kind {
                values[output] = Term::slot(output);
            }
            let heads = self.store.substitute(rule.heads, &values);
            return Err(fault(
                format!(
                    "a choice is made while `{}` is unbound, in {}",
                    rule.variables[unbound],
                    show_heads(&self.store, heads)
                ),
                "each instance of a weighted clause is its own choice, so the call or the body must bind this variable",
            ));
        }
        let weights = self.store.substitute(rule.weights, values);
        let weights = self.store.as_list(weights).unwrap_or_default();
        let count = |grounder: &Self, list| {
            let values = grounder.store.as_list(list).filter(|values| !values.is_empty());
            values
                .map(|values| values.len())
                .ok_or_else(|| fault("a neural choice needs a list of values", "bind it in the body"))
        };
        Ok(match rule.kind {
            ChoiceKind::Weighted => return self.written_weights(rule, values, &weights),
            ChoiceKind::Decision => Weights::Decision { values: weights.len().max(2) },
            ChoiceKind::NeuralFact => {
                Weights::Sigmoid { scores: self.scores(&weights, "sigmoid")?, position: 0, width: 1 }
            }
            ChoiceKind::NeuralChoice { .. } => {
                Weights::Softmax { scores: self.scores(&weights, "softmax")?, values: count(self, weights[2])? }
            }
            ChoiceKind::NeuralLabel => {
                let (position, width) = (weights[3].as_index().unwrap_or_default(), count(self, weights[2])?);
                Weights::Sigmoid { scores: self.scores(&weights, "sigmoid")?, position, width }
            }
        })
    }

    /// A network's output before `link`, which inference applies itself in double precision.
    fn scores(&mut self, weights: &[Term], link: &str) -> Result<Term> {
        self.lazy(Symbol::SCORES, &[weights[0], weights[1], Term::named(link)])
    }

    fn written_weights(&mut self, rule: &ChoiceRule, values: &[Term], written: &[Term]) -> Result<Weights<Term>> {
        let (mut weights, mut unstarted) = (Vec::with_capacity(written.len() + 1), Vec::new());
        for (head, &weight) in written.iter().enumerate() {
            weights.push(if let Some(("t", &[start, ref instance @ ..])) = self.store.parts(weight) {
                let instance = instance.to_vec();
                unstarted.extend(start.as_slot().map(|_| head));
                let start = if start.as_slot().is_some() { 0. } else { self.number(start, 0)?.to_f64() };
                Weight::Learnt { start, shift: Some(self.learnt_shift(rule, head, &instance)) }
            } else if weight.is_ground() {
                let value = self.evaluate_exactly(weight, 0)?;
                self.store.as_f64(value).map_or(Weight::Computed(value), Weight::Fixed)
            } else {
                return Err(fault("a probability is unbound", "bind it in the head or the body of the clause"));
            });
        }
        let known = |weights: &[Weight<Term>]| -> Vec<f64> {
            let start = |weight: &Weight<Term>| match *weight {
                Weight::Fixed(probability) | Weight::Learnt { start: probability, .. } => probability,
                _ => 0.,
            };
            weights.iter().map(start).collect()
        };
        // A lone `t(_)` shares what is left with "no head"; several share it among themselves.
        let share = (1. - known(&weights).iter().sum::<f64>()).max(0.) / unstarted.len().max(2) as f64;
        for head in unstarted {
            if let Weight::Learnt { start, .. } = &mut weights[head] {
                *start = share;
            }
        }
        let store = &mut self.store;
        let probabilities = distribution(known(&weights), || {
            let heads = store.substitute(rule.heads, values);
            show_heads(store, heads)
        })?;
        let is_computed = weights.iter().any(|weight| matches!(weight, Weight::Computed(_)));
        let is_learnt = weights.iter().any(|weight| matches!(weight, Weight::Learnt { .. }));
        match (is_computed, is_learnt) {
            (false, false) => return Ok(Weights::Fixed(probabilities.into())),
            (true, false) => weights.push(Weight::Rest),
            (false, true) => {
                weights.extend(probabilities.get(written.len()).map(|&start| Weight::Learnt { start, shift: None }))
            }
            (true, true) => {
                return Err(fault(
                    "a disjunction mixes learnable and tensor probabilities",
                    "split it into two clauses",
                ));
            }
        }
        Ok(Weights::Mixed(weights.into()))
    }

    /// A learnable number, named by its clause's text so that a saved model survives edits elsewhere in the program.
    fn learnt_shift(&mut self, rule: &ChoiceRule, head: usize, instance: &[Term]) -> Term {
        let heads = self.store.as_list(rule.heads).unwrap_or_default();
        let group = Term::named(&rule.learnable_group(&self.store).unwrap_or_default());
        let writer = Writer::quoted(&self.store, self.world.operators);
        let mut key = writer.text(heads[head]);
        if heads.len() > 1 {
            key += &format!(" (head {} of {})", head + 1, writer.text(rule.heads));
        }
        if rule.body != Term::TRUE {
            key += &format!(" :- {}", writer.text(rule.body));
        }
        key.extend(instance.iter().map(|&value| format!(" for {}", writer.text(value))));
        key.extend((rule.repeat > 0).then(|| format!(" (repeat {})", rule.repeat)));
        Term::tensor(Handle::Lazy(self.store.compound(Symbol::LEARNT, &[group, Term::named(&key)])))
    }
}
