//! Learnable numbers, by name.

use super::Start;
use super::buffer::with_values;
use super::kernels::{Dense, vectorised};
use super::slab::{fill_rows, scatter};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use crate::term::Symbol;
use candle_core::{CpuStorage, CustomOp1, DType, Device, Layout, Shape, Tensor, Var};
use hashbrown::HashMap;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The most numbers that one layer may have.
pub const MAX_WEIGHTS: usize = 1 << 29;

const TEMPERATURE: &str = ".temperature";

/// A dense block of weights is one row. A table has a row for each key, and grows as new keys are met.
#[derive(Clone, Default)]
pub struct Values {
    pub numbers: Vec<f32>,
    pub keys: Vec<Symbol>,
    pub rows: HashMap<Symbol, u32>,
    /// The rows of some keys that are integers, which saves writing them as text.
    pub numbered: HashMap<i64, u32>,
    /// Whether training has moved it, here or before it was saved.
    pub is_trained: bool,
    transposed: OnceLock<Vec<f32>>,
}

impl Values {
    /// A matrix with this many columns, transposed. It is kept until the numbers change.
    pub fn transposed(&self, columns: usize) -> &[f32] {
        self.transposed
            .get_or_init(|| Dense { inputs: self.numbers.len() / columns, outputs: columns }.transposed(&self.numbers))
    }
}

/// Gradients are added here in place, rather than returned through the tape, which would clear and add a whole
/// block for every use and could not be sparse.
#[derive(Default)]
pub struct Gradient {
    pub numbers: Vec<f32>,
    /// The rows that have a gradient, perhaps with repeats.
    pub touched: Vec<u32>,
}

impl Gradient {
    /// With each touched row listed once.
    pub fn settled(&mut self) -> &mut Gradient {
        self.touched.sort_unstable();
        self.touched.dedup();
        self
    }
}

pub struct Parameter {
    pub name: String,
    /// What an optimiser calls it by: its network, or its predicate.
    pub group: String,
    /// The shape of a row.
    pub shape: Vec<usize>,
    /// For weights that are worked out from others, the tensor that their gradient goes to.
    pub origin: Option<Tensor>,
    values: RwLock<Values>,
    /// One for each shard of a batch.
    gradients: [Mutex<Gradient>; SHARDS],
}

pub(super) const SHARDS: usize = 4;

