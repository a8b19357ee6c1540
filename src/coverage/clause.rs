//! The literals of learned clauses. A clause's first variables are its head's.

use crate::syntax::quoted;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A constant, by its number in one world.
pub type Value = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Arg {
    Variable(u32),
    Value(Value),
}

impl Arg {
    pub fn variable(self) -> Option<u32> {
        if let Arg::Variable(variable) = self { Some(variable) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Test {
    Relation(u32),
    AtLeast,
    AtMost,
    Equal,
    Differs,
}

impl Test {
    pub const OPERATORS: [(&str, Test); 4] =
        [(">=", Test::AtLeast), ("=<", Test::AtMost), ("=", Test::Equal), ("\\=", Test::Differs)];

    pub fn of_operator(name: &str, arity: usize) -> Option<Test> {
        Test::OPERATORS.iter().find(|each| (each.0, 2) == (name, arity)).map(|each| each.1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Literal {
    pub test: Test,
    pub args: SmallVec<[Arg; 4]>,
}

impl Literal {
    pub fn variables(&self) -> impl Iterator<Item = u32> {
        self.args.iter().filter_map(|arg| arg.variable())
    }

    /// Some of its arguments, as a set of bits.
    pub(super) fn bits(&self, is_set: impl Fn(Arg) -> bool) -> u32 {
        self.args.iter().enumerate().map(|(at, &arg)| u32::from(is_set(arg)) << at).sum()
    }

    /// With `replace(v)` for each variable `v`.
    pub fn mapped(&self, mut replace: impl FnMut(u32) -> Arg) -> Literal {
        Literal {
            test: self.test,
            args: self.args.iter().map(|&arg| arg.variable().map_or(arg, &mut replace)).collect(),
        }
    }
}

/// A literal as a model keeps it, apart from any world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub name: String,
    pub args: Vec<WrittenArg>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum WrittenArg {
    Variable(u32),
    /// As `writeq` gives it.
    Constant(String),
}

/// A to Z, and then A1 to Z1, and so on.
pub fn variable_name(variable: u32) -> String {
    let letter = char::from(b'A' + (variable % 26) as u8);
    if variable < 26 { letter.to_string() } else { format!("{letter}{}", variable / 26) }
}

impl Written {
    pub fn variables(&self) -> impl Iterator<Item = u32> {
        self.args.iter().filter_map(|arg| if let WrittenArg::Variable(variable) = arg { Some(*variable) } else { None })
    }

    /// `name` gives the text of each variable.
    pub fn text(&self, name: impl Fn(u32) -> String) -> String {
        let text = |arg: &WrittenArg| match arg {
            WrittenArg::Variable(variable) => name(*variable),
            WrittenArg::Constant(text) => text.clone(),
        };
        let args: Vec<String> = self.args.iter().map(text).collect();
        if Test::of_operator(&self.name, args.len()).is_some() {
            return args.join(&format!(" {} ", self.name));
        }
        format!("{}({})", quoted(&self.name), args.join(", "))
    }

    /// A body as a program writes it, with `_` for a variable that is met once and is not the head's.
    pub fn body(literals: &[Written], head: usize) -> String {
        let uses = |variable| literals.iter().flat_map(Written::variables).filter(|&other| other == variable).count();
        let name = |variable| {
            if variable as usize >= head && uses(variable) == 1 { "_".into() } else { variable_name(variable) }
        };
        // A comparison of anything but a number is false in a learned clause, and a fault in Prolog.
        let guards = |literal: &Written| {
            let is_comparison =
                matches!(Test::of_operator(&literal.name, literal.args.len()), Some(Test::AtLeast | Test::AtMost));
            literal
                .variables()
                .filter(|_| is_comparison)
                .map(|own| format!("number({}), ", variable_name(own)))
                .collect::<String>()
        };
        literals.iter().map(|literal| guards(literal) + &literal.text(name)).collect::<Vec<_>>().join(", ")
    }
}
