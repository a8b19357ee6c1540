//! Whole worlds given the evidence: the likeliest one, the likeliest values of the queries, and random ones.

use super::evidence::{conditioned, observations, truths};
use super::marginals::atoms;
use super::{Goal, choices};
use crate::diagnostic::{Result, fault};
use crate::ground::{Truth, Weights};
use crate::infer::{Circuit, Part, Planner, Real, Subject, Wide, Worlds, draw, parts};
use crate::limits::{Limits, Usage};
use crate::term::Term;
use hashbrown::HashMap;
use std::time::Instant;

/// The most samples that the `sample` task lists.
const MAX_SAMPLES: usize = 10_000_000;

pub struct Assignment {
    pub atoms: Vec<(String, bool)>,
    pub probability: Wide,
    pub log_evidence: f64,
}

/// The choices that the queries and the evidence depend on, and the circuits of the evidence.
struct Relevant {
    names: Vec<String>,
    queries: Vec<Truth>,
    parts: Vec<Part>,
    /// By the graph's number for each variable.
    distributions: HashMap<u32, Vec<f64>>,
    evidence: crate::infer::Plan,
    log_evidence: f64,
}

impl Relevant {
    fn new(planner: &mut Planner, goals: &[Goal]) -> Result<Relevant> {
        let observations = observations(&mut planner.grounder)?;
        let ((names, queries), evidence) = (atoms(planner, goals)?, planner.plan(&truths(&observations), &[])?);
        let (parts, log_evidence) = (
            parts(&planner.grounder.graph, &truths(&observations), &queries),
            conditioned(planner, &evidence, &observations)?.evidence.ln().min(0.),
        );
        let variables: Vec<u32> = parts.iter().flat_map(|part| part.variables.clone()).collect();
        let distributions = planner.grounder.world.oracle.distributions(
            &planner.grounder.store,
            &planner.grounder.graph,
            &variables,
        )?;
        Ok(Relevant {
            names,
            queries,
            parts,
            distributions: variables.into_iter().zip(distributions).collect(),
            evidence,
            log_evidence,
        })
    }

    /// The weights of the evidence's variables, each scaled by `scale`.
    fn weights(&self, scale: impl Fn(&[f64]) -> f64) -> Vec<f64> {
        let scaled = |variable| {
            self.distributions[variable]
                .iter()
                .map(|weight| weight * scale(&self.distributions[variable]))
                .collect::<Vec<_>>()
        };
        self.evidence.variables.iter().flat_map(scaled).collect()
    }

    /// Whether each query holds, in each of up to 64 worlds.
    fn holding(&self, worlds: &[HashMap<u32, usize>]) -> Vec<u64> {
        let mut holding: Vec<u64> =
            self.queries.iter().map(|&query| if query == Truth::TRUE { u64::MAX } else { 0 }).collect();
        for part in &self.parts {
            let mut all = Worlds::new(&part.formula);
            all.set(worlds.len(), |variable, world| worlds[world][&part.variables[variable]]);
            part.queries
                .iter()
                .zip(&part.formula.queries)
                .for_each(|(&position, &query)| holding[position] = all.all(&[query]));
        }
        holding
    }

    /// As in ProbLog, the values of a choice that nothing mentions are one outcome. Gives the others of each variable.
    fn merge_unmentioned(&mut self) -> Vec<(u32, Vec<usize>)> {
        let mut all = Vec::new();
        for Part { formula, variables, .. } in &self.parts {
            let mut mentioned = vec![Vec::new(); variables.len()];
            for literal in (0..formula.atoms())
                .flat_map(|atom| formula.bodies(atom).flatten())
                .chain(&formula.evidence)
                .chain(&formula.queries)
            {
                if let Subject::Value { variable, value } = literal.subject {
                    mentioned[variable as usize].push(value as usize);
                }
            }
            for (&variable, mut values) in variables.iter().zip(mentioned) {
                values.sort_unstable();
                values.dedup();
                let distribution = self.distributions.entry(variable).or_default();
                let others: Vec<usize> =
                    (0..distribution.len()).filter(|value| values.binary_search(value).is_err()).collect();
                let rest: f64 = others.iter().map(|&value| std::mem::take(&mut distribution[value])).sum();
                others.last().into_iter().for_each(|&last| distribution[last] = rest);
                all.push((variable, values));
            }
        }
        all
    }
}

