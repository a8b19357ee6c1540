//! Temperature scaling, the metrics of calibration, and their history.

use crate::{assert_near, lgc, options, run, try_run};
use lgc::{Options, Program, Source};

/// A network that says 0.9 of every toss, of which three in four are heads.
const COIN: &str = "
    network sure = softmax.
    nn(sure, [Scores], Side, [heads, tails]) :: side(_Toss, Side) :- Scores is log(tensor([0.9, 0.1])).
    fell(N, Side) :- between(1, 16, N), ( N mod 4 > 0 -> Side = heads ; Side = tails ).
    examples tosses { side(N, ?Side) :- fell(N, Side). }
    same(A, B) :- side(A, Side), side(B, Side).
    examples pairs { 0.625 :: same(1, 2). }";

#[test]
fn a_temperature_is_exact_from_labels_and_through_the_logic_and_a_second_is_1() {
    for set in ["tosses", "pairs"] {
        let report = run(&format!(
            "{COIN} evaluate before {{ on = tosses.  metrics = [ece, mce, brier, network_ece]. }}
            calibrate {{ on = {set}. }}  calibrate again {{ on = tosses. }}  query(side(1, heads))."
        ));
        // The odds go from 9 to 3.
        assert_near(report.metric("calibration", "temperature(sure)").unwrap(), 2., 1e-4);
        assert_near(report.metric("again", "temperature(sure)").unwrap(), 1., 1e-4);
        assert_near(report.value("side(1,heads)").unwrap(), 0.75, 1e-5);
        for (metric, wanted) in [("ece", 0.15), ("mce", 0.15), ("network_ece", 0.15), ("brier", 0.42)] {
            assert_near(report.metric("before", metric).unwrap(), wanted, 1e-6);
        }
    }
}

#[test]
fn several_temperatures_are_fitted_together_and_others_are_left() {
    let report = run("
        network n(_Name) = sigmoid.
        nn(n(Name), [S]) :: p(Name) :- S is tensor([2.0]).
        both :- p(a), p(b).
        examples set { 0.8 :: p(a).  0.48 :: both. }
        calibrate { on = set. }
        query(p(a)).  query(p(b)).  query(p(c)).");
    for (atom, wanted) in [("p(a)", 0.8), ("p(b)", 0.6), ("p(c)", 1. / (1. + (-2f64).exp()))] {
        assert_near(report.value(atom).unwrap(), wanted, 1e-4);
    }
}

#[test]
fn permuted_classes_are_aligned_and_weak_ones_are_not() {
    let program = |shift: usize, right: f64| {
        format!(
            "network n = softmax.
            nn(n, [S], C, 0..2) :: class(N, C) :-
                findall(V, (between(0, 2, At), ( At =:= (N + {shift}) mod 3 -> V = 3 ; V = 0 )), Vs), S is tensor(Vs).
            examples set {{ class(N, ?C) :- between(1, 300, N), ( random(N) < {right} -> C is N mod 3 ; C is floor(3 * random(c(N))) ). }}
            calibrate {{ on = set. }}  evaluate test {{ on = set.  metrics = [network_accuracy, network_ece]. }}"
        )
    };
    let [plain, permuted] = [0, 1].map(|shift| run(&program(shift, 0.7)));
    assert_eq!(
        (plain.evaluations[1].permuted.len(), &permuted.evaluations[1].permuted[..]),
        (0, &["n".to_string()][..])
    );
    for (block, metric) in [("calibration", "temperature(n)"), ("test", "network_accuracy"), ("test", "network_ece")] {
        assert_near(permuted.metric(block, metric).unwrap(), plain.metric(block, metric).unwrap(), 1e-5);
    }
    assert!(run(&program(0, 0.)).evaluations[1].permuted.is_empty());
}

#[test]
fn learned_predicates_are_calibrated_saved_and_written_with_their_temperature() {
    for method in ["boosted_trees", "crm"] {
        let facts = "big(N) :- between(1, 200, N), N mod 2 =:= 0.  small(N) :- between(1, 200, N), N mod 2 =:= 1.";
        let text = format!(
            "{facts} :- mode([big(+thing), small(+thing)]).  learn good(+thing) {{ with = {method}. }}
            examples clean {{ T :: good(N) :- between(1, 100, N), T is 1 - N mod 2. }}
            examples noisy {{ T :: good(N) :- between(101, 200, N), T is 0.6 - 0.2 * (N mod 2). }}
            train {{ on = clean.  calibrate {{ on = noisy. }} }}"
        );
        let (mut program, folder) =
            (Program::load(Source::Text(&text), &Options::default()).unwrap(), tempfile::tempdir().unwrap());
        let report = program.run().unwrap();
        let gap = |program: &Program| ["good(2)", "good(3)"].map(|goal| program.query(goal).unwrap().queries[0].value);
        let own = gap(&program);
        assert_near(own[0] - own[1], 0.2, 0.03);
        program.save(folder.path(), true).unwrap();
        let loaded =
            Program::load(Source::Text(&text), &options(|own| own.model = Some(folder.path().into()))).unwrap();
        assert_eq!(gap(&loaded), own);
        let written = run(&format!("{facts}\n{}\nquery(good(2)).", report.learned[0].program));
        assert_near(written.queries[0].value, own[0], 1e-5);
    }
}

#[test]
fn calibration_after_training_keeps_its_course_and_at_each_step_changes_it() {
    let trained = |strategy| {
        let options = Options::default()
            .set("calibration", strategy)
            .set("noise", "0.2")
            .set("epochs", "3")
            .set("history", "steps(8)");
        Program::load(Source::Path("forth_sort".as_ref()), &options).unwrap().run().unwrap().trainings.remove(0)
    };
    let [none, after, each_step] = ["none", "after", "each_step"].map(trained);
    assert!(none.losses == after.losses && none.losses != each_step.losses);
    assert!(none.calibration.is_none() && after.calibration.is_some());
    let history = none.history.unwrap();
    assert_eq!((history.steps[0], history.steps.len()), (8, 3 * none.examples / 16 / 8));
    assert_near(
        history.losses.iter().sum::<f64>() / history.steps.len() as f64,
        none.losses.iter().sum::<f64>() / 3.,
        1e-9,
    );
    assert!(history.metrics[0].correlation.abs() > 0. && history.metrics[0].correlation.abs() <= 1.);
}

#[test]
fn the_forth_programs_need_no_data() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["forth_add", "forth_sort"] {
        let options = options(|own| own.datasets = Some(folder.path().into()));
        let report = Program::load(Source::Path(name.as_ref()), &options).unwrap().run().unwrap();
        assert!(report.metric("test", "accuracy").unwrap() > 0.9 && report.evaluations[0].groups.len() == 2, "{name}");
    }
}

