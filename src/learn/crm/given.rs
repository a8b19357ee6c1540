//! Networks and true features that come from facts, in the form that the CRM's authors publish them.

use super::network::{Feature, Features};
use crate::coverage::{Value, World, written_body};
use crate::diagnostic::{Result, fault};
use crate::ground::Grounder;
use crate::learn::labelled::certain_answers;
use crate::program::LearnBlock;
use crate::syntax::show;
use crate::term::{Store, Term};
use hashbrown::HashMap;
use std::collections::BTreeMap;

/// The `N` of `a(N)` or `f(N)`.
fn numbered(store: &Store, term: Term, name: &str) -> Option<u32> {
    store.parts(term).filter(|own| own.0 == name && own.1.len() == 1)?.1[0].as_index()?.try_into().ok()
}

fn definition(store: &Store, properties: Term) -> Option<(Term, Term)> {
    let value = |property| {
        if let Some(("=", &[key, value])) = store.parts(property) {
            (key.as_text() == Some("def")).then_some(value)
        } else {
            None
        }
    };
    let clause = store.as_list(properties)?.into_iter().find_map(value)?;
    Some(if let Some((":-", &[head, body])) = store.parts(clause) { (head, body) } else { (clause, Term::TRUE) })
}

/// From the facts `connected(a(N), Parents, _)` and `func(f(N), [def = Clause])` that a goal gives.
pub fn features(grounder: &mut Grounder, goal: Term, block: &LearnBlock, has_rows: bool) -> Result<Features> {
    let (facts, store) = (certain_answers(grounder, goal, 1)?, &grounder.store);
    let (mut parents, mut clauses) = (BTreeMap::new(), HashMap::new());
    for fact in facts {
        let wrong =
            || fault(format!("`{}` is not part of a network", show(store, fact)), "see the manual's page on CRMs");
        match store.parts(fact) {
            Some(("connected", &[node, inputs, _])) => {
                let inputs = store
                    .as_list(inputs)
                    .and_then(|all| all.into_iter().map(|own| numbered(store, own, "a")).collect());
                let (node, inputs): (u32, Vec<u32>) = numbered(store, node, "a").zip(inputs).ok_or_else(wrong)?;
                parents.insert(node, inputs);
            }
            Some(("func", &[feature, properties])) if let Some(number) = numbered(store, feature, "f") => {
                clauses.insert(number, definition(store, properties).ok_or_else(wrong)?);
            }
            _ => {}
        }
    }
    let (mut features, mut positions) = (Features { head: block.inputs.len(), all: Vec::new() }, HashMap::new());
    for (number, inputs) in parents {
        let broken =
            |why: &str| fault(format!("node {number} of the network {why}"), "check the file that it was read from");
        let &(head, body) = clauses.get(&number).ok_or_else(|| broken("has no clause"))?;
        // Some networks' heads end in a variable for the class, which no feature uses.
        let mut head = store.args(head);
        if !has_rows && !(0..=1).contains(&head.len().wrapping_sub(features.head)) {
            return Err(broken(&format!("has {} arguments, unlike {}", head.len(), block.indicator())));
        }
        features.head = if has_rows { head.len() } else { features.head };
        head = &head[..features.head];
        let own = inputs.iter().filter(|&&parent| parent > 0).map(|parent| positions.get(parent).copied());
        let mut own: Vec<u32> =
            own.collect::<Option<_>>().ok_or_else(|| broken("has a parent that does not come before it"))?;
        own.sort_unstable();
        own.dedup();
        own.iter().for_each(|&parent| features.all[parent as usize].is_output = false);
        positions.insert(number, features.all.len() as u32);
        features.all.push(Feature { number, body: written_body(store, head, body)?, parents: own, is_output: true });
    }
    if features.all.is_empty() {
        return Err(fault("the network has no nodes", "its goal must give facts of connected/3 and func/2"));
    }
    Ok(features)
}

/// For each case that a goal lists with the numbers of its true features, their positions.
pub fn rows(
    grounder: &mut Grounder,
    goal: Term,
    head: usize,
    features: &Features,
    world: &World,
) -> Result<HashMap<Vec<Value>, Vec<u32>>> {
    let (answers, store) = (certain_answers(grounder, goal, head + 1)?, &grounder.store);
    let positions: HashMap<Term, u32> =
        features.all.iter().map(|own| Term::index(own.number as usize)).zip(0..).collect();
    let row = |answer: &[Term]| {
        let wrong = |problem: String| {
            fault(format!("the features of {} {problem}", show(store, answer[0])), "list the network's own")
        };
        let numbers = store.as_list(answer[head]).ok_or_else(|| wrong("are not a list".into()))?;
        let position = |number| {
            positions.get(number).copied().ok_or_else(|| wrong(format!("include the unknown {}", show(store, *number))))
        };
        let mut own = numbers.iter().map(position).collect::<Result<Vec<u32>>>()?;
        own.sort_unstable();
        own.dedup();
        let is_orphan =
            |at: &&u32| features.all[**at as usize].parents.iter().any(|parent| own.binary_search(parent).is_err());
        if let Some(&orphan) = own.iter().find(is_orphan) {
            return Err(wrong(format!("include {} without its parents", features.all[orphan as usize].number)));
        }
        Ok((answer[..head].iter().map(|&input| world.constants_mut().import(store, input)).collect(), own))
    };
    answers.chunks(head + 1).map(row).collect()
}
