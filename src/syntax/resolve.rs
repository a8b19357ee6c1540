//! Turns a sequence of operands and operators into a tree, by their priorities.

use super::operators::Roles;
use super::{Kind, Node, Operators};
use crate::diagnostic::{Fault, Result, Span, fault};
use crate::limits::deeper;
use crate::term::{Store, Symbol};

pub enum Piece {
    Operand(Node),
    /// An unquoted atom or compound, whose name may be an operator.
    Word(Node),
}

impl Piece {
    fn node(&self) -> &Node {
        let (Piece::Operand(node) | Piece::Word(node)) = self;
        node
    }

    fn into_node(self) -> Node {
        let (Piece::Operand(node) | Piece::Word(node)) = self;
        node
    }

    pub fn ends_in_operand(&self, operators: &Operators) -> bool {
        let is_operator = |name| operators.is_operator(name) || operators.roles_after_operand(name).infix.is_some();
        let is_symbolic =
            |name: Symbol| name.text() != "!" && name.text().bytes().all(|byte| byte.is_ascii_punctuation());
        !self.node().args.is_empty() || self.name().is_none_or(|name| !is_operator(name) && !is_symbolic(name))
    }

    fn name(&self) -> Option<Symbol> {
        match self {
            Piece::Word(Node { kind: Kind::Name(name), .. }) => Some(*name),
            _ => None,
        }
    }
}

pub fn resolve(mut pieces: Vec<Piece>, operators: &Operators, store: &mut Store, source: &str) -> Result<Node> {
    if pieces.len() == 1 {
        return Ok(pieces.remove(0).into_node());
    }
    let mut pending = Vec::with_capacity(pieces.len());
    pieces.into_iter().for_each(|piece| split_symbols(piece, operators, &mut pending));
    pending.reverse();
    let mut resolver = Resolver { last: pending[0].node().span, pending, operators, store };
    let node = resolver.term(1200)?;
    match resolver.pending.last() {
        None => Ok(node),
        Some(extra) => Err(resolver.unexpected(extra, node.span, source)),
    }
}

/// ProbLog reads `::\+` and `=-` as two operators each, where Prolog would see one unknown atom.
fn split_symbols(piece: Piece, operators: &Operators, pieces: &mut Vec<Piece>) {
    let unknown = piece.name().filter(|&name| !operators.is_operator(name)).map(Symbol::text);
    let is_known = |text: &str| operators.is_operator(Symbol::new(text));
    let halves = unknown
        .filter(|text| text.len() <= 6 && text.bytes().all(|byte| byte.is_ascii_punctuation()))
        .and_then(|text| (1..text.len()).rev().map(|at| text.split_at(at)).find(|(a, b)| is_known(a) && is_known(b)))
        .filter(|&(first, second)| first == "?" || operators.roles(Symbol::new(second)).prefix.is_some());
    let Some((first, second)) = halves else { return pieces.push(piece) };
    let mut node = piece.into_node();
    let middle = node.span.start + first.len() as u32;
    pieces.push(Piece::Word(Node::compound(first, Vec::new(), Span { end: middle, ..node.span })));
    (node.kind, node.span.start) = (Kind::Name(Symbol::new(second)), middle);
    pieces.push(Piece::Word(node));
}

struct Resolver<'a> {
    /// In reverse, so that the next piece is the last.
    pending: Vec<Piece>,
    last: Span,
    operators: &'a Operators,
    store: &'a mut Store,
}

