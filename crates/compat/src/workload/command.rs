//! Reads a command line for the programs, modules and scripts that it names.

use super::start::Start;
use crate::index::{FileId, Files};
use cudafit_facts::{BinaryKind, Effect, path, words};
use std::collections::BTreeSet;

/// Programs that only start the next word.
const WRAPPERS: &[&str] = &[
    "sh",
    "bash",
    "dash",
    "ash",
    "zsh",
    "env",
    "exec",
    "tini",
    "dumb-init",
    "nohup",
    "time",
    "timeout",
    "sudo",
    "stdbuf",
    "nice",
    "then",
    "do",
    "else",
];

/// Shell commands that never touch a GPU.
const CHORES: &[&str] = &[
    "echo", "sleep", "cd", "set", "export", "true", "tail", "cat", "ls", "mkdir", "while", "done",
    "wait", "tee",
];

/// Every word is looked up along every path, so there is a bound. What lies beyond it is a doubt.
const MAX_WORDS: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Command {
    /// The words in a program's place, as written.
    pub(super) program_words: Vec<String>,
    /// The programs in the report that some word names.
    pub(super) programs: BTreeSet<FileId>,
    /// The top-level modules after `-m`, `import` or `from`.
    pub(super) modules: BTreeSet<String>,
    /// The first word that names a Python.
    pub(super) python: Option<String>,
    /// The last word that starts a program from a volume.
    pub(super) program_on_volume: Option<String>,
    pub(super) is_cut_short: bool,
    effects: BTreeSet<Effect>,
}

impl Command {
    pub(super) fn read(line: &str, files: &Files, start: &Start) -> Self {
        let followed = first_words(line);
        let mut command = Self {
            effects: Effect::of_shell(followed),
            is_cut_short: followed.len() < line.len(),
            ..Self::default()
        };
        for simple in followed.split([';', '&', '|', '\n', '(', ')']) {
            command.read_simple_command(simple, files, start);
        }
        command
    }

    pub(crate) fn has_effect(&self, effect: Effect) -> bool {
        self.effects.contains(&effect)
    }

    pub(super) fn runs_python(&self) -> bool {
        self.python.is_some()
    }

    pub(super) fn program_names(&self) -> impl Iterator<Item = &str> {
        self.program_words.iter().map(|word| path::name(word))
    }

    /// The programs that could be what the GPU is for.
    pub(super) fn working_program_names(&self) -> impl Iterator<Item = &str> {
        self.program_names()
            .filter(|name| !CHORES.contains(name) && !is_shell_script(name))
    }

    fn read_simple_command(&mut self, text: &str, files: &Files, start: &Start) {
        let mut expects_program = true;
        let mut previous = "";
        for word in words(text) {
            let name = path::name(word);
            let places = places_of(word, files, start);
            if is_python(name) {
                self.python.get_or_insert_with(|| word.to_owned());
            } else if expects_program || word.contains('/') {
                self.programs.extend(program_at(&places, files));
            }
            if matches!(previous, "-m" | "import" | "from") {
                self.modules
                    .extend(word.split('.').next().map(str::to_owned));
            }
            self.add_effects_of_scripts(name, &places, files);

            if expects_program && !is_setting(word) {
                if self.starts_from_volume(word, &places, start) {
                    self.program_on_volume = Some(word.to_owned());
                }
                if !is_wrapper(name) && previous != "-m" {
                    self.program_words.push(word.to_owned());
                }
                expects_program = is_wrapper(name) || is_python(name) || is_shell_script(name);
            }
            previous = word;
        }
    }

    fn add_effects_of_scripts(&mut self, name: &str, places: &[String], files: &Files) {
        for (script, effects) in &files.report.scripts {
            // After a `cd` only a script's name is left to go by.
            let has_its_name = name.contains('.') && path::name(script) == name;
            if has_its_name || places.contains(script) {
                self.effects.extend(effects);
            }
        }
    }

    /// A Python script on a volume does not count, since it still imports the image's packages.
    fn starts_from_volume(&self, word: &str, places: &[String], start: &Start) -> bool {
        let name = path::name(word);
        let is_path = word.contains('/') || is_shell_script(name);
        let is_read_by_python = self.runs_python() && !is_python(name);
        is_path && !is_read_by_python && places.first().is_some_and(|it| start.is_mounted(it))
    }
}

/// The line up to its first word beyond the bound.
fn first_words(line: &str) -> &str {
    match words(line).nth(MAX_WORDS) {
        Some(beyond) => &line[..beyond.as_ptr().addr() - line.as_ptr().addr()],
        None => line,
    }
}

/// Where a word could point: below the working directory, or along `PATH`.
fn places_of(word: &str, files: &Files, start: &Start) -> Vec<String> {
    let mut dirs = vec![start.working_dir];
    if !word.contains('/') {
        dirs.extend(start.env.search_path());
    }
    dirs.into_iter()
        .filter_map(|dir| files.resolve(&path::join(dir, word)))
        .collect()
}

fn program_at(places: &[String], files: &Files) -> Option<FileId> {
    let first = places.iter().find_map(|place| files.at(place));
    first.filter(|&id| files.get(id).kind == BinaryKind::Program)
}

pub(super) fn is_wrapper(name: &str) -> bool {
    WRAPPERS.contains(&name)
}

fn is_python(name: &str) -> bool {
    name.strip_prefix("python")
        .is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn is_shell_script(name: &str) -> bool {
    name.ends_with(".sh")
}

/// An option, an assignment or a number, such as a wrapper takes before the program.
fn is_setting(word: &str) -> bool {
    word.starts_with('-') || word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit())
}
