//! The training loop.

use super::advice::Advised;
use super::evaluate::evaluate_with;
use super::growth::Growth;
use super::history::Interludes;
use super::learner::Learner;
use super::learnt::learnt_clauses;
use super::objective::{Loss, Objective, backward};
use super::{AdviceUse, Evaluation, History, Networks, Setting, Situation, evaluate};
use crate::diagnostic::{At, Fault, Result, fault, suggest};
use crate::infer::{Planner, Runtime};
use crate::program::{Optimizer, Semantics, Train};
use crate::random::Stream;
use crate::syntax::show;
use crate::tensor::{self, Method, Mode, Optimizers, covers};
use crate::term::Store;
use std::sync::Arc;
use std::time::Instant;

/// What a `train` block did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The examples in one epoch.
    pub examples: usize,
    /// Those of them that are negative because a closed world does not list them.
    pub assumed_negatives: usize,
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
    /// The metric that `best` names, if it does.
    pub validation_metric: Option<&'static str>,
    /// The loss on the `validate` sets after each epoch, or else that metric.
    pub validation_losses: Vec<f64>,
    /// The epoch, from 1, whose weights were kept.
    pub kept_epoch: usize,
    /// The whole time taken, grounding and compiling included.
    pub seconds: f64,
    /// Each clause with learnable probabilities, written with its learnt ones.
    pub learnt: Vec<String>,
    /// The temperatures that a `calibrate` block inside it left, and its loss.
    pub calibration: Option<Evaluation>,
    /// What an `evaluate` block inside it measured.
    pub history: Option<History>,
    /// One entry for each piece of its advice.
    pub advice: Vec<AdviceUse>,
    /// With advice: each example's atom, and the pieces that prefer it less those that avoid it.
    pub advice_counts: Vec<(String, i64)>,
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

