//! Each program under `tests/programs` and `tests/rejected` has a snapshot of its name.

use crate::lgc;
use std::path::Path;

fn snapshot_each(folder: &str, status: i32) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let programs: Vec<String> = files.filter(|file| file.ends_with(".lgc")).collect();
    assert_eq!(
        programs.len(),
        folder.join("snapshots").read_dir().map_or(programs.len(), Iterator::count),
        "a snapshot has no program, or the reverse"
    );
    for file in programs {
        let output = lgc(&folder, &["run", &file, "--max-depth", "100000"]);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{file}: {text}");
        insta::with_settings!({ snapshot_path => folder.join("snapshots"), prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(file.trim_end_matches(".lgc"), text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"));
        });
    }
}

#[test]
fn programs_give_their_answers() {
    snapshot_each("programs", 0);
}

#[test]
fn rejected_programs_give_their_diagnostics() {
    snapshot_each("rejected", 1);
}

/// Times go, and figures keep one decimal, since the last ones depend on the processor.
fn steady(word: &str) -> String {
    match word.split_once('.').filter(|(whole, _)| whole.ends_with(|c: char| c.is_ascii_digit())) {
        Some((whole, rest)) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("{whole}.{}{}", &rest[..1], rest.trim_start_matches(|c: char| c.is_ascii_digit()))
        }
        _ => word.to_string(),
    }
}

#[test]
fn each_bundled_program_that_needs_no_download_has_a_snapshot() {
    let folder = tempfile::tempdir().unwrap();
    let listed = String::from_utf8(lgc(folder.path(), &["list"]).stdout).unwrap();
    let names =
        listed.lines().filter_map(|line| line.strip_prefix("* ")?.split(' ').next()).filter(|&name| name != "runs");
    for name in names {
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_lgc"))
            .args(["run", name])
            .env("LGC_DATA", folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{name}");
        let line = |line: &str| {
            let line = line
                .split_once(" in ")
                .zip(line.split_once(" s, "))
                .map_or(line.to_string(), |(before, after)| format!("{}, {}", before.0, after.1));
            line.split(' ').map(steady).collect::<Vec<_>>().join(" ")
        };
        insta::assert_snapshot!(
            name,
            String::from_utf8(output.stdout).unwrap().lines().take(60).map(line).collect::<Vec<_>>().join("\n")
        );
    }
}
