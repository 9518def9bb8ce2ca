//! Bounds what the rest of a text may cost, after a mistake at which its outline has stopped.
//!
//! Marks are counted wherever they stand, in strings and comments too, so the bounds err on the high side.

use std::collections::{HashMap, HashSet};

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
        let brackets = text[self.offset..].matches(['[', '{']).count();
        let mut growth = 1;
        for (start, document) in documents(text) {
            if reuses_an_aliased_name(document) {
                return true;
            }
            let read = self.offset.saturating_sub(start).min(document.len());
            growth = growth.max(most_growth(document, &document[read..]));
        }
        brackets > MAX_BRACKETS || bytes.saturating_mul(growth) > most_bytes
    }
}

/// Each with its offset. No alias reaches past a `---`.
fn documents(text: &str) -> Vec<(usize, &str)> {
    let mut documents = Vec::new();
    let mut start = 0;
    for (at, marker) in text.match_indices("\n---") {
        if text[at + marker.len()..].starts_with([' ', '\t', '\r', '\n']) {
            documents.push((start, &text[start..at]));
            start = at;
        }
    }
    documents.push((start, &text[start..]));
    documents
}

/// With no whole outline the anchors cannot be renamed, so its aliases could stand for anything.
fn reuses_an_aliased_name(document: &str) -> bool {
    let aliased: HashSet<&str> = names_after('*', document).collect();
    let mut defined = HashSet::new();
    names_after('&', document).any(|name| aliased.contains(name) && !defined.insert(name))
}

/// Each anchor may hold all the aliases before it, so the times that they are repeated multiply.
fn most_growth(document: &str, rest: &str) -> usize {
    let mut aliases: HashMap<&str, usize> = HashMap::new();
    for name in names_after('*', rest) {
        *aliases.entry(name).or_default() += 1;
    }
    let mut growth: usize = 1;
    for anchor in names_after('&', document) {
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
