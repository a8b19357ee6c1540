//! One block or table of learnable numbers, with its gradient.

use super::buffer::{on_host, with_values};
use super::kernels::{Dense, vectorised};
use super::slab::{fill_rows, scatter};
use crate::diagnostic::Result;

use crate::term::Symbol;
use candle_core::{CpuStorage, CustomOp1, DType, Device, Layout, Shape, Tensor, Var};
use hashbrown::HashMap;
use std::cell::Cell;

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub(super) const TEMPERATURE: &str = ".temperature";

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
    /// The same on a device, until the numbers are changed here.
    resident: OnceLock<Tensor>,
    /// Whether an optimiser has moved only that tensor.
    is_behind: bool,
}

impl Values {
    pub(super) fn new(numbers: Vec<f32>, keys: Vec<Symbol>, is_trained: bool) -> Values {
        Values { numbers, rows: keys.iter().copied().zip(0..).collect(), keys, is_trained, ..Values::default() }
    }

    /// A device that has failed gives NaN, which training refuses.
    fn catch_up(&mut self) {
        if let Some(resident) = self.resident.get().filter(|_| std::mem::take(&mut self.is_behind)) {
            self.numbers = on_host(resident).unwrap_or_else(|_| vec![f32::NAN; self.numbers.len()]);
        }
    }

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
    /// More of it, on a device.
    pub resident: Vec<Tensor>,
}

impl Gradient {
    pub fn is_empty(&self) -> bool {
        self.touched.is_empty() && self.resident.is_empty()
    }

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

    fn read(&self) -> RwLockReadGuard<'_, Values> {
        self.values.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Values> {
        self.values.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn values(&self) -> RwLockReadGuard<'_, Values> {
        if let values = self.read()
            && !values.is_behind
        {
            return values;
        }
        self.write().catch_up();
        self.read()
    }

    pub fn values_mut(&self) -> RwLockWriteGuard<'_, Values> {
        let mut values = self.write();
        values.catch_up();
        (values.transposed, values.resident) = Default::default();
        values
    }

    /// A dense parameter's values, on the one device that its program uses.
    pub(super) fn resident(&self, device: &Device) -> Result<Tensor> {
        let values = self.read();
        if let Some(resident) = values.resident.get() {
            return Ok(resident.clone());
        }
        let made = Tensor::from_slice(&values.numbers, &self.shape[..], device)?;
        Ok(values.resident.get_or_init(|| made).clone())
    }

    /// Takes trained values, which are fetched only when `values` is next read.
    pub(super) fn set_resident(&self, trained: Tensor) {
        let values = &mut *self.write();
        (values.transposed, values.resident) = (OnceLock::new(), trained.into());
        (values.is_behind, values.is_trained) = (true, true);
    }

    /// Outside a shard, it takes in those of all the shards.
    pub fn gradient(&self) -> MutexGuard<'_, Gradient> {
        let locked = |shard: usize| self.gradients[shard].lock().unwrap_or_else(PoisonError::into_inner);
        let (mut whole, width) = (locked(SHARD.get().unwrap_or(0)), self.width());
        for mut part in (1..SHARDS).filter(|_| SHARD.get().is_none()).map(locked).filter(|own| !own.is_empty()) {
            let (Gradient { numbers, touched, resident }, needed) = (part.settled(), whole.numbers.len());
            whole.resident.append(resident);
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
