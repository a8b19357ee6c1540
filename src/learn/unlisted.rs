//! What the examples of a learned predicate leave unsaid: its classes, and its negatives in a closed world.

use super::Setting;
use super::examples::{Example, examples};
use crate::diagnostic::{Fault, Result, fault, suggest};
use crate::infer::Planner;
use crate::program::{Action, LearnBlock, Marker, Prediction, Sets};
use crate::syntax::{Operators, Writer, show};
use crate::term::{Symbol, Term};
use hashbrown::HashSet;
use std::collections::BTreeSet;

/// The most atoms that a closed world may have.
const MOST_ATOMS: usize = 10_000_000;

impl Setting<'_> {
    fn own<'e>(&self, planner: &Planner, number: usize, all: &'e [Example]) -> Vec<&'e Example> {
        all.iter()
            .filter(|example| self.situation.block_of(&planner.grounder.store, example.atom) == Some(number))
            .collect()
    }

    /// Gives each learned predicate that lacks classes those of these examples, and tells whether any got some.
    pub(super) fn find_classes(&self, planner: &mut Planner, sets: &Sets) -> Result<bool> {
        let (networks, blocks, mut has_found) = (&self.situation.networks, &self.declarations.learned, false);
        let lacks = |&at: &usize| {
            matches!(blocks[at].prediction, Prediction::Class(_)) && networks.model(at).classes.is_empty()
        };
        let lacking: Vec<usize> = (0..blocks.len()).filter(lacks).collect();
        let all = if lacking.is_empty() { Vec::new() } else { examples(planner, &self.declarations.examples, sets)? };
        for number in lacking {
            let (own, store) = (self.own(planner, number, &all), &planner.grounder.store);
            let labels = own.iter().filter_map(|example| blocks[number].split(store.args(example.atom)).1);
            let writer = Writer::quoted(store, Operators::standard());
            let classes: BTreeSet<String> =
                labels.collect::<HashSet<Term>>().into_iter().map(|label| writer.text(label)).collect();
            if let (1, Some(only)) = (classes.len(), classes.first()) {
                let message = format!("every example of {} has the class {only}", blocks[number].indicator());
                return Err(
                    fault(message, "give examples of others, or list them as `classes = [...]`").at(own[0].span)
                );
            }
            has_found |= !classes.is_empty();
            networks.model(number).classes = classes.into_iter().collect();
        }
        Ok(has_found)
    }

    /// Adds the negatives of each closed world, to each group of examples or to them all as one. Gives how many.
    pub(super) fn close_worlds(
        &self,
        planner: &mut Planner,
        sets: &Sets,
        all: &mut Vec<Example>,
        by_group: bool,
    ) -> Result<usize> {
        let (listed, blocks) = (all.len(), self.declarations.learned.iter().enumerate());
        let are_positive = |examples: &[&Example]| examples.iter().all(|example| example.target == 1.);
        let given = |sets: &Sets| sets.given.iter().map(|given| given.0).collect::<HashSet<_>>();
        for (number, block) in blocks.filter(|each| each.1.prediction == Prediction::Truth) {
            let (own, mut groups) = (self.own(planner, number, all), HashSet::new());
            if own.is_empty() || !block.is_closed.unwrap_or_else(|| are_positive(&own)) {
                continue;
            }
            let (mut alongside, mut has_negatives) = (Vec::new(), false);
            for other in self.actions.iter().flat_map(Action::own_sets) {
                // If they cannot be listed yet, their own action will say why.
                let theirs = examples(planner, &self.declarations.examples, other).unwrap_or_default();
                let theirs = self.own(planner, number, &theirs);
                has_negatives |= !are_positive(&theirs);
                if given(other) == given(sets) {
                    alongside.extend(theirs.iter().map(|example| example.atom));
                }
            }
            planner.set_semantics(planner.runtime.semantics(sets.semantics));
            if !block.is_closed.unwrap_or(!has_negatives) {
                continue;
            }
            let atoms = self.unlisted(planner, block, alongside, &own).map_err(|fault| fault.at(own[0].span))?;
            let firsts: Vec<Example> =
                own.into_iter().filter(|each| groups.insert(by_group.then_some(each.group))).copied().collect();
            for first in firsts {
                all.extend(atoms.iter().map(|&atom| Example { atom, open: atom, target: 0., ..first }));
            }
        }
        Ok(all.len() - listed)
    }

    /// Each atom that no action under the same facts lists goes with one that is listed, drawn at random. So the
    /// negatives are split as the examples are, and none that is trained on is tested on. Gives those that go with `own`.
    fn unlisted(
        &self,
        planner: &mut Planner,
        block: &LearnBlock,
        mut listed: Vec<Term>,
        own: &[&Example],
    ) -> Result<Vec<Term>> {
        let (own, mut known): (HashSet<Term>, _) = (own.iter().map(|example| example.atom).collect(), HashSet::new());
        listed.retain(|&atom| known.insert(atom));
        let coverage = self.situation.coverage()?;
        let (world, store) = (&coverage.world, &mut planner.grounder.store);
        let mut domain = |&kind| {
            let (constants, mut seen) = (world.constants(), HashSet::new());
            let mut terms: Vec<Term> = world
                .domain(kind)
                .iter()
                .map(|&value| store.import(&constants.store, constants.terms[value as usize]))
                .collect();
            let args = listed.iter().flat_map(|&atom| store.args(atom).iter().zip(&block.inputs));
            terms.extend(args.filter(|arg| *arg.1 == kind).map(|arg| *arg.0));
            terms.retain(|&term| seen.insert(term));
            terms
        };
        let domains: Vec<Vec<Term>> = block.inputs.iter().map(&mut domain).collect();
        let count = domains.iter().fold(1usize, |count, domain| count.saturating_mul(domain.len()));
        if count > MOST_ATOMS {
            let message =
                format!("the closed world of {} has {count} atoms, and the most is {MOST_ATOMS}", block.indicator());
            return Err(fault(message, "list some negative examples, as in `0 :: p(X, Y) :- ...`"));
        }
        let random = planner.runtime.random.named("closed world");
        let is_own = |&number: &usize| {
            listed
                .get((random.uniform(number as u64) * listed.len() as f64) as usize)
                .is_none_or(|atom| own.contains(atom))
        };
        let atom = |mut number: usize| {
            let mut pick = |domain: &Vec<Term>| {
                let at = number % domain.len();
                number /= domain.len();
                domain[at]
            };
            store.compound(block.name, &domains.iter().map(&mut pick).collect::<Vec<_>>())
        };
        Ok((0..count).filter(is_own).map(atom).filter(|atom| !known.contains(atom)).collect())
    }

    /// A warning for each mode that no clause can use, since nothing gives a variable of one of its input types.
    pub(super) fn idle_modes(&self) -> impl Iterator<Item = Fault> {
        let (modes, heads) =
            (&self.declarations.modes, self.declarations.learned.iter().flat_map(|block| &block.inputs));
        let outputs = modes.iter().flat_map(|mode| &mode.markers).filter(|marker| matches!(marker, Marker::Output(_)));
        let kinds: BTreeSet<&str> =
            heads.copied().chain(outputs.filter_map(|marker| marker.kind())).map(Symbol::text).collect();
        modes.iter().filter_map(move |mode| {
            let mut inputs = mode
                .markers
                .iter()
                .filter(|marker| matches!(marker, Marker::Input(_)))
                .filter_map(|marker| marker.kind());
            let kind = inputs.find(|kind| !kinds.contains(kind.text()))?;
            let message =
                format!("this mode is never used, since no head and no `-` gives a variable of the type `{kind}`");
            Some(fault(message, suggest(kind.text(), &kinds)).at(mode.span))
        })
    }

    /// A warning, if an atom of a learned predicate is listed as both true and false.
    pub(super) fn conflict(&self, planner: &Planner, all: &[Example]) -> Option<Fault> {
        let store = &planner.grounder.store;
        let with = |target: f64| all.iter().filter(move |example| example.target == target);
        let is_learned = |example: &&Example| self.situation.block_of(store, example.atom).is_some();
        let mut positives: HashSet<Term> = with(1.).filter(is_learned).map(|example| example.atom).collect();
        let mut both = with(0.).filter(|example| positives.remove(&example.atom));
        let (first, more) = (both.next()?, both.count());
        let others = if more > 0 { format!(", and so are {more} more") } else { String::new() };
        let message = format!("{} is listed as both positive and negative{others}", show(store, first.atom));
        Some(fault(message, "each listing counts as one observation; remove the one that is wrong").at(first.span))
    }
}
