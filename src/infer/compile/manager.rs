//! Reduced, ordered decision diagrams over many-valued variables.

use crate::limits::deeper;
use crate::term::hash_words;
use hashbrown::HashTable;
use smallvec::SmallVec;

/// A node's address times two, plus one if it is negated.
pub type Edge = u32;
pub const TRUE: Edge = 0;
pub const FALSE: Edge = 1;
const BOTTOM: u32 = u32::MAX;

pub struct Manager {
    /// The number of values at each level.
    sizes: Vec<u32>,
    /// Each node is its level and then its children, of which the first is never negated.
    cells: Vec<u32>,
    nodes: HashTable<u32>,
    /// Exact rather than lossy, so that an operation which ran out of work goes on where it stopped.
    conjunctions: HashTable<[Edge; 3]>,
    pub work: usize,
    /// Operations give `None` once `work` passes this.
    pub allowed: usize,
}

fn hash(words: &[u32]) -> u64 {
    hash_words(words.chunks(2).map(|pair| u64::from(pair[0]) << 32 | u64::from(pair[pair.len() - 1])))
}

impl Manager {
    pub fn new(sizes: Vec<u32>) -> Manager {
        Manager {
            sizes,
            cells: vec![BOTTOM],
            nodes: HashTable::new(),
            conjunctions: HashTable::new(),
            work: 0,
            allowed: 0,
        }
    }

    pub fn memory(&self) -> usize {
        // A table that grows holds its old and its new memory at once.
        size_of_val(&self.cells[..]) + 2 * (self.nodes.allocation_size() + self.conjunctions.allocation_size())
    }

    #[inline]
    pub fn level(&self, edge: Edge) -> u32 {
        self.cells[edge as usize >> 1]
    }

    /// What an edge leads to when the variable at `level` takes a value.
    #[inline]
    pub fn child(&self, edge: Edge, level: u32, value: u32) -> Edge {
        if self.level(edge) == level {
            self.cells[(edge >> 1) as usize + 1 + value as usize] ^ (edge & 1)
        } else {
            edge
        }
    }

    /// `node` is a level and then its children.
    fn intern(&mut self, node: &mut [u32]) -> Edge {
        if node[2..].iter().all(|&child| child == node[1]) {
            return node[1];
        }
        let negation = node[1] & 1;
        node[1..].iter_mut().for_each(|child| *child ^= negation);
        let Manager { sizes, cells, nodes, .. } = self;
        let rehash = |&at: &u32| hash(&cells[at as usize..=(at + sizes[cells[at as usize] as usize]) as usize]);
        let fresh = cells.len() as u32;
        let at = *nodes.entry(hash(node), |&at| cells[at as usize..].starts_with(node), rehash).or_insert(fresh).get();
        if at == fresh {
            cells.extend_from_slice(node);
        }
        at << 1 | negation
    }

    /// The diagram that leads to `children(value)` for each value at a level, all of which lie below it.
    pub fn branch(&mut self, level: u32, children: impl FnMut(u32) -> Edge) -> Edge {
        let mut node: SmallVec<[u32; 16]> =
            std::iter::once(level).chain((0..self.sizes[level as usize]).map(children)).collect();
        self.work += node.len();
        self.intern(&mut node)
    }

    #[inline]
    pub fn and(&mut self, a: Edge, b: Edge) -> Option<Edge> {
        match (a.min(b), a.max(b)) {
            (TRUE, other) => Some(other),
            (FALSE, _) => Some(FALSE),
            (a, b) if a ^ b <= 1 => Some(if a == b { a } else { FALSE }),
            (a, b) => self.and_nodes(a, b),
        }
    }

    fn and_nodes(&mut self, a: Edge, b: Edge) -> Option<Edge> {
        let key = hash(&[a, b]);
        if let Some(known) = self.conjunctions.find(key, |entry| entry[0] == a && entry[1] == b) {
            return Some(known[2]);
        }
        if self.work > self.allowed {
            return None;
        }
        let level = self.level(a).min(self.level(b));
        let mut node: SmallVec<[u32; 16]> = smallvec::smallvec![level];
        for value in 0..self.sizes[level as usize] {
            let (a, b) = (self.child(a, level, value), self.child(b, level, value));
            node.push(deeper(|| self.and(a, b))?);
        }
        self.work += 8 + node.len();
        let result = self.intern(&mut node);
        self.conjunctions.insert_unique(key, [a, b, result], |entry| hash(&entry[..2]));
        Some(result)
    }

    /// Conjoins from the lowest diagram up, so that each step adds to the top of the result.
    pub fn all(&mut self, edges: &mut Vec<Edge>) -> Option<Edge> {
        edges.sort_by_key(|&edge| self.level(edge));
        while let [.., a, b] = edges[..] {
            let both = self.and(a, b)?;
            edges.truncate(edges.len() - 2);
            edges.push(both);
        }
        Some(edges.pop().unwrap_or(TRUE))
    }
}
