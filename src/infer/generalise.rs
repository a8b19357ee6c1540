//! A goal's shape: the goal with numbered placeholders for its tensors, and for the constants that it only hands on.

use super::lower::constant;
use crate::diagnostic::Result;
use crate::ground::Grounder;
use crate::program::{Module, PredicateId};
use crate::tensor::{Constant, Inputs};
use crate::term::{Handle, Store, Term};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// What stands behind the placeholders: first the rows, and then the constants.
#[derive(Clone, Default)]
pub struct Filling {
    pub rows: SmallVec<[(u32, u32); 4]>,
    constants: SmallVec<[Constant; 3]>,
}

impl Filling {
    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { rows: &self.rows, constants: &self.constants }
    }

    pub fn has_constants(&self) -> bool {
        !self.constants.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.constants.is_empty()
    }
}

/// The position of an item, which is added if it is new. The same input twice is the same random choice, so it gets the
/// same placeholder.
fn number_of<T: PartialEq + Copy>(all: &mut SmallVec<[T; 4]>, item: T) -> usize {
    let number = all.iter().position(|&other| other == item).unwrap_or(all.len());
    all.extend((number == all.len()).then_some(item));
    number
}

/// With placeholders for its rows. `None` if a computed tensor may hide one of them.
pub fn without_tensors(store: &mut Store, goal: Term) -> Option<(Term, Filling)> {
    let (mut filling, mut has_computed) = (Filling::default(), false);
    let general = store.rewrite(goal, &mut |_, part| {
        let Handle::Row { array, row } = part.as_tensor()? else {
            has_computed = true;
            return None;
        };
        Some(Term::tensor(Handle::Input(number_of(&mut filling.rows, (array, row)) as u32)))
    });
    (!has_computed).then_some((general, filling))
}

/// For each predicate that has been met, which of its arguments are opaque.
#[derive(Default)]
pub struct Opaque(HashMap<PredicateId, Box<[bool]>>);

impl Opaque {
    /// With placeholders for the constants of opaque arguments too. One that some grounding has used as itself stays,
    /// since a choice on it must be the same choice both ways.
    pub fn without_constants(&mut self, grounder: &mut Grounder, goal: Term, filling: &mut Filling) -> Result<Term> {
        let (database, Some((name, args))) = (grounder.world.database, grounder.store.callable(goal)) else {
            return Ok(goal);
        };
        if let &[negated] = args
            && name.text() == "\\+"
        {
            let negated = self.without_constants(grounder, negated, filling)?;
            return Ok(grounder.store.compound(name, &[negated]));
        }
        let Some(id) = database.find(Module::USER, name, args.len()) else { return Ok(goal) };
        let opaque = self.0.entry(id).or_insert_with(|| (0..args.len()).map(|at| database.is_opaque(id, at)).collect());
        let (mut args, mut names): (SmallVec<[Term; 6]>, _) = (args.into(), SmallVec::new());
        for (arg, _) in args.iter_mut().zip(&**opaque).filter(|each| *each.1) {
            let is_name = arg.as_int().is_some() || arg.as_atom().is_some() && *arg != Term::NIL;
            if is_name && !grounder.used_terms.contains(arg) {
                *arg = Term::tensor(Handle::Input((filling.rows.len() + number_of(&mut names, *arg)) as u32));
            }
        }
        filling.constants = names.iter().map(|&name| constant(&grounder.store, name)).collect::<Result<_>>()?;
        Ok(grounder.store.compound(name, &args))
    }
}
