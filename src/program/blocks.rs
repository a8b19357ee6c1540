//! Reads declarations and blocks into a program's `Declarations`.

use super::advice::advice_operators;
use super::load::Loader;
use super::settings::{Setting, Settings, word};
use super::{
    Action, AdviceBlock, DataBlock, ExampleBlock, Interpretation, LearnBlock, Location, Loss, Mine, NetworkDeclaration,
    Quantifier, TheoryBlock,
};
use super::{actions, bundle, data, mine, periodic};
use crate::diagnostic::{Result, Span, fault, suggest};
use crate::syntax::{Block, Item, Kind, Node, Parsed, Statement, Statements};
use crate::term::{Symbol, Term};
use std::path::Path;

/// The keys whose values may use `$epoch`.
const SCHEDULED: [&str; 4] = ["optimizer", "forall", "exists", "axioms"];

impl Loader<'_> {
    /// `KIND NAME = Value.`
    pub(super) fn definition(&mut self, kind: Span, name: Span, value: Span, folder: &Path) -> Result<()> {
        match self.sources.text(kind) {
            "param" => Ok(()),
            "network" => self.network(name, value, folder),
            "quantifier" => self.quantifier(name, value),
            other => {
                let hint = suggest(other, ["param", "network", "quantifier"]);
                Err(fault(format!("unknown declaration `{other}`"), hint).at(kind))
            }
        }
    }

    fn quantifier(&mut self, name: Span, value: Span) -> Result<()> {
        let (head, span) = (self.parse(name, &[])?, self.linker.is_users.then_some(value));
        let (Kind::Name(symbol), arity) = (head.node.kind, head.node.args.len()) else { return Ok(()) };
        let parsed = self.parse_allowing(value, &head.variables, true)?;
        let is_plain = head.node.args.iter().enumerate().all(|(at, arg)| arg.kind == Kind::Variable(at));
        if !is_plain || parsed.variables.len() > arity {
            let hint = "write it as `quantifier at_least(Share) = ramp(Share - 0.1, Share).`";
            return Err(fault("a quantifier's variables are the arguments of its name", hint).at(name.to(value)));
        }
        let quantifiers = &mut self.declarations.quantifiers;
        if quantifiers.iter().any(|other| (other.name, other.arity) == (symbol, arity) && other.span.is_some()) {
            return Err(fault("this quantifier is declared twice", "give each its own name").at(name));
        }
        quantifiers.push(Quantifier { name: symbol, arity, value: parsed.node.lower(&mut self.linker.store), span });
        Ok(())
    }

    fn network(&mut self, name: Span, value: Span, folder: &Path) -> Result<()> {
        let head = self.parse(name, &[])?;
        let (term, layers) = (head.node.lower(&mut self.linker.store), self.parse(value, &head.variables)?.node);
        if self.declarations.networks.iter().any(|other| other.name == term) {
            return Err(fault("this network is declared twice", "give each network its own name").at(name));
        }
        self.declarations.networks.push(NetworkDeclaration { name: term, layers, folder: folder.to_path_buf() });
        Ok(())
    }

    /// Parses a block's settings, and gives its clauses to `clause`.
    fn settings(
        &mut self,
        block: &Block,
        variables: &[Symbol],
        clause: impl FnMut(&mut Self, Span) -> Result<()>,
    ) -> Settings<'_> {
        self.settings_among(block.kind, &block.items, variables, clause)
    }

    fn settings_among<'i>(
        &mut self,
        span: Span,
        items: impl IntoIterator<Item = &'i Item>,
        variables: &[Symbol],
        mut clause: impl FnMut(&mut Self, Span) -> Result<()>,
    ) -> Settings<'_> {
        let mut entries = Vec::new();
        for item in items {
            let outcome = match *item {
                Item::Setting { key: key_span, value } => {
                    let key = self.sources.text(key_span).to_string();
                    let parsed = self.parse_allowing(value, variables, SCHEDULED.contains(&key.as_str()));
                    parsed.map(|parsed| entries.push(Setting { key, key_span, value: parsed.node }))
                }
                Item::Clause(span) => clause(self, span),
                Item::Block(ref inner) => {
                    Err(fault("a block cannot stand here", "is a `}` missing before it?").at(inner.kind))
                }
            };
            self.faults.extend(outcome.err());
        }
        Settings { entries, store: &mut self.linker.store, faults: &mut self.faults, span, known: Vec::new() }
    }

    fn only_settings(&mut self, block: &Block) -> Settings<'_> {
        self.settings_over(block, &[])
    }

    pub(super) fn settings_over(&mut self, block: &Block, variables: &[Symbol]) -> Settings<'_> {
        self.items(block.kind, &block.items, variables)
    }

    pub(super) fn items<'i>(
        &mut self,
        span: Span,
        items: impl IntoIterator<Item = &'i Item>,
        variables: &[Symbol],
    ) -> Settings<'_> {
        self.settings_among(span, items, variables, |_, span| {
            Err(fault("expected a setting", "write `key = Value.`").at(span))
        })
    }

    pub(super) fn head(&mut self, block: &Block) -> Result<Parsed> {
        let kind = self.sources.text(block.kind);
        let missing = || {
            fault(format!("this `{kind}` block needs a name"), format!("write `{kind} name {{ ... }}`")).at(block.kind)
        };
        self.parse(block.head.ok_or_else(missing)?, &[])
    }

    pub(super) fn block(&mut self, block: Block, folder: &Path) -> Result<()> {
        match self.sources.text(block.kind) {
            "data" => self.data(&block, folder),
            "examples" => self.examples(&block),
            "train" => {
                if let Some(head) = block.head {
                    return Err(fault("`train` takes no name", "write `train { ... }`").at(head));
                }
                let train = self.train(&block, &[]);
                self.declarations.actions.push(Action::Train(Box::new(train)));
                Ok(())
            }
            "evaluate" => {
                let evaluate = actions::evaluate(self.result_name(&block)?, self.only_settings(&block));
                self.declarations.actions.push(Action::Evaluate(evaluate));
                Ok(())
            }
            "calibrate" => {
                let name = match block.head {
                    Some(_) => self.result_name(&block)?,
                    None => self.check_result_name("calibration", block.kind).map(|()| "calibration".to_string())?,
                };
                let calibrate = periodic::calibrate(name, self.only_settings(&block));
                self.declarations.actions.push(Action::Calibrate(calibrate));
                Ok(())
            }
            "export" => {
                let export = actions::export(self.result_name(&block)?, self.only_settings(&block));
                self.declarations.actions.push(Action::Export(export));
                Ok(())
            }
            "theory" => self.theory(&block),
            "mine" => self.mine(&block),
            "learn" => self.learn(&block),
            "advice" => self.advice(&block),
            "cross_validate" => self.folds(&block),
            other => {
                let hint = suggest(
                    other,
                    [
                        "data",
                        "examples",
                        "theory",
                        "advice",
                        "learn",
                        "train",
                        "evaluate",
                        "cross_validate",
                        "mine",
                        "export",
                        "calibrate",
                    ],
                );
                Err(fault(format!("unknown block `{other}`"), hint).at(block.kind))
            }
        }
    }

    /// The name of a block whose results are reported under it.
    fn result_name(&mut self, block: &Block) -> Result<String> {
        let head = self.head(block)?.node;
        let name = head.as_atom().map_or_else(|| self.sources.text(head.span).to_string(), String::from);
        self.check_result_name(&name, head.span).map(|()| name)
    }

    pub(super) fn check_result_name(&self, name: &str, span: Span) -> Result<()> {
        if self.declarations.actions.iter().any(|other| other.name() == Some(name)) {
            return Err(fault(format!("two blocks are named `{name}`"), "give each its own name").at(span));
        }
        Ok(())
    }

    fn learn(&mut self, block: &Block) -> Result<()> {
        let learned = LearnBlock::read(&self.head(block)?.node, self.only_settings(block))?;
        if self.declarations.learned.iter().any(|other| other.indicator() == learned.indicator()) {
            return Err(fault(format!("{} is learned twice", learned.indicator()), "keep one block").at(learned.span));
        }
        learned.add_clause(&mut self.linker).map(|()| self.declarations.learned.push(learned))
    }

    fn advice(&mut self, block: &Block) -> Result<()> {
        let (head, name, arity) = self.set_head(block)?;
        let mut advice = AdviceBlock { name, arity, is_linear: false, pieces: Vec::new() };
        self.linker.definition(advice.predicate(), arity + AdviceBlock::EXTRA, head.node.span)?;
        let usual = self.operators.clone();
        self.operators = advice_operators(usual.clone())?;
        let mut settings = self.settings(block, &[], |loader, span| {
            let clause = loader.parse(span, &head.variables)?;
            advice.add_piece(&mut loader.linker, &head.node, clause)
        });
        advice.is_linear = settings.get("loss", word(&[("bounded", false), ("linear", true)])).unwrap_or(false);
        settings.finish();
        self.operators = usual;
        self.declarations.advice.push(advice);
        Ok(())
    }

    fn mine(&mut self, block: &Block) -> Result<()> {
        let (name, span) = (Symbol::new(&self.result_name(block)?), block.head.unwrap_or(block.kind));
        let mine = mine::mine(name, self.only_settings(block));
        self.declarations.actions.push(Action::Mine(mine));
        // Until the block has run, its relation is a fault rather than empty.
        let head = Node::general(name.text(), Mine::ARITY, span);
        self.linker.add_plain(&head, None, Mine::ARITY, |compiler| {
            compiler.call("$not_mined", &[Term::atom(name)], span);
            Ok(())
        })
    }

    /// The head of a block that an action can name in `on`, with its name and arity.
    fn set_head(&mut self, block: &Block) -> Result<(Parsed, Symbol, usize)> {
        let head = self.head(block)?;
        let (name, arity) = (Symbol::new(head.node.parts().map_or("", |parts| parts.0)), head.node.args.len());
        if self.declarations.sets().any(|other| other == (name, arity)) {
            let hint = "put all its clauses in one block, or give this one another name";
            return Err(fault(format!("{name}/{arity} is declared twice"), hint).at(head.node.span));
        }
        Ok((head, name, arity))
    }

    fn theory(&mut self, block: &Block) -> Result<()> {
        let (head, name, arity) = self.set_head(block)?;
        let (span, interpretation) = (head.node.span, Interpretation::under(None));
        let mut theory = TheoryBlock { name, arity, rules: Vec::new(), interpretation };
        self.linker.definition(theory.predicate(), arity + 3, span)?;
        let settings = self.settings(block, &[], |loader, span| {
            let clause = loader.parse_allowing(span, &head.variables, true)?;
            theory.add_clause(&mut loader.linker, &head.node, clause)
        });
        theory.interpretation = Interpretation::read(settings);
        self.declarations.theories.push(theory);
        Ok(())
    }

    fn examples(&mut self, block: &Block) -> Result<()> {
        let (head, name, arity) = self.set_head(block)?;
        let mut examples = ExampleBlock { name, arity, loss: Loss::default(), clauses: Vec::new() };
        self.linker.definition(examples.predicate(), arity + 4, head.node.span)?;
        let mut settings = self.settings(block, &[], |loader, span| {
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
        self.declarations.data.extend(data.is_wanted.then_some(data));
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
}
