//! `lgc sweep`: runs a grid of params and seeds, and analyses the results.

pub mod grid;
pub mod task;
mod workers;

use super::arguments::{Device, Scheduler, Sweep};
use super::failure::{Failure, Result, note};
use lgc::report::{Study, StudyRun};
use lgc::{Options, Program, Source};
use std::io::Write;
use std::path::Path;
use task::{Order, PLAN, PROGRAM, Plan, Planned, read, result_path};

/// The blocks that are taken to be on validation data.
const CHOOSERS: [&str; 3] = ["validation", "valid", "dev"];

/// Also gives the block that chooses among the configurations.
fn plan(sweep: &Sweep) -> Result<(Plan, Option<String>)> {
    let version = env!("CARGO_PKG_VERSION").to_string();
    let mut plan = Plan {
        version,
        programs: Vec::new(),
        semantics: sweep.semantics.clone(),
        is_cuda: sweep.device == Device::Cuda,
    };
    let (mut blocks, names) =
        (Vec::new(), || sweep.grid.iter().map(|own| &own.0).chain(sweep.set.iter().map(|own| &own.0)));
    if let Some(name) = names().find(|&name| names().filter(|&other| other == name).count() > 1) {
        return Err(Failure::wrong_call(format!("`{name}` is given twice"), "list all its values in one --grid"));
    }
    for name in &sweep.programs {
        let source = Source::Path(name);
        // Among several programs, a --set is for those that have the param.
        let declared = (sweep.programs.len() > 1).then(|| Program::outline(source, &Options::default())).transpose()?;
        let params = sweep
            .set
            .iter()
            .filter(|own| declared.as_ref().is_none_or(|all| all.params.contains(&own.0)))
            .cloned()
            .collect();
        let mut planned = Planned { name: name.clone(), fingerprint: String::new(), params };
        let outline = Program::outline(source, &plan.options(&planned))?;
        if let Some((param, _)) = sweep.grid.iter().find(|own| !outline.params.contains(&own.0)) {
            let hint = format!("its params are: {}", outline.params.join(", "));
            return Err(Failure::wrong_call(format!("{} has no param `{param}`", name.display()), hint));
        }
        planned.fingerprint = outline.fingerprint;
        blocks.extend(outline.blocks);
        plan.programs.push(planned);
    }
    if let Some((name, _)) =
        sweep.set.iter().find(|own| plan.programs.iter().all(|all| !all.params.contains_key(&own.0)))
    {
        return Err(Failure::wrong_call(format!("none of the programs has a param `{name}`"), "check its spelling"));
    }
    match &sweep.select {
        Some(name) if !blocks.contains(name) => Err(Failure::wrong_call(
            format!("no block is named `{name}`"),
            format!("choose from: {}", blocks.join(", ")),
        )),
        named => Ok((plan, named.clone().or_else(|| blocks.into_iter().find(|own| CHOOSERS.contains(&&**own))))),
    }
}

/// Starts a folder, or makes sure that its results are of this plan.
fn claim(folder: &Path, plan: &Plan) -> Result {
    let (path, hint) = (folder.join(PLAN), "choose another folder");
    super::run::check_writable(folder)?;
    if !path.exists() {
        if ["results.csv", "summary.csv", "report.html", "runs"].iter().any(|own| folder.join(own).exists()) {
            return Err(Failure::wrong_call(
                format!("{} holds results that are not a sweep's", folder.display()),
                hint,
            ));
        }
        task::write(&path, plan)?;
    } else if let Some(what) = plan.differs_from(&read(&path)?) {
        return Err(Failure::wrong_call(format!("{} holds the results of {what}", folder.display()), hint));
    }
    std::fs::create_dir_all(folder.join("runs")).map_err(Failure::at(folder))
}

pub fn sweep(sweep: &Sweep, out: &mut impl Write) -> Result {
    if sweep.on == Scheduler::Local && (!sweep.scheduler_options.is_empty() || sweep.array_limit.is_some()) {
        return Err(Failure::wrong_call("these options are for a scheduler", "add --on slurm or --on sge"));
    }
    let ((plan, chooser), folder) = (plan(sweep)?, std::path::absolute(&sweep.out)?);
    let (working_folder, datasets) =
        (std::env::current_dir()?, Options::default().datasets().map(std::path::absolute).transpose()?);
    let (configurations, mut orders) = (grid::configurations(&sweep.grid, sweep.sample, sweep.seeds)?, Vec::new());
    claim(&folder, &plan)?;
    for (program, name) in sweep.programs.iter().enumerate() {
        let named = (sweep.programs.len() > 1).then(|| (PROGRAM.to_string(), name.display().to_string()));
        for (settings, seed) in
            configurations.iter().flat_map(|own| (0..sweep.seeds.into()).map(move |seed| (own, seed)))
        {
            let run =
                StudyRun { settings: named.iter().chain(settings).cloned().collect(), seed, ..StudyRun::default() };
            orders.push(Order {
                run,
                program,
                working_folder: working_folder.clone(),
                datasets: datasets.clone(),
                threads: sweep.threads.into(),
            });
        }
    }
    let wanted: Vec<StudyRun> = orders.iter().map(|order| order.run.clone()).collect();
    let result =
        |run: &StudyRun| Some(StudyRun { settings: run.settings.clone(), ..read(&result_path(&folder, run)).ok()? });
    orders.retain(|order| result(&order.run).is_none_or(|done| sweep.retry_failed && done.error.is_some()));
    orders.iter().for_each(|order| _ = std::fs::remove_file(result_path(&folder, &order.run)));
    note(&format!("{} of {} runs are left to do", orders.len(), wanted.len()));
    workers::perform_all(&folder, &orders, sweep)?;
    let runs: Vec<StudyRun> = wanted.iter().filter_map(result).collect();
    let is_result = |entry: &std::fs::DirEntry| entry.path().extension().is_some_and(|own| own == "json");
    let others = folder.join("runs").read_dir()?.flatten().filter(is_result).count().saturating_sub(runs.len());
    (others > 0).then(|| {
        note(&format!("The folder keeps other runs too ({others}), which are left out until the grid has them."))
    });
    let study = Study::new(&runs, chooser.as_deref());
    study.files()?.iter().try_for_each(|(name, bytes)| lgc::write_atomically(&folder.join(name), bytes, true))?;
    writeln!(out, "{}", study.describe())?;
    if !study.chooses() {
        let why = chooser.map_or("No block is named `validation`".into(), |own| format!("No metric of `{own}` ranks"));
        note(&format!("{why}, so nothing is chosen; --select names another."));
    }
    let warned: Vec<&String> = runs.iter().filter_map(|run| run.warnings.first()).collect();
    warned.first().iter().for_each(|first| {
        note(&format!(
            "Warning: {} of the runs gave warnings, which report.html lists. The first: {first}",
            warned.len()
        ))
    });
    let failed: Vec<&String> = runs.iter().filter_map(|run| run.error.as_ref()).collect();
    match (wanted.len() - runs.len(), failed.first()) {
        (0, None) => Ok(()),
        (0, Some(first)) => Err(Failure::Other(
            format!("{} of the runs failed, the first with: {first}", failed.len()),
            "results.csv has each error; --retry-failed runs them again".into(),
        )),
        (missing, _) => Err(Failure::Other(
            format!("{missing} of the runs stopped without a result"),
            "run the same command again".into(),
        )),
    }
}
