//! Finds the Python environment that the command and `PATH` select.

use super::{command, start::Start};
use crate::index::{Component, Components, Files, SYSTEM_ENVIRONMENT, environment_of};
use cudafit_facts::{Effect, path};
use std::collections::BTreeSet;

/// Which packages the workload's Python can import.
pub(super) struct PythonScope {
    /// `None` if it is not known, or holds nothing that could use a GPU.
    environment: Option<String>,
    python_path: BTreeSet<String>,
    /// Whether nothing runs that could pick another environment.
    pub(super) is_settled: bool,
}

impl PythonScope {
    pub(super) fn new(files: &Files, components: &Components, start: &Start) -> Self {
        let selected = selected_environment(files, components, start);
        let python_path = start.env.list("PYTHONPATH", &[':']).into_iter();
        let starts_nothing = !start.has_command && start.command.program_words.is_empty();
        Self {
            environment: selected.filter(|it| has_candidates(components, it)),
            python_path: python_path.map(path::clean).collect(),
            is_settled: start.command.runs_python() || starts_nothing,
        }
    }

    pub(super) fn includes(&self, component: &Component) -> bool {
        let (Some(selected), Some(own)) = (&self.environment, component.environment()) else {
            return true;
        };
        let is_on_python_path = component
            .package
            .is_some_and(|package| self.python_path.contains(&package.location));
        selected == own || is_on_python_path
    }
}

fn has_candidates(components: &Components, environment: &str) -> bool {
    components.all().any(|(_, component)| {
        component.environment() == Some(environment)
            && (component.has_kernels() || component.framework.is_some())
    })
}

fn selected_environment(files: &Files, components: &Components, start: &Start) -> Option<String> {
    let program =
        program_given_by_path(start).or_else(|| python_on_path(files, components, start))?;
    // A venv's Python is a link to the system's, but a link in a system directory is only a shortcut.
    let mut dir = files.resolve(path::parent(&program))?;
    if environment_of(&dir) == SYSTEM_ENVIRONMENT {
        dir = path::parent(&files.resolve(&program)?).to_owned();
    }
    Some(environment_of(&dir).to_owned())
}

/// The Python or first program of the command, if it is written as a path into a `bin` directory.
fn program_given_by_path(start: &Start) -> Option<String> {
    let command = &start.command;
    let word = command.python.as_ref().or(command.program_words.first())?;
    if !word.contains('/') {
        return None;
    }
    let program = path::clean(&path::join(start.working_dir, word));
    let is_in_bin = path::name(path::parent(&program)) == "bin";
    if !is_in_bin || command::is_wrapper(path::name(&program)) {
        return None;
    }
    Some(program)
}

fn python_on_path(files: &Files, components: &Components, start: &Start) -> Option<String> {
    if start.command.has_effect(Effect::SwitchesEnvironment) || start.env.is_hidden("PATH") {
        return None;
    }
    if start.env.get("PATH").is_none() && !start.command.runs_python() {
        return None;
    }
    let environments: BTreeSet<&str> = components
        .all()
        .filter_map(|(_, component)| component.environment())
        .collect();
    let name = start.command.python.as_deref().unwrap_or("python3");
    for dir in start.env.search_path().filter_map(|dir| files.resolve(dir)) {
        let python = format!("{dir}/{name}");
        let environment = environment_of(&dir);
        let has_packages = environment != SYSTEM_ENVIRONMENT && environments.contains(environment);
        if has_packages || files.report.interpreters.contains(&python) {
            return Some(python);
        }
    }
    None
}
