//! Runs a tensor graph, with like operations as a single batch. The whole run is one node on candle's tape and keeps its
//! own order for the backward pass, so a deep recursion makes no deep tape.

use super::backward::{Back, Computed, Done, LEAF, Operands, Place, Slopes};
use super::buffer::{Buffer, with_values};
use super::graph::{Leaf, Node, NodeId, Operation, Step, TensorGraph};
use super::slab::fill_rows;
use super::{Array, Constant, Function, Input, Kernels, Mode, Slab, from_outside};
use crate::diagnostic::{Result, fault};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock, PoisonError};

/// What must agree between operands that are batched together.
#[derive(Clone, Copy, PartialEq)]
enum Form<'a> {
    Constant,
    Loaded(&'a [usize]),
    Computed(&'a [usize]),
}

/// How a graph's nodes fall into batches. That depends on their shapes, so only a run can tell.
pub(super) struct Batching {
    /// Each batch's first node, and what its nodes read.
    batches: Vec<(NodeId, Arc<Operands>)>,
    places: Arc<Vec<Place>>,
}

struct Runner<'a> {
    graph: &'a TensorGraph,
    arrays: &'a [Array],
    mode: Mode<'a>,
    computed: Computed,
}

impl TensorGraph {
    pub fn run(&self, arrays: &[Array], mode: Mode) -> Result<Computed> {
        self.run_again(&OnceLock::new(), arrays, mode)
    }

    /// `batching` must be new, or have served this graph and these kernels.
    pub(super) fn run_again(&self, batching: &OnceLock<Batching>, arrays: &[Array], mode: Mode) -> Result<Computed> {
        let mut runner = Runner { graph: self, arrays, mode, computed: Computed::default() };
        let known = match batching.get() {
            Some(known) => known.batches.iter().try_for_each(|(first, own)| runner.run(*first, own)).map(|()| known),
            None => runner.run_first_time().map(|found| batching.get_or_init(|| found)),
        };
        Ok(Computed { places: known?.places.clone(), ..runner.computed })
    }

    /// The values of some nodes as one input of a batch. They must all have one form.
    pub fn input(&self, nodes: &[NodeId], arrays: &[Array], mode: Mode) -> Result<Input> {
        let runner = Runner { graph: self, arrays, mode, computed: self.run(arrays, mode)? };
        let places: Vec<Place> = nodes.iter().map(|&id| runner.computed.places[id as usize]).collect();
        let form = runner.form(places[0]);
        if places.iter().any(|&place| runner.form(place) != form) {
            let hint = "give them all as names, as rows of data of one shape, or as computed tensors of one shape";
            return Err(fault("these inputs are of several kinds or shapes", hint));
        }
        let Form::Computed(shape) = form else { return runner.input(&places, None) };
        let shape = [&[nodes.len()], shape].concat();
        Ok(Input::Tensor(runner.computed.joined(places)?.reshape(shape)?))
    }
}

