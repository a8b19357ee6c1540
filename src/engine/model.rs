//! Saved models. `model.safetensors` holds everything, so that replacing one file replaces the model.

use super::{Error, Options, Program};
use crate::diagnostic::{Result, fault};
use crate::files::{checksum, write_file};
use crate::learn::{Model, Networks, learnable_clauses};
use crate::program::Loaded;
use crate::tensor::Kept;

use candle_core::{Device, Tensor};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Write as _;

use std::path::Path;

/// The files that [`Program::save`] writes.
pub const MODEL_FILES: [&str; 2] = ["model.safetensors", "model.txt"];
const FORMAT_VERSION: u64 = 1;
/// The key of the manifest in the file's metadata.
const MANIFEST_KEY: &str = "lgc";

#[derive(Serialize, Deserialize)]
struct Entry {
    group: String,
    is_trained: bool,
    /// The text of each row's key, for a table.
    keys: Option<Vec<String>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    pub seed: u64,
    /// The params that were set from outside the program.
    pub params: Vec<(String, String)>,
    /// The layers of each network.
    pub networks: BTreeMap<String, String>,
    learnable_clauses: Vec<String>,
    /// Those clauses with their learnt probabilities, for people to read.
    pub learnt: Vec<String>,
    tensors: BTreeMap<String, Entry>,
    /// Each trained learned predicate, by `name/arity`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    learned: BTreeMap<String, Model>,
    /// The CRC-32 of each tensor's bytes.
    #[serde(default)]
    checksums: BTreeMap<String, u32>,
}

#[derive(Default)]
pub struct Saved {
    pub manifest: Manifest,
    pub parameters: Vec<Kept>,
}

impl Saved {
    pub fn of(program: &Program) -> Saved {
        Saved {
            manifest: Manifest { params: program.model_params.clone(), ..Manifest::of(program) },
            parameters: program.base.networks.parameters.kept(),
        }
    }

    pub fn named_by(options: &Options) -> Result<Saved> {
        Ok(options.model.as_deref().map(Saved::read).transpose()?.unwrap_or_default())
    }

    fn read(folder: &Path) -> Result<Saved> {
        let path = folder.join(MODEL_FILES[0]);
        let unreadable = |error| {
            fault(
                format!("cannot read {}: {error}", path.display()),
                "give a folder that `--out` wrote, or its `unfinished` if the run was stopped",
            )
        };
        let damaged = |why: String| {
            fault(format!("{} is damaged, or is not an lgc model: {why}", path.display()), "copy or train it again")
        };
        let bytes = std::fs::read(&path).map_err(unreadable)?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| damaged(error.to_string()))?;
        let text = header
            .metadata()
            .as_ref()
            .and_then(|all| all.get(MANIFEST_KEY))
            .ok_or_else(|| damaged("it has no manifest".into()))?;
        let json: serde_json::Value = serde_json::from_str(text).map_err(|error| damaged(error.to_string()))?;
        if json["format_version"] != FORMAT_VERSION {
            let message = format!(
                "{} has format version {}, and this lgc reads {FORMAT_VERSION}",
                path.display(),
                json["format_version"]
            );
            return Err(fault(message, "upgrade lgc"));
        }
        let manifest: Manifest = serde_json::from_value(json).map_err(|error| damaged(error.to_string()))?;
        let tensors = candle_core::safetensors::load_buffer(&bytes, &Device::Cpu)?;
        let parameter = |(name, entry): (&String, &Entry)| {
            let fits =
                |tensor: &&Tensor| entry.keys.as_ref().is_none_or(|keys| tensor.dims().first() == Some(&keys.len()));
            let tensor = tensors.get(name).filter(fits).ok_or_else(|| damaged(format!("{name} is missing")))?;
            let (shape, numbers) =
                (tensor.dims()[usize::from(entry.keys.is_some())..].to_vec(), tensor.flatten_all()?.to_vec1::<f32>()?);
            if manifest.checksums.get(name).is_some_and(|&sum| sum != checksum(bytemuck::cast_slice(&numbers))) {
                return Err(damaged(format!("the numbers of {name} have changed")));
            }
            let (name, group, keys) = (name.clone(), entry.group.clone(), entry.keys.clone().unwrap_or_default());
            Ok(Kept { name, group, shape, numbers, keys, is_trained: entry.is_trained })
        };
        Ok(Saved { parameters: manifest.tensors.iter().map(parameter).collect::<Result<_>>()?, manifest })
    }
}

impl Manifest {
    pub fn of(program: &Program) -> Manifest {
        let blocks = program.loaded.declarations.learned.iter().enumerate();
        let models = blocks.map(|(number, block)| (block.indicator(), program.base.networks.model(number).clone()));
        Manifest {
            learned: models.filter(|(_, model)| model.is_trained()).collect(),
            format_version: FORMAT_VERSION,
            seed: program.options.seed.unwrap_or(0),
            params: program.options.params.iter().cloned().collect::<BTreeMap<_, _>>().into_iter().collect(),
            networks: program.base.networks.descriptions(),
            learnable_clauses: learnable_clauses(&program.loaded.database),
            learnt: program.learnt.clone(),
            tensors: BTreeMap::new(),
            checksums: BTreeMap::new(),
        }
    }