thread_local! {
    static SHARD: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Keeps the gradients that `work` adds apart from those of other shards, so that the sums have one order.
pub(super) fn in_shard<T>(number: usize, work: impl FnOnce() -> T) -> T {
    let (before, result) = (SHARD.replace(Some(number)), work());
    SHARD.set(before);
    result
}

/// What puts an operation on the tape when none of its inputs is.
pub fn anchor(is_tracked: bool) -> candle_core::Result<Tensor> {
    static ANCHOR: LazyLock<Option<Var>> = LazyLock::new(|| Var::zeros((), DType::F32, &Device::Cpu).ok());
    let Some(anchor) = &*ANCHOR else { candle_core::bail!("cannot make a scalar") };
    Ok(if is_tracked { anchor.as_tensor().clone() } else { anchor.as_detached_tensor() })
}

impl Parameter {
    pub fn new(name: &str, group: &str, shape: &[usize], values: Values) -> Parameter {
        let (name, group) = (name.to_string(), group.to_string());
        Parameter {
            name,
            group,
            shape: shape.to_vec(),
            origin: None,
            values: RwLock::new(values),
            gradients: Default::default(),
        }
    }

    /// Weights that last for one pass.
    pub fn derived(group: &str, origin: Tensor) -> Result<Parameter> {
        let values = Values { numbers: with_values(&origin, <[f32]>::to_vec)?, ..Values::default() };
        Ok(Parameter { origin: Some(origin.clone()), ..Parameter::new("", group, origin.dims(), values) })
    }

    pub fn is_temperature(&self) -> bool {
        self.name.ends_with(TEMPERATURE)
    }

    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn values(&self) -> RwLockReadGuard<'_, Values> {
        self.values.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn values_mut(&self) -> RwLockWriteGuard<'_, Values> {
        let mut values = self.values.write().unwrap_or_else(PoisonError::into_inner);
        values.transposed.take();
        values
    }

    /// Outside a shard, it takes in those of all the shards.
    pub fn gradient(&self) -> MutexGuard<'_, Gradient> {
        let locked = |shard: usize| self.gradients[shard].lock().unwrap_or_else(PoisonError::into_inner);
        let (mut whole, width) = (locked(SHARD.get().unwrap_or(0)), self.width());
        for mut part in (1..SHARDS).filter(|_| SHARD.get().is_none()).map(locked).filter(|own| !own.touched.is_empty())
        {
            let (Gradient { numbers, touched }, needed) = (part.settled(), whole.numbers.len());
            whole.numbers.resize(needed.max(numbers.len()), 0.);
            for start in touched.iter().map(|&row| row as usize * width) {
                let pairs = whole.numbers[start..][..width].iter_mut().zip(&mut numbers[start..][..width]);
                vectorised(
                    #[inline(always)]
                    || pairs.for_each(|(sum, own)| *sum += std::mem::take(own)),
                );
            }
            whole.touched.append(touched);
        }
        whole
    }

    /// The gradient, about to be added to in these rows.
    pub fn gradient_of(&self, rows: &[u32]) -> MutexGuard<'_, Gradient> {
        let mut gradient = self.gradient();
        let needed =
            rows.iter().max().map_or(0, |&last| (last as usize + 1) * self.width()).max(gradient.numbers.len());
        gradient.numbers.resize(needed, 0.);
        gradient.touched.extend_from_slice(rows);
        gradient
    }

    pub(super) fn read_rows(&self, rows: &[u32], out: &mut [f32]) {
        let (values, width) = (&self.values().numbers, self.width());
        fill_rows(out, width, |at, out| out.copy_from_slice(&values[rows[at] as usize * width..][..width]));
    }

    /// Adds to the gradient of some rows.
    pub(super) fn add_to_rows(&self, rows: &[u32], slopes: &[f32]) {
        let width = self.width();
        scatter(
            &mut self.gradient_of(rows).numbers,
            width,
            rows.iter().copied().zip(slopes.chunks_exact(width)).map(|(row, own)| (row, own, 1.)),
        );
    }

    /// Some rows as a tensor whose gradient comes back here.
    pub fn rows(self: &Arc<Self>, rows: Vec<u32>, is_tracked: bool) -> Result<Tensor> {
        Ok(anchor(is_tracked)?.apply_op1(Rows { parameter: self.clone(), rows })?)
    }

    /// A dense parameter as a tensor.
    pub fn tensor(self: &Arc<Self>, is_tracked: bool) -> Result<Tensor> {
        self.origin.clone().map_or_else(|| Ok(self.rows(vec![0], is_tracked)?.reshape(&self.shape[..])?), Ok)
    }
}

struct Rows {
    parameter: Arc<Parameter>,
    rows: Vec<u32>,
}

impl CustomOp1 for Rows {
    fn name(&self) -> &'static str {
        "rows"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let mut numbers = vec![0.; self.rows.len() * self.parameter.width()];
        self.parameter.read_rows(&self.rows, &mut numbers);
        Ok((CpuStorage::F32(numbers), [&[self.rows.len()], &self.parameter.shape[..]].concat().into()))
    }

    fn bwd(&self, _: &Tensor, _: &Tensor, dy: &Tensor) -> candle_core::Result<Option<Tensor>> {
        with_values(dy, |dy| self.parameter.add_to_rows(&self.rows, dy)).map(|()| None)
    }
}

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
            let values = Values {
                numbers,
                rows: keys.iter().copied().zip(0..).collect(),
                keys,
                is_trained,
                ..Values::default()
            };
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
            let values = Values {
                is_trained: read.is_some(),
                numbers: read.unwrap_or_else(|| make(count)),
                ..Values::default()
            };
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
