//! Draws learnt concepts as SVG: a panel for each, with the points coloured by their degree.

use super::markup::{INK, escaped};
use crate::{Concept, Plot};
use std::fmt::Write;

const PANEL: f32 = 260.;
const MARGIN: f32 = 34.;
const HEADER: f32 = 64.;
const COLUMNS: usize = 4;
/// From the degree 0 to the degree 1, growing darker all the way.
const COLOURS: [[f64; 3]; 4] = [[232., 232., 226.], [150., 205., 190.], [50., 130., 185.], [20., 35., 100.]];
const RING: &str = "#d9480f";

fn colour(degree: f64) -> String {
    let place = degree.clamp(0., 0.9999) * (COLOURS.len() - 1) as f64;
    let (low, high) = (COLOURS[place as usize], COLOURS[place as usize + 1]);
    let [red, green, blue] = [0, 1, 2].map(|at| (low[at] + place.fract() * (high[at] - low[at])) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The box around all points, and the way from it to a panel.
struct View {
    corners: [Vec<f32>; 2],
}

impl View {
    fn of(points: &[Vec<f32>], dimensions: usize) -> View {
        let end = |at: usize, is_high: bool| {
            let (low, high) = points
                .iter()
                .fold((f32::MAX, f32::MIN), |(low, high), point| (low.min(point[at]), high.max(point[at])));
            let room = if high > low { 0.04 * (high - low) } else { 0.5 * low.abs().max(1.) };
            if is_high { high + room } else { low - room }
        };
        View { corners: [false, true].map(|is_high| (0..dimensions).map(|at| end(at, is_high)).collect()) }
    }

    /// In three dimensions the second axis runs into the page, and the third upwards.
    fn place(&self, point: &[f32]) -> (f32, f32) {
        let share = |at: usize| (point[at] - self.corners[0][at]) / (self.corners[1][at] - self.corners[0][at]);
        let (across, up) = match point.len() {
            2 => (share(0), share(1)),
            _ => (0.7 * share(0) + 0.3 * share(1), 0.7 * share(2) + 0.3 * share(1)),
        };
        (MARGIN + across * (PANEL - 1.5 * MARGIN), PANEL - MARGIN - up * (PANEL - 1.7 * MARGIN))
    }

    /// The edges of a box as a path, cut off at the edges of the view.
    fn edges(&self, corners: &[Vec<f32>; 2]) -> String {
        let (dimensions, mut path) = (corners[0].len(), String::new());
        let corner = |bits: usize| {
            let along = |at: usize| corners[bits >> at & 1][at].max(self.corners[0][at]).min(self.corners[1][at]);
            self.place(&(0..dimensions).map(along).collect::<Vec<_>>())
        };
        for (from, axis) in (0..1 << dimensions).flat_map(|from| (0..dimensions).map(move |axis| (from, axis))) {
            if from >> axis & 1 == 0 {
                let ((x, y), (to_x, to_y)) = (corner(from), corner(from | 1 << axis));
                _ = write!(path, "M{x:.1} {y:.1}L{to_x:.1} {to_y:.1}");
            }
        }
        path
    }

    /// Each axis's number and ends, along the edge that shows it.
    fn labels(&self, coordinates: &[usize], out: &mut String) {
        for (at, number) in coordinates.iter().enumerate() {
            let [low, high] = &self.corners;
            let (is_upright, is_deep) = (at == coordinates.len() - 1, at == 1 && coordinates.len() == 3);
            let mut middle = low.clone();
            middle[0] = if is_deep { high[0] } else { low[0] };
            middle[at] = f32::midpoint(low[at], high[at]);
            let (x, y) = self.place(&middle);
            let (x, y, turn) = if is_upright {
                (x - 6., y, -90)
            } else if is_deep {
                (x + 9., y + 9., -43)
            } else {
                (x, y + 13., 0)
            };
            let digits = (2. - (high[at] - low[at]).log10().floor()).clamp(0., 9.) as usize;
            let text = format!("x{number}: {:.digits$} to {:.digits$}", low[at], high[at]);
            _ = writeln!(
                out,
                r#"<text transform="translate({x:.1} {y:.1}) rotate({turn})" font-size="9" text-anchor="middle">{text}</text>"#
            );
        }
    }
}

fn panel(plot: &Plot, concept: &Concept, view: &View, out: &mut String) {
    _ = writeln!(
        out,
        r#"<text x="{MARGIN}" y="16" font-size="13" font-weight="bold">{}</text>"#,
        escaped(&concept.name)
    );
    _ = writeln!(out, r##"<path d="{}" stroke="#bbb" fill="none"/>"##, view.edges(&view.corners));
    view.labels(&plot.coordinates, out);
    let mut marks: Vec<_> = plot.points.iter().zip(&concept.degrees).collect();
    marks.sort_by(|a, b| a.1.1.cmp(&b.1.1).then(a.1.0.total_cmp(&b.1.0)));
    let radius = if marks.len() > 1000 { 1.6 } else { 3. };
    for (point, &(degree, has_label)) in marks {
        let ((x, y), ring) = (view.place(point), if has_label { r#" class="has""# } else { "" });
        _ = writeln!(out, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{}"{ring}/>"#, colour(degree));
    }
    for corners in &concept.boxes {
        let (x, y) = view.place(&corners[0]);
        let path = match corners[0] == corners[1] {
            true if (0. ..PANEL).contains(&x) && (0. ..PANEL).contains(&y) => {
                format!("M{:.1} {:.1}l12 12m0 -12l-12 12", x - 6., y - 6.)
            }
            true => continue,
            false => view.edges(corners),
        };
        _ = writeln!(out, r#"<path d="{path}" class="outline" stroke="black" stroke-width="1.3" fill="none"/>"#);
    }
}

pub fn svg(plot: &Plot, title: &str) -> String {
    let (view, count) = (View::of(&plot.points, plot.coordinates.len()), plot.concepts.len());
    let (width, height) = (PANEL * count.clamp(2, COLUMNS) as f32, HEADER + PANEL * count.div_ceil(COLUMNS) as f32);
    let (title, ring) = (escaped(title), if plot.points.len() > 1000 { 0.4 } else { 0.9 });
    let mut out = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="sans-serif" fill="{INK}">
<title>{title}</title>
<style>.has {{ stroke: {RING}; stroke-width: {ring} }}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="{MARGIN}" y="24" font-size="16" font-weight="bold">{title}</text>
<g font-size="11"><text x="{MARGIN}" y="46">degree 0</text><text x="192" y="46">1</text>
<circle cx="226" cy="42" r="4" fill="none" stroke="{RING}"/><text x="235" y="46">has the label</text></g>
"#
    );
    for step in 0..20 {
        _ = writeln!(
            out,
            r#"<rect x="{}" y="37" width="5" height="10" fill="{}"/>"#,
            88 + 5 * step,
            colour(f64::from(step) / 19.)
        );
    }
    for (at, concept) in plot.concepts.iter().enumerate() {
        _ = writeln!(
            out,
            r#"<g transform="translate({} {})">"#,
            PANEL * (at % COLUMNS) as f32,
            HEADER + PANEL * (at / COLUMNS) as f32
        );
        panel(plot, concept, &view, &mut out);
        out += "</g>\n";
    }
    out + "</svg>\n"
}
