//! Relational regression trees. A case takes a test's `yes` branch if the test has a solution together with the tests
//! above whose `yes` it took.

use crate::coverage::{Coverage, Literal, Value, Written};
use crate::diagnostic::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Node<L> {
    Split { test: Vec<L>, yes: usize, no: usize },
    Leaf { values: Vec<f64>, cases: usize },
}

/// The root comes first, and each node before its children.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tree<L>(pub Vec<Node<L>>);

/// A case's scores are the prior plus the values of its leaves.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Forest {
    pub prior: Vec<f64>,
    pub trees: Vec<Tree<Written>>,
}

/// The way to a leaf.
#[derive(Clone)]
pub struct Path<'a, L> {
    pub leaf: usize,
    pub body: Vec<L>,
    pub failed: Vec<&'a [L]>,
}

impl<L: Clone> Tree<L> {
    pub fn converted<M>(&self, convert: impl Fn(&L) -> Result<M>) -> Result<Tree<M>> {
        let node = |node: &Node<L>| {
            Ok(match *node {
                Node::Split { ref test, yes, no } => {
                    Node::Split { test: test.iter().map(&convert).collect::<Result<_>>()?, yes, no }
                }
                Node::Leaf { ref values, cases } => Node::Leaf { values: values.clone(), cases },
            })
        };
        self.0.iter().map(node).collect::<Result<_>>().map(Tree)
    }

    pub fn values(&self, leaf: usize) -> &[f64] {
        if let Node::Leaf { values, .. } = &self.0[leaf] { values } else { &[] }
    }

    /// In the order of a decision list: the first whose body holds is the case's.
    pub fn paths(&self) -> Vec<Path<'_, L>> {
        let (mut paths, mut pending) = (Vec::new(), vec![Path { leaf: 0, body: Vec::new(), failed: Vec::new() }]);
        while let Some(path) = pending.pop() {
            let &Node::Split { ref test, yes, no } = &self.0[path.leaf] else {
                paths.push(path);
                continue;
            };
            pending.push(Path { leaf: no, body: path.body.clone(), failed: [&path.failed[..], &[test]].concat() });
            pending.push(Path { leaf: yes, body: [&path.body[..], test].concat(), failed: path.failed });
        }
        paths
    }
}

impl Tree<Literal> {
    /// The leaf of each head. Each has `head` values.
    pub fn leaves(&self, coverage: &Coverage, heads: &[Value], head: usize) -> Vec<u32> {
        let mut leaves = vec![0; heads.len() / head];
        let mut pending = vec![(0, Vec::new(), (0..leaves.len() as u32).collect::<Vec<_>>())];
        while let Some((node, above, cases)) = pending.pop() {
            match self.0[node] {
                Node::Split { ref test, yes, no } if !cases.is_empty() => {
                    let body = [&above[..], test].concat();
                    let query = coverage.query(&body, head, above.len(), &[]);
                    let holds = coverage.each(&query, cases.len(), |at| &heads[cases[at] as usize * head..][..head]);
                    let mut holds = holds.into_iter();
                    let (passed, failed) = cases.into_iter().partition(|_| holds.next() == Some(true));
                    pending.extend([(yes, body, passed), (no, above, failed)]);
                }
                _ => cases.into_iter().for_each(|case| leaves[case as usize] = node as u32),
            }
        }
        leaves
    }
}

impl Forest {
    pub fn literals(&self) -> impl Iterator<Item = &Written> {
        let nodes = self.trees.iter().flat_map(|tree| &tree.0);
        nodes.flat_map(|node| if let Node::Split { test, .. } = node { &test[..] } else { &[] })
    }

    /// Whether it is made of trees whose leaves each have this many values.
    pub fn is_sound(&self, width: usize) -> bool {
        let is_tree = |Tree(nodes): &Tree<Written>| {
            let mut parents = vec![0; nodes.len()];
            let is_node = |(at, node): (usize, &Node<Written>)| match *node {
                Node::Split { yes, no, .. } => [yes, no].into_iter().all(|child| {
                    child > at && parents.get_mut(child).is_some_and(|count| std::mem::replace(count, 1) == 0)
                }),
                Node::Leaf { ref values, .. } => values.len() == width,
            };
            !nodes.is_empty() && nodes.iter().enumerate().all(is_node)
        };
        self.prior.len() == width && self.trees.iter().all(is_tree)
    }
}
