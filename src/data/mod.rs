//! Files to relations and arrays. Nothing here knows of rules.

mod archive;
mod arrays;
pub mod boostsrl;
mod columns;
mod conllu;
mod csv;
mod dialect;
pub mod facts;
mod files;
mod json_lines;
mod numbers;
mod pictures;
mod vectors;

use crate::diagnostic::{At, Result, fault, suggest};
use crate::files::{checksum, decode};
use crate::program::{DataBlock, Format, Selector};
use crate::tensor::{Array, Elements, parallel};
use crate::term::{Handle, Store, Term};
use columns::{Heading, Wanted};
use files::{File, Instance};
use std::path::Path;

/// The facts of a relation, one after another.
pub struct Relation {
    pub rows: Vec<Term>,
    pub count: usize,
    /// One for each file.
    pub checksums: Vec<u32>,
}

enum Sheet {
    Text(csv::Table),
    Numbers(arrays::NumberArray),
    Pictures(pictures::Pictures),
    Records(json_lines::Records),
    Archive(archive::Archive),
    /// The text of a format whose columns are fixed, their names, and its reader.
    Fixed(String, &'static [&'static str], Extractor),
    /// The text of a file of facts, and its reader.
    Facts(String, fn(&str, &str, &mut Store) -> Result<Vec<Term>>),
}

type Extractor = fn(&str, &str, &[Wanted], &mut Store) -> Result<(usize, Vec<Extracted>)>;

/// What a file gives for one argument.
enum Extracted {
    Terms(Vec<Term>),
    Tensors(Array),
}

fn open(file: &File, block: &DataBlock, sum: &mut u32) -> Result<Sheet> {
    let format = block.format.or_else(|| file.format());
    let bytes = if format == Some(Format::Images) && file.path.exists() { Vec::new() } else { file.read()? };
    *sum = checksum(&bytes);
    match format.unwrap_or_else(|| arrays::format_of(&bytes)) {
        Format::Images => pictures::Pictures::read(&file.path, block.shape.as_deref())
            .inspect(|own| *sum = checksum(&own.bytes))
            .map(Sheet::Pictures),
        Format::JsonLines => json_lines::Records::new(decode(&bytes, &file.name)?, &file.name).map(Sheet::Records),
        Format::Npz => archive::Archive::new(bytes, &file.name).map(Sheet::Archive),
        Format::Csv => csv::Table::new(&bytes, &file.name, block).map(Sheet::Text),
        Format::Idx => arrays::read_idx(bytes, &file.name).map(Sheet::Numbers),
        Format::Npy => arrays::read_npy(&bytes, &file.name).map(Sheet::Numbers),
        Format::Conllu => decode(&bytes, &file.name).map(|text| Sheet::Fixed(text, &conllu::COLUMNS, conllu::extract)),
        Format::Vectors => {
            decode(&bytes, &file.name).map(|text| Sheet::Fixed(text, &vectors::COLUMNS, vectors::extract))
        }
        Format::Prolog => decode(&bytes, &file.name).map(|text| Sheet::Facts(text, facts::prolog_facts)),
        Format::BoostSrl => decode(&bytes, &file.name).map(|text| Sheet::Facts(text, facts::boostsrl)),
    }
}

/// Reads a block's files. Its tensors are added to `arrays`.
pub fn read(
    block: &DataBlock,
    datasets: Option<&Path>,
    store: &mut Store,
    arrays: &mut Vec<Array>,
) -> Result<Relation> {
    let instances = files::find(block, datasets, store).at(block.from_span)?;
    let files: Vec<&File> = instances.iter().flat_map(|instance| &instance.files).collect();
    let mut relation = Relation { rows: Vec::new(), count: 0, checksums: vec![0; files.len()] };
    let mut sheets =
        parallel::map(files.into_iter().zip(&mut relation.checksums), |(file, sum)| open(file, block, sum)).into_iter();
    for instance in &instances {
        let sheets = sheets.by_ref().take(instance.files.len()).collect::<Result<Vec<_>>>();
        sheets.and_then(|sheets| add_rows(block, instance, sheets, store, arrays, &mut relation)).at(block.from_span)?;
    }
    Ok(relation)
}

