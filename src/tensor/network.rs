//! A network: a graph of layers whose sizes come from its first input.

use super::buffer::Buffer;
use super::cell::Cell;
use super::chain::Chain;
use super::device::{sum_of_squares, together};
use super::function::concatenate;
use super::membership::Placed;
use super::rows::{Layout, Rows};
use super::slab::columns;
use super::stage::{Kind, Owner, stages};
use super::tiles::Tiles;
use super::warp::warp;
use super::{
    Activation, Constant, Detached, Initial, Input, Kernels, Layer, Link, Lookup, Membership, Mode, Module, Move,
    Nearest, Outline, Parameter, Parameters, Planes, Slab, SlabBackward, Source, Start, Training,
};
use crate::diagnostic::{Result, Span, fault};
use crate::term::Symbol;
use candle_core::{Device, Tensor};
use hashbrown::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// Outside training, a batch runs in pieces of about this many input numbers, which bounds its memory.
const PIECE: usize = 1 << 18;

/// What runs as one chain.
enum Fused {
    /// With the chain for each input shape met so far.
    Layers(Vec<(usize, Layer)>, Mutex<Vec<Arc<Chain>>>),
    /// With the width of its input, once it has had one.
    Membership(usize, Arc<Membership>, OnceLock<usize>),
}

enum Block {
    Fused(Fused),
    Nearest(Arc<Nearest>),
    Embedding(Lookup),
    Cell(Cell),
    /// With each value's place, and their number.
    OneHot(HashMap<Symbol, usize>, usize),
    Named(Arc<Network>),
    Module(usize, Arc<Module>),
    Warp(Vec<Move>),
    Planes(Planes),
    Residual([Vec<Block>; 2]),
    Frozen(Vec<Block>),
    Branches(Vec<Vec<Block>>),
    Each(Vec<Block>),
}

impl Block {
    fn mixes_rows(&self) -> bool {
        match self {
            Block::Fused(Fused::Layers(run, _)) => run.iter().any(|own| matches!(own.1, Layer::BatchNorm)),
            Block::Module(..) => true,
            Block::Named(network) => network.mixes_rows,
            Block::Each(inner) => inner.iter().any(Block::mixes_rows),
            Block::Residual(both) => both.iter().flatten().any(Block::mixes_rows),
            Block::Branches(branches) => branches.iter().flatten().any(Block::mixes_rows),
            _ => false,
        }
    }
}

pub struct Network {
    pub name: String,
    span: Span,
    /// All but the link.
    blocks: Vec<Block>,
    /// Its last layer, if that makes probabilities.
    link: Option<Link>,
    mixes_rows: bool,
    parameters: Arc<Parameters>,
}

