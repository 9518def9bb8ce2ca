//! Knows which context managers catch errors and which do not. Each function takes what follows `with`.

use super::tokens::{
    Token::{self, Mark, Name},
    outside_brackets,
};

/// From the standard library, pytest and Optuna, by the last parts of their names.
const CATCHING: &[&[u8]] = &[b"assertRaises", b"raises", b"suppress", b"try_import"];

/// From the standard library and PyTorch. Their bodies run and fail as they would without them.
const PLAIN: &[&[u8]] = &[
    b"NamedTemporaryFile",
    b"TemporaryDirectory",
    b"autocast",
    b"catch_warnings",
    b"closing",
    b"inference_mode",
    b"no_grad",
    b"nullcontext",
    b"open",
    b"redirect_stderr",
    b"redirect_stdout",
];

pub(super) fn catch_errors(items: &[Token]) -> bool {
    let mut tokens = items.iter();
    tokens.any(|token| matches!(token, Name(name) if CATCHING.contains(name)))
}

pub(super) fn are_plain(items: &[Token]) -> bool {
    let mut is_plain = false;
    for (at, token) in outside_brackets(items) {
        match token {
            Mark(b'(' | b'[' | b'{') => {
                is_plain = matches!(&items[..at], [.., Name(name)] if PLAIN.contains(name));
            }
            Name(b"if" | b"and" | b"or") => return false,
            Mark(b',') if !is_plain => return false,
            Mark(b',' | b'.') => is_plain = false,
            _ => {}
        }
    }
    is_plain
}
