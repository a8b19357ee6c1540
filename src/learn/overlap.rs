//! Finds test examples that are also trained on.

use super::examples::{Example, examples};
use super::{Situation, with_given};
use crate::diagnostic::{Fault, Result, fault};
use crate::infer::{Planner, Runtime};
use crate::program::{Action, Declarations, Sets};
use crate::syntax::show;
use crate::term::Term;
use hashbrown::HashSet;

/// Only actions under the same facts are compared. Scoring the very set that was trained on is taken as meant.
pub fn overlaps(runtime: Runtime, outer: &Situation, declarations: &Declarations) -> Vec<Fault> {
    let given = |sets: &Sets| sets.given.iter().map(|own| own.0).collect::<Vec<Term>>();
    let one = |at: usize, on: &Sets| -> Result<Option<Fault>> {
        let situation = Situation::new(outer.networks.clone(), with_given(&runtime, &on.given)?)?;
        let (runtime, mut trained) = (situation.runtime(runtime), Vec::new());
        let planner = &mut Planner::new(&runtime);
        for action in &declarations.actions[..at] {
            if let Action::Train(train) = action
                && train.is_wanted
                && given(&train.on) == given(on)
            {
                trained.extend(examples(planner, &declarations.examples, &train.on)?);
            }
        }
        let [cases, sets] = [|own: &Example| own.open, |own: &Example| own.group]
            .map(|key| trained.iter().map(key).collect::<HashSet<_>>());
        let tested = if trained.is_empty() { Vec::new() } else { examples(planner, &declarations.examples, on)? };
        let both: Vec<&Example> =
            tested.iter().filter(|own| !sets.contains(&own.group) && cases.contains(&own.open)).collect();
        Ok(both.first().map(|first| {
            let hint = format!(
                "the first is {}; split them so that none is in both",
                show(&planner.grounder.store, first.atom)
            );
            fault(format!("{} of these {} examples are also trained on", both.len(), tested.len()), hint)
                .at(on.goals[0].2)
        }))
    };
    // Examples that cannot be listed before the run, such as those of mined rules, are left to it.
    let evaluated = |(at, action): (usize, &Action)| {
        if let Action::Evaluate(block) = action { one(at, &block.on).ok()? } else { None }
    };
    declarations.actions.iter().enumerate().filter_map(evaluated).collect()
}
