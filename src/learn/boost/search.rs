//! The best-first search for one node's test.

use super::gain::{Cases, Sums};
use crate::coverage::{Arg, Candidate, Coverage, Language, Listing, Literal, Query, Scratch, Test};
use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::program::Boosting;
use crate::random::Stream;
use crate::tensor::parallel;
use crate::term::{Number, Symbol};
use smallvec::SmallVec;

/// A test must gain this much more for each further literal and each new variable.
const SIZE_COST: f64 = 1.05;
/// A start is lengthened later for each literal that it has, and by this power of its last literal's matches.
const START_COST: f64 = 1.3;
const VAGUENESS: f64 = 0.1;

/// The tests above a node, and perhaps the start of its own.
#[derive(Clone)]
pub struct Clause {
    pub body: Vec<Literal>,
    /// The type of each variable.
    pub types: Vec<Symbol>,
}

/// A test that may be lengthened.
struct Start {
    clause: Clause,
    /// The rows that it covers.
    rows: Vec<u32>,
    /// Its literals that count. One that every case passes does not.
    length: usize,
    has_free_literal: bool,
}

/// A way to lengthen a start.
struct Step {
    literal: Option<Literal>,
    outputs: SmallVec<[Symbol; 2]>,
    threshold: Option<(Test, u32, f64)>,
    covered: usize,
    gain: f64,
    promise: f64,
}

pub struct Search<'a> {
    pub coverage: &'a Coverage,
    pub language: &'a Language<'a>,
    pub settings: &'a Boosting,
    /// The types that take thresholds.
    pub measures: &'a [Symbol],
    pub limits: &'a Limits,
    pub cases: &'a Cases,
}

