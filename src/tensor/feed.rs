//! Tensors that a caller lends for one call. A plan names them by a ticket and a row, so it serves any call on any thread.

use super::{Constant, Input, Mode, Source, from_outside, with_values};
use crate::diagnostic::{Result, fault};
use candle_core::Tensor;
use hashbrown::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An array's number from this on is a ticket.
pub(super) const FIRST_TICKET: u32 = 1 << 31;

struct Lent {
    numbers: Vec<f32>,
    /// That of one row.
    shape: Vec<usize>,
    gradient: Option<Mutex<Vec<f32>>>,
}

#[derive(Default)]
pub struct Feed {
    lent: Mutex<HashMap<u32, Arc<Lent>>>,
    tickets: AtomicU32,
}

/// The tensor is taken back when this is dropped.
pub struct Loan(Arc<Feed>, pub u32);

/// What a feed is given for a row of a loan.
pub fn ticket_and_row(ticket: u32, row: u32) -> i64 {
    i64::from(ticket - FIRST_TICKET) << 32 | i64::from(row)
}

impl Feed {
    fn lent(&self) -> MutexGuard<'_, HashMap<u32, Arc<Lent>>> {
        self.lent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first axis is the rows.
    pub fn lend(self: &Arc<Self>, tensor: &Tensor) -> Result<Loan> {
        let gradient = tensor.track_op().then(|| Mutex::new(vec![0.; tensor.elem_count()]));
        let lent =
            Lent { numbers: with_values(tensor, <[f32]>::to_vec)?, shape: tensor.dims()[1..].to_vec(), gradient };
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed) | FIRST_TICKET;
        self.lent().insert(ticket, Arc::new(lent));
        Ok(Loan(self.clone(), ticket))
    }
}

impl Loan {
    pub fn gradient(&self) -> Option<Vec<f32>> {
        Some(std::mem::take(
            &mut self.0.lent().get(&self.1)?.gradient.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner),
        ))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.lent().remove(&self.1);
    }
}

impl Source for Feed {
    fn forward(&self, inputs: Vec<Input>, _: Mode) -> Result<Tensor> {
        let key = |own: &Constant| if let Constant::Integer(key) = *own { key } else { -1 };
        let keys: Vec<i64> =
            if let [Input::Constants(all)] = &inputs[..] { all.iter().map(key).collect() } else { vec![-1] };
        let lent = self.lent().get(&((keys[0] >> 32) as u32 | FIRST_TICKET)).cloned();
        let lent = lent.ok_or_else(|| fault("a tensor has outlived its call", "pass it again"))?;
        let (width, shape) = (lent.shape.iter().product::<usize>(), [&[keys.len()], &lent.shape[..]].concat());
        let start = move |key: &i64| *key as u32 as usize * width;
        let values = keys.iter().flat_map(|key| &lent.numbers[start(key)..][..width]).copied().collect();
        let is_tracked = lent.gradient.is_some();
        let backward = move |slopes: &[f32]| {
            for mut sums in lent.gradient.iter().map(|own| own.lock().unwrap_or_else(PoisonError::into_inner)) {
                keys.iter()
                    .zip(slopes.chunks(width))
                    .for_each(|(key, own)| super::kernels::add_to(&mut sums[start(key)..], own));
            }
            Ok(())
        };
        from_outside(values, &shape, is_tracked.then_some(backward))
    }
}
