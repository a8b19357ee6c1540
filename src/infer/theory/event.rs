//! Formulas as ordinary goals: for a range, and for `logic = exact`.

use super::scope::unbound;
use crate::diagnostic::Result;
use crate::limits::deeper;
use crate::program::{Binder, Connective, Form, Vocabulary};
use crate::term::{Store, Symbol, Term};

/// The goal that holds where a formula does, unless it has a quantifier other than `forall` and `exists`.
pub fn as_goal(vocabulary: Vocabulary, store: &mut Store, formula: Term) -> Option<Term> {
    let goal = |store: &mut Store, part| deeper(|| as_goal(vocabulary, store, part));
    let not = |store: &mut Store, goal| store.build("\\+", &[goal]);
    let both = |store: &mut Store, first, second| store.compound(Symbol::COMMA, &[first, second]);
    let never_without = |store: &mut Store, first, second| {
        let failure = not(store, second);
        let counterexample = both(store, first, failure);
        not(store, counterexample)
    };
    Some(match vocabulary.form(store, formula) {
        Form::Atom => formula,
        Form::Not(inner) => goal(store, inner).map(|inner| not(store, inner))?,
        Form::Joined(connective, left, right) => {
            let (left, right) = (goal(store, left)?, goal(store, right)?);
            match connective {
                Connective::And => both(store, left, right),
                Connective::Or => store.compound(Symbol::SEMICOLON, &[left, right]),
                Connective::Implies => never_without(store, left, right),
                Connective::Iff => {
                    let (forth, back) = (never_without(store, left, right), never_without(store, right, left));
                    both(store, forth, back)
                }
            }
        }
        Form::Quantified { binder, range, body } => {
            let (range, body) = (goal(store, range)?, goal(store, body)?);
            match binder {
                Binder::Forall => never_without(store, range, body),
                Binder::Exists => {
                    let witness = both(store, range, body);
                    let none = not(store, witness);
                    not(store, none)
                }
                Binder::Weighted(_) | Binder::Named(_) => return None,
            }
        }
    })
}

/// Refuses a formula with a variable that no range around it has.
pub fn check_closed(
    vocabulary: Vocabulary,
    store: &mut Store,
    formula: Term,
    bound: &[usize],
    names: &[Symbol],
) -> Result<()> {
    let check =
        |store: &mut Store, part, bound: &[usize]| deeper(|| check_closed(vocabulary, store, part, bound, names));
    match vocabulary.form(store, formula) {
        Form::Atom => store
            .slots(formula)
            .into_iter()
            .find(|slot| !bound.contains(slot))
            .map_or(Ok(()), |slot| Err(unbound(names, slot))),
        Form::Not(inner) => check(store, inner, bound),
        Form::Joined(_, left, right) => check(store, left, bound).and_then(|()| check(store, right, bound)),
        Form::Quantified { range, body, .. } => check(store, body, &[bound, &store.slots(range)].concat()),
    }
}
