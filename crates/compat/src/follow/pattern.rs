//! The shell's patterns, as in `case`, `${name%pattern}` and file names.

use super::follower::{BYTES_PER_STEP, Follower};
use cudafit_facts::software::{UNKNOWN, is_known};
use regex_lite::Regex;
use std::collections::BTreeSet;

/// Compiling a pattern or listing a directory costs about as much as this many commands.
const STEPS_PER_PATTERN: usize = 8;

/// A longer one is taken to match anything, or nothing.
const MAX_PATTERN_BYTES: usize = 256;

/// A word after expansion. Wildcards count only in the parts that were not quoted.
#[derive(Debug, Clone, Default)]
pub(super) struct Field {
    pub(super) text: String,
    /// The offsets of the characters that may be wildcards.
    bare: Vec<usize>,
}

impl Field {
    pub(super) fn push_quoted(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn push_bare(&mut self, text: &str) {
        let wildcards = text.match_indices(['*', '?', '[', '(']);
        self.bare
            .extend(wildcards.map(|(at, _)| self.text.len() + at));
        self.text.push_str(text);
    }

    pub(super) fn of(text: &str) -> Self {
        let mut field = Self::default();
        field.push_quoted(text);
        field
    }

    pub(super) fn has_wildcard(&self) -> bool {
        let last_closing = self.text.rfind(']');
        let mut bare = self.bare.iter();
        bare.any(|&at| !self.text[at..].starts_with('[') || last_closing > Some(at))
    }

    /// What stands before the last slash and after it, if only the latter has wildcards.
    pub(super) fn split_at_name(&self) -> Option<(&str, Self)> {
        let start = self.text.rfind('/').map_or(0, |at| at + 1);
        let bare: Option<Vec<usize>> = self.bare.iter().map(|at| at.checked_sub(start)).collect();
        let name = Self {
            text: self.text[start..].to_owned(),
            bare: bare?,
        };
        Some((&self.text[..start], name))
    }

    /// `star` is the expression for any text.
    fn expression(&self, star: &str) -> Option<String> {
        if self.text.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let mut expression = String::new();
        let mut class_end = 0;
        for (at, c) in self.text.char_indices() {
            let is_bare = self.bare.contains(&at);
            match c {
                _ if at < class_end => {}
                UNKNOWN => expression.push_str(star),
                '*' if is_bare => expression.push_str(star),
                // bash's extended patterns, as in `@(a|b)`.
                '(' if is_bare => return None,
                '?' if is_bare => expression.push('.'),
                '[' if is_bare && self.text[at..].contains(']') => {
                    let class = class_at(&self.text[at..])?;
                    class_end = at + class.len();
                    expression.push_str(&class.replacen("[!", "[^", 1));
                }
                _ => expression.push_str(&regex_lite::escape(c.encode_utf8(&mut [0; 4]))),
            }
        }
        Some(expression)
    }

    /// `${text#self}` and its like. The operator is one of `#`, `##`, `%` and `%%`.
    pub(super) fn strip_from(&self, text: &str, operator: &str) -> Option<String> {
        if !is_known(&self.text) || !is_known(text) {
            return None;
        }
        let expression = match operator {
            "#" => format!("(?s)^{}(.*)$", self.expression(".*?")?),
            "##" => format!("(?s)^{}(.*)$", self.expression(".*")?),
            "%" => format!("(?s)^(.*){}$", self.expression(".*")?),
            _ => format!("(?s)^(.*?){}$", self.expression(".*")?),
        };
        let found = Regex::new(&expression).ok()?.captures(text);
        Some(found.map_or(text, |it| it.extract::<1>().1[0]).to_owned())
    }
}

/// `[a-z]` at the start of `text`, unless it holds what the two syntaxes read differently.
fn class_at(text: &str) -> Option<&str> {
    let class = &text[..=text.find(']')?];
    let is_plain = is_known(class) && !class[1..].contains(['[', '\\', '&', '~']);
    is_plain.then_some(class)
}

impl<'a> Follower<'a> {
    /// `None` if that depends on what is not known.
    pub(super) fn matches(&mut self, field: &Field, text: &str) -> Option<bool> {
        if !self.pay_for_matching(field, text.len()) {
            return None;
        }
        Pattern::new(field).matches(text)
    }

    /// The names in a directory that the report lists and that may match, in order.
    pub(super) fn list(&mut self, real_dir: &str, field: &Field) -> BTreeSet<&'a str> {
        if self.is_cut_short() {
            return BTreeSet::new();
        }
        let mut names = self.disk.list(real_dir);
        let bytes = names.iter().map(|name| name.len()).sum();
        if !self.pay_for_matching(field, bytes) {
            return BTreeSet::new();
        }
        let pattern = Pattern::new(field);
        names.retain(|name| pattern.matches(name) != Some(false));
        names
    }

    /// Each part of a pattern may be tried at each byte of the text.
    pub(super) fn pay_for_matching(&mut self, field: &Field, text_bytes: usize) -> bool {
        let tries = field.text.len().min(MAX_PATTERN_BYTES) * (text_bytes + BYTES_PER_STEP);
        self.spend(STEPS_PER_PATTERN + tries / BYTES_PER_STEP)
    }
}

struct Pattern {
    /// `None` if it cannot be worked out.
    regex: Option<Regex>,
    is_known: bool,
    matches_all: bool,
}

impl Pattern {
    fn new(field: &Field) -> Self {
        let expression = field.expression(".*");
        Self {
            regex: expression.and_then(|it| Regex::new(&format!("(?s)^{it}$")).ok()),
            is_known: is_known(&field.text),
            matches_all: field.text == "*" && field.has_wildcard(),
        }
    }

    /// `None` if that depends on what is not known.
    fn matches(&self, text: &str) -> Option<bool> {
        if self.matches_all {
            return Some(true);
        }
        if !is_known(text) {
            return None;
        }
        match self.regex.as_ref()?.is_match(text) {
            true if !self.is_known => None,
            answer => Some(answer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bare(text: &str) -> Field {
        let mut field = Field::default();
        field.push_bare(text);
        field
    }

    #[test]
    fn a_match_is_unknown_only_if_it_depends_on_unknown_text() {
        for (pattern, text, expected) in [
            ("8.*", "8.6", Some(true)),
            ("8.*", "86", Some(false)),
            ("[!a-c]?", "dx", Some(true)),
            ("*", "\u{fffd}", Some(true)),
            ("a*", "\u{fffd}", None),
            ("a\u{fffd}", "ab", None),
            ("a\u{fffd}", "b", Some(false)),
            ("[[:digit:]]", "1", None),
            ("@(a|b)", "a", None),
        ] {
            let answer = Pattern::new(&bare(pattern)).matches(text);
            assert_eq!(answer, expected, "{pattern} on {text}");
        }
        assert_eq!(Pattern::new(&Field::of("*")).matches("a"), Some(false));
    }

    #[test]
    fn the_shortest_or_longest_end_is_stripped() {
        for (operator, pattern, expected) in [
            ("#", "*/", "b/c"),
            ("##", "*/", "c"),
            ("%", "/*", "a/b"),
            ("%%", "/*", "a"),
            ("#", "-", "a/b/c"),
        ] {
            let stripped = bare(pattern).strip_from("a/b/c", operator);
            assert_eq!(stripped.as_deref(), Some(expected), "{operator}");
        }
    }
}
