//! Training on theories, and the semantics `fuzzy(Logic)`.

use crate::{PLAIN, assert_near, options, run, try_run};
use lgc::{Kernels, Options, Outcome, Program, Report, Source};

fn bundled(name: &str, options: &Options) -> Report {
    Program::load(Source::Path(name.as_ref()), options).unwrap().run().unwrap()
}

#[track_caller]
fn assert_same_losses(first: &Report, second: &Report) {
    assert!(first.trainings[0].losses[0] - first.trainings[0].losses.last().unwrap() > 1e-4, "nothing was learnt");
    first.trainings[0].losses.iter().zip(&second.trainings[0].losses).for_each(|(&a, &b)| assert_near(a, b, 2e-5));
}

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let error = try_run(text, &Options::default()).map(drop).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn the_bundled_programs_learn() {
    let smokers = bundled("smokers", &Options::default());
    assert!(smokers.metric("test", "satisfaction").unwrap() > 0.82);
    assert!(smokers.queries[0].value > 0.9 && smokers.queries[1].value < 0.35);
    assert!(bundled("ltn_binary", &Options::default()).metric("test", "accuracy").unwrap() >= 0.8);
    assert!(
        bundled("ltn_clustering", &Options::default().set("epochs", 400)).metric("test", "accuracy").unwrap() >= 0.95
    );
}

#[test]
fn matrix_products_and_panels_give_what_plain_operations_give_whatever_the_threads() {
    let with = |kernels, threads| {
        let options = options(|options| (options.kernels, options.threads) = (kernels, Some(threads)));
        bundled("smokers", &options.set("people", 70).set("transitive", true).set("epochs", 4))
    };
    let fused = with(Kernels::Fused, 1);
    assert_same_losses(&fused, &with(PLAIN, 1));
    assert_eq!(fused.trainings[0].losses, with(Kernels::Fused, 3).trainings[0].losses);
}

#[test]
fn every_shape_of_contraction_equals_its_sweep() {
    for formula in [
        "mean_error(3, p(X) and p(Y) and p(Z), r(X, Y) and r(Y, Z) implies r(X, Z))",
        "forall(p(X) and p(Y) and p(Z), not r(X, Y) or not r(Y, Z) or r(X, Z))",
        "forall(p(X) and p(Z), r(X, Z) implies exists(p(Y), r(X, Y) and r(Y, Z)))",
        "most(p(X) and p(Y) and p(Z), r(X, Y) and r(Z, Y) or r(X, Z))",
        "forall(p(X) and p(Y) and p(Z), r(X, Y) and r(Y, Z) and r(X, Z))",
    ] {
        let text = format!(
            "p(X) :- between(1, 9, X).  network n = [embedding(3), linear(4), tanh, linear(1)].  nn(n, [X, Y]) :: r(X, Y).
            theory t {{ {formula}. }}  train {{ on = t. epochs = 4. optimizer = sgd(1). }}"
        );
        assert_same_losses(&run(&text), &try_run(&text, &options(|options| options.kernels = PLAIN)).unwrap());
    }
}

#[test]
fn a_network_read_as_a_table_trains_as_it_does_goal_by_goal() {
    let program = |second_clause: &str| {
        format!(
            "p(X) :- between(1, 6, X).  near(X, Y) :- p(Y), abs(X - Y) =:= 1.  vector(X, V) :- V is t(normal(3), X).
            network pair = [linear(5), elu, linear(1)].  network kind = [embedding(2), linear(3)].  network tags = [one_hot(1..6), linear(2)].
            nn(pair, [U, V]) :: link(X, Y) :- vector(X, U), vector(Y, V).
            nn(kind, [X, Y], K, [a, b, c]) :: kind(X, Y, K).
            nn(tags, [X], T, each(Tags)) :: tag(X, T) :- Tags = [red, big].
            l(X, Y) :- link(X, Y).  k(X, Y, K) :- kind(X, Y, K).  g(X, T) :- tag(X, T).  {second_clause}
            theory t {{
                forall(p(X), exists(near(X, Y), l(X, Y) and not l(Y, X))).
                forall(p(X) and p(Y) and member(K, [c, a]), k(X, Y, K) implies g(Y, big) or l(X, 3)).
                2 :: forall(p(X) and member(T, [red, big]), g(X, T) iff k(X, X, b)).
            }}
            train {{ on = t. epochs = 5. optimizer = sgd(0.5). }}"
        )
    };
    assert_same_losses(&run(&program("")), &run(&program("l(no, no). k(no, no, no). g(no, no).")));
}

const PARITY: &str = "
    data image(I, X, D) { from = dataset(digits). }
    network n = mlp([16, 1]).  nn(n, [X]) :: even(X).
    seen(X, P) :- image(I, X, D), I < 300, P is D mod 2.
    examples labels { T :: even(X) :- seen(X, P), T is 1 - P. }";

