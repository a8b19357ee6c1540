//! Takes a batch through a chain. A tall one goes a tile of rows at a time, and threads share the tiles.

use super::buffer::Buffer;
use super::chain::Chain;
use super::kernels::panel::PANEL;
use super::kernels::{Gradients, add_to};
use super::pass::{Kept, Pass};
use super::rows::Layout;
use super::stage::Kind;
use super::{Mode, parallel};
use crate::random::Stream;
use std::ops::{DerefMut, Range};
use std::sync::{Arc, Mutex, PoisonError};

/// A tile has about this many numbers in all its stages, so that they stay in the cache.
const TILE: usize = 1 << 17;
/// With more weights than this, a layer's own products are large enough to share between threads.
const NARROW: usize = 1 << 17;
/// A batch with fewer rows is not cut up.
const TALL: usize = 512;
/// Tiles that would keep more numbers than this for the backward pass run forward again instead.
const MOST_KEPT: usize = 1 << 23;
/// The most parts that tiles are dealt into. Each part sums its own gradients.
const SHARES: usize = 8;

pub struct Tiles {
    pub chain: Arc<Chain>,
    input: Layout,
    pub output: Layout,
    /// The rows in a tile, and in a share.
    tile: usize,
    share: usize,
    in_panels: bool,
    learns: bool,
    wants_input: bool,
    random: Option<Stream>,
    /// Whether the forward pass keeps what the backward pass needs.
    keeps: bool,
    /// For each share, what each of its tiles kept.
    kept: Mutex<Vec<Vec<Tile>>>,
}

/// Its input, unless that is simply a part of the batch's, and what its stages kept.
type Tile = (Buffer, Vec<Kept>);

/// One share's gradients of each stage's weights and bias.
type Sums = Vec<Option<[Buffer; 2]>>;

fn pieces(whole: Range<usize>, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}

impl Tiles {
    pub fn new(chain: Arc<Chain>, input: Layout, wants_input: bool, mode: Mode) -> Tiles {
        let (count, learns, kinds) = (input.count, chain.learns(mode), || chain.stages.iter().map(|stage| &stage.kind));
        let breadth =
            chain.stages.iter().map(|stage| stage.output.iter().product::<usize>()).sum::<usize>() + input.width();
        let weights: usize = chain.parameters().map(|parameter| parameter.width()).sum();
        let is_whole = learns && kinds().any(|kind| matches!(kind, Kind::Normalise(_)));
        let is_tall = !is_whole && count >= TALL && (1..=NARROW).contains(&weights);
        // Wide outputs fill the SIMD lanes as they are.
        let fills_lanes = |kind: &Kind| match kind {
            Kind::Dense(dense) => dense.outputs.is_multiple_of(PANEL) && dense.inputs >= PANEL,
            _ => true,
        };
        let in_panels = kinds().any(|kind| matches!(kind, Kind::Field(_)))
            || is_tall && kinds().all(Kind::works_on_panels) && !kinds().all(fills_lanes);
        let is_tiled = input.is_spread() && !is_whole || is_tall || in_panels;
        let share = if is_tiled { count.div_ceil(SHARES).max(TALL / 2).next_multiple_of(PANEL) } else { count.max(1) };
        let most = (TILE / breadth).clamp(if in_panels || is_tall { PANEL } else { TALL / 2 }, 1024);
        Tiles {
            tile: if is_tiled { share.div_ceil(share.div_ceil(most)).next_multiple_of(PANEL) } else { share },
            keeps: (learns || wants_input) && (!is_tiled || count * breadth <= MOST_KEPT),
            output: Layout::plain(count, &chain.output),
            random: mode.training.map(|training| training.random),
            kept: Mutex::default(),
            chain,
            input,
            share,
            in_panels,
            learns,
            wants_input,
        }
    }

    fn shares(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        pieces(0..self.input.count, self.share)
    }

    /// Gives `work` a pass over no rows, with the weights held still.
    fn with_pass<T>(&self, goes_back: bool, work: impl FnOnce(&Pass) -> T) -> T {
        let stages = &self.chain.stages[..];
        let held: Vec<_> =
            stages.iter().map(|stage| Some(stage.parameters.as_ref()?.each_ref().map(|each| each.values()))).collect();
        let numbers = held
            .iter()
            .map(|pair| pair.as_ref().map_or([&[][..]; 2], |pair| pair.each_ref().map(|each| &each.numbers[..])));
        let weights = &numbers.collect::<Vec<_>>()[..];
        let transposed = stages.iter().zip(weights).filter(|_| goes_back && self.in_panels).map(|(stage, [own, _])| {
            match &stage.kind {
                Kind::Dense(dense) => dense.transposed(own),
                _ => Vec::new(),
            }
        });
        work(&Pass {
            stages,
            weights,
            random: self.random,
            learns: self.learns,
            rows: 0..0,
            in_panels: self.in_panels,
            transposed: &transposed.collect::<Vec<_>>(),
        })
    }

    fn tile(&self, pass: &Pass, x: &[f32], keeps: bool) -> Tile {
        let mut gathered = Buffer::default();
        let kept = pass.forward(self.input.read(x, pass.rows.clone(), self.in_panels, &mut gathered), keeps);
        (gathered, kept)
    }

