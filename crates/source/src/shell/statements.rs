//! Reads blocks and compound statements.

use super::{Source, arithmetic, children, children_in_field};
use cudafit_facts::software::shell::{Arm, Block, Branch, Piece, Statement, Variable};
use tree_sitter::Node;

impl Source<'_> {
    /// The statements among `nodes`. Keywords and separators are passed over.
    pub(super) fn block<'t>(self, nodes: impl IntoIterator<Item = Node<'t>>) -> Option<Block> {
        let mut block = Block::new();
        for node in nodes {
            if node.is_named() {
                block.push(self.list(node)?);
            } else if node.kind() == "&" {
                let last = block.pop()?;
                block.push(Statement::Background(vec![last]));
            }
        }
        Some(block)
    }

    /// Anything but a list or a pipeline.
    pub(super) fn statement(self, node: Node) -> Option<Statement> {
        let inner = self.deeper()?;
        let parts = children(node);
        Some(match node.kind() {
            "command" | "variable_assignment" | "variable_assignments" => inner.command(node)?,
            "declaration_command" | "unset_command" => inner.declaration(&parts)?,
            "test_command" => inner.test(node)?,
            "subshell" => Statement::Subshell(inner.block(parts)?),
            "compound_statement" if parts.first()?.kind() == "((" => {
                arithmetic::statement(self.text_of(node))
            }
            "compound_statement" => Statement::Group(inner.block(parts)?),
            "if_statement" => Statement::If(inner.branches(&parts)?),
            "while_statement" => inner.while_loop(node, &parts)?,
            "for_statement" => inner.for_loop(node)?,
            "c_style_for_statement" => inner.counting_loop(node)?,
            "case_statement" => inner.case(node, &parts)?,
            "function_definition" => Statement::Function {
                name: self.text_of(node.child_by_field_name("name")?).to_owned(),
                body: inner.block(node.child_by_field_name("body"))?,
            },
            _ => return None,
        })
    }

    fn body_of(self, node: Node) -> Option<Block> {
        self.block(children(node.child_by_field_name("body")?))
    }

    fn branches(self, parts: &[Node]) -> Option<Vec<Branch>> {
        let is_clause = |node: &Node| matches!(node.kind(), "elif_clause" | "else_clause");
        let own = parts.iter().position(is_clause).unwrap_or(parts.len());
        let mut branches = vec![self.branch(&parts[..own])?];
        for clause in parts.iter().filter(|it| is_clause(it)) {
            branches.push(self.branch(&children(*clause))?);
        }
        Some(branches)
    }

    fn branch(self, parts: &[Node]) -> Option<Branch> {
        let then = parts.iter().position(|it| it.kind() == "then");
        let (condition, body) = parts.split_at(then.unwrap_or(0));
        Some(Branch {
            condition: self.block(condition.iter().copied())?,
            body: self.block(body.iter().copied())?,
        })
    }

    fn while_loop(self, node: Node, parts: &[Node]) -> Option<Statement> {
        let [keyword, condition @ .., _body] = parts else {
            return None;
        };
        let mut condition = self.block(condition.iter().copied())?;
        if keyword.kind() == "until" {
            condition = vec![Statement::Not(condition)];
        }
        Some(Statement::While(Branch {
            condition,
            body: self.body_of(node)?,
        }))
    }

    fn counting_loop(self, node: Node) -> Option<Statement> {
        let body = node.child_by_field_name("body")?;
        let header = self
            .text
            .get(node.start_byte() + "for".len()..body.start_byte())?;
        Some(Statement::While(Branch {
            condition: vec![arithmetic::statement(header)],
            body: self.body_of(node)?,
        }))
    }

    fn for_loop(self, node: Node) -> Option<Statement> {
        let mut words = self.words(&children_in_field(node, "value"))?;
        if words.is_empty() {
            words.push(vec![Piece::Variable(Variable {
                name: "@".to_owned(),
                is_quoted: true,
                ..Variable::default()
            })]);
        }
        let variable = self.text_of(node.child_by_field_name("variable")?);
        Some(Statement::For {
            variable: variable.to_owned(),
            words,
            body: self.body_of(node)?,
        })
    }

    fn case(self, node: Node, parts: &[Node]) -> Option<Statement> {
        let mut arms = Vec::new();
        for &item in parts.iter().filter(|it| it.kind() == "case_item") {
            if item.child_by_field_name("fallthrough").is_some() {
                return None;
            }
            let parts = children(item);
            let end = parts.iter().position(|it| it.kind() == ")")?;
            let mut patterns = Vec::new();
            for pattern in parts[..end].split(|it| matches!(it.kind(), "|" | "(")) {
                patterns.extend(self.words(pattern)?);
            }
            let body = self.block(parts[end..].iter().copied())?;
            arms.push(Arm { patterns, body });
        }
        let word = self.word(node.child_by_field_name("value")?)?;
        Some(Statement::Case { word, arms })
    }
}
