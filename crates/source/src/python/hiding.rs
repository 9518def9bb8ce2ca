//! Finds the statements that hide the GPUs, by giving `CUDA_VISIBLE_DEVICES` a value that names none.

use super::tokens::Token::{self, Mark, Name, Text};

const VARIABLE: &[u8] = b"CUDA_VISIBLE_DEVICES";

pub(super) enum Hiding {
    Surely,
    /// The value is one of several, a default, or for another process.
    Perhaps,
}

pub(super) fn find(tokens: &[Token]) -> Option<Hiding> {
    let at = tokens.iter().position(is_variable)?;
    match (&tokens[..at], &tokens[at + 1..]) {
        (_, [Mark(b']'), Mark(b'='), value]) if names_no_gpu(value) => Some(Hiding::Surely),
        // These only read it.
        (_, [Mark(b']'), Mark(b'='), Mark(b'='), ..]) => None,
        ([.., Name(b"get" | b"getenv" | b"pop"), Mark(b'(')], _) => None,
        (_, [Mark(b']'), Mark(b'='), rest @ ..] | [Mark(b',' | b':' | b'='), rest @ ..]) => {
            rest.iter().any(names_no_gpu).then_some(Hiding::Perhaps)
        }
        _ => None,
    }
}

fn is_variable(token: &Token) -> bool {
    matches!(token, Name(content) | Text { content, .. } if *content == VARIABLE)
}

fn names_no_gpu(token: &Token) -> bool {
    matches!(token, Text { content, .. } if matches!(*content, b"" | b"-1"))
}
