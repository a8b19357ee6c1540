//! Just enough tokens to find where statements end and to read plain facts.

use logos::{FilterResult, Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
#[logos(skip(r"%[^\r\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(r"[\p{Ll}\p{Lo}\p{Lm}\p{Lt}]\p{XID_Continue}*")]
    Name,
    #[regex(r"[\p{Lu}_]\p{XID_Continue}*")]
    Variable,
    #[regex(r"[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")]
    Number,
    #[regex(r"0'(\\x[0-9a-fA-F]+\\|\\.|''|[^\\])")]
    Character,
    #[regex(r"'([^'\\\n]|\\x[0-9a-fA-F]+\\|\\(.|\r?\n)|'')*'")]
    Quoted,
    #[regex(r#""([^"\\\n]|\\x[0-9a-fA-F]+\\|\\(.|\r?\n)|"")*""#)]
    #[regex(r"`([^`\\\n]|\\.|``)*`")]
    Text,
    #[regex(r"[-+*/\\^<>=~:.?@#&$]+")]
    Symbols,
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    #[token(",")]
    Comma,
    #[regex(r"[!;|]")]
    Solo,
    /// A closed comment is skipped, so this is one that never ends.
    #[regex(r"/\*[-+*/\\^<>=~:.?@#&$]*", skip_comment, priority = 9)]
    OpenComment,
    /// A full stop that ends a statement. The reader of tokens tells it from other symbols.
    End,
    Stray,
}

fn skip_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    let span = lexer.span();
    let Some(length) = lexer.source()[span.start + 2..].find("*/") else {
        lexer.bump(lexer.remainder().len());
        return FilterResult::Emit(());
    };
    lexer.bump((span.start + length + 4).saturating_sub(span.end));
    FilterResult::Skip
}

#[inline]
pub fn next_token(lexer: &mut Lexer<Token>) -> Option<Token> {
    let token = lexer.next()?.unwrap_or(Token::Stray);
    let ends = |next: char| next.is_whitespace() || matches!(next, '%' | '}');
    if token == Token::Symbols && lexer.slice() == "." && lexer.remainder().chars().next().is_none_or(ends) {
        return Some(Token::End);
    }
    Some(token)
}
