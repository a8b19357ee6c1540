//! Solving a goal under `top_k` and `viterbi`: each answer stands for its best proofs alone.

use super::proofs::{Proof, best_proofs};
use crate::diagnostic::{Cause, Result};
use crate::ground::{Answers, Grounder};
use crate::term::Term;

/// Tables keep at least this many answers at first, and four times as many in each further round.
const NARROWEST: usize = 4;

/// A proof this many nats below the best is lost in the rounding of their sum.
const NEGLIGIBLE: f64 = 45.;

/// Which answers are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needed {
    /// All, unless there are too many to list. Then those that are sure to be the likeliest.
    All,
    /// At least the likeliest.
    Best,
}

pub fn solve(grounder: &mut Grounder, goal: Term, count: usize, needed: Needed) -> Result<Answers> {
    let outcome = widen(grounder, goal, count, needed);
    grounder.pruning.answers = None;
    outcome
}

/// Prunes less and less, until no proof that was pruned could be among the best.
fn widen(grounder: &mut Grounder, goal: Term, count: usize, needed: Needed) -> Result<Answers> {
    let mut beam = (needed == Needed::Best).then_some(NARROWEST.max(count));
    loop {
        grounder.pruning.answers = beam;
        let mut answers = match grounder.solve(goal) {
            Err(fault) if fault.cause == Cause::TooManyAnswers && beam.is_none() => {
                beam = Some(NARROWEST.max(count));
                continue;
            }
            answers => answers?,
        };
        let proofs = best_proofs(grounder, &answers.truths, count)?;
        let dropped = best_proofs(grounder, answers.dropped.as_slice(), 1)?;
        let bound = dropped.iter().flatten().next().map(|proof| proof.log_probability - 1e-9);
        let to_beat = |own: &Vec<Proof>| {
            own.get(count - 1)
                .map(|last| last.log_probability)
                .or(own.first().map(|best| best.log_probability - NEGLIGIBLE))
        };
        let is_sure: Vec<bool> = proofs.iter().map(|own| bound.is_none() || to_beat(own) >= bound).collect();
        // An answer that is not sure must not be able to outrank the best that is.
        let best = |wanted: bool| {
            proofs
                .iter()
                .zip(&is_sure)
                .filter(|(_, is_sure)| **is_sure == wanted)
                .filter_map(|(own, _)| Some(own.first()?.log_probability))
                .reduce(f64::max)
        };
        if bound.is_some() && (best(true).is_none() || best(true) < best(false)) {
            beam = beam.map(|beam| beam.saturating_mul(4));
            continue;
        }
        for (truth, own) in answers.truths.iter_mut().zip(&proofs) {
            *truth = grounder.graph.any(own.iter().map(|proof| &proof.choices));
        }
        answers.retain(&is_sure);
        answers.dropped = answers.dropped.filter(|_| bound.is_some());
        return Ok(answers);
    }
}
