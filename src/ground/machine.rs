//! The solver's state and its main loop. All control lives on explicit stacks.

use super::numbers::Key;
use super::prune::Pruning;
use super::table::{Answers, Tables};
use super::{Graph, Note, Trace, Truth, World};
use crate::diagnostic::{Fault, Result, Span, fault};
use crate::limits::Usage;
use crate::program::{Barrier, Code, Cursor, Frameless, Instruction, Module, Predicate, PredicateId, Tabling};
use crate::syntax::show;
use crate::term::{Heap, Mark, Registers, Store, Term, Variables};
use hashbrown::{HashMap, HashSet};
use std::time::Instant;

/// Limits are checked once in this many steps.
const CHECK_EVERY: u32 = 1 << 12;

/// A running clause.
#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    pub parent: u32,
    /// Where the parent goes on.
    pub resume: u32,
    pub base: u32,
    pub size: u32,
}

/// What surrounds the running goal.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// The table being filled.
    pub owner: u32,
    /// Where this goal's part of `proof` starts.
    pub proof_start: u32,
    /// Likewise for the trace.
    pub notes_start: u32,
    /// The innermost barrier, its choice point, and how many tables were unfinished when it began.
    pub barrier: Option<(Barrier, u32, u32)>,
    /// Whether each proof of an answer counts, as it does directly under `findall`.
    pub lists_proofs: bool,
    /// Whether its answers go straight to a query that keeps repeats.
    pub keeps_repeats: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Alternative<'p> {
    Branch,
    /// The else branch of a soft cut whose condition held.
    Dropped,
    Clauses {
        predicate: &'p Predicate,
        clause: usize,
        rest: Cursor<'p>,
    },
    Frameless {
        predicate: &'p Predicate,
        own: &'p Frameless,
        clause: usize,
    },
    Answers {
        table: u32,
        next: usize,
    },
    /// A table's clauses are exhausted.
    Completion {
        table: u32,
    },
    Feed {
        consumer: u32,
    },
    /// A collected goal is exhausted, and its solutions start here in `found`.
    Collected {
        start: usize,
    },
}

pub(super) struct Choice<'p> {
    pub alternative: Alternative<'p>,
    pub context: Context,
    mark: Mark,
    frame: u32,
    address: u32,
    frames: u32,
    proof: u32,
    notes: u32,
    /// Where its arguments start in `saved`.
    pub saved: u32,
}

/// A call has few arguments, for which a loop beats a call to `memcpy`.
#[inline(always)]
fn move_few(to: &mut Vec<Term>, terms: &[Term]) {
    terms.iter().for_each(|&term| to.push(term));
}

/// The scratch state of queries against one world. Its tables serve every later query.
pub struct Grounder<'p> {
    pub world: World<'p>,
    pub store: Store,
    pub graph: Graph,
    /// One variable for each set of learnable probabilities that has been met.
    pub learnable: Graph,
    /// Whether tensors are placeholders, so that any use of their values must be refused.
    pub is_abstract: bool,
    /// All that networks and choices have had, in groundings with placeholders.
    pub used_terms: HashSet<Term>,
    /// Whether anything here depends on the weights as they were when it was grounded.
    pub used_oracle: bool,
    pub pruning: Pruning,
    /// Kept only for `explain`.
    pub trace: Option<Trace>,
    pub(super) tables: Tables,
    pub(super) heap: Heap,
    pub(super) frames: Vec<Frame>,
    pub(super) choices: Vec<Choice<'p>>,
    pub(super) args: Vec<Term>,
    pub(super) registers: Registers,
    pub(super) saved: Vec<Term>,
    /// The uncertain literals that the present branch relies on.
    pub(super) proof: Vec<Truth>,
    pub(super) found: Vec<(Term, Truth)>,
    /// Where the solutions of the goal that was just exhausted start in `found`.
    pub(super) collected: usize,
    pub(super) variables: Variables,
    pub(super) context: Context,
    pub(super) frame: u32,
    pub(super) address: u32,
    /// The number of choice points when the running predicate was called.
    pub(super) entry_height: usize,
    /// Code compiled as the program runs. Its first instruction is the one `Answer`.
    pub(super) code: Code,
    pub(super) skeletons: HashMap<(Term, Module), (u32, u32)>,
    /// The table that the running query is, if it is one.
    pub(super) wants_only_table: Option<Key>,
    pub(super) last_called: Option<PredicateId>,
    steps: u32,
    start: Instant,
}

