//! The structure of a shell script, as far as it decides what is started and how.

use super::{UNKNOWN, python::Module};
use crate::is_default;
use serde::{Deserialize, Serialize};

pub type Block = Vec<Statement>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Statement {
    Run(Box<Command>),
    /// Statements that are joined by `&&` and `||`. The first one's join means nothing.
    Chain(Vec<(Join, Statement)>),
    Pipeline(Block),
    Not(Block),
    Background(Block),
    Subshell(Block),
    Group(Block),
    /// The first branch whose condition holds runs. That of `else` is empty.
    If(Vec<Branch>),
    While(Branch),
    For {
        variable: String,
        words: Vec<Word>,
        body: Block,
    },
    Case {
        word: Word,
        arms: Vec<Arm>,
    },
    Function {
        name: String,
        body: Block,
    },
    /// It starts nothing, and may succeed or fail.
    Arithmetic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Join {
    And,
    Or,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub condition: Block,
    pub body: Block,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Block,
}

/// A simple command. Tests in brackets are commands too, named `[` or `[[`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    #[serde(skip_serializing_if = "is_default")]
    pub assignments: Vec<Assignment>,
    #[serde(skip_serializing_if = "is_default")]
    pub words: Vec<Word>,
    /// The files that its output goes to.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<Word>,
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<Input>,
    /// The code that it hands to Python, after `-c` or as a here-document.
    #[serde(skip_serializing_if = "is_default")]
    pub python: Option<Box<Module>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    File(Word),
    Text(Word),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Assignment {
    pub name: String,
    /// Exactly one, unless it is an array.
    pub values: Vec<Word>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_array: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub appends: bool,
}

pub type Word = Vec<Piece>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Piece {
    /// Text in which no character is a wildcard.
    Quoted(String),
    Variable(Variable),
    /// What commands print.
    #[serde(rename_all = "camelCase")]
    Output {
        body: Block,
        is_quoted: bool,
    },
    #[serde(untagged)]
    Bare(String),
}

impl Piece {
    pub fn unknown() -> Self {
        Self::Quoted(UNKNOWN.into())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Variable {
    /// Also a number, or one of `@`, `*`, `#`, `?` and their like.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_quoted: bool,
    /// Of an array: a number, `@` or `*`.
    #[serde(skip_serializing_if = "is_default")]
    pub index: Option<String>,
    /// As it is written, such as `:-` or `%%`. That of `${#name}` is `length`, and that of `$((name++))` is `let`.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: String,
    /// What follows the operator.
    #[serde(skip_serializing_if = "is_default")]
    pub operand: Word,
}

/// The text of a word, with [`UNKNOWN`] in place of each expansion.
pub fn text_of(word: &Word) -> String {
    let mut text = String::new();
    for piece in word {
        match piece {
            Piece::Bare(part) | Piece::Quoted(part) => text.push_str(part),
            Piece::Variable(_) | Piece::Output { .. } => text.push(UNKNOWN),
        }
    }
    text
}
