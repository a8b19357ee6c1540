//! `examples` blocks, whose clauses become one hidden predicate.

use super::clause::weight_and_atom;
use super::link::Linker;
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node, Parsed};
use crate::term::{Symbol, Term};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    #[default]
    CrossEntropy,
    SquaredError,
    Divergence,
    /// Cross-entropy, where every other answer of a case is a negative example.
    Multilabel,
}

impl Loss {
    pub const NAMES: [(&str, Loss); 4] = [
        ("cross_entropy", Loss::CrossEntropy),
        ("squared_error", Loss::SquaredError),
        ("kl", Loss::Divergence),
        ("multilabel", Loss::Multilabel),
    ];
}

pub struct ExampleBlock {
    pub name: Symbol,
    pub arity: usize,
    pub loss: Loss,
    /// The place of each clause's head.
    pub clauses: Vec<Span>,
}

impl ExampleBlock {
    /// The hidden predicate. After the block's own arguments come the clause's number, the target, the atom, and
    /// the atom with a fresh variable for each `?`.
    pub fn predicate(&self) -> Symbol {
        Symbol::new(&format!("examples {}", self.name))
    }

    pub(super) fn add_clause(&mut self, linker: &mut Linker, block_head: &Node, clause: Parsed) -> Result<()> {
        let (head, body) = clause.node.head_and_body();
        let constant = |value| Node::leaf(Kind::Constant(Term::index(value)), head.span);
        let (target, atom) = weight_and_atom(head).map_or((constant(1), head), |(target, atom)| (target.clone(), atom));
        if matches!(atom.parts(), None | Some((";", [_, _]))) && !matches!(atom.kind, Kind::Variable(_)) {
            return Err(
                fault("an example is one atom", "write `Atom :- Body.` or `Target :: Atom :- Body.`").at(atom.span)
            );
        }
        let is_marked = |node: &Node| matches!(node.parts(), Some(("?", [_])));
        let (mut labelled, mut open, mut variables) = (atom.clone(), atom.clone(), clause.variables.len());
        labelled.transform(|node| {
            while is_marked(node) {
                *node = node.args.remove(0);
            }
        });
        open.transform(|node| {
            if is_marked(node) {
                *node = Node::leaf(Kind::Variable(variables), node.span);
                variables += 1;
            }
        });
        let mut args = block_head.args.clone();
        args.extend([constant(self.clauses.len()), target, labelled, open]);
        self.clauses.push(head.span);
        linker
            .add_plain(&Node { kind: Kind::Name(self.predicate()), args, span: head.span }, body, variables, |_| Ok(()))
    }
}