/// Numbers the layers from 1 in reading order, and groups those that fuse.
fn blocks(layers: Vec<Layer>, count: &mut usize, owner: Owner) -> Result<Vec<Block>> {
    let (mut made, mut pending) = (Vec::new(), std::collections::VecDeque::from(layers));
    while let Some(layer) = pending.pop_front() {
        if let Layer::Pretrained(start, inner) = layer {
            for (at, layer) in inner.iter().enumerate() {
                if !matches!(layer, Layer::Linear(_) | Layer::Convolution { .. } | Layer::BatchNorm)
                    && layer.holds_weights()
                {
                    let hint = "wrap each `linear`, `conv` and `batch_norm` inside it in a `pretrained` of its own";
                    return Err(fault("`pretrained` takes a plain list of layers", hint));
                }
                let start = Start { position: start.position.map(|_| at), ..start.clone() };
                owner.parameters.start_from(format!("{}.{}", owner.network, *count + 1 + at), start);
            }
            inner.into_iter().rev().for_each(|layer| pending.push_front(layer));
            continue;
        }
        *count += 1;
        let block = match layer {
            Layer::Warp(own) if let Some(Block::Warp(moves)) = made.last_mut() => {
                moves.push(own);
                continue;
            }
            Layer::Warp(own) => Block::Warp(vec![own]),
            Layer::Module(own) => Block::Module(*count, own),
            Layer::Planes(own) => Block::Planes(own),
            Layer::Frozen(inner) => Block::Frozen(blocks(inner, count, owner)?),
            Layer::Cell(kind, size) => Block::Cell(Cell::new(kind, size, *count, owner)?),
            Layer::Embedding(size, deviation) => {
                let name = owner.name(*count, "embedding");
                Block::Embedding(Lookup::new(
                    owner.parameters,
                    &name,
                    owner.network,
                    &[size],
                    Initial::Normal(deviation),
                )?)
            }
            Layer::Membership(function) => Block::Fused(Fused::Membership(*count, function, OnceLock::new())),
            Layer::Nearest(nearest) => Block::Nearest(nearest),
            Layer::OneHot(values) => {
                Block::OneHot(values.iter().copied().zip(0..values.len()).rev().collect(), values.len())
            }
            Layer::Named(network) => Block::Named(network),
            Layer::Residual([inner, shortcut]) => {
                Block::Residual([blocks(inner, count, owner)?, blocks(shortcut, count, owner)?])
            }
            Layer::Each(inner) => Block::Each(blocks(inner, count, owner)?),
            Layer::Branches(all) => {
                Block::Branches(all.into_iter().map(|one| blocks(one, count, owner)).collect::<Result<_>>()?)
            }
            fusable if let Some(Block::Fused(Fused::Layers(run, _))) = made.last_mut() => {
                run.push((*count, fusable));
                continue;
            }
            fusable => Block::Fused(Fused::Layers(vec![(*count, fusable)], Mutex::default())),
        };
        made.push(block);
    }
    Ok(made)
}

fn joined(inputs: Vec<Input>) -> Result<Tensor> {
    Rows::joined(inputs)?.into_tensor()
}

fn on_cpu(inputs: Vec<Input>) -> Result<Tensor> {
    Ok(joined(inputs)?.to_device(&Device::Cpu)?)
}

/// Applies `encode` to the inputs that are constants.
fn encoded(inputs: Vec<Input>, encode: impl Fn(&[Constant]) -> Result<Tensor>) -> Result<Vec<Input>> {
    let one =
        |input| if let Input::Constants(constants) = &input { encode(constants).map(Input::Tensor) } else { Ok(input) };
    inputs.into_iter().map(|input| input.map_values(one)).collect()
}

fn one_hot(constants: &[Constant], places: &HashMap<Symbol, usize>, width: usize) -> Result<Tensor> {
    let mut numbers = vec![0f32; constants.len() * width];
    for (row, constant) in numbers.chunks_exact_mut(width).zip(constants) {
        let unlisted =
            || fault(format!("`{}` is not among the values of `one_hot`", constant.text()), "add it to the list");
        row[*places.get(&constant.text()).ok_or_else(unlisted)?] = 1.;
    }
    Ok(Tensor::from_vec(numbers, (constants.len(), width), &Device::Cpu)?)
}

impl Network {
    pub fn new(name: String, span: Span, mut layers: Vec<Layer>, parameters: Arc<Parameters>) -> Result<Network> {
        let link = layers.pop_if(|last| matches!(last, Layer::Softmax | Layer::Activation(Activation::Sigmoid)));
        let link = link.map(|last| if matches!(last, Layer::Softmax) { Link::Softmax } else { Link::Sigmoid });
        let blocks = blocks(layers, &mut 0, Owner { parameters: &parameters, network: &name })?;
        Ok(Network { name, span, mixes_rows: blocks.iter().any(Block::mixes_rows), blocks, link, parameters })
    }

    /// The link that it ends in, perhaps inside the network that is its last layer.
    pub fn link(&self) -> Option<Link> {
        self.link.or_else(|| if let Some(Block::Named(last)) = self.blocks.last() { last.link() } else { None })
    }

