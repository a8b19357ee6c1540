//! A candle module of the caller's, as a layer. Its variables are copies of parameters, which are what trains and is saved.

use super::buffer::on_host;
use super::kernels::add_to;
use super::loss::through;
use super::stage::Owner;
use super::{Mode, with_gradient, with_values};
use crate::diagnostic::Result;
use candle_core::{Device, ModuleT, Tensor, Var};
use std::sync::{Arc, Mutex, PoisonError};

pub struct Module {
    name: String,
    /// One pass at a time sets the variables and reads them.
    inner: Mutex<Box<dyn ModuleT + Send>>,
    /// Each with the numbers that it starts from.
    variables: Vec<(Var, candle_core::Result<Vec<f32>>)>,
}

impl std::fmt::Debug for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

impl Module {
    pub fn new(name: &str, inner: Box<dyn ModuleT + Send>, variables: Vec<Var>) -> Module {
        let started = |own: Var| (own.clone(), on_host(&own));
        Module {
            name: name.to_string(),
            inner: Mutex::new(inner),
            variables: variables.into_iter().map(started).collect(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn forward(self: &Arc<Self>, x: &Tensor, number: usize, owner: Owner, mode: Mode) -> Result<Tensor> {
        let (inner, mut parameters) = (self.inner.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
        for (at, (variable, start)) in self.variables.iter().enumerate() {
            let start = start.as_ref().map_err(|error| candle_core::Error::msg(error.to_string()))?;
            let name = owner.name(number, at);
            parameters.push(
                owner.parameters.dense(&name, owner.network, variable.dims(), |_, at| start[at as usize].into())?,
            );
            variable.set(&parameters[at].tensor(false)?.to_device(variable.device())?)?;
        }
        let (input, learns, module) = (Var::from_tensor(&x.detach())?, mode.trains(owner.network), self.clone());
        let y = inner.forward_t(&input, learns)?.to_device(&Device::Cpu)?;
        if y.dims().first() != x.dims().first() {
            return Err(
                candle_core::Error::msg(format!("{} must give a row for each row of its input", self.name)).into()
            );
        }
        let (values, shape) = (with_values(&y, <[f32]>::to_vec)?, y.dims().to_vec());
        let backward = move |x: &[f32], slopes: &[f32]| {
            let all = with_gradient(&y, slopes.to_vec())?.backward()?;
            let of = |own: &Var| all.get(own).map(on_host).transpose();
            for ((variable, _), parameter) in module.variables.iter().zip(&parameters).filter(|_| learns) {
                of(variable)?.iter().for_each(|own| add_to(&mut parameter.gradient_of(&[0]).numbers, own));
            }
            Ok(of(&input)?.unwrap_or_else(|| vec![0.; x.len()]))
        };
        through(x, values, shape, learns, backward)
    }
}
