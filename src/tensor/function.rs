//! What `is/2`, `concat` and `reduce` do to tensors, a batch at a time.

use super::chain::Chain;
use super::device::together;
use super::plain::first_maximum;
use super::rowwise::LEAST_SQUARE;
use super::stage::Kind;
use super::{Activation, Mode};
use crate::diagnostic::{Result, fault, suggest};
use candle_core::Tensor;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Identity,
    Negate,
    Abs,
    Exp,
    Log,
    Sqrt,
    Activation(Activation),
    Softmax,
    Add,
    Subtract,
    Multiply,
    Divide,
    Dot,
    Cosine,
    /// The exponent's bits. It is written as a second argument, which must be a number.
    Power(u32),
    /// Likewise, the position along the first axis.
    Row(usize),
    /// Likewise, a run along the first axis.
    Slice(Slice),
    /// Over all the numbers of one tensor.
    Total(Reduction),
    /// Over several tensors, number by number.
    Reduce(Reduction),
    Concatenate,
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slice {
    /// From the first position up to, but not including, the second.
    Between(usize, usize),
    /// The same, where that must be the end.
    Ending(usize, usize),
    /// One of so many equal parts, counted from 0.
    Part(usize, usize),
}

impl Slice {
    pub(super) fn range(self, size: usize) -> Result<Range<usize>> {
        match self {
            Slice::Between(from, to) if from < to && to <= size => Ok(from..to),
            Slice::Ending(from, to) if to == size => Slice::Between(from, to).range(size),
            Slice::Ending(_, to) => {
                Err(fault(format!("the parts have {to} rows in all, but the tensor has {size}"), "make them add up"))
            }
            Slice::Part(at, parts) if at < parts && size > 0 && size.is_multiple_of(parts) => {
                Ok(at * size / parts..(at + 1) * size / parts)
            }
            Slice::Between(from, to) => Err(fault(
                format!("{size} rows have no slice from {from} to {to}"),
                "rows count from 0, and a slice has one or more",
            )),
            Slice::Part(at, parts) => Err(fault(
                format!("{size} rows have no part {at} of {parts}"),
                "the parts must be equal, and count from 0",
            )),
        }
    }
}

/// The name, the arity (none for any), and the function.
const FUNCTIONS: [(&str, Option<usize>, Function); 30] = [
    ("+", Some(1), Function::Identity),
    ("-", Some(1), Function::Negate),
    ("abs", Some(1), Function::Abs),
    ("exp", Some(1), Function::Exp),
    ("log", Some(1), Function::Log),
    ("sqrt", Some(1), Function::Sqrt),
    ("softmax", Some(1), Function::Softmax),
    ("sum", Some(1), Function::Total(Reduction::Sum)),
    ("mean", Some(1), Function::Total(Reduction::Mean)),
    ("max", Some(1), Function::Total(Reduction::Max)),
    ("min", Some(1), Function::Total(Reduction::Min)),
    ("+", Some(2), Function::Add),
    ("-", Some(2), Function::Subtract),
    ("*", Some(2), Function::Multiply),
    ("/", Some(2), Function::Divide),
    ("max", Some(2), Function::Reduce(Reduction::Max)),
    ("min", Some(2), Function::Reduce(Reduction::Min)),
    ("dot", Some(2), Function::Dot),
    ("cosine", Some(2), Function::Cosine),
    ("**", Some(2), Function::Power(0)),
    ("^", Some(2), Function::Power(0)),
    ("row", Some(2), Function::Row(0)),
    ("slice", Some(3), Function::Slice(Slice::Between(0, 0))),
    ("last slice", Some(3), Function::Slice(Slice::Ending(0, 0))),
    ("part", Some(3), Function::Slice(Slice::Part(0, 0))),
    ("concat", None, Function::Concatenate),
    ("reduce sum", None, Function::Reduce(Reduction::Sum)),
    ("reduce mean", None, Function::Reduce(Reduction::Mean)),
    ("reduce max", None, Function::Reduce(Reduction::Max)),
    ("reduce min", None, Function::Reduce(Reduction::Min)),
];

/// Joins along the first axis of a row where the other axes agree, and otherwise joins the flattened rows.
pub fn concatenate(mut parts: Vec<Tensor>) -> Result<Tensor> {
    let Some(first) = parts.first() else { return Err(fault("there is no input", "give at least one")) };
    if first.rank() < 2 || parts.iter().any(|part| part.dims().get(2..) != first.dims().get(2..)) {
        parts = parts.iter().map(flattened).collect::<Result<_>>()?;
    }
    Ok(Tensor::cat(&together(parts)?, 1)?)
}

fn flattened(x: &Tensor) -> Result<Tensor> {
    Ok(x.reshape((x.dim(0)?, ()))?)
}

