//! Every fused kernel against its plain form, and every gradient against finite differences.

use super::*;
use crate::diagnostic::Span;
use candle_core::Var;
use std::sync::Arc;

const PLAIN: Kernels = if cfg!(feature = "cuda") { Kernels::Cuda } else { Kernels::Plain };

fn random(stream: Stream, shape: &[usize]) -> Vec<f32> {
    (0..shape.iter().product::<usize>() as u64).map(|at| stream.normal(at) as f32).collect()
}

fn training(kernels: Kernels) -> Mode<'static> {
    Mode { kernels, training: Some(Training { groups: None, random: Stream::new(7) }) }
}

fn values(tensor: &Tensor) -> Vec<f32> {
    with_values(tensor, <[f32]>::to_vec).unwrap()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let scale = expected.iter().fold(1e-2, |top: f32, value| top.max(value.abs()));
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * scale, "{what}[{at}]: {found} is not {expected}");
    }
}

/// A fixed random weighting of a result, as a loss.
fn loss(y: &Tensor) -> Tensor {
    (y * Tensor::from_vec(random(Stream::new(9), y.dims()), y.shape(), &Device::Cpu).unwrap())
        .unwrap()
        .sum_all()
        .unwrap()
}

struct Case {
    network: Network,
    parameters: Arc<Parameters>,
    shape: Vec<usize>,
    x: Vec<f32>,
}

impl Case {
    fn new(layers: Vec<Layer>, shape: &[usize]) -> Case {
        let parameters = Arc::new(Parameters::new(Stream::new(1), []));
        let network = Network::new("net".into(), Span::default(), layers, parameters.clone()).unwrap();
        Case { network, parameters, shape: shape.to_vec(), x: random(Stream::new(2), shape) }
    }

    /// The output, the input's gradient, and each parameter's gradient.
    fn run(&self, kernels: Kernels) -> Vec<Vec<f32>> {
        let x = Var::from_vec(self.x.clone(), &self.shape[..], &Device::Cpu).unwrap();
        let y = self.network.forward(vec![Input::Tensor(x.as_tensor().clone())], training(kernels)).unwrap();
        let gradients = loss(&y).backward().unwrap();
        let of_parameters = self.parameters.all().into_iter().map(|each| {
            let (resident, whole) = (each.resident_gradient().unwrap(), std::mem::take(&mut *each.gradient()));
            resident.map_or(whole.numbers, |own| buffer::on_host(&own).unwrap())
        });
        [values(&y), values(gradients.get(&x).unwrap())].into_iter().chain(of_parameters).collect()
    }

    fn assert_forms_agree(&self, what: &str) {
        for (at, (fused, plain)) in self.run(Kernels::Fused).iter().zip(self.run(PLAIN)).enumerate() {
            assert_close(fused, &plain, 2e-5, &format!("{what}, result {at}"));
        }
    }

    fn loss(&self, x: &[f32], kernels: Kernels) -> f32 {
        let x = Tensor::from_slice(x, &self.shape[..], &Device::Cpu).unwrap();
        loss(&self.network.forward(vec![Input::Tensor(x)], training(kernels)).unwrap()).to_scalar().unwrap()
    }
}

fn in_both_forms<T: Clone>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (T, Kernels)> {
    items.into_iter().flat_map(|item| [(item.clone(), Kernels::Fused), (item, PLAIN)])
}

/// Checks a gradient by central differences. Where a corner lies within the step, it lies between the two slopes.
#[track_caller]
fn assert_is_gradient(gradient: &[f32], mut loss_after_moving: impl FnMut(usize, f32) -> f32, what: &str) {
    const STEP: f32 = 4e-3;
    for (at, &slope) in gradient.iter().enumerate() {
        let [before, here, after] = [-STEP, 0., STEP].map(|step| loss_after_moving(at, step));
        let (left, right) = ((here - before) / STEP, (after - here) / STEP);
        let slack = 2e-3 * (1. + slope.abs());
        assert!(
            left.min(right) - slack <= slope && slope <= left.max(right) + slack,
            "{what}[{at}]: {slope}, not {left} or {right}"
        );
    }
}

fn moved(values: &[f32], at: usize, step: f32) -> Vec<f32> {
    let mut values = values.to_vec();
    values[at] += step;
    values
}

