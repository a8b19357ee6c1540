//! Why a goal holds: its likeliest proofs as trees of the user's clauses, and the choices that sway it most.

use super::evidence::{conditioned, observations, truths};
use super::marginals::solve;
use super::{Answer, Goal, choices};
use crate::diagnostic::{Result, Span};
use crate::ground::{Derivation, Grounder, Note, Trace, Truth};
use crate::infer::{Planner, Proof, best_proofs};
use crate::limits::deeper;
use crate::syntax::Writer;
use crate::term::Term;
use hashbrown::{HashMap, HashSet};

/// How many of a goal's answers are explained, and how many choices are listed for each.
const ANSWERS: usize = 5;
const INFLUENCES: usize = 8;

pub struct Line {
    pub depth: usize,
    pub term: Term,
    pub goal: String,
    pub probability: Option<f64>,
    pub span: Option<Span>,
    /// Whether its own proof is given earlier.
    pub is_repeat: bool,
}

/// How much one uncertain fact sways an answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Influence {
    /// The head of a weighted clause.
    pub fact: String,
    /// Its weight.
    pub probability: f64,
    /// The derivative of the answer's probability by that weight.
    pub slope: f64,
}

pub struct Explained {
    pub answer: Answer,
    /// The logarithm of each proof's probability, and its tree from the top down.
    pub proofs: Vec<(f64, Vec<Line>)>,
    pub influences: Vec<Influence>,
}

/// Explains the likeliest answers, and gives how many answers there are.
pub fn explain(planner: &mut Planner, goal: Goal, proofs: usize) -> Result<(Vec<Explained>, usize)> {
    let observations = observations(&mut planner.grounder)?;
    planner.grounder.trace = Some(Trace::default());
    let answers = solve(planner, goal)?;
    let (derivations, evidence) =
        (planner.grounder.trace.take().unwrap_or_default().derivations, truths(&observations));
    let plan = planner.plan(&evidence, &answers.truths)?;
    let posterior = conditioned(planner, &plan, &observations)?;
    let mut ranked: Vec<usize> = (0..answers.len()).collect();
    ranked.sort_by(|&a, &b| posterior.queries[b].ln().total_cmp(&posterior.queries[a].ln()));
    let (root, mut explained) = (derivations.last().map_or(0, |last| last.table), Vec::new());
    for at in ranked.into_iter().take(ANSWERS) {
        let (truth, value) = (answers.truths[at], posterior.queries[at]);
        let atom =
            Writer::quoted(&planner.grounder.store, planner.runtime.operators).instance(goal.0, answers.bindings(at));
        let best = best_proofs(&mut planner.grounder, &[truth], proofs)?.remove(0);
        let trees = best
            .iter()
            .map(|proof| Ok((proof.log_probability, tree(&mut planner.grounder, &derivations, proof, (root, at))?)));
        explained.push(Explained {
            answer: Answer::new(atom, value, None),
            proofs: trees.collect::<Result<_>>()?,
            influences: influences(planner, &evidence, truth, value.to_f64())?,
        });
    }
    Ok((explained, answers.len()))
}

/// A table, and one of its answers.
type Found = (u32, usize);

struct Tree<'a, 'p> {
    grounder: &'a mut Grounder<'p>,
    chosen: HashMap<Found, &'a Derivation>,
    shown: HashSet<Found>,
    lines: Vec<Line>,
}

fn tree(grounder: &mut Grounder, derivations: &[Derivation], proof: &Proof, root: Found) -> Result<Vec<Line>> {
    let holds: HashSet<Truth> = proof.choices.iter().chain(&proof.atoms).copied().collect();
    let taken: HashMap<u32, Truth> = proof
        .choices
        .iter()
        .filter(|choice| !choice.is_negated())
        .filter_map(|&choice| Some((grounder.graph.variable_of(choice)?, choice)))
        .collect();
    let is_implied = |truth: &Truth| {
        truth.is_negated()
            && grounder
                .graph
                .variable_of(*truth)
                .and_then(|variable| taken.get(&variable))
                .is_some_and(|&other| other != !*truth)
    };
    let usable: Vec<&Derivation> = derivations
        .iter()
        .filter(|each| each.proof.iter().all(|truth| holds.contains(truth) || is_implied(truth)))
        .collect();
    // An answer takes its first derivation whose own answers have theirs, so no tree contains itself.
    let (mut chosen, mut before) = (HashMap::new(), None);
    while !chosen.contains_key(&root) && before.replace(chosen.len()) != Some(chosen.len()) {
        for &derivation in &usable {
            if derivation
                .notes
                .iter()
                .all(|note| !matches!(*note, Note::Use { table, answer } if !chosen.contains_key(&(table, answer))))
            {
                chosen.entry((derivation.table, derivation.answer)).or_insert(derivation);
            }
        }
    }
    let mut tree = Tree { grounder, chosen, shown: HashSet::new(), lines: Vec::new() };
    tree.add(root, 0, None)?;
    Ok(tree.lines)
}

