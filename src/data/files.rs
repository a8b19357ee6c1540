//! Finds the files that a block's paths stand for, and reads their bytes.

use crate::diagnostic::{Fault, Result, fault};
use crate::program::{DataBlock, Format, Location, Selector, bundled_file};
use crate::term::{Number, Store, Term};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The most that a compressed file may hold.
pub const MAX_BYTES: u64 = 8 << 30;

pub struct File {
    pub name: String,
    pub path: PathBuf,
    bundled: Option<&'static [u8]>,
    dataset: Option<String>,
}

/// One value for each variable of the paths, by argument, and the files that those give.
pub struct Instance {
    pub values: Vec<Option<Term>>,
    pub files: Vec<File>,
}

impl File {
    pub fn format(&self) -> Option<Format> {
        if self.path.is_dir() {
            return Some(Format::Images);
        }
        match self.name.to_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "tsv" => Some(Format::Csv),
            "conllu" => Some(Format::Conllu),
            "png" | "jpg" | "jpeg" => Some(Format::Images),
            "jsonl" | "ndjson" => Some(Format::JsonLines),
            "npz" => Some(Format::Npz),
            "vec" => Some(Format::Vectors),
            "pl" => Some(Format::Prolog),
            "npy" => Some(Format::Npy),
            "idx" => Some(Format::Idx),
            extension => extension.ends_with("ubyte").then_some(Format::Idx),
        }
    }

    fn unreadable(&self, cause: impl std::fmt::Display) -> Fault {
        let hint = match &self.dataset {
            Some(name) => format!("run `lgc data fetch {name}`"),
            None => "a relative path starts from the program's file".to_string(),
        };
        fault(format!("cannot read {}: {cause}", self.name), hint)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = self
            .bundled
            .map_or_else(|| std::fs::read(&self.path), |bytes| Ok(bytes.to_vec()))
            .map_err(|error| self.unreadable(error))?;
        if !bytes.starts_with(&[0x1f, 0x8b]) {
            return Ok(bytes);
        }
        // A gzip file ends with its size, which spares growing the buffer. Deflate never packs above about 1000 to 1.
        let claimed = bytes.last_chunk().map_or(0, |&size| u32::from_le_bytes(size) as usize);
        let mut unpacked = Vec::with_capacity(claimed.min(1032 * bytes.len()) + 1);
        let damaged =
            |error| fault(format!("{} is truncated or damaged: {error}", self.name), "copy or download it again");
        if flate2::bufread::MultiGzDecoder::new(&bytes[..])
            .take(MAX_BYTES)
            .read_to_end(&mut unpacked)
            .map_err(damaged)? as u64
            == MAX_BYTES
        {
            return Err(fault(
                format!("{} unpacks to more than {} GB", self.name, MAX_BYTES >> 30),
                "split it into several files",
            ));
        }
        Ok(unpacked)
    }
}

/// The text for each argument that is a variable of a path.
type Spellings = Vec<Option<String>>;

fn file(location: &Location, datasets: Option<&Path>, fill: impl Fn(&str) -> String) -> Result<File> {
    let (path, bundled, dataset) = match location {
        Location::File { folder, path } => (folder.join(fill(path)), None, None),
        Location::Dataset { name, path } => {
            let unknown = || fault("there is no folder for named data sets", "set LGC_DATA to one");
            (datasets.ok_or_else(unknown)?.join(name).join(fill(path)), None, location.dataset())
        }
        Location::Bundled(name) => {
            let bytes = bundled_file(name)
                .ok_or_else(|| fault(format!("no file `{name}` is bundled"), "give a path instead"))?;
            (name.into(), Some(bytes), None)
        }
        Location::Catalogued(name) => {
            return Err(fault(format!("the data set {name} cannot be combined"), "read it alone"));
        }
    };
    Ok(File { name: path.display().to_string(), path, bundled, dataset })
}

/// The first way to give the unspelt `{Variables}` of `pattern` values that make it `text`.
fn matches(pattern: &str, text: &str, block: &DataBlock, spellings: &Spellings) -> Option<Spellings> {
    let Some((before, variable, after)) = split_at_variable(pattern, block) else {
        return (pattern == text).then(|| spellings.clone());
    };
    let text = text.strip_prefix(before)?;
    (1..=text.len()).filter(|&end| text.is_char_boundary(end)).find_map(|end| {
        let mut spellings = spellings.clone();
        let is_consistent = *spellings[variable].get_or_insert_with(|| text[..end].to_string()) == text[..end];
        matches(after, &text[end..], block, is_consistent.then_some(&spellings)?)
    })
}

