//! Working memory for kernels, and access to a tensor's numbers without copying them.

use super::parallel;
use candle_core::{CpuStorage, Layout, Storage, Tensor, bail};
use std::cell::RefCell;
use std::collections::VecDeque;

/// Each thread keeps at most this many numbers for reuse.
const KEPT: usize = 16 << 20;
/// The numbers in a cache line.
const LINE: usize = 16;
/// The numbers that a thread clears at a time.
const SHARE: usize = 1 << 18;

thread_local! {
    /// With the sum of their lengths.
    static SPARE: RefCell<(VecDeque<Vec<f32>>, usize)> = const { RefCell::new((VecDeque::new(), 0)) };
}

/// Numbers that start on a cache line, in memory that is reused: the system's allocator would map and clear large
/// blocks afresh at every step.
#[derive(Default)]
pub struct Buffer {
    memory: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// Holds whatever its last user left.
    pub fn dirty(len: usize) -> Buffer {
        let reused = SPARE.with_borrow_mut(|(spare, total)| {
            let fitting = spare.iter().rposition(|memory| (len + LINE..=2 * len + LINE).contains(&memory.len()));
            fitting.and_then(|at| spare.remove(at)).inspect(|memory| *total -= memory.len())
        });
        let memory = reused.unwrap_or_else(|| vec![0.; len + LINE]);
        Buffer { start: memory.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE), memory, len }
    }

    pub fn zeroed(len: usize) -> Buffer {
        let mut buffer = Buffer::dirty(len);
        parallel::for_each(buffer.chunks_mut(SHARE), |own| own.fill(0.));
        buffer
    }

    pub fn copied(values: &[f32]) -> Buffer {
        let mut buffer = Buffer::dirty(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl From<Vec<f32>> for Buffer {
    fn from(memory: Vec<f32>) -> Buffer {
        Buffer { start: 0, len: memory.len(), memory }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let is_kept = self.len > 0 && self.memory.len() > self.len;
        let keep = |spare: &RefCell<(VecDeque<Vec<f32>>, usize)>| {
            let (spare, total) = &mut *spare.borrow_mut();
            *total += self.memory.len();
            spare.push_back(std::mem::take(&mut self.memory));
            while spare.len() > 512 || *total > KEPT {
                *total -= spare.pop_front().map_or(0, |oldest| oldest.len());
            }
        };
        if is_kept {
            // While the thread ends, the memory is simply freed.
            _ = SPARE.try_with(keep);
        }
    }
}

impl std::ops::Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.memory[self.start..][..self.len]
    }
}

impl std::ops::DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.memory[self.start..][..self.len]
    }
}

pub fn contiguous_values<'a>(storage: &'a CpuStorage, layout: &Layout) -> candle_core::Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("expected a contiguous tensor") };
    Ok(&storage.as_slice::<f32>()?[start..end])
}

pub fn with_values<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> T) -> candle_core::Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("expected a tensor on the CPU") };
    contiguous_values(storage, layout).map(read)
}

/// A copy of a tensor's numbers, from any device.
pub fn on_host(tensor: &Tensor) -> candle_core::Result<Vec<f32>> {
    tensor.flatten_all()?.to_vec1()
}
