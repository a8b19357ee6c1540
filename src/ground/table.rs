//! Tables of answers, and the bookkeeping that tells when a cycle of them is complete.

use super::numbers::{Key, Numbers};
use super::seen::Seen;
use super::{Graph, Note, Truth};
use crate::program::PredicateId;
use crate::term::{Store, Term};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// Up to this many answers, a search through them beats a hash table.
const SEARCHED: usize = 8;
/// A table with this many answers outgrows the cache, so it takes new ones this many at a time.
const LARGE: usize = 1 << 14;
const GROUP: usize = 64;

/// The answers to a goal: for each, the values of the goal's variables and when it holds.
#[derive(Clone, Default)]
pub struct Answers {
    width: usize,
    /// Spares a look at `truths` for a repeated answer.
    are_certain: bool,
    bindings: SmallVec<[Term; 2]>,
    pub truths: SmallVec<[Truth; 4]>,
    /// If answers were pruned, an atom that has a part of each pruned proof as a proof of its own.
    pub dropped: Option<Truth>,
}

impl Answers {
    pub fn len(&self) -> usize {
        self.truths.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn bindings(&self, answer: usize) -> &[Term] {
        &self.bindings[answer * self.width..][..self.width]
    }

    pub fn bindings_mut(&mut self) -> &mut [Term] {
        &mut self.bindings
    }

    pub fn retain(&mut self, is_kept: &[bool]) {
        let mut bindings = is_kept.iter().flat_map(|&is_kept| std::iter::repeat_n(is_kept, self.width));
        self.bindings.retain(|_| bindings.next() == Some(true));
        let mut truths = is_kept.iter();
        self.truths.retain(|_| truths.next() == Some(&true));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[Term], Truth)> {
        self.truths.iter().enumerate().map(|(answer, &truth)| (self.bindings(answer), truth))
    }
}

pub struct Table {
    pub predicate: Option<PredicateId>,
    pub goal: Term,
    variant: u32,
    pub answers: Answers,
    /// Its place on the stack of unfinished tables.
    pub position: Option<u32>,
    /// Whether some answer has several proofs.
    pub has_repeats: bool,
    pub is_cyclic: bool,
    /// Whether equal answers are merged.
    is_distinct: bool,
    /// For a finished table of integers, the answer for each. The outer `None` is until that is asked.
    pub by_integer: Option<Option<Box<HashMap<i64, usize>>>>,
    seen: Seen,
    consumers: Vec<u32>,
}

/// A computation that waits for more answers of an unfinished table.
pub struct Consumer {
    pub table: u32,
    /// The table that it adds its own answers to.
    pub owner: u32,
    pub next_answer: usize,
    /// Whether it is due to be fed, or is being fed.
    pub is_pending: bool,
    /// From the innermost frame outwards: where it goes on, and how many slots it has.
    pub frames: SmallVec<[(u32, u32); 2]>,
    /// The slots of those frames, as stored terms. The call's variables are numbered first.
    pub slots: Box<[Term]>,
    pub proof: SmallVec<[Truth; 4]>,
    pub notes: Box<[Note]>,
}

/// The oldest table of what may be one strongly connected component.
struct Leader {
    position: u32,
    /// The pending work and the consumers below these belong to older components.
    pending: usize,
    consumers: usize,
}

#[derive(Default)]
pub struct Tables {
    pub tables: Vec<Table>,
    pub consumers: Vec<Consumer>,
    numbers: Numbers,
    pub unfinished: Vec<u32>,
    leaders: Vec<Leader>,
    pending: Vec<u32>,
    /// Certain answers of one large table that are not yet added to it, one after another.
    held_back: (u32, Vec<Term>),
    pub memory: usize,
}

impl std::ops::Index<u32> for Tables {
    type Output = Table;

