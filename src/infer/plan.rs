//! All that is needed to compute some goals' values, for any weights and any tensors in the placeholders.

use super::circuit::Circuit;
use super::formula::{Formula, parts};
use super::fuzzy::Rules;
use super::link::{self, Numbers};
use super::lower::{Known, Lowering};
use super::wide::{Real, Wide};
use super::worlds::Sampler;
use super::{Posterior, Runtime};
use crate::diagnostic::{At, Result, Span};
use crate::ground::{Graph, Truth, Weights};
use crate::tensor::{NodeId, SharedGraph, SourceRef, Template, TensorGraph};
use crate::term::{Store, Symbol};
use std::ops::Range;
use std::sync::Arc;

/// A tensor that weights are read from.
pub struct Reading {
    pub node: NodeId,
    /// How many numbers it must have.
    pub width: usize,
    /// The model whose scores it is.
    pub model: Option<Symbol>,
    pub span: Span,
}

pub(super) enum Method {
    Circuit(Arc<Circuit>),
    Sampler(Box<Sampler>),
    Rules(Box<Rules>),
}

/// Shares no variable with the other parts.
struct Part {
    method: Method,
    /// How many of the plan's variables and weights are its own.
    variables: usize,
    weights: usize,
    /// The positions of its queries.
    queries: Vec<usize>,
}

/// The tensors of many plans over one store.
pub type Shared = (SharedGraph, Known);

#[derive(Default)]
pub struct Plan {
    pub(super) tensors: Template,
    pub(super) readings: Vec<Reading>,
    /// The weights of every part's variables in turn, over positions in `readings`.
    pub(super) choices: Vec<(Weights<usize>, Span)>,
    /// The graph's number for each of `choices`.
    pub variables: Vec<u32>,
    parts: Vec<Part>,
    /// The value of each query that needs no circuit.
    certain: Vec<Wide>,
    is_refuted: bool,
}

impl Plan {
    /// `method` turns each independent part's formula into what evaluates it.
    pub(super) fn new(
        runtime: &Runtime,
        store: &Store,
        graph: &Graph,
        [evidence, queries]: [&[Truth]; 2],
        shared: Option<&mut Shared>,
        mut method: impl FnMut(Formula) -> Result<Method>,
    ) -> Result<Plan> {
        let (mut variables, mut all) = (Vec::new(), Vec::with_capacity(1));
        for part in parts(graph, evidence, queries) {
            let span = part
                .variables
                .first()
                .map(|&variable| runtime.database.choices[graph.variables[variable as usize].rule as usize].span);
            let weights = part.formula.sizes.iter().sum::<u32>() as usize;
            let method = method(part.formula).at(span.unwrap_or_default())?;
            all.push(Part { method, variables: part.variables.len(), weights, queries: part.queries });
            variables.extend(part.variables);
        }
        let certain = queries.iter().map(|&query| if query == Truth::TRUE { Wide::ONE } else { Wide::ZERO }).collect();
        Ok(Plan {
            parts: all,
            certain,
            is_refuted: evidence.contains(&Truth::FALSE),
            ..Plan::of_weights(runtime, store, graph, variables, shared)?
        })
    }

    /// A plan for only the probabilities of some variables.
    pub fn of_weights(
        runtime: &Runtime,
        store: &Store,
        graph: &Graph,
        variables: Vec<u32>,
        shared: Option<&mut Shared>,
    ) -> Result<Plan> {
        let mut plan = Plan { variables, ..Plan::default() };
        let mut lower = |tensors: &mut TensorGraph, known: &mut Known| {
            plan.add_choices(runtime, graph, Lowering::new(store, runtime.learners, tensors, known))
        };
        let tensors = if let Some((tensors, known)) = shared {
            tensors.grow(|tensors| lower(tensors, known))?;
            tensors.template(plan.roots())
        } else {
            let mut tensors = TensorGraph::default();
            lower(&mut tensors, &mut Known::default())?;
            Template::alone(tensors)
        };
        Ok(Plan { tensors, ..plan })
    }

    fn add_choices(&mut self, runtime: &Runtime, graph: &Graph, mut lowering: Lowering) -> Result<()> {
        self.choices.reserve_exact(self.variables.len());
        self.readings.reserve_exact(self.variables.len());
        for variable in self.variables.iter().map(|&variable| &graph.variables[variable as usize]) {
            let span = runtime.database.choices[variable.rule as usize].span;
            lowering.span = Some(span);
            let is_neural = matches!(variable.weights, Weights::Softmax { .. } | Weights::Sigmoid { .. });
            let weights = variable.weights.map(|tensor, width| {
                let node = lowering.output(tensor)?;
                let model = lowering.graph.source(node).filter(|_| is_neural).and_then(|source| source.0.model());
                self.readings.push(Reading { node, width, model, span });
                Ok(self.readings.len() - 1)
            });
            self.choices.push((weights.at(span)?, span));
        }
        Ok(())
    }

