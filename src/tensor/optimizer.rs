//! The optimisers' state, and their steps over the rows that have a gradient.

use super::buffer::on_host;
use super::device::sum_of_squares;
use super::kernels::{dot, vectorised};
use super::parameter::Gradient;
use super::update::{Method, apply_plain, update_row};
use super::{Parameter, Parameters, parallel};
use crate::diagnostic::Result;
use candle_core::Tensor;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The numbers of a table's scattered rows in a unit of work.
const STRETCH: usize = 1 << 13;

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    moments: [Vec<f32>; 2],
    /// How often each row has been updated.
    steps: Vec<i32>,
    /// The method that the moments are of.
    method: usize,
    /// The moments on a device, where they are the newer.
    #[serde(skip)]
    resident: Option<[Tensor; 2]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Optimizers(BTreeMap<String, State>);

impl Optimizers {
    /// Whether any step has moved anything.
    pub fn have_moved(&self) -> bool {
        !self.0.is_empty()
    }

    /// A copy that can be written out.
    pub fn fetched(&self) -> Result<Optimizers> {
        let mut copy = self.clone();
        copy.0.values_mut().try_for_each(State::fetch)?;
        Ok(copy)
    }

    /// Moves every parameter that has a gradient, by its group's method, and clears the gradients.
    pub fn step(&mut self, parameters: &Parameters, method_for: impl Fn(&str) -> Option<Method>) -> Result<()> {
        for parameter in parameters.all() {
            if let Some(method) = method_for(&parameter.group).filter(|_| !parameter.gradient().is_empty()) {
                self.0.entry(parameter.name.clone()).or_default().update(&parameter, method)?;
            }
        }
        Ok(())
    }
}

/// Scales all gradients down, if need be, so that together they are at most this long.
pub fn clip(parameters: &Parameters, most: f64) -> Result<()> {
    let (all, mut squares) = (parameters.all(), Vec::new());
    for parameter in &all {
        if let Some(gradient) = parameter.resident_gradient()? {
            squares.push(sum_of_squares(&gradient)?.to_scalar()?);
        }
    }
    let each_row = |visit: &mut dyn FnMut(&mut [f32])| {
        for parameter in &all {
            let (mut gradient, width) = (parameter.gradient(), parameter.width());
            let Gradient { numbers, touched, .. } = gradient.settled();
            touched.iter().for_each(|&row| visit(&mut numbers[row as usize * width..][..width]));
        }
    };
    each_row(&mut |row| {
        squares.push(vectorised(
            #[inline(always)]
            || dot(row, row),
        ))
    });
    // The order of a table's rows depends on which thread met them first.
    squares.sort_by(f32::total_cmp);
    let length = squares.into_iter().map(f64::from).sum::<f64>().sqrt();
    if length > most {
        let factor = (most / length) as f32;
        each_row(&mut |row| row.iter_mut().for_each(|slope| *slope *= factor));
        for parameter in &all {
            for part in &mut parameter.gradient().resident {
                *part = part.affine(factor.into(), 0.)?;
            }
        }
    }
    Ok(())
}

impl State {
    fn fetch(&mut self) -> Result<()> {
        if let Some([first, second]) = self.resident.take() {
            self.moments = [on_host(&first)?, on_host(&second)?];
        }
        Ok(())
    }

    fn update(&mut self, parameter: &Parameter, method: Method) -> Result<()> {
        let (number, start) = match method {
            Method::Adam { .. } => (0, 0.),
            Method::Sgd { .. } => (1, 0.),
            Method::Adagrad { .. } => (2, 0.1),
            Method::Ftrl { .. } => (3, 0.1),
            Method::RmsProp { .. } => (4, 1.),
        };
        if self.method != number {
            *self = State { method: number, ..State::default() };
        }
        match parameter.resident_gradient()? {
            Some(gradient) => self.update_resident(parameter, method, start, &gradient),
            None => self.fetch().map(|()| self.update_rows(parameter, method, start)),
        }
    }

    /// `start` is the first value of the second moment.
    fn update_resident(&mut self, parameter: &Parameter, method: Method, start: f32, gradient: &Tensor) -> Result<()> {
        let (shape, device) = (gradient.shape(), gradient.device());
        let [first, second] = match (self.resident.clone(), &self.moments) {
            (Some(moments), _) => moments,
            (None, [first, _]) if first.is_empty() => {
                [gradient.zeros_like()?, gradient.zeros_like()?.affine(0., start.into())?]
            }
            (None, [first, second]) => {
                [Tensor::from_slice(first, shape, device)?, Tensor::from_slice(second, shape, device)?]
            }
        };
        self.steps = vec![self.steps.first().map_or(1, |done| done.saturating_add(1))];
        let [values, first, second] =
            apply_plain(method, self.steps[0], gradient, [parameter.resident(device)?, first, second])?;
        parameter.set_resident(values);
        parameter.gradient().resident.clear();
        self.resident = Some([first, second]);
        Ok(())
    }

    fn update_rows(&mut self, parameter: &Parameter, method: Method, start: f32) {
        let (gradient, values, width) = (&mut *parameter.gradient(), &mut *parameter.values_mut(), parameter.width());
        let [first, second] = &mut self.moments;
        // After a checkpoint is read, the moments may have more rows than the gradient.
        let len = gradient.numbers.len().max(first.len());
        first.resize(len, 0.);
        second.resize(len, start);
        self.steps.resize(len / width, 0);
        values.is_trained = true;
        let Gradient { numbers, touched, .. } = gradient.settled();
        let (mut rest, mut steps) =
            ([&mut values.numbers, numbers, first, second].map(|own| &mut own[..]), &mut self.steps[..]);
        let mut done = 0;
        // Each stretch of a table ends with the last of its touched rows.
        let stretches = touched.chunks(STRETCH.div_ceil(width)).map(|rows| {
            let start = std::mem::replace(&mut done, rows[rows.len() - 1] as usize + 1);
            let numbers = rest.each_mut().map(|own| own.split_off_mut(..(done - start) * width).unwrap_or_default());
            (rows, start, numbers, steps.split_off_mut(..done - start).unwrap_or_default())
        });
        parallel::for_each(stretches, |(rows, start, mut numbers, steps)| {
            for row in rows.iter().map(|&row| row as usize - start) {
                steps[row] = steps[row].saturating_add(1);
                update_row(method, steps[row], numbers.each_mut().map(|own| &mut own[row * width..][..width]));
            }
        });
        touched.clear();
    }
}
