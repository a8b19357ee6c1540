//! The library's interface for facts, predicates, modules, edits and prepared queries.

use crate::assert_near;
use lgc::candle_core::{Device, Tensor, Var};
use lgc::ndarray::array;
use lgc::{Column, Options, Program, Source, Value};

fn load(text: &str, options: &Options) -> Program {
    Program::load(Source::Text(text), options).unwrap_or_else(|error| panic!("{error}"))
}

fn value(program: &Program, goal: &str) -> f64 {
    program.query(goal).unwrap().queries[0].value
}

#[test]
fn values_go_through_facts_and_rust_predicates_unchanged() {
    let all: Vec<Value> = vec![
        "A b'".into(),
        Value::String("s".into()),
        i64::MAX.into(),
        0.1.into(),
        vec![1, 2].into(),
        Value::Compound("f".into(), vec!["x".into()]),
        array![1f32, 2.].into(),
    ];
    let options = Options::default().facts("item", all.iter().cloned().map(|own| [own]));
    let options = options.predicate("twice", 1, 1, |inputs| Ok(vec![inputs.to_vec(), vec![0.into()]])).predicate(
        "broken",
        0,
        0,
        |_| Err("no".into()),
    );
    let program = load("same(Y) :- item(X), twice(X, Y), Y \\== 0.", &options);
    let found = program.prepare("same(Y)", &[]).unwrap().call(&[]).unwrap();
    assert_eq!(found.into_iter().flat_map(|own| own.values).collect::<Vec<_>>(), all);
    assert!(program.query("broken").unwrap_err().to_string().contains("broken/0 failed: no"));
    assert!(program.query("twice(_, _)").unwrap_err().to_string().contains("not ground"));
    assert!(Program::load(Source::Text(""), &Options::default().facts("p", [[f64::NAN]])).is_err());
}

#[test]
fn edits_keep_the_weights_and_the_data_and_a_fault_changes_nothing() {
    let text = "data image(I, X, D) { from = dataset(digits). }
        t(0.5) :: heads(_).  examples e { heads(1). heads(2). heads(3). 0 :: heads(4). }  train { on = e. epochs = 200. optimizer = sgd(1). }
        p(X) :- heads(X).  0.5 :: q.";
    let mut program = load(text, &Options::default());
    program.run().unwrap();
    program.add("both :- p(a), q, image(3, X, 3), sum(X) < 0.").unwrap();
    program.add_facts("new", [[1], [2]]).unwrap();
    assert!(program.add("bad :- .").is_err() && program.remove("0.4 :: q").is_err());
    assert_near(value(&program, "both, new(2)"), 0.375, 1e-3);
    program.remove("p(Other) :- heads(Other).").unwrap();
    program.add("p(a).").unwrap();
    assert_eq!((value(&program, "both"), program.query("new(_)").unwrap().queries.len()), (0.5, 2));
    program.remove("p(a)").unwrap();
    program.reload().unwrap();
    assert_near(value(&program, "both"), 0.375, 1e-3);
}

#[test]
fn a_ground_program_has_the_same_answers() {
    let text = "0.6 :: e(a, b). 0.3 :: e(b, a). 0.5 :: e(b, c). 0.2 :: e(a, c); 0.4 :: e(c, a).
        p(X, Y) :- e(X, Y).  p(X, Y) :- e(X, Z), p(Z, Y).  0.7 :: q(X) :- p(a, X), \\+ e(a, X).  q(d).";
    let program = load(text, &Options::default());
    for goal in ["q(_)", "p(a, c), \\+ p(c, b)"] {
        let (wanted, found) =
            (program.query(goal).unwrap().queries, crate::run(&program.ground(goal).unwrap()).queries);
        let found: Vec<_> = found.into_iter().filter(|own| own.value > 0.).collect();
        assert_eq!(wanted.len(), found.len());
        wanted.iter().zip(found).for_each(|(wanted, found)| assert_near(found.value, wanted.value, 1e-12));
    }
}

const ADDITION: &str = "network given = softmax.  nn(given, [S], D, 0..1) :: digit(S, D).
    0.5 :: one. 0.5 :: other. evidence((one ; other)).
    sum(X, Y, S) :- digit(X, A), digit(Y, B), S is A + B, one.  large(X) :- sum(X) > 1.  double(X, Y) :- Y is 2 * X.";

