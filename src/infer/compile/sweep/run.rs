//! Runs a sweep. Each state of a table has a gate: the probability of reaching it.

use super::layout::{Layout, Operation, Settling};
use super::state::{Action, Field};
use super::steps::{Head, Step};
use super::{Schedule, Steps};
use crate::infer::circuit::{Circuit, Gate, ONE, Queries, ZERO};
use crate::infer::compile::{Method, Status};
use crate::infer::formula::Formula;
use crate::term::hash_words;
use hashbrown::{HashMap, HashTable};
use smallvec::SmallVec;

/// What making a state costs, in the units of the race.
const STATE_COST: usize = 3;

/// The values on which two tables are joined.
type Key = SmallVec<[u16; 8]>;

#[derive(Default)]
struct Table {
    words: Vec<u16>,
    gates: Vec<Gate>,
}

impl Table {
    fn states(&self, width: usize) -> impl Iterator<Item = (&[u16], Gate)> {
        self.words.chunks_exact(width).zip(self.gates.iter().copied())
    }
}

#[inline]
fn hash(state: &[u16]) -> u64 {
    hash_words(state.as_chunks::<4>().0.iter().map(|&words| bytemuck::cast(words)))
}

/// The next table, while the ways of reaching each of its states are gathered.
#[derive(Default)]
struct Gathering {
    words: Vec<u16>,
    numbers: HashTable<u32>,
    /// For each state its last term, and for each term its factors and the state's term before it.
    lasts: Vec<u32>,
    terms: Vec<([Gate; 2], u32)>,
}

impl Gathering {
    #[inline]
    fn add(&mut self, state: &[u16], factors: [Gate; 2]) {
        let (words, fresh) = (&self.words, self.lasts.len() as u32);
        let held = |&number: &u32| &words[number as usize * state.len()..][..state.len()];
        let is_same = |number: &u32| held(number).as_chunks::<4>().0.iter().eq(state.as_chunks::<4>().0);
        let number = *self.numbers.entry(hash(state), is_same, |number| hash(held(number))).or_insert(fresh).get();
        if number == fresh {
            self.words.extend_from_slice(state);
            self.lasts.push(u32::MAX);
        }
        let before = std::mem::replace(&mut self.lasts[number as usize], self.terms.len() as u32);
        self.terms.push((factors, before));
    }

    /// Replaces `table`, and keeps the memory of both for the next operation.
    fn finish(&mut self, table: &mut Table, circuit: &mut Circuit) {
        let mut terms = Vec::new();
        table.gates.clear();
        for last in self.lasts.drain(..) {
            let chain = std::iter::successors(self.terms.get(last as usize), |term| self.terms.get(term.1 as usize));
            terms.clear();
            terms.extend(chain.map(|term| term.0));
            table.gates.push(circuit.sum(&terms));
        }
        std::mem::swap(&mut self.words, &mut table.words);
        self.words.clear();
        self.terms.clear();
        self.numbers.clear();
        self.numbers.shrink_to(4 * table.gates.len(), |_| 0);
    }
}

pub struct Sweep<'a> {
    formula: &'a Formula,
    steps: &'a Steps,
    layout: Layout,
    done: usize,
    tables: Vec<Table>,
    gathering: Gathering,
    circuit: Circuit,
    work: usize,
    /// The states that the next operation will make, if they are already counted in `work`.
    charged: Option<usize>,
}

impl<'a> Sweep<'a> {
    pub fn new(formula: &'a Formula, steps: &'a Steps, schedule: &Schedule) -> Option<Self> {
        let layout =
            Layout::new(steps, schedule).filter(|_| formula.sizes.iter().all(|&size| size <= u16::MAX.into()))?;
        let circuit = Circuit::over(formula, formula.queries.len());
        Some(Sweep {
            formula,
            steps,
            layout,
            done: 0,
            tables: Vec::new(),
            gathering: Gathering::default(),
            circuit,
            work: 0,
            charged: None,
        })
    }

    fn values(&self, vertex: Option<u32>) -> usize {
        vertex.map_or(1, |vertex| self.formula.sizes.get(vertex as usize).map_or(2, |&size| size as usize))
    }

