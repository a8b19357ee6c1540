//! Lists the simple features: the clauses of the modes in which just one literal feeds no later one.

use super::pool::{Bits, Draft, Pool};
use crate::coverage::{Arg, Candidate, Listing, Literal};
use crate::diagnostic::{Result, fault};
use crate::limits::Limits;
use crate::tensor::parallel;

/// The most clauses of one length, finished or not, that have enough support.
const MOST_CLAUSES: usize = 200_000;

/// A clause, and for each literal that feeds no later one, the variables that it brings in.
struct Start {
    draft: Draft,
    sinks: Vec<std::ops::Range<usize>>,
}

impl Pool<'_> {
    /// Each way to fill a candidate's holes, with the cases that the longer clause covers.
    fn fillings(&self, draft: &Draft, candidate: &Candidate) -> Vec<(Candidate, Bits)> {
        let (known, cases) = (draft.types.len(), draft.covered.members());
        let body = |literal: &Literal| [&draft.body[..], std::slice::from_ref(literal)].concat();
        let alone = |own: Candidate| (self.covered(&body(&own.literal), draft.body.len(), &draft.covered), own);
        if candidate.holes.is_empty() || !self.language.can_list(candidate) {
            let heads = cases.iter().map(|&case| self.head(case));
            let constants = if candidate.holes.is_empty() {
                vec![Vec::new()]
            } else {
                self.language.constants((&draft.body, known), candidate, heads)
            };
            return constants
                .iter()
                .map(|values| alone(candidate.filled(known, values)))
                .map(|(covered, own)| (own, covered))
                .collect();
        }
        let query = self.coverage.query(
            &body(&candidate.literal),
            self.inputs.len(),
            draft.body.len(),
            &candidate.hole_variables(known),
        );
        let (mut listing, mut members) = (Listing::new(self.coverage, &query), Vec::<Vec<usize>>::new());
        for case in cases {
            for &number in listing.of(self.head(case)) {
                members.resize_with(members.len().max(number as usize + 1), Vec::new);
                members[number as usize].push(case);
            }
        }
        let common = listing.tuples().iter().zip(members).filter(|each| each.1.len() >= self.support);
        common.map(|(values, own)| (candidate.filled(known, values), Bits::of(self.cases(), own.into_iter()))).collect()
    }

    fn lengthened(&self, Start { draft, sinks }: &Start, length: usize) -> Vec<Start> {
        let (known, mut longer) = (draft.types.len(), Vec::new());
        // A threshold may follow the last literal.
        let is_last = length >= self.settings.literals;
        let mut candidates =
            if length > self.settings.literals { Vec::new() } else { self.language.candidates(&draft.types, 0, false) };
        candidates.extend(self.language.thresholds(&draft.types, self.inputs.len()));
        for candidate in candidates.iter().filter(|own| !self.language.repeats(&draft.body, known, own)) {
            let feeds = |sink: &&std::ops::Range<usize>| {
                (*sink).clone().any(|own| candidate.literal.args.contains(&Arg::Variable(own as u32)))
            };
            let mut left: Vec<_> = sinks.iter().filter(|sink| !feeds(sink)).cloned().collect();
            if left.iter().any(|sink| is_last || sink.is_empty() || candidate.outputs.is_empty()) {
                continue;
            }
            left.push(known..known + candidate.outputs.len());
            for (own, covered) in
                self.fillings(draft, candidate).into_iter().filter(|each| self.counts(&each.1).0 >= self.support)
            {
                let (body, types) =
                    ([&draft.body[..], &[own.literal]].concat(), [&draft.types[..], &own.outputs].concat());
                longer.push(Start {
                    draft: Draft { body, types, covered, parents: Vec::new(), depth: 1 },
                    sinks: left.clone(),
                });
            }
        }
        longer
    }

    pub fn add_simple_features(&mut self, limits: &Limits) -> Result<()> {
        let covered = Bits::of(self.cases(), 0..self.cases());
        let draft = Draft { body: Vec::new(), types: self.inputs.to_vec(), covered, parents: Vec::new(), depth: 1 };
        let mut starts = vec![Start { draft, sinks: Vec::new() }];
        for length in 1..=self.settings.literals + 1 {
            let mut longer = Vec::new();
            for some in starts.chunks(64) {
                let found = parallel::map(some.iter(), |start| self.lengthened(start, length));
                longer.extend(found.into_iter().flatten());
                self.coverage.trim();
                limits.check_cancelled().and_then(|()| self.coverage.world.check())?;
                if longer.len() > MOST_CLAUSES {
                    let message = format!("the modes give more than {MOST_CLAUSES} clauses of {length} literals");
                    return Err(fault(message, "lower `literals`, raise `support`, or leave out some modes"));
                }
            }
            for start in longer.iter().filter(|start| start.sinks.len() == 1) {
                if self.passes(&start.draft.covered) {
                    _ = self.add(start.draft.clone());
                }
            }
            longer.retain(|start| start.sinks.iter().all(|sink| !sink.is_empty()));
            starts = longer;
        }
        Ok(())
    }
}
