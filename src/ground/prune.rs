//! Pruning by weight while grounding, for the approximate semantics.

use super::{Graph, Grounder, Node, Truth, Weights};
use crate::diagnostic::{Cause, Result, fault};
use crate::limits::deeper;
use crate::term::{Handle, Term};
use hashbrown::HashMap;
use std::sync::Arc;

/// Pruning that keeps more answers also follows calls deeper, in this proportion.
const DEPTH_FOR_EACH_ANSWER: usize = 64;

#[derive(Default)]
pub struct Pruning {
    /// How many of its likeliest values a neural choice keeps.
    pub values: Option<usize>,
    /// How many of its likeliest answers a table keeps. What the rest would have led to is covered by
    /// `Answers::dropped`, so that a caller can tell whether they mattered.
    pub answers: Option<usize>,
    /// The most answers that a table may have if it keeps them all.
    pub most_answers: Option<usize>,
    /// Likewise, how deeply uncertain calls may nest.
    pub deepest: Option<usize>,
    /// The tensors of the goals to come. A network that is asked about one is run on them all.
    pub expected: Vec<Term>,
    pub(super) known: Known,
}

/// What has been learnt of the present weights.
#[derive(Default)]
pub(super) struct Known {
    by_variable: HashMap<u32, Arc<[f64]>>,
    by_scores: HashMap<Term, Arc<[f64]>>,
    estimates: HashMap<u32, f64>,
}

