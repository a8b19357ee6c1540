//! Cuts a file into statements, so that one mistake does not hide the next and no file becomes one parse tree.

use super::lexer::{Token, next_token};
use crate::diagnostic::{Fault, Result, Span, fault};
use crate::term::{Number, Symbol, Term};
use logos::{Lexer, Logos};
use smallvec::SmallVec;

/// Brackets may nest this deep.
const MAX_NESTING: usize = 1000;
/// Words that are operators, so that `a is {b}` and `not a = b` are not taken for declarations.
const PREFIX_WORDS: [&str; 4] = ["not", "dynamic", "table", "discontiguous"];
const INFIX_WORDS: [&str; 10] = ["is", "mod", "rem", "div", "xor", "as", "and", "or", "implies", "iff"];

pub enum Statement {
    /// The common line of a large file, read without the parser.
    Fact(PlainFact),
    /// A clause or a directive, without its full stop.
    Clause(Span),
    /// `KIND NAME = Term.` The name and the value are one span, since they share variables.
    Definition {
        kind: Span,
        name: Span,
        value: Span,
    },
    Block(Block),
}

/// `name(constants...)`, perhaps under a number as its weight.
pub struct PlainFact {
    pub weight: Option<Term>,
    pub name: Symbol,
    pub args: SmallVec<[Term; 6]>,
    pub span: Span,
}

/// `KIND [Head] { Item. Item. }`
pub struct Block {
    pub kind: Span,
    pub head: Option<Span>,
    pub items: Vec<Item>,
}

pub enum Item {
    Setting { key: Span, value: Span },
    Clause(Span),
    Block(Block),
}

pub struct Statements<'a> {
    lexer: Lexer<'a, Token>,
    file: u32,
    /// The tokens of the statement being read.
    tokens: Vec<(Token, Span)>,
    /// Faults inside a block, which do not stop the block from being read.
    faults: Vec<Fault>,
    /// Consecutive facts nearly always share their name, which spares a look-up.
    last_name: (&'a str, Symbol),
}

enum Ending {
    FullStop,
    BlockOpens,
    BlockCloses,
    EndOfFile,
}

impl<'a> Statements<'a> {
    pub fn new(text: &'a str, file: u32) -> Self {
        Statements { lexer: Token::lexer(text), file, tokens: vec![], faults: vec![], last_name: ("[]", Symbol::NIL) }
    }

    /// Reads the whole text as one term whose full stop is optional.
    pub fn single_term(mut self) -> Result<Span> {
        self.read_tokens(false)?;
        if self.tokens.is_empty() {
            return Err(fault("there is no term here", "write one, such as `path(a, X)`").at(self.here()));
        }
        let span = self.span_of(0..self.tokens.len());
        match next_token(&mut self.lexer) {
            Some(_) => Err(fault("text follows the term", "join several goals with commas").at(self.here())),
            None => Ok(span),
        }
    }

    /// Where the first token starts.
    pub fn first_token(text: &str) -> Option<usize> {
        let mut lexer = Token::lexer(text);
        next_token(&mut lexer).map(|_| lexer.span().start)
    }

    /// Whether `:-` or `::` stands outside all brackets, as in a rule or a weighted fact.
    pub fn has_neck(text: &str) -> bool {
        let (mut lexer, mut depth) = (Token::lexer(text), 0);
        std::iter::from_fn(|| next_token(&mut lexer).map(|token| (token, lexer.slice()))).any(|(token, own)| {
            depth += i32::from(token == Token::Open) - i32::from(token == Token::Close);
            depth == 0 && token == Token::Symbols && (own.starts_with(":-") || own.contains("::") || own == "<-")
        })
    }

    fn here(&self) -> Span {
        Span { file: self.file, start: self.lexer.span().start as u32, end: self.lexer.span().end as u32 }
    }

