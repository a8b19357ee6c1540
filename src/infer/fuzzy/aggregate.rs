//! The aggregators, over a quantifier's range and over a theory's axioms.

use super::primitive::is_whole;
use super::{Algebra, Domain, Fold, Machine, Operand, Operation, Value};
use crate::program::{Aggregator, Connectives};

/// Folds a function of each item.
type Folder<'a> = &'a mut dyn FnMut(&dyn Fn(&Value) -> Value, Fold) -> Value;

fn power_mean(power: f64, input: &dyn Fn(&Value) -> Value, fold: Folder) -> Value {
    if is_whole(power) {
        return fold(&|x| input(x).power(power), Fold::Mean).power(power.recip());
    }
    // A high power would underflow, unless it is taken of the share of the largest.
    let largest = fold(input, Fold::Max);
    let mean = fold(&|x| input(x).with(Operation::Quotient, &largest).power(power), Fold::Mean);
    mean.power(power.recip()).with(Operation::Product, &largest)
}

fn aggregated(aggregator: &Aggregator, logic: Connectives, fold: Folder) -> Value {
    let log = |x: &Value| logic.off_zero(x).through(Operation::Log);
    let inverse = |x: &Value| Value::constant(1.).with(Operation::Quotient, x);
    match *aggregator {
        Aggregator::Min => fold(&Value::clone, Fold::Min),
        Aggregator::Max => fold(&Value::clone, Fold::Max),
        Aggregator::Mean | Aggregator::Relative(_) => fold(&Value::clone, Fold::Mean),
        Aggregator::Product => fold(&log, Fold::Sum).through(Operation::Exp),
        Aggregator::ProbabilisticSum => fold(&|x| log(&x.complement()), Fold::Sum).through(Operation::Exp).complement(),
        Aggregator::Geometric => fold(&log, Fold::Mean).through(Operation::Exp),
        Aggregator::Harmonic => inverse(&fold(&|x| inverse(&logic.off_zero(x)), Fold::Mean)),
        Aggregator::PowerMean(power) => power_mean(power, &|x| logic.off_zero(x), fold),
        Aggregator::PowerMeanError(power) => power_mean(power, &|x| logic.off_zero(&x.complement()), fold).complement(),
    }
}

/// Applies a relative quantifier to its mean.
fn related(aggregator: &Aggregator, mean: Value) -> Value {
    let Aggregator::Relative(points) = aggregator else { return mean };
    points.windows(2).filter(|pair| pair[0][1] != pair[1][1]).fold(Value::constant(points[0][1]), |sum, pair| {
        let ([from, low], [to, high]) = (pair[0], pair[1]);
        let share = mean
            .affine((to - from).recip(), -from / (to - from))
            .bounded(Operation::Max, 0.)
            .bounded(Operation::Min, 1.);
        sum.with(Operation::Sum, &share.affine(high - low, 0.))
    })
}

impl Machine {
    /// `empty` is the result over no rows, before any relative quantifier is applied to it.
    pub fn quantified(
        &mut self,
        aggregator: &Aggregator,
        logic: Connectives,
        body: &Value,
        domain: &Domain,
        empty: f64,
    ) -> Value {
        if domain.len() == 0 {
            return related(aggregator, Value::constant(empty));
        }
        let mut value = aggregated(aggregator, logic, &mut |function, fold| {
            let item = function(body);
            let contracted = (fold == Fold::Mean).then(|| self.contracted_mean(&item, domain)).flatten();
            contracted.unwrap_or_else(|| self.fold(&item, domain, fold))
        });
        if let Some(ragged) = &domain.ragged {
            let starts = std::iter::once(&0).chain(&ragged.ends[..]);
            let has_rows: Vec<f64> = starts.zip(&ragged.ends[..]).map(|(start, end)| f64::from(start < end)).collect();
            if has_rows.contains(&0.) {
                let has_rows = Operand::dense(self.filled(has_rows, false), &ragged.parents).into();
                value = value.affine(1., -empty).with(Operation::Product, &has_rows).affine(1., empty);
            }
        }
        related(aggregator, value)
    }

    /// The mean in which each row counts by its weight. It is 0 where no row has any.
    pub fn weighted(&mut self, weight: &Value, logic: Connectives, body: &Value, domain: &Domain) -> Value {
        let [part, whole] = [&weight.with(Operation::Product, body), weight]
            .map(|each| self.quantified(&Aggregator::Mean, logic, each, domain, 0.));
        part.with(Operation::Quotient, &whole)
    }

    /// The satisfaction of axioms, each with its weight. It is 1 if none has any.
    pub fn satisfaction(aggregator: &Aggregator, logic: Connectives, axioms: &[(Value, f64)]) -> Value {
        let axioms = || axioms.iter().filter(|axiom| axiom.1 > 0.);
        let (total, heaviest) = axioms().fold((0., 0.), |(total, most), axiom| (total + axiom.1, axiom.1.max(most)));
        if total == 0. {
            return Value::constant(1.);
        }
        let value = aggregated(aggregator, logic, &mut |function, fold| {
            let term = |(value, weight): &(Value, f64)| match (fold, aggregator) {
                (Fold::Sum, _) => function(value).affine(*weight, 0.),
                (Fold::Mean, _) => function(value).affine(weight / total, 0.),
                // The weighted minimum and maximum of Dubois and Prade.
                (_, Aggregator::Min) if *weight < heaviest => value.bounded(Operation::Max, 1. - weight / heaviest),
                (_, Aggregator::Max) if *weight < heaviest => value.bounded(Operation::Min, weight / heaviest),
                _ => function(value),
            };
            let join = match fold {
                Fold::Sum | Fold::Mean => Operation::Sum,
                Fold::Min => Operation::Min,
                Fold::Max => Operation::Max,
            };
            Value::joined(join, &axioms().map(term).collect::<Vec<_>>()).unwrap_or(Value::constant(1.))
        });
        related(aggregator, value)
    }
}