/// Each optimiser's group and its method in an epoch, with a share of the steps done. Those that name a group come first.
fn methods(train: &Train, store: &mut Store, epoch: usize, done: f64) -> Result<Vec<(Option<String>, Method)>> {
    let mut methods = Vec::new();
    for rule in &train.optimizers {
        let [rate, second] = rule.settings(store, epoch)?;
        let rate = rate * rule.curve.at(done);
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
    /// 0 once it is known that the optimisers have nothing to move.
    steps: usize,
    epochs: usize,
    growth: Growth,
    interludes: Interludes<'p>,
    session: &'a mut Session,
}

impl Trainer<'_, '_> {
    fn random(&self) -> Stream {
        self.planner
            .runtime
            .random
            .named("train")
            .numbered(self.session.action as u64)
            .numbered(self.session.epochs as u64)
    }

    /// Gives the mean loss, and the mean satisfaction if there is a theory. `epoch` counts within this block.
    fn epoch(&mut self, epoch: usize, observe: &mut dyn FnMut(Progress)) -> Result<(f64, Option<f64>)> {
        self.session.epochs += 1;
        let (stepped, epochs) = ((self.steps > 0).then(|| self.steps(epoch, observe)).transpose()?, self.epochs);
        let (overall, random) = (self.session.epochs, self.random());
        let grown = self.growth.epoch(&mut self.planner, &mut self.objective, (epoch, epochs), (overall, random))?;
        if !self.session.optimizers.have_moved() {
            let hint = "it must reach a network, a learned predicate or a probability such as `t(0.5)`, which the \
                        optimiser's list must name";
            self.steps = 0;
            if !self.growth.has_grown {
                return Err(fault("what this block trains on depends on nothing that can learn", hint));
            }
        }
        if let Some(stepped) = stepped {
            return Ok(stepped);
        }
        let testing = self.planner.runtime.testing();
        let loss = grown.map_or_else(|| self.objective.whole(&mut self.planner, overall, testing), Ok)?;
        observe(Progress { epoch, epochs, step: 1, steps: 1, loss });
        self.interludes.after_step(loss)?;
        self.objective.begin_epoch(overall, None);
        Ok((loss, self.objective.satisfaction(&mut self.planner)?))
    }

    /// The optimisers' part of an epoch.
    fn steps(&mut self, epoch: usize, observe: &mut dyn FnMut(Progress)) -> Result<(f64, Option<f64>)> {
        let (runtime, random) = (self.planner.runtime, self.random());
        let Session { optimizers, epochs: overall, .. } = &mut *self.session;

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
            backward(&tapes)?;
            self.block.clip.into_iter().for_each(|most| tensor::clip(&self.networks.parameters, most));
            let progress = ((epoch - 1) * self.steps + step) as f64 / (self.epochs * self.steps) as f64;
            let methods = methods(self.block, &mut self.planner.grounder.store, *overall, progress)?;
            optimizers.step(&self.networks.parameters, |group: &str| {
                methods
                    .iter()
                    .find(|(name, _)| name.as_ref().is_none_or(|name| covers(name, group)))
                    .map(|found| found.1)
            });
            self.interludes.after_step(value)?;
            (done, total) = (done + count, total + value * count as f64);
            level = satisfaction.map(|own| level.unwrap_or(0.) + own / self.steps as f64);
            observe(Progress {
                epoch,
                epochs: self.epochs,
                step: step + 1,
                steps: self.steps,
                loss: total / done as f64,
            });
        }
        Ok((total / done as f64, level))
    }

    fn run(
        &mut self,
        mut validation: Option<Objective>,
        setting: Setting,
        observe: &mut dyn FnMut(Progress),
    ) -> Result<Training> {
        let (block, last_epoch, mut best) = (self.block, self.session.epochs + self.epochs, None);
        let (examples, axioms) = (self.objective.examples(), self.objective.axioms());
        let mut report = Training { examples, axioms, semantics: self.planner.semantics, ..Training::default() };
        let random = self.random();
        self.growth.begin(&mut self.planner, &mut self.objective, random)?;
        for epoch in 1..=self.epochs {
            let (loss, mut level) = self.epoch(epoch, observe)?;
            self.interludes.after_epoch(epoch)?;
            let is_enough = |level: Option<f64>| block.stop_at.is_some_and(|wanted| level >= Some(wanted));
            if is_enough(level) {
                // The steps measured the weights before they moved, and perhaps on slices.
                level = self.objective.satisfaction(&mut self.planner)?;
            }
            report.losses.push(loss);
            report.satisfactions.extend(level);
            let testing = self.planner.runtime.testing();
            let (figure, sign) = match (&mut validation, &block.best) {
                // Settings that change with the epoch are held still, so that the losses compare.
                (Some(validation), _) => (Some(validation.whole(&mut self.planner, last_epoch, testing)?), 1.),
                (_, Some(scoring)) => {
                    let scores = if setting.declarations.learned.is_empty() {
                        evaluate_with(&mut self.planner, setting, scoring)?.metrics
                    } else {
                        // Its learners are new, so that the trees' cases stay those of training.
                        let situation =
                            &Situation::new(setting.situation.networks.clone(), setting.situation.database.clone())?;
                        evaluate(*self.planner.runtime, Setting { situation, ..setting }, scoring)?.metrics
                    };
                    report.validation_metric = Some(scoring.metrics[0].name());
                    (scores.first().map(|own| own.1), if scoring.metrics[0].is_better_low() { 1. } else { -1. })
                }
                _ => (None, 1.),
            };
            if let Some(loss) = figure {
                if report.validation_losses.iter().all(|&earlier| sign * loss < sign * earlier) {
                    (best, report.kept_epoch) = (Some(self.networks.snapshot()), epoch);
                }
                report.validation_losses.push(loss);
            } else {
                report.kept_epoch = epoch;
            }
            if is_enough(level) || block.patience.is_some_and(|patience| epoch >= report.kept_epoch + patience) {
                break;
            }
        }
        best.into_iter().for_each(|restore| restore());
        Ok(Training {
            skipped: self.objective.skipped() + validation.map_or(0, |validation| validation.skipped()),
            ..report
        })
    }
}

