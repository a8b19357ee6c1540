//! Finds a goal's table. Most goals are new compounds, whose addresses spare a second search by hash.

use crate::program::PredicateId;
use crate::term::{Store, Term};
use hashbrown::HashMap;

const NONE: u32 = u32::MAX;

/// The last part keeps apart the tables made for placeholders, for `explain`, and for each width of pruning.
pub type Key = (PredicateId, Term, u32);

#[derive(Default)]
pub struct Numbers {
    /// The store's end when the first table could be made.
    floor: usize,
    /// The first table of each goal above the floor, by half its height.
    firsts: Vec<u32>,
    others: HashMap<Key, u32>,
}

impl Numbers {
    pub fn after(store: &Store) -> Numbers {
        Numbers { floor: store.end(), ..Numbers::default() }
    }

    #[inline]
    fn place(&self, goal: Term) -> Option<usize> {
        Some(Store::address(goal)?.checked_sub(self.floor)? / 2)
    }

    /// `has_key` is asked about a table of the same goal.
    #[inline]
    pub fn find(&self, key: Key, has_key: impl FnOnce(u32) -> bool) -> Option<u32> {
        let first = self.place(key.1).and_then(|place| self.firsts.get(place).copied());
        first.filter(|&table| table != NONE && has_key(table)).or_else(|| self.others.get(&key).copied())
    }

    /// Gives the bytes that it takes.
    pub fn add(&mut self, key: Key, table: u32) -> usize {
        let known = self.firsts.len();
        match self.place(key.1) {
            Some(place) if self.firsts.get(place).is_none_or(|&first| first == NONE) => {
                self.firsts.resize(known.max(place + 1), NONE);
                self.firsts[place] = table;
                size_of_val(&self.firsts[known..])
            }
            _ => self.others.insert(key, table).map_or(2 * size_of::<(Key, u32)>(), |_| 0),
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(u32) -> bool) {
        self.firsts.iter_mut().filter(|table| **table != NONE && !is_kept(**table)).for_each(|table| *table = NONE);
        self.others.retain(|_, table| is_kept(*table));
    }
}
