//! Reads entries from a terminal, with history, colour and completion, or else from a pipe.

use super::COMMANDS;
use crate::cli::failure::is_coloured;
use lgc::Entry;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor, Helper, Hinter, Validator};
use std::borrow::Cow;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

#[derive(Default, Helper, Hinter, Validator)]
struct Language {
    names: Vec<String>,
    is_coloured: bool,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Completer for Language {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..at].trim_end_matches(is_word).len();
        let commands: Vec<String> = COMMANDS.iter().map(|own| own.0.to_string()).collect();
        let names = if &line[..start] == ":" { &commands } else { &self.names };
        Ok((start, names.iter().filter(|name| name.starts_with(&line[start..at])).cloned().collect()))
    }
}

impl Highlighter for Language {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (mut rest, mut out) = (if self.is_coloured { line } else { return line.into() }, String::new());
        while let Some(first) = rest.chars().next() {
            let word = rest.len() - rest.trim_start_matches(is_word).len();
            let (length, colour) = match first {
                '%' => (rest.find('\n').unwrap_or(rest.len()), 90),
                '\'' | '"' => (rest[1..].find(first).map_or(rest.len(), |end| end + 2), 32),
                _ if first.is_uppercase() || first == '_' => (word, 36),
                _ if first.is_ascii_digit() => (word, 35),
                _ => (word, 39),
            };
            let (own, after) = rest.split_at(length.max(first.len_utf8()));
            out += &if colour == 39 { own.to_string() } else { format!("\x1b[{colour}m{own}\x1b[39m") };
            rest = after;
        }
        out.into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        self.is_coloured && kind != CmdKind::MoveCursor
    }
}

pub struct Input {
    /// Absent on a pipe.
    editor: Option<Editor<Language, FileHistory>>,
    history: Option<PathBuf>,
    waiting: Option<String>,
}

/// Adds a line to an entry, and gives whether that is whole. A command ends an entry that lacks its full stop.
fn add_line(entry: &mut String, line: &str, waiting: &mut Option<String>) -> bool {
    let is_command = super::command(line).is_some();
    if is_command && !entry.is_empty() {
        *waiting = Some(line.to_string());
    } else {
        *entry += line.trim_start_matches('\u{feff}');
    }
    is_command || super::command(entry).is_some() || Entry::of(entry) != Entry::Unfinished
}

impl Input {
    pub fn new() -> Input {
        let config =
            Config::builder().completion_type(CompletionType::List).max_history_size(1000).map(|own| own.build());
        let mut editor =
            config.ok().filter(|_| io::stdin().is_terminal()).and_then(|own| Editor::with_config(own).ok());
        let history = dirs::data_dir().map(|folder| folder.join("lgc").join("history"));
        if let Some(editor) = &mut editor {
            editor.set_helper(Some(Language { is_coloured: is_coloured(&io::stdout()), ..Language::default() }));
            history.iter().for_each(|path| _ = editor.load_history(path));
        }
        Input { editor, history, waiting: None }
    }

    pub fn is_terminal(&self) -> bool {
        self.editor.is_some()
    }

    /// The next command, goal or statements, or `None` at the end. `names` gives what can be completed.
    pub fn next(&mut self, names: impl FnOnce() -> Vec<String>) -> io::Result<Option<String>> {
        let (mut text, mut line) = (String::new(), String::new());
        if self.waiting.is_some() {
            return Ok(self.waiting.take());
        }
        let Some(editor) = &mut self.editor else {
            while io::stdin().read_line(&mut line)? > 0
                && !add_line(&mut text, &std::mem::take(&mut line), &mut self.waiting)
            {}
            return Ok((!text.is_empty()).then_some(text));
        };
        if let Some(language) = editor.helper_mut() {
            language.names = names();
        }
        loop {
            match editor.readline(if text.is_empty() { "?- " } else { "|  " }) {
                Ok(line) if add_line(&mut text, &format!("{line}\n"), &mut self.waiting) => break,
                Ok(_) => {}
                Err(ReadlineError::Interrupted) => text.clear(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(io::Error::other(error)),
            }
        }
        // A history that cannot be kept is no reason to stop.
        _ = editor.add_history_entry(text.trim());
        self.history
            .iter()
            .for_each(|path| _ = (path.parent().map(std::fs::create_dir_all), editor.append_history(path)));
        Ok(Some(text))
    }
}
