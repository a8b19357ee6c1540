//! The distinct values that some variables take in a body's solutions.

use super::plan::{Call, Coverage, Query};
use super::{Literal, Scratch, Value};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// The sets that inner goals gave are dropped once they have this many members.
const KEPT: usize = 1 << 20;

type Tuple = SmallVec<[Value; 4]>;

/// One query, to be asked of many heads. A tuple of values is known by its number, from 0 in order of appearance.
pub struct Listing<'a> {
    coverage: &'a Coverage,
    query: &'a Query,
    scratch: Scratch,
    sets: Sets,
}

#[derive(Default)]
struct Sets {
    tuples: Vec<Tuple>,
    singles: HashMap<Value, u32>,
    others: HashMap<Tuple, u32>,
    /// The sets being gathered, the innermost last.
    open: Vec<u32>,
    /// Where in `kept` the set of an inner goal is, by the goal's depth and arguments.
    known: HashMap<(usize, Tuple), (usize, usize)>,
    kept: Vec<u32>,
    /// For each tuple, the last round in which repeats were removed and it was met.
    met: Vec<usize>,
    round: usize,
}

impl Sets {
    #[inline]
    fn add(&mut self, tuple: impl ExactSizeIterator<Item = Value> + Clone) {
        let fresh = self.tuples.len() as u32;
        let number = match (tuple.len(), tuple.clone().next()) {
            (1, Some(only)) => *self.singles.entry(only).or_insert(fresh),
            _ => *self.others.entry(tuple.clone().collect()).or_insert(fresh),
        };
        if number == fresh {
            self.tuples.push(tuple.collect());
            self.met.push(0);
        }
        self.open.push(number);
    }

    fn remove_repeats(&mut self, start: usize) {
        let mut end = start;
        self.round += 1;
        for at in start..self.open.len() {
            self.open[end] = self.open[at];
            end += usize::from(std::mem::replace(&mut self.met[self.open[at] as usize], self.round) != self.round);
        }
        self.open.truncate(end);
    }
}

impl<'a> Listing<'a> {
    pub fn new(coverage: &'a Coverage, query: &'a Query) -> Listing<'a> {
        Listing { coverage, query, scratch: Scratch::default(), sets: Sets::default() }
    }

    /// The numbers of one head's tuples.
    #[inline]
    pub fn of(&mut self, head: &[Value]) -> &[u32] {
        self.sets.open.clear();
        if self.sets.kept.len() + self.sets.known.len() > KEPT {
            (self.sets.known, self.sets.kept) = Default::default();
        }
        if let (true, Some(call)) = (self.coverage.holds(self.query, head, &mut self.scratch), &self.query.listed) {
            self.coverage.gather(call, &mut self.scratch, (0, 0), &mut self.sets);
        }
        &self.sets.open
    }

    /// Those that have been met.
    pub fn tuples(&self) -> &[Tuple] {
        &self.sets.tuples
    }

    /// Like `of`, with the first value of each tuple.
    pub fn firsts(&mut self, head: &[Value]) -> impl Iterator<Item = Value> {
        self.of(head);
        self.sets.open.iter().map(|&number| self.sets.tuples[number as usize][0])
    }
}

impl Coverage {
    fn gather(&self, call: &Call, scratch: &mut Scratch, (frame, depth): (usize, usize), sets: &mut Sets) {
        let (goal, start) = (&*call.goal, sets.open.len());
        let key =
            (depth > 0).then(|| (depth, call.args.iter().map(|&slot| scratch.slot(slot, frame)).collect::<Tuple>()));
        if let Some(&(from, to)) = key.as_ref().and_then(|key| sets.known.get(key)) {
            return sets.open.extend_from_slice(&sets.kept[from..to]);
        }
        scratch.within(call, frame, |scratch, frame| {
            self.matches(goal, scratch, frame, |scratch| {
                match &goal.rest {
                    Some(rest) => self.gather(rest, scratch, (frame, depth + 1), sets),
                    None => sets.add(goal.wanted.iter().map(|&slot| scratch.slot(slot, frame))),
                }
                false
            })
        });
        sets.remove_repeats(start);
        if let Some(key) = key {
            sets.known.insert(key, (sets.kept.len(), sets.kept.len() + sets.open.len() - start));
            sets.kept.extend_from_slice(&sets.open[start..]);
        }
    }

    /// The value of each variable, the head's first, in one solution.
    pub fn witness(&self, body: &[Literal], head: &[Value]) -> Option<Vec<Value>> {
        let (mut values, count) = (head.to_vec(), body.iter().flat_map(Literal::variables).max()? as usize + 1);
        while values.len() < count {
            let query = self.query(body, values.len(), 0, &[values.len() as u32]);
            let first = Listing::new(self, &query).firsts(&values).next()?;
            values.push(first);
        }
        self.holds(&self.query(body, values.len(), 0, &[]), &values, &mut Scratch::default()).then_some(values)
    }
}
