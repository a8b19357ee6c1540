//! The instructions that clause bodies are compiled to. Their terms are patterns over the clause's slots.

use super::{Module, PredicateId};
use crate::diagnostic::Span;
use crate::term::Term;
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    /// The last call of a body gives up its frame first.
    Call {
        predicate: PredicateId,
        goal: Term,
        is_last: bool,
    },
    /// `call(Goal, Extra...)`, where the goal is known only when it runs.
    CallTerm {
        call: Term,
        module: Module,
    },
    Unify(Term, Term),
    Is(Term, Term),
    Compare(Comparison, Term, Term),
    /// Goes on, and on backtracking goes to the address.
    Try(u32),
    Jump(u32),
    Fail,
    Return,
    /// Keeps in a slot the state at which the clause was called.
    MarkEntry(u32),
    /// Keeps in a slot the present state.
    Mark(u32),
    /// Drops the alternatives made since the slot's mark.
    Cut(u32),
    /// Starts a condition: a `Mark` and a `Try` at once.
    If {
        slot: u32,
        otherwise: u32,
    },
    /// Ends a condition. A soft one drops only the else branch.
    Then {
        slot: u32,
        is_soft: bool,
    },
    /// Runs what follows to exhaustion, and then goes to `exit`.
    Collect {
        barrier: Barrier,
        exit: u32,
    },
    /// Keeps one solution of the collected goal.
    Found(Term),
    /// Goes on in the worlds where the collected goal has no solution. The term is the negation as written.
    Refute(Term),
    /// Puts the collected solutions in a slot, as `certain(Items)` or `uncertain(ItemTruthPairs)`.
    Gather(u32),
    /// Requires that a choice takes the value numbered `value`.
    Choose {
        rule: u32,
        value: Term,
    },
    /// Adds the frame's slots to the table being filled.
    Answer,
}

/// A construct that needs its goal finished, so that no cycle may pass through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Negation,
    /// Collects a solution for each proof.
    Findall,
    /// Collects solutions whose repeats will not matter.
    Answers,
    Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
}

impl Comparison {
    pub fn named(name: &str) -> Option<Comparison> {
        Some(match name {
            "<" => Comparison::Less,
            ">" => Comparison::Greater,
            "=<" => Comparison::AtMost,
            ">=" => Comparison::AtLeast,
            "=:=" => Comparison::Equal,
            "=\\=" => Comparison::Unequal,
            _ => return None,
        })
    }

    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Less => order.is_lt(),
            Comparison::Greater => order.is_gt(),
            Comparison::AtMost => order.is_le(),
            Comparison::AtLeast => order.is_ge(),
            Comparison::Equal => order.is_eq(),
            Comparison::Unequal => order.is_ne(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Code {
    /// The address of the first instruction.
    pub origin: u32,
    pub instructions: Vec<Instruction>,
    /// The goal that each instruction came from, or `None` inside the standard library.
    pub spans: Vec<Option<Span>>,
}

impl Code {
    pub fn next_address(&self) -> u32 {
        self.origin + self.instructions.len() as u32
    }

    pub fn push(&mut self, instruction: Instruction, span: Option<Span>) -> u32 {
        self.instructions.push(instruction);
        self.spans.push(span);
        self.next_address() - 1
    }

    /// Points the branch at `address` to the next instruction to be pushed.
    pub fn land(&mut self, address: u32) {
        let here = self.next_address();
        if let Instruction::Try(target)
        | Instruction::Jump(target)
        | Instruction::If { otherwise: target, .. }
        | Instruction::Collect { exit: target, .. } = &mut self.instructions[(address - self.origin) as usize]
        {
            *target = here;
        }
    }

    /// The instructions of the body that starts at `entry`, with their addresses.
    pub fn body(&self, entry: u32) -> impl Iterator<Item = (usize, Instruction)> + '_ {
        let at = |address: usize| self.instructions.get(address).map(|&instruction| (address, instruction));
        // The heads of a disjunction each start with a jump back to the body that they share.
        std::iter::successors(at(entry as usize), move |&(address, instruction)| match instruction {
            Instruction::Return => None,
            Instruction::Jump(target) if target as usize <= address => at(target as usize),
            _ => at(address + 1),
        })
    }
}
