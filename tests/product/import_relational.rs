//! `lgc import boostsrl` and `lgc import aleph`.

use crate::run;
use lgc::import::{BoostSrl, aleph, boostsrl};
use std::path::Path;

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("it's 100% \"odd\" {A}").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    folder
}

fn asked(folder: &Path, target: &str) -> BoostSrl {
    let mut options = BoostSrl::default();
    (options.train, options.test, options.targets) = (folder.join("d"), Some(folder.join("d")), vec![target.into()]);
    options
}

const BACKGROUND: &str = "\u{feff}/* Settings. */ useStdLogicVariables: true.\r
setParam: nodeSize=1;\r\nsetParam: minLCTrees=5;\r\nisa: Cat isa Pet.\r
mode: isHappy(+Person). mode: pets(+Person, #Count). % two on a line\r
mode: unheard(+Person).\r
precompute1:\r\npets(x, n) :- Owns(x, some), all(y, Owns(x, y) ^ tame(y), list), n is length(list), x \\== Nobody. // counts\r
tame(Cat). tame(\"3_legs\")";

#[test]
fn boostsrls_quirks_are_read_and_what_is_left_out_is_named() {
    let folder = folder(&[
        ("d/d_bk.txt", "import: \"../all_bk.txt\""),
        ("all_bk.txt", BACKGROUND),
        (
            "d/d_facts.txt",
            "Owns(A1, Cat). Owns(A1, 3_legs). Owns(A2, Cat). Owns(A2, 3_legs).\nOwns(A3, Cat). Owns(A3, '3_legs').
            Owns(B1, Cat). Owns(B1, Wolf). Owns(B2, Cat). Owns(B2, Wolf). Owns(B3, -1.5). isHappy(B1)",
        ),
        ("d/D_POS.TXT", "isHappy(A1).\nisHappy(A2). other(B1).\n\nisHappy(A3)."),
        ("d/d_neg.txt", "isHappy(B1). isHappy(B2). isHappy(B3). isHappy(B3)."),
        ("advice.txt", "!isHappy\n\nisHappy\nwhen.txt\n"),
        (
            "when.txt",
            "wild(X) :- Owns(X, 'Wolf').\n-1.0 isHappy(A) :- pets(A, 2).\n2.0 isHappy(A) :- wild(A) & pets(A, 1).\n-4.0 isHappy(A) :- !.",
        ),
    ]);
    let mut options = asked(folder.path(), "ishappy");
    options.advice = Some(folder.path().join("advice.txt"));
    let imported = boostsrl(&options).unwrap();
    let named = ["minLCTrees", "isa:", "unheard", "the facts of isHappy/1"];
    assert!(
        imported.left_out.iter().zip(named).all(|(line, name)| line.contains(name) && imported.program.contains(line)),
        "{imported:?}"
    );
    let report = run(&imported.program);
    assert_eq!((report.trainings[0].examples, report.trainings[0].advice[0].touched), (7, 2));
    assert_eq!(report.metric("test", "accuracy"), Some(1.));
    assert!(report.learned[0].program.contains("pets(A, 2)"));
}

#[test]
fn classes_numbers_and_several_targets_are_imported_and_faults_name_their_line() {
    let each = |fact: &dyn Fn(usize) -> String| (0..12).map(fact).collect::<String>();
    let positives = each(&|at| {
        format!("kind({at}, k{}). regressionExample(cost({at}), {}). odd({}).\n", at % 2, at % 2 * 10, at | 1)
    });
    let modes = "kind(+id, +kind!1). cost(+id). odd(+id). tag(+id, #tag).";
    let folder = folder(&[
        ("d/d_bk.txt", modes),
        ("d/d_pos.txt", &positives),
        ("d/d_facts.txt", &each(&|at| format!("tag({at}, t{}).\n", at % 2))),
    ]);
    let report = |targets: &[&str]| {
        let mut options = asked(folder.path(), "");
        options.targets = targets.iter().map(ToString::to_string).collect();
        run(&boostsrl(&options).unwrap().program)
    };
    assert!(report(&["cost"]).metric("test", "mse").unwrap() < 0.01);
    let both = report(&["kind", "odd"]);
    assert_eq!(
        (both.learned.len(), both.evaluations[0].groups.len(), both.metric("test", "accuracy")),
        (2, 2, Some(1.))
    );
    let refusal = |target| boostsrl(&asked(folder.path(), target)).unwrap_err().to_string();
    assert!(refusal("kinds").contains("did you mean `kind`?"));
    std::fs::write(folder.path().join("d/d_neg.txt"), "odd(2).\nodd(4 5).").unwrap();
    assert!(refusal("odd").contains("d_neg.txt, line 2"));
}

#[test]
fn alephs_files_become_a_crm_with_their_own_test_set() {
    let each = |range: std::ops::Range<usize>, fact: &dyn Fn(usize) -> String| range.map(fact).collect::<String>();
    let folder = folder(&[
        ("task.b", ":- modeh(1, big(+box)).\n:- modeb(*, weight(+box, -kg)).\n:- modeb(1, over(+kg, #kg)).\n:- modeb(1, hint(+box)).
            :- determination(big/1, weight/2).\n:- determination(big/1, over/2).\n:- set(i, 2).\n:- [facts].\nover(X, Y) :- X > Y.\nhint('A b')."),
        ("facts.pl", &each(0..60, &|at| format!("weight(b{at}, {}).\n", at % 6))),
        ("task.f", &each(0..20, &|at| format!("big(b{}).\n", at / 2 * 6 + 4 + at % 2))),
        ("task.n", &each(0..8, &|at| format!("big(b{}). big(b{}).\n", at * 6 + 3, at * 6))),
        ("my_test.n", "big(b57). big(b55)."),
    ]);
    let imported = aleph(&["task.b", "my_test.n"].map(|name| folder.path().join(name))).unwrap();
    assert_eq!(imported.left_out.len(), 2, "{imported:?}");
    let report = run(&imported.program);
    assert_eq!(
        (report.trainings[0].examples, report.evaluations[0].cases, report.metric("test", "accuracy")),
        (36, 2, Some(1.))
    );
    assert!(report.learned[0].program.contains("over(B, 3)"));
}

#[test]
fn a_background_may_define_what_the_library_of_splits_does() {
    let boxes =
        |sign: &str, from: usize| (from..from + 20).map(|at| format!("{sign}(big({at})).\n")).collect::<String>();
    let rules = ":- modeh(1, big(+box)).\n:- modeb(1, heavy(+box)).\nheavy(B) :- B >= 20.\nsplit(_, _, _, _, _) :- fail.\nshuffled(a, b, c).\n";
    let folder = folder(&[("task.b", &[rules, &boxes("pos", 20), &boxes("neg", 0)].concat())]);
    let report = run(&aleph(&[folder.path().join("task.b")]).unwrap().program);
    assert_eq!((report.trainings[0].examples, report.evaluations[0].cases), (28, 12));
}
