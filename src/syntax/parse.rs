//! Reads one term with the pest grammar.

use super::resolve::{Piece, resolve};
use super::{Kind, Node, Operators, Parsed};
use crate::diagnostic::{At, Fault, Result, Sources, Span, fault};
use crate::limits::deeper;
use crate::term::{MAX_ARITY, Number, Store, Symbol, Term};
use hashbrown::HashMap;
use num_bigint::BigInt;
use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::{Pair, Pairs};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/lgc.pest"]
struct Grammar;

/// Parses the text at `span`. `variables` are those already named, as by a block's head.
pub fn parse(
    sources: &Sources,
    span: Span,
    operators: &Operators,
    store: &mut Store,
    variables: &[Symbol],
) -> Result<Parsed> {
    let source = &sources.file(span.file).text;
    let numbers = variables.iter().enumerate().map(|(number, name)| (name.text(), number)).collect();
    let mut reader = Reader { source, span, operators, store, variables: variables.to_vec(), numbers };
    // The grammar recurses once for each level of brackets, which the cutting into statements has bounded.
    let brackets = source[span.range()].bytes().filter(|byte| b"([{".contains(byte)).count().min(1000);
    let stack = (brackets + 16) << 13;
    let parsed = stacker::maybe_grow(stack, 2 * stack, || Grammar::parse(Rule::term, &source[span.range()]));
    let term = parsed.map_err(|error| reader.unexpected(&error.location))?;
    let node = reader.sequence(only(only(term).into_inner()))?;
    Ok(Parsed { node, variables: reader.variables })
}

fn only(mut pairs: Pairs<Rule>) -> Pair<Rule> {
    pairs.next().expect("the grammar gives this rule a child")
}

struct Reader<'a> {
    source: &'a str,
    span: Span,
    operators: &'a Operators,
    store: &'a mut Store,
    variables: Vec<Symbol>,
    numbers: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn place(&self, start: usize, end: usize) -> Span {
        Span { file: self.span.file, start: self.span.start + start as u32, end: self.span.start + end as u32 }
    }

    fn span_of(&self, pair: &Pair<Rule>) -> Span {
        self.place(pair.as_span().start(), pair.as_span().end())
    }

    fn unexpected(&self, location: &InputLocation) -> Fault {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = *location;
        match self.source[self.span.range()][at..].chars().next() {
            Some(next) => {
                fault(format!("expected a term, found `{next}`"), "remove the extra comma or bracket, or add the term")
                    .at(self.place(at, at + next.len_utf8()))
            }
            None => fault("the term is unfinished", "complete it before the full stop").at(self.span),
        }
    }

    fn sequence(&mut self, sequence: Pair<'a, Rule>) -> Result<Node> {
        let mut pieces = Vec::new();
        self.add_pieces(sequence, &mut pieces)?;
        resolve(pieces, self.operators, self.store, self.source)
    }

    fn add_pieces(&mut self, sequence: Pair<'a, Rule>, pieces: &mut Vec<Piece>) -> Result<()> {
        for pair in sequence.into_inner() {
            let follows_operand = pieces.last().is_some_and(|last| last.ends_in_operand(self.operators));
            match follows_operand.then(|| self.infix_and_bracket(&pair)).flatten() {
                Some((word, bracket)) => pieces.extend([word, deeper(|| self.bracket(bracket))?]),
                None => pieces.push(deeper(|| self.piece(pair))?),
            }
        }
        Ok(())
    }

    /// In `p:-(a;b,c)` the bracket is one operand, although the grammar reads it as the arguments of `:-`.
    fn infix_and_bracket(&self, pair: &Pair<'a, Rule>) -> Option<(Piece, Pair<'a, Rule>)> {
        let mut parts = (pair.as_rule() == Rule::compound).then(|| pair.clone().into_inner())?;
        let (name, bracket) = (parts.next().filter(|name| name.as_rule() != Rule::quoted)?, parts.next()?);
        let word = Node::compound(name.as_str(), Vec::new(), self.span_of(&name));
        let is_infix = self.operators.roles_after_operand(Symbol::new(name.as_str())).infix.is_some();
        (is_infix && bracket.clone().into_inner().len() > 1).then_some((Piece::Word(word), bracket))
    }

    fn bracket(&mut self, arguments: Pair<'a, Rule>) -> Result<Piece> {
        let (span, mut pieces) = (self.span_of(&arguments), Vec::new());
        for argument in arguments.into_inner() {
            pieces.extend((!pieces.is_empty()).then(|| Piece::Word(Node::leaf(Kind::Name(Symbol::COMMA), span))));
            self.add_pieces(argument, &mut pieces)?;
        }
        let mut inner = resolve(pieces, self.operators, self.store, self.source)?;
        inner.span = span;
        Ok(Piece::Operand(inner))
    }

    fn piece(&mut self, pair: Pair<'a, Rule>) -> Result<Piece> {
        let (span, text) = (self.span_of(&pair), pair.as_str());
        let leaf = |kind| Node::leaf(kind, span);
        let node = match pair.as_rule() {
            Rule::compound => return self.compound(pair),
            Rule::comma => return Ok(Piece::Word(leaf(Kind::Name(Symbol::COMMA)))),
            Rule::bar => return Ok(Piece::Word(leaf(Kind::Name(Symbol::SEMICOLON)))),
            Rule::variable => leaf(Kind::Variable(self.variable(text))),
            Rule::param => leaf(Kind::Param(Symbol::new(&text[1..]))),
            Rule::string => leaf(Kind::Constant(Term::string(&unquote(text).at(span)?))),
            Rule::codes => {
                let codes: Vec<Term> = unquote(text).at(span)?.chars().map(|c| Term::index(c as usize)).collect();
                leaf(Kind::Constant(self.store.list(&codes)))
            }
            Rule::group => {
                let mut inner = self.sequence(only(pair.into_inner()))?;
                inner.span = span;
                inner
            }
            Rule::braces => Node { kind: Kind::Name(Symbol::BRACES), args: self.all(pair.into_inner())?, span },
            Rule::list => self.list(pair)?,
            rule => leaf(Kind::Constant(self.store.number(&number(rule, text).at(span)?))),
        };
        Ok(Piece::Operand(node))
    }

    fn all(&mut self, sequences: Pairs<'a, Rule>) -> Result<Vec<Node>> {
        sequences.map(|sequence| self.sequence(sequence)).collect()
    }

    fn compound(&mut self, pair: Pair<'a, Rule>) -> Result<Piece> {
        let span = self.span_of(&pair);
        let mut parts = pair.into_inner();
        let functor = only(parts.clone());
        let is_quoted = functor.as_rule() == Rule::quoted;
        let name =
            if is_quoted { Symbol::new(&unquote(functor.as_str()).at(span)?) } else { Symbol::new(functor.as_str()) };
        let args = match parts.nth(1) {
            None => Vec::new(),
            Some(part) if part.as_rule() == Rule::aggregated => {
                let variable = Kind::Variable(self.variable(only(part.into_inner()).as_str()));
                let args = vec![Node::leaf(Kind::Name(name), span), Node::leaf(variable, span)];
                return Ok(Piece::Operand(Node::compound("$aggregate", args, span)));
            }
            Some(arguments) => self.all(arguments.into_inner())?,
        };
        if args.len() > MAX_ARITY {
            return Err(fault(format!("a term has more than {MAX_ARITY} arguments"), "use a list").at(span));
        }
        let node = Node { kind: Kind::Name(name), args, span };
        Ok(if is_quoted { Piece::Operand(node) } else { Piece::Word(node) })
    }

    fn list(&mut self, pair: Pair<'a, Rule>) -> Result<Node> {
        let span = self.span_of(&pair);
        let (mut args, mut tail) = (Vec::new(), Node::leaf(Kind::Name(Symbol::NIL), span));
        for part in pair.into_inner() {
            match part.as_rule() {
                Rule::tail => tail = self.sequence(only(part.into_inner()))?,
                _ => args.push(self.sequence(part)?),
            }
        }
        if args.is_empty() {
            return Ok(tail);
        }
        args.push(tail);
        Ok(Node { kind: Kind::List, args, span })
    }

    fn variable(&mut self, name: &'a str) -> usize {
        let fresh = self.variables.len();
        let number = if name == "_" { fresh } else { *self.numbers.entry(name).or_insert(fresh) };
        if number == fresh {
            self.variables.push(Symbol::new(name));
        }
        number
    }
}

