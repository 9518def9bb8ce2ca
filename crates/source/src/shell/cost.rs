//! Bounds the memory that parsing a script takes, at about 32 MiB.
//!
//! The parser keeps every way to read the text that is still open. If the text ends in an error, it copies all that is
//! open once for each of those ways, in one step that cannot be stopped. That takes quadratic memory: over 20 GiB for
//! 128 KiB of `a|`. The ways come from what the grammar leaves ambiguous, and from recovering from earlier errors.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use tree_sitter::{LogType, ParseState, Parser};

/// Each takes some 600 bytes. Real scripts have one in every three or four bytes, so this is about 80 KiB.
const MAX_TOKENS: usize = 24_000;

/// Each takes some 30 bytes. A real script of 40 KiB with 80 pipes is within this.
const MAX_FORKS_TIMES_TOKENS: usize = 1_000_000;

/// The parser's log slows it down, and a shorter text has no room for many errors.
const UNWATCHED_BYTES: usize = 2048;

/// It counts words and marks, also in strings and comments, so it finds no fewer tokens than the parser does.
pub(super) fn is_too_high(text: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let words = text.split(|c| !is_in_word(c)).filter(|it| !it.is_empty());
    let marks = text.matches(|c| !is_in_word(c) && c != ' ' && c != '\t');
    let tokens = words.count() + marks.count();
    let forks = text.matches(['|', '`']).count() - 2 * text.matches(" ||").count();
    tokens > MAX_TOKENS || forks * tokens > MAX_FORKS_TIMES_TOKENS
}

/// Tells whether the parser has met an error. Its state says so only while it has not recovered, and its log always.
pub(super) struct Recovery {
    is_logged: Arc<AtomicBool>,
    /// At the end the parser also recovers the ways that lost, beside a sound tree.
    watched_bytes: usize,
}

impl Recovery {
    pub(super) fn watch(parser: &mut Parser, text: &str) -> Self {
        let recovery = Self {
            is_logged: Arc::default(),
            watched_bytes: text.len().saturating_sub(UNWATCHED_BYTES),
        };
        if recovery.watched_bytes > 0 {
            let is_logged = recovery.is_logged.clone();
            parser.set_logger(Some(Box::new(move |kind, message| {
                if kind == LogType::Parse && message.starts_with("resume version") {
                    is_logged.store(true, Relaxed);
                }
            })));
        }
        recovery
    }

    pub(super) fn has_begun(&self, state: &ParseState) -> bool {
        let is_watched = state.current_byte_offset() < self.watched_bytes;
        state.has_error() || (is_watched && self.is_logged.load(Relaxed))
    }
}
