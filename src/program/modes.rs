//! `:- mode(...)`: the literals that a learner may put in a clause.

use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Kind, Node};
use crate::term::{Store, Symbol, Term};

/// The most arguments of a mode, and of a learned predicate.
pub const WIDEST_MODE: usize = 32;

/// What may stand at an argument. Each but the last has a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `+type`: a variable that the clause already has.
    Input(Symbol),
    /// `-type`: such a variable, or a new one.
    Output(Symbol),
    /// `#type`: a constant.
    Constant(Symbol),
    Fixed(Term),
}

impl Marker {
    pub fn kind(self) -> Option<Symbol> {
        match self {
            Marker::Input(kind) | Marker::Output(kind) | Marker::Constant(kind) => Some(kind),
            Marker::Fixed(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct ModeDeclaration {
    pub name: Symbol,
    pub markers: Vec<Marker>,
    pub span: Span,
}

/// The sign and the type of `+person` and the like.
pub(super) fn signed(node: &Node) -> Result<Option<(&'static str, Symbol)>> {
    let Some((sign @ ("+" | "-" | "#" | "?"), [kind])) = node.parts() else { return Ok(None) };
    let unnamed = || fault("a type is an atom", "start its name with a small letter").at(kind.span);
    Ok(Some((sign, Symbol::new(kind.as_atom().ok_or_else(unnamed)?))))
}

pub(super) fn mode(node: &Node, store: &mut Store) -> Result<ModeDeclaration> {
    let (Kind::Name(name), 1..=WIDEST_MODE) = (node.kind, node.args.len()) else {
        let hint = format!("write it as `friends(+person, -person)`, with 1 to {WIDEST_MODE} arguments");
        return Err(fault("this is not a mode", hint).at(node.span));
    };
    let marker = |arg: &Node| match (signed(arg)?, arg.lower(store)) {
        (Some(("+", kind)), _) => Ok(Marker::Input(kind)),
        (Some(("-", kind)), _) => Ok(Marker::Output(kind)),
        (Some(("#", kind)), _) => Ok(Marker::Constant(kind)),
        (None, term) if !term.is_compound() && term.is_ground() => Ok(Marker::Fixed(term)),
        _ => Err(fault("this is not an argument of a mode", "write +type, -type, #type or a constant").at(arg.span)),
    };
    Ok(ModeDeclaration { name, markers: node.args.iter().map(marker).collect::<Result<_>>()?, span: node.span })
}
