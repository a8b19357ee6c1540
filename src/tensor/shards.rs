//! Runs the tensor graphs of many examples together. A recursion, or arithmetic on embeddings, has steps too small for
//! threads to share, so there the examples are dealt into shards, and each shard is one thread's from start to end.

use super::batch::Batching;
use super::merge::Merger;
use super::parameter::{SHARDS, in_shard};
use super::{Array, Inputs, Mode, NodeId, Template, TensorGraph, from_outside, parallel, with_gradient, with_values};
use crate::diagnostic::Result;
use candle_core::Tensor;
use std::ops::Range;
use std::sync::OnceLock;

/// A graph this deep counts as a recursion.
const DEEP: u32 = 8;
/// The operations from which there are two shards, and from which there are as many as can be.
const FOR_TWO: usize = 1000;
const FOR_ALL: usize = 30_000;
/// With this many members each step is large, and shards would repeat what the members share.
const TALL: usize = 2048;

/// One example's graph, what fills its placeholders, and the nodes whose numbers are wanted.
pub struct Member<'a, Wanted> {
    pub template: &'a Template,
    pub inputs: Inputs<'a>,
    pub wanted: Wanted,
}

/// One tensor that holds all the wanted numbers, and where each node's are in it.
type Flat = (Tensor, Vec<Range<usize>>);

/// The graph of some members, with its batches and the nodes that they want.
struct Shard {
    graph: TensorGraph,
    batching: OnceLock<Batching>,
    wanted: Vec<NodeId>,
}

/// Keeps the shards of a batch that runs again and again.
#[derive(Default)]
pub struct Merged([OnceLock<Shard>; SHARDS]);

impl Shard {
    fn of<W: Iterator<Item = NodeId> + Clone>(members: &[Member<W>]) -> Shard {
        let own_nodes = members.iter().filter(|own| !own.template.is_shared).map(|own| own.template.size());
        // The members of a larger batch may share most of their nodes.
        let (mut merger, mut wanted) = (Merger::with_capacity(own_nodes.sum::<usize>().min(FOR_ALL)), Vec::new());
        for member in members.iter().filter(|own| own.template.size() > 0) {
            merger.include(member.template, member.inputs, member.wanted.clone(), &mut wanted);
        }
        Shard { graph: merger.graph, batching: OnceLock::new(), wanted }
    }

    fn run(&self, arrays: &[Array], mode: Mode) -> Result<Flat> {
        self.graph.run_again(&self.batching, arrays, mode)?.flat(&self.wanted)
    }
}

/// `merged` must be new, or have served these same members.
pub fn run_together<W>(members: &[Member<W>], merged: Option<&Merged>, arrays: &[Array], mode: Mode) -> Result<Flat>
where
    W: Iterator<Item = NodeId> + Clone + Sync,
{
    let run_shard = |number: usize, members, mode| match merged {
        Some(merged) => merged.0[number].get_or_init(|| Shard::of(members)).run(arrays, mode),
        None => Shard::of(members).run(arrays, mode),
    };
    let (templates, mut before) = (|| members.iter().map(|member| member.template), 0);
    let total: usize = templates().map(Template::size).sum();
    let has_small_steps =
        |own: &Member<W>| own.template.depth >= DEEP || own.inputs.rows.is_empty() && !own.inputs.constants.is_empty();
    let is_worth_it = total >= FOR_TWO && members.len() < TALL && members.iter().any(has_small_steps);
    if !is_worth_it || templates().any(|own| own.mixes_rows) {
        return run_shard(0, members, mode);
    }
    let count = if total < FOR_ALL { 2 } else { SHARDS };
    let shard_of = |own: &Template| {
        before += own.size();
        (before - own.size().div_ceil(2)).min(total - 1) * count / total
    };
    let (numbers, mut rest): (Vec<usize>, _) = (templates().map(shard_of).collect(), members);
    let shards: Vec<&[Member<W>]> =
        numbers.chunk_by(|a, b| a == b).filter_map(|own| rest.split_off(..own.len())).collect();
    let run = |(number, shard)| run_shard(number, shard, mode.numbered(number));
    let (mut all, mut ranges, mut tensors) = (Vec::new(), Vec::new(), Vec::new());
    for flat in parallel::map(shards.into_iter().enumerate(), run) {
        let ((tensor, own), start) = (flat?, all.len());
        ranges.extend(own.into_iter().map(|range| start + range.start..start + range.end));
        with_values(&tensor, |values| all.extend_from_slice(values))?;
        tensors.push((tensor, start..all.len()));
    }
    let (shape, is_tracked) = ([all.len()], tensors.iter().any(|own| own.0.track_op()));
    let backward = move |slopes: &[f32]| {
        let back = |(number, (tensor, range)): (usize, &(Tensor, Range<usize>))| {
            in_shard(number, || Ok(with_gradient(tensor, slopes[range.clone()].to_vec())?.backward().map(drop)?))
        };
        parallel::map(tensors.iter().enumerate(), back).into_iter().collect()
    };
    Ok((from_outside(all, &shape, is_tracked.then_some(backward))?, ranges))
}
