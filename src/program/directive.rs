//! `:-` directives: modules, operators, and declarations about predicates.

use super::bundle::{library, library_names};
use super::load::{Loader, Text};
use super::modes::mode;
use super::settings::{count, word};
use super::{Module, Semantics, Tabling};
use crate::diagnostic::{At, Result, Span, fault, suggest};
use crate::files::read_text;
use crate::syntax::{Kind, Node, Parsed};
use crate::term::Symbol;
use std::path::Path;

fn indicator(node: &Node) -> Result<(Symbol, usize)> {
    let found = match node.parts() {
        Some(("/", [Node { kind: Kind::Name(name), .. }, Node { kind: Kind::Constant(arity), .. }])) => {
            arity.as_index().filter(|&arity| arity < 1 << 16).map(|arity| (*name, arity))
        }
        _ => None,
    };
    found.ok_or_else(|| fault("expected a predicate as name/arity", "write it as `edge/2`").at(node.span))
}

fn indicators(node: &Node) -> impl Iterator<Item = Result<(Symbol, usize)>> {
    node.chain(Symbol::COMMA).into_iter().flat_map(Node::one_or_many).map(indicator)
}

impl Loader<'_> {
    pub(super) fn directive(&mut self, goal: &Node, variables: &[Symbol], folder: &Path) -> Result<()> {
        match goal.parts().unwrap_or(("", &[])) {
            ("use_module" | "consult" | "ensure_loaded", [files]) => self.import_all(files, folder),
            _ if goal.kind == Kind::List => self.import_all(goal, folder),
            ("use_module", [file, wanted]) => self.import_some(file, wanted, folder),
            ("module", [_]) => {
                self.linker.module = self.new_module(goal.span)?;
                self.open_modules.push(self.linker.module);
                Ok(())
            }
            ("module", [_, exports]) => {
                self.linker.module = self.new_module(goal.span)?;
                exports.one_or_many().iter().try_for_each(|export| match export.parts() {
                    Some(("op", _)) => self.directive(export, variables, folder),
                    _ => indicator(export).map(|name| self.linker.exports.push((self.linker.module, name))),
                })
            }
            ("op", [priority, kind, names]) => {
                let priority = count(0)(priority, &mut self.linker.store)?.min(9999) as u32;
                names.one_or_many().iter().try_for_each(|name| {
                    let text = name
                        .as_atom()
                        .ok_or_else(|| fault("an operator is an atom", "write its name").at(name.span))?;
                    self.operators.define(priority, kind.as_atom().unwrap_or_default(), Symbol::new(text)).at(goal.span)
                })
            }
            (kind @ ("dynamic" | "table"), [names]) => indicators(names).try_for_each(|name| {
                let (name, arity) = name?;
                let predicate = self.linker.definition(name, arity, names.span)?;
                if kind == "table" {
                    predicate.tabling = Tabling::Requested;
                }
                Ok(())
            }),
            ("mode", [modes]) => modes
                .one_or_many()
                .iter()
                .try_for_each(|each| mode(each, &mut self.linker.store).map(|mode| self.declarations.modes.push(mode))),
            ("discontiguous", [names]) => indicators(names).try_for_each(|name| name.map(drop)),
            ("unknown", [what]) => {
                self.linker.unknown_fails = word(&[("fail", true), ("error", false)])(what, &mut self.linker.store)?;
                Ok(())
            }
            ("semantics", [which]) => Semantics::read(which, &mut self.linker.store)
                .map(|semantics| self.declarations.semantics = Some(semantics)),
            ("initialization", [goal, ..]) => self.run_at_start(goal, variables),
            _ => self.run_at_start(goal, variables),
        }
    }

    /// The goal becomes a clause, so that its calls are checked like any others.
    fn run_at_start(&mut self, goal: &Node, variables: &[Symbol]) -> Result<()> {
        let head = Node::compound(&format!("directive {}", self.declarations.startup.len() + 1), Vec::new(), goal.span);
        self.declarations.startup.push((head.lower(&mut self.linker.store), goal.span));
        self.linker.exports.extend(head.parts().map(|(name, _)| (self.linker.module, (Symbol::new(name), 0))));
        let node = Node::compound(":-", vec![head, goal.clone()], goal.span);
        self.linker.add_clause(Parsed { node, variables: variables.to_vec() })
    }

    fn new_module(&mut self, span: Span) -> Result<Module> {
        self.modules =
            self.modules.checked_add(1).ok_or_else(|| fault("there are too many modules", "merge some").at(span))?;
        Ok(Module { number: self.modules, is_library: !self.linker.is_users })
    }

    fn import_all(&mut self, files: &Node, folder: &Path) -> Result<()> {
        files.one_or_many().iter().try_for_each(|file| self.import(file, folder).map(drop).at(file.span))
    }

    /// `use_module(File, [p/1, q/2 as r])` and `use_module(File, except([...]))`.
    fn import_some(&mut self, file: &Node, wanted: &Node, folder: &Path) -> Result<()> {
        let known = self.linker.exports.len();
        let module = self.import(file, folder).at(file.span)?;
        let (is_except, items) =
            if let Some(("except", [items])) = wanted.parts() { (true, items) } else { (false, wanted) };
        let mut listed = Vec::new();
        for item in items.one_or_many() {
            let Some(("as", [original, alias])) = item.parts() else {
                listed.push(indicator(item)?);
                continue;
            };
            let (name, arity) = indicator(original)?;
            listed.extend(is_except.then_some((name, arity)));
            let args: Vec<Node> = (0..arity).map(|at| Node::leaf(Kind::Variable(at), item.span)).collect();
            let goal = |kind| Node { kind, args: args.clone(), span: item.span };
            // The alias lives in the module, where the original name is sure to mean the module's predicate.
            let importer = std::mem::replace(&mut self.linker.module, module);
            let added = self.linker.add_plain(&goal(alias.kind), Some(&goal(Kind::Name(name))), arity, |_| Ok(()));
            self.linker.module = importer;
            added?;
            let alias = (Symbol::new(alias.as_atom().unwrap_or_default()), arity);
            self.linker.exports.push((module, alias));
            listed.extend((!is_except).then_some(alias));
        }
        if !module.is_library {
            let fresh = self.linker.exports.split_off(known);
            self.linker
                .exports
                .extend(fresh.into_iter().filter(|(from, name)| *from != module || listed.contains(name) != is_except));
        }
        Ok(())
    }

    fn import(&mut self, file: &Node, folder: &Path) -> Result<Module> {
        if let Some(("library", [name])) = file.parts() {
            return self.import_library(name.as_text().unwrap_or_default().trim_end_matches(".pl"));
        }
        let written = file.as_text().ok_or_else(|| fault("expected a file's name", "put the path in quotes"))?;
        if written.ends_with(".py") {
            return Err(fault(
                "lgc does not run Python modules",
                "write the predicates as clauses, or their results as data",
            ));
        }
        let candidates = ["", ".lgc", ".pl"].map(|extension| folder.join(format!("{written}{extension}")));
        let path = candidates.iter().find(|path| path.is_file()).unwrap_or(&candidates[0]);
        if let Some(&module) = self.imported.get(&Text::identity_of(path)) {
            return Ok(module);
        }
        self.read(Text::from_file(path, read_text(path)?))
    }

    pub(super) fn import_library(&mut self, name: &str) -> Result<Module> {
        let identity = format!("library({name})");
        if let Some(&module) = self.imported.get(&identity) {
            return Ok(module);
        }
        let text = library(name)
            .ok_or_else(|| fault(format!("there is no library `{name}`"), suggest(name, library_names())))?;
        self.read(Text { is_library: true, ..Text::from_memory(&identity, text.to_string()) })
    }
}
