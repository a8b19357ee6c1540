//! The `optimizer` of a `train` block, and how its rate changes.

use super::scheduled;
use crate::diagnostic::{At, Result, Span, fault, suggest};
use crate::syntax::Node;
use crate::term::{Store, Term};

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
    pub(super) settings: [Term; 2],
    pub curve: Curve,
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

pub(super) fn optimizer(node: &Node, store: &mut Store) -> Result<OptimizerRule> {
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
    let (curve, rate) = match args[0].parts() {
        Some(("cosine_decay", [rate])) => (Curve::Cosine, rate),
        Some(("one_cycle", [rate])) => (Curve::OneCycle, rate),
        _ => (Curve::Flat, &args[0]),
    };
    let settings = [rate.lower(store), args.get(1).map_or(Term::index(0), |second| second.lower(store))];
    let rule = OptimizerRule { group, optimizer, settings, curve, span: node.span };
    rule.settings(store, 1).map(|_| rule)
}

/// What multiplies the rate as a block's steps go by.
#[derive(Clone, Copy)]
pub enum Curve {
    Flat,
    Cosine,
    OneCycle,
}

impl Curve {
    /// `done` is the share of the steps that are over. The one cycle is PyTorch's, without its change of momentum.
    pub fn at(self, done: f64) -> f64 {
        let glide =
            |from: f64, to: f64, share: f64| to + (from - to) * (1. + libm::cos(std::f64::consts::PI * share)) / 2.;
        match self {
            Curve::Flat => 1.,
            Curve::Cosine => glide(1., 0., done),
            Curve::OneCycle if done < 0.3 => glide(0.04, 1., done / 0.3),
            Curve::OneCycle => glide(1., 4e-6, (done - 0.3) / 0.7),
        }
    }
}
