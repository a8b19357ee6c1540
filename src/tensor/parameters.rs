//! A model's learnable numbers, by name.

use super::parameter::{TEMPERATURE, Values};
use super::{Parameter, Start};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use crate::term::Symbol;
use candle_core::Tensor;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

/// The most numbers that one layer may have.
pub const MAX_WEIGHTS: usize = 1 << 29;

/// All the weights of a model. Each is made when it is first needed, from the seed and its name alone.
pub struct Parameters {
    by_name: RwLock<BTreeMap<String, Arc<Parameter>>>,
    /// By layer, for those that start from a file.
    starts: RwLock<HashMap<String, Start>>,
    pub random: Stream,
}

/// A parameter as it was at one moment.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Kept {
    pub name: String,
    pub group: String,
    pub shape: Vec<usize>,
    pub numbers: Vec<f32>,
    pub keys: Vec<String>,
    pub is_trained: bool,
}

impl Parameters {
    pub fn new(random: Stream, kept: impl IntoIterator<Item = Kept>) -> Parameters {
        let parameters = Parameters { by_name: RwLock::default(), starts: RwLock::default(), random };
        parameters.restore(kept);
        parameters
    }

    pub fn restore(&self, kept: impl IntoIterator<Item = Kept>) {
        let mut by_name = self.by_name.write().unwrap_or_else(PoisonError::into_inner);
        for Kept { name, group, shape, numbers, keys, is_trained } in kept {
            let keys: Vec<Symbol> = keys.iter().map(|key| Symbol::new(key)).collect();
            let values = Values::new(numbers, keys, is_trained);
            *by_name
                .entry(name.clone())
                .or_insert_with(|| Arc::new(Parameter::new(&name, &group, &shape, Values::default())))
                .values_mut() = values;
        }
    }

    /// In order of their names.
    pub fn all(&self) -> Vec<Arc<Parameter>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    pub(super) fn start_from(&self, layer: String, start: Start) {
        self.starts.write().unwrap_or_else(PoisonError::into_inner).insert(layer, start);
    }

    /// What a model's scores are divided by.
    pub fn temperature(&self, model: &str) -> f32 {
        let by_name = self.by_name.read().unwrap_or_else(PoisonError::into_inner);
        by_name.get(&[model, TEMPERATURE].concat()).and_then(|own| own.values().numbers.first().copied()).unwrap_or(1.)
    }

    pub fn set_temperature(&self, model: &str, temperature: f32) -> Result<()> {
        self.dense(&[model, TEMPERATURE].concat(), model, &[1], |_, _| 1.)?.values_mut().numbers = vec![temperature];
        Ok(())
    }

    pub fn tempered(&self, model: &str, scores: Tensor) -> Result<Tensor> {
        let temperature = self.temperature(model);
        Ok(if temperature == 1. { scores } else { (scores / f64::from(temperature))? })
    }

    pub fn kept(&self) -> Vec<Kept> {
        let kept = |own: &Arc<Parameter>| {
            let (values, (name, group, shape)) =
                (own.values(), (own.name.clone(), own.group.clone(), own.shape.clone()));
            let keys = values.keys.iter().map(ToString::to_string).collect();
            Kept { name, group, shape, numbers: values.numbers.clone(), keys, is_trained: values.is_trained }
        };
        self.all().iter().map(kept).collect()
    }

    /// A block of weights. `start` gives each one's first value from a stream and a position.
    pub fn dense(
        &self,
        name: &str,
        group: &str,
        shape: &[usize],
        start: impl Fn(Stream, u64) -> f64,
    ) -> Result<Arc<Parameter>> {
        let random = self.random.named(name);
        self.find_or_make(name, group, shape, |count| (0..count as u64).map(|at| start(random, at) as f32).collect())
    }

    /// A table whose rows have this shape.
    pub fn table(&self, name: &str, group: &str, shape: &[usize]) -> Result<Arc<Parameter>> {
        self.find_or_make(name, group, shape, |_| Vec::new())
    }

    fn find_or_make(
        &self,
        name: &str,
        group: &str,
        shape: &[usize],
        make: impl FnOnce(usize) -> Vec<f32>,
    ) -> Result<Arc<Parameter>> {
        let count =
            shape.iter().try_fold(1usize, |count, &side| count.checked_mul(side)).filter(|&count| count <= MAX_WEIGHTS);
        let too_large = || {
            fault(
                format!("{name} would have the shape {shape:?}"),
                format!("a layer has at most {MAX_WEIGHTS} weights"),
            )
        };
        let count = count.ok_or_else(too_large)?;
        let mut by_name = self.by_name.write().unwrap_or_else(PoisonError::into_inner);
        if !by_name.contains_key(name) {
            let (starts, (layer, part)) =
                (self.starts.read().unwrap_or_else(PoisonError::into_inner), name.rsplit_once('.').unwrap_or_default());
            let read = starts.get(layer).map(|start| start.numbers(part, shape)).transpose()?;
            let is_trained = read.is_some();
            let values = Values::new(read.unwrap_or_else(|| make(count)), Vec::new(), is_trained);
            by_name.insert(name.to_string(), Arc::new(Parameter::new(name, group, shape, values)));
        }
        let parameter = &by_name[name];
        if parameter.shape != shape {
            return Err(fault(
                format!("{name} has the shape {:?}, but this input needs {shape:?}", parameter.shape),
                "a network's sizes are set by its first input, or by the loaded model; every later input must fit them",
            ));
        }
        Ok(parameter.clone())
    }
}
