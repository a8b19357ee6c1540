//! Terms as text, as Prolog's `writeq` and `write` give them.

use super::Operators;
use crate::limits::deeper;
use crate::term::{Handle, Number, Store, Symbol, Term, View};
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Reads back as the same term.
    Quoted,
    Plain,
}

pub struct Writer<'a> {
    pub store: &'a Store,
    pub operators: &'a Operators,
    pub style: Style,
    /// The names of the first slots. The others are written by number.
    pub names: &'a [Symbol],
    /// Compounds are left out once the text has this many bytes.
    pub room: usize,
}

/// The heads of a clause for a message, from their list.
pub fn show_heads(store: &Store, heads: Term) -> String {
    let text = show(store, heads);
    format!("`{}`", text.strip_prefix('[').map_or(&*text, |inner| inner.strip_suffix(']').unwrap_or(inner)))
}

/// An atom as a program writes it.
pub fn quoted(name: &str) -> String {
    Writer::quoted(&Store::default(), Operators::standard()).text(Term::named(name))
}

/// A term for a message: quoted, and cut short if it is long.
pub fn show(store: &Store, term: Term) -> String {
    let mut text = Writer { room: 1000, ..Writer::quoted(store, Operators::standard()) }.text(term);
    if let Some((end, _)) = text.char_indices().nth(160) {
        text.replace_range(end.., "...");
    }
    text
}

fn is_symbol_char(c: char) -> bool {
    "+-*/\\^<>=~:.?@#&$".contains(c)
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn needs_quotes(name: &str) -> bool {
    match name.chars().next() {
        Some(first) if first.is_alphabetic() && !first.is_uppercase() => !name.chars().all(is_word_char),
        Some(_) if name.chars().all(is_symbol_char) => name == "." || name.contains("/*"),
        _ => !["[]", "{}", "!", ";"].contains(&name),
    }
}

/// Appends a token, with a space if it would otherwise fuse with the one before.
fn token(out: &mut String, text: &str) {
    if let (Some(last), Some(first)) = (out.chars().next_back(), text.chars().next())
        && (is_word_char(last) && is_word_char(first) || is_symbol_char(first) && is_symbol_char(last))
    {
        out.push(' ');
    }
    out.push_str(text);
}

fn quote(out: &mut String, text: &str, mark: char) {
    out.push(mark);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if c == mark || c == '\\' => out.extend(['\\', c]),
            _ if c.is_control() => _ = write!(out, "\\x{:x}\\", c as u32),
            _ => out.push(c),
        }
    }
    out.push(mark);
}

impl<'a> Writer<'a> {
    pub fn quoted(store: &'a Store, operators: &'a Operators) -> Self {
        Writer { store, operators, style: Style::Quoted, names: &[], room: 1 << 28 }
    }

    pub fn text(&self, term: Term) -> String {
        self.instance(term, &[])
    }

    /// The text of `pattern` with `bindings[n]` in place of slot `n`.
    pub fn instance(&self, pattern: Term, bindings: &[Term]) -> String {
        let mut out = String::with_capacity(24);
        self.term(&mut out, pattern, bindings, 1200);
        out
    }

    /// Like `instance` for one pattern and many bindings, with the pattern's own text made once where that is simple.
    pub fn instances(&self, pattern: Term) -> impl Fn(&[Term]) -> String {
        let is_flat = |&(name, args): &(Symbol, &[Term])| {
            !args.is_empty() && !self.operators.is_operator(name) && !matches!(name, Symbol::CONS | Symbol::BRACES)
        };
        let flat = self.store.callable(pattern).filter(is_flat).map(|(name, args)| (self.text(Term::atom(name)), args));
        move |bindings| {
            let Some((name, args)) = &flat else { return self.instance(pattern, bindings) };
            let mut out = String::with_capacity(name.len() + 8 * args.len() + 1);
            out.push_str(name);
            for (at, &arg) in args.iter().enumerate() {
                out.push(if at == 0 { '(' } else { ',' });
                match arg.as_slot().and_then(|slot| bindings.get(slot)?.as_int()) {
                    Some(integer) => out.push_str(itoa::Buffer::new().format(integer)),
                    None => self.term(&mut out, arg, bindings, 999),
                }
            }
            out + ")"
        }
    }

    fn atom(&self, out: &mut String, name: Symbol) {
        let text = name.text();
        if self.style == Style::Quoted && needs_quotes(text) { quote(out, text, '\'') } else { token(out, text) }
    }

