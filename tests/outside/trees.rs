//! The recursive embeddings on their data. `benches/run trees-accuracy` trains them in full.

use crate::bundled;

#[test]
fn sick_reaches_the_tree_lstms_scores() {
    assert!(bundled("sick_relatedness", &[]).metric("test", "pearson").unwrap() >= 0.86);
    assert!(bundled("sick_entailment", &[("epochs", "4")]).metric("test", "accuracy").unwrap() >= 0.8);
}

#[test]
fn semeval_and_imdb_learn() {
    let report = bundled("semeval_relations", &[("epochs", "2"), ("size", "64")]);
    assert!(report.metric("test", "macro_f1").unwrap() >= 0.6 && report.evaluations[0].cases == 2717);
    let report = bundled("imdb_sentiment", &[("epochs", "1"), ("size", "32"), ("split", "validation")]);
    assert!(report.metric("test", "accuracy").unwrap() >= 0.7);
}
