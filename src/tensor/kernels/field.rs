//! The stages of membership functions. Their numbers are laid out in groups of `outputs`, so that loops run along
//! the concepts.

use super::{Gradients, add_to, exp, ln, vectorised};

/// Keeps a distance off zero, where its gradient has no direction.
pub const LEAST_SQUARE: f32 = 1e-13;
/// Keeps the log-odds of a degree of 1 finite.
pub const LEAST_DISTANCE: f32 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The inputs, and then the product of each with itself and with each later one.
    Pairs,
    /// The sum of the groups, each times its weights, plus the bias.
    Mixture,
    /// Half the sum of the groups' squares.
    Squares,
    /// The distance to each box. The weights are the low corners and then the high ones, and the bias scales the
    /// squares. Each has a group for each input.
    Boxes,
    /// The log-odds of `exp(-z)`, for the least `z` of the groups.
    Closest,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub shape: Shape,
    pub inputs: usize,
    pub outputs: usize,
}

/// `1 - exp(-z)`, with its digits kept near zero.
#[inline(always)]
fn shortfall(z: f32) -> f32 {
    if z < 0.1 { z * (1. - z * (0.5 - z * (1. / 6. - z * (1. / 24. - z / 120.)))) } else { 1. - exp(-z) }
}

#[inline(always)]
fn overshoot(x: f32, low: f32, high: f32) -> f32 {
    (x - low).min(0.) + (x - high).max(0.)
}

impl Field {
    pub fn forward(&self, x: &[f32], [weights, bias]: [&[f32]; 2], y: &mut [f32]) {
        let Field { shape, inputs, outputs } = *self;
        vectorised(
            #[inline(always)]
            || {
                for (x, y) in x.chunks_exact(inputs).zip(y.chunks_exact_mut(outputs)) {
                    self.forward_row(x, weights, bias, y);
                }
                match shape {
                    Shape::Boxes => y.iter_mut().for_each(|y| *y = y.sqrt()),
                    Shape::Closest => {
                        for y in y {
                            let z = y.max(LEAST_DISTANCE);
                            *y = -z - ln(shortfall(z));
                        }
                    }
                    _ => {}
                }
            },
        )
    }

    #[inline(always)]
    fn forward_row(&self, x: &[f32], weights: &[f32], bias: &[f32], y: &mut [f32]) {
        let n = y.len();
        match self.shape {
            Shape::Pairs => {
                let mut start = x.len();
                y[..start].copy_from_slice(x);
                for (at, &first) in x.iter().enumerate() {
                    y[start..].iter_mut().zip(&x[at..]).for_each(|(y, second)| *y = first * second);
                    start += x.len() - at;
                }
            }
            Shape::Mixture => {
                y.copy_from_slice(bias);
                for (x, weights) in x.chunks_exact(n).zip(weights.chunks_exact(n)) {
                    (0..n).for_each(|at| y[at] += weights[at] * x[at]);
                }
            }
            Shape::Squares => {
                y.fill(0.);
                x.chunks_exact(n).for_each(|x| (0..n).for_each(|at| y[at] += 0.5 * x[at] * x[at]));
            }
            Shape::Boxes => {
                y.fill(LEAST_SQUARE);
                let (lows, highs) = weights.split_at(bias.len());
                for (input, &x) in x.iter().enumerate() {
                    let [low, high, scale] = [lows, highs, bias].map(|all| &all[input * n..][..n]);
                    for at in 0..n {
                        let gap = overshoot(x, low[at], high[at]);
                        y[at] += scale[at] * gap * gap;
                    }
                }
            }
            Shape::Closest => {
                y.copy_from_slice(&x[..n]);
                x[n..].chunks_exact(n).for_each(|x| (0..n).for_each(|at| y[at] = y[at].min(x[at])));
            }
        }
    }

