//! The decisions with the highest expected utility. Those that do not bear on each other are searched apart.

use super::evidence::{observations, stated, truths};
use super::heads;
use super::marginals::solve;
use crate::diagnostic::{At, Result, fault};
use crate::ground::{Truth, Weights};
use crate::infer::{Circuit, Planner};
use crate::limits::Usage;
use crate::term::arithmetic;
use std::ops::Range;
use std::time::Instant;

/// Every strategy for decisions that bear on each other is tried, so there may be only this many.
const MAX_STRATEGIES: f64 = (1u64 << 32) as f64;

pub struct Strategy {
    pub decisions: Vec<(String, bool)>,
    pub score: f64,
}

pub fn decide(planner: &mut Planner) -> Result<Strategy> {
    let (evidence, mut outcomes, mut utilities) =
        (truths(&observations(&mut planner.grounder)?), Vec::new(), Vec::new());
    for (args, span) in stated(&mut planner.grounder, "utility", 2)? {
        let utility = arithmetic::constant(&planner.grounder.store, args[1]).at(span)?.to_f64();
        outcomes.extend(solve(planner, (args[0], span))?.truths);
        utilities.resize(outcomes.len(), utility);
    }
    // Any weights will do to have the others worked out, since the search sets these.
    let mut is_decision = Vec::new();
    for variable in &mut planner.grounder.graph.variables {
        is_decision.push(matches!(variable.weights, Weights::Decision { .. }));
        if let Weights::Decision { values } = variable.weights {
            variable.weights = Weights::Fixed(vec![0.; values].into());
        }
    }
    let plan = planner.plan(&evidence, &outcomes)?;
    let mut weights = planner.runtime.weights(&plan)?;
    let certain = outcomes.iter().zip(&utilities).filter(|(outcome, _)| **outcome == Truth::TRUE);
    let mut strategy = Strategy { decisions: Vec::new(), score: certain.fold(0., |sum, (_, utility)| sum + utility) };
    let impossible =
        || fault("the evidence is impossible under every strategy", "correct an observation, or the rules");
    for ((circuit, range, variables), queries) in plan.circuits().zip(plan.queries()) {
        let own: Vec<usize> = (0..variables.len()).filter(|&at| is_decision[variables[at] as usize]).collect();
        let ranges: Vec<Range<usize>> =
            own.iter().map(|&at| circuit.first_weight(at)..circuit.first_weight(at + 1)).collect();
        let utilities: Vec<f64> = queries.iter().map(|&query| utilities[query]).collect();
        let (score, values) =
            search(planner, circuit, &mut weights[range], &ranges, &utilities)?.ok_or_else(impossible)?;
        strategy.score += score;
        for (&at, chosen) in own.iter().zip(values) {
            strategy.decisions.extend(
                heads(&mut planner.grounder, variables[at])
                    .into_iter()
                    .enumerate()
                    .map(|(value, head)| (head, value == chosen)),
            );
        }
    }
    strategy.decisions.sort();
    if evidence.contains(&Truth::FALSE) { Err(impossible()) } else { Ok(strategy) }
}

/// The best score, and each decision's value for it. Of equal strategies it is the one that does least.
fn search(
    planner: &Planner,
    circuit: &Circuit,
    weights: &mut [f64],
    decisions: &[Range<usize>],
    utilities: &[f64],
) -> Result<Option<(f64, Vec<usize>)>> {
    let advice = "group them into disjunctions such as `?::a; ?::b`, or decide in stages";
    if decisions.iter().map(|values| values.len() as f64).product::<f64>() > MAX_STRATEGIES {
        return Err(fault(
            format!(
                "{} decisions bear on each other, which gives more than {MAX_STRATEGIES} strategies",
                decisions.len()
            ),
            advice,
        ));
    }
    let (mut values, mut best, start): (Vec<usize>, Option<(f64, Vec<usize>)>, _) =
        (decisions.iter().map(|values| values.len() - 1).collect(), None, Instant::now());
    loop {
        planner.runtime.limits.check(start, Usage::default(), || {
            (format!("the search over {} decisions", decisions.len()), advice.into())
        })?;
        for (range, &value) in decisions.iter().zip(&values) {
            range.clone().for_each(|at| weights[at] = f64::from(at == range.start + value));
        }
        let (evidence, joint) = circuit.joint(weights);
        let score: f64 =
            joint.iter().zip(utilities).map(|(joint, utility)| joint.over(evidence).to_f64() * utility).sum();
        if !evidence.is_zero() && best.as_ref().is_none_or(|best| score > best.0 + 1e-12 * best.0.abs()) {
            best = Some((score, values.clone()));
        }
        let Some(next) = values.iter().position(|&value| value > 0) else { return Ok(best) };
        values[next] -= 1;
        values.iter_mut().zip(decisions).take(next).for_each(|(value, range)| *value = range.len() - 1);
    }
}
