//! The training loop.

use super::Networks;
use super::learnt::learnt_clauses;
use super::objective::{Loss, Objective};
use crate::diagnostic::{At, Result, fault, suggest};
use crate::infer::{Planner, Runtime};
use crate::program::{Declarations, Optimizer, Semantics, Train};
use crate::syntax::show;
use crate::tensor::{self, Method, Mode, Optimizers, covers};
use crate::term::Store;
use std::time::Instant;

/// What a `train` block did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The examples in one epoch.
    pub examples: usize,
    /// The axioms of its theories.
    pub axioms: usize,
    /// What the examples' values meant.
    pub semantics: Semantics,
    /// How often `unprovable = skip` left an example out.
    pub skipped: usize,
    /// The mean loss in each epoch that ran.
    pub losses: Vec<f64>,
    /// With theories, the mean satisfaction of the least satisfied one in each epoch.
    pub satisfactions: Vec<f64>,
    /// The loss on the `validate` sets after each epoch.
    pub validation_losses: Vec<f64>,
    /// The epoch, from 1, whose weights were kept.
    pub kept_epoch: usize,
    /// The whole time taken, grounding and compiling included.
    pub seconds: f64,
    /// Each clause with learnable probabilities, written with its learnt ones.
    pub learnt: Vec<String>,
}

/// How far training has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Counted from 1.
    pub epoch: usize,
    /// The most epochs that will run.
    pub epochs: usize,
    /// The steps of this epoch that are done.
    pub step: usize,
    /// The steps in an epoch.
    pub steps: usize,
    /// The mean loss so far in this epoch.
    pub loss: f64,
}

/// The groups that the optimisers name, or `None` if one of them takes everything.
fn named_groups(train: &Train, store: &Store, known: &[String]) -> Result<Option<Vec<String>>> {
    let mut groups = Vec::new();
    for rule in &train.optimizers {
        let Some(group) = rule.group.map(|group| show(store, group)) else { continue };
        if !known.iter().any(|known| covers(known, &group)) {
            return Err(fault(format!("`{group}` is not a network or a learnable predicate"), suggest(&group, known))
                .at(rule.span));
        }
        groups.push(group);
    }
    Ok((groups.len() == train.optimizers.len()).then_some(groups))
}

/// Each optimiser's group and its method in an epoch. Those that name a group come first.
fn methods(train: &Train, store: &mut Store, epoch: usize) -> Result<Vec<(Option<String>, Method)>> {
    let mut methods = Vec::new();
    for rule in &train.optimizers {
        let [rate, second] = rule.settings(store, epoch)?;
        let method = match rule.optimizer {
            Optimizer::Adam => Method::Adam { rate, decay: second },
            Optimizer::Sgd => Method::Sgd { rate, momentum: second },
            Optimizer::Adagrad => Method::Adagrad { rate },
            Optimizer::RmsProp => Method::RmsProp { rate },
            Optimizer::Ftrl => Method::Ftrl { rate },
        };
        methods.push((rule.group.map(|group| show(store, group)), method));
    }
    methods.sort_by_key(|(group, _)| group.is_none());
    Ok(methods)
}

/// What a `train` block with `resume` takes over from the one before.
#[derive(Default)]
pub struct Session {
    optimizers: Optimizers,
    epochs: usize,
    action: usize,
}

impl Session {
    /// `action` tells the block from the program's other actions, so that each shuffles differently.
    pub fn new(action: usize) -> Session {
        Session { action, ..Session::default() }
    }
}

struct Trainer<'a, 'p> {
    planner: Planner<'p>,
    networks: &'a Networks,
    block: &'a Train,
    objective: Objective<'a>,
    groups: Option<Vec<String>>,
    steps: usize,
    session: &'a mut Session,
}

