//! All that is needed to compute some goals' values, for any weights and any tensors in the placeholders.

use super::circuit::Circuit;
use super::compile::Compiler;
use super::formula::parts;
use super::link::{self, Numbers};
use super::lower::Lowering;
use super::wide::{Real, Wide};
use super::{Posterior, Runtime};
use crate::diagnostic::{At, Result, Span};
use crate::ground::{Graph, Truth, Weights};
use crate::tensor::{NodeId, TensorGraph};
use crate::term::Store;
use std::sync::Arc;

/// A tensor that weights are read from.
pub struct Reading {
    pub node: NodeId,
    /// How many numbers it must have.
    pub width: usize,
    pub span: Span,
}

#[derive(Default)]
pub struct Plan {
    pub(super) tensors: TensorGraph,
    pub(super) readings: Vec<Reading>,
    /// The weights of every part's variables in turn, over positions in `readings`.
    pub(super) choices: Vec<(Weights<usize>, Span)>,
    /// The graph's number for each of `choices`.
    pub variables: Vec<u32>,
    /// Independent circuits, each with the positions of its queries.
    pub(super) parts: Vec<(Arc<Circuit>, Vec<usize>)>,
    /// The value of each query that needs no circuit.
    certain: Vec<Wide>,
    is_refuted: bool,
}

impl Plan {
    pub fn new(
        runtime: &Runtime,
        compiler: &mut Compiler,
        store: &Store,
        graph: &Graph,
        evidence: &[Truth],
        queries: &[Truth],
    ) -> Result<Plan> {
        let (mut variables, mut circuits) = (Vec::new(), Vec::new());
        for part in parts(graph, evidence, queries) {
            let span = part
                .variables
                .first()
                .map(|&variable| runtime.database.choices[graph.variables[variable as usize].rule as usize].span);
            let circuit = compiler.compile(part.formula, runtime.limits);
            circuits.push((if let Some(span) = span { circuit.at(span) } else { circuit }?, part.queries));
            variables.extend(part.variables);
        }
        let certain = queries.iter().map(|&query| if query == Truth::TRUE { Wide::ONE } else { Wide::ZERO }).collect();
        Ok(Plan {
            parts: circuits,
            certain,
            is_refuted: evidence.contains(&Truth::FALSE),
            ..Plan::of_weights(runtime, store, graph, variables)?
        })
    }

    /// A plan for only the probabilities of some variables.
    pub fn of_weights(runtime: &Runtime, store: &Store, graph: &Graph, variables: Vec<u32>) -> Result<Plan> {
        let (mut lowering, mut plan) = (Lowering::new(store, runtime.learners), Plan::default());
        for variable in variables.iter().map(|&variable| &graph.variables[variable as usize]) {
            let span = runtime.database.choices[variable.rule as usize].span;
            lowering.span = Some(span);
            let weights = variable.weights.map(|tensor, width| {
                plan.readings.push(Reading { node: lowering.output(tensor)?, width, span });
                Ok(plan.readings.len() - 1)
            });
            plan.choices.push((weights.at(span)?, span));
        }
        Ok(Plan { tensors: lowering.graph, variables, ..plan })
    }

    /// Whether the evidence holds in no world, whatever the weights that tensors give.
    pub fn is_impossible(&self) -> bool {
        let mut probabilities = Vec::new();
        for (weights, _) in &self.choices {
            match weights {
                Weights::Fixed(fixed) => probabilities.extend_from_slice(fixed),
                _ => probabilities.resize(probabilities.len() + weights.size(), 1. / weights.size() as f64),
            }
        }
        self.posterior(&probabilities).evidence.is_zero()
    }

    /// Whether any of its weights can learn.
    pub fn reads_tensors(&self) -> bool {
        !self.readings.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        self.parts.iter().map(|(circuit, _)| circuit.size()).sum()
    }

    /// The probability of every value of every variable.
    pub(super) fn probabilities(&self, numbers: Numbers) -> Result<Vec<f64>> {
        let mut probabilities = Vec::with_capacity(self.choices.iter().map(|(weights, _)| weights.size()).sum());
        for (weights, span) in &self.choices {
            link::forward(weights, numbers, &mut probabilities).at(*span)?;
        }
        Ok(probabilities)
    }

    /// Each circuit, with the range of its weights.
    pub(super) fn circuits(&self) -> impl Iterator<Item = (&Circuit, std::ops::Range<usize>)> {
        self.parts.iter().scan(0, |end, (circuit, _)| {
            *end += circuit.weights();
            Some((&**circuit, *end - circuit.weights()..*end))
        })
    }

    fn start(&self) -> Wide {
        if self.is_refuted { Wide::ZERO } else { Wide::ONE }
    }

    pub(super) fn posterior(&self, probabilities: &[f64]) -> Posterior {
        let mut posterior = Posterior { evidence: self.start(), queries: self.certain.clone() };
        for ((circuit, range), (_, positions)) in self.circuits().zip(&self.parts) {
            let (evidence, joint) = circuit.joint(&probabilities[range]);
            posterior.evidence = posterior.evidence.times(evidence);
            positions
                .iter()
                .zip(joint)
                .for_each(|(&position, joint)| posterior.queries[position] = joint.over(evidence));
        }
        posterior
    }

    /// The probability of the evidence, and the derivative of its logarithm by each of `probabilities`.
    pub(super) fn slopes(&self, probabilities: &[f64]) -> (Wide, Vec<f64>) {
        let mut slopes = vec![0.; probabilities.len()];
        let part = |all: Wide, (circuit, range): (&Circuit, std::ops::Range<usize>)| {
            all.times(circuit.gradient(&probabilities[range.clone()], &mut slopes[range]))
        };
        (self.circuits().fold(self.start(), part), slopes)
    }
}
