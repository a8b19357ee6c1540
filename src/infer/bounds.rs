//! Lower bounds on the cost of proving each atom, which guide the search for the best proofs.
//!
//! A cost is minus the logarithm of a probability, as an integer so that equal proofs tie exactly. A choice that a
//! proof uses twice is paid for once, so costs are added only over atoms that share no variable, and a variable that
//! may still be met twice has its cost split between the atoms that mention it.

use super::formula::{Formula, Literal, Subject};
use smallvec::SmallVec;
use std::sync::Arc;

pub type Cost = u64;
pub const IMPOSSIBLE: Cost = Cost::MAX;
/// The units in one nat.
const SCALE: f64 = (1u64 << 36) as f64;

pub fn cost(probability: f64) -> Cost {
    if probability > 0. { (-probability.ln() * SCALE).round() as Cost } else { IMPOSSIBLE }
}

/// The lowest and the highest variable that something depends on.
type Support = (u32, u32);

pub struct Bounds<'a> {
    pub formula: &'a Formula,
    pub distributions: Vec<Arc<[f64]>>,
    supports: Vec<Support>,
    shares: Vec<Cost>,
    atoms: Vec<Cost>,
}

impl<'a> Bounds<'a> {
    pub fn new(formula: &'a Formula, distributions: Vec<Arc<[f64]>>) -> Self {
        let (atoms, variables) = (formula.atoms() as usize, formula.sizes.len());
        let mut bounds = Bounds {
            formula,
            distributions,
            supports: vec![(u32::MAX, 0); atoms],
            shares: vec![1; variables],
            atoms: vec![IMPOSSIBLE; atoms],
        };
        for members in formula.all_components() {
            let literals = members.clone().flat_map(|atom| formula.bodies(atom).flatten());
            let support = literals
                .map(|&literal| bounds.support(literal))
                .fold((u32::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
            members.for_each(|atom| bounds.supports[atom as usize] = support);
        }
        bounds.split_costs();
        formula.settle(|atom| bounds.lower(atom));
        bounds
    }

    fn support(&self, literal: Literal) -> Support {
        match literal.subject {
            Subject::Atom(atom) => self.supports[atom as usize],
            Subject::Value { variable, .. } => (variable, variable),
        }
    }

    fn split_costs(&mut self) {
        let (mut mentions, mut may_repeat) = (vec![(0, u32::MAX); self.shares.len()], vec![false; self.shares.len()]);
        for (atom, body) in
            (0..self.formula.atoms()).flat_map(|atom| self.formula.bodies(atom).map(move |body| (atom, body)))
        {
            let below: SmallVec<[Support; 4]> =
                body.iter().filter(|literal| literal.atom().is_some()).map(|&literal| self.support(literal)).collect();
            for variable in
                body.iter().filter(|literal| literal.atom().is_none()).map(|&literal| self.support(literal).0)
            {
                let (count, last) = &mut mentions[variable as usize];
                *count += Cost::from(std::mem::replace(last, atom) != atom);
                may_repeat[variable as usize] |=
                    below.iter().any(|support| (support.0..=support.1).contains(&variable));
            }
        }
        self.shares = mentions
            .iter()
            .zip(may_repeat)
            .map(|(mention, may_repeat)| if may_repeat { mention.0 } else { 1 })
            .collect();
    }

    /// Works an atom's bound out again, and says whether it fell.
    fn lower(&mut self, atom: u32) -> bool {
        let total = |body| {
            self.counted(body).iter().fold(0, |total: Cost, (_, bound)| total.saturating_add(bound.unwrap_or(0)))
        };
        let best = self.formula.bodies(atom).map(total).min().unwrap_or(IMPOSSIBLE);
        best < std::mem::replace(&mut self.atoms[atom as usize], best)
    }

    pub fn of(&self, literal: Literal) -> Cost {
        match literal.subject {
            _ if literal.is_negated => 0,
            Subject::Atom(atom) => self.atoms[atom as usize],
            Subject::Value { variable, value } => match cost(self.distributions[variable as usize][value as usize]) {
                IMPOSSIBLE => IMPOSSIBLE,
                whole => whole / self.shares[variable as usize],
            },
        }
    }

    /// A body's literals in the order to prove them, with the bounds that may be added up.
    pub fn counted(&self, body: &[Literal]) -> SmallVec<[(Literal, Option<Cost>); 4]> {
        let mut literals: SmallVec<[_; 4]> = body.iter().map(|&literal| (literal, Some(self.of(literal)))).collect();
        literals.sort_by_key(|&(literal, bound)| (literal.atom().is_some(), std::cmp::Reverse(bound), literal));
        literals.dedup();
        let mut taken: SmallVec<[Support; 4]> = SmallVec::new();
        for (literal, bound) in literals.iter_mut().filter(|(literal, _)| literal.atom().is_some()) {
            let own = self.support(*literal);
            if literal.is_negated || taken.iter().any(|other| own.0 <= other.1 && other.0 <= own.1) {
                *bound = None;
            } else {
                taken.push(own);
            }
        }
        literals.sort_by_key(|(_, bound)| bound.is_none());
        literals
    }
}
