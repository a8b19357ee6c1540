//! Boosted trees and CRMs on published data.

use crate::{bundled, folder, run};
use lgc::import::{BoostSrl, aleph, boostsrl};
use lgc::{Options, Program, Report, Source};

fn imported(split: &str, target: &str, change: impl FnOnce(&mut BoostSrl)) -> String {
    let (data, mut options) = (folder("LGC_DATA"), BoostSrl::default());
    let modes = data.join(split.split('/').next().unwrap()).join("background.txt");
    options.modes = Some(modes).filter(|modes| modes.exists() && !split.ends_with("original"));
    (options.train, options.test) = (data.join(split).join("train"), Some(data.join(split).join("test")));
    options.targets = target.split(',').map(String::from).collect();
    change(&mut options);
    boostsrl(&options).unwrap().program
}

fn figures<const N: usize>(report: &Report, names: [&str; N]) -> [f64; N] {
    names.map(|name| report.metric("test", name).unwrap())
}

#[test]
fn toy_advice_has_the_reference_leaves_and_its_own_advice_makes_it_worse() {
    let (scratch, supplied) = (tempfile::tempdir().unwrap(), folder("LGC_DATA").join("toy_advice/advice.txt"));
    let corrected = "!ha\nha\nlow.txt\nha\n!ha\nhigh.txt";
    for (name, text) in [
        ("corrected.txt", corrected),
        ("low.txt", "1 ha(A) :- chol(A, L), L < 2."),
        ("high.txt", "1 ha(A) :- chol(A, L), L > 2."),
    ] {
        std::fs::write(scratch.path().join(name), text).unwrap();
    }
    for (advice, leaves, expected, touched) in [
        (None, [0.258149, 0.238149, 0.378149, 0.598149, 0.638149], [0.8832, -0.6283], 0),
        (Some(supplied), [0.629074, 0.619074, 0.689074, 0.299074, 0.319074], [0.2379, -0.8746], 150),
        (
            Some(scratch.path().join("corrected.txt")),
            [-0.370926, -0.380926, 0.189074, 0.799074, 0.819074],
            [0.8832, -0.5335],
            200,
        ),
    ] {
        let text = imported("toy_advice", "ha", |options| (options.advice, options.trees) = (advice, Some(3)));
        let report =
            Program::load(Source::Text(&text), &Options::default().set("preset", "classic")).unwrap().run().unwrap();
        assert!(
            figures(&report, ["auc_roc", "cll"]).iter().zip(expected).all(|(own, its)| (own - its).abs() < 1e-3),
            "{report:?}"
        );
        for (level, leaf) in leaves.into_iter().enumerate() {
            let probe = format!(
                "{}chol(p, {level}). near :- ha_tree_1(p, V), abs(V - {leaf}) < 1.0e-6. query(near).",
                report.learned[0].program
            );
            assert_eq!(run(&probe).value("near"), Some(1.), "{probe}");
        }
        assert_eq!(report.trainings[0].advice_counts.iter().map(|own| own.1.abs()).sum::<i64>(), touched);
        assert_eq!(report.warnings.iter().any(|warning| warning.message.contains("contradict")), touched == 150);
    }
}

#[test]
fn every_boostsrl_set_imports_and_beats_a_constant() {
    let classifiers = [
        ("toy_cancer", "cancer"),
        ("toy_cancer/original", "cancer"),
        ("uwcse/fold3", "advisedby"),
        ("uwcse/original", "advisedby"),
        ("cora/fold1", "sameauthor"),
        ("cora/original", "sameauthor,sametitle,samevenue"),
        ("citeseer/fold1", "infield_ftitle"),
        ("imdb_relational/Fold1", "workedUnder"),
        ("imdb_relational/original", "female_gender"),
        ("webkb/fold1", "faculty"),
        ("webkb/original", "faculty"),
    ];
    for (split, target) in classifiers {
        let [area] = figures(&run(&imported(split, target, |options| options.trees = Some(3))), ["auc_roc"]);
        assert!(area > 0.6, "{split}: {area}");
    }
    assert_eq!(figures(&run(&imported("toy_machines", "machine", |_| {})), ["accuracy"]), [1.]);
    for (split, target, most) in [("boston_housing", "medv", 15.), ("california_housing/fold1", "med_house_val", 0.7)] {
        assert!(figures(&run(&imported(split, target, |_| {})), ["mse"])[0] < most, "{split}");
    }
}

