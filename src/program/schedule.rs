//! Values that are chosen before anything runs: conditions on params, and numbers that change with `$epoch`.

use super::Comparison;
use crate::diagnostic::{Result, fault};
use crate::syntax::show;
use crate::term::{Store, Term, arithmetic};

/// What `$epoch` is until its value is known.
pub fn epoch_placeholder() -> Term {
    Term::named("$epoch")
}

/// Whether `true`, `false`, `A = B`, `A \= B` or a comparison of numbers holds.
pub fn holds(store: &Store, test: Term) -> Result<bool> {
    let number = |term| arithmetic::constant(store, term).map(|number| number.to_f64());
    match store.parts(test) {
        Some((truth @ ("true" | "false"), [])) => Ok(truth == "true"),
        Some((sign @ ("=" | "\\="), [left, right])) => Ok((left == right) == (sign == "=")),
        Some((name, &[left, right])) if let Some(comparison) = Comparison::named(name) => {
            Ok(comparison.holds(number(left)?.total_cmp(&number(right)?)))
        }
        _ => Err(fault(
            format!("`{}` is not a condition", show(store, test)),
            "write `true`, `false`, or a comparison such as `$size < 4` or `$model = mlp`",
        )),
    }
}

/// The value in an epoch, counted from 1, of an expression or of `(Test -> Then ; Else)`.
pub fn scheduled(store: &mut Store, value: Term, epoch: usize) -> Result<f64> {
    let placeholder = epoch_placeholder();
    let mut value = store.rewrite(value, &mut |_, part| (part == placeholder).then_some(Term::index(epoch)));
    while let Some((";", &[branch, otherwise])) = store.parts(value)
        && let Some(("->", &[test, then])) = store.parts(branch)
    {
        value = if holds(store, test)? { then } else { otherwise };
    }
    Ok(arithmetic::constant(store, value)?.to_f64())
}
