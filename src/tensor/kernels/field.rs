//! The stages of membership functions, on panels. Their inputs and weights are laid out in groups of `outputs`.

use super::panel::{Column, PANEL, columns, columns_mut, total};
use super::{Gradients, exp, ln, vectorised};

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

/// Runs a statement for each row of a panel, as a loop that vectorises.
macro_rules! rows {
    (|$row:ident| $body:expr) => {
        #[allow(clippy::needless_range_loop)]
        for $row in 0..PANEL {
            $body;
        }
    };
}

/// `1 - exp(-z)`, with its digits kept near zero.
#[inline(always)]
fn shortfall(z: f32) -> f32 {
    if z < 0.1 { z * (1. - z * (0.5 - z * (1. / 6. - z * (1. / 24. - z * (1. / 120.))))) } else { 1. - exp(-z) }
}

/// How far a number is below a range, as a negative one, and how far above it.
#[inline(always)]
fn overshoot(x: f32, low: f32, high: f32) -> (f32, f32) {
    (if x < low { x - low } else { 0. }, if x > high { x - high } else { 0. })
}

fn pairs(inputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..inputs).flat_map(move |first| (first..inputs).map(move |second| (first, second)))
}

impl Field {
    pub fn forward(&self, x: &[f32], weights: [&[f32]; 2], y: &mut [f32]) {
        vectorised(
            #[inline(always)]
            || {
                for (x, y) in columns(x).chunks_exact(self.inputs).zip(columns_mut(y).chunks_exact_mut(self.outputs)) {
                    if self.shape == Shape::Pairs {
                        y[..x.len()].copy_from_slice(x);
                        for (y, (first, second)) in y[x.len()..].iter_mut().zip(pairs(x.len())) {
                            rows!(|row| y[row] = x[first][row] * x[second][row]);
                        }
                        continue;
                    }
                    for (output, y) in y.iter_mut().enumerate() {
                        *y = self.output(x, weights, output);
                    }
                }
            },
        )
    }

    /// The low corner, the high corner and the scale of one input of one box.
    #[inline(always)]
    fn side(&self, [corners, scales]: [&[f32]; 2], input: usize, output: usize) -> (usize, [f32; 3]) {
        let at = input * self.outputs + output;
        (at, [corners[at], corners[scales.len() + at], scales[at]])
    }

    #[inline(always)]
    fn output(&self, x: &[Column], weights: [&[f32]; 2], output: usize) -> Column {
        let (groups, mut y) = ((output..self.inputs).step_by(self.outputs), [0.; PANEL]);
        match self.shape {
            Shape::Pairs => {}
            Shape::Mixture => {
                y = [weights[1][output]; PANEL];
                for at in groups {
                    rows!(|row| y[row] += weights[0][at] * x[at][row]);
                }
            }
            Shape::Squares => {
                for at in groups {
                    rows!(|row| y[row] += 0.5 * x[at][row] * x[at][row]);
                }
            }
            Shape::Boxes => {
                for (input, x) in x.iter().enumerate() {
                    let (_, [low, high, scale]) = self.side(weights, input, output);
                    rows!(|row| {
                        let (below, above) = overshoot(x[row], low, high);
                        y[row] += scale * (below + above) * (below + above)
                    });
                }
                rows!(|row| y[row] = (y[row] + LEAST_SQUARE).sqrt());
            }
            Shape::Closest => {
                y = x[output];
                for at in groups.skip(1) {
                    rows!(|row| y[row] = if x[at][row] < y[row] { x[at][row] } else { y[row] });
                }
                rows!(|row| {
                    let z = if y[row] < LEAST_DISTANCE { LEAST_DISTANCE } else { y[row] };
                    y[row] = -z - ln(shortfall(z))
                });
            }
        }
        y
    }

