//! Reads words: quotes, escapes and expansions.

use super::{Source, arithmetic, children};
use cudafit_facts::software::shell::{Command, Piece, Statement, Variable, Word};
use std::ops::Range;
use tree_sitter::Node;

impl Source<'_> {
    /// Nodes that touch are one word.
    pub(super) fn words(self, nodes: &[Node]) -> Option<Vec<Word>> {
        let touching = nodes.chunk_by(|a, b| {
            matches!(
                self.text.get(a.end_byte()..b.start_byte()),
                Some("" | "\\\n")
            )
        });
        touching.map(|parts| self.joined(parts, false)).collect()
    }

    pub(super) fn word(self, node: Node) -> Option<Word> {
        self.joined(&[node], false)
    }

    fn joined(self, nodes: &[Node], is_quoted: bool) -> Option<Word> {
        let mut word = Word::new();
        let mut pending: Vec<Node> = nodes.iter().rev().copied().collect();
        while let Some(node) = pending.pop() {
            let text = self.text_of(node);
            match node.kind() {
                "concatenation" | "command_name" => {
                    pending.extend(children(node).into_iter().rev());
                }
                "translated_string" => pending.extend(children(node).pop()),
                "string" => {
                    let opening = node.start_byte() + text.find('"')?;
                    word.extend(self.quoted(node, opening + 1..node.end_byte() - 1)?);
                }
                "raw_string" => word.push(Piece::Quoted(text.trim_matches('\'').to_owned())),
                "ansi_c_string" => word.push(ansi_c(text)),
                _ if is_expansion(node) => word.push(self.expansion(node, is_quoted)?),
                _ => add_bare(&mut word, text),
            }
        }
        Some(word)
    }

    /// The part of a string or a here-document that lies in `range`.
    pub(super) fn quoted(self, node: Node, range: Range<usize>) -> Option<Word> {
        let mut word = Word::new();
        let mut at = range.start;
        for child in children(node).into_iter().filter(|it| is_expansion(*it)) {
            // The grammar counts the spaces before an expansion as part of it.
            let start = child.end_byte() - self.text_of(child).trim_start().len();
            if at < start {
                word.push(unescaped(self.text.get(at..start)?));
            }
            word.push(self.expansion(child, true)?);
            at = child.end_byte();
        }
        if at < range.end || word.is_empty() {
            word.push(unescaped(self.text.get(at..range.end)?));
        }
        Some(word)
    }

    fn expansion(self, node: Node, is_quoted: bool) -> Option<Piece> {
        let inner = self.deeper()?;
        let parts = children(node);
        Some(match node.kind() {
            "simple_expansion" => Piece::Variable(Variable {
                name: self.text_of(*parts.last()?).to_owned(),
                is_quoted,
                ..Variable::default()
            }),
            "expansion" => inner.braced(parts.get(1..parts.len() - 1)?, is_quoted)?,
            "command_substitution" => Piece::Output {
                body: inner.block(parts)?,
                is_quoted,
            },
            // Its commands run, and the word is the name of a pipe.
            "process_substitution" => Piece::Output {
                body: vec![Statement::Pipeline(vec![
                    Statement::Group(inner.deeper()?.block(parts)?),
                    Statement::Run(Box::new(Command {
                        words: vec![vec![Piece::Bare("cat".to_owned())]],
                        ..Command::default()
                    })),
                ])],
                is_quoted: true,
            },
            "arithmetic_expansion" => arithmetic::expansion(self.text_of(node)),
            _ => Piece::unknown(),
        })
    }

    /// What stands between `${` and `}`.
    fn braced(self, parts: &[Node], is_quoted: bool) -> Option<Piece> {
        let (target, operator, operand) = match parts {
            [sign, target] if self.text_of(*sign) == "#" => (target, "length", &[][..]),
            [target] => (target, "", &[][..]),
            [target, operator, operand @ ..] if target.is_named() => {
                (target, self.text_of(*operator), operand)
            }
            _ => return Some(Piece::unknown()),
        };
        let mut variable = Variable {
            name: self.text_of(*target).to_owned(),
            is_quoted,
            index: None,
            operator: operator.to_owned(),
            operand: self.joined(operand, is_quoted)?,
        };
        if target.kind() == "subscript" {
            variable.name = self.text_of(target.child_by_field_name("name")?).to_owned();
            let index = self.text_of(target.child_by_field_name("index")?);
            if !matches!(index, "@" | "*") && index.parse::<u16>().is_err() {
                return Some(Piece::unknown());
            }
            variable.index = Some(index.to_owned());
        }
        Some(Piece::Variable(variable))
    }
}

fn is_expansion(node: Node) -> bool {
    matches!(
        node.kind(),
        "simple_expansion"
            | "expansion"
            | "command_substitution"
            | "process_substitution"
            | "arithmetic_expansion"
            | "brace_expression"
    )
}

/// Outside quotes a backslash quotes the next character.
fn add_bare(word: &mut Word, text: &str) {
    // The grammar leaves some patterns whole, with what they quote and expand.
    if text.len() > 1 && text.contains(['$', '`', '"', '\'']) && !text.contains('\\') {
        word.push(Piece::unknown());
        return;
    }
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        match (c, word.last_mut()) {
            ('\\', _) => match characters.next() {
                Some('\n') | None => {}
                Some(escaped) => word.push(Piece::Quoted(escaped.into())),
            },
            (_, Some(Piece::Bare(bare))) => bare.push(c),
            _ => word.push(Piece::Bare(c.into())),
        }
    }
}

/// Within double quotes it quotes only a few.
fn unescaped(text: &str) -> Piece {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match characters.next() {
            Some('\n') => {}
            Some(escaped @ ('$' | '`' | '"' | '\\')) => plain.push(escaped),
            other => plain.extend(['\\'].into_iter().chain(other)),
        }
    }
    Piece::Quoted(plain)
}

/// `$'...'`
fn ansi_c(text: &str) -> Piece {
    let content = text.trim_start_matches('$').trim_matches('\'');
    let plain = content.replace("\\n", "\n").replace("\\t", "\t");
    if plain.contains('\\') {
        Piece::unknown()
    } else {
        Piece::Quoted(plain)
    }
}