fn number(rule: Rule, text: &str) -> Result<Number> {
    let number = match rule {
        Rule::character if text == "0''" => Some(Number::Int('\'' as i64)),
        Rule::character => unquote(&format!("'{}'", &text[2..]))?.chars().next().map(|c| Number::Int(c as i64)),
        Rule::based => {
            let radix =
                [("0x", 16), ("0o", 8)].iter().find(|(prefix, _)| text.starts_with(prefix)).map_or(2, |base| base.1);
            BigInt::parse_bytes(&text.as_bytes()[2..], radix).map(Number::from)
        }
        _ => Number::parse(text),
    };
    number.ok_or_else(|| fault(format!("{text} is out of range"), "a float can be at most about 1.8e308"))
}

/// The text between quotes, with its escapes read.
fn unquote(quoted: &str) -> Result<String> {
    let quote = quoted.as_bytes()[0] as char;
    let mut rest = quoted[1..quoted.len() - 1].chars();
    let mut text = String::new();
    while let Some(next) = rest.next() {
        if next != '\\' {
            text.push(next);
            if next == quote {
                rest.next();
            }
            continue;
        }
        let from_hex = |digits: String| u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
        let letter = rest.next().unwrap_or('\\');
        let escaped = match letter {
            '\r' if rest.next().is_some() => continue,
            '\n' => continue,
            'x' => from_hex(rest.by_ref().take_while(|&digit| digit != '\\').collect()),
            'u' => from_hex(rest.by_ref().take(4).collect()),
            '\\' | '\'' | '"' | '`' => Some(letter),
            _ => "ntrabfv0es".find(letter).map(|at| b"\n\t\r\x07\x08\x0c\x0b\0\x1b "[at] as char),
        };
        let unknown =
            || fault(format!("`\\{letter}` is not an escape"), "write a backslash as `\\\\`, or use `/` in a path");
        text.push(escaped.ok_or_else(unknown)?);
    }
    Ok(text)
}
