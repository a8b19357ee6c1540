//! The command line, through the real binary.

use crate::lgc;
use serde_json::Value;
use std::path::Path;

#[track_caller]
fn json(folder: &Path, arguments: &[&str]) -> Value {
    let output = lgc(folder, &[arguments, &["--json"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(folder: &Path, arguments: &[&str], status: i32, cause: &str) {
    let output = lgc(folder, arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && message.contains(cause),
        "{arguments:?}: {}, {message}",
        output.status
    );
}

#[test]
fn the_first_command_learns_from_an_empty_folder_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    assert!(json(folder.path(), &["run", "digit_addition"])["metrics"]["test"]["accuracy"].as_f64().unwrap() >= 0.9);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn every_bundled_program_is_listed_shown_and_free_of_faults() {
    let folder = tempfile::tempdir().unwrap();
    let listed = json(folder.path(), &["list"]);
    assert!(listed["programs"].as_array().unwrap().len() >= 2);
    for name in listed["programs"].as_array().unwrap().iter().map(|program| program["name"].as_str().unwrap()) {
        std::fs::write(folder.path().join("copy.lgc"), lgc(folder.path(), &["show", name]).stdout).unwrap();
        assert_eq!(json(folder.path(), &["check", "copy.lgc", name])["errors"], Value::Array(Vec::new()));
    }
}

const TRAINED: &str = include_str!("../models/trained.lgc");

#[test]
fn a_saved_model_gives_the_same_predictions_in_a_new_process() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    std::fs::write(folder.join("trained.lgc"), TRAINED).unwrap();
    let trained = json(folder, &["run", "trained.lgc", "--out", "model", "--seed", "3", "--set", "width=5"]);
    let loaded = json(folder, &["run", "trained.lgc", "--model", "model"]);
    assert_eq!((&trained["metrics"], &trained["queries"]), (&loaded["metrics"], &loaded["queries"]));
    assert_eq!(
        json(folder, &["query", "trained.lgc", "likes(ann)", "--model", "model"])["queries"][0],
        trained["queries"][0]
    );
    assert_ne!(
        json(folder, &["run", "trained.lgc", "--model", "model", "--keep-training"])["queries"],
        trained["queries"]
    );
    assert!(
        json(folder, &["query", "trained.lgc", "likes(ann)"])["warnings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("untrained")
    );
    assert!(
        std::fs::read_to_string(folder.join("model/model.txt")).unwrap().starts_with("lgc model, format version 1")
    );

    assert_refused(folder, &["run", "trained.lgc", "--model", "model", "--set", "width=6"], 1, "the loaded model's");
    assert_refused(folder, &["run", "digit_addition", "--model", "model"], 1, "which the program lacks");
    let (path, before) =
        (folder.join("model/model.safetensors"), std::fs::read(folder.join("model/model.safetensors")).unwrap());
    assert_refused(folder, &["run", "trained.lgc", "--out", "model"], 2, "--overwrite");
    assert_eq!(std::fs::read(&path).unwrap(), before);
    std::fs::write(&path, &before[..before.len() - 1]).unwrap();
    assert_refused(folder, &["run", "trained.lgc", "--model", "model"], 1, "damaged");
    json(folder, &["run", "trained.lgc", "--out", "model", "--overwrite", "--seed", "3", "--set", "width=5"]);
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_model_of_each_format_version_still_opens() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models");
    for (program, model) in [("trained.lgc", "version-1"), ("learned.lgc", "version-1-learned")] {
        let saved: Value =
            serde_json::from_slice(&std::fs::read(folder.join(model).join("results.json")).unwrap()).unwrap();
        let loaded = json(&folder, &["run", program, "--model", model]);
        assert_eq!(loaded["queries"].as_array().unwrap().len(), 4);
        for (now, then) in loaded["queries"].as_array().unwrap().iter().zip(saved["queries"].as_array().unwrap()) {
            crate::assert_near(now["value"].as_f64().unwrap(), then["value"].as_f64().unwrap(), 1e-5);
        }
    }
}

#[test]
fn wrong_calls_exit_with_2_and_faults_with_1() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    std::fs::write(folder.join("zero.pl"), "a :- fail. query(a).").unwrap();
    assert_eq!(
        json(folder, &["run", "zero.pl"])["queries"],
        serde_json::json!([{ "atom": "a", "value": 0.0, "log_value": null }])
    );
    assert_refused(folder, &["run", "digit_addition", "--set", "epoch=1"], 2, "did you mean `epochs`?");
    assert_refused(folder, &["run", "zero.pl", "--semantics", "vitrebi"], 2, "did you mean `viterbi`?");
    assert_refused(folder, &["run", "zero.pl", "--device", "cuda"], 2, "cpu");
    assert_refused(folder, &["run", "zero.pl", "--samples", "3"], 2, "--task sample");
    assert_refused(folder, &["run", "digit_adition"], 1, "did you mean `digit_addition`?");
    assert_refused(folder, &["query", "zero.pl", "b"], 1, "unknown predicate b/0");
}