fn conv(channels: usize, size: usize, stride: usize, padding: usize) -> Layer {
    Layer::Convolution { channels, window: Window { size, stride, padding } }
}

fn pool(pooling: Pooling, size: usize, stride: usize) -> Layer {
    Layer::Pool(pooling, Window { size, stride, padding: 0 })
}

const RELU: Layer = Layer::Activation(Activation::Relu);

fn membership(family: Family) -> Layer {
    let concepts = ["a", "b"].map(crate::term::Symbol::new).into();
    Layer::Membership(Arc::new(Membership { family, concepts, fields: 2, scale: 2., epsilon: 0.5, start: None }))
}

#[test]
fn tall_batches_agree_with_the_plain_form() {
    let standard = Standard { means: vec![0.5; 7], factors: vec![2.; 7] };
    let in_panels =
        vec![Layer::Standardize(standard), Layer::Linear(11), Layer::Activation(Activation::Elu), Layer::Linear(3)];
    let in_rows = vec![Layer::Linear(5), Layer::Dropout(0.3), Layer::Linear(3), Layer::Softmax, Layer::Linear(1)];
    for layers in [in_panels, in_rows, vec![membership(Family::Cuboid)], vec![membership(Family::Quadratic)]] {
        Case::new(layers, &[1301, 7]).assert_forms_agree("tall");
    }
}

#[test]
fn wide_layers_agree_with_the_plain_form() {
    Case::new(vec![Layer::Linear(530), Layer::Linear(601)], &[35, 520]).assert_forms_agree("wide");
    Case::new(
        vec![Layer::Linear(3), Layer::Activation(Activation::Tanh), Layer::BatchNorm, Layer::Linear(2)],
        &[700, 5],
    )
    .assert_forms_agree("tall and normalised");
    Case::new(vec![conv(13, 3, 1, 1), conv(7, 3, 2, 1)], &[9, 12, 6, 7]).assert_forms_agree("many channels");
}

fn one_of_each_layer() -> Vec<(&'static str, Vec<Layer>, Vec<usize>)> {
    let mut cases = vec![
        ("linear", vec![Layer::Linear(5), RELU, Layer::Linear(3)], vec![3, 4]),
        ("conv", vec![conv(3, 3, 2, 1), RELU, conv(2, 2, 1, 0)], vec![2, 2, 5, 6]),
        ("conv and pool", vec![conv(2, 2, 1, 1), RELU, pool(Pooling::Max, 2, 2), Layer::Linear(2)], vec![2, 1, 4, 5]),
        ("max pool", vec![pool(Pooling::Max, 3, 2)], vec![2, 2, 6, 5]),
        ("mean pool", vec![pool(Pooling::Mean, 2, 2)], vec![2, 1, 5, 5]),
        ("softmax", vec![Layer::Softmax, Layer::Linear(3), Layer::Softmax], vec![3, 4]),
        ("dropout", vec![Layer::Activation(Activation::Tanh), Layer::Dropout(0.4), Layer::Linear(2)], vec![3, 6]),
        ("batch norm", vec![Layer::BatchNorm], vec![4, 2, 3]),
        ("reshape", vec![Layer::Reshape(vec![1, 2, 3]), conv(2, 2, 1, 0), Layer::Flatten], vec![2, 6]),
        ("residual", vec![Layer::Residual([vec![Layer::Linear(3), RELU], Vec::new()])], vec![2, 3]),
        ("branches", vec![Layer::Branches(vec![vec![Layer::Linear(2)], vec![RELU]])], vec![2, 3]),
    ];
    let standard = Standard { means: vec![0.5, -1., 2.], factors: vec![2., 0.5, 1.] };
    cases.push(("standardize", vec![Layer::Standardize(standard), Layer::Linear(2)], vec![3, 3]));
    cases.extend(Family::NAMES.map(|(name, family)| (name, vec![membership(family)], vec![4, 3])));
    cases.extend(Activation::NAMES.map(|(name, activation)| (name, vec![Layer::Activation(activation)], vec![3, 7])));
    cases
}

#[test]
fn every_layer_agrees_with_its_plain_form() {
    for (name, layers, shape) in one_of_each_layer() {
        Case::new(layers, &shape).assert_forms_agree(name);
    }
}

