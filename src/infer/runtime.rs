//! What inference reads from the rest of a model, and what it answers for the grounder.

use super::compile::Compiler;
use super::lower::lower_alone;
use super::plan::Method;
use super::{Batch, Plan, Posterior};
use crate::diagnostic::{Result, fault};
use crate::ground::{Graph, Oracle, Output, Truth, World};
use crate::limits::Limits;
use crate::program::{Database, Semantics};
use crate::random::Stream;
use crate::syntax::Operators;
use crate::tensor::{Array, Initial, Inputs, Kernels, Link, Mode, SourceRef, with_values};
use crate::term::{Store, Term};

/// Gives inference the things that learn, whose insides it never sees.
pub trait Learners: Sync {
    /// A network's outputs or, given a link, the scores to which that link should be applied.
    fn network(&self, store: &Store, name: Term, link: Option<Link>) -> Result<SourceRef>;

    /// A table with a learnable row for each constant.
    fn table(&self, name: &str, group: &str, shape: &[usize], initial: Initial) -> Result<SourceRef>;
}

#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub database: &'a Database,
    pub operators: &'a Operators,
    pub arrays: &'a [Array],
    pub learners: &'a dyn Learners,
    pub limits: &'a Limits,
    pub kernels: Kernels,
    pub random: Stream,
    pub output: &'a Output,
    /// The semantics asked for from outside, and the program's own.
    pub semantics: [Option<Semantics>; 2],
}

impl Runtime<'_> {
    pub fn world(&self) -> World<'_> {
        World {
            database: self.database,
            operators: self.operators,
            limits: self.limits,
            random: self.random,
            oracle: self,
            output: self.output,
        }
    }

    /// What is asked from outside wins over an action's own semantics, and that over the program's.
    pub fn semantics(&self, own: Option<Semantics>) -> Semantics {
        self.semantics[0].or(own).or(self.semantics[1]).unwrap_or_default()
    }

    /// The mode outside training.
    pub fn testing(&self) -> Mode<'static> {
        Mode { kernels: self.kernels, training: None }
    }

    fn alone<'p>(&self, plan: &'p Plan) -> Result<Batch<'p>> {
        Batch::run(self, std::iter::once((plan, Inputs::default())), self.testing())
    }

    /// The values of a plan that has no placeholders.
    pub fn posterior(&self, plan: &Plan) -> Result<Posterior> {
        Ok(self.alone(plan)?.posteriors()?.remove(0))
    }

    /// The probability of every value of such a plan's variables.
    pub fn weights(&self, plan: &Plan) -> Result<Vec<f64>> {
        Ok(self.alone(plan)?.probabilities()?.remove(0))
    }
}

impl Oracle for Runtime<'_> {
    fn values(&self, store: &Store, tensors: &[Term]) -> Result<Vec<Vec<f32>>> {
        let (graph, nodes) = lower_alone(store, self.learners, tensors.iter().copied(), |own, term| own.output(term))?;
        let (numbers, ranges) = graph.run(self.arrays, self.testing())?.flat(&nodes)?;
        Ok(with_values(&numbers, |all| ranges.into_iter().map(|range| all[range].to_vec()).collect())?)
    }

    fn distributions(&self, store: &Store, graph: &Graph, variables: &[u32]) -> Result<Vec<Vec<f64>>> {
        let mut all = self.weights(&Plan::of_weights(self, store, graph, variables.to_vec(), None)?)?.into_iter();
        Ok(variables
            .iter()
            .map(|&variable| all.by_ref().take(graph.variables[variable as usize].weights.size()).collect())
            .collect())
    }

    fn probabilities(&self, store: &Store, graph: &Graph, goals: &[Truth], evidence: Truth) -> Result<Vec<f64>> {
        let mut compiler = Compiler::default();
        let plan = Plan::new(self, store, graph, [&[evidence], goals], None, |formula| {
            compiler.compile(formula, self.limits).map(Method::Circuit)
        })?;
        let posterior = self.posterior(&plan)?;
        if posterior.evidence.is_zero() {
            return Err(fault("the evidence of this subquery is impossible", "give evidence that holds in some world"));
        }
        Ok(posterior.queries.iter().map(|value| value.to_f64().min(1.)).collect())
    }
}
