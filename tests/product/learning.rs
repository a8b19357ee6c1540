//! Training through the logic.

use crate::{PLAIN, assert_near, options, run, try_run};
use lgc::{Options, Program, Report, Source};

/// Sums of two of the bundled digits, with `rest` to say what is trained and evaluated.
fn addition(rest: &str) -> String {
    format!(
        "
        data image(Index, Pixels, Digit) {{ from = dataset(digits). }}
        network net = [conv(4, 3, padding(1)), relu, max_pool(2), dropout(0.1), mlp([32, 10])].
        nn(net, [X], D, 0..9) :: digit(X, D).
        addition(X, Y, Sum) :- digit(X, A), digit(Y, B), Sum is A + B.
        examples sums(From, To) {{
            addition(X, Y, ?Sum) :- between(From, To, I), J is I + 7, image(I, X, A), image(J, Y, B), Sum is A + B.
        }}
        examples labels {{ digit(X, ?D) :- image(I, X, D), I < 900. }}
        {rest}"
    )
}

fn bits(report: &Report) -> Vec<u64> {
    report.trainings[0]
        .losses
        .iter()
        .chain(report.evaluations[0].metrics.iter().map(|metric| &metric.1))
        .map(|value| value.to_bits())
        .collect()
}

#[test]
fn the_seed_decides_the_result_and_the_threads_do_not() {
    let text = addition(
        "train { on = sums(0, 400). batch = 50. } evaluate test { on = sums(1500, 1700). metrics = [nll, ece]. }",
    );
    let with = |seed, threads| {
        bits(
            &try_run(&text, &options(|options| (options.seed, options.threads) = (Some(seed), Some(threads)))).unwrap(),
        )
    };
    assert_eq!(with(1, 1), with(1, 4));
    assert_ne!(with(1, 1), with(2, 1));
}

#[test]
fn plain_candle_trains_to_the_same_loss() {
    let text = addition("train { on = sums(0, 99). batch = 25. epochs = 2. optimizer = sgd(0.1, 0.9). }");
    let plain = try_run(&text, &options(|options| options.kernels = PLAIN)).unwrap();
    assert_near(run(&text).trainings[0].losses[1], plain.trainings[0].losses[1], 1e-5);
}

/// One step of full-batch gradient descent lowers the loss by the rate times the gradient's squared length, and
/// moves the weights by the rate times the gradient. The two agree only if that is the loss's own gradient.
#[track_caller]
fn assert_descends_the_gradient(program: &str) {
    const RATE: f64 = 0.004;
    let folder = tempfile::tempdir().unwrap();
    let trained = |rate: f64, epochs: usize| {
        let text =
            format!("{program}\ntrain {{ on = all. batch = full. epochs = {epochs}. optimizer = sgd({rate}). }}");
        let mut program = Program::load(Source::Text(&text), &Options::default()).unwrap();
        let losses = program.run().unwrap().trainings.remove(0).losses;
        program.save(folder.path(), true).unwrap();
        (
            losses,
            candle_core::safetensors::load(folder.path().join(lgc::MODEL_FILES[0]), &candle_core::Device::Cpu).unwrap(),
        )
    };
    let (before, after, losses) = (trained(0., 1).1, trained(RATE, 1).1, trained(RATE, 2).0);
    let moved =
        |(name, tensor): (&String, &candle_core::Tensor)| (tensor - &after[name])?.sqr()?.sum_all()?.to_scalar::<f32>();
    let squared_distance = f64::from(before.iter().map(moved).sum::<Result<f32, _>>().unwrap());
    assert!(squared_distance > 0.);
    assert_near((losses[0] - losses[1]) * RATE / squared_distance, 1., 0.02);
}

#[test]
fn every_kind_of_weight_has_the_gradient_of_its_loss() {
    let points =
        "point(1, [0.5, -1]). point(2, [1, 2]). point(3, [-2, 0.3]). network net(N) = [linear(3), tanh, linear(N)].";
    let kinds = [
        "nn(net(3), [X], Y, [a, b, c]) :: p(X, Y). q(X) :- p(X, a). q(X) :- \\+ p(X, b), p([1, 1], c).",
        "nn(net(1), [X]) :: p(X). q(X) :- p(X), \\+ p([0, 1]).",
        "nn(net(2), [X], Y, each([a, b])) :: p(X, Y). q(X) :- p(X, a), \\+ p(X, b).",
        "nn(net(2), [X], V) :: f(X, V). P :: q(X) :- f(X, V), P is sigmoid(3 * cosine(V, t([1, 2], w)) + row(V, 0)).",
        "nn(net(2), [X], V) :: f(X, V). P :: q(X); Q :: r(X) :- f(X, V), P is row(softmax(V), 0) / 2, Q is P * P.",
        "t(0.2) :: a; 0.1 :: b; t(0.3) :: c.  t(_, X) :: d(X).  q(X) :- a, d(X).  q(_) :- c.  q(X) :- b, \\+ d(X).",
        "network named = [embedding(3), linear(1)]. nn(named, [I]) :: p(I). q(X) :- point(I, X), p(I), p(other).",
    ];
    for (kind, loss) in kinds.iter().flat_map(|kind| ["cross_entropy", "squared_error", "kl"].map(|loss| (kind, loss)))
    {
        assert_descends_the_gradient(&format!(
            "{points} {kind} examples all {{ loss = {loss}. P :: q(X) :- point(I, X), P is 1 - I / 20. }}"
        ));
    }
}

