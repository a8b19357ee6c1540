//! The settings of each way to learn a predicate.

use super::Prediction;
use super::actions::goal;
use super::settings::{Settings, count, flag, number, penalty, positive, share, word};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::Node;
use crate::term::{Store, Term};

pub enum Learning {
    Boosting(Boosting),
    Composition(Composition),
}

impl Learning {
    pub(super) fn read(settings: &mut Settings, prediction: Prediction) -> Learning {
        let methods = word(&[("boosted_trees", false), ("crm", true)]);
        let method = |node: &Node, store: &mut Store| match (methods(node, store)?, prediction) {
            (true, Prediction::Number(_)) => Err(fault("a CRM predicts classes, not numbers", "use `boosted_trees`")),
            (is_crm, _) => Ok(is_crm),
        };
        match settings.require("with", "boosted_trees", method) {
            Some(true) => Learning::Composition(composition(settings)),
            _ => Learning::Boosting(boosting(settings, prediction)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Boosting {
    pub trees: usize,
    /// The most tests on a path, tests in a tree, and literals in a test.
    pub depth: usize,
    pub splits: usize,
    pub literals: usize,
    /// The most variables that the tests on a path bring in.
    pub variables: usize,
    pub min_leaf: usize,
    /// How many tests the search for one tries to lengthen.
    pub expansions: usize,
    pub has_thresholds: bool,
    /// Absent if it is fitted.
    pub prior: Option<f64>,
    pub has_newton_leaves: bool,
    pub rate: f64,
    pub damping: f64,
    /// The negatives that a tree's search draws for each positive.
    pub negatives: f64,
    /// The most cases that it draws.
    pub sample: usize,
    /// Whether drawn cases stand for the others, and the leaves are fitted to all.
    pub reweights: bool,
}

const HONEST: Boosting = Boosting {
    trees: 10,
    depth: 5,
    splits: 8,
    literals: 2,
    variables: 7,
    min_leaf: 3,
    expansions: 10,
    has_thresholds: true,
    prior: None,
    has_newton_leaves: true,
    rate: 0.7,
    damping: 1.,
    negatives: 2.,
    sample: 3000,
    reweights: true,
};

/// RDN-Boost as BoostSRL has it.
const CLASSIC: Boosting = Boosting {
    depth: 4,
    has_thresholds: false,
    prior: Some(-1.8),
    has_newton_leaves: false,
    rate: 1.,
    damping: 0.,
    sample: usize::MAX,
    reweights: false,
    ..HONEST
};

/// Reads a value, or a word that stands for `meaning`.
fn or_word<T: Copy>(
    (word, meaning): (&str, T),
    read: impl Fn(&Node, &mut Store) -> Result<T>,
) -> impl Fn(&Node, &mut Store) -> Result<T> {
    move |node, store| if node.as_atom() == Some(word) { Ok(meaning) } else { read(node, store) }
}

fn boosting(settings: &mut Settings, prediction: Prediction) -> Boosting {
    let mut usual = settings.get("preset", word(&[("default", HONEST), ("classic", CLASSIC)])).unwrap_or(HONEST);
    if prediction != Prediction::Truth {
        usual.prior = usual.prior.map(|_| 0.);
        settings.refuse("negatives", "only a predicate without `?` has negative examples");
    }
    let prior = or_word(("fitted", None), |node, store| number(node, store).map(Some));
    let negatives = or_word(("all", f64::INFINITY), positive);
    Boosting {
        trees: settings.get("trees", count(0)).unwrap_or(usual.trees),
        depth: settings.get("depth", count(1)).unwrap_or(usual.depth),
        splits: settings.get("splits", count(1)).unwrap_or(usual.splits),
        literals: settings.get("literals", count(1)).unwrap_or(usual.literals),
        variables: settings.get("variables", count(0)).unwrap_or(usual.variables),
        min_leaf: settings.get("min_leaf", count(1)).unwrap_or(usual.min_leaf),
        expansions: settings.get("expansions", count(0)).unwrap_or(usual.expansions),
        has_thresholds: settings.get("thresholds", flag).unwrap_or(usual.has_thresholds),
        prior: settings.get("prior", prior).unwrap_or(usual.prior),
        has_newton_leaves: settings
            .get("leaves", word(&[("newton", true), ("mean", false)]))
            .unwrap_or(usual.has_newton_leaves),
        rate: settings.get("rate", positive).unwrap_or(usual.rate),
        damping: settings.get("damping", penalty).unwrap_or(usual.damping),
        negatives: match prediction {
            Prediction::Truth => settings.get("negatives", negatives).unwrap_or(usual.negatives),
            _ => f64::INFINITY,
        },
        sample: settings.get("sample", or_word(("all", usize::MAX), count(1))).unwrap_or(usual.sample),
        reweights: settings.get("reweight", flag).unwrap_or(usual.reweights),
    }
}

/// How a CRM's features are found.
pub struct Construction {
    pub is_guided: bool,
    /// The most literals in a simple feature, and the most layers.
    pub literals: usize,
    pub depth: usize,
    /// The most features that are drawn for a layer, or that the labels choose in all.
    pub width: usize,
    /// The draws in a row that may fail before a layer ends.
    pub trials: usize,
    /// Absent if it follows the number of cases.
    pub support: Option<usize>,
    pub precision: f64,
    /// The penalty on the squared weights while the labels choose features.
    pub damping: f64,
}

pub struct Composition {
    pub construction: Construction,
    pub starts_uniform: bool,
    /// With one more argument, it gives the facts of a network that is built already.
    pub network: Option<(Term, Span)>,
    /// With a case's inputs and one more argument, it gives the numbers of its true features.
    pub rows: Option<(Term, Span)>,
}

fn composition(settings: &mut Settings) -> Composition {
    let (network, starts) = (settings.get("network", goal), [("even", false), ("uniform", true)]);
    if network.is_some() {
        let keys = ["construction", "literals", "depth", "width", "trials", "support", "precision", "damping"];
        keys.iter().for_each(|key| settings.refuse(key, "the features are those of `network`"));
    }
    let is_guided = settings.get("construction", word(&[("guided", true), ("random", false)])).unwrap_or(true);
    if is_guided {
        settings.refuse("trials", "it is for `construction = random`");
    }
    let trials = settings.get("trials", count(1));
    let guided_penalty = |node: &Node, store: &mut Store| match is_guided {
        true => penalty(node, store),
        false => Err(fault("the random construction has no `damping`", "leave it out, or set it to `none`")),
    };
    let damping = settings.get("damping", or_word(("none", 0.), guided_penalty));
    let construction = Construction {
        is_guided,
        literals: settings.get("literals", count(1)).unwrap_or(2),
        depth: settings.get("depth", count(1)).unwrap_or(if is_guided { 4 } else { 3 }),
        width: settings.get("width", count(1)).unwrap_or(250),
        damping: damping.unwrap_or(2.),
        trials: trials.unwrap_or(100),
        support: settings.get("support", count(1)),
        precision: settings.get("precision", share).unwrap_or(0.),
    };
    let rows = settings.get("features", goal);
    if rows.is_some() && network.is_none() {
        settings.require("network", "my_network", |_, _| Ok(()));
    }
    Composition { construction, starts_uniform: settings.get("start", word(&starts)).unwrap_or(false), network, rows }
}
