//! Runs a tensor graph, with like operations as a single batch. The whole run is one node on candle's tape and keeps its
//! own order for the backward pass, so a deep recursion makes no deep tape.

use super::backward::{Back, Computed, Done, Operands, Place, Slopes};
use super::buffer::{Buffer, with_values};
use super::graph::{NodeId, Operation, TensorGraph};
use super::{Array, Function, Input, Kernels, Mode, Slab, from_outside, parallel};
use crate::diagnostic::{Result, fault};
use smallvec::SmallVec;
use std::sync::PoisonError;

/// The numbers that a thread fills at a time.
const SHARE: usize = 1 << 15;

/// What must agree between operands that are batched together.
#[derive(Clone, Copy, PartialEq)]
enum Form<'a> {
    Constant,
    Loaded(&'a [usize]),
    Computed(&'a [usize]),
}

struct Runner<'a> {
    graph: &'a TensorGraph,
    arrays: &'a [Array],
    computed: Computed,
}

impl TensorGraph {
    pub fn run(&self, arrays: &[Array], mode: Mode) -> Result<Computed> {
        self.run_rounds(&self.schedule(), arrays, mode)
    }

    pub(super) fn run_rounds(&self, rounds: &[Vec<NodeId>], arrays: &[Array], mode: Mode) -> Result<Computed> {
        Runner::run(self, rounds, arrays, mode).map(|runner| runner.computed)
    }

    /// The values of some nodes as one input of a batch. They must all have one form.
    pub fn input(&self, nodes: &[NodeId], arrays: &[Array], mode: Mode) -> Result<Input> {
        let runner = Runner::run(self, &self.schedule(), arrays, mode)?;
        let form = runner.form(nodes[0]);
        if nodes.iter().any(|&id| runner.form(id) != form) {
            let hint = "give them all as names, as rows of data of one shape, or as computed tensors of one shape";
            return Err(fault("these inputs are of several kinds or shapes", hint));
        }
        let Form::Computed(shape) = form else { return runner.input(nodes, None) };
        let shape = [&[nodes.len()], shape].concat();
        Ok(Input::Tensor(runner.computed.joined(nodes)?.reshape(shape)?))
    }
}

