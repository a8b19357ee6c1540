//! Runs the task that the options ask for, and puts its result in the report.

use super::{Outcome, Program, Report, Task};
use crate::diagnostic::{Cause, Result, Sources, fault};
use crate::infer::Planner;
use crate::program::Semantics;
use crate::tasks::{self, Answer, Assignment, Goal};

impl Program {
    pub(super) fn run_task(
        &self,
        planner: &mut Planner,
        goals: &[Goal],
        sources: &mut Sources,
        report: &mut Report,
    ) -> Result<()> {
        if self.options.task != Task::Probability && planner.semantics != Semantics::Exact {
            let message = format!("the semantics {} is only for the task `prob`", planner.semantics);
            return Err(fault(message, "use `--semantics exact` with this task").because(Cause::WrongCall));
        }
        report.semantics = planner.semantics;
        match &self.options.task {
            Task::Probability => self.answer(planner, goals, sources, report)?,
            Task::LikeliestWorld => assign(tasks::likeliest_world(planner, goals)?, report),
            Task::LikeliestQueries => assign(tasks::likeliest_queries(planner, goals)?, report),
            Task::Decide => {
                let tasks::Strategy { decisions, mut score } = tasks::decide(planner)?;
                if decisions.is_empty() {
                    let message = format!(
                        "no utility depends on a decision, so as in ProbLog the score is 0; the expected utility is {}",
                        std::mem::take(&mut score) as f32
                    );
                    self.warn(report, &message, "write a decision as `?::atom.`", None);
                }
                report.outcome = Some(Outcome::Strategy { decisions, score });
            }
            Task::Sample(count) => {
                let (samples, log_evidence) = tasks::sample_worlds(planner, goals, *count)?;
                (report.outcome, report.log_evidence) = (Some(Outcome::Samples(samples)), log_evidence);
            }
            Task::Learn(path) => self.learn(planner, path, sources, report)?,
        }
        Ok(())
    }
}

fn assign(Assignment { atoms, probability, log_evidence }: Assignment, report: &mut Report) {
    report.queries = atoms.into_iter().map(|(atom, holds)| Answer::certain(atom, holds)).collect();
    report.outcome = Some(Outcome::Assignment {
        probability: probability.to_f64().min(1.),
        log_probability: probability.ln().min(0.),
    });
    report.log_evidence = log_evidence;
}
