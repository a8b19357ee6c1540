//! A lazy graph of tensor operations, in which equal operations on equal operands are one node.

use super::feed::{FIRST_TICKET, ticket_and_row};
use super::{Function, Source};
use crate::diagnostic::Span;
use crate::term::{Number, Symbol};
use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub type NodeId = u32;

/// A term given to a network: a key for `embedding` and `one_hot`, and to other layers a feature if it is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Integer(i64),
    /// The bits of an `f64`.
    Float(u64),
    Text(Symbol),
}

impl Constant {
    pub fn number(&self) -> Option<f32> {
        match *self {
            Constant::Integer(value) => Some(value as f32),
            Constant::Float(bits) => Some(f64::from_bits(bits) as f32),
            Constant::Text(_) => None,
        }
    }

    pub fn text(&self) -> Symbol {
        match *self {
            Constant::Integer(value) => Symbol::new(itoa::Buffer::new().format(value)),
            Constant::Float(bits) => Symbol::new(&Number::Float(f64::from_bits(bits)).to_string()),
            Constant::Text(text) => text,
        }
    }
}

/// A source, compared by identity.
#[derive(Clone)]
pub struct SourceRef(pub Arc<dyn Source>);

impl PartialEq for SourceRef {
    fn eq(&self, other: &SourceRef) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SourceRef {}

impl Hash for SourceRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A placeholder in a graph that serves many examples.
    Input(u32),
    Row {
        array: u32,
        row: u32,
    },
    Constant(Constant),
    Apply(SourceRef),
    Function(Function),
}

pub(super) struct Node {
    pub operation: Operation,
    pub operands: SmallVec<[NodeId; 3]>,
    /// 0 for a leaf.
    pub depth: u32,
    /// The clause that first needed it.
    pub span: Option<Span>,
}

/// What a template's placeholders stand for: first rows of arrays, and then constants.
#[derive(Clone, Copy, Default)]
pub struct Inputs<'a> {
    pub rows: &'a [(u32, u32)],
    pub constants: &'a [Constant],
}

#[derive(Default)]
pub struct TensorGraph {
    /// Each after its operands.
    pub(super) nodes: Vec<Node>,
    ids: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
    /// Known once it is finished: the depth of its deepest node, and whether any source mixes rows.
    pub(super) depth: u32,
    pub(super) mixes_rows: bool,
}

impl TensorGraph {
    pub(super) fn with_capacity(nodes: usize) -> TensorGraph {
        TensorGraph { nodes: Vec::with_capacity(nodes), ids: HashTable::with_capacity(nodes), ..TensorGraph::default() }
    }

    pub fn add(&mut self, operation: Operation, operands: &[NodeId], span: Option<Span>) -> NodeId {
        let TensorGraph { nodes, ids, hasher, .. } = self;
        let key = |&id: &NodeId| (&nodes[id as usize].operation, &nodes[id as usize].operands[..]);
        let wanted = (&operation, operands);
        let fresh = nodes.len() as NodeId;
        let id = *ids
            .entry(hasher.hash_one(wanted), |id| key(id) == wanted, |id| hasher.hash_one(key(id)))
            .or_insert(fresh)
            .get();
        if id == fresh {
            let depth = operands.iter().map(|&operand| nodes[operand as usize].depth + 1).max().unwrap_or(0);
            nodes.push(Node { operation, operands: operands.into(), depth, span });
        }
        id
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Without what only adding to it needs, for one that is kept as a template.
    pub fn finished(mut self) -> TensorGraph {
        self.nodes.shrink_to_fit();
        let depth = self.nodes.iter().map(|node| node.depth).max().unwrap_or(0);
        let mixes_rows = self.sources().any(|source| source.0.mixes_rows());
        TensorGraph { ids: HashTable::new(), depth, mixes_rows, ..self }
    }

    /// What it reads that can learn.
    pub fn sources(&self) -> impl Iterator<Item = &SourceRef> {
        self.nodes
            .iter()
            .filter_map(|node| if let Operation::Apply(source) = &node.operation { Some(source) } else { None })
    }

    /// The model whose scores a node is.
    pub fn model(&self, node: NodeId) -> Option<Symbol> {
        if let Operation::Apply(source) = &self.nodes[node as usize].operation { source.0.model() } else { None }
    }

    /// A node with the same value that is sure to be computed, as a leaf is not.
    pub fn computed(&mut self, node: NodeId, span: Option<Span>) -> NodeId {
        if self.nodes[node as usize].depth > 0 {
            node
        } else {
            self.add(Operation::Function(Function::Identity), &[node], span)
        }
    }

    /// Adds all of `template`, and appends each node's id here to `ids`.
    pub fn include(&mut self, template: &TensorGraph, inputs: Inputs, ids: &mut Vec<NodeId>) {
        let first = ids.len();
        for node in &template.nodes {
            let operation = match node.operation {
                Operation::Input(number) => match inputs.rows.get(number as usize) {
                    Some(&(ticket @ FIRST_TICKET.., row)) => {
                        Operation::Constant(Constant::Integer(ticket_and_row(ticket, row)))
                    }
                    Some(&(array, row)) => Operation::Row { array, row },
                    None => Operation::Constant(inputs.constants[number as usize - inputs.rows.len()]),
                },
                ref other => other.clone(),
            };
            let operands: SmallVec<[NodeId; 3]> =
                node.operands.iter().map(|&operand| ids[first + operand as usize]).collect();
            ids.push(self.add(operation, &operands, node.span));
        }
    }
}
