//! How a program is loaded and run.

use crate::learn::Checkpoints;
use crate::limits::Limits;
use crate::program::{Foreign, Value};
use crate::tensor::{Kernels, Module};
use candle_core::{ModuleT, Var};
use std::path::PathBuf;
use std::sync::Arc;

/// What to ask about a program's queries. The names in brackets are ProbLog's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// The probability of each, given the evidence (`prob`).
    #[default]
    Probability,
    /// The likeliest values of all the choices that the queries and the evidence depend on (`mpe`).
    LikeliestWorld,
    /// The likeliest values of the queries together (`map`).
    LikeliestQueries,
    /// The decisions with the highest expected utility (`dt`).
    Decide,
    /// Which hold in each of this many worlds, drawn given the evidence (`sample`).
    Sample(usize),
    /// The learnable probabilities that best fit the examples in this file (`lfi`).
    Learn(PathBuf),
}

/// How a program is loaded and run. Start from `Options::default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Values for the program's params, as names and text.
    pub params: Vec<(String, String)>,
    /// The seed of every random number. The default is the loaded model's, or else 0.
    pub seed: Option<u64>,
    /// What to ask about the queries.
    pub task: Task,
    /// A semantics as a program writes it, such as `top_k(5)`. It wins over those in the program.
    pub semantics: Option<String>,
    /// Goals, such as `world(test)`, whose facts hold for the queries, as those of an action's `given` do for it.
    pub given: Vec<String>,
    /// The default is one for each core. It never changes a result.
    pub threads: Option<usize>,
    /// A folder written by [`Program::save`](crate::Program::save), to take the weights from.
    pub model: Option<PathBuf>,
    /// Whether `train` blocks run although a model is loaded.
    pub keeps_training: bool,
    /// The folder of named data sets. The default is `$LGC_DATA`, or else `lgc` in the user's cache folder.
    pub datasets: Option<PathBuf>,
    /// Which form of the tensor operations runs.
    pub kernels: Kernels,
    /// What stops a runaway program.
    pub limits: Limits,
    /// Whether each evaluation lists its examples with their predictions.
    pub lists_predictions: bool,
    /// Where a run keeps its progress, and finds that of an earlier one.
    pub checkpoints: Option<Checkpoints>,
    pub(super) facts: Vec<Arc<(String, Vec<Vec<Value>>)>>,
    pub(super) predicates: Vec<Foreign>,
    pub(super) modules: Vec<Arc<Module>>,
}

impl Options {
    /// Gives a param a value, as `--set name=value` does.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl ToString) -> Options {
        self.params.push((name.to_string(), value.to_string()));
        self
    }

    /// Adds a fact for each row, as a `data` block would.
    #[must_use]
    pub fn facts<Row: IntoIterator<Item: Into<Value>>>(
        mut self,
        name: &str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Options {
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
        self.facts.push(Arc::new((name.to_string(), rows)));
        self
    }

    /// Adds a predicate whose first `inputs` arguments must be ground. `solve` gives the other arguments of each solution.
    /// Its results may be kept, so they must depend on the inputs alone.
    #[must_use]
    pub fn predicate(
        mut self,
        name: &str,
        inputs: usize,
        outputs: usize,
        solve: impl Fn(&[Value]) -> Result<Vec<Vec<Value>>, String> + Send + Sync + 'static,
    ) -> Options {
        self.predicates.push(Foreign { name: name.to_string(), inputs, outputs, solve: Arc::new(solve) });
        self
    }

    /// Adds a layer of this name. Its variables, of 32-bit floats, train and are saved with the network that has it, and are
    /// set to that network's weights before each pass.
    #[must_use]
    pub fn module(mut self, name: &str, module: impl ModuleT + Send + 'static, variables: Vec<Var>) -> Options {
        self.modules.push(Arc::new(Module::new(name, Box::new(module), variables)));
        self
    }

    /// The folder of named data sets, if there is one.
    pub fn datasets(&self) -> Option<PathBuf> {
        let from_environment = || std::env::var_os("LGC_DATA").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        self.datasets.clone().or_else(from_environment).or_else(|| Some(dirs::cache_dir()?.join("lgc")))
    }
}
