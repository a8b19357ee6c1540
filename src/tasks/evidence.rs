//! What a program states for the tasks to read: its queries, its evidence and its utilities.

use crate::diagnostic::{At, Fault, Result, Span, fault};
use crate::ground::{Grounder, Truth};
use crate::infer::{Plan, Planner, Posterior};
use crate::program::{Database, Module, Semantics};
use crate::syntax::show;
use crate::term::{Symbol, Term};

/// What is known to hold or not to hold.
#[derive(Clone)]
pub struct Observation {
    pub atom: Term,
    pub is_true: bool,
    pub truth: Truth,
    pub span: Span,
}

fn place_of(database: &Database, name: &str, arity: usize) -> Option<Span> {
    database.predicate(database.find(Module::USER, Symbol::new(name), arity)?).span
}

pub fn evidence_place(database: &Database) -> Option<Span> {
    place_of(database, "evidence", 1).or_else(|| place_of(database, "evidence", 2))
}

/// The arguments of each answer of one of the program's predicates, if it has that predicate.
pub fn stated(grounder: &mut Grounder, name: &str, arity: usize) -> Result<Vec<(Vec<Term>, Span)>> {
    let database = grounder.world.database;
    let Some(id) = database.find(Module::USER, Symbol::new(name), arity) else { return Ok(Vec::new()) };
    let (predicate, goal) =
        (database.predicate(id), grounder.store.build(name, &(0..arity).map(Term::slot).collect::<Vec<_>>()));
    let first = predicate.span.unwrap_or_default();
    let answers = grounder.solve(goal).at(first)?;
    let place = |args: &[Term]| database.statement_span(id, args).unwrap_or(first);
    Ok(answers.iter().map(|(args, _)| (args.to_vec(), place(args))).collect())
}

/// What `evidence(Atom)` or `evidence(Atom, Value)` says. An atom with variables stands for each of its answers.
pub fn observe(grounder: &mut Grounder, args: &[Term], span: Span, observations: &mut Vec<Observation>) -> Result<()> {
    let (mut atom, mut is_true) = match args.get(1).map_or(Some("true"), |value| value.as_text()) {
        Some("none") => return Ok(()),
        Some(value @ ("true" | "false")) => (args[0], value == "true"),
        _ => {
            return Err(fault(
                format!("evidence has the value {}", show(&grounder.store, args[1])),
                "write `true` or `false`",
            )
            .at(span));
        }
    };
    while let Some(("\\+" | "not", &[inner])) = grounder.store.parts(atom) {
        (atom, is_true) = (inner, !is_true);
    }
    let atom = grounder.store.renumber(atom).0;
    let answers = grounder.solve(atom).at(span)?;
    let instances = answers.iter().map(|(bindings, truth)| (grounder.store.substitute(atom, bindings), truth));
    for (atom, truth) in instances.chain((answers.len() == 0).then_some((atom, Truth::FALSE))) {
        observations.push(Observation { atom, is_true, truth: if is_true { truth } else { !truth }, span });
    }
    Ok(())
}

pub fn observations(grounder: &mut Grounder) -> Result<Vec<Observation>> {
    let mut observations = Vec::new();
    for (args, span) in [stated(grounder, "evidence", 1)?, stated(grounder, "evidence", 2)?].concat() {
        observe(grounder, &args, span, &mut observations)?;
    }
    Ok(observations)
}

pub fn truths(observations: &[Observation]) -> Vec<Truth> {
    observations.iter().map(|observation| observation.truth).collect()
}

/// The values of a plan whose evidence is these observations, which must be possible.
pub fn conditioned(planner: &mut Planner, plan: &Plan, observations: &[Observation]) -> Result<Posterior> {
    if let (Semantics::Fuzzy(_), Some(first)) = (planner.semantics, observations.first()) {
        return Err(fault(
            "a degree cannot be conditioned on evidence",
            "state it as a fact, or use the semantics `exact`",
        )
        .at(first.span));
    }
    let posterior = planner.runtime.posterior(plan)?;
    if posterior.evidence.is_zero() { Err(impossible(planner, observations)?) } else { Ok(posterior) }
}

/// Names a set of observations that cannot hold together, none of which could be left out.
pub fn impossible(planner: &mut Planner, observations: &[Observation]) -> Result<Fault> {
    const MOST_NAMED: usize = 12;
    let (all, mut clash, mut end) = (truths(observations), Vec::<usize>::new(), observations.len());
    let mut is_impossible = |clash: &[usize], prefix: usize| -> Result<bool> {
        let evidence: Vec<Truth> = all[..prefix].iter().copied().chain(clash.iter().map(|&at| all[at])).collect();
        let plan = planner.plan(&evidence, &[])?;
        Ok(planner.runtime.posterior(&plan)?.evidence.is_zero())
    };
    // The shortest prefix that completes the clash ends in one of its members.
    while end > 0 && clash.len() < MOST_NAMED && !is_impossible(&clash, 0)? {
        let mut possible = 0;
        while possible + 1 < end {
            let middle = usize::midpoint(possible, end);
            if is_impossible(&clash, middle)? { end = middle } else { possible = middle }
        }
        end -= 1;
        clash.push(end);
    }
    let describe = |&at: &usize| {
        format!("{} is {}", show(&planner.grounder.store, observations[at].atom), observations[at].is_true)
    };
    let mut named: Vec<String> = clash.iter().rev().map(describe).collect();
    named.extend((clash.len() == MOST_NAMED).then(|| "perhaps more".to_string()));
    let message = format!("the evidence is impossible: in no world {}", named.join(" and "));
    Ok(fault(message, "correct an observation, or add a rule or a small probability that explains it")
        .at(observations[clash[0]].span))
}
