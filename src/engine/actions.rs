//! Runs a program's `train`, `evaluate` and `mine` blocks.

use super::{Event, Program, Report};
use crate::diagnostic::Result;
use crate::infer::Runtime;
use crate::learn::{self, Session};
use crate::program::{Action, Database, Evaluate, Train};
use crate::tasks;

impl Program {
    /// Gives the database with the mined rules in it, if there are any.
    pub(super) fn run_actions(
        &self,
        runtime: Runtime,
        report: &mut Report,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Option<Database>> {
        let (declarations, mut session, mut with_rules) = (&self.loaded.declarations, Session::default(), None);
        for (number, action) in declarations.actions.iter().enumerate() {
            let runtime = Runtime { database: with_rules.as_ref().unwrap_or(runtime.database), ..runtime };
            match action {
                Action::Train(block) if self.options.model.is_some() && !self.options.keeps_training => {
                    let hint = "add --keep-training to train it further";
                    self.warn(report, "a model is loaded, so this block does not run", hint, Some(block.span));
                }
                Action::Train(block) => {
                    if !block.resumes {
                        session = Session::new(number);
                    }
                    self.train(runtime, block, &mut session, report, observe)?;
                }
                Action::Evaluate(block) => self.evaluate(runtime, block, report)?,
                Action::Mine(block) => {
                    let (evaluation, database) = learn::mine(&runtime, declarations, block)?;
                    report.evaluations.push(evaluation);
                    with_rules = Some(database);
                }
            }
            action.name().and(report.evaluations.last()).into_iter().for_each(|last| observe(Event::Evaluated(last)));
        }
        if let Some(span) = tasks::evidence_place(&self.loaded.database) {
            let hint = "to condition an example, put the goal in its rule";
            self.warn(report, "evidence applies to queries, not to examples", hint, Some(span));
        }
        Ok(with_rules)
    }

    fn train(
        &self,
        runtime: Runtime,
        block: &Train,
        session: &mut Session,
        report: &mut Report,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let (runtime, declarations) =
            (Runtime { database: &learn::with_given(&runtime, &block.on)?, ..runtime }, &self.loaded.declarations);
        let training = learn::train(&runtime, &self.networks, declarations, block, session, &mut |step| {
            observe(Event::Step(step))
        })?;
        if training.skipped > 0 {
            let message = format!("examples without a proof were skipped ({} in all)", training.skipped);
            self.warn(report, &message, "remove `unprovable = skip` to see the first", Some(block.span));
        }
        observe(Event::Trained(&training));
        report.trainings.push(training);
        Ok(())
    }

    fn evaluate(&self, runtime: Runtime, block: &Evaluate, report: &mut Report) -> Result<()> {
        let runtime = Runtime { database: &learn::with_given(&runtime, &block.on)?, ..runtime };
        let evaluation = learn::evaluate(&runtime, &self.loaded.declarations, block)?;
        if evaluation.unprovable > 0 {
            let message = format!("examples without a proof count as wrong ({} in all)", evaluation.unprovable);
            self.warn(report, &message, "check that their labels are among the goal's answers", Some(block.span));
        }
        if evaluation.has_collapsed {
            let hint = "lower the learning rate, or bring the inputs nearer to zero, as `standardize(Goal, 0.1)` does";
            self.warn(report, "the network has collapsed: it gives every case the same values", hint, Some(block.span));
        }
        report.evaluations.push(evaluation);
        Ok(())
    }
}
