//! The report in a real browser, which is Chromium.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

#[test]
fn the_report_has_its_figures_and_its_atoms_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let program = "has('<script>document.title=1</script>').  has(b).  thing(c).  :- mode(has(+thing)).
        learn good(+thing) { with = boosted_trees. }  examples e { good(X) :- has(X).  0 :: good(c). }
        train { on = e. }  evaluate '<img src=x>' { on = e.  metrics = ece. }  query(good(X)) :- has(X).";
    std::fs::write(folder.path().join("p.lgc"), program).unwrap();
    let run = Command::new(env!("CARGO_BIN_EXE_lgc"))
        .args(["run", "p.lgc", "--out", "."])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(run.status.success());
    let mut browser = Command::new("chromium");
    // Chromium refuses to start as root with its sandbox.
    browser.args((folder.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    browser.args([
        "--headless",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    browser
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(folder.path().join("report.html"));
    let page = String::from_utf8(browser.output().unwrap().stdout).unwrap();
    assert!(page.contains("<title>p.lgc</title>") && !page.contains("<script") && !page.contains("<img"), "{page}");
    for part in [
        "&lt;script&gt;document",
        "<h2>&lt;img src=x&gt;</h2>",
        "<polyline",
        "ECE",
        "<h2>Why good(b)</h2>",
        "tree 10</text>",
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}