impl Search<'_> {
    /// The clause with the best test added, and which rows pass it.
    pub fn best(&self, above: &Clause, random: Stream) -> Result<Option<(Clause, Vec<u32>)>> {
        let rows = (0..self.cases.len() as u32).collect();
        let mut starts = vec![Start { clause: above.clone(), rows, length: 0, has_free_literal: false }];
        let (mut steps, mut frontier) = (Vec::<(usize, Step)>::new(), Vec::<(f64, usize)>::new());
        let (mut best, mut most, mut expansions) = (None, 1e-9 * self.cases.error, 0);
        loop {
            self.limits.check_cancelled()?;
            let (start, from) = (&starts[starts.len() - 1], if starts.len() == 1 { 0 } else { above.types.len() });
            let found = self.steps(start, from);
            expansions += usize::from(starts.len() > 1 && !found.is_empty());
            let longer = (start.clause.body.len() - above.body.len()) as i32;
            for step in found {
                let variables = start.clause.types.len() + step.outputs.len() - above.types.len();
                if variables > 0 && start.length_after(&step) < self.settings.literals {
                    // Chance decides among starts that promise about the same, so that each tree tries others.
                    let luck = 1. - 0.5 * random.uniform(steps.len() as u64);
                    let known = start.clause.types.len();
                    let matches = step.literal.as_ref().map_or(1., |literal| self.language.fan_out(literal, known));
                    let doubt = START_COST.powi(longer) * matches.max(1.).powf(VAGUENESS);
                    frontier.push((luck * (step.gain.max(0.) + step.promise) / doubt, steps.len()));
                }
                let worth = step.gain / SIZE_COST.powi(longer + variables as i32);
                if worth > most * (1. + 1e-9) {
                    (best, most) = (Some(steps.len()), worth);
                }
                steps.push((starts.len() - 1, step));
            }
            frontier.retain(|&(_, at)| steps[at].1.promise > most);
            let next = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.total_cmp(&frontier[b].0));
            let Some(next) = next.filter(|_| expansions < self.settings.expansions) else { break };
            let (start, step) = &steps[frontier.swap_remove(next).1];
            starts.push(self.lengthened(&starts[*start], step));
        }
        let chosen = best.map(|at| self.lengthened(&starts[steps[at].0], &steps[at].1));
        self.coverage.world.check().map(|()| chosen.map(|start| (start.clause, start.rows)))
    }

    fn lengthened(&self, start: &Start, step: &Step) -> Start {
        let (mut clause, length) = (start.clause.clone(), start.length_after(step));
        clause.body.extend(step.literal.clone());
        clause.types.extend(step.outputs.iter().copied());
        clause.body.extend(step.threshold.map(|(test, variable, number)| {
            let is_whole = number.fract() == 0. && number.abs() < 1e15;
            let mut constants = self.coverage.world.constants_mut();
            let term =
                constants.store.number(&if is_whole { Number::Int(number as i64) } else { Number::Float(number) });
            Literal { test, args: smallvec::smallvec![Arg::Variable(variable), Arg::Value(constants.value(term))] }
        }));
        let (mut rows, mut scratch) = (start.rows.clone(), Scratch::default());
        if step.covered < rows.len() {
            let query = self.coverage.query(&clause.body, self.cases.head, start.clause.body.len(), &[]);
            rows.retain(|&row| self.coverage.holds(&query, self.cases.head(row), &mut scratch));
        }
        Start { clause, rows, length, has_free_literal: start.has_free_literal || start.is_free(step) }
    }

    /// The steps that use a variable numbered `from` or later.
    fn steps(&self, start: &Start, from: usize) -> Vec<Step> {
        let (Clause { body, types }, mut candidates) = (&start.clause, Vec::new());
        for candidate in self.language.candidates(types, from, true) {
            if candidate.holes.is_empty() || self.language.can_list(&candidate) {
                candidates.push(candidate);
                continue;
            }
            let heads = start.rows.iter().map(|&row| self.cases.head(row));
            let constants = self.language.constants((body, types.len()), &candidate, heads);
            candidates.extend(constants.iter().map(|values| candidate.filled(types.len(), values)));
        }
        let room = (self.cases.head + self.settings.variables).saturating_sub(types.len());
        candidates.retain(|candidate| {
            candidate.outputs.len() <= room && !self.language.repeats(body, types.len(), candidate)
        });
        let mut found = parallel::map(candidates.iter(), |candidate| self.tried(start, candidate));
        let measured = (from..types.len()).filter(|&variable| from > 0 && self.measures.contains(&types[variable]));
        found.extend(measured.map(|variable| self.thresholds(start, None, variable as u32)));
        found.into_iter().flatten().collect()
    }

    fn query(&self, start: &Start, literal: Option<&Literal>, wanted: &[u32]) -> Query {
        let body: SmallVec<[Literal; 8]> = start.clause.body.iter().chain(literal).cloned().collect();
        self.coverage.query(&body, self.cases.head, start.clause.body.len(), wanted)
    }

    fn step(&self, candidate: Option<&Candidate>, sums: &Sums, covered: usize) -> Step {
        let (gain, promise) = (self.cases.gain(sums), self.cases.promise(sums));
        let outputs = candidate.iter().flat_map(|own| own.outputs.iter().chain(&own.holes)).copied().collect();
        Step { literal: candidate.map(|own| own.literal.clone()), outputs, threshold: None, covered, gain, promise }
    }

    fn tried(&self, start: &Start, candidate: &Candidate) -> Vec<Step> {
        let (known, mut scratch) = (start.clause.types.len(), Scratch::default());
        let query = self.query(start, Some(&candidate.literal), &candidate.hole_variables(known));
        let mut steps = Vec::new();
        if candidate.holes.is_empty() {
            let (mut sums, mut covered) = (self.cases.nothing(), 0);
            for &row in
                start.rows.iter().filter(|&&row| self.coverage.holds(&query, self.cases.head(row), &mut scratch))
            {
                self.cases.add(&mut sums, row);
                covered += 1;
            }
            steps.extend((covered > 0).then(|| self.step(Some(candidate), &sums, covered)));
        } else {
            let (mut listing, mut fillings) = (Listing::new(self.coverage, &query), Vec::<(Sums, usize)>::new());
            for &row in &start.rows {
                for &number in listing.of(self.cases.head(row)) {
                    fillings.resize_with(fillings.len().max(number as usize + 1), || (self.cases.nothing(), 0));
                    let (sums, covered) = &mut fillings[number as usize];
                    self.cases.add(sums, row);
                    *covered += 1;
                }
            }
            let common = fillings
                .iter()
                .zip(listing.tuples())
                .filter(|(filling, _)| filling.0[0] >= self.settings.min_leaf as f64);
            steps
                .extend(common.map(|((sums, covered), values)| {
                    self.step(Some(&candidate.filled(known, values)), sums, *covered)
                }));
        }
        let measured = match candidate.holes.len() {
            0 => 0..candidate.outputs.len(),
            1 => candidate.outputs.len()..candidate.outputs.len() + 1,
            _ => 0..0,
        };
        for at in measured
            .filter(|&at| self.measures.contains(candidate.outputs.get(at).unwrap_or_else(|| &candidate.holes[0])))
        {
            steps.extend(self.thresholds(start, Some(candidate), (known + at) as u32));
        }
        steps
    }

    /// The best `>=` and `=<` on a variable.
    fn thresholds(&self, start: &Start, candidate: Option<&Candidate>, variable: u32) -> Vec<Step> {
        let query = self.query(start, candidate.map(|own| &own.literal), &[variable]);
        let (mut listing, mut highest, mut lowest) = (Listing::new(self.coverage, &query), Vec::new(), Vec::new());
        for &row in &start.rows {
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            for number in listing.firsts(self.cases.head(row)).map(|value| self.coverage.world.number(value)) {
                (low, high) = (low.min(number), high.max(number));
            }
            highest.extend((low <= high).then_some((high, row)));
            lowest.extend((low <= high).then_some((-low, row)));
        }
        // Where each case has one number, one comparison is the other's negation.
        if highest.len() == self.cases.len() && highest.iter().zip(&lowest).all(|(high, low)| high.0 == -low.0) {
            lowest.clear();
        }
        let best = |(test, sign, numbers): (Test, f64, Vec<(f64, u32)>)| {
            let (sums, covered, number) = self.cases.threshold(numbers)?;
            Some(Step { threshold: Some((test, variable, sign * number)), ..self.step(candidate, &sums, covered) })
        };
        [(Test::AtLeast, 1., highest), (Test::AtMost, -1., lowest)].into_iter().filter_map(best).collect()
    }
}

impl Start {
    fn is_free(&self, step: &Step) -> bool {
        !self.has_free_literal && step.covered == self.rows.len() && !step.outputs.is_empty()
    }

    fn length_after(&self, step: &Step) -> usize {
        self.length + usize::from(!self.is_free(step))
    }
}
