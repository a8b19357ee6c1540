//! The semantics `fuzzy(Logic)`: the least degrees that a ground program's rules allow.

use super::primitive::finite;
use super::{Algebra, Operation};
use crate::diagnostic::{Result, fault};
use crate::infer::formula::{Formula, Literal, Subject};
use crate::program::{Connective, Connectives, Logic};
use std::ops::Range;

/// A cycle has settled once a round moves no degree by more than this share of it.
const SETTLED: f64 = 1e-14;
/// The most literals that the rounds over one cycle may go through.
const MOST_WORK: usize = 1 << 31;

/// A number, and its derivatives by two others.
#[derive(Clone, Copy)]
struct Dual([f64; 3]);

impl Algebra for Dual {
    fn constant(value: f64) -> Dual {
        Dual([value, 0., 0.])
    }

    fn affine(&self, factor: f64, offset: f64) -> Dual {
        Dual([self.0[0] * factor + offset, self.0[1] * factor, self.0[2] * factor])
    }

    fn with(&self, operation: Operation, other: &Dual) -> Dual {
        let [value, by_own, by_other] = operation.at(self.0[0], other.0[0]);
        let slope = |at: usize| finite(by_own * self.0[at]) + finite(by_other * other.0[at]);
        Dual([value, slope(1), slope(2)])
    }
}

pub struct Rules {
    formula: Formula,
    logic: Connectives,
    /// Where each variable's weights start, and last where they end and the atoms start.
    starts: Vec<usize>,
}

impl Rules {
    pub fn new(formula: Formula, logic: Logic) -> Rules {
        let mut starts = vec![0];
        formula.sizes.iter().for_each(|&size| starts.push(starts[starts.len() - 1] + size as usize));
        Rules { formula, logic: Connectives::of(logic, false), starts }
    }

    fn place(&self, subject: Subject) -> usize {
        match subject {
            Subject::Atom(atom) => self.starts[self.starts.len() - 1] + atom as usize,
            Subject::Value { variable, value } => self.starts[variable as usize] + value as usize,
        }
    }

    fn degree(&self, literal: &Literal, degrees: &[f64]) -> f64 {
        let degree = degrees[self.place(literal.subject)];
        if literal.is_negated { 1. - degree } else { degree }
    }

    /// Joins degrees from left to right. `slopes`, if given, gets the derivative by each.
    fn join(
        &self,
        connective: Connective,
        mut degrees: impl Iterator<Item = f64>,
        mut slopes: Option<&mut Vec<f64>>,
    ) -> f64 {
        let Some(mut all) = degrees.next() else { return f64::from(connective == Connective::And) };
        let mut by_earlier = Vec::new();
        slopes.iter_mut().for_each(|slopes| slopes.push(1.));
        for degree in degrees {
            let Dual([value, by_all, by_one]) =
                self.logic.joined(connective, &Dual([all, 1., 0.]), &Dual([degree, 0., 1.]));
            all = value;
            if let Some(slopes) = &mut slopes {
                slopes.push(by_one);
                by_earlier.push(by_all);
            }
        }
        let mut factor = 1.;
        for (slope, by_all) in
            slopes.into_iter().flat_map(|slopes| slopes.iter_mut().rev().skip(1)).zip(by_earlier.iter().rev())
        {
            factor *= by_all;
            *slope *= factor;
        }
        all
    }

    fn all(&self, body: &[Literal], degrees: &[f64], slopes: Option<&mut Vec<f64>>) -> f64 {
        self.join(Connective::And, body.iter().map(|literal| self.degree(literal, degrees)), slopes)
    }

    fn derived(&self, atom: u32, degrees: &[f64], slopes: Option<&mut Vec<f64>>) -> f64 {
        self.join(Connective::Or, self.formula.bodies(atom).map(|body| self.all(body, degrees, None)), slopes)
    }

    /// Repeats `round` over a component until it says that nothing moved.
    fn settle(&self, members: &Range<u32>, mut round: impl FnMut() -> bool) -> bool {
        let size: usize = members.clone().map(|atom| self.formula.bodies(atom).flatten().count() + 16).sum();
        let is_cycle = members.len() > 1 || self.formula.inputs(members.start).any(|input| input == members.start);
        (0..MOST_WORK / size / 16 + 1).any(|_| !round() || !is_cycle)
    }

    /// The weights, followed by the degree of each atom.
    fn degrees(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let mut degrees = weights.to_vec();
        degrees.resize(weights.len() + self.formula.atoms() as usize, 0.);
        for members in self.formula.all_components() {
            let mut rises = |atom: u32| {
                let degree = self.derived(atom, &degrees, None);
                degree - std::mem::replace(&mut degrees[weights.len() + atom as usize], degree) > SETTLED * degree
            };
            if !self.settle(&members, || members.clone().filter(|&atom| rises(atom)).count() > 0) {
                return Err(fault(
                    "the degrees on a cycle of rules rise too slowly to settle",
                    "`fuzzy(goedel)` settles at once",
                ));
            }
        }
        Ok(degrees)
    }

    /// The degree of the evidence, and of each query.
    pub fn values(&self, weights: &[f64]) -> Result<(f64, Vec<f64>)> {
        let degrees = self.degrees(weights)?;
        let queries = self.formula.queries.iter().map(|query| self.degree(query, &degrees));
        Ok((self.all(&self.formula.evidence, &degrees, None), queries.collect()))
    }

    fn pass_down(&self, body: &[Literal], slope: f64, degrees: &[f64], sums: &mut [f64]) {
        let mut slopes = Vec::new();
        self.all(body, degrees, Some(&mut slopes));
        for (literal, own) in body.iter().zip(slopes) {
            sums[self.place(literal.subject)] += if literal.is_negated { -slope * own } else { slope * own };
        }
    }

    /// The degree of the evidence. `slopes` gets the derivative of its logarithm by each weight or, if it is zero,
    /// its own.
    pub fn gradient(&self, weights: &[f64], slopes: &mut [f64]) -> Result<f64> {
        let degrees = self.degrees(weights)?;
        let (evidence, mut sums) = (self.all(&self.formula.evidence, &degrees, None), vec![0.; degrees.len()]);
        self.pass_down(&self.formula.evidence, 1., &degrees, &mut sums);
        for members in self.formula.all_components().collect::<Vec<_>>().into_iter().rev() {
            // On a cycle, what is passed down comes round again, less each time.
            let mut passes = |atom: u32| {
                let (slope, mut by_body) = (std::mem::take(&mut sums[weights.len() + atom as usize]), Vec::new());
                self.derived(atom, &degrees, Some(&mut by_body));
                for (body, own) in self.formula.bodies(atom).zip(by_body) {
                    self.pass_down(body, slope * own, &degrees, &mut sums);
                }
                slope.abs() > SETTLED * evidence
            };
            let mut rounds = 0..10_000;
            self.settle(&members, || {
                members.clone().rev().filter(|&atom| passes(atom)).count() > 0 && rounds.next().is_some()
            });
        }
        slopes
            .iter_mut()
            .zip(sums)
            .for_each(|(slope, sum)| *slope = if evidence > 0. { finite(sum / evidence) } else { sum });
        Ok(evidence)
    }
}
