//! Boosted relational trees. Each is fitted to the gradient that the objective gives the cases' scores.

mod gain;
mod grow;
mod sample;
mod search;
mod text;
mod tree;

pub use tree::Forest;

use super::learner::{Learner, Slopes, probabilities};
use super::reasons::{FiredClause, Reason};
use super::written::{rounded, values};
use crate::coverage::{Literal, Value, Written};
use crate::diagnostic::Result;
use crate::program::{Boosting, Prediction};
use crate::random::Stream;
use grow::Grower;
use sample::Pulls;
use tree::{Node, Tree};

/// A forest over one world.
pub struct Boosted {
    prior: Vec<f64>,
    trees: Vec<Tree<Literal>>,
    /// The scores of the learner's first cases.
    scores: Vec<f64>,
}

impl Boosted {
    pub fn new(forest: &Forest, read: impl Fn(&Written) -> Result<Literal>) -> Result<Boosted> {
        let trees = forest.trees.iter().map(|tree| tree.converted(&read)).collect::<Result<_>>()?;
        Ok(Boosted { prior: forest.prior.clone(), trees, scores: Vec::new() })
    }

    pub fn with_prior(prior: Vec<f64>) -> Boosted {
        Boosted { prior, trees: Vec::new(), scores: Vec::new() }
    }

    pub fn predict(&self, learner: &Learner, heads: &[Value]) -> Vec<f64> {
        let mut scores = self.prior.repeat(heads.len() / learner.head());
        self.trees
            .iter()
            .for_each(|tree| add(&mut scores, tree, &tree.leaves(&learner.coverage, heads, learner.head())));
        scores
    }

    /// The scores of all the cases, which have these heads.
    pub fn scores(&mut self, learner: &Learner, heads: &[Value]) -> &[f64] {
        let fresh = self.predict(learner, &heads[self.scores.len() / learner.width * learner.head()..]);
        self.scores.extend(fresh);
        &self.scores
    }

    /// Brings a model's forest up to date. Only its last tree can have changed.
    pub fn keep(&self, learner: &Learner, forest: &mut Option<Forest>) -> Result<()> {
        let forest = forest.get_or_insert_default();
        forest.prior.clone_from(&self.prior);
        forest.trees.pop();
        for tree in &self.trees[forest.trees.len()..] {
            forest.trees.push(tree.converted(|literal| Ok(learner.coverage.world.write(literal)))?);
        }
        Ok(())
    }

    /// Moves the prior to where the pulls would cancel if they came from labels alone, and gives how far that is.
    pub fn fit_prior(&mut self, learner: &Learner, slopes: &Slopes) -> f64 {
        let (mass, mut shares) = (slopes.masses.iter().sum::<f64>().max(1e-300), Vec::new());
        probabilities(&self.prior, &mut shares);
        let fitted = |at: usize| {
            let pull = slopes.pulls.iter().skip(at).step_by(learner.width).sum::<f64>() / mass;
            let least = 0.5 / (slopes.cases.len() + 1) as f64;
            let share = (shares[at] + pull).clamp(least, 1. - least);
            rounded(match learner.block().prediction {
                Prediction::Truth => (share / (1. - share)).ln(),
                Prediction::Class(_) => share.ln(),
                Prediction::Number(_) => self.prior[at] + pull,
            })
        };
        let prior: Vec<f64> = (0..learner.width).map(fitted).collect();
        let moved =
            prior.iter().zip(&self.prior).map(|(new, old)| (new - old).abs() / new.abs().max(1.)).fold(0., f64::max);
        *self = Boosted::with_prior(prior);
        moved
    }

    fn pulls(&self, learner: &Learner, slopes: &Slopes, settings: &Boosting) -> Pulls {
        let (width, is_number) = (learner.width, matches!(learner.block().prediction, Prediction::Number(_)));
        let mut rows = Vec::with_capacity(slopes.cases.len() * (1 + 2 * width));
        for (at, &case) in slopes.cases.iter().enumerate() {
            let (pulls, count, mass) = (&slopes.pulls[at * width..][..width], slopes.counts[at], slopes.masses[at]);
            rows.push(count);
            rows.extend_from_slice(pulls);
            if is_number || !settings.has_newton_leaves {
                rows.extend(std::iter::repeat_n(if settings.has_newton_leaves { mass } else { count }, width));
                continue;
            }
            // No label pulls harder than its weight, so a harder pull shows that there are more terms.
            let (mass, start) = (pulls.iter().fold(mass, |mass, pull| mass.max(pull.abs())), rows.len());
            probabilities(&self.scores[case as usize * width..][..width], &mut rows);
            rows[start..].iter_mut().for_each(|share| *share *= mass * (1. - *share));
        }
        Pulls { width, cases: slopes.cases.clone(), rows }
    }

