//! A prediction's explanation: the true feature that gives the predicted class most, with all that it was composed from.

use super::{Crm, Gates};
use crate::coverage::{Reduced, Value};
use crate::diagnostic::Result;
use crate::learn::learner::Learner;
use crate::learn::reasons::{FiredClause, Reason};
use crate::learn::written::rounded;

/// The features of a known theory, as their clauses or their numbers.
pub enum Known {
    Clauses(Vec<Reduced>),
    Numbers(Vec<u32>),
}

struct Graph {
    class: usize,
    holding: usize,
    /// Each feature's position and relevance, from the most relevant one back. Empty if none supports the class.
    nodes: Vec<(u32, f64)>,
}

impl Crm {
    fn graphs(&self, learner: &Learner, heads: &[Value]) -> Result<Vec<Graph>> {
        let (gains, weights) = (self.gains(), self.weights.values());
        let graph = |holding: Vec<u32>| {
            let scores = self.wiring.scores(&gains, &holding).enumerate();
            let (class, score) = scores.reduce(|best, own| if own.1 > best.1 { own } else { best }).unwrap_or_default();
            let (direct, all) = self.wiring.relevance(&weights.numbers, &gains, &holding, class);
            let top = (0..holding.len())
                .filter(|&at| score > 0. && direct[at] > 0.)
                .max_by(|&a, &b| direct[a].total_cmp(&direct[b]));
            let (mut nodes, mut pending): (Vec<u32>, Vec<u32>) =
                (Vec::new(), top.iter().map(|&at| self.wiring.outputs[holding[at] as usize]).collect());
            while let Some(node) = pending.pop() {
                if !nodes.contains(&node) {
                    nodes.push(node);
                    pending.extend(&self.features.all[node as usize].parents);
                }
            }
            nodes.sort_unstable_by(|a, b| b.cmp(a));
            Graph {
                class,
                holding: holding.len(),
                nodes: nodes.into_iter().map(|node| (node, all[node as usize])).collect(),
            }
        };
        Ok(self.holding(learner, heads)?.into_iter().map(graph).collect())
    }

    pub fn reason(&self, learner: &Learner, head: &[Value]) -> Result<Reason> {
        let Graph { class, holding, nodes } = self.graphs(learner, head)?.remove(0);
        let prediction = learner.model().classes.get(class).cloned().unwrap_or_else(|| (class == 1).to_string());
        let summary = match (&self.gates, holding, nodes.len()) {
            (Gates::Clauses(_), _, 0) if learner.is_unknown(head) => {
                format!("no fact mentions it, so it is predicted {prediction} by default")
            }
            (_, 0, _) => format!("no output feature is true of it, so it is predicted {prediction} by default"),
            (_, _, 1) => format!("it is predicted {prediction}, most of all for this feature"),
            (_, _, 0) => format!("it is predicted {prediction}, but no true feature supports that"),
            _ => format!(
                "it is predicted {prediction}, most of all for the first of these features, which is composed of the others"
            ),
        };
        let fired = |&(node, relevance): &(u32, f64)| {
            let feature = &self.features.all[node as usize];
            FiredClause {
                clause: self.features.clause(learner.block(), feature),
                values: Vec::new(),
                relevance: Some(rounded(relevance)),
                bindings: if let Gates::Clauses(all) = &self.gates {
                    learner.bindings(&all[node as usize].0, head)
                } else {
                    Vec::new()
                },
                failed: Vec::new(),
                parents: feature
                    .parents
                    .iter()
                    .filter_map(|&parent| nodes.iter().position(|other| other.0 == parent))
                    .collect(),
            }
        };
        Ok(Reason { atom: learner.atom(head, None), summary, clauses: nodes.iter().map(fired).collect() })
    }

    /// Whether each head's explanation has a feature of the theory.
    pub fn cites(&self, learner: &Learner, heads: &[Value], known: &Known) -> Result<Vec<bool>> {
        let is_known = |feature: &super::network::Feature| match known {
            Known::Numbers(numbers) => numbers.contains(&feature.number),
            Known::Clauses(clauses) => {
                let own = Reduced::new(&feature.body, self.features.head);
                clauses.iter().any(|clause| clause.is_equivalent(&own))
            }
        };
        let is_known: Vec<bool> = self.features.all.iter().map(is_known).collect();
        Ok(self
            .graphs(learner, heads)?
            .iter()
            .map(|graph| graph.nodes.iter().any(|node| is_known[node.0 as usize]))
            .collect())
    }
}
