//! Reads lists and pipelines.
//!
//! The grammar groups them around redirections and here-documents in ways that a shell does not. So they are laid
//! out flat, in the order of the text, and grouped anew.

use super::{Source, children};
use cudafit_facts::software::shell::{Command, Join, Statement};
use tree_sitter::Node;

/// The statements of one pipeline.
struct Pipeline {
    join: Join,
    is_negated: bool,
    stages: Vec<Statement>,
}

impl Pipeline {
    fn after(join: Join) -> Self {
        Self {
            join,
            is_negated: false,
            stages: Vec::new(),
        }
    }

    fn finish(mut self) -> Option<(Join, Statement)> {
        let mut statement = match self.stages.len() {
            0 | 1 => self.stages.pop()?,
            _ => Statement::Pipeline(self.stages),
        };
        if self.is_negated {
            statement = Statement::Not(vec![statement]);
        }
        Some((self.join, statement))
    }

    /// The command that a redirection after the last stage belongs to, unless that stage is compound.
    fn last_command(&mut self) -> Option<&mut Command> {
        if self.stages.is_empty() {
            self.stages.push(Statement::Run(Box::default()));
        }
        match self.stages.last_mut()? {
            Statement::Run(command) => Some(command),
            _ => None,
        }
    }
}

impl Source<'_> {
    pub(super) fn list(self, node: Node) -> Option<Statement> {
        let parts = flatten(node);
        let inner = self.within(&parts)?;
        let mut chain = Vec::new();
        let mut pipeline = Pipeline::after(Join::And);
        for part in parts {
            match part.kind() {
                "&&" | "||" => {
                    let join = if part.kind() == "&&" {
                        Join::And
                    } else {
                        Join::Or
                    };
                    chain.push(std::mem::replace(&mut pipeline, Pipeline::after(join)).finish()?);
                }
                "|" | "|&" => {}
                "!" => pipeline.is_negated = true,
                "file_redirect" | "herestring_redirect" | "heredoc_redirect" => {
                    if let Some(command) = pipeline.last_command() {
                        inner.deeper()?.redirect(part, command)?;
                    }
                }
                _ => pipeline.stages.push(inner.statement(part)?),
            }
        }
        let (join, last) = pipeline.finish()?;
        if chain.is_empty() {
            return Some(last);
        }
        chain.push((join, last));
        Some(Statement::Chain(chain))
    }

    /// Operators wrap the statements between them, which counts towards the depth.
    fn within(self, parts: &[Node]) -> Option<Self> {
        if parts.iter().all(Node::is_named) {
            Some(self)
        } else {
            self.deeper()
        }
    }
}

/// Statements, operators and redirections.
fn flatten(node: Node) -> Vec<Node> {
    let mut parts = Vec::new();
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                pending.extend(children(node).into_iter().rev());
            }
            "heredoc_redirect" => {
                parts.push(node);
                pending.extend(rest_of_line(node).into_iter().rev());
            }
            _ => parts.push(node),
        }
    }
    parts
}

/// What follows `<<END` on its line, other than arguments.
fn rest_of_line(heredoc: Node) -> Vec<Node> {
    let right = heredoc.child_by_field_name("right");
    let mut rest = children(heredoc);
    rest.retain(|it| {
        Some(*it) == right || matches!(it.kind(), "pipeline" | "file_redirect" | "&&" | "||")
    });
    rest
}
