//! Explanatory fidelity: the share of cases whose explanation cites a known theory just if they are positive.

use super::Situation;
use super::crm::Known;
use super::examples::Example;
use crate::coverage::{Reduced, written_body};
use crate::diagnostic::{Result, fault};
use crate::program::{Database, Module, Prediction};
use crate::syntax::show;
use crate::term::{Store, Term};

/// `theory` is a list of features' numbers, or the name of a predicate with the same inputs.
fn known(database: &Database, store: &Store, theory: Term, head: usize) -> Result<Known> {
    let number = |item: Term| u32::try_from(item.as_index()?).ok();
    if let Some(numbers) = store.as_list(theory).and_then(|items| items.into_iter().map(number).collect()) {
        return Ok(Known::Numbers(numbers));
    }
    let name = theory
        .as_atom()
        .ok_or_else(|| fault("this is not a theory", "name a predicate, or list the numbers of features"))?;
    let predicate = database
        .predicate(database.find(Module::USER, name, head).ok_or_else(|| database.unknown_predicate(name, head))?);
    let clause =
        |at| written_body(store, predicate.head(at), predicate.rule(at).body).map(|body| Reduced::new(&body, head));
    (0..predicate.len()).map(clause).collect::<Result<_>>().map(Known::Clauses)
}

pub fn explanatory_fidelity(situation: &Situation, store: &Store, examples: &[&Example], theory: Term) -> Result<f64> {
    let (mut learner, mut heads) = (None, Vec::new());
    let wrong = |example: &Example| {
        let hint = "it measures the examples of one trained CRM whose predicate has no `?`";
        fault(format!("`explanatory_fidelity` has no meaning for {}", show(store, example.atom)), hint).at(example.span)
    };
    for example in examples {
        let own = situation
            .learned_atom(store, example.atom)?
            .filter(|own| own.learner.block().prediction == Prediction::Truth);
        let own = own.filter(|own| learner.get_or_insert(own.learner.clone()).number == own.learner.number);
        heads.extend(own.ok_or_else(|| wrong(example))?.head);
    }
    let Some(learner) = learner else { return Ok(0.) };
    let cited = learner
        .cites(&heads, &known(&situation.database, store, theory, learner.head())?)?
        .ok_or_else(|| wrong(examples[0]))?;
    Ok(examples.iter().zip(cited).filter(|(example, cites)| (example.target > 0.5) == *cites).count() as f64
        / examples.len() as f64)
}
