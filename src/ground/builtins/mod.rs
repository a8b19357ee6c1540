//! The predicates that the solver implements. Those that can succeed twice are built on these in `stdlib/`.

mod foreign;
mod format;
mod solutions;
mod terms;
mod text;

use super::Grounder;
use crate::diagnostic::{Fault, Result, fault};
use crate::program::{BodyCompiler, Builtin, Module, for_any_arity};
use crate::syntax::show;
use crate::tensor::Function;
use crate::term::{Number, Symbol, Term};

impl Grounder<'_> {
    #[inline(never)]
    pub(super) fn builtin(&mut self, builtin: Builtin) -> Result<bool> {
        let first = self.args[0];
        Ok(match builtin {
            Builtin::Var => first.is_variable(),
            Builtin::NonVar => !first.is_variable(),
            Builtin::Atom => first.as_atom().is_some(),
            Builtin::Number => self.store.as_number(first).is_some(),
            Builtin::Integer => matches!(self.store.as_number(first), Some(Number::Int(_) | Number::Big(_))),
            Builtin::Float => matches!(self.store.as_number(first), Some(Number::Float(_))),
            Builtin::Atomic => !first.is_variable() && !first.is_compound(),
            Builtin::Compound => first.is_compound(),
            Builtin::Callable => first.is_compound() || first.as_atom().is_some(),
            // As in ProbLog, a list whose tail is still open counts.
            Builtin::IsList => {
                first == Term::NIL
                    || matches!(self.heap.callable(&self.store, first), Some((Symbol::CONS, _))) && {
                        let tail = self.heap.list_prefix(&self.store, first)?.1;
                        tail == Term::NIL || tail.is_variable()
                    }
            }
            Builtin::String => first.as_text().is_some() && first.as_atom().is_none(),
            Builtin::IsTensor => first.as_tensor().is_some(),
            Builtin::Ground => match self.heap.is_ground_within(first, 1 << 20) {
                Some(is_ground) => is_ground,
                None => self.stored::<1>()?[0].is_ground(),
            },

            Builtin::NotUnifiable => !self.are_unifiable()?,
            Builtin::Identical => self.are_identical()?,
            Builtin::NotIdentical => !self.are_identical()?,
            Builtin::Variant => self.stored_alone(0)? == self.stored_alone(1)?,
            Builtin::Before => self.order(0)?.is_lt(),
            Builtin::After => self.order(0)?.is_gt(),
            Builtin::NotAfter => self.order(0)?.is_le(),
            Builtin::NotBefore => self.order(0)?.is_ge(),
            Builtin::Compare => {
                let sign = ["<", "=", ">"][(self.order(1)? as i8 + 1) as usize];
                self.give(0, Term::named(sign))?
            }

            Builtin::Functor => self.functor()?,
            Builtin::Arg => self.arg()?,
            Builtin::Univ => self.univ()?,
            Builtin::CopyTerm => {
                let stored = self.stored_alone(0)?;
                let copy = self.heap.thaw(&self.store, stored, &mut Vec::new());
                self.give(1, copy)?
            }
            Builtin::TermVariables => {
                self.stored_alone(0)?;
                let variables = self.heap.list(&self.variables.met);
                self.give(1, variables)?
            }
            Builtin::Length => {
                let (items, tail) = self.heap.list_prefix(&self.store, first)?;
                self.give(1, Term::index(items.len()))? && self.give(2, tail)?
            }
            Builtin::Search => {
                // Ground terms are equal only if they are the same word, so no unification is needed.
                let (mut rest, is_ground) = (self.args[1], first.is_ground() && self.args[1].is_ground());
                while is_ground
                    && let Some((Symbol::CONS, &[item, tail])) = self.store.callable(rest)
                    && item != first
                {
                    rest = tail;
                }
                self.give(2, rest)?
            }
            Builtin::Sort => self.sort()?,
            Builtin::Clauses => self.clauses()?,
            Builtin::IsDefined => self.heap.callable(&self.store, first).is_some_and(|(name, args)| {
                self.world.database.find(Module::USER, name, args.len()).is_some()
                    || self.world.database.find(Module::USER, for_any_arity(name), 1).is_some()
                    || BodyCompiler::is_control(name.text(), args.len())
            }),

            Builtin::ToText => self.convert_text()?,
            Builtin::ReadTerm => self.read_term()?,
            Builtin::Concatenate => self.concatenate()?,
            Builtin::SubText => self.sub_text()?,
            Builtin::TextLength => {
                let length = self.text_argument(0)?.chars().count();
                self.give(1, Term::index(length))?
            }
            Builtin::Occurrences => self.occurrences()?,
            Builtin::Split => self.split()?,
            Builtin::ChangeCase => {
                let text = self.text_argument(1)?;
                let changed = if first == Term::named("upper") { text.to_uppercase() } else { text.to_lowercase() };
                self.give(2, Term::named(&changed))?
            }
            Builtin::Format => {
                let text = self.format(0)?;
                self.give(2, Term::string(&text))?
            }
            Builtin::Emit => {
                let text = self.format(0)?;
                self.world.output.text().push_str(&text);
                true
            }
            Builtin::Warn => {
                let (message, item) = (self.text_argument(0)?, self.stored_alone(1)?);
                let mut warnings = self.world.output.warnings();
                warnings.entry(message.to_string()).or_default().insert(show(&self.store, item));
                true
            }
            Builtin::Raise => return Err(fault(self.format(0)?, self.text_argument(2)?)),

            Builtin::Holds => {
                let truth = self.truth(first)?;
                self.require(if self.args[1] == Term::TRUE { truth } else { !truth })
            }
            Builtin::Merge => self.merge_solutions()?,
            Builtin::Fold => self.fold_solutions()?,
            Builtin::Probability => self.probabilities()?,

            Builtin::Apply => {
                let network_and_inputs = self.stored::<2>()?;
                let output = self.lazy(Symbol::APPLY, &network_and_inputs)?;
                self.give(2, output)?
            }
            Builtin::Foreign => self.foreign()?,
            Builtin::Concat => self.combine_tensors("concat", 0)?,
            Builtin::Reduce => {
                let name = format!("reduce {}", self.text_argument(0)?);
                self.combine_tensors(&name, 1)?
            }
        })
    }

    /// Applies a function to the list at this argument, giving the next.
    fn combine_tensors(&mut self, name: &str, at: usize) -> Result<bool> {
        let list = self.stored_alone(at)?;
        let items = self.store.as_list(list).ok_or_else(|| self.expected("a list of tensors", list))?;
        Function::named(name, items.len())?;
        let combined = if let [only] = items[..]
            && only.as_tensor().is_some()
            && name != "concat"
        {
            Ok(only)
        } else if items.is_empty() {
            self.lazy(Symbol::new("tensor"), &[Term::index(0)])
        } else {
            self.lazy(Symbol::new(name), &items)
        }?;
        self.give(at + 1, combined)
    }

    /// Unifies an argument with a live term.
    fn give(&mut self, at: usize, value: Term) -> Result<bool> {
        self.heap.unify(&self.store, self.args[at], value)
    }

    /// The first arguments as stored terms, with their variables numbered together in `variables`.
    fn stored<const N: usize>(&mut self) -> Result<[Term; N]> {
        self.variables.clear();
        let mut stored = [Term::NIL; N];
        for (term, &arg) in stored.iter_mut().zip(&self.args) {
            *term = self.heap.freeze(&mut self.store, arg, &mut self.variables)?;
        }
        Ok(stored)
    }

    fn stored_alone(&mut self, at: usize) -> Result<Term> {
        self.variables.clear();
        self.heap.freeze(&mut self.store, self.args[at], &mut self.variables)
    }

    /// A fault for a stored term of the wrong kind.
    fn expected(&self, kind: &str, found: Term) -> Fault {
        if found.as_slot().is_some() || found.is_variable() {
            return fault(format!("expected {kind}, found an unbound variable"), "bind it in an earlier goal");
        }
        fault(
            format!("expected {kind}, found {}", show(&self.store, found)),
            "check the order and the kinds of the arguments",
        )
    }

    /// The live items of an argument that must be a list.
    fn list_argument(&mut self, at: usize) -> Result<Vec<Term>> {
        match self.heap.list_prefix(&self.store, self.args[at])? {
            (items, Term::NIL) => Ok(items),
            _ => Err(self.stored_alone(at).map(|found| self.expected("a list", found))?),
        }
    }

    fn index_argument(&mut self, at: usize) -> Result<usize> {
        let found = self.stored_alone(at)?;
        found.as_index().ok_or_else(|| self.expected("a whole number from 0", found))
    }
}
