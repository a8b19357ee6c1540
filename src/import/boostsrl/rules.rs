//! Rewrites BoostSRL's clauses as lgc's, token by token.

use crate::data::boostsrl::{Kind, Token};
use crate::import::written;
use crate::term::Term;

/// Words that are never variables, even where small letters start those.
const KEYWORDS: [&str; 6] = ["is", "mod", "not", "true", "fail", "false"];

/// BoostSRL's predicates that lgc lacks.
pub const HELPERS: [(&str, &str); 2] = [
    ("countUniqueBindings", "countUniqueBindings(Goal, Count) :- all_or_none(Goal, Goal, All), length(All, Count)."),
    ("addList", "addList(List, Sum) :- sum_list(List, Sum)."),
];

type Tokens<'t, 'a> = &'t [Token<'a>];

/// Cuts at the signs that stand outside all brackets.
pub fn split<'t, 'a>(tokens: &'t [Token<'a>], signs: &[&str]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let is_cut = |token: &Token| {
        depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        depth == 0 && signs.contains(&token.text)
    };
    tokens.split(is_cut).collect()
}

/// The name and the arguments of `name(...)` at the front, and what follows it.
pub fn call<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(&'a str, Vec<Tokens<'t, 'a>>, Tokens<'t, 'a>)> {
    let [name, Token { text: "(", .. }, ..] = tokens else { return None };
    let end = 1 + closing(&tokens[1..])?;
    matches!(name.kind, Kind::Word | Kind::Quoted)
        .then(|| (name.name(), split(&tokens[2..end], &[","]), &tokens[end + 1..]))
}

/// The position of the bracket that closes the first token.
fn closing(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|token| {
        depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        depth == 0
    })
}

/// The name and arity of everything in the tokens that is called with arguments.
pub fn calls(tokens: &[Token]) -> Vec<(String, usize)> {
    (0..tokens.len())
        .filter_map(|at| call(&tokens[at..]))
        .map(|(name, args, _)| (name.to_string(), args.len()))
        .collect()
}

/// Whether names that start with a small letter are the variables, and the others constants.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub is_standard_logic: bool,
}

impl Spelling {
    pub fn conjunction(self, tokens: &[Token]) -> String {
        split(tokens, &[",", "^", "&"]).into_iter().map(|goal| self.goal(goal)).collect::<Vec<_>>().join(", ")
    }

    fn goal(self, tokens: &[Token]) -> String {
        if let [count, Token { text: "is", .. }, rest @ ..] = tokens
            && let Some(("length", args, [])) = call(rest)
        {
            return format!("length({}, {})", self.arguments(&args), self.word(*count));
        }
        let (mut pieces, mut rest) = (Vec::<String>::new(), tokens);
        while let [first, after @ ..] = rest {
            let piece;
            (piece, rest) = match (call(rest), first.kind, closing(rest)) {
                (Some((name, args, after)), ..) if !["is", "mod"].contains(&name) => {
                    let name = if (name, args.len()) == ("all", 3) { "all_or_none" } else { name };
                    (format!("{}({})", written(Term::named(name)), self.arguments(&args)), after)
                }
                (_, Kind::Open, Some(end)) => {
                    (format!("{}{}{}", first.text, self.conjunction(&rest[1..end]), rest[end].text), &rest[end + 1..])
                }
                _ => (self.word(*first), after),
            };
            match &mut pieces[..] {
                [sign] if sign == "-" => *sign += &piece,
                _ => pieces.push(piece),
            }
        }
        pieces.join(" ")
    }

    pub fn arguments(self, args: &[&[Token]]) -> String {
        let argument = |arg: &&[Token]| match split(arg, &["^", "&", ";"]).len() {
            1 => self.goal(arg),
            _ => format!("({})", self.conjunction(arg)),
        };
        args.iter().map(argument).collect::<Vec<_>>().join(", ")
    }

    fn word(self, token: Token) -> String {
        let first = token.text.chars().next().unwrap_or_default();
        match (token.kind, token.text) {
            (Kind::Sign, "<=") => "=<".to_string(),
            (Kind::Sign, "!=") => "\\=".to_string(),
            (Kind::Word, text) if first == '_' || KEYWORDS.contains(&text) => text.to_string(),
            (Kind::Word, text) if first.is_alphabetic() && first.is_uppercase() != self.is_standard_logic => {
                first.to_uppercase().chain(text.chars().skip(1)).collect()
            }
            (Kind::Word | Kind::Quoted, _) => constant(token),
            (_, text) => text.to_string(),
        }
    }

    pub fn clause(self, tokens: &[Token]) -> String {
        split(tokens, &[":-"]).into_iter().map(|side| self.conjunction(side)).collect::<Vec<_>>().join(" :- ") + "."
    }
}

pub fn constant(token: Token) -> String {
    token.number().map_or_else(|| written(Term::named(token.name())), |number| number.to_string())
}
