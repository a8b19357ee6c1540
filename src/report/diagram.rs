//! Draws trees and graphs of clauses as SVG, from the top down.

use super::markup::{INK, escaped};
use crate::{Diagram, DiagramBox, FiredClause, Outcome, Reason, Report};
use std::fmt::Write;

/// The width of a character and the height of a line, in a monospaced font of 12 pixels.
const LETTER: f32 = 7.3;
const LINE: f32 = 16.;
const PADDING: f32 = 8.;
const GAP: [f32; 2] = [16., 40.];
const TITLE: f32 = 36.;

#[derive(Clone, Copy, Default)]
struct Frame {
    centre: f32,
    top: f32,
    width: f32,
    height: f32,
}

/// Each box stands over the span of those that hang from it. One with several above hangs from the lowest.
fn layout(boxes: &[DiagramBox]) -> Vec<Frame> {
    let frame = |own: &DiagramBox| {
        let longest = own.lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        Frame {
            width: longest as f32 * LETTER + 2. * PADDING,
            height: own.lines.len() as f32 * LINE + PADDING,
            ..Frame::default()
        }
    };
    let mut frames: Vec<Frame> = boxes.iter().map(frame).collect();
    let (mut levels, mut owners) = (vec![0; boxes.len()], vec![0; boxes.len()]);
    for (at, below) in boxes.iter().enumerate().flat_map(|(at, own)| own.below.iter().map(move |below| (at, below.0))) {
        if levels[at] + 1 > levels[below] {
            (levels[below], owners[below]) = (levels[at] + 1, at);
        }
    }
    let hanging = |at: usize| {
        boxes[at].below.iter().map(|below| below.0).filter(|&below| owners[below] == at).collect::<Vec<_>>()
    };
    let mut spans = vec![0f32; boxes.len()];
    for at in (0..boxes.len()).rev() {
        spans[at] = hanging(at).iter().map(|&below| spans[below]).sum::<f32>().max(frames[at].width + GAP[0]);
    }
    let mut tops = vec![0f32; boxes.len() + 1];
    levels.iter().zip(&frames).for_each(|(&own, frame)| tops[own + 1] = tops[own + 1].max(frame.height + GAP[1]));
    (1..tops.len()).for_each(|level| tops[level] += tops[level - 1]);
    for at in 0..boxes.len() {
        let (own, centre) = (hanging(at), if at == 0 { spans[0] / 2. } else { frames[at].centre });
        let mut left = centre - own.iter().map(|&below| spans[below]).sum::<f32>() / 2.;
        frames[at] = Frame { centre, top: tops[levels[at]], ..frames[at] };
        for below in own {
            frames[below].centre = left + spans[below] / 2.;
            left += spans[below];
        }
    }
    frames
}

fn draw(diagram: &Diagram, frames: &[Frame], out: &mut String) {
    for (own, from) in diagram.boxes.iter().zip(frames) {
        for &(below, word) in &own.below {
            let (x1, y1, x2, y2) = (from.centre, from.top + from.height, frames[below].centre, frames[below].top);
            _ = write!(out, r##"<line x1="{x1:.0}" y1="{y1:.0}" x2="{x2:.0}" y2="{y2:.0}" stroke="#888"/>"##);
            _ = writeln!(
                out,
                r#"<text x="{:.0}" y="{:.0}" text-anchor="middle">{word}</text>"#,
                (x1 + 3. * x2) / 4.,
                y2 - 14.
            );
        }
    }
    for (own, &Frame { centre, top, width, height }) in diagram.boxes.iter().zip(frames) {
        let (left, fill) = (centre - width / 2., if own.below.is_empty() { "#e3f1ec" } else { "#f3f3ef" });
        _ = writeln!(
            out,
            r#"<rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="5" fill="{fill}" stroke="{INK}"/>"#
        );
        for (number, line) in (1..).zip(&own.lines) {
            _ = writeln!(
                out,
                r#"<text x="{:.0}" y="{:.0}">{}</text>"#,
                left + PADDING,
                top + number as f32 * LINE,
                escaped(line)
            );
        }
    }
}

/// The diagrams, one under another.
pub fn svg(diagrams: &[Diagram]) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0f32, 0f32);
    for diagram in diagrams {
        let frames = layout(&diagram.boxes);
        _ = writeln!(
            body,
            r#"<text x="8" y="{:.0}" font-weight="bold">{}</text>"#,
            height + 22.,
            escaped(&diagram.title)
        );
        _ = writeln!(body, r#"<g transform="translate(0 {:.0})">"#, height + TITLE);
        draw(diagram, &frames, &mut body);
        body += "</g>\n";
        let title = diagram.title.chars().count() as f32 * LETTER;
        width = frames.iter().map(|frame| frame.centre + frame.width / 2.).fold(width.max(title), f32::max);
        height += TITLE + GAP[0] + frames.iter().map(|frame| frame.top + frame.height).fold(0., f32::max);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{:.0}\" height=\"{height:.0}\" font-family=\"monospace\" \
         font-size=\"12\" fill=\"{INK}\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n",
        width + GAP[0]
    )
}

fn clause_box(fired: &FiredClause) -> DiagramBox {
    let (head, body) = fired.clause.split_once(" :- ").unwrap_or((&fired.clause, ""));
    let mut lines = vec![format!("{head}{}", if body.is_empty() { "" } else { " :-" })];
    lines.extend(body.split_inclusive("), ").map(|literal| format!("  {}", literal.trim_end())));
    lines.extend(fired.bindings.iter().map(|(name, value)| format!("% {name} = {value}")));
    lines.extend(fired.failed.iter().map(|test| format!("% not: {test}")));
    lines.extend(fired.relevance.map(|relevance| format!("% relevance {relevance:.1}")));
    DiagramBox { lines, below: fired.parents.iter().map(|&parent| (parent, "")).collect() }
}

/// A CRM's clauses are one graph. Those of trees stand alone.
fn reason_diagrams(Reason { atom, summary, clauses }: &Reason) -> Vec<Diagram> {
    let (title, boxes) = (format!("{atom}: {summary}"), clauses.iter().map(clause_box));
    if clauses.iter().all(|fired| fired.relevance.is_some()) {
        return vec![Diagram { title, boxes: boxes.collect() }];
    }
    let trees = (1..).zip(boxes).map(|(number, only)| Diagram { title: format!("tree {number}"), boxes: vec![only] });
    std::iter::once(Diagram { title, boxes: Vec::new() }).chain(trees).collect()
}

/// The reasons in an explanation, drawn as SVG. `None` if it has none.
pub fn reasons_svg(report: &Report) -> Option<String> {
    let Some(Outcome::Explanations(all)) = &report.outcome else { return None };
    let diagrams: Vec<Diagram> = all.iter().flat_map(|each| &each.reasons).flat_map(reason_diagrams).collect();
    (!diagrams.is_empty()).then(|| svg(&diagrams))
}
