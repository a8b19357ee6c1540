//! Grows one tree, always splitting the leaf that is fitted worst.

use super::gain::Cases;
use super::sample::Pulls;
use super::search::{Clause, Search};
use super::tree::{Node, Tree};
use crate::coverage::{Coverage, Language, Literal, Value};
use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::program::Boosting;
use crate::random::Stream;
use crate::term::Symbol;

/// A leaf that may yet be split.
struct Bud {
    node: usize,
    depth: usize,
    above: Clause,
    members: Vec<usize>,
    cases: Cases,
}

pub struct Grower<'a> {
    pub coverage: &'a Coverage,
    pub language: Language<'a>,
    pub settings: &'a Boosting,
    pub measures: Vec<Symbol>,
    pub limits: &'a Limits,
    /// The types of the head, and the values of every case.
    pub inputs: &'a [Symbol],
    pub heads: &'a [Value],
}

impl Grower<'_> {
    /// Its leaves have no values yet.
    pub fn grow(&self, pulls: &Pulls, random: Stream) -> Result<Tree<Literal>> {
        let Grower { coverage, ref language, settings, ref measures, limits, inputs, heads } = *self;
        let bud = |node, depth, above, members: Vec<usize>| Bud {
            cases: Cases::new(pulls, &members, (heads, inputs.len()), settings),
            node,
            depth,
            above,
            members,
        };
        let leaf = Node::Leaf { values: Vec::new(), cases: 0 };
        let root = bud(0, 0, Clause { body: Vec::new(), types: inputs.to_vec() }, (0..pulls.cases.len()).collect());
        // BoostSRL ranks leaves by their variance, and has its own floor for it.
        let urgency = |bud: &Bud| bud.cases.error / if settings.has_newton_leaves { 1. } else { bud.cases.examples() };
        let floor = if settings.has_newton_leaves { 1e-4 * urgency(&root) } else { (urgency(&root) / 4.).min(0.0025) };
        let (mut nodes, mut buds) = (vec![leaf.clone()], vec![root]);
        while nodes.len() / 2 < settings.splits {
            let has_examples = |bud: &Bud| bud.cases.examples() >= 2. * settings.min_leaf as f64;
            buds.retain(|bud| bud.depth < settings.depth && has_examples(bud) && urgency(bud) > floor);
            let Some(next) = (0..buds.len()).max_by(|&a, &b| urgency(&buds[a]).total_cmp(&urgency(&buds[b]))) else {
                break;
            };
            let Bud { node, depth, above, members, cases } = buds.swap_remove(next);
            coverage.trim();
            let search = Search { coverage, language, settings, measures, limits, cases: &cases };
            let Some((below, passed)) = search.best(&above, random.numbered(node as u64))? else { continue };
            let (mut sides, mut passed) = ([Vec::new(), Vec::new()], passed.into_iter().peekable());
            (0..)
                .zip(members)
                .for_each(|(row, member)| sides[usize::from(passed.next_if_eq(&row).is_none())].push(member));
            let ([passed, failed], yes, no) = (sides, nodes.len(), nodes.len() + 1);
            nodes[node] = Node::Split { test: below.body[above.body.len()..].to_vec(), yes, no };
            nodes.extend([leaf.clone(), leaf.clone()]);
            buds.extend([bud(yes, depth + 1, below, passed), bud(no, depth + 1, above, failed)]);
        }
        Ok(Tree(nodes))
    }
}
