//! The likeliest proofs of a goal, by best-first search. A proof is a set of statements about choices that is enough
//! to make the goal true, and its probability is that of those statements together.

use super::bounds::{Bounds, Cost, IMPOSSIBLE, cost};
use super::formula::{Literal, Part, Subject, parts};
use crate::diagnostic::Result;
use crate::ground::{Graph, Grounder, Truth};
use crate::limits::{Limits, Usage};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

pub struct Proof {
    /// Sorted.
    pub choices: Vec<Truth>,
    /// The atoms that it proves or refutes on the way.
    pub atoms: Vec<Truth>,
    pub log_probability: f64,
}

/// For each goal its likeliest proofs, best first. None contains a better one.
pub fn best_proofs(grounder: &mut Grounder, goals: &[Truth], count: usize) -> Result<Vec<Vec<Proof>>> {
    let certain = |&goal: &Truth| {
        (goal == Truth::TRUE).then_some(Proof { choices: Vec::new(), atoms: Vec::new(), log_probability: 0. })
    };
    let mut all: Vec<Vec<Proof>> = goals.iter().map(|goal| certain(goal).into_iter().collect()).collect();
    let start = Instant::now();
    for part in parts(&grounder.graph, &[], goals) {
        let distributions =
            part.variables.iter().map(|&variable| grounder.distribution(variable)).collect::<Result<_>>()?;
        let mut search = Search::new(Bounds::new(&part.formula, distributions));
        for (&goal, &position) in part.formula.queries.iter().zip(&part.queries) {
            all[position] = search.best(goal, count, (&part, &grounder.graph), (grounder.world.limits, start))?;
        }
    }
    Ok(all)
}

#[derive(Clone, Copy)]
enum Task<'a> {
    /// With its bound, if that counts towards the estimate.
    Prove(Literal, Option<Cost>),
    /// The atom's body is done, so the atom may be used again.
    Close(u32),
    /// Some literal of this body must fail.
    Break(&'a [Literal]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Unknown,
    Open,
    Proved,
    Refuted,
}

#[derive(Clone, Copy)]
enum Change {
    Nothing,
    Atom { atom: u32, from: Status, to: Status },
    Choice { variable: u32, value: u32, is_negated: bool },
}

/// A partial proof: one change to its parent.
#[derive(Clone, Copy)]
struct Partial {
    parent: usize,
    depth: usize,
    change: Change,
    /// The first of the tasks still to do.
    tasks: Option<usize>,
    cost: Cost,
    /// The bounds of the counted tasks, done or not.
    estimate: Cost,
}

struct Search<'a> {
    bounds: Bounds<'a>,
    partials: Vec<Partial>,
    /// Lists that share their tails.
    tasks: Vec<(Task<'a>, Option<usize>)>,
    queue: BinaryHeap<(Reverse<Cost>, usize, Reverse<usize>)>,
    /// The partial proof that `atoms` and `choices` describe.
    current: usize,
    atoms: Vec<Status>,
    /// For each variable, the values that it is said to take or not to take.
    choices: Vec<Vec<(u32, bool)>>,
}

impl<'a> Search<'a> {
    fn new(bounds: Bounds<'a>) -> Self {
        let (atoms, choices) =
            (vec![Status::Unknown; bounds.formula.atoms() as usize], vec![Vec::new(); bounds.formula.sizes.len()]);
        let root = Partial { parent: 0, depth: 0, change: Change::Nothing, tasks: None, cost: 0, estimate: 0 };
        Search { bounds, partials: vec![root], tasks: Vec::new(), queue: BinaryHeap::new(), current: 0, atoms, choices }
    }

