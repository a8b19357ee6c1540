//! A theory's satisfaction, its loss, and their gradient.

use super::events::Events;
use super::lower::{Lowering, Outermost};
use super::neural::{Blocks, Outputs};
use super::range::{Slice, Solved};
use super::{Axiom, Axioms};
use crate::diagnostic::{At, Result, fault};
use crate::infer::Planner;
use crate::infer::fuzzy::{Algebra, Degree, Domain, Fold, Machine, Operand, Operation, State, Table, Value};
use crate::program::{Aggregator, Declarations, aggregator, scheduled};
use crate::tensor::Mode;
use crate::term::Term;
use candle_core::Tensor;
use std::time::Instant;

pub struct Theory<'a, T> {
    declarations: &'a Declarations,
    pub(super) axioms: Axioms,
    /// A goal that atoms are conditioned on, with the logarithm of its probability.
    pub evidence: Option<(Term, f64)>,
    /// Whether to keep what an explanation needs.
    pub(super) explains: bool,
    solved: Solved,
    pub(super) lowered: Option<Lowered<T>>,
}

/// All of a theory that may change with the epoch.
#[derive(PartialEq)]
struct Schedule {
    aggregators: [Aggregator; 3],
    weights: Vec<f64>,
}

pub(super) struct LoweredAxiom {
    pub value: Value,
    pub weight: f64,
    pub instances: usize,
    /// Kept only for an explanation, as are the atoms.
    pub outermost: Option<Outermost>,
    pub atoms: Vec<(Term, Value)>,
}

pub(super) struct Lowered<T> {
    pub machine: Machine,
    pub state: State<T>,
    pub axioms: Vec<LoweredAxiom>,
    networks: Vec<Outputs>,
    events: Events,
    satisfaction: Value,
    loss: Table,
    /// The most rows of any range that a slice would be taken of.
    longest: usize,
    schedule: Schedule,
    named: Vec<(Term, Aggregator)>,
    epoch: usize,
    slice: Option<Slice>,
    is_volatile: bool,
}

pub struct Measure {
    pub satisfaction: f64,
    /// Its natural logarithm, which stays right where it underflows.
    pub log_satisfaction: f64,
    pub loss: f64,
    /// In training, the nodes on the tape that have the loss's gradient.
    pub tapes: Vec<Tensor>,
}

impl<'a, T: Degree> Theory<'a, T> {
    pub fn new(declarations: &'a Declarations, axioms: Axioms) -> Self {
        Theory { declarations, axioms, evidence: None, explains: false, solved: Solved::default(), lowered: None }
    }

    pub fn len(&self) -> usize {
        self.axioms.all.len()
    }

    /// How many steps it takes to go once through its longest range, so many rows at a time.
    pub fn steps(&mut self, planner: &mut Planner, rows: Option<usize>) -> Result<usize> {
        let slice = rows.map(|rows| Slice { rows, step: 0, shuffle: None });
        let longest = self.lowered(planner, 1, slice)?.longest;
        Ok(rows.map_or(1, |rows| longest.div_ceil(rows).max(1)))
    }

    fn schedule(&self, planner: &mut Planner, epoch: usize) -> Result<Schedule> {
        let store = &mut planner.grounder.store;
        let aggregators = self.axioms.interpretation.aggregators(&self.declarations.quantifiers, store, epoch)?;
        let weight = |axiom: &Axiom| match scheduled(store, axiom.weight, epoch).at(axiom.span)? {
            weight if weight >= 0. && weight.is_finite() => Ok(weight),
            weight => Err(fault(format!("this axiom has the weight {weight}"), "it must be 0 or more").at(axiom.span)),
        };
        Ok(Schedule { aggregators, weights: self.axioms.all.iter().map(weight).collect::<Result<_>>()? })
    }

    /// Lowers again only if the slice, the schedule or a weight that grounding read has changed.
    fn lowered(&mut self, planner: &mut Planner, epoch: usize, slice: Option<Slice>) -> Result<&mut Lowered<T>> {
        let mut kept = self.lowered.take();
        if kept.take_if(|kept| kept.is_volatile).is_some() {
            self.solved = Solved::default();
        }
        kept.take_if(|kept| {
            let taken = |slice: Option<Slice>| slice.filter(|slice| slice.rows < kept.longest);
            taken(kept.slice) != taken(slice)
        });
        if let Some(old) = kept.as_mut().filter(|kept| kept.epoch != epoch) {
            let (schedule, store) = (self.schedule(planner, epoch)?, &mut planner.grounder.store);
            let mut is_same = |(name, was): &(Term, Aggregator)| {
                aggregator(&self.declarations.quantifiers, store, *name, epoch).is_ok_and(|now| now == *was)
            };
            old.epoch = epoch;
            kept.take_if(|old| old.schedule != schedule || !old.named.iter().all(&mut is_same));
        }
        let lowered = kept.map_or_else(|| self.lower(planner, epoch, slice), Ok)?;
        Ok(self.lowered.insert(lowered))
    }

