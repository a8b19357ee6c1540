//! `train` and `evaluate` blocks.

use super::clause::weight_and_atom;
use super::optimizer::{Curve, Optimizer, OptimizerRule, optimizer};
use super::settings::{Settings, condition, count, each, flag, number, penalty, positive, share, word};
use super::{Calibrate, Folds, Metric, Mine, Period, Semantics};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node};
use crate::term::{Store, Term};

#[derive(Clone)]
pub enum Action {
    Train(Box<Train>),
    Calibrate(Calibrate),
    Evaluate(Evaluate),
    Mine(Mine),
    Folds(Folds),
    Export(Export),
}

#[derive(Clone)]
pub struct Export {
    pub name: String,
    /// Called with two more arguments, it gives each key and its tensor or tree.
    pub on: (Term, Span),
    pub given: Vec<(Term, Span)>,
}

impl Action {
    /// Every list of example sets that the action reads, in its inner blocks too.
    pub fn sets(&self) -> impl Iterator<Item = &Sets> {
        let inner = if let Action::Folds(folds) = self { &folds.actions[..] } else { &[] };
        self.own_sets().chain(inner.iter().flat_map(Action::own_sets))
    }

    pub fn own_sets(&self) -> impl Iterator<Item = &Sets> {
        let (on, others) = match self {
            Action::Train(train) => {
                let (calibrate, history) =
                    (train.calibrate.as_ref().map(|own| &own.0.on), train.history.as_ref().map(|own| &own.0));
                let [best, labels] = [train.best.as_ref(), history].map(|own| own.and_then(|own| own.labels.as_ref()));
                (Some(&train.on), [train.validate.as_ref(), calibrate, history.map(|own| &own.on), best, labels])
            }
            Action::Evaluate(evaluate) => (Some(&evaluate.on), [evaluate.labels.as_ref(), None, None, None, None]),
            Action::Calibrate(calibrate) => (Some(&calibrate.on), [None; 5]),
            Action::Mine(_) | Action::Folds(_) | Action::Export(_) => (None, [None; 5]),
        };
        on.into_iter().chain(others.into_iter().flatten())
    }

    pub(super) fn sets_mut(&mut self) -> Vec<&mut Sets> {
        match self {
            Action::Train(train) => {
                let Train { on, validate, best, calibrate, history, .. } = &mut **train;
                let scored =
                    best.iter_mut().chain(history.iter_mut().map(|own| &mut own.0)).flat_map(Evaluate::sets_mut);
                [on].into_iter()
                    .chain(validate)
                    .chain(calibrate.iter_mut().map(|own| &mut own.0.on))
                    .chain(scored)
                    .collect()
            }
            Action::Evaluate(evaluate) => evaluate.sets_mut().collect(),
            Action::Calibrate(calibrate) => vec![&mut calibrate.on],
            Action::Mine(_) | Action::Folds(_) | Action::Export(_) => Vec::new(),
        }
    }

    /// What its results are reported under.
    pub fn name(&self) -> Option<&str> {
        match self {
            Action::Train(_) => None,
            Action::Calibrate(calibrate) => Some(&calibrate.name),
            Action::Evaluate(evaluate) => Some(&evaluate.name),
            Action::Mine(mine) => Some(mine.name.text()),
            Action::Folds(folds) => Some(&folds.name),
            Action::Export(export) => Some(&export.name),
        }
    }
}

/// Which examples an action reads, and under what.
#[derive(Clone)]
pub struct Sets {
    /// Each goal that names examples, a theory or advice, with its weight and place.
    pub goals: Vec<(Term, f64, Span)>,
    /// Goals that, called with one more argument, give the facts that hold for this action only.
    pub given: Vec<(Term, Span)>,
    pub semantics: Option<Semantics>,
    pub skips_unprovable: bool,
}

#[derive(Clone)]
pub struct Train {
    pub span: Span,
    pub on: Sets,
    /// These two are absent if the block does not set them.
    pub epochs: Option<usize>,
    pub batch: Option<usize>,
    pub shuffle: bool,
    pub optimizers: Vec<OptimizerRule>,
    pub validate: Option<Sets>,
    /// What chooses the epoch to keep, in place of the loss.
    pub best: Option<Evaluate>,
    pub patience: Option<usize>,
    /// The most that all the gradients of a step may measure together.
    pub clip: Option<f64>,
    /// The satisfaction at which training stops.
    pub stop_at: Option<f64>,
    pub weight_penalty: f64,
    /// Whether it goes on with the optimisers and the epoch of the block before.
    pub resumes: bool,
    pub is_wanted: bool,
    /// It runs at the end too.
    pub calibrate: Option<(Calibrate, Period)>,
    pub history: Option<(Evaluate, Period)>,
}

#[derive(Clone)]
pub struct Evaluate {
    pub name: String,
    pub span: Span,
    pub on: Sets,
    /// Empty if the block names none.
    pub metrics: Vec<Metric>,
    /// What right explanations cite: the name of a predicate, or the numbers of features.
    pub theory: Option<(Term, Span)>,
    /// The labels that `macro_f1` leaves out.
    pub ignored: Vec<Term>,
    /// The labelled inputs that each network is measured on.
    pub labels: Option<Sets>,
    /// The options set this, rather than the block.
    pub lists_predictions: bool,
    /// The coordinates to draw the cases by, counted from 0. Empty for all of them.
    pub plot: Option<Vec<usize>>,
}

impl Evaluate {
    pub(super) fn sets_mut(&mut self) -> impl Iterator<Item = &mut Sets> {
        std::iter::once(&mut self.on).chain(&mut self.labels)
    }
}