#[test]
fn every_layers_gradients_match_finite_differences() {
    for ((name, layers, shape), kernels) in in_both_forms(one_of_each_layer()) {
        let case = Case::new(layers, &shape);
        let results = case.run(kernels);
        assert_is_gradient(&results[1], |at, step| case.loss(&moved(&case.x, at, step), kernels), name);
        for (parameter, gradient) in case.parameters.all().iter().zip(&results[2..]) {
            let start = parameter.values().numbers.clone();
            let loss_after_moving = |at, step| {
                parameter.values_mut().numbers = moved(&start, at, step);
                let loss = case.loss(&case.x, kernels);
                parameter.values_mut().numbers.clone_from(&start);
                loss
            };
            assert_is_gradient(gradient, loss_after_moving, &parameter.name);
        }
    }
}

#[test]
fn convolutions_of_random_shapes_agree_with_the_plain_form() {
    for seed in 0..150 {
        let mut draws = (0..).map(|at| Stream::new(seed).uniform(at));
        let mut upto = |most: usize| 1 + (draws.next().unwrap() * most as f64) as usize;
        let (size, stride, padding) = (upto(5), upto(3), upto(3) - 1);
        let shape = [upto(11), upto(9), size + stride + upto(9), size + stride + upto(20)];
        let mut layers = vec![conv(upto(18), size, stride, padding)];
        layers.extend([RELU, pool(Pooling::Max, 2, 2)].into_iter().filter(|_| upto(2) == 1));
        Case::new(layers, &shape).assert_forms_agree(&format!("seed {seed}"));
    }
}

#[test]
fn ties_and_corners_send_the_gradient_one_way() {
    let gradient = |layer: Layer, x: Vec<f32>| {
        let case = Case { x, ..Case::new(vec![layer], &[1, 1, 2, 2]) };
        case.assert_forms_agree("a tie");
        case.run(Kernels::Fused).remove(1).iter().map(|&slope| slope != 0.).collect::<Vec<_>>()
    };
    assert_eq!(gradient(pool(Pooling::Max, 2, 2), vec![0., 1., 1., 1.]), [false, true, false, false]);
    assert_eq!(gradient(RELU, vec![0., 1., -1., -0.]), [false, true, false, false]);
    Case { x: vec![0.; 36], ..Case::new(vec![conv(2, 3, 1, 0), pool(Pooling::Max, 2, 2)], &[1, 1, 6, 6]) }
        .assert_forms_agree("a flat image");
    Case { x: vec![-200., -90., 90., 200.], ..Case::new(vec![Layer::Activation(Activation::Sigmoid)], &[1, 4]) }
        .assert_forms_agree("extremes");
}

#[test]
fn threads_do_not_change_a_bit() {
    let layers = || vec![conv(6, 3, 1, 1), pool(Pooling::Max, 2, 2), RELU, Layer::Linear(300), Layer::Linear(7)];
    let run = |threads| {
        parallel::with_threads(Some(threads), || Case::new(layers(), &[70, 2, 12, 12]).run(Kernels::Fused)).unwrap()
    };
    assert_eq!(run(1), run(3));
    Case::new(layers(), &[70, 2, 12, 12]).assert_forms_agree("a batch that is split");
}

#[test]
fn every_functions_gradient_matches_finite_differences() {
    let unary =
        ["-", "abs", "exp", "log", "sqrt", "softmax", "sum", "mean", "max", "min", "tanh"].map(|name| (name, 1));
    let binary = ["+", "-", "*", "/", "max", "min", "dot", "cosine", "concat", "reduce sum", "reduce mean"]
        .map(|name| (name, 2));
    let named = unary.iter().chain(&binary).map(|&(name, arity)| (Function::named(name, arity).unwrap(), arity));
    let others =
        [(Function::Power(2.5f32.to_bits()), 1), (Function::Power(0), 1), (Function::Row(1), 1), (Function::Stack, 2)];
    for ((function, arity), kernels) in
        named.chain(others).flat_map(|own| [(own, Kernels::Fused), (own, Kernels::Plain)])
    {
        let start: Vec<f32> = random(Stream::new(3), &[arity, 2, 3]).iter().map(|x| x.abs() + 0.5).collect();
        let run = |x: &Tensor| {
            loss(&function.apply((0..arity).map(|at| x.get(at).unwrap()).collect(), training(kernels)).unwrap())
        };
        let x = Var::from_slice(&start, (arity, 2, 3), &Device::Cpu).unwrap();
        let gradient = run(&x).backward().unwrap().get(&x).map_or(vec![0.; start.len()], values);
        let loss_after_moving = |at, step| {
            run(&Tensor::from_vec(moved(&start, at, step), x.shape(), &Device::Cpu).unwrap()).to_scalar().unwrap()
        };
        assert_is_gradient(&gradient, loss_after_moving, &format!("{function:?}"));
    }
}