    #[inline]
    fn index(&self, table: u32) -> &Table {
        &self.tables[table as usize]
    }
}

impl std::ops::IndexMut<u32> for Tables {
    #[inline]
    fn index_mut(&mut self, table: u32) -> &mut Table {
        &mut self.tables[table as usize]
    }
}

impl Tables {
    /// No tables yet, for the goals of a store.
    pub fn after(store: &Store) -> Tables {
        Tables { numbers: Numbers::after(store), ..Tables::default() }
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<u32> {
        self.numbers.find(key, |table| (self[table].predicate, self[table].variant) == (Some(key.0), key.2))
    }

    /// Starts a table. One without a key is a query's own, which nothing else can call.
    pub fn open(&mut self, key: Option<Key>, goal: Term, width: usize, is_distinct: bool) -> u32 {
        let (number, position) = (self.tables.len() as u32, self.unfinished.len() as u32);
        self.tables.push(Table {
            predicate: key.map(|key| key.0),
            goal,
            variant: key.map_or(0, |key| key.2),
            answers: Answers { width, are_certain: true, ..Answers::default() },
            position: Some(position),
            has_repeats: false,
            is_cyclic: false,
            is_distinct,
            by_integer: None,
            seen: Seen::default(),
            consumers: Vec::new(),
        });
        self.memory += key.map_or(0, |key| self.numbers.add(key, number));
        self.unfinished.push(number);
        self.leaders.push(Leader { position, pending: self.pending.len(), consumers: self.consumers.len() });
        self.memory += size_of::<Table>();
        number
    }

    /// Takes a certain answer to add later, if the table is large. Looked up together, answers miss the cache at once
    /// rather than in turn. `catch_up` must come before anything that needs every answer.
    #[inline]
    pub fn hold_back(&mut self, table: u32, bindings: &[Term], graph: &mut Graph) -> bool {
        if self[table].answers.len() < LARGE || bindings.is_empty() {
            return false;
        }
        if self.held_back.0 != table || self.held_back.1.len() >= GROUP * bindings.len() {
            self.catch_up(graph);
        }
        self.held_back.0 = table;
        self.held_back.1.extend_from_slice(bindings);
        true
    }

    #[inline]
    pub fn catch_up(&mut self, graph: &mut Graph) {
        if self.held_back.1.is_empty() {
            return;
        }
        let (table, mut all) = std::mem::take(&mut self.held_back);
        let width = self[table].answers.width;
        all.chunks_exact(width).for_each(|bindings| self[table].seen.touch(bindings));
        all.chunks_exact(width).for_each(|bindings| _ = self.add_answer(table, bindings, &[], graph));
        all.clear();
        self.held_back.1 = all;
    }

    /// Adds a proof of an answer, and gives the answer's number.
    pub fn add_answer(&mut self, table: u32, bindings: &[Term], proof: &[Truth], graph: &mut Graph) -> usize {
        let Table { answers, seen, has_repeats, is_distinct, consumers, .. } = &mut self.tables[table as usize];
        let fresh = answers.len();
        let answer = if !*is_distinct {
            fresh
        } else if fresh < SEARCHED {
            (0..fresh).find(|&answer| answers.bindings(answer) == bindings).unwrap_or(fresh)
        } else {
            (seen.len()..SEARCHED)
                .for_each(|earlier| _ = seen.find_or_add(answers, answers.bindings(earlier), earlier));
            seen.find_or_add(answers, bindings, fresh)
        };
        if answer == fresh {
            answers.bindings.extend_from_slice(bindings);
            answers.truths.push(if proof.is_empty() { Truth::TRUE } else { graph.add_atom() });
            self.memory += size_of_val(bindings) + 24;
            for &consumer in consumers.iter() {
                if !std::mem::replace(&mut self.consumers[consumer as usize].is_pending, true) {
                    self.pending.push(consumer);
                }
            }
        } else {
            *has_repeats = true;
            if answers.are_certain {
                return answer;
            }
        }
        answers.are_certain &= proof.is_empty();
        let truth = &mut answers.truths[answer];
        if *truth != Truth::TRUE {
            graph.add_body(*truth, proof);
            if proof.is_empty() {
                *truth = Truth::TRUE;
            }
        }
        answer
    }

    /// Makes a consumer wait. All tables from its table upwards now complete together.
    pub fn suspend(&mut self, mut consumer: Consumer, position: u32) {
        while self.leaders.pop_if(|leader| leader.position > position).is_some() {}
        let (number, table) = (self.consumers.len() as u32, &mut self.tables[consumer.table as usize]);
        consumer.is_pending = table.answers.len() > 0;
        self.pending.extend(consumer.is_pending.then_some(number));
        table.consumers.push(number);
        self.memory += size_of::<Consumer>() + size_of_val(&*consumer.slots);
        self.consumers.push(consumer);
    }

    pub fn is_leader(&self, table: u32) -> bool {
        self.leaders.last().map(|leader| leader.position) == self[table].position
    }

    /// A consumer in the newest component that has answers left to see.
    pub fn next_pending(&mut self) -> Option<u32> {
        let has_work = self.leaders.last().is_some_and(|leader| self.pending.len() > leader.pending);
        self.pending.pop_if(|_| has_work)
    }

    /// Finishes the newest component.
    pub fn complete(&mut self, graph: &Graph) {
        let Some(leader) = self.leaders.pop() else { return };
        let is_cyclic = self.consumers.len() > leader.consumers;
        self.consumers.truncate(leader.consumers);
        for number in self.unfinished.drain(leader.position as usize..) {
            let table = &mut self.tables[number as usize];
            (table.position, table.is_cyclic, table.seen, table.consumers) =
                (None, is_cyclic, Seen::default(), Vec::new());
            table.answers.truths.iter_mut().for_each(|truth| *truth = graph.simplified(*truth));
        }
    }

    /// Forgets the tables that a fault left unfinished.
    pub fn abandon(&mut self) {
        let tables = &self.tables;
        self.numbers.retain(|number| tables[number as usize].position.is_none());
        self.unfinished.clear();
        self.leaders.clear();
        self.pending.clear();
        self.held_back.1.clear();
        self.consumers.clear();
    }
}
