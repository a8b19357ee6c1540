//! Long and wide programs, against dynamic programs written here. Several underflow a float.

use crate::{Dice, assert_near, disjunction, options, run, try_run};
use std::collections::HashMap;

/// Rescales a vector to add up to 1, and adds the logarithm of its total to `log`.
fn rescale(values: &mut [f64], log: &mut f64) {
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    *log += total.ln();
}

#[test]
fn a_hidden_markov_model_matches_the_forward_algorithm() {
    const STEPS: usize = 10_000;
    let mut dice = Dice(1);
    let [moves, emissions] = [3, 4].map(|count| [0, 1, 2].map(|_| dice.distribution(count)));
    let (mut belief, mut log_evidence) = (dice.distribution(3), 0.);
    let mut text =
        format!("{}.\nquery(state({}, _)).\n", disjunction(&belief, |state| format!("state(0, {state})")), STEPS - 1);
    for from in 0..3 {
        text += &format!(
            "{} :- T > 0, P is T - 1, state(P, {from}).\n",
            disjunction(&moves[from], |to| format!("state(T, {to})"))
        );
        text +=
            &format!("{} :- state(T, {from}).\n", disjunction(&emissions[from], |symbol| format!("emit(T, {symbol})")));
    }
    for step in 0..STEPS {
        let symbol = dice.below(4);
        text += &format!("evidence(emit({step}, {symbol})).\n");
        let reached =
            |to: usize| if step == 0 { belief[to] } else { (0..3).map(|from| belief[from] * moves[from][to]).sum() };
        belief = (0..3).map(|to| reached(to) * emissions[to][symbol]).collect();
        rescale(&mut belief, &mut log_evidence);
    }
    let report = run(&text);
    assert!(log_evidence < -10_000.);
    assert_near(report.log_evidence, log_evidence, 1e-7);
    (0..3).for_each(|state| {
        assert_near(report.value(&format!("state({},{state})", STEPS - 1)).unwrap(), belief[state], 1e-9)
    });
}

const ADDITION: &str = "
    add([], [], C, [C]).
    add([X|Xs], [Y|Ys], C, [S|Ss]) :- digit(X, A), digit(Y, B), T is A + B + C, S is T mod 10, N is T // 10, add(Xs, Ys, N, Ss).
    number([], N, N).
    number([X|Xs], So, N) :- digit(X, D), Next is 10 * So + D, number(Xs, Next, N).
    naive(Xs, Ys, Sum) :- number(Xs, 0, A), number(Ys, 0, B), Sum is A + B.\n";

/// The distributions of the two digits in one column.
type Place = [Vec<f64>; 2];

/// The program, the places from the units up, and the names of the two numbers' digits.
fn uncertain_numbers(length: usize) -> (String, Vec<Place>, [Vec<String>; 2]) {
    let (mut dice, mut text) = (Dice(2), ADDITION.to_string());
    let places: Vec<Place> = (0..length).map(|_| [0, 1].map(|_| dice.distribution(10))).collect();
    let names = ["a", "b"].map(|number| (0..length).map(|place| format!("{number}{place}")).collect::<Vec<_>>());
    for (place, side) in (0..length).flat_map(|place| [(place, 0), (place, 1)]) {
        text += &format!(
            "{}.\n",
            disjunction(&places[place][side], |digit| format!("digit({}, {digit})", names[side][place]))
        );
    }
    (text, places, names)
}

/// The logarithm of the probability that the numbers add up to these digits, with no last carry.
fn carry_recurrence(places: &[Place], sum: &[usize]) -> f64 {
    let (mut carries, mut log) = ([1., 0.], 0.);
    for ([first, second], &digit) in places.iter().zip(sum) {
        let mut next = [0., 0.];
        for (a, b, carry) in
            (0..200).map(|at| (at % 10, at / 10 % 10, at / 100)).filter(|(a, b, carry)| (a + b + carry) % 10 == digit)
        {
            next[(a + b + carry) / 10] += carries[carry] * first[a] * second[b];
        }
        carries = next;
        rescale(&mut carries, &mut log);
    }
    log + carries[0].ln()
}

