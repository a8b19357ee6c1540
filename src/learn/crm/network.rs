//! The gated network. A feature that holds implies its parents, so a node's activation is its gate times a gain that
//! is the same for every case, and a class's score is a sum over the output nodes that hold.

use crate::coverage::Written;
use serde::{Deserialize, Serialize};

/// What the predicted class's node starts with, and what keeps a share of nothing finite.
const RELEVANCE: f64 = 100.;
const STABILISER: f64 = 1e-9;

#[derive(Clone, Serialize, Deserialize)]
pub struct Feature {
    /// What users know it by.
    pub number: u32,
    pub body: Vec<Written>,
    /// Positions of earlier features. A simple feature has none.
    pub parents: Vec<u32>,
    /// Whether it feeds the class nodes.
    pub is_output: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Features {
    /// How many variables a clause's head has.
    pub head: usize,
    pub all: Vec<Feature>,
}

impl Features {
    pub fn is_sound(&self) -> bool {
        (0..).zip(&self.all).all(|(at, feature)| feature.parents.iter().all(|&parent| parent < at))
    }
}

/// The weights are those of the edges, child by child, and then each class's for the output nodes.
pub struct Wiring {
    /// Each edge's child and parent.
    pub edges: Vec<[u32; 2]>,
    pub outputs: Vec<u32>,
    pub classes: usize,
    is_simple: Vec<f32>,
}

/// What one set of weights gives every case.
pub struct Gains {
    pub nodes: Vec<f32>,
    /// For each class, what each output node adds to its score.
    pub votes: Vec<f32>,
}

fn sum_at(values: &[f32], positions: &[u32]) -> f32 {
    let (fours, rest) = positions.as_chunks::<4>();
    let sums =
        fours.iter().fold([0.; 4], |sums, four| [0, 1, 2, 3].map(|lane| sums[lane] + values[four[lane] as usize]));
    sums.iter().sum::<f32>() + rest.iter().map(|&at| values[at as usize]).sum::<f32>()
}

impl Wiring {
    pub fn new(features: &[Feature], classes: usize) -> Wiring {
        let numbered = || (0..).zip(features);
        Wiring {
            edges: numbered().flat_map(|(at, own)| own.parents.iter().map(move |&parent| [at, parent])).collect(),
            outputs: numbered().filter(|each| each.1.is_output).map(|each| each.0).collect(),
            classes,
            is_simple: features.iter().map(|own| f32::from(own.parents.is_empty())).collect(),
        }
    }

    pub fn weights(&self) -> usize {
        self.edges.len() + self.classes * self.outputs.len()
    }

    pub fn gains(&self, weights: &[f32]) -> Gains {
        let (mut nodes, (edges, last)) = (self.is_simple.clone(), weights.split_at(self.edges.len()));
        for (&[child, parent], weight) in self.edges.iter().zip(edges) {
            nodes[child as usize] += weight * nodes[parent as usize].max(0.);
        }
        nodes.iter_mut().for_each(|gain| *gain = gain.max(0.));
        let mut votes = last.to_vec();
        for class in votes.chunks_mut(self.outputs.len().max(1)) {
            class.iter_mut().zip(&self.outputs).for_each(|(vote, &node)| *vote *= nodes[node as usize]);
        }
        Gains { nodes, votes }
    }

    /// Each class's score for a case in which these output nodes hold.
    pub fn scores(&self, gains: &Gains, holding: &[u32]) -> impl Iterator<Item = f32> {
        let count = self.outputs.len();
        (0..self.classes).map(move |class| sum_at(&gains.votes[class * count..][..count], holding).max(0.))
    }

    /// Adds to the weights' gradient, given that of the votes.
    pub fn backward(&self, weights: &[f32], gains: &Gains, votes: &[f32], gradient: &mut [f32]) {
        let (mut slopes, split, count) = (vec![0.; gains.nodes.len()], self.edges.len(), self.outputs.len().max(1));
        let classes = gradient[split..].chunks_mut(count).zip(weights[split..].chunks(count)).zip(votes.chunks(count));
        for ((gradient, weights), votes) in classes {
            for (((own, weight), vote), &node) in gradient.iter_mut().zip(weights).zip(votes).zip(&self.outputs) {
                *own += vote * gains.nodes[node as usize];
                slopes[node as usize] += vote * weight;
            }
        }
        for ((&[child, parent], weight), own) in self.edges.iter().zip(weights).zip(&mut gradient[..split]).rev() {
            let slope = if gains.nodes[child as usize] > 0. { slopes[child as usize] } else { 0. };
            *own += slope * gains.nodes[parent as usize];
            slopes[parent as usize] += slope * weight;
        }
    }

