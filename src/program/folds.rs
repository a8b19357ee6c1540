//! `cross_validate` blocks, which train and evaluate a fresh model for each solution of a goal.

use super::actions;
use super::load::Loader;
use super::{Action, Evaluate, Sets};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Block, Item, Node};
use crate::term::{Store, Term};

#[derive(Clone)]
pub struct Folds {
    pub name: String,
    pub span: Span,
    /// Its solutions are the runs. It has every variable of the block as an argument, in order.
    pub over: Term,
    /// Runs that agree on this are reported together.
    pub group: Term,
    /// `train` blocks, and last one `evaluate` block.
    pub actions: Vec<Action>,
}

impl Folds {
    /// Its actions, with a run's values for the variables.
    pub fn run(&self, store: &mut Store, values: &[Term]) -> Vec<Action> {
        let mut bind = |term: &mut Term| {
            let count = store.slots(*term).into_iter().max().map_or(0, |last| last + 1);
            let own: Vec<Term> = values.iter().copied().chain((values.len()..count).map(Term::slot)).collect();
            *term = store.substitute(*term, &own);
        };
        let mut actions = self.actions.clone();
        for action in &mut actions {
            for Sets { goals, given, .. } in action.sets_mut() {
                goals
                    .iter_mut()
                    .map(|own| &mut own.0)
                    .chain(given.iter_mut().map(|own| &mut own.0))
                    .for_each(&mut bind);
            }
            let scorings: Vec<&mut Evaluate> = match action {
                Action::Train(train) => {
                    train.optimizers.iter_mut().flat_map(|rule| &mut rule.group).for_each(&mut bind);
                    train.best.iter_mut().chain(train.history.iter_mut().map(|own| &mut own.0)).collect()
                }
                Action::Evaluate(evaluate) => vec![evaluate],
                _ => Vec::new(),
            };
            for Evaluate { ignored, theory, .. } in scorings {
                ignored.iter_mut().chain(theory.iter_mut().map(|own| &mut own.0)).for_each(&mut bind);
            }
        }
        actions
    }
}

impl Loader<'_> {
    pub(super) fn folds(&mut self, block: &Block) -> Result<()> {
        let (head, mut over, mut actions) = (self.head(block)?, None, Vec::new());
        let (name, span) = (head.node.parts().map_or("", |parts| parts.0).to_string(), head.node.span);
        self.check_result_name(&name, span)?;
        let layout = "write `over = Goal.`, then one or more `train { ... }`, and last `evaluate { ... }`";
        let mut variables = head.variables;
        for item in &block.items {
            let is_closed = matches!(actions.last(), Some(Action::Evaluate(_)));
            match *item {
                Item::Setting { key, value }
                    if self.sources.text(key) == "over" && over.is_none() && actions.is_empty() =>
                {
                    let parsed = self.parse(value, &variables)?;
                    (over, variables) = (Some(parsed.node), parsed.variables);
                }
                Item::Block(ref inner)
                    if inner.head.is_none()
                        && !is_closed
                        && ["train", "evaluate"].contains(&self.sources.text(inner.kind)) =>
                {
                    actions.push(if self.sources.text(inner.kind) == "train" {
                        Action::Train(Box::new(self.train(inner, &variables)))
                    } else {
                        Action::Evaluate(actions::evaluate(name.clone(), self.settings_over(inner, &variables)))
                    });
                }
                Item::Setting { key: span, .. } | Item::Clause(span) | Item::Block(Block { kind: span, .. }) => {
                    return Err(fault("this cannot stand here in `cross_validate`", layout).at(span));
                }
            }
        }
        let (Some(over), [Action::Train(_), .., Action::Evaluate(_)]) = (over, &actions[..]) else {
            return Err(fault("this `cross_validate` is not complete", layout).at(span));
        };
        // The goal becomes a clause, so that its calls are checked like any others.
        let goal = Node::general(&format!("runs of {name}"), variables.len(), over.span);
        self.linker.add_plain(&goal, Some(&over), variables.len(), |_| Ok(()))?;
        let (over, group) = (goal.lower(&mut self.linker.store), head.node.lower(&mut self.linker.store));
        self.declarations.actions.push(Action::Folds(Folds { name, span, over, group, actions }));
        Ok(())
    }
}
