//! `lgc import`.

use crate::{lgc, run};
use std::path::Path;

const CONFIG: &str = "[ltn-default]\n# fields\nlayers = 1  \ntnorm = luk\naggregator = hmean\noptimizer = rmsprop\nclauses_aggregator = hmean
    \n[toy]\nconcepts_file = data/concepts.txt\nfeatures_folder = data/\nrules_file = data/rules.txt\nnum_dimensions = 2\n";

fn write_files(folder: &Path, config: &str, rules: &str) {
    let row = |at: usize| {
        format!("{},{},{}\n", (at % 2) as f64 + 0.01 * at as f64, 0.02 * at as f64, ["Sci-Fi,Film", "it's,"][at % 2])
    };
    let rows: String = (0..20).map(row).collect();
    std::fs::create_dir_all(folder.join("data")).unwrap();
    let files = [("toy.cfg", config), ("concepts.txt", "Sci-Fi\r\nFilm\r\nit's"), ("rules.txt", rules)];
    for (name, text) in
        files.into_iter().chain(["training.csv", "validation.csv", "test.csv"].map(|name| (name, &*rows)))
    {
        std::fs::write(folder.join("data").join(name), text).unwrap();
    }
}

fn import(config: &str, rules: &str) -> (tempfile::TempDir, Result<String, String>) {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), config, rules);
    let output = lgc(folder.path(), &["import", "ltn", "data/toy.cfg", "toy"]);
    let [program, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (folder, if output.status.success() { Ok(program) } else { Err(error) })
}

#[test]
fn both_spellings_of_an_ltn_configuration_give_a_program_that_learns() {
    let older = CONFIG.replace("\nlayers", "\nltn_layers").replace("\ntnorm", "\nltn_tnorm")
        + "max_iter = 300\ntraining_percentage = 0.5";
    let reports = [older, format!("{CONFIG}epochs = [100, 300]")].map(|config| {
        let (_folder, program) = import(&config, "Sci-Fi IMPLIES Film\n\nFilm DIFFERENT it's");
        run(&program.unwrap())
    });
    assert_eq!((reports[0].trainings[0].axioms, reports[0].metric("test", "one_error")), (6 + 2, Some(0.)));
    // Stopping to evaluate changes nothing.
    assert_eq!(reports[0].trainings[0].losses[100..], reports[1].trainings[1].losses);
    assert!(reports[1].metric("validation_100", "coverage").is_some());
}

#[test]
fn what_an_ltn_configuration_gets_wrong_is_named() {
    for (more, rules, message) in [
        ("", "", "`epochs` is missing"),
        ("epochs = 1\ntype = cubiod", "", "did you mean `cuboid`"),
        ("epochs = 1\nsmooth_facter = 1", "", "did you mean `smooth_factor`"),
        ("epochs = 1", "Film IMPLIES SciFi", "line 1: `SciFi` is not a concept"),
        ("epochs = 1", "\nFilm", "line 2: `Film` is not a rule"),
    ] {
        let error = import(&format!("{CONFIG}{more}"), rules).1.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
