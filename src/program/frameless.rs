//! Most recursion over lists and numbers is in clauses that unify, do arithmetic on integers and end in at most one call.
//! They need no frame, so they are compiled once more, to steps on registers.

use super::{Comparison, Database, Instruction, Predicate, PredicateId};
use crate::term::{Part, Register, Store, Symbol, Term, arithmetic};

/// A longer clause gains little, and its branches could multiply.
const MOST_STEPS: usize = 100;

pub enum Step {
    Load(Register, Term),
    Fresh(Register),
    Unify(Register, Register),
    /// Unifies a register with a compound, which has this functor.
    Match(Register, Term, Box<[Part]>),
    Build(Register, Term, Box<[Part]>),
    /// The result, the function and its operands.
    Compute(Register, Symbol, [Register; 2]),
    /// Unless it holds, it goes to the given step, or without one it fails.
    Compare(Comparison, [Register; 2], Option<u8>),
    Cut,
    Fail,
    Succeed,
    /// Copies registers, each from the second of a pair to the first, which puts the arguments in place. `None` calls the
    /// clause's own predicate.
    Call(Option<PredicateId>, Box<[[Register; 2]]>),
    /// Leaves the clause to run in a frame.
    GiveUp,
}

/// The arguments are in the first registers. No step does harm if it is repeated, so a clause can give up at any.
pub struct Steps {
    /// The position, the pattern and the functor of each argument of the head that is no variable.
    pub keys: Box<[(Register, Term, Term)]>,
    pub steps: Box<[Step]>,
}

/// A predicate's clauses. A set of them has a bit for each.
pub struct Frameless {
    pub clauses: Box<[Steps]>,
    /// The argument that most heads look at.
    pub switch: Register,
    /// Each functor or constant that a head has there, with the clauses that may match it.
    cases: Box<[(Term, u32)]>,
    /// Those that have a variable there.
    open: u32,
}

impl Frameless {
    /// The clauses that may match a call whose switch has this functor, or has none yet.
    #[inline(always)]
    pub fn candidates(&self, functor: Option<Term>) -> u32 {
        let Some(functor) = functor else { return (1 << self.clauses.len()) - 1 };
        self.cases.iter().find(|case| case.0 == functor).map_or(self.open, |case| case.1)
    }

    fn new(clauses: Box<[Steps]>, arity: usize) -> Frameless {
        let key = |clause: &Steps, at: usize| clause.keys.iter().find(|key| usize::from(key.0) == at).map(|key| key.2);
        let switch =
            (0..arity).rev().max_by_key(|&at| clauses.iter().filter_map(|own| key(own, at)).count()).unwrap_or(0);
        let with =
            |functor| (0..).zip(&clauses).fold(0, |set, (at, own)| set | u32::from(key(own, switch) == functor) << at);
        let cases = clauses.iter().filter_map(|own| key(own, switch)).map(|own| (own, with(Some(own)) | with(None)));
        Frameless { switch: switch as Register, cases: cases.collect(), open: with(None), clauses }
    }
}

#[derive(Clone)]
struct Allotted {
    /// For each slot that has a value by now.
    of_slots: Vec<Option<Register>>,
    used: usize,
}

struct Compiler<'a> {
    predicate: &'a Predicate,
    database: &'a Database,
    store: &'a Store,
    registers: Allotted,
    steps: Vec<Step>,
}

impl Predicate {
    /// Each clause's steps, unless the clauses are looked up in an index, or all need frames.
    #[inline(always)]
    pub fn frameless(&self, database: &Database) -> Option<&Frameless> {
        self.indexes.frameless.get_or_init(|| compile(self, database)).as_deref()
    }
}

fn compile(predicate: &Predicate, database: &Database) -> Option<Box<Frameless>> {
    if predicate.is_indexed() || predicate.is_ground_facts() || predicate.arity > MOST_STEPS {
        return None;
    }
    let store = &*database.store;
    let clause = |number: usize| {
        let (head, rule) = (predicate.head(number), predicate.rule(number));
        let registers = Allotted { of_slots: vec![None; rule.slots as usize], used: head.len() };
        let mut compiler = Compiler { predicate, database, store, registers, steps: Vec::new() };
        let steps = compiler.clause(head, rule.entry).map_or_else(|| vec![Step::GiveUp], |()| compiler.steps);
        let keys = (0..).zip(head).filter(|(_, pattern)| pattern.as_slot().is_none());
        Steps { keys: keys.map(|(at, &own)| (at, own, store.functor(own))).collect(), steps: steps.into() }
    };
    let all: Box<[Steps]> = (0..predicate.len()).map(clause).collect();
    all.iter()
        .any(|own| !matches!(own.steps[..], [Step::GiveUp]))
        .then(|| Box::new(Frameless::new(all, predicate.arity)))
}

