//! Finds the statements that hide the GPUs, by giving `CUDA_VISIBLE_DEVICES` a value that names none.

use super::tokens::{
    Token::{self, Mark, Name, Text},
    outside_brackets,
};

const VARIABLE: &[u8] = b"CUDA_VISIBLE_DEVICES";

/// Of the variable in one statement. The value of each may be all the rest.
const MAX_MENTIONS: usize = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hiding {
    /// The value is one of several, a default, or for another process.
    Perhaps,
    Surely,
}

pub(super) fn find(tokens: &[Token]) -> Option<Hiding> {
    let mentions = (0..tokens.len()).filter(|&at| is_variable(&tokens[at]));
    mentions
        .take(MAX_MENTIONS)
        .filter_map(|at| of_mention(&tokens[..at], &tokens[at + 1..]))
        .max()
}

fn of_mention(before: &[Token], after: &[Token]) -> Option<Hiding> {
    let value = match (before, after) {
        (_, [Mark(b']'), Mark(b'='), only]) if names_no_gpu(only) => return Some(Hiding::Surely),
        // These only read it.
        (_, [Mark(b']'), Mark(b'='), Mark(b'='), ..])
        | ([.., Name(b"get" | b"getenv" | b"pop" | b"print"), Mark(b'(')], _) => return None,
        (_, [Mark(b']'), Mark(b'='), value @ ..])
        | ([.., Mark(b'{' | b',')], [Mark(b':'), value @ ..])
        | ([.., Mark(b'(' | b',')], [Mark(b'='), value @ ..])
        | ([.., Mark(b'(' | b'[')], [Mark(b','), value @ ..]) => value,
        _ => return None,
    };
    may_name_no_gpu(value).then_some(Hiding::Perhaps)
}

/// `rest` starts with the value, and may go on to further items.
fn may_name_no_gpu(rest: &[Token]) -> bool {
    let end = outside_brackets(rest)
        .find(|(_, token)| matches!(token, Mark(b',' | b')' | b']' | b'}')))
        .map_or(rest.len(), |(at, _)| at);
    (0..end).any(|at| {
        let is_replacement = matches!(
            rest[..at],
            [.., Name(b"replace"), Mark(b'('), _, Mark(b',')]
        );
        names_no_gpu(&rest[at]) && !is_replacement
    })
}

fn is_variable(token: &Token) -> bool {
    matches!(token, Name(content) | Text { content, .. } if *content == VARIABLE)
}

fn names_no_gpu(token: &Token) -> bool {
    matches!(token, Text { content, .. } if matches!(*content, b"" | b"-1"))
}
