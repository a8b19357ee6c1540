//! ProbLog's public tests, and the kinds of fault that users of other engines have reported.

use lgc::{Error, Options, Outcome, Program, Report, Source, Task};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each case's file and what is expected of it.
fn cases(list: &str) -> Vec<(PathBuf, Value)> {
    let path = Path::new(&std::env::var_os("LGC_PROBLOG").expect("set LGC_PROBLOG")).join(list);
    let cases: BTreeMap<String, Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert!(cases.len() > 10);
    cases.into_iter().map(|(file, expected)| (path.with_file_name(file), expected)).collect()
}

fn run(path: &Path, task: Task) -> Result<Report, Error> {
    let mut options = Options::default();
    options.task = task;
    Program::load(Source::Path(path), &options)?.run()
}

/// An atom without what the two programs write differently: spaces, brackets, quotes, and the names of variables.
fn bare(atom: &str) -> String {
    let words = atom.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let unnamed = words.map(|word| match word.starts_with(|c: char| c == '_' || c.is_uppercase()) {
        true => word.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'),
        false => word,
    });
    unnamed.collect::<String>().replace([' ', '(', ')', '\''], "")
}

/// What lgc's message says for each of ProbLog's exceptions.
const EXCEPTIONS: [(&str, &str); 7] = [
    ("UnknownClause", "unknown predicate"),
    ("InconsistentEvidenceError", "the evidence is impossible"),
    ("NonGroundQuery", "is not ground"),
    ("NonGroundProbabilisticClause", "is unbound"),
    ("NegativeCycle", "a cycle passes through negation"),
    ("IndirectCallCycleError", "a cycle passes through findall"),
    ("CallModeError", "gives a list"),
];

#[test]
fn marginals_and_errors_match() {
    for (path, expected) in [cases("conformance/expected.json"), cases("faults/expected.json")].concat() {
        let outcome = run(&path, Task::Probability);
        if let Some(error) = expected["error"].as_str() {
            let cause = EXCEPTIONS.iter().find(|exception| exception.0 == error).map_or(error, |exception| exception.1);
            assert!(outcome.unwrap_err().problems[0].message.contains(cause), "{}", path.display());
            continue;
        }
        let mut differences: BTreeMap<String, f64> =
            outcome.unwrap().queries.iter().map(|answer| (bare(&answer.atom), answer.value)).collect();
        for (atom, value) in expected["results"].as_object().unwrap() {
            *differences.entry(bare(atom)).or_default() -= value.as_f64().unwrap();
        }
        assert!(differences.values().all(|difference| difference.abs() < 1e-7), "{}: {differences:?}", path.display());
    }
}

#[test]
fn likeliest_worlds_match() {
    for (path, expected) in cases("conformance/expected_mpe.json") {
        let report = run(&path, Task::LikeliestWorld).unwrap();
        let Some(Outcome::Assignment { probability, .. }) = report.outcome else { panic!("no assignment") };
        assert!((probability - expected["probability"].as_f64().unwrap()).abs() < 1e-9, "{}", path.display());
        for literal in expected["assignment"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|_| expected["unique"] == true)
            .flat_map(Value::as_str)
        {
            assert_eq!(
                report.value(literal.trim_start_matches("\\+")),
                Some(f64::from(!literal.starts_with("\\+"))),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
fn best_scores_match() {
    for (path, expected) in cases("conformance/expected_dt.json") {
        let Some(Outcome::Strategy { score, decisions }) = run(&path, Task::Decide).unwrap().outcome else {
            panic!("no strategy")
        };
        assert!((score - expected["score"].as_f64().unwrap()).abs() < 1e-7, "{}", path.display());
        assert!(
            decisions.iter().map(|decision| &decision.0).eq(expected["decisions"].as_object().unwrap().keys()),
            "{}",
            path.display()
        );
    }
}

/// The weights in a program's text, in ascending order.
fn weights(program: &str) -> Vec<f64> {
    let code = program.lines().flat_map(|line| line.split('%').next());
    let before = code.flat_map(|line| line.split("::").take(line.matches("::").count()));
    let mut weights: Vec<f64> =
        before.flat_map(|text| text.trim_end().rsplit([' ', ';']).next()?.parse().ok()).collect();
    weights.sort_by(f64::total_cmp);
    weights
}

/// ProbLog reads "the other heads are false" as "this head is true" even where the body may fail, and passes over a
/// lone false head. In these cases that takes it away from the maximum, so lgc must fit the examples better.
const NOT_THE_MAXIMUM: [&str; 3] = ["ADtest_10_1.pl", "ADtest_4_1.pl", "ADtest_8_3.pl"];

/// ProbLog's own `log_likelihood` leaves out the facts that are observed directly, and is 0 for a coin that shows both
/// sides. So its learnt model is compared, and scored here on the same examples.
#[test]
fn learnt_models_match() {
    let learnt = |path: &Path, examples: &Path| match run(path, Task::Learn(examples.into())).unwrap().outcome {
        Some(Outcome::Learnt { program, log_likelihood, .. }) => (weights(&program), log_likelihood),
        _ => panic!("nothing learnt"),
    };
    for (path, expected) in cases("conformance/expected_lfi.json") {
        let (examples, theirs) = (path.with_extension("ev"), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(
            &theirs,
            expected["model"].as_array().unwrap().iter().flat_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        )
        .unwrap();
        let (ours, theirs) = (learnt(&path, &examples), learnt(theirs.path(), &examples));
        if NOT_THE_MAXIMUM.iter().any(|name| path.ends_with(name)) {
            assert!(ours.1 > theirs.1 + 1e-3, "{}: {ours:?}, {theirs:?}", path.display());
            continue;
        }
        let is_same = ours.0.len() == theirs.0.len() && ours.0.iter().zip(&theirs.0).all(|(a, b)| (a - b).abs() < 1e-3);
        assert!(is_same && (ours.1 - theirs.1).abs() < 1e-3, "{}: {ours:?}, {theirs:?}", path.display());
    }
}
