//! Expands one variable, with its operator.

use super::printers::or_root;
use crate::follow::{
    follower::Follower,
    state::{Flow, State, Status},
    variables::ANY,
};
use cudafit_facts::software::{UNKNOWN, is_known, shell::Variable};

impl<'a> Follower<'a> {
    /// Several for `$@` and for a whole array, and otherwise one.
    pub(super) fn expand_variable(
        &mut self,
        variable: &'a Variable,
        state: &mut State<'a>,
    ) -> Vec<String> {
        let selector = variable.index.as_ref().unwrap_or(&variable.name);
        if self.is_cut_short() {
            return Vec::new();
        }
        let values = self.values_of(variable, state);
        // An operator may leave little of what was copied.
        if !variable.operator.is_empty() {
            self.pay_for_words(&values);
        }
        // A script that looks at a status has a plan for a failure.
        state.outcome.has_lost_work &= variable.name != "?";
        let operator = variable.operator.as_str();
        let is_list = matches!(selector.as_str(), "@" | "*");
        let values = match operator {
            "" => values,
            "let" => {
                state.process.variables.set(&variable.name, ANY);
                vec![ANY.to_owned()]
            }
            "length" if is_list => vec![count(&values)],
            ":" if is_list => {
                let range = self.expand_whole(&variable.operand, state).text;
                let all = if variable.index.is_some() {
                    &values[..]
                } else {
                    &state.process.arguments
                };
                slice(all, &range).map_or(vec![ANY.to_owned()], <[String]>::to_vec)
            }
            "-" | ":-" | "=" | ":=" | "+" | ":+" | "?" | ":?" => {
                self.choose(variable, values, state)
            }
            _ => {
                let text = values.join(" ");
                vec![
                    self.transform(variable, &text, state)
                        .unwrap_or(ANY.to_owned()),
                ]
            }
        };
        if selector == "@" {
            values
        } else {
            vec![values.join(" ")]
        }
    }

    /// None at all if it is not set.
    fn values_of(&self, variable: &Variable, state: &State) -> Vec<String> {
        let one = match variable.name.as_str() {
            "@" | "*" => return state.positional().to_vec(),
            "#" => count(state.positional()),
            "?" => match state.outcome.status {
                Status::Succeeded => "0",
                Status::Failed => "1",
                Status::Unknown => ANY,
            }
            .to_owned(),
            "-" => if state.process.options.is_interactive {
                "i"
            } else {
                "h"
            }
            .to_owned(),
            "$" | "!" | "_" => ANY.to_owned(),
            "PWD" => or_root(&state.process.dir),
            "UID" | "EUID" => self.inherited.user_id.clone(),
            "BASH_SOURCE" => self.context.script.to_string(),
            name => {
                let (all, at) = match name.parse::<usize>() {
                    Ok(at) => (state.process.arguments.clone(), Ok(at)),
                    Err(_) => {
                        let index = variable.index.as_deref().unwrap_or("0");
                        (state.process.variables.variable(name).values, index.parse())
                    }
                };
                let Ok(at) = at else {
                    return all.to_vec();
                };
                // An unknown word at the end may stand for any number of words.
                let beyond = all.last().filter(|last| *last == ANY);
                return Vec::from_iter(all.get(at).or(beyond).cloned());
            }
        };
        vec![one]
    }

    /// The operators that depend on whether it is set.
    fn choose(
        &mut self,
        variable: &'a Variable,
        values: Vec<String>,
        state: &mut State<'a>,
    ) -> Vec<String> {
        let text = values.concat();
        let kind = variable.operator.trim_start_matches(':');
        if !text.is_empty() && text.chars().all(|c| c == UNKNOWN) {
            return values;
        }
        let is_missing =
            values.is_empty() || (text.is_empty() && variable.operator.starts_with(':'));
        if is_missing == (kind == "+") {
            return if kind == "+" { Vec::new() } else { values };
        }
        let operand = self.expand_whole(&variable.operand, state).text;
        match kind {
            "=" => state.process.variables.set(&variable.name, &operand),
            "?" => {
                state.flow = Flow::Exit;
                state.outcome.status = Status::Failed;
            }
            _ => {}
        }
        vec![operand]
    }

    /// `None` if the result is not known.
    fn transform(
        &mut self,
        variable: &'a Variable,
        text: &str,
        state: &mut State<'a>,
    ) -> Option<String> {
        let operand = self.expand_whole(&variable.operand, state);
        if !self.pay_for_matching(&operand, text.len()) || !is_known(text) {
            return None;
        }
        match variable.operator.as_str() {
            operator @ ("#" | "##" | "%" | "%%") => operand.strip_from(text, operator),
            "length" => Some(text.chars().count().to_string()),
            ":" => Some(
                slice(&Vec::from_iter(text.chars()), &operand.text)?
                    .iter()
                    .collect(),
            ),
            ",," => Some(text.to_lowercase()),
            "^^" => Some(text.to_uppercase()),
            _ => None,
        }
    }
}

fn count(values: &[String]) -> String {
    if values.last().is_some_and(|last| last == ANY) {
        ANY.to_owned()
    } else {
        values.len().to_string()
    }
}

/// `range` is an offset, and perhaps a colon and a length.
fn slice<'i, T>(items: &'i [T], range: &str) -> Option<&'i [T]> {
    let (offset, length) = match range.split_once(':') {
        Some((offset, length)) => (offset, length.parse().ok()?),
        None => (range, usize::MAX),
    };
    let rest = items
        .get(offset.parse::<usize>().ok()?..)
        .unwrap_or_default();
    Some(&rest[..rest.len().min(length)])
}
