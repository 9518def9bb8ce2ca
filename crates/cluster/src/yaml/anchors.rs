//! Gives each anchor a name of its own. Where one is used again, `serde_yaml` leads its aliases to a later anchor.

use granit_parser::Span;
use std::{borrow::Cow, collections::HashSet, ops::Range};

#[derive(Debug, Default)]
pub(super) struct Anchors {
    /// Where each `&name` and `*name` stands, in order, with the parser's number for its anchor.
    marks: Vec<(Range<usize>, usize)>,
    names: HashSet<String>,
    has_reused_name: bool,
}

impl Anchors {
    pub(super) fn note_anchor(&mut self, name: &str, number: usize, span: &Span) {
        self.has_reused_name |= !self.names.insert(name.to_owned());
        self.note_mark(number, span);
    }

    pub(super) fn note_mark(&mut self, number: usize, span: &Span) {
        self.marks.extend(span.byte_range().map(|at| (at, number)));
    }

    /// Every value stays on its line.
    pub(super) fn made_unique<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if !self.has_reused_name {
            return text.into();
        }
        let mut renamed = String::new();
        let mut copied = 0;
        for (mark, number) in &self.marks {
            renamed += &text[copied..=mark.start];
            renamed += &number.to_string();
            copied = mark.end;
        }
        (renamed + &text[copied..]).into()
    }
}
