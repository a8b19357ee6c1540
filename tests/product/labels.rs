//! Multi-label metrics, numeric predictions, splits and label statistics.

use crate::{assert_near, run};

#[test]
fn multi_label_metrics_match_values_worked_by_hand() {
    let cases = [
        ("[1,0,0,0], [0,0,1,0], [0,1,1,0]", [0.5, 3., 7. / 36., 4000. / 3., 7. / 12., 1. / 3., 0., 1. / 6., 1. / 3.]),
        (
            "[1,0.5,0.1,0], [0.1,0.2,1,0], [0.2,0.9,1,0]",
            [1. / 3., 2., 7. / 36., 336.423263, 7. / 9., 1. / 3., 0., 0.5, 1. / 3.],
        ),
    ];
    for (scores, expected) in cases {
        let report = run(&format!(
            "P :: has(N, L) :- nth1(N, [{scores}], Row), nth1(At, [a, b, c, d], L), nth1(At, Row, P).
            examples all {{ has(1, ?a). has(2, ?b). has(3, ?a). has(3, ?c). }}
            evaluate test {{ on = all. metrics = [one_error, coverage, ranking_loss, cross_entropy, average_precision,
                exact_match, label_precision_min, label_precision_mean, hamming_loss, label_precision]. }}"
        ));
        let metrics = &report.evaluations[0].metrics;
        metrics.iter().zip(expected).for_each(|(found, expected)| assert_near(found.1, expected, 1e-6));
        assert_eq!((metrics.len(), report.metric("test", "label_precision(b)")), (9 + 3, Some(0.)));
    }
}

#[test]
fn a_predicted_number_is_measured_against_its_label() {
    let report = run("guess(X, Y) :- Y is tensor([2]) * X.  twice(X, Y) :- Y is 2 * X.
        examples all { guess(1, ?3). guess(2, ?1). twice(1, ?3). twice(2, ?1). }
        evaluate test { on = all. metrics = [mse, rmse, mae]. }");
    report.evaluations[0]
        .metrics
        .iter()
        .zip([5., 5f64.sqrt(), 2.])
        .for_each(|(found, expected)| assert_near(found.1, expected, 1e-9));
    assert!(report.warnings.is_empty());
}

#[test]
fn a_split_is_a_seeded_partition_and_a_balanced_subset_keeps_the_smaller_class() {
    let report = run(":- use_module(library(splits)).  item(I) :- between(1, 101, I).
        part(Key, Part, Items) :- findall(I, split(Key, item, [validation: 0.2, test: 0.3], Part, I), Items).
        size(Part, N) :- member(Part, [training, validation, test]), part(a, Part, Items), length(Items, N).
        whole :- part(a, _, Items), msort(Items, Sorted), numlist(1, 101, Sorted).
        keyed :- part(a, test, One), part(b, test, Other), One \\== Other.
        subset(Ratio, N) :- member(Ratio, [1, 2, 50]), numlist(4, 40, Many), balanced(k, Ratio, Many, [1, 2, 3], [1, 2, 3 | Rest]),
            is_set(Rest), length(Rest, N).
        query(size(_, _)). query(whole). query(keyed). query(subset(_, _)).");
    let holding: Vec<&str> =
        report.queries.iter().filter(|answer| answer.value == 1.).map(|answer| &*answer.atom).collect();
    let expected =
        "size(training,49) size(validation,21) size(test,31) whole keyed subset(1,3) subset(2,6) subset(50,37)";
    assert_eq!(holding.join(" "), expected);
}

#[test]
fn label_statistics_describe_the_sets() {
    let report = run(":- use_module(library(labels)).  item(1, [a, b]). item(2, [b, a]). item(3, [a]). item(4, []).
        query(label_statistic(item, _, _)). query(label_frequency(item, _, _)).");
    let figures: Vec<&str> =
        report.queries.iter().map(|answer| answer.atom.split_once(',').unwrap().1.trim_end_matches(')')).collect();
    let expected = "size,4 labels,2 distinct_sets,3 distinct_share,0.75 cardinality,1.25 density,0.625 a,0.75 b,0.5";
    assert_eq!(figures.join(" "), expected);
}
