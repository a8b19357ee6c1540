//! `mine` blocks.

use super::actions::goal;
use super::settings::{Settings, count, each, flag, share, word};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::Node;
use crate::term::{Store, Symbol, Term};

/// The most literals in an itemset or a rule.
pub const LONGEST_RULE: usize = 6;

#[derive(Clone)]
pub struct Mine {
    /// Also the name of the relation that holds the rules.
    pub name: Symbol,
    pub span: Span,
    /// Called with two more arguments, it gives each item and the list of its labels.
    pub on: (Term, Span),
    /// Called with one more, it gives each label. Without it, the labels are those that occur.
    pub labels: Option<(Term, Span)>,
    /// Unless this is so, the rules are only counted.
    pub lists_rules: bool,
    pub method: Mining,
}

#[derive(Clone)]
pub enum Mining {
    Association(Association),
    RuleTypes(RuleTypes),
}

#[derive(Clone)]
pub struct Association {
    pub limit: usize,
    pub support: f64,
    pub antecedent_support: f64,
    pub confidence: f64,
    pub is_dynamic: bool,
    pub has_negation: bool,
    /// The most labels in a consequent.
    pub alternatives: usize,
    /// Whether the alternatives must be frequent together with the antecedent.
    pub needs_overlap: bool,
    pub lists_itemsets: bool,
}

#[derive(Clone)]
pub struct RuleTypes {
    pub validate: (Term, Span),
    pub test: (Term, Span),
    /// In rising order.
    pub thresholds: Vec<f64>,
    /// Called with an item and a label, it has the degree that stands in for the label.
    pub membership: Option<(Term, Span)>,
    /// The theory under whose settings a rule's clause is its validity.
    pub theory: Option<(Term, Span)>,
}

impl Mine {
    /// A rule's antecedent, consequent, support and confidence.
    pub const ARITY: usize = 4;
}

fn limit(node: &Node, store: &mut Store) -> Result<usize> {
    Some(count(1)(node, store)?)
        .filter(|&limit| limit <= LONGEST_RULE)
        .ok_or_else(|| fault("this limit is too high", format!("a rule has at most {LONGEST_RULE} literals")))
}

fn association(settings: &mut Settings) -> Association {
    Association {
        limit: settings.get("limit", limit).unwrap_or(3),
        support: settings.get("support", share).unwrap_or(0.008),
        antecedent_support: settings.get("antecedent_support", share).unwrap_or(0.01),
        confidence: settings.get("confidence", share).unwrap_or(0.9),
        is_dynamic: settings.get("dynamic", flag).unwrap_or(false),
        has_negation: settings.get("negation", flag).unwrap_or(true),
        alternatives: settings.get("alternatives", count(0)).unwrap_or(LONGEST_RULE),
        needs_overlap: settings.get("overlap", flag).unwrap_or(false),
        lists_itemsets: settings.get("list_itemsets", flag).unwrap_or(false),
    }
}

fn rule_types(settings: &mut Settings) -> RuleTypes {
    let [validate, test] =
        ["validate", "test"].map(|key| settings.require(key, "my_items", goal).unwrap_or((Term::NIL, Span::default())));
    let mut thresholds = settings.get("thresholds", each(share)).unwrap_or_default();
    thresholds.extend(thresholds.is_empty().then_some([0.7, 0.8, 0.9, 0.95, 0.99]).into_iter().flatten());
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    RuleTypes {
        validate,
        test,
        thresholds,
        membership: settings.get("membership", goal),
        theory: settings.get("theory", goal),
    }
}

pub fn mine(name: Symbol, mut settings: Settings) -> Mine {
    let is_by_type = settings.get("with", word(&[("association", false), ("rule_types", true)])).unwrap_or(false);
    let mine = Mine {
        name,
        span: settings.span,
        on: settings.require("on", "my_items", goal).unwrap_or((Term::NIL, Span::default())),
        labels: settings.get("labels", goal),
        lists_rules: settings.get("list_rules", flag).unwrap_or(true),
        method: if is_by_type {
            Mining::RuleTypes(rule_types(&mut settings))
        } else {
            Mining::Association(association(&mut settings))
        },
    };
    settings.finish();
    mine
}