    /// The top table's states, by their values for the shared vertices.
    fn partners(&self, shared: &[u32]) -> (Vec<Field>, HashMap<Key, Vec<u32>>) {
        let mut fields: Vec<Field> = Vec::new();
        for field in shared.iter().map(|&vertex| self.layout.field(self.steps, vertex)) {
            match fields.iter_mut().find(|other| other.word == field.word) {
                Some(other) => other.mask |= field.mask,
                None => fields.push(field),
            }
        }
        let mut partners: HashMap<_, Vec<u32>> = HashMap::new();
        for ((state, _), number) in self.tables[self.tables.len() - 1].states(self.layout.width).zip(0..) {
            partners.entry(key(&fields, state)).or_default().push(number);
        }
        (fields, partners)
    }

    /// The most states that the next operation can make.
    fn outcomes(&self) -> usize {
        let states = self.tables.last().map_or(1, |table| table.gates.len());
        match self.layout.operations[self.done] {
            Operation::Open => 1,
            Operation::Introduce(vertex) => states * self.values(Some(vertex)),
            Operation::Apply(step, _) => states * self.values(self.steps.steps[step as usize].pivot),
            Operation::Weigh(_) => states,
            Operation::Join(ref shared, _) => {
                let (fields, partners) = self.partners(shared);
                let others = self.tables[self.tables.len() - 2].states(self.layout.width);
                states
                    + others.map(|(state, _)| 1 + partners.get(&key(&fields, state)).map_or(0, Vec::len)).sum::<usize>()
            }
        }
    }

    fn operate(&mut self, operation: &Operation) {
        match *operation {
            Operation::Open => return self.tables.push(Table { words: vec![0; self.layout.width], gates: vec![ONE] }),
            Operation::Introduce(vertex) => return self.introduce(vertex),
            Operation::Apply(step, ref settling) => self.apply(&self.steps.steps[step as usize], settling),
            Operation::Join(ref shared, ref settling) => self.join(shared, settling),
            Operation::Weigh(variable) => {
                let (word, mut next) = (self.layout.field(self.steps, variable).word, vec![0; self.layout.width]);
                for (state, gate) in self.tables[self.tables.len() - 1].states(self.layout.width) {
                    next.copy_from_slice(state);
                    let value = std::mem::take(&mut next[word]);
                    self.gathering.add(&next, [gate, self.circuit.weight(variable, value.into())]);
                }
            }
        }
        if let Some(table) = self.tables.last_mut() {
            self.gathering.finish(table, &mut self.circuit);
        }
    }

    fn introduce(&mut self, vertex: u32) {
        let (field, is_atom, mut wider) =
            (self.layout.field(self.steps, vertex), vertex >= self.steps.variables, Table::default());
        for (state, gate) in self.tables.pop().unwrap_or_default().states(self.layout.width) {
            for value in u16::from(is_atom && self.layout.is_derived(state, field))..self.values(Some(vertex)) as u16 {
                let start = wider.words.len();
                wider.words.extend_from_slice(state);
                wider.words[start + field.word] |= value << field.mask.trailing_zeros();
                wider.gates.push(gate);
            }
        }
        self.tables.push(wider);
    }

    fn apply(&mut self, step: &Step, settling: &Settling) {
        let (values, Sweep { layout, steps, tables, gathering, circuit, .. }) = (self.values(step.pivot) as u32, self);
        let actions: Vec<Action> = step.rules.iter().map(|rule| layout.action(steps, rule, step.pivot)).collect();
        let (masks, width) = (layout.masks(steps, settling), layout.width);
        let classes = classes(&actions, step.pivot, values, circuit);
        let (mut holds, mut outcomes) = (vec![false; actions.len()], vec![0; classes.len() * width]);
        let mut is_possible = vec![false; classes.len()];
        for (state, gate) in tables[tables.len() - 1].states(width) {
            holds
                .iter_mut()
                .zip(&actions)
                .for_each(|(holds, action)| *holds = action.tests.iter().all(|test| test.passes(state)));
            let mark = if let Head::Mark(query) = step.rules[0].head {
                std::mem::take(&mut holds[0]).then(|| circuit.mark(query))
            } else {
                None
            };
            let tried = if holds.contains(&true) { classes.len() } else { 1 };
            for ((next, is_possible), (_, members)) in
                outcomes.chunks_exact_mut(width).zip(&mut is_possible).zip(&classes[..tried])
            {
                next.copy_from_slice(state);
                *is_possible = members.iter().all(|&at| !holds[at] || layout.fire(&actions[at], next))
                    && layout.settle(&masks, next);
            }
            let mut reached = outcomes.chunks_exact(width).zip(&is_possible).zip(&classes[..tried]);
            if reached.clone().all(|((next, &is_possible), _)| is_possible && next.iter().eq(&outcomes[..width])) {
                gathering.add(&outcomes[..width], [gate, mark.unwrap_or(ONE)]);
                continue;
            }
            while let Some(((next, _), class)) = reached.find(|((_, is_possible), _)| **is_possible) {
                gathering.add(next, [gate, class.0]);
            }
        }
    }

