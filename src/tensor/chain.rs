//! A run of layers as one operation on candle's tape. A tall batch goes through them a tile of rows at a time.

use super::buffer::{Buffer, contiguous_values, with_values};
use super::kernels::{Gradients, add_to};
use super::parameter::anchor;
use super::pass::{Kept, Pass};
use super::rows::{Layout as RowLayout, Rows};
use super::stage::{Kind, Stage};
use super::{Kernels, Mode, Parameter, parallel, plain};
use crate::diagnostic::Result;
use crate::random::Stream;
use candle_core::{CpuStorage, CustomOp2, Device, Layout, Shape, Tensor};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// A tile has about this many numbers in all its stages, so that they stay in the cache.
const TILE: usize = 1 << 15;
/// With more weights than this, a layer's own products are large enough to share between threads.
const NARROW: usize = 1 << 17;
/// Tiles that would keep more numbers than this for the backward pass run forward again instead.
const MOST_KEPT: usize = 1 << 23;
/// The most parts that tiles are dealt into. Each part sums its own gradients.
const SHARES: usize = 8;

pub struct Chain {
    pub stages: Vec<Stage>,
    pub input: Vec<usize>,
    pub output: Vec<usize>,
}

impl Chain {
    /// One stage without weights, which keeps the shape of `x`.
    pub fn apply(kind: Kind, x: &Tensor, mode: Mode) -> Result<Tensor> {
        let shape = x.dims()[1..].to_vec();
        let stage = Stage { kind, parameters: None, input: shape.clone(), output: shape.clone() };
        Arc::new(Chain { stages: vec![stage], input: shape.clone(), output: shape }).forward(Rows::of(x.clone()), mode)
    }

    fn parameters(&self) -> impl Iterator<Item = &Arc<Parameter>> {
        self.stages.iter().flat_map(|stage| &stage.parameters).flatten()
    }

    /// The numbers that the stages give for one row.
    fn breadth(&self) -> usize {
        self.stages.iter().map(|stage| stage.output.iter().product::<usize>()).sum::<usize>().max(1)
    }

    pub fn forward(self: &Arc<Self>, rows: Rows, mode: Mode) -> Result<Tensor> {
        let learns = self.parameters().any(|parameter| mode.trains(&parameter.group));
        let random = mode.training.map(|training| training.random);
        if mode.kernels == Kernels::Plain {
            return plain::forward(self, &rows.into_tensor()?, learns, random);
        }
        let derived = self.parameters().filter_map(|parameter| Some(parameter.origin.as_ref()?.flatten_all()));
        let derived = derived.collect::<Result<Vec<_>, _>>()?;
        let weights = if derived.is_empty() { anchor(learns)? } else { Tensor::cat(&derived, 0)? };
        let Rows { numbers, layout } = rows;
        let is_narrow = self.parameters().map(|parameter| parameter.width()).sum::<usize>() <= NARROW;
        let tile = (TILE / self.breadth()).clamp(if is_narrow { 64 } else { 256 }, 1024).next_multiple_of(16);
        let is_tiled = layout.is_spread() || is_narrow && layout.count >= 4 * tile;
        let tile = if is_tiled { tile } else { layout.count.max(1) };
        let keeps = (learns || numbers.track_op()) && (!is_tiled || layout.count * self.breadth() <= MOST_KEPT);
        let operation = Layers { chain: self.clone(), layout, tile, learns, random, keeps, kept: Mutex::default() };
        Ok(numbers.contiguous()?.apply_op2(&weights, operation)?)
    }
}

struct Layers {
    chain: Arc<Chain>,
    layout: RowLayout,
    /// The rows in a tile.
    tile: usize,
    learns: bool,
    random: Option<Stream>,
    /// Whether the forward pass keeps what the backward pass needs.
    keeps: bool,
    /// For each share, what each of its tiles kept.
    kept: Mutex<Vec<Vec<Vec<Kept>>>>,
}

impl Layers {
    fn rows_in_share(&self) -> usize {
        self.layout.count.div_ceil(self.tile).div_ceil(SHARES).max(1) * self.tile
    }

    fn shares(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        pieces(0..self.layout.count, self.rows_in_share())
    }

    fn with_weights<T>(&self, work: impl FnOnce(&[[&[f32]; 2]]) -> T) -> T {
        let stages = self.chain.stages.iter();
        let held: Vec<_> =
            stages.map(|stage| Some(stage.parameters.as_ref()?.each_ref().map(|each| each.values()))).collect();
        let numbers = held
            .iter()
            .map(|pair| pair.as_ref().map_or([&[][..]; 2], |pair| pair.each_ref().map(|each| &each.numbers[..])));
        work(&numbers.collect::<Vec<_>>())
    }

