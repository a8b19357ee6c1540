//! The training loop.

use super::Networks;
use super::examples::examples;
use super::learnt::{check_starts, learnt_clauses};
use super::objective::Objective;
use crate::diagnostic::{At, Result, fault, suggest};
use crate::infer::{Planner, Runtime};
use crate::program::{ExampleBlock, Optimizer, Semantics, Sets, Train};
use crate::syntax::show;
use crate::tensor::{self, Method, Mode, Optimizers, covers};
use crate::term::Store;
use std::time::Instant;

/// Validation runs on this many examples at a time.
const VALIDATION_BATCH: usize = 256;

/// What a `train` block did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The examples in one epoch.
    pub examples: usize,
    /// What the examples' values meant.
    pub semantics: Semantics,
    /// How often `unprovable = skip` left an example out.
    pub skipped: usize,
    /// The mean loss in each epoch that ran.
    pub losses: Vec<f64>,
    /// The mean loss on the `validate` examples after each epoch.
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
    /// The examples of this epoch that are done.
    pub done: usize,
    /// The examples in an epoch.
    pub examples: usize,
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
        let method = if rule.optimizer == Optimizer::Adam {
            Method::Adam { rate, decay: second }
        } else {
            Method::Sgd { rate, momentum: second }
        };
        methods.push((rule.group.map(|group| show(store, group)), method));
    }
    methods.sort_by_key(|(group, _)| group.is_none());
    Ok(methods)
}

fn objective(planner: &mut Planner, blocks: &[ExampleBlock], sets: &Sets) -> Result<Objective> {
    let examples = examples(planner, blocks, sets)?;
    if let Semantics::Sample(_) = planner.semantics {
        return Err(fault(
            "`sample(N)` has no gradient",
            "train under `exact`, `top_k(K)`, `viterbi` or `top_values(K)`",
        ));
    }
    let objective = Objective::new(planner, examples, sets.skips_unprovable);
    check_starts(planner)?;
    let objective = objective?;
    if objective.len() == 0 {
        return Err(fault("no example has a proof", "check the labels and the rules").at(sets
            .goals
            .first()
            .map(|goal| goal.2)
            .unwrap_or_default()));
    }
    Ok(objective)
}

fn mean_loss(objective: &mut Objective, planner: &mut Planner) -> Result<f64> {
    let (all, mode): (Vec<usize>, _) = ((0..objective.len()).collect(), planner.runtime.testing());
    let total =
        all.chunks(VALIDATION_BATCH).map(|chunk| Ok(objective.loss(planner, chunk, mode)?.0 * chunk.len() as f64));
    Ok(total.sum::<Result<f64>>()? / all.len() as f64)
}

/// Runs a `train` block. `number` tells it from the program's other actions, so that each shuffles differently.
pub fn train(
    runtime: &Runtime,
    networks: &Networks,
    blocks: &[ExampleBlock],
    train: &Train,
    number: usize,
    observe: &mut dyn FnMut(Progress),
) -> Result<Training> {
    let (start, mut planner) = (Instant::now(), Planner::new(runtime));
    let groups = named_groups(train, &planner.grounder.store, &networks.groups())?;
    let mut main = objective(&mut planner, blocks, &train.on).at(train.span)?;
    let mut validation = train.validate.as_ref().map(|sets| objective(&mut planner, blocks, sets)).transpose()?;
    let mut report = Training { examples: main.len(), semantics: planner.semantics, ..Training::default() };
    let (mut order, mut optimizers, mut best): (Vec<usize>, _, _) =
        ((0..main.len()).collect(), Optimizers::default(), None);
    for epoch in 1..=train.epochs {
        let (random, methods) = (
            runtime.random.named("train").numbered(number as u64).numbered(epoch as u64),
            methods(train, &mut planner.grounder.store, epoch)?,
        );
        let method_for = |group: &str| {
            methods.iter().find(|(name, _)| name.as_ref().is_none_or(|name| covers(name, group))).map(|found| found.1)
        };
        if train.shuffle {
            random.named("order").shuffle(&mut order);
        }
        let (mut done, mut total) = (0, 0.);
        for chosen in order.chunks(train.batch) {
            runtime.limits.check_cancelled()?;
            let training = tensor::Training { groups: groups.as_deref(), random: random.numbered(done as u64) };
            let (loss, tape) = main
                .loss(&mut planner, chosen, Mode { kernels: runtime.kernels, training: Some(training) })
                .at(train.span)?;
            tape.backward()?;
            optimizers.step(&networks.parameters, method_for);
            (done, total) = (done + chosen.len(), total + loss * chosen.len() as f64);
            observe(Progress { epoch, epochs: train.epochs, done, examples: order.len(), loss: total / done as f64 });
        }
        if !optimizers.have_moved() {
            let hint =
                "they must reach a network or a probability such as `t(0.5)`, which the optimiser's list must name";
            return Err(fault("these examples depend on nothing that can learn", hint).at(train.span));
        }
        report.losses.push(total / done as f64);
        let Some(validation) = &mut validation else {
            report.kept_epoch = epoch;
            continue;
        };
        let loss = mean_loss(validation, &mut planner)?;
        if report.validation_losses.iter().all(|&earlier| loss < earlier) {
            (best, report.kept_epoch) = (Some(networks.parameters.snapshot()), epoch);
        }
        report.validation_losses.push(loss);
        if train.patience.is_some_and(|patience| epoch >= report.kept_epoch + patience) {
            break;
        }
    }
    best.into_iter().for_each(tensor::Snapshot::restore);
    if let Some(broken) =
        networks.parameters.all().iter().find(|each| !each.values().numbers.iter().all(|number| number.is_finite()))
    {
        return Err(fault(
            format!("training made the weights of {} NaN or infinite", broken.group),
            "lower the learning rate",
        )
        .at(train.span));
    }
    let skipped = main.skipped + validation.map_or(0, |validation| validation.skipped);
    Ok(Training { skipped, learnt: learnt_clauses(&planner)?, seconds: start.elapsed().as_secs_f64(), ..report })
}
