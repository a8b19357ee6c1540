//! The part of training that finds clauses. Each round takes the whole objective's gradient at the cases' scores.

use super::learner::{Learner, Method, Slopes};
use super::objective::Objective;
use crate::diagnostic::Result;
use crate::infer::Planner;
use crate::program::{Boosting, Learning};
use crate::random::Stream;
use crate::tensor::{self, Mode};
use std::sync::Arc;

/// A prior that is fitted through rules is moved at most this often.
const PRIOR_ROUNDS: usize = 12;

pub struct Growth {
    /// Each with the weights of its cases, and the trees that this block has added.
    learners: Vec<(Arc<Learner>, Vec<[f64; 2]>, usize)>,
    /// Whether the objective has depended on any.
    pub has_grown: bool,
}

fn boosting(learner: &Learner) -> &Boosting {
    let Learning::Boosting(settings) = &learner.block().method;
    settings
}

impl Growth {
    pub fn new(learners: impl Iterator<Item = Arc<Learner>>, objective: &Objective) -> Growth {
        let weighed = learners.map(|learner| (objective.weights(learner.number), learner));
        Growth { learners: weighed.map(|(weights, learner)| (learner, weights, 0)).collect(), has_grown: false }
    }

    pub fn is_empty(&self) -> bool {
        self.learners.is_empty()
    }

    /// The epochs that a block has unless it says.
    pub fn epochs(&self) -> Option<usize> {
        self.learners.iter().map(|each| boosting(&each.0).trees.max(1)).max()
    }

    /// The loss, and what it asks of each learner.
    fn slopes(&self, planner: &mut Planner, objective: &mut Objective, epoch: usize, random: Stream) -> Result<(f64, Vec<Slopes>)> {
        self.learners.iter().for_each(|each| each.0.collect());
        let training = Some(tensor::Training { groups: Some(&[]), random });
        let loss = objective.whole(planner, epoch, Mode { kernels: planner.runtime.kernels, training });
        let slopes = self.learners.iter().map(|(learner, weights, _)| learner.slopes(weights, objective.examples())).collect();
        Ok((loss?, slopes))
    }

    /// Gives each untrained learner its prior.
    pub fn begin(&mut self, planner: &mut Planner, objective: &mut Objective, random: Stream) -> Result<()> {
        let mut is_open: Vec<bool> = self.learners.iter().map(|each| !each.0.is_trained()).collect();
        for _ in 0..PRIOR_ROUNDS {
            if !is_open.contains(&true) {
                break;
            }
            let all = self.slopes(planner, objective, 1, random)?.1;
            for (((learner, ..), slopes), is_open) in self.learners.iter().zip(all).zip(&mut is_open) {
                *is_open = *is_open && !slopes.cases.is_empty();
                self.has_grown |= *is_open;
                let fit = |Method::Boosted(boosted): &mut Method, _: &[_]| match boosting(learner).prior {
                    Some(prior) => {
                        boosted.set_prior(vec![prior; learner.width]);
                        Ok(false)
                    }
                    None => Ok(boosted.fit_prior(learner, &slopes) > 1e-3),
                };
                *is_open = *is_open && learner.change(fit)?;
            }
        }
        Ok(())
    }

    /// Adds the trees that are due by the end of an epoch, so that they are spread evenly over `epochs`. Gives the loss
    /// before the last of them.
    pub fn epoch(
        &mut self,
        planner: &mut Planner,
        objective: &mut Objective,
        (epoch, epochs): (usize, usize),
        (overall, random): (usize, Stream),
    ) -> Result<Option<f64>> {
        let (is_due, mut last) = (|learner: &Learner, done| done < (boosting(learner).trees * epoch).div_ceil(epochs), None);
        while self.learners.iter().any(|(learner, _, done)| is_due(learner, *done)) {
            let (loss, all) = self.slopes(planner, objective, overall, random)?;
            for ((learner, _, done), slopes) in self.learners.iter_mut().zip(all).filter(|(each, _)| is_due(&each.0, each.2)) {
                if !slopes.cases.is_empty() {
                    learner.change(|Method::Boosted(boosted), heads| boosted.add_tree(learner, heads, &slopes, boosting(learner)))?;
                    self.has_grown = true;
                }
                *done += 1;
            }
            last = Some(loss);
        }
        Ok(last)
    }
}
