//! The construction that the labels guide. Each round tries the compositions of the features so far against what a
//! linear model of them still gets wrong, and adds the best.

use super::fit::{Fit, Sums};
use super::pool::{Draft, Pool};
use crate::coverage::Literal;
use crate::diagnostic::Result;
use crate::limits::Limits;
use crate::tensor::parallel;
use hashbrown::HashSet;

/// In a round: the simple features that are conjoined with others, the conjunctions whose equalities are tried, and
/// the best candidates that are tried again as the model changes.
const PARTNERS: usize = 400;
const LOOK_AHEAD: usize = 150;
const SHORTLIST: usize = 60;
/// A candidate must gain this much more for each composition in it.
const DEPTH_COST: f64 = 1.1;
/// The least that a feature must gain, unless the cases are few, and the least share of the round's best.
const LEAST_GAIN: f64 = 1.;
const LEAST_SHARE: f64 = 0.5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Known(u32),
    Conjunction(u32, u32),
}

/// An equality that has been proved of a base, which the pool may not have yet.
struct Equated {
    base: Base,
    draft: Draft,
}

#[derive(Clone, Copy)]
enum Choice {
    Base(Base),
    Equated(usize),
}

struct Guide<'a, 'p> {
    pool: &'a mut Pool<'p>,
    fit: &'a mut Fit,
    simple: usize,
    equated: Vec<Equated>,
    tried: HashSet<Base>,
}

fn best<T>(mut scored: Vec<(f64, T)>, count: usize) -> Vec<(f64, T)> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.truncate(count);
    scored
}

impl Guide<'_, '_> {
    fn draft(&self, base: Base) -> Draft {
        match base {
            Base::Known(at) => self.pool.drafts[at as usize].clone(),
            Base::Conjunction(simple, other) => self.pool.conjoined(other, simple),
        }
    }

    /// Its gain and its promise, less what its depth costs.
    fn worth(&self, choice: Choice) -> (f64, f64) {
        let known = |at: u32| &self.pool.drafts[at as usize];
        let (one, other, more) = match choice {
            Choice::Base(Base::Known(at)) => (known(at), known(at), 0),
            Choice::Base(Base::Conjunction(simple, other)) => (known(simple), known(other), 1),
            Choice::Equated(at) => (&self.equated[at].draft, &self.equated[at].draft, 0),
        };
        let ((gain, promise), cost) =
            (self.fit.worth(&one.covered, &other.covered), DEPTH_COST.powi((other.depth + more) as i32 - 1));
        (gain / cost, promise / cost)
    }

    /// The best candidates by their gain, and the conjunctions that promise most if an equality were added.
    fn survey(&self) -> (Vec<(f64, Choice)>, Vec<Base>) {
        let (drafts, depth) = (&self.pool.drafts, self.pool.settings.depth);
        let alone: Vec<(f64, f64)> =
            (0..drafts.len() as u32).map(|at| self.worth(Choice::Base(Base::Known(at)))).collect();
        let partners = best((0..self.simple).map(|at| (alone[at].1, at as u32)).collect(), PARTNERS);
        let is_chosen: HashSet<u32> = self.fit.chosen.iter().map(|chosen| chosen.0).collect();
        let mut others: Vec<u32> = partners.iter().map(|partner| partner.1).collect();
        others.extend(self.simple as u32..drafts.len() as u32);
        let found = parallel::map(others.iter().enumerate(), |(rank, &other)| {
            let (own, mut gains, mut promises) = (&drafts[other as usize], Vec::new(), Vec::new());
            for &(_, simple) in partners.iter().take(if own.depth < depth { rank + 1 } else { 0 }) {
                let base = Base::Conjunction(simple, other);
                let (gain, promise) = self.worth(Choice::Base(base));
                gains.push((gain, Choice::Base(base)));
                let types = &drafts[simple as usize].types[self.pool.inputs.len()..];
                let can_join = || {
                    types.iter().any(|kind| {
                        own.types[self.pool.inputs.len()..].contains(kind) && self.pool.language.has_equality(*kind)
                    })
                };
                promises.extend(
                    (own.depth + 1 < depth && can_join() && !self.tried.contains(&base)).then_some((promise, base)),
                );
            }
            (best(gains, 3), best(promises, LOOK_AHEAD))
        });
        let (mut gains, promises): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let unchosen = (0..).zip(&alone).filter(|each| !is_chosen.contains(&each.0));
        gains.push(unchosen.map(|(at, worth)| (worth.0, Choice::Base(Base::Known(at)))).collect());
        let composed =
            (self.simple..drafts.len()).filter(|&at| drafts[at].depth < depth).map(|at| Base::Known(at as u32));
        let bases = best(promises.concat(), LOOK_AHEAD).into_iter().map(|each| each.1);
        (gains.concat(), bases.chain(composed.filter(|base| !self.tried.contains(base))).collect())
    }