    fn join(&mut self, shared: &[u32], settling: &Settling) {
        let ((fields, partners), masks) = (self.partners(shared), self.layout.masks(self.steps, settling));
        let (other, width) = (self.tables.pop().unwrap_or_default(), self.layout.width);
        let mut next = vec![0; width];
        for (state, gate) in self.tables[self.tables.len() - 1].states(width) {
            for &partner in partners.get(&key(&fields, state)).into_iter().flatten() {
                let theirs = &other.words[partner as usize * width..][..width];
                next.iter_mut().zip(state.iter().zip(theirs)).for_each(|(word, (ours, theirs))| *word = ours | theirs);
                self.layout.close_support(&mut next);
                if self.layout.settle(&masks, &mut next) {
                    self.gathering.add(&next, [gate, other.gates[partner as usize]]);
                }
            }
        }
    }
}

fn key(fields: &[Field], state: &[u16]) -> Key {
    fields.iter().map(|field| state[field.word] & field.mask).collect()
}

/// The pivot's values, grouped by the actions that they allow: each group's probability, and those actions.
fn classes(actions: &[Action], pivot: Option<u32>, values: u32, circuit: &mut Circuit) -> Vec<(Gate, Vec<usize>)> {
    let mut allowed: Vec<(Vec<usize>, u32)> = (0..values).map(|value| (Vec::new(), value)).collect();
    for (at, action) in actions.iter().enumerate() {
        let candidates = action.pivot.iter().find(|test| !test.1).map_or(0..values, |test| test.0..test.0 + 1);
        for value in
            candidates.filter(|&value| action.pivot.iter().all(|&(other, is_negated)| (value == other) != is_negated))
        {
            allowed[value as usize].0.push(at);
        }
    }
    allowed.sort();
    let class = |alike: &[(Vec<usize>, u32)]| {
        let terms: Vec<_> =
            alike.iter().map(|each| [pivot.map_or(ONE, |pivot| circuit.weight(pivot, each.1)), ONE]).collect();
        (circuit.sum(&terms), alike[0].0.clone())
    };
    allowed.chunk_by(|a, b| a.0 == b.0).map(class).collect()
}

impl Method for Sweep<'_> {
    fn advance(&mut self, quota: usize) -> Status {
        let allowed = self.work + quota;
        while self.done < self.layout.operations.len() {
            // A large operation is charged for first, so that the race can weigh it before it runs.
            if self.charged.take().is_none() {
                let outcomes = self.outcomes();
                self.work += 16 + outcomes * (STATE_COST + self.layout.width / 4);
                if self.work > allowed {
                    self.charged = Some(outcomes);
                    return Status::Running;
                }
            }
            let operation = std::mem::replace(&mut self.layout.operations[self.done], Operation::Open);
            self.operate(&operation);
            self.done += 1;
        }
        let root = self.tables.last().and_then(|table| table.gates.first()).copied().unwrap_or(ZERO);
        Status::Finished(
            std::mem::replace(&mut self.circuit, Circuit::over(&Formula::default(), 0)).finish(root, Queries::Marked),
        )
    }

    fn work(&self) -> usize {
        self.work
    }

    fn progress(&self) -> f64 {
        self.done as f64 / self.layout.operations.len() as f64
    }

    fn memory(&self) -> usize {
        let held: usize = self.tables.iter().map(|table| size_of_val(&table.words[..])).sum();
        self.circuit.memory() + held + self.charged.unwrap_or(0) * (2 * self.layout.width + 32)
    }
}
