//! Runs a tensor graph, with like operations at one depth as a single batch.

use super::graph::{NodeId, Operation, TensorGraph};
use super::{Array, Input, Mode};
use crate::diagnostic::{Result, fault};
use candle_core::{DType, Device, Tensor};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// What must agree between operands that are batched together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form<'a> {
    Constant,
    Loaded(&'a [usize]),
    Computed(&'a [usize]),
}

/// The values of a graph's nodes.
pub struct Computed {
    batches: Vec<Tensor>,
    /// For each node that is not a leaf, its batch and its row there.
    places: Vec<(u32, u32)>,
}

impl TensorGraph {
    pub fn run(&self, arrays: &[Array], mode: Mode) -> Result<Computed> {
        let mut computed = Computed { batches: Vec::new(), places: vec![(0, 0); self.nodes.len()] };
        let depth = |&id: &NodeId| self.nodes[id as usize].depth;
        let mut order: Vec<NodeId> = (0..self.nodes.len() as NodeId).filter(|id| depth(id) > 0).collect();
        order.sort_by_key(depth);
        for level in order.chunk_by(|a, b| depth(a) == depth(b)) {
            for members in self.batches(level, arrays, &computed) {
                let (first, number) = (&self.nodes[members[0] as usize], computed.batches.len());
                let place =
                    |fault: crate::diagnostic::Fault| if let Some(span) = first.span { fault.at(span) } else { fault };
                let batch = self.run_batch(&members, arrays, &computed, mode.numbered(number)).map_err(place)?;
                computed.batches.push(batch);
                members
                    .iter()
                    .zip(0..)
                    .for_each(|(&member, row)| computed.places[member as usize] = (number as u32, row));
            }
        }
        Ok(computed)
    }

    /// The values of some nodes as one input of a batch. They must all have one form.
    pub fn input(&self, nodes: &[NodeId], arrays: &[Array], mode: Mode) -> Result<Input> {
        let computed = self.run(arrays, mode)?;
        let mut forms = nodes.iter().map(|&id| self.form(id, arrays, &computed));
        if forms.next().is_some_and(|first| forms.any(|other| other != first)) {
            let hint = "give them all as names, as rows of data of one shape, or as computed tensors of one shape";
            return Err(fault("these inputs are of several kinds or shapes", hint));
        }
        self.gather(nodes, arrays, &computed)
    }

    fn form<'a>(&self, id: NodeId, arrays: &'a [Array], computed: &'a Computed) -> Form<'a> {
        match self.nodes[id as usize].operation {
            Operation::Constant(_) | Operation::Input(_) => Form::Constant,
            Operation::Row { array, .. } => Form::Loaded(&arrays[array as usize].shape),
            _ => Form::Computed(computed.shape(id)),
        }
    }

    /// Groups nodes in order of first appearance, which keeps results repeatable.
    fn batches(&self, level: &[NodeId], arrays: &[Array], computed: &Computed) -> Vec<Vec<NodeId>> {
        let form = |&id: &NodeId| self.form(id, arrays, computed);
        let (mut numbers, mut batches) = (HashMap::new(), Vec::<Vec<NodeId>>::new());
        for &id in level {
            let node = &self.nodes[id as usize];
            let forms: SmallVec<[Form; 3]> = node.operands.iter().map(form).collect();
            let number = *numbers.entry((&node.operation, forms)).or_insert(batches.len());
            batches.resize_with(batches.len().max(number + 1), Vec::new);
            batches[number].push(id);
        }
        batches
    }

    fn run_batch(&self, members: &[NodeId], arrays: &[Array], computed: &Computed, mode: Mode) -> Result<Tensor> {
        let first = &self.nodes[members[0] as usize];
        let operand = |at: usize| {
            let nodes: Vec<NodeId> = members.iter().map(|&member| self.nodes[member as usize].operands[at]).collect();
            self.gather(&nodes, arrays, computed)
        };
        let inputs = (0..first.operands.len()).map(operand).collect::<Result<Vec<Input>>>()?;
        match &first.operation {
            Operation::Apply(source) => source.0.forward(inputs, mode),
            Operation::Function(function) => {
                function.apply(inputs.into_iter().map(Input::into_tensor).collect::<Result<_>>()?, mode)
            }
            _ => unreachable!("a leaf has no operands"),
        }
    }

    /// The values of nodes that all have one form.
    fn gather(&self, nodes: &[NodeId], arrays: &[Array], computed: &Computed) -> Result<Input> {
        let operations = nodes.iter().map(|&id| &self.nodes[id as usize].operation);
        Ok(match self.nodes[nodes[0] as usize].operation {
            Operation::Constant(_) => Input::Constants(
                operations
                    .filter_map(|each| if let Operation::Constant(constant) = each { Some(*constant) } else { None })
                    .collect(),
            ),
            Operation::Row { array, .. } => {
                let (shape, width) = (&arrays[array as usize].shape, arrays[array as usize].width());
                let mut numbers = vec![0.; nodes.len() * width];
                for (out, operation) in numbers.chunks_exact_mut(width).zip(operations) {
                    if let Operation::Row { array, row } = *operation {
                        arrays[array as usize].copy_row(row as usize, out);
                    }
                }
                Input::Tensor(Tensor::from_vec(numbers, [&[nodes.len()], &shape[..]].concat(), &Device::Cpu)?)
            }
            Operation::Input(_) => return Err(fault("a tensor has no value", "give the goal its actual tensors")),
            _ => Input::Tensor(computed.rows(nodes)?),
        })
    }
}

impl Computed {
    fn shape(&self, node: NodeId) -> &[usize] {
        &self.batches[self.places[node as usize].0 as usize].dims()[1..]
    }

    /// The batches that hold some nodes, and for each batch, where it starts when they are laid end to end.
    fn involved(&self, nodes: &[NodeId], length: impl Fn(&Tensor) -> usize) -> (Vec<&Tensor>, HashMap<u32, usize>) {
        let (mut batches, mut starts, mut total) = (Vec::new(), HashMap::new(), 0);
        for &node in nodes {
            let number = self.places[node as usize].0;
            starts.entry(number).or_insert_with(|| {
                batches.push(&self.batches[number as usize]);
                let start = total;
                total += length(&self.batches[number as usize]);
                start
            });
        }
        (batches, starts)
    }

    fn rows(&self, nodes: &[NodeId]) -> Result<Tensor> {
        let (batches, starts) = self.involved(nodes, |batch| batch.dims()[0]);
        let all = Tensor::cat(&batches, 0)?;
        let row = |&node: &NodeId| starts[&self.places[node as usize].0] as u32 + self.places[node as usize].1;
        if nodes.iter().map(row).eq(0..all.dim(0)? as u32) {
            return Ok(all);
        }
        Ok(all.contiguous()?.index_select(&Tensor::from_iter(nodes.iter().map(row), &Device::Cpu)?, 0)?)
    }

    /// One tensor that holds the numbers of all these nodes, and where each node's are in it.
    pub fn flat(&self, nodes: &[NodeId]) -> Result<(Tensor, Vec<Range<usize>>)> {
        let (batches, starts) = self.involved(nodes, Tensor::elem_count);
        let range = |&node: &NodeId| {
            let ((batch, row), width) = (self.places[node as usize], self.shape(node).iter().product::<usize>());
            let start = starts[&batch] + row as usize * width;
            start..start + width
        };
        let all = match batches[..] {
            [] => Tensor::zeros(0, DType::F32, &Device::Cpu)?,
            [only] => only.clone(),
            _ => Tensor::cat(&batches.iter().map(|batch| batch.flatten_all()).collect::<Result<Vec<_>, _>>()?, 0)?,
        };
        Ok((all, nodes.iter().map(range).collect()))
    }
}
