//! What a drawing of learnt concepts shows.

use super::multilabel::Rankings;
use crate::diagnostic::{Result, fault};
use crate::ground::Oracle;
use crate::infer::{Planner, constant};
use crate::syntax::{Style, Writer, show};
use crate::term::Term;

/// The most points, times concepts, in one plot.
const MOST_MARKS: usize = 1_000_000;

/// The cases of an `evaluate` block as points, with their degree in each concept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plot {
    /// Which two or three of a point's numbers are drawn, counted from 1.
    pub coordinates: Vec<usize>,
    /// Those numbers, for each case.
    pub points: Vec<Vec<f32>>,
    /// One for each label.
    pub concepts: Vec<Concept>,
}

/// One panel of a plot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Concept {
    /// The label.
    pub name: String,
    /// For each point, its degree and whether it has the label.
    pub degrees: Vec<(f64, bool)>,
    /// The low and the high corner of each cuboid. Those of a prototype are the same.
    pub boxes: Vec<[Vec<f32>; 2]>,
}

/// `goals` are those of the cases. `wanted` are coordinates from 0, or none for all.
pub fn plot(planner: &mut Planner, goals: &[Term], rankings: &Rankings, wanted: &[usize]) -> Result<Plot> {
    if goals.len() * rankings.labels.len() > MOST_MARKS {
        let hint = format!("the limit is {MOST_MARKS}; evaluate fewer cases for the plot");
        return Err(fault(format!("this plot has {} points in {} panels", goals.len(), rankings.labels.len()), hint));
    }
    let (instance, store) = (planner.answers(goals[0])?, &planner.grounder.store);
    let is_point = |&arg: &Term| {
        arg.as_tensor().is_some() || store.as_list(arg).is_some_and(|items| !items.is_empty() && arg.is_ground())
    };
    let point = |&goal: &Term| {
        let missing = || {
            fault(
                format!("{} has no point to draw", show(store, goal)),
                "one argument must be a tensor or a list of numbers",
            )
        };
        store.args(goal).iter().copied().find(is_point).ok_or_else(missing)
    };
    let whole = planner.runtime.values(store, &goals.iter().map(point).collect::<Result<Vec<_>>>()?)?;
    let width = whole.iter().map(Vec::len).min().unwrap_or(0);
    let coordinates: Vec<usize> = if wanted.is_empty() { (0..width).collect() } else { wanted.to_vec() };
    if !matches!(coordinates.len(), 2 | 3) || coordinates.iter().any(|&at| at >= width) {
        return Err(fault(
            format!("these points have {width} coordinates"),
            "choose two or three of them, as in `plot = [1, 2]`",
        ));
    }
    let chosen = |point: &Vec<f32>| coordinates.iter().map(|&at| point[at]).collect();
    let outlines = instance.plan().first_source().map_or(Ok(Vec::new()), |source| source.0.outlines(width))?;
    let concept = |(at, &label): (usize, &Term)| {
        let key = constant(store, label)?.text();
        Ok(Concept {
            name: Writer { style: Style::Plain, ..Writer::quoted(store, planner.runtime.operators) }.text(label),
            degrees: rankings.cases.iter().map(|case| case.get(at).copied().unwrap_or_default()).collect(),
            boxes: outlines
                .iter()
                .filter(|each| each.concept == key)
                .map(|each| each.corners.each_ref().map(chosen))
                .collect(),
        })
    };
    Ok(Plot {
        points: whole.iter().map(chosen).collect(),
        concepts: rankings.labels.iter().enumerate().map(concept).collect::<Result<_>>()?,
        coordinates: coordinates.iter().map(|at| at + 1).collect(),
    })
}
