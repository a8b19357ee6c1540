//! Calling a predicate: by its clauses, or by a goal that is built as the program runs.

use super::machine::Alternative;
use super::{Grounder, Note};
use crate::diagnostic::{Cause, Fault, Result, Span, fault};
use crate::limits::deeper;
use crate::program::{
    BodyCompiler, Cursor, Definition, Instruction, Module, Predicate, PredicateId, Tabling, for_any_arity,
};
use crate::syntax::{Node, show};
use crate::term::{Symbol, Term};
use smallvec::SmallVec;

/// An argument with more compounds than this is not stored just to look it up.
const LARGEST_KEY: usize = 256;

pub(super) fn needs_actual_tensors() -> Fault {
    fault("this goal depends on the values of its tensors", "ground it for each example")
        .because(Cause::NeedsActualTensors)
}

fn is_connective(name: Symbol, arity: usize) -> bool {
    matches!((name.text(), arity), ("," | ";" | "->" | "*->", 2) | ("!", 0))
}

impl<'p> Grounder<'p> {
    /// Calls a predicate on `args`. The registers say where to go on.
    #[inline]
    pub(super) fn call(&mut self, id: PredicateId, is_last: bool) -> Result<bool> {
        let database = self.world.database;
        let predicate = database.predicate(id);
        match predicate.definition {
            Definition::Builtin(builtin) => return self.builtin(builtin),
            Definition::Missing => return self.unknown(predicate.name, predicate.arity),
            Definition::Clauses if predicate.holds_tensors && self.is_abstract => return Err(needs_actual_tensors()),
            Definition::Clauses if predicate.module.is_library => {}
            Definition::Clauses => self.last_called = Some(id),
        }
        let is_uncertain_goal = |&arg: &Term| {
            self.heap.callable(&self.store, arg).is_some_and(|(name, _)| database.is_uncertain_name(name))
        };
        match predicate.tabling {
            Tabling::Always | Tabling::Shared | Tabling::Requested => return self.call_tabled(id),
            Tabling::IfUncertain if self.args.iter().any(is_uncertain_goal) => return self.call_tabled(id),
            _ if is_last && self.trace.is_none() => self.leave_frame(),
            _ => {}
        }
        self.call_clauses(predicate)
    }

    fn unknown(&self, name: Symbol, arity: usize) -> Result<bool> {
        let database = self.world.database;
        if database.unknown_fails { Ok(false) } else { Err(database.unknown_predicate(name, arity)) }
    }

    #[inline(always)]
    pub(super) fn call_clauses(&mut self, predicate: &'p Predicate) -> Result<bool> {
        match self.frameless(predicate) {
            Some(own) => self.call_frameless(predicate, own, 0),
            None => self.call_with_frames(predicate),
        }
    }

    #[inline(always)]
    pub(super) fn call_with_frames(&mut self, predicate: &'p Predicate) -> Result<bool> {
        let mut candidates = self.candidates(predicate)?;
        match self.next_match(predicate, &mut candidates) {
            Some(clause) => self.enter_clause(predicate, clause, candidates),
            None => Ok(false),
        }
    }

    #[inline(always)]
    pub(super) fn candidates(&mut self, predicate: &'p Predicate) -> Result<Cursor<'p>> {
        if predicate.is_indexed() {
            for arg in self.args.iter_mut().filter(|arg| arg.is_compound() && !arg.is_ground()) {
                if self.heap.is_ground_within(*arg, LARGEST_KEY) == Some(true) {
                    *arg = self.heap.freeze(&mut self.store, *arg, &mut self.variables)?;
                }
            }
            if predicate.is_looked_into()
                && let Some(at) = self.args.iter().position(|arg| arg.is_compound() && !arg.is_ground())
                && let Some((name, inside)) = self.heap.callable(&self.store, self.args[at])
            {
                let inside: SmallVec<[Term; 8]> = inside.iter().map(|&arg| self.heap.resolve(arg)).collect();
                return Ok(predicate.candidates_within(&self.store, &self.args, at, (name, &inside)));
            }
        }
        Ok(predicate.candidates(&self.args))
    }

    #[inline(always)]
    pub(super) fn next_match(&self, predicate: &Predicate, candidates: &mut Cursor) -> Option<usize> {
        'clauses: for clause in candidates {
            for (&pattern, &arg) in predicate.head(clause).iter().zip(&self.args) {
                if !self.heap.may_match(&self.store, pattern, arg) {
                    continue 'clauses;
                }
            }
            return Some(clause);
        }
        None
    }

