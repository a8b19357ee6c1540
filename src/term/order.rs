//! The standard order of terms.

use super::{Handle, Number, Store, Term, View};
use std::cmp::Ordering;

fn rank(view: &View) -> u8 {
    match view {
        View::Variable(_) => 0,
        View::Number(_) => 1,
        View::Atom(_) => 2,
        View::String(_) => 3,
        View::Tensor(_) => 4,
        View::Compound(..) => 5,
    }
}

impl Store {
    /// Variables, numbers, atoms, strings, tensors, then compounds by arity, name and arguments.
    pub fn compare(&self, mut left: Term, mut right: Term) -> Ordering {
        // Equal terms are equal words, so only the first pair of arguments that differs needs a look.
        while left != right {
            (left, right) = match (self.view(left), self.view(right)) {
                (View::Variable(a), View::Variable(b)) => return a.cmp(&b),
                (View::Number(a), View::Number(b)) => {
                    let is_integer = |number: &Number| !matches!(number, Number::Float(_));
                    return a.compare(&b).then(is_integer(&a).cmp(&is_integer(&b)));
                }
                (View::Atom(a), View::Atom(b)) => return a.text().cmp(b.text()),
                (View::String(a), View::String(b)) => return a.cmp(b),
                (View::Tensor(Handle::Lazy(a)), View::Tensor(Handle::Lazy(b))) => (a, b),
                (View::Tensor(_), View::Tensor(_)) => return (left.tag(), left.0).cmp(&(right.tag(), right.0)),
                (View::Compound(f, a), View::Compound(g, b)) => match a.iter().zip(b).find(|(x, y)| x != y) {
                    Some((&x, &y)) if f == g && a.len() == b.len() => (x, y),
                    _ => return (a.len(), f.text()).cmp(&(b.len(), g.text())),
                },
                (a, b) => return rank(&a).cmp(&rank(&b)),
            };
        }
        Ordering::Equal
    }
}
