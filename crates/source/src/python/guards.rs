//! Knows which *guards*, that is context managers and decorators, catch errors and which do not.

use super::tokens::{
    Token::{self, Mark, Name},
    outside_brackets,
};

/// From the standard library, pytest and Optuna, by the last parts of their names.
const CATCHING_MANAGERS: &[&[u8]] = &[b"assertRaises", b"raises", b"suppress", b"try_import"];

/// From the standard library and PyTorch. Their bodies run and fail as they would without them.
const PLAIN_MANAGERS: &[&[u8]] = &[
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

/// From the standard library, Click, Hydra and PyTorch. A call runs the function, and its error is passed on.
const PLAIN_DECORATORS: &[&[u8]] = &[
    b"argument",
    b"autocast",
    b"cache",
    b"command",
    b"group",
    b"help_option",
    b"inference_mode",
    b"lru_cache",
    b"main",
    b"no_grad",
    b"option",
    b"pass_context",
    b"pass_obj",
    b"record",
    b"version_option",
];

/// `items` follow `with`.
pub(super) fn catch_errors(items: &[Token]) -> bool {
    let mut tokens = items.iter();
    tokens.any(|token| matches!(token, Name(name) if CATCHING_MANAGERS.contains(name)))
}

/// `items` follow `with`.
pub(super) fn are_plain(items: &[Token]) -> bool {
    let mut is_plain = false;
    for (at, token) in outside_brackets(items) {
        match token {
            Mark(b'(' | b'[' | b'{') => {
                is_plain =
                    matches!(&items[..at], [.., Name(name)] if PLAIN_MANAGERS.contains(name));
            }
            Name(b"if" | b"and" | b"or") => return false,
            Mark(b',') if !is_plain => return false,
            Mark(b',' | b'.') => is_plain = false,
            _ => {}
        }
    }
    is_plain
}

/// `decorator` follows `@`.
pub(super) fn is_plain_decorator(decorator: &[Token]) -> bool {
    let outside = outside_brackets(decorator).map(|(_, token)| token);
    let last = outside.filter(|token| **token != Mark(b'(')).last();
    matches!(last, Some(Name(name)) if PLAIN_DECORATORS.contains(name))
}
