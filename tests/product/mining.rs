//! Mining against a search through every candidate.

use crate::{Dice, assert_near, lgc, run};
use lgc::{MinedRule, Report};
use std::collections::BTreeSet;

/// As bits: the antecedent's labels, those of them that are negated, and the consequent's labels.
type Rule = (u32, u32, u32);

fn facts(name: &str, items: &[u32], labels: usize) -> String {
    let list = |item: u32| {
        (0..labels).filter(|at| item >> at & 1 == 1).map(|at| format!("l{at}")).collect::<Vec<_>>().join(",")
    };
    items.iter().enumerate().map(|(at, &item)| format!("{name}({at}, [{}]).\n", list(item))).collect()
}

fn labelled(labels: usize) -> String {
    format!("label(L) :- between(0, {}, N), atom_concat(l, N, L).", labels - 1)
}

fn random_items(dice: &mut Dice, count: usize, labels: usize) -> Vec<u32> {
    let kinds: Vec<u32> = (0..5).map(|_| (dice.below(1 << labels) & dice.below(1 << labels)) as u32).collect();
    (0..count).map(|_| kinds[dice.below(5)] ^ 1 << dice.below(labels)).collect()
}

fn bits(rule: &MinedRule) -> Rule {
    let set =
        |literals: &mut dyn Iterator<Item = (usize, bool)>| literals.fold(0, |bits, (label, _)| bits | 1 << label);
    (set(&mut rule.antecedent()), set(&mut rule.antecedent().filter(|literal| literal.1)), set(&mut rule.consequent()))
}

fn rules(report: &Report) -> &[MinedRule] {
    &report.evaluations[0].mined.as_ref().unwrap().rules
}

fn subsets(set: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(set), move |&subset| (subset > 0).then(|| (subset - 1) & set))
}

#[test]
fn association_rules_and_itemsets_are_those_that_a_full_search_finds() {
    let mut dice = Dice(7);
    for (round, (labels, limit)) in
        [(7, 6), (7, 5), (8, 4), (18, 3), (18, 2), (5, 1), (2, 4), (8, 4)].into_iter().enumerate()
    {
        let (items, [dynamic, overlap, negation]) =
            (random_items(&mut dice, 60, labels), [round % 2 == 1, round % 3 == 2, round < 7]);
        let count = |test: &dyn Fn(u32) -> bool| items.iter().filter(|&&item| test(item)).count() as u32;
        let (mut sets, mut itemsets, mut kept): (Vec<u32>, _, _) =
            ((1..1 << labels).collect(), 0, BTreeSet::<Rule>::new());
        sets.retain(|set| set.count_ones() <= limit);
        sets.sort_by_key(|set| set.count_ones());
        let signs = |set: u32| subsets(if negation { set } else { 0 });
        for set in sets {
            itemsets += signs(set).filter(|negated| count(&|item| item & set == set ^ negated) >= 3).count();
            for then in subsets(set).filter(|&then| then != 0 && then != set) {
                for negated in signs(set ^ then) {
                    let applies = |item: u32| item & (set ^ then) == set ^ then ^ negated;
                    let (total, hits) = (count(&applies), count(&|item| applies(item) && item & then != 0));
                    let common = if overlap { count(&|item| applies(item) && item & then == then) } else { hits };
                    let is_confident = ((total - hits) * 5) << if dynamic { set.count_ones() - 2 } else { 0 } <= total;
                    let elaborates = |&(a, n, c): &Rule| a & !(set ^ then) == 0 && negated & a == n && c & !then == 0;
                    if total >= 6 && common >= 3 && is_confident && !kept.iter().any(elaborates) {
                        kept.insert((set ^ then, negated, then));
                    }
                }
            }
        }
        let report = run(&format!(
            "{} {} mine m {{ on = item. labels = label. limit = {limit}. support = 0.05. antecedent_support = 0.1. confidence = 0.8.
                dynamic = {dynamic}. overlap = {overlap}. negation = {negation}. list_itemsets = true. }}",
            facts("item", &items, labels),
            labelled(labels)
        ));
        let listed = report.evaluations[0].mined.as_ref().unwrap().itemsets.len();
        assert_eq!(
            [report.metric("m", "itemsets"), report.metric("m", "rules")],
            [itemsets, kept.len()].map(|count| Some(count as f64))
        );
        assert_eq!(
            (listed, rules(&report).iter().map(bits).collect::<BTreeSet<_>>()),
            (itemsets, kept),
            "round {round}"
        );
    }
}

#[test]
fn rule_types_from_memberships_are_shares_of_degrees_or_the_values_of_clauses() {
    let program = |keys: &str| {
        let text =
            "0.9 :: is_a(1, a). 0.8 :: is_a(1, b). 0.1 :: is_a(2, a). 0.3 :: is_a(2, b).  item(1, [a, b]). item(2, []).
            theory t { logic = lukasiewicz. forall = min. true. }";
        run(&format!(
            "{text} mine m {{ with = rule_types. on = item. validate = item. test = item. thresholds = 0.1. {keys} }}"
        ))
    };
    for (keys, implies, differs) in [
        ("", 1., None),
        ("membership = is_a.", 0.75, Some(1. - 0.75 / 1.35)),
        ("membership = is_a. theory = t.", 0.9, Some(0.3)),
    ] {
        let report = program(keys);
        let first =
            |name: &str| rules(&report).iter().find(|rule| rule.type_name() == name).map(|rule| rule.confidence);
        assert_near(first("pIMPLp").unwrap(), implies, 1e-6);
        assert_near(first("pDIFFp").unwrap_or(-1.), differs.unwrap_or(-1.), 1e-6);
    }
}

#[test]
fn mined_rules_train_a_network_in_the_same_run_and_from_their_file() {
    let folder = tempfile::tempdir().unwrap();
    let common = "item(I, Labels) :- between(1, 30, I), ( I < 11 -> Labels = ['=cat', animal] ; I < 21 -> Labels = [animal] ; Labels = [] ).
        id(I) :- item(I, _).
        network n = [embedding(2), linear(2)].  nn(n, [X], L, each(['=cat', animal])) :: has(X, L).
        examples cats { has(1, '=cat'). }  query(has(1, animal)).";
    let train = |theory: &str| format!("train {{ on = [cats, {theory}]. epochs = 200. optimizer = adam(0.05). }}");
    let at_once = format!(
        ":- use_module(library(labels)). {common} mine found {{ on = item. limit = 2. }}
        theory rules {{ W :: forall(id(X), F) :- found(If, Then, _, W), rule_formula(If, Then, has(X), F). }} {}",
        train("rules")
    );
    let later = format!(":- consult('out/found.theory.lgc'). {common} {}", train("found_theory(id, has)"));
    for (name, text, arguments) in [("a.lgc", at_once, &["--out", "out"][..]), ("b.lgc", later, &[])] {
        std::fs::write(folder.path().join(name), text).unwrap();
        let output = lgc(folder.path(), &[&["run", name, "--json"], arguments].concat());
        let results: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(results["queries"][0]["value"].as_f64().is_some_and(|value| value > 0.9), "{results}");
    }
    let table = std::fs::read_to_string(folder.path().join("out/found.rules.csv")).unwrap();
    assert_eq!(table, format!("rule,type,support,confidence\n'=cat' implies animal,pIMPLp,{},1\n", 1. / 3.));
    let error = String::from_utf8(lgc(folder.path(), &["query", "a.lgc", "rules"]).stderr).unwrap();
    assert!(error.contains("`mine found` has listed no rules"), "{error}");
}
