//! Tests on other people's data. `LGC_DATA` must hold the named data sets, and `LGC_PROBLOG` the folders
//! `conformance` (ProbLog's own tests, with their answers) and `faults`.

mod problog;

use lgc::{Options, Program, Source};

#[test]
fn mnist_addition_reaches_deepproblogs_accuracy() {
    let report = Program::load(Source::Path("mnist_addition".as_ref()), &Options::default()).unwrap().run().unwrap();
    assert_eq!((report.trainings[0].examples, report.evaluations[0].cases), (30_000, 5_000));
    assert!(report.metric("test", "accuracy").unwrap() >= 0.972);
}

#[test]
fn longer_numbers_pair_all_the_images_and_decode_by_their_best_proof() {
    let options = Options::default().set("digits", 4).set("epochs", 3).set("batch", 4);
    let report = Program::load(Source::Path("mnist_addition".as_ref()), &options).unwrap().run().unwrap();
    assert_eq!((report.trainings[0].examples, report.evaluations[0].cases), (7_500, 1_250));
    assert!(report.metric("test", "accuracy").unwrap() >= 0.8);
}
