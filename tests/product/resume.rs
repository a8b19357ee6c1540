//! Checkpoints, kills, and the files of `--out`.

use crate::{Dice, lgc};
use lgc::{Checkpoints, Event, Program, Source};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// A network, trees and a CRM, over several blocks, with everything that training keeps.
const PROGRAM: &str = "
    param epochs = 3.
    even(N) :- between(1, 60, N), N mod 2 =:= 0.  small(N) :- between(1, 20, N).
    :- mode([even(+n), small(+n)]).
    learn good(+n) { with = boosted_trees.  trees = 4. }  learn fine(+n) { with = crm. }
    network n = [embedding(4), dropout(0.2), batch_norm, linear(1)].  nn(n, [N]) :: p(N).  t(0.5) :: luck.
    both(N) :- p(N), good(N) ; luck.
    examples e(Goal, A, B) { T :: Atom :- between(A, B, N), Atom =.. [Goal, N], T is 0.9 - 0.8 * (N mod 2) * random(N). }
    train {
        on = e(both, 1, 40).  epochs = $epochs.  batch = 16.  optimizer = adam(one_cycle(0.1)).  validate = e(both, 30, 50).
        calibrate { on = e(p, 1, 9).  every = steps(2). }  evaluate { on = e(both, 41, 60).  metrics = nll.  every = steps(2). }
    }
    evaluate between { on = e(both, 41, 60).  metrics = nll. }
    train { on = [e(p, 1, 40), e(fine, 1, 40)].  resume = true.  epochs = 2.  optimizer = sgd(0.1, 0.9). }
    cross_validate folds { over = member(K, [9, 12]).  train { on = e(good, 1, K). }  evaluate { on = e(good, 20, 30).  metrics = nll. } }
    query(both(3)).  query(fine(4)).";

#[test]
fn a_run_that_is_interrupted_at_every_step_ends_as_an_unbroken_one() {
    let (folder, mut interruptions) = (tempfile::tempdir().unwrap(), 0);
    let json = |report: &lgc::Report| {
        let mut bytes = Vec::new();
        lgc::report::write_json(report, &mut bytes).map(|()| String::from_utf8(bytes).unwrap()).unwrap()
    };
    let resumed = loop {
        let checkpoints = Checkpoints::new(folder.path().into(), Duration::ZERO);
        let options = crate::options(|own| own.checkpoints = Some(checkpoints.clone()));
        match Program::load(Source::Text(PROGRAM), &options)
            .unwrap()
            .run_observed(|event| _ = matches!(event, Event::Step(_)) && checkpoints.interrupt())
        {
            Ok(report) => break report,
            Err(error) => assert!(error.to_string().contains("interrupted") && interruptions < 99, "{error}"),
        }
        interruptions += 1;
    };
    assert!(interruptions >= 20);
    assert_eq!(json(&resumed), json(&crate::run(PROGRAM)));
}

fn same_results(folder: &Path, a: &str, b: &str) -> bool {
    ["model.safetensors", "results.json"].iter().all(|file| {
        std::fs::read(folder.join(a).join(file)).unwrap() == std::fs::read(folder.join(b).join(file)).unwrap()
    })
}

#[test]
fn fifty_kills_lose_nothing() {
    let (folder, mut dice, mut kills) = (tempfile::tempdir().unwrap(), Dice(5), 0);
    let (folder, run) = (folder.path(), ["run", "p.lgc", "--set=epochs=60", "--out"]);
    std::fs::write(folder.join("p.lgc"), PROGRAM).unwrap();
    assert!(["whole", "broken"].iter().all(|out| lgc(folder, &[&run[..], &[out]].concat()).status.success()));
    let start = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lgc"));
        command
            .args(run)
            .args(["broken", "--overwrite", "--resume", "--checkpoint=0"])
            .current_dir(folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    while kills < 50 {
        let mut child = start();
        std::thread::sleep(Duration::from_millis(dice.below(150) as u64));
        child.kill().unwrap();
        kills += usize::from(child.wait().unwrap().code().inspect(|&code| assert_eq!(code, 0)).is_none());
        assert!(lgc(folder, &["query", "p.lgc", "both(3)", "--model", "broken"]).status.success());
    }
    assert!(
        start().wait().unwrap().success()
            && same_results(folder, "whole", "broken")
            && !folder.join("broken/unfinished").exists()
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_a_changed_run_or_a_damaged_model_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, run) = (folder.path(), ["run", "p.lgc", "--set=epochs=100000", "--out", "out", "--checkpoint=0.01"]);
    std::fs::write(folder.join("p.lgc"), PROGRAM).unwrap();
    let child =
        Command::new(env!("CARGO_BIN_EXE_lgc")).args(run).current_dir(folder).stderr(Stdio::piped()).spawn().unwrap();
    while !folder.join("out/unfinished/1.checkpoint").exists() {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert!(String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap().contains("go on with --resume"));
    let said = |arguments: &[&str]| String::from_utf8(lgc(folder, arguments).stderr).unwrap();
    assert!(
        said(&run).contains("holds an unfinished run")
            && said(&[&run[..], &["--resume", "--seed=1"]].concat()).contains("is of another seed")
    );
    let (query, path) =
        (["query", "p.lgc", "p(3)", "--model", "out/unfinished"], folder.join("out/unfinished/model.safetensors"));
    std::fs::write(folder.join("p.lgc"), format!("{PROGRAM} even(62).  more(N) :- p(N).")).unwrap();
    assert_eq!(said(&query), "");
    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(path, bytes).unwrap();
    assert!(said(&query).contains("model.safetensors is damaged"));
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_last_good_model() {
    let folder = tempfile::tempdir().unwrap();
    let run = |limit: &str, seed: &str| {
        let line = format!(
            "trap '' XFSZ; ulimit -f {limit}; exec \"$0\" run digit_addition --set epochs=1 --seed {seed} --out out --overwrite"
        );
        let output = Command::new("sh")
            .args(["-c", &line, env!("CARGO_BIN_EXE_lgc")])
            .current_dir(folder.path())
            .output()
            .unwrap();
        (String::from_utf8(output.stderr).unwrap(), std::fs::read(folder.path().join("out/model.safetensors")).unwrap())
    };
    let (before, after) = (run("unlimited", "0"), run("4", "1"));
    assert!(after.0.contains("cannot write") && before.1 == after.1, "{}", after.0);
}

#[test]
fn atoms_stay_text_in_the_page_and_in_csv() {
    let folder = tempfile::tempdir().unwrap();
    let text = "0.6 :: c(a, '=1+1'); 0.4 :: c(a, '<script>').  examples e { c(a, ?'<script>'). }  evaluate '@<b>' { on = e. }  query(c(_, _)).";
    std::fs::write(folder.path().join("p.lgc"), text).unwrap();
    assert!(lgc(folder.path(), &["run", "p.lgc", "--out", "out"]).status.success());
    let file = |name: &str| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    assert!(
        file("report.html").contains("&#60;script&#62;")
            && !file("report.html").contains("<script")
            && !file("report.html").contains("<b>")
    );
    assert!(
        file("metrics.csv").ends_with("\n'@<b>,,accuracy,0\n")
            && file("%40%3Cb%3E.predictions.csv").contains(",'=1+1',")
    );
    std::fs::write(folder.path().join("p.lgc"), "a. query(a).").unwrap();
    assert!(
        lgc(folder.path(), &["run", "p.lgc", "--out", "out", "--overwrite"]).status.success()
            && !folder.path().join("out/metrics.csv").exists()
    );
}
