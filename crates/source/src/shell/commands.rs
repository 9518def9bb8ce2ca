//! Reads simple commands, with their assignments and redirections.

use super::{Source, children, children_in_field};
use cudafit_facts::software::shell::{Assignment, Command, Input, Piece, Statement, Word};
use tree_sitter::Node;

fn run(command: Command) -> Statement {
    Statement::Run(Box::new(command))
}

impl Source<'_> {
    pub(super) fn command(self, node: Node) -> Option<Statement> {
        let parts = match node.kind() {
            "variable_assignment" => vec![node],
            _ => children(node),
        };
        let mut command = Command::default();
        let mut words = Vec::new();
        for part in parts {
            match part.kind() {
                "variable_assignment" => command.assignments.push(self.assignment(part)?),
                "file_redirect" | "herestring_redirect" => self.redirect(part, &mut command)?,
                // `time (...)`
                "subshell" => return self.statement(part),
                _ => words.push(part),
            }
        }
        command.words.splice(..0, self.words(&words)?);
        Some(run(command))
    }

    /// `export A=b` becomes `export A; A=b`, and `local A` becomes `local A; A=`.
    pub(super) fn declaration(self, parts: &[Node]) -> Option<Statement> {
        let inner = self.deeper()?;
        let mut declared = Command::default();
        let mut assigned = Command::default();
        for &part in parts {
            if part.kind() == "variable_assignment" {
                let assignment = inner.assignment(part)?;
                let name = Piece::Bare(assignment.name.clone());
                declared.words.push(vec![name]);
                assigned.assignments.push(assignment);
                continue;
            }
            if part.kind() == "variable_name" && parts[0].kind() == "local" {
                assigned.assignments.push(Assignment {
                    name: self.text_of(part).to_owned(),
                    values: vec![Word::new()],
                    ..Assignment::default()
                });
            }
            declared.words.push(inner.word(part)?);
        }
        if assigned.assignments.is_empty() {
            return Some(run(declared));
        }
        Some(Statement::Group(vec![run(declared), run(assigned)]))
    }

    /// The words between the brackets are kept as they stand, since only their values tell what they mean.
    pub(super) fn test(self, node: Node) -> Option<Statement> {
        let mut leaves = Vec::new();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            let is_inner = node.kind().ends_with("ary_expression")
                || matches!(node.kind(), "test_command" | "parenthesized_expression");
            if is_inner {
                pending.extend(children(node).into_iter().rev());
            } else if node.kind() == "redirected_statement" {
                return Some(Statement::Arithmetic);
            } else {
                leaves.push(node);
            }
        }
        let mut words: Vec<Word> = Vec::new();
        for group in leaves.chunk_by(|a, b| !is_test_operator(a) && !is_test_operator(b)) {
            words.extend(self.words(group)?);
        }
        Some(run(Command {
            words,
            ..Command::default()
        }))
    }

    fn assignment(self, node: Node) -> Option<Assignment> {
        let target = node.child_by_field_name("name")?;
        let mut assignment = Assignment {
            name: self.text_of(target).to_owned(),
            values: vec![Word::new()],
            is_array: false,
            appends: children(node).iter().any(|it| it.kind() == "+="),
        };
        if target.kind() == "subscript" {
            assignment.name = self.text_of(target.child_by_field_name("name")?).to_owned();
            assignment.values = vec![vec![Piece::unknown()]];
            return Some(assignment);
        }
        match node.child_by_field_name("value") {
            Some(array) if array.kind() == "array" => {
                let mut items = children(array);
                items.retain(Node::is_named);
                assignment.values = self.words(&items)?;
                assignment.is_array = true;
            }
            Some(value) => assignment.values = vec![self.word(value)?],
            None => {}
        }
        Some(assignment)
    }

    pub(super) fn redirect(self, node: Node, command: &mut Command) -> Option<()> {
        let parts = children(node);
        match node.kind() {
            "heredoc_redirect" => {
                // The grammar loses the dash in `python - <<END`.
                let before = self.text.get(..parts.first()?.end_byte())?;
                let dash = vec![Piece::Bare("-".to_owned())];
                if before.trim_end_matches('-').ends_with(" - <<")
                    && command.words.last() != Some(&dash)
                {
                    command.words.push(dash);
                }
                let arguments = children_in_field(node, "argument");
                command.words.extend(self.words(&arguments)?);
                command.input = Some(Input::Text(self.here_document(&parts)?));
            }
            "herestring_redirect" => command.input = Some(Input::Text(self.word(*parts.last()?)?)),
            _ => {
                let mut words = self
                    .words(&children_in_field(node, "destination"))?
                    .into_iter();
                let operator = parts.iter().find(|it| !it.is_named())?;
                match (operator.kind(), words.next()) {
                    ("<", Some(file)) => command.input = Some(Input::File(file)),
                    (">" | ">>" | ">|" | "&>" | "&>>", Some(file)) => command.writes.push(file),
                    _ => {}
                }
                // The grammar takes the arguments after a redirection for more destinations.
                command.words.extend(words);
            }
        }
        Some(())
    }

    fn here_document(self, parts: &[Node]) -> Option<Word> {
        let start = parts.iter().find(|it| it.kind() == "heredoc_start")?;
        let Some(&body) = parts.iter().find(|it| it.kind() == "heredoc_body") else {
            return Some(Word::new());
        };
        let mut word = if self.text_of(*start).contains(['\'', '"', '\\']) {
            vec![Piece::Quoted(self.text_of(body).to_owned())]
        } else {
            self.quoted(body, body.byte_range())?
        };
        if parts.iter().any(|it| it.kind() == "<<-") {
            word.iter_mut().for_each(strip_leading_tabs);
        }
        Some(word)
    }
}

fn is_test_operator(node: &Node) -> bool {
    matches!(node.kind(), "(" | ")" | "&&" | "||")
}

fn strip_leading_tabs(piece: &mut Piece) {
    if let Piece::Quoted(text) = piece {
        let lines = text.split_inclusive('\n');
        *text = lines.map(|line| line.trim_start_matches('\t')).collect();
    }
}