    /// Looks ahead for another clause first, so that a call with only one leaves no choice point.
    #[inline(always)]
    pub(super) fn enter_clause(
        &mut self,
        predicate: &'p Predicate,
        clause: usize,
        mut rest: Cursor<'p>,
    ) -> Result<bool> {
        self.entry_height = self.choices.len();
        if let Some(clause) = self.next_match(predicate, &mut rest) {
            self.push_choice(Alternative::Clauses { predicate, clause, rest });
        }
        self.enter_frame(predicate, clause)
    }

    #[inline(always)]
    pub(super) fn enter_frame(&mut self, predicate: &'p Predicate, clause: usize) -> Result<bool> {
        let rule = predicate.rule(clause);
        let has_frame = rule.slots > 0 || rule.entry.is_some();
        let base = if has_frame { self.push_frame(rule.slots, rule.entry.unwrap_or_default()) } else { 0 };
        for (&pattern, &arg) in predicate.head(clause).iter().zip(&self.args) {
            if !self.heap.matches(&self.store, pattern, base, arg)? {
                return Ok(false);
            }
        }
        if self.trace.is_some() {
            self.note_clause(predicate, rule.entry);
        }
        if has_frame && rule.entry.is_none() {
            self.leave_frame();
        }
        Ok(true)
    }

    /// `call(Goal, Extra...)`
    pub(super) fn call_term(&mut self, goal: Term, extra: &[Term], module: Module) -> Result<bool> {
        let goal = self.heap.resolve(goal);
        let Some((name, args)) = self.heap.callable(&self.store, goal) else {
            let what = if goal.is_variable() { "an unbound variable".to_string() } else { show(&self.store, goal) };
            return Err(fault(format!("{what} is called as a goal"), "a goal is an atom or a compound term"));
        };
        self.args.clear();
        self.args.extend(args.iter().chain(extra).map(|&arg| self.heap.resolve(arg)));
        if let Some(id) = self.world.database.find(module, name, self.args.len()) {
            return self.call(id, false);
        }
        let args = self.args.clone();
        match &args[..] {
            [called, extra @ ..] if name == Symbol::CALL => {
                self.tick()?;
                self.heap.check_path(extra.len().saturating_sub(1 << 16))?;
                deeper(|| self.call_term(*called, extra, module))
            }
            _ if is_connective(name, args.len()) => {
                let whole = self.heap.compound(name, &args);
                self.call_connectives(whole, module)
            }
            _ if let Some(id) = self.world.database.find(Module::USER, for_any_arity(name), 1) => {
                self.args = vec![self.heap.list(&args)];
                self.call(id, false)
            }
            _ => self.unknown(name, args.len()),
        }
    }

    /// Compiles a goal's connectives once for each arrangement of them, with the other goals as its variables.
    fn call_connectives(&mut self, goal: Term, module: Module) -> Result<bool> {
        let mut leaves = Vec::new();
        let skeleton = self.skeleton(goal, &mut leaves, 0)?;
        let (entry, slots) = match self.skeletons.get(&(skeleton, module)) {
            Some(&known) => known,
            None => {
                let (entry, body) = (self.code.next_address(), Node::from_term(&self.store, skeleton, Span::default()));
                let resolve = &mut |_, _| unreachable!("a skeleton names no predicate");
                let (code, store) = (&mut self.code, &mut self.store);
                let mut compiler = BodyCompiler { code, store, resolve, module, is_users: false, slots: leaves.len() };
                compiler.body(&body)?;
                let compiled = (entry, compiler.slots as u32);
                self.code.push(Instruction::Return, None);
                *self.skeletons.entry((skeleton, module)).or_insert(compiled)
            }
        };
        self.entry_height = self.choices.len();
        self.note(Note::Enter(None, None));
        let base = self.push_frame(slots, entry);
        self.heap.slots[base..][..leaves.len()].copy_from_slice(&leaves);
        Ok(true)
    }

    fn skeleton(&mut self, goal: Term, leaves: &mut Vec<Term>, depth: usize) -> Result<Term> {
        let goal = self.heap.resolve(goal);
        match self.heap.callable(&self.store, goal) {
            Some((name, &[left, right])) if is_connective(name, 2) => {
                let depth = depth + usize::from(!goal.is_ground());
                self.heap.check_path(depth)?;
                let parts = deeper(|| {
                    Ok::<_, Fault>([self.skeleton(left, leaves, depth)?, self.skeleton(right, leaves, depth)?])
                })?;
                Ok(self.store.compound(name, &parts))
            }
            Some((name, [])) if is_connective(name, 0) => Ok(goal),
            _ => {
                leaves.push(goal);
                Ok(Term::slot(leaves.len() - 1))
            }
        }
    }
}
