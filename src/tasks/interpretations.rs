//! Learning probabilities from partial interpretations, by expectation maximisation.

use super::evidence::{impossible, observations, observe, truths};
use crate::diagnostic::{Fault, Result, Span, fault};
use crate::ground::{Weight, Weights};
use crate::infer::{Plan, Planner};
use crate::learn::clause_text;
use crate::limits::Usage;
use crate::random::Stream;
use crate::term::Term;
use hashbrown::HashMap;
use std::time::Instant;

/// The likelihood may have several peaks, so where a start is left open, this many are tried.
const STARTS: u64 = 5;
/// A climb ends when a step gains less than this share of the log-likelihood.
const TOLERANCE: f64 = 1e-12;
const MAX_STEPS: usize = 10_000;

/// The arguments of each `evidence` fact of one example.
pub type Interpretation = Vec<(Vec<Term>, Span)>;

pub struct Fit {
    pub log_likelihood: f64,
    /// The place of each learnable clause, and the text of each of its instances.
    pub clauses: Vec<(Span, String)>,
    pub has_converged: bool,
    /// Why each example that was left out is impossible.
    pub left_out: Vec<Fault>,
}

/// The probabilities of one learnable clause.
struct Parameters {
    start: Vec<f64>,
    /// The values that share what the fixed ones leave.
    free: Vec<usize>,
    /// Whether a start is `t(_)`.
    is_open: bool,
}

struct Example {
    plan: Plan,
    count: f64,
    weights: Vec<f64>,
    /// Where in `weights` each instance of a learnable clause is, and which clause it is.
    learnable: Vec<(usize, usize)>,
}

type Model = Vec<Vec<f64>>;

fn first_shift(weights: &Weights<Term>) -> Option<Term> {
    let Weights::Mixed(weights) = weights else { return None };
    weights.iter().find_map(|weight| if let Weight::Learnt { shift, .. } = weight { *shift } else { None })
}

impl Parameters {
    fn new(weights: &[Weight<Term>], is_open: bool) -> Parameters {
        let start = |weight: &Weight<Term>| {
            if let Weight::Fixed(start) | Weight::Learnt { start, .. } = *weight { start } else { 0. }
        };
        let heads = weights.iter().filter(|weight| matches!(weight, Weight::Learnt { shift: Some(_), .. })).count();
        // As in ProbLog, several learnable heads leave nothing for "no head".
        let is_free =
            |&value: &usize| matches!(weights[value], Weight::Learnt { shift, .. } if shift.is_some() || heads == 1);
        let mut parameters = Parameters {
            start: weights.iter().map(start).collect(),
            free: (0..weights.len()).filter(is_free).collect(),
            is_open,
        };
        if let (Some(Weight::Learnt { start: rest, shift: None }), true) = (weights.last(), heads > 1) {
            parameters.start[weights.len() - 1] = 0.;
            let start = parameters.start.clone();
            parameters.start[parameters.free[0]] += rest;
            parameters.start = parameters.shared(&parameters.start, |value| start[value]);
        }
        parameters
    }

    /// `probabilities`, with the free values' total shared in proportion to `share`, if that is not all zero.
    fn shared(&self, probabilities: &[f64], share: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mass, total) = self
            .free
            .iter()
            .fold((0., 0.), |(mass, total), &value| (mass + probabilities[value], total + share(value)));
        let mut shared = probabilities.to_vec();
        self.free
            .iter()
            .filter(|_| total > 0. && f64::is_finite(total))
            .for_each(|&value| shared[value] = mass * share(value) / total);
        shared
    }
}

/// The log-likelihood of a model, and the model after one step.
fn step(examples: &mut [Example], parameters: &[Parameters], model: &Model) -> (f64, Model) {
    let (mut counts, mut log_likelihood): (Model, _) = (model.iter().map(|own| vec![0.; own.len()]).collect(), 0.);
    for Example { plan, count, weights, learnable } in examples {
        learnable
            .iter()
            .for_each(|&(first, clause)| weights[first..][..model[clause].len()].copy_from_slice(&model[clause]));
        let (evidence, slopes) = plan.slopes(weights);
        log_likelihood += *count * evidence.ln();
        for &(first, clause) in learnable.iter() {
            counts[clause].iter_mut().zip(first..).for_each(|(sum, at)| *sum += *count * weights[at] * slopes[at]);
        }
    }
    (
        log_likelihood,
        parameters
            .iter()
            .zip(model)
            .zip(&counts)
            .map(|((own, old), counts)| own.shared(old, |value| counts[value]))
            .collect(),
    )
}

