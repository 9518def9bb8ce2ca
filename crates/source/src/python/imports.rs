//! Reads `import` and `from` statements.

use super::tokens::Token;

/// Python's own limit on a path is near this, so a longer name finds no file.
const MAX_NAME_BYTES: usize = 255;

/// `from a import b` gives `a.b`, though `b` may be no module, and `from a import *` gives `a.*`.
pub(super) fn names(statement: &[Token]) -> Vec<String> {
    let keyword = Token::Name(b"import");
    let Some(at) = statement.iter().position(|token| *token == keyword) else {
        return Vec::new();
    };
    let base = match statement[0] {
        Token::Name(b"from") => dotted(&statement[1..at]),
        _ => String::new(),
    };
    if base.len() > MAX_NAME_BYTES {
        return Vec::new();
    }
    let mut names = Vec::new();
    for item in statement[at + 1..].split(|token| *token == Token::Mark(b',')) {
        let name = dotted(item);
        if name.is_empty() {
            continue;
        }
        let needs_dot = !(base.is_empty() || base.ends_with('.'));
        let dot = if needs_dot { "." } else { "" };
        names.push(format!("{base}{dot}{name}"));
    }
    names.retain(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
    names
}

/// The names and dots before any `as`.
fn dotted(tokens: &[Token]) -> String {
    let mut name = String::new();
    for token in tokens {
        match token {
            Token::Name(b"as") => break,
            Token::Name(part) => name.push_str(&String::from_utf8_lossy(part)),
            Token::Mark(mark @ (b'.' | b'*')) => name.push(char::from(*mark)),
            Token::Mark(_) | Token::Text { .. } => {}
        }
    }
    name
}
