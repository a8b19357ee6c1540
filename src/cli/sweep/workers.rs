//! Has runs done: by processes on this machine, or as the job arrays of a scheduler.

use super::task::{Order, result_path, write};
use crate::cli::arguments::{Scheduler, Sweep};
use crate::cli::failure::{Failure, Result, note};
use indicatif::ProgressBar;
use lgc::report::StudyRun;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

/// A worker reads through the list to find its order, so a list is kept short.
const LOCAL_LIST: usize = 500;

/// Each list has a name of its own, since the jobs of an earlier start may still read theirs.
fn list(folder: &Path, orders: &[Order]) -> Result<PathBuf> {
    let lines = orders.iter().map(|order| serde_json::to_string(order).map(|line| line + "\n"));
    let text = lines.collect::<Result<String, _>>().map_err(Failure::at(folder))?;
    let path = folder.join("jobs").join(format!("{}.jsonl", &crate::cli::datasets::sha256(text.as_bytes())[..12]));
    lgc::write_atomically(&path, text.as_bytes(), true)?;
    Ok(path)
}

fn locally(folder: &Path, orders: &[Order], jobs: usize) -> Result {
    let (binary, bar) = (std::env::current_exe()?, ProgressBar::new(orders.len() as u64));
    let lists = orders.chunks(LOCAL_LIST).map(|some| list(folder, some)).collect::<Result<Vec<_>>>()?;
    let queue = Mutex::new(orders.iter().enumerate());
    let work = || {
        while let Some((at, order)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let mut command = Command::new(&binary);
            let output = command
                .arg("sweep-task")
                .arg(&lists[at / LOCAL_LIST])
                .arg((at % LOCAL_LIST + 1).to_string())
                .output()?;
            let (path, said) = (result_path(folder, &order.run), String::from_utf8_lossy(&output.stderr));
            match output.status.code() {
                Some(1 | 2) => {
                    return Err(Failure::Other(
                        "a run could not be started or recorded".into(),
                        said.trim().to_string(),
                    ));
                }
                // A run that was killed says nothing, and is done again next time.
                _ if output.status.success() || said.is_empty() || path.exists() => {}
                _ => write(
                    &path,
                    &StudyRun { error: Some(format!("{}: {}", output.status, said.trim())), ..order.run.clone() },
                )?,
            }
            bar.inc(1);
        }
        Ok(())
    };
    let outcome = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(orders.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().unwrap_or(Ok(())))
    });
    bar.finish_and_clear();
    outcome
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

impl Scheduler {
    /// The most runs in an array whose numbers start at 1, as the scheduler is configured or else by its default.
    fn array_limit(self) -> usize {
        let (command, key) = if self == Scheduler::Slurm {
            (["scontrol", "show", "config"].as_slice(), "MaxArraySize")
        } else {
            (["qconf", "-sconf"].as_slice(), "max_aj_tasks")
        };
        let output = Command::new(command[0]).args(&command[1..]).output().map(|own| own.stdout).unwrap_or_default();
        let value = String::from_utf8_lossy(&output)
            .lines()
            .find_map(|line| line.strip_prefix(key)?.trim_matches([' ', '=', '\t']).parse::<usize>().ok());
        // Slurm bounds the numbers from above, and for Grid Engine 0 is no limit.
        if self == Scheduler::Slurm {
            value.unwrap_or(1001).saturating_sub(1).max(1)
        } else {
            value.filter(|&own| own > 0).unwrap_or(75_000)
        }
    }

    /// Submits one array and waits for it. No value of a param is in the script or on a command line.
    fn submit(self, list: &Path, count: usize, sweep: &Sweep) -> Result {
        let (program, variable) =
            if self == Scheduler::Slurm { ("sbatch", "SLURM_ARRAY_TASK_ID") } else { ("qsub", "SGE_TASK_ID") };
        let (script, jobs) = (list.with_extension("sh"), list.parent().unwrap_or(list));
        let text = format!(
            "#!/bin/sh\nexec {} sweep-task {} \"${variable}\"\n",
            quoted(&std::env::current_exe()?),
            quoted(list)
        );
        lgc::write_atomically(&script, text.as_bytes(), true)?;
        let mut command = Command::new(program);
        match self {
            Scheduler::Slurm => {
                let most = sweep.jobs.map_or(String::new(), |jobs| format!("%{jobs}"));
                command
                    .args(["--wait", "--job-name=lgc", "--output=%A.%a.log"])
                    .arg(format!("--array=1-{count}{most}"));
                command.args((sweep.threads > 1).then(|| format!("--cpus-per-task={}", sweep.threads)))
            }
            _ => {
                if sweep.threads > 1 && !sweep.scheduler_options.iter().any(|own| own == "-pe") {
                    note("Grid Engine gives each run one core, unless `-- -pe NAME N` asks for more.");
                }
                command.args([
                    "-sync",
                    "y",
                    "-N",
                    "lgc",
                    "-cwd",
                    "-S",
                    "/bin/sh",
                    "-j",
                    "y",
                    "-o",
                    "$JOB_ID.$TASK_ID.log",
                    "-t",
                ]);
                command
                    .arg(format!("1-{count}"))
                    .args(sweep.jobs.iter().flat_map(|jobs| ["-tc".to_string(), jobs.to_string()]))
            }
        };
        let missing = |error| {
            Failure::Other(
                format!("cannot run {program}: {error}"),
                "run the sweep on a machine that can submit jobs".into(),
            )
        };
        command
            .args(&sweep.scheduler_options)
            .arg(script.file_name().unwrap_or_default())
            .current_dir(jobs)
            .stdin(Stdio::null());
        note(&format!("submitting {count} runs with {program}; their logs go to {}", jobs.display()));
        let output = command.output().map_err(missing)?;
        // A job that was accepted is named on standard output, and its failures show as missing results.
        if output.stdout.is_empty() && !output.status.success() {
            return Err(Failure::Other(
                format!("{program} refused the jobs"),
                String::from_utf8_lossy(&output.stderr).trim().to_string(),
            ));
        }
        Ok(())
    }
}

pub fn perform_all(folder: &Path, orders: &[Order], sweep: &Sweep) -> Result {
    if sweep.on == Scheduler::Local {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        return locally(folder, orders, sweep.jobs.map_or((cores / usize::from(sweep.threads)).max(1), usize::from));
    }
    let limit = sweep.array_limit.map_or_else(|| sweep.on.array_limit(), |limit| limit as usize);
    orders.chunks(limit).try_for_each(|some| sweep.on.submit(&list(folder, some)?, some.len(), sweep))
}
