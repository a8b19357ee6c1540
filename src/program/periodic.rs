//! `calibrate` blocks, and the `calibrate` and `evaluate` blocks that run inside `train`.

use super::actions::{self, Evaluate, Sets, Train};
use super::load::Loader;
use super::settings::{Settings, count, word};
use crate::diagnostic::{Result, Span, fault};
use crate::syntax::{Block, Item, Node};
use crate::term::{Store, Symbol};

#[derive(Clone)]
pub struct Calibrate {
    pub name: String,
    pub span: Span,
    pub on: Sets,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Period {
    Steps(usize),
    Epochs(usize),
    Never,
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    Never,
    After,
    EachStep,
}

fn period(node: &Node, store: &mut Store) -> Result<Period> {
    match node.parts() {
        Some(("steps", [steps])) => count(1)(steps, store).map(Period::Steps),
        Some(("epochs", [epochs])) => count(1)(epochs, store).map(Period::Epochs),
        Some(("none", [])) => Ok(Period::Never),
        _ => Err(fault("this is not a period", "write `steps(100)`, `epochs(1)` or `none`")),
    }
}

pub fn calibrate(name: String, mut settings: Settings) -> Calibrate {
    let calibrate = Calibrate { name, span: settings.span, on: actions::skipping_sets(&mut settings) };
    settings.finish();
    calibrate
}

impl Loader<'_> {
    pub(super) fn train(&mut self, block: &Block, variables: &[Symbol]) -> Train {
        let (inner, own): (Vec<&Item>, Vec<_>) = block.items.iter().partition(|item| matches!(item, Item::Block(_)));
        let (mut train, mut seen) = (actions::train(self.items(block.kind, own, variables)), Vec::new());
        for item in inner {
            let Item::Block(inner) = item else { continue };
            let kind = self.sources.text(inner.kind).to_string();
            if inner.head.is_some() || seen.contains(&kind) || !["calibrate", "evaluate"].contains(&&*kind) {
                let hint = "`train` may hold one `calibrate { ... }` and one `evaluate { ... }`, without names; is a `}` missing?";
                self.faults.push(fault("this block cannot stand here", hint).at(inner.kind));
                continue;
            }
            let mut settings = self.settings_over(inner, variables);
            settings.refuse("given", "it has the facts of its `train` block");
            let (every, given) = (settings.get("every", period), train.on.given.clone());
            if kind == "evaluate" {
                settings.refuse("plot", "ask for it after training");
                let mut block: Evaluate = actions::evaluate(String::new(), settings);
                block.sets_mut().for_each(|sets| sets.given.clone_from(&given));
                train.history = Some((block, every.unwrap_or(Period::Epochs(1)))).filter(|own| own.1 != Period::Never);
            } else {
                let choices = [("none", When::Never), ("after", When::After), ("each_step", When::EachStep)];
                let when =
                    settings.get("when", word(&choices)).unwrap_or(every.map_or(When::After, |_| When::EachStep));
                let mut block = calibrate(String::new(), settings);
                block.on.given = given;
                let every = if when == When::EachStep { every.unwrap_or(Period::Steps(1)) } else { Period::Never };
                train.calibrate = (when != When::Never).then_some((block, every));
            }
            seen.push(kind);
        }
        train
    }
}
