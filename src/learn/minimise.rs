//! BFGS within a box, for a smooth function of a few numbers.

use crate::diagnostic::{Result, fault};
use ndarray::{Array1, Array2, Axis};

/// It has converged once no number would move further than this, or no slope is steeper than this.
const STEP: f64 = 1e-5;
const SLOPE: f64 = 1e-7;
const MOST_STEPS: usize = 1000;

/// The place of a minimum with no number beyond `bound` either way, and the value at the start and there.
pub fn minimise(
    mut x: Array1<f64>,
    bound: f64,
    function: impl Fn(&Array1<f64>) -> Result<(f64, Array1<f64>)>,
) -> Result<(Array1<f64>, [f64; 2])> {
    let largest = |all: &Array1<f64>| all.fold(0f64, |most, own| most.max(own.abs()));
    let (mut value, mut slopes) = function(&x)?;
    let (first, mut inverse) = (value, None::<Array2<f64>>);
    for _ in 0..MOST_STEPS {
        let is_free: Array1<f64> =
            x.iter().zip(&slopes).map(|(x, slope)| f64::from(x.abs() < bound || x * slope > 0.)).collect();
        let free = &slopes * &is_free;
        if largest(&free) < SLOPE {
            return Ok((x, [first, value]));
        }
        let mut step = inverse.as_ref().map_or(&free * (-0.5 / largest(&free)), |own| -own.dot(&free) * &is_free);
        step /= largest(&step).max(1.);
        let found = loop {
            let next = (&x + &step).clamp(-bound, bound);
            let moved = &next - &x;
            if largest(&moved) < STEP {
                break None;
            }
            let (own, own_slopes) = function(&next)?;
            // The scores have 32 bits, so close to the minimum the slopes are surer than the values.
            if own < value || own < value * (1. + 1e-6) && own_slopes.dot(&moved).abs() < -slopes.dot(&moved) {
                break Some((next, moved, own, own_slopes));
            }
            // The secant of the slopes along the step.
            let share = slopes.dot(&moved) / (&slopes - &own_slopes).dot(&moved);
            step = moved * if share.is_finite() { share.clamp(0.01, 0.5) } else { 0.5 };
        };
        let Some((next, moved, own, own_slopes)) = found else { return Ok((x, [first, value])) };
        let change = (&own_slopes - &slopes) * &is_free;
        let (curvature, outer) =
            (moved.dot(&change), |a: &Array1<f64>, b: &Array1<f64>| &a.view().insert_axis(Axis(1)) * b);
        inverse = (curvature > 0.).then(|| {
            let old = inverse.unwrap_or_else(|| Array2::eye(x.len()) * (curvature / change.dot(&change)));
            let pulled = old.dot(&change);
            old + outer(&moved, &moved) * ((curvature + change.dot(&pulled)) / curvature.powi(2))
                - (outer(&pulled, &moved) + outer(&moved, &pulled)) / curvature
        });
        (x, value, slopes) = (next, own, own_slopes);
    }
    Err(fault(format!("the fit has not converged in {MOST_STEPS} steps"), "calibrate fewer networks at a time"))
}
