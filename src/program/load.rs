//! Reads a program's files, statement by statement.

use super::link::Linker;
use super::settings::{Setting, Settings, word};
use super::{Action, DataBlock, Declarations, ExampleBlock, Loaded, Location, Loss, Module, NetworkDeclaration};
use super::{actions, bundle, data};
use crate::diagnostic::{Fault, Result, Sources, Span, fault, suggest};
use crate::limits::deeper;
use crate::syntax::{Block, Item, Kind, Operators, Parsed, Statement, Statements, parse};
use crate::term::Symbol;
use hashbrown::HashMap;
use std::path::{Path, PathBuf};

/// Reading stops after this many faults.
const MAX_FAULTS: usize = 20;
/// Libraries that every program has without asking.
const ALWAYS_LOADED: [&str; 4] = ["text", "lists", "apply", "networks"];

/// The text of one file of a program.
pub struct Text {
    pub name: String,
    pub text: String,
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// The same for every path to one file, so that it is read once.
    pub identity: String,
    pub is_library: bool,
}

impl Text {
    pub fn from_memory(name: &str, text: String) -> Text {
        Text { name: name.to_string(), text, folder: PathBuf::new(), identity: name.to_string(), is_library: false }
    }

    pub fn from_file(path: &Path, text: String) -> Text {
        let folder = path.parent().unwrap_or(path).to_path_buf();
        Text { folder, identity: Text::identity_of(path), ..Text::from_memory(&path.display().to_string(), text) }
    }

    pub(super) fn identity_of(path: &Path) -> String {
        path.canonicalize().as_deref().unwrap_or(path).display().to_string()
    }
}