impl<'p> Grounder<'p> {
    pub fn new(world: World<'p>) -> Self {
        let mut code = Code { origin: world.database.code.next_address(), ..Code::default() };
        code.push(Instruction::Answer, None);
        Grounder {
            world,
            store: Store::over(&world.database.store),
            graph: Graph::default(),
            learnable: Graph::default(),
            is_abstract: false,
            used_terms: HashSet::new(),
            used_oracle: false,
            pruning: Pruning::default(),
            trace: None,
            tables: Tables::after(&world.database.store),
            heap: Heap::default(),
            frames: Vec::new(),
            choices: Vec::new(),
            args: Vec::new(),
            registers: Registers::default(),
            saved: Vec::new(),
            proof: Vec::new(),
            found: Vec::new(),
            collected: 0,
            variables: Variables::default(),
            context: Context::default(),
            frame: 0,
            address: 0,
            entry_height: 0,
            code,
            skeletons: HashMap::new(),
            wants_only_table: None,
            last_called: None,
            steps: 0,
            start: Instant::now(),
        }
    }

    /// Drops the tables and the graph. Terms stay valid.
    pub fn forget(&mut self) {
        (self.tables, self.used_oracle) = (Tables::after(&self.store), false);
        self.graph.clear();
        self.pruning.known = Default::default();
    }

    /// The goal, the bindings and the truth of each answer in the tables of the user's predicates.
    pub fn own_answers(&self) -> impl Iterator<Item = (Term, &[Term], Truth)> {
        let is_own = |table: &&super::table::Table| {
            table.predicate.is_some_and(|id| !self.world.database.predicate(id).module.is_library)
        };
        self.tables
            .tables
            .iter()
            .filter(is_own)
            .rev()
            .flat_map(|table| table.answers.iter().map(|(bindings, truth)| (table.goal, bindings, truth)))
    }

    /// The bytes that `forget` would free.
    pub fn cache_memory(&self) -> usize {
        self.tables.memory
            + self.graph.memory()
            + self.trace.as_ref().map_or(0, |trace| trace.memory + size_of_val(&trace.notes[..]))
    }

    /// The distinct answers to a stored goal whose slots are numbered from 0 in order of appearance.
    pub fn solve(&mut self, goal: Term) -> Result<Answers> {
        let database = self.world.database;
        let called = self.store.callable(goal).and_then(|(name, args)| database.find(Module::USER, name, args.len()));
        let tabled =
            called.filter(|&id| matches!(database.predicate(id).tabling, Tabling::Always | Tabling::Requested));
        let Some(id) = tabled.filter(|_| self.trace.is_none()) else { return self.run_root(goal, true) };
        // The goal's own table has the answers, so they need not be taken from it one by one.
        self.wants_only_table = Some(self.table_key(id, goal));
        let (own, key) = (self.run_root(goal, true), self.wants_only_table.take());
        own.map(|own| key.and_then(|key| self.tables.find(key)).map_or(own, |table| self.tables[table].answers.clone()))
    }

    /// Like `solve`, but keeps repeats.
    pub fn solve_each(&mut self, goal: Term) -> Result<Answers> {
        self.run_root(goal, false)
    }

