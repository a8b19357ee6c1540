//! The loss of each example and of the advice on it, as terms over the probabilities of goals.

use super::advice::AdviceTerm;
use super::direct::{Direct, Directs};
use super::examples::Example;
use super::situation::Situation;
use crate::diagnostic::{At, Fault, Result, fault};
use crate::infer::{Batch, Instance, Planner};
use crate::program::{Loss, Semantics};
use crate::syntax::show;
use crate::tensor::{Merged, Mode};
use crate::term::Term;
use candle_core::Tensor;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// The examples whose tensors a network is run on together, when grounding prunes by it.
const LOOK_AHEAD: usize = 64;

/// A loss as a function of one goal's probability, or of a predicted number.
#[derive(Clone, Copy)]
pub(super) enum Penalty {
    /// `scale * ln(reference / p)`
    Surprise { scale: f64, log_reference: f64 },
    /// `scale * (p - target)^2`
    Squared { scale: f64, target: f64 },
    /// `scale * (number - target)^2 / 2`
    Error { scale: f64, target: f64 },
}

impl Penalty {
    fn needs_proof(self) -> bool {
        !matches!(self, Penalty::Squared { target: 0., .. })
    }

    fn scale(self) -> f64 {
        let (Penalty::Surprise { scale, .. } | Penalty::Squared { scale, .. } | Penalty::Error { scale, .. }) = self;
        scale
    }

    /// The loss, and its derivative by the logarithm of the probability or, at zero, by the probability.
    pub(super) fn at(self, log: f64) -> (f64, f64) {
        match self {
            Penalty::Surprise { scale, log_reference } => (scale * (log_reference - log), -scale),
            Penalty::Squared { scale, target } => (
                scale * (log.exp() - target).powi(2),
                2. * scale * (log.exp() - target) * if log.is_finite() { log.exp() } else { 1. },
            ),
            Penalty::Error { scale, target } => (scale * (log - target).powi(2) / 2., scale * (log - target)),
        }
    }
}

enum Reading {
    Planned(Box<(Term, Instance)>),
    Direct(Direct),
}

struct Part {
    reading: Reading,
    penalty: Penalty,
}

#[derive(Default)]
pub struct ExampleLoss {
    /// The examples that can be trained on, each with the parts of its loss.
    items: Vec<(Example, SmallVec<[Part; 1]>)>,
    directs: Directs,
    /// Whether any part is not direct.
    pub has_plans: bool,
    /// The tensor operations of all the plans.
    pub nodes: usize,
    /// The tensor graph of all the examples in order, unless some are grounded anew for each step.
    whole: Option<Merged>,
    skips_unprovable: bool,
    /// How often one was left out for having no proof.
    pub skipped: usize,
}

/// Each with whether it is of the example's negation, which has its own circuit, since 1 - p loses all its digits as p
/// nears 1.
pub(super) fn penalties(example: &Example, number: Option<f64>) -> impl Iterator<Item = (bool, Penalty)> {
    let Example { target, weight: scale, .. } = *example;
    let surprise =
        |share: f64, log_reference| (share > 0.).then_some(Penalty::Surprise { scale: scale * share, log_reference });
    let both = match (number, example.loss) {
        (Some(number), _) => [Some(Penalty::Error { scale: scale * target, target: number }), None],
        (_, Loss::SquaredError) => [Some(Penalty::Squared { scale, target }), None],
        (_, Loss::Divergence) => [surprise(target, target.ln()), None],
        (_, Loss::CrossEntropy | Loss::Multilabel) => [surprise(target, 0.), surprise(1. - target, 0.)],
    };
    [false, true].into_iter().zip(both).filter_map(|(is_negated, penalty)| Some((is_negated, penalty?)))
}