    fn input_of<'a>(&self, (gathered, _): &'a Tile, x: &'a [f32], rows: Range<usize>) -> &'a [f32] {
        if gathered.is_empty() { &x[self.input.reach(rows)] } else { gathered }
    }

    /// `zeros` makes the memory for the result.
    pub fn forward<T: DerefMut<Target = [f32]>>(&self, x: &[f32], zeros: fn(usize) -> T) -> T {
        let (width, mut kept) = (self.output.width(), self.shares().map(|_| Vec::new()).collect::<Vec<Vec<Tile>>>());
        let mut output = zeros(self.output.count * width);
        self.with_pass(false, |pass| {
            let shares = self.shares().zip(output.chunks_mut((self.share * width).max(1))).zip(&mut kept);
            parallel::for_each(shares, |((share, output), kept)| {
                for rows in pieces(share.clone(), self.tile) {
                    let tile = self.tile(&Pass { rows: rows.clone(), ..*pass }, x, self.keeps);
                    let result =
                        tile.1.last().map_or_else(|| self.input_of(&tile, x, rows.clone()), |last| &last.output);
                    self.output.add_back(result, rows, self.in_panels, output, share.start * width);
                    kept.extend(self.keeps.then_some(tile));
                }
            })
        });
        *self.kept.lock().unwrap_or_else(PoisonError::into_inner) = kept;
        output
    }

    /// Adds to `dx`, the gradient of the numbers that the share reads, if that is wanted.
    fn backward_share(
        &self,
        pass: &Pass,
        [x, dy]: [&[f32]; 2],
        (share, kept): (Range<usize>, Vec<Tile>),
        sinks: &mut [Option<Gradients>],
        dx: &mut [f32],
    ) {
        let (reach, mut kept) = (self.input.reach(share.clone()), kept.into_iter());
        for rows in pieces(share, self.tile) {
            let (pass, mut gathered) = (Pass { rows: rows.clone(), ..*pass }, Buffer::default());
            let tile = kept.next().unwrap_or_else(|| self.tile(&pass, x, true));
            let own = self.output.read(dy, rows.clone(), self.in_panels, &mut gathered);
            let dy = if self.in_panels { gathered } else { Buffer::copied(own) };
            if let Some(slopes) =
                pass.backward((self.input_of(&tile, x, rows.clone()), &tile.1), dy, sinks, self.wants_input)
            {
                self.input.add_back(&slopes, rows, self.in_panels, dx, reach.start);
            }
        }
    }

    /// Adds to the gradients of the weights. Gives that of the input, if it is wanted.
    pub fn backward<T: DerefMut<Target = [f32]>>(&self, x: &[f32], dy: &[f32], zeros: fn(usize) -> T) -> Option<T> {
        (self.learns || self.wants_input).then_some(())?;
        let learning = || self.chain.stages.iter().map(|stage| stage.parameters.as_ref().filter(|_| self.learns));
        let mut totals: Vec<_> =
            learning().map(|pair| Some(pair?.each_ref().map(|each| each.gradient_of(&[0])))).collect();
        let totals = totals.iter_mut().map(|pair| Some(pair.as_mut()?.each_mut().map(|each| &mut each.numbers[..])));
        let mut totals: Vec<Option<Gradients>> = totals.collect();
        let mut kept = std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        kept.resize_with(self.shares().len(), Vec::new);
        let mut dx = zeros(if self.wants_input { x.len() } else { 0 });
        if let [only] = &mut kept[..] {
            let share = (0..self.input.count, std::mem::take(only));
            self.with_pass(true, |pass| self.backward_share(pass, [x, dy], share, &mut totals, &mut dx));
            return self.wants_input.then_some(dx);
        }
        // The shares of a spread input read the same numbers, so each sums their gradient apart.
        let (overlaps, mut rest) = (self.input.is_spread(), &mut dx[..]);
        let stretch = |share| rest.split_off_mut(..if overlaps { 0 } else { self.input.reach(share).len() });
        let stretches = self.shares().map(stretch);
        let results: Vec<(Sums, Buffer)> = self.with_pass(true, |pass| {
            parallel::map(self.shares().zip(kept).zip(stretches), |(share, stretch)| {
                let sums = learning().map(|pair| Some(pair?.each_ref().map(|each| Buffer::zeroed(each.width()))));
                let mut sums: Sums = sums.collect();
                let mut own = Buffer::zeroed(if overlaps && self.wants_input { x.len() } else { 0 });
                let sinks = sums.iter_mut().map(|pair| Some(pair.as_mut()?.each_mut().map(|each| &mut each[..])));
                let dx = stretch.filter(|_| !overlaps).unwrap_or(&mut own);
                self.backward_share(pass, [x, dy], share, &mut sinks.collect::<Vec<_>>(), dx);
                (sums, own)
            })
        });
        for (sums, own) in results {
            let pairs = totals.iter_mut().flatten().flatten().zip(sums.iter().flatten().flatten());
            pairs.for_each(|(total, own)| add_to(total, own));
            add_to(&mut dx, &own);
        }
        self.wants_input.then_some(dx)
    }
}
