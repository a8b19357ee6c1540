//! Lists a theory's axioms.

use super::event::check_closed;
use crate::diagnostic::{At, Result, Span, fault};
use crate::ground::Truth;
use crate::infer::Planner;
use crate::program::{Declarations, Interpretation, TheoryBlock};
use crate::syntax::show;
use crate::term::{Symbol, Term};

pub struct Axiom {
    pub formula: Term,
    /// The names of its variables.
    pub names: Vec<Symbol>,
    /// An expression, which may use `$epoch`.
    pub weight: Term,
    pub span: Span,
}

pub struct Axioms {
    pub all: Vec<Axiom>,
    pub interpretation: Interpretation,
}

impl Axioms {
    pub fn single(
        planner: &mut Planner,
        declarations: &Declarations,
        axiom: Axiom,
        interpretation: Interpretation,
    ) -> Result<Axioms> {
        let (store, vocabulary) = (&mut planner.grounder.store, declarations.vocabulary(planner.runtime.database));
        vocabulary.check(store, axiom.formula)?;
        check_closed(vocabulary, store, axiom.formula, &[], &axiom.names)?;
        Ok(Axioms { all: vec![axiom], interpretation })
    }

    /// One axiom for each distinct solution of each of the theory's clauses.
    pub fn of(planner: &mut Planner, declarations: &Declarations, theory: &TheoryBlock, goal: Term) -> Result<Axioms> {
        let (grounder, vocabulary) = (&mut planner.grounder, declarations.vocabulary(planner.runtime.database));
        if !goal.is_ground() {
            return Err(fault(
                format!("the theory {} has a variable", show(&grounder.store, goal)),
                "give all its arguments",
            ));
        }
        let (hidden, mut all) = (grounder.store.extended(goal, Some(theory.predicate()), 3).0, Vec::new());
        for (bindings, truth) in grounder.solve(hidden)?.iter() {
            let (&[number, weight, values], store) = (bindings, &mut grounder.store) else { continue };
            let (rule, values) = (&theory.rules[number.as_index().unwrap_or_default()], store.args(values).to_vec());
            if truth != Truth::TRUE {
                let hint = "the body of an axiom must be certain; uncertain goals belong in its formula";
                return Err(fault("this axiom depends on an uncertain goal", hint).at(rule.span));
            }
            let formula = store.substitute(rule.formula, &values);
            let (formula, slots) = store.renumber(formula);
            let name = |slot| values.iter().position(|&value| value == Term::slot(slot)).map(|at| rule.variables[at]);
            let names: Vec<Symbol> =
                slots.into_iter().map(|slot| name(slot).unwrap_or(Symbol::new(&format!("V{slot}")))).collect();
            check_closed(vocabulary, store, formula, &[], &names).at(rule.span)?;
            all.push(Axiom { formula, names, weight, span: rule.span });
        }
        if all.is_empty() {
            let hint = "check its arguments, and that the bodies of its clauses can hold";
            return Err(fault(format!("the theory {} has no axioms", show(&grounder.store, goal)), hint));
        }
        Ok(Axioms { all, interpretation: theory.interpretation })
    }
}
