//! One run of a sweep, in a process of its own. All that it needs comes from files in the sweep's folder.

use crate::cli::datasets::sha256;
use crate::cli::failure::{Failure, Result};
use lgc::report::StudyRun;
use lgc::{Options, Program, Source};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const PLAN: &str = "sweep.json";
/// The setting that names a run's program, where a sweep has several.
pub const PROGRAM: &str = "program";

/// What all the runs of a folder share.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub version: String,
    pub programs: Vec<Planned>,
    pub semantics: Option<String>,
    pub is_cuda: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Planned {
    pub name: PathBuf,
    pub fingerprint: String,
    pub params: BTreeMap<String, String>,
}

/// One run, and where it was asked for.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub run: StudyRun,
    pub program: usize,
    pub working_folder: PathBuf,
    pub datasets: Option<PathBuf>,
    pub threads: usize,
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&std::fs::read(path).map_err(Failure::at(path))?).map_err(Failure::at(path))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result {
    Ok(lgc::write_atomically(path, &serde_json::to_vec(value).map_err(Failure::at(path))?, true)?)
}

/// It does not depend on the order of the axes, or on the other runs.
pub fn result_path(folder: &Path, run: &StudyRun) -> PathBuf {
    let settings: BTreeMap<_, _> = run.settings.iter().cloned().collect();
    folder.join("runs").join(format!(
        "{}-{}.json",
        &sha256(serde_json::json!(settings).to_string().as_bytes())[..20],
        run.seed
    ))
}

impl Plan {
    pub fn differs_from(&self, other: &Plan) -> Option<&'static str> {
        let [own, others] =
            [self, other].map(|plan| plan.programs.iter().map(|own| (&own.name, &own.fingerprint)).collect::<Vec<_>>());
        let has_other_options =
            (&self.programs, &self.semantics, self.is_cuda) != (&other.programs, &other.semantics, other.is_cuda);
        let causes = [
            (self.version != other.version, "another version of lgc"),
            (own != others, "another program, or of this one before its text changed"),
            (has_other_options, "another --set, --semantics or --device"),
        ];
        causes.into_iter().find(|cause| cause.0).map(|cause| cause.1)
    }

    pub fn options(&self, program: &Planned) -> Options {
        let mut options = program.params.iter().fold(Options::default(), |all, (name, value)| all.set(name, value));
        options.semantics.clone_from(&self.semantics);
        options.kernels = if self.is_cuda { lgc::Kernels::Cuda } else { options.kernels };
        options
    }
}

/// Params may choose the files, so the first run that reads some leaves their checksum for the others.
fn claim_data(folder: &Path, program: &Program) -> Result {
    for (origin, checksum) in program.data_checksums() {
        let path = folder.join("runs").join(format!("{}.data", &sha256(origin.as_bytes())[..20]));
        if !path.exists()
            && let Err(error) = lgc::write_atomically(&path, checksum.to_string().as_bytes(), false)
            && !path.exists()
        {
            return Err(error.into());
        }
        if read::<u32>(&path)? != checksum {
            return Err(Failure::wrong_call(
                "the data have changed since the sweep began",
                "change them back, or choose another folder",
            ));
        }
    }
    Ok(())
}

/// A lock keeps two workers from doing one run, as when a sweep is started again while its jobs still run.
pub fn perform(folder: &Path, Order { mut run, program, working_folder, datasets, threads }: Order) -> Result {
    let (plan, path): (Plan, _) = (read(&folder.join(PLAN))?, result_path(folder, &run));
    let lock_path = path.with_extension("lock");
    let lock = std::fs::File::create(&lock_path).map_err(Failure::at(&lock_path))?;
    // Some shared file systems have no locks. A run may then be done twice, to the same result.
    _ = lock.lock();
    if !path.exists() {
        std::env::set_current_dir(&working_folder).map_err(Failure::at(&working_folder))?;
        let planned = plan.programs.get(program).ok_or_else(|| Failure::at(folder)("its plan has changed"))?;
        let (source, mut options) = (Source::Path(&planned.name), plan.options(planned));
        if Program::outline(source, &options)?.fingerprint != planned.fingerprint
            || plan.version != env!("CARGO_PKG_VERSION")
        {
            return Err(Failure::wrong_call(
                "the program has changed since the sweep began",
                "change it back, or choose another folder",
            ));
        }
        options.params.extend(run.settings.iter().skip(usize::from(plan.programs.len() > 1)).cloned());
        (options.seed, options.threads, options.datasets) = (Some(run.seed), Some(threads), datasets);
        let loaded = Program::load(source, &options);
        loaded.iter().try_for_each(|program| claim_data(folder, program))?;
        match loaded.and_then(|mut program| program.run()) {
            Ok(report) => run.record(&report),
            Err(error) => run.error = Some(error.to_string()),
        }
        write(&path, &run)?;
    }
    _ = std::fs::remove_file(lock_path);
    Ok(())
}

/// `list` has an order on each line, and lies in the sweep's folder `jobs`.
pub fn task(list: &Path, number: usize) -> Result {
    use std::io::BufRead;
    let (folder, lines) = (
        list.ancestors().nth(2).unwrap_or(list),
        std::fs::File::open(list).map(std::io::BufReader::new).map_err(Failure::at(list))?,
    );
    let line = lines.lines().nth(number.wrapping_sub(1)).ok_or_else(|| Failure::at(list)("it has no such run"))??;
    perform(folder, serde_json::from_str(&line).map_err(Failure::at(list))?)
}
