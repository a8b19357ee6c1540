//! The commands. They use only the library's public interface.

mod arguments;
mod datasets;
mod failure;
mod progress;
mod repl;
mod run;
mod sweep;
mod tidy;

use arguments::{Arguments, Command, Common, Import, Run};
use clap::{CommandFactory, Parser};
use failure::{Failure, Result, note, show_problems};
use lgc::report::{Severity, reasons_svg, write_check_json, write_error_json, write_json, write_results};
use lgc::{Options, Program, Report, Source};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

pub fn main() -> ExitCode {
    let Some(command) = Arguments::parse().command.or_else(|| Arguments::parse_from(["lgc", "repl"]).command) else {
        return ExitCode::FAILURE;
    };
    let is_json = matches!(&command, Command::Run(Run { common, .. }) | Command::Query { common, .. } | Command::Explain { common, .. } | Command::Check { common, .. } if common.json);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    let failure = match execute(command, &mut out).and_then(|()| Ok(out.flush()?)) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(failure) => failure,
    };
    if let Failure::Program(error) = &failure {
        _ = if is_json { write_error_json(error, &mut out) } else { out.write_all(error.output.as_bytes()) };
    }
    _ = out.flush();
    failure.show();
    ExitCode::from(failure.status())
}

fn execute(command: Command, out: &mut impl Write) -> Result {
    match command {
        Command::Run(arguments) => run::run(&arguments, out),
        Command::Repl { program, common } => repl::repl(program, &common, out),
        Command::Sweep(arguments) => sweep::sweep(&arguments, out),
        Command::SweepTask { list, number } => sweep::task::task(&list, number),
        Command::Fmt { files, check } => tidy::format(&files, check, out),
        Command::Data { command, catalogue } => datasets::data(command, catalogue.as_deref(), out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lgc", &mut script);
            Ok(out.write_all(&script)?)
        }
        Command::Query { program, goal, common } => {
            print(&Program::load(Source::Path(&program), &common.options())?.query(&goal)?, common.json, out)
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
            print(&report, common.json, out)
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

fn import(files: Import, out: &mut impl Write) -> Result {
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
    imported.left_out.iter().for_each(|line| note(&format!("Not honoured: {line}")));
    Ok(out.write_all(imported.program.as_bytes())?)
}

fn print(report: &Report, is_json: bool, out: &mut impl Write) -> Result {
    show_problems(&report.warnings, Severity::Warning);
    Ok(if is_json { write_json(report, out) } else { write_results(report, out) }?)
}

fn check(programs: &[PathBuf], common: &Common, out: &mut impl Write) -> Result {
    let mut warnings = Vec::new();
    let checked = programs.iter().map(|program| Program::check(Source::Path(program), &common.options()));
    let all = checked.filter_map(|own| own.map(|own| warnings.extend(own)).err()).reduce(|mut all, error| {
        all.problems.extend(error.problems);
        all.is_wrong_call &= error.is_wrong_call;
        all
    });
    show_problems(&warnings, Severity::Warning);
    match all {
        Some(error) => Err(error.into()),
        None if common.json => Ok(write_check_json(&warnings, out)?),
        None => Ok(()),
    }
}

fn list(is_json: bool, out: &mut impl Write) -> Result {
    let mut programs = Vec::new();
    for (name, text) in lgc::bundled_programs() {
        // A bundled program starts with a comment that says what it does.
        let summary = text.lines().next().unwrap_or_default().trim_start_matches(['%', ' ']);
        let summary = summary.split(" Needs ").next().unwrap_or_default();
        programs.push((name, summary, Program::outline(Source::Text(text), &Options::default())?.datasets));
    }
    if is_json {
        let one = |(name, summary, sets): &(_, _, _)| serde_json::json!({ "name": name, "summary": summary, "datasets": sets });
        return Ok(writeln!(
            out,
            "{}",
            serde_json::json!({ "programs": programs.iter().map(one).collect::<Vec<_>>() })
        )?);
    }
    let width = programs.iter().map(|own| own.0.len()).max().unwrap_or(0);
    for (name, summary, sets) in programs {
        let (mark, needs) =
            if sets.is_empty() { ('*', String::new()) } else { (' ', format!(" [{}]", sets.join(", "))) };
        writeln!(out, "{mark} {name:width$}  {summary}{needs}")?;
    }
    Ok(writeln!(out, "\n* runs with no download. For the data sets in brackets, see `lgc data list`.")?)
}