    fn text(&self, span: Span) -> &'a str {
        &self.lexer.source()[span.range()]
    }

    fn span_of(&self, tokens: std::ops::Range<usize>) -> Span {
        self.tokens[tokens.start].1.to(self.tokens[tokens.end - 1].1)
    }

    /// Reads to the end of a statement even after a fault, so that the next one starts clean.
    fn read_tokens(&mut self, in_block: bool) -> Result<Ending> {
        self.tokens.clear();
        let mut open: SmallVec<[Span; 8]> = SmallVec::new();
        let mut problem = None;
        let ending = loop {
            let Some(token) = next_token(&mut self.lexer) else { break Ending::EndOfFile };
            let span = self.here();
            match token {
                Token::End => break Ending::FullStop,
                Token::Open if open.is_empty() && self.lexer.slice() == "{" && self.opens_block() => {
                    break Ending::BlockOpens;
                }
                Token::Close if open.is_empty() && in_block && self.lexer.slice() == "}" => break Ending::BlockCloses,
                Token::Open => {
                    open.push(span);
                    if open.len() > MAX_NESTING {
                        problem = problem.or_else(|| Some(too_deep(span)));
                    }
                }
                Token::Close => {
                    let opening = open.pop().map(|opening| self.text(opening));
                    if opening.map(closing_of) != Some(self.lexer.slice()) {
                        problem = problem.or_else(|| Some(mismatch(opening, self.lexer.slice()).at(span)));
                    }
                }
                Token::Stray | Token::OpenComment => {
                    problem = problem.or_else(|| Some(stray(self.lexer.slice(), span)));
                    // An unclosed quote has swallowed its line, and with it the full stop.
                    if self.lexer.slice().trim_end().ends_with('.') {
                        break Ending::FullStop;
                    }
                }
                _ => {}
            }
            self.tokens.push((token, span));
        };
        let unclosed = open.last().map(|&span| {
            let bracket = self.text(span);
            fault(
                format!("this `{bracket}` is never closed"),
                format!("add `{}` before the full stop", closing_of(bracket)),
            )
            .at(span)
        });
        problem.or(unclosed).map_or(Ok(ending), Err)
    }

    /// Where `KIND NAME` or `KIND NAME(...)` ends, if the tokens start that way.
    fn end_of_head(&self) -> Option<usize> {
        let [(Token::Name, kind), (Token::Name | Token::Quoted, name), rest @ ..] = &self.tokens[..] else {
            return None;
        };
        let has_arguments = rest.first().is_some_and(|&(token, span)| token == Token::Open && span.start == name.end);
        let is_operator =
            INFIX_WORDS.contains(&self.text(*name)) && rest.first().is_none_or(|next| self.text(next.1) != "=");
        if PREFIX_WORDS.contains(&self.text(*kind)) || is_operator {
            return None;
        }
        if !has_arguments {
            return Some(2);
        }
        let mut depth = 0;
        let closes = |&(token, _): &(Token, Span)| {
            depth += i32::from(token == Token::Open) - i32::from(token == Token::Close);
            depth == 0
        };
        rest.iter().position(closes).map(|at| at + 3)
    }

    fn opens_block(&self) -> bool {
        match self.tokens[..] {
            [(Token::Name, kind)] => !PREFIX_WORDS.contains(&self.text(kind)),
            _ => self.end_of_head() == Some(self.tokens.len()),
        }
    }

    /// What follows an `=` at this token. The sign may touch the value, as in `shift=-1`.
    fn value_after(&self, at: usize) -> Option<Result<Span>> {
        let &(token, sign) = self.tokens.get(at)?;
        let rest = self.text(sign).strip_prefix('=')?;
        if token != Token::Symbols || !["", "-", "$"].contains(&rest) {
            return None;
        }
        let value = Span { start: sign.start + 1, ..self.span_of(at..self.tokens.len()) };
        let missing = || fault("a value is missing after `=`", "write `name = value.`").at(sign);
        Some(if value.start < value.end { Ok(value) } else { Err(missing()) })
    }

    fn block(&mut self, nesting: usize) -> Result<Block> {
        let head = (self.tokens.len() > 1).then(|| self.span_of(1..self.tokens.len()));
        let (mut block, brace) = (Block { kind: self.tokens[0].1, head, items: Vec::new() }, self.here());
        if nesting > 8 {
            return Err(fault("blocks are nested too deeply", "close each block with `}`").at(brace));
        }
        loop {
            let item = match self.read_tokens(true) {
                Ok(Ending::EndOfFile) => {
                    return Err(fault("this block is never closed", "add `}` after its last item").at(brace));
                }
                Ok(Ending::BlockCloses) => {
                    if !self.tokens.is_empty() {
                        self.faults.push(self.missing_full_stop());
                    }
                    return Ok(block);
                }
                Ok(Ending::BlockOpens) => Ok(Item::Block(self.block(nesting + 1)?)),
                Ok(Ending::FullStop) => self.item(),
                Err(fault) => Err(fault),
            };
            match item {
                Ok(item) => block.items.push(item),
                Err(fault) => self.faults.push(fault),
            }
        }
    }

    fn item(&self) -> Result<Item> {
        match (self.tokens.first(), self.value_after(1)) {
            (Some(&(Token::Name | Token::Variable, key)), Some(value)) => Ok(Item::Setting { key, value: value? }),
            _ => self.clause().map(Item::Clause),
        }
    }

    fn clause(&self) -> Result<Span> {
        if self.tokens.is_empty() {
            let hint = "remove it; a block takes no full stop after its `}`";
            return Err(fault("this full stop ends nothing", hint).at(self.here()));
        }
        Ok(self.span_of(0..self.tokens.len()))
    }

    fn missing_full_stop(&self) -> Fault {
        fault("a full stop is missing", "end the statement with `.`").at(self.tokens[self.tokens.len() - 1].1)
    }

    fn statement(&mut self) -> Result<Statement> {
        if let Some(fact) = self.plain_fact() {
            return Ok(Statement::Fact(fact));
        }
        if let Some(end) = self.end_of_head()
            && let Some(value) = self.value_after(end)
        {
            return Ok(Statement::Definition { kind: self.tokens[0].1, name: self.span_of(1..end), value: value? });
        }
        self.clause().map(Statement::Clause)
    }

    fn plain_fact(&mut self) -> Option<PlainFact> {
        let (weight, tokens) = match self.tokens[..] {
            [weight @ (Token::Number, _), (Token::Symbols, sign), ref rest @ ..] if self.text(sign) == "::" => {
                (Some(self.constant(weight)?), rest)
            }
            ref all => (None, all),
        };
        let [(Token::Name, name), (Token::Open, open), inside @ .., (Token::Close, close)] = tokens else {
            return None;
        };
        if open.start != name.end || self.text(*open) != "(" || inside.len() % 2 == 0 {
            return None;
        }
        let mut args = SmallVec::new();
        for pair in inside.chunks(2) {
            if pair.get(1).is_some_and(|separator| separator.0 != Token::Comma) {
                return None;
            }
            args.push(self.constant(pair[0])?);
        }
        let (text, span) = (self.text(*name), self.tokens[0].1.to(*close));
        if self.last_name.0 != text {
            self.last_name = (text, Symbol::new(text));
        }
        Some(PlainFact { weight, name: self.last_name.1, args, span })
    }

    fn constant(&self, (token, span): (Token, Span)) -> Option<Term> {
        let text = self.text(span);
        match token {
            Token::Name => Some(Term::named(text)),
            Token::Quoted => {
                Some(&text[1..text.len() - 1]).filter(|inner| !inner.contains(['\\', '\''])).map(Term::named)
            }
            Token::Number => match Number::parse(text)? {
                Number::Int(value) => Term::small_int(value),
                Number::Float(value) => Term::small_float(value),
                Number::Big(_) => None,
            },
            _ => None,
        }
    }
}

