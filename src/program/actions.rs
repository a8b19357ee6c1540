//! `train` and `evaluate` blocks.

use super::Semantics;
use super::clause::weight_and_atom;
use super::settings::{Settings, count, each, flag, number, word};
use crate::diagnostic::{At, Result, Span, fault, suggest};
use crate::syntax::{Kind, Node};
use crate::term::{Store, Term, arithmetic};

pub enum Action {
    Train(Train),
    Evaluate(Evaluate),
}

impl Action {
    /// Every list of example sets that the action reads.
    pub fn sets(&self) -> impl Iterator<Item = &Sets> {
        let (on, validate) = match self {
            Action::Train(train) => (&train.on, train.validate.as_ref()),
            Action::Evaluate(evaluate) => (&evaluate.on, None),
        };
        std::iter::once(on).chain(validate)
    }
}

/// Which examples an action reads, and under what.
#[derive(Clone)]
pub struct Sets {
    /// Each `examples` goal, with its weight and place.
    pub goals: Vec<(Term, f64, Span)>,
    /// Goals that, called with one more argument, give the facts that hold for this action only.
    pub given: Vec<(Term, Span)>,
    pub semantics: Option<Semantics>,
    pub skips_unprovable: bool,
}

pub struct Train {
    pub span: Span,
    pub on: Sets,
    pub epochs: usize,
    pub batch: usize,
    pub shuffle: bool,
    pub optimizers: Vec<OptimizerRule>,
    pub validate: Option<Sets>,
    pub patience: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimizer {
    Adam,
    Sgd,
}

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
            let setting =
                store.rewrite(setting, &mut |_, part| (part == Term::named("$epoch")).then_some(Term::index(epoch)));
            let value = arithmetic::constant(store, setting).at(self.span)?.to_f64();
            let wrong = || fault(format!("an optimiser's setting is {value} in epoch {epoch}"), "it must be 0 or more");
            if value >= 0. && value.is_finite() { Ok(value) } else { Err(wrong().at(self.span)) }
        };
        Ok([value(self.settings[0])?, value(self.settings[1])?])
    }
}

pub struct Evaluate {
    pub name: String,
    pub span: Span,
    pub on: Sets,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Accuracy,
    CalibrationError,
    NegativeLogLikelihood,
    SquaredError,
}

impl Metric {
    const NAMES: [(&str, Metric); 4] = [
        ("accuracy", Metric::Accuracy),
        ("ece", Metric::CalibrationError),
        ("nll", Metric::NegativeLogLikelihood),
        ("mse", Metric::SquaredError),
    ];

    pub fn name(self) -> &'static str {
        Metric::NAMES.iter().find(|(_, metric)| *metric == self).map_or("", |(name, _)| name)
    }
}

fn goal(node: &Node, store: &mut Store) -> Result<(Term, Span)> {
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
        semantics: settings.get("semantics", |node, _| Semantics::read(node)),
        skips_unprovable: false,
    }
}

fn optimizer(node: &Node, store: &mut Store) -> Result<OptimizerRule> {
    let (group, method) = match node.parts() {
        Some((":", [group, method])) => (Some(group.lower(store)), method),
        _ => (None, node),
    };
    let (optimizer, args) = match method.parts().unwrap_or(("", &[])) {
        ("adam", args @ ([_] | [_, _])) => (Optimizer::Adam, args),
        ("sgd", args @ ([_] | [_, _])) => (Optimizer::Sgd, args),
        ("adam" | "sgd", _) => {
            let hint = "write adam(Rate), adam(Rate, WeightDecay), sgd(Rate) or sgd(Rate, Momentum)";
            return Err(fault("an optimiser takes a rate", hint).at(method.span));
        }
        (name, _) => return Err(fault("unknown optimiser", suggest(name, ["adam", "sgd"])).at(method.span)),
    };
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
    let train = Train {
        span,
        epochs: settings.get("epochs", count(0)).unwrap_or(1),
        batch: settings.get("batch", batch).unwrap_or(32),
        shuffle: settings.get("shuffle", flag).unwrap_or(true),
        optimizers: settings.get("optimizer", each(optimizer)).unwrap_or(vec![default]),
        validate: settings.get("validate", weighted_goals).map(|goals| Sets { goals, ..on.clone() }),
        patience: settings.get("patience", count(1)),
        on,
    };
    if train.patience.is_some() && train.validate.is_none() {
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
    let metrics = settings.get("metrics", each(word(&Metric::NAMES))).unwrap_or(vec![Metric::Accuracy]);
    let evaluate = Evaluate { name, span: settings.span, on, metrics };
    settings.finish();
    evaluate
}
