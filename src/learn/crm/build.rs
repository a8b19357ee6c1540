//! Gives an untrained CRM its features and its first weights.

use super::fit::Fit;
use super::given;
use super::network::{Features, Wiring};
use super::pool::{Bits, Pool};
use crate::coverage::Value;
use crate::diagnostic::{At, Result, fault};
use crate::ground::Grounder;
use crate::learn::Networks;
use crate::learn::learner::{Learner, Slopes};
use crate::program::{Composition, Construction, Database, LearnBlock, Learning};
use crate::term::Symbol;

/// What every class's weight on an output starts above, so that no class node starts switched off.
const HEADROOM: f64 = 0.1;

/// For each output, its weight for each class or for the one atom. Empty if nothing is known of them.
type Votes = Vec<Vec<f64>>;

fn constructed(
    learner: &Learner,
    heads: &[Value],
    slopes: &Slopes,
    settings: &Construction,
) -> Result<(Features, Votes)> {
    let (width, count, inputs) = (learner.width, slopes.cases.len(), &learner.block().inputs);
    // All scores are 0 so far, so a pull is how far a target lies from an even chance.
    let target = |(at, pull): (usize, &f64)| {
        (1. / width.max(2) as f64 + pull / slopes.masses[at / width].max(1e-9)).clamp(0., 1.)
    };
    let targets: Vec<f64> = slopes.pulls.iter().enumerate().map(target).collect();
    let class = |case: usize| match &targets[case * width..][..width] {
        &[only] => usize::from(only > 0.5),
        own => (0..width).max_by(|&a, &b| own[a].total_cmp(&own[b])).unwrap_or(0),
    };
    let mut pool = Pool {
        coverage: &learner.coverage,
        language: learner.language(),
        settings,
        inputs,
        heads: slopes
            .cases
            .iter()
            .flat_map(|&case| &heads[case as usize * inputs.len()..][..inputs.len()])
            .copied()
            .collect(),
        classes: (0..width.max(2)).map(|own| Bits::of(count, (0..count).filter(|&case| class(case) == own))).collect(),
        support: settings.support.unwrap_or((count / 50).clamp(2, 10)),
        drafts: Vec::new(),
        by_coverage: Default::default(),
    };
    pool.add_simple_features(learner.limits())?;
    if pool.drafts.is_empty() {
        let message = format!(
            "the modes give {} no feature that holds of {} cases of one class",
            learner.block().indicator(),
            pool.support
        );
        return Err(fault(
            message,
            "check that a mode has a `+` of an input's type and that its facts are there, or lower `support`",
        ));
    }
    if !settings.is_guided {
        let is_output = pool.draw_layers(learner.random().named("layers"), learner.limits())?;
        return Ok((pool.features(&is_output), Vec::new()));
    }
    let mut fit = Fit::new(width, slopes.masses.clone(), targets, settings.damping.max(1e-6));
    pool.choose_features(&mut fit, learner.limits())?;
    let mut is_output = vec![false; pool.drafts.len()];
    fit.chosen.sort_by_key(|chosen| chosen.0);
    fit.chosen.iter().for_each(|chosen| is_output[chosen.0 as usize] = true);
    Ok((pool.features(&is_output), fit.chosen.iter().map(|chosen| chosen.2.to_vec()).collect()))
}

/// Every gain starts at 1, and each class's weights at what the construction found.
fn first_weights(features: &Features, wiring: &Wiring, votes: &Votes) -> Vec<f64> {
    let edges = wiring.edges.iter().map(|edge| 1. / features.all[edge[0] as usize].parents.len() as f64);
    let vote = |class: usize, output: usize| match votes.get(output).map(Vec::as_slice) {
        Some(&[only]) => if class == 1 { only } else { -only }.max(0.),
        Some(own) => own[class] - own.iter().copied().fold(f64::MAX, f64::min),
        None => 0.,
    };
    let last = (0..wiring.classes)
        .flat_map(|class| (0..wiring.outputs.len()).map(move |output| HEADROOM + vote(class, output)));
    edges.chain(last).collect()
}

/// `heads` are those of all the cases.
pub fn build(
    learner: &Learner,
    heads: &[Value],
    slopes: &Slopes,
    settings: &Composition,
) -> Result<(Features, Vec<f64>)> {
    let (features, votes) = match settings.network {
        Some((goal, span)) => {
            let read =
                |grounder: &mut Grounder| given::features(grounder, goal, learner.block(), settings.rows.is_some());
            (learner.with_grounder(read).at(span)?, Vec::new())
        }
        None => constructed(learner, heads, slopes, &settings.construction)?,
    };
    let (wiring, random) = (Wiring::new(&features.all, learner.width.max(2)), learner.random().named("weights"));
    let weights = match settings.starts_uniform {
        true => (0..wiring.weights() as u64).map(|at| random.uniform(at)).collect(),
        false => first_weights(&features, &wiring, &votes),
    };
    learner.coverage.world.check().map(|()| (features, weights))
}

/// The predicates that the clauses of a block's ready-made network call.
pub fn given_reads(networks: &Networks, database: &Database, block: &LearnBlock) -> Result<Vec<(Symbol, usize)>> {
    let Learning::Composition(Composition { network: Some((goal, span)), .. }) = block.method else {
        return Ok(Vec::new());
    };
    let features =
        networks.with_grounder(database, |grounder| given::features(grounder, goal, block, false)).at(span)?;
    Ok(features
        .all
        .iter()
        .flat_map(|own| &own.body)
        .map(|literal| (Symbol::new(&literal.name), literal.args.len()))
        .collect())
}