pub(super) struct Loader<'a> {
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
pub fn load(main: Text, overrides: &[(String, String)], sources: &mut Sources) -> Result<Loaded, Vec<Fault>> {
    let mut loader = Loader {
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
    if let Err(fault) = loader.read_all(main) {
        loader.faults.push(fault);
    }
    let Loader { linker, operators, declarations, mut faults, .. } = loader;
    match linker.finish() {
        Ok(database) if faults.is_empty() => Ok(Loaded { database, declarations, operators }),
        outcome => {
            faults.extend(outcome.err());
            faults.sort_by_key(|fault| fault.span.map(|span| (span.file, span.start)));
            Err(faults)
        }
    }
}

impl Loader<'_> {
    fn read_all(&mut self, main: Text) -> Result<()> {
        let file = self.sources.add(&main.name, main.text, false)?;
        self.linker.module = Module::SYSTEM;
        self.import_library("system")?;
        self.linker.export_all(Module::SYSTEM);
        self.linker.module = Module::USER;
        ALWAYS_LOADED.iter().try_for_each(|name| self.import_library(name).map(drop))?;
        self.read_source(file, main.identity, &main.folder);
        // What is missing after a fault may only be missing because of it.
        if self.faults.is_empty() {
            self.check_references();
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
        for statement in Statements::new(&source.text, file) {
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

    fn parse_allowing(&mut self, span: Span, variables: &[Symbol], epoch: bool) -> Result<Parsed> {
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
            Statement::Definition { kind, name, value } => match self.sources.text(kind) {
                "param" => Ok(()),
                "network" => self.network(name, value),
                other => {
                    Err(fault(format!("unknown declaration `{other}`"), suggest(other, ["param", "network"])).at(kind))
                }
            },
            Statement::Block(block) => self.block(block, folder),
        }
    }

    fn network(&mut self, name: Span, value: Span) -> Result<()> {
        let head = self.parse(name, &[])?;
        let (term, layers) = (head.node.lower(&mut self.linker.store), self.parse(value, &head.variables)?.node);
        if self.declarations.networks.iter().any(|other| other.name == term) {
            return Err(fault("this network is declared twice", "give each network its own name").at(name));
        }
        self.declarations.networks.push(NetworkDeclaration { name: term, layers });
        Ok(())
    }

    /// Parses a block's settings, and gives its clauses to `clause`.
    fn settings(&mut self, block: &Block, mut clause: impl FnMut(&mut Self, Span) -> Result<()>) -> Settings<'_> {
        let mut entries = Vec::new();
        for item in &block.items {
            let outcome = match *item {
                Item::Setting { key: key_span, value } => {
                    let key = self.sources.text(key_span).to_string();
                    let parsed = self.parse_allowing(value, &[], key == "optimizer");
                    parsed.map(|parsed| entries.push(Setting { key, key_span, value: parsed.node }))
                }
                Item::Clause(span) => clause(self, span),
                Item::Block(ref inner) => {
                    Err(fault("a block cannot stand here", "is a `}` missing before it?").at(inner.kind))
                }
            };
            self.faults.extend(outcome.err());
        }
        Settings {
            entries,
            store: &mut self.linker.store,
            faults: &mut self.faults,
            span: block.kind,
            known: Vec::new(),
        }
    }

    fn only_settings(&mut self, block: &Block) -> Settings<'_> {
        self.settings(block, |_, span| Err(fault("expected a setting", "write `key = Value.`").at(span)))
    }

    fn head(&mut self, block: &Block) -> Result<Parsed> {
        let kind = self.sources.text(block.kind);
        let missing = || {
            fault(format!("this `{kind}` block needs a name"), format!("write `{kind} name {{ ... }}`")).at(block.kind)
        };
        self.parse(block.head.ok_or_else(missing)?, &[])
    }

    fn block(&mut self, block: Block, folder: &Path) -> Result<()> {
        match self.sources.text(block.kind) {
            "data" => self.data(&block, folder),
            "examples" => self.examples(&block),
            "train" => {
                if let Some(head) = block.head {
                    return Err(fault("`train` takes no name", "write `train { ... }`").at(head));
                }
                let train = actions::train(self.only_settings(&block));
                self.declarations.actions.push(Action::Train(train));
                Ok(())
            }
            "evaluate" => {
                let head = self.head(&block)?.node;
                let name = head.as_atom().map_or_else(|| self.sources.text(head.span).to_string(), String::from);
                if self
                    .declarations
                    .actions
                    .iter()
                    .any(|other| matches!(other, Action::Evaluate(other) if other.name == name))
                {
                    return Err(fault(format!("two blocks evaluate `{name}`"), "give each its own name").at(head.span));
                }
                let evaluate = actions::evaluate(name, self.only_settings(&block));
                self.declarations.actions.push(Action::Evaluate(evaluate));
                Ok(())
            }
            other => {
                let hint = suggest(other, ["data", "examples", "train", "evaluate"]);
                Err(fault(format!("unknown block `{other}`"), hint).at(block.kind))
            }
        }
    }

    fn examples(&mut self, block: &Block) -> Result<()> {
        let head = self.head(block)?;
        let (name, arity, span) =
            (Symbol::new(head.node.parts().map_or("", |parts| parts.0)), head.node.args.len(), head.node.span);
        if self.declarations.examples.iter().any(|other| (other.name, other.arity) == (name, arity)) {
            return Err(fault(
                format!("the examples {name}/{arity} are declared twice"),
                "put all their clauses in one block",
            )
            .at(span));
        }
        let mut examples = ExampleBlock { name, arity, loss: Loss::default(), clauses: Vec::new() };
        self.linker.definition(examples.predicate(), arity + 4, span)?;
        let mut settings = self.settings(block, |loader, span| {
            let clause = loader.parse(span, &head.variables)?;
            examples.add_clause(&mut loader.linker, &head.node, clause)
        });
        let loss = settings.get("loss", word(&Loss::NAMES)).unwrap_or_default();
        settings.finish();
        self.declarations.examples.push(ExampleBlock { loss, ..examples });
        Ok(())
    }

    fn data_block(&mut self, block: &Block, folder: &Path) -> Result<Option<DataBlock>> {
        let head = self.head(block)?;
        Ok(data::data_block(&head, folder, self.only_settings(block)))
    }

    fn data(&mut self, block: &Block, folder: &Path) -> Result<()> {
        let Some(mut data) = self.data_block(block, folder)? else { return Ok(()) };
        for location in data.from.clone() {
            if let Location::Catalogued(name) = location {
                data = data.reading_as(&self.catalogue_entry(name, data.from_span)?)?;
            }
        }
        for location in &mut data.from {
            if let Location::File { path, .. } | Location::Dataset { path, .. } = location {
                self.put_params_in_path(path, data.from_span)?;
            }
        }
        self.linker.definition(data.name, data.arguments.len(), data.span)?;
        self.declarations.data.push(data);
        Ok(())
    }

    fn catalogue_entry(&mut self, name: Symbol, span: Span) -> Result<DataBlock> {
        let file = self.sources.add("the catalogue", bundle::catalogue().to_string(), true)?;
        let mut names = Vec::new();
        for statement in Statements::new(bundle::catalogue(), file) {
            let Statement::Block(block) = statement? else { continue };
            match self.data_block(&block, Path::new(""))? {
                Some(entry) if entry.name == name => return Ok(entry),
                other => names.extend(other.map(|entry| entry.name.text())),
            }
        }
        Err(fault(format!("the catalogue has no data set `{name}`"), suggest(name.text(), names)).at(span))
    }

    /// Checks that the networks and examples which the program names are declared.
    fn check_references(&mut self) {
        let (store, Declarations { networks, examples, actions, .. }) = (&self.linker.store, &self.declarations);
        let signature = |term| store.callable(term).map(|(name, args)| (name, args.len()));
        let mut check = |what: &str, used: Option<(Symbol, usize)>, declared: &[(Symbol, usize)], span: Span| {
            let Some((name, arity)) = used.filter(|used| !declared.contains(used)) else { return };
            let hint = match declared.iter().find(|other| other.0 == name) {
                Some((_, expected)) => format!("`{name}` is declared with {expected} arguments, not {arity}"),
                None if declared.is_empty() && what == "network" => {
                    format!("declare it, as in `network {name} = mlp([32, 10]).`")
                }
                None if declared.is_empty() => format!("declare them, as in `examples {name} {{ ... }}`"),
                None => suggest(name.text(), declared.iter().map(|other| other.0.text())),
            };
            self.faults.push(fault(format!("unknown {what} `{name}`"), hint).at(span));
        };
        let declared: Vec<_> = networks.iter().filter_map(|network| signature(network.name)).collect();
        for used in &self.linker.networks_used {
            check("network", used.parts().map(|(name, args)| (Symbol::new(name), args.len())), &declared, used.span);
        }
        let declared: Vec<_> = examples.iter().map(|block| (block.name, block.arity)).collect();
        for &(goal, _, span) in actions.iter().flat_map(Action::sets).flat_map(|sets| &sets.goals) {
            check("examples", signature(goal), &declared, span);
        }
    }
}
