//! Merges the tensors of many examples into one graph, in which what they have in common is computed once.

use super::feed::{FIRST_TICKET, ticket_and_row};
use super::graph::{Constant, Leaf, Node, NodeId, TensorGraph};
use super::template::Template;
use crate::term::hash_words;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use std::hash::BuildHasher;
use std::sync::RwLockReadGuard;

/// What a template's placeholders stand for: first rows of arrays, and then constants.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub rows: &'a [(u32, u32)],
    pub constants: &'a [Constant],
}

impl Inputs<'_> {
    #[inline]
    fn fill(self, leaf: Leaf) -> Leaf {
        let Leaf::Input(number) = leaf else { return leaf };
        match self.rows.get(number as usize) {
            Some(&(ticket @ FIRST_TICKET.., row)) => Leaf::Constant(Constant::Integer(ticket_and_row(ticket, row))),
            Some(&(array, row)) => Leaf::Row { array, row },
            None => Leaf::Constant(self.constants[number as usize - self.rows.len()]),
        }
    }
}

/// A graph that nodes are copied from.
struct Origin<'a> {
    graph: RwLockReadGuard<'a, TensorGraph>,
    /// The merged graph's number for each of its steps that has been met.
    steps: Vec<Option<u32>>,
    /// Likewise for its nodes, if it is shared.
    copies: HashMap<NodeId, NodeId>,
}

impl Origin<'_> {
    #[inline]
    fn step(&mut self, step: u32, merged: &mut TensorGraph) -> u32 {
        let own = &self.graph.steps[step as usize];
        *self.steps[step as usize].get_or_insert_with(|| merged.step(&own.operation, own.span))
    }
}

#[derive(Default)]
pub(super) struct Merger<'a> {
    pub graph: TensorGraph,
    origins: HashMap<usize, Origin<'a>>,
    /// The nodes that came from templates with graphs of their own, each with its hash.
    distinct: HashTable<(NodeId, u32)>,
    hasher: DefaultHashBuilder,
    /// The copies of the present template's nodes, or those that wait to be copied.
    ids: Vec<NodeId>,
    operands: Vec<NodeId>,
}

/// A table picks its bucket by the low bits of a hash and its tag by the high ones.
#[inline]
fn doubled(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<'a> Merger<'a> {
    pub fn with_capacity(nodes: usize) -> Self {
        Merger { distinct: HashTable::with_capacity(nodes), ..Merger::default() }
    }

    /// Copies what the `wanted` nodes need, and appends their copies to `found`.
    pub fn include(
        &mut self,
        template: &'a Template,
        inputs: Inputs,
        wanted: impl Iterator<Item = NodeId>,
        found: &mut Vec<NodeId>,
    ) {
        let Merger { graph, origins, distinct, hasher, ids, operands } = self;
        let origin = origins.entry(template.address()).or_insert_with(|| {
            let graph = template.graph();
            Origin { steps: vec![None; graph.steps.len()], graph, copies: HashMap::new() }
        });
        if template.is_shared {
            return found.extend(wanted.map(|root| copy_below(root, origin, graph, ids, operands)));
        }
        ids.clear();
        for id in 0..origin.graph.len() as NodeId {
            ids.push(match origin.graph.nodes[id as usize] {
                Node::Leaf(leaf) => {
                    let leaf = inputs.fill(leaf);
                    let is_same = |graph: &TensorGraph, id: NodeId| graph.nodes[id as usize] == Node::Leaf(leaf);
                    once(distinct, graph, hasher.hash_one(leaf) as u32, is_same, |graph| graph.leaf(leaf))
                }
                Node::Computed { step, .. } => {
                    let step = origin.step(step, graph);
                    operands.clear();
                    origin.graph.operands(id).iter().for_each(|&own| operands.push(ids[own as usize]));
                    let class = graph.steps[step as usize].class;
                    let hash = hash_words(std::iter::once(&class).chain(&*operands).map(|&own| own.into()));
                    let is_same =
                        |graph: &TensorGraph, id| graph.class(id) == Some(class) && graph.operands(id) == operands;
                    once(distinct, graph, hash as u32, is_same, |graph| graph.apply(step, operands))
                }
            });
        }
        found.extend(wanted.map(|node| ids[node as usize]));
    }
}

/// An earlier node that is the same, or else a new one.
#[inline]
fn once(
    distinct: &mut HashTable<(NodeId, u32)>,
    graph: &mut TensorGraph,
    hash: u32,
    is_same: impl Fn(&TensorGraph, NodeId) -> bool,
    add: impl FnOnce(&mut TensorGraph) -> NodeId,
) -> NodeId {
    let entry = distinct.entry(doubled(hash), |own| own.1 == hash && is_same(graph, own.0), |own| doubled(own.1));
    entry.or_insert_with(|| (add(graph), hash)).get().0
}

/// Copies a node of a shared graph, after whatever it reads that is not yet copied.
fn copy_below(
    root: NodeId,
    origin: &mut Origin,
    merged: &mut TensorGraph,
    pending: &mut Vec<NodeId>,
    operands: &mut Vec<NodeId>,
) -> NodeId {
    pending.clear();
    pending.push(root);
    while let Some(&id) = pending.last() {
        let waiting = pending.len();
        if !origin.copies.contains_key(&id) {
            operands.clear();
            for own in origin.graph.operands(id).iter().rev() {
                origin.copies.get(own).map_or_else(|| pending.push(*own), |&copy| operands.push(copy));
            }
            if pending.len() > waiting {
                continue;
            }
            operands.reverse();
            let copy = match origin.graph.nodes[id as usize] {
                Node::Leaf(leaf) => merged.leaf(leaf),
                Node::Computed { step, .. } => {
                    let step = origin.step(step, merged);
                    merged.apply(step, operands)
                }
            };
            origin.copies.insert(id, copy);
        }
        pending.pop();
    }
    origin.copies[&root]
}
