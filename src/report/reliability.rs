//! Draws reliability diagrams as SVG: accuracy against confidence, with a panel for the model and for each network.

use super::markup::{INK, escaped};
use crate::Reliability;
use std::fmt::Write;

const SIDE: f64 = 220.;
const PANEL: [f64; 2] = [290., 350.];
const COLUMNS: usize = 4;
/// The height of the strip that shows how many cases each bin has.
const STRIP: f64 = 30.;

fn panel(Reliability { name, bins }: &Reliability, out: &mut String) -> std::fmt::Result {
    let (cases, width) = (bins.iter().map(|bin| bin.cases).sum::<usize>().max(1) as f64, SIDE / bins.len() as f64);
    let error = crate::Bin::expected_gap(bins);
    write!(out, r#"<text x="110" y="-10" font-size="12">{}: ECE {error:.4}</text>"#, escaped(name))?;
    for (at, bin) in bins.iter().enumerate().filter(|own| own.1.cases > 0) {
        let (x, [top, said]) = (at as f64 * width, [bin.accuracy, bin.confidence].map(|own| SIDE * (1. - own)));
        write!(
            out,
            "<g><title>{} cases, confidence {:.3}, accuracy {:.3}</title>",
            bin.cases, bin.confidence, bin.accuracy
        )?;
        let share = (STRIP * bin.cases as f64 / cases).max(1.);
        for (y, height, fill) in [
            (top, SIDE - top, "#3282b9"),
            (top.min(said), (top - said).abs(), "#d9480f88"),
            (SIDE + 36. + STRIP - share, share, "#888"),
        ] {
            write!(
                out,
                r#"<rect x="{x:.1}" y="{y:.1}" width="{:.1}" height="{height:.1}" fill="{fill}"/>"#,
                width - 1.
            )?;
        }
        out.push_str("</g>");
    }
    write!(
        out,
        r#"<path d="M0 0V{SIDE}H{SIDE}V0H0M0 {SIDE}L{SIDE} 0" fill="none" stroke="{INK}" stroke-width="0.7"/>"#
    )?;
    for tick in [0., 0.5, 1.] {
        write!(
            out,
            r#"<text x="{}" y="234">{tick}</text><text x="-12" y="{}">{tick}</text>"#,
            SIDE * tick,
            SIDE * (1. - tick) + 4.
        )?;
    }
    out.push_str(r#"<text x="110" y="249">confidence</text><text x="110" y="300">share of the cases</text>"#);
    writeln!(out, r#"<text transform="translate(-28 110) rotate(-90)">accuracy, and its gap</text>"#)
}

pub fn svg(diagrams: &[Reliability]) -> String {
    let (width, height) =
        (PANEL[0] * diagrams.len().min(COLUMNS) as f64, PANEL[1] * diagrams.len().div_ceil(COLUMNS) as f64);
    let mut out = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="11" text-anchor="middle" fill="{INK}"><rect width="100%" height="100%" fill="white"/>"#
    );
    for (at, diagram) in diagrams.iter().enumerate() {
        let (x, y) = (PANEL[0] * (at % COLUMNS) as f64 + 50., PANEL[1] * (at / COLUMNS) as f64 + 35.);
        _ = write!(out, r#"<g transform="translate({x} {y})">"#).and_then(|()| panel(diagram, &mut out));
        out.push_str("</g>");
    }
    out + "</svg>\n"
}
