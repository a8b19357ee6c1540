//! Finds the clauses that may match a call. An index is built the first time its arguments are bound.

use super::{Frameless, Predicate};
use crate::term::{Store, Symbol, Term, hash_terms};
use hashbrown::{HashMap, HashTable};
use std::sync::OnceLock;

/// Up to this many clauses, a scan beats an index.
const SCANNED: usize = 8;
/// From this many facts, a compound that is only partly bound is looked up by its name and its bound arguments.
const LOOKED_INTO: usize = 64;
const END: u32 = u32::MAX;

#[derive(Default)]
pub struct Indexes {
    /// A bit for each argument that is ground in most heads.
    keyable: OnceLock<u64>,
    /// A list that only grows, so that threads read it without a lock.
    first: OnceLock<Box<Index>>,
    first_inner: OnceLock<Box<InnerIndex>>,
    pub(super) frameless: OnceLock<Option<Box<Frameless>>>,
}

/// A copy is made only to add facts to, which would outdate the indexes.
impl Clone for Indexes {
    fn clone(&self) -> Self {
        Indexes::default()
    }
}

struct Index {
    columns: u64,
    /// The first clause with each key.
    firsts: HashTable<u32>,
    /// For each clause, the next with the same key. Those that have a variable in their key form one more chain.
    next: Vec<u32>,
    first_open: u32,
    following: OnceLock<Box<Index>>,
}

/// Chains the facts by a hash of some arguments, and of the name and some arguments of the compound at one more.
struct InnerIndex {
    /// The arguments, the compound's position, and its arguments.
    shape: (u64, usize, u64),
    firsts: HashMap<u64, u32>,
    next: Vec<u32>,
    following: OnceLock<Box<InnerIndex>>,
}

fn inner_hash((columns, _, inner): (u64, usize, u64), args: &[Term], (name, inside): (Symbol, &[Term])) -> u64 {
    hash_terms(key(columns, args).chain([Term::atom(name)]).chain(key(inner, inside)))
}

impl InnerIndex {
    fn build(predicate: &Predicate, store: &Store, shape: (u64, usize, u64)) -> Box<InnerIndex> {
        let (mut firsts, mut next) = (HashMap::new(), vec![END; predicate.len()]);
        for (clause, head) in (0..predicate.len()).rev().map(|clause| (clause, predicate.head(clause))) {
            let hash = store.callable(head[shape.1]).map(|compound| inner_hash(shape, head, compound));
            next[clause] = hash.and_then(|hash| firsts.insert(hash, clause as u32)).unwrap_or(END);
        }
        Box::new(InnerIndex { shape, firsts, next, following: OnceLock::new() })
    }
}

/// The arguments whose bits are set.
#[inline]
fn key(mut columns: u64, args: &[Term]) -> impl Iterator<Item = Term> + '_ {
    std::iter::from_fn(move || {
        let arg = args.get(columns.trailing_zeros() as usize).filter(|_| columns != 0)?;
        columns &= columns - 1;
        Some(*arg)
    })
}

#[inline]
fn same_key(columns: u64, a: &[Term], b: &[Term]) -> bool {
    a.iter().zip(b).take(64).enumerate().all(|(at, (a, b))| a == b || columns >> at & 1 == 0)
}

#[inline]
fn bits(flags: impl Iterator<Item = bool>) -> u64 {
    flags.take(64).enumerate().fold(0, |bits, (at, is_set)| bits | u64::from(is_set) << at)
}

impl Index {
    fn build(predicate: &Predicate, columns: u64) -> Box<Index> {
        let key_of = |clause: u32| key(columns, predicate.head(clause as usize));
        let (mut firsts, mut first_open) = (HashTable::with_capacity(predicate.len().min(1 << 20)), END);
        let mut next = vec![END; predicate.len()];
        for clause in (0..predicate.len() as u32).rev() {
            let first = if key_of(clause).all(Term::is_ground) {
                let is_same =
                    |&other: &u32| same_key(columns, predicate.head(other as usize), predicate.head(clause as usize));
                let entry = firsts.entry(hash_terms(key_of(clause)), is_same, |&other| hash_terms(key_of(other)));
                entry.or_insert(END).into_mut()
            } else {
                &mut first_open
            };
            next[clause as usize] = std::mem::replace(first, clause);
        }
        firsts.shrink_to_fit(|&clause| hash_terms(key_of(clause)));
        Box::new(Index { columns, firsts, next, first_open, following: OnceLock::new() })
    }
}

/// The clauses still to try, in the program's order.
#[derive(Clone, Copy)]
pub enum Cursor<'a> {
    Scan { next: u32, end: u32 },
    Chains { next: &'a [u32], keyed: u32, open: u32 },
}

impl Iterator for Cursor<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        match self {
            Cursor::Scan { next, end } => (*next < *end).then(|| std::mem::replace(next, *next + 1) as usize),
            Cursor::Chains { next, keyed, open } => {
                let chain = if *keyed < *open { keyed } else { open };
                (*chain != END).then(|| std::mem::replace(chain, next[*chain as usize]) as usize)
            }
        }
    }
}

impl Predicate {
    /// Whether calls are looked up, so that their ground arguments should be stored terms.
    #[inline]
    pub fn is_indexed(&self) -> bool {
        self.len() > SCANNED
    }

    #[inline(always)]
    pub fn candidates(&self, args: &[Term]) -> Cursor<'_> {
        let scan = Cursor::Scan { next: 0, end: self.len() as u32 };
        if self.is_indexed() { self.look_up(args).unwrap_or(scan) } else { scan }
    }

    fn look_up(&self, args: &[Term]) -> Option<Cursor<'_>> {
        let ground_heads = |at: usize| (0..self.len()).filter(|&clause| self.head(clause)[at].is_ground()).count();
        let keyable =
            self.indexes.keyable.get_or_init(|| bits((0..self.arity).map(|at| 2 * ground_heads(at) >= self.len())));
        let columns = keyable & bits(args.iter().map(|arg| arg.is_ground()));
        if columns == 0 {
            return None;
        }
        let mut index = self.indexes.first.get_or_init(|| Index::build(self, columns));
        while index.columns != columns {
            index = index.following.get_or_init(|| Index::build(self, columns));
        }
        let is_same = |&clause: &u32| same_key(columns, self.head(clause as usize), args);
        let keyed = index.firsts.find(hash_terms(key(columns, args)), is_same).copied().unwrap_or(END);
        Some(Cursor::Chains { next: &index.next, keyed, open: index.first_open })
    }

    #[inline]
    pub fn is_looked_into(&self) -> bool {
        self.len() >= LOOKED_INTO && self.is_ground_facts()
    }

    /// `compound` is the name and the resolved arguments of what `args` has at `at`.
    pub fn candidates_within(
        &self,
        store: &Store,
        args: &[Term],
        at: usize,
        compound: (Symbol, &[Term]),
    ) -> Cursor<'_> {
        let [columns, inner] = [args, compound.1].map(|own| bits(own.iter().map(|arg| arg.is_ground())));
        let (shape, build) = ((columns, at, inner), || InnerIndex::build(self, store, (columns, at, inner)));
        let mut index = self.indexes.first_inner.get_or_init(build);
        while index.shape != shape {
            index = index.following.get_or_init(build);
        }
        let keyed = index.firsts.get(&inner_hash(shape, args, compound)).copied().unwrap_or(END);
        Cursor::Chains { next: &index.next, keyed, open: END }
    }
}
