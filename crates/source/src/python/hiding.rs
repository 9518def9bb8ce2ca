//! Finds the statements that hide the GPUs, by giving `CUDA_VISIBLE_DEVICES` a value that names none.

use super::tokens::{
    Token::{self, Mark, Name, Text},
    first_item,
};

const VARIABLE: &[u8] = b"CUDA_VISIBLE_DEVICES";

/// How often one statement may name the variable. Reading each value may take a pass over the rest of the statement.
const MAX_MENTIONS: usize = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hiding {
    /// The value is one of several, a default, or an item or argument that may go anywhere.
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
    let may_hide = match (before, after) {
        (_, [Mark(b']'), Mark(b'='), only]) if names_no_gpu(only) => return Some(Hiding::Surely),
        // These only read it.
        (_, [Mark(b']'), Mark(b'='), Mark(b'='), ..])
        | ([.., Name(b"get" | b"getenv" | b"pop" | b"print"), Mark(b'(')], _) => false,
        (_, [Mark(b']'), Mark(b'='), rest @ ..]) => may_name_no_gpu(first_item(rest)),
        ([.., Mark(b'{' | b',')], [Mark(b':'), rest @ ..])
        | ([.., Mark(b'(' | b',')], [Mark(b'='), rest @ ..])
        | ([.., Mark(b'(' | b'[')], [Mark(b','), rest @ ..]) => {
            let value = first_item(rest);
            // An item that holds the variable's own value is a record of it, as in a log.
            may_name_no_gpu(value) && !value.iter().any(is_variable)
        }
        _ => false,
    };
    may_hide.then_some(Hiding::Perhaps)
}

fn may_name_no_gpu(value: &[Token]) -> bool {
    (0..value.len())
        .any(|at| names_no_gpu(&value[at]) && !is_operand(&value[..at], &value[at + 1..]))
}

/// Whether the string between these tokens is only compared with a value, or used to build one.
fn is_operand(before: &[Token], after: &[Token]) -> bool {
    matches!(
        (before, after),
        (
            [.., Name(b"replace" | b"sub"), Mark(b'('), _, Mark(b',')],
            _
        ) | ([.., Mark(b'=' | b'!'), Mark(b'=')], _)
            | (_, [Mark(b'.'), Name(b"join"), ..])
    )
}

fn is_variable(token: &Token) -> bool {
    matches!(token, Name(content) | Text { content, .. } if *content == VARIABLE)
}

fn names_no_gpu(token: &Token) -> bool {
    matches!(token, Text { content, .. } if matches!(*content, b"" | b"-1"))
}
