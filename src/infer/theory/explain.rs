//! Each axiom's value, and the instances that do it most harm.

use super::Theory;
use super::lower::Outermost;
use super::run::{Lowered, LoweredAxiom};
use crate::diagnostic::{Result, Span};
use crate::infer::Planner;
use crate::infer::fuzzy::{Algebra, Operation};
use crate::syntax::Writer;
use crate::term::Term;

/// One row of an axiom's outermost range.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AxiomInstance {
    /// Each of the range's variables, with its value.
    pub bindings: Vec<(String, String)>,
    /// The degree of the quantifier's formula there.
    pub value: f64,
    /// The atoms of that formula that are ground there, with their degrees.
    pub atoms: Vec<(String, f64)>,
}

pub struct AxiomReport {
    pub formula: String,
    pub span: Span,
    pub value: f64,
    pub log_value: f64,
    pub weight: f64,
    pub instances: usize,
    /// The least true first.
    pub worst: Vec<AxiomInstance>,
}

impl Lowered<f64> {
    fn worst(
        &self,
        axiom: &LoweredAxiom,
        Outermost { range, value, .. }: &Outermost,
        count: usize,
        writer: &Writer,
    ) -> Vec<AxiomInstance> {
        let (axes, mut worst) = (range.domain.all_axes(), Vec::<(usize, f64)>::new());
        let Some(body) = value.as_ref().filter(|_| count > 0 && range.domain.len() > 0) else { return Vec::new() };
        self.machine.each(&self.state, body, &axes, |position, value| {
            if worst.len() < count || value < worst[count - 1].1 {
                worst.insert(worst.partition_point(|other| other.1 <= value), (position, value));
                worst.truncate(count);
            }
        });
        let instance = |(position, value): (usize, f64)| {
            let bindings: Vec<Term> = range.scope.bindings(&axes, position).collect();
            let is_bound = |atom| writer.store.slots(atom).into_iter().all(|slot| range.scope.get(slot).is_some());
            let shown = axiom
                .atoms
                .iter()
                .filter(|(atom, own)| is_bound(*atom) && own.axes().iter().all(|axis| axes.contains(axis)));
            let named = range.scope.columns().filter(|(slot, _)| !writer.names[*slot].text().starts_with('_'));
            AxiomInstance {
                bindings: named
                    .map(|(slot, _)| (writer.names[slot].to_string(), writer.text(bindings[slot])))
                    .collect(),
                value,
                atoms: shown
                    .map(|(atom, own)| {
                        (writer.instance(*atom, &bindings), self.machine.at(&self.state, own, &axes, position))
                    })
                    .collect(),
            }
        };
        worst.into_iter().map(instance).collect()
    }
}

impl Theory<'_, f64> {
    /// The degree of every instance of the first axiom.
    pub fn degrees(&mut self, planner: &mut Planner) -> Result<Vec<f64>> {
        self.explain(planner, 1, 1)?;
        let all = |Lowered { machine, state, axioms, .. }: &Lowered<f64>| {
            let Outermost { range, value, .. } = axioms.first()?.outermost.as_ref()?;
            Some(machine.all(state, value.as_ref()?, &range.domain.all_axes()))
        };
        Ok(self.lowered.as_ref().and_then(all).unwrap_or_default())
    }

    /// The satisfaction, and a report on each axiom with up to `count` instances.
    pub fn explain(
        &mut self,
        planner: &mut Planner,
        epoch: usize,
        count: usize,
    ) -> Result<(super::Measure, Vec<AxiomReport>)> {
        (self.explains, self.lowered) = (count > 0, None);
        let measure = self.measure(planner, epoch, None, planner.runtime.testing(), 1.)?;
        let (operators, mut reports) = (planner.runtime.operators.with_connectives(), Vec::new());
        for (lowered, (axiom, own)) in self
            .lowered
            .iter()
            .flat_map(|lowered| std::iter::repeat(lowered).zip(self.axioms.all.iter().zip(&lowered.axioms)))
        {
            let writer = Writer { names: &axiom.names, ..Writer::quoted(&planner.grounder.store, &operators) };
            reports.push(AxiomReport {
                formula: writer.text(axiom.formula),
                span: axiom.span,
                value: lowered.machine.at(&lowered.state, &own.value, &[], 0).clamp(0., 1.),
                log_value: lowered.machine.at(&lowered.state, &own.value.through(Operation::Log), &[], 0).min(0.),
                weight: own.weight,
                instances: own.instances,
                worst: own
                    .outermost
                    .as_ref()
                    .map_or(Vec::new(), |outermost| lowered.worst(own, outermost, count, &writer)),
            });
        }
        Ok((measure, reports))
    }
}
