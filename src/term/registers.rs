//! Where a clause without a frame keeps its live terms.

use super::{Heap, Store, Term, tag};
use crate::diagnostic::Result;

pub type Register = u8;

/// An argument of a compound.
#[derive(Clone, Copy)]
pub enum Part {
    /// It gives the register its first value.
    New(Register),
    Known(Register),
}

/// Every number names one, so none is checked.
pub struct Registers([Term; 1 << Register::BITS]);

impl Default for Registers {
    fn default() -> Self {
        Registers([Term::NIL; _])
    }
}

impl std::ops::Index<Register> for Registers {
    type Output = Term;

    #[inline(always)]
    fn index(&self, register: Register) -> &Term {
        &self.0[usize::from(register)]
    }
}

impl std::ops::IndexMut<Register> for Registers {
    #[inline(always)]
    fn index_mut(&mut self, register: Register) -> &mut Term {
        &mut self.0[usize::from(register)]
    }
}

impl Heap {
    /// Unifies a live term with a compound of registers.
    #[inline(always)]
    pub fn match_parts(
        &mut self,
        store: &Store,
        value: Term,
        functor: Term,
        parts: &[Part],
        registers: &mut Registers,
    ) -> Result<bool> {
        let value = self.resolve(value);
        if value.is_variable() {
            let built = self.build(functor, parts, registers);
            self.bind(value, built);
            return Ok(true);
        }
        if !value.is_compound() || functor != self.cell(store, value, 0) {
            return Ok(false);
        }
        if let [Part::New(first), Part::New(second)] = *parts {
            (registers[second], registers[first]) = (self.cell(store, value, 2), self.cell(store, value, 1));
            return Ok(true);
        }
        for (at, &part) in parts.iter().enumerate() {
            let arg = self.cell(store, value, at + 1);
            match part {
                Part::New(register) => registers[register] = arg,
                Part::Known(register) if self.unify(store, registers[register], arg)? => {}
                Part::Known(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// A compound of registers. A new variable lives in the cell of its argument.
    #[inline(always)]
    pub fn build(&mut self, functor: Term, parts: &[Part], registers: &mut Registers) -> Term {
        let address = self.cells.len() as u64;
        let mut arg = |at: u64, part: Part| match part {
            Part::New(register) => {
                registers[register] = Term::tagged(tag::VARIABLE, address + at);
                registers[register]
            }
            Part::Known(register) => registers[register],
        };
        match *parts {
            [first, second] => self.cells.extend_from_slice(&[functor, arg(1, first), arg(2, second)]),
            _ => self.cells.extend(std::iter::once(functor).chain((1..).zip(parts).map(|(at, &part)| arg(at, part)))),
        }
        Term::tagged(tag::CELL, address)
    }
}
