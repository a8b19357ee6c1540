//! LTNtorch's values and gradients. A query gives each value, and one step of gradient descent each gradient.

use crate::{json, run};
use serde_json::Value;

/// The theory's settings and the connective or the aggregator, for the name that LTNtorch prints.
fn translated(name: &str) -> (String, String) {
    let power = name.split_once("p=").map_or("", |(_, rest)| &rest[..1]);
    let (settings, word) = match name.split('(').next().unwrap() {
        "NotStandard" => ("", "not"),
        "NotGodel" => ("not = goedel.", "not"),
        "AndMin" => ("logic = goedel.", "and"),
        "AndProd" => ("", "and"),
        "AndLuk" => ("logic = lukasiewicz.", "and"),
        "OrMax" => ("logic = goedel.", "or"),
        "OrProbSum" => ("", "or"),
        "OrLuk" => ("logic = lukasiewicz.", "or"),
        "ImpliesKleeneDienes" => ("implies = kleene_dienes.", "implies"),
        "ImpliesGodel" => ("implies = goedel.", "implies"),
        "ImpliesReichenbach" => ("implies = reichenbach.", "implies"),
        "ImpliesGoguen" => ("implies = goguen.", "implies"),
        "ImpliesLuk" => ("implies = lukasiewicz.", "implies"),
        "Equiv" => (if name.contains("Luk") { "logic = lukasiewicz." } else { "" }, "iff"),
        "AggregMin" => ("", "min("),
        "AggregMean" => ("", "mean("),
        "AggregPMean" => ("", &*format!("mean({power}, ")),
        "AggregPMeanError" => ("", &*format!("mean_error({power}, ")),
        other => panic!("{other}"),
    };
    (format!("{settings} stable = {}.", !name.contains("stable=False")), word.to_string())
}

fn flat(value: &Value) -> Vec<&Value> {
    value.as_array().map_or(vec![value], |items| items.iter().flat_map(flat).collect())
}

/// `v(N)` is the case's n-th input. The case's values are the formulas', or else their satisfaction together.
fn check(case: &Value, settings: &str, formulas: &[String], tolerance: f64) {
    const RATE: f64 = 0.5;
    let inputs: Vec<f64> = flat(&case["inputs"]).iter().map(|input| input.as_f64().unwrap()).collect();
    let axioms: String = formulas.iter().map(|formula| format!("{formula}.\n")).collect();
    let facts: String = inputs.iter().enumerate().map(|(at, input)| format!("input({at}, {input:?}).\n")).collect();
    let is_theory = flat(&case["value"]).len() < formulas.len();
    let (combined, scale) = if is_theory { ("", 1) } else { ("axioms = mean.", formulas.len()) };
    let common = format!(
        "theory all {{ {settings} {combined}\n{axioms} }}\n{facts}
        index(N) :- input(N, _).  one(X) :- between(0, 2, X).
        r(X, Y) :- N is 3 * X + Y, v(N).  s(X) :- N is 9 + X, v(N)."
    );
    let queries: String = formulas.iter().map(|formula| format!("query(under(all, {formula})).\n")).collect();
    let queries = if is_theory { "query(all)." } else { &queries };
    let values = run(&format!("{common} P :: v(N) :- input(N, P). {queries}")).queries;
    for (found, expected) in values.iter().zip(flat(&case["value"])) {
        assert!((found.value - expected.as_f64().unwrap()).abs() <= tolerance, "{found:?} for {case} {settings}");
    }
    let trained = run(&format!(
        "{common} P :: v(N) :- input(N, Start), P is t(Start, N).
        train {{ on = all. optimizer = sgd({}). }}
        moved(N, By) :- input(N, Start), By is float(t(Start, N) - Start).  query(moved(_, _)).",
        RATE * scale as f64
    ));
    assert_eq!((values.len(), trained.queries.len()), (scale, inputs.len()));
    for (answer, expected) in trained.queries.iter().zip(flat(&case["grads"])) {
        let found = answer.atom.trim_end_matches(')').split_once(',').unwrap().1.parse::<f64>().unwrap() / RATE;
        // Where LTNtorch has NaN or infinity, any finite number will do.
        let is_right =
            expected.as_f64().is_none_or(|expected| (found - expected).abs() <= 2e-5 + 1e-3 * expected.abs());
        assert!(found.is_finite() && is_right, "the gradient {found} of {answer:?} for {case} {settings} {formulas:?}");
    }
}

#[test]
fn connectives_and_aggregators_match_ltntorch() {
    let (all, mut count) = (json("LGC_LTN", "operator_values.json"), 0);
    for section in ["unary", "binary", "aggregators"] {
        for (name, cases) in all[section].as_object().unwrap() {
            let (settings, word) = translated(name);
            let formula = match section {
                "unary" => "not v(0)".to_string(),
                "binary" => format!("v(0) {word} v(1)"),
                _ => format!("{word}index(N), v(N))"),
            };
            for case in cases.as_array().unwrap() {
                check(case, &settings, std::slice::from_ref(&formula), 1e-12);
                count += 1;
            }
        }
    }
    assert_eq!(count, 10 + 17 * 27 + 14 * 6);
}

#[test]
fn formulas_match_ltntorch() {
    let (all, two) = (json("LGC_LTN", "operator_values.json"), "one(X) and one(Y)");
    let for_each_x = |formula: &str| (0..3).map(|x| formula.replace('X', &x.to_string())).collect();
    let formulas: [Vec<String>; 13] = [
        vec![format!("forall({two}, r(X, Y))")],
        vec!["forall(one(X), forall(one(Y), r(X, Y)))".into()],
        for_each_x("exists(one(Y), r(X, Y))"),
        vec!["forall(one(X), exists(one(Y), r(X, Y)))".into()],
        vec!["exists(one(Y), forall(one(X), r(X, Y)))".into()],
        vec!["forall(one(X), not r(X, X))".into()],
        vec!["forall(one(X) and Y = X, r(X, Y) and s(Y))".into()],
        vec![format!("forall({two}, r(X, Y) and s(X) implies s(Y))")],
        vec![format!("forall({two} and one(Z), r(X, Y) and r(Y, Z) implies r(X, Z))")],
        vec![format!("forall({two} and X < Y, r(X, Y))")],
        for_each_x("forall(one(Y) and X < Y, r(X, Y))"),
        for_each_x("exists(one(Y) and X < Y, r(X, Y))"),
        vec!["forall(one(X), s(X))".into(), format!("exists({two}, r(X, Y))")],
    ];
    let cases: Vec<&Value> = all["formulas"].as_object().unwrap().values().map(|cases| &cases[0]).collect();
    assert_eq!(cases.len(), formulas.len());
    for (case, formulas) in cases.iter().zip(&formulas) {
        check(case, "", formulas, 1e-6);
    }
}