    fn best(
        &mut self,
        goal: Literal,
        count: usize,
        names: (&Part, &Graph),
        (limits, start): (&Limits, Instant),
    ) -> Result<Vec<Proof>> {
        self.move_to(0);
        self.partials.truncate(1);
        self.tasks.clear();
        self.queue.clear();
        let bound = self.bounds.of(goal);
        self.branch(Partial { estimate: bound, ..self.partials[0] }, [Task::Prove(goal, Some(bound))]);
        let (mut proofs, mut steps) = (Vec::<Proof>::new(), 0usize);
        while let Some((_, _, Reverse(next))) = self.queue.pop().filter(|_| proofs.len() < count) {
            steps += 1;
            if steps.is_multiple_of(1 << 12) {
                let memory = size_of_val(&self.partials[..]) + size_of_val(&self.tasks[..]) + 24 * self.queue.len();
                limits.check(start, Usage { memory, depth: 0 }, || {
                    ("the search for proofs".into(), "ask for fewer, or use `sample(N)`".into())
                })?;
            }
            self.move_to(next);
            match self.partials[next].tasks.map(|first| self.tasks[first]) {
                Some((task, tasks)) => {
                    self.expand(task, Partial { tasks, change: Change::Nothing, ..self.partials[next] })
                }
                None => {
                    let proof = self.proof(names);
                    let is_within = |better: &Proof| {
                        better.choices.iter().all(|choice| proof.choices.binary_search(choice).is_ok())
                    };
                    proofs.extend((!proofs.iter().any(is_within)).then_some(proof));
                }
            }
        }
        Ok(proofs)
    }

    /// Undoes and redoes changes along the path between two partial proofs, which are usually near each other.
    fn move_to(&mut self, target: usize) {
        let (mut from, mut to, mut redone) = (std::mem::replace(&mut self.current, target), target, Vec::new());
        while from != to {
            if self.partials[from].depth < self.partials[to].depth {
                redone.push(self.partials[to].change);
                to = self.partials[to].parent;
                continue;
            }
            match self.partials[from].change {
                Change::Nothing => {}
                Change::Atom { atom, from, .. } => self.atoms[atom as usize] = from,
                Change::Choice { variable, .. } => _ = self.choices[variable as usize].pop(),
            }
            from = self.partials[from].parent;
        }
        for change in redone.into_iter().rev() {
            match change {
                Change::Nothing => {}
                Change::Atom { atom, to, .. } => self.atoms[atom as usize] = to,
                Change::Choice { variable, value, is_negated } => {
                    self.choices[variable as usize].push((value, is_negated))
                }
            }
        }
    }

    /// Queues a child of the current partial proof, with `first` to do before its other tasks.
    fn branch(&mut self, mut child: Partial, first: impl IntoIterator<Item = Task<'a>, IntoIter: DoubleEndedIterator>) {
        if child.cost.max(child.estimate) == IMPOSSIBLE {
            return;
        }
        for task in first.into_iter().rev() {
            self.tasks.push((task, child.tasks));
            child.tasks = Some(self.tasks.len() - 1);
        }
        (child.parent, child.depth) = (self.current, self.partials[self.current].depth + 1);
        // Among equals the deepest goes first, so that one proof is finished before the next is begun.
        self.queue.push((Reverse(child.cost.max(child.estimate)), child.depth, Reverse(self.partials.len())));
        self.partials.push(child);
    }

    /// Whether a literal is already known to hold, or to fail.
    fn known(&self, literal: Literal) -> Option<bool> {
        let holds = match literal.subject {
            Subject::Atom(atom) => {
                [(Status::Proved, true), (Status::Refuted, false)]
                    .iter()
                    .find(|known| known.0 == self.atoms[atom as usize])?
                    .1
            }
            Subject::Value { variable, value } => {
                let &(other, is_negated) = self.choices[variable as usize]
                    .iter()
                    .find(|&&(other, is_negated)| other == value || !is_negated)?;
                other == value && !is_negated
            }
        };
        Some(holds != literal.is_negated)
    }

    /// The probability of what is said of a variable, with one more statement.
    fn mass(&self, variable: u32, more: Option<(u32, bool)>) -> f64 {
        let said = || self.choices[variable as usize].iter().chain(&more);
        let allowed = self.bounds.distributions[variable as usize]
            .iter()
            .zip(0..)
            .filter(|(_, value)| said().all(|(other, is_negated)| (value == other) != *is_negated));
        if said().next().is_none() { 1. } else { allowed.map(|(probability, _)| probability).sum() }
    }

