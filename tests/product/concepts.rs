//! The membership functions against their formulas, and their plots.

use crate::{assert_near, lgc, run};
use lgc::{Options, Program, Source};
use safetensors::SafeTensors;

const FAMILIES: [&str; 6] = ["original", "linear", "quadratic", "rbf", "prototype", "cuboid"];

/// The degree of a point of two numbers in the second of two concepts, and the penalised size of both.
fn by_formula(family: &str, read: impl Fn(&str) -> Vec<f64>, x: [f64; 2]) -> (f64, f64) {
    // The part of a parameter for one field of that concept.
    let own = |name: &str, field: usize, size: usize| read(name)[(2 * field + 1) * size..][..size].to_vec();
    let squares = |names: &[&str]| names.iter().flat_map(|name| read(name)).map(|weight| weight * weight).sum::<f64>();
    let affine =
        |field| own("weight", field, 2)[0] * x[0] + own("weight", field, 2)[1] * x[1] + own("bias", field, 1)[0];
    let mixed = |inner: &dyn Fn(usize) -> f64| {
        1. / (1. + (-(0..2).map(|at| own("mixture", at, 1)[0] * inner(at).tanh()).sum::<f64>()).exp())
    };
    let decayed = |gap: &dyn Fn(usize, usize) -> f64| {
        let (salience, sensitivity) = (own("salience", 0, 2), own("sensitivity", 0, 1)[0].abs());
        let distance = |field| {
            ((0..2).map(|at| salience[at].abs() * gap(field, at).powi(2)).sum::<f64>()
                / (salience[0].abs() + salience[1].abs()))
            .sqrt()
        };
        (-sensitivity * distance(0).min(distance(1))).exp()
    };
    match family {
        "original" => {
            let terms = [1., x[0], x[1], x[0] * x[0], x[0] * x[1], x[1] * x[1]];
            (
                mixed(&|field| own("triangle", field, 6).iter().zip(terms).map(|(w, term)| w * term).sum()),
                squares(&["triangle"]),
            )
        }
        "linear" => (mixed(&affine), squares(&["weight", "bias"])),
        "quadratic" => {
            let length = |field| {
                own("matrix", field, 4).chunks(2).map(|row| (row[0] * x[0] + row[1] * x[1]).powi(2)).sum::<f64>()
            };
            (mixed(&|field| affine(field) - length(field)), squares(&["weight", "bias", "matrix"]))
        }
        "rbf" => {
            let bell = |field| {
                let (w, centre) = (own("matrix", field, 4), own("centre", field, 2));
                let (a, b, c) =
                    (w[0] * w[0] + w[1] * w[1] + 1e-4, w[0] * w[2] + w[1] * w[3], w[2] * w[2] + w[3] * w[3] + 1e-4);
                let (u, v) = (x[0] - centre[0], x[1] - centre[1]);
                (-0.5 * (c * u * u - 2. * b * u * v + a * v * v) / (a * c - b * b)).exp()
            };
            (bell(0).max(bell(1)), squares(&["matrix"]))
        }
        "prototype" => (decayed(&|field, at| x[at] - own("centre", field, 2)[at]), squares(&["sensitivity"])),
        _ => {
            let gap = |field, at: usize| {
                let centre = own("centre", 0, 2)[at];
                x[at]
                    - x[at].clamp(centre - own("below", field, 2)[at].abs(), centre + own("above", field, 2)[at].abs())
            };
            (
                decayed(&gap),
                read("below").iter().zip(read("above")).map(|(below, above)| (below.abs() + above.abs()).powi(2)).sum(),
            )
        }
    }
}