    fn owner(&self) -> Owner<'_> {
        Owner { parameters: &self.parameters, network: &self.name }
    }

    fn chain(&self, fused: &Fused, rows: &Rows, mode: Mode) -> Result<Arc<Chain>> {
        let (owner, width) = (self.owner(), rows.layout.width());
        match fused {
            Fused::Layers(layers, built) => chain_for(layers, built, &rows.layout.shape, owner),
            Fused::Membership(number, function, met) => {
                met.get_or_init(|| width);
                Placed { function, number: *number, owner, width, learns: mode.trains(&self.name) }.chain()
            }
        }
    }

    fn run(&self, blocks: &[Block], mut inputs: Vec<Input>, mode: Mode) -> Result<Vec<Input>> {
        let owner = self.owner();
        for (at, block) in blocks.iter().enumerate() {
            let mode = mode.numbered(at);
            let part = |blocks: &[Block], inputs, number| joined(self.run(blocks, inputs, mode.numbered(number))?);
            let one = |tensor| vec![Input::Tensor(tensor)];
            inputs = match block {
                Block::Fused(fused) => {
                    let rows = Rows::joined(inputs)?;
                    one(self.chain(fused, &rows, mode)?.forward(rows, mode)?)
                }
                Block::Nearest(nearest) => one(nearest.forward(&on_cpu(inputs)?)?),
                Block::Cell(cell) => {
                    one(cell.plain(&inputs.into_iter().map(Input::into_tensor).collect::<Result<Vec<_>>>()?, mode)?)
                }
                Block::Embedding(lookup) => encoded(inputs, |keys| lookup.rows(keys, mode))?,
                Block::OneHot(places, width) => encoded(inputs, |constants| one_hot(constants, places, *width))?,
                Block::Named(network) => network.outputs(inputs, mode, false)?,
                Block::Warp(moves) => one(warp(&on_cpu(inputs)?, moves, mode)?),
                Block::Module(number, module) => one(module.forward(&on_cpu(inputs)?, *number, owner, mode)?),
                Block::Planes(layer) => one(layer.apply(&joined(inputs)?)?),
                Block::Frozen(inner) => {
                    let training = mode.training.map(|own| Training { groups: Some(&[]), ..own });
                    self.run(inner, inputs, Mode { training, ..mode })?
                }
                Block::Residual([inner, shortcut]) => {
                    let x = joined(inputs)?;
                    let (y, x) = (part(inner, one(x.clone()), 0)?, part(shortcut, one(x), 1)?);
                    if x.dims() != y.dims() {
                        let message =
                            format!("`residual` adds the shapes {:?} and {:?}", &x.dims()[1..], &y.dims()[1..]);
                        return Err(fault(message, "its layers must keep the shape of their input"));
                    }
                    let both = together(vec![x, y])?;
                    one((&both[0] + &both[1])?)
                }
                Block::Branches(branches) => {
                    let outputs =
                        branches.iter().enumerate().map(|(number, branch)| part(branch, inputs.clone(), number));
                    one(concatenate(outputs.collect::<Result<_>>()?)?)
                }
                Block::Each(inner) => {
                    let each = |(number, input): (usize, Input)| {
                        input.map_values(|values| part(inner, vec![values], number).map(Input::Tensor))
                    };
                    inputs.into_iter().enumerate().map(each).collect::<Result<_>>()?
                }
            };
        }
        Ok(inputs)
    }

    /// With `stops_at_link`, the link is left out.
    fn outputs(&self, inputs: Vec<Input>, mode: Mode, stops_at_link: bool) -> Result<Vec<Input>> {
        let outputs = match (self.link, self.blocks.split_last()) {
            (None, Some((Block::Named(last), before))) if stops_at_link => self
                .run(before, inputs, mode)
                .and_then(|inputs| last.outputs(inputs, mode.numbered(before.len()), true)),
            (Some(link), _) if !stops_at_link => self.run(&self.blocks, inputs, mode).and_then(|scores| {
                let kind = if link == Link::Softmax { Kind::Softmax } else { Kind::Activation(Activation::Sigmoid) };
                Ok(vec![Input::Tensor(Chain::apply(kind, &joined(scores)?, mode)?)])
            }),
            _ => self.run(&self.blocks, inputs, mode),
        };
        outputs.map_err(|fault| self.blame(fault))
    }

    /// The sum of the squares of the weights that the weight penalty is on: not biases, and not embeddings.
    pub fn size(&self, mode: Mode) -> Result<Tensor> {
        let (owner, learns, device) = (self.owner(), mode.trains(&self.name), mode.kernels.device()?);
        let read = |weights: &Arc<Parameter>| match mode.kernels {
            Kernels::Fused => weights.tensor(learns),
            _ => weights.on(device, learns),
        };
        let (mut pending, mut total): (Vec<&Block>, _) =
            (self.blocks.iter().collect(), Tensor::new(0f32, &Device::Cpu)?);
        while let Some(block) = pending.pop() {
            let mut penalised = Vec::new();
            match block {
                Block::Fused(Fused::Layers(_, built)) => {
                    let built = built.lock().unwrap_or_else(PoisonError::into_inner);
                    let stages = built.iter().take(1).flat_map(|chain| &chain.stages);
                    let pairs =
                        stages.filter(|own| !matches!(own.kind, Kind::Normalise(_))).flat_map(|own| &own.parameters);
                    penalised = pairs.map(|[weights, _]| read(weights)).collect::<Result<_>>()?;
                }
                Block::Fused(Fused::Membership(number, function, met)) if let Some(&width) = met.get() => {
                    penalised = Placed { function, number: *number, owner, width, learns }.penalised()?;
                }
                Block::Cell(cell) => penalised = cell.weights.iter().map(read).collect::<Result<_>>()?,
                Block::Each(inner) => pending.extend(inner),
                Block::Residual(both) => pending.extend(both.iter().flatten()),
                Block::Branches(branches) => pending.extend(branches.iter().flatten()),
                _ => {}
            }
            for weights in &penalised {
                total = (total + sum_of_squares(weights)?)?;
            }
        }
        Ok(total)
    }

    fn blame(&self, mut fault: crate::diagnostic::Fault) -> crate::diagnostic::Fault {
        if fault.span.is_none() {
            fault.message = format!("in the network {}, {}", self.name, fault.message);
        }
        fault.at(self.span)
    }

    /// Whether all but its link is one cell, or one run of layers.
    fn is_one_block(&self) -> bool {
        matches!(self.blocks[..], [Block::Cell(_) | Block::Fused(Fused::Layers(..))])
    }

    fn one_block(&self, inputs: Vec<Slab>, mode: Mode) -> Result<Option<(Slab, Option<SlabBackward>)>> {
        let (owner, mode) = (self.owner(), mode.numbered(0));
        let widths: Vec<usize> = inputs.iter().map(Slab::width).collect();
        let (chain, x) = match &self.blocks[..] {
            [Block::Cell(cell)] => return cell.fused(inputs, mode).map(Some).map_err(|fault| self.blame(fault)),
            [Block::Fused(Fused::Layers(layers, built))]
                if mode.training.is_some() || inputs[0].numbers.len() <= PIECE =>
            {
                let Some(x) = Slab::joined(inputs) else { return Ok(None) };
                let shape = if x.shape.is_empty() { &[1] } else { &x.shape[..] };
                (chain_for(layers, built, shape, owner).map_err(|fault| self.blame(fault))?, x)
            }
            _ => return Ok(None),
        };
        let (is_tracked, shape) = (x.is_tracked || chain.learns(mode), chain.output.clone());
        let tiles =
            Tiles::new(chain.clone(), Layout::plain(x.numbers.len() / x.width(), &chain.input), x.is_tracked, mode);
        let numbers = tiles.forward(&x.numbers, Buffer::zeroed);
        let backward = move |_: &[f32], dy: Buffer| {
            tiles.backward(&x.numbers, &dy, Buffer::zeroed).map(|dx| columns(dx, &widths)).unwrap_or_default()
        };
        Ok(Some((Slab { numbers, shape, is_tracked }, is_tracked.then(|| Box::new(backward) as SlabBackward))))
    }

    fn batch(&self, inputs: Vec<Input>, mode: Mode, stops_at_link: bool) -> Result<Tensor> {
        let run = |inputs| on_cpu(self.outputs(inputs, mode, stops_at_link)?).map_err(|fault| self.blame(fault));
        let (None, [Input::Tensor(x)]) = (mode.training, &inputs[..]) else { return run(inputs) };
        let (rows, step) = (x.dim(0)?, (PIECE * x.dim(0)?).div_ceil(x.elem_count()).next_multiple_of(64));
        let pieces = (0..rows)
            .step_by(step)
            .map(|start| run(vec![Input::Tensor(x.narrow(0, start, step.min(rows - start))?)]));
        Ok(Tensor::cat(&pieces.collect::<Result<Vec<_>>>()?, 0)?)
    }
}

