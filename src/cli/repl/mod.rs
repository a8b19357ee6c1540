//! The prompt.

mod editor;

use super::arguments::Common;
use super::failure::{Failure, Result, note};
use super::print;
use super::progress::Display;
use editor::Input;
use lgc::{Entry, Options, Program, Source};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Instant;

/// Each command's name, what follows it, and what it does.
const COMMANDS: [(&str, &str, &str); 15] = [
    ("add", "CLAUSE", "add a fact or any other statement"),
    ("remove", "CLAUSE", "remove a clause; no file is changed"),
    ("observe", "GOAL", "add evidence, such as `wet` or `\\+ rain`"),
    ("forget", "GOAL", "remove that evidence"),
    ("explain", "GOAL", "show its likeliest proofs, or a formula's worst instances"),
    ("ground", "GOAL", "show the ground program that it depends on"),
    ("time", "GOAL", "answer it, and say how long that took"),
    ("semantics", "NAME", "switch to exact, viterbi, top_k(K), top_values(K), sample(N) or fuzzy(Logic)"),
    ("set", "NAME=VALUE", "give a param a value"),
    ("train", "", "run the program's actions and queries; the weights stay"),
    ("save", "FOLDER", "save the model"),
    ("load", "PROGRAM", "start afresh from a file or a bundled program"),
    ("reload", "", "read the files again, keeping the weights and what was added"),
    ("help", "", "show this"),
    ("quit", "", "leave, as Ctrl-D does"),
];

/// The name of the command that an entry is, and the rest without its full stop.
fn command(entry: &str) -> Option<(&str, &str)> {
    let line =
        entry.trim().strip_prefix(':').filter(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '?'))?;
    let line = line.strip_suffix('.').filter(|rest| !rest.ends_with(['.', '/'])).unwrap_or(line);
    Some(line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim())))
}

struct Session<W> {
    program: Program,
    options: Options,
    is_json: bool,
    out: W,
    /// The folders that it has saved to, and may save to again.
    saved: Vec<String>,
}

impl<W: Write> Session<W> {
    fn ask(&mut self, goal: &str) -> Result {
        print(&self.program.query(goal.trim().trim_start_matches("?-"))?, self.is_json, &mut self.out)
    }

    fn change(&mut self, change: impl FnOnce(&mut Options)) -> Result {
        let mut options = self.options.clone();
        change(&mut options);
        self.program.set_options(&options)?;
        self.options = options;
        Ok(())
    }

    /// Evidence that cannot hold would spoil every later goal, so it is not kept.
    fn observe(&mut self, goal: &str) -> Result {
        let clause = format!("evidence(({goal})).");
        self.program.add(&clause)?;
        self.program.query("true").map(drop).or_else(|error| self.program.remove(&clause).and(Err(error)))?;
        Ok(())
    }

    /// Likewise, a clause that the evidence needs is put back.
    fn remove(&mut self, clause: &str) -> Result {
        self.program.remove(clause)?;
        if self.program.query("true").is_err() {
            self.program.add(&format!("{clause} ."))?;
            return Err(Failure::wrong_call("the evidence needs this clause", "`:forget` that first"));
        }
        Ok(())
    }

    fn help(&mut self) -> Result {
        writeln!(
            self.out,
            "End a goal with a full stop to ask it. A rule, a weighted fact, a declaration or a block is added."
        )?;
        for (name, argument, effect) in COMMANDS {
            writeln!(self.out, "  {:20}{effect}", format!(":{name} {argument}"))?;
        }
        Ok(())
    }

