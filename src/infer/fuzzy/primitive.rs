//! The operations that all connectives and aggregators are made of.

use crate::tensor::kernels;
use crate::tensor::kernels::Factor;

/// Training computes in `f32`, and queries in `f64`.
pub trait Degree: Factor + Default + std::ops::AddAssign {
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn logarithm(self) -> Self;
    fn exponential(self) -> Self;
}

impl Degree for f32 {
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn logarithm(self) -> f32 {
        kernels::ln(self)
    }

    #[inline(always)]
    fn exponential(self) -> f32 {
        if self < -87. { 0. } else { kernels::exp(self) }
    }
}

impl Degree for f64 {
    #[inline(always)]
    fn of(value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn logarithm(self) -> f64 {
        self.max(0.).ln()
    }

    #[inline(always)]
    fn exponential(self) -> f64 {
        self.exp()
    }
}

/// The highest power that is worked out by multiplying. An error of 1e-4 to this power still fits an `f32`.
pub const HIGHEST_WHOLE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Sum,
    Product,
    /// 0 where both are 0.
    Quotient,
    /// Equal inputs share the gradient.
    Min,
    Max,
    /// 1 if `x <= y`, and otherwise `y`.
    Goedel,
    /// 1 if `x <= y`, and otherwise `y / x`.
    Goguen,
    /// These four take only `x`.
    Whole(u32),
    Power(f64),
    Log,
    Exp,
}

/// Runs a loop that is compiled once for each operation, so that none has a branch inside.
macro_rules! specialised {
    ($operation:expr, |$known:ident| $body:expr) => {
        specialised!(@ $operation, $known, $body, Sum Product Quotient Min Max Goedel Goguen Log Exp)
    };
    (@ $operation:expr, $known:ident, $body:expr, $($plain:ident)*) => {
        match $operation {
            $(Operation::$plain => { let $known = Operation::$plain; $body })*
            Operation::Whole(2) => { let $known = Operation::Whole(2); $body }
            Operation::Whole(power) => { let $known = Operation::Whole(power); $body }
            Operation::Power(power) => { let $known = Operation::Power(power); $body }
        }
    };
}
pub(super) use specialised;

impl Operation {
    /// The value, and its derivatives by `x` and by `y`. A derivative that does not exist is not finite.
    #[inline(always)]
    pub fn at<T: Degree>(self, x: T, y: T) -> [T; 3] {
        let (zero, one) = (T::zero(), T::one());
        let first_if = |is_first: bool| {
            let share = if x == y {
                T::of(0.5)
            } else if is_first {
                one
            } else {
                zero
            };
            [if is_first { x } else { y }, share, one - share]
        };
        match self {
            Operation::Sum => [x + y, one, one],
            Operation::Product => [x * y, y, x],
            Operation::Quotient => [if x == zero { zero } else { x / y }, y.recip(), -(x / y) / y],
            Operation::Min => first_if(x < y),
            Operation::Max => first_if(x > y),
            Operation::Goedel | Operation::Goguen if x <= y => [one, zero, zero],
            Operation::Goedel => [y, zero, one],
            Operation::Goguen => [y / x, -(y / x) / x, x.recip()],
            Operation::Whole(power) => {
                let factor = |bit: u32, value: T| if (power - 1) & bit == 0 { one } else { value };
                let lower = factor(1, x) * factor(2, x * x) * factor(4, (x * x) * (x * x));
                [lower * x, T::of(power.into()) * lower, zero]
            }
            Operation::Power(power) => {
                let value = (T::of(power) * x.logarithm()).exponential();
                [value, T::of(power) * value / x, zero]
            }
            Operation::Log => [x.logarithm(), x.recip(), zero],
            Operation::Exp => [x.exponential(), x.exponential(), zero],
        }
    }
}

/// Where a derivative does not exist, no gradient passes.
#[inline(always)]
pub fn finite<T: Degree>(slope: T) -> T {
    if slope.abs() < T::infinity() { slope } else { T::zero() }
}

/// Something that the operations apply to: an expression, or a number with its derivatives.
pub trait Algebra: Clone {
    fn constant(value: f64) -> Self;
    fn affine(&self, factor: f64, offset: f64) -> Self;
    fn with(&self, operation: Operation, other: &Self) -> Self;

    fn through(&self, operation: Operation) -> Self {
        self.with(operation, &Self::constant(0.))
    }

    fn complement(&self) -> Self {
        self.affine(-1., 1.)
    }

    fn bounded(&self, operation: Operation, bound: f64) -> Self {
        self.with(operation, &Self::constant(bound))
    }

    fn power(&self, power: f64) -> Self {
        match power {
            0. => Self::constant(1.),
            1. => self.clone(),
            _ if is_whole(power) => self.through(Operation::Whole(power as u32)),
            _ => self.through(Operation::Power(power)),
        }
    }
}

pub fn is_whole(power: f64) -> bool {
    power.fract() == 0. && power <= HIGHEST_WHOLE.into()
}
