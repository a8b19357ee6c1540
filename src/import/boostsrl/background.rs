//! Gathers what a BoostSRL folder declares: modes, rules and settings, and which predicates have facts.

use super::rules::{Spelling, call, calls, constant, split};
use crate::data::boostsrl::{Kind, Reader, Token};
use crate::diagnostic::{Result, fault};
use crate::files::read_text;
use crate::import::{Name, written};
use crate::term::{Store, Term};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each of BoostSRL's settings that lgc has, lgc's key, and what is added to the value.
const SETTINGS: [(&str, &str, u64); 5] = [
    ("maxtreedepth", "depth", 1),
    ("nodesize", "literals", 0),
    ("numofclauses", "splits", 0),
    ("numofcycles", "cycles", 0),
    ("maxnodestoconsider", "expansions", 0),
];

pub struct Mode {
    pub name: Name,
    /// Each argument's sign and type.
    pub args: Vec<(&'static str, String)>,
    /// The argument that is marked `!1`.
    pub class: Option<usize>,
    pub written: String,
}

#[derive(PartialEq)]
pub struct Rule {
    pub head: Name,
    pub calls: Vec<Name>,
    pub text: String,
}

#[derive(Default)]
pub struct Background {
    pub modes: Vec<Mode>,
    pub rules: Vec<Rule>,
    pub settings: BTreeMap<&'static str, u64>,
    pub ranges: BTreeMap<String, Vec<String>>,
    pub may_be_unknown: BTreeSet<Name>,
    pub has_bridger: bool,
    /// Each statement that is not honoured, and why.
    pub left_out: Vec<(String, &'static str)>,
    read: BTreeSet<PathBuf>,
}

/// What the plain facts of a file are.
pub enum Role<'a> {
    /// Part of the program. A bare mode is among them if it has a sign.
    Background,
    /// A `data` block will read them, and this is told of each.
    Data(&'a mut dyn FnMut(&Store, Term)),
}

fn kind(token: &Token) -> String {
    written(Term::named(&token.name().to_lowercase()))
}

impl Background {
    pub fn read(&mut self, path: &Path, mut spelling: Spelling, mut role: Role) -> Result<()> {
        if matches!(role, Role::Background) && !self.read.insert(path.canonicalize().unwrap_or(path.into())) {
            return Ok(());
        }
        let (text, name, mut store) = (read_text(path)?, path.display().to_string(), Store::default());
        let mut reader = Reader::new(&text, &name);
        while reader.advance()? {
            let is_signed =
                |arg: &&[Token]| matches!(arg, [Token { kind: Kind::Sign, .. }, kind, ..] if kind.number().is_none());
            match (reader.directive(), &mut role) {
                (Some(name), _) => self.directive(&name.to_lowercase(), &reader, path, &mut spelling)?,
                (None, _) if reader.is_rule() => self.add_rule(&reader, &reader.tokens, spelling)?,
                (None, Role::Data(visit)) => reader.fact(&mut store).map(|fact| visit(&store, fact))?,
                _ if call(&reader.tokens).is_some_and(|own| own.1.iter().any(is_signed)) => {
                    self.add_mode(&reader, &reader.tokens)?
                }
                _ => self.add_rule(&reader, &reader.tokens, spelling)?,
            }
        }
        Ok(())
    }

    pub fn add_rule(&mut self, reader: &Reader, tokens: &[Token], spelling: Spelling) -> Result<()> {
        let (name, args, body) =
            call(tokens).ok_or_else(|| reader.fault("this is not a clause", "start it with `name(...)`"))?;
        let rule = Rule { head: (name.to_string(), args.len()), calls: calls(body), text: spelling.clause(tokens) };
        self.rules.push(rule);
        Ok(())
    }