#[test]
fn the_fused_optimisers_agree_with_candles() {
    use candle_nn::{AdamW, Optimizer, ParamsAdamW, SGD};
    let parameters = Parameters::new(Stream::new(4), []);
    let [by_adam, by_sgd] = ["adam", "sgd"].map(|name| parameters.dense(name, name, &[50], Stream::normal).unwrap());
    let [plain_adam, plain_sgd] =
        [&by_adam, &by_sgd].map(|each| Var::from_tensor(&each.tensor(false).unwrap()).unwrap());
    let mut adam =
        AdamW::new(vec![plain_adam.clone()], ParamsAdamW { lr: 0.05, weight_decay: 0.1, ..Default::default() })
            .unwrap();
    let (mut sgd, mut fused) = (SGD::new(vec![plain_sgd.clone()], 0.05).unwrap(), Optimizers::default());
    let objective = |x: &Tensor| loss(&x.sqr().unwrap());
    for _ in 0..10 {
        adam.backward_step(&objective(&plain_adam)).unwrap();
        sgd.backward_step(&objective(&plain_sgd)).unwrap();
        [&by_adam, &by_sgd].iter().for_each(|each| drop(objective(&each.tensor(true).unwrap()).backward().unwrap()));
        fused
            .step(&parameters, |group| {
                Some(if group == "adam" {
                    Method::Adam { rate: 0.05, decay: 0.1 }
                } else {
                    Method::Sgd { rate: 0.05, momentum: 0. }
                })
            })
            .unwrap();
    }
    assert_close(&by_adam.values().numbers, &values(&plain_adam), 1e-5, "adam");
    assert_close(&by_sgd.values().numbers, &values(&plain_sgd), 1e-5, "sgd");
}

#[test]
fn weights_on_a_device_train_as_the_fused_optimisers_train_them() {
    let methods = [
        Method::Adam { rate: 0.05, decay: 0.1 },
        Method::Sgd { rate: 0.05, momentum: 0.9 },
        Method::Adagrad { rate: 0.05 },
        Method::RmsProp { rate: 0.05 },
        Method::Ftrl { rate: 0.05 },
    ];
    for method in methods {
        let trained = |is_resident: bool| {
            let (parameters, mut optimizers) = (Parameters::new(Stream::new(4), []), Optimizers::default());
            let weights = parameters.dense("w", "w", &[5, 10], Stream::normal).unwrap();
            // Each step has two uses, which are on the device, on the host, or one on each.
            for (step, uses) in
                [[true; 2], [true; 2], [true, false], [false; 2], [true; 2], [true; 2]].iter().enumerate()
            {
                for (shard, &is_there) in uses.iter().enumerate() {
                    let x = if is_resident && is_there {
                        weights.on(PLAIN.device().unwrap(), true)
                    } else {
                        weights.tensor(true)
                    };
                    let objective = loss(&x.unwrap().sqr().unwrap().to_device(&Device::Cpu).unwrap());
                    parameter::in_shard(shard, || objective.backward().unwrap());
                }
                clip(&parameters, 4. + step as f64).unwrap();
                optimizers.step(&parameters, |_| Some(method)).unwrap();
                if step == 4 {
                    optimizers =
                        serde_json::from_value(serde_json::to_value(optimizers.fetched().unwrap()).unwrap()).unwrap();
                }
            }
            parameters.kept().remove(0).numbers
        };
        assert_close(&trained(true), &trained(false), 1e-5, &format!("{method:?}"));
    }
}