#[test]
fn a_thousand_digit_sum_matches_the_carry_recurrence() {
    let (text, places, [xs, ys]) = uncertain_numbers(1000);
    let sum: Vec<usize> = (0..1000).map(|place| (place * 7 + 2) % 10).collect();
    let report =
        run(&format!("{text}query(add([{}], [{}], 0, {:?})).", xs.join(","), ys.join(","), [&sum[..], &[0]].concat()));
    assert_eq!(report.queries[0].value, 0.);
    assert_near(report.queries[0].log_value, carry_recurrence(&places, &sum), 1e-8);
}

#[test]
fn a_sum_of_whole_numbers_matches_the_carry_recurrence() {
    let (text, places, names) = uncertain_numbers(4);
    let [xs, ys] = names.map(|names| names.into_iter().rev().collect::<Vec<_>>().join(","));
    let report = run(&format!("{text}query(naive([{xs}], [{ys}], 8351))."));
    assert_near(report.queries[0].log_value, carry_recurrence(&places, &[1, 5, 3, 8]), 1e-9);
}

#[test]
fn viterbi_finds_the_best_of_too_many_sums_to_list() {
    let (text, places, [xs, ys]) = uncertain_numbers(40);
    let text = format!("{text}query(add([{}], [{}], 0, _)).", xs.join(","), ys.join(","));
    let report = try_run(&text, &options(|options| options.semantics = Some("viterbi".into()))).unwrap();
    let best: f64 = places.iter().flatten().map(|digit| digit.iter().copied().fold(0., f64::max).ln()).sum();
    assert_near(report.queries.iter().map(|answer| answer.log_value).fold(f64::MIN, f64::max), best, 1e-9);
    assert!(report.warnings[0].message.contains("too many answers"));
}

/// The probability that the ends of an undirected ladder are joined, from how each rung's two nodes are connected.
fn ladder_by_states(rungs: usize, p: f64) -> f64 {
    let chance = |is_there: bool| if is_there { p } else { 1. - p };
    let mut states = HashMap::from([([true, true], p), ([true, false], 1. - p)]);
    for _ in 1..rungs {
        let mut next = HashMap::new();
        for (&[top, bottom], mass) in &states {
            for [upper, lower, rung] in (0..8).map(|edges| [1, 2, 4].map(|bit| edges & bit != 0)) {
                let (top, bottom) = (top && upper, bottom && lower);
                *next.entry([top || bottom && rung, bottom || top && rung]).or_default() +=
                    mass * chance(upper) * chance(lower) * chance(rung);
            }
        }
        states = next;
    }
    states[&[true, true]] + states[&[true, false]]
}

