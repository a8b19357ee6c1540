//! Settings and edits that must act, or must leave the results alone.

use crate::{assert_near, options, run, try_run};
use lgc::{Options, Program, Source};

const COIN: &str = "t(0.5) :: heads(_).  query(heads(0)).  examples tosses { heads(1).  heads(2).  0 :: heads(3). }";
const TREES: &str = "
    big(X) :- X > 5.
    odd(X) :- between(1, 80, X), X mod 2 =:= 1.
    some(X) :- between(1, 80, X), random(X) < 0.5.
    :- mode([big(+item), odd(+item), some(+item)]).
    learn liked(+item) { with = boosted_trees.  trees = 20. }
    examples items(First, Last, Noise) {
        Label :: liked(X) :- between(First, Last, X), ( random(X-noise) < Noise -> Label is 1 - X mod 2 ; Label is X mod 2 ).
    }";

fn trained(text: &str) -> Program {
    let mut program = Program::load(Source::Text(text), &Options::default()).unwrap();
    program.run().unwrap();
    program
}

#[test]
fn another_optimiser_starts_without_the_moments_of_the_last() {
    let value = |resume| {
        let first = "train { on = tosses. epochs = 5. optimizer = sgd(0.1, 0.9). }";
        run(&format!("{COIN} {first} train {{ on = tosses. optimizer = ftrl(0.001). resume = {resume}. }}")).queries[0]
            .value
    };
    assert_eq!(value(true), value(false));
}

#[test]
fn a_calibration_inside_training_fits_the_trees_that_are_kept() {
    let (train, calibrate) =
        ("on = items(1, 40, 0). validate = items(41, 80, 0.3).", "calibrate { on = items(41, 80, 0.3). }");
    let test = "evaluate test { on = items(41, 80, 0.2). metrics = nll. }";
    let inner = run(&format!("{TREES} train {{ {train} {calibrate} }} {test}"));
    let outer = run(&format!("{TREES} train {{ {train} }} {calibrate} {test}"));
    assert!(inner.trainings[0].kept_epoch < 20);
    assert_near(inner.metric("test", "nll").unwrap(), outer.metric("test", "nll").unwrap(), 1e-6);
}

#[test]
fn a_fault_in_a_rule_of_a_mode_spoils_no_later_query() {
    let examples = "examples sizes { Label :: liked(X) :- between(1, 12, X), ( X > 5 -> Label = 1 ; Label = 0 ). }";
    let program = trained(&format!("{TREES} {examples} train {{ on = sizes. }}"));
    let before = program.query("liked(7)").unwrap().queries[0].value;
    assert!(program.query("liked(foo)").is_err());
    assert_eq!(program.query("liked(7)").unwrap().queries[0].value, before);
    let prepared = program.prepare("liked(X)", &["X"]).unwrap();
    let first = prepared.call(&[7.into()]).unwrap();
    assert!(prepared.call(&["foo".into()]).is_err());
    assert_eq!(prepared.call(&[7.into()]).unwrap(), first);
}

#[test]
fn listing_the_predictions_changes_no_result() {
    let text = "f(1, 2). f(2, 3). examples all { f(1, ?2). f(2, ?none). } evaluate test { on = all. }";
    let report = try_run(text, &options(|own| own.lists_predictions = true)).unwrap();
    assert_eq!((report.evaluations[0].unprovable, report.metric("test", "accuracy")), (1, Some(0.5)));
}

#[test]
fn a_given_fact_is_placed_in_its_goal() {
    let text = "0.5 :: a.  b :- fail.  world(evidence(b)).  query(a).";
    let error = try_run(text, &options(|own| own.given = vec!["world".into()])).unwrap_err();
    assert_eq!(error.problems[0].place.as_ref().unwrap().excerpt, "world");
}

#[test]
fn a_model_keeps_its_params_under_other_options() {
    let (folder, text) =
        (tempfile::tempdir().unwrap(), format!("param n = 1.  n($n).  {COIN}  train {{ on = tosses. }}"));
    let mut program = Program::load(Source::Text(&text), &Options::default().set("n", "7")).unwrap();
    program.run().and_then(|_| program.save(folder.path(), false)).unwrap();
    let mut chosen = options(|own| own.model = Some(folder.path().into()));
    let mut program = Program::load(Source::Text(&text), &chosen).unwrap();
    chosen.semantics = Some("top_k(1 + 1)".into());
    program.set_options(&chosen).unwrap();
    assert_eq!(program.query("n(_)").unwrap().queries[0].atom, "n(7)");
}

#[test]
fn mined_rules_outlast_an_edit() {
    let mut program = trained(
        "has(Item, Label) :- between(1, 9, Item), (Label = a ; Label = b ; Item > 5, Label = c).  mine found { on = has. }",
    );
    let before = program.query("found(_, _, _, _)").unwrap().queries;
    program.add("other(1).").unwrap();
    assert!(before.len() > 1);
    assert_eq!(program.query("found(_, _, _, _)").unwrap().queries.len(), before.len());
}

#[test]
fn a_fold_binds_its_variables_in_every_key() {
    let score = |ignored| {
        let blocks =
            format!("train {{ on = all. }} evaluate {{ on = all. metrics = macro_f1. ignore = [{ignored}]. }}");
        let facts = "t(0.9) :: f(_, a) ; t(0.1) :: f(_, b).".replace('_', "X");
        run(&format!(
            "{facts} examples all {{ f(1, ?a). f(2, ?b). }} cross_validate test {{ over = member(I, [a]). {blocks} }}"
        ))
        .metric("test", "macro_f1")
    };
    assert_eq!(score("I"), score("a"));
    assert_ne!(score("I"), score("b"));
}

#[test]
fn a_program_s_own_length_measures_what_findall_lists() {
    let report = run("length(_, 7).  n(N) :- findall(X, member(X, [a, b]), L), length(L, N).  query(n(_)).");
    assert_eq!(report.queries[0].atom, "n(7)");
}

#[test]
fn what_cannot_be_honoured_is_refused_on_its_line() {
    for (text, cause) in [
        ("a(P) :- T is tensor([1, 2, 3, 4]), split([1, 1], T, P). query(a(_)).", "2 rows in all"),
        ("a(B) :- atom_to_term('f(X)', _, B). query(a(_)).", "cannot name the variables"),
        ("a. examples all { a. } train { on = all. validate = all. best = label_precision. }", "for each label"),
        ("a.\rb.\rc :- ).\r", ":3:"),
    ] {
        let error = try_run(text, &Options::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
