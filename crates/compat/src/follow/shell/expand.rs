//! Expands words: variables, the output of commands, splitting and file names.

use crate::follow::{
    follower::{BYTES_PER_STEP, Follower},
    pattern::Field,
    state::State,
    variables::ANY,
};
use cudafit_facts::software::shell::{Piece, Statement, Word};

/// Copying this many words of a list costs a step.
pub(super) const WORDS_PER_STEP: usize = 8;

/// Comparing a character with a separator this many times costs a step.
const SPLIT_TRIES_PER_STEP: usize = 64;

const DEFAULT_SEPARATORS: &str = " \t\n";

/// The fields that a word has come to so far.
#[derive(Default)]
struct Fields {
    finished: Vec<Field>,
    /// `None` between two.
    current: Option<Field>,
}

impl Fields {
    fn current(&mut self) -> &mut Field {
        self.current.get_or_insert_default()
    }

    fn finish_one(&mut self) {
        self.finished.extend(self.current.take());
    }

    fn push_split(&mut self, text: &str, separators: &str) {
        for (at, part) in text.split(|c| separators.contains(c)).enumerate() {
            if at > 0 {
                self.finish_one();
            }
            if !part.is_empty() {
                self.current().push_bare(part);
            }
        }
    }
}

impl<'a> Follower<'a> {
    pub(super) fn expand_words(&mut self, words: &'a [Word], state: &mut State<'a>) -> Vec<String> {
        let mut expanded = Vec::new();
        self.spend(words.iter().map(Vec::len).sum::<usize>() / WORDS_PER_STEP);
        for word in words {
            let separators = state.get("IFS").unwrap_or(DEFAULT_SEPARATORS).to_owned();
            for field in self.fields_of(word, &separators, state) {
                match self.file_names(&field, state) {
                    Some(names) => expanded.extend(names),
                    None => expanded.push(field.text),
                }
            }
        }
        expanded
    }

    /// As in an assignment: nothing is split, and no file names are looked up.
    pub(super) fn expand_whole(&mut self, word: &'a Word, state: &mut State<'a>) -> Field {
        let mut fields = self.fields_of(word, "", state);
        if fields.len() == 1 {
            return fields.remove(0);
        }
        let texts: Vec<String> = fields.into_iter().map(|field| field.text).collect();
        Field::of(&texts.join(" "))
    }

    fn fields_of(&mut self, word: &'a Word, separators: &str, state: &mut State<'a>) -> Vec<Field> {
        let mut fields = Fields::default();
        for (at, piece) in word.iter().enumerate() {
            let (values, is_quoted) = match piece {
                Piece::Bare(text) => {
                    let (home, rest) = split_home(text, at == 0, state);
                    fields.current().push_quoted(home);
                    fields.current().push_bare(rest);
                    if !self.spend((home.len() + text.len()) / BYTES_PER_STEP) {
                        return Vec::new();
                    }
                    continue;
                }
                Piece::Quoted(text) => (vec![text.clone()], true),
                Piece::Variable(variable) => {
                    (self.expand_variable(variable, state), variable.is_quoted)
                }
                Piece::Output { body, is_quoted } => {
                    (vec![self.output_of(body, state)], *is_quoted)
                }
            };
            let bytes: usize = values.iter().map(|value| 1 + value.len()).sum();
            // Each character is looked for among the separators, and may start a word.
            let splitting = if is_quoted {
                0
            } else {
                bytes * separators.len() / SPLIT_TRIES_PER_STEP
            };
            if !self.spend(values.len() / WORDS_PER_STEP + bytes / BYTES_PER_STEP + splitting) {
                return Vec::new();
            }
            for (at, value) in values.iter().enumerate() {
                if at > 0 {
                    fields.finish_one();
                }
                if is_quoted {
                    fields.current().push_quoted(value);
                } else {
                    fields.push_split(value, separators);
                }
            }
        }
        fields.finish_one();
        fields.finished
    }

    /// What the statements print. What they launch is recorded, though nothing is known to depend on it.
    fn output_of(&mut self, body: &'a [Statement], state: &State<'a>) -> String {
        let mut capturing = state.clone();
        capturing.outcome.output = Some(String::new());
        let ends = self.within(|this| this.run_block(body, vec![capturing]));
        let mut outputs = ends.iter().filter_map(|end| end.outcome.output.as_deref());
        match outputs.next() {
            Some(first) if outputs.all(|other| other == first) => {
                first.trim_end_matches('\n').to_owned()
            }
            _ => ANY.to_owned(),
        }
    }

    /// `None` if the field stays as it is. A report lists scripts and programs, so any other name is unknown.
    fn file_names(&mut self, field: &Field, state: &State) -> Option<Vec<String>> {
        if !field.has_wildcard() {
            return None;
        }
        let unknown = || Some(vec![field.text.replace(['*', '?'], ANY)]);
        let Some((dir, name)) = field.split_at_name() else {
            return unknown();
        };
        let Some(real) = self.disk.resolve(&state.process.dir, dir) else {
            return unknown();
        };
        let found = self.list(&real, &name);
        if !self.spend(found.len() * (1 + dir.len() / BYTES_PER_STEP)) {
            return unknown();
        }
        let example = format!("{real}/{}", name.text);
        let would_be_listed = example.ends_with(".sh") && self.disk.is_complete_at(&example);
        if self.disk.is_mounted(&real) || (found.is_empty() && !would_be_listed) {
            return unknown();
        }
        Some(
            found
                .into_iter()
                .map(|name| format!("{dir}{name}"))
                .collect(),
        )
    }
}

/// What a `~` at the start of a word stands for, and the rest.
fn split_home<'t>(text: &'t str, starts_word: bool, state: &'t State) -> (&'t str, &'t str) {
    match text.strip_prefix('~') {
        Some(rest) if starts_word && (rest.is_empty() || rest.starts_with('/')) => {
            (state.get("HOME").unwrap_or(ANY), rest)
        }
        // Another user's.
        Some(rest) if starts_word => (ANY, rest.find('/').map_or("", |at| &rest[at..])),
        _ => ("", text),
    }
}
