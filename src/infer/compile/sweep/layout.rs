//! Follows a schedule without any states, to learn when each vertex joins and leaves the frontier, and gives each a
//! place in the state that no vertex beside it has. Tables can then be joined without rearranging them.

use super::Steps;
use super::schedule::{Move, Schedule};
use super::support::Support;
use smallvec::SmallVec;

/// A schedule is given up if its frontier passes this, or if its frontiers add up to more than this.
const WIDEST: usize = 1024;
const MOST_IN_ALL: usize = 1 << 25;
pub const WORD_BITS: u32 = u16::BITS;

type Vertices = SmallVec<[u32; 4]>;

/// What happens to atoms after rules are applied or tables are joined.
#[derive(Default)]
pub struct Settling {
    /// Guessed atoms, which may not be derived where they were guessed false.
    pub checked: Vertices,
    /// Guessed atoms whose rules are all applied, so that a guess of true must have been borne out.
    pub confirmed: Vertices,
    /// Atoms whose rules are all applied before anything read them.
    pub derived: Vertices,
    pub forgotten: Vertices,
}

pub enum Operation {
    Open,
    /// Tries each value of a variable, or both guesses for an atom.
    Introduce(u32),
    Apply(u32, Settling),
    /// The vertices whose values both tables hold.
    Join(Vertices, Settling),
    /// Weighs a variable's value, and forgets it.
    Weigh(u32),
}

#[derive(Clone, Copy)]
struct Live {
    vertex: u32,
    uses: usize,
    definitions: u32,
    has_value: bool,
    is_closed: bool,
}

pub struct Layout {
    pub operations: Vec<Operation>,
    /// An atom's bit, or a variable's word, counted among those of its kind.
    pub slots: Vec<u32>,
    pub atom_words: usize,
    pub support: Support,
    /// The words that the support takes.
    pub rows: usize,
    /// The words in a state.
    pub width: usize,
}

struct Planner<'a> {
    steps: &'a Steps,
    operations: Vec<Operation>,
    /// Each frontier from which vertices left, and those vertices.
    departures: Vec<(Vec<u32>, Vertices)>,
    total: usize,
}

impl Planner<'_> {
    fn step(&mut self, number: u32, table: &mut Vec<Live>) -> Option<()> {
        let mut checked = Vertices::new();
        for mention in &self.steps.steps[number as usize].vertices {
            let at = table.iter().position(|live| live.vertex == mention.vertex).unwrap_or_else(|| {
                table.push(Live {
                    vertex: mention.vertex,
                    uses: 0,
                    definitions: 0,
                    has_value: false,
                    is_closed: false,
                });
                table.len() - 1
            });
            let live = &mut table[at];
            (live.uses, live.definitions) = (live.uses + 1, live.definitions + u32::from(mention.defines));
            if mention.reads && !std::mem::replace(&mut live.has_value, true) {
                self.operations.push(Operation::Introduce(live.vertex));
            }
            checked.extend((mention.defines && live.has_value).then_some(live.vertex));
        }
        self.settle(table, checked, |settling| Operation::Apply(number, settling))
    }

    fn join(&mut self, table: &mut Vec<Live>, other: Vec<Live>) -> Option<()> {
        let (mut shared, mut checked) = (Vertices::new(), Vertices::new());
        for theirs in other {
            let Some(ours) = table.iter_mut().find(|live| live.vertex == theirs.vertex) else {
                table.push(theirs);
                continue;
            };
            shared.extend((ours.has_value && theirs.has_value).then_some(ours.vertex));
            checked.extend((ours.has_value != theirs.has_value).then_some(ours.vertex));
            (ours.uses, ours.definitions) = (ours.uses + theirs.uses, ours.definitions + theirs.definitions);
            (ours.has_value, ours.is_closed) = (ours.has_value || theirs.has_value, ours.is_closed || theirs.is_closed);
        }
        self.settle(table, checked, |settling| Operation::Join(shared, settling))
    }

    fn settle(
        &mut self,
        table: &mut Vec<Live>,
        checked: Vertices,
        operation: impl FnOnce(Settling) -> Operation,
    ) -> Option<()> {
        let (steps, mut settling) = (self.steps, Settling { checked, ..Settling::default() });
        self.total += table.len();
        (table.len() <= WIDEST && self.total <= MOST_IN_ALL).then_some(())?;
        for live in table.iter_mut().filter(|live| live.vertex >= steps.variables && !live.is_closed) {
            if live.definitions == steps.definitions[live.vertex as usize] {
                if live.has_value { &mut settling.confirmed } else { &mut settling.derived }.push(live.vertex);
                (live.has_value, live.is_closed) = (true, true);
            }
        }
        let is_done = |live: &Live| live.uses == steps.uses[live.vertex as usize].len();
        let leaving: Vertices = table.iter().filter(|live| is_done(live)).map(|live| live.vertex).collect();
        settling.forgotten = leaving.iter().copied().filter(|&vertex| vertex >= steps.variables).collect();
        self.operations.push(operation(settling));
        self.operations.extend(
            leaving.iter().filter(|&&vertex| vertex < steps.variables).map(|&variable| Operation::Weigh(variable)),
        );
        if !leaving.is_empty() {
            self.departures.push((table.iter().map(|live| live.vertex).collect(), leaving));
            table.retain(|live| !is_done(live));
        }
        Some(())
    }
}

impl Layout {
    pub fn new(steps: &Steps, schedule: &Schedule) -> Option<Layout> {
        let mut planner = Planner { steps, operations: Vec::new(), departures: Vec::new(), total: 0 };
        let mut tables: Vec<Vec<Live>> = Vec::new();
        for &each in &schedule.0 {
            match each {
                Move::Open => {
                    tables.push(Vec::new());
                    planner.operations.push(Operation::Open);
                }
                Move::Step(number) => planner.step(number, tables.last_mut()?)?,
                Move::Join => {
                    let other = tables.pop()?;
                    planner.join(tables.last_mut()?, other)?;
                }
            }
        }
        // Two vertices that ever meet are both there when the first leaves, so places are given out from the end.
        let kind = |vertex: u32| usize::from(vertex >= steps.variables) + usize::from(steps.is_cyclic[vertex as usize]);
        let (mut slots, mut counts) = (vec![u32::MAX; steps.uses.len()], [0; 3]);
        for (frontier, leaving) in planner.departures.iter().rev() {
            for &vertex in leaving {
                let mut is_taken = vec![false; frontier.len()];
                for &other in frontier.iter().filter(|&&other| kind(other) == kind(vertex)) {
                    is_taken.get_mut(slots[other as usize] as usize).into_iter().for_each(|is_taken| *is_taken = true);
                }
                let slot = is_taken.iter().position(|&is_taken| !is_taken).unwrap_or(frontier.len()) as u32;
                (slots[vertex as usize], counts[kind(vertex)]) = (slot, counts[kind(vertex)].max(slot + 1));
            }
        }
        let [variables, plain_atoms, cyclic_atoms] = counts;
        for vertex in (0..slots.len()).filter(|&vertex| kind(vertex as u32) == 1) {
            slots[vertex] = slots[vertex].saturating_add(cyclic_atoms);
        }
        let atom_words = (cyclic_atoms + plain_atoms).div_ceil(WORD_BITS).max(1) as usize;
        let (support, rows) = (steps.support, steps.support.words(cyclic_atoms)?);
        let width = (2 * atom_words + rows + variables as usize).next_multiple_of(4);
        Some(Layout { operations: planner.operations, slots, atom_words, support, rows, width })
    }
}
