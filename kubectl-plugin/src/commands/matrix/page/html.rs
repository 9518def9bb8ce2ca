//! The pieces of markup that all parts of the page use.

use cudafit_text as text;
use std::fmt::Display;

/// Safe as text, and as an attribute's value in quotes.
pub(super) fn escaped(text: impl Display) -> String {
    let mut escaped = String::new();
    for c in text::printable(&text.to_string()).chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' => escaped += &format!("&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A button that opens `details` with no script. All three are markup.
pub(super) fn popover(id: &str, label: &str, details: &str) -> String {
    format!(
        "<button popovertarget={id}>{label}</button><div id={id} popover>\n\
         {details}<button popovertarget={id}>Close</button></div>"
    )
}
