//! Grounds and compiles a goal, under the program's evidence, into something that can be evaluated again and again.

use super::evidence::{conditioned, observations, truths};
use super::marginals::check_ground;
use crate::diagnostic::Result;
use crate::infer::{Needed, Plan, Planner};
use crate::term::Term;

pub struct Compiled {
    /// Its queries are the answers. For an event it has none, and the goal is part of its evidence.
    pub plan: Plan,
    /// For each answer, the values of the goal's variables as a list.
    pub answers: Vec<Term>,
    /// That of the program's evidence alone.
    pub log_evidence: f64,
}

pub fn compile(planner: &mut Planner, goal: Term, is_event: bool, is_abstract: bool) -> Result<Compiled> {
    let observed = observations(&mut planner.grounder)?;
    let (mut evidence, mut log_evidence) = (truths(&observed), 0.);
    if !observed.is_empty() {
        let plan = planner.plan(&evidence, &[])?;
        log_evidence = conditioned(planner, &plan, &observed)?.evidence.ln();
    }
    planner.grounder.is_abstract = is_abstract;
    let found = planner.solve(goal, if is_event { Needed::Best } else { Needed::All });
    planner.grounder.is_abstract = false;
    let found = found?;
    if is_event {
        evidence.push(planner.grounder.graph.any(found.truths.iter().map(|&truth| [truth])));
        return Ok(Compiled { plan: planner.plan(&evidence, &[])?, answers: Vec::new(), log_evidence });
    }
    check_ground(planner, goal, &found)?;
    let answers = found.iter().map(|(bindings, _)| planner.grounder.store.list(bindings)).collect();
    Ok(Compiled { plan: planner.plan(&evidence, &found.truths)?, answers, log_evidence })
}
