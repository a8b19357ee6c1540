//! DeepProbLog's experiments and their calibration.

use crate::{bundled, folder};
use lgc::{Options, Program, Source};
use std::io::Read;
use std::path::Path;

#[test]
fn the_published_outputs_need_one_temperature() {
    let report = bundled("double_calibration", &[]);
    let figures = [("first", "temperature(vgg)"), ("second", "temperature(vgg)"), ("before", "ece"), ("twice", "ece")];
    assert_eq!(
        figures.map(|(block, metric)| format!("{:.4}", report.metric(block, metric).unwrap())),
        ["1.7359", "1.0000", "0.0374", "0.0167"]
    );
    let report = bundled("double_calibration", &[("model", "densenet"), ("epochs", "1")]);
    assert!((report.metric("second", "temperature(dense)").unwrap() - 1.).abs() < 1e-3);
}

#[test]
fn the_experiments_reach_their_accuracy() {
    for (name, least) in
        [("forth_add", 1.), ("forth_sort", 1.), ("forth_wap", 0.94), ("clutrr", 0.98), ("hwf", 0.9), ("coins", 0.9)]
    {
        let accuracy = bundled(name, &[("calibration", "after")]).metric("test", "accuracy").unwrap();
        assert!(accuracy >= least, "{name}: {accuracy}");
    }
    let (noisy, poker) = (bundled("noisy_addition", &[]), bundled("poker", &[]));
    assert!(noisy.metric("test", "accuracy").unwrap() >= 0.96 && (noisy.value("noisy").unwrap() - 0.2).abs() < 0.03);
    assert!(
        poker.metric("test", "network_accuracy").unwrap() >= 0.99
            && (poker.value("house(queen)").unwrap() - 0.4).abs() < 0.05
    );
    let long = bundled("long_addition", &[("epochs", "2"), ("pairings", "2")]);
    assert!(long.metric("test", "accuracy").unwrap() >= 0.6 && long.evaluations[0].cases == 2 * 333);
}

#[test]
fn a_noisy_formula_has_a_value_that_it_can_take() {
    let training = bundled("hwf", &[("noise", "1"), ("epochs", "1")]).trainings.remove(0);
    assert_eq!((training.examples, training.skipped), (900, 0));
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for path in from.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let own = to.join(path.file_name().unwrap());
        if path.is_dir() { copy(&path, &own) } else { _ = std::fs::copy(&path, own).unwrap() }
    }
}

fn each_line(bytes: Vec<u8>, change: impl Fn(&str) -> String) -> Vec<u8> {
    String::from_utf8(bytes).unwrap().lines().map(|line| change(line) + "\n").collect::<String>().into_bytes()
}

/// Each scrambling changes the labels of the inputs, and leaves the answers of the queries as they are.
#[test]
fn the_labels_of_inputs_never_reach_the_weights() {
    type Scramble = fn(Vec<u8>) -> Vec<u8>;
    let all: [(&str, &str, &str, Scramble); 4] = [
        ("mnist_addition", "mnist", "train-labels-idx1-ubyte.gz", |packed| {
            let mut bytes = Vec::new();
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
            bytes[8..].chunks_mut(2).for_each(<[u8]>::reverse);
            bytes
        }),
        ("coins", "coins", "train.csv", |bytes| {
            each_line(bytes, |line| {
                line.split(", ")
                    .map(|side| if side == "heads" { "tails" } else { "heads" })
                    .collect::<Vec<_>>()
                    .join(", ")
            })
        }),
        ("poker", "poker", "unfair.csv", |bytes| {
            each_line(bytes, |line| [1, 0, 3, 2, 4].map(|at| line.split(',').nth(at).unwrap()).join(","))
        }),
        ("clutrr", "clutrr/sys_gen_0", "1.2_train.csv", |bytes| {
            each_line(bytes, |line| line.replace("['father', ", "['son', ").replace("['sister', ", "['wife', "))
        }),
    ];
    for (name, set, file, scramble) in all {
        let data = tempfile::tempdir().unwrap();
        copy(&folder("LGC_DATA").join(set), &data.path().join(set));
        let trained = || {
            let mut options = Options::default().set("epochs", "1").set("calibration", "after");
            options.datasets = Some(data.path().into());
            let mut program = Program::load(Source::Path(name.as_ref()), &options).unwrap();
            program.run().and_then(|_| program.save(data.path(), true)).unwrap();
            let tensors =
                candle_core::safetensors::load(data.path().join(lgc::MODEL_FILES[0]), &candle_core::Device::Cpu)
                    .unwrap();
            let numbers =
                tensors.into_iter().map(|(name, own)| (name, own.flatten_all().unwrap().to_vec1::<f32>().unwrap()));
            numbers.partition::<std::collections::BTreeMap<_, _>, _>(|own| own.0.ends_with(".temperature"))
        };
        let (before, path) = (trained(), data.path().join(set).join(file));
        std::fs::write(&path, scramble(std::fs::read(&path).unwrap())).unwrap();
        let after = trained();
        assert!(before.1 == after.1 && !before.1.is_empty(), "{name}");
        // Flipping every coin is a permutation, which calibration sees through.
        assert!(before.0 != after.0 || name == "coins", "{name}");
    }
}
