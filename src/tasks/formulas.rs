//! Queries that are formulas, or the names of theories.

use super::evidence::{conditioned, observations, truths};
use super::{Answer, Goal};
use crate::diagnostic::{At, Result, fault};
use crate::infer::Planner;
use crate::infer::theory::{Axiom, AxiomReport, Axioms, Theory};
use crate::limits::deeper;
use crate::program::{Binder, Connectives, Declarations, Form, Interpretation, Module, Semantics, TheoryBlock};
use crate::syntax::Writer;
use crate::term::{Symbol, Term};

/// What a query asks, if it is not an ordinary goal.
#[derive(Clone, Copy)]
pub enum Asked<'a> {
    Theory(&'a TheoryBlock),
    /// With the theory whose settings it names.
    Formula(Option<&'a TheoryBlock>, Term),
}

/// Whether a goal uses anything that Prolog lacks. In a program with a theory, that includes `forall`.
fn is_formula(planner: &mut Planner, declarations: &Declarations, goal: Term) -> bool {
    let store = &mut planner.grounder.store;
    let is_prologs = matches!(store.callable(goal), Some((Symbol::COMMA | Symbol::SEMICOLON, _)));
    let parts = match declarations.vocabulary(planner.runtime.database).form(store, goal) {
        Form::Atom => return false,
        Form::Not(inner) => vec![inner],
        Form::Joined(_, left, right) if is_prologs => vec![left, right],
        Form::Quantified { binder: Binder::Forall, range, body } if declarations.theories.is_empty() => {
            vec![range, body]
        }
        _ => return true,
    };
    parts.into_iter().any(|part| deeper(|| is_formula(planner, declarations, part)))
}

pub fn asked<'a>(planner: &mut Planner, declarations: &'a Declarations, goal: Term) -> Option<Asked<'a>> {
    let (store, database) = (&mut planner.grounder.store, planner.runtime.database);
    let is_predicate =
        store.callable(goal).is_some_and(|(name, args)| database.find(Module::USER, name, args.len()).is_some());
    if let Some(theory) = declarations.theory(store, goal).filter(|_| !is_predicate) {
        return Some(Asked::Theory(theory));
    }
    if let Some(("under", &[name, formula])) = store.parts(goal).filter(|_| !is_predicate)
        && let Some(theory) =
            store.callable(name).and_then(|(name, _)| declarations.theories.iter().find(|each| each.name == name))
    {
        return Some(Asked::Formula(Some(theory), formula));
    }
    is_formula(planner, declarations, goal).then_some(Asked::Formula(None, goal))
}

/// The settings of the program's one theory, or else those that the semantics implies.
fn usual_interpretation(planner: &Planner, declarations: &Declarations) -> Result<Interpretation> {
    match (&declarations.theories[..], planner.semantics) {
        ([], Semantics::Fuzzy(logic)) => Ok(Interpretation::under(Some(Connectives::of(logic, false)))),
        ([], _) => Ok(Interpretation::under(None)),
        ([only], _) => Ok(only.interpretation),
        ([first, ..], _) => {
            let hint = format!("say whose settings it takes, as in `under({}, Formula)`", first.name);
            Err(fault("this is a formula, and the program has several theories", hint))
        }
    }
}

/// The program's evidence as one goal, with the logarithm of its probability.
fn evidence(planner: &mut Planner) -> Result<Option<(Term, f64)>> {
    let observed = observations(&mut planner.grounder)?;
    let plan = planner.plan(&truths(&observed), &[])?;
    let (log, store) = (conditioned(planner, &plan, &observed)?.evidence.ln(), &mut planner.grounder.store);
    let literals: Vec<Term> =
        observed.iter().map(|each| if each.is_true { each.atom } else { store.build("\\+", &[each.atom]) }).collect();
    Ok(literals.into_iter().reduce(|all, one| store.compound(Symbol::COMMA, &[one, all])).map(|goal| (goal, log)))
}

/// The value, and a report on each axiom with its `worst` instances. `names` are those of the goal's variables.
pub fn answer(
    planner: &mut Planner,
    declarations: &Declarations,
    (goal, span): Goal,
    asked: Asked,
    names: &[Symbol],
    worst: usize,
) -> Result<(Answer, Vec<AxiomReport>)> {
    let axioms = match asked {
        Asked::Theory(theory) => Axioms::of(planner, declarations, theory, goal),
        Asked::Formula(theory, formula) => {
            let interpretation =
                theory.map_or_else(|| usual_interpretation(planner, declarations), |own| Ok(own.interpretation));
            let axiom = Axiom { formula, names: names.to_vec(), weight: Term::index(1), span };
            interpretation.and_then(|interpretation| Axioms::single(planner, declarations, axiom, interpretation))
        }
    };
    let mut theory = Theory::new(declarations, axioms.at(span)?);
    theory.evidence = evidence(planner)?;
    let (measure, reports) = theory.explain(planner, declarations.last_epoch(), worst).at(span)?;
    let (value, log_value) = match asked {
        Asked::Theory(_) => (measure.satisfaction, measure.log_satisfaction),
        Asked::Formula(..) => (reports[0].value, reports[0].log_value),
    };
    let operators = planner.runtime.operators.with_connectives();
    let atom = Writer { names, ..Writer::quoted(&planner.grounder.store, &operators) }.text(goal);
    Ok((Answer { atom, value, log_value, standard_error: None }, reports))
}
