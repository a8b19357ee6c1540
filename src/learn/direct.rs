//! Examples whose atom is a learned predicate's own. They need no grounding and no circuit.

use super::learner::Learner;
use super::situation::{LearnedAtom, Situation};
use crate::diagnostic::Result;
use crate::program::Prediction;
use crate::tensor::{Mode, with_gradient, with_values};
use crate::term::{Store, Term};
use candle_core::Tensor;
use std::sync::Arc;

/// That a case has a class, or that it has not. A predicate without classes has the one class 0.
#[derive(Clone, Copy)]
pub struct Direct {
    pub learner: u32,
    pub case: u32,
    class: u32,
    is_negated: bool,
}

impl Direct {
    /// The logarithm of its probability, or the number that is predicted. `slopes` gets the derivative by each score.
    fn read(self, prediction: Prediction, scores: &[f32], slopes: &mut [f64]) -> f64 {
        let sign = if self.is_negated { -1. } else { 1. };
        match prediction {
            Prediction::Number(_) => {
                slopes[0] = 1.;
                scores[0].into()
            }
            Prediction::Truth => {
                let score = sign * f64::from(scores[0]);
                let small = (-score.abs()).exp();
                slopes[0] = sign * if score > 0. { small } else { 1. } / (1. + small);
                score.min(0.) - small.ln_1p()
            }
            Prediction::Class(_) => {
                let is_inside = |class: usize| (class == self.class as usize) != self.is_negated;
                let log_total = |is_all: bool| {
                    let own =
                        || (0..scores.len()).filter(|&at| is_all || is_inside(at)).map(|at| f64::from(scores[at]));
                    let top = own().fold(f64::MIN, f64::max);
                    top + own().map(|score| (score - top).exp()).sum::<f64>().ln()
                };
                let (inside, all) = (log_total(false), log_total(true));
                for (at, (slope, &score)) in slopes.iter_mut().zip(scores).enumerate() {
                    let share = |total: f64| (f64::from(score) - total).exp();
                    *slope = if is_inside(at) { share(inside) } else { 0. } - share(all);
                }
                inside - all
            }
        }
    }
}

/// The answers of an atom of a learned predicate, each with the logarithm of its probability.
pub type Answers = Vec<(Term, f64)>;

/// `None` for each atom that must be grounded.
pub fn answers(situation: &Situation, store: &mut Store, atoms: &[Term]) -> Result<Vec<Option<Answers>>> {
    let mut found = vec![None; atoms.len()];
    let mut learned = Vec::new();
    for (at, &atom) in atoms.iter().enumerate() {
        let own =
            situation.learned_atom(store, atom)?.filter(|own| own.label.is_none_or(|label| label.as_slot().is_some()));
        let own = own.filter(|own| own.learner.is_trained());
        learned.extend(own.map(|own| (at, own)));
    }
    learned.sort_by_key(|each| each.1.learner.number);
    for group in learned.chunk_by(|a, b| a.1.learner.number == b.1.learner.number) {
        let learner = &group[0].1.learner;
        let scores = learner.predict(&group.iter().flat_map(|each| each.1.head.iter().copied()).collect::<Vec<_>>())?;
        let (prediction, constants, slopes) =
            (learner.block().prediction, learner.coverage.world.constants(), &mut vec![0.; learner.width]);
        let classes: Vec<Term> = learner
            .classes
            .iter()
            .map(|&class| store.import(&constants.store, constants.terms[class as usize]))
            .collect();
        for ((at, own), scores) in group.iter().zip(scores.chunks(learner.width)) {
            let rounded: Vec<f32> = scores.iter().map(|&score| score as f32).collect();
            let mut answer = |class: usize| {
                let read = Direct { learner: 0, case: 0, class: class as u32, is_negated: false }
                    .read(prediction, &rounded, slopes);
                let (label, log) = match prediction {
                    Prediction::Number(_) => (store.float(read), 0.),
                    _ => (classes.get(class).copied().unwrap_or(Term::NIL), read),
                };
                (store.rewrite(atoms[*at], &mut |_, part| (Some(part) == own.label).then_some(label)), log)
            };
            found[*at] = Some((0..learner.width).map(&mut answer).collect());
        }
    }
    Ok(found)
}

/// The learners that some terms read, by the position of their blocks.
#[derive(Default)]
pub struct Directs(Vec<Option<Arc<Learner>>>);

impl Directs {
    /// `None` if the atom must be grounded.
    pub fn find(
        &mut self,
        situation: &Situation,
        store: &Store,
        atom: Term,
        is_negated: bool,
    ) -> Result<Option<Direct>> {
        let Some(LearnedAtom { learner, head, label }) = situation.learned_atom(store, atom)? else { return Ok(None) };
        let class = match (learner.block().prediction, label) {
            (Prediction::Class(_), Some(label)) => learner.class(store, label),
            _ => Some(0),
        };
        let Some(class) = class else { return Ok(None) };
        let (number, case) = (learner.number, learner.case(&head));
        self.0.resize(self.0.len().max(number + 1), None);
        self.0[number].get_or_insert(learner);
        Ok(Some(Direct { learner: number as u32, case, class: class as u32, is_negated }))
    }

    /// Gives the sum of the terms' losses, and adds its nodes to `tapes`. `penalty` takes what a term reads, and gives its
    /// loss and the derivative of that.
    pub fn loss<T: Copy>(
        &self,
        terms: impl Iterator<Item = (Direct, T)> + Clone,
        mode: Mode,
        tapes: &mut Vec<Tensor>,
        penalty: impl Fn(T, f64) -> (f64, f64),
    ) -> Result<f64> {
        let mut total = 0.;
        for learner in self.0.iter().flatten() {
            let own = terms.clone().filter(|term| term.0.learner as usize == learner.number);
            let cases: Vec<u32> = own.clone().map(|term| term.0.case).collect();
            if cases.is_empty() {
                continue;
            }
            let (scores, prediction) = (learner.scores(&cases, mode)?, learner.block().prediction);
            let (mut slopes, mut gradient) = (vec![0.; learner.width], Vec::with_capacity(cases.len() * learner.width));
            with_values(&scores, |all| {
                for ((direct, term), scores) in own.zip(all.chunks_exact(learner.width)) {
                    let (loss, factor) = penalty(term, direct.read(prediction, scores, &mut slopes));
                    total += loss;
                    gradient.extend(slopes.iter().map(|slope| (factor * slope) as f32));
                }
            })?;
            tapes.push(with_gradient(&scores, gradient)?);
        }
        Ok(total)
    }
}