impl Grounder<'_> {
    /// The probability of each value of a variable.
    pub fn distribution(&mut self, number: u32) -> Result<Arc<[f64]>> {
        if let Some(known) = self.pruning.known.by_variable.get(&number) {
            return Ok(known.clone());
        }
        let variable = &self.graph.variables[number as usize];
        let distribution = match variable.weights {
            Weights::Fixed(ref probabilities) => probabilities[..].into(),
            Weights::Softmax { scores, values } => self.neural_distribution(variable.rule, scores, values)?,
            _ => {
                self.consult_oracle()?;
                self.world.oracle.distributions(&self.store, &self.graph, &[number])?.concat().into()
            }
        };
        Ok(self.pruning.known.by_variable.entry(number).or_insert(distribution).clone())
    }

    fn neural_distribution(&mut self, rule: u32, scores: Term, values: usize) -> Result<Arc<[f64]>> {
        self.consult_oracle()?;
        if let Some(known) = self.pruning.known.by_scores.get(&scores).filter(|known| known.len() == values) {
            return Ok(known.clone());
        }
        let (all, mut batch) = (self.alike(scores), Graph::default());
        let variables: Vec<u32> =
            all.iter().map(|&scores| batch.add_variable(rule, scores, Weights::Softmax { scores, values })).collect();
        let distributions = self.world.oracle.distributions(&self.store, &batch, &variables)?;
        self.pruning.known.by_scores.extend(all.into_iter().zip(distributions.into_iter().map(Arc::from)));
        Ok(self.pruning.known.by_scores[&scores].clone())
    }

    /// A network's scores for one input, and for each expected tensor from the same array.
    fn alike(&mut self, scores: Term) -> Vec<Term> {
        let array_of =
            |tensor: Term| if let Some(Handle::Row { array, .. }) = tensor.as_tensor() { Some(array) } else { None };
        let mut all = vec![scores];
        if let Some(Handle::Lazy(operation)) = scores.as_tensor()
            && let Some(&[input]) = self.store.as_list(self.store.args(operation)[1]).as_deref()
            && self.pruning.expected.contains(&input)
        {
            for &other in
                self.pruning.expected.iter().filter(|&&other| other != input && array_of(other) == array_of(input))
            {
                all.push(Term::tensor(Handle::Lazy(
                    self.store.rewrite(operation, &mut |_, part| (part == input).then_some(other)),
                )));
            }
        }
        all
    }

    /// Whether `top_values` keeps this value. Of equally likely ones it keeps the first.
    pub(super) fn keeps_value(&mut self, variable: u32, value: usize) -> Result<bool> {
        let is_neural = matches!(self.graph.variables[variable as usize].weights, Weights::Softmax { .. });
        let Some(kept) = self.pruning.values.filter(|_| is_neural) else { return Ok(true) };
        let distribution = self.distribution(variable)?;
        let is_ahead = |&(other, &probability): &(usize, &f64)| (probability, value) > (distribution[value], other);
        Ok(distribution.iter().enumerate().filter(is_ahead).count() < kept)
    }

    /// Under negation or `findall` every answer matters, so nothing is dropped there.
    pub(super) fn beam(&self) -> Option<usize> {
        self.pruning.answers.filter(|_| self.context.barrier.is_none())
    }

    /// Whether to put off a call, so that a recursion with no last step still has likeliest proofs.
    pub(super) fn is_too_deep(&self) -> Result<bool> {
        let depth = self.tables.unfinished.len();
        if self.pruning.answers.is_none() && self.pruning.deepest.is_some_and(|deepest| depth > deepest) {
            return Err(fault("the uncertain calls nest too deeply", "prune them").because(Cause::TooManyAnswers));
        }
        Ok(self.beam().is_some_and(|kept| depth > kept.saturating_mul(DEPTH_FOR_EACH_ANSWER)))
    }

    /// Keeps the likeliest answers of a finished table, and all the certain ones.
    pub(super) fn narrow(&mut self, table: u32) -> Result<()> {
        let Some(kept) = self.beam().filter(|&kept| self.tables[table].answers.len() > kept) else { return Ok(()) };
        let truths = self.tables[table].answers.truths.clone();
        let estimates = truths.iter().map(|&truth| self.estimate(truth)).collect::<Result<Vec<f64>>>()?;
        let mut ranked: Vec<usize> = (0..truths.len()).collect();
        ranked.sort_by(|&a, &b| estimates[b].total_cmp(&estimates[a]));
        let mut is_kept = vec![true; truths.len()];
        for &answer in ranked[kept..].iter().filter(|&&answer| truths[answer] != Truth::TRUE) {
            is_kept[answer] = false;
            let dropped = self.dropped_of(table);
            self.graph.add_body(dropped, &[truths[answer]]);
        }
        self.tables[table].answers.retain(&is_kept);
        Ok(())
    }

    pub(super) fn dropped_of(&mut self, table: u32) -> Truth {
        *self.tables[table].answers.dropped.get_or_insert_with(|| self.graph.add_atom())
    }

    /// The present branch would have gone on with a called table's dropped answers too.
    pub(super) fn inherit_dropped(&mut self, dropped: Truth) {
        let (own, body) = (
            self.dropped_of(self.context.owner),
            [&self.proof[self.context.proof_start as usize..], &[dropped]].concat(),
        );
        self.graph.add_body(own, &body);
    }

    /// The logarithm of the best proof's probability, as if no choice were used twice. It only ranks answers.
    fn estimate(&mut self, truth: Truth) -> Result<f64> {
        if let Node::Value { variable, value } = self.graph.node(truth.node()) {
            let probability = self.distribution(variable)?[value as usize];
            return Ok(if truth.is_negated() { (-probability).ln_1p() } else { probability.ln() });
        }
        if truth.is_negated() || truth == Truth::TRUE {
            return Ok(0.);
        }
        let mut best = f64::NEG_INFINITY;
        if let Err(known) = self.pruning.known.estimates.try_insert(truth.node(), best) {
            return Ok(*known.entry.get());
        }
        for body in self.graph.bodies(truth.node()).map(<[Truth]>::to_vec).collect::<Vec<_>>() {
            best = best.max(body.into_iter().map(|literal| deeper(|| self.estimate(literal))).sum::<Result<f64>>()?);
        }
        self.pruning.known.estimates.insert(truth.node(), best);
        Ok(best)
    }
}
