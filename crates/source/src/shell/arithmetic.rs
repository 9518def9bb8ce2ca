//! Reads arithmetic. Its values are never worked out, so all that matters is which variables it changes.

use cudafit_facts::software::shell::{Command, Piece, Statement, Variable};

/// `((...))` becomes `let` with the names of those variables.
pub(super) fn statement(text: &str) -> Statement {
    let names = changed_by(text);
    if names.is_empty() {
        return Statement::Arithmetic;
    }
    let words = ["let"].into_iter().chain(names);
    Statement::Run(Box::new(Command {
        words: words.map(|it| vec![Piece::Bare(it.to_owned())]).collect(),
        ..Command::default()
    }))
}

/// `$((...))`, which seldom changes more than one.
pub(super) fn expansion(text: &str) -> Piece {
    match changed_by(text).first() {
        Some(name) => Piece::Variable(Variable {
            name: (*name).to_owned(),
            operator: "let".to_owned(),
            ..Variable::default()
        }),
        None => Piece::unknown(),
    }
}

/// Every name in it, if it assigns at all.
fn changed_by(text: &str) -> Vec<&str> {
    let comparisons = ["==", "!=", "<=", ">="];
    let without_comparisons = comparisons
        .iter()
        .fold(text.to_owned(), |rest, it| rest.replace(it, ""));
    if !["=", "++", "--"]
        .iter()
        .any(|it| without_comparisons.contains(it))
    {
        return Vec::new();
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c));
    words
        .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
        .collect()
}
