//! First weights from a safetensors file, as PyTorch or lgc saves them.

use crate::diagnostic::{Result, fault, suggest};
use candle_core::{DType, Device, Tensor};
use safetensors::SafeTensors;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// It is read only once a weight is needed, so a saved model does without it.
pub struct WeightFile {
    path: PathBuf,
    /// Its tensors, and whether lgc wrote them.
    contents: OnceLock<Result<(HashMap<String, Tensor>, bool)>>,
}

/// Where one layer's weights are.
#[derive(Clone)]
pub struct Start {
    pub file: Arc<WeightFile>,
    pub name: String,
    /// The layer's place, from 0, if the name is of a list of layers.
    pub position: Option<usize>,
}

impl WeightFile {
    pub fn new(path: PathBuf) -> WeightFile {
        WeightFile { path, contents: OnceLock::new() }
    }

    fn read(&self) -> Result<(HashMap<String, Tensor>, bool)> {
        let unreadable = |why: String| {
            fault(
                format!("cannot read {}: {why}", self.path.display()),
                "give a safetensors file, from the program's folder",
            )
        };
        let bytes = std::fs::read(&self.path).map_err(|error| unreadable(error.to_string()))?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| unreadable(error.to_string()))?;
        let is_own = header.metadata().as_ref().is_some_and(|all| all.contains_key("lgc"));
        Ok((candle_core::safetensors::load_buffer(&bytes, &Device::Cpu)?, is_own))
    }
}

impl Start {
    /// The numbers of a part such as `weight`, in lgc's layout. A layer that was saved without a bias gets zeros.
    pub(super) fn numbers(&self, part: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (tensors, is_own) = self.file.contents.get_or_init(|| self.file.read()).as_ref().map_err(Clone::clone)?;
        let part = match part {
            "mean" if !is_own => "running_mean",
            "variance" if !is_own => "running_var",
            other => other,
        };
        let position = self.position.map_or(String::new(), |at| (at + usize::from(*is_own)).to_string());
        let key = [&self.name, &position, part].into_iter().filter(|own| !own.is_empty()).collect::<Vec<_>>().join(".");
        let (path, mut names) = (self.file.path.display(), tensors.keys().collect::<Vec<_>>());
        names.sort();
        let tensor = match tensors.get(&key) {
            Some(tensor) if tensor.rank() == 2 && !is_own => tensor.t()?,
            Some(tensor) => tensor.clone(),
            None if part == "bias" => return Ok(vec![0.; shape.iter().product()]),
            None => return Err(fault(format!("{path} has no tensor `{key}`"), suggest(&key, names))),
        };
        if tensor.dims() != shape {
            let message =
                format!("`{key}` in {path} gives the shape {:?}, but the layer needs {shape:?}", tensor.dims());
            return Err(fault(message, "match the layer's sizes, and those of its input, to the file's"));
        }
        Ok(tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?)
    }
}
