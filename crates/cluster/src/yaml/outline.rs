//! The shape of a file's documents, which says on which line each value starts.
//!
//! `serde_yaml` tells a position only with an error, so a parser of events reads the text once more.

use super::{anchors::Anchors, stop::Stop};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span};
use std::collections::HashMap;

/// What a value weighs besides its text, so that a list of empty ones is not free to repeat.
const VALUE_BYTES: usize = 8;

/// An index into the outline's values.
#[derive(Debug, Clone, Copy)]
struct ValueId(usize);

#[derive(Debug)]
struct Value {
    line: usize,
    /// By key, or by index in a list.
    children: HashMap<String, ValueId>,
}

#[derive(Debug, Default)]
pub struct Outline {
    values: Vec<Value>,
    /// `None` for one that could not be read.
    documents: Vec<Option<ValueId>>,
    pub(super) anchors: Anchors,
    /// Roughly the size of all that aliases stand for.
    pub(super) repeated_bytes: usize,
    /// The line on which values lie too deep within each other to read on.
    pub(super) too_deep_at: Option<usize>,
    /// Another error, at which it stopped.
    pub(super) stop: Option<Stop>,
}

impl Outline {
    /// It holds what lies before the first error, if there is one.
    pub(super) fn of_yaml(text: &str) -> Self {
        let mut outline = Self::default();
        outline.read(text, 0);
        outline
    }

    /// `documents` are the consecutive parts of one text, which YAML would want separated.
    pub(super) fn of_json(documents: &[&str]) -> Self {
        let mut outline = Self::default();
        let mut lines_before = 0;
        for (at, text) in documents.iter().enumerate() {
            outline.read(text, lines_before);
            outline.documents.resize(at + 1, None);
            lines_before += text.matches('\n').count();
        }
        outline
    }

    /// The line of a value in one of the documents, or else of the nearest value that holds it.
    pub fn line_of(&self, document: usize, path: &[String]) -> Option<usize> {
        let root = (*self.documents.get(document)?)?;
        let mut value = &self.values[root.0];
        for key in path {
            match value.children.get(key) {
                Some(child) => value = &self.values[child.0],
                None => break,
            }
        }
        Some(value.line)
    }

    fn read(&mut self, text: &str, lines_before: usize) {
        let options = granit_parser::options! {
            emit_anchor_events: true,
            emit_comments: false,
            bom_inside_document_as_content: true,
        };
        let mut reader = Reader {
            outline: self,
            text,
            lines_before,
            open: Vec::new(),
            anchors: HashMap::new(),
            bytes: 0,
        };
        let mut offset = 0;
        for parsed in Parser::new_from_str_with_options(text, options) {
            match parsed {
                Ok((event, span)) => {
                    offset = span.end.byte_offset().unwrap_or(offset);
                    reader.take(event, &span);
                }
                Err(error) if *error.kind() == ErrorKind::RecursionLimitExceeded => {
                    reader.outline.too_deep_at = Some(lines_before + error.marker().line());
                }
                Err(error) => {
                    let problem = error.to_string();
                    reader.outline.stop = Some(Stop { problem, offset });
                }
            }
        }
    }
}

/// What the next value in a list or mapping is.
enum Slot {
    Item,
    Key,
    ValueOf(String),
}

/// A list or mapping whose end has not come yet.
struct Open {
    id: ValueId,
    next: Slot,
    anchor: usize,
    bytes_before: usize,
}

#[derive(Clone, Copy)]
struct Anchored {
    id: ValueId,
    bytes: usize,
}

struct Reader<'o> {
    outline: &'o mut Outline,
    text: &'o str,
    lines_before: usize,
    open: Vec<Open>,
    /// By the parser's numbers. Values with no anchor share one that no alias has.
    anchors: HashMap<usize, Anchored>,
    /// The size of the values so far, with aliases written out.
    bytes: usize,
}

impl Reader<'_> {
    fn take(&mut self, event: Event, span: &Span) {
        match event {
            Event::Scalar(text, style, anchor, _) => {
                let id = self.add(span, &text);
                if matches!(style, ScalarStyle::Literal | ScalarStyle::Folded) {
                    self.move_to_header(id, span);
                }
                let bytes = VALUE_BYTES + text.len();
                self.bytes = self.bytes.saturating_add(bytes);
                self.anchors.insert(anchor, Anchored { id, bytes });
            }
            Event::SequenceStart(_, anchor, _) => self.begin(span, Slot::Item, anchor),
            Event::MappingStart(_, anchor, _) => self.begin(span, Slot::Key, anchor),
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            Event::Alias(anchor) => {
                self.outline.anchors.note_mark(anchor, span);
                self.repeat(anchor);
            }
            // It is told after its value, and may stand on the line before.
            Event::Anchor(anchor, name) => {
                self.outline.anchors.note_anchor(&name, anchor, span);
                if let Some(value) = self.outline.values.last_mut() {
                    value.line = value.line.min(self.lines_before + span.start.line());
                }
            }
            _ => {}
        }
    }

    /// The parser starts a block of text at its first words, and not at the `|` or `>` above them.
    fn move_to_header(&mut self, id: ValueId, span: &Span) {
        let before = &self.text[..span.start.byte_offset().unwrap_or(0)];
        let breaks = before[before.trim_end().len()..].matches('\n').count();
        let line = &mut self.outline.values[id.0].line;
        *line = (self.lines_before + span.start.line() - breaks).min(*line);
    }

    fn begin(&mut self, span: &Span, next: Slot, anchor: usize) {
        let id = self.add(span, "");
        self.open.push(Open {
            id,
            next,
            anchor,
            bytes_before: self.bytes,
        });
        self.bytes = self.bytes.saturating_add(VALUE_BYTES);
    }

    fn end(&mut self) {
        if let Some(open) = self.open.pop() {
            let bytes = self.bytes - open.bytes_before;
            let anchored = Anchored { id: open.id, bytes };
            self.anchors.insert(open.anchor, anchored);
        }
    }

    /// An alias within its own anchor is passed over, since no such file is accepted.
    fn repeat(&mut self, anchor: usize) {
        if let Some(&Anchored { id, bytes }) = self.anchors.get(&anchor) {
            self.bytes = self.bytes.saturating_add(bytes);
            self.outline.repeated_bytes = self.outline.repeated_bytes.saturating_add(bytes);
            self.place(id, "");
        }
    }

    fn add(&mut self, span: &Span, text: &str) -> ValueId {
        let start = span.tag_start.unwrap_or(span.start);
        let id = ValueId(self.outline.values.len());
        self.outline.values.push(Value {
            line: self.lines_before + start.line(),
            children: HashMap::new(),
        });
        self.place(id, text);
        id
    }

    /// `text` is what it reads as, if it is a key.
    fn place(&mut self, id: ValueId, text: &str) {
        let Some(parent) = self.open.last_mut() else {
            self.outline.documents.push(Some(id));
            return;
        };
        let children = &mut self.outline.values[parent.id.0].children;
        match &mut parent.next {
            Slot::Item => {
                children.insert(children.len().to_string(), id);
            }
            Slot::Key => parent.next = Slot::ValueOf(text.to_owned()),
            Slot::ValueOf(key) => {
                children.entry(std::mem::take(key)).or_insert(id);
                parent.next = Slot::Key;
            }
        }
    }
}