#[test]
fn the_log_likelihood_of_labels_is_their_cross_entropy() {
    let train = |on: &str, logic: &str| {
        let theory = format!(
            "theory t {{ {logic} loss = log_likelihood. forall(seen(X, 0), even(X)). forall(seen(X, 1), not even(X)). }}"
        );
        run(&format!("{PARITY} {theory} train {{ on = {on}. batch = full. epochs = 4. optimizer = sgd(0.1). }}"))
    };
    let plain = train("labels", "");
    assert_same_losses(&plain, &train("t", "stable = false."));
    assert_same_losses(&plain, &train("t", "logic = exact."));
    assert_same_losses(&plain, &train("[0.25 :: t, 0.75 :: labels]", "stable = false."));
}

#[test]
fn batches_go_through_every_row_once_in_an_epoch() {
    for logic in ["loss = log_likelihood. stable = false.", "logic = exact."] {
        let report = run(&format!(
            "p(X) :- between(1, 12, X).  t(0.5, X) :: q(X).  theory t {{ {logic} forall(p(X), q(X)). }}
            train {{ on = t. batch = 4. optimizer = sgd(1). }}  once(X) :- p(X), q(X).  query(once(_))."
        ));
        assert_eq!(report.queries.len(), 12);
        report.queries.iter().for_each(|answer| assert_near(answer.value, 1. / (1. + (-0.125f64).exp()), 1e-6));
    }
}

const COIN: &str = "P :: a :- P is t(0.5, a).  theory t { axioms = mean. stable = false. a. }  value(V) :- V is float(t(0.5, a)).  query(value(_)).";

#[test]
fn each_optimiser_takes_its_own_steps() {
    // The gradient is -1 at both steps.
    let ftrl = (0.5 * (1.1f64.sqrt() - 0.1f64.sqrt()) + 0.01) / 1.1f64.sqrt();
    for (name, expected) in [
        ("adagrad", 0.5 + 0.01 / 1.1f64.sqrt() + 0.01 / 2.1f64.sqrt()),
        ("rmsprop", 0.52),
        ("ftrl", ftrl + 0.01 / 2.1f64.sqrt()),
    ] {
        for blocks in ["epochs = 2. }", "} train { on = t. optimizer = NAME(0.01). resume = true. }"] {
            let report =
                run(&format!("{COIN} train {{ on = t. optimizer = NAME(0.01). {blocks}").replace("NAME", name));
            assert_near(report.queries[0].atom[6..].trim_end_matches(')').parse().unwrap(), expected, 1e-6);
        }
    }
}

#[test]
fn training_stops_at_a_satisfaction_or_by_a_validating_theory() {
    let stopped = run(&format!("{COIN} train {{ on = t. epochs = 99. optimizer = sgd(0.03). stop_at = 0.7. }}"));
    assert!(
        (7..=8).contains(&stopped.trainings[0].losses.len())
            && *stopped.trainings[0].satisfactions.last().unwrap() >= 0.7
    );
    let held = "theory held { logic = lukasiewicz. a iff 0.62. }";
    let report = run(&format!(
        "{COIN} {held} train {{ on = t. epochs = 99. optimizer = sgd(0.03). validate = held. patience = 2. }}"
    ));
    assert_eq!((report.trainings[0].kept_epoch, report.trainings[0].losses.len()), (4, 6));
}

