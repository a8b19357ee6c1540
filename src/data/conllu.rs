//! CoNLL-U, as Universal Dependencies defines it. Each word of the basic tree is a row.

use super::Extracted;
use super::columns::{Reading, Wanted};
use crate::diagnostic::{Result, fault};
use crate::files::lines;
use crate::term::{Store, Term};
use hashbrown::HashMap;

/// Where a word stands, and then the format's own ten fields.
pub const COLUMNS: [&str; 13] = [
    "document", "sentence", "position", "id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps",
    "misc",
];
const OWN: usize = 3;

/// What is wrong with the heads of a sentence's words, which count from 1.
fn flaw(heads: &[usize]) -> Option<&'static str> {
    let (mut reached, mut path) = (vec![0; heads.len() + 1], 0);
    match heads.iter().filter(|&&head| head == 0).count() {
        0 => return Some("has no root"),
        1 if heads.iter().any(|&head| head > heads.len()) => return Some("has a head that is not one of its words"),
        1 => {}
        _ => return Some("has several roots"),
    }
    let is_on_cycle = |mut word: usize| {
        path += 1;
        while word > 0 && reached[word] == 0 {
            (reached[word], word) = (path, heads[word - 1]);
        }
        word > 0 && reached[word] == path
    };
    (1..=heads.len()).any(is_on_cycle).then_some("has a cycle of heads")
}

/// `Name=Value|...` as a list, in which `Name = Value` is a term.
fn items(field: &str, store: &mut Store) -> Term {
    let item = |item: &str| {
        item.split_once('=')
            .map_or_else(|| Term::named(item), |(name, value)| store.build("=", &[name, value].map(Term::named)))
    };
    let items: Vec<Term> = field.split('|').filter(|_| field != "_").map(item).collect();
    store.list(&items)
}

/// A sentence without `sent_id` is known by its number in the file, and one outside any `newdoc` is its own document.
pub fn extract(text: &str, file: &str, wanted: &[Wanted], store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
    if wanted.iter().any(|own| !matches!(own.reading, Reading::Value | Reading::Text)) {
        return Err(fault("CoNLL-U has no ranges of columns", "name each argument after one, or use `column(Name)`"));
    }
    let (mut columns, mut known) = (vec![Vec::new(); wanted.len()], HashMap::<(&str, bool), Term>::new());
    let (mut document, mut sentence, mut heads, mut rows) = (None, None, Vec::new(), 0);
    let (mut documents, mut sentences, mut position, mut first_line) = (0, 1, 1, 1);
    for (number, line) in lines(text).chain([(0, "")]) {
        let wrong =
            |line: usize, problem: &str, hint: &str| Err(fault(format!("{file}, line {line}: {problem}"), hint));
        if line.trim().is_empty() || line.starts_with('#') {
            if !heads.is_empty() {
                if let Some(flaw) = flaw(&heads) {
                    return wrong(
                        first_line,
                        &format!("this sentence {flaw}"),
                        "one word has the head 0, and all others lead to it",
                    );
                }
                (heads, sentence, sentences, position) = (Vec::new(), None, sentences + 1, position + 1);
            }
            let (key, value) = line
                .trim_start_matches('#')
                .split_once('=')
                .map_or((line.trim_start_matches('#'), None), |own| (own.0, Some(own.1)));
            match (key.trim(), value.map(|value| Term::named(value.trim()))) {
                ("newdoc" | "newdoc id", name) => {
                    (document, documents, position) = (name.or(Some(Term::index(documents + 1))), documents + 1, 1)
                }
                ("sent_id", name) => sentence = name,
                _ => {}
            }
            continue;
        }
        let fields: smallvec::SmallVec<[&str; 10]> = line.trim_end_matches(' ').split('\t').collect();
        if fields.len() != COLUMNS.len() - OWN {
            return wrong(
                number,
                &format!("there are {} fields", fields.len()),
                "a word has ten, with tabs between them",
            );
        }
        // A multiword token and an empty node are not part of the basic tree.
        if fields[0].contains(['-', '.']) {
            continue;
        }
        if fields[0].parse() != Ok(heads.len() + 1) {
            return wrong(
                number,
                &format!("the ID is `{}`", fields[0]),
                "words count from 1, and a blank line ends each sentence",
            );
        }
        let Ok(head) = fields[6].parse() else {
            return wrong(number, "this word has no head, so its sentence has no root", "parse the text first");
        };
        first_line = if heads.is_empty() { number } else { first_line };
        heads.push(head);
        rows += 1;
        let sentence = sentence.unwrap_or(Term::index(sentences));
        for (column, own) in columns.iter_mut().zip(wanted) {
            column.push(match (COLUMNS[own.columns[0]], own.columns[0].saturating_sub(OWN)) {
                ("document", _) => document.unwrap_or(sentence),
                ("sentence", _) => sentence,
                ("position", _) => Term::index(if document.is_some() { position } else { 1 }),
                ("id", _) => Term::index(heads.len()),
                ("head", _) => Term::index(head),
                (name, at) => {
                    let is_list = matches!(name, "feats" | "deps" | "misc") && own.reading == Reading::Value;
                    *known
                        .entry((fields[at], is_list))
                        .or_insert_with(|| if is_list { items(fields[at], store) } else { Term::named(fields[at]) })
                }
            });
        }
    }
    Ok((rows, columns.into_iter().map(Extracted::Terms).collect()))
}