    /// Layer-wise relevance propagation from one class: what each holding output gets from it, and each node in all.
    pub fn relevance(&self, weights: &[f32], gains: &Gains, holding: &[u32], class: usize) -> (Vec<f64>, Vec<f64>) {
        let vote = |&at: &u32| f64::from(gains.votes[class * self.outputs.len() + at as usize]);
        let score = STABILISER + holding.iter().map(vote).sum::<f64>();
        let (direct, mut all): (Vec<f64>, _) =
            (holding.iter().map(|at| RELEVANCE * vote(at) / score).collect(), vec![0.; gains.nodes.len()]);
        holding.iter().zip(&direct).for_each(|(&at, &own)| all[self.outputs[at as usize] as usize] = own);
        let input = |at: usize| f64::from(weights[at]) * f64::from(gains.nodes[self.edges[at][1] as usize]);
        let mut end = self.edges.len();
        for edges in self.edges.chunk_by(|a, b| a[0] == b[0]).rev() {
            let (own, child) = (end - edges.len()..end, edges[0][0] as usize);
            let share = if gains.nodes[child] > 0. {
                all[child] / (STABILISER + own.clone().map(input).sum::<f64>())
            } else {
                0.
            };
            end = own.start;
            own.for_each(|at| all[self.edges[at][1] as usize] += share * input(at));
        }
        (direct, all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;

    /// A network with weights of both signs, and gates in which a feature implies its parents.
    fn drawn(seed: u64) -> (Vec<Feature>, Wiring, Vec<f32>, Vec<bool>, Vec<u32>) {
        let (random, mut features, mut gates) = (Stream::new(seed), Vec::new(), Vec::<bool>::new());
        for at in 0..40u32 {
            let draw = |name: &str| random.named(name).uniform(at.into());
            let mut parents: Vec<u32> =
                ["a", "b"].iter().filter(|_| at >= 8).map(|name| (draw(name) * f64::from(at)) as u32).collect();
            parents.truncate(if draw("one") < 0.3 || parents.first() == parents.last() { 1 } else { 2 });
            gates.push(draw("gate") < 0.85 && parents.iter().all(|&parent| gates[parent as usize]));
            features.push(Feature { number: at, body: Vec::new(), parents, is_output: draw("output") < 0.5 });
        }
        let wiring = Wiring::new(&features, 3);
        let weights = (0..wiring.weights() as u64).map(|at| (1.4 * random.uniform(at) - 0.4) as f32).collect();
        let holding = (0..).zip(&wiring.outputs).filter(|each| gates[*each.1 as usize]).map(|each| each.0).collect();
        (features, wiring, weights, gates, holding)
    }

    fn node_by_node(features: &[Feature], weights: &[f64], gates: &[bool]) -> Vec<f64> {
        let (mut weights, mut values) = (weights.iter(), Vec::<f64>::new());
        for (feature, &gate) in features.iter().zip(gates) {
            let sum: f64 =
                feature.parents.iter().map(|&parent| weights.next().unwrap() * values[parent as usize]).sum();
            values.push(f64::from(gate) * if feature.parents.is_empty() { 1. } else { sum.max(0.) });
        }
        let outputs = || features.iter().zip(&values).filter(|each| each.0.is_output);
        (0..3).map(|_| outputs().map(|(_, value)| weights.next().unwrap() * value).sum::<f64>().max(0.)).collect()
    }

    #[test]
    fn the_linear_form_has_the_values_and_gradients_of_the_definition() {
        for seed in 0..30 {
            let (features, wiring, weights, gates, holding) = drawn(seed);
            let (wide, gains): (Vec<f64>, _) =
                (weights.iter().map(|&weight| weight.into()).collect(), wiring.gains(&weights));
            let expected = node_by_node(&features, &wide, &gates);
            assert!(
                wiring.scores(&gains, &holding).zip(&expected).all(|(own, its)| (f64::from(own) - its).abs() < 1e-4)
            );
            let (mut votes, mut gradient) = (vec![0.; gains.votes.len()], vec![0.; weights.len()]);
            holding.iter().for_each(|&at| votes[wiring.outputs.len() + at as usize] = f32::from(expected[1] > 0.));
            wiring.backward(&weights, &gains, &votes, &mut gradient);
            for (at, &slope) in gradient.iter().enumerate() {
                let mut moved = wide.clone();
                moved[at] += 1e-7;
                let difference = (node_by_node(&features, &moved, &gates)[1] - expected[1]) / 1e-7;
                assert!((difference - f64::from(slope)).abs() < 1e-3, "seed {seed}, weight {at}");
            }
        }
    }

    #[test]
    fn the_simple_features_relevances_sum_to_the_class_nodes_when_its_score_is_positive() {
        let mut checked = 0;
        for (features, wiring, weights, _, holding) in (0..60).map(drawn) {
            let gains = wiring.gains(&weights);
            for class in (0..).zip(wiring.scores(&gains, &holding)).filter(|each| each.1 > 0.).map(|each| each.0) {
                let all = wiring.relevance(&weights, &gains, &holding, class).1;
                let simple: f64 =
                    features.iter().zip(all).filter(|each| each.0.parents.is_empty()).map(|each| each.1).sum();
                assert!((simple - RELEVANCE).abs() < 1e-3, "{simple}");
                checked += 1;
            }
        }
        assert!(checked > 100);
    }
}