#[test]
fn a_schedule_changes_an_aggregator_and_a_weight() {
    let report = run("0.2 :: q(1). 0.8 :: q(2). t(0.5) :: a. p(1). p(2).
        theory t { axioms = mean. stable = false. mean($epoch, p(X), q(X)). ($epoch > 2 -> 3 ; 0) :: a. }
        train { on = t. epochs = 3. optimizer = sgd(0). }");
    let expected = [0.5, 0.34f64.sqrt(), (0.26f64.cbrt() + 1.5) / 4.];
    report.trainings[0]
        .satisfactions
        .iter()
        .zip(expected)
        .for_each(|(&found, expected)| assert_near(found, expected, 1e-6));
}

#[test]
fn the_truth_penalty_sums_each_atom_over_its_range() {
    let report = run("t(0.25, X) :: q(X). p(1). p(2). p(3).
        theory t { axioms = mean. truth_penalty = 0.1. mean(p(X), not q(X)). q(1). }  train { on = t. }");
    assert_near(report.trainings[0].losses[0], 0.5 + 0.1 * 4. * 0.25, 1e-6);
}

#[test]
fn a_range_that_reads_the_weights_is_solved_again() {
    let report = run("P :: a :- P is t(0.5, a).  low :- t(0.5, a) < 0.65.  theory t { axioms = mean. stable = false. forall(low, a). a or 1. }
        train { on = t. epochs = 9. optimizer = sgd(0.2). }  query(a).");
    assert_near(report.queries[0].value, 0.7, 1e-6);
}

#[test]
fn explain_gives_the_worst_instances() {
    let text = "0.9 :: s(a). 0.8 :: s(b). 0.1 :: c(a). 0.7 :: c(b). p(a). p(b). p(z).
        theory t { logic = LOGIC. s(a). forall(p(X), s(X) implies c(X)). }";
    for logic in ["product. stable = false", "exact"] {
        let program = Program::load(Source::Text(&text.replace("LOGIC", logic)), &Options::default()).unwrap();
        let Some(Outcome::Axioms(axioms)) = program.explain("t", 2).unwrap().outcome else { panic!() };
        assert_eq!((&*axioms[0].formula, axioms[0].instances), ("forall(p(X),s(X) implies c(X))", 3));
        let worst: Vec<_> =
            axioms[0].worst.iter().map(|each| (each.bindings[0].1.as_str(), (each.value * 100.).round())).collect();
        assert_eq!(worst, [("a", 19.), ("b", 76.)]);
    }
}

#[test]
fn a_formula_is_conditioned_on_the_evidence() {
    let report =
        run("0.5 :: a. 0.5 :: b. c :- a. c :- b. evidence(c). query(a iff b). query(mean(member(G, [a, c]), G)).");
    assert_near(report.queries[0].value, 1. / 3., 1e-12);
    assert_near(report.queries[1].value, 5. / 6., 1e-12);
}

#[test]
fn fuzzy_rules_take_the_least_degrees() {
    let rules = "0.6 :: e(a, b). 0.7 :: e(b, c). 0.2 :: e(a, c). 0.9 :: e(c, a).
        path(X, Y) :- e(X, Y).  path(X, Y) :- e(X, Z), path(Z, Y).
        twice :- e(a, b).  twice :- e(a, b).  odd :- e(a, b), \\+ e(a, b).
        query(path(a, c)). query(twice). query(odd).";
    let values = |logic: &str| {
        run(&format!(":- semantics(fuzzy({logic})). {rules}"))
            .queries
            .iter()
            .map(|answer| answer.value)
            .collect::<Vec<_>>()
    };
    let or = |x: f64, y: f64| x + y - x * y;
    let product = (0..200).fold(0., |path: f64, _| or(or(0.2, 0.6 * or(0.7, 0.7 * 0.9 * path)), 0.2 * 0.9 * path));
    for (logic, expected) in
        [("goedel", [0.6, 0.6, 0.4]), ("product", [product, 0.84, 0.24]), ("lukasiewicz", [0.8, 1., 0.])]
    {
        values(logic).into_iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected, 1e-9));
    }
}

#[test]
fn fuzzy_rules_have_their_gradient_on_a_cycle() {
    for logic in ["product", "goedel", "yager(2)"] {
        let program = |weight: &str, rest: &str| {
            run(&format!(
                ":- semantics(fuzzy({logic})). P :: a :- P is {weight}. 0.7 :: b. p :- a, b. p :- q, b. q :- p, a. {rest}"
            ))
        };
        let log = |weight: f64| program(&weight.to_string(), "query(p).").queries[0].log_value;
        let trained = program("t(0.5, a)", "examples e { p. } train { on = e. optimizer = sgd(0.01). } query(a).");
        assert_near((trained.queries[0].value - 0.5) / 0.01, (log(0.500001) - log(0.499999)) / 2e-6, 1e-3);
    }
}

#[test]
fn edge_cases_have_a_value_or_a_clear_fault() {
    let empty = run(
        ":- dynamic p/1. theory t { forall(p(X), p(X)). } query(t). query(exists(p(X), p(X))). query(few(p(X), p(X))).",
    );
    assert_eq!(empty.queries.iter().map(|answer| (answer.value * 1e3).round()).collect::<Vec<_>>(), [1e3, 0., 1e3]);
    assert_refused("p(1.5). theory t { forall(p(X), X). } query(t).", "1.5 is out of range");
    assert_refused("p(1). theory t { forall(p(X), p(Y)). } query(t).", "`Y` is not bound");
    assert_refused("0.5 :: p(1). theory t { forall(p(X), p(X)). } query(t).", "the range `p(X)` is uncertain");
    assert_refused(
        "network n = linear(2). nn(n, [1], C, [cat, dog]) :: c(C). theory t { c(dgo). } query(t).",
        "did you mean `dog`",
    );
    assert_refused("p(1). theory t { fro_all(p(X), p(X)). } evaluate e { on = t. }", "the quantifier `forall`");
    assert_refused("t(0.5) :: a. theory t { logic = exact. a and not a. } train { on = t. }", "the loss is infinite");
    assert_refused(
        "p(X) :- between(1, 2000, X). q(_). query(mean(p(A) and p(B) and p(C) and p(D), mean(p(E), q(E)) or q(A) or q(B) or q(C))).",
        "exact",
    );
    assert_refused(
        "p(X) :- between(1, 2000, X). theory t { forall(p(A) and p(B) and p(C) and p(D), p(A)). } query(t).",
        "more than",
    );
}