#[test]
fn a_prepared_query_serves_several_threads_with_their_own_tensors() {
    let program = load(ADDITION, &Options::default());
    let [sum, large, double] = [("sum(X, Y, S)", &["Y", "X"][..]), ("large(X)", &["X"]), ("double(X, Y)", &["X"])]
        .map(|(goal, inputs)| program.prepare(goal, inputs).unwrap());
    std::thread::scope(|scope| {
        for share in [0.1f32, 0.4, 0.8] {
            let (sum, large, double) = (&sum, &large, &double);
            scope.spawn(move || {
                for _ in 0..200 {
                    let found =
                        sum.call(&[array![0f32, 0.].into(), array![share.ln(), (1. - share).ln()].into()]).unwrap();
                    assert_eq!((found.len(), &found[0].values[..]), (3, &[0.into()][..]));
                    assert_near(found[0].probability, f64::from(share) / 3., 1e-6);
                    assert_eq!(large.call(&[array![share, 0.5].into()]).unwrap().len(), usize::from(share > 0.5));
                    assert_eq!(double.call(&[array![share].into()]).unwrap()[0].values, [array![2. * share].into()]);
                }
            });
        }
    });
    assert!(sum.call(&[]).is_err() && program.prepare("sum(X, Y, S)", &["Z"]).is_err());
}

#[test]
fn log_probabilities_have_the_gradient_of_the_same_sum_in_candle() -> Result<(), Box<dyn std::error::Error>> {
    let program = load(ADDITION, &Options::default());
    let (scores, weights) =
        (Var::new(&[[0.3f32, -1.], [2., 0.5]], &Device::Cpu)?, Tensor::new(&[2f32, -3.], &Device::Cpu)?);
    let (x, y) = (scores.as_tensor(), &scores.sqr()?);
    let own = program.prepare("sum(X, Y, S)", &["X", "Y", "S"])?.log_probabilities(&[
        Column::Tensor(x),
        Column::Tensor(y),
        Column::Values(&[1.into(), 1.into()]),
    ])?;
    let (p, q) = (candle_nn::ops::softmax(x, 1)?, candle_nn::ops::softmax(y, 1)?);
    let wanted = ((p * (1. - q)?)?.sum(1)? * (2. / 3.))?.log()?;
    let both = |logs: &Tensor| {
        let slopes = (logs * &weights)?.sum_all()?.backward()?;
        Tensor::cat(&[logs, &slopes.get(&scores).unwrap().flatten_all()?], 0)?.to_vec1::<f32>()
    };
    both(&own)?.into_iter().zip(both(&wanted)?).for_each(|(own, wanted)| assert_near(own.into(), wanted.into(), 1e-5));
    Ok(())
}

#[test]
fn a_module_trains_as_the_layer_that_it_copies_and_is_saved() {
    let text = |layer: &str| {
        format!(
            "network n = [embedding(3), {layer}, linear(1)].  nn(n, [X]) :: p(X).  examples e {{ p(a).  0 :: p(b). }}
            train {{ on = e.  epochs = 50.  optimizer = adam(0.1). }}"
        )
    };
    let gain = Var::new(&[1f32; 3], &Device::Cpu).unwrap();
    let (own, folder) = (gain.clone(), tempfile::tempdir().unwrap());
    let options = Options::default().module("bent", |x: &Tensor| x.tanh(), Vec::new());
    let mut options = options.module("scaled", move |x: &Tensor| x.broadcast_mul(&own), vec![gain.clone()]);
    let [bent, tanh] =
        ["bent", "tanh"].map(|layer| load(&text(layer), &options).run().unwrap().trainings.remove(0).losses);
    assert_near(bent[9], tanh[9], 1e-4);
    let mut program = load(&text("scaled"), &options);
    program.run().and_then(|_| program.save(folder.path(), false)).unwrap();
    assert!(value(&program, "p(a)") > 0.99 && gain.to_vec1::<f32>().unwrap() != [1.; 3]);
    options.model = Some(folder.path().into());
    assert_eq!(value(&load(&text("scaled"), &options), "p(b)"), value(&program, "p(b)"));
}
