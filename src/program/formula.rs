//! What the terms of a formula mean: which are connectives, which quantifiers, and which atoms.

use super::{Aggregator, BodyCompiler, Database, Module};
use crate::diagnostic::{Result, Span, closest, fault};
use crate::limits::deeper;
use crate::term::{Store, Symbol, Term};

/// How many declared quantifiers may stand one for another.
const MOST_ALIASES: usize = 64;

/// `quantifier NAME = Aggregator.` The name's arguments are the first variables.
pub struct Quantifier {
    pub name: Symbol,
    pub arity: usize,
    pub value: Term,
    /// Absent for one of the library's.
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
    Implies,
    Iff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binder {
    Forall,
    Exists,
    /// The mean, with the weight that the range gives this term.
    Weighted(Term),
    /// An aggregator or a declared quantifier, with its arguments.
    Named(Term),
}

/// The outermost part of a formula.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Atom,
    Not(Term),
    Joined(Connective, Term, Term),
    Quantified { binder: Binder, range: Term, body: Term },
}

#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub database: &'a Database,
    pub quantifiers: &'a [Quantifier],
}

/// The aggregator that a term names in an epoch.
pub fn aggregator(quantifiers: &[Quantifier], store: &mut Store, mut term: Term, epoch: usize) -> Result<Aggregator> {
    for _ in 0..MOST_ALIASES {
        let (name, args) = store.callable(term).map_or((Symbol::NIL, Vec::new()), |(name, args)| (name, args.to_vec()));
        match quantifiers.iter().rfind(|declared| (declared.name, declared.arity) == (name, args.len())) {
            Some(declared) => term = store.substitute(declared.value, &args),
            None => return Aggregator::read(store, term, epoch),
        }
    }
    Err(fault("a quantifier is defined by itself", "define it by an aggregator, such as `ramp(0.5, 0.9)`"))
}

impl Vocabulary<'_> {
    /// A predicate of the program's own hides a connective or a quantifier of its name and arity.
    pub fn form(&self, store: &mut Store, term: Term) -> Form {
        let Some((name, args @ [_, ..])) = store.callable(term) else { return Form::Atom };
        let defined = self.database.find(Module::USER, name, args.len());
        if defined.is_some_and(|id| self.database.predicate(id).module != Module::SYSTEM) {
            return Form::Atom;
        }
        let quantified = |binder, range, body| Form::Quantified { binder, range, body };
        match (name.text(), args) {
            ("not" | "\\+", &[inner]) => Form::Not(inner),
            ("and" | ",", &[left, right]) => Form::Joined(Connective::And, left, right),
            ("or" | ";", &[left, right]) if !matches!(store.parts(left), Some(("->" | "*->", [_, _]))) => {
                Form::Joined(Connective::Or, left, right)
            }
            ("implies", &[left, right]) => Form::Joined(Connective::Implies, left, right),
            ("iff", &[left, right]) => Form::Joined(Connective::Iff, left, right),
            ("forall", &[range, body]) => quantified(Binder::Forall, range, body),
            ("exists", &[range, body]) => quantified(Binder::Exists, range, body),
            ("weighted", &[weight, range, body]) => quantified(Binder::Weighted(weight), range, body),
            (text, &[ref own @ .., range, body])
                if Aggregator::is_built_in(text, own.len())
                    || self.quantifiers.iter().any(|declared| (declared.name, declared.arity) == (name, own.len())) =>
            {
                let own = own.to_vec();
                quantified(Binder::Named(store.compound(name, &own)), range, body)
            }
            _ => Form::Atom,
        }
    }

    /// Refuses a formula that names a predicate or a quantifier which the program lacks.
    pub fn check(&self, store: &mut Store, formula: Term) -> Result<()> {
        let parts = match self.form(store, formula) {
            Form::Not(inner) => vec![inner],
            Form::Joined(_, left, right) | Form::Quantified { range: left, body: right, .. } => vec![left, right],
            Form::Atom if matches!(store.parts(formula), Some(("->", [_, _]))) => {
                return Err(fault("`->` alone is Prolog's, and fails where its condition does", "write `implies`"));
            }
            Form::Atom => return self.check_atom(store, formula),
        };
        parts.into_iter().try_for_each(|part| deeper(|| self.check(store, part)))
    }

    fn check_atom(&self, store: &Store, atom: Term) -> Result<()> {
        let Some((name, args)) = store.callable(atom) else { return Ok(()) };
        let find = |name, arity| self.database.find(Module::USER, name, arity);
        if self.database.unknown_fails
            || BodyCompiler::is_control(name.text(), args.len())
            || find(name, args.len()).or(find(super::for_any_arity(name), 1)).is_some()
        {
            return Ok(());
        }
        let mut unknown = self.database.unknown_predicate(name, args.len());
        let declared = self.quantifiers.iter().map(|declared| declared.name.text());
        let built_in = Aggregator::forms().filter_map(|form| form.split('(').next()).chain(["forall", "exists"]);
        if let Some(meant) = closest(name.text(), declared.chain(built_in)).filter(|_| args.len() > 1) {
            unknown.hint = format!("did you mean the quantifier `{meant}`? Its range and its formula come last");
        }
        Err(unknown)
    }
}
