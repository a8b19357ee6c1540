//! Folders of images, the layers that work on them, and weights from files.

use crate::{PLAIN, assert_near, options};
use candle_core::{Device, Tensor};
use image::{Rgb, RgbImage, Rgba, RgbaImage};
use lgc::{Error, Kernels, Options, Program, Report, Source};
use std::path::Path;

fn run_in(folder: &Path, text: &str, options: &Options) -> Result<Report, Error> {
    std::fs::write(folder.join("p.lgc"), text).unwrap();
    Program::load(Source::Path(&folder.join("p.lgc")), options)?.run()
}

fn atoms(folder: &Path, text: &str) -> Vec<String> {
    let report = run_in(folder, text, &Options::default()).unwrap_or_else(|error| panic!("{error}"));
    report.queries.into_iter().map(|answer| answer.atom).collect()
}

#[test]
fn a_folder_gives_its_images_whatever_their_format_and_names_the_one_that_differs() {
    let root = tempfile::tempdir().unwrap();
    let (root, cats, dogs) = (root.path(), root.path().join("pets/cat"), root.path().join("pets/dog"));
    [&cats, &dogs].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
    RgbImage::from_pixel(4, 2, Rgb([255, 0, 0])).save(cats.join("10.png")).unwrap();
    RgbImage::from_pixel(4, 2, Rgb([0, 0, 255])).save(cats.join("9.JPG")).unwrap();
    RgbaImage::from_pixel(4, 2, Rgba([0, 0, 0, 0])).save(dogs.join("rex.png")).unwrap();
    [cats.join("Thumbs.db"), cats.join("._9.png")].iter().for_each(|path| std::fs::write(path, "x").unwrap());
    let program = |more: &str| {
        format!(
            r#"data pet(Kind, Row, Name, Pixels) {{ from = "pets/{{Kind}}".  Row = row.  {more} }}
            red(Kind, Row, Name, Red) :- pet(Kind, Row, Name, X), Red is round(float(sum(row(X, 0)))).  query(red(_, _, _, _))."#
        )
    };
    assert_eq!(atoms(root, &program("")), ["red(cat,0,9,-8)", "red(cat,1,10,8)", "red(dog,0,rex,8)"]);
    RgbImage::from_pixel(9, 9, Rgb([255; 3])).save(cats.join("big.png")).unwrap();
    let fault = |more| run_in(root, &program(more), &Options::default()).unwrap_err().to_string();
    assert!(fault("").contains("big.png has the shape [3, 9, 9]"));
    assert!(atoms(root, &program("shape = [1, 2, 3].")).contains(&"red(cat,2,big,6)".to_string()));
    std::fs::write(cats.join("big.gif"), "GIF89a").unwrap();
    assert!(fault("shape = [1, 2, 3].").contains("big.gif"));
}

#[test]
fn moves_place_pixels_as_documented() {
    let folder = tempfile::tempdir().unwrap();
    for (layers, wanted) in [
        ("crop(1, 1, 1, 2)", "[5.0,6.0]"),
        ("resize(1, 3)", "[2.5,3.5,4.5]"),
        (
            "[crop(0, 0, 1, 2), resize(1, 2), random_flip, random_affine(1), random_rotation(90), random_shift(2)]",
            "[1.0,2.0]",
        ),
        ("[crop(0, 0, 1, 1), pad(1)]", "[0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0]"),
        ("[normalize([0.5], [2]), global_avg_pool]", "1.5"),
    ] {
        let text = format!(
            "network n = {layers}.  nn(n, [X], Y) :: f(Y) :- X is tensor([[[1, 2, 3], [4, 5, 6]]]).  query(f(_))."
        );
        assert_eq!(atoms(folder.path(), &text), [format!("f(tensor({wanted}))")], "{layers}");
    }
}