    pub fn restore_models(&self, program: &Loaded, networks: &Networks) -> Result<()> {
        for (name, model) in &self.learned {
            let blocks = &program.declarations.learned;
            let fits = |&at: &usize| {
                model.fits(&blocks[at])
                    && (blocks[at].classes.is_empty() || networks.model(at).classes == model.classes)
            };
            let Some(number) = blocks.iter().position(|block| block.indicator() == *name).filter(fits) else {
                let message = format!("the model has clauses for {name} that no `learn` block of the program fits");
                return Err(fault(message, "load it with the program that trained it"));
            };
            *networks.model(number) = model.clone();
        }
        Ok(())
    }

    /// Refuses a model whose learnt values the program would silently not use.
    pub fn check_fits(&self, program: &Program) -> Result<()> {
        if self.tensors.is_empty() {
            return Ok(());
        }
        let (groups, clauses) = (program.base.networks.groups(), learnable_clauses(&program.loaded.database));
        let clauses: hashbrown::HashSet<&String> = clauses.iter().collect();
        let is_known = |group: &&String| groups.iter().any(|known| crate::tensor::covers(known, group));
        let unknown_group = self.tensors.values().map(|entry| &entry.group).find(|group| !is_known(group));
        match unknown_group.or(self.learnable_clauses.iter().find(|clause| !clauses.contains(clause))) {
            Some(missing) => Err(fault(
                format!("the model has weights for `{missing}`, which the program lacks"),
                "load it with the program that trained it",
            )),
            None => Ok(()),
        }
    }

    pub fn save(mut self, program: &Program, folder: &Path, overwrites: bool) -> Result<()> {
        let mut tensors = Vec::new();
        for parameter in program.base.networks.parameters.all() {
            // Keys in order of their text, so that the file does not depend on the order they were met in.
            let (values, width) = (parameter.values(), parameter.width());
            let mut rows: Vec<(&str, usize)> =
                values.keys.iter().enumerate().map(|(row, key)| (key.text(), row)).collect();
            rows.sort_unstable();
            let (tensor, keys) = match rows.len() {
                0 if values.numbers.is_empty() => continue,
                0 => (Tensor::from_slice(&values.numbers, &parameter.shape[..], &Device::Cpu)?, None),
                count => {
                    let numbers =
                        rows.iter().flat_map(|&(_, row)| &values.numbers[row * width..][..width]).copied().collect();
                    let tensor = Tensor::from_vec(numbers, [&[count], &parameter.shape[..]].concat(), &Device::Cpu)?;
                    (tensor, Some(rows.iter().map(|(key, _)| key.to_string()).collect()))
                }
            };
            self.tensors.insert(
                parameter.name.clone(),
                Entry { group: parameter.group.clone(), is_trained: values.is_trained, keys },
            );
            let sum = crate::tensor::with_values(&tensor, |numbers| checksum(bytemuck::cast_slice(numbers)))?;
            self.checksums.insert(parameter.name.clone(), sum);
            tensors.push((parameter.name.clone(), tensor));
        }
        let failed =
            |why: String| fault(format!("cannot encode the model: {why}"), "this is a fault in lgc; please report it");
        let metadata =
            [(MANIFEST_KEY.to_string(), serde_json::to_string(&self).map_err(|error| failed(error.to_string()))?)];
        let views = tensors.iter().map(|(name, tensor)| (name, tensor));
        let bytes = safetensors::serialize(views, Some(metadata.into())).map_err(|error| failed(error.to_string()))?;
        write_file(&folder.join(MODEL_FILES[0]), &bytes, overwrites)?;
        write_file(&folder.join(MODEL_FILES[1]), self.readable(program, &tensors).as_bytes(), overwrites)
    }

    fn readable(&self, program: &Program, tensors: &[(String, Tensor)]) -> String {
        let mut text = format!(
            "lgc model, format version {FORMAT_VERSION}\nprogram: {}\nseed: {}\n",
            program.sources.file(0).name,
            self.seed
        );
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                _ = writeln!(text, "\n{title}:\n  {}", lines.join("\n  "));
            }
        };
        section(
            "params",
            program.loaded.declarations.params.iter().map(|param| format!("{} = {}", param.name, param.text)).collect(),
        );
        section("networks", self.networks.iter().map(|(name, layers)| format!("{name} = {layers}")).collect());
        section("tensors", tensors.iter().map(|(name, tensor)| format!("{name} {:?}", tensor.dims())).collect());
        section("learned predicates", self.learned.keys().cloned().collect());
        section("learnt probabilities", program.learnt.clone());
        text
    }
}

/// Writes a file whole or not at all, making its folder if need be. Unless `overwrites`, an existing file is an error.
pub fn write_atomically(path: &Path, bytes: &[u8], overwrites: bool) -> Result<(), Error> {
    write_file(path, bytes, overwrites).map_err(Error::unplaced)
}
