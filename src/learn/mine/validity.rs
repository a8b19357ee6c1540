//! How valid a short rule is on a set of items: as a share of counts, or as the value of its clause.

use crate::diagnostic::{At, Result, Span, fault};
use crate::infer::Planner;
use crate::infer::fuzzy::{Domain, Machine, Offsets, Operand, Value};
use crate::infer::theory::{Axiom, Axioms, Theory};
use crate::learn::labelled::Labelled;
use crate::program::{Connective, Connectives, Declarations, Interpretation, Logic, TheoryBlock};
use crate::tensor::kernels::vectorised;
use crate::tensor::parallel;
use crate::term::{Symbol, Term};

/// The most clauses, times items, that are evaluated.
const MOST_WORK: usize = 100_000_000_000;
/// A count below this is zero, but for rounding.
const NONE: f64 = 1e-9;

/// A label's position, and whether it is negated.
pub type Literal = (usize, bool);

/// For each item and label, its degree: 0 or 1, or else that of `call(Membership, Item, Label)`.
pub fn degrees(
    planner: &mut Planner,
    declarations: &Declarations,
    set: &Labelled,
    membership: Option<(Term, Span)>,
) -> Result<Vec<f64>> {
    let Some((goal, span)) = membership.filter(|_| !set.labels.is_empty()) else {
        let row = |own: &Vec<u32>| {
            (0..set.labels.len() as u32).map(|label| f64::from(own.contains(&label))).collect::<Vec<_>>()
        };
        return Ok(set.sets.iter().flat_map(row).collect());
    };
    let store = &mut planner.grounder.store;
    let ranges = [(0, &set.items), (1, &set.labels)].map(|(slot, values)| {
        let values = store.list(values);
        store.build("$row", &[Term::slot(slot), values])
    });
    let parts = [store.compound(Symbol::COMMA, &ranges), store.extended(goal, None, 2).0];
    let names = ["Item", "Label"].map(Symbol::new).into();
    let axiom = Axiom { formula: store.build("forall", &parts), names, weight: Term::index(1), span };
    let interpretation = Interpretation::under(Some(Connectives::of(Logic::Product, false)));
    Theory::new(declarations, Axioms { all: vec![axiom], interpretation }).degrees(planner).at(span)
}

/// The sum over the items of the product of any three labels' degrees. One more label has the degree 1.
pub struct Moments {
    side: usize,
    sums: Vec<f64>,
}

impl Moments {
    pub fn of(degrees: &[f64], labels: usize, items: usize) -> Moments {
        let side = labels + 1;
        let rows: Vec<f64> =
            (0..items).flat_map(|item| degrees[item * labels..][..labels].iter().copied().chain([1.])).collect();
        let mut sums = vec![0.; side.pow(3)];
        parallel::for_each(sums.chunks_mut(side * side).enumerate(), |(first, sums)| {
            vectorised(
                #[inline(always)]
                || {
                    for row in rows.chunks(side).filter(|row| row[first] != 0.) {
                        for second in (first..side).filter(|&second| row[second] != 0.) {
                            let (both, sums) = (row[first] * row[second], &mut sums[second * side..][second..side]);
                            sums.iter_mut().zip(&row[second..]).for_each(|(sum, third)| *sum += both * third);
                        }
                    }
                },
            )
        });
        Moments { side, sums }
    }

    /// The count of the items where all these literals hold.
    fn count(&self, literals: &[Literal]) -> f64 {
        self.count_with(literals, [self.side - 1; 3])
    }

    fn count_with(&self, literals: &[Literal], mut labels: [usize; 3]) -> f64 {
        let Some((&(label, is_negated), rest)) = literals.split_last() else {
            labels.sort_unstable();
            return self.sums[(labels[0] * self.side + labels[1]) * self.side + labels[2]];
        };
        let without = labels;
        labels[rest.len()] = label;
        if is_negated {
            self.count_with(rest, without) - self.count_with(rest, labels)
        } else {
            self.count_with(rest, labels)
        }
    }

    pub fn share(&self, literals: &[Literal]) -> f64 {
        (self.count(literals) / self.count(&[])).clamp(0., 1.)
    }
}

/// The value under a theory of `forall` over the items, for every clause of two literals and of three.
pub fn clauses(
    planner: &mut Planner,
    declarations: &Declarations,
    theory: &TheoryBlock,
    degrees: &[f64],
    labels: usize,
) -> Result<[Vec<f64>; 2]> {
    let logic = theory
        .interpretation
        .connectives
        .ok_or_else(|| fault("a clause's validity needs a fuzzy logic", "name a theory that has one"))?;
    let [forall, ..] = theory.interpretation.aggregators(
        &declarations.quantifiers,
        &mut planner.grounder.store,
        declarations.last_epoch(),
    )?;
    let (items, mut machine) = (degrees.len() / labels.max(1), Machine::default());
    if (2 * labels).pow(3) * items > MOST_WORK {
        return Err(fault(
            format!("{labels} labels and {items} items make too many clauses"),
            "leave out `theory`, or use fewer labels",
        ));
    }
    let signed = |literal: usize| {
        degrees.iter().skip(literal / 2).step_by(labels).map(move |&x| if literal % 2 == 1 { 1. - x } else { x })
    };
    let (table, rows) = (machine.filled((0..2 * labels).flat_map(signed).collect(), false), machine.axis(items));
    let axes = [(); 3].map(|()| machine.axis(2 * labels));
    let [a, b, c] = axes.map(|axis| {
        Value::from(Operand {
            table,
            start: 0,
            offsets: [(axis, Offsets::Stride(items)), (rows, Offsets::Stride(1))].into(),
        })
    });
    let (two, domain) = (logic.joined(Connective::Or, &a, &b), Domain { ragged: None, axes: vec![rows] });
    let values = [two.clone(), logic.joined(Connective::Or, &two, &c)]
        .map(|clause| machine.quantified(&forall, logic, &clause, &domain, 1.));
    let mut state = machine.state::<f32>();
    machine.forward(&mut state);
    Ok([0, 1].map(|at| machine.all(&state, &values[at], &axes[..at + 2])))
}

pub struct Validity {
    pub moments: Moments,
    pub clauses: Option<[Vec<f64>; 2]>,
}

impl Validity {
    /// Absent where it would divide by zero.
    pub fn of(&self, antecedent: &[Literal], consequent: &[Literal], is_difference: bool) -> Option<f64> {
        let negated = |&(label, is_negated): &Literal| (label, !is_negated);
        let broken: smallvec::SmallVec<[Literal; 3]> =
            antecedent.iter().copied().chain(consequent.iter().map(negated)).collect();
        if let Some(clauses) = &self.clauses {
            let side = 2 * (self.moments.side - 1);
            let at = broken
                .iter()
                .map(negated)
                .fold(0, |at, (label, is_negated)| at * side + 2 * label + usize::from(is_negated));
            return Some(clauses[broken.len() - 2][at]);
        }
        let (count, misses) = (|literals| self.moments.count(literals), self.moments.count(&broken));
        let total = if is_difference { count(&broken[..1]) + count(&broken[1..]) - misses } else { count(antecedent) };
        (total > NONE).then(|| ((total - misses) / total).clamp(0., 1.))
    }
}
