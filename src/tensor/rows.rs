//! The rows that go into a run of layers. Where they are all pairs of some inputs, they are never all in memory.

use super::Input;
use super::buffer::Buffer;
use super::function::concatenate;
use super::kernels::add_to;
use crate::diagnostic::Result;
use candle_core::{Device, Tensor};
use std::ops::Range;

/// How a few values fill many rows: each in turn stands in `run` rows, round and round.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub run: usize,
    pub rows: usize,
}

impl Spread {
    pub fn apply(self, values: &Tensor) -> Result<Tensor> {
        let count = values.dim(0)?;
        let rows = Tensor::from_iter((0..self.rows).map(|row| (row / self.run % count) as u32), &Device::Cpu)?;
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
        let layout = Layout { count: numbers.dims()[0], shape: numbers.dims()[1..].to_vec(), parts: Vec::new() };
        Rows { numbers, layout }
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
        Ok(Rows { numbers: Tensor::cat(&numbers, 0)?, layout: Layout { count, shape, parts } })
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
    pub fn is_spread(&self) -> bool {
        !self.parts.is_empty()
    }

    fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The numbers that some rows may read.
    pub fn reach(&self, rows: Range<usize>) -> Range<usize> {
        let all = self.parts.last().map(|last| 0..last.start + last.count * last.width);
        all.unwrap_or(rows.start * self.width()..rows.end * self.width())
    }

    /// Calls `visit(place in the rows, place in the numbers, length)` for each piece of these rows.
    #[inline(always)]
    fn each_piece(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let (width, mut column) = (self.width(), 0);
        for part in &self.parts {
            let (mut value, mut repeats) = (rows.start / part.run % part.count, rows.start % part.run);
            for row in 0..rows.len() {
                visit(row * width + column, part.start + value * part.width, part.width);
                repeats += 1;
                if repeats == part.run {
                    (value, repeats) = (if value + 1 == part.count { 0 } else { value + 1 }, 0);
                }
            }
            column += part.width;
        }
    }

    pub fn read<'a>(&self, numbers: &'a [f32], rows: Range<usize>, gathered: &'a mut Buffer) -> &'a [f32] {
        if !self.is_spread() {
            return &numbers[self.reach(rows)];
        }
        *gathered = Buffer::dirty(rows.len() * self.width());
        let out = &mut gathered[..];
        self.each_piece(rows, |to, from, len| out[to..to + len].copy_from_slice(&numbers[from..from + len]));
        gathered
    }

    /// Adds the gradient of some rows to that of the numbers, which `sums` holds from `first` on.
    pub fn add_back(&self, slopes: &[f32], rows: Range<usize>, sums: &mut [f32], first: usize) {
        if !self.is_spread() {
            return add_to(&mut sums[rows.start * self.width() - first..], slopes);
        }
        self.each_piece(rows, |from, to, len| add_to(&mut sums[to..to + len], &slopes[from..from + len]));
    }
}