    pub fn backward(
        &self,
        [x, y, dy]: [&[f32]; 3],
        weights: [&[f32]; 2],
        sinks: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let Field { shape, inputs, outputs } = *self;
        let mut unused = weights.map(|each| vec![0.; if sinks.is_some() { 0 } else { each.len() }]);
        let [of_weights, of_bias] = sinks.unwrap_or(unused.each_mut().map(|each| &mut each[..]));
        vectorised(
            #[inline(always)]
            || {
                // First back through what `forward` does last, over all rows at once.
                let mut slopes = crate::tensor::buffer::Buffer::copied(dy);
                let pairs = slopes.iter_mut().zip(y);
                match shape {
                    Shape::Boxes => pairs.for_each(|(slope, distance)| *slope /= distance),
                    Shape::Closest => {
                        for (slope, &odds) in pairs {
                            *slope *= -1. - exp(odds);
                        }
                    }
                    _ => {}
                }
                let mut dx = dx.map(|dx| dx.chunks_exact_mut(inputs));
                for (x, dy) in x.chunks_exact(inputs).zip(slopes.chunks_exact(outputs)) {
                    self.weights_backward(x, dy, weights, [of_weights, of_bias]);
                    if let Some(dx) = dx.as_mut().and_then(Iterator::next) {
                        self.inputs_backward(x, dy, weights, dx);
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn weights_backward(&self, x: &[f32], dy: &[f32], [weights, bias]: [&[f32]; 2], [of_weights, of_bias]: Gradients) {
        let n = dy.len();
        match self.shape {
            Shape::Mixture => {
                add_to(of_bias, dy);
                for (x, sums) in x.chunks_exact(n).zip(of_weights.chunks_exact_mut(n)) {
                    (0..n).for_each(|at| sums[at] += dy[at] * x[at]);
                }
            }
            Shape::Boxes => {
                let ((lows, highs), (of_lows, of_highs)) =
                    (weights.split_at(bias.len()), of_weights.split_at_mut(bias.len()));
                for (input, &x) in x.iter().enumerate() {
                    let [low, high, scale] = [lows, highs, bias].map(|all| &all[input * n..][..n]);
                    let (of_low, of_high) = (&mut of_lows[input * n..][..n], &mut of_highs[input * n..][..n]);
                    let of_scale = &mut of_bias[input * n..][..n];
                    for at in 0..n {
                        let (below, above) = ((x - low[at]).min(0.), (x - high[at]).max(0.));
                        of_low[at] -= dy[at] * scale[at] * below;
                        of_high[at] -= dy[at] * scale[at] * above;
                        of_scale[at] += 0.5 * dy[at] * (below + above) * (below + above);
                    }
                }
            }
            Shape::Pairs | Shape::Squares | Shape::Closest => {}
        }
    }

    #[inline(always)]
    fn inputs_backward(&self, x: &[f32], dy: &[f32], [weights, bias]: [&[f32]; 2], dx: &mut [f32]) {
        let n = dy.len();
        match self.shape {
            Shape::Pairs => {
                dx.copy_from_slice(&dy[..x.len()]);
                let pairs = (0..x.len()).flat_map(|first| (first..x.len()).map(move |second| (first, second)));
                for ((first, second), slope) in pairs.zip(&dy[x.len()..]) {
                    dx[first] += slope * x[second];
                    dx[second] += slope * x[first];
                }
            }
            Shape::Mixture | Shape::Squares => {
                let factors = if self.shape == Shape::Mixture { weights } else { x };
                for (dx, factors) in dx.chunks_exact_mut(n).zip(factors.chunks_exact(n)) {
                    (0..n).for_each(|at| dx[at] = dy[at] * factors[at]);
                }
            }
            Shape::Boxes => {
                let (lows, highs) = weights.split_at(bias.len());
                for (input, (dx, &x)) in dx.iter_mut().zip(x).enumerate() {
                    let [low, high, scale] = [lows, highs, bias].map(|all| &all[input * n..][..n]);
                    *dx = (0..n).map(|at| dy[at] * scale[at] * overshoot(x, low[at], high[at])).sum();
                }
            }
            Shape::Closest if x.len() == n => dx.copy_from_slice(dy),
            Shape::Closest => {
                dx.fill(0.);
                for (at, &slope) in dy.iter().enumerate() {
                    let least = (at..x.len())
                        .step_by(n)
                        .fold(at, |least, other| if x[other] < x[least] { other } else { least });
                    dx[least] = slope;
                }
            }
        }
    }
}
