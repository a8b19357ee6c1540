//! Boosted trees, and advice.

use crate::{assert_near, run, try_run};
use lgc::{Options, Program, Source};

/// Of 2,000 people, 100 smoke. 40 of those are ill, and 19 of the others.
const RARE: &str = "
    smokes(P) :- between(1, 100, P).
    label(P, L) :- between(1, 2000, P), ( ( P =< 40 ; P > 1981 ) -> L = 1 ; L = 0 ).
    :- mode(smokes(+person)).
    query(ill(1)). query(ill(500)).";
const CASES: &str = "examples cases { L :: ill(P) :- label(P, L). }";

fn sigmoid(score: f64) -> f64 {
    1. / (1. + (-score).exp())
}

fn rates(settings: &str, rest: &str) -> [f64; 2] {
    let report = run(&format!("{RARE} learn ill(+person) {{ with = boosted_trees. {settings} }} {rest}"));
    ["ill(1)", "ill(500)"].map(|atom| report.value(atom).unwrap())
}

#[test]
fn the_default_is_calibrated_on_skewed_data_where_the_classic_algorithm_is_not() {
    let train = format!("{CASES} train {{ on = cases. }}");
    let ([smoker, other], classic) = (rates("", &train), rates("preset = classic.", &train));
    assert_near(smoker, 0.4, 0.002);
    assert_near(other, 0.01, 0.0005);
    assert!(classic[1] > 0.08);
    assert_near(rates("trees = 0.", &train)[0], 59. / 2000., 1e-6);
}

#[test]
fn a_classic_leaf_is_the_mean_of_the_labels_gradient_and_the_advices() {
    let advice = "advice expert { loss = linear. prefer ill(P) :- smokes(P). prefer ill(P) :- P =< 50. avoid ill(P) :- P > 100. }";
    let rest = format!("{CASES} {advice} train {{ on = [0.75 :: cases, 0.25 :: expert]. }}");
    let [smoker, other] = rates("preset = classic. trees = 1. negatives = all.", &rest);
    assert_near(smoker, sigmoid(-1.8 + 0.75 * (0.4 - sigmoid(-1.8)) + 0.25 * 1.5), 1e-6);
    assert_near(other, sigmoid(-1.8 + 0.75 * (0.01 - sigmoid(-1.8)) - 0.25), 1e-6);
}

#[test]
fn bounded_advice_settles_where_as_many_more_examples_would() {
    let rest =
        format!("{CASES} advice expert {{ 0.5 :: prefer ill(P) :- smokes(P). }} train {{ on = [cases, expert]. }}");
    assert_near(rates("trees = 30.", &rest)[0], 90. / 150., 0.002);
}

#[test]
fn trees_learn_through_a_rule_and_under_a_theory() {
    let through = "0.5 :: seen(P) :- ill(P). examples cases { L :: seen(P) :- label(P, L). } train { on = cases. }";
    let [smoker, other] = rates("trees = 40.", through);
    assert_near(smoker, 0.8, 0.02);
    assert_near(other, 0.02, 0.002);
    let theory =
        "theory rules { forall(smokes(P), ill(P)). forall(between(101, 600, P), not ill(P)). } train { on = rules. }";
    let [smoker, other] = rates("", theory);
    assert!(smoker > 0.8 && other < 0.2, "{smoker} {other}");
}

#[test]
fn validation_keeps_the_best_number_of_trees_and_a_list_of_optimisers_freezes_them() {
    let report = run(&format!(
        "{RARE} {CASES} learn ill(+person) {{ with = boosted_trees. }}
        examples unlike {{ 0.12 :: ill(1). }}
        t(0.5) :: noticed(P) :- ill(P).
        examples seen {{ noticed(1). }}
        train {{ on = cases. validate = unlike. }}
        train {{ on = seen. optimizer = [noticed/1: sgd(1)]. }}"
    ));
    assert_eq!(
        (report.trainings[0].kept_epoch, report.learned[0].diagrams.len(), report.trainings[1].losses.len()),
        (1, 1, 1)
    );
}

#[test]
fn a_threshold_falls_between_the_classes_and_a_number_is_fitted() {
    let report = run("
        size(H, S) :- between(1, 100, H), S is H * 1.5.
        :- mode(size(+house, -area)).
        learn price(+house, ?number) { with = boosted_trees. trees = 30. }
        examples sold { price(H, ?P) :- size(H, S), ( S > 61 -> P = 300 ; P = 100 ). }
        train { on = sold. } evaluate test { on = sold. }");
    assert!(
        report.metric("test", "mse").unwrap() < 1e-6 && report.learned[0].program.contains("B >= 61,"),
        "{:?}",
        report.learned
    );
}

#[test]
fn advice_steers_a_network_over_labels_and_over_sets_of_them() {
    let share = |advice: &str| {
        let report = run(&format!(
            "network net = [embedding(4), linear(3)].  nn(net, [X], C, [a, b, c]) :: kind(X, C).
            examples cases {{ kind(x, ?a). kind(x, ?b). kind(x, ?c). }}
            advice expert {{ {advice}. }}
            train {{ on = [cases, 3 :: expert]. epochs = 600. optimizer = adam(0.02). }} query(kind(x, a))."
        ));
        assert_eq!(report.trainings[0].advice[0].touched, 1);
        report.queries[0].value
    };
    // The optimum of three labels and three more observations, each of which only says what its piece does.
    assert_near(share("prefer kind(X, a)"), 4. / 6., 0.005);
    assert_near(share("prefer kind(X, a) over kind(X, b)"), 2. / 3. * 4. / 5., 0.005);
    assert_near(share("avoid [kind(X, a), kind(X, b)]"), 1. / 6., 0.005);
}

#[test]
fn advice_is_counted_once_a_case_and_its_faults_are_named() {
    let text = |pieces: &str| {
        format!(
            "{RARE} {CASES} learn ill(+person) {{ with = boosted_trees. }} advice expert {{ {pieces} }} train {{ on = [cases, expert]. }}"
        )
    };
    let report =
        run(&text("prefer ill(P) :- smokes(P), member(_, [a, b]).\navoid ill(P) :- P =< 20.\nprefer ill(P) :- P < 0."));
    let (uses, counts) = (&report.trainings[0].advice, &report.trainings[0].advice_counts);
    assert_eq!((uses[0].touched, uses[0].agreement, uses[0].elsewhere), (100, Some(0.4), Some(0.01)));
    assert_eq!([0, 20, 100].map(|at| counts[at].1), [0, 1, 0]);
    assert!(
        report.warnings.len() == 2
            && report.warnings[0].message.contains("contradict")
            && report.warnings[1].message.contains("no example")
    );
    let classes = "learn kind(+person, ?kind) { with = boosted_trees. } examples all { kind(1, ?flu). kind(2, ?cold). }
        advice expert { prefer kind(P, flue). } train { on = [all, expert]. }";
    for (text, expected) in [
        (text("prefer sick(P)."), "unknown predicate sick/1"),
        (text("ill(P)."), "not a piece of advice"),
        (classes.into(), "did you mean `flu`?"),
    ] {
        let error = try_run(&text, &Options::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn good_advice_helps_the_bundled_patients_and_bad_advice_harms_them() {
    let report = Program::load(Source::Path("heart_advice".as_ref()), &Options::default()).unwrap().run().unwrap();
    let [bad, none, good] = ["bad_advice", "no_advice", "good_advice"].map(|name| report.metric(name, "cll").unwrap());
    assert!(bad < none - 0.05 && none < good - 0.02, "{bad} {none} {good}");
}
