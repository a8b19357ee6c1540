//! `lgc sweep` on this machine. `tests/outside` has it on Slurm and Grid Engine.

use crate::lgc;
use lgc::report::{Study, StudyRun};
use std::path::Path;
use std::process::{Command, Stdio};

const PROGRAM: &str = r#"
    param rate = 1.  param epochs = 5.  param note = "".
    t(0.5) :: heads(_).
    examples tosses(Key) { T :: heads(N) :- between(1, 40, N), T is floor(random(Key-N) + 0.8). }
    train { on = tosses(train).  epochs = $epochs.  optimizer = sgd($rate). }
    evaluate validation { on = tosses(validation).  metrics = [nll, accuracy]. }"#;

fn sweep(folder: &Path, line: &str) -> (Option<i32>, String) {
    let output = lgc(folder, &[&["sweep", "p.lgc", "--out", "out"], &line.split(' ').collect::<Vec<_>>()[..]].concat());
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn started() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.lgc"), PROGRAM).unwrap();
    folder
}

fn rows(folder: &Path) -> Vec<Vec<String>> {
    let mut reader = csv::Reader::from_path(folder.join("out/results.csv")).unwrap();
    reader.records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

#[test]
fn each_run_is_the_command_with_those_values_and_a_failure_stops_nothing() {
    let folder = started();
    let (folder, grid) = (folder.path(), "--grid rate=0.01,max(1,0),-1 --grid note=$(touch${IFS}x),=1+1 --seeds 2");
    let (status, said) = sweep(folder, grid);
    assert!(
        status == Some(1) && said.contains("4 of the runs failed") && said.contains("rate=max(1,0) note="),
        "{said}"
    );
    let (all, alone) = (rows(folder), lgc(folder, &["run", "p.lgc", "--set=rate=1", "--seed=1", "--json"]).stdout);
    assert_eq!((all.len(), &all[7][..3]), (12, &["max(1,0)", "'=1+1", "1"].map(String::from)[..]));
    assert!(
        String::from_utf8(alone).unwrap().contains(&format!("\"nll\":{}", all[7][3]))
            && all[8][5].contains("must be 0 or more")
    );
    assert!(
        sweep(folder, grid).1.contains("0 of 12 runs")
            && sweep(folder, &format!("{grid} --retry-failed")).1.contains("4 of 12 runs")
    );
    assert!(
        sweep(folder, "--grid note==1+1 --grid rate=0.01,2 --seeds 3").1.contains("4 of 6 runs")
            && !folder.join("x").exists()
    );
    assert!(
        sweep(folder, "--grid rat=1").1.contains("no param `rat`")
            && sweep(folder, "--set epochs=2").1.contains("another --set")
    );
    std::fs::write(folder.join("p.lgc"), PROGRAM.replace("0.8", "0.7")).unwrap();
    assert_eq!(sweep(folder, grid).0, Some(2));
}

#[test]
fn runs_on_changed_data_are_not_mixed_in() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write(
        "p.lgc",
        "param file = 'a.csv'.  data row(Name) { from = $file. }  0.5 :: pick(X) :- row(X).  query(pick(_)).",
    );
    write("a.csv", "name\nann\n");
    write("b.csv", "name\nbob\n");
    let run = |seeds| sweep(folder.path(), &format!("--grid file='a.csv','b.csv' --seeds {seeds}"));
    assert_eq!([run(1).0, run(2).0], [Some(0); 2]);
    write("a.csv", "name\ncat\n");
    assert!(run(3).1.contains("the data have changed") && rows(folder.path()).len() == 4);
    write("a.csv", "name\nann\n");
    assert_eq!((run(3).0, rows(folder.path()).len()), (Some(0), 6));
}

#[test]
fn a_sample_is_part_of_a_larger_one_and_a_vast_grid_is_refused() {
    let (folder, values) = (started(), (1..=200).map(|own| own.to_string()).collect::<Vec<_>>().join(","));
    let grid = format!("--grid rate={values} --grid epochs={values} --grid note={values}");
    assert!(sweep(folder.path(), &grid).1.contains("more than 1000000 runs"));
    assert!(
        sweep(folder.path(), &format!("{grid} --sample 3")).1.contains("3 of 3")
            && sweep(folder.path(), &format!("{grid} --sample 5")).1.contains("2 of 5")
    );
}

#[test]
fn a_sweep_that_is_killed_half_way_loses_and_repeats_nothing() {
    let ([broken, whole], line) = ([started(), started()], "--grid epochs=200,300 --seeds 12 --jobs 2");
    let done = || {
        let paths = broken.path().join("out/runs").read_dir().into_iter().flatten().map(|own| own.unwrap().path());
        paths
            .filter(|path| path.extension().is_some_and(|own| own == "json"))
            .map(|path| (path.metadata().unwrap().modified().unwrap(), path))
            .collect::<Vec<_>>()
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_lgc"));
    let mut child = command
        .args(["sweep", "p.lgc", "--out", "out"])
        .args(line.split(' '))
        .current_dir(broken.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while done().len() < 12 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let before = done();
    assert_eq!([&broken, &whole].map(|own| sweep(own.path(), line).0), [Some(0); 2]);
    assert!(
        before.iter().all(|own| done().contains(own))
            && done().len() == 24
            && rows(broken.path()) == rows(whole.path())
    );
}

#[test]
fn the_choice_follows_the_percentiles_of_validation_data_alone() {
    let run = |at: u64| StudyRun {
        settings: vec![("n".into(), (at / 2).to_string())],
        seed: at % 2,
        metrics: [
            ("dev.nll", at / 2 + at % 2 * 2),
            ("dev.accuracy", if at < 2 { 0 } else { 200 - at / 2 }),
            ("test.accuracy", at),
        ]
        .map(|(name, own)| (name.to_string(), Some(own as f64)))
        .into(),
        ..StudyRun::default()
    };
    let runs: Vec<StudyRun> = (0..202).map(run).collect();
    let study = Study::new(&runs, Some("dev"));
    // Of 101 configurations, the percentiles are the second, third, fourth and sixth best.
    let summary = String::from_utf8(study.files().unwrap().remove(1).1).unwrap();
    let scores: Vec<&str> = summary.lines().skip(1).take(7).map(|line| line.split(',').nth(2).unwrap()).collect();
    assert!(scores == ["4", "7", "5", "3", "2", "1", "0"] && summary.contains("\n0,2,4,1,1.414"), "{summary}");
    let chosen: Vec<String> = study
        .describe()
        .lines()
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(|line| line.split_whitespace().next().unwrap().to_string())
        .collect();
    assert_eq!(chosen, ["1", "0"]);
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_device_that_the_build_lacks_is_refused() {
    let output = lgc(".".as_ref(), &["run", "digit_addition", "--device", "cuda"]);
    assert!(output.status.code() == Some(2) && String::from_utf8(output.stderr).unwrap().contains("--features cuda"));
}
