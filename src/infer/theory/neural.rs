//! The tables that networks fill. Atoms that read the same inputs read the same cells.

use crate::diagnostic::{Result, fault};
use crate::infer::Runtime;
use crate::infer::fuzzy::{Axis, Degree, Machine, Operand, State, Table};
use crate::infer::lower::lower_alone;
use crate::syntax::show;
use crate::tensor::kernels::{softmax, softmax_backward};
use crate::tensor::{Activation, Backward, Detached, Input, Link, Mode, NodeId, SourceRef, Spread, TensorGraph};
use crate::term::{Store, Term};
use candle_core::Tensor;
use hashbrown::HashMap;
use smallvec::SmallVec;

type Tuple = SmallVec<[Term; 2]>;

/// One argument: a term for each row of an axis, or a single term.
pub struct Inputs {
    pub axis: Option<Axis>,
    pub terms: Vec<Term>,
}

pub struct Call {
    pub network: Term,
    pub link: Link,
    pub inputs: Vec<Inputs>,
    /// How many outputs the network must have.
    pub width: usize,
}

/// The distinct values of some of a network's inputs.
struct Factor {
    positions: Vec<usize>,
    rows: HashMap<Tuple, u32>,
}

/// A network on every combination of its factors' rows. With one factor, it grows as atoms are met.
struct Block {
    network: Term,
    link: Link,
    width: usize,
    factors: Vec<Factor>,
    table: Table,
}

#[derive(Default)]
pub struct Blocks(Vec<Block>);

impl Call {
    fn axes(&self, positions: impl IntoIterator<Item = usize>) -> Vec<Axis> {
        let mut axes: Vec<Axis> = positions.into_iter().filter_map(|at| self.inputs[at].axis).collect();
        axes.sort_unstable();
        axes.dedup();
        axes
    }

    pub fn cells(&self) -> usize {
        crate::infer::fuzzy::combinations(&self.axes(0..self.inputs.len())).saturating_mul(self.width)
    }

    /// The values at some positions, which follow at most one axis.
    fn tuples(&self, positions: &[usize]) -> impl Iterator<Item = Tuple> {
        let rows = positions.iter().map(|&at| self.inputs[at].terms.len()).max().unwrap_or(0);
        let term = |at: usize, row: usize| self.inputs[at].terms[if self.inputs[at].axis.is_some() { row } else { 0 }];
        (0..rows).map(move |row| positions.iter().map(|&at| term(at, row)).collect())
    }
}

impl Factor {
    fn extend(&mut self, call: &Call) {
        for tuple in call.tuples(&self.positions) {
            let next = self.rows.len() as u32;
            self.rows.entry(tuple).or_insert(next);
        }
    }
}

impl Block {
    fn rows(&self, first_factor: usize) -> usize {
        self.factors[first_factor..].iter().map(|factor| factor.rows.len()).product()
    }

    fn serves(&self, call: &Call) -> bool {
        let arity: usize = self.factors.iter().map(|factor| factor.positions.len()).sum();
        (self.network, self.link, self.width, arity) == (call.network, call.link, call.width, call.inputs.len())
    }

    /// The first output for each of the call's inputs, if it has them all.
    fn find(&self, call: &Call) -> Option<Operand> {
        let mut operand = Operand::dense(self.table, &[]);
        for (at, factor) in self.factors.iter().enumerate() {
            let (axes, stride) = (call.axes(factor.positions.iter().copied()), (self.rows(at + 1) * self.width) as u32);
            (axes.len() < 2).then_some(())?;
            let offsets: Vec<u32> = call
                .tuples(&factor.positions)
                .map(|tuple| Some(factor.rows.get(&tuple)? * stride))
                .collect::<Option<_>>()?;
            match axes.first() {
                Some(&axis) => operand.shift(axis, offsets),
                None => operand.start += offsets[0] as usize,
            }
        }
        Some(operand)
    }
}

impl Blocks {
    pub fn place(&mut self, machine: &mut Machine, call: &Call) -> Operand {
        if let Some(found) = self.0.iter().rev().filter(|block| block.serves(call)).find_map(|block| block.find(call)) {
            return found;
        }
        let axes = call.axes(0..call.inputs.len());
        let growing = self.0.iter().position(|block| axes.len() < 2 && block.factors.len() == 1 && block.serves(call));
        let at = growing.unwrap_or_else(|| {
            let follows = |at: usize, axis| call.inputs[at].axis.or(axes.first().copied()) == axis;
            let factor = |axis| Factor {
                positions: (0..call.inputs.len()).filter(|&at| follows(at, axis)).collect(),
                rows: HashMap::new(),
            };
            let factors = (0..axes.len().max(1)).map(|at| factor(axes.get(at).copied())).collect();
            self.0.push(Block {
                network: call.network,
                link: call.link,
                width: call.width,
                factors,
                table: machine.table(0, true),
            });
            self.0.len() - 1
        });
        let block = &mut self.0[at];
        block.factors.iter_mut().for_each(|factor| factor.extend(call));
        machine.resize(block.table, block.rows(0) * block.width);
        block.find(call).expect("the block has just been given these inputs")
    }

