//! The membership functions of conceptual spaces. Each gives the log-odds of a point's degree in every concept.
//!
//! A few small operations on the tape turn a function's parameters into the weights of ordinary stages, and those run
//! on the batch. The parameters' first axes are the field and the concept.

use super::chain::Chain;
use super::kernels::{Dense, Field, Shape};
use super::stage::{Kind, Owner, Stage};
use super::whitening::whitening;
use super::{Activation, Parameter, Sample};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use crate::term::Symbol;
use candle_core::{D, Device, Tensor};
use std::cell::OnceCell;
use std::sync::Arc;

/// The most coordinates that the functions with a matrix for each field take.
const WIDEST_QUADRIC: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Original,
    Linear,
    Quadratic,
    Rbf,
    Prototype,
    Cuboid,
}

impl Family {
    pub const NAMES: [(&str, Family); 6] = [
        ("original", Family::Original),
        ("linear", Family::Linear),
        ("quadratic", Family::Quadratic),
        ("rbf", Family::Rbf),
        ("prototype", Family::Prototype),
        ("cuboid", Family::Cuboid),
    ];
}

pub struct Membership {
    pub family: Family,
    pub concepts: Vec<Symbol>,
    pub fields: usize,
    /// What the weights of a concept's fields add up to at first.
    pub scale: f64,
    /// What is added to the diagonal of an `rbf` covariance.
    pub epsilon: f64,
    /// The points that centres start among.
    pub start: Option<Sample>,
}

/// The box where a concept's degree is 1. A prototype's corners are the same.
pub struct Outline {
    pub concept: Symbol,
    pub corners: [Vec<f32>; 2],
}

/// A membership function in its network, for points of a known width.
pub(super) struct Placed<'a> {
    pub function: &'a Membership,
    pub number: usize,
    pub owner: Owner<'a>,
    pub width: usize,
    pub learns: bool,
}

type Step = (Kind, Option<[Tensor; 2]>, usize);

/// Its gradient at zero is zero.
fn magnitude(x: &Tensor) -> Result<Tensor> {
    Ok((x * x.detach().sign()?)?)
}

/// `[fields, concepts, n]` as `[n, fields * concepts]`.
fn by_output(x: &Tensor) -> Result<Tensor> {
    Ok(x.flatten_to(1)?.t()?.contiguous()?)
}

