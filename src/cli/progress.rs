//! Shows a run as it goes: a bar on a terminal, and a line for each finished action.

use indicatif::{ProgressBar, ProgressStyle};
use lgc::report::{describe_evaluation, describe_training};
use lgc::{Event, Progress};
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(50);

pub struct Display {
    bar: Option<(ProgressBar, Instant)>,
    is_terminal: bool,
    /// Whether finished actions go to standard output, which `--json` keeps for itself.
    prints_results: bool,
}

impl Display {
    pub fn new(prints_results: bool) -> Display {
        Display { bar: None, is_terminal: std::io::stderr().is_terminal(), prints_results }
    }

    pub fn observe(&mut self, event: Event) {
        let text = match event {
            Event::Step(progress) => return self.step(progress),
            Event::Trained(training) => describe_training(training),
            Event::Evaluated(evaluation) => describe_evaluation(evaluation),
            _ => return,
        };
        self.clear();
        // A closed pipe must not stop a run that is about to save its model.
        _ = if self.prints_results {
            writeln!(std::io::stdout(), "{text}")
        } else {
            writeln!(std::io::stderr(), "{text}")
        };
    }

    fn step(&mut self, Progress { epoch, epochs, step, steps, loss, .. }: Progress) {
        if !self.is_terminal || self.bar.as_ref().is_some_and(|(_, drawn)| drawn.elapsed() < REDRAW) {
            return;
        }
        let (bar, drawn) = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            (ProgressBar::new((epochs as u64).saturating_mul(steps as u64)).with_style(style), Instant::now())
        });
        bar.set_message(format!("epoch {epoch}/{epochs}, loss {loss:.4}"));
        bar.set_position(((epoch - 1) * steps + step) as u64);
        *drawn = Instant::now();
    }

    fn clear(&mut self) {
        if let Some((bar, _)) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.clear();
    }
}
