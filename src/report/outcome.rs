//! What the tasks and `explain` found, as text and as JSON.

use super::text::{counted, probability, write_answers};
use crate::{Answer, AxiomInstance, AxiomValue, Explanation, FiredClause, Outcome, ProofStep, ProofTree, Reason};
use serde_json::{Map, Value, json};
use std::io::{self, Write};

/// The steps of one proof that the text shows. The JSON has them all.
const SHOWN_STEPS: usize = 200;
/// Likewise for the axioms of a theory.
const SHOWN_AXIOMS: usize = 50;

fn literals(answers: &[Answer]) -> impl Iterator<Item = String> {
    answers.iter().map(|answer| if answer.value == 1. { answer.atom.clone() } else { format!("\\+{}", answer.atom) })
}

pub fn write(outcome: &Outcome, answers: &[Answer], out: &mut impl Write) -> io::Result<()> {
    match outcome {
        Outcome::Assignment { probability: value, log_probability } => {
            literals(answers).try_for_each(|literal| writeln!(out, "{literal}"))?;
            writeln!(out, "% probability: {}", probability(*value, *log_probability))
        }
        Outcome::Strategy { decisions, score } => {
            write_answers(
                &decisions.iter().map(|(atom, holds)| Answer::certain(atom.clone(), *holds)).collect::<Vec<_>>(),
                out,
            )?;
            writeln!(out, "% score: {}", *score as f32)
        }
        Outcome::Samples(samples) => samples.iter().enumerate().try_for_each(|(number, atoms)| {
            out.write_all(if number > 0 { b"---\n" } else { b"" })?;
            atoms.iter().try_for_each(|atom| writeln!(out, "{atom}."))
        }),
        Outcome::Learnt { program, log_likelihood, .. } => {
            writeln!(out, "{}\n% log-likelihood: {log_likelihood:.6}", program.trim_end())
        }
        Outcome::Axioms(all) => write_answers(answers, out).and_then(|()| write_axioms(all, out)),
        Outcome::Explanations(all) if all.is_empty() => {
            write_answers(answers, out).and_then(|()| writeln!(out, "  It has no proof."))
        }
        Outcome::Explanations(all) => all.iter().try_for_each(|explanation| write_explanation(explanation, out)),
    }
}

fn write_axioms(axioms: &[AxiomValue], out: &mut impl Write) -> io::Result<()> {
    for AxiomValue { formula, place, value, weight, instances, worst } in axioms.iter().take(SHOWN_AXIOMS) {
        let weight = if *weight == 1. { String::new() } else { format!("{weight}::") };
        writeln!(
            out,
            "  {value:.4}  {weight}{formula}  % {}:{}, {}",
            place.file,
            place.line,
            counted(*instances, "instance")
        )?;
        for AxiomInstance { bindings, value, atoms } in worst {
            let bindings: Vec<String> = bindings.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            let atoms: String = atoms.iter().map(|(atom, value)| format!("  {atom}: {value:.4}")).collect();
            writeln!(
                out,
                "    {value:.4}  {}{}{atoms}",
                bindings.join(", "),
                if atoms.is_empty() { "" } else { "  %" }
            )?;
        }
    }
    if axioms.len() > SHOWN_AXIOMS {
        writeln!(out, "  % and {} truer axioms, which --json gives", axioms.len() - SHOWN_AXIOMS)?;
    }
    Ok(())
}

fn axiom(AxiomValue { formula, place, value, weight, instances, worst }: &AxiomValue) -> Value {
    let instance = |AxiomInstance { bindings, value, atoms }: &AxiomInstance| {
        let (bindings, atoms): (Value, Value) = (bindings.iter().cloned().collect(), atoms.iter().cloned().collect());
        json!({ "value": value, "bindings": bindings, "atoms": atoms })
    };
    let (file, line, worst): (_, _, Value) = (&place.file, place.line, worst.iter().map(instance).collect());
    json!({
        "formula": formula, "value": value, "weight": weight, "instances": instances, "file": file, "line": line,
        "worst": worst,
    })
}

