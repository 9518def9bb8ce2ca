//! Bounds what the rest of a text may cost, after a mistake at which its outline has stopped.
//!
//! Marks are counted wherever they stand, in strings and comments too, so the bounds err on the high side.

use std::collections::HashMap;

/// `serde_yaml` passes over this many open brackets in a fraction of a second.
const MAX_BRACKETS: usize = 10_000;

#[derive(Debug)]
pub(super) struct Stop {
    pub(super) problem: String,
    /// In the text, that of the end of the last value that was read.
    pub(super) offset: usize,
}

impl Stop {
    /// `bytes` is the size of the text with the aliases before the stop written out.
    pub(super) fn may_hide_too_much(&self, text: &str, bytes: usize, most_bytes: usize) -> bool {
        let rest = &text[self.offset..];
        let brackets = rest.matches(['[', '{']).count();
        brackets > MAX_BRACKETS || bytes.saturating_mul(most_growth(text, rest)) > most_bytes
    }
}

/// Each anchor may hold all the aliases before it, so the times that they are repeated multiply.
fn most_growth(text: &str, rest: &str) -> usize {
    let mut aliases: HashMap<&str, usize> = HashMap::new();
    for name in names_after('*', rest) {
        *aliases.entry(name).or_default() += 1;
    }
    let mut growth: usize = 1;
    for anchor in names_after('&', text) {
        let repeats = aliases.get(anchor).copied().unwrap_or(0);
        growth = growth.saturating_mul(1 + repeats);
    }
    growth
}

fn names_after(mark: char, text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(mark).skip(1);
    let names = parts.filter_map(|part| part.split(ends_name).next());
    names.filter(|name| !name.is_empty())
}

/// As `serde_yaml` reads the name of an anchor.
fn ends_name(c: char) -> bool {
    !(c.is_ascii_alphanumeric() || c == '-' || c == '_')
}
