//! The part of the ground graph that a goal depends on, written as a program.

use super::{Goal, heads};
use crate::diagnostic::{At, Result};
use crate::ground::{Node, Truth};
use crate::infer::Planner;
use crate::syntax::Writer;
use hashbrown::{HashMap, HashSet};

pub fn ground_program(planner: &mut Planner, (goal, span): Goal) -> Result<String> {
    let (answers, operators) = (planner.grounder.solve(goal).at(span)?, planner.runtime.operators);
    let grounder = &mut planner.grounder;
    let (mut names, writer) = (HashMap::new(), Writer::quoted(&grounder.store, operators));
    for (pattern, bindings, truth) in grounder.own_answers().filter(|own| !own.2.is_negated() && own.2 != Truth::TRUE) {
        if bindings.iter().all(|own| own.is_ground()) {
            names.entry(truth.node()).or_insert_with(|| writer.instance(pattern, bindings));
        }
    }
    let asked: Vec<(String, Truth)> = answers.iter().map(|(own, truth)| (writer.instance(goal, own), truth)).collect();
    let is_plain = grounder.store.callable(goal).is_some_and(|(name, args)| {
        grounder.world.database.own_predicates().any(|own| (own.name, own.arity) == (name, args.len()))
    });
    let name = |node: u32| names.get(&node).cloned().unwrap_or_else(|| format!("aux({node})"));
    let literal = |truth: &Truth| match *truth {
        Truth::TRUE => "true".to_string(),
        Truth::FALSE => "fail".to_string(),
        _ => format!("{}{}", if truth.is_negated() { "\\+ " } else { "" }, name(truth.node())),
    };
    let (mut rules, mut seen, mut variables) = (Vec::new(), HashSet::<u32>::from([0]), Vec::new());
    let mut pending: Vec<u32> = asked.iter().rev().map(|own| own.1.node()).collect();
    while let Some(node) = pending.pop() {
        if !seen.insert(node) {
            continue;
        }
        if let Node::Value { variable, .. } = grounder.graph.node(node) {
            variables.push(variable);
            continue;
        }
        let bodies = grounder.graph.bodies(node);
        rules.extend(bodies.clone().next().is_none().then(|| format!("{} :- fail.", name(node))));
        for body in bodies {
            let text = body.iter().map(literal).reduce(|all, own| all + ", " + &own);
            rules.push(name(node) + &text.map_or(".".to_string(), |text| format!(" :- {text}.")));
            pending.extend(body.iter().rev().map(|truth| truth.node()));
        }
    }
    variables.sort_unstable();
    variables.dedup();
    let (mut lines, mut written) = (Vec::new(), HashSet::new());
    let distributions =
        crate::ground::Oracle::distributions(planner.runtime, &grounder.store, &grounder.graph, &variables)?;
    for (&variable, weights) in variables.iter().zip(distributions) {
        let (count, own) = (heads(grounder, variable).len(), &grounder.graph.variables[variable as usize]);
        let head = |value: usize| format!("{} :: {}", weights[value], name(own.takes(value).node()));
        lines.push((0..count).map(head).collect::<Vec<_>>().join("; ") + ".");
    }
    lines.extend(rules.into_iter().filter(|rule| written.insert(rule.clone())));
    for (number, (text, truth)) in (1..).zip(asked) {
        let (head, note) =
            if is_plain { (text, String::new()) } else { (format!("answer({number})"), format!("  % {text}")) };
        lines.extend((literal(&truth) != head).then(|| format!("{head} :- {}.", literal(&truth))));
        lines.push(format!("query({head}).{note}"));
    }
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}
