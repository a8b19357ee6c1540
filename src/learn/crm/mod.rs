//! Compositional Relational Machines: networks in which each node is a clause, and is active only where that holds.

mod build;
mod drawn;
mod explain;
mod fit;
mod given;
mod guided;
mod network;
mod pool;
mod simple;
mod text;

pub use build::{build, given_reads};
pub use explain::Known;
pub use network::Features;

use super::learner::Learner;
use crate::coverage::{Literal, Query, Scratch, Value};
use crate::diagnostic::{At, Result, fault};
use crate::ground::Grounder;
use crate::program::{Composition, LearnBlock};
use crate::tensor::{Mode, Parameter, Parameters, from_outside, parallel};
use candle_core::Tensor;
use hashbrown::HashMap;
use network::{Gains, Wiring};
use std::sync::Arc;

/// The cases that one thread takes at a time.
const SHARE: usize = 64;

/// Where the truth of the features comes from.
enum Gates {
    Clauses(Vec<(Vec<Literal>, Query)>),
    Listed(HashMap<Vec<Value>, Vec<u32>>),
}

/// A network over one world.
pub struct Crm {
    pub features: Arc<Features>,
    wiring: Arc<Wiring>,
    weights: Arc<Parameter>,
    gates: Gates,
    /// For each of the learner's first cases, the outputs that hold.
    holding: Arc<Vec<Vec<u32>>>,
}

fn weights(
    parameters: &Parameters,
    block: &LearnBlock,
    wiring: &Wiring,
    first: Option<&[f64]>,
) -> Result<Arc<Parameter>> {
    let (group, start) = (block.indicator(), |_, at| first.map_or(f64::NAN, |first| first[at as usize]));
    let weights = parameters.dense(&format!("{group}.weights"), &group, &[wiring.weights()], start)?;
    if weights.values().numbers.iter().any(|weight| weight.is_nan()) {
        return Err(fault(format!("the model lacks the weights of {group}"), "train it again"));
    }
    Ok(weights)
}

impl Crm {
    /// `first` has the weights, unless the model does.
    pub fn new(
        learner: &Learner,
        features: Arc<Features>,
        settings: &Composition,
        first: Option<&[f64]>,
    ) -> Result<Crm> {
        let (wiring, coverage) = (Wiring::new(&features.all, learner.width.max(2)), &learner.coverage);
        let compiled = |feature: &network::Feature| {
            let body = feature.body.iter().map(|literal| coverage.world.read(literal)).collect::<Result<Vec<_>>>()?;
            let query = coverage.query(&body, learner.head(), 0, &[]);
            Ok((body, query))
        };
        let gates = match settings.rows {
            Some((goal, span)) => {
                let read =
                    |grounder: &mut Grounder| given::rows(grounder, goal, learner.head(), &features, &coverage.world);
                Gates::Listed(learner.with_grounder(read).at(span)?)
            }
            None => Gates::Clauses(features.all.iter().map(compiled).collect::<Result<_>>()?),
        };
        let weights = weights(learner.parameters(), learner.block(), &wiring, first)?;
        Ok(Crm { features, wiring: Arc::new(wiring), weights, gates, holding: Arc::default() })
    }

    /// The positions, among the outputs, of those that hold of each head.
    fn holding(&self, learner: &Learner, heads: &[Value]) -> Result<Vec<Vec<u32>>> {
        let (mut all, head) = (vec![None; heads.len() / learner.head()], learner.head());
        parallel::for_each(all.chunks_mut(SHARE).zip(heads.chunks(SHARE * head)), |(all, heads)| {
            let (mut scratch, mut holds) = (Scratch::default(), vec![false; self.features.all.len()]);
            for (own, head) in all.iter_mut().zip(heads.chunks(head)) {
                match &self.gates {
                    Gates::Clauses(clauses) => {
                        for (at, (feature, (_, query))) in self.features.all.iter().zip(clauses).enumerate() {
                            holds[at] = feature.parents.iter().all(|&parent| holds[parent as usize])
                                && learner.coverage.holds(query, head, &mut scratch);
                        }
                    }
                    Gates::Listed(rows) => {
                        let Some(row) = rows.get(head) else { continue };
                        holds.fill(false);
                        row.iter().for_each(|&at| holds[at as usize] = true);
                    }
                }
                *own = Some(
                    (0..).zip(&self.wiring.outputs).filter(|each| holds[*each.1 as usize]).map(|each| each.0).collect(),
                );
            }
        });
        let unlisted = |head| {
            fault(
                format!("no features are listed for {}", learner.atom(head, None)),
                "the goal in `features` must give every case",
            )
        };
        learner.coverage.world.check()?;
        all.into_iter().zip(heads.chunks(head)).map(|(own, head)| own.ok_or_else(|| unlisted(head))).collect()
    }

    fn gains(&self) -> Gains {
        self.wiring.gains(&self.weights.values().numbers)
    }

    pub fn predict(&self, learner: &Learner, heads: &[Value]) -> Result<Vec<f64>> {
        let (gains, holding) = (self.gains(), self.holding(learner, heads)?);
        let scores = holding.iter().flat_map(|own| self.wiring.scores(&gains, own)).collect();
        Ok(contrasted(scores, learner.width).into_iter().map(f64::from).collect())
    }

    /// The scores of some cases. `heads` are those of all.
    pub fn scores(&mut self, learner: &Learner, heads: &[Value], cases: &[u32], mode: Mode) -> Result<Tensor> {
        if heads.len() > self.holding.len() * learner.head() {
            let fresh = self.holding(learner, &heads[self.holding.len() * learner.head()..])?;
            Arc::make_mut(&mut self.holding).extend(fresh);
        }
        let (gains, width) = (self.gains(), learner.width);
        let scores: Vec<f32> =
            cases.iter().flat_map(|&case| self.wiring.scores(&gains, &self.holding[case as usize])).collect();
        let (wiring, weights, holding, cases) =
            (self.wiring.clone(), self.weights.clone(), self.holding.clone(), cases.to_vec());
        let (values, shape) = (contrasted(scores.clone(), width), [cases.len(), width]);
        let backward = move |slopes: &[f32]| {
            let (mut votes, count) = (vec![0.; gains.votes.len()], wiring.outputs.len().max(1));
            for ((&case, slopes), scores) in cases.iter().zip(slopes.chunks(width)).zip(scores.chunks(wiring.classes)) {
                for (class, votes) in votes.chunks_mut(count).enumerate().filter(|each| scores[each.0] > 0.) {
                    let slope = if width > 1 { slopes[class] } else { [-slopes[0], slopes[0]][class] };
                    holding[case as usize].iter().for_each(|&at| votes[at as usize] += slope);
                }
            }
            wiring.backward(&weights.values().numbers, &gains, &votes, &mut weights.gradient_of(&[0]).numbers);
            Ok(())
        };
        from_outside(values, &shape, mode.trains(&self.weights.group).then_some(backward))
    }
}

/// A predicate without classes has two class nodes, and its one score is their difference.
fn contrasted(scores: Vec<f32>, width: usize) -> Vec<f32> {
    if width > 1 { scores } else { scores.as_chunks().0.iter().map(|[no, yes]| yes - no).collect() }
}
