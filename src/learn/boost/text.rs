//! A forest as an ordinary program, and as diagrams.

use super::tree::{Forest, Node, Path, Tree};
use crate::coverage::{Written, variable_name};
use crate::learn::reasons::{Diagram, DiagramBox};
use crate::learn::written::{inputs, listed, main_clause, number, values};
use crate::program::LearnBlock;
use crate::syntax::quoted;
use crate::tensor::Parameters;

pub fn test(test: &[Written]) -> String {
    test.iter().map(|literal| literal.text(variable_name)).collect::<Vec<_>>().join(", ")
}

fn tree_atom(block: &LearnBlock, tree: usize, is_used: impl Fn(u32) -> bool, value: &str) -> String {
    format!(
        "{}({}, {value})",
        quoted(&format!("{}_tree_{}", block.name, tree + 1)),
        inputs(block.inputs.len(), is_used)
    )
}

/// `ending` follows a body.
pub fn leaf_clause(
    block: &LearnBlock,
    number: usize,
    tree: &Tree<Written>,
    path: &Path<Written>,
    ending: &str,
) -> String {
    let is_used = |variable| path.body.iter().flat_map(Written::variables).any(|other| other == variable);
    let head = tree_atom(block, number, is_used, &values(tree.values(path.leaf)));
    if path.body.is_empty() {
        head + "."
    } else {
        format!("{head} :- {}{ending}", Written::body(&path.body, block.inputs.len()))
    }
}

impl Forest {
    pub fn program(&self, block: &LearnBlock, classes: &[String], parameters: &Parameters) -> String {
        let (trees, width) = (0..self.trees.len(), self.prior.len());
        let value = |tree: usize, at: usize| {
            format!("Value{}{}", tree + 1, if width > 1 { format!("_{}", at + 1) } else { String::new() })
        };
        let call = |tree| tree_atom(block, tree, |_| true, &listed((0..width).map(|at| value(tree, at)).collect()));
        let sum = |at| trees.clone().fold(number(self.prior[at]), |sum, tree| format!("{sum} + {}", value(tree, at)));
        let scores: Vec<String> = (0..width).map(sum).collect();
        let mut text = main_clause(block, classes, trees.clone().map(call).collect(), &scores, parameters);
        for (number, tree) in self.trees.iter().enumerate() {
            text.push('\n');
            text.extend(tree.paths().iter().map(|path| leaf_clause(block, number, tree, path, ", !.") + "\n"));
        }
        text
    }

    pub fn diagrams(&self) -> Vec<Diagram> {
        let drawn = |node: &Node<Written>| match *node {
            Node::Split { ref test, yes, no } => {
                let lines = test.iter().map(|literal| literal.text(variable_name)).collect();
                DiagramBox { lines, below: vec![(yes, "yes"), (no, "no")] }
            }
            Node::Leaf { ref values, cases } => {
                let values = listed(values.iter().map(|value| format!("{value:+.3}")).collect());
                DiagramBox { lines: vec![values, format!("{cases} cases")], below: Vec::new() }
            }
        };
        let diagram = |(number, tree): (usize, &Tree<Written>)| Diagram {
            title: format!("tree {number}"),
            boxes: tree.0.iter().map(drawn).collect(),
        };
        (1..).zip(&self.trees).map(diagram).collect()
    }
}