    fn lower(&mut self, planner: &mut Planner, epoch: usize, slice: Option<Slice>) -> Result<Lowered<T>> {
        planner.weights_changed();
        let (schedule, runtime, meaning) =
            (self.schedule(planner, epoch)?, planner.runtime, self.axioms.interpretation);
        let [forall, exists, of_axioms] = schedule.aggregators.clone();
        let mut lowering = Lowering {
            planner,
            vocabulary: self.declarations.vocabulary(runtime.database),
            solved: &mut self.solved,
            connectives: meaning.connectives,
            aggregators: [forall, exists],
            epoch,
            names: &[],
            machine: Machine::default(),
            blocks: Blocks::default(),
            events: Events::given(self.evidence),
            atoms: Vec::new(),
            named: Vec::new(),
            is_volatile: false,
            reserved: 0,
            start: Instant::now(),
        };
        lowering.machine.contracts = runtime.kernels.fuses_the_rest();
        let (mut axioms, mut terms, mut truths, mut longest) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (axiom, &weight) in self.axioms.all.iter().zip(&schedule.weights) {
            lowering.names = &axiom.names;
            let (value, mut outermost) = lowering.axiom(axiom.formula, slice).at(axiom.span)?;
            longest =
                longest.max(outermost.as_ref().filter(|each| each.is_universal).map_or(0, |each| each.range.longest));
            terms.push(match outermost.as_ref().filter(|_| meaning.counts_instances) {
                // One event for many rows counts as that many, each with an equal share of its logarithm.
                Some(Outermost { range, value: None, .. }) => {
                    let share = value.through(Operation::Log).affine((range.domain.len().max(1) as f64).recip(), 0.);
                    (share.through(Operation::Exp), weight * range.instances as f64)
                }
                Some(Outermost { range, .. }) => (value.clone(), weight * range.instances as f64),
                None => (value.clone(), weight),
            });
            for (_, atom) in lowering.atoms.iter().filter(|_| meaning.truth_penalty > 0.) {
                truths.push(lowering.machine.fold(
                    atom,
                    &Domain { ragged: None, axes: atom.axes().to_vec() },
                    Fold::Sum,
                ));
            }
            let instances = outermost.as_ref().map_or(1, |outermost| outermost.range.instances);
            outermost.take_if(|_| !self.explains);
            if let Some(Outermost { range, body, value: value @ None, .. }) =
                outermost.as_mut().filter(|each| each.range.domain.len() > 0)
            {
                *value = Some(lowering.formula(*body, &range.scope).at(axiom.span)?);
            }
            let atoms = lowering.atoms.drain(..).filter(|_| self.explains).collect();
            axioms.push(LoweredAxiom { value, weight, instances, outermost, atoms });
        }
        let satisfaction = Machine::satisfaction(&of_axioms, lowering.logic(), &terms);
        let misfit = if meaning.is_likelihood {
            satisfaction.through(Operation::Log).affine(-1., 0.)
        } else {
            satisfaction.complement()
        };
        let penalty =
            Value::joined(Operation::Sum, &truths).unwrap_or(Value::constant(0.)).affine(meaning.truth_penalty, 0.);
        let Lowering { mut machine, blocks, events, named, is_volatile, planner, .. } = lowering;
        let (loss, networks) = (
            machine.tabulate(&misfit.with(Operation::Sum, &penalty), &[]),
            blocks.finish(runtime, &planner.grounder.store)?,
        );
        let state = machine.state();
        Ok(Lowered {
            machine,
            state,
            axioms,
            networks,
            events,
            satisfaction,
            loss,
            longest,
            schedule,
            named,
            epoch,
            slice,
            is_volatile,
        })
    }

    /// In training, the gradient is that of the loss times `scale`.
    pub fn measure(
        &mut self,
        planner: &mut Planner,
        epoch: usize,
        slice: Option<Slice>,
        mode: Mode,
        scale: f64,
    ) -> Result<Measure> {
        let runtime = planner.runtime;
        let Lowered { machine, state, networks, events, satisfaction, loss, .. } =
            self.lowered(planner, epoch, slice)?;
        let run = |(at, network): (usize, &Outputs)| network.forward(runtime, mode.numbered(at + 1), state);
        let runs = networks.iter().enumerate().map(run).collect::<Result<Vec<_>>>()?;
        let grounded = events.forward(runtime, mode.numbered(0), state)?;
        machine.forward(state);
        let [satisfaction, log, value] =
            [satisfaction.clone(), satisfaction.through(Operation::Log), Operand::dense(*loss, &[]).into()]
                .map(|value| machine.at(state, &value, &[], 0));
        let mut measure = Measure {
            satisfaction: satisfaction.clamp(0., 1.),
            log_satisfaction: log.min(0.),
            loss: value,
            tapes: Vec::new(),
        };
        if mode.training.is_none() {
            return Ok(measure);
        }
        if !value.is_finite() {
            return Err(self.infinite_loss());
        }
        machine.backward(state, *loss, scale);
        for (network, run) in networks.iter().zip(runs) {
            measure.tapes.extend(network.backward(run, state)?);
        }
        measure.tapes.extend(grounded.map(|run| events.backward(run, state)).transpose()?);
        Ok(measure)
    }

    fn infinite_loss(&self) -> crate::diagnostic::Fault {
        let is_false = |Lowered { machine, state, axioms, .. }: &Lowered<T>| {
            axioms.iter().position(|axiom| !machine.at(state, &axiom.value.through(Operation::Log), &[], 0).is_finite())
        };
        let at = self.lowered.as_ref().and_then(is_false).unwrap_or(0);
        let hint = "check that it can hold; a fuzzy theory stays finite with `stable = true` or `loss = satisfaction`";
        fault("this axiom has the value 0, so the loss is infinite", hint).at(self.axioms.all[at].span)
    }
}
