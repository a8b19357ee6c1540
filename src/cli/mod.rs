//! The commands. They use only the library's public interface.

mod arguments;
mod progress;

use arguments::{Arguments, Command, Common, Import};
use clap::Parser;
use lgc::report::{
    RESULTS_FILE, Severity, reasons_svg, render_problem, result_files, write_error_json, write_json, write_results,
};
use lgc::{Problem, Program, Report, Source};
use progress::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

enum Failure {
    Program(lgc::Error),
    /// A message and a hint.
    WrongCall(String, String),
    Output(io::Error),
}

impl From<lgc::Error> for Failure {
    fn from(error: lgc::Error) -> Failure {
        Failure::Program(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let is_json = matches!(&command, Command::Run { common, .. } | Command::Query { common, .. } | Command::Explain { common, .. } | Command::Check { common, .. } if common.json);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    let (status, message) = match execute(command, &mut out).and_then(|()| Ok(out.flush()?)) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) => (1, format!("Error: cannot write the results: {error}\n")),
        Err(Failure::WrongCall(message, hint)) => (2, format!("Error: {message}\n  Help: {hint}\n")),
        Err(Failure::Program(error)) => {
            _ = if is_json { write_error_json(&error, &mut out) } else { out.write_all(error.output.as_bytes()) }
                .and_then(|()| out.flush());
            (1 + u8::from(error.is_wrong_call), rendered(&error.problems, Severity::Error))
        }
    };
    _ = io::stderr().write_all(message.as_bytes());
    ExitCode::from(status)
}

fn rendered(problems: &[Problem], severity: Severity) -> String {
    let is_coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    problems.iter().map(|problem| render_problem(problem, severity, is_coloured)).collect()
}

fn execute(command: Command, out: &mut impl Write) -> Result<(), Failure> {
    match command {
        Command::Run { program, out: folder, overwrite, keep_training, common } => {
            let mut options = common.options();
            options.keeps_training = keep_training;
            folder.iter().try_for_each(|folder| check_folder(folder, overwrite))?;
            let (mut program, mut display) =
                (Program::load(Source::Path(&program), &options)?, Display::new(!common.json));
            let report = program.run_observed(move |event| display.observe(event))?;
            let saved = folder.map_or(Ok(()), |folder| save(&program, &report, &folder, overwrite));
            if saved.is_ok() || !common.json {
                print(&report, &common, out)?;
            }
            // Freeing a large program would only delay the exit.
            std::mem::forget((program, report));
            saved
        }
        Command::Query { program, goal, common } => {
            print(&Program::load(Source::Path(&program), &common.options())?.query(&goal)?, &common, out)
        }
        Command::Explain { program, goal, proofs, svg, common } => {
            if svg
                .as_ref()
                .is_some_and(|path| !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg")))
            {
                return Err(Failure::WrongCall(
                    "--svg names a file that does not end in .svg".into(),
                    "give it that ending".into(),
                ));
            }
            let report = Program::load(Source::Path(&program), &common.options())?.explain(&goal, proofs)?;
            if let Some(path) = svg {
                let nothing =
                    || Failure::WrongCall("no learned predicate is in the proofs".into(), "leave out --svg".into());
                lgc::write_atomically(&path, reasons_svg(&report).ok_or_else(nothing)?.as_bytes(), true)?;
            }
            print(&report, &common, out)
        }
        Command::Check { programs, common } => check(&programs, &common, out),
        Command::Import(files) => import(files, out),
        Command::List { json } => list(json, out),
        Command::Show { name } => match lgc::bundled_program(&name) {
            Some(text) => Ok(out.write_all(text.as_bytes())?),
            None => {
                Err(Failure::WrongCall(format!("there is no bundled program `{name}`"), "`lgc list` names them".into()))
            }
        },
    }
}

fn import(files: Import, out: &mut impl Write) -> Result<(), Failure> {
    let imported = match files {
        Import::Ltn { config, section } => lgc::import::ltn(&config, &section)?,
        Import::Aleph { files } => lgc::import::aleph(&files)?,
        Import::Boostsrl { train, test, target, modes, advice, advice_weight, trees } => {
            let mut options = lgc::import::BoostSrl::default();
            (options.train, options.test, options.targets, options.modes) = (train, test, target, modes);
            (options.advice, options.advice_weight, options.trees) = (advice, advice_weight, trees);
            lgc::import::boostsrl(&options)?
        }
    };
    let notes: String = imported.left_out.iter().map(|line| format!("Not honoured: {line}\n")).collect();
    _ = io::stderr().write_all(notes.as_bytes());
    Ok(out.write_all(imported.program.as_bytes())?)
}

fn print(report: &Report, common: &Common, out: &mut impl Write) -> Result<(), Failure> {
    _ = io::stderr().write_all(rendered(&report.warnings, Severity::Warning).as_bytes());
    Ok(if common.json { write_json(report, out) } else { write_results(report, out) }?)
}

/// Refuses now, rather than after the training, a folder that cannot or must not be written to.
fn check_folder(folder: &Path, overwrites: bool) -> Result<(), Failure> {
    if !overwrites && lgc::MODEL_FILES.iter().chain([&RESULTS_FILE]).any(|file| folder.join(file).exists()) {
        let hint = "choose another folder, or add --overwrite to replace them".to_string();
        return Err(Failure::WrongCall(format!("{} holds the results of an earlier run", folder.display()), hint));
    }
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing).map(drop).map_err(|error| {
        Failure::WrongCall(
            format!("cannot write to {}: {error}", folder.display()),
            "give --out a folder that you may write to".into(),
        )
    })
}

fn save(program: &Program, report: &Report, folder: &Path, overwrites: bool) -> Result<(), Failure> {
    program.save(folder, overwrites)?;
    Ok(result_files(report)?
        .iter()
        .try_for_each(|(name, bytes)| lgc::write_atomically(&folder.join(name), bytes, overwrites))?)
}

fn check(programs: &[PathBuf], common: &Common, out: &mut impl Write) -> Result<(), Failure> {
    let errors = programs.iter().filter_map(|program| Program::check(Source::Path(program), &common.options()).err());
    let all = errors.reduce(|mut all, error| {
        all.problems.extend(error.problems);
        all.is_wrong_call &= error.is_wrong_call;
        all
    });
    match all {
        Some(error) => Err(error.into()),
        None if common.json => Ok(writeln!(out, r#"{{"errors":[]}}"#)?),
        None => Ok(()),
    }
}

fn list(is_json: bool, out: &mut impl Write) -> Result<(), Failure> {
    // A bundled program starts with a comment that says what it does.
    let summary = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches(['%', ' ']);
    let programs: Vec<(&str, &str)> = lgc::bundled_programs().map(|(name, text)| (name, summary(text))).collect();
    if is_json {
        let programs: Vec<_> =
            programs.iter().map(|(name, summary)| serde_json::json!({ "name": name, "summary": summary })).collect();
        return Ok(writeln!(out, "{}", serde_json::json!({ "programs": programs }))?);
    }
    let width = programs.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    Ok(programs.iter().try_for_each(|(name, summary)| writeln!(out, "{name:width$}  {summary}"))?)
}
