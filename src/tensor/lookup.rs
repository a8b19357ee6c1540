//! Tables with a learnable row for each constant: embeddings, learnable tensors and learnable probabilities.

use super::buffer::Buffer;
use super::{Constant, Input, Mode, Parameter, Parameters, Slab, SlabBackward, Source};
use crate::diagnostic::{Result, fault};
use crate::random::Stream;
use candle_core::Tensor;
use std::sync::Arc;

/// How a new row starts.
#[derive(Clone, Debug, PartialEq)]
pub enum Initial {
    /// Drawn from the normal distribution with this deviation.
    Normal(f32),
    Values(Vec<f32>),
}

pub struct Lookup {
    table: Arc<Parameter>,
    initial: Initial,
    random: Stream,
}

impl Lookup {
    pub fn new(parameters: &Parameters, name: &str, group: &str, shape: &[usize], initial: Initial) -> Result<Lookup> {
        Ok(Lookup { table: parameters.table(name, group, shape)?, initial, random: parameters.random.named(name) })
    }

    pub fn rows(&self, keys: &[Constant], mode: Mode) -> Result<Tensor> {
        self.table.rows(self.numbers(keys), mode.trains(&self.table.group))
    }

    /// Like `rows`, off the tape.
    pub(super) fn slab(&self, keys: &[Constant], mode: Mode) -> (Slab, Option<SlabBackward>) {
        let (table, rows, is_tracked) = (self.table.clone(), self.numbers(keys), mode.trains(&self.table.group));
        let mut slab =
            Slab { numbers: Buffer::dirty(rows.len() * table.width()), shape: table.shape.clone(), is_tracked };
        table.read_rows(&rows, &mut slab.numbers);
        let backward = move |_: &[f32], dy: Buffer| {
            table.add_to_rows(&rows, &dy);
            Vec::new()
        };
        (slab, is_tracked.then(|| Box::new(backward) as SlabBackward))
    }

    /// A new key's row depends only on the seed and the key's text, so the order of meeting keys changes nothing.
    fn numbers(&self, keys: &[Constant]) -> Vec<u32> {
        let known = {
            let values = self.table.values();
            let row = |key: &Constant| match key {
                Constant::Integer(number) => values.numbered.get(number).copied(),
                _ => values.rows.get(&key.text()).copied(),
            };
            keys.iter().map(row).collect::<Vec<_>>()
        };
        known.into_iter().zip(keys).map(|(row, key)| row.unwrap_or_else(|| self.row_of(key))).collect()
    }

    fn row_of(&self, constant: &Constant) -> u32 {
        let (values, key) = (&mut *self.table.values_mut(), constant.text());
        let row = *values.rows.entry(key).or_insert_with(|| {
            match &self.initial {
                Initial::Values(numbers) => values.numbers.extend_from_slice(numbers),
                Initial::Normal(deviation) => {
                    let random = self.random.named(key.text());
                    values
                        .numbers
                        .extend((0..self.table.width() as u64).map(|at| deviation * random.normal(at) as f32));
                }
            }
            values.keys.push(key);
            values.keys.len() as u32 - 1
        });
        values.numbered.extend(if let Constant::Integer(number) = *constant { Some((number, row)) } else { None });
        row
    }
}

impl Source for Lookup {
    fn mixes_rows(&self) -> bool {
        false
    }

    fn table(&self) -> Option<&Lookup> {
        Some(self)
    }

    fn forward(&self, inputs: Vec<Input>, mode: Mode) -> Result<Tensor> {
        match &inputs[..] {
            [Input::Constants(keys)] => self.rows(keys, mode),
            _ => {
                Err(fault("a learnable value's key is a tensor", "name it by an atom, a number or a compound of them"))
            }
        }
    }
}
