//! How a goal's value is defined.

use super::Logic;
use super::settings::count;
use crate::diagnostic::{Result, Sources, fault, suggest};
use crate::syntax::{Node, Operators, Statements, parse};
use crate::term::Store;
use std::fmt;

/// What the value of a goal means. Only `Exact` is its probability.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Semantics {
    /// The probability of the goal.
    #[default]
    Exact,
    /// The probability that one of its likeliest proofs, this many of them, holds.
    TopK(usize),
    /// The probability of its likeliest proof.
    Viterbi,
    /// The probability once each neural choice keeps only this many of its likeliest values.
    TopValues(usize),
    /// The share of this many sampled worlds in which it holds.
    Sample(usize),
    /// A degree: bodies by the logic's t-norm, and alternatives by its conorm.
    Fuzzy(Logic),
}

impl Semantics {
    /// Reads it as a program writes it.
    pub(crate) fn parse(text: &str, sources: &mut Sources) -> Result<Semantics> {
        let span = Statements::new(text, sources.add("--semantics", text.to_string(), false)?).single_term()?;
        let store = &mut Store::default();
        Semantics::read(&parse(sources, span, Operators::standard(), store, &[])?.node, store)
    }

    pub(crate) fn read(node: &Node, store: &mut Store) -> Result<Semantics> {
        match node.parts().unwrap_or(("", &[])) {
            ("exact", []) => Ok(Semantics::Exact),
            ("viterbi", []) => Ok(Semantics::Viterbi),
            ("top_k", [k]) => count(1)(k, store).map(Semantics::TopK),
            ("top_values", [k]) => count(1)(k, store).map(Semantics::TopValues),
            ("fuzzy", [logic]) => Logic::read(logic, store).map(Semantics::Fuzzy),
            ("sample", [n]) => count(1)(n, store).map(Semantics::Sample),
            (name, _) => {
                let hint =
                    suggest(name, ["exact", "viterbi", "top_k(K)", "top_values(K)", "sample(N)", "fuzzy(Logic)"]);
                Err(fault("unknown semantics", hint).at(node.span))
            }
        }
    }
}

impl fmt::Display for Semantics {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Semantics::Exact => write!(out, "exact"),
            Semantics::Viterbi => write!(out, "viterbi"),
            Semantics::TopK(k) => write!(out, "top_k({k})"),
            Semantics::TopValues(k) => write!(out, "top_values({k})"),
            Semantics::Fuzzy(logic) => write!(out, "fuzzy({logic})"),
            Semantics::Sample(n) => write!(out, "sample({n})"),
        }
    }
}