/// Gives all operands one shape, by NumPy's rules for the axes of a row.
fn broadcast(operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let rank = operands.iter().map(Tensor::rank).max().unwrap_or(1);
    let padded = |x: &Tensor| [&x.dims()[..1], &vec![1; rank - x.rank()], &x.dims()[1..]].concat();
    let shape: Vec<usize> = (0..rank).map(|axis| operands.iter().map(|x| padded(x)[axis]).max().unwrap_or(1)).collect();
    let mismatch = |_| {
        let shapes: Vec<String> = operands.iter().map(|x| format!("{:?}", &x.dims()[1..])).collect();
        fault(
            format!("tensors of the shapes {} cannot be combined", shapes.join(" and ")),
            "their last sizes must be equal, or 1",
        )
    };
    let one =
        |x: &Tensor| if x.dims() == shape { Ok(x.clone()) } else { x.reshape(padded(x))?.broadcast_as(&shape[..]) };
    operands.iter().map(|x| one(x).map_err(mismatch)).collect()
}

impl Reduction {
    /// Along axis 1.
    fn apply(self, x: &Tensor) -> Result<Tensor> {
        Ok(match self {
            Reduction::Sum => x.sum(1)?,
            Reduction::Mean => x.mean(1)?,
            Reduction::Max => first_maximum(x, 1)?,
            Reduction::Min => first_maximum(&x.neg()?, 1)?.neg()?,
        })
    }
}

impl Function {
    pub fn named(name: &str, arity: usize) -> Result<Function> {
        let listed = FUNCTIONS.iter().find(|entry| entry.0 == name && entry.1.is_none_or(|wanted| wanted == arity));
        let activation = Activation::named(name).filter(|_| arity == 1).map(Function::Activation);
        listed.map(|entry| entry.2).or(activation).ok_or_else(|| {
            let names = FUNCTIONS.iter().map(|entry| entry.0).chain(Activation::NAMES.map(|entry| entry.0));
            fault(
                format!("`{name}/{arity}` is not a function on tensors"),
                suggest(name, names.filter(|&other| other != name)),
            )
        })
    }

    pub fn apply(self, operands: Vec<Tensor>, mode: Mode) -> Result<Tensor> {
        let operands = if self == Function::Concatenate { return concatenate(operands) } else { broadcast(&operands)? };
        let (x, y) = (&operands[0], &operands[operands.len() - 1]);
        let relu = |x: &Tensor| Chain::apply(Kind::Activation(Activation::Relu), x, mode);
        let dot = |x: &Tensor, y: &Tensor| Reduction::Sum.apply(&flattened(&(x * y)?)?);
        Ok(match self {
            Function::Identity | Function::Concatenate => x.clone(),
            Function::Negate => x.neg()?,
            Function::Abs => (relu(x)? + relu(&x.neg()?)?)?,
            Function::Exp => x.exp()?,
            Function::Log => x.log()?,
            Function::Sqrt => x.sqrt()?,
            Function::Activation(activation) => Chain::apply(Kind::Activation(activation), x, mode)?,
            Function::Softmax => Chain::apply(Kind::Softmax, x, mode)?,
            Function::Add => (x + y)?,
            Function::Subtract => (x - y)?,
            Function::Multiply => (x * y)?,
            Function::Divide => (x / y)?,
            Function::Dot => dot(x, y)?,
            Function::Cosine => {
                let length =
                    |own| Ok::<_, crate::diagnostic::Fault>((dot(own, own)? + f64::from(LEAST_SQUARE))?.sqrt()?);
                (dot(x, y)? / (length(x)? * length(y)?)?)?
            }
            // candle's gradient of a zeroth power is NaN at zero.
            Function::Power(bits) if f32::from_bits(bits) == 0. => x.affine(0., 1.)?,
            Function::Power(bits) => x.powf(f32::from_bits(bits).into())?,
            Function::Row(row) if x.dims().get(1).is_none_or(|&rows| row >= rows) => {
                return Err(fault(
                    format!("a tensor of the shape {:?} has no row {row}", &x.dims()[1..]),
                    "rows count from 0",
                ));
            }
            Function::Row(row) => x.narrow(1, row, 1)?.squeeze(1)?,
            Function::Slice(slice) => {
                let range = slice.range(x.dims().get(1).copied().unwrap_or(0))?;
                x.narrow(1, range.start, range.len())?
            }
            Function::Total(reduction) => reduction.apply(&flattened(x)?)?,
            Function::Reduce(reduction) => reduction.apply(&Tensor::stack(&operands, 1)?)?,
            Function::Stack => Tensor::stack(&operands, 1)?,
        })
    }
}
