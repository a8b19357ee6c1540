//! What mining finds.

use crate::program::LONGEST_RULE;

/// The findings of a `mine` block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mined {
    /// Whether the block lists its itemsets, rather than only counts them.
    pub lists_itemsets: bool,
    /// Likewise for its rules.
    pub lists_rules: bool,
    /// Each label, as a program would write it.
    pub labels: Vec<String>,
    /// Empty if the block only counts them.
    pub rules: Vec<MinedRule>,
    /// Rules with no consequent, if the block asks for them.
    pub itemsets: Vec<MinedRule>,
    /// Counts by size, or by type and threshold.
    pub tables: Vec<Table>,
}

/// Where all of the antecedent's literals hold, one of the consequent's does.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MinedRule {
    /// Twice the label's position, plus 1 if it is negated.
    literals: [u16; LONGEST_RULE],
    /// Where the antecedent and the consequent end.
    ends: [u8; 2],
    /// Whether it says that two labels differ, which is measured by their Jaccard distance.
    pub is_difference: bool,
    /// The share of the items where the antecedent holds.
    pub support: f64,
    /// The share of those where the consequent holds too, or the validity on the training items.
    pub confidence: f64,
    /// For the rule types, the validity on the validation and on the test items.
    pub held_out: Option<[f64; 2]>,
}

/// A small table of results.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Table {
    /// One word.
    pub name: &'static str,
    /// The header.
    pub columns: &'static [&'static str],
    /// Each has a cell for each column.
    pub rows: Vec<Vec<Cell>>,
}

/// An entry of a table.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Cell {
    /// A name.
    Text(String),
    /// A whole number.
    Count(u64),
    /// A share or a degree.
    Number(f64),
}

impl Mined {
    /// The rule types list a rule once for each order of its literals. This leaves one.
    pub fn distinct_rules(&self) -> impl Iterator<Item = &MinedRule> {
        let repeats_an_implication = |rule: &MinedRule| rule.is_difference && rule.literals[0] > rule.literals[1];
        self.rules.iter().filter(move |rule| {
            rule.antecedent().is_sorted() && rule.consequent().is_sorted() && !repeats_an_implication(rule)
        })
    }
}

impl MinedRule {
    /// Each literal is a label's position, and whether it is negated.
    pub(super) fn new(sides: [&[(usize, bool)]; 2], support: f64, confidence: f64) -> MinedRule {
        let mut literals = [0; LONGEST_RULE];
        for (code, &(label, is_negated)) in literals.iter_mut().zip(sides.iter().copied().flatten()) {
            *code = 2 * label as u16 + u16::from(is_negated);
        }
        let ends = [sides[0].len() as u8, (sides[0].len() + sides[1].len()) as u8];
        MinedRule { literals, ends, is_difference: false, support, confidence, held_out: None }
    }

    fn side(&self, range: std::ops::Range<u8>) -> impl ExactSizeIterator<Item = (usize, bool)> {
        range.map(|at| self.literals[at as usize]).map(|code| (usize::from(code / 2), code % 2 == 1))
    }

    /// Each literal's position among the labels, and whether it is negated.
    pub fn antecedent(&self) -> impl ExactSizeIterator<Item = (usize, bool)> {
        self.side(0..self.ends[0])
    }

    /// Like the antecedent.
    pub fn consequent(&self) -> impl ExactSizeIterator<Item = (usize, bool)> {
        self.side(self.ends[0]..self.ends[1])
    }

    /// Such as `pANDnIMPLp`, with `p` for a label and `n` for a negated one.
    pub fn type_name(&self) -> String {
        let sign = |(_, is_negated): (usize, bool)| if is_negated { "n" } else { "p" };
        let sides = [
            self.antecedent().map(sign).collect::<Vec<_>>().join("AND"),
            self.consequent().map(sign).collect::<Vec<_>>().join("OR"),
        ];
        if self.is_difference { "pDIFFp".to_string() } else { sides.join("IMPL") }
    }
}
