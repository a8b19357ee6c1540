//! Tabled calls. A call into an unfinished table is suspended, and fed each answer as it is found.

use super::machine::{Alternative, Context};
use super::numbers::Key;
use super::table::Consumer;
use super::{Grounder, Note, Truth};
use crate::diagnostic::{Cause, Fault, Result, fault};
use crate::program::{Barrier, PredicateId, Tabling};
use crate::syntax::show;
use crate::term::Term;
use smallvec::SmallVec;

impl Grounder<'_> {
    /// From here on `args` holds the call's variables, which each answer binds.
    #[inline(never)]
    pub(super) fn call_tabled(&mut self, id: PredicateId) -> Result<bool> {
        let predicate = self.world.database.predicate(id);
        self.variables.clear();
        for arg in &mut self.args {
            *arg = self.heap.freeze(&mut self.store, *arg, &mut self.variables)?;
        }
        let goal = self.store.compound(predicate.name, &self.args);
        self.args.clone_from(&self.variables.met);
        let key = self.table_key(id, goal);
        if let Some(table) = self.tables.find(key) {
            return match self.tables[table].position {
                None => self.use_finished(table),
                Some(position) => self.suspend(table, position),
            };
        }
        if predicate.is_uncertain && self.is_too_deep()? {
            self.inherit_dropped(Truth::TRUE);
            return Ok(false);
        }
        // The work that these answers make belongs to the components that are open now.
        self.tables.catch_up(&mut self.graph);
        let table = self.tables.open(Some(key), goal, self.args.len(), true);
        self.push_choice(Alternative::Completion { table });
        self.fill(table);
        let base = self.push_frame(self.args.len() as u32, self.code.origin);
        self.args.clear();
        for &arg in self.store.args(goal) {
            self.args.push(self.heap.instantiate(&self.store, arg, base));
        }
        self.call_clauses(predicate)
    }

    pub(super) fn table_key(&self, id: PredicateId, goal: Term) -> Key {
        let beam = self.beam().map_or(0, |beam| 1 + beam.ilog2());
        (id, goal, beam << 2 | u32::from(self.trace.is_some()) << 1 | u32::from(self.is_abstract))
    }

    fn fill(&mut self, table: u32) {
        self.context = Context {
            owner: table,
            proof_start: self.proof.len() as u32,
            notes_start: self.notes(),
            lists_proofs: false,
            keeps_repeats: false,
            ..self.context
        };
    }

    #[inline(never)]
    pub(super) fn answer(&mut self, base: usize) -> Result<bool> {
        let table = self.context.owner;
        self.variables.clear();
        self.args.clear();
        for &binding in &self.heap.slots[base..][..self.tables[table].answers.width()] {
            self.args.push(self.heap.freeze(&mut self.store, binding, &mut self.variables)?);
        }
        let proof = &self.proof[self.context.proof_start as usize..];
        if proof.is_empty() && self.trace.is_none() && self.tables.hold_back(table, &self.args, &mut self.graph) {
            return Ok(false);
        }
        self.tables.catch_up(&mut self.graph);
        let answer = self.tables.add_answer(table, &self.args, proof, &mut self.graph);
        if !proof.is_empty() && self.beam().is_none() && self.pruning.most_answers.is_some_and(|most| answer >= most) {
            let message =
                format!("`{}` has more than {answer} uncertain answers", show(&self.store, self.tables[table].goal));
            let hint = "bind more of its arguments, or find only the likeliest with the semantics `viterbi`";
            return Err(fault(message, hint).because(Cause::TooManyAnswers));
        }
        if self.trace.is_some() {
            self.record_derivation(table, answer)?;
        }
        Ok(false)
    }

    #[inline(never)]
    pub(super) fn finish_table(&mut self, table: u32) -> Result<bool> {
        self.tables.catch_up(&mut self.graph);
        if let (Some(position), false) = (self.tables[table].position, self.tables.is_leader(table)) {
            return self.suspend(table, position);
        }
        if let Some(consumer) = self.tables.next_pending() {
            self.push_choice(Alternative::Completion { table });
            return Ok(self.resume(consumer));
        }
        self.tables.complete(&self.graph);
        self.narrow(table)?;
        self.use_finished(table)
    }

    fn use_finished(&mut self, table: u32) -> Result<bool> {
        if self.choices.is_empty() && self.wants_only_table.and_then(|key| self.tables.find(key)) == Some(table) {
            return Ok(false);
        }
        if let Some(dropped) = self.tables[table].answers.dropped {
            self.inherit_dropped(dropped);
        }
        let called = &self.tables[table];
        let predicate = called.predicate.map(|id| self.world.database.predicate(id));
        let repeats = called.has_repeats && !called.is_cyclic;
        if let Some(predicate) = predicate.filter(|predicate| repeats && predicate.tabling != Tabling::Requested) {
            if self.context.lists_proofs || self.context.keeps_repeats && predicate.tabling == Tabling::Shared {
                // The table has shown that the clauses end, so they can give Prolog's order and repeats.
                let mut variables = std::mem::take(&mut self.args);
                self.args = self
                    .store
                    .args(called.goal)
                    .iter()
                    .map(|&arg| self.heap.thaw(&self.store, arg, &mut variables))
                    .collect();
                return self.call_clauses(predicate);
            }
            self.tables[self.context.owner].has_repeats = true;
        }
        Ok(match self.look_up(table) {
            Some(only) => only.is_some_and(|answer| self.take_answer(table, answer)),
            None => self.next_answer(table, 0),
        })
    }

    #[inline]
    pub(super) fn next_answer(&mut self, table: u32, answer: usize) -> bool {
        let count = self.tables[table].answers.len();
        if answer + 1 < count {
            self.push_choice(Alternative::Answers { table, next: answer + 1 });
        }
        answer < count && self.take_answer(table, answer)
    }

    #[inline]
    fn take_answer(&mut self, table: u32, answer: usize) -> bool {
        let answers = &self.tables[table].answers;
        let mut fresh = Vec::new();
        for (&variable, &binding) in self.args.iter().zip(answers.bindings(answer)) {
            let value = self.heap.thaw(&self.store, binding, &mut fresh);
            self.heap.bind(variable, value);
        }
        let truth = answers.truths[answer];
        self.note(Note::Use { table, answer });
        self.require(truth)
    }

    /// Stores the rest of the running computation, as far as the table that it fills.
    fn suspend(&mut self, table: u32, position: u32) -> Result<bool> {
        if let Some((barrier, _, _)) = self.context.barrier.filter(|&(_, _, floor)| position < floor) {
            return Err(self.forbidden_cycle(barrier, position));
        }
        if self.beam().is_some() {
            let dropped = self.dropped_of(table);
            self.inherit_dropped(dropped);
        }
        self.variables.clear();
        for &variable in &self.args {
            self.heap.freeze(&mut self.store, variable, &mut self.variables)?;
        }
        let (mut frames, mut slots) = (SmallVec::new(), Vec::new());
        let (mut frame, mut address) = (self.frames[self.frame as usize], self.address);
        loop {
            frames.push((address, frame.size));
            for &slot in &self.heap.slots[frame.base as usize..][..frame.size as usize] {
                // A bookmark names a choice point that will be gone by then.
                let slot = if slot.as_bookmark().is_some() { Term::NIL } else { slot };
                slots.push(self.heap.freeze(&mut self.store, slot, &mut self.variables)?);
            }
            if address == self.code.origin {
                break;
            }
            (frame, address) = (self.frames[frame.parent as usize], frame.resume);
        }
        let proof: SmallVec<[Truth; 4]> = self.proof[self.context.proof_start as usize..].into();
        let (owner, notes) = (self.context.owner, self.stored_notes()?.into());
        self.tables.suspend(
            Consumer { table, owner, next_answer: 0, is_pending: false, frames, slots: slots.into(), proof, notes },
            position,
        );
        Ok(false)
    }

    fn resume(&mut self, number: u32) -> bool {
        let Consumer { table, owner, .. } = self.tables.consumers[number as usize];
        let width = self.tables[table].answers.width();
        let mut variables: Vec<Term> = (0..width).map(|_| self.heap.variable()).collect();
        let mut end = self.tables.consumers[number as usize].slots.len();
        for at in (0..self.tables.consumers[number as usize].frames.len()).rev() {
            let (address, size) = self.tables.consumers[number as usize].frames[at];
            let (base, start) = (self.push_frame(size, address), end - size as usize);
            for (offset, &slot) in self.tables.consumers[number as usize].slots[start..end].iter().enumerate() {
                self.heap.slots[base + offset] = self.heap.thaw(&self.store, slot, &mut variables);
            }
            end = start;
        }
        self.fill(owner);
        self.proof.extend_from_slice(&self.tables.consumers[number as usize].proof);
        for mut note in self.tables.consumers[number as usize].notes.clone() {
            note.term_mut().into_iter().for_each(|term| *term = self.heap.thaw(&self.store, *term, &mut variables));
            self.note(note);
        }
        variables.truncate(width);
        self.args = variables;
        self.feed(number)
    }

    #[inline]
    pub(super) fn feed(&mut self, number: u32) -> bool {
        let consumer = &mut self.tables.consumers[number as usize];
        let (table, answer) = (consumer.table, consumer.next_answer);
        consumer.is_pending = answer < self.tables.tables[table as usize].answers.len();
        if !consumer.is_pending {
            return false;
        }
        consumer.next_answer += 1;
        self.push_choice(Alternative::Feed { consumer: number });
        self.take_answer(table, answer)
    }

    fn forbidden_cycle(&self, barrier: Barrier, position: u32) -> Fault {
        const SHOWN: usize = 12;
        let cycle = &self.tables.unfinished[position as usize..];
        let mut goals: Vec<String> =
            cycle.iter().take(SHOWN).map(|&table| show(&self.store, self.tables[table].goal)).collect();
        goals.extend((cycle.len() > SHOWN).then(|| format!("({} more)", cycle.len() - SHOWN)));
        goals.push(goals[0].clone());
        let (construct, hint) = match barrier {
            Barrier::Negation => {
                ("negation", "a goal cannot depend on its own negation: some worlds would have no one meaning")
            }
            Barrier::Condition => {
                ("the condition of `->`", "a goal cannot test whether it holds itself; use a plain conjunction")
            }
            Barrier::Findall | Barrier::Answers => {
                ("findall", "a goal cannot collect its own answers while it is finding them")
            }
        };
        fault(format!("a cycle passes through {construct}: {}", goals.join(" -> ")), hint)
    }
}
