//! The answers that an unfinished table has, for telling a new one from a repeat.

use super::Answers;
use crate::term::{Term, hash_terms, hash_words};
use hashbrown::HashTable;

/// Nearly every look at a large table misses the cache, so an entry that holds the bindings themselves saves a miss.
#[derive(Clone, Copy)]
struct Entry {
    /// The bindings, if they are one or two narrow words, and otherwise their hash.
    key: [u32; 2],
    /// Twice the answer's number, plus one if `key` is a hash.
    tagged: u32,
}

impl Entry {
    #[inline]
    fn new(bindings: &[Term], answer: usize) -> Entry {
        let packed =
            if let [a] | [a, _] = *bindings { a.narrow().zip(bindings[bindings.len() - 1].narrow()) } else { None };
        let key = packed.map_or_else(|| bytemuck::cast(hash_terms(bindings.iter().copied())), <[u32; 2]>::from);
        Entry { key, tagged: 2 * answer as u32 + u32::from(packed.is_none()) }
    }

    #[inline]
    fn hash(&self) -> u64 {
        hash_words([bytemuck::cast(self.key)])
    }
}

#[derive(Default)]
pub struct Seen(HashTable<Entry>);

impl Seen {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Brings an answer's entry into the cache, without waiting for it.
    #[inline]
    pub fn touch(&self, bindings: &[Term]) {
        std::hint::black_box(self.0.find(Entry::new(bindings, 0).hash(), |_| true).map(|entry| entry.tagged));
    }

    /// The number of the answer with these bindings, which is `fresh` if it is new.
    #[inline]
    pub fn find_or_add(&mut self, answers: &Answers, bindings: &[Term], fresh: usize) -> usize {
        let entry = Entry::new(bindings, fresh);
        let is_same = |other: &Entry| {
            other.key == entry.key
                && (other.tagged ^ entry.tagged) & 1 == 0
                && (entry.tagged & 1 == 0 || answers.bindings(other.tagged as usize / 2) == bindings)
        };
        self.0.entry(entry.hash(), is_same, Entry::hash).or_insert(entry).get().tagged as usize / 2
    }
}
