//! Built-ins over collected solutions, each of which holds only in some worlds.

use crate::diagnostic::{Result, fault};
use crate::ground::{Grounder, Truth};
use crate::term::{Symbol, Term};
use hashbrown::HashMap;

/// Distinct terms in order of first appearance, each with the bodies under which it holds.
#[derive(Default)]
struct Outcomes {
    positions: HashMap<Term, usize>,
    outcomes: Vec<(Term, Vec<[Truth; 2]>)>,
}

impl Outcomes {
    fn add(&mut self, term: Term, body: [Truth; 2]) {
        let position = *self.positions.entry(term).or_insert(self.outcomes.len());
        if position == self.outcomes.len() {
            self.outcomes.push((term, Vec::new()));
        }
        self.outcomes[position].1.push(body);
    }
}

impl Grounder<'_> {
    pub(super) fn truth(&self, term: Term) -> Result<Truth> {
        self.graph
            .truth_from_term(term)
            .ok_or_else(|| fault("this is not a truth", "names that start with `$` are the library's"))
    }

    /// Reads `certain(Items)` or `uncertain(Pairs)` as stored terms, each with variables of its own.
    fn solutions(&mut self, at: usize) -> Result<Vec<(Term, Truth)>> {
        let Some((kind, &[list])) = self.heap.callable(&self.store, self.args[at]) else { return Ok(Vec::new()) };
        let mut solutions = Vec::new();
        for item in self.heap.list_prefix(&self.store, list)?.0 {
            let (item, truth) = match self.heap.callable(&self.store, item) {
                Some((_, &[item, truth])) if kind == Symbol::UNCERTAIN => (item, self.truth(truth)?),
                _ => (item, Truth::TRUE),
            };
            self.variables.clear();
            solutions.push((self.heap.freeze(&mut self.store, item, &mut self.variables)?, truth));
        }
        Ok(solutions)
    }

    fn settle(&mut self, outcomes: Outcomes) -> Vec<(Term, Truth)> {
        let settled = outcomes.outcomes.into_iter().map(|(term, bodies)| match bodies[..] {
            [[Truth::TRUE, only] | [only, Truth::TRUE]] => (term, only),
            _ => (term, self.graph.any(bodies)),
        });
        settled.filter(|&(_, truth)| truth != Truth::FALSE).collect()
    }

    fn merged(&mut self, at: usize) -> Result<Vec<(Term, Truth)>> {
        let mut outcomes = Outcomes::default();
        self.solutions(at)?.into_iter().for_each(|(item, truth)| outcomes.add(item, [truth, Truth::TRUE]));
        Ok(self.settle(outcomes))
    }

    fn give_solutions(&mut self, at: usize, mut solutions: Vec<(Term, Truth)>) -> Result<bool> {
        for (item, _) in &mut solutions {
            *item = self.heap.thaw(&self.store, *item, &mut Vec::new());
        }
        let solutions = self.solutions_term(&solutions);
        self.give(at, solutions)
    }

    /// `'$merge'(Solutions, Distinct)`
    pub(super) fn merge_solutions(&mut self) -> Result<bool> {
        let merged = self.merged(0)?;
        self.give_solutions(1, merged)
    }

    /// `'$fold'(Function, Solutions, Results)`. It follows the distinct partial results, never the subsets.
    /// The result is `none` where there is no solution.
    pub(super) fn fold_solutions(&mut self) -> Result<bool> {
        let (function, none) = (self.args[0].as_atom().unwrap_or(Symbol::PLUS), Term::named("none"));
        let mut partial = vec![(if function == Symbol::PLUS { Term::index(0) } else { none }, Truth::TRUE)];
        for (item, truth) in self.solutions(1)? {
            let item =
                if item.is_ground() { self.evaluate(item, 0)? } else { return Err(self.expected("a number", item)) };
            let mut next = Outcomes::default();
            for (so_far, reached) in partial {
                self.tick()?;
                let result = if so_far == none { item } else { self.combine(function, so_far, item)? };
                if result == so_far || truth == Truth::TRUE {
                    next.add(result, [reached, Truth::TRUE]);
                } else {
                    next.add(so_far, [reached, !truth]);
                    next.add(result, [reached, truth]);
                }
            }
            partial = self.settle(next);
        }
        self.give_solutions(2, partial)
    }

    fn combine(&mut self, function: Symbol, left: Term, right: Term) -> Result<Term> {
        let expression = self.heap.compound(function, &[left, right]);
        self.evaluate(expression, 0)
    }

    /// `'$probability'(Solutions, Evidence, Pairs)` gives `Answer-Probability` for each distinct answer.
    pub(super) fn probabilities(&mut self) -> Result<bool> {
        self.consult_oracle()?;
        let evidence = self.merged(1)?.first().map_or(Truth::FALSE, |&(_, truth)| truth);
        let (answers, truths): (Vec<Term>, Vec<Truth>) = self.merged(0)?.into_iter().unzip();
        let probabilities = self.world.oracle.probabilities(&self.store, &self.graph, &truths, evidence)?;
        let mut pairs = Vec::new();
        for (answer, probability) in answers.into_iter().zip(probabilities) {
            let probability = self.store.number(&crate::term::Number::Float(probability).tidied());
            let answer = self.heap.thaw(&self.store, answer, &mut Vec::new());
            pairs.push(self.heap.compound(Symbol::MINUS, &[answer, probability]));
        }
        let pairs = self.heap.list(&pairs);
        self.give(2, pairs)
    }
}