fn chain_for(
    layers: &[(usize, Layer)],
    built: &Mutex<Vec<Arc<Chain>>>,
    input: &[usize],
    owner: Owner,
) -> Result<Arc<Chain>> {
    let mut built = built.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(chain) = built.iter().find(|chain| chain.input == input) {
        return Ok(chain.clone());
    }
    let (stages, output) = stages(layers, input.to_vec(), owner)?;
    let chain = Arc::new(Chain { stages, input: input.to_vec(), output });
    built.push(chain.clone());
    Ok(chain)
}

impl Source for Network {
    fn mixes_rows(&self) -> bool {
        self.mixes_rows
    }

    fn forward(&self, inputs: Vec<Input>, mode: Mode) -> Result<Tensor> {
        self.batch(inputs, mode, false)
    }

    fn table(&self) -> Option<&Lookup> {
        if let (None, [Block::Embedding(lookup)]) = (self.link, &self.blocks[..]) { Some(lookup) } else { None }
    }

    fn takes_slabs(&self) -> bool {
        self.link.is_none() && self.is_one_block()
    }

    fn on_slabs(&self, inputs: Vec<Slab>, mode: Mode) -> Result<Option<(Slab, Option<SlabBackward>)>> {
        self.one_block(inputs, mode)
    }
}

