//! A lazy graph of tensor operations.

use super::{Function, Source};
use crate::diagnostic::Span;
use crate::term::{Number, Symbol};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// A placeholder in a graph that serves many examples.
    Input(u32),
    Row {
        array: u32,
        row: u32,
    },
    Constant(Constant),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    Apply(SourceRef),
    Function(Function),
}

/// An operation, as one clause needs it. Nodes hold its number, which keeps them to two words.
pub(super) struct Step {
    pub operation: Operation,
    pub span: Option<Span>,
    /// The first step with the same operation.
    pub class: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Node {
    Leaf(Leaf),
    /// The graph's `operands` have, from `start`, their number and then each of them.
    Computed {
        step: u32,
        depth: u32,
        start: u32,
    },
}

#[derive(Default)]
pub struct TensorGraph {
    /// Each after its operands.
    pub(super) nodes: Vec<Node>,
    operands: Vec<NodeId>,
    pub(super) steps: Vec<Step>,
    steps_of: HashMap<Operation, SmallVec<[u32; 2]>>,
    /// Whether any of its sources does.
    pub(super) mixes_rows: bool,
}

impl TensorGraph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn leaf(&mut self, leaf: Leaf) -> NodeId {
        self.nodes.push(Node::Leaf(leaf));
        self.nodes.len() as NodeId - 1
    }

    /// The number that `apply` takes.
    pub fn step(&mut self, operation: &Operation, span: Option<Span>) -> u32 {
        let (alike, fresh) = (self.steps_of.entry_ref(operation).or_default(), self.steps.len() as u32);
        if let Some(&known) = alike.iter().rfind(|&&step| self.steps[step as usize].span == span) {
            return known;
        }
        alike.push(fresh);
        self.mixes_rows |= matches!(operation, Operation::Apply(source) if source.0.mixes_rows());
        self.steps.push(Step { operation: operation.clone(), span, class: alike[0] });
        fresh
    }

    #[inline]
    pub fn apply(&mut self, step: u32, operands: &[NodeId]) -> NodeId {
        let (start, mut depth) = (self.operands.len() as u32, 0);
        self.operands.push(operands.len() as u32);
        for &operand in operands {
            self.operands.push(operand);
            depth = depth.max(self.depth(operand));
        }
        self.nodes.push(Node::Computed { step, depth: depth + 1, start });
        self.nodes.len() as NodeId - 1
    }

    /// Drops what only adding to it needs.
    pub(super) fn shrink(&mut self) {
        self.steps_of = HashMap::new();
        self.nodes.shrink_to_fit();
        self.operands.shrink_to_fit();
        self.steps.shrink_to_fit();
    }

    #[inline]
    pub(super) fn operands(&self, id: NodeId) -> &[NodeId] {
        let Node::Computed { start, .. } = self.nodes[id as usize] else { return &[] };
        &self.operands[start as usize + 1..][..self.operands[start as usize] as usize]
    }

    /// 0 for a leaf.
    #[inline]
    pub fn depth(&self, id: NodeId) -> u32 {
        if let Node::Computed { depth, .. } = self.nodes[id as usize] { depth } else { 0 }
    }

    #[inline]
    pub(super) fn step_of(&self, id: NodeId) -> Option<&Step> {
        if let Node::Computed { step, .. } = self.nodes[id as usize] { self.steps.get(step as usize) } else { None }
    }

    #[inline]
    pub(super) fn class(&self, id: NodeId) -> Option<u32> {
        self.step_of(id).map(|step| step.class)
    }

    /// What a node applies, if that can learn.
    pub fn source(&self, id: NodeId) -> Option<&SourceRef> {
        if let Operation::Apply(source) = &self.step_of(id)?.operation { Some(source) } else { None }
    }

    pub fn can_learn(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.operation, Operation::Apply(_)))
    }
}
