//! Reads the layers that are fitted to data: `standardize`, `membership` and `nearest`.

use super::labelled::{Labelled, certain_answers};
use super::layers::{LayerReader, MAX_SIZE};
use crate::diagnostic::{Result, fault, suggest};
use crate::program::ChoiceKind;
use crate::syntax::show;
use crate::tensor::{Family, Layer, Membership, Nearest, Sample, Standard};
use crate::term::{Term, arithmetic};
use ndarray::Array2;
use std::sync::Arc;

/// What the layers so far have made of the network's input.
#[derive(Default)]
pub enum Earlier {
    #[default]
    Nothing,
    Standardized(Standard),
    Other,
}

impl LayerReader<'_, '_> {
    /// The points as the next layer will see them.
    fn sample(&mut self, goal: Term, items: &[Term], labels: Vec<Vec<u32>>) -> Result<Sample> {
        let (store, wrong) = (&self.grounder.store, |problem: &str, hint| {
            fault(format!("`{}` {problem}", show(&self.grounder.store, goal)), hint)
        });
        let rows = self.grounder.world.oracle.values(store, items)?;
        let width = rows.first().map_or(0, Vec::len);
        let points = Array2::from_shape_vec((rows.len(), width), rows.concat())
            .ok()
            .filter(|_| rows.iter().all(|row| row.len() == width));
        let mut points =
            points.ok_or_else(|| wrong("gives points of several sizes", "every point needs the same coordinates"))?;
        match &self.earlier {
            Earlier::Nothing => {}
            Earlier::Standardized(standard) if standard.means.len() == width => {
                standard.apply(points.as_slice_mut().unwrap_or_default(), 1)
            }
            _ => {
                return Err(wrong(
                    "gives points that earlier layers would change",
                    "put this layer first, or straight after `standardize`",
                ));
            }
        }
        Ok(Sample { points, labels })
    }

    fn labelled_sample(&mut self, goal: Term, concepts: Term) -> Result<Sample> {
        let labels = self.items(concepts)?;
        let Labelled { items, sets, .. } = Labelled::read(self.grounder, goal, Some(labels))?;
        self.sample(goal, &items, sets)
    }

    /// Refuses a neural clause that lists the same concepts in another order, which would swap their degrees.
    fn check_order(&mut self, concepts: Term) -> Result<()> {
        let (own, store) = (self.items(concepts)?, &self.grounder.store);
        for rule in self
            .networks
            .program
            .database
            .choices
            .iter()
            .filter(|rule| matches!(rule.kind, ChoiceKind::NeuralLabel | ChoiceKind::NeuralChoice { .. }))
        {
            let Some(&[network, _, values, ..]) = store.as_list(rule.weights).as_deref() else { continue };
            let values =
                store.as_list(values).filter(|values| show(store, network) == self.name && values.len() == own.len());
            if values.is_some_and(|values| values != own && own.iter().all(|concept| values.contains(concept))) {
                let hint = format!("list them as the network does: {}", show(store, concepts));
                return Err(fault("this clause has the network's concepts in another order", hint).at(rule.span));
            }
        }
        Ok(())
    }

    fn positive(&self, term: Term) -> Option<f64> {
        arithmetic::constant(&self.grounder.store, term)
            .ok()
            .map(|number| number.to_f64())
            .filter(|&number| number > 0.)
    }

    pub(super) fn standardize(&mut self, goal: Term, deviation: Term) -> Result<Layer> {
        let wrong = || fault("this is not a standard deviation", "give a number above 0");
        let (deviation, items) =
            (self.positive(deviation).ok_or_else(wrong)?, certain_answers(self.grounder, goal, 1)?);
        Ok(Layer::Standardize(Standard::of(&self.sample(goal, &items, Vec::new())?, deviation)))
    }

    pub(super) fn nearest(&mut self, count: Term, concepts: Term, goal: Term) -> Result<Layer> {
        self.check_order(concepts)?;
        let (count, sample) = (self.number(count, 1..=MAX_SIZE)?, self.labelled_sample(goal, concepts)?);
        Ok(Layer::Nearest(Arc::new(Nearest::new(count, self.items(concepts)?.len(), sample)?)))
    }

    pub(super) fn membership(&mut self, family: Term, concepts: Term, options: &[Term]) -> Result<Layer> {
        self.check_order(concepts)?;
        let name = show(&self.grounder.store, family);
        let family = Family::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1).ok_or_else(|| {
            fault(format!("`{name}` is not a membership function"), suggest(&name, Family::NAMES.map(|entry| entry.0)))
        })?;
        let mut function =
            Membership { family, concepts: self.values(concepts)?, fields: 1, scale: 5., epsilon: 1e-4, start: None };
        let has_centres = matches!(family, Family::Rbf | Family::Prototype | Family::Cuboid);
        for &option in options {
            let store = &self.grounder.store;
            match store.parts(option) {
                Some(("fields", &[count])) => function.fields = self.number(count, 1..=1024)?,
                Some(("start", &[goal])) if has_centres => function.start = Some(self.labelled_sample(goal, concepts)?),
                Some(("scale", &[scale])) if !has_centres && let Some(scale) = self.positive(scale) => {
                    function.scale = scale
                }
                Some(("epsilon", &[floor]))
                    if family == Family::Rbf
                        && let Some(floor) = self.positive(floor) =>
                {
                    function.epsilon = floor
                }
                _ => {
                    let own = match family {
                        Family::Rbf => "start(Goal) and epsilon(Positive)",
                        _ if has_centres => "start(Goal)",
                        _ => "scale(Positive)",
                    };
                    return Err(fault(
                        format!("`{name}` cannot take `{}`", show(store, option)),
                        format!("it takes fields(Count), {own}"),
                    ));
                }
            }
        }
        Ok(Layer::Membership(Arc::new(function)))
    }
}