impl Iterator for Statements<'_> {
    type Item = Result<Statement>;

    fn next(&mut self) -> Option<Result<Statement>> {
        if let Some(fault) = self.faults.pop() {
            return Some(Err(fault));
        }
        Some(match self.read_tokens(false) {
            Ok(Ending::FullStop) => self.statement(),
            Ok(Ending::BlockOpens) => self.block(0).map(Statement::Block),
            Ok(_) if self.tokens.is_empty() => return None,
            Ok(_) => Err(self.missing_full_stop()),
            Err(fault) => Err(fault),
        })
    }
}

fn closing_of(opening: &str) -> &'static str {
    match opening {
        "(" => ")",
        "[" => "]",
        _ => "}",
    }
}

fn too_deep(span: Span) -> Fault {
    fault(format!("brackets are nested more than {MAX_NESTING} deep"), "use a list, or several clauses").at(span)
}

fn mismatch(opening: Option<&str>, closing: &str) -> Fault {
    match opening {
        Some(opening) => {
            fault(format!("`{closing}` cannot close `{opening}`"), format!("write `{}`", closing_of(opening)))
        }
        None => fault(format!("this `{closing}` closes nothing"), "remove it, or add its opening bracket"),
    }
}

fn stray(text: &str, span: Span) -> Fault {
    let first = text.chars().next().unwrap_or_default();
    let problem = match first {
        '\'' | '"' | '`' => fault("this quote is never closed", format!("add {first} before the end of the line")),
        '/' => fault("this comment is never closed", "end it with `*/`"),
        '‘' | '’' | '“' | '”' => {
            fault(format!("{first} is a typographic quote"), "use a straight quote, ' or \"")
        }
        _ => fault(format!("the character {first:?} cannot stand here"), "remove it, or put the name in single quotes"),
    };
    problem.at(Span { end: span.start + first.len_utf8() as u32, ..span })
}
