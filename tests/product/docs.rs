//! Runs the code blocks of the README and of `docs/`.
//!
//! A `lgc` block is saved as `example.lgc` and run. A block with a file's name after its kind is saved under that
//! name. In a `sh` block, the lines that start with `lgc` are run, unless they say `# needs`.
//! `=> TEXT` in a comment must be in the output.

use std::path::Path;
use std::process::Command;

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn shell(folder: &Path, line: &str) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_lgc")).parent().unwrap().to_path_buf();
    let path =
        std::env::join_paths([binaries].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())))
            .unwrap();
    let output = Command::new("sh").args(["-c", line]).env("PATH", path).current_dir(folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.success(),
        "`{line}` failed in\n{}\n{text}",
        std::fs::read_to_string(folder.join("example.lgc")).unwrap_or_default()
    );
    squeezed(&text)
}

/// Types the entries of a `repl` block at the prompt, and looks for its other lines in the output, in order.
fn run_transcript(folder: &Path, body: &str) {
    let typed = |line: &'_ str| line.strip_prefix("?- ").or(line.strip_prefix("|  ")).map(|entry| format!("{entry}\n"));
    std::fs::write(folder.join("typed"), body.lines().filter_map(typed).collect::<String>()).unwrap();
    let output = shell(folder, "lgc < typed");
    body.lines().filter(|line| typed(line).is_none()).map(squeezed).fold(&output[..], |rest, line| {
        rest.split_once(line.trim_end_matches("...")).unwrap_or_else(|| panic!("`{line}` is not in `{output}`")).1
    });
}

/// Gives the number of commands that it ran.
fn run_page(page: &Path) -> usize {
    let (text, folder, mut commands) = (std::fs::read_to_string(page).unwrap(), tempfile::tempdir().unwrap(), 0);
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        let (kind, file) = info
            .split_once(' ')
            .map_or((info, (info == "lgc").then_some("example.lgc")), |(kind, file)| (kind, Some(file)));
        if let Some(path) = file.map(|file| folder.path().join(file)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{body}\n")).unwrap();
        }
        if kind == "repl" {
            run_transcript(folder.path(), body);
            continue;
        }
        assert!(file.is_some() || kind == "sh", "{}: nothing runs a `{info}` block", page.display());
        let mut output = String::new();
        for line in (info == "lgc").then_some("lgc run example.lgc").into_iter().chain(body.lines()) {
            if line.starts_with("lgc ") && !line.contains("# needs ") {
                (output, commands) = (shell(folder.path(), line), commands + 1);
            }
            if let Some((_, expected)) = line.split_once("% => ").or(line.split_once("# => ")) {
                assert!(output.contains(&squeezed(expected)), "{}: `{expected}` is not in `{output}`", page.display());
            }
        }
    }
    commands
}

#[test]
fn every_code_block_runs() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(pages.chain([root.join("README.md")]).map(|page| run_page(&page)).sum::<usize>() > 10);
}