impl Placed<'_> {
    fn outputs(&self) -> usize {
        self.function.fields * self.function.concepts.len()
    }

    fn parameter(
        &self,
        part: &str,
        fields: usize,
        rest: &[usize],
        start: impl Fn(Stream, u64) -> f64,
    ) -> Result<Tensor> {
        let (name, shape) = (self.owner.name(self.number, part), [fields, self.function.concepts.len()]);
        self.owner.parameters.dense(&name, self.owner.network, &[&shape, rest].concat(), start)?.tensor(self.learns)
    }

    fn normal(&self, part: &str, rest: &[usize], deviation: f64) -> Result<Tensor> {
        self.parameter(part, self.function.fields, rest, |random, at| deviation * random.normal(at))
    }

    /// The mean of each concept's points, or else for each field a draw from the Gaussian that fits them.
    fn centres(&self, is_drawn: bool) -> Result<Tensor> {
        let (concepts, fields) = (self.function.concepts.len(), if is_drawn { self.function.fields } else { 1 });
        let Some(sample) = &self.function.start else {
            return self.parameter("centre", fields, &[self.width], |random, at| random.normal(at));
        };
        sample.check_width(self.width)?;
        let draw = |random: Stream| -> Vec<f64> {
            let one = |at: usize| {
                let (mean, differences) = sample.cloud(at % concepts);
                let (random, count) = (random.numbered(at as u64), differences.nrows());
                let shares =
                    ndarray::Array1::from_shape_fn(count, |point| random.normal(point as u64) / (count as f64).sqrt());
                if is_drawn { mean + shares.dot(&differences) } else { mean }
            };
            (0..fields * concepts).flat_map(one).collect()
        };
        let drawn = OnceCell::new();
        self.parameter("centre", fields, &[self.width], |random, at| drawn.get_or_init(|| draw(random))[at as usize])
    }

    /// The upper triangle, row by row, of a matrix over `(1, x)`: the constant, the linear terms, and the pairs.
    fn triangle(&self) -> Result<Tensor> {
        self.normal("triangle", &[(self.width + 1) * (self.width + 2) / 2], 0.5)
    }

    fn matrix(&self) -> Result<Tensor> {
        self.normal("matrix", &[self.width, self.width], 0.5)
    }

    fn affine(&self) -> Result<[Tensor; 2]> {
        let deviation = if self.function.family == Family::Linear { 1. } else { 0.5 };
        Ok([self.normal("weight", &[self.width], deviation)?, self.normal("bias", &[], deviation)?])
    }

    fn sensitivity(&self) -> Result<Tensor> {
        self.parameter("sensitivity", 1, &[1], |_, _| 10.)
    }

    /// How far each box reaches below and above its concept's centre.
    fn extents(&self) -> Result<[Tensor; 2]> {
        Ok([
            magnitude(&self.normal("below", &[self.width], 0.15)?)?,
            magnitude(&self.normal("above", &[self.width], 0.15)?)?,
        ])
    }

    fn corners(&self) -> Result<[Tensor; 2]> {
        if self.function.family != Family::Cuboid {
            return self.centres(true).map(|centres| [centres.clone(), centres]);
        }
        let (centres, [below, above]) = (self.centres(false)?, self.extents()?);
        Ok([centres.broadcast_sub(&below)?, centres.broadcast_add(&above)?])
    }

    fn field(&self, shape: Shape, inputs: usize, outputs: usize, weights: Option<[Tensor; 2]>) -> Step {
        (Kind::Field(Field { shape, inputs, outputs }), weights, outputs)
    }

    /// The weights and the bias of what goes into `tanh`, over the inputs and, unless it is linear, their pairs.
    fn polynomial(&self) -> Result<[Tensor; 2]> {
        let (width, family) = (self.width, self.function.family);
        if family == Family::Original {
            let triangle = self.triangle()?;
            return Ok([triangle.narrow(2, 1, triangle.dim(2)? - 1)?, triangle.narrow(2, 0, 1)?]);
        }
        let [linear, bias] = self.affine()?;
        if family == Family::Linear {
            return Ok([linear, bias]);
        }
        let (matrix, pairs) =
            (self.matrix()?, || (0..width).flat_map(|row| (row..width).map(move |column| (row, column))));
        let places = Tensor::from_iter(pairs().map(|(row, column)| (row * width + column) as u32), &Device::Cpu)?;
        let factors =
            Tensor::from_iter(pairs().map(|(row, column)| if row == column { -1f32 } else { -2. }), &Device::Cpu)?;
        let square = matrix.t()?.matmul(&matrix)?.flatten_from(2)?.index_select(&places, 2)?.broadcast_mul(&factors)?;
        Ok([Tensor::cat(&[linear, square], 2)?, bias])
    }

    fn steps(&self) -> Result<Vec<Step>> {
        let (Membership { family, fields, scale, epsilon, .. }, width) = (self.function, self.width);
        let (outputs, concepts) = (self.outputs(), self.function.concepts.len());
        if width > WIDEST_QUADRIC && matches!(family, Family::Original | Family::Quadratic | Family::Rbf) {
            let hint = format!("it takes at most {WIDEST_QUADRIC}; put a `linear` layer first, or use `prototype`");
            return Err(fault(format!("this membership function gets points of {width} numbers"), hint));
        }
        let closest = self.field(Shape::Closest, outputs, concepts, None);
        let dense = |inputs, outputs, weights| (Kind::Dense(Dense { inputs, outputs }), Some(weights), outputs);
        Ok(match family {
            Family::Original | Family::Linear | Family::Quadratic => {
                let ([weights, bias], share) = (self.polynomial()?, scale / *fields as f64);
                let mixture = [
                    self.parameter("mixture", *fields, &[], |_, _| share)?.flatten_all()?,
                    Tensor::zeros(concepts, bias.dtype(), &Device::Cpu)?,
                ];
                let features = weights.dim(2)?;
                let pairs = (features > width).then(|| self.field(Shape::Pairs, width, features, None));
                let rest = [
                    dense(features, outputs, [by_output(&weights)?, bias.flatten_all()?]),
                    (Kind::Activation(Activation::Tanh), None, outputs),
                    self.field(Shape::Mixture, outputs, concepts, Some(mixture)),
                ];
                pairs.into_iter().chain(rest).collect()
            }
            Family::Rbf => {
                let matrix = self.matrix()?.flatten_to(1)?;
                let floor = (Tensor::eye(width, matrix.dtype(), &Device::Cpu)? * *epsilon)?;
                let whitening = whitening(&matrix.matmul(&matrix.t()?)?.broadcast_add(&floor)?)?;
                let bias = whitening.matmul(&self.centres(true)?.reshape((outputs, width, 1))?)?.neg()?;
                let weights = [whitening.permute((2, 1, 0))?.flatten_from(1)?, bias.squeeze(2)?.t()?.flatten_all()?];
                vec![
                    dense(width, width * outputs, weights),
                    self.field(Shape::Squares, width * outputs, outputs, None),
                    closest,
                ]
            }
            Family::Prototype | Family::Cuboid => {
                let start = |random: Stream, at| if *family == Family::Cuboid { 1. } else { 0.5 * random.normal(at) };
                let salience = magnitude(&self.parameter("salience", 1, &[width], start)?)?;
                let scales =
                    salience.broadcast_mul(&(self.sensitivity()?.sqr()? / salience.sum_keepdim(D::Minus1)?)?)?;
                let (scales, [low, high]) = (scales.broadcast_as((*fields, concepts, width))?, self.corners()?);
                let weights = [Tensor::cat(&[by_output(&low)?, by_output(&high)?], 0)?, by_output(&scales)?];
                vec![self.field(Shape::Boxes, width, outputs, Some(weights)), closest]
            }
        })
    }

    pub fn chain(&self) -> Result<Arc<Chain>> {
        let (mut stages, mut input) = (Vec::new(), self.width);
        for (kind, weights, output) in self.steps()? {
            let derived = |origin| Parameter::derived(self.owner.network, origin).map(Arc::new);
            let parameters =
                weights.map(|[weights, bias]| Ok::<_, crate::diagnostic::Fault>([derived(weights)?, derived(bias)?]));
            stages.push(Stage { kind, parameters: parameters.transpose()?, input: vec![input], output: vec![output] });
            input = output;
        }
        Ok(Arc::new(Chain { stages, input: vec![self.width], output: vec![input] }))
    }

    /// The numbers whose squares the weight penalty sums.
    pub fn penalised(&self) -> Result<Vec<Tensor>> {
        Ok(match self.function.family {
            Family::Original => vec![self.triangle()?],
            Family::Linear => self.affine()?.into(),
            Family::Quadratic => self.affine()?.into_iter().chain([self.matrix()?]).collect(),
            Family::Rbf => vec![self.matrix()?],
            Family::Prototype => vec![self.sensitivity()?],
            Family::Cuboid => vec![self.extents().and_then(|[below, above]| Ok((below + above)?))?],
        })
    }

    pub fn outlines(&self) -> Result<Vec<Outline>> {
        if matches!(self.function.family, Family::Original | Family::Linear | Family::Quadratic) {
            return Ok(Vec::new());
        }
        let [low, high] = self.corners()?.map(|corners| corners.flatten_to(1)?.to_vec2::<f32>());
        let corners = low?.into_iter().zip(high?).zip(self.function.concepts.iter().cycle());
        Ok(corners.map(|((low, high), &concept)| Outline { concept, corners: [low, high] }).collect())
    }
}
