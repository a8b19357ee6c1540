//! `theory` blocks, whose axioms become the answers of one hidden predicate.

use super::clause::weight_and_atom;
use super::formula::{Quantifier, aggregator};
use super::link::Linker;
use super::settings::{Settings, flag, penalty, word};
use super::{Aggregator, Connectives, Implication, Logic};
use crate::diagnostic::{At, Result, Span};
use crate::syntax::{Kind, Node, Parsed};
use crate::term::{Store, Symbol, Term};

/// An aggregator that a key names, perhaps with `$epoch` in it.
#[derive(Clone, Copy)]
pub struct Chosen(Option<(Term, Span)>);

/// What a theory's formulas mean.
#[derive(Clone, Copy)]
pub struct Interpretation {
    /// Absent under `logic = exact`.
    pub connectives: Option<Connectives>,
    forall: Chosen,
    exists: Chosen,
    axioms: Chosen,
    /// Whether an axiom weighs as much as it has instances.
    pub counts_instances: bool,
    /// Whether the loss is `-ln(satisfaction)`, rather than `1 - satisfaction`.
    pub is_likelihood: bool,
    pub truth_penalty: f64,
}

/// One clause of a theory.
pub struct AxiomRule {
    pub span: Span,
    pub formula: Term,
    pub variables: Vec<Symbol>,
}

pub struct TheoryBlock {
    pub name: Symbol,
    pub arity: usize,
    pub rules: Vec<AxiomRule>,
    pub interpretation: Interpretation,
}

impl Interpretation {
    /// With no key set.
    pub fn under(connectives: Option<Connectives>) -> Interpretation {
        let (unset, is_likelihood) = (Chosen(None), connectives.is_none());
        Interpretation {
            connectives,
            forall: unset,
            exists: unset,
            axioms: unset,
            counts_instances: is_likelihood,
            is_likelihood,
            truth_penalty: 0.,
        }
    }

    /// The aggregators of `forall`, of `exists` and of the axioms, in an epoch.
    pub fn aggregators(&self, quantifiers: &[Quantifier], store: &mut Store, epoch: usize) -> Result<[Aggregator; 3]> {
        let all = if self.is_likelihood { Aggregator::Geometric } else { Aggregator::PowerMeanError(2.) };
        let mut read = |chosen: Chosen, default: Aggregator| {
            chosen.0.map_or(Ok(default), |(term, span)| aggregator(quantifiers, store, term, epoch).at(span))
        };
        Ok([read(self.forall, all.clone())?, read(self.exists, Aggregator::PowerMean(2.))?, read(self.axioms, all)?])
    }

    pub(super) fn read(mut settings: Settings) -> Interpretation {
        let logic = |node: &Node, store: &mut Store| match node.as_atom() {
            Some("exact") => Ok(None),
            _ => Logic::read(node, store).map(Some),
        };
        let logic = settings.get("logic", logic).unwrap_or(Some(Logic::Product));
        let mut read = Interpretation::under(None);
        let chosen = |node: &Node, store: &mut Store| Ok(Chosen(Some((node.lower(store), node.span))));
        if let Some(logic) = logic {
            let [and, or] = ["and", "or"].map(|key| settings.get(key, Logic::read).unwrap_or(logic));
            read.connectives = Some(Connectives {
                and,
                or,
                implies: settings.get("implies", Implication::read).unwrap_or(Implication::Material(or)),
                is_not_crisp: settings.get("not", word(&[("standard", false), ("goedel", true)])).unwrap_or(false),
                is_stable: settings.get("stable", flag).unwrap_or(true),
            });
            [read.forall, read.exists] =
                ["forall", "exists"].map(|key| settings.get(key, chosen).unwrap_or(Chosen(None)));
        } else {
            for key in ["and", "or", "implies", "not", "stable", "forall", "exists"] {
                settings.refuse(key, "it has no meaning under `logic = exact`");
            }
        }
        let losses = [("satisfaction", false), ("log_likelihood", true)];
        read.is_likelihood = settings.get("loss", word(&losses)).unwrap_or(logic.is_none());
        let axioms = settings.get("axioms", |node, store| match node.parts() {
            Some(("weighted", [])) => Ok((Chosen(Some((Term::named("mean"), node.span))), true)),
            Some(("weighted", [inner])) => Ok((chosen(inner, store)?, true)),
            _ => Ok((chosen(node, store)?, false)),
        });
        (read.axioms, read.counts_instances) = axioms.unwrap_or((Chosen(None), read.is_likelihood));
        read.truth_penalty = settings.get("truth_penalty", penalty).unwrap_or(0.);
        settings.finish();
        read
    }
}

impl TheoryBlock {
    /// The hidden predicate. After the block's own arguments come the rule's number, the weight, and a tuple of
    /// the rule's variables.
    pub fn predicate(&self) -> Symbol {
        Symbol::new(&format!("theory {}", self.name))
    }

    pub(super) fn add_clause(&mut self, linker: &mut Linker, block_head: &Node, clause: Parsed) -> Result<()> {
        let (head, body) = clause.node.head_and_body();
        let leaf = |kind| Node::leaf(kind, head.span);
        let constant = |value| leaf(Kind::Constant(Term::index(value)));
        let (weight, formula) =
            weight_and_atom(head).map_or((constant(1), head), |(weight, rest)| (weight.clone(), rest));
        let variables = (0..clause.variables.len()).map(|at| leaf(Kind::Variable(at))).collect();
        let mut args = block_head.args.clone();
        args.extend([constant(self.rules.len()), weight, Node::compound("$tuple", variables, head.span)]);
        let hidden = Node { kind: Kind::Name(self.predicate()), args, span: head.span };
        linker.add_plain(&hidden, body, clause.variables.len(), |_| Ok(()))?;
        let (span, formula) = (formula.span, formula.lower(&mut linker.store));
        self.rules.push(AxiomRule { span, formula, variables: clause.variables });
        Ok(())
    }
}
