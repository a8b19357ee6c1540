//! The tensors that one goal needs. They have a graph of their own, or lie in one that many goals share, so that the
//! goals of a graph network do not each hold their whole neighbourhood.

use super::graph::{NodeId, SourceRef, TensorGraph};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

/// How many nodes of earlier templates may be counted for each new one, on average. Past that, a size is estimated from
/// the last that was counted.
const RECOUNTED: usize = 256;

#[derive(Default)]
pub struct Template {
    graph: Arc<RwLock<TensorGraph>>,
    pub(super) is_shared: bool,
    pub(super) mixes_rows: bool,
    pub(super) depth: u32,
    size: u32,
}

impl Template {
    /// Only such a template may have placeholders.
    pub fn alone(mut graph: TensorGraph) -> Template {
        graph.shrink();
        let depth = (0..graph.len() as NodeId).map(|id| graph.depth(id)).max().unwrap_or(0);
        let (size, mixes_rows) = (graph.len() as u32, graph.mixes_rows);
        Template { graph: Arc::new(RwLock::new(graph)), is_shared: false, mixes_rows, depth, size }
    }

    /// About how many nodes it needs.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub(super) fn graph(&self) -> RwLockReadGuard<'_, TensorGraph> {
        self.graph.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same for all that share a graph.
    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.graph).addr()
    }

    /// The oldest thing that can learn among all that these nodes read.
    pub fn first_source(&self, roots: Vec<NodeId>) -> Option<SourceRef> {
        let graph = self.graph();
        let reached = reach(&graph, roots, &mut Vec::new());
        graph.source(reached.into_iter().filter(|&id| graph.source(id).is_some()).min()?).cloned()
    }
}

/// These nodes and all that they read. `marks` is left all false.
fn reach(graph: &TensorGraph, mut found: Vec<NodeId>, marks: &mut Vec<bool>) -> Vec<NodeId> {
    marks.resize(graph.len(), false);
    let (mut is_new, mut next) = (|&id: &NodeId| !std::mem::replace(&mut marks[id as usize], true), 0);
    found.retain(&mut is_new);
    while let Some(&id) = found.get(next) {
        found.extend(graph.operands(id).iter().copied().filter(&mut is_new));
        next += 1;
    }
    found.iter().for_each(|&id| marks[id as usize] = false);
    found
}

/// A graph that grows with each template that is made in it.
#[derive(Default)]
pub struct SharedGraph {
    graph: Arc<RwLock<TensorGraph>>,
    /// Its nodes when the last template was made.
    len: usize,
    /// The sizes of the templates that added to it.
    sizes: usize,
    /// The older nodes that the last counted template needs, and the counting that is not yet paid for.
    older: usize,
    debt: usize,
    marks: Vec<bool>,
}

impl SharedGraph {
    pub fn grow<T>(&mut self, add: impl FnOnce(&mut TensorGraph) -> T) -> T {
        add(&mut self.graph.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn template(&mut self, roots: Vec<NodeId>) -> Template {
        let graph = self.graph.read().unwrap_or_else(PoisonError::into_inner);
        let added = graph.len() - std::mem::replace(&mut self.len, graph.len());
        let depth = roots.iter().map(|&id| graph.depth(id)).max().unwrap_or(0);
        self.debt = self.debt.saturating_sub(RECOUNTED);
        if self.debt == 0 {
            self.older = reach(&graph, roots, &mut self.marks).len().saturating_sub(added);
            self.debt += self.older;
        }
        self.sizes += if added > 0 { added + self.older } else { 0 };
        let size = (added + self.older).max(1) as u32;
        Template { graph: self.graph.clone(), is_shared: true, mixes_rows: graph.mixes_rows, depth, size }
    }

    /// How many templates need a node, on average.
    pub fn overlap(&self) -> usize {
        self.sizes / self.len.max(1)
    }
}
