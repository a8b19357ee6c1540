//! Terms as written, with the place of every part.

use crate::diagnostic::Span;
use crate::limits::deeper;
use crate::term::{Store, Symbol, Term};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Variable(usize),
    /// A number, a string, or the value of a param.
    Constant(Term),
    /// An atom, or a compound if the node has arguments.
    Name(Symbol),
    /// The arguments are the items, and last the tail.
    List,
    Param(Symbol),
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub args: Vec<Node>,
    pub span: Span,
}

/// A term and the names of its variables.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub node: Node,
    pub variables: Vec<Symbol>,
}

impl Node {
    pub fn leaf(kind: Kind, span: Span) -> Node {
        Node { kind, args: Vec::new(), span }
    }

    pub fn compound(name: &str, args: Vec<Node>, span: Span) -> Node {
        Node { kind: Kind::Name(Symbol::new(name)), args, span }
    }

    /// `name(A, B, ...)`, with the first variables as its arguments.
    pub fn general(name: &str, arity: usize, span: Span) -> Node {
        Node::compound(name, (0..arity).map(|at| Node::leaf(Kind::Variable(at), span)).collect(), span)
    }

    /// A stored term as a tree that is all at one place. Ground lists stay whole.
    pub fn from_term(store: &Store, term: Term, span: Span) -> Node {
        match (term.as_slot(), store.callable(term)) {
            (Some(slot), _) => Node::leaf(Kind::Variable(slot), span),
            (_, Some((name, args))) if name != Symbol::CONS || !term.is_ground() => {
                let args = deeper(|| args.iter().map(|&arg| Node::from_term(store, arg, span)).collect());
                Node { kind: Kind::Name(name), args, span }
            }
            _ => Node::leaf(Kind::Constant(term), span),
        }
    }

    /// The name and arguments of an atom or a compound.
    pub fn parts(&self) -> Option<(&'static str, &[Node])> {
        match self.kind {
            Kind::Name(name) => Some((name.text(), &self.args)),
            _ => None,
        }
    }

    /// The two sides of a clause.
    pub fn head_and_body(&self) -> (&Node, Option<&Node>) {
        if let Some((":-" | "<-", [head, body])) = self.parts() { (head, Some(body)) } else { (self, None) }
    }

    pub fn as_atom(&self) -> Option<&'static str> {
        self.parts().filter(|(_, args)| args.is_empty()).map(|(name, _)| name)
    }

    /// The text of an atom or a string.
    pub fn as_text(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Constant(term) => term.as_text(),
            _ => self.as_atom(),
        }
    }

    /// The items of a list, or else the node alone.
    pub fn one_or_many(&self) -> &[Node] {
        match (self.kind, self.args.split_last()) {
            (Kind::List, Some((tail, items))) if tail.kind == Kind::Name(Symbol::NIL) => items,
            (Kind::Name(Symbol::NIL), None) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The operands of a chain of one binary operator, such as the goals of a conjunction.
    pub fn chain(&self, operator: Symbol) -> Vec<&Node> {
        let (mut operands, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            match &node.args[..] {
                [left, right] if node.kind == Kind::Name(operator) => pending.extend([right, left]),
                _ => operands.push(node),
            }
        }
        operands
    }

    /// Visits this node and all below it, from left to right.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Node)) {
        let mut pending: SmallVec<[&Node; 16]> = smallvec::smallvec![self];
        while let Some(node) = pending.pop() {
            visit(node);
            pending.extend(node.args.iter().rev());
        }
    }

    /// Like `walk`, where `change` may replace each node.
    pub fn transform(&mut self, mut change: impl FnMut(&mut Node)) {
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            change(node);
            pending.extend(node.args.iter_mut().rev());
        }
    }

    /// The stored term, in which variable `n` is slot `n`. A param that is still open becomes the atom `'$name'`.
    pub fn lower(&self, store: &mut Store) -> Term {
        let lower_args = |store: &mut Store| -> SmallVec<[Term; 6]> {
            deeper(|| self.args.iter().map(|arg| arg.lower(store)).collect())
        };
        match self.kind {
            Kind::Variable(number) => Term::slot(number),
            Kind::Constant(term) => term,
            Kind::Param(name) => Term::named(&format!("${name}")),
            Kind::Name(name) => {
                let args = lower_args(store);
                store.compound(name, &args)
            }
            Kind::List => {
                let mut items = lower_args(store);
                let tail = items.pop().unwrap_or(Term::NIL);
                store.list_onto(&items, tail)
            }
        }
    }
}

impl Clone for Node {
    fn clone(&self) -> Node {
        Node { kind: self.kind, args: deeper(|| self.args.clone()), span: self.span }
    }
}

/// A long chain of operators is a deep tree, which the derived drop would recurse through.
impl Drop for Node {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.args);
        while let Some(mut node) = pending.pop() {
            pending.append(&mut node.args);
        }
    }
}
