//! A forest as an ordinary program, and as diagrams.

use super::tree::{Forest, Node, Path, Tree};
use crate::coverage::{Written, variable_name};
use crate::learn::reasons::{Diagram, DiagramBox, atom_text, quoted};
use crate::program::{LearnBlock, Prediction};

fn number(value: f64) -> String {
    crate::term::Number::Float(value).to_string()
}

/// One number, or a list of them.
pub fn values(values: &[f64]) -> String {
    listed(values.iter().copied().map(number).collect())
}

fn listed(mut items: Vec<String>) -> String {
    if items.len() == 1 { items.remove(0) } else { format!("[{}]", items.join(", ")) }
}

pub fn test(test: &[Written]) -> String {
    test.iter().map(|literal| literal.text(variable_name)).collect::<Vec<_>>().join(", ")
}

fn tree_atom(block: &LearnBlock, tree: usize, input: impl Fn(u32) -> String, value: &str) -> String {
    let inputs: Vec<String> = (0..block.inputs.len() as u32).map(input).collect();
    format!("{}({}, {value})", quoted(&format!("{}_tree_{}", block.name, tree + 1)), inputs.join(", "))
}

/// `ending` follows a body.
pub fn leaf_clause(block: &LearnBlock, number: usize, tree: &Tree<Written>, path: &Path<Written>, ending: &str) -> String {
    let is_used = |variable| path.body.iter().flat_map(Written::variables).any(|other| other == variable);
    let input = |variable| if is_used(variable) { variable_name(variable) } else { "_".to_string() };
    let head = tree_atom(block, number, input, &values(tree.values(path.leaf)));
    if path.body.is_empty() { head + "." } else { format!("{head} :- {}{ending}", Written::body(&path.body, block.inputs.len())) }
}

impl Forest {
    pub fn program(&self, block: &LearnBlock, classes: &[String]) -> String {
        let (trees, width) = (0..self.trees.len(), self.prior.len());
        let value = |tree: usize, at: usize| format!("Value{}{}", tree + 1, if width > 1 { format!("_{}", at + 1) } else { String::new() });
        let call = |tree| tree_atom(block, tree, variable_name, &listed((0..width).map(|at| value(tree, at)).collect()));
        let sum = |at| trees.clone().fold(number(self.prior[at]), |sum, tree| format!("{sum} + {}", value(tree, at)));
        let atom = |label: Option<&str>| atom_text(block, (0..block.inputs.len() as u32).map(variable_name), label);
        let mut goals: Vec<String> = trees.clone().map(call).collect();
        let head = match block.prediction {
            Prediction::Truth => {
                goals.extend([format!("Score is {}", sum(0)), "Probability is 1 / (1 + exp(-Score))".into()]);
                format!("Probability :: {}", atom(None))
            }
            Prediction::Number(_) => {
                goals.push(format!("Score is {}", sum(0)));
                atom(Some("Score"))
            }
            Prediction::Class(_) => {
                goals.extend((0..width).map(|at| format!("Odds{} is exp({})", at + 1, sum(at))));
                goals.push(format!("Total is {}", (1..=width).map(|at| format!("Odds{at}")).collect::<Vec<_>>().join(" + ")));
                goals.extend((1..=width).map(|at| format!("Share{at} is Odds{at} / Total")));
                let heads = (1..).zip(classes).map(|(at, class)| format!("Share{at} :: {}", atom(Some(class))));
                heads.collect::<Vec<_>>().join(";\n")
            }
        };
        let mut text = format!("{head} :-\n    {}.\n", goals.join(",\n    "));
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
        let diagram = |(number, tree): (usize, &Tree<Written>)| Diagram { title: format!("tree {number}"), boxes: tree.0.iter().map(drawn).collect() };
        (1..).zip(&self.trees).map(diagram).collect()
    }
}