    fn run_root(&mut self, goal: Term, is_distinct: bool) -> Result<Answers> {
        let width = self.store.slots(goal).into_iter().max().map_or(0, |last| last + 1);
        let table = self.tables.open(None, goal, width, is_distinct);
        (self.context, self.start) =
            (Context { owner: table, keeps_repeats: !is_distinct, ..Context::default() }, Instant::now());
        self.frames.clear();
        self.frames.push(Frame::default());
        self.frame = 0;
        let base = self.push_frame(width as u32, self.code.origin);
        let goal = self.heap.instantiate(&self.store, goal, base);
        let outcome = self.call_term(goal, &[], Module::USER).and_then(|succeeded| self.run(succeeded));
        let outcome = outcome.map_err(|fault| self.place(fault));
        self.cut_to(0);
        self.context = Context::default();
        self.heap.undo(Mark::default());
        self.proof.clear();
        self.found.clear();
        self.trace.iter_mut().for_each(|trace| trace.notes.clear());
        if let Err(fault) = outcome {
            self.tables.abandon();
            return Err(fault);
        }
        self.tables.catch_up(&mut self.graph);
        self.tables.complete(&self.graph);
        let answers = std::mem::take(&mut self.tables[table].answers);
        self.tables.memory = self.tables.memory.saturating_sub(answers.len() * (8 * width + 24));
        Ok(answers)
    }

    fn run(&mut self, mut succeeded: bool) -> Result<()> {
        loop {
            self.tick()?;
            succeeded = if succeeded {
                self.step()?
            } else if let Some(choice) = self.choices.pop() {
                self.retry(choice)?
            } else {
                return Ok(());
            };
        }
    }

    /// Runs instructions until one fails or makes a call.
    #[inline(always)]
    fn step(&mut self) -> Result<bool> {
        let program = &self.world.database.code.instructions[..];
        let base = self.frames[self.frame as usize].base as usize;
        loop {
            let address = self.address as usize;
            let instruction = *program.get(address).unwrap_or_else(|| &self.code.instructions[address - program.len()]);
            self.address += 1;
            let goes_on = match instruction {
                Instruction::Call { predicate, goal, is_last } => {
                    self.args.clear();
                    for &arg in self.store.args(goal) {
                        self.args.push(self.heap.instantiate(&self.store, arg, base));
                    }
                    return self.call(predicate, is_last);
                }
                Instruction::CallTerm { call, module } => {
                    let parts =
                        self.store.args(call).iter().map(|&part| self.heap.instantiate(&self.store, part, base));
                    let parts: smallvec::SmallVec<[Term; 8]> = parts.collect();
                    return self.call_term(parts[0], &parts[1..], module);
                }
                Instruction::Return => {
                    self.note(Note::Exit);
                    self.leave_frame();
                    return Ok(true);
                }
                Instruction::Unify(left, right) => {
                    let value = self.heap.instantiate(&self.store, right, base);
                    self.heap.matches(&self.store, left, base, value)?
                }
                Instruction::Is(result, expression) => {
                    let value = self.evaluate(expression, base)?;
                    self.heap.matches(&self.store, result, base, value)?
                }
                Instruction::Compare(comparison, left, right) => {
                    comparison.holds(self.number(left, base)?.compare(&self.number(right, base)?))
                }
                Instruction::Fail => false,
                Instruction::Found(template) => self.keep_solution(template, base)?,
                Instruction::Refute(negation) => self.refute(negation, base),
                Instruction::Choose { rule, value } => self.choose(rule, value, base)?,
                Instruction::Answer => self.answer(base)?,
                control => self.steer(control, base).map(|()| true)?,
            };
            if !goes_on {
                return Ok(false);
            }
        }
    }

