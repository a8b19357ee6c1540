//! Changing a loaded program. It is compiled again and keeps its weights; after a fault it is as it was.

use super::model::Saved;
use super::program::Purpose;
use super::{Error, Options, Program, Value};
use crate::diagnostic::{Result, Sources, fault};
use crate::files::read_text;
use crate::program::{Action, Database, Edits, Mine, Module, Text};
use crate::syntax::{Statement, Statements, parse};
use crate::term::Store;
use std::sync::Arc;

impl Program {
    fn rebuild(&mut self, edits: Edits, options: Options, keeps_data: bool) -> Result<(), Error> {
        let (mut sources, purpose) = (Sources::default(), Purpose::Edit(self, keeps_data));
        let built = Program::build(edits, options, Saved::of(self), &mut sources, purpose);
        *self = built.map_err(|faults| Error::new(faults, &sources))?;
        Ok(())
    }

    /// Adds the rules that another program has mined, for the blocks that are still here.
    pub(super) fn take_over_rules(&self, old: &Program, database: &mut Database) {
        for action in &self.loaded.declarations.actions {
            let (Action::Mine(Mine { name, span, .. }), theirs) = (action, &old.situation.database) else { continue };
            let was_mined = old.loaded.declarations.actions.iter().any(|own| own.name() == action.name());
            let rules = theirs.find(Module::USER, *name, Mine::ARITY).map(|id| theirs.predicate(id));
            if let Some(rules) = rules.filter(|own| was_mined && own.is_ground_facts()) {
                let mut store = Store::over(&database.store);
                let terms = rules.heads().iter().map(|&term| store.import(&theirs.store, term)).collect();
                database.remove(*name, Mine::ARITY);
                database.relation(*name, Mine::ARITY, *span).add_facts(terms, rules.len());
                database.store = Arc::new(store.flattened());
            }
        }
    }

    /// Adds clauses, declarations or blocks, as if they stood at the end of the program.
    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        let mut edits = self.edits.clone();
        edits.added.push(Text::from_memory(&format!("<added {}>", edits.added.len() + 1), text.to_string()));
        self.rebuild(edits, self.options.clone(), true)
    }

    /// Like [`Options::facts`], for a program that is loaded. Its data files are read again.
    pub fn add_facts<Row: IntoIterator<Item: Into<Value>>>(
        &mut self,
        name: &str,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<(), Error> {
        self.rebuild(self.edits.clone(), self.options.clone().facts(name, rows), false)
    }

    /// Removes the last clause that is this one, whatever the names of its variables. No file is changed.
    pub fn remove(&mut self, clause: &str) -> Result<(), Error> {
        let (mut sources, mut store, mut edits) =
            (self.sources.clone(), Store::over(&self.loaded.database.store), self.edits.clone());
        let mut find = || {
            let wanted = Statements::new(clause, sources.add("<clause>", clause.to_string(), false)?).single_term()?;
            let mut term = |span| {
                parse(&sources, span, &self.loaded.operators, &mut store, &[]).map(|own| own.node.lower(&mut store))
            };
            let (term_wanted, mut last) = (term(wanted)?, None);
            for (number, file) in self.sources.own_files() {
                for statement in Statements::new(&file.text, number).flatten() {
                    let (Statement::Clause(span) | Statement::Fact(crate::syntax::PlainFact { span, .. })) = statement
                    else {
                        continue;
                    };
                    let place = (file.name.clone(), span.start);
                    if !edits.removed.contains(&place) && term(span).ok() == Some(term_wanted) {
                        last = Some(place);
                    }
                }
            }
            last.ok_or_else(|| {
                fault("the program has no such clause", "write it whole, with its weight and its body").at(wanted)
            })
        };
        let place = find().map_err(|fault| Error::new([fault], &sources))?;
        edits.removed.push(place);
        self.rebuild(edits, self.options.clone(), true)
    }

    /// Reads the program's files and data again. What was added stays, and what was removed from a file is back.
    pub fn reload(&mut self) -> Result<(), Error> {
        let mut edits = self.edits.clone();
        if let Some(path) = edits.main.path.clone() {
            edits.main = Text::from_file(&path, read_text(&path).map_err(Error::unplaced)?);
        }
        edits.removed.retain(|place| edits.added.iter().any(|own| own.name == place.0));
        self.rebuild(edits, self.options.clone(), false)
    }

    /// Goes on under other options. Their `model` is not read, and the data only if the params change its blocks.
    pub fn set_options(&mut self, options: &Options) -> Result<(), Error> {
        let keeps_data =
            options.datasets == self.options.datasets && options.facts.is_empty() && self.options.facts.is_empty();
        self.rebuild(self.edits.clone(), options.clone(), keeps_data)
    }
}