    /// `heads` are those of all the cases.
    pub fn add_tree(&mut self, learner: &Learner, heads: &[Value], slopes: &Slopes, settings: &Boosting) -> Result<()> {
        let (block, coverage, width) = (learner.block(), &*learner.coverage, learner.width);
        let random: Stream = learner.random().numbered(self.trees.len() as u64);
        self.scores(learner, heads);
        let all = self.pulls(learner, slopes, settings);
        let (drawn, language) = (all.drawn(settings, random.named("sample")), learner.language());
        let measures = if settings.has_thresholds { language.measures.clone() } else { Vec::new() };
        let grower =
            Grower { coverage, language, settings, measures, limits: learner.limits(), inputs: &block.inputs, heads };
        let mut tree = grower.grow(&drawn, random)?;
        let (leaves, fitted) =
            (tree.leaves(coverage, heads, learner.head()), if settings.reweights { &all } else { &drawn });
        let mut sums = vec![0.; tree.0.len() * all.stride()];
        for (at, &case) in fitted.cases.iter().enumerate() {
            let own = &mut sums[leaves[case as usize] as usize * all.stride()..];
            own.iter_mut().zip(fitted.row(at)).for_each(|(sum, value)| *sum += value);
        }
        for (node, sums) in tree.0.iter_mut().zip(sums.chunks(all.stride())) {
            let Node::Leaf { values, cases } = node else { continue };
            let value = |at: usize| {
                let step = sums[1 + at] / (sums[1 + width + at] + settings.damping).max(1e-9);
                // Far from the fit the loss is nearly straight, and Newton's step grows as the exponential of the right one.
                let is_tamed = settings.has_newton_leaves && !matches!(block.prediction, Prediction::Number(_));
                rounded(settings.rate * if is_tamed { tamed(step) } else { step })
            };
            (*values, *cases) = ((0..width).map(value).collect(), sums[0] as usize);
        }
        add(&mut self.scores, &tree, &leaves);
        self.trees.push(tree);
        coverage.world.check()
    }

    pub fn scale_last_tree(&mut self, factor: f64) {
        for node in self.trees.last_mut().into_iter().flat_map(|tree| &mut tree.0) {
            if let Node::Leaf { values, .. } = node {
                values.iter_mut().for_each(|value| *value = rounded(factor * *value));
            }
        }
        self.scores.clear();
    }

    /// The clause that fires in each tree.
    pub fn reason(&self, learner: &Learner, head: &[Value]) -> Result<Reason> {
        let (forest, mut clauses) = (learner.model().forest.clone().unwrap_or_default(), Vec::new());
        for (number, (tree, written)) in self.trees.iter().zip(&forest.trees).enumerate() {
            let leaf = tree.leaves(&learner.coverage, head, head.len())[0] as usize;
            let both = tree.paths().into_iter().zip(written.paths());
            clauses.extend(both.filter(|both| both.0.leaf == leaf).map(|(path, text)| FiredClause {
                clause: text::leaf_clause(learner.block(), number, written, &text, "."),
                values: tree.values(leaf).to_vec(),
                relevance: None,
                bindings: learner.bindings(&path.body, head),
                failed: text.failed.iter().map(|test| text::test(test)).collect(),
                parents: Vec::new(),
            }));
        }
        let summary = format!(
            "its score is {}: the prior {} plus these clauses' values",
            values(&self.predict(learner, head).into_iter().map(rounded).collect::<Vec<_>>()),
            values(&self.prior)
        );
        let summary = if learner.is_unknown(head) { format!("no fact mentions it; {summary}") } else { summary };
        Ok(Reason { atom: learner.atom(head, None), summary, clauses })
    }
}

/// Newton's step up to 1, and then growing as its logarithm.
fn tamed(step: f64) -> f64 {
    if step.abs() <= 1. { step } else { (1. + step.abs().ln()).copysign(step) }
}

fn add(scores: &mut [f64], tree: &Tree<Literal>, leaves: &[u32]) {
    for (scores, &leaf) in scores.chunks_mut((scores.len() / leaves.len().max(1)).max(1)).zip(leaves) {
        scores.iter_mut().zip(tree.values(leaf as usize)).for_each(|(score, value)| *score += value);
    }
}