/// Adds, with the target 0, every answer of a multi-label case that is not one of its examples.
pub fn add_negatives(planner: &mut Planner, examples: &mut Vec<Example>) -> Result<()> {
    let is_multilabel = |example: &&Example| example.loss == Loss::Multilabel;
    let listed: HashSet<Term> = examples.iter().filter(is_multilabel).map(|example| example.atom).collect();
    let (mut cases, mut negatives) = (HashSet::new(), Vec::new());
    for example in examples.iter().filter(is_multilabel).filter(|example| cases.insert((example.group, example.open))) {
        let instance = planner.answers(example.open).at(example.span)?;
        let atoms = instance.answers().iter().map(|&answer| instance.concrete(&mut planner.grounder.store, answer));
        negatives.extend(atoms.filter(|atom| !listed.contains(atom)).map(|atom| Example {
            atom,
            target: 0.,
            ..*example
        }));
    }
    examples.append(&mut negatives);
    Ok(())
}

pub(super) fn unprovable(planner: &Planner, example: &Example, goal: Term) -> Fault {
    let (store, atom) = (&planner.grounder.store, show(&planner.grounder.store, example.atom));
    let message = match store.parts(goal) {
        _ if goal == example.atom => format!("the example {atom} has no proof"),
        Some(("\\+", &[negated])) if negated == example.atom => format!("the negative example {atom} is always true"),
        _ => format!("the advice on {atom} needs {}, which has no proof", show(store, goal)),
    };
    let cause = if let Semantics::TopValues(_) = planner.semantics {
        "keep more values"
    } else {
        "check its label and the rules"
    };
    fault(message, format!("{cause}, or add `unprovable = skip.` to leave such examples out")).at(example.span)
}

/// Grounds again what depends on the weights. Gives the fault for an example that now has no proof.
fn replan(planner: &mut Planner, example: &Example, parts: &mut [Part]) -> Result<Option<Fault>> {
    for Part { reading, penalty } in parts {
        let Reading::Planned(planned) = reading else { continue };
        if planned.1.is_volatile() {
            planned.1 = planner.event(planned.0).at(example.span)?;
            if penalty.needs_proof() && planned.1.plan().is_impossible() {
                return Ok(Some(unprovable(planner, example, planned.0)));
            }
        }
    }
    Ok(None)
}

impl ExampleLoss {
    /// `advice` is in the order of its examples.
    pub fn new(
        planner: &mut Planner,
        situation: &Situation,
        examples: Vec<Example>,
        advice: Vec<AdviceTerm>,
        skips_unprovable: bool,
    ) -> Result<ExampleLoss> {
        let mut loss = ExampleLoss {
            items: Vec::with_capacity(examples.len()),
            whole: Some(Merged::default()),
            skips_unprovable,
            ..Default::default()
        };
        let mut is_impossible = HashMap::new();
        let atoms: Vec<Term> = examples.iter().map(|example| example.atom).collect();
        'examples: for (at, example) in examples.into_iter().enumerate() {
            if at % LOOK_AHEAD == 0 {
                planner.weights_changed();
                planner.expect(atoms[at..].iter().copied().take(LOOK_AHEAD));
                planner.runtime.limits.check_cancelled()?;
            }
            let own = penalties(&example, example.number(situation, &planner.grounder.store)?);
            let advice = advice[advice.partition_point(|term| term.example < at)..].iter();
            let advice = advice
                .take_while(|term| term.example == at)
                .map(|term| (term.goal, (term.is_negated, Penalty::Surprise { scale: term.scale, log_reference: 0. })));
            let mut parts = SmallVec::new();
            for (mut goal, (is_negated, penalty)) in own.map(|own| (example.atom, own)).chain(advice) {
                if let Some(direct) = loss.directs.find(situation, &planner.grounder.store, goal, is_negated)? {
                    parts.push(Part { reading: Reading::Direct(direct), penalty });
                    continue;
                }
                if is_negated {
                    goal = planner.grounder.store.build("\\+", &[goal]);
                }
                let instance = planner.event(goal).at(example.span)?;
                let is_wanted = penalty.needs_proof() && !instance.is_volatile();
                // The instance is kept beside the answer, so that no other plan can come to have its address.
                let known = is_impossible.entry(std::ptr::from_ref(instance.plan()).addr());
                if is_wanted && known.or_insert_with(|| (instance.plan().is_impossible(), instance.clone())).0 {
                    loss.skipped += 1;
                    if skips_unprovable {
                        continue 'examples;
                    }
                    return Err(unprovable(planner, &example, goal));
                }
                loss.whole.take_if(|_| instance.is_volatile());
                (loss.has_plans, loss.nodes) = (true, loss.nodes + instance.plan().tensor_nodes());
                parts.push(Part { reading: Reading::Planned(Box::new((goal, instance))), penalty });
            }
            loss.items.push((example, parts));
        }
        Ok(loss)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    fn direct_parts(&self, item: usize) -> impl Iterator<Item = (Direct, Penalty)> + Clone {
        let direct =
            |part: &Part| if let Reading::Direct(direct) = part.reading { Some((direct, part.penalty)) } else { None };
        self.items[item].1.iter().filter_map(direct)
    }