#[test]
fn a_long_cyclic_ladder_matches_its_recurrence() {
    let report = run("
        0.9 :: edge(top(I), bottom(I)) :- between(1, 2000, I).
        0.9 :: edge(top(I), top(J)) :- between(2, 2000, J), I is J - 1.
        0.9 :: edge(bottom(I), bottom(J)) :- between(2, 2000, J), I is J - 1.
        next(top(I), bottom(I)).
        next(top(I), top(J)) :- J is I + 1.
        next(bottom(I), bottom(J)) :- J is I + 1.
        before(top(I), bottom(I)).
        before(top(I), top(J)) :- I is J - 1.
        before(bottom(I), bottom(J)) :- I is J - 1.
        reach(top(1)).
        reach(Y) :- next(Y, X), edge(Y, X), reach(X).
        reach(Y) :- before(X, Y), edge(X, Y), reach(X).
        query(reach(top(2000))).");
    assert_near(report.queries[0].log_value, ladder_by_states(2000, 0.9).ln(), 1e-8);
}

#[test]
fn counting_does_not_list_the_subsets() {
    let report = run("
        0.4 :: attends(G) :- between(1, 200, G).
        by_length(N) :- findall(G, attends(G), L), length(L, N).
        query(by_length(80)).  query(aggregate_all(count, attends(_), 80)).  query(aggregate_all(max(G), attends(G), 198)).");
    let binomial =
        (1..=80).map(|k| f64::from(120 + k) / f64::from(k)).product::<f64>() * 0.4f64.powi(80) * 0.6f64.powi(120);
    report
        .queries
        .iter()
        .zip([binomial, binomial, 0.4 * 0.6 * 0.6])
        .for_each(|(answer, expected)| assert_near(answer.value, expected, 1e-12));
    assert_eq!(report.queries.len(), 3);
}

#[test]
fn deep_proofs_and_long_terms_need_no_stack() {
    let sum = vec!["1"; 100_000].join(" + ");
    let report = run(&format!(
        "
        0.9999 :: holds(_).
        rope(0).
        rope(N) :- N > 0, holds(N), M is N - 1, rope(M).
        nest(0, leaf).
        nest(N, f(T, N)) :- N > 0, M is N - 1, nest(M, T).
        copied :- nest(200000, T), copy_term(T, U), T == U, numlist(1, 200000, L), msort(L, L).
        total(X) :- X is {sum}.
        query(rope(20000)).  query(copied).  query(total(_))."
    ));
    assert_near(report.queries[0].value, 0.9999f64.powi(20_000), 1e-9);
    assert_eq!((report.value("copied"), report.value("total(100000)")), (Some(1.), Some(1.)));
}

#[test]
fn a_large_closure_matches_a_search_from_each_node() {
    let mut dice = Dice(3);
    let edges: Vec<[usize; 2]> = (0..600).map(|_| [dice.below(300), dice.below(300)]).collect();
    let reached = |start: usize| {
        let (mut seen, mut pending) = (std::collections::HashSet::new(), vec![start]);
        while let Some(node) = pending.pop() {
            pending.extend(edges.iter().filter(|edge| edge[0] == node && seen.insert(edge[1])).map(|edge| edge[1]));
        }
        seen.len()
    };
    let facts: String = edges.iter().map(|[from, to]| format!("edge({from}, {to}).\n")).collect();
    for step in ["edge(Z, Y)", "hop(Z, Y)"] {
        let rules = format!(
            ":- table hop/2. hop(X, Y) :- edge(X, Y). path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), {step}."
        );
        let answers = run(&format!("{facts}{rules} query(path(_, _)).")).queries.len();
        assert!(answers == (0..300).map(reached).sum::<usize>() && answers > 30_000, "{answers}");
    }
}

#[test]
fn the_best_proofs_are_found_where_grounding_has_no_end() {
    let text = "0.4::stops(_). first(N, N) :- stops(N). first(N, X) :- \\+ stops(N), M is N + 1, first(M, X). query(first(0, 2)).";
    for semantics in ["viterbi", "top_k(3)"] {
        assert_near(
            try_run(text, &options(|options| options.semantics = Some(semantics.into()))).unwrap().queries[0].value,
            0.6 * 0.6 * 0.4,
            1e-12,
        );
    }
}

#[test]
fn a_long_cycle_whose_rules_need_two_of_its_atoms_matches_its_recurrence() {
    const LENGTH: usize = 1000;
    let report = run(&format!(
        "
        0.8 :: on(I) :- between(1, {LENGTH}, I).
        0.5 :: on(I) :- between(2, {LENGTH}, I), I < {LENGTH}, Left is I - 1, Right is I + 1, on(Left), on(Right).
        dark :- between(1, {LENGTH}, I), \\+ on(I).
        query(\\+ dark)."
    ));
    // Two neighbours cannot found each other, so all are on just if each that needs its rule lies between two that do not.
    let (own, helped) = (1..LENGTH).fold((0.8, 0.), |(own, helped), _| (0.8 * (own + helped), 0.2 * 0.5 * own));
    assert!(helped > 0.);
    assert_near(report.queries[0].log_value, f64::ln(own), 1e-8);
}