impl<'a> Runner<'a> {
    fn run(graph: &'a TensorGraph, rounds: &[Vec<NodeId>], arrays: &'a [Array], mode: Mode) -> Result<Runner<'a>> {
        let computed =
            Computed { batches: Vec::new(), places: vec![Place { batch: u32::MAX, row: 0 }; graph.nodes.len()] };
        let mut runner = Runner { graph, arrays, computed };
        for round in rounds {
            let batches = if mode.kernels == Kernels::Single {
                round.iter().map(|&id| vec![id]).collect()
            } else {
                runner.batches(round, mode)
            };
            for members in batches {
                let (span, batch) = (graph.nodes[members[0] as usize].span, runner.computed.batches.len() as u32);
                let place =
                    |fault: crate::diagnostic::Fault| if let Some(span) = span { fault.at(span) } else { fault };
                let done = runner.run_batch(&members, mode.numbered(batch as usize)).map_err(place)?;
                runner.computed.batches.push(done);
                members
                    .iter()
                    .zip(0..)
                    .for_each(|(&member, row)| runner.computed.places[member as usize] = Place { batch, row });
            }
        }
        Ok(runner)
    }

    fn operands(&self, id: NodeId) -> &'a [NodeId] {
        &self.graph.nodes[id as usize].operands
    }

    fn place(&self, id: NodeId) -> Place {
        self.computed.places[id as usize]
    }

    fn form(&self, id: NodeId) -> Form<'_> {
        match self.graph.nodes[id as usize].operation {
            Operation::Constant(_) | Operation::Input(_) => Form::Constant,
            Operation::Row { array, .. } => Form::Loaded(&self.arrays[array as usize].shape),
            _ => Form::Computed(&self.computed.batches[self.place(id).batch as usize].values.shape),
        }
    }

    /// Whether two nodes' operands are computed, and lie pair by pair in the same batch.
    fn reads_like(&self, one: NodeId, other: NodeId) -> bool {
        let (batch, one, other) = (|&id: &NodeId| self.place(id).batch, self.operands(one), self.operands(other));
        one.len() == other.len() && one.iter().zip(other).all(|(a, b)| batch(a) == batch(b) && batch(a) != u32::MAX)
    }

    /// Groups the nodes of one operation in order of first appearance, which keeps results repeatable.
    fn batches(&self, round: &[NodeId], mode: Mode) -> Vec<Vec<NodeId>> {
        let is_reduction =
            matches!(self.graph.nodes[round[0] as usize].operation, Operation::Function(Function::Reduce(_)));
        let mut batches: Vec<(SmallVec<[Form; 4]>, Vec<NodeId>)> = Vec::new();
        let mut last = 0;
        for (at, &id) in round.iter().enumerate() {
            // Most nodes read the same batches as the one before.
            if at > 0 && self.reads_like(id, round[at - 1]) {
                batches[last].1.push(id);
                continue;
            }
            let mut forms: SmallVec<[Form; 4]> = self.operands(id).iter().map(|&operand| self.form(operand)).collect();
            let is_even = || matches!(forms[0], Form::Computed(_)) && forms.iter().all(|form| *form == forms[0]);
            if is_reduction && mode.kernels == Kernels::Fused && is_even() {
                forms.truncate(1);
            }
            last = batches.iter().position(|batch| batch.0 == forms).unwrap_or(batches.len());
            batches.extend((last == batches.len()).then(|| (forms, Vec::new())));
            batches[last].1.push(id);
        }
        batches.into_iter().map(|batch| batch.1).collect()
    }

    fn run_batch(&self, members: &[NodeId], mode: Mode) -> Result<Done> {
        let (first, is_fused) = (&self.graph.nodes[members[0] as usize], mode.kernels == Kernels::Fused);
        let shape = |&id: &NodeId| if let Form::Computed(shape) = self.form(id) { Some(shape) } else { None };
        if let (Operation::Function(function), true) = (&first.operation, is_fused)
            && let Some(shapes) = first.operands.iter().map(shape).collect::<Option<SmallVec<[_; 4]>>>()
            && let Some(shape) = function.rowwise_shape(&shapes)
        {
            return Ok(self.rowwise(*function, members, shape));
        }
        let column = |at: usize| members.iter().map(|&member| self.operands(member)[at]).collect::<Vec<NodeId>>();
        let columns: Vec<Vec<NodeId>> = (0..first.operands.len()).map(column).collect();
        let places =
            |column: &Vec<NodeId>| column.iter().filter(|&id| shape(id).is_some()).map(|&id| self.place(id)).collect();
        let operands: Vec<Vec<Place>> = columns.iter().map(places).collect();
        if let (Operation::Apply(source), true) = (&first.operation, is_fused)
            && source.0.takes_slabs()
            && let Some(slabs) = columns.iter().map(|column| self.slab(column)).collect::<Option<Vec<_>>>()
            && let Some((values, backward)) = source.0.on_slabs(slabs, mode)?
        {
            return Ok(Done { values, back: backward.map(|backward| Back::Slabs { backward, operands }) });
        }
        let slopes = Slopes::default();
        let inputs = columns.iter().enumerate().map(|(at, column)| self.input(column, Some((at, slopes.clone()))));
        let inputs = inputs.collect::<Result<Vec<Input>>>()?;
        let result = match &first.operation {
            Operation::Apply(source) => source.0.forward(inputs, mode)?,
            Operation::Function(function) => {
                function.apply(inputs.into_iter().map(Input::into_tensor).collect::<Result<_>>()?, mode)?
            }
            _ => unreachable!("a leaf has no operands"),
        };
        let (numbers, shape, is_tracked) =
            (with_values(&result, Buffer::copied)?, result.dims()[1..].to_vec(), result.track_op());
        Ok(Done {
            values: Slab { numbers, shape, is_tracked },
            back: is_tracked.then_some(Back::Tape { result, slopes, operands }),
        })
    }

    fn rowwise(&self, function: Function, members: &[NodeId], shape: Vec<usize>) -> Done {
        let width = shape.iter().product::<usize>();
        let (mut numbers, rows) = (Buffer::dirty(members.len() * width), SHARE.div_ceil(width));
        let mut operands = Operands::default();
        members.iter().for_each(|&member| operands.push(self.operands(member).iter().map(|&id| self.place(id))));
        let values: Vec<&[f32]> = operands.places.iter().map(|&place| self.computed.row(place)).collect();
        parallel::for_each(numbers.chunks_mut(rows * width).enumerate(), |(chunk, numbers)| {
            for (y, row) in numbers.chunks_mut(width).zip(chunk * rows..) {
                function.forward_row(&values[operands.of(row)], y);
            }
        });
        let is_tracked =
            operands.places.iter().any(|place| self.computed.batches[place.batch as usize].values.is_tracked);
        Done {
            values: Slab { numbers, shape, is_tracked },
            back: is_tracked.then_some(Back::Rowwise { function, operands }),
        }
    }

    /// The values of nodes that all have one form, unless they are constants.
    fn slab(&self, nodes: &[NodeId]) -> Option<Slab> {
        let (Form::Loaded(shape) | Form::Computed(shape)) = self.form(nodes[0]) else { return None };
        let (width, mut is_tracked) = (shape.iter().product::<usize>(), false);
        let mut numbers = Buffer::dirty(nodes.len() * width);
        for (out, &id) in numbers.chunks_exact_mut(width).zip(nodes) {
            if let Operation::Row { array, row } = self.graph.nodes[id as usize].operation {
                self.arrays[array as usize].copy_row(row as usize, out);
            } else {
                out.copy_from_slice(self.computed.row(self.place(id)));
                is_tracked |= self.computed.batches[self.place(id).batch as usize].values.is_tracked;
            }
        }
        Some(Slab { numbers, shape: shape.to_vec(), is_tracked })
    }

    /// Its gradient, if it has one, is left in `sink` under the given number.
    fn input(&self, nodes: &[NodeId], sink: Option<(usize, Slopes)>) -> Result<Input> {
        let Some(Slab { numbers, shape, is_tracked }) = self.slab(nodes) else {
            let constant = |&id: &NodeId| match self.graph.nodes[id as usize].operation {
                Operation::Constant(constant) => Ok(constant),
                _ => Err(fault("a tensor has no value", "give the goal its actual tensors")),
            };
            return nodes.iter().map(constant).collect::<Result<_>>().map(Input::Constants);
        };
        let backward = sink.filter(|_| is_tracked).map(|(at, sink)| {
            move |slopes: &[f32]| {
                sink.lock().unwrap_or_else(PoisonError::into_inner).push((at, slopes.to_vec()));
                Ok(())
            }
        });
        from_outside(numbers.to_vec(), &[&[nodes.len()], &shape[..]].concat(), backward).map(Input::Tensor)
    }
}