impl Trainer<'_, '_> {
    /// Gives the mean loss, and the mean satisfaction if there is a theory. `epoch` counts within this block.
    fn epoch(&mut self, epoch: usize, observe: &mut dyn FnMut(Progress)) -> Result<(f64, Option<f64>)> {
        self.session.epochs += 1;
        let (runtime, Session { optimizers, epochs: overall, action }) = (self.planner.runtime, &mut *self.session);
        let random = runtime.random.named("train").numbered(*action as u64).numbered(*overall as u64);
        let methods = methods(self.block, &mut self.planner.grounder.store, *overall)?;
        let method_for = |group: &str| {
            methods.iter().find(|(name, _)| name.as_ref().is_none_or(|name| covers(name, group))).map(|found| found.1)
        };
        self.objective.begin_epoch(*overall, self.block.shuffle.then(|| random.named("order")));
        let (mut done, mut total, mut level) = (0, 0., None);
        for step in 0..self.steps {
            runtime.limits.check_cancelled()?;
            let training = tensor::Training { groups: self.groups.as_deref(), random: random.numbered(done as u64) };
            let mode = Mode { kernels: runtime.kernels, training: Some(training) };
            let Loss { mut value, satisfaction, count, mut tapes } =
                self.objective.step(&mut self.planner, step, mode)?;
            for size in if self.block.weight_penalty > 0. { self.networks.sizes(mode)? } else { Vec::new() } {
                value += self.block.weight_penalty * f64::from(size.to_scalar::<f32>()?);
                tapes.push((size * self.block.weight_penalty)?);
            }
            if let Some((first, rest)) = tapes.split_first() {
                rest.iter().try_fold(first.clone(), |sum, tape| sum + tape)?.backward()?;
            }
            optimizers.step(&self.networks.parameters, method_for);
            (done, total) = (done + count, total + value * count as f64);
            level = satisfaction.map(|own| level.unwrap_or(0.) + own / self.steps as f64);
            observe(Progress {
                epoch,
                epochs: self.block.epochs,
                step: step + 1,
                steps: self.steps,
                loss: total / done as f64,
            });
        }
        if !optimizers.have_moved() {
            let hint =
                "it must reach a network or a probability such as `t(0.5)`, which the optimiser's list must name";
            return Err(fault("what this block trains on depends on nothing that can learn", hint));
        }
        Ok((total / done as f64, level))
    }

    fn run(&mut self, mut validation: Option<Objective>, observe: &mut dyn FnMut(Progress)) -> Result<Training> {
        let (block, last_epoch, mut best) = (self.block, self.session.epochs + self.block.epochs, None);
        let (examples, axioms) = (self.objective.examples(), self.objective.axioms());
        let mut report = Training { examples, axioms, semantics: self.planner.semantics, ..Training::default() };
        for epoch in 1..=block.epochs {
            let (loss, mut level) = self.epoch(epoch, observe)?;
            let is_enough = |level: Option<f64>| block.stop_at.is_some_and(|wanted| level >= Some(wanted));
            if is_enough(level) {
                // The steps measured the weights before they moved, and perhaps on slices.
                level = self.objective.satisfaction(&mut self.planner)?;
            }
            report.losses.push(loss);
            report.satisfactions.extend(level);
            if let Some(validation) = &mut validation {
                // Settings that change with the epoch are held still, so that the losses compare.
                let loss = validation.whole(&mut self.planner, last_epoch)?;
                if report.validation_losses.iter().all(|&earlier| loss < earlier) {
                    (best, report.kept_epoch) = (Some(self.networks.parameters.snapshot()), epoch);
                }
                report.validation_losses.push(loss);
            } else {
                report.kept_epoch = epoch;
            }
            if is_enough(level) || block.patience.is_some_and(|patience| epoch >= report.kept_epoch + patience) {
                break;
            }
        }
        best.into_iter().for_each(tensor::Snapshot::restore);
        Ok(Training {
            skipped: self.objective.skipped() + validation.map_or(0, |validation| validation.skipped()),
            ..report
        })
    }
}

/// Runs a `train` block.
pub fn train(
    runtime: &Runtime,
    networks: &Networks,
    declarations: &Declarations,
    block: &Train,
    session: &mut Session,
    observe: &mut dyn FnMut(Progress),
) -> Result<Training> {
    let (start, mut planner) = (Instant::now(), Planner::new(runtime));
    let groups = named_groups(block, &planner.grounder.store, &networks.groups())?;
    let mut objective = Objective::new(&mut planner, declarations, &block.on, block.batch).at(block.span)?;
    if block.stop_at.is_some() && objective.axioms() == 0 {
        return Err(
            fault("`stop_at` is a theory's satisfaction", "name a theory in `on`, or use `validate`").at(block.span)
        );
    }
    let validation =
        block.validate.as_ref().map(|sets| Objective::new(&mut planner, declarations, sets, None)).transpose()?;
    let steps = objective.steps(&mut planner).at(block.span)?;
    let mut trainer = Trainer { planner, networks, block, objective, groups, steps, session };
    let report = trainer.run(validation, observe).at(block.span)?;
    let all = networks.parameters.all();
    if let Some(broken) = all.iter().find(|each| !each.values().numbers.iter().all(|number| number.is_finite())) {
        let message = format!("training made the weights of {} NaN or infinite", broken.group);
        return Err(fault(message, "lower the learning rate").at(block.span));
    }
    Ok(Training { learnt: learnt_clauses(&trainer.planner)?, seconds: start.elapsed().as_secs_f64(), ..report })
}
