//! Word vectors as GloVe and word2vec write them in text: a word and its numbers on each line.

use super::columns::{Wanted, for_each_reader, refuse_selectors};
use super::{Extracted, floats};
use crate::diagnostic::{Result, fault};
use crate::files::lines;
use crate::term::{Store, Term};

pub const COLUMNS: [&str; 2] = ["word", "vector"];

fn number(field: &str) -> Option<f32> {
    field.parse().ok().filter(|number: &f32| number.is_finite())
}

pub fn extract(text: &str, file: &str, wanted: &[Wanted], _: &mut Store) -> Result<(usize, Vec<Extracted>)> {
    refuse_selectors(wanted, "a file of vectors has two columns, a word and its vector")?;
    let mut lines = lines(text).filter(|line| !line.1.trim().is_empty()).peekable();
    // word2vec starts with the number of words and their width.
    let counts =
        |line: &str| line.split_ascii_whitespace().map(|field| field.parse().ok()).collect::<Option<Vec<usize>>>();
    let header = lines
        .next_if(|line| counts(line.1).is_some_and(|own| own.len() == 2 && own[1] > 1))
        .and_then(|line| counts(line.1));
    let first = lines.peek().map_or(0, |line| line.1.split_ascii_whitespace().skip(1).filter_map(number).count());
    let (width, mut words, mut numbers) = (header.as_ref().map_or(first, |own| own[1]), Vec::new(), Vec::new());
    for (at, line) in lines {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        // A few of GloVe's words have spaces in them.
        let (word, own) = fields.split_at(fields.len().saturating_sub(width).max(1));
        numbers.extend(own.iter().map_while(|field| number(field)));
        words.push(Term::named(&word.join(" ")));
        if width == 0
            || numbers.len() != words.len() * width
            || word[1..].last().is_some_and(|last| number(last).is_some())
        {
            let count = fields[1..].iter().rev().map_while(|field| number(field)).count();
            let message = format!(
                "{file}, line {at}: `{}` ends in {count} numbers, but the vectors have {}",
                fields[0],
                width.max(1)
            );
            return Err(fault(
                message,
                "each line is a word and the same number of finite numbers, with spaces between",
            ));
        }
    }
    if let Some(own) = header.filter(|own| own[0] != words.len()) {
        return Err(fault(
            format!("{file} says that it has {} words, but has {}", own[0], words.len()),
            "copy it again, or remove its first line",
        ));
    }
    let mut vectors = for_each_reader(wanted, numbers);
    let column = |own: &Wanted| match own.columns[..] {
        [0] => Extracted::Terms(words.clone()),
        _ => floats(vec![width.max(1)], vectors.next().unwrap_or_default()),
    };
    Ok((words.len(), wanted.iter().map(column).collect()))
}
