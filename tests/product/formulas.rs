//! Seeded random formulas against their definitions, worked out one instance at a time.

use crate::{Dice, assert_near, run};

const PEOPLE: usize = 4;
const LOGICS: [&str; 5] = ["product", "lukasiewicz", "goedel", "yager(2)", "yager(3.5)"];
const IMPLICATIONS: [&str; 5] = ["reichenbach", "lukasiewicz", "kleene_dienes", "goedel", "goguen"];
const QUANTIFIERS: [&str; 16] = [
    "forall(",
    "exists(",
    "min(",
    "max(",
    "mean(",
    "product(",
    "probabilistic_sum(",
    "geometric(",
    "harmonic(",
    "mean(3, ",
    "mean(1.5, ",
    "mean_error(4, ",
    "mean_error(40, ",
    "most(",
    "about_half(",
    "weighted(#+1, ",
];

/// Variables are numbered by their depth.
enum Formula {
    One(usize),
    Two(usize, usize),
    Not(Box<Formula>),
    Joined(&'static str, Box<[Formula; 2]>),
    /// With a guard, the new variable must be above that one.
    Quantified(&'static str, Option<usize>, Box<Formula>),
}

struct Meaning {
    logic: usize,
    implication: usize,
    margin: f64,
}

impl Formula {
    fn random(dice: &mut Dice, bound: usize, size: usize, quantifiers: &[&'static str]) -> Formula {
        let part = |dice: &mut Dice, bound| Formula::random(dice, bound, size.saturating_sub(1), quantifiers);
        match if bound == 0 {
            0
        } else if size == 0 {
            6 + dice.below(2)
        } else {
            dice.below(8)
        } {
            0 | 1 if bound < 3 => {
                let (name, guard) = (quantifiers[dice.below(quantifiers.len())], dice.below(2 * bound + 1));
                Formula::Quantified(name, (guard < bound).then_some(guard), Box::new(part(dice, bound + 1)))
            }
            2 => Formula::Not(Box::new(part(dice, bound))),
            ..6 => Formula::Joined(
                ["and", "or", "implies", "iff"][dice.below(4)],
                Box::new([part(dice, bound), part(dice, bound)]),
            ),
            6 => Formula::One(dice.below(bound)),
            _ => Formula::Two(dice.below(bound), dice.below(bound)),
        }
    }

    fn text(&self, bound: usize) -> String {
        match self {
            Formula::One(x) => format!("s(X{x})"),
            Formula::Two(x, y) => format!("r(X{x}, X{y})"),
            Formula::Not(inner) => format!("not ({})", inner.text(bound)),
            Formula::Joined(word, parts) => format!("({}) {word} ({})", parts[0].text(bound), parts[1].text(bound)),
            Formula::Quantified(name, guard, body) => {
                let guard = guard.map_or(String::new(), |other| format!(" and X{bound} > X{other}"));
                format!("{}person(X{bound}){guard}, {})", name.replace('#', &format!("X{bound}")), body.text(bound + 1))
            }
        }
    }

    /// The degrees are those of `s`, and then of `r`.
    fn value(&self, meaning: &Meaning, degrees: &[f64], values: &[usize]) -> f64 {
        match self {
            Formula::One(x) => degrees[values[*x]],
            Formula::Two(x, y) => degrees[PEOPLE * (1 + values[*x]) + values[*y]],
            Formula::Not(inner) => 1. - inner.value(meaning, degrees, values),
            Formula::Joined(word, parts) => {
                let [x, y] = parts.each_ref().map(|part| part.value(meaning, degrees, values));
                match *word {
                    "and" => meaning.and(meaning.logic, x, y),
                    "or" => 1. - meaning.and(meaning.logic, 1. - x, 1. - y),
                    "implies" => meaning.implies(x, y),
                    _ => meaning.and(meaning.logic, meaning.implies(x, y), meaning.implies(y, x)),
                }
            }
            Formula::Quantified(name, guard, body) => {
                let range = guard.map_or(0, |other| values[other] + 1)..PEOPLE;
                let rows: Vec<_> =
                    range.map(|x| (x as f64 + 1., body.value(meaning, degrees, &[values, &[x]].concat()))).collect();
                meaning.aggregated(name, &rows)
            }
        }
    }
}

impl Meaning {
    fn raised(&self, x: f64) -> f64 {
        (1. - self.margin) * x.clamp(0., 1.) + self.margin
    }

    fn and(&self, logic: usize, x: f64, y: f64) -> f64 {
        let yager = |p: f64| (1. - ((1. - x).max(0.).powf(p) + (1. - y).max(0.).powf(p)).powf(1. / p)).max(0.);
        [self.raised(x) * self.raised(y), (x + y - 1.).max(0.), x.min(y), yager(2.), yager(3.5)][logic]
    }

    fn implies(&self, x: f64, y: f64) -> f64 {
        match self.implication {
            3 => {
                if x <= y {
                    1.
                } else {
                    y
                }
            }
            4 => {
                if self.raised(x) <= y {
                    1.
                } else {
                    y / self.raised(x)
                }
            }
            logic => 1. - self.and(logic, x, 1. - y),
        }
    }

    fn aggregated(&self, name: &str, rows: &[(f64, f64)]) -> f64 {
        let all = || rows.iter().map(|row| row.1);
        let mean = |of: &dyn Fn(f64) -> f64| all().map(of).sum::<f64>() / rows.len().max(1) as f64;
        let some = |p: f64| mean(&|x| self.raised(x).powf(p)).powf(1. / p);
        let every = |p: f64| 1. - mean(&|x| self.raised(1. - x).powf(p)).powf(1. / p);
        let ramp = |from: f64, to: f64| ((mean(&|x| x) - from) / (to - from)).clamp(0., 1.);
        match name {
            "forall(" => every(2.),
            "exists(" => some(2.),
            "min(" => all().fold(1., f64::min),
            "max(" => all().fold(0., f64::max),
            "mean(" => mean(&|x| x),
            "product(" => all().map(|x| self.raised(x)).product(),
            "probabilistic_sum(" => 1. - all().map(|x| self.raised(1. - x)).product::<f64>(),
            "geometric(" => mean(&|x| self.raised(x).ln()).exp(),
            "harmonic(" => {
                if rows.is_empty() {
                    1.
                } else {
                    mean(&|x| self.raised(x).recip()).recip()
                }
            }
            "mean(3, " => some(3.),
            "mean(1.5, " => some(1.5),
            "mean_error(4, " => every(4.),
            "mean_error(40, " => every(40.),
            "most(" => ramp(0.3, 0.8),
            "about_half(" => ramp(0.2, 0.45).min(ramp(0.8, 0.55)),
            _ => rows.iter().map(|row| row.0 * row.1).sum::<f64>() / rows.iter().map(|row| row.0).sum::<f64>().max(1.),
        }
    }
}

fn program(degrees: &[f64], settings: &str, formula: &Formula, weight: &str) -> String {
    let facts: String = degrees.iter().enumerate().map(|(at, degree)| format!("start({at}, {degree:?}). ")).collect();
    format!(
        "{facts} person(X) :- between(0, {}, X).
        P :: v(N) :- start(N, Start), P is {weight}.
        s(X) :- v(X).   r(X, Y) :- N is {PEOPLE} * (X + 1) + Y, v(N).
        theory all {{ {settings} axioms = mean. loss = satisfaction. {}. }}",
        PEOPLE - 1,
        formula.text(0)
    )
}

/// Each is an `f32` too, so that learnable copies start at the very same values.
fn degrees(dice: &mut Dice) -> Vec<f64> {
    (0..PEOPLE * (PEOPLE + 1)).map(|_| (1000 + dice.below(14_000)) as f64 / 16_384.).collect()
}

#[test]
fn values_and_gradients_follow_the_definitions() {
    let mut dice = Dice(4);
    for round in 0..300 {
        let (formula, degrees) = (Formula::random(&mut dice, 0, 4, &QUANTIFIERS), degrees(&mut dice));
        // A jump would turn the rounding of equal sides into a different value, so those two get plain atoms below.
        let meaning = Meaning { logic: dice.below(5), implication: dice.below(3), margin: [1e-4, 0.][round % 2] };
        let (logic, implication) = (LOGICS[meaning.logic], IMPLICATIONS[meaning.implication]);
        let settings = format!("logic = {logic}. implies = {implication}. stable = {}.", meaning.margin > 0.);
        let text = program(&degrees, &settings, &formula, "Start") + " query(all).";
        let (found, expected) = (run(&text).queries[0].value, formula.value(&meaning, &degrees, &[]));
        assert!(
            (found - expected).abs() < if meaning.margin > 0. { 1e-9 } else { 1e-4 },
            "{found}, not {expected}\n{text}"
        );
        if meaning.margin > 0. && matches!(meaning.logic, 0 | 3) && meaning.implication == 0 {
            check_gradient(&formula, &meaning, &degrees, &settings);
        }
    }
}

fn check_gradient(formula: &Formula, meaning: &Meaning, degrees: &[f64], settings: &str) {
    let step = " train { on = all. optimizer = sgd(1). }
        moved(N, By) :- start(N, Start), By is float(t(Start, N) - Start).  query(moved(_, _)).";
    let text = program(degrees, settings, formula, "t(Start, N)") + step;
    for (at, answer) in run(&text).queries.iter().enumerate() {
        let found: f64 = answer.atom.trim_end_matches(')').split_once(',').unwrap().1.parse().unwrap();
        let moved = |by: f64| {
            let degrees: Vec<f64> =
                degrees.iter().enumerate().map(|(other, degree)| degree + if other == at { by } else { 0. }).collect();
            formula.value(meaning, &degrees, &[])
        };
        // At a corner it lies between the two slopes.
        let (left, right) = ((moved(0.) - moved(-1e-6)) / 1e-6, (moved(1e-6) - moved(0.)) / 1e-6);
        let slack = 1e-4 + 2e-3 * found.abs();
        assert!(
            left.min(right) - slack <= found && found <= left.max(right) + slack,
            "{answer:?}: {left}, {right}\n{text}"
        );
    }
}

#[test]
fn gradients_follow_the_definitions_under_every_implication() {
    let (mut dice, atom) = (Dice(5), |x, y| Formula::Two(x, y));
    for (round, name) in QUANTIFIERS.iter().cycle().take(80).enumerate() {
        let meaning = Meaning { logic: dice.below(5), implication: round % 5, margin: 1e-4 };
        let both = Formula::Joined(
            "and",
            Box::new([atom(0, 1), Formula::Joined("or", Box::new([Formula::One(0), atom(1, 1)]))]),
        );
        let inner =
            Formula::Quantified(name, Some(0), Box::new(Formula::Joined("implies", Box::new([both, atom(1, 0)]))));
        let settings = format!("logic = {}. implies = {}.", LOGICS[meaning.logic], IMPLICATIONS[meaning.implication]);
        check_gradient(
            &Formula::Quantified("forall(", None, Box::new(inner)),
            &meaning,
            &degrees(&mut dice),
            &settings,
        );
    }
}

#[test]
fn under_exact_logic_an_axiom_has_the_probability_of_its_worlds() {
    let (mut dice, crisp) = (Dice(6), Meaning { logic: 2, implication: 2, margin: 0. });
    for _ in 0..60 {
        let formula = Formula::random(&mut dice, 0, 4, &["min(", "max("]);
        // Eight atoms are uncertain, and the others true or false.
        let mut degrees = degrees(&mut dice);
        degrees[8..].iter_mut().for_each(|degree| *degree = degree.round());
        let world = |bits: usize| {
            let values: Vec<f64> =
                (0..degrees.len()).map(|at| if at < 8 { (bits >> at & 1) as f64 } else { degrees[at] }).collect();
            let chance: f64 = (0..8).map(|at| 1. - (values[at] - degrees[at]).abs()).product();
            chance * formula.value(&crisp, &values, &[])
        };
        let expected: f64 = (0..256).map(world).sum();
        let text = program(&degrees, "logic = exact.", &formula, "Start")
            .replace("min(", "forall(")
            .replace("max(", "exists(");
        assert_near(run(&(text + " query(all).")).queries[0].value, expected, 1e-9);
    }
}
