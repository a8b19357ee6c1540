//! Mined rules as CSV, and as a theory.

use super::files::csv;
use crate::{Cell, Mined, MinedRule};
use std::fmt::Write;
use std::io;

/// A rule in the words of a formula, where `atom` writes a label.
fn formula(rule: &MinedRule, mined: &Mined, atom: impl Fn(&str) -> String) -> String {
    let literal = |(label, is_negated): (usize, bool)| {
        format!("{}{}", if is_negated { "not " } else { "" }, atom(&mined.labels[label]))
    };
    let sides = [
        rule.antecedent().map(literal).collect::<Vec<_>>().join(" and "),
        rule.consequent().map(literal).collect::<Vec<_>>().join(" or "),
    ];
    sides[..1 + usize::from(rule.consequent().len() > 0)].join(" implies ")
}

fn theory(mined: &Mined, name: &str) -> String {
    let word: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    let word = if word.starts_with(|c: char| c.is_ascii_lowercase()) { &word } else { "mined" };
    let mut text = format!(
        "% Mined rules, each weighted by its confidence. `call(Items, X)` must give the items, and `call(Has, X, Label)` the\n\
         % degree to which one has a label, as in `train {{ on = {word}_theory(movie, genre). }}`.\n\n\
         theory {word}_theory(Items, Has) {{\n"
    );
    for rule in mined.distinct_rules() {
        let formula = formula(rule, mined, |label| format!("call(Has, X, {label})"));
        _ = writeln!(text, "    {:.6} :: forall(call(Items, X), {formula}).", rule.confidence);
    }
    text + "}\n"
}

/// Each file's ending and bytes.
pub fn files(mined: &Mined, name: &str) -> io::Result<Vec<(String, Vec<u8>)>> {
    let (mut files, text) = (Vec::new(), |rule: &MinedRule| Cell::Text(formula(rule, mined, str::to_string)));
    for table in &mined.tables {
        files.push((format!("{}.csv", table.name), csv(table.columns, table.rows.iter().cloned())?));
    }
    if mined.lists_itemsets {
        let rows = mined.itemsets.iter().map(|set| vec![text(set), Cell::Number(set.support)]);
        files.push(("itemsets.csv".to_string(), csv(&["itemset", "support"], rows)?));
    }
    if mined.lists_rules {
        let columns = ["rule", "type", "support", "confidence", "validation", "test"];
        let row = |rule: &MinedRule| -> Vec<Cell> {
            let figures = [rule.support, rule.confidence].into_iter().chain(rule.held_out.into_iter().flatten());
            [text(rule), Cell::Text(rule.type_name())].into_iter().chain(figures.map(Cell::Number)).collect()
        };
        files.push((
            "rules.csv".to_string(),
            csv(&columns[..mined.rules.first().map_or(4, |first| row(first).len())], mined.rules.iter().map(row))?,
        ));
        files.push(("theory.lgc".to_string(), theory(mined, name).into_bytes()));
    }
    Ok(files)
}
