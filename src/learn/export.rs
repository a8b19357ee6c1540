//! Runs an `export` block.

use super::labelled::certain_answers;
use super::{Diagram, DiagramBox, Evaluation};
use crate::diagnostic::{At, Result, fault};
use crate::ground::{Grounder, Oracle};
use crate::infer::Runtime;
use crate::limits::deeper;
use crate::program::Export;
use crate::syntax::{Style, Writer, show};
use crate::term::{Store, Symbol, Term};
use std::sync::Arc;

/// The tensors that are computed at a time, and the most boxes that a drawing may have.
const BATCH: usize = 64;
const MOST_BOXES: usize = 20_000;

/// What an `export` block gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Exported {
    /// Tensors of one size.
    Vectors {
        /// The key of each.
        keys: Vec<String>,
        /// Their numbers, one tensor after another.
        numbers: Vec<f32>,
    },
    /// Terms, drawn as trees.
    Trees(Vec<Diagram>),
}

/// A compound is a box over its arguments, and `node(Label, Children)` is its label over its children.
fn draw(store: &Store, term: Term, boxes: &mut Vec<DiagramBox>) {
    let (label, below) = match store.callable(term) {
        Some((name, &[label, children]))
            if name.text() == "node"
                && let Some(children) = store.as_list(children) =>
        {
            (label, children)
        }
        Some((name, args)) if name != Symbol::CONS => (Term::atom(name), args.to_vec()),
        _ => (term, Vec::new()),
    };
    let at = boxes.len();
    boxes.push(DiagramBox {
        lines: vec![label.as_text().map_or_else(|| show(store, label), String::from)],
        below: Vec::new(),
    });
    for child in below {
        if boxes.len() <= MOST_BOXES {
            let next = boxes.len();
            boxes[at].below.push((next, ""));
            deeper(|| draw(store, child, boxes));
        }
    }
}

pub fn export(runtime: &Runtime, block: &Export) -> Result<Evaluation> {
    let (mut grounder, (goal, span)) = (Grounder::new(runtime.world()), block.on);
    let (pairs, store) = (certain_answers(&mut grounder, goal, 2).at(span)?, &grounder.store);
    let writer = Writer { style: Style::Plain, ..Writer::quoted(store, runtime.operators) };
    let (keys, values): (Vec<String>, Vec<Term>) =
        pairs.as_chunks().0.iter().map(|&[key, value]| (writer.text(key), value)).unzip();
    let (cases, mut room) = (keys.len(), MOST_BOXES);
    let exported = if values.iter().all(|value| value.as_tensor().is_some()) {
        let rows =
            values.chunks(BATCH).map(|some| runtime.values(store, some)).collect::<Result<Vec<_>>>().at(span)?.concat();
        if rows.iter().any(|row| row.len() != rows[0].len()) {
            return Err(fault("these tensors differ in size", "export each size in a block of its own").at(span));
        }
        Exported::Vectors { keys, numbers: rows.concat() }
    } else {
        let diagram = |(title, term)| {
            let mut boxes = Vec::new();
            draw(store, term, &mut boxes);
            room = room
                .checked_sub(boxes.len())
                .ok_or_else(|| fault(format!("these trees have more than {MOST_BOXES} nodes"), "draw fewer"))?;
            Ok(Diagram { title, boxes })
        };
        Exported::Trees(keys.into_iter().zip(values).map(diagram).collect::<Result<_>>().at(span)?)
    };
    Ok(Evaluation { name: block.name.clone(), cases, exported: Some(Arc::new(exported)), ..Evaluation::default() })
}
