//! The rows that go into a run of layers. Where they are all pairs of some inputs, they are never all in memory.

use super::Input;
use super::buffer::Buffer;
use super::device::together;
use super::function::concatenate;
use super::kernels::add_to;
use super::kernels::panel::{Column, PANEL, total};
use crate::diagnostic::Result;
use candle_core::Tensor;
use std::ops::Range;

/// How a few values fill many rows: each in turn stands in `run` rows, round and round.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub run: usize,
    pub rows: usize,
}

impl Spread {
    /// Which of `count` values each row has.
    pub fn positions(self, count: usize) -> impl Iterator<Item = u32> {
        (0..self.rows).map(move |row| (row / self.run % count) as u32)
    }

    pub fn apply(self, values: &Tensor) -> Result<Tensor> {
        let rows = Tensor::from_iter(self.positions(values.dim(0)?), values.device())?;
        Ok(values.contiguous()?.index_select(&rows, 0)?)
    }
}

/// One input's place among the numbers.
struct Part {
    start: usize,
    width: usize,
    count: usize,
    run: usize,
}

pub struct Layout {
    pub count: usize,
    /// The shape of a row.
    pub shape: Vec<usize>,
    /// Empty if the numbers are simply the rows.
    parts: Vec<Part>,
}

pub struct Rows {
    pub numbers: Tensor,
    pub layout: Layout,
}

impl Rows {
    pub fn of(numbers: Tensor) -> Rows {
        Rows { layout: Layout::plain(numbers.dims()[0], &numbers.dims()[1..]), numbers }
    }

    /// Each row is the inputs' rows, concatenated.
    pub fn joined(inputs: Vec<Input>) -> Result<Rows> {
        let count =
            inputs.iter().find_map(|input| if let Input::Spread(_, spread) = input { Some(spread.rows) } else { None });
        let Some(count) = count else {
            return concatenate(inputs.into_iter().map(Input::into_tensor).collect::<Result<_>>()?).map(Rows::of);
        };
        let (mut parts, mut firsts, mut numbers, mut start) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for input in inputs {
            let (values, run) = match input {
                Input::Spread(values, spread) => (values.into_tensor()?, spread.run),
                whole => (whole.into_tensor()?, 1),
            };
            parts.push(Part { start, width: values.elem_count() / values.dim(0)?, count: values.dim(0)?, run });
            firsts.push(values.detach().narrow(0, 0, 1)?);
            numbers.push(values.flatten_all()?);
            start += values.elem_count();
        }
        let shape = concatenate(firsts)?.dims()[1..].to_vec();
        Ok(Rows { numbers: Tensor::cat(&together(numbers)?, 0)?, layout: Layout { count, shape, parts } })
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        let Rows { numbers, layout: Layout { count: rows, shape, parts } } = self;
        if parts.is_empty() {
            return Ok(numbers);
        }
        let spread = |&Part { start, width, count, run }: &Part| {
            Spread { run, rows }.apply(&numbers.narrow(0, start, count * width)?.reshape((count, width))?)
        };
        Ok(Tensor::cat(&parts.iter().map(spread).collect::<Result<Vec<_>>>()?, 1)?
            .reshape([&[rows], &shape[..]].concat())?)
    }
}

impl Layout {
    /// Rows that simply lie one after another.
    pub fn plain(count: usize, shape: &[usize]) -> Layout {
        Layout { count, shape: shape.to_vec(), parts: Vec::new() }
    }

    pub fn is_spread(&self) -> bool {
        !self.parts.is_empty()
    }

    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The numbers that some rows may read.
    pub fn reach(&self, rows: Range<usize>) -> Range<usize> {
        let all = self.parts.last().map(|last| 0..last.start + last.count * last.width);
        all.unwrap_or(rows.start * self.width()..rows.end * self.width())
    }

    /// Calls `visit` for stretches of these rows that lie in one panel and step evenly through one input.
    #[inline(always)]
    fn each_stretch(&self, rows: Range<usize>, in_panels: bool, mut visit: impl FnMut(Stretch)) {
        let (width, mut column) = (self.width(), 0);
        let whole = [Part { start: 0, width, count: self.count, run: 1 }];
        for part in if self.is_spread() { &self.parts[..] } else { &whole } {
            let mut row = 0;
            while row < rows.len() {
                let (value, repeats) = ((rows.start + row) / part.run % part.count, (rows.start + row) % part.run);
                let (len, step) =
                    if part.run == 1 { (part.count - value, part.width) } else { (part.run - repeats, 0) };
                let (len, number) =
                    (len.min(rows.len() - row).min(PANEL - row % PANEL), part.start + value * part.width);
                let (place, strides) = match in_panels {
                    true => ((row / PANEL * width + column) * PANEL + row % PANEL, [1, PANEL]),
                    false => (row * width + column, [width, 1]),
                };
                visit(Stretch { len, width: part.width, number, step, place, strides });
                row += len;
            }
            column += part.width;
        }
    }

    /// The last panel is filled up with zeros.
    pub fn read<'a>(
        &self,
        numbers: &'a [f32],
        rows: Range<usize>,
        in_panels: bool,
        gathered: &'a mut Buffer,
    ) -> &'a [f32] {
        if !self.is_spread() && !in_panels {
            return &numbers[self.reach(rows)];
        }
        let (count, width) = (rows.len().next_multiple_of(if in_panels { PANEL } else { 1 }), self.width());
        *gathered = if count == rows.len() { Buffer::dirty(count * width) } else { Buffer::zeroed(count * width) };
        let out = &mut gathered[..];
        self.each_stretch(rows, in_panels, |Stretch { len, width, number, step, place, strides }| match strides {
            [1, _] => (0..width).for_each(|column| {
                let (out, numbers) = (&mut out[place + column * strides[1]..][..len], &numbers[number + column..]);
                match step {
                    0 => out.fill(numbers[0]),
                    _ => out.iter_mut().zip(numbers.chunks(step)).for_each(|(out, row)| *out = row[0]),
                }
            }),
            _ => (0..len).for_each(|row| {
                out[place + row * strides[0]..][..width].copy_from_slice(&numbers[number + row * step..][..width])
            }),
        });
        gathered
    }

    /// Adds what `read` would give for some rows to the numbers, which `sums` holds from `first` on.
    pub fn add_back(&self, tile: &[f32], rows: Range<usize>, in_panels: bool, sums: &mut [f32], first: usize) {
        if !self.is_spread() && !in_panels {
            return add_to(&mut sums[rows.start * self.width() - first..], tile);
        }
        self.each_stretch(rows, in_panels, |Stretch { len, width, number, step, place, strides }| match strides {
            [1, _] => (0..width).for_each(|column| {
                let (tile, sums) = (&tile[place + column * strides[1]..][..len], &mut sums[number + column - first..]);
                match (step, <&Column>::try_from(tile)) {
                    (0, Ok(whole)) => sums[0] += total(|row| whole[row]),
                    (0, Err(_)) => sums[0] += tile.iter().sum::<f32>(),
                    _ => sums.chunks_mut(step).zip(tile).for_each(|(row, number)| row[0] += number),
                }
            }),
            _ => (0..len).for_each(|row| {
                add_to(&mut sums[number + row * step - first..], &tile[place + row * strides[0]..][..width])
            }),
        });
    }
}

/// `len` rows of one input, which has `width` columns.
struct Stretch {
    len: usize,
    width: usize,
    /// Where the first row is among the numbers, and how far on each next one is.
    number: usize,
    step: usize,
    /// Where it starts in a tile, and the distances there between its rows and between its columns.
    place: usize,
    strides: [usize; 2],
}
