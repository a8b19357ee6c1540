//! `learn` blocks: predicates whose clauses are found from examples.

use super::link::Linker;
use super::modes::{WIDEST_MODE, signed};
use super::settings::{Settings, count, each, flag, number, penalty, word};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node, Parsed};
use crate::term::{Store, Symbol, Term};

/// What a learned predicate predicts. A class or a number has a place among the arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prediction {
    Truth,
    Class(usize),
    Number(usize),
}

impl Prediction {
    pub fn position(self) -> Option<usize> {
        if let Prediction::Class(at) | Prediction::Number(at) = self { Some(at) } else { None }
    }
}

pub struct LearnBlock {
    pub name: Symbol,
    /// The type of each input.
    pub inputs: Vec<Symbol>,
    pub prediction: Prediction,
    /// Empty if they are those of the first training examples.
    pub classes: Vec<Term>,
    /// Whether the atoms that no example lists are negative. If absent, they are where no negative is listed.
    pub is_closed: Option<bool>,
    pub method: Learning,
    pub span: Span,
}

pub enum Learning {
    Boosting(Boosting),
}

#[derive(Clone, Copy)]
pub struct Boosting {
    pub trees: usize,
    /// The most tests on a path, tests in a tree, and literals in a test.
    pub depth: usize,
    pub splits: usize,
    pub literals: usize,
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
    depth: 4,
    splits: 8,
    literals: 2,
    min_leaf: 3,
    expansions: 10,
    has_thresholds: true,
    prior: None,
    has_newton_leaves: true,
    rate: 0.7,
    damping: 1.,
    negatives: 2.,
    sample: 4000,
    reweights: true,
};

/// RDN-Boost as BoostSRL has it.
const CLASSIC: Boosting = Boosting {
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

fn positive(node: &Node, store: &mut Store) -> Result<f64> {
    Some(number(node, store)?).filter(|&value| value > 0.).ok_or_else(|| fault("this is not above 0", "raise it"))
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

fn signature(head: &Node) -> Result<(Symbol, Vec<Symbol>, Prediction)> {
    let hint = "write `learn name(+type, ...)`, with at most one `?type` for a class or `?number` for a number";
    let (mut inputs, mut prediction) = (Vec::new(), Prediction::Truth);
    for (at, arg) in head.args.iter().enumerate() {
        match (signed(arg)?, prediction) {
            (Some(("+", kind)), _) => inputs.push(kind),
            (Some(("?", kind)), Prediction::Truth) if kind.text() == "number" => prediction = Prediction::Number(at),
            (Some(("?", _)), Prediction::Truth) => prediction = Prediction::Class(at),
            _ => return Err(fault("this is not an argument of a learned predicate", hint).at(arg.span)),
        }
    }
    match (head.kind, inputs.len()) {
        (Kind::Name(name), 1..=WIDEST_MODE) => Ok((name, inputs, prediction)),
        _ => Err(fault(format!("a learned predicate has 1 to {WIDEST_MODE} inputs"), hint).at(head.span)),
    }
}

fn classes(node: &Node, store: &mut Store) -> Result<Vec<Term>> {
    let classes = each(|item, store| Ok(item.lower(store)))(node, store)?;
    let is_new = |(at, class): (usize, &Term)| class.is_ground() && !classes[..at].contains(class);
    if classes.len() < 2 || !classes.iter().enumerate().all(is_new) {
        return Err(fault("these are not two or more different constants", "list each class once"));
    }
    Ok(classes)
}

impl LearnBlock {
    pub(super) fn read(head: &Node, mut settings: Settings) -> Result<LearnBlock> {
        let (name, inputs, prediction) = signature(head)?;
        settings.require("with", "boosted_trees", word(&[("boosted_trees", ())]));
        let method = Learning::Boosting(boosting(&mut settings, prediction));
        let (mut is_closed, mut listed) = (None, None);
        match prediction {
            Prediction::Truth => is_closed = settings.get("closed_world", flag),
            Prediction::Class(_) => listed = settings.get("classes", classes),
            Prediction::Number(_) => {}
        }
        settings.finish();
        Ok(LearnBlock { name, inputs, prediction, classes: listed.unwrap_or_default(), is_closed, method, span: head.span })
    }

    pub fn arity(&self) -> usize {
        self.inputs.len() + usize::from(self.prediction != Prediction::Truth)
    }

    /// `name/arity`, which is also its name as a network and as an optimiser's group.
    pub fn indicator(&self) -> String {
        format!("{}/{}", self.name, self.arity())
    }

    /// The hidden predicate whose one fact is the list of the classes, once they are known.
    pub fn classes_predicate(&self) -> Symbol {
        Symbol::new(&format!("classes of {}", self.indicator()))
    }

    /// An atom's inputs, and its class or number.
    pub fn split<T: Copy>(&self, args: &[T]) -> (impl Iterator<Item = T>, Option<T>) {
        let position = self.prediction.position();
        let inputs = args.iter().enumerate().filter(move |&(at, _)| Some(at) != position).map(|(_, &arg)| arg);
        (inputs, position.map(|at| args[at]))
    }

    /// Adds the neural clause through which the rest of the program reads the model.
    pub(super) fn add_clause(&self, linker: &mut Linker) -> Result<()> {
        let (span, arity) = (self.span, self.arity());
        let node = |name: &str, args: Vec<Node>| Node::compound(name, args, span);
        let variable = |number: usize| Node::leaf(Kind::Variable(number), span);
        let mut inputs: Vec<Node> = self.split(&(0..arity).collect::<Vec<_>>()).0.map(variable).collect();
        inputs.push(node("[]", Vec::new()));
        let (network, inputs) = (node(&self.indicator(), Vec::new()), Node { kind: Kind::List, args: inputs, span });
        let head = Node::general(self.name.text(), arity, span);
        let clause = match self.prediction {
            Prediction::Truth => node("::", vec![node("nn", vec![network, inputs]), head]),
            Prediction::Class(at) => {
                linker.definition(self.classes_predicate(), 1, span)?;
                let known = node(self.classes_predicate().text(), vec![variable(arity)]);
                let body = node("$classes", vec![known, network.clone()]);
                let choice = node("nn", vec![network, inputs, variable(at), variable(arity)]);
                node(":-", vec![node("::", vec![choice, head]), body])
            }
            Prediction::Number(at) => node(":-", vec![head, node("$estimate", vec![network, inputs, variable(at)])]),
        };
        let count = arity + usize::from(matches!(self.prediction, Prediction::Class(_)));
        let (variables, known) = ((1..=count).map(|at| Symbol::new(&format!("X{at}"))).collect(), linker.networks_used.len());
        linker.add_clause(Parsed { node: clause, variables })?;
        linker.networks_used.truncate(known);
        Ok(())
    }
}