/// Each method gives `None` for what has no steps.
impl Compiler<'_> {
    fn clause(&mut self, head: &[Term], entry: Option<u32>) -> Option<()> {
        (0..).zip(head).try_for_each(|(register, &pattern)| self.unify(register, pattern))?;
        match entry {
            Some(entry) => self.body(entry, None),
            None => self.push(Step::Succeed),
        }
    }

    fn push(&mut self, step: Step) -> Option<()> {
        (self.steps.len() < MOST_STEPS).then(|| self.steps.push(step))
    }

    fn register(&mut self) -> Option<Register> {
        self.registers.used += 1;
        Register::try_from(self.registers.used - 1).ok()
    }

    fn unify(&mut self, register: Register, pattern: Term) -> Option<()> {
        if let Some(own @ None) = pattern.as_slot().map(|slot| &mut self.registers.of_slots[slot]) {
            *own = Some(register);
            return Some(());
        }
        if pattern.is_ground() || !pattern.is_compound() {
            let other = self.value(pattern)?;
            return self.push(Step::Unify(register, other));
        }
        let mut inner = Vec::new();
        let parts = self.parts(pattern, |own, part| {
            inner.push((own.register()?, part));
            inner.last().map(|last| Part::New(last.0))
        })?;
        self.push(Step::Match(register, self.store.functor(pattern), parts))?;
        inner.into_iter().try_for_each(|(register, part)| self.unify(register, part))
    }

    /// `nested` stands in for the arguments that are compounds with variables.
    fn parts(
        &mut self,
        compound: Term,
        mut nested: impl FnMut(&mut Self, Term) -> Option<Part>,
    ) -> Option<Box<[Part]>> {
        let args = self.store.args(compound);
        // These come first, since they may give values to variables that also stand beside them.
        let others = args.iter().map(|&arg| match arg.as_slot() {
            Some(_) => Some(None),
            None if arg.is_ground() => self.value(arg).map(|own| Some(Part::Known(own))),
            None => nested(self, arg).map(Some),
        });
        let others: Vec<Option<Part>> = others.collect::<Option<_>>()?;
        let variable = |own: &mut Self, slot: usize| match own.registers.of_slots[slot] {
            Some(register) => Some(Part::Known(register)),
            None => own.register().map(|register| Part::New(*own.registers.of_slots[slot].insert(register))),
        };
        args.iter().zip(others).map(|(arg, other)| other.or_else(|| variable(self, arg.as_slot()?))).collect()
    }

    /// The register that holds a pattern's live term.
    fn value(&mut self, pattern: Term) -> Option<Register> {
        if let Some(known) = pattern.as_slot().and_then(|slot| self.registers.of_slots[slot]) {
            return Some(known);
        }
        let register = self.register()?;
        let step = match pattern.as_slot() {
            Some(slot) => Step::Fresh(*self.registers.of_slots[slot].insert(register)),
            None if pattern.is_ground() => Step::Load(register, pattern),
            None => {
                let parts = self.parts(pattern, |own, part| own.value(part).map(Part::Known))?;
                Step::Build(register, self.store.functor(pattern), parts)
            }
        };
        self.push(step).map(|()| register)
    }

    fn integer(&mut self, expression: Term) -> Option<Register> {
        match self.store.callable(expression) {
            Some((name, &[left, right])) if arithmetic::on_integers(name, 1, 1).is_some() => {
                let (result, operands) = (self.register()?, [self.integer(left)?, self.integer(right)?]);
                self.push(Step::Compute(result, name, operands)).map(|()| result)
            }
            _ if expression.as_int().is_some() || expression.as_slot().is_some() => self.value(expression),
            _ => None,
        }
    }

    fn call(&mut self, id: PredicateId, args: &[Term]) -> Option<()> {
        self.registers.used = self.registers.used.max(args.len());
        let sources: Vec<Register> = args.iter().map(|&arg| self.value(arg)).collect::<Option<_>>()?;
        let (mut saves, mut moves) = (Vec::new(), Vec::new());
        for (to, &from) in sources.iter().enumerate().filter(|&(to, &from)| to != usize::from(from)) {
            let (to, mut from) = (Register::try_from(to).ok()?, from);
            if from < to && sources[usize::from(from)] != from {
                saves.push([self.register()?, from]);
                from = saves.last()?[0];
            }
            moves.push([to, from]);
        }
        let is_other = !std::ptr::eq(self.database.predicate(id), self.predicate);
        self.push(Step::Call(is_other.then_some(id), [saves, moves].concat().into()))
    }

    /// `cut` is the slot that the clause's own cuts name.
    fn body(&mut self, mut address: u32, mut cut: Option<u32>) -> Option<()> {
        loop {
            address += 1;
            match self.database.code.instructions[address as usize - 1..] {
                [Instruction::Unify(left, right), ..] => {
                    let is_new = left.as_slot().is_some_and(|slot| self.registers.of_slots[slot].is_none());
                    let (pattern, known) = if is_new { (left, right) } else { (right, left) };
                    self.value(known).and_then(|register| self.unify(register, pattern))?
                }
                [Instruction::Is(result, expression), ..] if expression.as_slot().is_none() => {
                    self.integer(expression).and_then(|register| self.unify(register, result))?
                }
                [Instruction::Compare(comparison, left, right), ..] => {
                    let operands = [self.integer(left)?, self.integer(right)?];
                    self.push(Step::Compare(comparison, operands, None))?
                }
                [
                    Instruction::If { slot, otherwise },
                    Instruction::Compare(comparison, left, right),
                    Instruction::Then { slot: ended, .. },
                    ..,
                ] if ended == slot => {
                    let operands = [self.integer(left)?, self.integer(right)?];
                    let (fork, before) = (self.steps.len(), self.registers.clone());
                    self.push(Step::GiveUp)?;
                    self.body(address + 2, cut)?;
                    self.steps[fork] = Step::Compare(comparison, operands, Some(self.steps.len() as u8));
                    (self.registers, address) = (before, otherwise);
                }
                [Instruction::Jump(target), ..] => address = target,
                [Instruction::MarkEntry(slot), ..] => cut = Some(slot),
                [Instruction::Cut(slot), ..] if cut == Some(slot) => self.push(Step::Cut)?,
                [Instruction::Fail, ..] => return self.push(Step::Fail),
                [Instruction::Return, ..] => return self.push(Step::Succeed),
                [Instruction::Call { predicate, goal, is_last: true }, ..]
                    if self.database.predicate(predicate).is_plain() && self.store.args(goal).len() <= MOST_STEPS =>
                {
                    return self.call(predicate, self.store.args(goal));
                }
                _ => return None,
            }
        }
    }
}
