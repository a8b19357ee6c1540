//! The connectives of each logic.

use super::{Algebra, Operation};
use crate::program::{Connective, Connectives, Implication, Logic};

/// How far the stable operators keep their inputs from 0 or 1. It is LTNtorch's.
const MARGIN: f64 = 1e-4;

impl Connectives {
    pub(super) fn off_zero<A: Algebra>(&self, x: &A) -> A {
        if self.is_stable { x.affine(1. - MARGIN, MARGIN) } else { x.clone() }
    }

    pub fn negated<A: Algebra>(&self, x: &A) -> A {
        if self.is_not_crisp { x.bounded(Operation::Goedel, 0.) } else { x.complement() }
    }

    fn norm<A: Algebra>(&self, logic: Logic, x: &A, y: &A) -> A {
        match logic {
            Logic::Product => self.off_zero(x).with(Operation::Product, &self.off_zero(y)),
            Logic::Lukasiewicz => x.with(Operation::Sum, y).affine(1., -1.).bounded(Operation::Max, 0.),
            Logic::Goedel => x.with(Operation::Min, y),
            Logic::Yager(_) => self.conorm(logic, &x.complement(), &y.complement()).complement(),
        }
    }

    fn conorm<A: Algebra>(&self, logic: Logic, x: &A, y: &A) -> A {
        match logic {
            // Without a margin, this form keeps the digits of small degrees.
            Logic::Product if !self.is_stable => x.with(Operation::Sum, &x.complement().with(Operation::Product, y)),
            Logic::Product => self.norm(logic, &x.complement(), &y.complement()).complement(),
            Logic::Lukasiewicz => x.with(Operation::Sum, y).bounded(Operation::Min, 1.),
            Logic::Goedel => x.with(Operation::Max, y),
            Logic::Yager(power) => {
                x.power(power).with(Operation::Sum, &y.power(power)).power(power.recip()).bounded(Operation::Min, 1.)
            }
        }
    }

    pub fn joined<A: Algebra>(&self, connective: Connective, x: &A, y: &A) -> A {
        let implies = |x: &A, y: &A| match self.implies {
            Implication::Material(Logic::Product) => self.norm(Logic::Product, x, &y.complement()).complement(),
            Implication::Material(logic) => self.conorm(logic, &x.complement(), y),
            Implication::Goedel => x.with(Operation::Goedel, y),
            Implication::Goguen => self.off_zero(x).with(Operation::Goguen, y),
        };
        match connective {
            Connective::And => self.norm(self.and, x, y),
            Connective::Or => self.conorm(self.or, x, y),
            Connective::Implies => implies(x, y),
            Connective::Iff => self.norm(self.and, &implies(x, y), &implies(y, x)),
        }
    }
}