#[test]
fn each_membership_function_and_its_penalty_follow_the_formulas() {
    for family in FAMILIES {
        let start = if FAMILIES[3..].contains(&family) { ", start(seen)" } else { "" };
        let text = format!(
            "seen([0.0, 0.1], a). seen([0.2, 0.4], b). seen([0.4, 0.2], [a, b]).
            network n = membership({family}, [a, b], fields(2){start}).  nn(n, [X], C, each([a, b])) :: in(X, C).
            theory t {{ axioms = mean. in([0.1, 0.5], b). }}
            train {{ on = t. weight_penalty = 0.01. optimizer = sgd(0). }}  query(in([0.1, 0.5], b))."
        );
        let (mut program, folder) =
            (Program::load(Source::Text(&text), &Options::default()).unwrap(), tempfile::tempdir().unwrap());
        let report = program.run().unwrap();
        program.save(folder.path(), false).unwrap();
        let bytes = std::fs::read(folder.path().join("model.safetensors")).unwrap();
        let read = |name: &str| -> Vec<f64> {
            let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(&format!("n.1.{name}")).unwrap();
            tensor.data().as_chunks().0.iter().map(|&number| f32::from_le_bytes(number).into()).collect()
        };
        let (degree, size) = by_formula(family, read, [0.1, 0.5]);
        assert!(degree > 1e-3 && degree < 0.999, "{family} tests nothing at {degree}");
        assert_near(report.queries[0].value, degree, 1e-5);
        assert_near(report.trainings[0].losses[0], 1. - degree + 0.01 * size, 1e-5);
        if family == "cuboid" {
            read("centre")
                .into_iter()
                .zip([0.2, 0.15, 0.3, 0.3])
                .for_each(|(found, mean)| assert_near(found, mean, 1e-6));
        }
    }
}

#[test]
fn each_membership_function_learns_the_fruits_and_is_saved_with_its_scaling() {
    for family in FAMILIES {
        let (options, folder) =
            (Options::default().set("membership", family).set("fields", 2), tempfile::tempdir().unwrap());
        let mut program = Program::load(Source::Path("fruit_space".as_ref()), &options).unwrap();
        assert!(program.run().unwrap().metric("test", "average_precision").unwrap() > 0.95, "{family}");
        program.save(folder.path(), false).unwrap();
        // Another seed draws other points, which would be standardised differently.
        let again = crate::options(|options| (options.model, options.seed) = (Some(folder.path().into()), Some(9)));
        let loaded = Program::load(Source::Path("fruit_space".as_ref()), &again).unwrap();
        let [before, after] = [program, loaded].map(|each| each.query("is_a([0.6, 0.55, 0.4], F)").unwrap().queries);
        assert_eq!(before, after);
    }
}

#[test]
fn the_nearest_points_vote() {
    let report = run("seen([0, 0], [a]). seen([1, 0], [a, b]). seen([0, 2], []). seen([9, 9], [c]).
        network n = nearest(3, [a, b, c], seen).  nn(n, [X], C, each([a, b, c])) :: in(X, C).  query(in([0.1, 0.1], _)).");
    report
        .queries
        .iter()
        .zip([2. / 3., 1. / 3., 0.])
        .for_each(|(answer, share)| assert_near(answer.value, share, 1e-7));
    assert!(report.warnings.is_empty() && report.queries.len() == 3);
}

#[test]
fn a_plot_has_a_mark_for_each_point_in_each_panel_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let text = "seen([0, 0], '<b>&'). seen([1, 2], plain). seen([2, 1], plain).
        network n = membership(cuboid, ['<b>&', plain], start(seen)).  nn(n, [X], C, each(['<b>&', plain])) :: in(X, C).
        examples all { in(X, ?C) :- seen(X, C). }  evaluate '../up' { on = all. plot = true. }";
    std::fs::write(folder.path().join("plot.lgc"), text).unwrap();
    assert!(lgc(folder.path(), &["run", "plot.lgc", "--out", "out"]).status.success());
    let svg = std::fs::read_to_string(folder.path().join("out/%2E%2E%2Fup.svg")).unwrap();
    let count = |part: &str| svg.matches(part).count();
    assert_eq!([count("<circle"), count("class=\"has\""), count("class=\"outline\""), count("<b>")], [1 + 6, 3, 2, 0]);
}
