//! The tokens and statements of BoostSRL's files.

use crate::diagnostic::{Fault, Result, fault};
use crate::term::{Number, Store, Symbol, Term};
use logos::{Lexer, Logos};
use smallvec::SmallVec;

/// Brackets may nest this deep.
const MAX_NESTING: usize = 100;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
#[logos(skip(r"(%|//)[^\r\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
pub enum Kind {
    #[regex(r"\w+")]
    #[regex(r"[0-9]+\.[0-9]+([eE][+-]?[0-9]+)?|[0-9]+[eE][+-][0-9]+")]
    Word,
    #[regex(r#""[^"\r\n]*"|'[^'\r\n]*'"#)]
    Quoted,
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    #[regex(r":-|\\\+|\\==|\\=|==|=<|<=|>=|=:=|=\\=|!=|->|\*\*|[-+*/^&<>=:.,;!|@#`$?~]")]
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    /// Without its quotes.
    pub fn name(self) -> &'a str {
        if self.kind == Kind::Quoted { &self.text[1..self.text.len() - 1] } else { self.text }
    }

    pub fn number(self) -> Option<Number> {
        Some(self.text).filter(|text| text.starts_with(|first: char| first.is_ascii_digit())).and_then(Number::parse)
    }
}

pub struct Reader<'a> {
    lexer: Lexer<'a, Kind>,
    file: &'a str,
    /// The latest statement, without its ending.
    pub tokens: Vec<Token<'a>>,
    start: usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, file: &'a str) -> Reader<'a> {
        Reader { lexer: Kind::lexer(text), file, tokens: Vec::new(), start: 0 }
    }

    /// The file and the line of the latest statement.
    pub fn place(&self) -> String {
        format!("{}, line {}", self.file, self.lexer.source()[..self.start].matches('\n').count() + 1)
    }

    pub fn fault(&self, message: &str, hint: impl Into<String>) -> Fault {
        fault(format!("{}: {message}", self.place()), hint)
    }

    /// The latest statement as it is written.
    pub fn written(&self) -> &'a str {
        self.lexer.source()[self.start..self.lexer.span().end].trim_end()
    }

    /// The name before the colon, if the latest statement is a directive.
    pub fn directive(&self) -> Option<&'a str> {
        if let [name, Token { text: ":", .. }, ..] = self.tokens[..] { Some(name.text) } else { None }
    }

    pub fn is_rule(&self) -> bool {
        self.tokens.iter().any(|token| token.text == ":-")
    }

    /// Reads a statement, unless the file is at its end.
    pub fn advance(&mut self) -> Result<bool> {
        self.tokens.clear();
        let mut depth = 0;
        while let Some(kind) = self.lexer.next() {
            let text = self.lexer.slice();
            if self.tokens.is_empty() {
                self.start = self.lexer.span().start;
            }
            match kind {
                Ok(Kind::Sign) if text == "." && self.tokens.is_empty() => continue,
                Ok(Kind::Sign) if text == "." || text == ";" && depth == 0 && !self.is_rule() => break,
                Ok(Kind::Open) if depth < MAX_NESTING => depth += 1,
                Ok(Kind::Close) if depth > 0 => depth -= 1,
                Ok(Kind::Open | Kind::Close) | Err(()) => {
                    let first = text.chars().next().unwrap_or_default();
                    return Err(
                        self.fault(&format!("{first:?} cannot stand here"), "check the quotes and the brackets")
                    );
                }
                Ok(_) => {}
            }
            self.tokens.extend(kind.map(|kind| Token { kind, text }));
        }
        if depth > 0 {
            return Err(
                self.fault("a bracket is not closed before the full stop", "put a name that has a dot in quotes")
            );
        }
        Ok(!self.tokens.is_empty())
    }

    /// The latest statement as a fact, in which every name is a constant.
    pub fn fact(&self, store: &mut Store) -> Result<Term> {
        let mut rest = &self.tokens[..];
        let fact = term(&mut rest, store).filter(|fact| rest.is_empty() && fact.is_compound());
        let hint = "write `name(constant, ...).`, with quotes around a constant that has signs or spaces";
        fact.ok_or_else(|| self.fault("this is not a fact", hint))
    }
}

/// Reads a term off the front.
fn term(tokens: &mut &[Token], store: &mut Store) -> Option<Term> {
    let (&first, next) = (tokens.split_off_first()?, tokens.first());
    match (first.kind, first.text, next.map(|next| next.text)) {
        (Kind::Sign, "-" | "+", _) => {
            let number = Number::parse(&format!("{}{}", first.text, tokens.split_off_first()?.text))?;
            Some(store.number(&number))
        }
        (Kind::Open, "[", Some("]")) => tokens.split_off_first().map(|_| Term::NIL),
        (Kind::Open, "[", _) => items(tokens, "]", store).map(|items| store.list(&items)),
        (Kind::Word | Kind::Quoted, _, Some("(")) => {
            tokens.split_off_first();
            items(tokens, ")", store).map(|args| store.compound(Symbol::new(first.name()), &args))
        }
        (Kind::Word | Kind::Quoted, ..) => {
            Some(first.number().map_or_else(|| Term::named(first.name()), |number| store.number(&number)))
        }
        _ => None,
    }
}

fn items(tokens: &mut &[Token], closing: &str, store: &mut Store) -> Option<SmallVec<[Term; 6]>> {
    let mut items = SmallVec::new();
    loop {
        items.push(term(tokens, store)?);
        match tokens.split_off_first()?.text {
            "," => {}
            other => return (other == closing).then_some(items),
        }
    }
}
