//! Seeded random programs with cycles, negation, disjunctions and evidence, against brute force.

use crate::brute_force::{ATOMS, RandomProgram, World, atom_text};
use crate::{assert_near, options, try_run};
use lgc::{Options, Outcome, Program, Source, Task};
use std::collections::HashMap;

fn mass<'a>(worlds: impl IntoIterator<Item = &'a World>) -> f64 {
    worlds.into_iter().map(|world| world.probability).sum()
}

fn marginal(worlds: &[World], atom: usize) -> f64 {
    mass(worlds.iter().filter(|world| world.atoms >> atom & 1 == 1)) / mass(worlds)
}

fn semantics(text: &str) -> Options {
    options(|options| options.semantics = Some(text.into()))
}

/// The programs whose evidence is possible, with their worlds.
fn possible(seeds: std::ops::Range<u64>) -> impl Iterator<Item = (String, Vec<World>)> {
    let programs = seeds.map(|seed| RandomProgram::new(seed, true));
    programs.map(|program| (program.text(false), program.worlds())).filter(|(_, worlds)| !worlds.is_empty())
}

#[test]
fn marginals_agree_with_brute_force() {
    let (mut uncertain, mut refused) = (0, 0);
    for seed in 0..400 {
        let program = RandomProgram::new(seed, true);
        let (text, worlds) = (program.text(seed % 2 == 0), program.worlds());
        let outcome = try_run(&text, &Options::default());
        if worlds.is_empty() {
            assert!(outcome.unwrap_err().to_string().contains("the evidence is impossible"), "{text}");
            refused += 1;
            continue;
        }
        let report = outcome.unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_near(report.log_evidence, mass(&worlds).ln(), 1e-9);
        for atom in 0..ATOMS {
            let (found, expected) = (report.value(&atom_text(atom)).unwrap_or(0.), marginal(&worlds, atom));
            assert!((found - expected).abs() < 1e-9, "{} is {found}, not {expected}, in\n{text}", atom_text(atom));
            uncertain += usize::from(found > 0. && found < 1.);
        }
    }
    assert!(uncertain > 1000 && refused > 10, "the programs are too tame: {uncertain}, {refused}");
}

#[test]
fn all_proofs_together_give_the_exact_probability() {
    for (text, worlds) in possible(0..100) {
        let report = try_run(&text, &semantics("top_k(100000)")).unwrap();
        (0..ATOMS)
            .for_each(|atom| assert_near(report.value(&atom_text(atom)).unwrap_or(0.), marginal(&worlds, atom), 1e-9));
    }
}

#[test]
fn viterbi_finds_the_likeliest_set_of_choices_that_proves_a_goal() {
    for seed in 0..150 {
        let mut program = RandomProgram::new(seed, false);
        program.evidence.clear();
        let (report, weights, worlds) =
            (try_run(&program.text(false), &semantics("viterbi")).unwrap(), program.weights(), program.worlds());
        // Without negation, a choice that takes no head is as good as one that is left open.
        let as_proof = |world: &World| {
            world
                .choices
                .iter()
                .zip(&weights)
                .filter(|(value, own)| **value + 1 < own.len())
                .map(|(&value, own)| own[value])
                .product()
        };
        for atom in 0..ATOMS {
            let best = worlds.iter().filter(|world| world.atoms >> atom & 1 == 1).map(as_proof).fold(0., f64::max);
            assert_near(report.value(&atom_text(atom)).unwrap_or(0.), best, 1e-9);
        }
    }
}

#[test]
fn map_finds_the_likeliest_values_of_the_queries() {
    for (text, worlds) in possible(100..200) {
        let mut by_values: HashMap<u32, f64> = HashMap::new();
        worlds.iter().for_each(|world| *by_values.entry(world.atoms).or_default() += world.probability / mass(&worlds));
        let report = try_run(&text, &options(|options| options.task = Task::LikeliestQueries)).unwrap();
        let Some(Outcome::Assignment { probability, .. }) = report.outcome else { panic!("no assignment") };
        let values = (0..ATOMS).map(|atom| u32::from(report.value(&atom_text(atom)) == Some(1.)) << atom).sum();
        assert_near(probability, by_values.values().copied().fold(0., f64::max), 1e-9);
        assert_near(probability, by_values[&values], 1e-9);
    }
}

#[test]
fn samples_follow_the_posterior() {
    const COUNT: usize = 2000;
    for (text, worlds) in possible(200..230).filter(|(_, worlds)| mass(worlds) > 0.05) {
        let drawn = try_run(&text, &options(|options| options.task = Task::Sample(COUNT))).unwrap();
        let Some(Outcome::Samples(samples)) = drawn.outcome else { panic!("no samples") };
        let estimated = try_run(&text, &semantics("sample(20000)")).unwrap();
        for atom in 0..ATOMS {
            let (name, expected) = (atom_text(atom), marginal(&worlds, atom));
            assert_near(
                samples.iter().filter(|sample| sample.contains(&name)).count() as f64 / COUNT as f64,
                expected,
                0.05,
            );
            let answer = estimated.queries.iter().find(|answer| answer.atom == name).unwrap();
            assert_near(answer.value, expected, 5. * answer.standard_error.unwrap_or(1e-12));
        }
    }
}

#[test]
fn every_proof_that_is_explained_has_a_tree_whose_top_is_the_goal() {
    for (text, worlds) in possible(300..360) {
        let program = Program::load(Source::Text(&text), &Options::default()).unwrap();
        for atom in (0..ATOMS).filter(|&atom| marginal(&worlds, atom) > 0.) {
            let Some(Outcome::Explanations(all)) = program.explain(&atom_text(atom), 3).unwrap().outcome else {
                panic!("no explanation")
            };
            assert_near(all[0].answer.value, marginal(&worlds, atom), 1e-9);
            assert!(
                !all[0].proofs.is_empty()
                    && all[0]
                        .proofs
                        .iter()
                        .all(|proof| proof.steps.first().is_some_and(|top| top.goal == atom_text(atom))),
                "{text}"
            );
        }
    }
}
