//! Labelled inputs of networks, and the alignment of classes that were learnt permuted.

use super::cases::{BATCH, likeliest, predict_planned};
use super::examples::Example;
use crate::diagnostic::{At, Result};
use crate::groups::grouped;
use crate::infer::Planner;
use crate::term::{Symbol, Term};
use pathfinding::prelude::{Matrix, kuhn_munkres};

/// The cases that read one network once, and nothing else that is uncertain.
pub struct Labelled {
    pub model: Symbol,
    /// The positions of their examples.
    pub examples: Vec<usize>,
    /// For each example with a label among the classes: its position, that label, and the likeliest class.
    seen: Vec<(usize, usize, usize)>,
    /// For each of those, its atom with each class.
    atoms: Vec<Vec<Term>>,
}

/// For each label, the class that stands for it in the best match.
fn matched<'a>(seen: impl Iterator<Item = &'a (usize, usize, usize)>, classes: usize) -> Vec<usize> {
    let mut counts = Matrix::from_fn(classes, classes, |(label, class)| i64::from(label == class));
    seen.for_each(|&(_, label, class)| counts[(label, class)] += classes as i64 + 1);
    kuhn_munkres(&counts).1
}

impl Labelled {
    /// Puts the network's own classes in place of the labels, if it has learnt them permuted, and tells whether it has.
    /// A match always fits its own cases, so each half of them must confirm the other's, by McNemar's test.
    pub fn align(&self, examples: &mut [Example]) -> bool {
        let classes = self.atoms.first().map_or(0, Vec::len);
        let is_mostly_right = 10 * self.seen.iter().filter(|own| own.1 == own.2).count() >= 9 * self.seen.len();
        if is_mostly_right && classes < 20 || self.atoms.iter().any(|own| own.len() != classes) || classes < 2 {
            return false;
        }
        let (mut gained, mut lost) = (0f64, 0.);
        for half in [0, 1] {
            let order = matched(self.seen.iter().skip(half).step_by(2), classes);
            for &(_, label, class) in self.seen.iter().skip(1 - half).step_by(2).filter(|own| order[own.1] != own.1) {
                (gained, lost) = (gained + f64::from(order[label] == class), lost + f64::from(label == class));
            }
        }
        let is_permuted = gained - lost > 3. * (gained + lost).sqrt();
        let order = matched(self.seen.iter(), classes);
        for (&(at, label, _), atoms) in self.seen.iter().zip(&self.atoms).filter(|_| is_permuted) {
            examples[at].atom = atoms[order[label]];
        }
        is_permuted
    }
}

/// Also gives an example that is of no single network, if there is one.
pub fn by_network<'a>(planner: &mut Planner, examples: &'a [Example]) -> Result<(Vec<Labelled>, Option<&'a Example>)> {
    let (mut all, mut other) = (Vec::<Labelled>::new(), None);
    let mut cases = Vec::new();
    for case in grouped(examples.iter().enumerate(), |own| own.1.open) {
        let first = case[0].1;
        match planner.event(first.atom).at(first.span)?.plan().only_model() {
            Some(model) => cases.push((model, case)),
            None => other = other.or(Some(first)),
        }
    }
    for cases in cases.chunks(BATCH) {
        let predictions = predict_planned(planner, cases.iter().map(|own| own.1[0].1))?;
        for ((model, case), predicted) in cases.iter().zip(predictions) {
            let at = all.iter().position(|own| own.model == *model).unwrap_or(all.len());
            all.extend((at == all.len()).then(|| Labelled {
                model: *model,
                examples: Vec::new(),
                seen: Vec::new(),
                atoms: Vec::new(),
            }));
            let (own, Some(instance)) = (&mut all[at], &predicted.instance) else { continue };
            own.examples.extend(case.iter().map(|own| own.0));
            let atoms: Vec<Term> = predicted
                .answers
                .iter()
                .map(|&answer| instance.concrete(&mut planner.grounder.store, answer))
                .collect();
            let best = likeliest(&predicted.values);
            for &(position, example) in case.iter().filter(|own| own.1.target > 0.5) {
                if let Some((label, best)) = atoms.iter().position(|&atom| atom == example.atom).zip(best) {
                    own.seen.push((position, label, best));
                    own.atoms.push(atoms.clone());
                }
            }
        }
    }
    Ok((all, other))
}
