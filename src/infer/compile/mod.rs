//! Compiles a formula to a circuit. No one method suits all programs, so several race, and the first to finish wins.
//!
//! The race is run on counted work rather than time, so the winner is the same on every machine.

mod diagram;
mod manager;
mod sweep;
#[cfg(test)]
mod tests;

use super::circuit::Circuit;
use super::formula::Formula;
use crate::diagnostic::Result;
use crate::limits::{Limits, Usage};
use diagram::BottomUp;
use hashbrown::HashMap;
use std::sync::Arc;
use std::time::Instant;
use sweep::{Schedule, Steps, Sweep};

/// The cache is emptied once it holds this many bytes.
const CACHE: usize = 64 << 20;
/// The work in one turn of the race.
const TURN: usize = 1 << 15;

enum Status {
    Running,
    Finished(Circuit),
}

trait Method {
    /// Does about `quota` more work.
    fn advance(&mut self, quota: usize) -> Status;
    fn work(&self) -> usize;
    /// The share of the formula that it has dealt with.
    fn progress(&self) -> f64;
    /// The bytes that it holds, or will after its next turn.
    fn memory(&self) -> usize;
}

/// Compiles each distinct formula once.
#[derive(Default)]
pub struct Compiler {
    circuits: HashMap<Formula, Arc<Circuit>>,
    memory: usize,
}

impl Compiler {
    pub fn compile(&mut self, formula: Formula, limits: &Limits) -> Result<Arc<Circuit>> {
        if let Some(circuit) = self.circuits.get(&formula) {
            return Ok(circuit.clone());
        }
        let circuit = Arc::new(race(&formula, limits)?);
        if self.memory > CACHE {
            *self = Compiler::default();
        }
        self.memory += circuit.memory() + 24 * formula.size() + 256;
        self.circuits.insert(formula, circuit.clone());
        Ok(circuit)
    }
}

/// With the variables nearest the queries on top, a rule's diagram extends those of its body without rebuilding them.
fn first_method(formula: &Formula) -> BottomUp<'_> {
    BottomUp::new(formula, (0..formula.sizes.len() as u32).rev().collect())
}

fn other_methods<'a>(formula: &'a Formula, steps: &'a Steps) -> Vec<Box<dyn Method + 'a>> {
    let narrow = Schedule::narrow(steps);
    let mut methods: Vec<Box<dyn Method>> = vec![Box::new(BottomUp::new(formula, narrow.variable_order(steps)))];
    let schedules = [Some(Schedule::by_level(steps)), Schedule::tree(steps), Some(narrow)];
    let sweeps = schedules.into_iter().flatten().filter_map(|schedule| Sweep::new(formula, steps, &schedule));
    methods.extend(sweeps.map(|sweep| Box::new(sweep) as Box<dyn Method>));
    methods
}

fn race(formula: &Formula, limits: &Limits) -> Result<Circuit> {
    let (start, mut first) = (Instant::now(), first_method(formula));
    // Most formulas are done by now, before the others have even been planned.
    if let Status::Finished(circuit) = first.advance(TURN + 30 * formula.size()) {
        return Ok(circuit);
    }
    let steps = Steps::new(formula);
    let mut methods = other_methods(formula, &steps);
    methods.push(Box::new(first));
    loop {
        let usage = |methods: &[Box<dyn Method + '_>]| Usage {
            memory: methods.iter().map(|method| method.memory()).sum(),
            depth: 0,
        };
        while methods.len() > 1 && usage(&methods).memory > limits.memory {
            let hungriest = (0..methods.len())
                .max_by_key(|&at| (methods[at].memory() as f64 / (0.1 + methods[at].progress())) as u64);
            methods.remove(hungriest.unwrap_or_default());
        }
        limits.check(start, usage(&methods), || {
            let activity = format!("exact inference over {} entangled choices", formula.sizes.len());
            (activity, "approximate with `--semantics 'top_k(10)'` or `'sample(10000)'`".to_string())
        })?;
        // The next turn goes to the method whose whole work looks smallest.
        let outlook = |method: &dyn Method| method.work() as f64 / (0.1 + method.progress());
        let Some(method) = methods.iter_mut().min_by(|a, b| outlook(&***a).total_cmp(&outlook(&***b))) else {
            unreachable!("the last method is never removed")
        };
        if let Status::Finished(circuit) = method.advance(TURN.max(method.work() / 16).min(1 << 22)) {
            return Ok(circuit);
        }
    }
}