fn split_at_variable<'a>(pattern: &'a str, block: &DataBlock) -> Option<(&'a str, usize, &'a str)> {
    let split = |(at, argument): (usize, &crate::program::Argument)| {
        pattern.split_once(&format!("{{{}}}", argument.name)).map(|(before, after)| (before, at, after))
    };
    block.arguments.iter().enumerate().filter_map(split).min_by_key(|split| split.0.len())
}

fn filled(path: &str, block: &DataBlock, spellings: &Spellings) -> String {
    let Some((before, variable, after)) = split_at_variable(path, block) else { return path.to_string() };
    let spelling = spellings[variable].clone().unwrap_or_else(|| format!("{{{}}}", block.arguments[variable].name));
    format!("{before}{spelling}{}", filled(after, block, spellings))
}

/// Spells the open variables of a path in every way that names a file.
fn search(path: &Path, block: &DataBlock, spellings: Spellings) -> Vec<Spellings> {
    let mut found = vec![(PathBuf::new(), spellings)];
    for part in path.iter().map(|part| part.to_string_lossy()) {
        let descend = |(folder, spellings): (PathBuf, Spellings)| -> Vec<(PathBuf, Spellings)> {
            if split_at_variable(&part, block).is_none() {
                return vec![(folder.join(&*part), spellings)];
            }
            let entries = std::fs::read_dir(Path::new(".").join(&folder)).into_iter().flatten().flatten();
            let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
            names.retain(|name| !name.starts_with('.'));
            names.sort();
            names
                .iter()
                .filter_map(|name| Some((folder.join(name), matches(&part, name, block, &spellings)?)))
                .collect()
        };
        found = found.into_iter().flat_map(descend).collect();
    }
    // Folders are of images. They count where the block says so, or where no file matches.
    let wants_folders = if block.format == Some(Format::Images) {
        found.iter().any(|own| own.0.is_dir())
    } else {
        !found.iter().any(|own| own.0.is_file())
    };
    found
        .into_iter()
        .filter(|(path, _)| if wants_folders { path.is_dir() } else { path.is_file() })
        .map(|(_, spellings)| spellings)
        .collect()
}

pub fn find(block: &DataBlock, datasets: Option<&Path>, store: &mut Store) -> Result<Vec<Instance>> {
    let mut all: Vec<Spellings> = vec![vec![None; block.arguments.len()]];
    for (at, argument) in block.arguments.iter().enumerate() {
        if let Some(Selector::OneOf(values)) = &argument.selector {
            let variable = format!("{{{}}}", argument.name);
            if !block.from.iter().any(|from| matches!(from, Location::File { path, .. } | Location::Dataset { path, .. } if path.contains(&variable))) {
                return Err(fault(format!("no path has the variable {variable}"), "`one_of` gives the values of a path's variable").at(argument.span));
            }
            let with = |spellings: &Spellings, spelling: &String| {
                [&spellings[..at], &[Some(spelling.clone())], &spellings[at + 1..]].concat()
            };
            all =
                all.iter().flat_map(|spellings| values.iter().map(|(_, spelling)| with(spellings, spelling))).collect();
        }
    }
    for location in &block.from {
        let mut longer = Vec::new();
        for spellings in all {
            let pattern = file(location, datasets, |path| filled(path, block, &spellings))?;
            let is_open = split_at_variable(&pattern.name, block).is_some();
            let found = if is_open { search(&pattern.path, block, spellings) } else { vec![spellings] };
            if found.is_empty() && !block.is_optional {
                return Err(pattern.unreadable("no file matches"));
            }
            longer.extend(found);
        }
        all = longer;
    }
    let instance = |spellings: &Spellings| {
        let mut value = |at: usize, spelling: &String| match &block.arguments[at].selector {
            Some(Selector::OneOf(values)) => {
                values.iter().find(|value| value.1 == *spelling).map_or(Term::NIL, |value| value.0)
            }
            _ => Number::parse(spelling).map_or_else(|| Term::named(spelling), |number| store.number(&number)),
        };
        let values = spellings
            .iter()
            .enumerate()
            .map(|(at, spelling)| spelling.as_ref().map(|spelling| value(at, spelling)))
            .collect();
        let files = block.from.iter().map(|location| file(location, datasets, |path| filled(path, block, spellings)));
        Ok(Instance { values, files: files.collect::<Result<_>>()? })
    };
    let instances: Vec<Instance> = all.iter().map(instance).collect::<Result<_>>()?;
    let is_absent = |file: &File| file.bundled.is_none() && matches!(file.path.try_exists(), Ok(false));
    Ok(if block.is_optional && instances.iter().flat_map(|own| &own.files).all(is_absent) {
        Vec::new()
    } else {
        instances
    })
}