impl Tree<'_, '_> {
    /// `parent` is the line of the clause that uses this answer.
    fn add(&mut self, found: Found, depth: usize, parent: Option<usize>) -> Result<()> {
        let Some(derivation) = self.chosen.get(&found).copied() else { return Ok(()) };
        let is_repeat = !self.shown.insert(found)
            && derivation.notes.iter().filter(|note| !matches!(note, Note::Exit | Note::Choice { .. })).count() > 1;
        // For each open clause, the nearest line at or above it, and the depth below that line.
        let mut open = vec![(parent, depth)];
        for note in &derivation.notes[..if is_repeat { 1 } else { derivation.notes.len() }] {
            let (above, depth) = open[open.len() - 1];
            let mut line = |term, span| {
                if self.grounder.store.parts(term).is_some_and(|own| own.0.starts_with('$')) {
                    return (above, depth);
                }
                let goal = Writer::quoted(&self.grounder.store, self.grounder.world.operators).text(term);
                self.lines.push(Line { depth, term, goal, probability: None, span, is_repeat });
                (Some(self.lines.len() - 1), depth + 1)
            };
            match *note {
                Note::Enter(goal, span) => open.push(goal.map_or((above, depth), |goal| line(goal, span))),
                Note::Exit => _ = open.pop(),
                Note::Refuted(goal) => _ = line(goal, None),
                Note::Use { table, answer } => deeper(|| self.add((table, answer), depth, above))?,
                Note::Choice { variable, value } => {
                    let probability = self.grounder.distribution(variable)?[value];
                    if let Some(line) = above.map(|line| &mut self.lines[line]) {
                        line.probability = Some(line.probability.unwrap_or(1.) * probability);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Raising one head's probability lowers the others of its choice in proportion.
fn influences(planner: &mut Planner, evidence: &[Truth], answer: Truth, value: f64) -> Result<Vec<Influence>> {
    let mut slopes: HashMap<(u32, usize), (f64, f64)> = HashMap::new();
    for (sign, evidence) in [(1., [evidence, &[answer]].concat()), (-1., evidence.to_vec())] {
        let plan = planner.plan(&evidence, &[])?;
        let weights = planner.runtime.weights(&plan)?;
        let all = plan.slopes(&weights).1;
        let mut pairs = weights.iter().zip(&all);
        for &variable in &plan.variables {
            let own: Vec<(&f64, &f64)> =
                pairs.by_ref().take(planner.grounder.graph.variables[variable as usize].weights.size()).collect();
            let mean: f64 = own.iter().map(|&(weight, slope)| weight * slope).sum();
            for (at, &(&weight, slope)) in own.iter().enumerate().filter(|(_, (weight, _))| **weight < 1.) {
                slopes.entry((variable, at)).or_insert((weight, 0.)).1 += sign * value * (slope - mean) / (1. - weight);
            }
        }
    }
    let mut ranked: Vec<_> = slopes.into_iter().filter(|(_, (_, slope))| slope.abs() > 1e-12 * value).collect();
    ranked.sort_by(|a, b| (b.1.1.abs() as f32).total_cmp(&(a.1.1.abs() as f32)).then(a.0.cmp(&b.0)));
    let named = ranked.into_iter().filter_map(|((variable, at), (weight, slope))| {
        Some(Influence {
            fact: choices(&mut planner.grounder, variable).into_iter().nth(at)?,
            probability: weight,
            slope,
        })
    });
    Ok(named.take(INFLUENCES).collect())
}
