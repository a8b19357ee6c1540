//! Sweeps on a real Slurm and a real Grid Engine, which `scripts/with-scheduler` starts.

use std::process::Command;

#[test]
fn a_sweep_has_the_same_results_here_and_on_each_scheduler() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("it's a $folder");
    std::fs::create_dir(&folder).unwrap();
    let program = "param rate = 1.  param note = \"\".  t(0.5) :: heads(_).  data toss(N) { from = \"tosses.csv\". }
        examples all { T :: heads(N) :- toss(N), T is random(N). }
        train { on = all.  optimizer = sgd($rate). }  evaluate validation { on = all.  metrics = nll. }";
    std::fs::write(folder.join("p.lgc"), program)
        .and_then(|()| std::fs::write(folder.join("tosses.csv"), "n\n1\n2\n3\n"))
        .unwrap();
    let results = |on: &str, options: &[&str]| {
        let mut command = Command::new(if on == "local" {
            "env"
        } else {
            concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-scheduler")
        });
        command.args((on != "local").then_some(on)).args([
            "timeout",
            "200",
            env!("CARGO_BIN_EXE_lgc"),
            "sweep",
            "p.lgc",
            "--on",
            on,
            "--out",
            on,
        ]);
        command
            .args(["--grid", "rate=0.5,2,-1", "--grid", "note=$(touch x); `touch x`", "--seeds", "2", "--"])
            .args(options);
        let said = String::from_utf8(command.current_dir(&folder).output().unwrap().stderr).unwrap();
        assert!(
            said.contains("2 of the runs failed")
                && said.matches("submitting").count() == if on == "local" { 0 } else { 2 },
            "{said}"
        );
        assert!(on == "local" || folder.join(on).join("jobs/mine.log").exists() && !folder.join("x").exists());
        std::fs::read_to_string(folder.join(on).join("results.csv")).unwrap()
    };
    let local = results("local", &[]);
    assert_eq!(local.lines().count(), 7);
    assert_eq!([results("slurm", &["--output=mine.log"]), results("sge", &["-o", "mine.log"])], [local.clone(), local]);
}
