//! Sets up a `train` block, and reports on it.

use super::advice::Advised;
use super::growth::Growth;
use super::history::Interludes;
use super::learner::Learner;
use super::learnt::learnt_clauses;
use super::objective::Objective;
use super::trainer::Trainer;
use super::{AdviceUse, Evaluation, History, Journal, Setting, Situation};
use crate::diagnostic::{At, Fault, Result, fault, suggest};
use crate::infer::{Planner, Runtime};
use crate::program::{Semantics, Train};
use crate::syntax::show;
use crate::tensor::{Optimizers, covers};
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

/// What a `train` block with `resume` takes over from the one before.
#[derive(Default)]
pub struct Session {
    pub(super) optimizers: Optimizers,
    pub(super) epochs: usize,
    pub(super) action: usize,
}

impl Session {
    /// `action` tells the block from the program's other actions, so that each shuffles differently.
    pub fn new(action: usize) -> Session {
        Session { action, ..Session::default() }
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
    let (position, page) = (Default::default(), setting.journal.map(Journal::next_page));
    let mut trainer = Trainer {
        planner,
        setting,
        block,
        objective,
        validation,
        groups,
        steps,
        epochs,
        growth,
        interludes,
        session,
        position,
        page,
    };
    let report = trainer.run(observe).at(block.span)?;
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

    Ok((Training { learnt, seconds, history, calibration, advice: uses, advice_counts: counts, ..report }, warnings))
}
