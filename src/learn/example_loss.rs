//! The loss of each example, as terms over the probabilities of goals.

use super::examples::Example;
use crate::diagnostic::{At, Fault, Result, fault};
use crate::infer::{Batch, Instance, Planner};
use crate::program::{Loss, Semantics};
use crate::syntax::show;
use crate::tensor::Mode;
use crate::term::Term;
use candle_core::Tensor;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// The examples whose tensors a network is run on together, when grounding prunes by it.
const LOOK_AHEAD: usize = 64;

/// A loss as a function of one goal's probability.
#[derive(Clone, Copy)]
enum Penalty {
    /// `scale * ln(reference / p)`
    Surprise { scale: f64, reference: f64 },
    /// `scale * (p - target)^2`
    Squared { scale: f64, target: f64 },
}

impl Penalty {
    fn needs_proof(self) -> bool {
        !matches!(self, Penalty::Squared { target: 0., .. })
    }

    /// The loss, and its derivative by the logarithm of the probability or, at zero, by the probability.
    fn at(self, log: f64) -> (f64, f64) {
        match self {
            Penalty::Surprise { scale, reference } => (scale * (reference.ln() - log), -scale),
            Penalty::Squared { scale, target } => (
                scale * (log.exp() - target).powi(2),
                2. * scale * (log.exp() - target) * if log.is_finite() { log.exp() } else { 1. },
            ),
        }
    }
}

struct Part {
    goal: Term,
    instance: Instance,
    penalty: Penalty,
}

pub struct ExampleLoss {
    /// The examples that can be trained on, each with the parts of its loss.
    items: Vec<(Example, SmallVec<[Part; 1]>)>,
    skips_unprovable: bool,
    /// How often one was left out for having no proof.
    pub skipped: usize,
}

fn penalties(planner: &mut Planner, example: &Example) -> SmallVec<[(Term, Penalty); 2]> {
    let Example { atom, target, weight: scale, .. } = *example;
    let surprise = |share: f64, reference| Penalty::Surprise { scale: scale * share, reference };
    let mut penalties = SmallVec::new();
    match example.loss {
        Loss::SquaredError => penalties.push((atom, Penalty::Squared { scale, target })),
        Loss::Divergence => penalties.extend((target > 0.).then(|| (atom, surprise(target, target)))),
        Loss::CrossEntropy | Loss::Multilabel => {
            penalties.extend((target > 0.).then(|| (atom, surprise(target, 1.))));
            // The negation has its own circuit, since 1 - p loses all its digits as p nears 1.
            penalties.extend(
                (target < 1.).then(|| (planner.grounder.store.build("\\+", &[atom]), surprise(1. - target, 1.))),
            );
        }
    }
    penalties
}

/// Adds, with the target 0, every answer of a multi-label case that is not one of its examples.
fn add_negatives(planner: &mut Planner, examples: &mut Vec<Example>) -> Result<()> {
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

fn unprovable(planner: &Planner, example: &Example, goal: Term) -> Fault {
    let atom = show(&planner.grounder.store, example.atom);
    let message = if goal == example.atom {
        format!("the example {atom} has no proof")
    } else {
        format!("the negative example {atom} is always true")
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
    for part in parts.iter_mut().filter(|part| part.instance.is_volatile()) {
        part.instance = planner.event(part.goal).at(example.span)?;
        if part.penalty.needs_proof() && part.instance.plan().is_impossible() {
            return Ok(Some(unprovable(planner, example, part.goal)));
        }
    }
    Ok(None)
}

impl ExampleLoss {
    pub fn new(planner: &mut Planner, mut examples: Vec<Example>, skips_unprovable: bool) -> Result<ExampleLoss> {
        add_negatives(planner, &mut examples)?;
        let mut loss = ExampleLoss { items: Vec::with_capacity(examples.len()), skips_unprovable, skipped: 0 };
        let mut is_impossible = HashMap::new();
        let atoms: Vec<Term> = examples.iter().map(|example| example.atom).collect();
        'examples: for (at, example) in examples.into_iter().enumerate() {
            if at % LOOK_AHEAD == 0 {
                planner.weights_changed();
                planner.expect(atoms[at..].iter().copied().take(LOOK_AHEAD));
            }
            planner.runtime.limits.check_cancelled()?;
            let mut parts = SmallVec::new();
            for (goal, penalty) in penalties(planner, &example) {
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
                parts.push(Part { goal, instance, penalty });
            }
            loss.items.push((example, parts));
        }
        Ok(loss)
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The mean loss of some examples, as a number and as a node on the tape.
    pub fn loss(&mut self, planner: &mut Planner, chosen: &[usize], mode: Mode) -> Result<(f64, Tensor)> {
        planner.weights_changed();
        planner.expect(chosen.iter().map(|&at| self.items[at].0.atom));
        let mut provable = Vec::with_capacity(chosen.len());
        for &at in chosen {
            let (example, parts) = &mut self.items[at];
            match replan(planner, example, parts)? {
                None => provable.push(at),
                Some(_) if self.skips_unprovable => self.skipped += 1,
                Some(fault) => return Err(fault),
            }
        }
        let with_example = |&at: &usize| self.items[at].1.iter().map(move |part| (at, part));
        let parts: Vec<(usize, &Part)> = provable.iter().flat_map(with_example).collect();
        let batch = Batch::run(planner.runtime, parts.iter().map(|(_, part)| part.instance.item()), mode)?;
        let (losses, total) = batch.loss(|item, log| {
            let (loss, slope) = parts[item].1.penalty.at(log);
            (loss / chosen.len() as f64, slope / chosen.len() as f64)
        })?;
        if let Some((&(at, part), loss)) = parts.iter().zip(&losses).find(|(_, loss)| !loss.is_finite()) {
            let message =
                format!("the loss is {loss}, because {} has probability 0", show(&planner.grounder.store, part.goal));
            return Err(fault(message, "keep computed probabilities away from 0 and 1, or use `loss = squared_error`")
                .at(self.items[at].0.span));
        }
        Ok((losses.iter().sum(), total))
    }
}
