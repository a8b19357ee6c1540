//! Sharing work between threads. Work is always cut by its size, so the number of threads never changes a result.

use crate::diagnostic::{Result, fault};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Runs `work` with this many threads at its disposal, or one for each core.
pub fn with_threads<T: Send>(threads: Option<usize>, work: impl FnOnce() -> T + Send) -> Result<T> {
    let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).stack_size(8 << 20).build();
    Ok(pool
        .map_err(|error| fault(format!("cannot start {threads} threads: {error}"), "lower --threads"))?
        .install(work))
}

thread_local! {
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads would share some work that started here.
pub fn threads() -> usize {
    rayon::current_thread_index().filter(|_| !IS_SHARING.get()).map_or(1, |_| rayon::current_num_threads())
}

/// Runs `task` on every item. Outside `with_threads`, and inside another such task, that is a plain loop.
pub fn for_each<T: Send>(items: impl ExactSizeIterator<Item = T> + Send, task: impl Fn(T) + Sync) {
    let threads = if items.len() < 2 { 1 } else { threads().min(items.len()) };
    if threads < 2 {
        return items.for_each(task);
    }
    let items = Mutex::new(items);
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        let before = IS_SHARING.replace(true);
        std::iter::from_fn(next).for_each(&task);
        IS_SHARING.set(before);
    };
    keep_a_helper_awake();
    // The caller works too, so a helper that the system has put aside holds up only the item it took.
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}

/// The result of `task` for every item, in order.
pub fn map<T: Send, R: Send>(items: impl ExactSizeIterator<Item = T> + Send, task: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = (0..items.len()).map(|_| None).collect();
    for_each(items.zip(&mut results), |(item, result)| *result = Some(task(item)));
    results.into_iter().flatten().collect()
}

/// A training step has several short parallel parts, and waking a sleeping thread for each costs as much as it saves.
/// So one helper polls for work between them, giving way to any other process, and stops when none comes.
fn keep_a_helper_awake() {
    const PATIENCE: Duration = Duration::from_micros(400);
    static IS_AWAKE: AtomicBool = AtomicBool::new(false);
    if IS_AWAKE.swap(true, Ordering::Relaxed) {
        return;
    }
    let caller = rayon::current_thread_index();
    rayon::spawn(move || {
        let mut last_work = Instant::now();
        while rayon::current_thread_index() != caller && last_work.elapsed() < PATIENCE {
            match rayon::yield_now() {
                Some(rayon::Yield::Executed) => last_work = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
        IS_AWAKE.store(false, Ordering::Relaxed);
    });
}
