//! Works out tests in brackets. `None` is an answer that depends on what is not known.

use crate::follow::{disk::Entry, follower::Follower, pattern::Field, state::State};
use cudafit_facts::software::{UNKNOWN, is_known, shell::Word};

/// A longer test is not worked out.
const MAX_WORDS: usize = 64;

impl<'a> Follower<'a> {
    pub(super) fn test_in_brackets(&mut self, arguments: &[String], state: &State) -> Option<bool> {
        let fields: Vec<Field> = arguments.iter().map(|it| Field::of(it)).collect();
        self.test_fields(&fields, "]", state)
    }

    /// Its words are not split, and the right side of a comparison is a pattern.
    pub(super) fn test_in_double_brackets(
        &mut self,
        words: &'a [Word],
        state: &mut State<'a>,
    ) -> Option<bool> {
        let fields: Vec<Field> = words
            .iter()
            .map(|it| self.expand_whole(it, state))
            .collect();
        self.test_fields(&fields, "]]", state)
    }

    fn test_fields(&mut self, fields: &[Field], end: &str, state: &State) -> Option<bool> {
        let fields = match fields {
            [inner @ .., last] if last.text == end => inner,
            _ => fields,
        };
        if fields.len() > MAX_WORDS {
            return None;
        }
        self.evaluate(fields, state)
    }

    fn evaluate(&mut self, fields: &[Field], state: &State) -> Option<bool> {
        let texts: Vec<&str> = fields.iter().map(|it| it.text.as_str()).collect();
        if let [left, operator @ ("=" | "==" | "!="), _] = texts[..] {
            let is_equal = self.is_equal(left, &fields[2])?;
            return Some(is_equal == (operator != "!="));
        }
        for (operators, deciding) in [(["-o", "||"], true), (["-a", "&&"], false)] {
            if let Some(at) = outside_parentheses(&texts, operators) {
                let sides = [&fields[..at], &fields[at + 1..]].map(|it| self.evaluate(it, state));
                return if sides.contains(&Some(deciding)) {
                    Some(deciding)
                } else {
                    sides[0].and(sides[1])
                };
            }
        }
        match texts[..] {
            [] => Some(false),
            [text] => is_empty(text).map(|it| !it),
            ["!", ..] => self.evaluate(&fields[1..], state).map(|it| !it),
            ["(", .., ")"] => self.evaluate(&fields[1..fields.len() - 1], state),
            ["-z", text] => is_empty(text),
            ["-n", text] => is_empty(text).map(|it| !it),
            ["-v", name] => state
                .get(name)
                .map_or(Some(false), |it| is_known(it).then_some(true)),
            [operator, file] => self.test_file(operator, file, state),
            [left, operator, right] => compare_numbers(left, operator, right),
            _ => None,
        }
    }

    fn is_equal(&mut self, left: &str, right: &Field) -> Option<bool> {
        if !right.has_wildcard() && is_known(left) && is_known(&right.text) {
            return Some(left == right.text);
        }
        self.matches(right, left)
    }

    fn test_file(&mut self, operator: &str, file: &str, state: &State) -> Option<bool> {
        if file.is_empty() {
            return Some(false);
        }
        let found = self.find_at(file, state);
        if self.changes.is_written(&found.real) || matches!(found.entry, Entry::OnVolume) {
            return None;
        }
        let is_file = found.entry.is_listed();
        let is_there = is_known(&found.real) && self.disk.holds(&found.real);
        match operator {
            "-e" | "-r" | "-s" | "-x" if is_there => Some(true),
            "-f" if is_file => Some(true),
            "-d" if is_there && !is_file && self.files.at(&found.real).is_none() => Some(true),
            "-e" | "-r" | "-s" | "-x" | "-f"
                if matches!(found.entry, Entry::Absent) && !is_there =>
            {
                // The node adds programs of its own, such as nvidia-smi.
                (!found.name().starts_with("nvidia")).then_some(false)
            }
            "-x" if !is_known(&found.real) && self.is_no_script(&found) => Some(false),
            "-L" | "-h" if is_file => Some(found.path != found.real),
            _ => None,
        }
    }
}

/// The place of the first of these operators that stands between two operands.
fn outside_parentheses(texts: &[&str], operators: [&str; 2]) -> Option<usize> {
    let mut depth = 0;
    for (at, text) in texts.iter().enumerate() {
        match *text {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if depth == 0 && at > 0 && at + 1 < texts.len() && operators.contains(text) => {
                return Some(at);
            }
            _ => {}
        }
    }
    None
}

fn is_empty(text: &str) -> Option<bool> {
    if !text.is_empty() && text.chars().all(|c| c == UNKNOWN) {
        return None;
    }
    Some(text.is_empty())
}

fn compare_numbers(left: &str, operator: &str, right: &str) -> Option<bool> {
    let order = left
        .trim()
        .parse::<i64>()
        .ok()?
        .cmp(&right.trim().parse().ok()?);
    Some(match operator {
        "-eq" => order.is_eq(),
        "-ne" => order.is_ne(),
        "-lt" => order.is_lt(),
        "-le" => order.is_le(),
        "-gt" => order.is_gt(),
        "-ge" => order.is_ge(),
        _ => return None,
    })
}
