//! Makes text from images and clusters safe to show.

use std::{borrow::Cow, fmt::Display};

/// Whether a terminal would act on it, or it would reorder or break a line.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes every active character.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// At most `limit` bytes, ending in "..." if anything was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!(
        "{}...",
        &text[..text.floor_char_boundary(limit.saturating_sub(3))]
    ))
}

/// Printable, and at most `limit` bytes.
pub fn tidy(text: &str, limit: usize) -> String {
    shorten(&printable(text), limit).into_owned()
}

/// "a", "a and b", "a, b and c".
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, "and")
}

/// "a", "a or b", "a, b or c".
pub fn choices(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, "or")
}

fn joined(items: impl IntoIterator<Item = impl Display>, word: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {word} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "1 node", "2 nodes".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// An error followed by its causes, on one line.
pub fn error_chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    printable(&line).into_owned()
}

/// Decodes a file as kubectl does: it is UTF-8, unless a byte-order mark says otherwise.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_visible() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }

    #[test]
    fn shortening_keeps_characters_whole() {
        assert_eq!(shorten("aéééééé", 7), "aé...");
    }

    #[test]
    fn a_byte_order_mark_decides_the_encoding() {
        for bytes in [
            &b"{}"[..],
            b"\xef\xbb\xbf{}",
            b"\xff\xfe{\0}\0",
            b"\xfe\xff\0{\0}",
        ] {
            assert_eq!(decode(bytes).as_deref(), Some("{}"));
        }
        assert_eq!(decode(b"\xff\xfe{"), None);
    }
}
