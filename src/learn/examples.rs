//! Lists the examples and the theories that an action names.

use super::Situation;
use crate::diagnostic::{At, Result, Span, fault};
use crate::ground::Truth;
use crate::infer::Planner;
use crate::infer::fuzzy::Degree;
use crate::infer::theory::{Axioms, Theory};
use crate::program::{Declarations, ExampleBlock, Loss, Prediction, Sets};
use crate::syntax::show;
use crate::term::{Store, Term, arithmetic};

#[derive(Clone, Copy)]
pub struct Example {
    pub atom: Term,
    /// The atom with a variable for each `?`.
    pub open: Term,
    pub target: f64,
    pub weight: f64,
    pub loss: Loss,
    /// The goal in `on`, with its variables bound.
    pub group: Term,
    pub span: Span,
}

impl Example {
    /// Its label, if it is of a learned predicate that predicts a number.
    pub fn number(&self, situation: &Situation, store: &Store) -> Result<Option<f64>> {
        let block = situation.block_of(store, self.atom).map(|at| &situation.networks.program.declarations.learned[at]);
        let Some(Prediction::Number(at)) = block.map(|block| block.prediction) else { return Ok(None) };
        let number = store
            .as_f64(store.args(self.atom)[at])
            .filter(|_| store.args(self.open).get(at).is_some_and(|arg| !arg.is_ground()));
        let number = number.filter(|number| number.abs() < 1e30);
        let message = || format!("the example {} has no number below 1e30 marked `?`", show(store, self.atom));
        number.map(Some).ok_or_else(|| {
            fault(message(), "write it as `price(X, ?Value)`, with a number for the value").at(self.span)
        })
    }
}

/// The theories among the sets, each with its weight.
pub fn theories<'a, T: Degree>(
    planner: &mut Planner,
    declarations: &'a Declarations,
    sets: &Sets,
) -> Result<Vec<(Theory<'a, T>, f64)>> {
    let mut theories = Vec::new();
    for &(goal, weight, span) in &sets.goals {
        if let Some(block) = declarations.theory(&planner.grounder.store, goal) {
            theories
                .push((Theory::new(declarations, Axioms::of(planner, declarations, block, goal).at(span)?), weight));
        }
    }
    Ok(theories)
}

/// One example for each solution of each clause of the sets.
pub fn examples(planner: &mut Planner, blocks: &[ExampleBlock], sets: &Sets) -> Result<Vec<Example>> {
    planner.set_semantics(planner.runtime.semantics(sets.semantics));
    let (grounder, mut examples) = (&mut planner.grounder, Vec::new());
    for &(set, weight, span) in &sets.goals {
        let signature = grounder.store.callable(set).map(|(name, args)| (name, args.len()));
        let Some(block) = blocks.iter().find(|block| Some((block.name, block.arity)) == signature) else { continue };
        let ((goal, variables), set) =
            (grounder.store.extended(set, Some(block.predicate()), 4), grounder.store.renumber(set).0);
        let solutions = grounder.solve_each(goal).at(span)?;
        if solutions.len() == 0 {
            let hint = "check its arguments against the data, and that the bodies of its clauses can hold";
            return Err(fault(format!("`{}` has no examples", show(&grounder.store, set)), hint).at(span));
        }
        for (bindings, truth) in solutions.iter() {
            let [clause, target, atom, open] = bindings[variables..] else { continue };
            let (span, store) = (block.clauses[clause.as_index().unwrap_or_default()], &mut grounder.store);
            let wrong = |problem: &str, hint: &str| {
                Err(fault(format!("the example {} {problem}", show(store, atom)), hint).at(span))
            };
            let target = arithmetic::constant(store, target).at(span)?.to_f64();
            if truth != Truth::TRUE {
                return wrong(
                    "depends on an uncertain goal",
                    "the body of an example must be certain; `subquery/2` reads a probability",
                );
            } else if !atom.is_ground() {
                return wrong(
                    "has an unbound variable",
                    "bind every variable of the head, the ones marked `?` too, in the body",
                );
            } else if !(0. ..=1.).contains(&target) {
                return wrong(&format!("has the target {target}"), "a target is a probability, from 0 to 1");
            }
            let open = if variables == 0 { open } else { store.renumber(open).0 };
            examples.push(Example {
                atom,
                open,
                target,
                weight,
                loss: block.loss,
                group: store.substitute(set, bindings),
                span,
            });
        }
    }
    // What the bodies read from the model has been read, and says nothing of the goals to come.
    grounder.forget();
    Ok(examples)
}
