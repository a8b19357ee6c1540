//! Checkpoints. Each `train` block has a file of its own, and a resumed run goes through all its actions again, so any
//! file that is missing or behind only costs time.

use super::{History, Model};
use crate::diagnostic::{Cause, Result, fault};
use crate::files::write_file;
use crate::tensor::{Kept, Optimizers};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Where a run keeps its progress, and how often. A run that finds progress there goes on from it.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    folder: PathBuf,
    interval: Duration,
    /// Whether a block is between its first step and its last, and whether it should stop.
    flags: Arc<[AtomicBool; 2]>,
}

impl Checkpoints {
    /// The folder's files are named `N.checkpoint`.
    pub fn new(folder: PathBuf, interval: Duration) -> Checkpoints {
        Checkpoints { folder, interval, flags: Arc::default() }
    }

    /// Has training write a checkpoint after its step and then fail. Gives whether any is under way.
    pub fn interrupt(&self) -> bool {
        self.flags[1].store(true, Ordering::SeqCst);
        self.flags[0].load(Ordering::SeqCst)
    }
}

/// The checkpoints of one run.
pub struct Journal {
    checkpoints: Checkpoints,
    /// Everything that the run's results depend on: what a difference is called, and a fingerprint.
    causes: Vec<(&'static str, String)>,
    blocks: AtomicUsize,
}

/// All that has been learnt.
#[derive(Clone, Serialize, Deserialize)]
pub struct Weights(pub Vec<Kept>, pub Vec<Model>);

/// How far a block has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// The steps of the next epoch that are done, with their examples, their summed loss and their satisfaction.
    pub step: usize,
    pub sums: (usize, f64, Option<f64>),
    /// One for each epoch that is done.
    pub losses: Vec<f64>,
    pub satisfactions: Vec<f64>,
    pub validation_losses: Vec<f64>,
    pub kept_epoch: usize,
    pub best: Option<Weights>,
    pub is_over: bool,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub position: Position,
    pub weights: Weights,
    pub optimizers: Optimizers,
    pub steps: usize,
    pub skipped: [usize; 2],
    pub trees: (Vec<usize>, bool),
    pub history: (History, usize, [f64; 2]),
}

/// One block's file.
pub struct Page<'a> {
    journal: &'a Journal,
    path: PathBuf,
    written: Instant,
}

impl Journal {
    pub fn new(checkpoints: Checkpoints, causes: Vec<(&'static str, String)>) -> Journal {
        Journal { checkpoints, causes, blocks: AtomicUsize::new(0) }
    }

    pub fn next_page(&self) -> Page<'_> {
        let path =
            self.checkpoints.folder.join(format!("{}.checkpoint", self.blocks.fetch_add(1, Ordering::Relaxed) + 1));
        self.checkpoints.flags[0].store(true, Ordering::SeqCst);
        Page { journal: self, path, written: Instant::now() }
    }
}

impl Page<'_> {
    pub fn read(&self) -> Result<Option<State>> {
        let refused = |why: &str| {
            fault(
                format!("{} {why}", self.path.display()),
                "resume as the run was started, or start afresh with --overwrite",
            )
        };
        let bytes = match std::fs::read(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| refused(&format!("cannot be read: {error}")))?,
        };
        let whole = bytes.split_last_chunk().filter(|(body, sum)| crate::files::checksum(body).to_le_bytes() == **sum);
        let mut body = whole.ok_or_else(|| refused("is damaged"))?.0;
        let theirs: Vec<(String, String)> = ciborium::from_reader(&mut body).unwrap_or_default();
        if let Some((what, _)) =
            self.journal.causes.iter().find(|own| !theirs.iter().any(|other| other.0 == own.0 && other.1 == own.1))
        {
            return Err(refused(&format!("is of {what}")));
        }
        ciborium::from_reader(body).map(Some).map_err(|_| refused("is damaged"))
    }

    fn is_interrupted(&self) -> bool {
        self.journal.checkpoints.flags[1].load(Ordering::SeqCst)
    }

    /// At its end, a block is worth keeping if it took a second.
    pub fn is_due(&self, is_over: bool) -> bool {
        let interval = self.journal.checkpoints.interval;
        self.is_interrupted()
            || self.written.elapsed() >= if is_over { interval.min(Duration::from_secs(1)) } else { interval }
    }

    pub fn write(&mut self, state: &State) -> Result<()> {
        let mut bytes = Vec::new();
        let encoded = ciborium::into_writer(&self.journal.causes, &mut bytes)
            .and_then(|()| ciborium::into_writer(state, &mut bytes));
        encoded.map_err(|error| {
            fault(format!("cannot encode a checkpoint: {error}"), "this is a fault in lgc; please report it")
        })?;
        bytes.extend(crate::files::checksum(&bytes).to_le_bytes());
        write_file(&self.path, &bytes, true)?;
        self.written = Instant::now();
        if self.is_interrupted() {
            return Err(fault("training was interrupted, and its progress is saved", "go on with --resume")
                .because(Cause::Stopped));
        }
        Ok(())
    }
}

impl Drop for Page<'_> {
    fn drop(&mut self) {
        self.journal.checkpoints.flags[0].store(false, Ordering::SeqCst);
    }
}
