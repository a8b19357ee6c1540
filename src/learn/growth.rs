//! The part of training that finds clauses. Each round takes the whole objective's gradient at the cases' scores.

use super::boost::Boosted;
use super::crm::{self, Crm};
use super::learner::{Learner, Method, Slopes};
use super::objective::Objective;
use crate::coverage::Value;
use crate::diagnostic::{At, Result};
use crate::infer::Planner;
use crate::program::{Boosting, Learning};
use crate::random::Stream;
use crate::tensor::{self, Mode};
use std::sync::Arc;

/// A prior that is fitted through rules is moved at most this often.
const PRIOR_ROUNDS: usize = 12;

const HALVINGS: usize = 6;
/// The epochs that a block which trains a CRM has, unless it says.
const CRM_EPOCHS: usize = 10;

pub struct Growth {
    /// Each with the weights of its cases, and the trees that this block has added.
    learners: Vec<(Arc<Learner>, Vec<[f64; 2]>, usize)>,
    /// Whether the objective has depended on any.
    pub has_grown: bool,
}

fn boosting(learner: &Learner) -> Option<&Boosting> {
    if let Learning::Boosting(settings) = &learner.block().method { Some(settings) } else { None }
}

/// One round of an untrained learner's beginning. Gives whether it needs another.
fn begin(learner: &Learner, method: &mut Method, heads: &[Value], slopes: &Slopes) -> Result<bool> {
    match (&learner.block().method, &mut *method) {
        (Learning::Composition(settings), _) => {
            let (features, weights) = crm::build(learner, heads, slopes, settings)?;
            *method = Method::Composed(Crm::new(learner, Arc::new(features), settings, Some(&weights))?);
            Ok(false)
        }
        (_, Method::Boosted(boosted)) => Ok(boosted.fit_prior(learner, slopes) > 1e-3),
        (Learning::Boosting(Boosting { prior, .. }), _) => {
            *method = Method::Boosted(Boosted::with_prior(vec![prior.unwrap_or(0.); learner.width]));
            if prior.is_some() { Ok(false) } else { begin(learner, method, heads, slopes) }
        }
    }
}

/// A training mode in which no weights learn.
fn fixed(planner: &Planner, random: Stream) -> Mode<'static> {
    Mode { kernels: planner.runtime.kernels, training: Some(tensor::Training { groups: Some(&[]), random }) }
}

/// Through rules the curvature is only a guess, so the last tree is halved while that lowers the loss.
fn shorten(learner: &Learner, mut loss: impl FnMut() -> Result<f64>) -> Result<()> {
    let scale = |factor| {
        learner.change(|method, _| {
            if let Method::Boosted(boosted) = method {
                boosted.scale_last_tree(factor);
            }
            Ok(())
        })
    };
    let mut least = loss()?;
    for _ in 0..HALVINGS {
        let halved = scale(0.5).and_then(|()| loss())?;
        if halved >= std::mem::replace(&mut least, halved) {
            return scale(2.);
        }
    }
    Ok(())
}

impl Growth {
    pub fn new(learners: impl Iterator<Item = Arc<Learner>>, objective: &Objective) -> Growth {
        let weighed = learners.map(|learner| (objective.weights(learner.number), learner));
        Growth { learners: weighed.map(|(weights, learner)| (learner, weights, 0)).collect(), has_grown: false }
    }

    pub fn state(&self) -> (Vec<usize>, bool) {
        (self.learners.iter().map(|own| own.2).collect(), self.has_grown)
    }

    pub fn restore(&mut self, (trees, has_grown): (Vec<usize>, bool)) -> Result<()> {
        self.has_grown = has_grown;
        self.learners.iter_mut().zip(trees).for_each(|(own, trees)| own.2 = trees);
        self.reload()
    }

    /// Has the learners take up the models that are kept now.
    pub fn reload(&self) -> Result<()> {
        self.learners.iter().try_for_each(|own| own.0.reload())
    }

    /// Whether there are learners, and none has weights for an optimiser.
    pub fn is_all_trees(&self) -> bool {
        !self.learners.is_empty() && self.learners.iter().all(|each| boosting(&each.0).is_some())
    }

    /// The epochs that a block has unless it says.
    pub fn epochs(&self) -> Option<usize> {
        self.learners.iter().map(|each| boosting(&each.0).map_or(CRM_EPOCHS, |own| own.trees.max(1))).max()
    }

    /// The loss, and what it asks of each learner.
    fn slopes(
        &self,
        planner: &mut Planner,
        objective: &mut Objective,
        epoch: usize,
        random: Stream,
    ) -> Result<(f64, Vec<Slopes>)> {
        self.learners.iter().for_each(|each| each.0.collect());
        let loss = objective.whole(planner, epoch, fixed(planner, random));
        let slopes = self
            .learners
            .iter()
            .map(|(learner, weights, _)| {
                learner.slopes(weights, objective.examples(), !objective.has_planned_examples())
            })
            .collect();
        Ok((loss?, slopes))
    }

    /// Gives each untrained learner its prior or its features. It also numbers the cases in an order that no shuffle changes.
    pub fn begin(&mut self, planner: &mut Planner, objective: &mut Objective, random: Stream) -> Result<()> {
        let mut is_open: Vec<bool> = self.learners.iter().map(|each| !each.0.is_trained()).collect();
        for round in 0..PRIOR_ROUNDS {
            if !is_open.contains(&true) && (round > 0 || is_open.is_empty()) {
                break;
            }
            let all = self.slopes(planner, objective, 1, random)?.1;
            for (((learner, ..), slopes), is_open) in self.learners.iter().zip(all).zip(&mut is_open) {
                *is_open = *is_open && !slopes.cases.is_empty();
                self.has_grown |= *is_open;
                *is_open = *is_open
                    && learner
                        .change(|method, heads| begin(learner, method, heads, &slopes))
                        .at(learner.block().span)?;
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
        let (is_due, mut last) = (
            |learner: &Learner, done| done < (boosting(learner).map_or(0, |own| own.trees) * epoch).div_ceil(epochs),
            None,
        );
        while self.learners.iter().any(|(learner, _, done)| is_due(learner, *done)) {
            let (loss, all) = self.slopes(planner, objective, overall, random)?;
            for ((learner, _, done), slopes) in
                self.learners.iter_mut().zip(all).filter(|(each, _)| is_due(&each.0, each.2))
            {
                if !slopes.cases.is_empty() {
                    learner.change(|method, heads| match (method, boosting(learner)) {
                        (Method::Boosted(boosted), Some(settings)) => {
                            boosted.add_tree(learner, heads, &slopes, settings)
                        }
                        _ => Ok(()),
                    })?;
                    self.has_grown = true;
                    if objective.has_plans() && boosting(learner).is_some_and(|own| own.has_newton_leaves) {
                        let mode = fixed(planner, random);
                        shorten(learner, || objective.whole(planner, overall, mode))?;
                    }
                }
                *done += 1;
            }
            last = Some(loss);
        }
        Ok(last)
    }
}
