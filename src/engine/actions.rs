//! Runs a program's actions.

use super::{Event, Problem, Program, Report};
use crate::diagnostic::{Result, Span};
use crate::infer::{Planner, Runtime};
use crate::learn::{self, Calibrator, Journal, Session, Setting, Situation};
use crate::program::{Action, Database, Evaluate, Sets, Train};

impl Program {
    /// Gives the database as they leave it, with the mined rules in it.
    pub(super) fn run_actions(
        &self,
        runtime: Runtime,
        (outer, journal): (&Situation, Option<&Journal>),
        actions: &[Action],
        report: &mut Report,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Database> {
        let (declarations, mut session, mut database) =
            (&self.loaded.declarations, Session::default(), outer.database.clone());
        let skips_training = self.options.model.is_some() && !self.options.keeps_training;
        for (number, action) in actions.iter().enumerate() {
            let plain = Situation::new(outer.networks.clone(), database.clone())?;
            let runtime = plain.runtime(runtime);
            let given = |sets: &Sets| Situation::new(outer.networks.clone(), learn::with_given(&runtime, &sets.given)?);
            let done = report.evaluations.len();
            match action {
                Action::Train(block) if !block.is_wanted => {}
                Action::Train(block) if skips_training => self.warn_of_skipping(report, block.span),
                Action::Folds(block) if skips_training => self.warn_of_skipping(report, block.span),
                Action::Calibrate(block) => {
                    let setting = Setting { situation: &given(&block.on)?, declarations, actions, journal };
                    let runtime = setting.situation.runtime(runtime);
                    let calibrator = Calibrator::new(Planner::new(&runtime), setting, block)?;
                    let (evaluation, warnings) = calibrator.finish(&outer.networks.parameters)?;
                    report.warnings.extend(warnings.iter().map(|warning| Problem::new(warning, &self.sources)));
                    report.evaluations.push(evaluation);
                }
                Action::Train(block) => {
                    if !block.resumes {
                        session = Session::new(number);
                    }
                    let setting = Setting { situation: &given(&block.on)?, declarations, actions, journal };
                    self.train(runtime, setting, block, &mut session, report, observe)?;
                }
                Action::Evaluate(block) => {
                    self.evaluate(
                        runtime,
                        Setting { situation: &given(&block.on)?, declarations, actions, journal },
                        block,
                        report,
                    )?;
                }
                Action::Folds(block) => self.cross_validate(runtime, (&plain, journal), block, report, observe)?,
                Action::Export(block) => {
                    let situation = Situation::new(outer.networks.clone(), learn::with_given(&runtime, &block.given)?)?;
                    report.evaluations.push(learn::export(&situation.runtime(runtime), block)?);
                }
                Action::Mine(block) => {
                    let evaluation;
                    (evaluation, database) = learn::mine(&runtime, declarations, block)?;
                    report.evaluations.push(evaluation);
                }
            }
            report.evaluations[done..].iter().for_each(|last| observe(Event::Evaluated(last)));
        }
        Ok(database)
    }

    fn warn_of_skipping(&self, report: &mut Report, span: Span) {
        let hint = "add --keep-training to train it further";
        self.warn(report, "a model is loaded, so this block does not run", hint, Some(span));
    }

    fn train(
        &self,
        runtime: Runtime,
        setting: Setting,
        block: &Train,
        session: &mut Session,
        report: &mut Report,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let (training, warnings) =
            learn::train(runtime, setting, block, session, &mut |step| observe(Event::Step(step)))?;
        report.warnings.extend(warnings.iter().map(|warning| Problem::new(warning, &self.sources)));
        if training.skipped > 0 {
            let message = format!("examples without a proof were skipped ({} in all)", training.skipped);
            self.warn(report, &message, "remove `unprovable = skip` to see the first", Some(block.span));
        }
        observe(Event::Trained(&training));
        report.trainings.push(training);
        Ok(())
    }

    fn evaluate(&self, runtime: Runtime, setting: Setting, block: &Evaluate, report: &mut Report) -> Result<()> {
        let evaluation = learn::evaluate(
            runtime,
            setting,
            &Evaluate { lists_predictions: self.options.lists_predictions, ..block.clone() },
        )?;
        if evaluation.unprovable > 0 {
            let message = format!("examples without a proof count as wrong ({} in all)", evaluation.unprovable);
            self.warn(report, &message, "check that their labels are among the goal's answers", Some(block.span));
        }
        if evaluation.has_collapsed {
            let hint = "lower the learning rate, or bring the inputs nearer to zero, as `standardize(Goal, 0.1)` does";
            self.warn(report, "the network has collapsed: it gives every case the same values", hint, Some(block.span));
        }
        self.warn_of_untrained(setting.situation, report);
        report.evaluations.push(evaluation);
        Ok(())
    }

    pub(super) fn warn_of_untrained(&self, situation: &Situation, report: &mut Report) {
        for learner in situation.used().values().filter(|learner| !learner.is_trained()) {
            let message = format!("{} is untrained, so it says the same of every case", learner.block().indicator());
            let hint = "train it on examples that reach it, or load the model that `lgc run --out DIR` wrote with `--model DIR`";
            if report.warnings.iter().all(|other| other.message != message) {
                self.warn(report, &message, hint, Some(learner.block().span));
            }
        }
    }
}
