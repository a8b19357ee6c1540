//! `lgc check`, `lgc fmt`, and what is shipped for shells and editors.

use crate::lgc;
use lgc::{Options, Program, Source};

fn warnings(text: &str) -> Vec<String> {
    Program::check(Source::Text(text), &Options::default()).unwrap().iter().map(|own| own.message.clone()).collect()
}

#[test]
fn each_trap_has_a_warning_and_its_mended_form_has_none() {
    let learning = "network a = linear(1).  network b = linear(1).  nn(a, [X]) :: p(X).  nn(b, [X]) :: q(X).  r(X) :- p(X), q(X).
        examples e(A, B) { GOAL(N) :- between(A, B, N). }  train { on = e(1, 5). }  evaluate fit { on = e(1, 5). }  evaluate test { on = e(FROM, 9). }";
    let [unreached, overlapping, sound] =
        [("p", "6"), ("r", "4"), ("r", "6")].map(|(goal, from)| learning.replace("GOAL", goal).replace("FROM", from));
    for (trap, message, mended) in [
        ("q(1). p(Item) :- q(Item), q(Iten).", "`Iten` appears only once", "q(1). p(Item) :- q(Item), q(_Other)."),
        (
            "path(a). route(X) :- path(X). paht(b). query(route(_)).",
            "nothing uses paht/1",
            "path(a). route(X) :- path(X). query(route(_)).",
        ),
        ("edge(a, b). edge(a). query(edge(_, _)).", "nothing uses edge/1", "edge(a, b). query(edge(_, _))."),
        (
            "m(a). s(X) :- X \\= b, m(X).",
            "this negation runs before `X` is bound",
            "m(a). s(X) :- X \\= b, m(X). t(X) :- m(X), s(X).",
        ),
        (
            &format!("{sound} calibrate {{ on = e(5, 6). }}"),
            "1 of these 2 examples are also trained on",
            &format!("{sound} calibrate {{ on = e(10, 11). }}"),
        ),
        ("0.3 :: e(a). 0.4 :: e(b). 0.3 :: e(a).", "e(a) has a probability already", "0.3 :: e(a). 0.4 :: e(b)."),
        (
            "0.3 :: c(red). 0.7 :: c(blue).",
            "these 2 probabilities add up to 1, but the facts are independent",
            "0.3 :: c(red); 0.7 :: c(blue). 0.5 :: h(c1). 0.5 :: h(c2).",
        ),
        (
            "m(a). w(b). s(X) :- \\+ w(X), m(X).",
            "this negation runs before `X` is bound",
            "m(a). w(b). s(X) :- m(X), \\+ w(X). t(X, L) :- \\+ member(X, L), m(X).",
        ),
        (&unreached, "no example reaches the network b", &sound),
        (&overlapping, "2 of these 6 examples are also trained on", &sound),
    ] {
        assert_eq!((warnings(trap), warnings(mended)), (vec![message.to_string()], Vec::new()), "{trap}");
    }
    assert!(Program::check(Source::Text("a. evidence(b)."), &Options::default()).is_err());
}

#[test]
fn the_bundled_programs_fall_into_no_trap() {
    let folder = tempfile::tempdir().unwrap();
    let options = crate::options(|own| own.datasets = Some(folder.path().into()));
    let all =
        lgc::bundled_programs().flat_map(|(name, _)| Program::check(Source::Path(name.as_ref()), &options).unwrap());
    let found: Vec<String> =
        all.filter(|own| !own.hint.contains("lgc data fetch")).map(|own| own.to_string()).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn formatting_tidies_and_keeps_comments() {
    let untidy = "\n  p(X,Y):-q(X) ,\n r(Y , - 1,-1,'a ,b') .   % why\n\n\n\n/* a\n   b */ 0.5::a.\ntrain {\non=e .\n\t\tcalibrate {\n% c\non = f. }\n   }\n:-(x,y).";
    let tidy = "p(X, Y) :- q(X),\n    r(Y, - 1, -1, 'a ,b').   % why\n\n/* a\n   b */ 0.5 :: a.\ntrain {\n    on=e.\n    calibrate {\n        % c\n        on = f. }\n}\n:-(x, y).\n";
    assert_eq!(lgc::format("p", untidy).unwrap(), tidy);
    assert_eq!(lgc::format("p", "a:-\r\nb. \r\n").unwrap(), "a :-\r\n    b.\r\n");
    assert!(lgc::format("p", "a :- (b.").is_err());
}

#[test]
fn formatting_is_idempotent_and_keeps_the_meaning() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for path in ["programs", "stdlib", "tests/programs"]
        .iter()
        .flat_map(|own| root.join(own).read_dir().unwrap())
        .map(|own| own.unwrap().path())
        .filter(|own| own.is_file())
    {
        let text = std::fs::read_to_string(&path).unwrap();
        let tidy = lgc::format("p", &text).unwrap();
        assert_eq!(lgc::format("p", &tidy).unwrap(), tidy);
        assert!(text.split_whitespace().collect::<String>() == tidy.split_whitespace().collect::<String>());
        if let Some(Ok(before)) =
            path.starts_with(root.join("tests")).then(|| crate::try_run(&text, &Options::default()))
        {
            let after = crate::run(&tidy);
            assert_eq!((before.queries, before.output), (after.queries, after.output));
        }
    }
}

#[test]
fn fmt_changes_files_in_place_unless_it_only_checks() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("naïve 程序.lgc"));
    std::fs::write(&path, "\u{feff}größe(é):-true.\r\nquery(größe(_)).").unwrap();
    let status = |arguments: &[&str]| lgc(folder, &[arguments, &["naïve 程序.lgc"]].concat()).status.code().unwrap();
    assert_eq!([&["run"][..], &["fmt", "--check"], &["fmt"], &["fmt", "--check"]].map(status), [0, 1, 0, 0]);
    assert_eq!(std::fs::read_to_string(path).unwrap(), "größe(é) :- true.\r\nquery(größe(_)).\r\n");
}

#[test]
fn completions_name_the_commands_and_the_grammar_names_the_blocks() {
    assert!(String::from_utf8(lgc(".".as_ref(), &["completions", "bash"]).stdout).unwrap().contains("--resume"));
    let grammar: serde_json::Value = serde_json::from_str(include_str!("../../editors/lgc.tmLanguage.json")).unwrap();
    let hint = crate::try_run("zzzzzz a { }", &Options::default()).unwrap_err().problems.remove(0).hint;
    assert!(
        hint.trim_start_matches("choose from: ")
            .split(", ")
            .all(|block| grammar["patterns"].to_string().contains(block)),
        "{hint}"
    );
}
