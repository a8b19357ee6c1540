//! The training loop.

use super::checkpoint::{Page, Position, State};
use super::evaluate::evaluate_with;
use super::growth::Growth;
use super::history::Interludes;
use super::objective::{Loss, Objective, backward};
use super::{Progress, Session, Setting, Situation, Training, evaluate};
use crate::diagnostic::{Result, fault};
use crate::infer::Planner;
use crate::program::{Optimizer, Train};
use crate::random::Stream;
use crate::syntax::show;
use crate::tensor::{self, Method, Mode, covers};
use crate::term::Store;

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

pub struct Trainer<'p> {
    pub planner: Planner<'p>,
    pub setting: Setting<'p>,
    pub block: &'p Train,
    pub objective: Objective<'p>,
    pub validation: Option<Objective<'p>>,
    pub groups: Option<Vec<String>>,
    /// 0 once it is known that the optimisers have nothing to move.
    pub steps: usize,
    pub epochs: usize,
    pub growth: Growth,
    pub interludes: Interludes<'p>,
    pub session: &'p mut Session,
    pub position: Position,
    pub page: Option<Page<'p>>,
}

impl Trainer<'_> {
    /// The epoch's number over all the blocks of the session, and its random numbers.
    fn overall(&self, epoch: usize) -> (usize, Stream) {
        let (overall, random) = (self.session.epochs + epoch, self.planner.runtime.random.named("train"));
        (overall, random.numbered(self.session.action as u64).numbered(overall as u64))
    }

    fn skipped(&mut self) -> [usize; 2] {
        [*self.objective.skipped(), self.validation.as_mut().map_or(0, |own| *own.skipped())]
    }

    fn checkpoint(&mut self) -> Result<()> {
        if !self.page.as_ref().is_some_and(|page| page.is_due(self.position.is_over)) {
            return Ok(());
        }
        let state = State {
            position: self.position.clone(),
            weights: self.setting.situation.networks.weights(),
            optimizers: self.session.optimizers.fetched()?,
            steps: self.steps,
            skipped: self.skipped(),
            trees: self.growth.state(),
            history: self.interludes.state(),
        };
        self.page.as_mut().map_or(Ok(()), |page| page.write(&state))
    }

    fn resume(&mut self, state: State) -> Result<()> {
        self.setting.situation.networks.restore(state.weights);
        (self.position, self.session.optimizers, self.steps) = (state.position, state.optimizers, state.steps);
        *self.objective.skipped() = state.skipped[0];
        self.validation.iter_mut().for_each(|own| *own.skipped() = state.skipped[1]);
        self.interludes.restore(state.history);
        // Each epoch shuffles the order that the one before left.
        (1..=self.position.losses.len()).filter(|_| state.steps > 0).for_each(|epoch| self.shuffle(epoch));
        self.growth.restore(state.trees)
    }

    fn shuffle(&mut self, epoch: usize) {
        let (overall, random) = self.overall(epoch);
        self.objective.begin_epoch(overall, self.block.shuffle.then(|| random.named("order")));
    }

    /// Gives the mean loss, and the mean satisfaction if there is a theory. `epoch` counts within this block.
    fn epoch(&mut self, epoch: usize, observe: &mut dyn FnMut(Progress)) -> Result<(f64, Option<f64>)> {
        let (stepped, epochs) = ((self.steps > 0).then(|| self.steps(epoch, observe)).transpose()?, self.epochs);
        let (overall, random) = self.overall(epoch);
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
        let (runtime, networks, (overall, random)) =
            (self.planner.runtime, &self.setting.situation.networks, self.overall(epoch));
        self.shuffle(epoch);
        for step in self.position.step..self.steps {
            runtime.limits.check_cancelled()?;
            let (done, total, level) = self.position.sums;
            let training = tensor::Training { groups: self.groups.as_deref(), random: random.numbered(done as u64) };
            let mode = Mode { kernels: runtime.kernels, training: Some(training) };
            let Loss { mut value, satisfaction, count, mut tapes } =
                self.objective.step(&mut self.planner, step, mode)?;
            for size in if self.block.weight_penalty > 0. { networks.sizes(mode)? } else { Vec::new() } {
                value += self.block.weight_penalty * f64::from(size.to_scalar::<f32>()?);
                tapes.push((size * self.block.weight_penalty)?);
            }
            backward(&tapes)?;
            self.block.clip.into_iter().try_for_each(|most| tensor::clip(&networks.parameters, most))?;
            let progress = ((epoch - 1) * self.steps + step) as f64 / (self.epochs as f64 * self.steps as f64);
            let methods = methods(self.block, &mut self.planner.grounder.store, overall, progress)?;
            self.session.optimizers.step(&networks.parameters, |group: &str| {
                methods
                    .iter()
                    .find(|(name, _)| name.as_ref().is_none_or(|name| covers(name, group)))
                    .map(|found| found.1)
            })?;
            self.interludes.after_step(value)?;
            let (done, total) = (done + count, total + value * count as f64);
            self.position.sums = (done, total, satisfaction.map(|own| level.unwrap_or(0.) + own / self.steps as f64));
            self.position.step = step + 1;
            observe(Progress {
                epoch,
                epochs: self.epochs,
                step: step + 1,
                steps: self.steps,
                loss: total / done as f64,
            });
            self.checkpoint()?;
        }
        let (done, total, level) = std::mem::take(&mut self.position.sums);
        self.position.step = 0;
        Ok((total / done as f64, level))
    }

    /// The figure on the `validate` sets, and the sign that makes lower better.
    fn validate(&mut self) -> Result<Option<(f64, f64)>> {
        let (setting, testing) = (self.setting, self.planner.runtime.testing());
        if let Some(validation) = &mut self.validation {
            // Settings that change with the epoch are held still, so that the losses compare.
            return Ok(Some((validation.whole(&mut self.planner, self.session.epochs + self.epochs, testing)?, 1.)));
        }
        let Some(scoring) = &self.block.best else { return Ok(None) };
        let scores = if setting.declarations.learned.is_empty() {
            evaluate_with(&mut self.planner, setting, scoring)?.metrics
        } else {
            // Its learners are new, so that the trees' cases stay those of training.
            let situation = &Situation::new(setting.situation.networks.clone(), setting.situation.database.clone())?;
            evaluate(*self.planner.runtime, Setting { situation, ..setting }, scoring)?.metrics
        };
        Ok(scores.first().map(|own| (own.1, if scoring.metrics[0].is_better_low() { 1. } else { -1. })))
    }

    pub fn run(&mut self, observe: &mut dyn FnMut(Progress)) -> Result<Training> {
        let (block, networks) = (self.block, &self.setting.situation.networks);
        let saved = self.page.as_ref().map(Page::read).transpose()?.flatten();
        let random = self.overall(0).1;
        self.growth.begin(&mut self.planner, &mut self.objective, random)?;
        saved.into_iter().try_for_each(|state| self.resume(state))?;
        while !self.position.is_over && self.position.losses.len() < self.epochs {
            let epoch = self.position.losses.len() + 1;
            let (loss, mut level) = self.epoch(epoch, observe)?;
            self.interludes.after_epoch(epoch)?;
            let is_enough = |level: Option<f64>| block.stop_at.is_some_and(|wanted| level >= Some(wanted));
            if is_enough(level) {
                // The steps measured the weights before they moved, and perhaps on slices.
                level = self.objective.satisfaction(&mut self.planner)?;
            }
            let (figure, position) = (self.validate()?, &mut self.position);
            position.losses.push(loss);
            position.satisfactions.extend(level);
            if figure.is_none_or(|(figure, sign)| {
                position.validation_losses.iter().all(|&earlier| sign * figure < sign * earlier)
            }) {
                (position.best, position.kept_epoch) = (figure.map(|_| networks.weights()), epoch);
            }
            position.validation_losses.extend(figure.map(|own| own.0));
            let is_tired = block.patience.is_some_and(|patience| epoch >= position.kept_epoch + patience);
            position.is_over = is_enough(level) || is_tired || epoch == self.epochs;
            self.checkpoint()?;
        }
        let Position { losses, satisfactions, validation_losses, kept_epoch, best, .. } =
            std::mem::take(&mut self.position);
        if let Some(weights) = best {
            networks.restore(weights);
            self.growth.reload()?;
        }
        (self.page, self.session.epochs) = (None, self.session.epochs + losses.len());
        Ok(Training {
            examples: self.objective.examples(),
            assumed_negatives: self.objective.assumed,
            axioms: self.objective.axioms(),
            semantics: self.planner.semantics,
            skipped: self.skipped().iter().sum(),
            validation_metric: block.best.as_ref().map(|own| own.metrics[0].name()),
            losses,
            satisfactions,
            validation_losses,
            kept_epoch,
            ..Training::default()
        })
    }
}
