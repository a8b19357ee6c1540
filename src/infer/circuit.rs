//! Arithmetic circuits. Every gate is a sum of products of two earlier gates.
//!
//! The weights of a variable add up to 1, so a branch that does not depend on a variable simply leaves it out.

use super::formula::Formula;
use super::wide::{Real, Wide};

pub type Gate = u32;
pub const ZERO: Gate = 0;
pub const ONE: Gate = 1;
/// The weights follow the two constants, variable by variable.
const FIRST_WEIGHT: usize = 2;
/// A result below this may have lost terms to underflow, so it is worked out again in `Wide`.
const SAFE: f64 = 1e-250;

#[derive(Clone, Debug)]
pub enum Queries {
    /// The gate for each query together with the evidence.
    Gates(Vec<Gate>),
    /// Each query has an input of 1 that multiplies the worlds where it holds, so that one backward pass gives all.
    Marked,
}

#[derive(Debug)]
pub struct Circuit {
    /// Where each variable's weights start, and last where they end and the marks start.
    starts: Vec<Gate>,
    inputs: usize,
    /// Where each gate's terms end.
    ends: Vec<u32>,
    terms: Vec<[Gate; 2]>,
    evidence: Gate,
    queries: Queries,
}

impl Circuit {
    /// A circuit to add gates to, with inputs for a formula's weights and for `marks` queries.
    pub fn over(formula: &Formula, marks: usize) -> Circuit {
        let mut starts = vec![FIRST_WEIGHT as Gate];
        formula.sizes.iter().for_each(|size| starts.push(starts[starts.len() - 1] + size));
        let inputs = starts[starts.len() - 1] as usize + marks;
        Circuit { starts, inputs, ends: Vec::new(), terms: Vec::new(), evidence: ONE, queries: Queries::Marked }
    }

    pub fn weight(&self, variable: u32, value: u32) -> Gate {
        self.starts[variable as usize] + value
    }

    pub fn mark(&self, query: u32) -> Gate {
        self.starts[self.starts.len() - 1] + query
    }

    /// The position of a variable's first weight among the weights.
    pub fn first_weight(&self, variable: usize) -> usize {
        self.starts[variable] as usize - FIRST_WEIGHT
    }

