//! Finds examples that serve for two of training, calibration and testing.

use super::examples::{Example, examples};
use super::{Situation, with_given};
use crate::diagnostic::{Fault, Result, fault};
use crate::infer::{Planner, Runtime};
use crate::program::{Action, Declarations, Sets};
use crate::syntax::show;
use crate::term::Term;
use hashbrown::HashSet;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    Training,
    Calibration,
    Testing,
}

fn uses(action: &Action) -> Vec<(Use, &Sets)> {
    match action {
        Action::Train(train) if train.is_wanted => [(Use::Training, &train.on)]
            .into_iter()
            .chain(train.calibrate.iter().map(|own| (Use::Calibration, &own.0.on)))
            .collect(),
        Action::Calibrate(block) => vec![(Use::Calibration, &block.on)],
        Action::Evaluate(block) => vec![(Use::Testing, &block.on)],
        _ => Vec::new(),
    }
}

/// Only actions under the same facts are compared. Scoring the very set that was trained on is taken as meant.
pub fn overlaps(runtime: Runtime, outer: &Situation, declarations: &Declarations) -> Vec<Fault> {
    let all: Vec<(Use, &Sets)> = declarations.actions.iter().flat_map(uses).collect();
    let given = |sets: &Sets| sets.given.iter().map(|own| own.0).collect::<Vec<Term>>();
    let one = |at: usize, earlier: Use| -> Result<Option<Fault>> {
        let (purpose, on) = all[at];
        let others: Vec<&Sets> = all[..at]
            .iter()
            .filter(|own| own.0 == earlier && earlier < purpose && given(own.1) == given(on))
            .map(|own| own.1)
            .collect();
        if others.is_empty() {
            return Ok(None);
        }
        let situation = Situation::new(outer.networks.clone(), with_given(&runtime, &on.given)?)?;
        let runtime = situation.runtime(runtime);
        let planner = &mut Planner::new(&runtime);
        let used = others
            .into_iter()
            .map(|sets| examples(planner, &declarations.examples, sets))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let [cases, sets] = [|own: &Example| own.open, |own: &Example| own.group]
            .map(|key| used.iter().map(key).collect::<HashSet<_>>());
        let (own, is_fit) =
            (examples(planner, &declarations.examples, on)?, (earlier, purpose) == (Use::Training, Use::Testing));
        let both: Vec<&Example> =
            own.iter().filter(|own| cases.contains(&own.open) && !(is_fit && sets.contains(&own.group))).collect();
        Ok(both.first().map(|first| {
            let hint = format!(
                "the first is {}; split them so that none is in both",
                show(&planner.grounder.store, first.atom)
            );
            let verb = if earlier == Use::Training { "trained" } else { "calibrated" };
            fault(format!("{} of these {} examples are also {verb} on", both.len(), own.len()), hint).at(on.goals[0].2)
        }))
    };
    // Examples that cannot be listed before the run, such as those of mined rules, are left to it.
    (0..all.len())
        .flat_map(|at| [Use::Training, Use::Calibration].map(|earlier| one(at, earlier).ok()?))
        .flatten()
        .collect()
}
