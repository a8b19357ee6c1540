//! Expressions over tables.

use super::{Algebra, Operation};
use crate::limits::deeper;
use smallvec::SmallVec;
use std::sync::Arc;

/// The rows of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Axis {
    pub id: u32,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table(pub(super) usize);

/// How far along a table each row of an axis moves.
#[derive(Clone, Debug)]
pub enum Offsets {
    Stride(usize),
    Listed(Arc<[u32]>),
}

impl Offsets {
    #[inline(always)]
    pub fn at(&self, row: usize) -> usize {
        match self {
            Offsets::Stride(stride) => row * stride,
            Offsets::Listed(listed) => listed[row] as usize,
        }
    }
}

/// A cell for each combination of some axes' rows: the start, plus each row's offset.
#[derive(Clone, Debug)]
pub struct Operand {
    pub table: Table,
    pub start: usize,
    pub offsets: SmallVec<[(Axis, Offsets); 2]>,
}

impl Operand {
    /// All of a table whose last axis varies fastest.
    pub fn dense(table: Table, axes: &[Axis]) -> Operand {
        let stride = |at: usize| Offsets::Stride(axes[at + 1..].iter().map(|axis| axis.len).product());
        Operand { table, start: 0, offsets: axes.iter().enumerate().map(|(at, &axis)| (axis, stride(at))).collect() }
    }

    /// Moves each row of an axis further along. Offsets that rise evenly become a stride.
    pub fn shift(&mut self, axis: Axis, mut more: Vec<u32>) {
        if let Some(at) = self.offsets.iter().position(|(other, _)| *other == axis) {
            let (_, earlier) = self.offsets.remove(at);
            more.iter_mut().enumerate().for_each(|(row, offset)| *offset += earlier.at(row) as u32);
        }
        let stride = more.get(1).map_or(Some(0), |second| second.checked_sub(more[0]));
        match stride.filter(|&stride| more.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(stride))) {
            Some(stride) => {
                self.start += more.first().map_or(0, |&first| first as usize);
                self.offsets.push((axis, Offsets::Stride(stride as usize)));
            }
            None => self.offsets.push((axis, Offsets::Listed(more.into()))),
        }
    }
}

pub(super) enum Expression {
    Cells(Operand),
    Applied(Operation, [Value; 2]),
}

pub(super) struct Node {
    pub expression: Expression,
    /// In order.
    axes: SmallVec<[Axis; 3]>,
}

/// A long formula is a deep tree, which the derived drop would recurse through.
impl Drop for Node {
    fn drop(&mut self) {
        if let Expression::Applied(_, inputs) = &mut self.expression {
            deeper(|| inputs.iter_mut().for_each(|input| input.node = None));
        }
    }
}

/// `factor * node + offset`. Negation and the stable margins thus cost no operation, and lose no digits.
#[derive(Clone)]
pub struct Value {
    pub(super) node: Option<Arc<Node>>,
    pub(super) factor: f64,
    pub(super) offset: f64,
}

impl From<Operand> for Value {
    fn from(operand: Operand) -> Value {
        Value::new(operand.offsets.iter().map(|entry| entry.0).collect(), Expression::Cells(operand))
    }
}

impl Value {
    fn new(mut axes: SmallVec<[Axis; 3]>, expression: Expression) -> Value {
        axes.sort_unstable();
        axes.dedup();
        Value { node: Some(Arc::new(Node { expression, axes })), factor: 1., offset: 0. }
    }

    /// The axes that it varies along.
    pub fn axes(&self) -> &[Axis] {
        self.node.as_ref().map_or(&[], |node| &node.axes)
    }

    /// The operation and its inputs, before the factor and the offset.
    pub(super) fn applied(&self) -> Option<(Operation, &[Value; 2])> {
        match &self.node.as_ref()?.expression {
            Expression::Applied(operation, inputs) => Some((*operation, inputs)),
            Expression::Cells(_) => None,
        }
    }

    /// Joins values pair by pair, which keeps the expression shallow.
    pub fn joined(operation: Operation, values: &[Value]) -> Option<Value> {
        let (front, back) = values.split_at(values.len() / 2);
        match values {
            [] | [_] => values.first().cloned(),
            _ => Some(Value::joined(operation, front)?.with(operation, &Value::joined(operation, back)?)),
        }
    }
}

impl Algebra for Value {
    fn constant(offset: f64) -> Value {
        Value { node: None, factor: 0., offset }
    }

    fn affine(&self, factor: f64, offset: f64) -> Value {
        let node = self.node.clone().filter(|_| factor != 0.);
        Value { node, factor: factor * self.factor, offset: factor * self.offset + offset }
    }

    fn with(&self, operation: Operation, other: &Value) -> Value {
        match (operation, &self.node, &other.node) {
            (_, None, None) => Value::constant(operation.at(self.offset, other.offset)[0]),
            (Operation::Sum | Operation::Product, None, _) => other.with(operation, self),
            (Operation::Sum, _, None) => self.affine(1., other.offset),
            (Operation::Product, _, None) => self.affine(other.offset, 0.),
            // A likelihood stays a logarithm, and so cannot underflow.
            (Operation::Log, ..)
                if let (Some((Operation::Exp, [log, _])), 1., 0.) = (self.applied(), self.factor, self.offset) =>
            {
                log.clone()
            }
            _ => {
                let axes = self.axes().iter().chain(other.axes()).copied().collect();
                Value::new(axes, Expression::Applied(operation, [self.clone(), other.clone()]))
            }
        }
    }
}