impl Resolver<'_> {
    fn roles(&self, piece: &Piece) -> Roles {
        piece.name().map(|name| self.operators.roles(name)).unwrap_or_default()
    }

    fn term(&mut self, limit: u32) -> Result<Node> {
        let (mut left, mut priority) = self.operand(limit)?;
        while let Some(next) = self.pending.last() {
            let roles = next.name().map(|name| self.operators.roles_after_operand(name)).unwrap_or_default();
            let has_operand = self.pending.len() > 1 || !next.node().args.is_empty();
            let infix = roles.infix.filter(|_| has_operand || roles.postfix.is_none());
            let Some(operator) = infix.or(roles.postfix).filter(|op| op.priority <= limit && priority <= op.left)
            else {
                break;
            };
            let word = self.take_operator();
            let mut args = vec![left];
            if infix.is_some() {
                args.push(deeper(|| self.term(operator.right))?);
            }
            let span = args[0].span.to(args.get(1).unwrap_or(&word).span);
            (left, priority) = (Node { kind: word.kind, args, span }, operator.priority);
        }
        Ok(left)
    }

    /// In `a-(b)` the bracket is an operand, although it was read as the arguments of `-`.
    fn take_operator(&mut self) -> Node {
        let mut word = self.pending.pop().expect("the caller has seen the operator").into_node();
        let span = word.span;
        let join = |right, left| Node { kind: Kind::Name(Symbol::COMMA), args: vec![left, right], span };
        if let Some(mut group) = std::mem::take(&mut word.args).into_iter().rev().reduce(join) {
            group.span.end = span.end;
            self.pending.push(Piece::Operand(group));
        }
        word
    }

    fn operand(&mut self, limit: u32) -> Result<(Node, u32)> {
        let Some(piece) = self.pending.pop().filter(|piece| piece.name() != Some(Symbol::COMMA)) else {
            return Err(
                fault("a term is missing next to this operator", "add the term, or remove the operator").at(self.last)
            );
        };
        let prefix = self.roles(&piece).prefix.filter(|_| piece.node().args.is_empty());
        let mut node = piece.into_node();
        self.last = self.pending.last().map_or(node.span, |next| next.node().span);
        let (Some(operator), Some(next)) = (prefix, self.pending.last()) else { return Ok((node, 0)) };
        let roles = self.roles(next);
        if roles.infix.is_some() && roles.prefix.is_none() && next.node().args.is_empty() {
            return Ok((node, 0));
        }
        if let (Kind::Name(Symbol::MINUS), Kind::Constant(constant)) = (node.kind, next.node().kind)
            && next.node().span.start == node.span.end
            && !self
                .pending
                .iter()
                .rev()
                .nth(1)
                .and_then(Piece::name)
                .is_some_and(|after| matches!(after.text(), "**" | "^"))
            && let Some(number) = self.store.as_number(constant)
        {
            let span = node.span.to(next.node().span);
            self.pending.pop();
            return Ok((Node::leaf(Kind::Constant(self.store.number(&number.negated())), span), 0));
        }
        let operand = deeper(|| self.term(operator.right.min(limit)))?;
        node.span = node.span.to(operand.span);
        node.args.push(operand);
        Ok((node, operator.priority.min(limit)))
    }

    fn unexpected(&self, extra: &Piece, before: Span, source: &str) -> Fault {
        let span = extra.node().span;
        let text = source[span.range()].lines().next().unwrap_or_default();
        if extra.name().is_some_and(|name| self.operators.roles_after_operand(name).infix.is_some()) {
            let hint = "add brackets, or a full stop if a new clause starts before it";
            return fault(format!("`{text}` clashes with an operator before it"), hint).at(span);
        }
        let gap = source.get(before.end as usize..span.start as usize).unwrap_or_default();
        let hint = match text {
            "<=" => "`less than or equal` is written `=<`",
            "!" if source[span.end as usize..].starts_with('=') => {
                "`not equal` is written `\\=`, or `=\\=` for numbers"
            }
            "." => "a full stop needs a space or a line end after it",
            _ if gap.contains('\n') => "is a full stop or a comma missing at the end of the line before?",
            _ if text.starts_with('(') => "no space may stand between a name and its `(`",
            _ => "is a comma missing?",
        };
        fault(format!("expected an operator before `{text}`"), hint).at(span)
    }
}