    fn obey(&mut self, name: &str, rest: &str) -> Result {
        let Some((_, argument, _)) = COMMANDS.iter().find(|own| own.0 == name || name == "?" && own.0 == "help") else {
            return Err(Failure::wrong_call(format!("there is no command :{name}"), ":help lists them"));
        };
        let wrong = || {
            Failure::wrong_call(
                format!("that is not how :{name} is used"),
                format!("write `:{}`", format!("{name} {argument}").trim()),
            )
        };
        match name {
            _ if argument.is_empty() != rest.is_empty() => return Err(wrong()),
            "add" => self.program.add(&if Entry::of(rest) == Entry::Unfinished {
                format!("{rest} .")
            } else {
                rest.to_string()
            })?,
            "remove" => self.remove(rest)?,
            "observe" => self.observe(rest)?,
            "forget" => self.program.remove(&format!("evidence(({rest}))"))?,
            "explain" => print(&self.program.explain(rest, 3)?, self.is_json, &mut self.out)?,
            "ground" => self.out.write_all(self.program.ground(rest)?.as_bytes())?,
            "time" => {
                let (start, report) = (Instant::now(), self.program.query(rest)?);
                let milliseconds = start.elapsed().as_secs_f64() * 1e3;
                print(&report, self.is_json, &mut self.out)?;
                writeln!(self.out, "% {milliseconds:.3} ms")?;
            }
            "semantics" => self.change(|options| options.semantics = Some(rest.to_string()))?,
            "set" => {
                let (name, value) = rest.split_once('=').ok_or_else(wrong)?;
                self.change(|options| options.params.push((name.trim().to_string(), value.trim().to_string())))?;
            }
            "train" => {
                let mut display = Display::new(!self.is_json);
                print(&self.program.run_observed(move |event| display.observe(event))?, self.is_json, &mut self.out)?;
            }
            "save" => {
                self.program.save(Path::new(rest), self.saved.iter().any(|own| own == rest))?;
                self.saved.push(rest.to_string());
            }
            "load" => {
                let mut options = self.options.clone();
                (options.params, options.model, options.given) = Default::default();
                (self.program, self.options) = (Program::load(Source::Path(Path::new(rest)), &options)?, options);
            }
            "reload" => self.program.reload()?,
            _ => self.help()?,
        }
        Ok(())
    }

    fn enter(&mut self, entry: &str) -> Result {
        match (command(entry), Entry::of(entry)) {
            (Some((name, rest)), _) => self.obey(name, rest),
            (_, Entry::Empty) => Ok(()),
            (_, Entry::Goal | Entry::Unfinished) => self.ask(entry),
            (_, Entry::Statements) => Ok(self.program.add(entry)?),
        }
    }
}

/// On a pipe, the status is that of a failure if any entry failed.
pub fn repl(path: Option<PathBuf>, common: &Common, out: impl Write) -> Result {
    let (mut options, mut input, mut failures) = (common.options(), Input::new(), 0);
    options.keeps_training = true;
    let program = Program::load(path.as_deref().map_or(Source::Text(""), Source::Path), &options)?;
    let cancel = options.limits.cancel.clone();
    if input.is_terminal() {
        note(concat!("lgc ", env!("CARGO_PKG_VERSION"), ". End a goal with a full stop. :help lists the commands."));
        let cancel = cancel.clone();
        // A second signal ends a session that does not stop.
        _ = ctrlc::set_handler(move || {
            if cancel.swap(true, Ordering::Relaxed) {
                std::process::exit(130)
            }
        });
    }
    let mut session = Session { program, options, is_json: common.json, out, saved: Vec::new() };
    while let Some(entry) = input.next(|| session.program.predicates())? {
        if matches!(command(&entry), Some(("quit" | "q" | "exit", _))) || entry.trim() == "halt." {
            break;
        }
        let outcome = session.enter(&entry);
        cancel.store(false, Ordering::Relaxed);
        session.out.flush()?;
        if let Err(failure) = outcome {
            failure.show();
            failures += usize::from(!input.is_terminal());
            let is_unknown = matches!(&failure, Failure::Program(error) if error.problems[0].message.starts_with("unknown predicate"));
            (is_unknown && command(&entry).is_none() && !entry.contains(char::is_uppercase))
                .then(|| note("To add a plain fact, write `:add FACT`."));
        }
    }
    if failures == 0 {
        Ok(())
    } else {
        Err(Failure::Other(format!("{failures} of the entries failed"), "see above".into()))
    }
}
