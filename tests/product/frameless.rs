//! Clauses that run without a frame, against the same clauses when a first goal makes them need one.

use crate::{Dice, try_run};
use lgc::Options;

const VARIABLES: [&str; 5] = ["A", "B", "C", "D", "_"];
const CONSTANTS: [&str; 9] = ["0", "1", "2", "-3", "[]", "a", "f(1, a)", "2.5", "2305843009213693951"];

fn pick(dice: &mut Dice, all: &[&'static str]) -> &'static str {
    all[dice.below(all.len())]
}

fn term(dice: &mut Dice, depth: usize) -> String {
    match dice.below(if depth == 0 { 5 } else { 7 }) {
        0..4 => pick(dice, &VARIABLES).into(),
        4 => pick(dice, &CONSTANTS).into(),
        5 => format!("[{} | {}]", term(dice, depth - 1), term(dice, depth - 1)),
        _ => format!("f({}, {})", term(dice, depth - 1), term(dice, depth - 1)),
    }
}

fn expression(dice: &mut Dice, depth: usize) -> String {
    if depth == 0 || dice.below(3) == 0 {
        return pick(dice, &["N", "N", "N", "2", "7", "(-3)"]).into();
    }
    let operator = pick(dice, &["+", "-", "*", "//", "mod"]);
    format!("({} {operator} {})", expression(dice, depth - 1), expression(dice, depth - 1))
}

fn comparison(dice: &mut Dice) -> String {
    format!("{} {} {}", expression(dice, 1), pick(dice, &["<", ">=", "=:=", "=\\="]), expression(dice, 1))
}

/// It may end in a call of the level below.
fn body(dice: &mut Dice, level: usize, depth: usize) -> String {
    let goal = |dice: &mut Dice| match dice.below(6) {
        0 | 1 => format!("{} = {}", term(dice, 1), term(dice, 1)),
        2 | 3 => format!("{} is {}", term(dice, 0), expression(dice, 2)),
        4 => comparison(dice),
        _ => "!".into(),
    };
    let mut goals: Vec<String> = (0..dice.below(3)).map(|_| goal(dice)).collect();
    goals.push(match dice.below(4) {
        0 if depth > 0 => {
            format!("({} -> {} ; {})", comparison(dice), body(dice, level, depth - 1), body(dice, level, depth - 1))
        }
        1.. if level > 0 => format!("p{}(N, {}, {})", level - 1, term(dice, 2), term(dice, 1)),
        _ => "true".into(),
    });
    goals.join(", ")
}

#[test]
fn random_clauses_have_the_same_solutions_and_faults_with_and_without_frames() {
    let mut with_solutions = 0;
    for seed in 0..400 {
        let (dice, mut text) = (&mut Dice(seed), String::new());
        for level in [0, 0, 0, 1, 1, 1, 2, 2] {
            text += &format!("p{level}(N, {}, {}) :- FIRST, {}.\n", term(dice, 2), term(dice, 1), body(dice, level, 2));
        }
        let (number, first) =
            (pick(dice, &["0", "1", "4", "5", "-2", "1.5", "2305843009213693951", "1 + 2"]), term(dice, 2));
        text += &format!(":- forall(p2({number}, {first}, Out), writeln(t(A, B, Out))).");
        let [without, with] = ["true", "atom(a)"].map(|goal| {
            let outcome = try_run(&text.replace("FIRST", &format!("{goal:7}")), &Options::default());
            outcome.map(|report| report.output).map_err(|error| error.to_string().replace("atom(a)", "true   "))
        });
        assert_eq!(without, with, "{text}");
        with_solutions += usize::from(with.is_ok_and(|output| !output.is_empty()));
    }
    assert!(with_solutions > 150, "{with_solutions}");
}