#[test]
fn distorted_and_normalised_networks_train_as_their_plain_forms_do() {
    let text = "data image(Index, Pixels, Digit) { from = dataset(digits). }
        network n = [conv(2, 1), random_rotation(20), random_shift(1), random_flip, densenet(1, 2, 12), batch_norm, linear(10)].
        nn(n, [X], D, 0..9) :: digit(X, D).
        examples all { digit(X, ?D) :- image(I, X, D), I < 60. }
        train { on = all.  epochs = 4.  batch = 30.  optimizer = sgd(0.1). }  evaluate fit { on = all.  metrics = nll. }";
    let [fused, plain] =
        [Kernels::Fused, PLAIN].map(|kernels| crate::try_run(text, &options(|own| own.kernels = kernels)).unwrap());
    let losses = &fused.trainings[0].losses;
    losses.iter().zip(&plain.trainings[0].losses).for_each(|(&own, &plain)| assert_near(own, plain, 1e-3));
    assert_near(fused.metric("fit", "nll").unwrap(), plain.metric("fit", "nll").unwrap(), 1e-3);
    assert!(losses[3] < losses[0]);
}

#[test]
fn a_gradient_passes_back_through_a_crop() {
    let report = crate::run(
        "network n = crop(0, 1, 1, 1).  nn(n, [X], Y) :: f(X, Y).
        P :: p :- X is t([[0, 0]], x), f(X, Y), P is sigmoid(sum(Y)).  x(X) :- X is t([[0, 0]], x).
        examples e { p. }  train { on = e.  optimizer = sgd(1). }  query(x(_)).",
    );
    assert_eq!(report.queries[0].atom, "x(tensor([0.0,0.5]))");
}

#[test]
fn weights_start_from_pytorchs_layout_or_a_saved_model_and_may_be_frozen() {
    let root = tempfile::tempdir().unwrap();
    let (root, tensor) =
        (root.path(), |numbers: &[f32], shape: &[usize]| Tensor::from_slice(numbers, shape, &Device::Cpu).unwrap());
    let tensors = [
        ("body.0.weight", tensor(&[1., 2., 3., 4.], &[2, 2])),
        ("body.0.bias", tensor(&[0., -20.], &[2])),
        ("body.2.weight", tensor(&[2., 5.], &[1, 2])),
    ];
    candle_core::safetensors::save(&tensors.into(), root.join("w.safetensors")).unwrap();
    let program = |layers: &str, more: &str| {
        format!(
            "network n = {layers}.  nn(n, [X], Y) :: f(Y) :- X is tensor([1, 1]).  query(f(_)).
            P :: p :- f(Y), P is sigmoid(sum(Y) + t(0, shift) - 6).  examples e {{ p. }}  {more}"
        )
    };
    let (layers, training) =
        (r#"pretrained("w.safetensors", body, mlp([2, 1]))"#, "train { on = e.  optimizer = sgd(0.1). }");
    assert_eq!(atoms(root, &program(&format!("frozen({layers})"), training)), ["f(tensor(6.0))"]);
    let trained = atoms(root, &program(layers, training));
    assert_ne!(trained, ["f(tensor(6.0))"]);
    assert!(crate::lgc(root, &["run", "p.lgc", "--out", "m"]).status.success());
    for (wrong, message) in [("bodi, mlp([2, 1])", "no tensor `bodi.0.weight`"), ("body, mlp([3, 1])", "needs [2, 3]")]
    {
        let error =
            run_in(root, &program(&format!(r#"pretrained("w.safetensors", {wrong})"#), ""), &Options::default());
        assert!(error.unwrap_err().to_string().contains(message));
    }
    std::fs::remove_file(root.join("w.safetensors")).unwrap();
    let loaded = run_in(root, &program(layers, ""), &options(|own| own.model = Some(root.join("m")))).unwrap();
    assert_eq!(loaded.queries[0].atom, trained[0]);
    assert_eq!(atoms(root, &program(r#"pretrained("m/model.safetensors", n, mlp([2, 1]))"#, "")), trained);
}
