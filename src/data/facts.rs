//! Files of facts, each of which becomes one term. Their directives and rules are left to the importers.

use super::boostsrl::Reader;
use crate::diagnostic::{At, Fault, Result, Sources, fault};
use crate::syntax::{Operators, Parsed, Statement, Statements, parse};
use crate::term::{Store, Symbol, Term};

pub fn boostsrl(text: &str, file: &str, store: &mut Store) -> Result<Vec<Term>> {
    let (mut reader, mut facts) = (Reader::new(text, file), Vec::new());
    while reader.advance()? {
        if reader.directive().is_none() && !reader.is_rule() {
            facts.push(reader.fact(store)?);
        }
    }
    Ok(facts)
}

/// A statement of a Prolog file.
pub enum Clause<'a> {
    Fact(Term),
    /// A directive, a rule, or a fact with variables, and its text.
    Other(Parsed, &'a str),
}

/// A fault that `visit` gives is placed at the statement.
pub fn prolog(
    text: &str,
    file: &str,
    store: &mut Store,
    mut visit: impl FnMut(Clause, &mut Store) -> Result<()>,
) -> Result<()> {
    let mut sources = Sources::default();
    let number = sources.add(file, text.to_string(), false)?;
    let mut operators = Operators::standard().clone();
    let mut read = |statement: Result<Statement>| {
        let (clause, span) = match statement? {
            Statement::Fact(fact) if fact.weight.is_none() => {
                (Clause::Fact(store.compound(fact.name, &fact.args)), fact.span)
            }
            Statement::Clause(span) | Statement::Fact(crate::syntax::PlainFact { span, .. }) => {
                let parsed = parse(&sources, span, &operators, store, &[])?;
                if let Some((":-", [goal])) = parsed.node.parts()
                    && let Some(("op", [priority, kind, names])) = goal.parts()
                {
                    let priority = priority.lower(store).as_index().unwrap_or(usize::MAX).min(9999) as u32;
                    let mut define =
                        |name: &str| operators.define(priority, kind.as_atom().unwrap_or_default(), Symbol::new(name));
                    let unnamed = || fault("an operator is an atom", "write its name");
                    names
                        .one_or_many()
                        .iter()
                        .try_for_each(|own| define(own.as_atom().ok_or_else(unnamed)?))
                        .at(span)?;
                }
                let is_fact = parsed.variables.is_empty() && !matches!(parsed.node.parts(), Some((":-" | "?-", _)));
                (
                    if is_fact {
                        Clause::Fact(parsed.node.lower(store))
                    } else {
                        Clause::Other(parsed, &text[span.range()])
                    },
                    span,
                )
            }
            Statement::Definition { kind, .. } | Statement::Block(crate::syntax::Block { kind, .. }) => {
                return Err(fault("this is not Prolog", "end each fact with a full stop").at(kind));
            }
        };
        visit(clause, store).map_err(|fault| fault.at(span))
    };
    let placed = |mut fault: Fault| {
        let line = fault.span.take().map_or(String::new(), |span| format!(", line {}", sources.position(span).0));
        fault.message = format!("{file}{line}: {}", fault.message);
        fault
    };
    Statements::new(text, number).try_for_each(&mut read).map_err(placed)
}

/// The variables of a fact become `'$VAR'(N)`.
pub fn prolog_facts(text: &str, file: &str, store: &mut Store) -> Result<Vec<Term>> {
    let mut facts = Vec::new();
    let keep = |clause: Clause, store: &mut Store| {
        match clause {
            Clause::Fact(fact) => facts.push(fact),
            Clause::Other(Parsed { node, variables }, _) if !matches!(node.parts(), Some((":-" | "?-", _))) => {
                let names: Vec<Term> = (0..variables.len()).map(|at| store.build("$VAR", &[Term::index(at)])).collect();
                let fact = node.lower(store);
                facts.push(store.substitute(fact, &names));
            }
            Clause::Other(..) => {}
        }
        Ok(())
    };
    prolog(text, file, store, keep).map(|()| facts)
}
