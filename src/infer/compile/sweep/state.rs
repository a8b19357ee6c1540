//! What rules do to one state.
//!
//! A state is words: the atoms' values, whether each atom has been derived, the support among the atoms of cycles,
//! and the variables' values.

use super::Steps;
use super::layout::{Layout, Settling, WORD_BITS};
use super::steps::{Head, Rule};
use super::support::bits;
use crate::infer::formula::{Literal, Subject};
use smallvec::SmallVec;

/// A word's position, and some of its bits.
#[derive(Clone, Copy)]
pub struct Field {
    pub word: usize,
    pub mask: u16,
}

#[derive(Clone, Copy)]
pub struct Test {
    field: Field,
    expected: u16,
    is_negated: bool,
}

impl Test {
    #[inline]
    pub fn passes(&self, state: &[u16]) -> bool {
        (state[self.field.word] & self.field.mask == self.expected) != self.is_negated
    }
}

#[derive(Clone, Copy)]
enum Effect {
    Derive(Field),
    /// For an atom on a cycle, with the bits of the atoms of that cycle that it follows from.
    Support {
        head: u16,
        via: u16,
    },
    Forbid,
}

/// A rule as tests and an effect on states.
pub struct Action {
    pub tests: SmallVec<[Test; 3]>,
    /// What it asks of the step's pivot.
    pub pivot: SmallVec<[(u32, bool); 1]>,
    effect: Effect,
}

/// `Settling` for one word of atoms.
#[derive(Clone, Copy, Default)]
pub struct Masks {
    word: usize,
    checked: u16,
    confirmed: u16,
    derived: u16,
    forgotten: u16,
    /// Like `confirmed`, for atoms on cycles.
    released: u16,
}

impl Layout {
    /// Where a vertex's value is.
    pub fn field(&self, steps: &Steps, vertex: u32) -> Field {
        let slot = self.slots[vertex as usize];
        if vertex < steps.variables {
            return Field { word: 2 * self.atom_words + self.rows + slot as usize, mask: u16::MAX };
        }
        Field { word: (slot / WORD_BITS) as usize, mask: 1 << (slot % WORD_BITS) }
    }

    /// Whether an atom has been derived.
    #[inline]
    pub fn is_derived(&self, state: &[u16], atom: Field) -> bool {
        state[self.atom_words + atom.word] & atom.mask != 0
    }

    pub fn action(&self, steps: &Steps, rule: &Rule, pivot: Option<u32>) -> Action {
        let (mut tests, mut on_pivot) = (SmallVec::new(), SmallVec::new());
        for &literal @ Literal { subject, is_negated } in &rule.body {
            match subject {
                Subject::Value { variable, value } if Some(variable) == pivot => on_pivot.push((value, is_negated)),
                _ => {
                    let field = self.field(steps, steps.vertex(literal));
                    let expected = if let Subject::Value { value, .. } = subject { value as u16 } else { field.mask };
                    tests.push(Test { field, expected, is_negated });
                }
            }
        }
        let effect = match rule.head {
            Head::Atom(head) if steps.is_cyclic[head as usize] => Effect::Support {
                head: self.field(steps, head).mask,
                via: rule.via.iter().fold(0, |all, &via| all | self.field(steps, via).mask),
            },
            Head::Atom(head) => Effect::Derive(self.field(steps, head)),
            Head::Forbid | Head::Mark(_) => Effect::Forbid,
        };
        Action { tests, pivot: on_pivot, effect }
    }

    pub fn masks(&self, steps: &Steps, settling: &Settling) -> Vec<Masks> {
        let mut all: Vec<Masks> = (0..self.atom_words).map(|word| Masks { word, ..Masks::default() }).collect();
        let mut note = |vertices: &[u32], which: fn(&mut Masks, bool) -> &mut u16| {
            for (field, &vertex) in vertices.iter().map(|&vertex| self.field(steps, vertex)).zip(vertices) {
                *which(&mut all[field.word], steps.is_cyclic[vertex as usize]) |= field.mask;
            }
        };
        note(&settling.checked, |masks, _| &mut masks.checked);
        note(
            &settling.confirmed,
            |masks, is_cyclic| if is_cyclic { &mut masks.released } else { &mut masks.confirmed },
        );
        note(&settling.derived, |masks, _| &mut masks.derived);
        note(&settling.forgotten, |masks, _| &mut masks.forgotten);
        all.retain(|masks| masks.checked | masks.confirmed | masks.derived | masks.forgotten | masks.released != 0);
        all
    }

    #[inline]
    fn rows<'s>(&self, state: &'s mut [u16]) -> (&'s mut u16, &'s mut [u16]) {
        let (flags, rest) = state.split_at_mut(2 * self.atom_words);
        (&mut flags[self.atom_words], &mut rest[..self.rows])
    }

    /// Applies a rule whose body holds. False if the state is then impossible.
    #[inline]
    pub fn fire(&self, action: &Action, state: &mut [u16]) -> bool {
        match action.effect {
            Effect::Forbid => return false,
            Effect::Derive(head) => state[self.atom_words + head.word] |= head.mask,
            Effect::Support { head, .. } if state[0] & head == 0 => return false,
            Effect::Support { head, via } => {
                let (derived, rows) = self.rows(state);
                self.support.add(head, via, derived, rows);
            }
        }
        true
    }

    /// Closes the support again, after two states have been merged.
    #[inline]
    pub fn close_support(&self, state: &mut [u16]) {
        let (derived, rows) = self.rows(state);
        self.support.close(derived, rows);
    }

    /// Checks, closes and forgets atoms. False if the state is impossible.
    #[inline]
    pub fn settle(&self, all: &[Masks], state: &mut [u16]) -> bool {
        for masks in all {
            let (value, derived) = (state[masks.word], state[self.atom_words + masks.word]);
            if derived & !value & masks.checked != 0 || (derived ^ value) & masks.confirmed != 0 {
                return false;
            }
            if !bits(masks.released & value & !derived).all(|atom| self.support.release(atom, self.rows(state).1)) {
                return false;
            }
            state[masks.word] = (value | derived & masks.derived) & !masks.forgotten;
            state[self.atom_words + masks.word] = derived & !(masks.confirmed | masks.derived | masks.released);
        }
        true
    }
}
