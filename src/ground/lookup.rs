//! In `number(B), Sum is A + B` with `Sum` and `A` known, only one `B` can do, so it is looked up rather than joined.

use super::Grounder;
use crate::program::Instruction;
use crate::term::{Symbol, Term};

/// A table with fewer answers is simply gone through.
const WORTH_AN_INDEX: usize = 16;

impl Grounder<'_> {
    /// If the next goal fixes the call's one variable, the answer that has that value, if there is one.
    pub(super) fn look_up(&mut self, table: u32) -> Option<Option<usize>> {
        let [variable] = self.args[..] else { return None };
        (self.tables[table].answers.len() >= WORTH_AN_INDEX).then_some(())?;
        let &Instruction::Is(result, expression) = self.world.database.code.instructions.get(self.address as usize)?
        else {
            return None;
        };
        let base = self.frames[self.frame as usize].base as usize;
        let value = |term: Term| self.heap.resolve(term.as_slot().map_or(term, |slot| self.heap.slots[base + slot]));
        let (result, (operator, &[left, right])) = (value(result).as_int()?, self.store.callable(expression)?) else {
            return None;
        };
        // Small integers have two bits to spare, so none of this overflows.
        let wanted = match (operator, value(left), value(right)) {
            (Symbol::PLUS, known, unknown) | (Symbol::PLUS, unknown, known) if unknown == variable => {
                result - known.as_int()?
            }
            (Symbol::MINUS, unknown, known) if unknown == variable => result + known.as_int()?,
            (Symbol::MINUS, known, unknown) if unknown == variable => known.as_int()? - result,
            _ => return None,
        };
        let called = &mut self.tables[table];
        let index = || {
            called
                .answers
                .iter()
                .enumerate()
                .map(|(answer, (bindings, _))| Some((bindings[0].as_int()?, answer)))
                .collect::<Option<_>>()
                .map(Box::new)
        };
        Some(called.by_integer.get_or_insert_with(index).as_ref()?.get(&wanted).copied())
    }
}
