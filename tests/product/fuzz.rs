//! Seeded mutations of sound inputs must give a result or an error, and never a panic. `LGC_FUZZ` sets the rounds.

use crate::Dice;
use lgc::{Entry, Options, Program, Source};
use ndarray_npy::WriteNpyExt;
use std::time::Duration;

const PIECES: [&str; 28] = [
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ".",
    ". ",
    ",",
    ";",
    "'",
    "\"",
    "\\",
    "0'",
    "/*",
    "%",
    "\n",
    "\r",
    "\t",
    " ",
    "::",
    ":-",
    "$",
    "é",
    "-1",
    "0",
    "99999999999999999999",
    "1e999",
];

fn mutated(sound: &[u8], dice: &mut Dice) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..=dice.below(3) {
        let at = dice.below(bytes.len() + 1);
        let (end, from) = (bytes.len().min(at + dice.below(6)), dice.below(sound.len()));
        let new = match dice.below(6) {
            0 => vec![dice.below(256) as u8; end - at],
            1 => sound[from..sound.len().min(from + dice.below(30))].to_vec(),
            2 => Vec::new(),
            _ => PIECES[dice.below(PIECES.len())].into(),
        };
        bytes.splice(at..if dice.below(30) == 0 { bytes.len() } else { end }, new);
    }
    bytes
}

/// Gives the share of the inputs that `attempt` accepted.
fn fuzz(sound: &[u8], usual: usize, attempt: impl Fn(&[u8]) -> bool) -> f64 {
    let rounds = usual * std::env::var("LGC_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let mut dice = Dice(sound.len() as u64);
    let accepts = |_: &usize| {
        let bytes = mutated(sound, &mut dice);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| attempt(&bytes)))
            .unwrap_or_else(|_| panic!("on {}", bytes.escape_ascii()))
    };
    assert!(attempt(sound), "{}", sound.escape_ascii());
    (0..rounds).filter(accepts).count() as f64 / rounds as f64
}

#[test]
fn programs() {
    let folder = tempfile::tempdir().unwrap();
    let options = crate::options(|own| {
        (own.datasets, own.limits.time, own.limits.memory) =
            (Some(folder.path().into()), Duration::from_millis(200), 99 << 20)
    });
    let accepted = lgc::bundled_programs().map(|(_, text)| {
        fuzz(text.as_bytes(), 8, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let (is_sound, _) = (Program::check(Source::Text(&text), &options).is_ok(), Entry::of(&text));
            if let Ok(tidy) = lgc::format("p", &text) {
                assert_eq!(lgc::format("p", &tidy).unwrap(), tidy);
                assert!(!is_sound || Program::outline(Source::Text(&tidy), &options).is_ok());
            }
            is_sound
        })
    });
    assert!(accepted.sum::<f64>() > 1.);
}

#[test]
fn readers() {
    let (folder, mut npy, mut png) = (tempfile::tempdir().unwrap(), Vec::new(), std::io::Cursor::new(Vec::new()));
    lgc::ndarray::array![[1f32, 2.], [3., 4.]].write_npy(&mut npy).unwrap();
    image::RgbImage::new(3, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let samples: [(&str, &str, &[u8]); 11] = [
        ("t.csv", "t(Name, X, Tags) { X = columns(2..3). Tags = list(4..last).", b"Title\n\nname;a;b;tag\n\"x;y\";1,5;2;u\r\nz;-3;4e2;v\n"),
        ("t.tsv", "t(A, Ones) { Ones = ones(2..3).", b"a\tb\tc\n1.5\t1\t0\n2\tyes\t\n"),
        ("t.jsonl", "t(A, X) { X = columns(x).", b"{\"a\": {\"k\": [1, null]}, \"x\": [[1], [2]]}\n{\"x\": [3, 4.5]}\n"),
        ("t.conllu", "t(Sentence, Id, Feats, Head) {", b"# newdoc\n# sent_id = 1\n1-2\ta\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\t_\t_\tA=b|C\t0\tr\t_\t_\n2\tb\t_\t_\t_\t_\t1\tr\t_\t_\n"),
        ("t.vec", "t(Word, Vector) {", b"2 3\nthe 1 2 3\nof 4 5 6e1\n"),
        ("t.pl", "t(Fact) {", b":- dynamic a/1.\na(X, [1, 'b c'|X]). b :- c. d(-1.5).\n"),
        ("t.txt", "t(Fact) { format = boostsrl.", b"// c\nparent(Ann, \"B b\"). age(Ann, 3.5)\n"),
        ("t.idx", "t(X) {", &[0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 1, 2, 3, 4]),
        ("t.npy", "t(X) {", &npy),
        ("t.npz", "t(X, Y) {", &crate::datasets::archive()),
        ("t.png", "t(Pixels) {", png.get_ref()),
    ];
    for (file, block, sound) in samples {
        let (path, options) = (folder.path().join(file), crate::options(|own: &mut Options| own.threads = Some(1)));
        let text = format!("data {block} from = {:?}. }}", path.to_str().unwrap());
        let accepted = fuzz(sound, 60, |bytes| {
            std::fs::write(&path, bytes).is_ok() && Program::load(Source::Text(&text), &options).is_ok()
        });
        assert!(accepted < 1., "{file}");
    }
}
