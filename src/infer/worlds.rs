//! What holds in given worlds, 64 at a time: one bit of each word for each world.

use super::formula::{Formula, Literal, Subject};
use super::wide::{Real, Wide};
use crate::diagnostic::{Result, fault};
use crate::limits::{Limits, Usage};
use crate::random::Stream;
use std::time::Instant;

pub struct Worlds<'a> {
    formula: &'a Formula,
    /// Where each variable's values start in `values`.
    starts: Vec<usize>,
    values: Vec<u64>,
    atoms: Vec<u64>,
}

/// The value on which a uniform number in 0..1 falls.
pub fn draw(probabilities: &[f64], mut uniform: f64) -> usize {
    let falls_on = |probability: &f64| {
        uniform -= probability;
        uniform < 0.
    };
    probabilities
        .iter()
        .position(falls_on)
        .or_else(|| probabilities.iter().rposition(|&probability| probability > 0.))
        .unwrap_or(0)
}

impl<'a> Worlds<'a> {
    pub fn new(formula: &'a Formula) -> Self {
        let mut starts = vec![0];
        formula.sizes.iter().for_each(|&size| starts.push(starts[starts.len() - 1] + size as usize));
        Worlds { formula, values: vec![0; starts[starts.len() - 1]], starts, atoms: vec![0; formula.atoms() as usize] }
    }

    /// Works out `count` worlds, in which `value(variable, world)` says what is chosen.
    pub fn set(&mut self, count: usize, mut value: impl FnMut(usize, usize) -> usize) {
        self.values.fill(0);
        for (variable, world) in
            (0..self.formula.sizes.len()).flat_map(|variable| (0..count).map(move |world| (variable, world)))
        {
            self.values[self.starts[variable] + value(variable, world)] |= 1 << world;
        }
        self.atoms.fill(0);
        self.formula.settle(|atom| self.derive(atom));
    }

    /// Applies an atom's rules, and says whether it now holds in more worlds.
    fn derive(&mut self, atom: u32) -> bool {
        let holds = self.formula.bodies(atom).fold(0, |any, body| any | self.all(body));
        std::mem::replace(&mut self.atoms[atom as usize], holds) != holds
    }

    /// The worlds in which all these literals hold.
    pub fn all(&self, literals: &[Literal]) -> u64 {
        let worlds = |literal: &Literal| match literal.subject {
            Subject::Atom(atom) => self.atoms[atom as usize],
            Subject::Value { variable, value } => self.values[self.starts[variable as usize] + value as usize],
        };
        literals
            .iter()
            .fold(u64::MAX, |all, literal| all & (worlds(literal) ^ u64::from(literal.is_negated).wrapping_neg()))
    }
}

/// Estimates by drawing worlds, and keeping those that agree with the evidence.
pub struct Sampler {
    pub formula: Formula,
    pub samples: usize,
    pub random: Stream,
    pub limits: Limits,
}

impl Sampler {
    /// The share of worlds that were kept, and for each query its share of those with its standard error.
    pub fn estimate(&self, probabilities: &[f64]) -> Result<(Wide, Vec<(Wide, f64)>)> {
        let (mut worlds, start) = (Worlds::new(&self.formula), Instant::now());
        let (starts, mut kept, mut counts) = (worlds.starts.clone(), 0., vec![0.; self.formula.queries.len()]);
        for first in (0..self.samples).step_by(64) {
            self.limits.check(start, Usage::default(), || ("sampling".into(), "ask for fewer samples".into()))?;
            let (count, random) = ((self.samples - first).min(64), self.random.numbered(first as u64));
            worlds.set(count, |variable, world| {
                draw(
                    &probabilities[starts[variable]..starts[variable + 1]],
                    random.uniform((64 * variable + world) as u64),
                )
            });
            let agrees = worlds.all(&self.formula.evidence) & u64::MAX >> (64 - count);
            kept += f64::from(agrees.count_ones());
            counts
                .iter_mut()
                .zip(&self.formula.queries)
                .for_each(|(count, &query)| *count += f64::from((agrees & worlds.all(&[query])).count_ones()));
        }
        if kept == 0. {
            let message = format!("none of the {} samples agrees with the evidence", self.samples);
            return Err(fault(
                message,
                "ask for more samples, or use the exact semantics, which unlikely evidence does not slow",
            ));
        }
        // Agresti and Coull's interval, which does not shrink to nothing for a query that was never or always seen.
        let error = |count: f64| ((count + 2.) * (kept - count + 2.) / (kept + 4.).powi(3)).sqrt();
        Ok((
            Wide::of(kept / self.samples as f64),
            counts.into_iter().map(|count| (Wide::of(count / kept), error(count))).collect(),
        ))
    }
}
