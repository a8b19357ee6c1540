//! Small line charts and histograms, as SVG.

use super::markup::{INK, escaped};
use std::fmt::Write;

const SIZE: [f64; 2] = [300., 160.];
const BARS: usize = 20;
/// A longer line keeps only every so many of its points.
const MOST_POINTS: usize = 600;

fn ends(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let [low, high] = values.fold([f64::MAX, f64::MIN], |[low, high], own| [low.min(own), high.max(own)]);
    if low < high { [low, high] } else { [high.max(-1e300) - 0.5, high.max(-1e300) + 0.5] }
}

fn tick(value: f64) -> String {
    if value == value.round() && value.abs() < 1e7 {
        value.to_string()
    } else if (1e-3..1e4).contains(&value.abs()) {
        format!("{value:.4}")
    } else {
        format!("{value:.2e}")
    }
}

fn framed(title: &str, across: &str, [xs, ys]: [[f64; 2]; 2], body: &str) -> String {
    let ([width, height], [left, right], [bottom, top]) = (SIZE, xs.map(tick), ys.map(tick));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="390" height="225" font-family="sans-serif" font-size="11" fill="{INK}"><g transform="translate(66 28)"><text y="-12" font-size="12">{}</text>{body}<path d="M0 0V{height}H{width}" fill="none" stroke="{INK}" stroke-width="0.7"/><g text-anchor="end"><text x="-5" y="8">{top}</text><text x="-5" y="{height}">{bottom}</text><text x="{width}" y="175">{right}</text></g><text y="175">{left}</text><text x="150" y="186" text-anchor="middle">{}</text></g></svg>"#,
        escaped(title),
        escaped(across)
    )
}

pub fn line(title: &str, across: &str, points: impl Iterator<Item = [f64; 2]>) -> String {
    let points: Vec<[f64; 2]> = points.filter(|point| point[1].is_finite()).collect();
    let (ranges, mut body) = ([0, 1].map(|at| ends(points.iter().map(|point| point[at]))), String::new());
    let place = |point: &[f64; 2]| {
        let [x, y] = [0, 1].map(|at| SIZE[at] * (point[at] - ranges[at][0]) / (ranges[at][1] - ranges[at][0]));
        format!("{x:.1},{:.1} ", SIZE[1] - y)
    };
    let Some(last) = points.last() else { return body };
    let path: String = points.iter().step_by(points.len().div_ceil(MOST_POINTS)).chain([last]).map(place).collect();
    _ = write!(
        body,
        r##"<polyline points="{path}" fill="none" stroke="#3282b9" stroke-width="2.5" stroke-linecap="round"/>"##
    );
    framed(title, across, ranges, &body)
}

pub fn histogram(title: &str, values: &[f64]) -> String {
    let (finite, mut counts, mut body) =
        (|| values.iter().copied().filter(|own| own.is_finite()), [0f64; BARS], String::new());
    let range @ [low, high] = ends(finite());
    finite().for_each(|own| counts[(((own - low) / (high - low) * BARS as f64) as usize).min(BARS - 1)] += 1.);
    let (most, width) = (counts.into_iter().fold(1., f64::max), SIZE[0] / BARS as f64);
    for (at, height) in counts.map(|count| SIZE[1] * count / most).into_iter().enumerate() {
        _ = write!(
            body,
            r##"<rect x="{}" y="{:.1}" width="{}" height="{height:.1}" fill="#3282b9"/>"##,
            at as f64 * width,
            SIZE[1] - height,
            width - 1.
        );
    }
    framed(title, "runs by value", [range, [0., most]], &body)
}