pub(super) fn goal(node: &Node, store: &mut Store) -> Result<(Term, Span)> {
    match node.kind {
        Kind::Name(_) => Ok((node.lower(store), node.span)),
        _ => Err(fault("expected a name", "write an atom or a compound term, such as `sums(train)`")),
    }
}

fn weighted_goals(node: &Node, store: &mut Store) -> Result<Vec<(Term, f64, Span)>> {
    let weighted = |item: &Node, store: &mut Store| {
        let (weight, item) =
            weight_and_atom(item).map_or((Ok(1.), item), |(weight, item)| (number(weight, store), item));
        match (weight?, goal(item, store)?) {
            (weight, (goal, span)) if weight >= 0. => Ok((goal, weight, span)),
            _ => Err(fault("a set's weight is negative", "it must be 0 or more")),
        }
    };
    each(weighted)(node, store)
}

fn sets(settings: &mut Settings) -> Sets {
    Sets {
        goals: settings.require("on", "my_examples", weighted_goals).unwrap_or_default(),
        given: settings.get("given", each(goal)).unwrap_or_default(),
        semantics: settings.get("semantics", Semantics::read),
        skips_unprovable: false,
    }
}

pub(super) fn skipping_sets(settings: &mut Settings) -> Sets {
    let on = sets(settings);
    Sets {
        skips_unprovable: settings.get("unprovable", word(&[("skip", true), ("error", false)])).unwrap_or(false),
        ..on
    }
}

pub fn train(mut settings: Settings) -> Train {
    let (span, on) = (settings.span, skipping_sets(&mut settings));
    let batch = |node: &Node, store: &mut Store| {
        if node.as_atom() == Some("full") { Ok(usize::MAX) } else { count(1)(node, store) }
    };
    let default_settings = [settings.store.float(0.001), Term::index(0)];
    let default =
        OptimizerRule { group: None, optimizer: Optimizer::Adam, settings: default_settings, curve: Curve::Flat, span };
    let mut train = Train {
        span,
        epochs: settings.get("epochs", count(0)),
        batch: settings.get("batch", batch),
        shuffle: settings.get("shuffle", flag).unwrap_or(true),
        optimizers: settings.get("optimizer", each(optimizer)).unwrap_or(vec![default]),
        validate: settings.get("validate", weighted_goals).map(|goals| Sets { goals, ..on.clone() }),
        best: None,
        calibrate: None,
        history: None,
        patience: settings.get("patience", count(1)),
        clip: settings.get("clip", positive),
        stop_at: settings.get("stop_at", share),
        weight_penalty: settings.get("weight_penalty", penalty).unwrap_or(0.),
        resumes: settings.get("resume", flag).unwrap_or(false),
        is_wanted: settings.get("when", condition).unwrap_or(true),
        on,
    };
    let best = settings.get("best", |node, store| match word(Metric::NAMES)(node, store)? {
        Metric::LabelPrecision => {
            Err(fault("this is a figure for each label", "use `label_precision_mean` or `label_precision_min`")
                .at(node.span))
        }
        metric => Ok(metric),
    });
    train.best =
        best.zip(train.validate.clone()).map(|(metric, on)| scoring(String::new(), on, vec![metric], &mut settings));
    if (train.patience.is_some() || best.is_some()) && train.validate.is_none() {
        settings.require("validate", "my_examples(dev)", |_, _| Ok(()));
    }
    settings.finish();
    train
}

pub fn evaluate(name: String, mut settings: Settings) -> Evaluate {
    let on = sets(&mut settings);
    if let Some(&(_, _, span)) = on.goals.iter().find(|(_, weight, _)| *weight != 1.) {
        settings.faults.push(fault("`evaluate` does not weigh sets", "remove the weight").at(span));
    }
    let metrics = settings.get("metrics", each(word(Metric::NAMES))).unwrap_or_default();
    let plot = settings.get("plot", |node, store| match node.as_atom() {
        Some(_) => Ok(flag(node, store)?.then(Vec::new)),
        None if !matches!(node.one_or_many().len(), 2 | 3) => {
            Err(fault("a plot has two or three coordinates", "write `true`, or their numbers, as in `[1, 2]`"))
        }
        None => Ok(Some(each(count(1))(node, store)?.into_iter().map(|number| number - 1).collect())),
    });

    let evaluate = Evaluate { plot: plot.flatten(), ..scoring(name, on, metrics, &mut settings) };
    settings.finish();
    evaluate
}

/// Reads the keys that some metrics have.
fn scoring(name: String, on: Sets, metrics: Vec<Metric>, settings: &mut Settings) -> Evaluate {
    let term = |node: &Node, store: &mut Store| Ok((node.lower(store), node.span));
    let theory =
        metrics.contains(&Metric::ExplanatoryFidelity).then(|| settings.require("theory", "my_rule", term)).flatten();
    let ignored = metrics.contains(&Metric::MacroF1).then(|| settings.get("ignore", each(term))).flatten();
    let ignored = ignored.into_iter().flatten().map(|label| label.0).collect();
    let labels = metrics.iter().any(|metric| metric.of_each_network().is_some()).then(|| {
        let goals = settings.get("labels", weighted_goals).unwrap_or_else(|| on.goals.clone());
        Sets { goals, semantics: Some(Semantics::Exact), ..on.clone() }
    });
    Evaluate { name, span: settings.span, on, metrics, theory, ignored, labels, lists_predictions: false, plot: None }
}

pub fn export(name: String, mut settings: Settings) -> Export {
    let on = settings.require("on", "my_vectors", goal).unwrap_or((Term::NIL, Span::default()));
    let export = Export { name, on, given: settings.get("given", each(goal)).unwrap_or_default() };
    settings.finish();
    export
}
