//! Runs the clauses that need no frame, from one last call to the next.

use super::Grounder;
use super::machine::Alternative;
use crate::diagnostic::Result;
use crate::program::{Frameless, Predicate, Step};
use crate::term::{Heap, Register, Registers, Term, arithmetic};

enum End<'p> {
    Fails,
    Succeeds,
    Recurs,
    Calls(&'p Predicate),
    GivesUp,
}

#[inline(always)]
fn integers(heap: &Heap, registers: &Registers, [a, b]: [Register; 2]) -> Option<(i64, i64)> {
    Some((heap.resolve(registers[a]).as_int()?, heap.resolve(registers[b]).as_int()?))
}

impl<'p> Grounder<'p> {
    /// `explain` needs every frame.
    #[inline(always)]
    pub(super) fn frameless(&self, predicate: &'p Predicate) -> Option<&'p Frameless> {
        predicate.frameless(self.world.database).filter(|_| self.trace.is_none())
    }

    /// Tries the clauses from `first` on.
    #[inline(never)]
    pub(super) fn call_frameless(
        &mut self,
        mut predicate: &'p Predicate,
        mut own: &'p Frameless,
        first: usize,
    ) -> Result<bool> {
        self.args.iter().enumerate().for_each(|(at, &arg)| self.registers[at as Register] = arg);
        let mut allowed = u32::MAX << first;
        loop {
            // Without arguments, the switch's register may hold anything.
            let switch = Some(own.switch).filter(|_| predicate.arity > 0);
            let functor = switch.and_then(|at| self.heap.functor(&self.store, self.registers[at]));
            let mut candidates = own.candidates(functor) & std::mem::replace(&mut allowed, u32::MAX);
            self.entry_height = self.choices.len();
            if candidates & candidates.wrapping_sub(1) != 0 {
                candidates = self.keep_alternatives(predicate, own, candidates);
            }
            let clause = candidates.trailing_zeros() as usize;
            let Some(steps) = own.clauses.get(clause) else { return Ok(false) };
            match self.run_steps(&steps.steps).unwrap_or(End::GivesUp) {
                End::Fails => return Ok(false),
                End::Succeeds => return Ok(true),
                End::GivesUp => {
                    self.take_args(predicate);
                    return self.enter_frame(predicate, clause);
                }
                End::Recurs => {}
                End::Calls(called) if let Some(its) = self.frameless(called) => (predicate, own) = (called, its),
                End::Calls(called) => {
                    self.take_args(called);
                    return self.call_with_frames(called);
                }
            }
            self.tick()?;
        }
    }

    #[inline(always)]
    fn take_args(&mut self, predicate: &Predicate) {
        self.args.clear();
        (0..predicate.arity).for_each(|at| self.args.push(self.heap.resolve(self.registers[at as Register])));
    }

    /// Drops the candidates that another argument rules out, and leaves a choice point if several remain.
    #[inline(never)]
    fn keep_alternatives(&mut self, predicate: &'p Predicate, own: &'p Frameless, mut candidates: u32) -> u32 {
        for (clause, steps) in own.clauses.iter().enumerate() {
            let may_match = |&(at, pattern, functor): &(Register, Term, Term)| {
                self.heap.may_have(&self.store, pattern, || functor, self.heap.resolve(self.registers[at]))
            };
            if candidates >> clause & 1 == 1 && !steps.keys.iter().all(may_match) {
                candidates ^= 1 << clause;
            }
        }
        if let later @ 1.. = candidates & candidates.wrapping_sub(1) {
            self.take_args(predicate);
            self.push_choice(Alternative::Frameless { predicate, own, clause: later.trailing_zeros() as usize });
        }
        candidates
    }

    /// `None` for a number that is no small integer and for any fault, both of which are left to the frame.
    #[inline(always)]
    fn run_steps(&mut self, steps: &[Step]) -> Option<End<'p>> {
        let mut pending = steps.iter();
        loop {
            let (heap, store, registers) = (&mut self.heap, &self.store, &mut self.registers);
            match *pending.next()? {
                Step::Load(to, term) => registers[to] = term,
                Step::Fresh(to) => registers[to] = heap.variable(),
                Step::Unify(a, b) if heap.unify(store, registers[a], registers[b]).ok()? => {}
                Step::Match(whole, functor, ref parts)
                    if heap.match_parts(store, registers[whole], functor, parts, registers).ok()? => {}
                Step::Unify(..) | Step::Match(..) | Step::Fail => return Some(End::Fails),
                Step::Build(to, functor, ref parts) => registers[to] = heap.build(functor, parts, registers),
                Step::Compute(to, name, operands) => {
                    let (a, b) = integers(heap, registers, operands)?;
                    registers[to] = Term::small_int(arithmetic::on_integers(name, a, b)?)?;
                }
                Step::Compare(comparison, operands, otherwise) => {
                    let (a, b) = integers(heap, registers, operands)?;
                    if !comparison.holds(a.cmp(&b)) {
                        let Some(step) = otherwise else { return Some(End::Fails) };
                        pending = steps[usize::from(step)..].iter();
                    }
                }
                Step::Cut => self.cut_to(self.entry_height),
                Step::Succeed => return Some(End::Succeeds),
                Step::GiveUp => return None,
                Step::Call(None, ref moves) => {
                    moves.iter().for_each(|&[to, from]| registers[to] = registers[from]);
                    return Some(End::Recurs);
                }
                Step::Call(Some(id), ref moves) => {
                    // An action may have given it facts since the steps were made.
                    let called = Some(self.world.database.predicate(id)).filter(|own| own.is_plain())?;
                    moves.iter().for_each(|&[to, from]| registers[to] = registers[from]);
                    if !called.module.is_library {
                        self.last_called = Some(id);
                    }
                    return Some(End::Calls(called));
                }
            }
        }
    }
}