    pub fn size(&self) -> usize {
        self.terms.len() + self.inputs
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.terms[..]) + size_of_val(&self.ends[..])
    }

    #[inline]
    pub fn sum(&mut self, terms: &[[Gate; 2]]) -> Gate {
        match *terms {
            [] => ZERO,
            [[only, ONE] | [ONE, only]] => only,
            _ => {
                self.terms.extend_from_slice(terms);
                self.ends.push(self.terms.len() as u32);
                (self.inputs + self.ends.len() - 1) as Gate
            }
        }
    }

    /// The terms of each gate that is not an input.
    fn gates(&self) -> impl DoubleEndedIterator<Item = (usize, &[[Gate; 2]])> {
        (0..self.ends.len()).map(|at| (self.inputs + at, self.terms_of(at)))
    }

    #[inline]
    fn terms_of(&self, at: usize) -> &[[Gate; 2]] {
        &self.terms[at.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[at] as usize]
    }

    /// Names the outputs, and drops the gates that they do not need.
    pub fn finish(mut self, evidence: Gate, mut queries: Queries) -> Circuit {
        let mut is_needed = vec![false; self.inputs + self.ends.len()];
        let outputs = if let Queries::Gates(gates) = &mut queries { &mut gates[..] } else { &mut [] };
        outputs.iter().chain([&evidence]).for_each(|&gate| is_needed[gate as usize] = true);
        for (gate, terms) in self.gates().rev() {
            if is_needed[gate] {
                terms.as_flattened().iter().for_each(|&factor| is_needed[factor as usize] = true);
            }
        }
        let mut renamed: Vec<Gate> = (0..is_needed.len() as Gate).collect();
        let (mut start, mut terms, mut gates) = (0, 0, 0);
        for at in 0..self.ends.len() {
            let range = std::mem::replace(&mut start, self.ends[at] as usize)..start;
            if is_needed[self.inputs + at] {
                for term in range {
                    self.terms[terms] = self.terms[term].map(|factor| renamed[factor as usize]);
                    terms += 1;
                }
                (self.ends[gates], renamed[self.inputs + at]) = (terms as u32, (self.inputs + gates) as Gate);
                gates += 1;
            }
        }
        self.terms.truncate(terms);
        self.ends.truncate(gates);
        self.terms.shrink_to_fit();
        outputs.iter_mut().for_each(|gate| *gate = renamed[*gate as usize]);
        Circuit { evidence: renamed[evidence as usize], queries, ..self }
    }

    /// The value of every gate, where `add` combines a gate's terms.
    pub fn values<R: Real>(&self, weights: &[f64], add: impl Fn(R, R) -> R) -> Vec<R> {
        let mut values = Vec::with_capacity(self.inputs + self.ends.len());
        values.extend([0., 1.].iter().chain(weights).map(|&weight| R::of(weight)));
        values.resize(self.inputs, R::of(1.));
        for (_, terms) in self.gates() {
            values.push(
                terms.iter().fold(R::ZERO, |sum, &[a, b]| add(sum, values[a as usize].times(values[b as usize]))),
            );
        }
        values
    }

    /// Follows one term of each gate down from the evidence, and gives the variables and values met. `choose` picks
    /// the term, from each one's share of the gate's value.
    pub fn descend(&self, values: &[Wide], mut choose: impl FnMut(&[f64]) -> usize) -> Vec<(usize, usize)> {
        let (mut chosen, mut pending) = (Vec::new(), vec![self.evidence]);
        while let Some(gate) = pending.pop() {
            if let Some(terms) = (gate as usize).checked_sub(self.inputs).map(|at| self.terms_of(at)) {
                let share = |&[a, b]: &[Gate; 2]| {
                    values[a as usize].times(values[b as usize]).over(values[gate as usize]).to_f64()
                };
                pending.extend(terms[choose(&terms.iter().map(share).collect::<Vec<_>>())]);
            } else if (self.starts[0]..self.mark(0)).contains(&gate) {
                let variable = self.starts.partition_point(|&start| start <= gate) - 1;
                chosen.push((variable, (gate - self.starts[variable]) as usize));
            }
        }
        chosen
    }

    /// The derivative of the evidence's gate by every gate.
    fn backward<R: Real>(&self, values: &[R]) -> Vec<R> {
        let mut slopes = vec![R::ZERO; values.len()];
        slopes[self.evidence as usize] = R::of(1.);
        for (gate, terms) in self.gates().rev() {
            let slope = slopes[gate];
            for [a, b] in terms.iter().map(|term| term.map(|factor| factor as usize)) {
                slopes[a] = slopes[a].plus(slope.times(values[b]));
                slopes[b] = slopes[b].plus(slope.times(values[a]));
            }
        }
        slopes
    }

    /// The probability of the evidence, and of each query together with it.
    pub fn joint(&self, weights: &[f64]) -> (Wide, Vec<Wide>) {
        let (evidence, queries) = self.joint_in::<f64>(weights);
        let smallest = weights.iter().filter(|&&weight| weight > 0.).fold(1., |least: f64, &weight| least.min(weight));
        let cannot_underflow = smallest.powf(self.starts.len() as f64) > SAFE;
        let is_safe = cannot_underflow || queries.iter().chain([&evidence]).all(|result| result.to_f64() > SAFE);
        if is_safe { (evidence, queries) } else { self.joint_in::<Wide>(weights) }
    }

    fn joint_in<R: Real>(&self, weights: &[f64]) -> (Wide, Vec<Wide>) {
        let values = self.values(weights, R::plus);
        let queries = match &self.queries {
            Queries::Gates(gates) => gates.iter().map(|&gate| values[gate as usize].wide()).collect(),
            Queries::Marked if self.mark(0) as usize == self.inputs => Vec::new(),
            Queries::Marked => {
                self.backward(&values)[self.mark(0) as usize..self.inputs].iter().map(|slope| slope.wide()).collect()
            }
        };
        (values[self.evidence as usize].wide(), queries)
    }

    /// The probability of the evidence. `slopes` gets the derivative of its logarithm by each weight or, if it is
    /// zero, its own.
    pub fn gradient(&self, weights: &[f64], slopes: &mut [f64]) -> Wide {
        let values = self.values(weights, f64::plus);
        let evidence = values[self.evidence as usize];
        if evidence > SAFE {
            slopes
                .iter_mut()
                .zip(&self.backward(&values)[FIRST_WEIGHT..])
                .for_each(|(out, slope)| *out = slope / evidence);
            return evidence.wide();
        }
        let values = self.values(weights, Wide::plus);
        let evidence = values[self.evidence as usize];
        for (out, slope) in slopes.iter_mut().zip(&self.backward(&values)[FIRST_WEIGHT..]) {
            *out = if evidence.is_zero() { slope.to_f64() } else { slope.over(evidence).to_f64() };
        }
        evidence
    }
}

#[cfg(test)]
impl Circuit {
    /// The evidence's gate in ordinary candle operations, one for each product and sum.
    pub fn plain(&self, weights: &candle_core::Tensor) -> candle_core::Result<candle_core::Tensor> {
        let one = weights.get(0)?.ones_like()?;
        let mut values = vec![one.zeros_like()?, one.clone()];
        for at in 0..self.inputs - FIRST_WEIGHT {
            values.push(if at + FIRST_WEIGHT < self.mark(0) as usize { weights.get(at)? } else { one.clone() });
        }
        for (_, terms) in self.gates() {
            let sum = terms
                .iter()
                .try_fold(values[0].clone(), |sum, &[a, b]| sum + (&values[a as usize] * &values[b as usize])?);
            values.push(sum?);
        }
        Ok(values[self.evidence as usize].clone())
    }
}
