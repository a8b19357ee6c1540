//! What boosted trees and CRMs share: modes, targets, written models and saved ones.

use crate::{Dice, assert_near, options, run, try_run};
use lgc::{Options, Outcome, Program, Report, Source};

/// Seeded facts, with rules of both kinds: those that can be listed, and those that need their inputs.
fn world(seed: u64, people: usize) -> String {
    let (mut dice, mut text) = (Dice(seed), String::from(":- dynamic knows/2, smokes/1, owns/3, age/2.\n"));
    for person in 0..people {
        for _ in 0..dice.below(4) {
            text += &format!("knows(p{person}, p{}).\n", dice.below(people));
        }
        for _ in 0..dice.below(3) {
            text += &format!(
                "owns(p{person}, {}, {}).\n",
                ["cat", "'Old car'", "f(1)", "\"text\""][dice.below(4)],
                dice.below(3)
            );
        }
        text += &if dice.below(3) == 0 { format!("smokes(p{person}).\n") } else { String::new() };
        text += &if dice.below(9) > 0 {
            format!("age(p{person}, {}.5).\n", dice.below(90) as i32 - 10)
        } else {
            String::new()
        };
    }
    text + "age(p0, '').\n" + &format!(
"person(P) :- between(0, {people}, N), atom_concat(p, N, P).
        mutual(A, B) :- knows(A, B), knows(B, A).
        lonely(P) :- \\+ knows(P, _).
        stage(P, young) :- age(P, Years), number(Years), Years < 30, !.
        stage(_, old).
        reaches(A, B) :- knows(A, B).
        reaches(A, C) :- knows(A, B), smokes(B), reaches(B, C).
        score(P, Score) :-
            aggregate_all(count, (member(Test, [(knows(P, Q), smokes(Q)), owns(P, cat, _), lonely(P), (age(P, Y), number(Y), Y > 50)]), once(Test)), Count),
            Score is Count + floor(1.5 * random(P)).\n"
    )
}

