//! Items with sets of labels, as a goal gives them.

use crate::diagnostic::{Result, fault, suggest};
use crate::ground::{Grounder, Truth};
use crate::syntax::show;
use crate::term::Term;
use hashbrown::HashMap;

pub struct Labelled {
    pub items: Vec<Term>,
    /// For each item, the positions of its labels, in order.
    pub sets: Vec<Vec<u32>>,
    pub labels: Vec<Term>,
}

/// The last `count` arguments of each answer to a goal that is given that many more.
pub fn certain_answers(grounder: &mut Grounder, goal: Term, count: usize) -> Result<Vec<Term>> {
    let (call, own) = grounder.store.extended(goal, None, count);
    let (answers, mut values) = (grounder.solve(call)?, Vec::new());
    for (bindings, truth) in answers.iter() {
        if truth != Truth::TRUE || !bindings[own..].iter().all(|value| value.is_ground()) {
            let answer = grounder.store.substitute(call, bindings);
            return Err(fault(
                format!("`{}` is uncertain or not ground", show(&grounder.store, answer)),
                "this goal must give plain data",
            ));
        }
        values.extend_from_slice(&bindings[own..]);
    }
    if values.is_empty() {
        return Err(fault(
            format!("`{}` has no answers", show(&grounder.store, call)),
            "check its arguments against the data",
        ));
    }
    Ok(values)
}

impl Labelled {
    /// Calls the goal with an item and its labels, which are a list or a single one. Answers for one item add up.
    /// Without `labels`, they are those that occur.
    pub fn read(grounder: &mut Grounder, goal: Term, labels: Option<Vec<Term>>) -> Result<Labelled> {
        let (pairs, is_closed) = (certain_answers(grounder, goal, 2)?, labels.is_some());
        let (mut all, store) =
            (Labelled { items: Vec::new(), sets: Vec::new(), labels: labels.unwrap_or_default() }, &grounder.store);
        let (mut rows, mut columns): (_, HashMap<Term, u32>) =
            (HashMap::new(), all.labels.iter().copied().zip(0..).collect());
        for &[item, own] in pairs.as_chunks().0 {
            let row = *rows.entry(item).or_insert(all.items.len());
            if row == all.items.len() {
                all.items.push(item);
                all.sets.push(Vec::new());
            }
            for label in store.as_list(own).unwrap_or_else(|| vec![own]) {
                if is_closed && !columns.contains_key(&label) {
                    let (text, known) =
                        (show(store, label), all.labels.iter().take(200).map(|&each| show(store, each)));
                    return Err(fault(
                        format!("`{}` gives the unknown label {text}", show(store, goal)),
                        suggest(&text, known),
                    ));
                }
                all.sets[row].push(*columns.entry(label).or_insert_with(|| {
                    all.labels.push(label);
                    all.labels.len() as u32 - 1
                }));
            }
        }
        for set in &mut all.sets {
            set.sort_unstable();
            set.dedup();
        }
        Ok(all)
    }

    /// The same items with only these labels.
    pub fn over(mut self, labels: &[Term]) -> Labelled {
        let positions: HashMap<Term, u32> = labels.iter().copied().zip(0..).collect();
        for set in &mut self.sets {
            *set = set.iter().filter_map(|&at| positions.get(&self.labels[at as usize]).copied()).collect();
            set.sort_unstable();
        }
        Labelled { labels: labels.to_vec(), ..self }
    }
}