/// Climbs to a peak. While steps keep gaining they are stretched, since plain ones crawl near 0 and 1.
fn climb(
    planner: &Planner,
    examples: &mut [Example],
    parameters: &[Parameters],
    mut model: Model,
    start: Instant,
) -> Result<(f64, Model, bool)> {
    let ((mut best, mut next), mut stretch) = (step(examples, parameters, &model), 1.);
    for _ in 0..MAX_STEPS {
        planner.runtime.limits.check(start, Usage::default(), || ("learning".into(), "use fewer examples".into()))?;
        let stretched = |((own, old), new): ((&Parameters, &Vec<f64>), &Vec<f64>)| {
            own.shared(new, |value| {
                if new[value] > 0. {
                    new[value] * (new[value] / old[value]).powf(stretch - 1.).clamp(0.01, 100.)
                } else {
                    0.
                }
            })
        };
        let tried: Model = parameters.iter().zip(&model).zip(&next).map(stretched).collect();
        let (log_likelihood, after) = step(examples, parameters, &tried);
        let gains = log_likelihood - best > TOLERANCE * (1. + best.abs());
        if log_likelihood >= best {
            (best, model, next) = (log_likelihood, tried, after);
        }
        if !gains && stretch == 1. {
            return Ok((best, model, true));
        }
        stretch = if gains { 1.5 * stretch } else { 1. };
    }
    Ok((best, model, false))
}

pub fn learn(planner: &mut Planner, interpretations: &[Interpretation]) -> Result<Fit> {
    let (mut examples, mut positions, mut left_out) = (Vec::<Example>::new(), HashMap::new(), Vec::new());
    let common = observations(&mut planner.grounder)?;
    for interpretation in interpretations {
        let mut observed = common.clone();
        interpretation
            .iter()
            .try_for_each(|(args, span)| observe(&mut planner.grounder, args, *span, &mut observed))?;
        let mut evidence = truths(&observed);
        evidence.sort_unstable();
        let position = *positions.entry(evidence.clone()).or_insert(examples.len());
        if position == examples.len() {
            let plan = planner.plan(&evidence, &[])?;
            let weights = planner.runtime.weights(&plan)?;
            // As in ProbLog, an impossible example is reported and left out.
            if plan.slopes(&weights).0.is_zero() {
                positions.remove(&evidence);
                left_out.push(impossible(planner, &observed)?);
                continue;
            }
            examples.push(Example { weights, plan, count: 0., learnable: Vec::new() });
        }
        examples[position].count += 1.;
    }
    if let Some(fault) = left_out.pop_if(|_| examples.is_empty()) {
        return Err(fault);
    }
    let (store, clauses, choices) =
        (&planner.grounder.store, &planner.grounder.learnable.variables, &planner.runtime.database.choices);
    let numbers: HashMap<Option<Term>, usize> =
        clauses.iter().enumerate().map(|(number, clause)| (first_shift(&clause.weights), number)).collect();
    let is_open = |rule: u32| {
        store
            .as_list(choices[rule as usize].weights)
            .unwrap_or_default()
            .iter()
            .any(|&weight| store.args(weight).first().is_some_and(|start| !start.is_ground()))
    };
    let parameters: Vec<Parameters> = clauses
        .iter()
        .map(|clause| {
            Parameters::new(
                if let Weights::Mixed(weights) = &clause.weights { weights } else { &[] },
                is_open(clause.rule),
            )
        })
        .collect();
    for example in &mut examples {
        let mut first = 0;
        for weights in
            example.plan.variables.iter().map(|&variable| &planner.grounder.graph.variables[variable as usize].weights)
        {
            example.learnable.extend(numbers.get(&first_shift(weights)).map(|&clause| (first, clause)));
            first += weights.size();
        }
    }
    let (mut best, start) = (None::<(f64, Model, bool)>, Instant::now());
    for attempt in 0..if parameters.iter().any(|own| own.is_open) { STARTS } else { 1 } {
        // The first attempt starts from even shares, so that what the examples leave open stays even.
        let drawn = |(own, number): (&Parameters, u64)| {
            let random: Stream = planner.runtime.random.named("starts").numbered(attempt).numbered(number);
            own.shared(&own.start, |value| {
                if own.is_open && attempt > 0 { 0.1 + random.uniform(value as u64) } else { own.start[value] }
            })
        };
        let found = climb(planner, &mut examples, &parameters, parameters.iter().zip(0..).map(drawn).collect(), start)?;
        best = best.filter(|best| found.0 <= best.0 + 1e-7 * (1. + best.0.abs())).or(Some(found));
    }
    let (log_likelihood, model, has_converged) = best.unwrap_or_default();
    if !log_likelihood.is_finite() {
        let hint = "the learnable heads of a disjunction leave nothing for \"no head\"; add a head for that case";
        return Err(fault("no probabilities make every example possible", hint));
    }
    let text = |(clause, probabilities): (&crate::ground::Variable, Vec<f64>)| {
        let (rule, weights) = (
            &choices[clause.rule as usize],
            probabilities.iter().map(|probability| format!("{:?}", (probability * 1e10).round() / 1e10)),
        );
        (
            rule.span,
            clause_text(store, planner.runtime.operators, rule, &weights.collect::<Vec<_>>(), store.args(clause.key)),
        )
    };
    Ok(Fit {
        log_likelihood: log_likelihood.min(0.),
        clauses: clauses.iter().zip(model).map(text).collect(),
        has_converged,
        left_out,
    })
}
