//! Decisions, the likeliest world, learning from interpretations, explanations and limits.

use crate::{assert_near, options, try_run};
use lgc::{Options, Outcome, Program, Source, Task};
use std::sync::atomic::Ordering;

fn outcome(text: &str, task: Task) -> Outcome {
    try_run(text, &options(|options| options.task = task)).unwrap().outcome.unwrap()
}

#[test]
fn the_likeliest_world_explains_the_evidence() {
    let text = "0.1::flu. 0.3::cold. 0.9::cough :- flu. 0.5::cough :- cold. evidence(cough). query(flu). query(cold).";
    let report = try_run(text, &options(|options| options.task = Task::LikeliestWorld)).unwrap();
    let Some(Outcome::Assignment { probability, .. }) = report.outcome else { panic!("no assignment") };
    assert_near(probability, 0.9 * 0.3 * 0.9 * 0.5, 1e-12);
    assert_eq!((report.value("flu"), report.value("cold")), (Some(0.), Some(1.)));
}

#[test]
fn decisions_that_do_not_interact_are_searched_apart() {
    let text = "
        ? :: insure(H) :- between(1, 60, H).
        P :: fire(H) :- between(1, 60, H), P is H / 1000.
        loss(H) :- fire(H), \\+ insure(H).
        utility(loss(_), -100).  utility(insure(_), -3.05).";
    let Outcome::Strategy { decisions, score } = outcome(text, Task::Decide) else { panic!("no strategy") };
    assert_near(score, -(1..=60).map(|house| (f64::from(house) / 10.).min(3.05)).sum::<f64>(), 1e-9);
    assert_eq!(decisions.iter().filter(|decision| decision.1).count(), 30);
}

fn learnt(text: &str, examples: &str) -> (String, f64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, examples).unwrap();
    let Outcome::Learnt { program, log_likelihood, .. } = outcome(text, Task::Learn(file.path().into())) else {
        panic!("nothing learnt")
    };
    (program, log_likelihood)
}

#[test]
fn learning_from_interpretations_finds_the_maximum_likelihood() {
    let examples =
        ["evidence(wet).", "evidence(wet).", "evidence(wet, true).", "evidence(wet, false)."].join("\r\n-----\r\n");
    let (program, log_likelihood) = learnt("t(_)::rain. 0.5::hose. % known\nwet :- rain. wet :- hose.\n", &examples);
    assert_near(log_likelihood, 3. * 0.75f64.ln() + 0.25f64.ln(), 1e-9);
    assert_near(crate::run(&format!("{program}query(rain).")).queries[0].value, 0.5, 1e-4);
    assert!(program.contains("0.5::hose. % known"));
}

#[test]
fn disjunctions_that_start_with_the_same_head_learn_apart() {
    let (_, log_likelihood) = learnt("t(_)::a; t(_)::b.  t(_)::a; t(_)::c.", "evidence(b). evidence(c, false).");
    assert_near(log_likelihood, 0., 1e-9);
}

#[test]
fn sensitivities_match_finite_differences() {
    let text =
        |p: f64| format!("{p}::a. 0.4::b; 0.5::c. 0.7::d. x :- a, b. x :- c, \\+ a. y :- x. y :- d. evidence(y).");
    let load = |p| Program::load(Source::Text(&text(p)), &Options::default()).unwrap();
    let Some(Outcome::Explanations(all)) = load(0.3).explain("x", 2).unwrap().outcome else { panic!("no explanation") };
    let [below, above] = [0.3 - 1e-6, 0.3 + 1e-6].map(|p| load(p).query("x").unwrap().queries[0].value);
    assert_near(all[0].influences.iter().find(|each| each.fact == "a").unwrap().slope, (above - below) / 2e-6, 1e-6);
    let goals: Vec<_> =
        all[0].proofs[0].steps.iter().map(|step| (step.depth, step.goal.as_str(), step.probability)).collect();
    assert_eq!(goals, [(0, "x", None), (1, "c", Some(0.5)), (1, "\\+a", None)]);
}

#[test]
fn each_limit_stops_a_runaway_program_and_names_the_predicate() {
    let stopped = |text: &str, change: fn(&mut Options)| try_run(text, &options(change)).unwrap_err().to_string();
    let deep = stopped("down(N) :- M is N - 1, down(M), M > 0. query(down(1)).", |options| options.limits.depth = 1000);
    let wide = stopped("nat(0). nat(s(N)) :- nat(N). 0.5::n(0). n(M) :- n(N), M is N + 1. query(n(_)).", |options| {
        options.limits.memory = 1 << 20
    });
    let slow =
        stopped("up(N) :- M is N + 1, up(M). query(up(1)).", |options| options.limits.time = std::time::Duration::ZERO);
    assert!(deep.contains("down/1 passed the depth limit"), "{deep}");
    assert!(wide.contains("n/1 passed the memory limit"), "{wide}");
    assert!(slow.contains("up/1 passed the time limit"), "{slow}");
    let cancelled = stopped("up(N) :- M is N + 1, up(M). query(up(1)).", |options| {
        options.limits.cancel.store(true, Ordering::Relaxed)
    });
    assert!(cancelled.contains("cancelled"));
}

#[test]
fn threads_can_query_one_program_at_once() {
    let text = "0.5::edge(I, J) :- between(1, 30, I), J is I + 1. path(X, X). path(X, Z) :- edge(X, Y), path(Y, Z).";
    let program = &Program::load(Source::Text(text), &Options::default()).unwrap();
    std::thread::scope(|scope| {
        for end in 2..10 {
            scope.spawn(move || {
                assert_near(
                    program.query(&format!("path(1, {end})")).unwrap().queries[0].value,
                    0.5f64.powi(end - 1),
                    1e-15,
                )
            });
        }
    });
}
