//! Clauses with learnable probabilities, as text.

use crate::diagnostic::{Result, fault};
use crate::ground::{Oracle, Weight, Weights};
use crate::infer::Planner;
use crate::program::{ChoiceRule, Database};
use crate::syntax::{Operators, Writer};
use crate::term::{Store, Term};

/// A weighted clause with these weights, and with `bindings[n]` for its variable `n`.
pub fn clause_text(
    store: &Store,
    operators: &Operators,
    rule: &ChoiceRule,
    weights: &[String],
    bindings: &[Term],
) -> String {
    let writer = Writer { names: &rule.variables, ..Writer::quoted(store, operators) };
    let heads = store.as_list(rule.heads).unwrap_or_default();
    let heads: Vec<String> = heads
        .iter()
        .zip(weights)
        .map(|(&head, weight)| format!("{weight}::{}", writer.instance(head, bindings)))
        .collect();
    let body =
        if rule.body == Term::TRUE { String::new() } else { format!(" :- {}", writer.instance(rule.body, bindings)) };
    format!("{}{body}.", heads.join("; "))
}

/// The text of each clause that has a learnable probability, whatever its variables are called.
pub fn learnable_clauses(database: &Database) -> Vec<String> {
    let (store, writer) = (&*database.store, Writer::quoted(&database.store, Operators::standard()));
    let learnable = database.choices.iter().filter(|rule| rule.learnable_group(store).is_some());
    let text = |rule: &ChoiceRule| {
        let weights: Vec<String> =
            store.as_list(rule.weights).unwrap_or_default().into_iter().map(|weight| writer.text(weight)).collect();
        clause_text(
            store,
            Operators::standard(),
            &ChoiceRule { variables: Box::default(), ..rule.clone() },
            &weights,
            &[],
        )
    };
    learnable.map(text).collect()
}

/// The learnable clauses that the planner has met, with their present probabilities.
pub fn learnt_clauses(planner: &Planner) -> Result<Vec<String>> {
    let (runtime, store, graph) = (planner.runtime, &planner.grounder.store, &planner.grounder.learnable);
    let mut variables: Vec<u32> = (0..graph.variables.len() as u32).collect();
    variables.sort_by_key(|&variable| graph.variables[variable as usize].rule);
    let text = |(&variable, probabilities): (&u32, Vec<f64>)| {
        let variable = &graph.variables[variable as usize];
        let weights: Vec<String> =
            probabilities.iter().map(|&probability| format!("{:?}", probability as f32)).collect();
        clause_text(
            store,
            runtime.operators,
            &runtime.database.choices[variable.rule as usize],
            &weights,
            store.args(variable.key),
        )
    };
    Ok(variables.iter().zip(runtime.distributions(store, graph, &variables)?).map(text).collect())
}

/// Refuses a learnable probability that the planner has met and that no gradient could move.
pub fn check_starts(planner: &Planner) -> Result<()> {
    let is_stuck = |weights: &[Weight<Term>]| {
        let starts: Vec<f64> = weights
            .iter()
            .filter_map(|weight| if let Weight::Learnt { start, .. } = weight { Some(*start) } else { None })
            .collect();
        starts.len() < 2 || starts.contains(&0.)
    };
    match planner
        .grounder
        .learnable
        .variables
        .iter()
        .find(|each| matches!(&each.weights, Weights::Mixed(weights) if is_stuck(weights)))
    {
        Some(stuck) => Err(fault(
            "this probability starts at an end of its range, where training cannot move it",
            "start it inside, as in `t(0.01)` or `t(0.99)`",
        )
        .at(planner.runtime.database.choices[stuck.rule as usize].span)),
        None => Ok(()),
    }
}