    /// The instructions that only arrange choice points, and never fail.
    #[inline]
    fn steer(&mut self, instruction: Instruction, base: usize) -> Result<()> {
        match instruction {
            Instruction::Jump(target) => self.address = target,
            Instruction::Try(otherwise) => self.push_branch(Alternative::Branch, otherwise),
            Instruction::MarkEntry(slot) => self.bookmark(base + slot as usize, self.entry_height),
            Instruction::Mark(slot) => self.bookmark(base + slot as usize, self.choices.len()),
            Instruction::Cut(slot) => {
                let height = self.certain_since(base + slot as usize, "a cut (`!` or `once`)")?;
                self.cut_to(height);
            }
            Instruction::If { slot, otherwise } => {
                self.bookmark(base + slot as usize, self.choices.len());
                self.push_branch(Alternative::Branch, otherwise);
                self.raise_barrier(Barrier::Condition);
            }
            Instruction::Then { slot, is_soft } => {
                let height = self.certain_since(base + slot as usize, if is_soft { "`*->`" } else { "`->`" })?;
                self.context = self.choices[height].context;
                if is_soft { self.choices[height].alternative = Alternative::Dropped } else { self.cut_to(height) }
            }
            Instruction::Collect { barrier, exit } => {
                self.push_branch(Alternative::Collected { start: self.found.len() }, exit);
                self.raise_barrier(barrier);
                (self.context.proof_start, self.context.lists_proofs) =
                    (self.proof.len() as u32, barrier == Barrier::Findall);
            }
            Instruction::Gather(slot) => {
                let solutions = self.gather();
                self.heap.set_slot(base + slot as usize, solutions);
            }
            _ => unreachable!("`step` runs the other instructions"),
        }
        Ok(())
    }

    fn retry(&mut self, choice: Choice<'p>) -> Result<bool> {
        self.heap.undo(choice.mark);
        self.protect_newest();
        self.frames.truncate(choice.frames as usize);
        self.proof.truncate(choice.proof as usize);
        self.trace.iter_mut().for_each(|trace| trace.notes.truncate(choice.notes as usize));
        (self.frame, self.address, self.context) = (choice.frame, choice.address, choice.context);
        self.args.clear();
        move_few(&mut self.args, &self.saved[choice.saved as usize..]);
        self.saved.truncate(choice.saved as usize);
        match choice.alternative {
            Alternative::Branch => Ok(true),
            Alternative::Dropped => Ok(false),
            Alternative::Clauses { predicate, clause, rest } => self.enter_clause(predicate, clause, rest),
            Alternative::Frameless { predicate, own, clause } => self.call_frameless(predicate, own, clause),
            Alternative::Answers { table, next } => Ok(self.next_answer(table, next)),
            Alternative::Completion { table } => self.finish_table(table),
            Alternative::Feed { consumer } => Ok(self.feed(consumer)),
            Alternative::Collected { start } => {
                self.collected = start;
                Ok(true)
            }
        }
    }

    /// Saves the registers and `args`, to come back to.
    #[inline(always)]
    pub(super) fn push_choice(&mut self, alternative: Alternative<'p>) {
        let (mark, saved) = (self.heap.mark(), self.saved.len() as u32);
        move_few(&mut self.saved, &self.args);
        self.heap.protected = mark;
        let (frames, proof) = (self.frames.len() as u32, self.proof.len() as u32);
        self.choices.push(Choice {
            alternative,
            context: self.context,
            mark,
            frame: self.frame,
            address: self.address,
            frames,
            proof,
            notes: self.notes(),
            saved,
        });
    }

    #[inline]
    fn push_branch(&mut self, alternative: Alternative<'p>, address: u32) {
        let here = std::mem::replace(&mut self.address, address);
        self.args.clear();
        self.push_choice(alternative);
        self.address = here;
    }

    fn raise_barrier(&mut self, barrier: Barrier) {
        self.context.keeps_repeats = false;
        self.context.barrier = Some((barrier, self.choices.len() as u32 - 1, self.tables.unfinished.len() as u32));
    }

    #[inline]
    fn protect_newest(&mut self) {
        self.heap.protected = self.choices.last().map_or(Mark::default(), |choice| choice.mark);
    }

    pub(super) fn cut_to(&mut self, height: usize) {
        if let Some(oldest) = self.choices.get(height) {
            self.saved.truncate(oldest.saved as usize);
            self.choices.truncate(height);
            self.protect_newest();
        }
    }

    fn bookmark(&mut self, slot: usize, height: usize) {
        self.heap.set_slot(slot, Term::bookmark(height, self.proof.len() as u32));
    }

