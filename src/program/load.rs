//! Reads a program's files, statement by statement.

use super::link::Linker;
use super::{Declarations, Foreign, Loaded, Module};
use crate::diagnostic::{Fault, Result, Sources, Span};
use crate::limits::deeper;
use crate::syntax::{Kind, Operators, Parsed, PlainFact, Statement, Statements, parse};
use crate::term::Symbol;
use hashbrown::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Reading stops after this many faults.
const MAX_FAULTS: usize = 20;
/// Libraries that every program has without asking.
const ALWAYS_LOADED: [&str; 5] = ["text", "lists", "apply", "networks", "quantifiers"];

/// The text of one file of a program.
#[derive(Clone)]
pub struct Text {
    pub name: String,
    pub text: Arc<String>,
    pub path: Option<PathBuf>,
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// The same for every path to one file, so that it is read once.
    pub identity: String,
    pub is_library: bool,
}

impl Text {
    pub fn from_memory(name: &str, text: String) -> Text {
        Text {
            name: name.to_string(),
            text: Arc::new(text),
            path: None,
            folder: PathBuf::new(),
            identity: name.to_string(),
            is_library: false,
        }
    }

    pub fn from_file(path: &Path, text: String) -> Text {
        let folder = path.parent().unwrap_or(path).to_path_buf();
        Text {
            folder,
            path: Some(path.to_path_buf()),
            identity: Text::identity_of(path),
            ..Text::from_memory(&path.display().to_string(), text)
        }
    }

    pub(super) fn identity_of(path: &Path) -> String {
        path.canonicalize().as_deref().unwrap_or(path).display().to_string()
    }
}

/// A program's text, with what has been added to it and removed from it since.
#[derive(Clone)]
pub struct Edits {
    pub main: Text,
    pub added: Vec<Text>,
    /// The name of each statement's file, and where in that it starts.
    pub removed: Vec<(String, u32)>,
}

pub(super) struct Loader<'a> {
    removed: &'a [(String, u32)],
    pub sources: &'a mut Sources,
    /// Values for params, from outside the program.
    pub overrides: &'a [(String, String)],
    pub linker: Linker,
    pub operators: Operators,
    pub declarations: Declarations,
    /// Each file that has been read, and the module that it made or added to.
    pub imported: HashMap<String, Module>,
    /// The number of the last module made.
    pub modules: u16,
    /// The modules being read that export all they define.
    pub open_modules: Vec<Module>,
    pub faults: Vec<Fault>,
}

/// Reads a program and all that it imports. The first source added is the program itself.
pub fn load(
    edits: &Edits,
    foreign: &[Foreign],
    overrides: &[(String, String)],
    sources: &mut Sources,
) -> Result<Loaded, Vec<Fault>> {
    let mut loader = Loader {
        removed: &edits.removed,
        sources,
        overrides,
        linker: Linker::new(),
        operators: Operators::standard().clone(),
        declarations: Declarations::default(),
        imported: HashMap::new(),
        modules: Module::SYSTEM.number,
        open_modules: Vec::new(),
        faults: Vec::new(),
    };
    if let Err(fault) = loader.read_all(edits, foreign) {
        loader.faults.push(fault);
    }
    let Loader { linker, operators, declarations, mut faults, .. } = loader;
    match linker.finish() {
        Ok(mut database) if faults.is_empty() => {
            database.foreign = foreign.into();
            Ok(Loaded { database, declarations, operators })
        }
        outcome => {
            faults.extend(outcome.err());
            faults.sort_by_key(|fault| fault.span.map(|span| (span.file, span.start)));
            Err(faults)
        }
    }
}

impl Loader<'_> {
    fn read_all(&mut self, Edits { main, added, .. }: &Edits, foreign: &[Foreign]) -> Result<()> {
        let file = self.sources.add(&main.name, main.text.clone(), false)?;
        self.linker.module = Module::SYSTEM;
        self.import_library("system")?;
        self.linker.export_all(Module::SYSTEM);
        self.linker.module = Module::USER;
        ALWAYS_LOADED.iter().try_for_each(|name| self.import_library(name).map(drop))?;
        self.read_source(file, main.identity.clone(), &main.folder);
        let clauses: String = foreign.iter().enumerate().map(|(number, own)| own.clause(number)).collect();
        let registered = (!foreign.is_empty()).then(|| Text::from_memory("<Rust>", clauses));
        added.iter().cloned().chain(registered).try_for_each(|text| self.read(text).map(drop))?;
        // What is missing after a fault may only be missing because of it.
        if self.faults.is_empty() {
            self.check_references();
            self.check_aggregators();
        }
        Ok(())
    }

    pub fn read(&mut self, text: Text) -> Result<Module> {
        let file = self.sources.add(&text.name, text.text, text.is_library)?;
        Ok(deeper(|| self.read_source(file, text.identity, &text.folder)))
    }

    fn read_source(&mut self, file: u32, identity: String, folder: &Path) -> Module {
        let outer = (self.linker.module, self.linker.is_users);
        let source = self.sources.file(file).clone();
        self.linker.is_users = !source.is_library;
        self.imported.insert(identity.clone(), outer.0);
        self.read_params(&source.text, file);
        let removed: Vec<u32> = self.removed.iter().filter(|own| own.0 == source.name).map(|own| own.1).collect();
        for statement in Statements::new(&source.text, file) {
            if let Ok(Statement::Clause(span) | Statement::Fact(PlainFact { span, .. })) = &statement
                && removed.contains(&span.start)
            {
                continue;
            }
            if let Err(fault) = statement.and_then(|statement| self.statement(statement, folder)) {
                self.faults.push(fault);
            }
            if self.faults.len() >= MAX_FAULTS {
                break;
            }
        }
        let module = self.linker.module;
        if module != outer.0 && self.open_modules.pop_if(|open| *open == module).is_some() {
            self.linker.export_all(module);
        }
        self.imported.insert(identity, module);
        (self.linker.module, self.linker.is_users) = outer;
        module
    }

    pub fn parse(&mut self, span: Span, variables: &[Symbol]) -> Result<Parsed> {
        self.parse_allowing(span, variables, false)
    }

    pub fn parse_allowing(&mut self, span: Span, variables: &[Symbol], epoch: bool) -> Result<Parsed> {
        let mut parsed = parse(self.sources, span, &self.operators, &mut self.linker.store, variables)?;
        if self.sources.text(span).contains('$') {
            self.declarations.put_params(&mut parsed.node, epoch)?;
        }
        Ok(parsed)
    }

    fn statement(&mut self, statement: Statement, folder: &Path) -> Result<()> {
        match statement {
            Statement::Fact(fact) => self.linker.add_fact(fact),
            Statement::Clause(span) => {
                let mut clause = self.parse(span, &[])?;
                match clause.node.parts() {
                    Some((":-", [goal])) => return self.directive(goal, &clause.variables, folder),
                    Some(("?-", [_])) => clause.node.kind = Kind::Name(Symbol::new("query")),
                    _ => {}
                }
                self.linker.add_clause(clause)
            }
            Statement::Definition { kind, name, value } => self.definition(kind, name, value, folder),
            Statement::Block(block) => self.block(block, folder),
        }
    }
}
