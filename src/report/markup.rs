//! What the drawings and the page share.

pub const INK: &str = "#333";

pub fn escaped(text: &str) -> String {
    let one = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || c > '\u{fffd}' && c < '\u{10000}' => " ".to_string(),
        _ => c.to_string(),
    };
    text.chars().map(one).collect()
}
