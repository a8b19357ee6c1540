//! `lgc run`, and its folder of results and checkpoints.

use super::arguments::Run;
use super::failure::{Failure, Result, note};
use super::progress::Display;
use lgc::report::{RESULTS_FILE, result_files};
use lgc::{Checkpoints, Event, MODEL_FILES, Options, Program, Report, Source, Task};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering;

/// It is there from the start of a run until all the results are written.
const UNFINISHED: &str = "unfinished";
/// The names of the files that the last run wrote.
const WRITTEN: &str = ".lgc-files";
/// The answers of a program with learned predicates that its report explains.
const EXPLAINED: usize = 3;

pub fn check_writable(folder: &Path) -> Result {
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    let hint = "give --out a folder that you may write to";
    tempfile::tempfile_in(existing)
        .map(drop)
        .map_err(|error| Failure::wrong_call(format!("cannot write to {}: {error}", folder.display()), hint))
}

/// Refuses now, rather than after the training, a folder that cannot or must not be written to.
fn check_folder(folder: &Path, run: &Run) -> Result {
    let (name, is_unfinished) = (folder.display(), folder.join(UNFINISHED).exists());
    if folder.join(super::sweep::task::PLAN).exists() {
        return Err(Failure::wrong_call(format!("{name} holds a sweep"), "choose another folder"));
    }
    if is_unfinished && !run.resume && !run.overwrite {
        return Err(Failure::wrong_call(
            format!("{name} holds an unfinished run"),
            "add --resume to go on with it, or --overwrite to start afresh",
        ));
    }
    let mut own = MODEL_FILES.iter().chain(&[RESULTS_FILE, "report.html", "metrics.csv", "queries.csv"]);
    if !is_unfinished && !run.overwrite && own.any(|file| folder.join(file).exists()) {
        let hint = "choose another folder, or add --overwrite to replace them";
        return Err(Failure::wrong_call(format!("{name} holds the results of an earlier run"), hint));
    }
    check_writable(folder)
}

/// Removes only what a run has put there.
fn clear(unfinished: &Path) -> Result {
    for entry in unfinished.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".checkpoint") || name.starts_with(".tmp") || MODEL_FILES.contains(&&*name) {
            std::fs::remove_file(entry.path()).map_err(Failure::at(&entry.path()))?;
        }
    }
    _ = std::fs::remove_dir(unfinished);
    Ok(())
}

/// The first signal stops the run where its progress can be kept. The second stops it at once.
fn stop_on_signal(checkpoints: Checkpoints, options: &Options) {
    let (cancel, mut is_first) = (options.limits.cancel.clone(), true);
    _ = ctrlc::set_handler(move || {
        if !std::mem::take(&mut is_first) {
            std::process::exit(130);
        }
        note("stopping; a second Ctrl-C stops at once");
        cancel.store(!checkpoints.interrupt(), Ordering::Relaxed);
    });
}

fn save(program: &Program, report: &Report, run: &Run, folder: &Path) -> Result {
    let overwrites = run.overwrite || run.resume;
    program.save(folder, overwrites)?;
    let answers = report.queries.iter().take(if report.learned.is_empty() { 0 } else { EXPLAINED });
    let explained: Vec<Report> = answers.filter_map(|answer| program.explain(&answer.atom, 1).ok()).collect();
    let title = run.program.file_name().unwrap_or_default().to_string_lossy();
    let (files, earlier) =
        (result_files(&title, report, &explained)?, std::fs::read_to_string(folder.join(WRITTEN)).unwrap_or_default());
    files.iter().try_for_each(|(name, bytes)| lgc::write_atomically(&folder.join(name), bytes, overwrites))?;
    let names: Vec<&str> = files.iter().map(|own| &*own.0).collect();
    let stale = earlier
        .lines()
        .filter(|name| overwrites && !names.contains(name))
        .filter_map(|name| Path::new(name).file_name());
    stale.for_each(|name| _ = std::fs::remove_file(folder.join(name)));
    lgc::write_atomically(&folder.join(WRITTEN), names.join("\n").as_bytes(), true)?;
    clear(&folder.join(UNFINISHED))
}

pub fn run(run: &Run, out: &mut impl Write) -> Result {
    let (mut options, unfinished) = (run.common.options(), run.out.as_ref().map(|folder| folder.join(UNFINISHED)));
    run.out.iter().try_for_each(|folder| check_folder(folder, run))?;
    (options.keeps_training, options.lists_predictions) = (run.keep_training, run.out.is_some());
    options.checkpoints = unfinished
        .clone()
        .filter(|_| !matches!(options.task, Task::Learn(_)))
        .map(|folder| Checkpoints::new(folder, run.checkpoint));
    let (mut program, mut display) =
        (Program::load(Source::Path(&run.program), &options)?, Display::new(!run.common.json));
    unfinished.iter().filter(|_| !run.resume).try_for_each(|folder| clear(folder))?;
    options.checkpoints.iter().for_each(|own| stop_on_signal(own.clone(), &options));
    let mut has_trained = false;
    let report = program.run_observed(|event| {
        has_trained |= matches!(event, Event::Step(_));
        display.observe(event);
    });
    drop(display);
    if let Some(folder) = unfinished.as_ref().filter(|_| report.is_err() && has_trained)
        && program.save(folder, true).is_ok()
    {
        note(&format!("the weights so far are saved: load them with --model {}", folder.display()));
    }
    let report = report?;
    let saved = run.out.iter().zip(&unfinished).try_for_each(|(folder, unfinished)| {
        std::fs::create_dir_all(unfinished).map_err(Failure::at(unfinished))?;
        save(&program, &report, run, folder)
    });
    if saved.is_ok() || !run.common.json {
        super::print(&report, run.common.json, out)?;
    }
    // Freeing a large program would only delay the exit.
    std::mem::forget((program, report));
    saved
}
