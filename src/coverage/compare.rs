//! Reads clauses from terms, and tells which say the same.

use super::{Written, WrittenArg};
use crate::diagnostic::{Result, fault};
use crate::program::WIDEST_MODE;
use crate::syntax::{Operators, Writer, show};
use crate::term::{Store, Symbol, Term};

/// The body of a clause whose head has these inputs. A repeated variable or a constant there becomes an equality.
/// A variable is a slot, or `'$VAR'(N)`.
pub fn written_body(store: &Store, inputs: &[Term], mut body: Term) -> Result<Vec<Written>> {
    let is_variable = |term: Term| term.as_slot().is_some() || matches!(store.parts(term), Some(("$VAR", [_])));
    let mut variables = inputs.to_vec();
    let mut arg = |term: Term| {
        if !is_variable(term) {
            let mut is_constant = true;
            store.walk(term, |part| {
                is_constant &= !is_variable(part);
                true
            });
            return is_constant.then(|| WrittenArg::Constant(Writer::quoted(store, Operators::standard()).text(term)));
        }
        let number = variables.iter().position(|&other| other == term).unwrap_or(variables.len());
        variables.extend((number == variables.len()).then_some(term));
        Some(WrittenArg::Variable(number as u32))
    };
    let wrong = |term| {
        fault(
            format!("`{}` cannot stand in a feature", show(store, term)),
            "its arguments must be variables or constants",
        )
    };
    let mut literals = Vec::new();
    for (at, &input) in (0..).zip(inputs) {
        let args = vec![arg(input).ok_or_else(|| wrong(input))?, WrittenArg::Variable(at)];
        literals.extend((args[0] != args[1]).then(|| Written { name: "=".into(), args }));
    }
    while body != Term::TRUE {
        let goal;
        (goal, body) = if let Some((Symbol::COMMA, &[goal, rest])) = store.callable(body) {
            (goal, rest)
        } else {
            (body, Term::TRUE)
        };
        let (name, args) =
            store.parts(goal).filter(|own| (1..=WIDEST_MODE).contains(&own.1.len())).ok_or_else(|| wrong(goal))?;
        let args = args.iter().map(|&term| arg(term)).collect::<Option<_>>().ok_or_else(|| wrong(goal))?;
        literals.push(Written { name: name.into(), args });
    }
    Ok(literals)
}

/// A clause with its equalities applied. Its first literal is the head.
#[derive(Clone)]
pub struct Reduced(Vec<Written>);

impl Reduced {
    pub fn new(body: &[Written], head: usize) -> Reduced {
        let mut literals =
            vec![Written { name: String::new(), args: (0..head as u32).map(WrittenArg::Variable).collect() }];
        literals.extend_from_slice(body);
        let is_equality = |own: &Written| own.name == "=" && own.args.len() == 2 && own.variables().next().is_some();
        while let Some(at) = literals.iter().position(is_equality) {
            let mut sides = literals.remove(at).args;
            sides.sort_by_key(|side| matches!(side, WrittenArg::Constant(_)));
            let args = literals.iter_mut().flat_map(|literal| &mut literal.args);
            args.filter(|arg| **arg == sides[0]).for_each(|arg| *arg = sides[1].clone());
        }
        Reduced(literals)
    }

    /// Whether each subsumes the other.
    pub fn is_equivalent(&self, other: &Reduced) -> bool {
        embeds(&self.0, &other.0, &mut Vec::new()) && embeds(&other.0, &self.0, &mut Vec::new())
    }
}

/// Whether some values for the variables of `literals`, beside those in `bound`, make each one of `targets`.
fn embeds<'a>(literals: &[Written], targets: &'a [Written], bound: &mut Vec<(u32, &'a WrittenArg)>) -> bool {
    let Some((first, rest)) = literals.split_first() else { return true };
    let known = bound.len();
    targets.iter().filter(|target| target.name == first.name && target.args.len() == first.args.len()).any(|target| {
        bound.truncate(known);
        let fits = |(own, its): (&WrittenArg, &'a WrittenArg)| match *own {
            WrittenArg::Variable(variable) => {
                bound.iter().find(|pair| pair.0 == variable).map(|pair| pair.1 == its).unwrap_or_else(|| {
                    bound.push((variable, its));
                    true
                })
            }
            WrittenArg::Constant(_) => own == its,
        };
        first.args.iter().zip(&target.args).all(fits) && embeds(rest, targets, bound)
    })
}
