//! `train` and `evaluate` blocks.

use super::clause::weight_and_atom;
use super::settings::{Settings, count, each, flag, number, penalty, positive, share, word};
use super::{Folds, Metric, Mine, Semantics, scheduled};
use crate::diagnostic::{At, Result, Span, fault, suggest};
use crate::syntax::{Kind, Node};
use crate::term::{Store, Term};

#[derive(Clone)]
pub enum Action {
    Train(Train),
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
        let (on, validate) = match self {
            Action::Train(train) => (Some(&train.on), train.validate.as_ref()),
            Action::Evaluate(evaluate) => (Some(&evaluate.on), None),
            Action::Mine(_) | Action::Folds(_) | Action::Export(_) => (None, None),
        };
        on.into_iter().chain(validate)
    }

    /// What its results are reported under.
    pub fn name(&self) -> Option<&str> {
        match self {
            Action::Train(_) => None,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimizer {
    Adam,
    Sgd,
    Adagrad,
    RmsProp,
    Ftrl,
}

impl Optimizer {
    /// The name, and that of the setting which may follow the rate.
    const FORMS: [(&str, Optimizer, Option<&str>); 5] = [
        ("adam", Optimizer::Adam, Some("WeightDecay")),
        ("sgd", Optimizer::Sgd, Some("Momentum")),
        ("adagrad", Optimizer::Adagrad, None),
        ("rmsprop", Optimizer::RmsProp, None),
        ("ftrl", Optimizer::Ftrl, None),
    ];
}

#[derive(Clone)]
pub struct OptimizerRule {
    /// The network, or the `name/arity` of learnable probabilities, that it moves. `None` is everything.
    pub group: Option<Term>,
    pub optimizer: Optimizer,
    /// The rate, and then Adam's weight decay or SGD's momentum. They may use `$epoch`.
    settings: [Term; 2],
    pub span: Span,
}

impl OptimizerRule {
    /// The rate and the second setting in an epoch, counted from 1.
    pub fn settings(&self, store: &mut Store, epoch: usize) -> Result<[f64; 2]> {
        let mut value = |setting| {
            let value = scheduled(store, setting, epoch).at(self.span)?;
            let wrong = || fault(format!("an optimiser's setting is {value} in epoch {epoch}"), "it must be 0 or more");
            if value >= 0. && value.is_finite() { Ok(value) } else { Err(wrong().at(self.span)) }
        };
        Ok([value(self.settings[0])?, value(self.settings[1])?])
    }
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
    pub lists_predictions: bool,
    /// The coordinates to draw the cases by, counted from 0. Empty for all of them.
    pub plot: Option<Vec<usize>>,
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

fn optimizer(node: &Node, store: &mut Store) -> Result<OptimizerRule> {
    let (group, method) = match node.parts() {
        Some((":", [group, method])) => (Some(group.lower(store)), method),
        _ => (None, node),
    };
    let (name, args) = method.parts().unwrap_or(("", &[]));
    let found = Optimizer::FORMS.iter().find(|form| form.0 == name);
    let unknown = || fault("unknown optimiser", suggest(name, Optimizer::FORMS.map(|form| form.0))).at(method.span);
    let &(_, optimizer, second) = found.ok_or_else(unknown)?;
    if args.is_empty() || args.len() > 1 + usize::from(second.is_some()) {
        let longer = second.map_or(String::new(), |second| format!(" or {name}(Rate, {second})"));
        return Err(fault("an optimiser takes a rate", format!("write {name}(Rate){longer}")).at(method.span));
    }
    let settings = [args[0].lower(store), args.get(1).map_or(Term::index(0), |second| second.lower(store))];
    let rule = OptimizerRule { group, optimizer, settings, span: node.span };
    rule.settings(store, 1).map(|_| rule)
}

pub fn train(mut settings: Settings) -> Train {
    let (span, mut on) = (settings.span, sets(&mut settings));
    on.skips_unprovable = settings.get("unprovable", word(&[("skip", true), ("error", false)])).unwrap_or(false);
    let batch = |node: &Node, store: &mut Store| {
        if node.as_atom() == Some("full") { Ok(usize::MAX) } else { count(1)(node, store) }
    };
    let default_settings = [settings.store.float(0.001), Term::index(0)];
    let default = OptimizerRule { group: None, optimizer: Optimizer::Adam, settings: default_settings, span };
    let mut train = Train {
        span,
        epochs: settings.get("epochs", count(0)),
        batch: settings.get("batch", batch),
        shuffle: settings.get("shuffle", flag).unwrap_or(true),
        optimizers: settings.get("optimizer", each(optimizer)).unwrap_or(vec![default]),
        validate: settings.get("validate", weighted_goals).map(|goals| Sets { goals, ..on.clone() }),
        best: None,
        patience: settings.get("patience", count(1)),
        clip: settings.get("clip", positive),
        stop_at: settings.get("stop_at", share),
        weight_penalty: settings.get("weight_penalty", penalty).unwrap_or(0.),
        resumes: settings.get("resume", flag).unwrap_or(false),
        on,
    };
    let best = settings.get("best", word(Metric::NAMES));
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
    let lists_predictions = settings.get("predictions", flag).unwrap_or(false);
    let evaluate = Evaluate { plot: plot.flatten(), lists_predictions, ..scoring(name, on, metrics, &mut settings) };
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
    Evaluate { name, span: settings.span, on, metrics, theory, ignored, lists_predictions: false, plot: None }
}

pub fn export(name: String, mut settings: Settings) -> Export {
    let on = settings.require("on", "my_vectors", goal).unwrap_or((Term::NIL, Span::default()));
    let export = Export { name, on, given: settings.get("given", each(goal)).unwrap_or_default() };
    settings.finish();
    export
}
