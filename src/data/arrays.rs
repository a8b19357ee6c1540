//! IDX and npy files.

use super::columns::{Reading, Wanted};
use super::{Extracted, floats};
use crate::diagnostic::{Fault, Result, fault};
use crate::program::Format;
use crate::tensor::{Array, Elements};
use crate::term::{Number, Store, Term};
use ndarray::{ArrayD, Axis};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement};

enum Numbers {
    Bytes(Vec<u8>),
    Integers(Vec<i64>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
}

/// In row-major order. The first axis is the rows of the relation.
pub struct NumberArray {
    name: String,
    shape: Vec<usize>,
    numbers: Numbers,
}

/// The format of a file whose name does not say. No text starts with these bytes.
pub fn format_of(bytes: &[u8]) -> Format {
    match bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
        [0, 0, ..] => Format::Idx,
        [b'P', b'K', 3, 4, ..] => Format::Npz,
        _ => Format::Csv,
    }
}

fn damaged(name: &str, problem: impl std::fmt::Display) -> Fault {
    fault(format!("{name} {problem}"), "copy or download it again, or set `format` if it is of another kind")
}

/// Refuses a file whose size is not what its header promises, before anything is allocated for it.
fn check_size(name: &str, shape: &[usize], element: usize, found: usize) -> Result<()> {
    // Without rows, the file's size puts no bound on a row's.
    let is_hollow = matches!(shape, [0, row @ ..] if row.iter().map(|&side| side as f64).product::<f64>() > 1e7);
    if shape.is_empty() || shape[1..].contains(&0) || u32::try_from(shape[0]).is_err() || is_hollow {
        return Err(fault(
            format!("{name} has the shape {shape:?}"),
            "it needs rows, with at least one number in each",
        ));
    }
    match shape.iter().rev().try_fold(element, |bytes, &side| bytes.checked_mul(side)) {
        Some(expected) if expected == found => Ok(()),
        expected => {
            let problem = if expected.is_none_or(|expected| found < expected) { "is truncated" } else { "is too long" };
            Err(damaged(name, format!("{problem}: its header gives the shape {shape:?}, but {found} bytes follow")))
        }
    }
}

pub fn read_idx(mut bytes: Vec<u8>, name: &str) -> Result<NumberArray> {
    let (kind, rank, element) = match bytes[..] {
        [0, 0, kind @ (8 | 9 | 11..=14), rank, ..] => {
            (kind, usize::from(rank), [1, 1, 0, 2, 4, 4, 8][usize::from(kind) - 8])
        }
        _ if bytes.len() < 4 => return Err(damaged(name, "is truncated: it has no header")),
        _ => return Err(damaged(name, "is not an IDX file")),
    };
    let header = bytes.get(4..4 + 4 * rank).ok_or_else(|| damaged(name, "is truncated inside its header"))?;
    let shape: Vec<usize> = header.as_chunks().0.iter().map(|&side| u32::from_be_bytes(side) as usize).collect();
    bytes.drain(..4 + 4 * rank);
    check_size(name, &shape, element, bytes.len())?;
    fn each<const N: usize, T>(bytes: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
        bytes.as_chunks().0.iter().map(|&element| convert(element)).collect()
    }
    let numbers = match kind {
        8 => Numbers::Bytes(bytes),
        9 => Numbers::Integers(each(&bytes, |element| i8::from_be_bytes(element).into())),
        11 => Numbers::Integers(each(&bytes, |element| i16::from_be_bytes(element).into())),
        12 => Numbers::Integers(each(&bytes, |element| i32::from_be_bytes(element).into())),
        13 => Numbers::Singles(each(&bytes, f32::from_be_bytes)),
        _ => Numbers::Doubles(each(&bytes, f64::from_be_bytes)),
    };
    Ok(NumberArray { name: name.to_string(), shape, numbers })
}

pub fn read_npy(bytes: &[u8], name: &str) -> Result<NumberArray> {
    fn each<T: ReadableElement + Copy, U: TryFrom<T>>(bytes: &[u8], name: &str) -> Result<Vec<U>> {
        let array = ArrayD::<T>::read_npy(bytes).map_err(|error| damaged(name, format!("cannot be read: {error}")))?;
        let converted =
            array.axis_iter(Axis(0)).flatten().map(|&element| U::try_from(element).ok()).collect::<Option<_>>();
        converted.ok_or_else(|| fault(format!("{name} holds an integer above 2^63"), "save it as floats"))
    }
    let mut rest = bytes;
    let header = Header::from_reader(&mut rest)
        .map_err(|error| damaged(name, format!("is truncated, or is not npy: {error}")))?;
    let kind = header.type_descriptor.as_string().and_then(|kind| kind.get(1..)).unwrap_or_default();
    let read: fn(&[u8], &str) -> Result<Numbers> = match kind {
        "u1" => |bytes, name| each::<u8, _>(bytes, name).map(Numbers::Bytes),
        "b1" => |bytes, name| each::<bool, _>(bytes, name).map(Numbers::Integers),
        "i1" => |bytes, name| each::<i8, _>(bytes, name).map(Numbers::Integers),
        "i2" => |bytes, name| each::<i16, _>(bytes, name).map(Numbers::Integers),
        "u2" => |bytes, name| each::<u16, _>(bytes, name).map(Numbers::Integers),
        "i4" => |bytes, name| each::<i32, _>(bytes, name).map(Numbers::Integers),
        "u4" => |bytes, name| each::<u32, _>(bytes, name).map(Numbers::Integers),
        "i8" => |bytes, name| each::<i64, _>(bytes, name).map(Numbers::Integers),
        "u8" => |bytes, name| each::<u64, _>(bytes, name).map(Numbers::Integers),
        "f4" => |bytes, name| each::<f32, _>(bytes, name).map(Numbers::Singles),
        "f8" => |bytes, name| each::<f64, _>(bytes, name).map(Numbers::Doubles),
        _ => {
            return Err(fault(
                format!("{name} holds elements of the type {}", header.type_descriptor),
                "save it as integers, float32 or float64",
            ));
        }
    };
    check_size(name, &header.shape, usize::from(kind.as_bytes()[1] - b'0'), rest.len())?;
    Ok(NumberArray { name: name.to_string(), numbers: read(bytes, name)?, shape: header.shape })
}