fn likeliest(values: &[f64]) -> usize {
    (0..values.len()).rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

/// The likeliest values of all relevant choices. It lists the queries or, if there are none, the choices' heads.
pub fn likeliest_world(planner: &mut Planner, goals: &[Goal]) -> Result<Assignment> {
    let mut relevant = Relevant::new(planner, goals)?;
    let mentioned = relevant.merge_unmentioned();
    let mut world: HashMap<u32, usize> =
        relevant.distributions.iter().map(|(&variable, values)| (variable, likeliest(values))).collect();
    // With each variable's best weight scaled to 1, a branch that leaves a variable out has taken its best.
    let weights = relevant.weights(|values| 1. / values[likeliest(values)]);
    for (circuit, range, variables) in relevant.evidence.circuits() {
        let values = circuit.values(&weights[range], |a: Wide, b| if b.exceeds(a) { b } else { a });
        world.extend(
            circuit.descend(&values, likeliest).into_iter().map(|(variable, value)| (variables[variable], value)),
        );
    }
    let probability = mentioned
        .iter()
        .fold(Wide::ONE, |all, (variable, _)| all.times(Wide::of(relevant.distributions[variable][world[variable]])));
    let holding = relevant.holding(std::slice::from_ref(&world));
    let mut atoms: Vec<(String, bool)> =
        relevant.names.into_iter().zip(holding.into_iter().map(|worlds| worlds & 1 == 1)).collect();
    for (variable, values) in mentioned.into_iter().filter(|_| goals.is_empty()) {
        let heads = choices(&mut planner.grounder, variable);
        atoms.extend(
            values.into_iter().filter_map(|value| Some((heads.get(value)?.clone(), world[&variable] == value))),
        );
    }
    Ok(Assignment { atoms, probability, log_evidence: relevant.log_evidence })
}

/// For each of `count` worlds drawn given the evidence, the answers that hold in it.
pub fn sample_worlds(planner: &mut Planner, goals: &[Goal], count: usize) -> Result<(Vec<Vec<String>>, f64)> {
    if count > MAX_SAMPLES {
        return Err(fault(
            format!("{count} samples are too many to list"),
            format!("ask for at most {MAX_SAMPLES}, or use the semantics `sample(N)`"),
        ));
    }
    let (relevant, start) = (Relevant::new(planner, goals)?, Instant::now());
    let weights = relevant.weights(|_| 1.);
    let circuits: Vec<_> = relevant
        .evidence
        .circuits()
        .map(|(circuit, range, variables)| (circuit, circuit.values(&weights[range], Wide::plus), variables))
        .collect();
    let world = |number: usize| {
        let random = planner.runtime.random.named("samples").numbered(number as u64);
        let prior = relevant
            .distributions
            .iter()
            .map(|(&variable, values)| (variable, draw(values, random.uniform(variable.into()))));
        let (mut world, mut draws): (HashMap<u32, usize>, _) =
            (prior.collect(), (0..).map(move |at| random.named("evidence").uniform(at)));
        for (circuit, values, variables) in &circuits {
            let chosen = circuit.descend(values, |shares| draw(shares, draws.next().unwrap_or_default()));
            world.extend(chosen.into_iter().map(|(variable, value)| (variables[variable], value)));
        }
        world
    };
    let (mut samples, mut memory) = (Vec::with_capacity(count), 0);
    for first in (0..count).step_by(64) {
        planner
            .runtime
            .limits
            .check(start, Usage { memory, depth: 0 }, || ("sampling".into(), "ask for fewer samples".into()))?;
        let worlds: Vec<_> = (first..count.min(first + 64)).map(world).collect();
        let holding = relevant.holding(&worlds);
        let sample = |at: usize| {
            relevant
                .names
                .iter()
                .zip(&holding)
                .filter(|(_, worlds)| *worlds >> at & 1 == 1)
                .map(|(name, _)| name.clone())
                .collect::<Vec<_>>()
        };
        samples.extend((0..worlds.len()).map(sample));
        memory += samples[first..].iter().flatten().map(|name| name.len() + 40).sum::<usize>();
    }
    Ok((samples, relevant.log_evidence))
}

/// The likeliest values of the queries together, whatever else holds, and their probability given the evidence.
pub fn likeliest_queries(planner: &mut Planner, goals: &[Goal]) -> Result<Assignment> {
    let observations = observations(&mut planner.grounder)?;
    let ((names, queries), mut evidence) = (atoms(planner, goals)?, truths(&observations));
    let plain = planner.plan(&evidence, &[])?;
    let log_evidence = conditioned(planner, &plain, &observations)?.evidence.ln().min(0.);
    // Each query gets a switch that must agree with it. Weights of 1 leave the query free, and a 0 fixes it.
    let (graph, mut switches) = (&mut planner.grounder.graph, HashMap::new());
    for (position, &query) in queries.iter().enumerate().filter(|(_, query)| query.node() != 0) {
        let switch = graph.add_variable(0, Term::index(position), Weights::Fixed([1., 1.].into()));
        let is_on = graph.variables[switch as usize].takes(0);
        evidence.push(graph.any([[query, is_on], [!query, !is_on]]));
        switches.insert(switch, position);
    }
    let plan = planner.plan(&evidence, &[])?;
    let (mut weights, mut probability) = (planner.runtime.weights(&plan)?, Wide::ONE);
    let mut atoms: Vec<(String, bool)> =
        names.into_iter().zip(queries.iter().map(|&query| query == Truth::TRUE)).collect();
    for (circuit, range, variables) in plan.circuits() {
        let own: Vec<(usize, usize)> = (0..variables.len())
            .filter_map(|at| Some((circuit.first_weight(at), *switches.get(&variables[at])?)))
            .collect();
        let weights = &mut weights[range];
        let (total, mut search) = (
            circuit.joint(weights).0,
            Switches { circuit, limits: planner.runtime.limits, start: Instant::now(), best: (Wide::ZERO, Vec::new()) },
        );
        search.fix(weights, &mut own.iter().map(|own| own.0).collect())?;
        own.iter().for_each(|&(weight, position)| atoms[position].1 = search.best.1[weight] > 0.);
        probability = probability.times(search.best.0.over(total));
    }
    Ok(Assignment { atoms, probability, log_evidence })
}

/// Branch and bound. Fixing one more switch never raises the probability.
struct Switches<'a> {
    circuit: &'a Circuit,
    limits: &'a Limits,
    start: Instant,
    best: (Wide, Vec<f64>),
}

