//! Explains a goal by its proofs, and by the clauses of the learned predicates in them.

use super::{Explanation, Outcome, Place, Program, ProofStep, ProofTree, Report, Task};
use crate::diagnostic::{Cause, Sources, fault};
use crate::program::Semantics;
use crate::syntax::show;
use crate::tasks::{self, Answer};
use hashbrown::{HashMap, HashSet};

impl Program {
    /// Explains a goal's likeliest answers, each by up to `proofs` of its likeliest proofs. For a formula or a
    /// theory, it gives that many of each axiom's worst instances. No action runs.
    pub fn explain(&self, goal: &str, proofs: usize) -> Result<Report, super::Error> {
        self.with_goal(goal, |planner, goal, sources, report| {
            if let Some(asked) = tasks::asked(planner, &self.loaded.declarations, goal.0)
                .filter(|_| self.options.task == Task::Probability)
            {
                report.semantics = planner.semantics;
                return self.explain_formula(planner, (goal, asked), proofs, sources, report);
            }
            if self.options.task != Task::Probability
                || self.options.semantics.as_deref().is_some_and(|text| text != "exact")
            {
                return Err(fault("`explain` gives exact probabilities", "leave out --task and --semantics")
                    .because(Cause::WrongCall));
            }
            planner.set_semantics(Semantics::Exact);
            let (explained, answers) = tasks::explain(planner, goal, proofs)?;
            report.queries = explained.iter().map(|each| each.answer.clone()).collect();
            report
                .queries
                .extend((answers == 0).then(|| Answer::certain(show(&planner.grounder.store, goal.0), false)));
            if answers > explained.len() {
                self.warn(
                    report,
                    &format!("of {answers} answers, these are the likeliest"),
                    "bind the goal's variables to explain another",
                    None,
                );
            }
            let (mut explanations, mut seen) = (Vec::new(), HashSet::new());
            for each in explained {
                let (store, mut reasons) = (&planner.grounder.store, Vec::new());
                for line in each.proofs.iter().flat_map(|proof| &proof.1) {
                    let atom = store
                        .parts(line.term)
                        .filter(|parts| matches!(parts, ("\\+" | "not", [_])))
                        .map_or(line.term, |parts| parts.1[0]);
                    if let Some(own) = self.situation.learned_atom(store, atom)?
                        && seen.insert((own.learner.number, own.head.clone()))
                    {
                        reasons.push(own.learner.reason(&own.head)?);
                    }
                }
                explanations.push(Explanation { reasons, ..explanation(each, sources) });
            }
            report.outcome = Some(Outcome::Explanations(explanations));
            Ok(())
        })
    }
}

fn explanation(explained: tasks::Explained, sources: &Sources) -> Explanation {
    let mut places = HashMap::new();
    let mut tree = |(log_probability, lines): (f64, Vec<tasks::Line>)| {
        let step = |line: tasks::Line| {
            let place = line.span.map(|span| places.entry(span).or_insert_with(|| Place::new(span, sources)).clone());
            ProofStep {
                depth: line.depth,
                goal: line.goal,
                probability: line.probability,
                place,
                is_repeat: line.is_repeat,
            }
        };
        ProofTree { log_probability, steps: lines.into_iter().map(step).collect() }
    };
    Explanation {
        answer: explained.answer,
        proofs: explained.proofs.into_iter().map(&mut tree).collect(),
        influences: explained.influences,
        reasons: Vec::new(),
    }
}