    pub fn backward(
        &self,
        [x, y, dy]: [&[f32]; 3],
        weights: [&[f32]; 2],
        mut sinks: Option<Gradients>,
        dx: Option<&mut [f32]>,
    ) {
        let Field { inputs, outputs, .. } = *self;
        let mut dx = dx.map(|dx| {
            dx.fill(0.);
            columns_mut(dx).chunks_exact_mut(inputs)
        });
        vectorised(
            #[inline(always)]
            || {
                let results = columns(y).chunks_exact(outputs).zip(columns(dy).chunks_exact(outputs));
                for (x, (y, dy)) in columns(x).chunks_exact(inputs).zip(results) {
                    if let Some(sinks) = &mut sinks {
                        self.weights_backward([x, y, dy], weights, sinks);
                    }
                    if let Some(dx) = dx.as_mut().and_then(Iterator::next) {
                        self.inputs_backward([x, y, dy], weights, dx);
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn weights_backward(
        &self,
        [x, y, dy]: [&[Column]; 3],
        weights: [&[f32]; 2],
        [of_weights, of_bias]: &mut Gradients,
    ) {
        for (output, (y, dy)) in y.iter().zip(dy).enumerate() {
            if self.shape == Shape::Mixture {
                of_bias[output] += total(|row| dy[row]);
                for at in (output..self.inputs).step_by(self.outputs) {
                    of_weights[at] += total(|row| dy[row] * x[at][row]);
                }
                continue;
            }
            let mut slopes = *dy;
            rows!(|row| slopes[row] /= y[row]);
            for (input, x) in x.iter().enumerate() {
                let (at, [low, high, scale]) = self.side(weights, input, output);
                let (mut below, mut above) = ([0.; PANEL], [0.; PANEL]);
                rows!(|row| (below[row], above[row]) = overshoot(x[row], low, high));
                of_weights[at] -= scale * total(|row| slopes[row] * below[row]);
                of_weights[of_bias.len() + at] -= scale * total(|row| slopes[row] * above[row]);
                of_bias[at] += 0.5 * total(|row| slopes[row] * (below[row] + above[row]) * (below[row] + above[row]));
            }
        }
    }

    #[inline(always)]
    fn inputs_backward(&self, [x, y, dy]: [&[Column]; 3], weights: [&[f32]; 2], dx: &mut [Column]) {
        if self.shape == Shape::Pairs {
            dx.copy_from_slice(&dy[..x.len()]);
            for (dy, (first, second)) in dy[x.len()..].iter().zip(pairs(x.len())) {
                rows!(|row| dx[first][row] += dy[row] * x[second][row]);
                rows!(|row| dx[second][row] += dy[row] * x[first][row]);
            }
            return;
        }
        for (output, (y, dy)) in y.iter().zip(dy).enumerate() {
            let groups = (output..self.inputs).step_by(self.outputs);
            match self.shape {
                Shape::Pairs => {}
                Shape::Mixture | Shape::Squares => {
                    for at in groups {
                        let factors = if self.shape == Shape::Mixture { [weights[0][at]; PANEL] } else { x[at] };
                        rows!(|row| dx[at][row] = dy[row] * factors[row]);
                    }
                }
                Shape::Boxes => {
                    for (input, (dx, x)) in dx.iter_mut().zip(x).enumerate() {
                        let (_, [low, high, scale]) = self.side(weights, input, output);
                        rows!(|row| {
                            let (below, above) = overshoot(x[row], low, high);
                            dx[row] += dy[row] / y[row] * scale * (below + above)
                        });
                    }
                }
                Shape::Closest => {
                    // The first of equal fields takes the gradient.
                    let (mut least, mut slopes) = (x[output], *dy);
                    for at in groups.clone().skip(1) {
                        rows!(|row| least[row] = if x[at][row] < least[row] { x[at][row] } else { least[row] });
                    }
                    rows!(|row| slopes[row] *= -1. - exp(y[row]));
                    for at in groups {
                        rows!(|row| {
                            dx[at][row] = if x[at][row] == least[row] { slopes[row] } else { 0. };
                            slopes[row] -= dx[at][row]
                        });
                    }
                }
            }
        }
    }
}