fn write_reason(Reason { atom, summary, clauses }: &Reason, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "  {atom}: {summary}")?;
    for FiredClause { clause, relevance, bindings, failed, .. } in clauses {
        let bindings = bindings.iter().map(|(name, value)| format!("{name} = {value}"));
        let bindings: Vec<String> = relevance.iter().map(|own| format!("relevance {own:.1}")).chain(bindings).collect();
        writeln!(out, "    {clause}{}{}", if bindings.is_empty() { "" } else { "  % " }, bindings.join(", "))?;
        failed.iter().try_for_each(|test| writeln!(out, "      % not: {test}"))?;
    }
    Ok(())
}

fn write_explanation(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let short = |value: f64| probability(value, value.ln());
    write_answers(std::slice::from_ref(&explanation.answer), out)?;
    for (number, ProofTree { log_probability, steps }) in (1..).zip(&explanation.proofs) {
        writeln!(out, "  proof {number}, with probability {}", probability(log_probability.exp(), *log_probability))?;
        for ProofStep { depth, goal, probability, place, is_repeat } in steps.iter().take(SHOWN_STEPS) {
            let weight = probability.map_or(String::new(), |weight| format!("{}::", short(weight)));
            let place = place.as_ref().map_or(String::new(), |place| format!("  % {}:{}", place.file, place.line));
            writeln!(
                out,
                "    {}{weight}{goal}{}",
                "  ".repeat(*depth),
                if *is_repeat { "  % as above" } else { &place }
            )?;
        }
        if steps.len() > SHOWN_STEPS {
            writeln!(out, "    % and {} more steps, which --json gives", steps.len() - SHOWN_STEPS)?;
        }
    }
    explanation.reasons.iter().try_for_each(|reason| write_reason(reason, out))?;
    if !explanation.influences.is_empty() {
        writeln!(out, "  most sensitive to (change in its probability, per unit of theirs)")?;
    }
    explanation.influences.iter().try_for_each(|each| {
        writeln!(
            out,
            "    {}{:<12}  {}::{}",
            if each.slope < 0. { '-' } else { '+' },
            short(each.slope.abs()),
            short(each.probability),
            each.fact
        )
    })
}

fn explanation(explanation: &Explanation) -> Value {
    let step = |ProofStep { depth, goal, probability, place, is_repeat }: &ProofStep| {
        let (file, line) = place.as_ref().map(|place| (&place.file, place.line)).unzip();
        json!({ "depth": depth, "goal": goal, "probability": probability, "file": file, "line": line, "repeat": is_repeat })
    };
    let proof = |ProofTree { log_probability, steps }: &ProofTree| json!({ "probability": log_probability.exp(), "log_probability": log_probability, "steps": steps.iter().map(step).collect::<Value>() });
    let influences = explanation
        .influences
        .iter()
        .map(|each| json!({ "fact": each.fact, "probability": each.probability, "slope": each.slope }));
    json!({ "atom": explanation.answer.atom, "proofs": explanation.proofs.iter().map(proof).collect::<Value>(), "sensitivities": influences.collect::<Value>(), "reasons": explanation.reasons })
}

/// The keys that an outcome adds to a report.
pub fn json(outcome: &Outcome, answers: &[Answer]) -> Map<String, Value> {
    let mut keys = match outcome {
        Outcome::Assignment { probability, log_probability } => {
            json!({ "probability": probability, "log_probability": log_probability, "assignment": literals(answers).collect::<Value>() })
        }
        Outcome::Strategy { decisions, score } => {
            json!({ "score": score, "decisions": decisions.iter().map(|(atom, holds)| (atom.clone(), u8::from(*holds))).collect::<Value>() })
        }
        Outcome::Axioms(all) => json!({ "axioms": all.iter().map(axiom).collect::<Value>() }),
        Outcome::Samples(samples) => json!({ "samples": samples }),
        Outcome::Learnt { program, clauses, log_likelihood } => {
            json!({ "log_likelihood": log_likelihood, "program": program, "learnt": clauses })
        }
        Outcome::Explanations(all) => json!({ "explanations": all.iter().map(explanation).collect::<Value>() }),
    };
    keys.as_object_mut().map(std::mem::take).unwrap_or_default()
}