    /// The height that a bookmark kept, if all that has been proved since is certain.
    fn certain_since(&self, slot: usize, construct: &str) -> Result<usize> {
        match self.heap.slots[slot].as_bookmark() {
            Some((height, proof)) if proof as usize == self.proof.len() => Ok(height),
            Some(_) => Err(fault(
                format!(
                    "{construct} follows an uncertain goal, so the alternatives it drops are needed in some worlds"
                ),
                "state both cases, as in `(Goal, Then ; \\+ Goal, Else)`",
            )),
            None => Err(fault(
                "a cut follows a call that depends on its own answers",
                "which answer comes first in a cycle is not defined; cut in a caller outside the cycle",
            )),
        }
    }

    /// Enters a body. The new frame takes the place of any that neither the caller nor a choice point needs.
    #[inline(always)]
    pub(super) fn push_frame(&mut self, size: u32, entry: u32) -> usize {
        let caller = self.frames[self.frame as usize];
        let base = (caller.base + caller.size).max(self.heap.protected.slots);
        self.frames.truncate((self.frame + 1).max(self.choices.last().map_or(0, |choice| choice.frames)) as usize);
        self.heap.slots.truncate(base as usize);
        self.heap.slots.resize((base + size) as usize, Term::UNSET);
        self.frames.push(Frame { parent: self.frame, resume: self.address, base, size });
        (self.frame, self.address) = (self.frames.len() as u32 - 1, entry);
        base as usize
    }

    #[inline]
    pub(super) fn leave_frame(&mut self) {
        let frame = self.frames[self.frame as usize];
        (self.frame, self.address) = (frame.parent, frame.resume);
    }

    /// Adds a literal to the present proof, or fails if it plainly cannot hold there.
    #[inline]
    pub(super) fn require(&mut self, truth: Truth) -> bool {
        /// Looking further back would make a long proof quadratic. What this misses, compiling finds.
        const LOOK_BACK: usize = 16;
        if truth == Truth::TRUE {
            return true;
        }
        let mut recent = self.proof[self.context.proof_start as usize..].iter().rev().take(LOOK_BACK);
        if truth == Truth::FALSE || recent.any(|&earlier| self.graph.contradict(earlier, truth)) {
            return false;
        }
        self.proof.push(truth);
        true
    }

    #[inline]
    pub(super) fn tick(&mut self) -> Result<()> {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(CHECK_EVERY) { self.check_limits(0) } else { Ok(()) }
    }

    /// Checks the limits, as they will be once `more` bytes are in use.
    #[cold]
    pub(super) fn check_limits(&self, more: usize) -> Result<()> {
        let stacks = size_of_val(&self.frames[..]) + size_of_val(&self.choices[..]) + size_of_val(&self.found[..]);
        let terms =
            self.heap.memory() + self.store.memory() + size_of_val(&self.saved[..]) + size_of_val(&self.proof[..]);
        let memory = (stacks + terms + self.cache_memory() + self.world.output.text().len()).saturating_add(more);
        self.world.limits.check(self.start, Usage { memory, depth: self.frames.len() }, || {
            let table = &self.tables[self.context.owner];
            let predicate = self.last_called.map(|id| self.world.database.predicate(id).indicator());
            let advice = if table.answers.len() > 10_000 {
                format!(
                    "`{}` has {} answers so far; bind more of its arguments, or use `--semantics viterbi`",
                    show(&self.store, table.goal),
                    table.answers.len()
                )
            } else {
                "check that its recursion reaches a base case, and that it is called with the arguments it needs"
                    .to_string()
            };
            (format!("grounding {}", predicate.unwrap_or_else(|| show(&self.store, table.goal))), advice)
        })
    }

    /// The innermost running goal of the user's own.
    pub(super) fn users_goal(&self) -> Option<Span> {
        let frames =
            std::iter::successors(Some(self.frame), |&frame| (frame > 0).then(|| self.frames[frame as usize].parent));
        let addresses = std::iter::once(self.address).chain(frames.map(|frame| self.frames[frame as usize].resume));
        let spans = &self.world.database.code.spans;
        addresses
            .filter(|&next| next != self.code.origin)
            .find_map(|next| *spans.get((next as usize).checked_sub(1)?)?)
    }

    fn place(&self, fault: Fault) -> Fault {
        match self.users_goal() {
            Some(span) => fault.at(span),
            None => fault,
        }
    }
}
