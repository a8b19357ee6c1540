//! Runs the task that the options ask for, and puts its result in the report.

use super::{Explanation, Outcome, Place, Program, ProofStep, ProofTree, Report, Task};
use crate::diagnostic::{Cause, Result, Sources, Span, fault};
use crate::infer::Planner;
use crate::program::{Semantics, read_text};
use crate::syntax::{Statement, Statements, parse, show};
use crate::tasks::{self, Answer, Assignment, Goal, Interpretation};
use hashbrown::{HashMap, HashSet};
use std::path::Path;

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

    fn learn(&self, planner: &mut Planner, path: &Path, sources: &mut Sources, report: &mut Report) -> Result<()> {
        let interpretations = interpretations(planner, path, sources)?;
        let mut fit = tasks::learn(planner, &interpretations)?;
        for mut why in fit.left_out.drain(..) {
            why.message = format!("this example is left out, since {}", why.message);
            report.warnings.push(super::Problem::new(&why, sources));
        }
        if !fit.has_converged {
            self.warn(
                report,
                "learning stopped before it had converged",
                "run it again, starting from the learnt probabilities",
                None,
            );
        }
        let database = &self.loaded.database;
        let met: HashSet<Span> = fit.clauses.iter().map(|clause| clause.0).collect();
        for rule in database
            .choices
            .iter()
            .filter(|rule| rule.learnable_group(&database.store).is_some() && !met.contains(&rule.span))
        {
            self.warn(
                report,
                "no example depends on this clause, so it is left as it was",
                "observe something that it leads to",
                Some(rule.span),
            );
        }
        fit.clauses.sort_by_key(|(span, _)| (span.file, span.start));
        let (text, mut program, mut copied) = (&sources.file(0).text, String::new(), 0);
        for instances in fit.clauses.chunk_by(|a, b| a.0 == b.0).filter(|instances| instances[0].0.file == 0) {
            let joined = instances.iter().map(|(_, clause)| clause.as_str()).collect::<Vec<_>>().join("\n");
            program += &text[copied..instances[0].0.start as usize];
            program += joined.strip_suffix('.').unwrap_or(&joined);
            copied = instances[0].0.end as usize;
        }
        program += &text[copied..];
        let clauses = fit.clauses.into_iter().map(|(_, clause)| clause).collect();
        report.outcome = Some(Outcome::Learnt { program, clauses, log_likelihood: fit.log_likelihood });
        Ok(())
    }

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

fn assign(Assignment { atoms, probability, log_evidence }: Assignment, report: &mut Report) {
    report.queries = atoms.into_iter().map(|(atom, holds)| Answer::certain(atom, holds)).collect();
    report.outcome = Some(Outcome::Assignment {
        probability: probability.to_f64().min(1.),
        log_probability: probability.ln().min(0.),
    });
    report.log_evidence = log_evidence;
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

/// Reads examples of `evidence` facts, with a line of dashes between each two.
fn interpretations(planner: &mut Planner, path: &Path, sources: &mut Sources) -> Result<Vec<Interpretation>> {
    let (mut text, mut ends) = (String::new(), Vec::new());
    for line in read_text(path)?.split_inclusive(['\n', '\r']) {
        let is_separator = line.trim_start().starts_with("---");
        ends.extend(is_separator.then_some(text.len() as u32));
        text += &if is_separator { line.replacen('-', "%", 1) } else { line.to_string() };
    }
    let (file, mut examples) =
        (sources.add(&path.display().to_string(), text.clone(), false)?, vec![Vec::new(); ends.len() + 1]);
    for statement in Statements::new(&text, file) {
        let store = &mut planner.grounder.store;
        let (fact, span) = match statement? {
            Statement::Fact(fact) if fact.weight.is_none() => (store.compound(fact.name, &fact.args), fact.span),
            Statement::Clause(span) | Statement::Fact(crate::syntax::PlainFact { span, .. }) => {
                (parse(sources, span, planner.runtime.operators, store, &[])?.node.lower(store), span)
            }
            Statement::Definition { kind, .. } | Statement::Block(crate::syntax::Block { kind, .. }) => {
                (crate::term::Term::NIL, kind)
            }
        };
        let Some(("evidence" | "observe", args @ ([_] | [_, _]))) = store.parts(fact) else {
            return Err(fault(
                "an example holds only evidence",
                "write `evidence(Atom, true).`, and `---` between examples",
            )
            .at(span));
        };
        examples[ends.partition_point(|&end| end <= span.start)].push((args.to_vec(), span));
    }
    examples.retain(|example| !example.is_empty());
    if examples.is_empty() {
        Err(fault(format!("{} has no examples", path.display()), "write `evidence(Atom, true).` lines"))
    } else {
        Ok(examples)
    }
}
