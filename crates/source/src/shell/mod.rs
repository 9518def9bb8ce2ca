//! Reads a shell script's structure, with tree-sitter's grammar of bash.

mod arithmetic;
mod commands;
mod cost;
mod lists;
mod statements;
#[cfg(test)]
mod tests;
mod words;

use cudafit_facts::software::shell::Block;
use std::ops::ControlFlow;
use tree_sitter::{Node, ParseOptions, ParseState, Parser};

/// Start scripts have a few kilobytes, and the longest that tools install about a hundred.
pub const MAX_BYTES: usize = 128 << 10;

/// How deep statements and expansions may lie within each other. JSON readers stop at 128 levels, and one of
/// these takes up to seven.
const MAX_DEPTH: usize = 15;

/// The parser may look at this many times a script's length, and a little more. Real scripts take about twice.
const READS_PER_BYTE: usize = 16;
const CHUNK_BYTES: usize = 64;

/// `None` if it is malformed, or beyond a limit.
pub fn parse(text: &str) -> Option<Block> {
    if text.len() > MAX_BYTES || cost::is_too_high(text) {
        return None;
    }
    // A shell takes the return for part of a word, but whoever saved the script did not mean that.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
    let tree = syntax_tree(&text)?;
    let root = tree.root_node();
    if root.has_error() {
        return None;
    }
    let source = Source {
        text: &text,
        depth: 0,
    };
    source.block(children(root))
}

fn syntax_tree(text: &str) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    // Recovering from an error takes long, and its result is of no use.
    let recovery = cost::Recovery::watch(&mut parser, text);
    let mut stop_at_error = |state: &ParseState| match recovery.has_begun(state) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    // Looking ahead from every token would take quadratic time, so the text seems to end once it is read too often.
    let mut reads_left = READS_PER_BYTE * (text.len() / CHUNK_BYTES + CHUNK_BYTES);
    let mut read = |at: usize, _| {
        reads_left = reads_left.saturating_sub(1);
        let end = text.ceil_char_boundary(at + CHUNK_BYTES);
        match reads_left {
            0 => &[],
            _ => text.as_bytes().get(at..end).unwrap_or_default(),
        }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_at_error);
    let tree = parser.parse_with_options(&mut read, None, Some(options))?;
    (reads_left > 0).then_some(tree)
}

/// The script, seen from one depth of its structure.
#[derive(Clone, Copy)]
struct Source<'a> {
    text: &'a str,
    depth: usize,
}

impl<'a> Source<'a> {
    fn deeper(self) -> Option<Self> {
        let depth = self.depth + 1;
        (depth <= MAX_DEPTH).then_some(Self { depth, ..self })
    }

    fn text_of(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

/// Without comments.
fn children(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    let all = node.children(&mut cursor);
    all.filter(|child| child.kind() != "comment").collect()
}

fn children_in_field<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk())
        .collect()
}