    pub fn finish(self, runtime: &Runtime, store: &Store) -> Result<Vec<Outputs>> {
        self.0.into_iter().map(|block| Outputs::new(block, runtime, store)).collect()
    }
}

/// Where one input's distinct values come from.
enum Feed {
    Fixed(Input),
    /// They depend on something that learns.
    Computed(TensorGraph, Vec<NodeId>),
}

/// A block that is ready to run.
pub struct Outputs {
    name: String,
    source: SourceRef,
    link: Link,
    width: usize,
    feeds: Vec<(Feed, Option<Spread>)>,
    table: Table,
}

pub struct Run {
    backward: Backward,
    degrees: Vec<f32>,
}

impl Outputs {
    fn new(block: Block, runtime: &Runtime, store: &Store) -> Result<Outputs> {
        let (mut feeds, name) = (Vec::new(), show(store, block.network));
        for (at, factor) in block.factors.iter().enumerate() {
            let mut tuples: Vec<(&Tuple, &u32)> = factor.rows.iter().collect();
            tuples.sort_unstable_by_key(|entry| entry.1);
            let spread = (block.factors.len() > 1).then(|| Spread { run: block.rows(at + 1), rows: block.rows(0) });
            for (column, &position) in factor.positions.iter().enumerate() {
                let terms = tuples.iter().map(|(tuple, _)| tuple[column]);
                let (graph, nodes) = lower_alone(store, runtime.learners, terms, |own, term| own.node(term))?;
                let feed = if graph.can_learn() {
                    Feed::Computed(graph, nodes)
                } else {
                    Feed::Fixed(graph.input(&nodes, runtime.arrays, runtime.testing())?)
                };
                feeds.push((position, (feed, spread)));
            }
        }
        feeds.sort_by_key(|feed| feed.0);
        let (Block { network, link, width, table, .. }, feeds) =
            (block, feeds.into_iter().map(|feed| feed.1).collect());
        Ok(Outputs { name, source: runtime.learners.network(store, network, Some(link))?, link, width, feeds, table })
    }

    pub fn forward<T: Degree>(&self, runtime: &Runtime, mode: Mode, state: &mut State<T>) -> Result<Run> {
        let input = |(at, (feed, spread)): (usize, &(Feed, Option<Spread>))| {
            let values = match feed {
                Feed::Fixed(values) => values.clone(),
                Feed::Computed(graph, nodes) => graph.input(nodes, runtime.arrays, mode.numbered(at + 1))?,
            };
            Ok(if let Some(spread) = *spread { Input::Spread(Box::new(values), spread) } else { values })
        };
        let inputs = self.feeds.iter().enumerate().map(input).collect::<Result<_>>()?;
        let Detached { rows, values: mut degrees, backward } = self.source.0.detached(inputs, mode.numbered(0))?;
        let cells = state.values_mut(self.table);
        if degrees.len() != cells.len() {
            let message =
                format!("the network {} gives {} numbers, not {}", self.name, degrees.len() / rows, self.width);
            return Err(fault(message, format!("it must end in `linear({})`", self.width)));
        }
        if !degrees.iter().fold(true, |all, score| all & score.is_finite()) {
            let hint = "lower the learning rate, or scale its inputs with `standardize`";
            return Err(fault(format!("the network {} gives NaN or an infinite number", self.name), hint));
        }
        match self.link {
            Link::Sigmoid => Activation::Sigmoid.apply(&mut degrees),
            Link::Softmax => softmax(&mut degrees, self.width),
        }
        cells.iter_mut().zip(&degrees).for_each(|(cell, &degree)| *cell = T::of(degree.into()));
        Ok(Run { backward, degrees })
    }

    pub fn backward<T: Degree>(&self, Run { backward, degrees }: Run, state: &State<T>) -> Result<Vec<Tensor>> {
        let mut slopes: Vec<f32> = state.gradient(self.table).iter().map(|slope| slope.wide() as f32).collect();
        match self.link {
            Link::Sigmoid => Activation::Sigmoid.backward(&degrees, &mut slopes),
            Link::Softmax => softmax_backward(&degrees, &mut slopes, self.width),
        }
        backward(slopes)
    }
}