    fn pass<'a>(&'a self, weights: &'a [[&'a [f32]; 2]], rows: Range<usize>) -> Pass<'a> {
        Pass { stages: &self.chain.stages, weights, random: self.random, rows }
    }

    fn forward(&self, weights: &[[&[f32]; 2]], x: &[f32]) -> Vec<f32> {
        let width = self.chain.output.iter().product::<usize>();
        let mut output = vec![0.; self.layout.count * width];
        let mut kept: Vec<Vec<Vec<Kept>>> = self.shares().map(|_| Vec::new()).collect();
        let shares = self.shares().zip(output.chunks_mut((self.rows_in_share() * width).max(1))).zip(&mut kept);
        parallel::for_each(shares, |((share, output), kept)| {
            let mut gathered = Buffer::default();
            for (rows, output) in pieces(share, self.tile).zip(output.chunks_mut(self.tile * width)) {
                let input = self.layout.read(x, rows.clone(), &mut gathered);
                let stages = self.pass(weights, rows).forward(input, self.keeps);
                output.copy_from_slice(stages.last().map_or(input, |last| &last.output));
                kept.extend(self.keeps.then_some(stages));
            }
        });
        *self.kept.lock().unwrap_or_else(PoisonError::into_inner) = kept;
        output
    }

    /// Gives the gradient of the numbers that the share reads, if that is wanted.
    fn backward_share(
        &self,
        weights: &[[&[f32]; 2]],
        [x, dy]: [&[f32]; 2],
        (share, kept): (Range<usize>, Vec<Vec<Kept>>),
        sinks: &mut [Option<Gradients>],
        wants_input: bool,
    ) -> Buffer {
        let (width, reach) = (dy.len() / self.layout.count, self.layout.reach(share.clone()));
        let (mut dx, mut gathered) = (Buffer::zeroed(if wants_input { reach.len() } else { 0 }), Buffer::default());
        let mut kept = kept.into_iter();
        for rows in pieces(share, self.tile) {
            let (input, pass) = (self.layout.read(x, rows.clone(), &mut gathered), self.pass(weights, rows.clone()));
            let kept = kept.next().unwrap_or_else(|| pass.forward(input, true));
            let dy = Buffer::copied(&dy[rows.start * width..rows.end * width]);
            if let Some(slopes) = pass.backward((input, &kept), dy, sinks, wants_input) {
                self.layout.add_back(&slopes, rows, &mut dx, reach.start);
            }
        }
        dx
    }

    fn backward(&self, weights: &[[&[f32]; 2]], x: &[f32], dy: &[f32], wants_input: bool) -> Vec<f32> {
        let learning = || self.chain.stages.iter().map(|stage| stage.parameters.as_ref().filter(|_| self.learns));
        let mut totals: Vec<_> =
            learning().map(|pair| Some(pair?.each_ref().map(|each| each.gradient_of(&[0])))).collect();
        let totals = totals.iter_mut().map(|pair| Some(pair.as_mut()?.each_mut().map(|each| &mut each.numbers[..])));
        let mut totals: Vec<Option<Gradients>> = totals.collect();
        let mut kept = std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        kept.resize_with(self.shares().len(), Vec::new);
        if let [only] = &mut kept[..] {
            let share = (0..self.layout.count, std::mem::take(only));
            return self.backward_share(weights, [x, dy], share, &mut totals, wants_input).to_vec();
        }
        let zeros = || learning().map(|pair| Some(pair?.each_ref().map(|each| Buffer::zeroed(each.width())))).collect();
        let mut results: Vec<(Vec<_>, Buffer)> = self.shares().map(|_| (zeros(), Buffer::default())).collect();
        parallel::for_each(self.shares().zip(kept).zip(&mut results), |(share, (own, dx))| {
            let sinks = own.iter_mut().map(|pair| Some(pair.as_mut()?.each_mut().map(|each| &mut each[..])));
            *dx = self.backward_share(weights, [x, dy], share, &mut sinks.collect::<Vec<_>>(), wants_input);
        });
        let mut dx = vec![0.; if wants_input { x.len() } else { 0 }];
        for (share, (own, part)) in self.shares().zip(results) {
            totals
                .iter_mut()
                .flatten()
                .flatten()
                .zip(own.iter().flatten().flatten())
                .for_each(|(total, own)| add_to(total, own));
            add_to(dx.get_mut(self.layout.reach(share)).unwrap_or_default(), &part);
        }
        dx
    }
}

fn pieces(whole: Range<usize>, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}

impl CustomOp2 for Layers {
    fn name(&self) -> &'static str {
        "layers"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        layout: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> candle_core::Result<(CpuStorage, Shape)> {
        let x = contiguous_values(x, layout)?;
        let output = self.with_weights(|weights| self.forward(weights, x));
        Ok((CpuStorage::F32(output), [&[self.layout.count], &self.chain.output[..]].concat().into()))
    }

    fn bwd(
        &self,
        x: &Tensor,
        _: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> candle_core::Result<(Option<Tensor>, Option<Tensor>)> {
        let backward =
            |input: &[f32], dy: &[f32]| self.with_weights(|weights| self.backward(weights, input, dy, x.track_op()));
        let dx = with_values(x, |input| with_values(dy, |dy| backward(input, dy)))??;
        let derived = self.chain.parameters().filter(|parameter| parameter.origin.is_some());
        let derived: Vec<f32> =
            derived.flat_map(|parameter| std::mem::take(&mut parameter.gradient().numbers)).collect();
        let derived = (!derived.is_empty()).then(|| Tensor::new(derived, &Device::Cpu)).transpose()?;
        Ok((x.track_op().then(|| Tensor::from_vec(dx, x.shape(), &Device::Cpu)).transpose()?, derived))
    }
}
