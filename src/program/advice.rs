//! `advice` blocks, whose pieces become one hidden predicate.

use super::clause::weight_and_atom;
use super::link::Linker;
use super::settings::number;
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node, Operators, Parsed};
use crate::term::{Symbol, Term};

pub struct Piece {
    pub weight: f64,
    pub span: Span,
    /// The predicate and the place of each of its labels.
    pub labels: Vec<(Symbol, usize, Span)>,
}

pub struct AdviceBlock {
    pub name: Symbol,
    pub arity: usize,
    pub is_linear: bool,
    pub pieces: Vec<Piece>,
}

/// The program's operators, with the words that only advice has.
pub(super) fn advice_operators(mut operators: Operators) -> Result<Operators> {
    for (priority, kind, name) in [(960, "fx", "prefer"), (960, "fx", "avoid"), (950, "xfx", "over")] {
        operators.define(priority, kind, Symbol::new(name))?;
    }
    Ok(operators)
}

impl AdviceBlock {
    /// The arguments that the hidden predicate adds to the block's own.
    pub const EXTRA: usize = 5;

    /// Given a case, it gives a piece's number, its preferred and its avoided labels, and `true` if the body holds.
    /// It also gives each with `false`, whatever the body, so that the cases which a piece misses can be compared.
    pub fn predicate(&self) -> Symbol {
        Symbol::new(&format!("advice {}", self.name))
    }

    pub(super) fn add_piece(&mut self, linker: &mut Linker, block_head: &Node, clause: Parsed) -> Result<()> {
        let ((head, body), span) = (clause.node.head_and_body(), clause.node.span);
        let (weight, head) = match weight_and_atom(head) {
            Some((weight, head)) => (number(weight, &mut linker.store)?, head),
            None => (1., head),
        };
        let (preferred, avoided): (&[Node], &[Node]) = match head.parts() {
            Some(("prefer", [both])) if let Some(("over", [better, worse])) = both.parts() => {
                (better.one_or_many(), worse.one_or_many())
            }
            Some(("prefer", [labels])) => (labels.one_or_many(), &[]),
            Some(("avoid", [labels])) => (&[], labels.one_or_many()),
            _ => (&[], &[]),
        };
        let label = |node: &Node| match node.kind {
            Kind::Name(name) if name.text() != "over" => Some((name, node.args.len(), node.span)),
            _ => None,
        };
        let labels = preferred.iter().chain(avoided).map(label).collect::<Option<Vec<_>>>();
        let Some(labels) = labels.filter(|labels| !labels.is_empty() && weight >= 0.) else {
            let hint = "write `prefer A`, `avoid A` or `prefer A over B`, where each is an atom or a list of atoms, \
                        perhaps after a weight of 0 or more";
            return Err(fault("this is not a piece of advice", hint).at(head.span));
        };
        let constant = |term| Node::leaf(Kind::Constant(term), span);
        let list = |items: &[Node]| Node { kind: Kind::List, args: [items, &[constant(Term::NIL)]].concat(), span };
        for case in preferred.iter().chain(avoided) {
            for (holds, body) in [("true", body), ("false", None)] {
                let mut args = block_head.args.clone();
                args.extend([case.clone(), constant(Term::index(self.pieces.len())), list(preferred), list(avoided)]);
                args.push(constant(Term::named(holds)));
                let head = Node { kind: Kind::Name(self.predicate()), args, span };
                linker.add_plain(&head, body, clause.variables.len(), |_| Ok(()))?;
            }
        }
        self.pieces.push(Piece { weight, span, labels });
        Ok(())
    }
}
