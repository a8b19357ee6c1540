//! Reading files as people save them.

use lgc::{Options, Program, Source};
use std::io::Write;

/// The answers to a goal, or the error, for a program beside some files.
fn read(files: &[(&str, &[u8])], program: &str, goal: &str) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    files
        .iter()
        .chain([&("main.lgc", program.as_bytes())])
        .for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let report = Program::load(Source::Path(&folder.path().join("main.lgc")), &Options::default())
        .and_then(|program| program.query(goal));
    report
        .map(|report| report.queries.into_iter().map(|answer| answer.atom).collect())
        .map_err(|error| error.to_string())
}

fn ratings(bytes: &[u8]) -> Result<Vec<String>, String> {
    read(&[("ratings.csv", bytes)], r#"data rating(User, Stars) { from = "ratings.csv". }"#, "rating(_, _)")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    const CLEAN: &str = "user,stars\nann,4.5\nBob Lee,3\n";
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN,
        "\u{feff}USER;Stars\r\nann;4,5\r\nBob Lee;3\r\n",
        "stars\tuser\r4.5\tann\r3\tBob Lee",
        "Ratings of May,\n\n\"user\", \"stars\"\n\n ann , 4.5\n,\n\"Bob Lee\",3\n\n",
        "sep=;\nuser;stars;\nann;4.5;\nBob Lee;3;\n",
        ",user,stars\n0,ann,4.5\n1,Bob Lee,3\n",
        "name|score\nann|4.5\nBob Lee|3\n",
        "ann,4.5\nBob Lee,3\n",
    ];
    for bytes in texts.map(|text| text.as_bytes().to_vec()).into_iter().chain([utf16, gzip(CLEAN.as_bytes())]) {
        assert_eq!(
            ratings(&bytes),
            Ok(vec!["rating(ann,4.5)".into(), "rating('Bob Lee',3)".into()]),
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_doubtful_or_damaged_table_is_refused_with_the_cause() {
    let whole = gzip(b"user,stars\nann,4\n");
    let cases: [(&[u8], &str); 10] = [
        (b"user;stars\nann;4,5\nbob;1.200\n", "the point in `1.200` may mark thousands"),
        (b"user,stars\nann,4\nbob,5\nTotal,9\n", "line 4, column 1 (user): this row holds the totals"),
        (b"ann,good\nbob,bad\n", "may be a header or data"),
        (b"user;stars\nann;1,234\n", "line 2, column 2 (stars): the comma in `1,234` may mark decimals or thousands"),
        (b"user,stars\nann,12%\n", "formatted number"),
        (b"user,stars\r\nann,4\r\n\r\nbob", "line 4: this row ends at column 1"),
        (b"user,stars\nann,\"4\nbob,5\n", "quote is never closed"),
        (b"user,stars\nren\xe9,4\n", "line 2: this is not UTF-8"),
        (b"", "is empty"),
        (&whole[..whole.len() - 9], "truncated"),
    ];
    for (bytes, cause) in cases {
        let error = ratings(bytes).unwrap_err();
        assert!(error.contains(cause) && error.contains("ratings.csv") && error.contains("main.lgc:1:"), "{error}");
    }
}

#[test]
fn selectors_and_path_variables_pick_their_parts() {
    let program = r#"
        data movie(Split, I, Code, Point, Genres) {
            from = "movies_{Split}.csv".  header = false.
            I = row.  Code = text(1).  Point = columns([3, 2..2]).  Genres = list(4..last).
        }
        found(Split, I, Code, Genres) :- movie(Split, I, Code, Point, Genres), sum(Point) =:= 3."#;
    let files: [(&str, &[u8]); 2] =
        [("movies_test.csv", b"007,1,2,spy,action\n8,0,0\n"), ("movies_train.csv", b"9,5,5,a\n10,1.5,1.5,\n")];
    assert_eq!(
        read(&files, program, "found(_, _, _, _)").unwrap(),
        ["found(test,0,'007',[spy,action])", "found(train,1,'10',[])"]
    );
}

fn npy(descriptor: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{descriptor}', 'fortran_order': {}, 'shape': {shape}, }}\n",
        if is_fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn arrays_stand_side_by_side_and_byte_images_are_scaled() {
    let images = [&[0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2][..], &[0, 255, 255, 255]].concat();
    let by_column: Vec<u8> = [1f64, 3., 2., 4.].iter().flat_map(|value| value.to_be_bytes()).collect();
    let (points, labels) = (npy(">f8", true, "(2, 2)", &by_column), npy("<i2", false, "(2,)", &[7, 0, 255, 255]));
    let program = r#"
        data item(Image, Point, Label) { from = ["images-idx3-ubyte", "points.NPY", "labels"]. }
        found(Label, Light, Second) :-
            item(Image, Point, Label), between(0, 9, Light), abs(sum(Image) - Light) < 0.001, between(0, 9, Second), row(Point, 1) =:= Second."#;
    let with = |images: &[u8], labels: &[u8]| {
        read(&[("images-idx3-ubyte", images), ("points.NPY", &points), ("labels", labels)], program, "found(_, _, _)")
    };
    assert_eq!(with(&images, &labels).unwrap(), ["found(7,0,2)", "found(-1,2,4)"]);
    for end in 0..images.len() {
        assert!(with(&images[..end], &labels).unwrap_err().contains("images-idx3-ubyte is truncated"));
    }
    assert!(with(&images, &labels[..labels.len() - 1]).unwrap_err().contains("labels is truncated"));
    let hollow = npy("<i2", false, "(0, 999999, 999999)", &[]);
    assert!(with(&images, &hollow).unwrap_err().contains("labels has the shape [0, 999999, 999999]"));
    assert!(with(&images, &npy("<i2", false, "(1,)", &[7, 0])).unwrap_err().contains("labels has 1 rows"));
}