/// The bounds are SRLBoost's figures in docs/benchmarks.md, less its spread between runs for UW-CSE's area.
#[test]
fn the_defaults_match_srlboost() {
    let drugs = run(&imported("drug_interactions", "interacts", |_| {}));
    for (report, least) in
        [(bundled("uwcse", &[]), [0.97, -0.16]), (bundled("cora", &[]), [0.63, -0.28]), (drugs, [0.83, -0.52])]
    {
        let found = figures(&report, ["auc_roc", "cll"]);
        assert!(found[0] >= least[0] && found[1] > least[1], "{found:?}");
    }
    assert!(figures(&bundled("california_housing", &[]), ["mse"])[0] < 0.6);
}

#[test]
fn advice_is_never_less_accurate_on_noisy_imdb_and_has_the_better_likelihood() {
    let report = bundled("imdb_advice", &[]);
    assert_eq!(report.evaluations[0].groups.len(), 5);
    for (plain, advised) in report.evaluations[0].groups.iter().zip(&report.evaluations[1].groups) {
        assert!(
            advised.metrics[0].1 >= plain.metrics[0].1 && advised.metrics[1].1 > plain.metrics[1].1,
            "{}",
            advised.name
        );
    }
}

#[test]
fn crms_reach_their_accuracies_from_raw_facts() {
    assert!(figures(&bundled("chess", &[]), ["accuracy"])[0] >= 0.99);
    assert!(figures(&bundled("mutagenesis", &[]), ["accuracy"])[0] >= 0.8);
    let nci = bundled("nci", &[]);
    assert!(figures(&nci, ["accuracy"])[0] >= 0.68 && nci.metric("botgnn", "fidelity").unwrap() >= 0.77);
    let files = |folder_name: &str, names: &[&str]| {
        let paths: Vec<_> = names.iter().map(|name| folder("LGC_DATA").join(folder_name).join(name)).collect();
        run(&aleph(&paths).unwrap().program)
    };
    assert!(figures(&files("trains/thousand", &["modes.pl", "bk.pl", "exs.pl"]), ["accuracy"])[0] >= 0.99);
    assert!(figures(&files("mutagenesis", &["mutagenesis.pl"]), ["accuracy"])[0] >= 0.75);
    assert_eq!(files("trains/michalski", &["trains.pl"]).trainings[0].examples, 7);
}

#[test]
fn the_prebuilt_networks_explain_by_their_theories() {
    assert_eq!(figures(&bundled("crm_prebuilt", &[]), ["accuracy", "explanatory_fidelity"]), [1., 1.]);
    assert!(figures(&bundled("crm_prebuilt", &[("network", "chess")]), ["explanatory_fidelity"])[0] >= 0.82);
}

#[test]
fn the_prebuilt_chess_clauses_reproduce_every_feature_row() {
    let common = "
        data listed(Kind, Row, Fact) {
            from = dataset(krk, \"chess_{Kind}.txt\"). Kind = one_of([facts, 1: pos, 0: neg]). Row = row. format = boostsrl.
        }
        lt(A, B) :- listed(facts, _, lt(A, B)).  adj(A, B) :- listed(facts, _, adj(A, B)).
        data network(Fact) { from = dataset(krk, \"network/rand_crm_d3v6r1.pl\"). }
        data row(Label, Row, Features) {
            from = dataset(krk, \"network/rand_crm_d3v6r1_train_features_{Label}\"). Label = one_of([1: pos, 0: neg]).
            header = false. separator = \" \". Row = row. Features = list(3..last).
        }
        rows(A, B, C, D, E, F, Features) :- listed(Label, Row, illegal(A, B, C, D, E, F)), row(Label, Row, Features).\n";
    let trained = |key: &str| {
        run(&format!(
            "{common} learn illegal(+x, +x, +x, +x, +x, +x) {{ with = crm. network = network. start = uniform. {key} }}
            examples all {{ Label :: Atom :- member(Label, [0, 1]), listed(Label, _, Atom). }} train {{ on = all. epochs = 1. }}"
        ))
    };
    // The coverage engine's gates train the very weights that the rows do, and resolution finds the rows themselves.
    let (from_facts, from_rows) = (trained(""), trained("features = rows."));
    assert_eq!(from_facts.trainings[0].losses, from_rows.trainings[0].losses);
    let check = "same :- aggregate_all(count, (
        rows(A, B, C, D, E, F, Row), setof(N, illegal_feature(N, A, B, C, D, E, F), Found), msort(Row, Found)), 10000).
        query(same).";
    assert_eq!(run(&format!("{common}{}{check}", from_facts.learned[0].program)).value("same"), Some(1.));
}
