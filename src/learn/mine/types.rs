//! The 21 types of rule over two and three labels, each kept where it is valid on training and validation items.

use super::validity::{Literal, Moments, Validity, clauses, degrees};
use super::{Cell, MOST_LISTED, Mined, MinedRule, Table, too_many};
use crate::diagnostic::{At, Result, fault};
use crate::infer::Planner;
use crate::learn::labelled::Labelled;
use crate::program::{Declarations, Mine, RuleTypes};

/// There is a count for every three labels.
const MOST_LABELS: usize = 300;

const COLUMNS: &[&str] =
    &["rule_type", "desired_threshold", "training_threshold", "num_rules", "min_test_accuracy", "avg_test_accuracy"];

struct RuleType {
    /// Whether each literal is negated.
    signs: Vec<bool>,
    antecedent: usize,
    is_difference: bool,
}

/// The rules of one type that reach one threshold.
#[derive(Clone, Copy)]
struct Group {
    rules: u64,
    least_training: f64,
    least_test: f64,
    test_sum: f64,
}

fn rule_types() -> impl Iterator<Item = RuleType> {
    let signed = |(length, antecedent): (usize, usize)| {
        let signs = move |bits: usize| (0..length).rev().map(|at| bits >> at & 1 == 1).collect();
        (0..1 << length).map(move |bits| RuleType { signs: signs(bits), antecedent, is_difference: false })
    };
    let difference = RuleType { signs: vec![false, true], antecedent: 1, is_difference: true };
    [(2, 1), (3, 2), (3, 1)].into_iter().flat_map(signed).chain([difference])
}

impl RuleType {
    /// Its rules over distinct labels, in every order, that have a validity on all three sets.
    fn rules<'a>(&'a self, labels: usize, sets: &'a [Validity]) -> impl Iterator<Item = MinedRule> + 'a {
        let length = self.signs.len();
        (0..labels.pow(length as u32)).filter_map(move |number| {
            let mut literals: [Literal; 3] = [(labels, false); 3];
            for (at, &is_negated) in self.signs.iter().enumerate() {
                literals[at] = (number / labels.pow((length - 1 - at) as u32) % labels, is_negated);
            }
            let [(a, _), (b, _), (c, _)] = literals;
            (a != b && a != c && b != c).then_some(())?;
            let (antecedent, consequent) = literals[..length].split_at(self.antecedent);
            let validity = |set: &Validity| set.of(antecedent, consequent, self.is_difference);
            let mut rule =
                MinedRule::new([antecedent, consequent], sets[0].moments.share(antecedent), validity(&sets[0])?);
            (rule.is_difference, rule.held_out) =
                (self.is_difference, Some([validity(&sets[1])?, validity(&sets[2])?]));
            Some(rule)
        })
    }
}

/// Reads the other two sets, and measures all three.
fn measured(
    planner: &mut Planner,
    declarations: &Declarations,
    training: &Labelled,
    block: &Mine,
    settings: &RuleTypes,
) -> Result<Vec<Validity>> {
    // A label that no training item has could only be part of rules that say nothing.
    let mut others = Vec::new();
    for (goal, span) in [settings.validate, settings.test] {
        let known = block.labels.map(|_| training.labels.clone());
        others.push(Labelled::read(&mut planner.grounder, goal, known).at(span)?.over(&training.labels));
    }
    if training.labels.len() > MOST_LABELS {
        return Err(fault(
            format!("there are {} labels", training.labels.len()),
            format!("the rule types take at most {MOST_LABELS}"),
        ));
    }
    let measure = |set: &Labelled| {
        let degrees = degrees(planner, declarations, set, settings.membership)?;
        let theory = settings.theory.and_then(|(goal, _)| declarations.theory(&planner.grounder.store, goal));
        let clauses =
            theory.map(|theory| clauses(planner, declarations, theory, &degrees, set.labels.len())).transpose()?;
        Ok(Validity { moments: Moments::of(&degrees, set.labels.len(), set.items.len()), clauses })
    };
    std::iter::once(training).chain(&others).map(measure).collect()
}

pub fn mine(
    planner: &mut Planner,
    declarations: &Declarations,
    training: &Labelled,
    block: &Mine,
    settings: &RuleTypes,
) -> Result<(Mined, Vec<(&'static str, u64)>)> {
    let sets = measured(planner, declarations, training, block, settings)?;
    let (mut mined, mut rows, mut total) = (Mined::default(), Vec::new(), 0);
    for rule_type in rule_types() {
        planner.runtime.limits.check_cancelled()?;
        let (mut groups, mut first) = (
            vec![Group { rules: 0, least_training: 1., least_test: 1., test_sum: 0. }; settings.thresholds.len()],
            None,
        );
        for rule in rule_type.rules(training.labels.len(), &sets) {
            let [validation, test] = rule.held_out.unwrap_or_default();
            let reached =
                settings.thresholds.partition_point(|&threshold| threshold <= rule.confidence.min(validation));
            for group in &mut groups[..reached] {
                *group = Group {
                    rules: group.rules + 1,
                    least_training: group.least_training.min(rule.confidence),
                    least_test: group.least_test.min(test),
                    test_sum: group.test_sum + test,
                };
            }
            first.get_or_insert(rule);
            mined.rules.extend((reached > 0 && block.lists_rules).then_some(rule));
            if mined.rules.len() > MOST_LISTED {
                return Err(too_many("rules"));
            }
        }
        total += groups[0].rules;
        for (group, &threshold) in groups.iter().zip(&settings.thresholds).filter(|(group, _)| group.rules > 0) {
            rows.push(vec![
                Cell::Text(first.map(|rule| rule.type_name()).unwrap_or_default()),
                Cell::Number(threshold),
                Cell::Number(group.least_training),
                Cell::Count(group.rules),
                Cell::Number(group.least_test),
                Cell::Number(group.test_sum / group.rules as f64),
            ]);
        }
    }
    mined.tables.push(Table { name: "rules_by_type", columns: COLUMNS, rows });
    Ok((mined, vec![("rules", total)]))
}
