//! The task `lfi`: reads a file of interpretations, and writes the program with the probabilities learnt from them.

use super::{Outcome, Program, Report};
use crate::diagnostic::{Result, Sources, Span, fault};
use crate::files::read_text;
use crate::infer::Planner;
use crate::syntax::{Statement, Statements, parse};
use crate::tasks::{self, Interpretation};
use hashbrown::HashSet;
use std::path::Path;

impl Program {
    pub(super) fn learn(
        &self,
        planner: &mut Planner,
        path: &Path,
        sources: &mut Sources,
        report: &mut Report,
    ) -> Result<()> {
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
