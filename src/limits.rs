//! What stops a runaway program.

use crate::diagnostic::{Cause, Fault, Result, fault};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The most that grounding and compiling may spend on one query or one example.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Wall-clock time. The default is ten minutes.
    pub time: Duration,
    /// Working memory, in bytes. The default is 3 GB.
    pub memory: usize,
    /// Nested calls. The default is five million.
    pub depth: usize,
    /// Set this from any thread to stop the work in hand, training included.
    pub cancel: Arc<AtomicBool>,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { time: Duration::from_secs(600), memory: 3_000 << 20, depth: 5_000_000, cancel: Arc::default() }
    }
}

impl Limits {
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) {
            return Err(fault("cancelled", "the work was stopped on request").because(Cause::Stopped));
        }
        Ok(())
    }

    /// Checks the work that began at `start`. `blame` gives what was being done, and a way forward.
    pub(crate) fn check(&self, start: Instant, usage: Usage, blame: impl FnOnce() -> (String, String)) -> Result<()> {
        self.check_cancelled()?;
        let (limit, option) = if usage.depth > self.depth {
            (format!("depth limit of {} nested calls", self.depth), "--max-depth")
        } else if usage.memory > self.memory {
            (format!("memory limit of {} MB", self.memory >> 20), "--max-memory")
        } else if start.elapsed() > self.time {
            (format!("time limit of {} s", self.time.as_secs_f64()), "--max-time")
        } else {
            return Ok(());
        };
        let (activity, advice) = blame();
        Err(stopped(format!("{activity} passed the {limit}"), format!("{advice}; or raise {option}")))
    }
}

fn stopped(message: String, hint: String) -> Fault {
    fault(message, hint).because(Cause::Stopped)
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub memory: usize,
    pub depth: usize,
}

/// Runs one level of a recursion whose depth the user's input decides, growing the stack when it runs low.
#[inline]
pub(crate) fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, level)
}