impl NumberArray {
    pub fn columns(&self, spreads: bool) -> usize {
        if spreads && self.shape.len() == 2 { self.shape[1] } else { 1 }
    }

    fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn not_finite(&self, at: usize) -> Fault {
        fault(
            format!("{}, row {}: a number is NaN, infinite or too large", self.name, at / self.width()),
            "fill it in, or drop the row",
        )
    }

    fn term(&self, at: usize, store: &mut Store) -> Result<Term> {
        let number = match &self.numbers {
            Numbers::Bytes(bytes) => Some(Number::Int(bytes[at].into())),
            Numbers::Integers(integers) => Some(Number::Int(integers[at])),
            // By way of its shortest text, so that 0.1 stays 0.1.
            Numbers::Singles(singles) => Number::parse(&format!("{:?}", singles[at])),
            Numbers::Doubles(doubles) => doubles[at].is_finite().then_some(Number::Float(doubles[at])),
        };
        number.map(|number| store.number(&number)).ok_or_else(|| self.not_finite(at))
    }

    fn single(&self, at: usize) -> Result<f32> {
        let number = match &self.numbers {
            Numbers::Bytes(bytes) => bytes[at].into(),
            Numbers::Integers(integers) => integers[at] as f32,
            Numbers::Singles(singles) => singles[at],
            Numbers::Doubles(doubles) => doubles[at] as f32,
        };
        if number.is_finite() { Ok(number) } else { Err(self.not_finite(at)) }
    }

    /// The numbers, from 1, of the columns that hold 1 in a row.
    fn ones(&self, row: usize, columns: &[usize]) -> Result<Vec<Term>> {
        let (mut ones, start) = (Vec::new(), row * self.width());
        for &column in columns {
            match self.single(start + column)? {
                0. => {}
                1. => ones.push(Term::index(column + 1)),
                other => {
                    let message = format!("{}, row {row}: {other} is neither 0 nor 1", self.name);
                    return Err(fault(message, "`ones` reads columns of 0 and 1"));
                }
            }
        }
        Ok(ones)
    }

    pub fn extract(mut self, wanted: &[Wanted], spreads: bool, store: &mut Store) -> Result<(usize, Vec<Extracted>)> {
        let (rows, width) = (self.shape[0], self.width());
        let is_whole = self.shape.len() > 2 || self.shape.len() == 2 && !spreads;
        let mut extracted = Vec::new();
        for Wanted { reading, columns, .. } in wanted {
            let (shape, columns) = if is_whole {
                (self.shape[1..].to_vec(), (0..width).collect())
            } else {
                (vec![columns.len()], columns.clone())
            };
            let cells = |row: usize| columns.iter().map(move |column| row * width + column);
            extracted.push(match (reading, &mut self.numbers) {
                (Reading::Ones, _) => Extracted::Terms(
                    (0..rows).map(|row| Ok(store.list(&self.ones(row, &columns)?))).collect::<Result<_>>()?,
                ),
                (Reading::List | Reading::Rest, _) => {
                    let list = |row| {
                        cells(row)
                            .map(|at| self.term(at, store))
                            .collect::<Result<Vec<_>>>()
                            .map(|items| store.list(&items))
                    };
                    Extracted::Terms((0..rows).map(list).collect::<Result<_>>()?)
                }
                (Reading::Text, _) => {
                    return Err(fault(
                        format!("{} holds numbers, and no text", self.name),
                        "use `column` in place of `text`",
                    ));
                }
                (Reading::Value, _) if !is_whole => {
                    Extracted::Terms((0..rows).flat_map(cells).map(|at| self.term(at, store)).collect::<Result<_>>()?)
                }
                (_, Numbers::Bytes(bytes)) => {
                    let is_all = wanted.len() == 1 && columns.iter().copied().eq(0..width);
                    let bytes = if is_all {
                        std::mem::take(bytes)
                    } else {
                        (0..rows).flat_map(cells).map(|at| bytes[at]).collect()
                    };
                    Extracted::Tensors(Array { shape, elements: Elements::Bytes { bytes, factor: 1., offset: 0. } })
                }
                _ => floats(shape, (0..rows).flat_map(cells).map(|at| self.single(at)).collect::<Result<_>>()?),
            });
        }
        Ok((rows, extracted))
    }
}
