//! The experiments of "LTN in conceptual spaces" and of LTNtorch, on their own data.

use crate::{bundled, folder, json, run};
use lgc::{Cell, Report};
use serde_json::Value;

fn rows(report: &Report, table: usize) -> &[Vec<Cell>] {
    &report.evaluations[0].mined.as_ref().unwrap().tables[table].rows
}

fn counts<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Cell> {
    values.into_iter().map(|value| Cell::Count(value.as_u64().unwrap())).collect()
}

#[test]
fn itemsets_have_the_expected_counts() {
    for (split, expected) in json("LGC_LTN", "expected_counts.json")["itemsets"].as_object().unwrap() {
        let report = bundled("movie_rules", &[("limit", "4"), ("rows", split), ("extract", "false")]);
        assert_eq!((report.evaluations[0].cases as u64, rows(&report, 0).len()), (expected["n"].as_u64().unwrap(), 4));
        for (row, size) in rows(&report, 0).iter().zip(expected["by_size"].as_object().unwrap().values()) {
            assert_eq!(row[1..], counts(size.as_object().unwrap().values()));
        }
    }
}

#[test]
fn association_rules_have_the_expected_counts() {
    let all = json("LGC_LTN", "expected_counts.json");
    for (name, kinds) in [("association_all_labels", "[keywords, genres, ratings]"), ("association_genres", "[genres]")]
    {
        for (levels, confidence, dynamic) in
            [("80/80", "0.8", "false"), ("80/90", "0.8", "true"), ("90/90", "0.9", "false")]
        {
            for (overlap, either) in [("true", "A->B|C"), ("false", "A->B|C, triple not required frequent")] {
                let params = [("kinds", kinds), ("confidence", confidence), ("dynamic", dynamic), ("overlap", overlap)];
                let found: Vec<Cell> =
                    rows(&bundled("movie_rules", &params), 1).iter().map(|row| row[2].clone()).collect();
                let expected = &all[name][format!("confidence {levels}")];
                assert_eq!(found, counts(["A->B", either, "A&B->C"].map(|key| &expected[key])), "{params:?}");
            }
        }
    }
}

#[test]
fn rule_types_have_the_expected_counts() {
    let all = json("LGC_LTN", "expected_counts.json");
    for (name, set, path, width) in [
        ("counting_Schockaert", "'Schockaert'", "features_20/{Split}.csv.gz", 20),
        ("counting_fruit_properties_clean", "fruit_space", "features_all_clean_multilabel/{Split}.csv", 3),
    ] {
        let report = run(&format!(
            "data item(Split, Row, Labels) {{ from = dataset({set}, \"{path}\"). header = false. Row = row. Labels = list({}..last). }}
            mine types {{ with = rule_types. on = item(training). validate = item(validation). test = item(test). }}",
            width + 1
        ));
        let groups = all[name].as_object().unwrap().values().filter_map(Value::as_object);
        assert_eq!(rows(&report, 0).len(), groups.map(|group| group.len()).sum::<usize>());
        for row in rows(&report, 0) {
            let [Cell::Text(kind), Cell::Number(level), _, count, Cell::Number(least), Cell::Number(mean)] = &row[..]
            else {
                panic!()
            };
            let expected = &all[name][kind][level.to_string()];
            assert_eq!(*count, Cell::Count(expected[0].as_u64().unwrap()), "{row:?}");
            assert!(
                [(least, 1), (mean, 2)]
                    .iter()
                    .all(|(found, at)| (*found - expected[at].as_f64().unwrap()).abs() < 1e-6),
                "{row:?}"
            );
        }
    }
}

#[test]
fn movie_genres_beats_the_nearest_neighbours_and_its_baselines_are_the_published_ones() {
    let report = bundled("movie_genres", &[]);
    let published = [0.4804, 9.1011, 0.2097, 9.7393, 0.5378, 0.1225, 0., 0.0646];
    let distribution = report.evaluations.iter().find(|each| each.name == "distribution_validation").unwrap();
    assert!(distribution.metrics.iter().zip(published).all(|(found, expected)| (found.1 - expected).abs() < 5e-5));
    let scores = |block| ["average_precision", "one_error"].map(|metric| report.metric(block, metric).unwrap());
    assert!((scores("knn")[0] - 0.799).abs() < 1e-3 && (scores("knn")[1] - 0.170).abs() < 1e-3);
    assert!(scores("test")[0] >= 0.83 && scores("test")[1] <= 0.15, "{:?}", scores("test"));
}

#[test]
fn agers_labels_join_the_points() {
    let report = bundled("movie_genres", &[("labels", "ager"), ("epochs", "40")]);
    assert_eq!(report.trainings[0].axioms, 2 * 130 + 13);
    let precision = |block| report.metric(block, "average_precision").unwrap();
    assert!(precision("test") > precision("distribution") + 0.05);
}

#[test]
fn ltntorchs_examples_learn() {
    assert!(bundled("ltn_classification", &[]).metric("test", "accuracy").unwrap() >= 0.9);
    assert!(bundled("ltn_multilabel", &[]).metric("test", "hamming_loss").unwrap() <= 0.06);
    assert!(bundled("ltn_regression", &[]).metric("test", "rmse").unwrap() <= 8.5);
    assert!(bundled("ltn_addition", &[("epochs", "2")]).metric("test", "accuracy").unwrap() >= 0.9);
    assert!(bundled("fruit_space", &[("points", "real")]).metric("test", "average_precision").unwrap() >= 0.85);
}

#[test]
fn every_section_whose_files_are_there_imports_and_runs() {
    let fruit = ["fruit-default", "simple", "fruit-clean", "fruit-properties-clean"];
    let movies = ["test", "20-d", "20-d-linear", "20-d-quadratic", "20-d-rbf", "20-d-prototype", "20-d-cuboid"];
    for (config, sections) in [
        ("fruit_space/fruit_space.cfg", &fruit[..]),
        ("fruit_space/fruit_space_2017.cfg", &fruit),
        ("Schockaert/Schockaert.cfg", &movies),
        ("Schockaert/template.cfg", &["20d-o"]),
    ] {
        for section in sections {
            let text = lgc::import::ltn(&folder("LGC_DATA").join(config), section).unwrap().program;
            if config.starts_with("fruit") {
                // With the older files' `min`, one mislabelled point holds a concept at 0.5, so only clean data must be learnt.
                let (precision, is_clean) =
                    (run(&text).metric("test", "average_precision").unwrap(), *section == "simple");
                assert!(precision > if is_clean { 0.95 } else { 0.3 }, "{config} {section}: {precision}");
                continue;
            }
            let shortened = text
                .lines()
                .map(|line| line.split_once("knowledge. epochs = ").map_or(line, |_| "on = knowledge. epochs = 2."));
            let report = run(&shortened.collect::<Vec<_>>().join("\n"));
            assert_eq!((report.trainings[0].axioms, report.evaluations.last().unwrap().cases), (44, 4481), "{section}");
        }
    }
}
