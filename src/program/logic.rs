//! The fuzzy logics, and the aggregators that quantifiers stand for.

use super::schedule::scheduled;
use super::settings::{number, word};
use crate::diagnostic::{Result, fault, suggest};
use crate::syntax::{Node, show};
use crate::term::{Store, Symbol, Term};
use std::fmt;

/// A t-norm for `and`, with its conorm for `or`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Logic {
    /// `x * y`
    Product,
    /// `max(x + y - 1, 0)`
    Lukasiewicz,
    /// `min(x, y)`
    Goedel,
    /// The family between the last two, with its exponent.
    Yager(f64),
}

/// Beyond this, a power of a degree underflows.
const LARGEST_YAGER: f64 = 8.;

impl Logic {
    pub(super) const FORMS: [&str; 4] = ["product", "lukasiewicz", "goedel", "yager(P)"];

    pub(super) fn read(node: &Node, store: &mut Store) -> Result<Logic> {
        match node.parts().unwrap_or(("", &[])) {
            ("product", []) => Ok(Logic::Product),
            ("lukasiewicz", []) => Ok(Logic::Lukasiewicz),
            ("goedel", []) => Ok(Logic::Goedel),
            ("yager", [power]) => match number(power, store)? {
                power @ 1.0..=LARGEST_YAGER => Ok(Logic::Yager(power)),
                _ => Err(fault("Yager's exponent is out of range", format!("give one from 1 to {LARGEST_YAGER}"))
                    .at(power.span)),
            },
            (name, _) => Err(fault("unknown logic", suggest(name, Logic::FORMS)).at(node.span)),
        }
    }
}

impl fmt::Display for Logic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Logic::Product => write!(out, "product"),
            Logic::Lukasiewicz => write!(out, "lukasiewicz"),
            Logic::Goedel => write!(out, "goedel"),
            Logic::Yager(power) => write!(out, "yager({power})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Implication {
    /// `not A or B`, with this logic's `or`.
    Material(Logic),
    Goedel,
    Goguen,
}

impl Implication {
    pub(super) fn read(node: &Node, store: &mut Store) -> Result<Implication> {
        let names = [
            ("reichenbach", Implication::Material(Logic::Product)),
            ("kleene_dienes", Implication::Material(Logic::Goedel)),
            ("lukasiewicz", Implication::Material(Logic::Lukasiewicz)),
            ("goedel", Implication::Goedel),
            ("goguen", Implication::Goguen),
        ];
        word(&names)(node, store)
    }
}

/// What each connective computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Connectives {
    pub and: Logic,
    pub or: Logic,
    pub implies: Implication,
    /// Whether `not` is 1 at 0 and 0 elsewhere, rather than `1 - x`.
    pub is_not_crisp: bool,
    /// Whether inputs are kept off the end of the range at which a gradient would vanish or explode.
    pub is_stable: bool,
}

impl Connectives {
    pub fn of(logic: Logic, is_stable: bool) -> Connectives {
        Connectives { and: logic, or: logic, implies: Implication::Material(logic), is_not_crisp: false, is_stable }
    }
}

/// How many degrees become one.
#[derive(Clone, Debug, PartialEq)]
pub enum Aggregator {
    Min,
    Max,
    Mean,
    Product,
    ProbabilisticSum,
    Geometric,
    Harmonic,
    PowerMean(f64),
    PowerMeanError(f64),
    /// A function of the mean: straight between these points, and level outside them.
    Relative(Vec<[f64; 2]>),
}

impl Aggregator {
    const PLAIN: [(&str, Aggregator); 7] = [
        ("min", Aggregator::Min),
        ("max", Aggregator::Max),
        ("mean", Aggregator::Mean),
        ("product", Aggregator::Product),
        ("probabilistic_sum", Aggregator::ProbabilisticSum),
        ("geometric", Aggregator::Geometric),
        ("harmonic", Aggregator::Harmonic),
    ];
    const WITH_ARGUMENTS: [(&str, usize, &str); 5] = [
        ("mean", 1, "mean(P)"),
        ("mean_error", 1, "mean_error(P)"),
        ("ramp", 2, "ramp(From, To)"),
        ("trapezoid", 4, "trapezoid(A, B, C, D)"),
        ("curve", 1, "curve(Points)"),
    ];

    pub(super) fn is_built_in(name: &str, arity: usize) -> bool {
        arity == 0 && Aggregator::PLAIN.iter().any(|form| form.0 == name)
            || Aggregator::WITH_ARGUMENTS.iter().any(|form| (form.0, form.1) == (name, arity))
    }

    pub(super) fn forms() -> impl Iterator<Item = &'static str> {
        Aggregator::PLAIN.map(|form| form.0).into_iter().chain(Aggregator::WITH_ARGUMENTS.map(|form| form.2))
    }

    /// A built-in aggregator, with its numbers as they are in an epoch.
    pub(super) fn read(store: &mut Store, term: Term, epoch: usize) -> Result<Aggregator> {
        let (name, args) = store.parts(term).map_or(("", Vec::new()), |(name, args)| (name, args.to_vec()));
        let points = args.first().and_then(|&list| store.as_list(list)).unwrap_or_default().into_iter();
        let pair = |point| if let Some((Symbol::MINUS, &[x, y])) = store.callable(point) { Some([x, y]) } else { None };
        let points: Vec<Term> = points.map(pair).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        let written = if name == "curve" { points } else { args };
        let numbers = written.into_iter().map(|number| scheduled(store, number, epoch)).collect::<Result<Vec<_>>>()?;
        let wrong = |hint: &str| Err(fault(format!("`{}` is not a valid aggregator", show(store, term)), hint));
        let points = match (name, &numbers[..]) {
            ("mean" | "mean_error", &[power]) if !(1. ..=1e6).contains(&power) => {
                return wrong("its exponent is from 1 to a million");
            }
            ("mean", &[power]) => return Ok(Aggregator::PowerMean(power)),
            ("mean_error", &[power]) => return Ok(Aggregator::PowerMeanError(power)),
            ("ramp", &[from, to]) if from < to => vec![[from, 0.], [to, 1.]],
            ("ramp", &[from, to]) => vec![[to, 1.], [from, 0.]],
            ("trapezoid", &[a, b, c, d]) => vec![[a, 0.], [b, 1.], [c, 1.], [d, 0.]],
            ("curve", _) => numbers.as_chunks().0.to_vec(),
            _ => {
                let plain = Aggregator::PLAIN.into_iter().find(|form| form.0 == name && numbers.is_empty());
                return plain.map_or_else(|| wrong(&suggest(name, Aggregator::forms())), |form| Ok(form.1));
            }
        };
        let rises = |pair: &[[f64; 2]]| pair[0][0] < pair[1][0] || pair[0] == pair[1];
        if points.len() < 2 || !points.windows(2).all(rises) || !numbers.iter().all(|x| (0. ..=1.).contains(x)) {
            return wrong(
                "its shares and degrees are from 0 to 1, and its shares differ and rise: `curve([0.2-0, 0.8-1])`",
            );
        }
        Ok(Aggregator::Relative(points))
    }

    /// Whether it says "all" rather than "some" or "so many". Such a one is 1 over an empty range.
    pub fn is_universal(&self) -> bool {
        use Aggregator::*;
        matches!(self, Min | Product | Geometric | Harmonic | PowerMeanError(_))
    }
}
