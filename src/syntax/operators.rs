//! The operator table.

use crate::diagnostic::{Result, fault};
use crate::term::Symbol;
use hashbrown::HashMap;
use std::sync::LazyLock;

/// An operator's priority, and the highest priorities that its operands may have.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub priority: u32,
    pub left: u32,
    pub right: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Roles {
    pub prefix: Option<Operator>,
    pub infix: Option<Operator>,
    pub postfix: Option<Operator>,
}

#[derive(Clone, Debug)]
pub struct Operators(HashMap<Symbol, Roles>);

/// ISO Prolog's and ProbLog's, with `?` for what is predicted and `..` for a range.
const STANDARD: &[(u32, &str, &str)] = &[
    (1200, "xfx", ":- --> <-"),
    (1200, "fx", ":- ?-"),
    (1150, "fx", "dynamic discontiguous table"),
    (1100, "xfy", "; |"),
    (1050, "xfy", "-> *->"),
    (1000, "xfy", ", &"),
    (975, "xfx", "::"),
    (900, "fy", "\\+ not"),
    (700, "xfx", "= \\= == \\== @< @> @=< @>= =.. is =:= =\\= < > =< >= =@= \\=@= as =>"),
    (600, "xfy", ":"),
    (550, "xfx", ".."),
    (500, "yfx", "+ - /\\ \\/ xor # ><"),
    (400, "yfx", "* / // mod rem div << >>"),
    (200, "xfy", "** ^"),
    (200, "fy", "- + \\ ? #"),
];

/// The connectives of formulas. They are read only where no other operator stands, so that a program which uses
/// these words otherwise reads as before.
const CONNECTIVES: &[(u32, &str, &str)] =
    &[(940, "xfx", "iff"), (930, "xfy", "implies"), (920, "xfy", "or"), (910, "xfy", "and")];

static STANDARD_TABLE: LazyLock<Operators> = LazyLock::new(|| Operators(HashMap::new()).with(STANDARD));
static CONNECTIVE_TABLE: LazyLock<Operators> = LazyLock::new(|| Operators(HashMap::new()).with(CONNECTIVES));

impl Operators {
    pub fn standard() -> &'static Operators {
        &STANDARD_TABLE
    }

    fn with(mut self, operators: &[(u32, &str, &str)]) -> Operators {
        for &(priority, kind, names) in operators {
            for name in names.split(' ') {
                self.define(priority, kind, Symbol::new(name)).expect("the built-in operators are valid");
            }
        }
        self
    }

    /// The table to write formulas by.
    pub fn with_connectives(&self) -> Operators {
        self.clone().with(CONNECTIVES)
    }

    /// The roles of a name that follows an operand.
    pub fn roles_after_operand(&self, name: Symbol) -> Roles {
        Some(self.roles(name))
            .filter(|own| own.infix.or(own.postfix).is_some())
            .unwrap_or_else(|| CONNECTIVE_TABLE.roles(name))
    }

    pub fn roles(&self, name: Symbol) -> Roles {
        self.0.get(&name).copied().unwrap_or_default()
    }

    pub fn is_operator(&self, name: Symbol) -> bool {
        let roles = self.roles(name);
        roles.prefix.or(roles.infix).or(roles.postfix).is_some()
    }

    /// As `op/3`: priority 0 removes the operator.
    pub fn define(&mut self, priority: u32, kind: &str, name: Symbol) -> Result<()> {
        if priority > 1200 {
            return Err(fault(format!("{priority} is not an operator's priority"), "give a number from 0 to 1200"));
        }
        let operand = |is_y: bool| priority - u32::from(!is_y);
        let operator = (priority > 0).then(|| Operator {
            priority,
            left: operand(kind.starts_with('y')),
            right: operand(kind.ends_with('y')),
        });
        let roles = self.0.entry(name).or_default();
        match kind {
            "fx" | "fy" => roles.prefix = operator,
            "xfx" | "xfy" | "yfx" => roles.infix = operator,
            "xf" | "yf" => roles.postfix = operator,
            _ => {
                return Err(fault(
                    format!("`{kind}` is not a kind of operator"),
                    "use xfx, xfy, yfx, fy, fx, xf or yf",
                ));
            }
        }
        Ok(())
    }
}