    fn add_mode(&mut self, reader: &Reader, tokens: &[Token]) -> Result<()> {
        let wrong = || reader.fault("this is not a mode", "write it as `friends(+person, -person)`");
        let (name, args, rest) = call(tokens).ok_or_else(wrong)?;
        let (name, written) = ((name.to_string(), args.len()), reader.written().to_string());
        let (mut mode, mut is_widened) = (Mode { name, args: Vec::new(), class: None, written }, !rest.is_empty());
        for (at, arg) in args.iter().enumerate() {
            let [sign, own @ Token { kind: Kind::Word | Kind::Quoted, .. }, mark @ ..] = arg else {
                return Err(wrong());
            };
            is_widened |= matches!(sign.text, "`" | "^");
            mode.class =
                mode.class.or(matches!(mark, [Token { text: "!", .. }, Token { text: "1", .. }]).then_some(at));
            mode.args.push(match sign.text {
                "+" | "`" => ("+", kind(own)),
                "-" | "^" => ("-", kind(own)),
                "#" => ("#", kind(own)),
                "@" => ("", constant(*own)),
                _ => return Err(wrong()),
            });
        }
        if is_widened && !mode.name.0.starts_with("recursive_") {
            self.left_out
                .push((mode.written.clone(), "it is kept without its limits: ` is +, ^ is -, and no count applies"));
        }
        self.modes.push(mode);
        Ok(())
    }

    pub fn directive(&mut self, name: &str, reader: &Reader, path: &Path, spelling: &mut Spelling) -> Result<()> {
        let rest = &reader.tokens[2..];
        let mut leave_out = |why| self.left_out.push((reader.written().to_string(), why));
        match (name.trim_end_matches(|last: char| last.is_ascii_digit()), rest) {
            ("mode", _) => self.add_mode(reader, rest)?,
            ("precompute", _) => self.add_rule(reader, rest, *spelling)?,
            ("import", [file]) => {
                let beside = path.parent().unwrap_or(path).join(file.name().replace('\\', "/"));
                let missing = |error: crate::diagnostic::Fault| {
                    fault(format!("{}: {}", reader.place(), error.message), error.hint)
                };
                self.read(&beside, *spelling, Role::Background).map_err(missing)?;
            }
            ("usestdlogicvariables" | "usestdlogicnotation" | "useprologvariables", [value]) => {
                spelling.is_standard_logic = value.text.eq_ignore_ascii_case("true") != (name == "useprologvariables");
            }
            ("setparam", [key, Token { text: "=", .. }, value])
                if let Some(&(_, key, more)) = SETTINGS.iter().find(|own| key.text.eq_ignore_ascii_case(own.0))
                    && let Ok(value) = value.text.parse::<u32>() =>
            {
                self.settings.insert(key, u64::from(value) + more);
            }
            ("setparam", [key, ..]) => leave_out(match &*key.text.to_lowercase() {
                "treedepth" | "resamplenegs" => "BoostSRL ignores it too",
                key if SETTINGS.iter().any(|own| own.0 == key) => "its value is not a whole number",
                "recursion" => "a target is never used in its own clauses",
                _ => "lgc has no such setting",
            }),
            ("range", [own, Token { text: "=", .. }, _, values @ .., _]) => {
                let values = split(values, &[","]).into_iter().filter_map(|value| value.first().copied().map(constant));
                self.ranges.insert(kind(own), values.collect());
            }
            ("okifunknown", [name, Token { text: "/", .. }, arity]) if let Ok(arity) = arity.text.parse() => {
                self.may_be_unknown.insert((name.name().to_string(), arity));
            }
            ("bridger", _) => {
                leave_out("every test may have one more literal instead");
                self.has_bridger = true;
            }
            ("querypred", _) => leave_out("--target names the targets"),
            ("importlibrary", _) => leave_out("lgc's own lists and arithmetic are always loaded"),
            ("isa", _) => leave_out("types have no hierarchy; give each type its own modes"),
            _ => leave_out("lgc does not know this directive"),
        }
        Ok(())
    }
}