impl Switches<'_> {
    fn fix(&mut self, weights: &mut [f64], free: &mut Vec<usize>) -> Result<()> {
        self.limits.check(self.start, Usage::default(), || {
            ("the search for the likeliest queries".into(), "ask fewer queries, or use `--task mpe`".into())
        })?;
        let mut slopes = vec![0.; weights.len()];
        let here = self.circuit.gradient(weights, &mut slopes);
        // No completion beats the likelier value of the least settled switch.
        let lead = |&first: &usize| slopes[first].max(slopes[first + 1]);
        let least_settled = (0..free.len()).min_by(|&a, &b| lead(&free[a]).total_cmp(&lead(&free[b])));
        if !here
            .times(Wide::of(least_settled.map_or(1., |at| lead(&free[at]))))
            .exceeds(self.best.0.times(Wide::of(1. + 1e-12)))
        {
            return Ok(());
        }
        let Some(first) = least_settled.map(|at| free.swap_remove(at)) else {
            self.best = (here, weights.to_vec());
            return Ok(());
        };
        let less_likely = usize::from(slopes[first] > slopes[first + 1]);
        for ruled_out in [first + less_likely, first + 1 - less_likely] {
            weights[ruled_out] = 0.;
            crate::limits::deeper(|| self.fix(weights, free))?;
            weights[ruled_out] = 1.;
        }
        free.push(first);
        Ok(())
    }
}
