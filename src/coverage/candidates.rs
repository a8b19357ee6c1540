//! The literals that the modes allow next in a clause.

use super::{Arg, Coverage, Literal, Scratch, Test, Value, World};
use crate::program::{Marker, ModeDeclaration};
use crate::term::{Store, Symbol};
use hashbrown::HashSet;
use smallvec::SmallVec;

/// The most constants that are tried for a `#` of a rule that is called for each of its inputs.
const TRIED_CONSTANTS: usize = 32;

/// A literal that may follow. Its new variables are numbered on from the clause's, and its holes after those.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Candidate {
    pub literal: Literal,
    /// The type of each new variable.
    pub outputs: SmallVec<[Symbol; 2]>,
    /// The type of each variable that stands for a constant yet to be chosen.
    pub holes: SmallVec<[Symbol; 2]>,
}

impl Candidate {
    /// `known` is the number of variables in the clause before it.
    pub fn hole_variables(&self, known: usize) -> SmallVec<[u32; 4]> {
        (known + self.outputs.len()..).take(self.holes.len()).map(|variable| variable as u32).collect()
    }

    pub fn filled(&self, known: usize, values: &[Value]) -> Candidate {
        let hole = |variable: u32| (variable as usize).checked_sub(known + self.outputs.len());
        let literal = self.literal.mapped(|own| hole(own).map_or(Arg::Variable(own), |at| Arg::Value(values[at])));
        Candidate { literal, outputs: self.outputs.clone(), holes: SmallVec::new() }
    }
}

/// The modes, over one world.
pub struct Language<'a> {
    coverage: &'a Coverage,
    /// Each mode's test and markers, with the value of each fixed argument.
    modes: Vec<(Test, Vec<(Marker, Value)>)>,
    /// The types that name things, as opposed to measuring them.
    entities: HashSet<Symbol>,
}

impl<'a> Language<'a> {
    pub fn new(coverage: &'a Coverage, declared: &[ModeDeclaration], store: &Store, head: &[Symbol]) -> Language<'a> {
        let (world, mut modes, mut entities) = (&coverage.world, Vec::new(), HashSet::from_iter(head.iter().copied()));
        for mode in declared {
            let Some(test) = world.test(mode.name.text(), mode.markers.len()) else { continue };
            let fixed = |marker| if let Marker::Fixed(term) = marker { world.constants_mut().import(store, term) } else { 0 };
            modes.push((test, mode.markers.iter().map(|&marker| (marker, fixed(marker))).collect()));
            let inputs = mode.markers.iter().filter(|marker| matches!(marker, Marker::Input(_)));
            entities.extend(inputs.filter(|_| world.table(test).is_some()).filter_map(|marker| marker.kind()));
        }
        Language { coverage, modes, entities }
    }

    fn world(&self) -> &World {
        &self.coverage.world
    }

    /// The types that hold measurements, so that a threshold on them means something.
    pub fn measures(&self) -> Vec<Symbol> {
        let is_number = |&value: &Value| !self.world().number(value).is_nan();
        let types = self.modes.iter().flat_map(|mode| &mode.1).filter_map(|marker| marker.0.kind());
        types.filter(|kind| !self.entities.contains(kind) && self.world().domain(*kind).iter().all(is_number)).collect()
    }

    /// The literals over variables of these types that use one numbered `from` or later. Unless `reuses_outputs`, each
    /// `-` is a new variable.
    pub fn candidates(&self, types: &[Symbol], from: usize, reuses_outputs: bool) -> Vec<Candidate> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (test, markers) in &self.modes {
            let choices = |&(marker, fixed): &(Marker, Value)| -> SmallVec<[Option<Arg>; 8]> {
                let known = (0..).zip(types).filter(|known| Some(*known.1) == marker.kind());
                let known = known.map(|(variable, _)| Some(Arg::Variable(variable)));
                match marker {
                    Marker::Input(_) => known.collect(),
                    Marker::Output(_) => known.filter(|_| reuses_outputs).chain([None]).collect(),
                    Marker::Constant(_) => smallvec::smallvec![None],
                    Marker::Fixed(_) => smallvec::smallvec![Some(Arg::Value(fixed))],
                }
            };
            let choices: SmallVec<[_; 4]> = markers.iter().map(choices).collect();
            for mut number in 0..choices.iter().fold(1usize, |count, each| count.saturating_mul(each.len())) {
                let mut pick = |each: &SmallVec<[Option<Arg>; 8]>| {
                    let chosen = each[number % each.len()];
                    number /= each.len();
                    chosen
                };
                let args: SmallVec<[Option<Arg>; 4]> = choices.iter().map(&mut pick).collect();
                let is_late = |arg: &Option<Arg>| arg.and_then(Arg::variable).is_some_and(|own| own as usize >= from);
                let is_idle = !matches!(test, Test::Relation(_))
                    && (args[0] == args[1] || matches!(test, Test::Equal | Test::Differs) && args[1].is_some() && args[0] > args[1]);
                if args.iter().any(is_late) && !is_idle {
                    let candidate = candidate(*test, markers, &args, types.len());
                    all.extend(seen.insert(candidate.clone()).then_some(candidate));
                }
            }
        }
        all
    }

