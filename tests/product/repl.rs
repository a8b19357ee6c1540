//! The prompt, on a pipe. `tests/outside` has it in a terminal.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

fn transcript(typed: &str, status: i32) -> String {
    let (folder, (mut reader, writer), mut text) =
        (tempfile::tempdir().unwrap(), std::io::pipe().unwrap(), String::new());
    let program = "param p = 0.25.\n$p :: rain.  0.5 :: sprinkler.\nwet :- rain.\nwet :- sprinkler.\n";
    std::fs::write(folder.path().join("wet.lgc"), program).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_lgc"))
        .current_dir(folder.path())
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    reader.read_to_string(&mut text).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(status), "{text}");
    format!("{typed}\n----\n{}", text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
}

#[test]
fn a_session_changes_its_program() {
    insta::assert_snapshot!(transcript(
        ":load wet.lgc\nwet.\n:observe wet\nrain.\n:forget wet\n0.1 :: hose.\nwet :-\n    hose.\n% a comment\n:remove wet :- rain.\n:ground wet\n\
         :explain wet\n:set p=0.5\n:reload\n:semantics viterbi\nwet.\n:semantics exact\n:add person(ann)\nforall(person(X), wet or not rain).\n\
         t(0.5) :: coin.\nexamples tosses {\n    0.75 :: coin.\n}\nevaluate fit { on = tosses.  metrics = nll. }\n:train\n:help\nX is 1 + 2",
        0
    ));
}

#[test]
fn mistakes_keep_the_state() {
    insta::assert_snapshot!(transcript(
        ":load wet.lgc\nwett.\nparent(a, b).\nbad :- ).\n:observe rain, \\+ wet\n:semantics fast\n:lod x\n:train now\n:remove rain\nwet.\n:quit\nrain.\n",
        1
    ));
}
