//! The literals that the modes allow next in a clause.

use super::index::Table;
use super::plan::RULE_MATCHES;
use super::{Arg, Coverage, Listing, Literal, Test, Value, World};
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

/// A test and its markers, with the value of each fixed argument.
type Mode = (Test, Vec<(Marker, Value)>);

/// The modes, over one world.
pub struct Language<'a> {
    coverage: &'a Coverage,
    modes: Vec<Mode>,
    /// The types whose values are numbers that name nothing, so that a threshold on them means something.
    pub measures: Vec<Symbol>,
}

impl<'a> Language<'a> {
    pub fn new(coverage: &'a Coverage, declared: &[ModeDeclaration], store: &Store, head: &[Symbol]) -> Language<'a> {
        let (world, mut modes, mut entities) =
            (&coverage.world, Vec::new(), HashSet::<Symbol>::from_iter(head.iter().copied()));
        for mode in declared {
            let Some(test) = world.test(mode.name.text(), mode.markers.len()) else { continue };
            let fixed =
                |marker| if let Marker::Fixed(term) = marker { world.constants_mut().import(store, term) } else { 0 };
            modes.push((test, mode.markers.iter().map(|&marker| (marker, fixed(marker))).collect()));
            let inputs = mode.markers.iter().filter(|marker| matches!(marker, Marker::Input(_)));
            entities.extend(inputs.filter(|_| world.table(test).is_some()).filter_map(|marker| marker.kind()));
        }
        let mut measures: Vec<Symbol> =
            declared.iter().flat_map(|mode| &mode.markers).filter_map(|marker| marker.kind()).collect();
        measures.retain(|&kind| {
            entities.insert(kind)
                && 2 * world.domain(kind).iter().filter(|&&value| world.number(value).is_nan()).count()
                    <= world.domain(kind).len()
        });
        Language { coverage, modes, measures }
    }

    fn world(&self) -> &World {
        &self.coverage.world
    }

    /// The literals over variables of these types that use one numbered `from` or later. Unless `reuses_outputs`, each
    /// `-` is a new variable.
    pub fn candidates(&self, types: &[Symbol], from: usize, reuses_outputs: bool) -> Vec<Candidate> {
        Language::of_modes(self.modes.iter(), types, from, reuses_outputs)
    }

    fn equality_modes(&self) -> impl Iterator<Item = &Mode> {
        let is_input = |marker: &(Marker, Value)| matches!(marker.0, Marker::Input(_));
        self.modes
            .iter()
            .filter(move |mode| matches!(mode.0, Test::Equal | Test::Differs) && mode.1.iter().all(is_input))
    }

    /// The `=` and `\=` between two variables that the modes allow.
    pub fn equalities(&self, types: &[Symbol]) -> Vec<Literal> {
        Language::of_modes(self.equality_modes(), types, 0, false)
            .into_iter()
            .map(|candidate| candidate.literal)
            .collect()
    }

    pub fn has_equality(&self, kind: Symbol) -> bool {
        self.equality_modes().any(|mode| mode.1[0].0.kind() == Some(kind))
    }

    /// `>=` and `=<` with a hole, on each variable from `from` whose type is a measure that no mode compares.
    pub fn thresholds(&self, types: &[Symbol], from: usize) -> Vec<Candidate> {
        let is_compared =
            |kind: &Symbol| self.modes.iter().flat_map(|mode| &mode.1).any(|marker| marker.0 == Marker::Input(*kind));
        let kinds = self.measures.iter().copied().filter(|kind| types[from..].contains(kind) && !is_compared(kind));
        let both = |kind| {
            [Test::AtLeast, Test::AtMost]
                .map(|test| (test, vec![(Marker::Input(kind), 0), (Marker::Constant(kind), 0)]))
        };
        Language::of_modes(kinds.flat_map(both).collect::<Vec<_>>().iter(), types, from, false)
    }

    fn of_modes<'m>(
        modes: impl Iterator<Item = &'m Mode>,
        types: &[Symbol],
        from: usize,
        reuses_outputs: bool,
    ) -> Vec<Candidate> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for (test, markers) in modes {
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
                    && (args[0] == args[1]
                        || matches!(test, Test::Equal | Test::Differs) && args[1].is_some() && args[0] > args[1]);
                if args.iter().any(is_late) && !is_idle {
                    let candidate = candidate(*test, markers, &args, types.len());
                    all.extend(seen.insert(candidate.clone()).then_some(candidate));
                }
            }
        }
        all
    }

    /// About how many matches a literal has, once the first `known` variables are bound.
    pub fn fan_out(&self, literal: &Literal, known: usize) -> f64 {
        let (keys, all) = (literal.bits(|arg| is_bound(arg, known)), literal.bits(|_| true));
        let of_table = |table: &Table| if keys == all { 1. } else { table.index(keys, all & !keys).fan_out };
        self.world().table(literal.test).map_or(if keys == all { 1. } else { RULE_MATCHES }, of_table)
    }

    /// Whether it can only match the very fact that a literal of the body does. `known` counts the body's variables.
    pub fn repeats(&self, body: &[Literal], known: usize, Candidate { literal, .. }: &Candidate) -> bool {
        let agrees = |other: &Literal| {
            literal.args.iter().zip(&other.args).all(|(&own, &its)| own == its || !is_bound(own, known))
        };
        body.iter().any(|other| other.test == literal.test && agrees(other)) && self.fan_out(literal, known) <= 1.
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
        heads: impl Iterator<Item = &'h [Value]> + Clone,
    ) -> Vec<Vec<Value>> {
        let (body, mut found) = ([body, std::slice::from_ref(&candidate.literal)].concat(), Vec::new());
        if let (Some(first), Test::Relation(_)) = (heads.clone().next(), candidate.literal.test) {
            let query = self.coverage.query(&body, first.len(), 0, &candidate.hole_variables(known));
            let mut listing = Listing::new(self.coverage, &query);
            heads.for_each(|head| _ = listing.of(head));
            found.extend(listing.tuples().iter().map(|tuple| tuple.to_vec()));
        }
        if found.is_empty() {
            found = candidate.holes.iter().fold(vec![Vec::new()], |tuples, &kind| {
                let values = self.spread(self.world().domain(kind).iter().map(|&value| vec![value]).collect());
                self.spread(
                    tuples
                        .iter()
                        .flat_map(|tuple| values.iter().map(move |value| [&tuple[..], value].concat()))
                        .collect(),
                )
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

fn is_bound(arg: Arg, known: usize) -> bool {
    arg.variable().is_none_or(|variable| (variable as usize) < known)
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
