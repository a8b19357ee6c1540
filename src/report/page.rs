//! A self-contained web page, in which all text stays text.

use super::markup::escaped;
use crate::Cell;
use std::fmt::Write;

/// A longer table is cut short, and says so.
const MOST_ROWS: usize = 1000;
const STYLE: &str = "body{font:15px/1.45 sans-serif;color:#222;background:#fff;max-width:1220px;margin:2em auto;padding:0 1em}\
    h2{border-bottom:1px solid #ccc;margin-top:1.8em}table{border-collapse:collapse;margin:.8em 0}\
    td,th{padding:.2em .8em;text-align:left;border-bottom:1px solid #e4e4e4}td.n{text-align:right;font-variant-numeric:tabular-nums}\
    pre{background:#f5f5f3;padding:.8em;white-space:pre-wrap}div{overflow:auto;max-height:80vh}";

pub struct Page(String);

impl Page {
    pub fn new(title: &str) -> Page {
        let (title, policy) = (escaped(title), "default-src 'none'; style-src 'unsafe-inline'");
        Page(format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\"><title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n"
        ))
    }

    pub fn heading(&mut self, text: &str) {
        _ = writeln!(self.0, "<h2>{}</h2>", escaped(text));
    }

    pub fn text(&mut self, text: &str) {
        _ = writeln!(self.0, "<pre>{}</pre>", text.lines().map(escaped).collect::<Vec<_>>().join("\n"));
    }

    /// They are SVG of this module's making.
    pub fn figures(&mut self, figures: impl IntoIterator<Item = String>) {
        _ = writeln!(self.0, "<div>{}</div>", figures.into_iter().collect::<String>());
    }

    pub fn table(&mut self, columns: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let (header, mut rows): (String, _) =
            (columns.iter().map(|own| format!("<th>{}", escaped(own.as_ref()))).collect(), rows.into_iter());
        self.0 += &format!("<div><table><tr>{header}");
        for row in rows.by_ref().take(MOST_ROWS) {
            let cell = |cell: &Cell| {
                format!(
                    "<td{}>{}",
                    if let Cell::Text(_) = cell { "" } else { " class=n" },
                    escaped(&super::text::cell(cell))
                )
            };
            _ = write!(self.0, "\n<tr>{}", row.iter().map(cell).collect::<String>());
        }
        self.0 += "</table></div>\n";
        self.0.extend(
            rows.next().map(|_| format!("<p>These are the first {MOST_ROWS} rows. The CSV file has them all.</p>\n")),
        );
    }

    pub fn finish(self) -> Vec<u8> {
        (self.0 + "</html>\n").into_bytes()
    }
}