const MODES: &str = "
    :- mode([knows(+person, -person), knows(-person, +person), smokes(+person), owns(+person, #thing, -count)]).
    :- mode([age(+person, -years), mutual(+person, -person), lonely(+person), stage(+person, #stage)]).
    :- mode([reaches(+person, -person), owns(+person, cat, #count), +person = +person, +person \\= +person]).";

const TARGETS: [(&str, &str, &str); 4] = [
    ("t(+person)", "L :: t(P) :- person(P), score(P, S), L is min(1, S // 2).", "query(t(P)) :- person(P)."),
    (
        "t(+person, +person)",
        "L :: t(P, Q) :- knows(P, Q), score(Q, S), L is min(1, S // 2).",
        "query(t(P, Q)) :- knows(Q, P).",
    ),
    (
        "t(?level, +person)",
        "t(?level(L), P) :- person(P), score(P, S), L is min(2, S).",
        "query(t(_, P)) :- person(P).",
    ),
    (
        "t(+person, ?number)",
        "t(P, ?S) :- person(P), score(P, S).",
        "W :: v(P) :- t(P, S), W is 0.5 + S / 100. query(v(P)) :- person(P).",
    ),
];

#[track_caller]
fn assert_same_answers(found: &Report, expected: &Report) {
    assert_eq!(found.queries.len(), expected.queries.len());
    expected.queries.iter().for_each(|answer| assert_near(found.value(&answer.atom).unwrap(), answer.value, 2e-5));
    let (low, high) =
        expected.queries.iter().fold((1f64, 0f64), |(low, high), own| (low.min(own.value), high.max(own.value)));
    assert!(high - low > 0.005, "the model says the same of every case");
}

/// The written clauses are run by ordinary resolution, so this also checks the coverage engine against that.
#[test]
fn written_and_saved_models_predict_as_the_trained_one_does_in_a_world_they_have_not_seen() {
    let methods = [
        "boosted_trees. trees = 4. literals = 3",
        "boosted_trees. preset = classic",
        "crm. depth = 3. width = 12",
        "crm. construction = random. width = 30. damping = none",
    ];
    for (seed, (method, (head, examples, queries))) in
        (0..).zip(methods.iter().flat_map(|method| TARGETS.map(|target| (method, target))))
    {
        if method.starts_with("crm") && head.contains("number") {
            continue;
        }
        let declared = format!("{MODES} learn {head} {{ with = {method}. }}\n{queries}\n");
        let training = format!("{}{declared} examples all {{ {examples} }} train {{ on = all. }}", world(seed, 70));
        let mut program = Program::load(Source::Text(&training), &Options::default()).unwrap();
        let (report, folder) = (program.run().unwrap(), tempfile::tempdir().unwrap());
        program.save(folder.path(), false).unwrap();
        assert_same_answers(&try_run(&training, &options(|own| own.threads = Some(1))).unwrap(), &report);
        let written = |facts: &str| run(&format!("{facts}{}{queries}", report.learned[0].program));
        assert_same_answers(&written(&world(seed, 70)), &report);
        let loaded = options(|own| own.model = Some(folder.path().into()));
        assert_same_answers(
            &written(&world(seed + 100, 40)),
            &try_run(&(world(seed + 100, 40) + &declared), &loaded).unwrap(),
        );
    }
}

const SMOKERS: &str = "
    smokes(P) :- between(1, 40, P), P mod 4 =:= 0.
    person(P) :- between(1, 40, P).
    :- mode([smokes(+person), person(+person)]).";

#[test]
fn a_closed_world_shares_its_negatives_out_among_the_actions() {
    let text = |key: &str| {
        format!(
            "{SMOKERS} learn ill(+person) {{ with = boosted_trees. {key} }}
            examples sick(From, To) {{ ill(P) :- smokes(P), between(From, To, P). }}
            train {{ on = sick(1, 28). }} evaluate test {{ on = sick(29, 40). }}"
        )
    };
    let report = run(&text(""));
    let assumed = [report.trainings[0].assumed_negatives, report.evaluations[0].assumed_negatives];
    assert!(assumed[0] + assumed[1] == 30 && assumed[0] > assumed[1] && assumed[1] > 0, "{assumed:?}");
    assert_eq!((report.evaluations[0].cases, report.metric("test", "accuracy")), (3 + assumed[1], Some(1.)));
    assert_eq!(
        run(&text("").replace("examples sick(From, To) {", "examples sick(From, To) { 0 :: ill(1) :- From = 1."))
            .evaluations[0]
            .cases,
        3
    );
    assert_eq!(run(&text("closed_world = false.")).trainings[0].examples, 7);
}

#[test]
fn cross_validation_trains_afresh_for_each_run_and_leaves_the_model_alone() {
    let report = run(&format!(
        "{SMOKERS} learn ill(+person) {{ with = boosted_trees. }}
        examples cases(Flip, Fold, Part) {{
            L :: ill(P) :-
                person(P), ( P mod 3 =:= Fold -> Part = test ; Part = train ),
                ( smokes(P) -> T = 1 ; T = 0 ), ( Part == train -> L is T xor Flip ; L = T ).
        }}
        cross_validate test(Flip) {{
            over = (member(Flip, [1, 0]), between(0, 2, Fold)).
            train {{ on = cases(Flip, Fold, train). }}
            evaluate {{ on = cases(Flip, Fold, test). }}
        }}
        query(ill(4))."
    ));
    let groups: Vec<_> =
        report.evaluations[0].groups.iter().map(|own| (&*own.name, own.metrics[0].1, own.groups.len())).collect();
    assert_eq!(groups, [("test(1)", 0., 3), ("test(0)", 1., 3)]);
    assert_eq!((report.metric("test", "accuracy"), report.value("ill(4)")), (Some(0.5), Some(0.5)));
    assert!(report.warnings[0].message.contains("ill/1 is untrained"));
}

#[test]
fn queries_read_the_facts_that_they_are_given_and_are_warned_without_them() {
    let text = "
        :- dynamic smokes/1.
        world(train, smokes(P)) :- between(1, 10, P).
        world(test, smokes(P)) :- between(11, 20, P).
        :- mode(smokes(+person)).
        learn ill(+person) { with = boosted_trees. }
        examples cases { L :: ill(P) :- between(1, 20, P), L is 1 - (P - 1) // 10. }
        train { on = cases. given = world(train). }
        query(ill(1)). query(ill(11)).";
    let report = try_run(text, &options(|own| own.given = vec!["world(test)".into()])).unwrap();
    assert!(
        report.value("ill(1)").unwrap() < 0.1 && report.value("ill(11)").unwrap() > 0.9 && report.warnings.is_empty()
    );
    assert!(run(text).warnings[0].hint.contains("--given"));
}

#[test]
fn mistakes_are_named() {
    let learn = "learn ill(+person) { with = boosted_trees. }";
    let train = "examples cases { ill(4). 0 :: ill(5). } train { on = cases. }";
    for (text, expected) in [
        (format!("{learn} {train} :- mode(smoks(+person))."), "unknown predicate smoks/1"),
        (format!("{learn} {train} :- mode(ill(+person))."), "cannot have a mode"),
        (format!("{learn} {train} ill(3)."), "has clauses or facts too"),
        (format!("{learn} {train} 0.5 :: lucky(1). :- mode(lucky(+person))."), "lucky/1 is uncertain"),
        (
            format!(
                "{learn} {train} odd(P) :- P mod a =:= 1. :- mode(odd(+person)). examples more {{ L :: ill(P) :- person(P), L is P mod 2. }} train {{ on = more. }}"
            ),
            "expected a number",
        ),
        (format!("{learn} examples cases {{ ill(P) :- fail, person(P). }} train {{ on = cases. }}"), "has no examples"),
        (format!("learn ill(+Person) {{ with = crm. }} {train}"), "a type is an atom"),
        ("learn cost(+person, ?number) { with = crm. }".into(), "not numbers"),
        ("learn kind(+person, ?kind) { with = crm. } query(kind(1, _)).".into(), "classes of kind/2 are not known"),
        (format!("learn ill(+animal) {{ with = crm. }} {train}"), "no feature"),
        (
            format!("{learn} {train} examples one {{ 0 :: ill(1). }} evaluate test {{ on = one. metrics = auc_roc. }}"),
            "needs both",
        ),
    ] {
        let error = try_run(&format!("{SMOKERS} {text}"), &Options::default()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let both =
        run(&format!("{SMOKERS} {learn} examples cases {{ ill(4). 0 :: ill(4). }} train {{ on = cases. batch = 2. }}"));
    assert!(
        both.warnings[0].message.contains("ill(4) is listed as both") && both.warnings[1].message.contains("`batch`")
    );
}

#[test]
fn an_explanation_has_the_clauses_that_make_up_the_value_or_says_that_there_are_none() {
    let explained = |method: &str, goal: &str| {
        let text = format!(
            "car(P, P-1) :- between(1, 40, P), P mod 2 =:= 0.  red(P-1) :- between(1, 40, P), P mod 4 =:= 0.  name(41).
            :- mode([car(+person, -car), red(+car), name(+person)]).  learn fast(+person) {{ with = {method}. }}
            examples all {{ L :: fast(P) :- between(1, 40, P), ( red(P-1) -> L = 1 ; L = 0 ). }} train {{ on = all. }}
            late(P) :- \\+ fast(P)."
        );
        let mut program = Program::load(Source::Text(&text), &Options::default()).unwrap();
        let report = program.run().and_then(|_| program.explain(goal, 1)).unwrap();
        let Some(Outcome::Explanations(all)) = &report.outcome else { panic!("no explanation") };
        (all[0].answer.value, all[0].reasons[0].clone(), lgc::report::reasons_svg(&report).unwrap())
    };
    let (value, reason, _) = explained("boosted_trees. prior = 0", "fast(8)");
    assert_near(reason.clauses.iter().map(|clause| clause.values[0]).sum(), (value / (1. - value)).ln(), 1e-5);
    assert_eq!(reason.clauses[0].bindings, [("A".into(), "8".into()), ("B".into(), "8-1".into())]);
    let (_, reason, svg) = explained("crm", "late(8)");
    assert!(reason.clauses[0].clause.ends_with("car(A, B), red(B).") && svg.contains("% B = 8-1"), "{reason:?}");
    for (goal, expected) in [("fast(nobody)", "no fact mentions it"), ("fast(41)", "no output feature is true")] {
        let reason = explained("crm", goal).1;
        assert!(reason.summary.contains(expected) && reason.clauses.is_empty(), "{reason:?}");
    }
}

#[test]
fn the_bundled_trains_are_all_right_and_all_explained_by_the_rule() {
    let report = Program::load(Source::Path("trains".as_ref()), &Options::default()).unwrap().run().unwrap();
    assert_eq!(["accuracy", "explanatory_fidelity"].map(|name| report.metric("test", name)), [Some(1.); 2]);
}
