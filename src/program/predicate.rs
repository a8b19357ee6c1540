//! A predicate and its clauses.

use super::index::Indexes;
use super::{Builtin, Module};
use crate::diagnostic::Span;
use crate::term::{Symbol, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Called, but defined nowhere.
    Missing,
    Clauses,
    Builtin(Builtin),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tabling {
    Never,
    /// To share work and to end cycles. `findall` still sees each proof, where there are finitely many.
    Always,
    /// Only to share work. Wherever repeats count, they are as they would be without it.
    Shared,
    /// By `:- table`, so that answers never repeat.
    Requested,
    /// A higher-order predicate, tabled when it is handed an uncertain goal.
    IfUncertain,
}

/// What a clause has beside its head.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The address of the body, unless this is a fact.
    pub entry: Option<u32>,
    pub slots: u32,
    /// The body and the weight as written, for `clause/3`.
    pub body: Term,
    pub weight: Option<Term>,
}

impl Rule {
    pub const GROUND_FACT: Rule = Rule { entry: None, slots: 0, body: Term::TRUE, weight: None };
}

#[derive(Clone)]
pub struct Predicate {
    pub name: Symbol,
    pub arity: usize,
    pub module: Module,
    pub definition: Definition,
    /// Where it is first defined.
    pub span: Option<Span>,
    pub tabling: Tabling,
    /// Whether it can reach a weight.
    pub is_uncertain: bool,
    /// Whether its facts hold rows of loaded arrays.
    pub holds_tensors: bool,
    len: usize,
    heads: Vec<Term>,
    /// Ends after the last clause that is not a ground fact, so that a table of data has none.
    rules: Vec<Rule>,
    pub(super) indexes: Indexes,
}

impl Predicate {
    pub fn new(name: Symbol, arity: usize, module: Module) -> Predicate {
        Predicate {
            name,
            arity,
            module,
            definition: Definition::Missing,
            span: None,
            tabling: Tabling::Never,
            is_uncertain: false,
            holds_tensors: false,
            len: 0,
            heads: Vec::new(),
            rules: Vec::new(),
            indexes: Indexes::default(),
        }
    }

    pub fn indicator(&self) -> String {
        format!("{}/{}", self.name, self.arity)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn head(&self, clause: usize) -> &[Term] {
        &self.heads[clause * self.arity..][..self.arity]
    }

    /// The arguments of every head, one head after another.
    pub fn heads(&self) -> &[Term] {
        &self.heads
    }

    #[inline]
    pub fn rule(&self, clause: usize) -> &Rule {
        self.rules.get(clause).unwrap_or(&Rule::GROUND_FACT)
    }

    /// Each clause that has a body: its number and the body's address.
    pub fn bodies(&self) -> impl Iterator<Item = (usize, u32)> + '_ {
        self.rules.iter().enumerate().filter_map(|(clause, rule)| Some((clause, rule.entry?)))
    }

    /// Whether a call only has to try its clauses.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.definition == Definition::Clauses && self.tabling == Tabling::Never && !self.holds_tensors
    }

    pub fn is_ground_facts(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn define(&mut self, span: Span) {
        self.definition = Definition::Clauses;
        self.span.get_or_insert(span);
    }

    pub fn add_fact(&mut self, args: &[Term]) {
        debug_assert_eq!(args.len(), self.arity);
        self.heads.extend_from_slice(args);
        self.len += 1;
    }

    /// Adds many ground facts, given one after another.
    pub fn add_facts(&mut self, mut rows: Vec<Term>, count: usize) {
        self.holds_tensors |= rows.iter().any(|term| term.as_tensor().is_some());
        if self.heads.is_empty() {
            self.heads = rows
        } else {
            self.heads.append(&mut rows)
        }
        self.len += count;
    }

    pub fn add_rule(&mut self, args: &[Term], rule: Rule) {
        if rule.entry.is_some() || rule.slots > 0 {
            self.rules.resize(self.len, Rule::GROUND_FACT);
            self.rules.push(rule);
        }
        self.add_fact(args);
    }
}