#[test]
fn learnable_probabilities_reach_the_observed_shares() {
    let report = run("
        t(_) :: die(1); t(_) :: die(2); t(_) :: die(3).
        examples rolls { die(?N) :- member(N, [1, 1, 1, 1, 1, 1, 2, 2, 2, 3]). }
        train { on = rolls. batch = full. epochs = 300. optimizer = sgd(1). }
        evaluate test { on = rolls. }
        query(die(_)).");
    report.queries.iter().zip([0.6, 0.3, 0.1]).for_each(|(answer, share)| assert_near(answer.value, share, 1e-4));
    assert_eq!(report.metric("test", "accuracy"), Some(0.6));
}

#[test]
fn an_optimiser_list_freezes_what_it_does_not_name() {
    let report = run("
        t(0.5) :: a.  t(0.5) :: b.  both :- a, b.
        examples seen { both. }
        train { on = seen. epochs = 5. optimizer = [a/0: sgd(1)]. }
        query(a).  query(b).");
    assert!(report.value("a").unwrap() > 0.8);
    assert_eq!(report.value("b"), Some(0.5));
}

#[test]
fn validation_keeps_the_best_epoch_and_patience_stops() {
    let report = run("
        t(0.1) :: a.
        examples seen { a. }  examples held_out { 0.5 :: a. }
        train { on = seen. epochs = 100. optimizer = sgd(0.5). validate = held_out. patience = 3. }
        query(a).");
    let training = &report.trainings[0];
    assert_eq!(training.losses.len(), training.kept_epoch + 3);
    assert_near(report.value("a").unwrap(), 0.5, 0.07);
}

#[test]
fn given_facts_hold_for_their_action_only() {
    let report = run("
        world(first, rich(ann)).  world(second, rich(bob)).  :- dynamic rich/1.
        0.9 :: happy(X) :- rich(X).
        examples people { happy(ann).  0 :: happy(bob). }
        evaluate first { on = people. given = world(first). }
        evaluate second { on = people. given = world(second). }
        query(happy(ann)).");
    assert_eq!(["first", "second"].map(|name| report.metric(name, "accuracy")), [Some(1.), Some(0.)]);
    assert_eq!(report.value("happy(ann)"), Some(0.));
}

#[test]
fn the_same_tensor_twice_is_one_choice_even_where_shapes_are_shared() {
    let report = run(&addition(
        "
        label(X, D) :- image(_, X, D).
        odd(X, Y) :- addition(X, Y, Sum), Sum mod 2 =:= 1.
        examples twice { 0 :: odd(X, Y) :- image(0, X, _), member(J, [0, 1]), image(J, Y, _), J =:= 0. }
        examples mixed { 0 :: odd(X, Y) :- image(0, X, _), member(J, [1, 0]), image(J, Y, _). }
        examples looked_up { label(X, ?D) :- image(I, X, D), I < 50. }
        evaluate twice { on = twice. metrics = [mse]. }
        evaluate mixed { on = mixed. metrics = [mse]. }
        evaluate looked_up { on = looked_up. }",
    ));
    assert_eq!(report.metric("twice", "mse"), Some(0.));
    assert_near(report.metric("mixed", "mse").unwrap(), 0.125, 0.01);
    assert_eq!(report.metric("looked_up", "accuracy"), Some(1.));
}

#[test]
fn the_approximate_semantics_train_and_decode() {
    for semantics in ["top_k(3)", "viterbi", "top_values(4)"] {
        let report = run(&addition(&format!("
            train {{ on = labels. epochs = 3. optimizer = adam(0.005). }}
            evaluate before {{ on = sums(1400, 1700). metrics = [accuracy, nll]. }}
            train {{ on = sums(0, 1300). epochs = 3. optimizer = adam(0.005). semantics = {semantics}. unprovable = skip. }}
            evaluate after {{ on = sums(1400, 1700). semantics = {semantics}. }}")));
        let [before, after] = ["before", "after"].map(|name| report.metric(name, "accuracy").unwrap());
        assert!(after > before + 0.05 && after > 0.7, "{semantics}: {before} to {after}");
        assert_eq!(report.evaluations[1].semantics.to_string(), semantics);
    }
}

#[test]
fn skipped_examples_are_counted_and_groups_are_averaged() {
    let report = run("
        t(_) :: side(heads); t(_) :: side(tails).
        toss(a, heads). toss(b, tails). toss(c, heads). toss(c, edge). toss(c, heads).
        examples tosses(Who) { side(?S) :- toss(Who, S). }
        train { on = tosses(_). unprovable = skip. }
        evaluate test { on = tosses(_). }");
    assert_eq!(
        (report.trainings[0].examples, report.trainings[0].skipped, report.evaluations[0].unprovable),
        (4, 1, 1)
    );
    assert_near(report.metric("test", "accuracy").unwrap(), (1. + 0. + 2. / 3.) / 3., 1e-12);
    assert_eq!(report.warnings.len(), 2);
}