    /// Whether a candidate's constants can be read off its solutions, all in one pass.
    pub fn can_list(&self, candidate: &Candidate) -> bool {
        self.world().table(candidate.literal.test).is_some()
    }

    /// Values for the holes of a candidate that cannot be listed. They are what its rule gives when they are left open
    /// or, failing that, the constants of their types. Of too many, an even spread is kept.
    pub fn constants<'h>(
        &self,
        (body, known): (&[Literal], usize),
        candidate: &Candidate,
        heads: impl Iterator<Item = &'h [Value]>,
    ) -> Vec<Vec<Value>> {
        let (mut found, mut seen, mut scratch) = (Vec::new(), HashSet::new(), Scratch::default());
        let (body, mut query) = ([body, std::slice::from_ref(&candidate.literal)].concat(), None);
        for head in heads.filter(|_| matches!(candidate.literal.test, Test::Relation(_))) {
            let query = query.get_or_insert_with(|| self.coverage.query(&body, head.len(), 0, &candidate.hole_variables(known)));
            self.coverage.list(query, head, &mut scratch, &mut |values| {
                found.extend(seen.insert(values.to_vec()).then(|| values.to_vec()));
                false
            });
        }
        if found.is_empty() {
            found = candidate.holes.iter().fold(vec![Vec::new()], |tuples, &kind| {
                let values = self.spread(self.world().domain(kind).iter().map(|&value| vec![value]).collect());
                self.spread(tuples.iter().flat_map(|tuple| values.iter().map(move |value| [&tuple[..], value].concat())).collect())
            });
        }
        self.spread(found)
    }

    fn spread(&self, mut tuples: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
        tuples.sort_by(|a, b| self.world().number(a[0]).total_cmp(&self.world().number(b[0])));
        let kept = tuples.len().min(TRIED_CONSTANTS);
        (0..kept).map(|at| tuples[(2 * at + 1) * tuples.len() / (2 * kept)].clone()).collect()
    }
}

/// Numbers the arguments that are still open.
fn candidate(test: Test, markers: &[(Marker, Value)], args: &[Option<Arg>], known: usize) -> Candidate {
    let (mut args, mut types): (SmallVec<[_; 4]>, [SmallVec<[Symbol; 2]>; 2]) = (args.into(), Default::default());
    let mut next = known as u32..;
    for (wants_hole, types) in [false, true].into_iter().zip(&mut types) {
        for (arg, (marker, _)) in args.iter_mut().zip(markers) {
            if arg.is_none() && matches!(marker, Marker::Constant(_)) == wants_hole {
                *arg = next.next().map(Arg::Variable);
                types.extend(marker.kind());
            }
        }
    }
    let [outputs, holes] = types;
    Candidate { literal: Literal { test, args: args.into_iter().flatten().collect() }, outputs, holes }
}
