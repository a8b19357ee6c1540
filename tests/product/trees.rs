//! Recursive embeddings.

use crate::{assert_near, lgc, options, run, try_run};
use lgc::{Kernels, Options, Program, Report, Source};

/// Trees of several shapes, with a shared subtree and a lone leaf, encoded with these options.
fn forest(options: &str, copies: usize) -> String {
    format!(
        "
        :- use_module(library(trees)).
        inputs(Name, [Word, Label]) :- symbol_vector(word, 6, Name, Word), Label is tensor([0.5, -1]).
        network reader = linear(1).
        nn(reader, [V]) :: good(Term) :- term_tree(inputs, Term, Tree), encode(e, [size(4), {options}], Tree, V).
        examples all {{
            P :: good(N-T) :- between(1, {copies}, N), member(P-T, [1-f(a, g(b, c), a), 0-g(b, c), 1-h(h(h(f(c, b))))]).
            0 :: good(a).
        }}
        train {{ on = all.  batch = full.  epochs = 3.  optimizer = sgd(1).  clip = 0.5. }}"
    )
}

fn with(text: &str, kernels: Kernels, threads: usize) -> Report {
    try_run(text, &options(|options| (options.kernels, options.threads) = (kernels, Some(threads))))
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The weights after three steps hold every gradient.
#[track_caller]
fn assert_batching_changes_nothing(text: &str) {
    let trained = |kernels| {
        let folder = tempfile::tempdir().unwrap();
        let mut program = Program::load(Source::Text(text), &options(|options| options.kernels = kernels)).unwrap();
        let losses = program.run().unwrap_or_else(|error| panic!("{error}\n{text}")).trainings.remove(0).losses;
        program.save(folder.path(), true).unwrap();
        let file = folder.path().join(lgc::MODEL_FILES[0]);
        (losses, candle_core::safetensors::load(file, &candle_core::Device::Cpu).unwrap())
    };
    let ((losses, weights), (reference, wanted)) = (trained(Kernels::Fused), trained(Kernels::Single));
    assert!(losses[2] != losses[0] && weights.len() == wanted.len(), "{text}");
    losses.iter().zip(reference).for_each(|(&own, reference)| assert_near(own, reference, 1e-5));
    for (name, own) in weights {
        let gap = (own - &wanted[&name]).unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap();
        assert!(gap < 1e-5, "{name} differs by {gap} in {text}");
    }
}

#[test]
fn every_reduce_map_and_unit_trains_as_it_does_one_node_at_a_time() {
    let reduces = ["sum", "mean", "max", "attention", "split_attention", "single_attention", "gru", "lstm"];
    for reduce in reduces {
        for unit in ["htu", "reverted", "initial_state", "leaf_passing"] {
            for map in ["fc", "gru", "lstm", "[gru, lstm, fc]"] {
                assert_batching_changes_nothing(&forest(&format!("unit({unit}), reduce({reduce}), map({map})"), 1));
            }
        }
        assert_batching_changes_nothing(&forest(&format!("unit(flat), reduce({reduce})"), 1));
    }
    assert_batching_changes_nothing(&forest("unit(tree_lstm)", 1));
}

#[test]
fn a_batch_in_shards_trains_alike_on_any_number_of_threads() {
    let text = forest("reduce(max), map(lstm)", 20);
    assert_batching_changes_nothing(&text);
    let text = text.replace("size(4)", "size(20), dropout(0.2)");
    assert_eq!(with(&text, Kernels::Fused, 1).trainings[0].losses, with(&text, Kernels::Fused, 3).trainings[0].losses);
}

#[test]
fn the_headed_tree_unit_is_the_rule_that_its_paper_gives() {
    let report = run("
        :- use_module(library(trees)).
        nn(tree_input(e, 1, 6, 0), [X], Y) :: projected(X, Y).
        nn(tree_gru(e, 2), Inputs, Y) :: step(Inputs, Y).
        by_hand(node([X], Children), H) :-
            maplist(by_hand, Children, Hs), projected(X, P),
            ( Hs = [] -> Below is tensor([0, 0]) ; reduce(sum, Hs, Below) ), step([P, Below], H).
        gap(Gap) :-
            A is tensor([1, 2]), B is tensor([-1, 0.5]), Tree = node([A], [node([B], []), node([A], [node([B], [])])]),
            encode(e, [size(2)], Tree, U), by_hand(Tree, V), sum(abs(V)) > 0.01, Gap is round(1.0e6 * float(sum(abs(U - V)))).
        query(gap(0)).");
    assert_eq!(report.value("gap(0)"), Some(1.));
}

#[test]
fn a_chain_of_100_000_nodes_trains() {
    let report = run("
        :- use_module(library(trees)).
        next(N, M) :- N < 100000, M is N + 1.
        inputs(N, [V]) :- Key is N mod 7, symbol_vector(s, 4, Key, V).
        network reader = linear(1).
        nn(reader, [V]) :: good :- unfold(next, inputs, 1, Tree), encode(e, [size(4)], Tree, V).
        examples all { good. }
        train { on = all.  epochs = 2.  optimizer = sgd(0.5). }");
    assert!(report.trainings[0].losses[1] < report.trainings[0].losses[0]);
}

#[test]
fn a_tree_solves_arithmetic_and_a_bag_of_words_does_not() {
    let accuracy = |options: Options| {
        let report = Program::load(Source::Path("tree_arithmetic".as_ref()), &options).unwrap().run().unwrap();
        report.metric("test", "accuracy").unwrap()
    };
    assert!(accuracy(Options::default().set("epochs", "6")) > 0.95);
    assert!(accuracy(Options::default().set("epochs", "3").set("unit", "flat").set("reduce", "sum")) < 0.5);
}

#[test]
fn graphs_unfold_to_a_depth_and_an_endless_one_is_refused() {
    let graph = ":- use_module(library(trees)).
        edge(a, b). edge(a, c). edge(b, d). edge(d, a). edge(c, d). name(N, N).
        up(2, 1). up(3, 1). up(4, 2). up(5, 2).";
    let report = run(&format!(
        "{graph} tree(D, T) :- unfold(edge, name, D, a, T). low(A, B, L) :- lowest_common_ancestor(up, A, B, L).
        query(tree(1, _)). query(tree(9, _)). query(low(4, 5, _)). query(low(4, 3, _)). query(low(2, 4, _))."
    ));
    let atoms: Vec<&str> = report.queries.iter().map(|answer| &*answer.atom).collect();
    let deep = "tree(9,node(a,[node(b,[node(d,[])]),node(c,[node(d,[])])]))";
    for wanted in ["tree(1,node(a,[node(b,[]),node(c,[])]))", deep, "low(4,5,2)", "low(4,3,1)", "low(2,4,2)"] {
        assert!(atoms.contains(&wanted), "{atoms:?}");
    }
    let error = try_run(&format!("{graph} q :- unfold(edge, name, a, _). query(q)."), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("is on a cycle"), "{error}");
}

#[test]
fn the_best_epoch_is_kept_by_a_metric() {
    let text = forest("map(gru)", 2).replace("epochs = 3.", "epochs = 8.  validate = all.  best = pearson.");
    let report = run(&format!("{text} evaluate fit {{ on = all.  metrics = pearson. }}"));
    let training = &report.trainings[0];
    let best = training.validation_losses.iter().copied().fold(f64::MIN, f64::max);
    assert_eq!(training.validation_losses[training.kept_epoch - 1], best);
    assert_near(report.metric("fit", "pearson").unwrap(), best, 1e-6);
}

const PARSES: &str = "# newdoc id = d\n# sent_id = s1\n# text = Vámonos ya\n1-2\tVámonos\t_\t_\t_\t_\t_\t_\t_\t_\n\
    1\tVamos\tir\tVERB\t_\tMood=Imp|Number=Plur\t0\troot\t_\t_\n2\tnos\tyo\tPRON\t_\t_\t1\tobj\t_\tSpaceAfter=No\n\
    2.1\tgo\t_\t_\t_\t_\t_\t_\t1:conj\t_\n3\t#\t#\tSYM\t_\t_\t1\tpunct\t_\t_\n\n1\t10 000\t_\tNUM\t_\t_\t0\troot\t_\t_\n";

/// What a query over one file prints, with its warnings and errors.
fn read(file: &str, text: &str, program: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), text).unwrap();
    std::fs::write(folder.path().join("p.lgc"), program).unwrap();
    let output = lgc(folder.path(), &["run", "p.lgc"]);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn conllu_gives_the_words_of_the_basic_tree_or_names_the_flaw() {
    let program = r#"data w(Document, Sentence, Id, Form, Feats, Head) { from = "a.conllu". } query(w(_,_,_,_,_,_))."#;
    let clean = read("a.conllu", PARSES, program);
    for row in ["w(d,s1,1,'Vamos',['Mood'='Imp','Number'='Plur'],0)", "w(d,s1,3,#,[],1)", "w(d,2,1,'10 000',[],0)"] {
        assert!(clean.contains(row) && clean.matches("w(").count() == 4, "{clean}");
    }
    assert_eq!(read("a.conllu", &format!("\u{feff}\n{}\n\n", PARSES.replace('\n', "\r\n")), program), clean);
    for (from, to, message) in [
        ("0\troot\t_\t_\n2", "2\troot\t_\t_\n2", "line 5: this sentence has no root"),
        ("1\tobj", "0\tobj", "has several roots"),
        ("1\tobj", "2\tobj", "has a cycle"),
        ("1\tobj", "9\tobj", "not one of its words"),
        ("1\tobj", "_\tobj", "line 6: this word has no head"),
        ("\tyo\t", " yo ", "line 6: there are 8 fields"),
    ] {
        let said = read("a.conllu", &PARSES.replace(from, to), program);
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn word_vectors_have_one_width_and_unknown_words_are_counted() {
    let program = r#":- use_module(library(trees)).
        data vector(Word, Vector) { from = "v.txt". format = vectors. }
        size(W, S) :- member(W, ['The', '1', 'a b', new, words]), word_vector(vector, 2, W, V), S is round(float(sum(V))).
        query(size(_, _))."#;
    let glove = "the 1 2\n1 3 4\na b 5 6\n";
    let clean = read("v.txt", glove, program);
    for wanted in ["size('The',3)", "size('1',7)", "size('a b',11)", "no vector (2 in all)"] {
        assert!(clean.contains(wanted), "{clean}");
    }
    assert_eq!(read("v.txt", &format!("3 2\r\n{}", glove.replace('\n', " \r\n")), program), clean);
    for (text, message) in [
        ("the 1 2\nof 3 4 5\n", "line 2: `of` ends in 3 numbers, but the vectors have 2"),
        ("the 1 2\nof 3\n", "line 2: `of` ends in 1"),
        ("4 2\nthe 1 2\n", "says that it has 4 words"),
    ] {
        assert!(read("v.txt", text, program).contains(message), "{text}");
    }
}

#[test]
fn vectors_trees_and_predictions_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let text = "
        point('=a', V) :- V is tensor([1, 2]).  point(b, V) :- V is 2 * tensor([1, 2]).  sum('<s>', 1 + f('<x>')).
        0.7 :: colour(a, red); 0.3 :: colour(a, blue).  examples all { colour(a, ?blue). }
        export points { on = point. }  export sums { on = sum. }  evaluate test { on = all. }";
    std::fs::write(folder.path().join("p.lgc"), text).unwrap();
    assert!(lgc(folder.path(), &["run", "p.lgc", "--out", "out"]).status.success());
    let file = |name: &str| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();
    let array = candle_core::Tensor::read_npy(folder.path().join("out/points.npy")).unwrap();
    assert_eq!(array.to_vec2::<f32>().unwrap(), [[1., 2.], [2., 4.]]);
    assert_eq!(file("points.keys.csv").lines().skip(1).collect::<Vec<_>>(), ["'=a", "b"]);
    assert!(file("sums.svg").contains("&#60;x&#62;"));
    assert!(file("test.predictions.csv").contains("\"colour(a,blue)\",1,red,0.7"));
}