#[test]
fn diagrams_and_histories_are_written() {
    let folder = tempfile::tempdir().unwrap();
    assert!(lgc(folder.path(), &["run", "forth_sort", "--set", "history=epochs(10)", "--out", "out"]).status.success());
    let file = |name: &str| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    assert!(file("test.reliability.svg").contains("swap_net: ECE"));
    assert!(file("history-1.csv").starts_with("step,loss,network_ece\n") && file("history-1.csv").lines().count() == 5);
}

#[test]
fn what_cannot_be_calibrated_is_refused() {
    for (text, message) in [
        ("0.5 :: a.  examples e { a. }  calibrate { on = e. }", "nothing that has a temperature"),
        (
            &format!("{COIN} evaluate t {{ on = pairs.  metrics = network_ece. }}"),
            "not the label of one network's input",
        ),
        (&format!("{COIN} train {{ on = pairs.  calibrate {{ on = tosses.  when = afer. }} }}"), "after"),
        (&format!("{COIN} train {{ on = pairs.  calibrate {{ on = toses. }} }}"), "tosses"),
    ] {
        let error = try_run(text, &Options::default()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let report = run(&format!("{COIN} examples easy {{ side(1, tails). }}  calibrate {{ on = easy. }}"));
    assert!(report.warnings[0].message.contains("stopped at its limit"));
}

#[test]
fn a_rate_follows_its_curve() {
    // Four steps of gradient 1/2, or nearly, at tiny rates.
    let moved = |rate: &str| {
        let text = format!(
            "t(0.5) :: a.  examples e {{ a. }}  train {{ on = e.  epochs = 4.  optimizer = sgd({rate}). }}  query(a)."
        );
        run(&text).queries[0].value - 0.5
    };
    assert_near(moved("cosine_decay(0.001)") / moved("0.001"), 2.5 / 4., 1e-3);
    assert_near(moved("one_cycle(0.001)") / moved("0.001"), (0.04 + 0.9357 + 0.8117 + 0.2831) / 4., 1e-3);
}
