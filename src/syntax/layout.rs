//! Lays a program out. Only the white space between tokens changes, and never where the parser looks at it.

use super::lexer::{Token, next_token};
use logos::Logos;

const INDENT: usize = 4;

/// A token or, without one, a comment, with the white space before it.
struct Piece<'a> {
    gap: &'a str,
    token: Option<Token>,
    text: &'a str,
}

fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut lexer, mut all, mut done) = (Token::lexer(text), Vec::new(), 0);
    loop {
        let token = next_token(&mut lexer);
        let mut between = &text[done..if token.is_some() { lexer.span().start } else { text.len() }];
        while let Some(start) = between.find(|c: char| !c.is_whitespace()) {
            let (gap, rest) = between.split_at(start);
            let end = if rest.starts_with('%') {
                rest.find(['\r', '\n'])
            } else {
                rest.get(2..).and_then(|own| own.find("*/")).map(|at| at + 4)
            };
            let comment = rest[..end.unwrap_or(rest.len())].trim_end();
            all.push(Piece { gap, token: None, text: comment });
            between = &rest[comment.len()..];
        }
        if token.is_none() {
            return all;
        }
        all.push(Piece { gap: between, token, text: lexer.slice() });
        done = lexer.span().end;
    }
}

fn width(space: &str) -> usize {
    space.chars().map(|c| if c == '\t' { INDENT } else { 1 }).sum()
}

/// The spaces between the last two pieces of a line so far.
fn spaces(line: &[Piece], starts_statement: bool) -> usize {
    let [earlier @ .., before, own] = line else { return 0 };
    let ends_operand = |piece: &Piece| {
        matches!(piece.token, Some(Token::Name | Token::Variable | Token::Number | Token::Quoted | Token::Close))
    };
    let (starts_line, is_infix) = (earlier.is_empty(), earlier.last().is_some_and(ends_operand));
    let (had, is_neck) = (width(own.gap), |piece: &Piece| matches!(piece.text, ":-" | "::" | "->"));
    match (before.token, own.token) {
        (None, _) | (_, None) => had.max(1),
        // After `0'` and after a symbol, the next character may be part of the token.
        (Some(Token::Symbols | Token::Number | Token::Character), Some(Token::End)) => had.min(1),
        (_, Some(Token::Comma | Token::End)) => 0,
        (Some(Token::End), _) => had.clamp(1, 2),
        _ if starts_statement => had.min(1),
        (Some(Token::Comma), _) => 1,
        // The branches of a conditional line up.
        _ if starts_line && matches!(before.text, "(" | ";" | "->" | "*->") => had.min(3),
        _ if is_neck(own) && ends_operand(before) || is_infix && (is_neck(before) || before.text == ";") => 1,
        (_, Some(Token::Name | Token::Variable | Token::Quoted)) if is_neck(before) => 1,
        _ => had.min(1),
    }
}

/// `opens_block` tells the brace at a position from that of a term.
pub fn laid_out(text: &str, opens_block: impl Fn(usize) -> bool) -> String {
    let line_end = if text.find('\n').is_some_and(|at| text[..at].ends_with('\r')) { "\r\n" } else { "\n" };
    let (all, mut out, mut brackets) = (pieces(text), String::new(), Vec::<bool>::new());
    // The old and the new indentation of the line on which the statement began, while inside one.
    let (mut statement, mut line, mut first_on_line) = (None::<[usize; 2]>, [0; 2], 0);
    for (at, own) in all.iter().enumerate() {
        let breaks = own.gap.replace("\r\n", "\n").matches(['\n', '\r']).count();
        let closes_block = own.token == Some(Token::Close) && brackets.pop() == Some(true);
        if at == 0 || breaks > 0 {
            let old = width(own.gap.rsplit(['\n', '\r']).next().unwrap_or_default());
            let least = if own.token == Some(Token::Close) { 0 } else { INDENT };
            let depth = INDENT * brackets.iter().filter(|&&is_block| is_block).count();
            (line, first_on_line) =
                ([old, statement.map_or(depth, |[was, is]| is + old.saturating_sub(was).max(least))], at);
            out += &(line_end.repeat(if at == 0 { 0 } else { breaks.min(2) }) + &" ".repeat(line[1]));
        } else {
            out += &" ".repeat(spaces(&all[first_on_line..=at], statement.is_none()));
        }
        out += own.text;
        let is_block = own.text == "{" && opens_block(own.text.as_ptr().addr() - text.as_ptr().addr());
        brackets.extend((own.token == Some(Token::Open)).then_some(is_block));
        if is_block || closes_block || own.token == Some(Token::End) {
            statement = None;
        } else if own.token.is_some() {
            statement.get_or_insert(line);
        }
    }
    if all.is_empty() { out } else { out + line_end }
}

/// Whether the text ends a statement, or has a fault that more text cannot mend.
pub fn is_complete(text: &str) -> bool {
    let (mut lexer, mut depth, mut is_over) = (Token::lexer(text), 0, true);
    while let Some(token) = next_token(&mut lexer) {
        depth += i32::from(token == Token::Open && lexer.slice() == "{") - i32::from(lexer.slice() == "}");
        match token {
            Token::OpenComment => return false,
            Token::Stray => return true,
            _ => is_over = depth <= 0 && (token == Token::End || lexer.slice() == "}"),
        }
    }
    is_over
}
