//! Turns a mean over three ranges into matrix products.
//!
//! Under product logic, the error of `r(X, Y) and r(Y, Z) implies r(X, Z)` is `base + slope * a * b`, where only `a`
//! and `b` depend on `Y`. By the binomial theorem, the mean of its p-th power over `Y` needs only the matrix products
//! of the first p powers of `a` and `b`.

use super::machine::combinations;
use super::{Algebra, Axis, Domain, Fold, Machine, Operand, Operation, Value};
use crate::limits::deeper;

/// With a shorter side than this, a sweep is as quick.
const SHORTEST: usize = 8;

struct Split {
    base: Value,
    slope: Value,
    /// Of the slope, whose other factors are degrees.
    is_positive: bool,
    factors: [Value; 2],
}

fn others(value: &Value, inner: Axis) -> Vec<Axis> {
    value.axes().iter().copied().filter(|&axis| axis != inner).collect()
}

fn split(value: &Value, inner: Axis) -> Option<Split> {
    let Some((Operation::Product, factors @ [left, right])) = value.applied() else { return None };
    let split = match factors.each_ref().map(|factor| factor.axes().contains(&inner)) {
        [true, true] => {
            let [rows, columns] = [left, right].map(|factor| others(factor, inner));
            let is_worth =
                [combinations(&rows), inner.len, combinations(&columns)].iter().all(|&side| side >= SHORTEST);
            (is_worth && !rows.iter().any(|axis| columns.contains(axis))).then_some(())?;
            Split { base: Value::constant(0.), slope: Value::constant(1.), is_positive: true, factors: factors.clone() }
        }
        [is_left, _] => {
            let (varying, fixed) = if is_left { (left, right) } else { (right, left) };
            let Split { base, slope, is_positive, factors } = deeper(|| split(varying, inner))?;
            Split {
                base: base.with(Operation::Product, fixed),
                slope: slope.with(Operation::Product, fixed),
                is_positive,
                factors,
            }
        }
    };
    Some(Split {
        base: split.base.affine(value.factor, value.offset),
        slope: split.slope.affine(value.factor, 0.),
        is_positive: split.is_positive == (value.factor > 0.),
        factors: split.factors,
    })
}

impl Machine {
    /// The mean of a value over a domain, if it can be had by matrix products.
    pub(super) fn contracted_mean(&mut self, value: &Value, domain: &Domain) -> Option<Value> {
        (self.contracts && domain.ragged.is_none()).then_some(())?;
        let (raised, power) = match (value.applied(), value.factor, value.offset) {
            (Some((Operation::Whole(power), [raised, _])), 1., 0.) => (raised, power),
            _ => (value, 1),
        };
        // With a negative slope the terms would cancel, and the root would magnify what rounding left.
        let usable =
            |&inner: &Axis| Some((inner, split(raised, inner).filter(|split| split.is_positive || power == 1)?));
        let (inner, Split { base, slope, factors: [left, right], .. }) = domain.axes.iter().find_map(usable)?;
        let (rows, columns) = (others(&left, inner), others(&right, inner));
        let (mut sum, mut binomial) = (base.power(power.into()), 1.);
        for order in (1..=power).map(f64::from) {
            let tables = [
                self.tabulate(&left.power(order), &[&rows[..], &[inner]].concat()),
                self.tabulate(&right.power(order), &[&[inner], &columns[..]].concat()),
            ];
            let product = self.product(tables, [combinations(&rows), inner.len, combinations(&columns)]);
            binomial *= (f64::from(power) - order + 1.) / order;
            let moment = Value::from(Operand::dense(product, &[&rows[..], &columns].concat()))
                .affine(binomial / inner.len as f64, 0.);
            let coefficient = base.power(f64::from(power) - order).with(Operation::Product, &slope.power(order));
            sum = sum.with(Operation::Sum, &coefficient.with(Operation::Product, &moment));
        }
        let rest = Domain { ragged: None, axes: domain.axes.iter().copied().filter(|&axis| axis != inner).collect() };
        Some(if rest.axes.is_empty() { sum } else { self.fold(&sum, &rest, Fold::Mean) })
    }
}