/// Runs a `train` block. Also gives its warnings.
pub fn train(
    outer: Runtime,
    setting: Setting,
    block: &Train,
    session: &mut Session,
    observe: &mut dyn FnMut(Progress),
) -> Result<(Training, Vec<Fault>)> {
    let (start, Situation { networks, database, .. }) = (Instant::now(), setting.situation);
    let runtime = setting.situation.runtime(outer);
    let mut planner = Planner::new(&runtime);
    if setting.find_classes(&mut planner, &block.on).at(block.span)? {
        let situation = &Situation::new(networks.clone(), database.clone())?;
        return train(outer, Setting { situation, ..setting }, block, session, observe);
    }
    setting.situation.used().clear();
    let groups = named_groups(block, &planner.grounder.store, &networks.groups())?;
    let mut objective = Objective::new(&mut planner, setting, &block.on, block.batch).at(block.span)?;
    if block.stop_at.is_some() && objective.axioms() == 0 {
        return Err(
            fault("`stop_at` is a theory's satisfaction", "name a theory in `on`, or use `validate`").at(block.span)
        );
    }
    let steps = objective.steps(&mut planner).at(block.span)?;
    if !setting.declarations.learned.is_empty() {
        // A theory meets the predicates that it reads when it is first measured.
        objective.satisfaction(&mut planner).at(block.span)?;
    }
    let reached: Vec<_> = setting.situation.used().values().cloned().collect();
    let is_named =
        |learner: &Arc<Learner>| groups.as_ref().is_none_or(|groups| groups.contains(&learner.block().indicator()));
    let growth = Growth::new(reached.into_iter().filter(is_named), &objective);
    let validation = block
        .validate
        .as_ref()
        .filter(|_| block.best.is_none())
        .map(|sets| Objective::new(&mut planner, setting, sets, None))
        .transpose()?;
    let steps = if objective.has_plans() || !growth.is_all_trees() { steps } else { 0 };
    let (epochs, Advised { uses, counts, mut warnings, .. }) =
        (block.epochs.or(growth.epochs()).unwrap_or(1), std::mem::take(&mut objective.advised));
    let interludes = Interludes::new(&runtime, setting, block)?;
    let mut trainer =
        Trainer { planner, networks, block, objective, groups, steps, epochs, growth, interludes, session };
    let report = trainer.run(validation, setting, observe).at(block.span)?;
    warnings.extend(setting.idle_modes().filter(|_| trainer.growth.has_grown));
    let sets_steps =
        block.batch.is_some() || block.optimizers.iter().any(|rule| rule.span != block.span && rule.group.is_none());
    if trainer.steps == 0 && (sets_steps || block.weight_penalty > 0.) {
        let message = "only trees learn here, so `batch`, `optimizer` and `weight_penalty` do nothing";
        warnings.push(fault(message, "the `learn` block has `rate`, `sample` and `damping`").at(block.span));
    }
    let all = networks.parameters.all();
    if let Some(broken) = all.iter().find(|each| !each.values().numbers.iter().all(|number| number.is_finite())) {
        let message = format!("training made the weights of {} NaN or infinite", broken.group);
        return Err(fault(message, "lower the learning rate").at(block.span));
    }
    let (history, calibration, more) = trainer.interludes.finish()?;
    warnings.extend(more);
    let (learnt, seconds) = (learnt_clauses(&trainer.planner)?, start.elapsed().as_secs_f64());
    let assumed_negatives = trainer.objective.assumed;
    Ok((
        Training {
            learnt,
            seconds,
            history,
            calibration,
            assumed_negatives,
            advice: uses,
            advice_counts: counts,
            ..report
        },
        warnings,
    ))
}