/// Adds the rows of files that stand side by side.
fn add_rows(
    block: &DataBlock,
    instance: &Instance,
    sheets: Vec<Sheet>,
    store: &mut Store,
    arrays: &mut Vec<Array>,
    relation: &mut Relation,
) -> Result<()> {
    let from_columns: Vec<usize> = (0..block.arguments.len())
        .filter(|&at| instance.values[at].is_none() && !matches!(block.arguments[at].selector, Some(Selector::Row)))
        .collect();
    // A matrix is one column of vectors, unless the block reads it column by column.
    let spreads =
        from_columns.len() > sheets.len() || from_columns.iter().any(|&at| block.arguments[at].selector.is_some());
    let named = |file: &File, names: &[&str]| Heading {
        file: file.name.clone(),
        names: names.iter().map(ToString::to_string).collect(),
        width: names.len(),
    };
    let heading = |(sheet, file): (&Sheet, &File)| match sheet {
        Sheet::Text(table) => Heading { file: file.name.clone(), names: table.names.clone(), width: table.width },
        Sheet::Numbers(array) => Heading { file: file.name.clone(), names: Vec::new(), width: array.columns(spreads) },
        Sheet::Fixed(_, names, _) => named(file, names),
        Sheet::Pictures(_) => named(file, &pictures::COLUMNS),
        Sheet::Records(json_lines::Records { names, .. }) | Sheet::Archive(archive::Archive { names, .. }) => {
            Heading { file: file.name.clone(), names: names.clone(), width: names.len() }
        }
        Sheet::Facts(..) => Heading { file: file.name.clone(), names: Vec::new(), width: 1 },
    };
    let wanted =
        columns::assign(block, &from_columns, &sheets.iter().zip(&instance.files).map(heading).collect::<Vec<_>>())?;
    let (mut columns, mut count, first_array) = (vec![Vec::new(); block.arguments.len()], None, arrays.len());
    for ((sheet, file), wanted) in sheets.into_iter().zip(&instance.files).zip(&wanted) {
        let (rows, extracted) = match sheet {
            Sheet::Text(table) => table.extract(wanted, store)?,
            _ if block.header.is_some() || block.separator.is_some() || block.skip > 0 => {
                return Err(fault("this format has its own layout", "leave out `header`, `separator` and `skip`"));
            }
            Sheet::Numbers(array) => array.extract(wanted, spreads, store)?,
            Sheet::Pictures(_) if block.channels_last => {
                return Err(fault("images have their channels first already", "leave out `channels`"));
            }
            Sheet::Pictures(pictures) => {
                check_names(block, wanted, &pictures::COLUMNS).and_then(|()| pictures.extract(wanted, store))?
            }
            Sheet::Records(records) => {
                check_names(block, wanted, &records.names).and_then(|()| records.extract(wanted, store))?
            }
            Sheet::Archive(archive) => {
                check_names(block, wanted, &archive.names).and_then(|()| archive.extract(wanted, store))?
            }
            Sheet::Fixed(text, ..) if text.trim().is_empty() => {
                return Err(fault(format!("{} is empty", file.name), "write or copy it again"));
            }
            Sheet::Fixed(text, names, read) => {
                check_names(block, if names.len() > 2 { wanted } else { &[] }, names)?;
                read(&text, &file.name, wanted, store)?
            }
            Sheet::Facts(text, read) => {
                let is_shaped = |wanted: &Wanted| block.arguments[wanted.argument].selector.is_some();
                if wanted.iter().any(is_shaped) {
                    let hint = "one argument takes each fact whole, so leave out its selector";
                    return Err(fault("a file of facts has no columns", hint));
                }
                read(&text, &file.name, store).map(|facts| (facts.len(), vec![Extracted::Terms(facts)]))?
            }
        };
        if let Some(expected) = count.replace(rows).filter(|&expected| expected != rows) {
            let message = format!("{} has {rows} rows, but {} has {expected}", file.name, instance.files[0].name);
            return Err(fault(message, "files that are read side by side need the same number of rows"));
        }
        for (Wanted { argument, .. }, extracted) in wanted.iter().zip(extracted) {
            columns[*argument] = match extracted {
                Extracted::Terms(terms) => terms,
                Extracted::Tensors(array) => {
                    arrays.push(numbers::prepare(array, block).at(block.arguments[*argument].span)?);
                    (0..rows as u32)
                        .map(|row| Term::tensor(Handle::Row { array: arrays.len() as u32 - 1, row }))
                        .collect()
                }
            };
        }
    }
    if arrays.len() == first_array && (block.shape.is_some() || block.rescale.is_some() || block.channels_last) {
        return Err(fault(
            "`shape`, `rescale` and `channels` are for tensors, and no argument is one",
            "select one with `columns(A..B)`",
        ));
    }
    let count = count.unwrap_or(0);
    relation.rows.reserve(count * columns.len());
    for row in 0..count {
        let cell = |(column, value): (&Vec<Term>, &Option<Term>)| {
            column.get(row).copied().or(*value).unwrap_or(Term::index(row))
        };
        relation.rows.extend(columns.iter().zip(&instance.values).map(cell));
    }
    relation.count += count;
    Ok(())
}

/// Where a format names its columns, an argument's place says nothing.
fn check_names(block: &DataBlock, wanted: &[Wanted], names: &[impl AsRef<str>]) -> Result<()> {
    for (own, argument) in wanted.iter().map(|own| (own, &block.arguments[own.argument])) {
        if argument.selector.is_none() && !columns::is_same_name(&argument.name, names[own.columns[0]].as_ref()) {
            let hint = suggest(&argument.name.to_lowercase(), names);
            return Err(fault(format!("no column is named `{}`", argument.name), hint).at(argument.span));
        }
    }
    Ok(())
}

fn floats(shape: Vec<usize>, numbers: Vec<f32>) -> Extracted {
    Extracted::Tensors(Array { shape, elements: Elements::Floats(numbers) })
}
