//! Every method of the race, alone, against the others on random programs. `tests/` checks the winner by brute force.

use super::*;
use crate::ground::{Graph, Truth, Weights};
use crate::infer::formula::parts;
use crate::random::Stream;
use crate::term::Term;
use candle_core::{Device, Var};

/// Layers of atoms. A body may read its own layer, which makes cycles, and negates only what lies below.
fn random_formulas(seed: u64) -> Vec<Formula> {
    let (mut graph, mut draws) = (Graph::default(), (0..).map(|at| Stream::new(seed).uniform(at)));
    let mut below = |count: usize| (draws.next().unwrap() * count as f64) as usize;
    let mut lower: Vec<Truth> = Vec::new();
    for number in 0..3 + below(8) {
        let size = 2 + below(3);
        let variable = graph.add_variable(0, Term::index(number), Weights::Fixed(vec![0.; size].into()));
        lower.extend((0..size - below(2)).map(|value| graph.variables[variable as usize].takes(value)));
    }
    for _ in 0..1 + below(3) {
        let layer: Vec<Truth> = (0..1 + below(5)).map(|_| graph.add_atom()).collect();
        for (at, &atom) in layer.iter().enumerate() {
            for rule in 0..1 + below(3) {
                let length = if below(12) == 0 { 6 } else { 1 + below(2) };
                let mut body: Vec<Truth> = (0..length)
                    .map(|_| (lower[below(lower.len())], below(4)))
                    .map(|(truth, sign)| if sign == 0 { !truth } else { truth })
                    .collect();
                // The first rule of each atom is founded, as it is after grounding.
                let reach = if rule == 0 { at } else { layer.len() };
                for _ in 0..1 + seed % 2 {
                    body.extend((reach > 0 && below(3) > 0).then(|| layer[below(reach)]));
                }
                graph.add_body(atom, &body);
            }
        }
        lower.extend(layer.iter().chain(&layer));
    }
    let mut roots = (0..6)
        .map(|_| (lower[lower.len() - 1 - below(lower.len().min(14))], below(3)))
        .map(|(truth, sign)| if sign == 0 { !truth } else { truth });
    let evidence: Vec<Truth> = roots.by_ref().take(seed as usize % 3).collect();
    parts(&graph, &evidence, &roots.collect::<Vec<_>>()).into_iter().map(|part| part.formula).collect()
}

fn random_weights(formula: &Formula, seed: u64) -> Vec<f64> {
    let distribution = |(&size, variable): (&u32, u64)| {
        let raw: Vec<f64> = (0..size.into()).map(|at| 0.1 + Stream::new(seed).numbered(variable).uniform(at)).collect();
        raw.iter().map(|weight| weight / raw.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    formula.sizes.iter().zip(0..).flat_map(distribution).collect()
}

/// Small turns, so that every method is also stopped and resumed.
fn finish(method: &mut dyn Method) -> Circuit {
    loop {
        if let Status::Finished(circuit) = method.advance(40) {
            return circuit;
        }
    }
}

#[test]
fn all_methods_agree() {
    let mut sweeps = 0;
    for seed in 0..2000 {
        for formula in random_formulas(seed) {
            let (weights, steps) = (random_weights(&formula, seed), Steps::new(&formula));
            let results = |circuit: Circuit| {
                let (evidence, queries) = circuit.joint(&weights);
                queries.iter().chain([&evidence]).map(|value| value.to_f64()).collect::<Vec<_>>()
            };
            let expected = results(finish(&mut first_method(&formula)));
            for (number, mut method) in other_methods(&formula, &steps).into_iter().enumerate() {
                let found = results(finish(&mut *method));
                assert_eq!(found.len(), expected.len());
                assert!(
                    found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-12),
                    "seed {seed}, method {number}: {found:?}, not {expected:?}"
                );
                sweeps += usize::from(number > 0 && steps.is_cyclic.contains(&true));
            }
        }
    }
    assert!(sweeps > 300, "only {sweeps} sweeps met a cycle");
}

#[test]
fn a_circuits_gradient_matches_its_plain_form_and_finite_differences() {
    for (seed, formula) in (0..60)
        .filter(|seed| seed % 3 > 0)
        .flat_map(|seed| random_formulas(seed).into_iter().map(move |formula| (seed, formula)))
    {
        let (circuit, weights) = (race(&formula, &Limits::default()).unwrap(), random_weights(&formula, seed));
        let mut slopes = vec![0.; weights.len()];
        let evidence = circuit.gradient(&weights, &mut slopes).to_f64();
        let plain_weights = Var::from_slice(&weights, weights.len(), &Device::Cpu).unwrap();
        let plain = circuit.plain(&plain_weights).unwrap();
        assert!((plain.to_scalar::<f64>().unwrap() - evidence).abs() < 1e-12);
        let plain_slopes = plain
            .backward()
            .unwrap()
            .get(&plain_weights)
            .map_or(vec![0.; weights.len()], |slopes| slopes.to_vec1().unwrap());
        for at in 0..weights.len() {
            let mut moved = weights.clone();
            moved[at] += 1e-7;
            let difference = (circuit.joint(&moved).0.to_f64() - evidence) / 1e-7;
            assert!(
                (slopes[at] * evidence - plain_slopes[at]).abs() < 1e-12
                    && (plain_slopes[at] - difference).abs() < 1e-6,
                "seed {seed}"
            );
        }
    }
}
