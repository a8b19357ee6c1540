//! `learn` blocks: predicates whose clauses are found from examples.

use super::Learning;
use super::link::Linker;
use super::modes::{WIDEST_MODE, signed};
use super::settings::{Settings, each, flag};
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
        let method = Learning::read(&mut settings, prediction);
        let (mut is_closed, mut listed) = (None, None);
        match prediction {
            Prediction::Truth => is_closed = settings.get("closed_world", flag),
            Prediction::Class(_) => listed = settings.get("classes", classes),
            Prediction::Number(_) => {}
        }
        settings.finish();
        Ok(LearnBlock {
            name,
            inputs,
            prediction,
            classes: listed.unwrap_or_default(),
            is_closed,
            method,
            span: head.span,
        })
    }

    pub fn arity(&self) -> usize {
        self.inputs.len() + usize::from(self.prediction != Prediction::Truth)
    }

    /// `name/arity`, which is also its name as a network and as an optimiser's group.
    pub fn indicator(&self) -> String {
        format!("{}/{}", self.name, self.arity())
    }

    /// The goal that lists each case's true features, if its clauses are not what decides them.
    pub fn rows(&self) -> Option<Term> {
        if let Learning::Composition(settings) = &self.method { settings.rows.map(|rows| rows.0) } else { None }
    }

    /// The hidden predicate whose one fact is the list of the classes, once they are known.
    pub fn classes_predicate(&self) -> Symbol {
        Symbol::new(&format!("$classes of {}", self.indicator()))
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
        let (variables, known) =
            ((1..=count).map(|at| Symbol::new(&format!("X{at}"))).collect(), linker.networks_used.len());
        linker.add_clause(Parsed { node: clause, variables })?;
        linker.networks_used.truncate(known);
        Ok(())
    }
}
