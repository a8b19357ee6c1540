//! `param` declarations, their values from outside, and `$name`.

use super::Declarations;
use super::load::Loader;
use super::settings::condition;
use crate::diagnostic::{Result, Span, fault, suggest};
use crate::syntax::{Kind, Node, Statement, Statements, Style, Writer, parse};
use crate::term::{Store, Term};

pub struct Param {
    pub name: String,
    /// The value as it would be written.
    pub text: String,
    value: Node,
}

impl Loader<'_> {
    /// Params may be used before they are declared, so they are read ahead of a file's other statements.
    pub(super) fn read_params(&mut self, text: &str, file: u32) {
        if !text.contains("param") {
            return;
        }
        for statement in Statements::new(text, file).flatten() {
            if let Statement::Definition { kind, name, value } = statement
                && &text[kind.range()] == "param"
                && let Err(fault) = self.declare_param(&text[name.range()], name, value)
            {
                self.faults.push(fault);
            }
        }
    }

    fn declare_param(&mut self, name: &str, span: Span, value: Span) -> Result<()> {
        if name == "epoch" || self.declarations.param(name, span).is_ok() {
            return Err(fault(format!("`${name}` is already defined"), "give this param another name").at(span));
        }
        // It counts as declared even if its value is wrong, so that its uses are not reported too.
        let (parsed, number) = (self.parse(value, &[]), self.declarations.params.len());
        self.declarations.params.push(Param {
            name: name.to_string(),
            text: String::new(),
            value: Node::leaf(Kind::Constant(Term::index(1)), span),
        });
        let parsed = parsed?;
        if !parsed.variables.is_empty() || name.contains('(') {
            return Err(
                fault("a param has no variables or arguments", "write `param name = Value.`").at(span.to(value))
            );
        }
        let node = match self.overrides.iter().rfind(|(other, _)| other == name) {
            Some((_, text)) => self.value_from_outside(name, text, &parsed.node)?,
            None => chosen(&parsed.node, &mut self.linker.store)?.clone(),
        };
        let term = node.lower(&mut self.linker.store);
        let param = &mut self.declarations.params[number];
        (param.text, param.value) = (Writer::quoted(&self.linker.store, &self.operators).text(term), node);
        Ok(())
    }

    /// A term, except that a param whose default is a string takes the text as it is, so that a path needs no quotes.
    fn value_from_outside(&mut self, name: &str, text: &str, default: &Node) -> Result<Node> {
        let is_string = matches!(default.kind, Kind::Constant(term) if term.as_text().is_some());
        if is_string && !text.starts_with('"') {
            return Ok(Node::leaf(Kind::Constant(Term::string(text)), default.span));
        }
        let file = self.sources.add(&format!("--set {name}"), text.to_string(), false)?;
        let span = Statements::new(text, file).single_term()?;
        let mut parsed = parse(self.sources, span, &self.operators, &mut self.linker.store, &[])?;
        if let Kind::Variable(_) = parsed.node.kind {
            return Ok(Node::compound(text.trim(), Vec::new(), span));
        }
        if !parsed.variables.is_empty() {
            return Err(fault(
                "a param's value has no variables",
                "put names that start with a capital in single quotes",
            )
            .at(span));
        }
        self.declarations.put_params(&mut parsed.node, false).map(|()| parsed.node)
    }

    /// Puts its value for each `{$name}` in a path.
    pub(super) fn put_params_in_path(&mut self, path: &mut String, span: Span) -> Result<()> {
        let mut from = 0;
        while let Some(start) = path[from..].find("{$").map(|at| from + at) {
            let Some(end) = path[start..].find('}').map(|at| start + at) else { break };
            let value = self.declarations.param(&path[start + 2..end], span)?.clone().lower(&mut self.linker.store);
            let text =
                Writer { style: Style::Plain, ..Writer::quoted(&self.linker.store, &self.operators) }.text(value);
            path.replace_range(start..=end, &text);
            from = start + text.len();
        }
        Ok(())
    }
}

/// `(Test -> Then ; Else)` is one of its branches, so that a param's default can depend on earlier ones.
fn chosen<'a>(mut value: &'a Node, store: &mut Store) -> Result<&'a Node> {
    while let Some((";", [branch, otherwise])) = value.parts()
        && let Some(("->", [test, then])) = branch.parts()
    {
        value = if condition(test, store)? { then } else { otherwise };
    }
    Ok(value)
}

impl Declarations {
    /// Puts its value for each `$name`.
    pub fn put_params(&self, node: &mut Node, allows_epoch: bool) -> Result<()> {
        let mut result = Ok(());
        node.transform(|node| {
            let (Kind::Param(name), span) = (node.kind, node.span) else { return };
            match self.param(name.text(), span) {
                Ok(value) => {
                    *node = value.clone();
                    node.transform(|part| part.span = span);
                }
                Err(_) if allows_epoch && name.text() == "epoch" => {}
                Err(fault) => result = Err(fault),
            }
        });
        result
    }

    fn param(&self, name: &str, span: Span) -> Result<&Node> {
        self.params.iter().find(|param| param.name == name).map(|param| &param.value).ok_or_else(|| {
            let hint = match name {
                "epoch" => "`$epoch` has a value only in an optimiser's settings and in aggregators".to_string(),
                _ if self.params.is_empty() => format!("declare it with `param {name} = Value.`"),
                _ => suggest(name, self.params.iter().map(|param| &param.name)),
            };
            fault(format!("unknown param `${name}`"), hint).at(span)
        })
    }
}
