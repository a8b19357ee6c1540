//! The value of each answer to some goals, given the evidence.

use super::Goal;
use super::evidence::{conditioned, observations, truths};
use crate::diagnostic::{At, Result, fault};
use crate::ground::{Answers, Oracle, Truth};
use crate::infer::{Needed, Planner, Wide};
use crate::program::Module;
use crate::syntax::{Writer, show};
use crate::term::{Handle, Number, Term};
use hashbrown::{HashMap, HashSet};

/// The most atoms, numbers and compounds in the answers to one goal.
const MOST_PARTS: usize = 1 << 28;

/// One answer to a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// As Prolog's `writeq` writes it.
    pub atom: String,
    /// Its probability given the evidence, or its value under another semantics.
    pub value: f64,
    /// The natural logarithm of the value. It stays right where the value underflows.
    pub log_value: f64,
    /// The standard error of a value that was estimated by sampling.
    pub standard_error: Option<f64>,
}

impl Answer {
    /// Rounding may have carried the value just past 1.
    pub(super) fn new(atom: String, value: Wide, standard_error: Option<f64>) -> Answer {
        Answer { atom, value: value.to_f64().min(1.), log_value: value.ln().min(0.), standard_error }
    }

    pub(crate) fn certain(atom: String, holds: bool) -> Answer {
        Answer { atom, value: f64::from(holds), log_value: f64::from(holds).ln(), standard_error: None }
    }
}

pub struct Marginals {
    pub answers: Vec<Answer>,
    pub log_evidence: f64,
    /// The goals that have more answers, all less likely than those given.
    pub cut_short: Vec<Goal>,
}

/// Puts its numbers for each computed tensor, and refuses terms that share so much that their text has no end.
fn make_printable(planner: &mut Planner, answers: &mut Answers) -> Result<()> {
    let (store, mut tensors, mut parts) = (&mut planner.grounder.store, Vec::new(), 0);
    for &binding in answers.iter().flat_map(|(bindings, _)| bindings).filter(|binding| binding.as_int().is_none()) {
        store.walk(binding, |part| {
            tensors.extend(matches!(part.as_tensor(), Some(Handle::Lazy(_))).then_some(part));
            parts += 1;
            parts <= MOST_PARTS
        });
    }
    if parts > MOST_PARTS {
        return Err(fault(
            format!("the answers have more than {MOST_PARTS} parts to write"),
            "ask for a summary of them",
        ));
    }
    if tensors.is_empty() {
        return Ok(());
    }
    let mut written = HashMap::new();
    for (&tensor, values) in tensors.iter().zip(planner.runtime.values(store, &tensors)?) {
        let shortest = |value: &f32| {
            Number::parse(&format!("{value:?}"))
                .map_or_else(|| Term::named(&value.to_string()), |number| store.number(&number))
        };
        let numbers: Vec<Term> = values.iter().map(shortest).collect();
        let inner = if let [scalar] = numbers[..] { scalar } else { store.list(&numbers) };
        written.insert(tensor, store.build("tensor", &[inner]));
    }
    answers
        .bindings_mut()
        .iter_mut()
        .for_each(|binding| *binding = store.rewrite(*binding, &mut |_, part| written.get(&part).copied()));
    Ok(())
}

/// A goal's answers, of which one with variables left in it must be certain.
pub fn solve(planner: &mut Planner, (goal, span): Goal) -> Result<Answers> {
    let mut answers = planner.solve(goal, Needed::All).at(span)?;
    make_printable(planner, &mut answers).at(span)?;
    check_ground(planner, goal, &answers).at(span).map(|()| answers)
}

pub fn check_ground(planner: &mut Planner, goal: Term, answers: &Answers) -> Result<()> {
    // A goal such as `\+ p(_)` or `forall(...)` has variables of its own, which no answer binds.
    let (store, database) = (&mut planner.grounder.store, planner.runtime.database);
    let called = store.callable(goal).and_then(|(name, args)| database.find(Module::USER, name, args.len()));
    if called.is_none_or(|id| database.predicate(id).module.is_library) {
        return Ok(());
    }
    if let Some((bindings, _)) =
        answers.iter().find(|(bindings, truth)| *truth != Truth::TRUE && !bindings.iter().all(|term| term.is_ground()))
    {
        let answer = store.substitute(goal, bindings);
        let message =
            format!("the uncertain answer {} is not ground, so it has no one probability", show(store, answer));
        return Err(fault(message, "bind its variables in the query, or in the clause that gives it"));
    }
    Ok(())
}

/// The text and the truth of each distinct answer. A ground goal without one is listed as false.
pub fn atoms(planner: &mut Planner, goals: &[Goal]) -> Result<(Vec<String>, Vec<Truth>)> {
    let (mut atoms, mut seen) = (Vec::new(), HashSet::new());
    for &goal in goals {
        let (answers, writer) =
            (solve(planner, goal)?, Writer::quoted(&planner.grounder.store, planner.runtime.operators));
        atoms.extend(answers.iter().map(|(bindings, truth)| (writer.instance(goal.0, bindings), truth)));
        atoms.extend((answers.len() == 0 && goal.0.is_ground()).then(|| (writer.text(goal.0), Truth::FALSE)));
    }
    Ok(atoms.into_iter().filter(|(atom, _)| seen.insert(atom.clone())).unzip())
}

pub fn marginals(planner: &mut Planner, goals: &[Goal]) -> Result<Marginals> {
    let observations = observations(&mut planner.grounder)?;
    let found = goals.iter().map(|&goal| solve(planner, goal)).collect::<Result<Vec<_>>>()?;
    let uncertain: Vec<Truth> =
        found.iter().flat_map(|answers| &answers.truths).copied().filter(|&truth| truth != Truth::TRUE).collect();
    let plan = planner.plan(&truths(&observations), &uncertain)?;
    let posterior = conditioned(planner, &plan, &observations)?;
    let writer = Writer::quoted(&planner.grounder.store, planner.runtime.operators);
    let mut values =
        posterior.queries.iter().enumerate().map(|(at, &value)| (value, posterior.errors.get(at).copied()));
    let mut answers = Vec::with_capacity(found.iter().map(Answers::len).sum());
    for (&(goal, _), own) in goals.iter().zip(&found) {
        let (before, text) = (answers.len(), writer.instances(goal));
        for (bindings, truth) in own.iter() {
            let atom = text(bindings);
            match if truth == Truth::TRUE { None } else { values.next() } {
                Some((value, None)) if value.is_zero() => {}
                Some((value, standard_error)) => answers.push(Answer::new(atom, value, standard_error)),
                None => answers.push(Answer::certain(atom, true)),
            }
        }
        answers.extend((answers.len() == before).then(|| Answer::certain(writer.text(goal), false)));
    }
    if goals.len() > 1 {
        let mut seen = HashSet::new();
        let mut is_first = answers.iter().map(|answer| seen.insert(&answer.atom[..])).collect::<Vec<_>>().into_iter();
        drop(seen);
        answers.retain(|_| is_first.next() == Some(true));
    }
    let cut_short = goals
        .iter()
        .zip(&found)
        .filter(|(_, answers)| answers.dropped.is_some() && answers.width() > 0)
        .map(|(&goal, _)| goal)
        .collect();
    Ok(Marginals { answers, log_evidence: posterior.evidence.ln().min(0.), cut_short })
}