    fn try_equalities(&mut self, bases: Vec<Base>) {
        let head = self.pool.inputs.len() as u32;
        let found: Vec<Vec<Equated>> = parallel::map(bases.iter(), |&base| {
            // An equality of the head's variables is a simple feature, and so is tried as a conjunction.
            let (parent, is_inner) =
                (self.draft(base), |literal: &Literal| literal.variables().all(|variable| variable >= head));
            let drafts = self
                .pool
                .equalities(&parent)
                .into_iter()
                .filter(is_inner)
                .map(|own| self.pool.equated(&parent, 0, own));
            drafts
                .filter(|own| own.covered != parent.covered && self.pool.passes(&own.covered))
                .map(|draft| Equated { base, draft })
                .collect()
        });
        self.equated.extend(found.into_iter().flatten());
        self.tried.extend(bases);
    }

    /// Gives whether it passes the filter, and covers other cases than each chosen feature.
    fn accept(&mut self, choice: Choice) -> bool {
        let (base, equated) = match choice {
            Choice::Base(base) => (base, None),
            Choice::Equated(at) => (self.equated[at].base, Some(self.equated[at].draft.clone())),
        };
        let draft = self.draft(base);
        let covered = &equated.as_ref().unwrap_or(&draft).covered;
        let is_repeat = self.fit.chosen.iter().any(|chosen| self.pool.drafts[chosen.0 as usize].covered == *covered);
        if is_repeat || !self.pool.passes(&draft.covered) {
            return false;
        }
        let mut add = |draft| self.pool.add(draft).unwrap_or_else(|same| same);
        let position = if let Base::Known(at) = base { at } else { add(draft) };
        let position = equated.map_or(position, |draft| add(Draft { parents: vec![position], ..draft }));
        self.fit.choose(position, &self.pool.drafts[position as usize].covered);
        true
    }
}

impl Pool<'_> {
    /// Chooses the output features, and leaves them in `fit` with their weights.
    pub fn choose_features(&mut self, fit: &mut Fit, limits: &Limits) -> Result<()> {
        let (width, least) = (self.settings.width, LEAST_GAIN.min(self.cases() as f64 / 40.));
        let mut guide =
            Guide { simple: self.drafts.len(), pool: self, fit, equated: Vec::new(), tried: HashSet::new() };
        loop {
            limits.check_cancelled().and_then(|()| guide.pool.coverage.world.check())?;
            guide.pool.coverage.trim();
            let ((mut gains, bases), before) = (guide.survey(), guide.fit.chosen.len());
            guide.try_equalities(bases);
            gains.extend((0..guide.equated.len()).map(Choice::Equated).map(|choice| (guide.worth(choice).0, choice)));
            let mut floor = if before == 0 { 0. } else { least };
            for (gain, choice) in best(gains, SHORTLIST) {
                if guide.fit.chosen.len() < width && guide.worth(choice).0 >= floor && guide.accept(choice) {
                    floor = floor.max(least).max(LEAST_SHARE * gain);
                }
            }
            guide.fit.refit(3);
            if guide.fit.chosen.len() == before || guide.fit.is_right() {
                guide.fit.refit(30);
                self.drop_special_cases(fit);
                return Ok(());
            }
        }
    }

    /// A feature that only narrows a shallower one of the same class would be cited in its place. They go, if every case
    /// is right without them.
    fn drop_special_cases(&self, fit: &mut Fit) {
        let narrows = |(at, cases, weights): &(u32, Vec<usize>, Sums), (other, _, its): &(u32, Vec<usize>, Sums)| {
            let (own, other, mut shared) = (&self.drafts[*at as usize], &self.drafts[*other as usize], 0);
            own.covered.shared(&other.covered, |_| shared += 1);
            other.depth < own.depth && shared == cases.len() && weights.iter().zip(its).all(|(a, b)| a * b > 0.)
        };
        let is_right = fit.is_right();
        let special = fit.chosen.iter().filter(|own| is_right && fit.chosen.iter().any(|other| narrows(own, other)));
        if let unwanted @ [_, ..] = &special.map(|own| own.0).collect::<Vec<_>>()[..] {
            let mut simpler = fit.without(unwanted);
            simpler.refit(30);
            if simpler.is_right() {
                *fit = simpler;
            }
        }
    }
}
