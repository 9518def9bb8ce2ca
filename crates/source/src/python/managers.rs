//! Knows which context managers leave the body of a `with` statement to run and fail as it would without them.
//!
//! Any other may catch an error, as Optuna's `try_import` does, or put off the imports within it.

use super::tokens::Token::{self, Mark, Name};

/// The last parts of their names, from the standard library and from PyTorch.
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

/// `items` is what stands between `with` and its colon.
pub(super) fn let_errors_through(items: &[Token]) -> bool {
    let mut brackets = 0usize;
    let mut is_plain = false;
    for (at, token) in items.iter().enumerate() {
        match token {
            Mark(b'(' | b'[' | b'{') => {
                if brackets == 0 {
                    is_plain = ends_with_plain_manager(&items[..at]);
                }
                brackets += 1;
            }
            Mark(b')' | b']' | b'}') => brackets = brackets.saturating_sub(1),
            Mark(b',') if brackets == 0 && !is_plain => return false,
            Mark(b',' | b'.') if brackets == 0 => is_plain = false,
            _ => {}
        }
    }
    is_plain
}

fn ends_with_plain_manager(tokens: &[Token]) -> bool {
    matches!(tokens, [.., Name(name)] if PLAIN_MANAGERS.contains(name))
}
