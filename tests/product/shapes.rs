//! Examples that share one grounding or their tensors, and rules that share their work.

use crate::{PLAIN, assert_near, options, run, try_run};
use lgc::Kernels;

/// `GUARD` is a goal that looks at `X`, or one that does not.
const LINKS: &str = "
    network thing = embedding(4).
    network join = [linear(4), tanh].
    network judge = [thing, linear(1)].
    nn(thing, [X], V) :: vector(X, V).
    nn(join, [U, V], W) :: pair(X, Y, W) :- vector(X, U), vector(Y, V).
    nn(judge, [X]) :: good(X).
    P :: near(X, Y) :- pair(X, Y, W), P is sigmoid(sum(W * t(0.5, X))).
    both(X, Y) :- GUARD, near(X, Y), good(X), good(Y), good(3), good('A b').
    item(X) :- between(1, 18, X) ; member(X, [a, 'A b']).
    examples all { Label :: both(X, Y) :- item(X), item(Y), Label is random(X-Y). }";

#[test]
fn examples_that_differ_only_in_names_train_as_if_each_were_grounded() {
    for batch in ["full", "150", "7"] {
        let losses = |guard, kernels, threads| {
            let text = LINKS.replace("GUARD", guard) + &format!("train {{ on = all. epochs = 3. batch = {batch}. }}");
            let chosen = options(|own| (own.kernels, own.threads) = (kernels, Some(threads)));
            try_run(&text, &chosen).unwrap().trainings.remove(0).losses
        };
        let (shared, apart) = (losses("true", Kernels::Fused, 2), losses("ground(X-Y)", PLAIN, 1));
        shared.iter().zip(apart).for_each(|(&own, other)| assert_near(own, other, 1e-5));
        assert_eq!(shared, losses("true", Kernels::Fused, 1));
    }
}

#[test]
fn a_fault_in_a_shared_grounding_names_the_example() {
    let text = "0.5 :: a(_, _).  b(X) :- a(X, _).  examples all { b(ann). }  train { on = all. }";
    assert!(try_run(text, &options(|_| {})).unwrap_err().to_string().contains("a(ann,"));
}

#[test]
fn rules_that_share_others_are_not_unfolded() {
    let rule = |at| format!("p{}(X) :- p{at}(X), p{at}(X).  p{0}(X) :- p{at}(X), X > 1.\n", at + 1);
    let text = "p0(1). p0(2). query(p80(_)). query(p80(3)). ".to_string() + &(0..80).map(rule).collect::<String>();
    assert_eq!(run(&text).queries.iter().map(|own| own.value).collect::<Vec<_>>(), [1., 1., 0.]);
}

#[test]
fn rules_that_share_their_work_still_give_an_example_for_each_solution() {
    let rules = "t(0.5) :: heads.  yes(1).  yes(2).  ok(X) :- yes(X).  twice :- ok(_).";
    let report = run(&format!("{rules} examples all {{ {} }} train {{ on = all. }}", "heads :- twice. ".repeat(600)));
    assert_eq!(report.trainings[0].examples, 1200);
}

/// Message passing on a random graph, where each node reads five others.
fn messages(nodes: usize, rounds: usize, width: usize, batch: &str) -> String {
    format!(
        "
        edge(From, To) :- between(1, 5, N), To is 1 + floor({nodes} * random(From-N)).
        network start = embedding({width}).
        network round(_) = [linear({width}), tanh].
        network reader = linear(2).
        nn(start, [Node], V) :: state(0, Node, V).
        nn(round(Round), [Own, Mean], V) :: state(Round, Node, V) :-
            Round > 0, Before is Round - 1, state(Before, Node, Own),
            findall(Its, (edge(Node, Other), state(Before, Other, Its)), All), reduce(mean, All, Mean).
        nn(reader, [V], Class, 0..1) :: class(Node, Class) :- state({rounds}, Node, V).
        examples nodes {{ class(Node, ?Class) :- between(1, {nodes}, Node), Class is Node mod 2. }}
        train {{ on = nodes.  epochs = 3.  batch = {batch}.  optimizer = sgd(1).  validate = nodes. }}
        evaluate test {{ on = nodes.  metrics = [nll]. }}"
    )
}

/// Its losses in training and in validation, and last its test score.
fn figures(text: &str, kernels: Kernels, threads: usize) -> Vec<f64> {
    let report = try_run(text, &options(|own| (own.kernels, own.threads) = (kernels, Some(threads)))).unwrap();
    let training = &report.trainings[0];
    [&training.losses[..], &training.validation_losses, &[report.evaluations[0].metrics[0].1]].concat()
}

#[test]
fn examples_that_read_the_same_tensors_train_as_they_do_one_node_at_a_time() {
    for batch in ["full", "16"] {
        let text = messages(40, 6, 3, batch);
        let (batched, alone) = (figures(&text, Kernels::Fused, 2), figures(&text, Kernels::Single, 1));
        batched.iter().zip(alone).for_each(|(&own, other)| assert_near(own, other, 1e-4));
    }
}

#[test]
fn a_tall_batch_trains_alike_on_any_number_of_threads() {
    let text = messages(2100, 2, 128, "full");
    let shared = figures(&text, Kernels::Fused, 3);
    assert_eq!(shared, figures(&text, Kernels::Fused, 1));
    shared.iter().zip(figures(&text, PLAIN, 1)).for_each(|(&own, other)| assert_near(own, other, 1e-4));
    // The test score is the loss of the epoch that was kept, in other batches.
    assert_near(shared[6], shared[3..6].iter().copied().fold(f64::MAX, f64::min), 1e-5);
}
