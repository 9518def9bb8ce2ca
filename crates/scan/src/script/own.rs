//! Reads one of an image's own scripts, in shell or in Python.

use super::{is_package, seal, texts};
use crate::{
    effects::{self, Summary},
    limits,
    memory::weight::Json,
};
use cudafit_facts::{
    path,
    relevance::is_secret_name,
    software::{
        Body, Script, UNKNOWN, places,
        python::Module,
        shell::{Command, Input, Piece, Word, text_of},
    },
};
use cudafit_source::{python, shell};
use serde::{Deserialize, Serialize};

/// The shell scripts in a distribution's own directories are its tools, unless they are short or named for a start.
const MAX_SYSTEM_SCRIPT_BYTES: u64 = 512;
const START_NAMES: &[&str] = &[".sh", "entry", "launch", "run", "serve", "start"];

/// Linux reads no more of a `#!` line.
const MAX_FIRST_LINE_BYTES: usize = 255;

/// pip and uv start a Python script so where its interpreter's path is too long for a `#!` line, or may move.
const PYTHON_THROUGH_SHELL: &[u8] = b"#!/bin/sh\n'''exec' ";

/// The statements, commands and pieces of shell weigh this many times what strings do.
const SHELL_WEIGHT_FACTOR: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Shell,
    Python,
    Other,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScriptFacts {
    /// With its words sealed.
    pub(crate) script: Script,
    pub(crate) summary: Summary,
}

impl Language {
    pub(super) fn of(file: &str, size: u64, start: &[u8]) -> Option<Self> {
        let interpreter = interpreter_in(start);
        let is_for_python = |word: &String| places::python_version(path::name(word)).is_some();
        let language = if file.ends_with(".py")
            || start.starts_with(PYTHON_THROUGH_SHELL)
            || interpreter.iter().any(is_for_python)
        {
            Self::Python
        } else if interpreter.iter().any(|word| places::is_shell(word))
            || (interpreter.is_empty() && places::is_named_like_shell(file))
        {
            Self::Shell
        } else if !interpreter.is_empty() || is_bare_bytecode(file) {
            Self::Other
        } else {
            return None;
        };
        (language == Self::Python || !is_system_tool(file, size)).then_some(language)
    }
}

fn is_bare_bytecode(file: &str) -> bool {
    file.ends_with(".pyc") && path::name(path::parent(file)) != "__pycache__"
}

fn is_system_tool(file: &str, size: u64) -> bool {
    let name = path::name(file);
    let is_for_start = START_NAMES.iter().any(|part| name.contains(part));
    let dir = path::parent(file);
    let is_service_hook = path::is_within(path::parent(dir), "/etc");
    let is_long_tool = places::is_system_program_dir(dir) && size > MAX_SYSTEM_SCRIPT_BYTES;
    (is_long_tool || is_service_hook) && !is_for_start
}

/// The words of a `#!` line.
fn interpreter_in(bytes: &[u8]) -> Vec<String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Some(rest) = bytes.strip_prefix(b"#!") else {
        return Vec::new();
    };
    let text = String::from_utf8_lossy(&rest[..rest.len().min(MAX_FIRST_LINE_BYTES)]);
    let line = text.lines().next().unwrap_or_default();
    line.split_whitespace().map(str::to_owned).collect()
}

/// `rest` starts with the interpreter's path, or with shell that finds the one beside the script.
fn python_through_shell(file: &str, rest: &[u8]) -> String {
    let text = String::from_utf8_lossy(&rest[..rest.len().min(limits::PATH_BYTES)]);
    let word = text.split(" \"$0\"").next().unwrap_or_default();
    match word.trim_matches(['"', '\'']) {
        named if named.starts_with('/') && !named.contains('\n') => named.to_owned(),
        _ => format!("{}/python", path::parent(file)),
    }
}

impl ScriptFacts {
    /// `bytes` is `None` if the file is too long to read.
    pub(super) fn read(file: &str, language: Language, bytes: Option<&[u8]>) -> Self {
        let mut facts = Self {
            script: Script::default(),
            summary: Summary::default(),
        };
        let Some(bytes) = bytes else {
            return facts;
        };
        facts.script.interpreter = match bytes.strip_prefix(PYTHON_THROUGH_SHELL) {
            Some(rest) => vec![python_through_shell(file, rest)],
            None => interpreter_in(bytes),
        };
        match language {
            // As a zipapp is.
            _ if bytes.contains(&0) => {}
            Language::Shell if file.ends_with(".env") => {
                if let Some(text) = without_secrets(&String::from_utf8_lossy(bytes)) {
                    facts.read_shell(&text);
                }
            }
            Language::Shell => facts.read_shell(&String::from_utf8_lossy(bytes)),
            Language::Python => {
                let mut module = python::parse(bytes);
                if is_package(file) {
                    let package = path::name(path::parent(file));
                    module.exports = python::exports(bytes);
                    module.bound_names = python::bound_names(bytes, package);
                }
                facts.summary = effects::of_python(&module);
                facts.script.body = Body::Python(Box::new(module));
            }
            Language::Other => {}
        }
        texts::rewrite(&mut facts.script, &mut seal::seal);
        facts
    }

    fn read_shell(&mut self, text: &str) {
        self.summary = effects::of_shell(text);
        if let Some(mut block) = shell::parse(text) {
            texts::each_command(&mut block, &mut read_inline_python);
            self.script.body = Body::Shell(block);
        }
    }

    pub(crate) fn weight(&self) -> usize {
        let script = Json::of(&self.script).weight();
        let body = match self.script.body {
            Body::Shell(_) => SHELL_WEIGHT_FACTOR * script,
            Body::Python(_) => size_of::<Module>() + script,
            Body::Unread => script,
        };
        size_of::<Self>() + body + self.summary.weight()
    }
}

/// Most `.env` files are never sourced, so their passwords are not quoted, and would be parsed as commands. `None`
/// unless each line sets a variable.
fn without_secrets(dotenv: &str) -> Option<String> {
    let mut text = String::new();
    let lines = dotenv.trim_start_matches('\u{feff}').lines().map(str::trim);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (target, value) = line.split_once('=')?;
        let name = target.strip_prefix("export ").unwrap_or(target);
        if name.contains(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != '_') {
            return None;
        }
        if is_secret_name(name) || value.contains(|c| " &;|()<>`".contains(c)) {
            text += &format!("{target}={UNKNOWN}\n");
        } else {
            text += &format!("{line}\n");
        }
    }
    Some(text)
}

/// Replaces the code that a command hands to Python by what that code imports.
fn read_inline_python(command: &mut Command) {
    let Some(python_at) = command.words.iter().position(may_name_python) else {
        return;
    };
    let arguments = &mut command.words[python_at + 1..];
    let option = arguments.iter().position(|word| text_of(word) == "-c");
    let code = match (option, &mut command.input) {
        (Some(at), _) => arguments.get_mut(at + 1),
        (None, Some(Input::Text(text))) => Some(text),
        (None, _) => None,
    };
    // A variable alone could be any code.
    if let Some(code) = code
        && code.iter().any(|piece| matches!(piece, Piece::Quoted(_)))
    {
        command.python = Some(Box::new(python::parse(text_of(code).as_bytes())));
        *code = vec![Piece::unknown()];
    }
}

fn may_name_python(word: &Word) -> bool {
    match &word[..] {
        [Piece::Variable(variable)] => variable.name.to_ascii_uppercase().contains("PY"),
        _ => places::python_version(path::name(&text_of(word))).is_some(),
    }
}