    fn expand(&mut self, task: Task<'a>, rest: Partial) {
        let atom_becomes =
            |atom: u32, to| Partial { change: Change::Atom { atom, from: self.atoms[atom as usize], to }, ..rest };
        match task {
            Task::Close(atom) => self.branch(atom_becomes(atom, Status::Proved), []),
            Task::Break(body) if body.iter().any(|&literal| self.known(literal) == Some(false)) => {
                self.branch(rest, [])
            }
            Task::Break(body) => body.iter().for_each(|&literal| self.branch(rest, [Task::Prove(!literal, None)])),
            Task::Prove(literal, bound) => match (self.known(literal), literal.subject) {
                (Some(true), _) => self.branch(rest, []),
                (Some(false), _) => {}
                (None, Subject::Value { variable, value }) => {
                    let (change, is_negated) =
                        (Change::Choice { variable, value, is_negated: literal.is_negated }, literal.is_negated);
                    let others = rest.cost - cost(self.mass(variable, None));
                    self.branch(
                        Partial {
                            change,
                            cost: others.saturating_add(cost(self.mass(variable, Some((value, is_negated))))),
                            ..rest
                        },
                        [],
                    );
                }
                // An atom cannot be part of its own proof.
                (None, Subject::Atom(atom)) if self.atoms[atom as usize] == Status::Open => {}
                (None, Subject::Atom(atom)) if literal.is_negated => {
                    self.branch(
                        atom_becomes(atom, Status::Refuted),
                        self.bounds.formula.bodies(atom).map(Task::Break).collect::<Vec<_>>(),
                    );
                }
                (None, Subject::Atom(atom)) => self.try_bodies(atom, bound, atom_becomes(atom, Status::Open)),
            },
        }
    }

    fn try_bodies(&mut self, atom: u32, bound: Option<Cost>, opened: Partial) {
        for body in self.bounds.formula.bodies(atom) {
            if body.iter().any(|&literal| self.known(literal) == Some(false)) {
                continue;
            }
            let literals = self.bounds.counted(body).into_iter().map(|(literal, own)| (literal, bound.and(own)));
            let tasks: Vec<(Literal, Option<Cost>)> = literals.collect();
            let estimate =
                tasks.iter().filter_map(|task| task.1).fold(opened.estimate - bound.unwrap_or(0), Cost::saturating_add);
            self.branch(
                Partial { estimate, ..opened },
                tasks.into_iter().map(|(literal, own)| Task::Prove(literal, own)).chain([Task::Close(atom)]),
            );
        }
    }

    /// The current partial proof, which is complete, in the graph's terms.
    fn proof(&self, (part, graph): (&Part, &Graph)) -> Proof {
        let (mut choices, mut atoms, mut variables) = (Vec::new(), Vec::new(), Vec::new());
        let signed = |truth: Truth, is_negated: bool| if is_negated { !truth } else { truth };
        for at in std::iter::successors(Some(self.current), |&at| (at > 0).then(|| self.partials[at].parent)) {
            match self.partials[at].change {
                Change::Atom { atom, to: to @ (Status::Proved | Status::Refuted), .. } => {
                    atoms.push(signed(Truth::of(part.atoms[atom as usize]), to == Status::Refuted));
                }
                Change::Choice { variable, value, is_negated } => {
                    choices.push(signed(
                        graph.variables[part.variables[variable as usize] as usize].takes(value as usize),
                        is_negated,
                    ));
                    variables.push(variable);
                }
                _ => {}
            }
        }
        choices.sort_unstable();
        variables.sort_unstable();
        variables.dedup();
        Proof {
            choices,
            atoms,
            log_probability: variables.into_iter().map(|variable| self.mass(variable, None).ln()).sum(),
        }
    }
}
