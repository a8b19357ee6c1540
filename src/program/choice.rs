//! Weighted clauses. Each ground instance of one is a random choice among its heads.

use crate::diagnostic::{Result, Span, fault};
use crate::syntax::show;
use crate::term::{Store, Symbol, Term};

/// Written probabilities may be rounded, so a sum this far above 1 is rescaled rather than refused.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChoiceKind {
    /// `weights` lists an expression or a `t(...)` for each head.
    Weighted,
    /// `? :: head`
    Decision,
    /// `weights` is `[Network, Inputs]`.
    NeuralFact,
    /// `weights` is `[Network, Inputs, Values]`, and the head's variable `output` takes one of the values.
    NeuralChoice { output: usize },
    /// `weights` is `[Network, Inputs, Values, Position]`, with one choice for each value.
    NeuralLabel,
}

/// The terms here are patterns over the clause's variables.
#[derive(Clone, Debug)]
pub struct ChoiceRule {
    pub kind: ChoiceKind,
    pub span: Span,
    /// A tuple of the clause's variables, in order. Its value names an instance, and fills in the other patterns.
    pub key: Term,
    pub heads: Term,
    pub weights: Term,
    pub body: Term,
    pub variables: Box<[Symbol]>,
    /// How many earlier clauses with learnable weights read the same.
    pub repeat: u32,
}

impl ChoiceRule {
    /// If it has a learnable probability, the `name/arity` by which an optimiser knows it.
    pub fn learnable_group(&self, store: &Store) -> Option<String> {
        let is_learnable = |&weight: &Term| matches!(store.parts(weight), Some(("t", [_, ..])));
        store
            .as_list(self.weights)
            .filter(|weights| self.kind == ChoiceKind::Weighted && weights.iter().any(is_learnable))?;
        let (name, args) = store.callable(*store.args(self.heads).first()?)?;
        Some(format!("{}/{}", show(store, Term::atom(name)), args.len()))
    }
}

/// The probability of each head, followed by that of no head if anything is left for it.
pub fn distribution(mut probabilities: Vec<f64>, heads: impl FnOnce() -> String) -> Result<Vec<f64>> {
    if let Some(wrong) = probabilities.iter().find(|p| !(0. ..=1. + ROUNDING).contains(*p)) {
        return Err(fault(format!("{wrong} is not a probability, in {}", heads()), "a probability is from 0 to 1"));
    }
    let total: f64 = probabilities.iter().sum();
    if total > 1. + ROUNDING {
        let message = format!("the probabilities of {} add up to {}", heads(), total as f32);
        return Err(fault(message, "the heads of a disjunction exclude each other, so they add up to at most 1"));
    }
    if 1. - total > (probabilities.len() as f64 - 1.) * 1e-15 {
        probabilities.push(1. - total);
    } else if total > 1. {
        probabilities.iter_mut().for_each(|p| *p /= total);
    }
    Ok(probabilities)
}