impl Runner<'_> {
    fn run_first_time(&mut self) -> Result<Batching> {
        let mut places: Vec<Place> = (0..self.graph.len() as u32).map(|row| Place { batch: LEAF, row }).collect();
        let mut batches = Vec::new();
        for round in self.graph.schedule() {
            for round in round.chunks(if self.mode.kernels == Kernels::Single { 1 } else { usize::MAX }) {
                for (first, operands) in self.batches(round, &mut places) {
                    let operands = Arc::new(operands);
                    self.run(first, &operands)?;
                    batches.push((first, operands));
                }
            }
        }
        Ok(Batching { batches, places: Arc::new(places) })
    }

    fn form(&self, Place { batch, row }: Place) -> Form<'_> {
        match self.computed.batches.get(batch as usize) {
            Some(done) => Form::Computed(&done.values.shape),
            None => match self.graph.nodes[row as usize] {
                Node::Leaf(Leaf::Row { array, .. }) => Form::Loaded(&self.arrays[array as usize].shape),
                _ => Form::Constant,
            },
        }
    }

    /// Groups the nodes of one operation in order of first appearance, which keeps results repeatable, and notes where
    /// each will lie.
    fn batches(&self, round: &[NodeId], places: &mut [Place]) -> Vec<(NodeId, Operands)> {
        let operation = self.graph.step_of(round[0]).map(|step| &step.operation);
        let is_ragged =
            self.mode.kernels.fuses_the_rest() && matches!(operation, Some(Operation::Function(Function::Reduce(_))));
        let (mut kinds, mut batches) = (Vec::<SmallVec<[Form; 4]>>::new(), Vec::<(NodeId, Operands)>::new());
        let (mut last, mut own) = (0, Vec::new());
        for &id in round {
            own.clear();
            self.graph.operands(id).iter().for_each(|&operand| own.push(places[operand as usize]));
            // Most nodes read the same batches as the one before.
            let is_alike =
                |(&a, &b): (&Place, &Place)| a.batch == b.batch && (a.batch != LEAF || self.form(a) == self.form(b));
            let before = batches.get(last).map(|batch| batch.1.of(batch.1.len() - 1));
            if !before.is_some_and(|before| before.len() == own.len() && before.iter().zip(&own).all(is_alike)) {
                let mut forms: SmallVec<[Form; 4]> = own.iter().map(|&place| self.form(place)).collect();
                if is_ragged && matches!(forms[0], Form::Computed(_)) && forms.iter().all(|form| *form == forms[0]) {
                    forms.truncate(1);
                }
                last = kinds.iter().position(|kind| *kind == forms).unwrap_or(kinds.len());
                if last == kinds.len() {
                    kinds.push(forms);
                    batches.push((id, Operands::default()));
                }
            }
            let (batch, operands) = ((self.computed.batches.len() + last) as u32, &mut batches[last].1);
            places[id as usize] = Place { batch, row: operands.len() as u32 };
            operands.push(&own);
        }
        batches
    }

    fn run(&mut self, first: NodeId, operands: &Arc<Operands>) -> Result<()> {
        let Some(Step { operation, span, .. }) = self.graph.step_of(first) else { return Ok(()) };
        let done = self.apply(operation, operands.clone(), self.mode.numbered(self.computed.batches.len()));
        self.computed.batches.push(done.map_err(|fault| if let Some(span) = span { fault.at(*span) } else { fault })?);
        Ok(())
    }

    fn apply(&self, operation: &Operation, operands: Arc<Operands>, mode: Mode) -> Result<Done> {
        let is_fused = mode.kernels.fuses_the_rest();
        let shape = |&place: &Place| if let Form::Computed(shape) = self.form(place) { Some(shape) } else { None };
        if let (Operation::Function(function), true) = (operation, is_fused)
            && let Some(shapes) = operands.of(0).iter().map(shape).collect::<Option<SmallVec<[_; 4]>>>()
            && let Some(shape) = function.rowwise_shape(&shapes)
        {
            return Ok(self.rowwise(*function, operands, shape));
        }
        let columns: Vec<Vec<Place>> = (0..operands.of(0).len()).map(|at| operands.column(at)).collect();
        if let (Operation::Apply(source), true) = (operation, is_fused) {
            let slabs = || columns.iter().map(|column| self.slab(column)).collect::<Option<Vec<_>>>();
            let off_tape = match (source.0.table(), &columns[..]) {
                (Some(table), [keys]) if self.form(keys[0]) == Form::Constant => {
                    Some(table.slab(&self.constants(keys)?, mode))
                }
                _ if let Some(slabs) =
                    (mode.kernels == Kernels::Fused && source.0.takes_slabs()).then(slabs).flatten() =>
                {
                    source.0.on_slabs(slabs, mode)?
                }
                _ => None,
            };
            if let Some((values, backward)) = off_tape {
                return Ok(Done { values, back: backward.map(|backward| Back::Slabs { backward, columns }) });
            }
        }
        let slopes = Slopes::default();
        let inputs = columns.iter().enumerate().map(|(at, column)| self.input(column, Some((at, slopes.clone()))));
        let inputs = inputs.collect::<Result<Vec<Input>>>()?;
        let result = match operation {
            Operation::Apply(source) => source.0.forward(inputs, mode)?,
            Operation::Function(function) => {
                function.apply(inputs.into_iter().map(Input::into_tensor).collect::<Result<_>>()?, mode)?
            }
        };
        let (numbers, shape, is_tracked) =
            (with_values(&result, Buffer::copied)?, result.dims()[1..].to_vec(), result.track_op());
        Ok(Done {
            values: Slab { numbers, shape, is_tracked },
            back: is_tracked.then_some(Back::Tape { result, slopes, columns }),
        })
    }

    fn rowwise(&self, function: Function, operands: Arc<Operands>, shape: Vec<usize>) -> Done {
        let width = shape.iter().product::<usize>();
        let mut numbers = Buffer::dirty(operands.len() * width);
        fill_rows(&mut numbers, width, |row, y| {
            self.computed.with_rows(operands.of(row), |rows| function.forward_row(rows, y))
        });
        let is_tracked = self.computed.tracks_any(&operands.places);
        Done {
            values: Slab { numbers, shape, is_tracked },
            back: is_tracked.then_some(Back::Rowwise { function, operands }),
        }
    }

    /// The values at places that all have one form, unless they are constants.
    fn slab(&self, places: &[Place]) -> Option<Slab> {
        let (Form::Loaded(shape) | Form::Computed(shape)) = self.form(places[0]) else { return None };
        let width = shape.iter().product::<usize>();
        let mut numbers = Buffer::dirty(places.len() * width);
        fill_rows(&mut numbers, width, |at, out| match self.leaf(places[at]) {
            Some(Leaf::Row { array, row }) => self.arrays[array as usize].copy_row(row as usize, out),
            _ => out.copy_from_slice(self.computed.row(places[at])),
        });
        Some(Slab { numbers, shape: shape.to_vec(), is_tracked: self.computed.tracks_any(places) })
    }

    #[inline]
    fn leaf(&self, Place { batch, row }: Place) -> Option<Leaf> {
        if batch == LEAF
            && let Node::Leaf(leaf) = self.graph.nodes[row as usize]
        {
            Some(leaf)
        } else {
            None
        }
    }

    fn constants(&self, places: &[Place]) -> Result<Vec<Constant>> {
        let constant = |&place: &Place| match self.leaf(place) {
            Some(Leaf::Constant(constant)) => Ok(constant),
            _ => Err(fault("a tensor has no value", "give the goal its actual tensors")),
        };
        places.iter().map(constant).collect()
    }

    /// Its gradient, if it has one, is left in `sink` under the given number.
    fn input(&self, places: &[Place], sink: Option<(usize, Slopes)>) -> Result<Input> {
        let Some(Slab { numbers, shape, is_tracked }) = self.slab(places) else {
            return self.constants(places).map(Input::Constants);
        };
        let backward = sink.filter(|_| is_tracked).map(|(at, sink)| {
            move |slopes: &[f32]| {
                sink.lock().unwrap_or_else(PoisonError::into_inner).push((at, slopes.to_vec()));
                Ok(())
            }
        });
        from_outside(numbers.to_vec(), &[&[places.len()], &shape[..]].concat(), backward).map(Input::Tensor)
    }
}
