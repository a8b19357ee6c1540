//! Runs compiled bodies.

use super::plan::{CACHE, Call, Column, Coverage, Goal, Query, Source};
use super::{Arg, Test, Value};
use crate::tensor::parallel;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The cases that one thread takes at a time.
const SHARE: usize = 2048;

/// One thread's frames.
#[derive(Default)]
pub struct Scratch {
    stack: Vec<Value>,
    top: usize,
    steps: usize,
}

impl Scratch {
    #[inline]
    pub(super) fn slot(&self, slot: u32, frame: usize) -> Value {
        self.stack[frame + slot as usize]
    }

    #[inline]
    fn value(&self, arg: Arg, frame: usize) -> Value {
        match arg {
            Arg::Variable(slot) => self.slot(slot, frame),
            Arg::Value(value) => value,
        }
    }

    /// Runs `work` in a new frame for a call that is made from `frame`.
    #[inline]
    pub(super) fn within<T>(&mut self, call: &Call, frame: usize, work: impl FnOnce(&mut Scratch, usize) -> T) -> T {
        let top = self.top;
        self.top += call.goal.slots;
        if self.stack.len() < self.top {
            self.stack.resize(2 * self.top, 0);
        }
        for (at, &slot) in call.args.iter().enumerate() {
            self.stack[top + at] = self.stack[frame + slot as usize];
        }
        let result = work(self, top);
        self.top = top;
        result
    }

    #[inline]
    fn start(&mut self, head: &[Value]) {
        self.top = head.len();
        if self.stack.len() < self.top {
            self.stack.resize(2 * self.top, 0);
        }
        // These are too few for a call of `memcpy`.
        (0..head.len()).for_each(|at| self.stack[at] = head[at]);
    }
}

impl Coverage {
    #[inline]
    pub fn holds(&self, query: &Query, head: &[Value], scratch: &mut Scratch) -> bool {
        scratch.start(head);
        query.checks.iter().all(|call| self.proves(call, scratch, 0))
    }

    /// Whether the query holds of each of `count` heads.
    pub fn each<'a>(&self, query: &Query, count: usize, head: impl Fn(usize) -> &'a [Value] + Sync) -> Vec<bool> {
        let mut holds = vec![false; count];
        parallel::for_each(holds.chunks_mut(SHARE).enumerate(), |(share, holds)| {
            let mut scratch = Scratch::default();
            (share * SHARE..).zip(holds).for_each(|(at, holds)| *holds = self.holds(query, head(at), &mut scratch));
        });
        holds
    }

    #[inline]
    fn proves(&self, call: &Call, scratch: &mut Scratch, frame: usize) -> bool {
        let (goal, mut cell) = (&*call.goal, 0usize);
        for (&slot, range) in call.args.iter().zip(&goal.ranges) {
            let value = scratch.stack[frame + slot as usize];
            if !range.contains(&value) {
                return false;
            }
            cell = cell.wrapping_mul(range.len()).wrapping_add((value - range.start) as usize);
        }
        let answer = goal.answers.get().map(|answers| &answers[cell]);
        match answer.map_or(0, |answer| answer.load(Relaxed)) {
            0 => self.search(call, scratch, frame, answer),
            known => known == 2,
        }
    }

    fn search(&self, call: &Call, scratch: &mut Scratch, frame: usize, answer: Option<&AtomicU8>) -> bool {
        let (goal, before) = (&*call.goal, scratch.steps);
        scratch.steps += 1;
        let holds = scratch.within(call, frame, |scratch, frame| self.matches(goal, scratch, frame, |_| true));
        match answer {
            Some(answer) => answer.store(1 + u8::from(holds), Relaxed),
            None if goal.cells <= CACHE / 16 => {
                // Two threads may lose each other's counts, which only puts the day off.
                let steps = goal.steps.load(Relaxed) + scratch.steps - before;
                goal.steps.store(steps, Relaxed);
                // Room for answers must be earned, and the more so the less there is.
                let price = 1 + (4 * self.bytes.load(Relaxed) / CACHE).pow(3);
                if steps > price * goal.cells {
                    self.bytes.fetch_add(goal.cells, Relaxed);
                    goal.answers.get_or_init(|| (0..goal.cells).map(|_| AtomicU8::new(0)).collect());
                }
            }
            None => {}
        }
        holds
    }

    /// Tries each match of the goal's literal for which its checks hold, until `found` is true.
    #[inline]
    pub(super) fn matches(
        &self,
        goal: &Goal,
        scratch: &mut Scratch,
        frame: usize,
        mut found: impl FnMut(&mut Scratch) -> bool,
    ) -> bool {
        match &goal.source {
            Source::Rows { index, key } => {
                let mut rows = index.find(|at| scratch.value(key[at], frame));
                rows.any(|row| {
                    self.accepts(goal, scratch, frame, |at| index.cell(row, index.keys + at)) && found(scratch)
                })
            }
            Source::Rule { relation, inputs, is_probe } => {
                let given = inputs.iter().map(|arg| arg.map(|arg| scratch.value(arg, frame))).collect();
                let cells = self.world.call((*relation, given));
                let cells =
                    cells.map_err(|fault| (!is_probe).then(|| self.world.note_fault(fault))).unwrap_or_default();
                cells
                    .chunks_exact(inputs.len())
                    .any(|row| self.accepts(goal, scratch, frame, |at| row[at]) && found(scratch))
            }
            &Source::Compare(test, args) => {
                let [left, right] = args.map(|arg| scratch.value(arg, frame));
                let holds = match test {
                    Test::AtLeast => self.world.number(left) >= self.world.number(right),
                    Test::AtMost => self.world.number(left) <= self.world.number(right),
                    _ => (left == right) == (test == Test::Equal),
                };
                holds && self.accepts(goal, scratch, frame, |_| 0) && found(scratch)
            }
        }
    }

    #[inline]
    fn accepts(&self, goal: &Goal, scratch: &mut Scratch, frame: usize, cell: impl Fn(usize) -> Value) -> bool {
        scratch.steps += 1;
        for (at, &column) in goal.columns.iter().enumerate() {
            match column {
                Column::Bind(slot) => scratch.stack[frame + slot as usize] = cell(at),
                Column::Check(arg) if scratch.value(arg, frame) != cell(at) => return false,
                Column::Check(_) => {}
            }
        }
        goal.checks.iter().all(|call| self.proves(call, scratch, frame))
    }
}
