//! The functions that read their operands' numbers where they lie, so that a batch needs no gathering and its nodes may
//! differ in how many operands they have. `Function::apply` has the plain form of each.

use super::function::{Function, Reduction};
use super::kernels::{add_to, dot, sum, vectorised};

/// What keeps the cosine of a zero vector at 0, with a finite gradient.
pub const LEAST_SQUARE: f32 = 1e-12;

#[inline(always)]
fn combine(out: &mut [f32], other: &[f32], function: impl Fn(f32, f32) -> f32) {
    out.iter_mut().zip(other).for_each(|(out, &other)| *out = function(*out, other));
}

impl Function {
    /// The shape of its result, if it can run this way on operands of these shapes.
    pub(super) fn rowwise_shape(self, shapes: &[&[usize]]) -> Option<Vec<usize>> {
        let (first, are_alike) = (shapes[0], shapes.iter().all(|shape| *shape == shapes[0]));
        match (self, first) {
            (Function::Add | Function::Subtract | Function::Multiply | Function::Reduce(_), _) if are_alike => {
                Some(first.to_vec())
            }
            (Function::Activation(_) | Function::Abs, _) => Some(first.to_vec()),
            (Function::Dot | Function::Cosine, _) if are_alike => Some(Vec::new()),
            (Function::Total(Reduction::Sum), _) => Some(Vec::new()),
            (Function::Concatenate, _) if shapes.iter().all(|shape| shape.len() == 1) => {
                Some(vec![shapes.iter().map(|shape| shape[0]).sum()])
            }
            (Function::Slice(slice), &[size]) => slice.range(size).ok().map(|range| vec![range.len()]),
            _ => None,
        }
    }

    pub(super) fn forward_row(self, operands: &[&[f32]], y: &mut [f32]) {
        let (x, rest) = (operands[0], &operands[1..]);
        match self {
            Function::Concatenate => {
                _ = operands.iter().fold(0, |start, own| {
                    y[start..][..own.len()].copy_from_slice(own);
                    start + own.len()
                })
            }
            Function::Slice(slice) => y.copy_from_slice(&x[slice.range(x.len()).unwrap_or_default()]),
            Function::Dot | Function::Cosine | Function::Total(_) => {}
            _ => y.copy_from_slice(x),
        }
        vectorised(
            #[inline(always)]
            || match self {
                Function::Add | Function::Reduce(Reduction::Sum) => rest.iter().for_each(|own| add_to(y, own)),
                Function::Reduce(Reduction::Mean) => {
                    rest.iter().for_each(|own| add_to(y, own));
                    y.iter_mut().for_each(|sum| *sum /= operands.len() as f32);
                }
                // NaN stays NaN, so that a run which has diverged is noticed.
                Function::Reduce(Reduction::Max) => {
                    rest.iter().for_each(|own| combine(y, own, |a, b| if a >= b || a.is_nan() { a } else { b }))
                }
                Function::Reduce(Reduction::Min) => {
                    rest.iter().for_each(|own| combine(y, own, |a, b| if a <= b || a.is_nan() { a } else { b }))
                }
                Function::Subtract => combine(y, rest[0], |a, b| a - b),
                Function::Multiply => combine(y, rest[0], |a, b| a * b),
                Function::Abs => y.iter_mut().for_each(|own| *own = own.abs()),
                Function::Activation(activation) => activation.apply(y),
                Function::Total(_) => y[0] = sum(x),
                Function::Dot => y[0] = dot(x, rest[0]),
                Function::Cosine => {
                    y[0] = dot(x, rest[0])
                        / [x, rest[0]].map(|own| (dot(own, own) + LEAST_SQUARE).sqrt()).iter().product::<f32>()
                }
                _ => {}
            },
        )
    }

    /// Adds to the gradient of one operand. It must be called for each in turn, since it may use `dy` up.
    pub(super) fn backward_row(self, operands: &[&[f32]], at: usize, (y, dy): (&[f32], &mut [f32]), dx: &mut [f32]) {
        let (x, other) = (operands[at], operands[operands.len() - 1 - at]);
        vectorised(
            #[inline(always)]
            || match self {
                Function::Subtract if at == 1 => combine(dx, dy, |sum, slope| sum - slope),
                Function::Reduce(Reduction::Mean) => combine(dx, dy, |sum, slope| sum + slope / operands.len() as f32),
                // The first of equal extremes takes the gradient.
                Function::Reduce(Reduction::Max | Reduction::Min) => {
                    for (((dx, dy), x), y) in dx.iter_mut().zip(dy).zip(x).zip(y) {
                        let taken = if x == y { *dy } else { 0. };
                        (*dx, *dy) = (*dx + taken, *dy - taken);
                    }
                }
                Function::Multiply => {
                    dx.iter_mut().zip(&*dy).zip(other).for_each(|((dx, dy), other)| *dx += dy * other)
                }
                Function::Abs => dx
                    .iter_mut()
                    .zip(&*dy)
                    .zip(x)
                    .for_each(|((dx, dy), &x)| *dx += dy * (f32::from(x > 0.) - f32::from(x < 0.))),
                Function::Activation(activation) => {
                    activation.backward(y, dy);
                    add_to(dx, dy);
                }
                Function::Concatenate => add_to(dx, &dy[operands[..at].iter().map(|own| own.len()).sum::<usize>()..]),
                Function::Slice(slice) => add_to(&mut dx[slice.range(x.len()).unwrap_or_default()], dy),
                Function::Total(_) => dx.iter_mut().for_each(|own| *own += dy[0]),
                Function::Dot => combine(dx, other, |sum, other| sum + dy[0] * other),
                Function::Cosine => {
                    let [own, its] = [x, other].map(|each| dot(each, each) + LEAST_SQUARE);
                    let (along, back) = (dy[0] / (own.sqrt() * its.sqrt()), dy[0] * y[0] / own);
                    dx.iter_mut().zip(x).zip(other).for_each(|((dx, x), other)| *dx += along * other - back * x);
                }
                _ => add_to(dx, dy),
            },
        )
    }
}
