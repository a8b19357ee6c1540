//! Negation and `findall`, which run a goal to exhaustion and keep each solution with its truth.

use super::machine::Alternative;
use super::{Grounder, Note, Truth};
use crate::diagnostic::Result;
use crate::program::Barrier;
use crate::term::{Symbol, Term};

impl Grounder<'_> {
    pub(super) fn keep_solution(&mut self, template: Term, base: usize) -> Result<bool> {
        let truth = self.graph.all(&self.proof[self.context.proof_start as usize..]);
        if let (Truth::TRUE, Some((Barrier::Negation, height, _))) = (truth, self.context.barrier) {
            // One certain solution settles a negation.
            if let Alternative::Collected { start } = self.choices[height as usize].alternative {
                self.found.truncate(start);
            }
            self.cut_to(height as usize);
            return Ok(false);
        }
        let solution = self.heap.instantiate(&self.store, template, base);
        self.variables.clear();
        self.found.push((self.heap.freeze(&mut self.store, solution, &mut self.variables)?, truth));
        Ok(false)
    }

    pub(super) fn refute(&mut self, negation: Term, base: usize) -> bool {
        if self.trace.is_some() {
            let negation = self.heap.instantiate(&self.store, negation, base);
            self.note(Note::Refuted(negation));
        }
        let holds = match self.found[self.collected..] {
            [] => Truth::FALSE,
            [(_, only)] => only,
            ref several => self.graph.any(several.iter().map(|&(_, truth)| [truth])),
        };
        self.found.truncate(self.collected);
        self.require(!holds)
    }

    /// The solutions as the library sees them: `certain(Items)`, or `uncertain(Pairs)` of `Item-Truth`.
    pub(super) fn gather(&mut self) -> Term {
        let mut solutions = self.found.split_off(self.collected);
        for (item, _) in &mut solutions {
            *item = self.heap.thaw(&self.store, *item, &mut Vec::new());
        }
        self.solutions_term(&solutions)
    }

    pub(super) fn solutions_term(&mut self, solutions: &[(Term, Truth)]) -> Term {
        let is_certain = solutions.iter().all(|&(_, truth)| truth == Truth::TRUE);
        let mut list = Term::NIL;
        for &(item, truth) in solutions.iter().rev() {
            let item = if is_certain { item } else { self.heap.compound(Symbol::MINUS, &[item, truth.to_term()]) };
            list = self.heap.compound(Symbol::CONS, &[item, list]);
        }
        self.heap.compound(if is_certain { Symbol::CERTAIN } else { Symbol::UNCERTAIN }, &[list])
    }
}