    /// For each case of a learner, how many examples read it directly, and the weight of those terms.
    pub fn weights(&self, learner: usize) -> Vec<[f64; 2]> {
        let mut weights = Vec::new();
        for item in 0..self.len() {
            for (at, (direct, penalty)) in
                self.direct_parts(item).enumerate().filter(|each| each.1.0.learner as usize == learner)
            {
                weights.resize(weights.len().max(direct.case as usize + 1), [0.; 2]);
                let [count, mass] = &mut weights[direct.case as usize];
                (*count, *mass) = ((*count + f64::from(at == 0)).max(f64::MIN_POSITIVE), *mass + penalty.scale());
            }
        }
        weights.into_iter().map(|[count, mass]: [f64; 2]| [count.ceil(), mass]).collect()
    }

    /// The summed loss of some examples, divided by `count`, as a number and as nodes on the tape.
    pub fn loss(
        &mut self,
        planner: &mut Planner,
        chosen: &[usize],
        count: usize,
        mode: Mode,
    ) -> Result<(f64, Vec<Tensor>)> {
        let shared = |penalty: Penalty, log| {
            let (loss, slope) = penalty.at(log);
            (loss / count as f64, slope / count as f64)
        };
        let (mut provable, mut tapes) = (chosen.to_vec(), Vec::new());
        if self.whole.is_none() {
            planner.weights_changed();
            planner.expect(chosen.iter().map(|&at| self.items[at].0.atom));
            provable.clear();
            for &at in chosen {
                let (example, parts) = &mut self.items[at];
                match replan(planner, example, parts)? {
                    None => provable.push(at),
                    Some(_) if self.skips_unprovable => self.skipped += 1,
                    Some(fault) => return Err(fault),
                }
            }
        }
        let direct =
            self.directs.loss(provable.iter().flat_map(|&at| self.direct_parts(at)), mode, &mut tapes, shared)?;
        if !self.has_plans {
            return Ok((direct, tapes));
        }
        let mut parts = Vec::with_capacity(provable.len());
        for (at, part) in provable.iter().flat_map(|&at| self.items[at].1.iter().map(move |part| (at, part))) {
            if let Reading::Planned(planned) = &part.reading {
                parts.push((at, &**planned, part.penalty));
            }
        }
        let merged = self.whole.as_ref().filter(|_| chosen.iter().copied().eq(0..self.items.len()));
        let batch = Batch::run_again(planner.runtime, parts.iter().map(|own| own.1.1.item()), merged, mode)?;
        let (losses, total) = batch.loss(|item, log| shared(parts[item].2, log))?;
        if let Some((&(at, &(goal, _), _), loss)) = parts.iter().zip(&losses).find(|(_, loss)| !loss.is_finite()) {
            let message =
                format!("the loss is {loss}, because {} has probability 0", show(&planner.grounder.store, goal));
            return Err(fault(message, "keep computed probabilities away from 0 and 1, or use `loss = squared_error`")
                .at(self.items[at].0.span));
        }
        tapes.push(total);
        Ok((direct + losses.iter().sum::<f64>(), tapes))
    }
}
