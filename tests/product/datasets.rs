//! `lgc data`, against a server on loopback, and the readers of JSON Lines and npz.

use crate::lgc;
use std::io::{BufRead, BufReader, Write};
use std::process::Command;

const TABLE: &str = "abc";
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Gives its address. What it sends depends on the path.
fn serve() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (status, length, body) = match request[0].split(' ').nth(1).unwrap() {
                "/good" => (200, 3, TABLE),
                "/changed" => (200, 3, "abd"),
                "/short" => (200, 99, TABLE),
                _ => (404, 0, ""),
            };
            _ = write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
        }
    });
    address
}

#[test]
fn a_download_is_whole_and_right_or_leaves_nothing() {
    let (folder, address) = (tempfile::tempdir().unwrap(), serve());
    let set = |name: &str| serde_json::json!({ "name": name, "credit": "a test", "licence": "none", "home": "", "files": [{ "path": "in/t.csv.gz", "url": format!("{address}/{name}"), "sha256": SHA256 }] });
    std::fs::write(
        folder.path().join("sets.json"),
        serde_json::json!(["good", "changed", "short", "gone"].map(set)).to_string(),
    )
    .unwrap();
    std::fs::write(
        folder.path().join("p.lgc"),
        r#"data t(X) { from = dataset(good, "in/t.csv.gz").  header = false. }  query(t(_))."#,
    )
    .unwrap();
    let said = |line: &str| {
        let output = Command::new(env!("CARGO_BIN_EXE_lgc"))
            .args(line.split(' '))
            .env_clear()
            .env("LGC_DATA", "data")
            .current_dir(folder.path())
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(said("run p.lgc").contains("run `lgc data fetch good`"));
    assert!(
        said("data fetch good --catalogue sets.json").contains("fetching")
            && !said("data fetch good --catalogue sets.json").contains("fetching")
    );
    assert!(said("run p.lgc") == "t(abc): 1\n" && said("data list --catalogue sets.json").contains("good (present)"));
    for (name, message) in [("changed", "checksum"), ("short", "cannot fetch"), ("gone", "404")] {
        assert!(
            said(&format!("data fetch {name} --catalogue sets.json")).contains(message)
                && !folder.path().join("data").join(name).exists(),
            "{name}"
        );
    }
    std::fs::write(folder.path().join("sets.json"), serde_json::json!([set("../good")]).to_string()).unwrap();
    assert!(said("data list --catalogue sets.json").contains("leaves the folder"));
}

#[test]
fn the_catalogue_has_every_set_that_a_bundled_program_needs() {
    let json =
        |arguments: &[&str]| serde_json::from_slice::<serde_json::Value>(&lgc(".".as_ref(), arguments).stdout).unwrap();
    let (programs, sets) = (json(&["list", "--json"]), json(&["data", "list", "--json"]));
    let needed: Vec<_> =
        programs["programs"].as_array().unwrap().iter().flat_map(|own| own["datasets"].as_array().unwrap()).collect();
    assert!(
        needed.len() > 20 && needed.iter().all(|&name| sets.as_array().unwrap().iter().any(|set| set["name"] == *name)),
        "{needed:?}"
    );
}

/// `block` is the start of a data block, with its opening brace.
fn read(file: &str, bytes: &[u8], block: &str, goal: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), bytes).unwrap();
    std::fs::write(folder.path().join("p.lgc"), format!("data {block} from = \"{file}\". }} query(({goal}))."))
        .unwrap();
    let output = lgc(folder.path(), &["run", "p.lgc"]);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn json_lines_are_read_by_key() {
    let lines = "\u{feff}{\"ID\": 1, \"tags\": [\"a\", true], \"at\": [1, 2], \"more\": {\"k\": null}}\r\n\r\n{\"at\": [3.5, 4], \"ID\": \"7\"}\r\n";
    let rows = |text: &str| {
        read("t.jsonl", text.as_bytes(), "t(Id, More, Tags, X) { X = columns(at).", "t(I, M, T, _X), S is sum(_X)")
    };
    assert!(
        ["t(1,[k=''],[a,true],", "t('7','','',", "tensor(7.5)"].iter().all(|own| rows(lines).contains(own)),
        "{}",
        rows(lines)
    );
    assert!(
        rows(&lines.replace("3.5, ", "")).contains("line 3, key at")
            && rows(&lines.replace("4]", "4")).contains("line 3, column")
    );
    assert!(rows(&lines.replace("tags", "tag")).contains("no column is named `Tags`"));
}

pub fn archive() -> Vec<u8> {
    use lgc::ndarray::array;
    use ndarray_npy::WriteNpyExt;
    let (mut zip, options) =
        (zip::ZipWriter::new(std::io::Cursor::new(Vec::new())), zip::write::SimpleFileOptions::default());
    zip.start_file("other.npy", options).map(|()| array![1i32, 2, 3].write_npy(&mut zip)).unwrap().unwrap();
    zip.start_file("x.npy", options).map(|()| array![[1f32, 2.], [3., 4.]].write_npy(&mut zip)).unwrap().unwrap();
    zip.start_file("y.npy", options).map(|()| array![8i64, 9].write_npy(&mut zip)).unwrap().unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn each_array_of_an_npz_file_is_a_column() {
    assert!(read("t.npz", &archive(), "t(Y, X) {", "t(9, X), 7 =:= sum(X)").ends_with(": 1\n"));
    assert!(read("t.npz", &archive(), "t(X, Other) {", "true").contains("array other has 3 rows"));
    assert!(read("t.npz", &archive()[..200], "t(X) {", "true").contains("t.npz is damaged"));
}

#[test]
fn a_misspelt_column_is_not_taken_for_the_next_one() {
    assert!(read("t.csv", b"id,x,label\n1,2,yes\n", "t(Id, Lable) {", "t(_, _)").contains("did you mean `label`?"));
    assert_eq!(read("t.csv", b"id,label\n1,yes\n", "t(Id, Lable) {", "t(_, _)"), "t(1,yes): 1\n");
}
