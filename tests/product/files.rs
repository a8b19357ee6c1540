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
