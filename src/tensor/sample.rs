//! Points that a layer is fitted to, and the two layers that are nothing else: `standardize` and `nearest`.

use super::kernels::{Dense, vectorised};
use super::stage::Owner;
use super::{parallel, with_values};
use crate::diagnostic::{Result, fault};
use candle_core::{Device, Tensor};
use ndarray::{Array1, Array2, Axis};

pub struct Sample {
    /// One row for each point.
    pub points: Array2<f32>,
    /// For each point, the positions of its concepts.
    pub labels: Vec<Vec<u32>>,
}

impl Sample {
    fn mean(points: &Array2<f32>) -> Array1<f64> {
        points.mapv(f64::from).mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(points.ncols()))
    }

    /// The mean of a concept's points, and each one's difference from it. A concept with none takes all points.
    pub(super) fn cloud(&self, concept: usize) -> (Array1<f64>, Array2<f64>) {
        let members: Vec<usize> =
            (0..self.labels.len()).filter(|&at| self.labels[at].contains(&(concept as u32))).collect();
        let points = if members.is_empty() { self.points.clone() } else { self.points.select(Axis(0), &members) };
        let mean = Sample::mean(&points);
        let differences = points.mapv(f64::from) - &mean;
        (mean, differences)
    }

    pub(super) fn check_width(&self, width: usize) -> Result<()> {
        let message =
            || format!("a layer was fitted to points of {} numbers, but its input has {width}", self.points.ncols());
        (self.points.ncols() == width)
            .then_some(())
            .ok_or_else(|| fault(message(), "give its goal the same kind of points"))
    }
}

/// Subtracts a mean from each column, and scales it.
#[derive(Clone)]
pub struct Standard {
    pub means: Vec<f32>,
    pub factors: Vec<f32>,
}

impl Standard {
    /// A column that never varies is only shifted.
    pub fn of(sample: &Sample, wanted: f64) -> Standard {
        let deviations = sample.points.mapv(f64::from).std_axis(Axis(0), 0.);
        let factor = |&deviation: &f64| if deviation > 1e-12 { (wanted / deviation) as f32 } else { 1. };
        Standard {
            means: Sample::mean(&sample.points).iter().map(|&mean| mean as f32).collect(),
            factors: deviations.iter().map(factor).collect(),
        }
    }

    /// These numbers as part of the model, unless a loaded model has its own.
    pub fn kept(&self, number: usize, owner: Owner) -> Result<Standard> {
        // A group of their own, since they do not make the network trained or untrained.
        let group = format!("{}(standardize)", owner.network);
        let keep = |part: &str, numbers: &[f32]| -> Result<Vec<f32>> {
            let name = owner.name(number, part);
            let parameter =
                owner.parameters.dense(&name, &group, &[numbers.len()], |_, at| numbers[at as usize].into())?;
            Ok(parameter.values().numbers.clone())
        };
        Ok(Standard { means: keep("mean", &self.means)?, factors: keep("factor", &self.factors)? })
    }

    /// The numbers go through the columns again and again, `run` of them for each.
    pub fn apply(&self, numbers: &mut [f32], run: usize) {
        for (numbers, (mean, factor)) in numbers.chunks_mut(run).zip(self.means.iter().zip(&self.factors).cycle()) {
            numbers.iter_mut().for_each(|x| *x = (*x - mean) * factor);
        }
    }

    pub(super) fn undo(&self, row: &mut [f32]) {
        row.iter_mut().zip(&self.means).zip(&self.factors).for_each(|((x, mean), factor)| *x = *x / factor + mean);
    }

    pub(super) fn backward(&self, slopes: &mut [f32], run: usize) {
        for (slopes, factor) in slopes.chunks_mut(run).zip(self.factors.iter().cycle()) {
            slopes.iter_mut().for_each(|slope| *slope *= factor);
        }
    }
}

/// For each concept, the log-odds of its share among the nearest points.
pub struct Nearest {
    count: usize,
    concepts: usize,
    sample: Sample,
    /// The points are centred, so that the digits of their distances are not lost in their length.
    centre: Standard,
    /// A layer that gives each point's squared distance, less the input's squared length.
    layer: [Vec<f32>; 2],
}

impl Nearest {
    /// What stands for infinite log-odds.
    const CERTAIN: f64 = 1e4;
    const ROWS_AT_ONCE: usize = 32;

    pub fn new(count: usize, concepts: usize, sample: Sample) -> Result<Nearest> {
        if count > sample.labels.len() {
            let message = format!("there are {} points, so no {count} are nearest", sample.labels.len());
            return Err(fault(message, "ask for fewer neighbours"));
        }
        let centre = Standard { factors: vec![1.; sample.points.ncols()], ..Standard::of(&sample, 1.) };
        let centred = &sample.points - &Array1::from(centre.means.clone());
        let layer = [
            centred.t().iter().map(|x| -2. * x).collect(),
            centred.outer_iter().map(|point| point.dot(&point)).collect(),
        ];
        Ok(Nearest { count, concepts, sample, centre, layer })
    }

    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, (outputs, inputs)) = (x.dim(0)?, self.sample.points.dim());
        self.sample.check_width(x.elem_count() / rows)?;
        let (mut x, mut odds) = (with_values(x, <[f32]>::to_vec)?, vec![0.; rows * self.concepts]);
        self.centre.apply(&mut x, 1);
        let pieces =
            x.chunks(Nearest::ROWS_AT_ONCE * inputs).zip(odds.chunks_mut(Nearest::ROWS_AT_ONCE * self.concepts));
        parallel::for_each(pieces, |(x, odds)| {
            let mut distances = super::buffer::Buffer::dirty(x.len() / inputs * outputs);
            Dense { inputs, outputs }.forward(x, [&self.layer[0], &self.layer[1]], &mut distances);
            distances
                .chunks(outputs)
                .zip(odds.chunks_mut(self.concepts))
                .for_each(|(distances, odds)| self.vote(distances, odds));
        });
        Ok(Tensor::from_vec(odds, (rows, self.concepts), &Device::Cpu)?)
    }

    /// Of points that are equally near, the first count.
    fn vote(&self, distances: &[f32], odds: &mut [f32]) {
        // Few points are nearer than the bound, which is the last of the nearest so far.
        let (mut nearest, mut bound) = (Vec::with_capacity(3 * self.count + 16), f32::INFINITY);
        let keep_nearest = |nearest: &mut Vec<(f32, usize)>| {
            let last =
                nearest.select_nth_unstable_by(self.count - 1, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).1.0;
            nearest.truncate(self.count);
            last
        };
        vectorised(
            #[inline(always)]
            || {
                for (number, block) in distances.chunks(16).enumerate() {
                    let mut nearer =
                        block.iter().enumerate().fold(0u32, |bits, (at, &each)| bits | u32::from(each < bound) << at);
                    while nearer != 0 {
                        let at = nearer.trailing_zeros() as usize;
                        nearest.push((block[at], 16 * number + at));
                        nearer &= nearer - 1;
                    }
                    if nearest.len() >= 3 * self.count {
                        bound = keep_nearest(&mut nearest);
                    }
                }
            },
        );
        if nearest.len() < self.count {
            return odds.fill(f32::NAN);
        }
        keep_nearest(&mut nearest);
        nearest
            .iter()
            .flat_map(|&(_, point)| &self.sample.labels[point])
            .for_each(|&concept| odds[concept as usize] += 1.);
        for votes in odds {
            let ratio = f64::from(*votes) / (self.count as f64 - f64::from(*votes));
            *votes = ratio.ln().clamp(-Nearest::CERTAIN, Nearest::CERTAIN) as f32;
        }
    }
}