    fn roots(&self) -> Vec<NodeId> {
        self.readings.iter().map(|reading| reading.node).collect()
    }

    /// Whether the evidence holds, if that needs no weight.
    pub fn certainty(&self) -> Option<bool> {
        (self.is_refuted || self.parts.is_empty()).then_some(!self.is_refuted)
    }

    pub fn tensor_nodes(&self) -> usize {
        self.tensors.size()
    }

    pub fn has_networks(&self) -> bool {
        self.choices.iter().any(|(weights, _)| matches!(weights, Weights::Softmax { .. } | Weights::Sigmoid { .. }))
    }

    /// The model of its one uncertain choice, if it has no other.
    pub fn only_model(&self) -> Option<Symbol> {
        self.readings.first().filter(|_| self.choices.len() == 1)?.model
    }

    /// The first thing that its tensors read that can learn.
    pub fn first_source(&self) -> Option<SourceRef> {
        self.tensors.first_source(self.roots())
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
        self.slopes(&probabilities).0.is_zero()
    }

    pub fn size(&self) -> usize {
        self.circuits().map(|(circuit, ..)| circuit.size()).sum()
    }

    /// The probability of every value of every variable.
    pub(super) fn probabilities(&self, numbers: Numbers) -> Result<Vec<f64>> {
        let mut probabilities = Vec::with_capacity(self.choices.iter().map(|(weights, _)| weights.size()).sum());
        for (weights, span) in &self.choices {
            link::forward(weights, numbers, &mut probabilities).at(*span)?;
        }
        Ok(probabilities)
    }

    /// Each part, with the range of its weights and its variables.
    fn parts(&self) -> impl Iterator<Item = (&Part, Range<usize>, &[u32])> {
        self.parts.iter().scan((0, 0), |(weights, variables), part| {
            (*weights, *variables) = (*weights + part.weights, *variables + part.variables);
            Some((part, *weights - part.weights..*weights, &self.variables[*variables - part.variables..*variables]))
        })
    }

    /// Like `parts`, for a plan that is exact.
    pub fn circuits(&self) -> impl Iterator<Item = (&Circuit, Range<usize>, &[u32])> {
        self.parts().filter_map(|(part, range, variables)| {
            if let Method::Circuit(circuit) = &part.method { Some((&**circuit, range, variables)) } else { None }
        })
    }

    /// The positions of each part's queries.
    pub fn queries(&self) -> impl Iterator<Item = &[usize]> {
        self.parts.iter().map(|part| &part.queries[..])
    }

    fn start(&self) -> Wide {
        if self.is_refuted { Wide::ZERO } else { Wide::ONE }
    }

    pub(super) fn posterior(&self, probabilities: &[f64]) -> Result<Posterior> {
        let mut posterior = Posterior { evidence: self.start(), queries: self.certain.clone(), errors: Vec::new() };
        for (part, range, _) in self.parts() {
            let evidence = match &part.method {
                Method::Circuit(circuit) => {
                    let (evidence, joint) = circuit.joint(&probabilities[range]);
                    part.queries
                        .iter()
                        .zip(joint)
                        .for_each(|(&at, joint)| posterior.queries[at] = joint.over(evidence));
                    evidence
                }
                Method::Rules(rules) => {
                    let (evidence, degrees) = rules.values(&probabilities[range])?;
                    part.queries.iter().zip(degrees).for_each(|(&at, degree)| posterior.queries[at] = Wide::of(degree));
                    Wide::of(evidence)
                }
                Method::Sampler(sampler) => {
                    let (evidence, estimates) = sampler.estimate(&probabilities[range])?;
                    posterior.errors.resize(self.certain.len(), 0.);
                    part.queries
                        .iter()
                        .zip(estimates)
                        .for_each(|(&at, estimate)| (posterior.queries[at], posterior.errors[at]) = estimate);
                    evidence
                }
            };
            posterior.evidence = posterior.evidence.times(evidence);
        }
        Ok(posterior)
    }

    /// The probability of the evidence, and the derivative of its logarithm by each of `probabilities`.
    pub fn slopes(&self, probabilities: &[f64]) -> (Wide, Vec<f64>) {
        let mut slopes = vec![0.; probabilities.len()];
        let evidence = self
            .circuits()
            .map(|(circuit, range, _)| circuit.gradient(&probabilities[range.clone()], &mut slopes[range]));
        (evidence.fold(self.start(), Wide::times), slopes)
    }

    /// Like `slopes`, under any semantics that has a gradient.
    pub(super) fn gradient(&self, probabilities: &[f64]) -> Result<(Wide, Vec<f64>)> {
        let (mut evidence, mut slopes) = self.slopes(probabilities);
        for (part, range, _) in self.parts() {
            if let Method::Rules(rules) = &part.method {
                evidence = evidence.times(Wide::of(rules.gradient(&probabilities[range.clone()], &mut slopes[range])?));
            }
        }
        Ok((evidence, slopes))
    }
}
