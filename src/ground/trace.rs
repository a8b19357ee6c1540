//! Records which clauses gave each answer, for `explain`.

use super::{Grounder, Truth};
use crate::diagnostic::{Result, Span};
use crate::program::Predicate;
use crate::term::Term;

#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// A clause starts: its goal, unless it is the library's, and its place, unless it is a plain fact.
    Enter(Option<Term>, Option<Span>),
    Exit,
    /// An answer of a table is used.
    Use {
        table: u32,
        answer: usize,
    },
    Choice {
        variable: u32,
        value: usize,
    },
    /// A negation holds.
    Refuted(Term),
}

impl Note {
    pub(super) fn term_mut(&mut self) -> Option<&mut Term> {
        match self {
            Note::Enter(goal, _) => goal.as_mut(),
            Note::Refuted(goal) => Some(goal),
            _ => None,
        }
    }
}

/// One way in which an answer was found.
pub struct Derivation {
    pub table: u32,
    pub answer: usize,
    pub notes: Vec<Note>,
    /// The literals that it relies on.
    pub proof: Vec<Truth>,
}

#[derive(Default)]
pub struct Trace {
    /// Those of the present branch, with live terms.
    pub(super) notes: Vec<Note>,
    /// In the order they were found, so that the last are the query's own.
    pub derivations: Vec<Derivation>,
    pub(super) memory: usize,
}

impl Grounder<'_> {
    #[inline]
    pub(super) fn note(&mut self, note: Note) {
        if let Some(trace) = &mut self.trace {
            trace.notes.push(note);
        }
    }

    #[inline]
    pub(super) fn notes(&self) -> u32 {
        self.trace.as_ref().map_or(0, |trace| trace.notes.len() as u32)
    }

    #[cold]
    pub(super) fn note_clause(&mut self, predicate: &Predicate, entry: Option<u32>) {
        let code = &self.world.database.code;
        let goal = (!predicate.module.is_library).then(|| self.heap.compound(predicate.name, &self.args));
        self.note(Note::Enter(goal, entry.and_then(|entry| code.spans[code.body(entry).last()?.0])));
        if entry.is_none() {
            self.note(Note::Exit);
        }
    }

    /// The notes since the running table's clause began, with their terms stored.
    pub(super) fn stored_notes(&mut self) -> Result<Vec<Note>> {
        let mut notes =
            self.trace.as_ref().map_or(Vec::new(), |trace| trace.notes[self.context.notes_start as usize..].to_vec());
        for term in notes.iter_mut().filter_map(Note::term_mut) {
            *term = self.heap.freeze(&mut self.store, *term, &mut self.variables)?;
        }
        Ok(notes)
    }

    #[cold]
    pub(super) fn record_derivation(&mut self, table: u32, answer: usize) -> Result<()> {
        let (notes, proof) = (self.stored_notes()?, self.proof[self.context.proof_start as usize..].to_vec());
        if let Some(trace) = &mut self.trace {
            trace.memory += size_of::<Derivation>() + size_of_val(&notes[..]) + size_of_val(&proof[..]);
            trace.derivations.push(Derivation { table, answer, notes, proof });
        }
        Ok(())
    }
}
