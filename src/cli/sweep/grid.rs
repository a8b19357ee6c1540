//! The configurations of a sweep.

use crate::cli::datasets::sha256;
use crate::cli::failure::{Failure, Result};
use std::collections::BTreeSet;

pub const MOST_RUNS: u128 = 1_000_000;

/// A param's name and its values.
pub type Axis = (String, Vec<String>);

/// `NAME=A,B,C`. A comma inside brackets or quotes is part of a value.
pub fn axis(text: &str) -> Result<Axis, &'static str> {
    let (name, values) = text.split_once('=').ok_or("write it as NAME=A,B,C")?;
    let (mut depth, mut quote) = (0, None);
    let separates = |c: char| {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c)),
            _ => quote = quote.filter(|&own| own != c),
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    let values: Vec<String> = values.split(separates).map(|value| value.trim().to_string()).collect();
    let distinct: BTreeSet<&String> = values.iter().filter(|value| !value.is_empty()).collect();
    if distinct.len() == values.len() {
        Ok((name.trim().to_string(), values))
    } else {
        Err("a value is empty, or is given twice")
    }
}

/// All of them with the last axis fastest, or else a sample, which a larger sample includes.
pub fn configurations(axes: &[Axis], sample: Option<u32>, seeds: u32) -> Result<Vec<Vec<(String, String)>>> {
    let too_many = || {
        Failure::wrong_call(format!("the sweep has more than {MOST_RUNS} runs"), "add --sample N, or use fewer values")
    };
    let size = axes.iter().try_fold(1u128, |size, own| size.checked_mul(own.1.len() as u128)).ok_or_else(too_many)?;
    let count = sample.map_or(size, |sample| size.min(sample.into()));
    if count.saturating_mul(seeds.into()) > MOST_RUNS {
        return Err(too_many());
    }
    let (mut numbers, mut draws) = (BTreeSet::from_iter(0..if count == size { size } else { 0 }), 0u64..);
    while let Some(draw) = draws.next().filter(|_| (numbers.len() as u128) < count) {
        numbers.insert(u128::from_str_radix(&sha256(&draw.to_le_bytes())[..32], 16).unwrap_or(0) % size);
    }
    let configuration = |number: u128| {
        let mut stride = size;
        let setting = |(name, values): &Axis| {
            stride /= values.len() as u128;
            (name.clone(), values[(number / stride % values.len() as u128) as usize].clone())
        };
        axes.iter().map(setting).collect()
    };
    Ok(numbers.into_iter().map(configuration).collect())
}