    fn term(&self, out: &mut String, term: Term, bindings: &[Term], limit: u32) {
        match self.store.view(term) {
            View::Variable(slot) => match bindings.get(slot) {
                Some(&value) if value != term => self.term(out, value, &[], limit),
                _ => token(out, &self.names.get(slot).map_or_else(|| format!("_{slot}"), Symbol::to_string)),
            },
            // `-2**2` reads as `-(2**2)`.
            View::Number(number) if limit < 200 && number.to_f64() < 0. => _ = write!(out, "({number})"),
            View::Number(Number::Int(value)) => token(out, itoa::Buffer::new().format(value)),
            View::Number(number) => token(out, &number.to_string()),
            View::Atom(name) if limit < 999 && self.operators.is_operator(name) => {
                out.push('(');
                self.atom(out, name);
                out.push(')');
            }
            View::Atom(name) => self.atom(out, name),
            View::String(text) if self.style == Style::Quoted => quote(out, text, '"'),
            View::String(text) => out.push_str(text),
            View::Tensor(Handle::Row { array, row }) => token(out, &format!("tensor({array},{row})")),
            View::Tensor(Handle::Input(number)) => token(out, &format!("tensor({number})")),
            View::Tensor(Handle::Lazy(operation)) => {
                let name = self.store.callable(operation).and_then(|(name, args)| match name {
                    Symbol::APPLY => self.store.callable(args[0]).map(|network| network.0),
                    _ => Some(name),
                });
                // Its operands may share so much that writing them out would never end.
                token(out, "tensor(");
                self.atom(out, name.unwrap_or(Symbol::NIL));
                out.push(')');
            }
            View::Compound(..) if out.len() > self.room => out.push_str("..."),
            View::Compound(name, args) => deeper(|| self.compound(out, name, args, bindings, limit)),
        }
    }

    fn compound(&self, out: &mut String, name: Symbol, args: &[Term], bindings: &[Term], limit: u32) {
        let roles = self.operators.roles(name);
        let operator = match *args {
            [item, rest] if name == Symbol::CONS => return self.list(out, item, rest, bindings),
            [_, _] => roles.infix,
            [operand] if matches!(name, Symbol::MINUS | Symbol::PLUS) && self.is_number(operand, bindings) => None,
            [_] => roles.prefix.or(roles.postfix),
            _ => None,
        };
        let Some(operator) = operator else {
            let is_braces = name == Symbol::BRACES && args.len() == 1;
            if !is_braces {
                self.atom(out, name);
            }
            for (at, &arg) in args.iter().enumerate() {
                out.push(if is_braces {
                    '{'
                } else if at == 0 {
                    '('
                } else {
                    ','
                });
                self.term(out, arg, bindings, if is_braces { 1200 } else { 999 });
            }
            return out.push(if is_braces { '}' } else { ')' });
        };
        let bracketed = operator.priority > limit;
        out.extend(bracketed.then_some('('));
        let is_prefix = args.len() == 1 && roles.prefix.is_some();
        if !is_prefix {
            self.term(out, args[0], bindings, operator.left);
        }
        let is_word = name.text().starts_with(is_word_char);
        out.extend((is_word && !is_prefix).then_some(' '));
        if name == Symbol::COMMA {
            out.push(',')
        } else {
            self.atom(out, name)
        }
        if is_prefix || args.len() == 2 {
            out.extend(is_word.then_some(' '));
            let start = out.len();
            self.term(out, args[args.len() - 1], bindings, operator.right);
            if is_prefix && out[start..].starts_with(|first: char| first == '(' || first.is_ascii_digit()) && !is_word {
                out.insert(start, ' ');
            }
        }
        out.extend(bracketed.then_some(')'));
    }

    fn is_number(&self, term: Term, bindings: &[Term]) -> bool {
        let value = term.as_slot().and_then(|slot| bindings.get(slot).copied()).unwrap_or(term);
        self.store.as_number(value).is_some()
    }

    fn list(&self, out: &mut String, first: Term, mut rest: Term, mut bindings: &[Term]) {
        out.push('[');
        self.term(out, first, bindings, 999);
        loop {
            if let Some(&value) = rest.as_slot().and_then(|slot| bindings.get(slot)) {
                (rest, bindings) = (value, &[]);
            }
            let Some((Symbol::CONS, &[item, tail])) = self.store.callable(rest) else { break };
            out.push(',');
            self.term(out, item, bindings, 999);
            rest = tail;
        }
        if rest != Term::NIL {
            out.push('|');
            self.term(out, rest, bindings, 999);
        }
        out.push(']');
    }
}
