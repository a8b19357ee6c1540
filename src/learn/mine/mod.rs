//! Mines rules from items with sets of labels.

mod association;
mod counts;
mod results;
mod types;
mod validity;

pub use results::{Cell, Mined, MinedRule, Table};

use super::Evaluation;
use super::labelled::{Labelled, certain_answers};
use crate::diagnostic::{At, Result, fault};
use crate::infer::{Planner, Runtime};
use crate::program::{Database, Declarations, Mine, Mining};
use crate::syntax::{Operators, Writer};
use crate::term::{Store, Term};
use hashbrown::HashSet;
use std::sync::Arc;

/// The most rules, or itemsets, that are listed.
const MOST_LISTED: usize = 5_000_000;

fn too_many(what: &str) -> crate::diagnostic::Fault {
    let hint = format!("raise the thresholds, or only count them with `list_{what} = false.`");
    fault(format!("there are more than {MOST_LISTED} {what} to list"), hint)
}

/// Runs a `mine` block. Also gives the program's database with the rules as facts.
pub fn mine(runtime: &Runtime, declarations: &Declarations, block: &Mine) -> Result<(Evaluation, Database)> {
    let mut planner = Planner::new(runtime);
    planner.set_semantics(runtime.semantics(None));
    let mut labels =
        block.labels.map(|(goal, span)| certain_answers(&mut planner.grounder, goal, 1).at(span)).transpose()?;
    let mut seen = HashSet::new();
    labels.iter_mut().for_each(|labels| labels.retain(|&label| seen.insert(label)));
    let data = Labelled::read(&mut planner.grounder, block.on.0, labels).at(block.on.1)?;
    let (mut mined, metrics) = match &block.method {
        Mining::Association(settings) => association::mine(&data, settings, block.lists_rules, runtime.limits),
        Mining::RuleTypes(settings) => types::mine(&mut planner, declarations, &data, block, settings),
    }
    .at(block.span)?;
    let store = &mut planner.grounder.store;
    mined.labels = data.labels.iter().map(|&label| Writer::quoted(store, Operators::standard()).text(label)).collect();
    mined.lists_rules = block.lists_rules;
    mined.lists_itemsets = matches!(&block.method, Mining::Association(settings) if settings.lists_itemsets);
    let mut database = runtime.database.clone();
    if block.lists_rules {
        let facts = facts(&mined, &data.labels, store);
        database.remove(block.name, Mine::ARITY);
        database.relation(block.name, Mine::ARITY, block.span).add_facts(facts.concat(), facts.len());
        database.store = Arc::new(store.flattened());
    }
    let metrics = metrics.into_iter().map(|(name, count)| (name.to_string(), count as f64)).collect();
    let evaluation = Evaluation {
        name: block.name.to_string(),
        metrics,
        cases: data.items.len(),
        mined: Some(Arc::new(mined)),
        ..Evaluation::default()
    };
    Ok((evaluation, database))
}

fn facts(mined: &Mined, labels: &[Term], store: &mut Store) -> Vec<[Term; Mine::ARITY]> {
    let negated: Vec<Term> = labels.iter().map(|&label| store.build("not", &[label])).collect();
    let fact = |rule: &MinedRule| {
        let literal = |(label, is_negated): (usize, bool)| if is_negated { negated[label] } else { labels[label] };
        let sides: [Vec<Term>; 2] =
            [rule.antecedent().map(literal).collect(), rule.consequent().map(literal).collect()];
        [store.list(&sides[0]), store.list(&sides[1]), store.float(rule.support), store.float(rule.confidence)]
    };
    mined.distinct_rules().map(fact).collect()
}