/// A network without its final softmax or sigmoid, and divided by its temperature.
pub struct Scores(pub Arc<Network>);

impl Scores {
    fn is_tempered(&self) -> bool {
        self.0.parameters.temperature(&self.0.name) != 1.
    }
}

impl Source for Scores {
    fn mixes_rows(&self) -> bool {
        self.0.mixes_rows
    }

    fn forward(&self, inputs: Vec<Input>, mode: Mode) -> Result<Tensor> {
        self.0.parameters.tempered(&self.0.name, self.0.batch(inputs, mode, true)?)
    }

    fn model(&self) -> Option<Symbol> {
        Some(Symbol::new(&self.0.name))
    }

    fn takes_slabs(&self) -> bool {
        self.0.is_one_block() && !self.is_tempered()
    }

    fn on_slabs(&self, inputs: Vec<Slab>, mode: Mode) -> Result<Option<(Slab, Option<SlabBackward>)>> {
        self.0.one_block(inputs, mode)
    }

    fn detached(&self, inputs: Vec<Input>, mode: Mode) -> Result<Detached> {
        let runs_in_pieces = mode.training.is_none() && matches!(inputs[..], [Input::Tensor(_)]);
        let Some((Block::Fused(last), before)) =
            self.0.blocks.split_last().filter(|_| !runs_in_pieces && !self.is_tempered())
        else {
            return Detached::of(self.forward(inputs, mode)?);
        };
        let run = |rows: Rows| self.0.chain(last, &rows, mode)?.detached(rows, mode.numbered(before.len()));
        self.0.run(before, inputs, mode).and_then(Rows::joined).and_then(run).map_err(|fault| self.0.blame(fault))
    }

    /// Only where nothing but `standardize` comes before the membership function.
    fn outlines(&self, width: usize) -> Result<Vec<Outline>> {
        let owner = self.0.owner();
        let (standard, number, function) = match &self.0.blocks[..] {
            [Block::Fused(Fused::Membership(number, function, _))] => (None, *number, function),
            [Block::Fused(Fused::Layers(before, _)), Block::Fused(Fused::Membership(number, function, _))]
                if let [(first, Layer::Standardize(standard))] = &before[..] =>
            {
                (Some(standard.kept(*first, owner)?), *number, function)
            }
            _ => return Ok(Vec::new()),
        };
        let mut outlines = Placed { function, number, owner, width, learns: false }.outlines()?;
        if let Some(standard) = standard {
            outlines.iter_mut().flat_map(|outline| &mut outline.corners).for_each(|corner| standard.undo(corner));
        }
        Ok(outlines)
    }
}
