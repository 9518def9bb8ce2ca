//! Follows the tools that pick a Python environment: conda, uv and their like.

use super::{
    follower::Follower,
    state::{State, States, Status},
    variables::ANY,
    wrappers::value_of_option,
};
use crate::{
    doubt::Doubt,
    tables::python::{ProjectTool, VALUED_RUN_OPTIONS},
};
use cudafit_facts::{path, software::is_known};
use std::collections::BTreeSet;

/// Sorting a prefix among the others, and taking its path apart.
const STEPS_PER_PREFIX: usize = 24;

impl<'a> Follower<'a> {
    /// As a program. `conda activate` is a function of the shell, and [`Self::switch_conda`] follows it.
    pub(super) fn run_conda(&mut self, arguments: &[String], mut state: State<'a>) -> States<'a> {
        let (_, rest) = split_options(arguments);
        match rest {
            [run, rest @ ..] if run == "run" => {
                let (options, command) = split_options(rest);
                if let Some(dir) = value_of_option(options, &["--cwd"]) {
                    self.change_dir(dir, &mut state);
                }
                let named = value_of_option(options, &["-n", "--name", "-p", "--prefix"]);
                let attached = options.iter().find_map(|it| it.strip_prefix("-n"));
                let name = named
                    .or(attached)
                    .or(state.get("CONDA_PREFIX"))
                    .unwrap_or("base")
                    .to_owned();
                let mut ends = Vec::new();
                for activated in self.activate_conda(&name, state) {
                    ends.extend(self.execute(command, activated));
                }
                ends
            }
            // Scripts hand what these print to `eval`.
            [shell, rest @ ..] if shell.starts_with("shell") => {
                match rest {
                    [hook, ..] if hook == "hook" && shell != "shell" => {
                        state.print("conda activate base")
                    }
                    [verb, name, ..] if verb == "activate" => {
                        state.print(&format!("conda activate {name}"))
                    }
                    _ => {}
                }
                state.ending(Status::Succeeded)
            }
            [info, base] if info == "info" && base == "--base" => {
                state.print(&self.conda_prefix("base").unwrap_or(ANY.to_owned()));
                state.ending(Status::Succeeded)
            }
            _ => self.run_installer(arguments, state),
        }
    }

    /// `None` unless the arguments are those of `activate` or `deactivate`.
    pub(super) fn switch_conda(
        &mut self,
        arguments: &[String],
        state: &State<'a>,
    ) -> Option<States<'a>> {
        let mut state = state.clone();
        match arguments.first()?.as_str() {
            "activate" => {
                let name = arguments[1..].iter().find(|word| !word.starts_with('-'));
                Some(self.activate_conda(name.map_or("base", String::as_str), state))
            }
            "deactivate" => {
                deactivate("CONDA_PREFIX", &mut state);
                Some(state.ending(Status::Succeeded))
            }
            _ => None,
        }
    }

    pub(super) fn activate_conda(&mut self, name: &str, mut state: State<'a>) -> States<'a> {
        let prefix = if name.contains('/') {
            self.environment_at(name, &state)
        } else {
            self.conda_prefix(name).unwrap_or(ANY.to_owned())
        };
        let variables = &mut state.process.variables;
        variables.prepend_to_path(&format!("{prefix}/bin"));
        variables.set_exported("CONDA_PREFIX", &prefix);
        variables.set_exported("CONDA_DEFAULT_ENV", name);
        let states = state.ending(Status::Succeeded);
        self.source_each_in(&format!("{prefix}/etc/conda/activate.d"), states)
    }

    /// One that the image lacks is made at start, or lies on a volume that is not known.
    fn environment_at(&self, dir: &str, state: &State) -> String {
        match self.disk.resolve(&state.process.dir, dir) {
            Some(prefix) if self.disk.holds(&prefix) || self.disk.is_mounted(&prefix) => prefix,
            _ => ANY.to_owned(),
        }
    }

    /// `None` unless exactly one environment could have this name.
    fn conda_prefix(&self, name: &str) -> Option<String> {
        let report = self.files.report;
        let bins = report
            .interpreters
            .iter()
            .map(|python| path::parent(python));
        let bins = bins.chain(self.disk.software.programs.keys().map(String::as_str));
        let places =
            report.interpreters.len() + self.disk.software.programs.len() + report.packages.len();
        self.files.budget.spend(STEPS_PER_PREFIX * places);
        let mut prefixes: BTreeSet<&str> = bins.map(path::parent).collect();
        prefixes.extend(
            report
                .packages
                .iter()
                .map(|it| crate::index::environment_of(&it.location)),
        );
        let mut found = BTreeSet::new();
        for prefix in prefixes {
            let is_in_envs = path::name(path::parent(prefix)) == "envs";
            if name != "base" {
                found.extend((is_in_envs && path::name(prefix) == name).then_some(prefix));
            } else if !is_in_envs
                && is_named_like_conda(prefix)
                // conda's compilers have a prefix of their own within it.
                && !path::ancestors(prefix).any(|outer| found.contains(outer))
            {
                found.insert(prefix);
            }
        }
        (found.len() == 1).then(|| found.into_iter().collect())
    }

    /// For an `activate` script that the report does not hold.
    pub(super) fn activate_unseen(
        &mut self,
        script: &str,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        match (arguments.first(), script.rsplit_once('/')) {
            (Some(name), _) => self.activate_conda(name, state),
            (None, None) => self.activate_conda("base", state),
            (None, Some((bin, _))) => {
                let prefix = self.environment_at(&format!("{bin}/.."), &state);
                activate_venv(&prefix, &mut state);
                state.ending(Status::Succeeded)
            }
        }
    }

    pub(super) fn run_project_tool(
        &mut self,
        tool: &ProjectTool,
        arguments: &[String],
        mut state: State<'a>,
    ) -> States<'a> {
        let (general, rest) = split_options(arguments);
        let Some(("run", rest)) = rest.split_first().map(|(word, rest)| (word.as_str(), rest))
        else {
            return self.run_installer(arguments, state);
        };
        let (options, command) = split_options(rest);
        let options = [general, options].concat();
        if let Some(dir) = value_of_option(&options, &["--directory", "-C"]) {
            self.change_dir(dir, &mut state);
        }
        let keeps_environment = tool.keeps_environment.is_empty()
            || state.process.variables.is_on("UV_NO_SYNC")
            || options
                .iter()
                .any(|it| tool.keeps_environment.contains(&it.as_str()));
        if let Some(added) = value_of_option(&options, &["--with", "--with-requirements"]) {
            self.changes
                .install(&Vec::from_iter(added.split(',').map(str::to_owned)));
        } else if !keeps_environment || options.iter().any(|it| it == "--isolated") {
            self.changes.doubt(Doubt::InstallsSoftware);
        }
        if let Some(prefix) = self.project_environment(tool, &options, &state) {
            activate_venv(&prefix, &mut state);
        }
        // uv hands a script, or a module after `-m`, to Python.
        let python: &[&str] = match command.first() {
            _ if options.iter().any(|it| it == "-m" || it == "--module") => &["python", "-m"],
            Some(word) if word.ends_with(".py") => &["python"],
            _ => &[],
        };
        let argv = python
            .iter()
            .map(|it| (*it).to_owned())
            .chain(command.iter().cloned());
        self.execute(&argv.collect::<Vec<_>>(), state)
    }

    /// `None` if the command runs with `PATH` as it is.
    fn project_environment(
        &self,
        tool: &ProjectTool,
        options: &[String],
        state: &State,
    ) -> Option<String> {
        if let Some(python) =
            value_of_option(options, &["-p", "--python"]).or(state.get("UV_PYTHON"))
            && python.contains("/bin/")
        {
            return Some(self.environment_at(path::parent(path::parent(python)), state));
        }
        let prefers_active = tool.may_keep_it_elsewhere
            || options
                .iter()
                .any(|it| it == "--active" || it == "--no-project");
        if prefers_active && let Some(active) = state.get("VIRTUAL_ENV") {
            return Some(self.environment_at(active, state));
        }
        let project = value_of_option(options, &["--project"]).unwrap_or(".");
        let Some(project) = self.disk.resolve(&state.process.dir, project) else {
            return Some(ANY.to_owned());
        };
        let below = match value_of_option(options, &["-e", "--environment"]) {
            Some(name) => &format!("{}/{name}", path::parent(tool.environment)),
            None => state
                .get("UV_PROJECT_ENVIRONMENT")
                .filter(|it| is_known(it))
                .unwrap_or(tool.environment),
        };
        for dir in [project.as_str()]
            .into_iter()
            .chain(path::ancestors(&project))
            .chain([""])
        {
            let prefix = path::join(dir, below);
            if self.disk.holds(&prefix) || self.disk.is_mounted(&prefix) {
                return Some(prefix);
            }
        }
        if !tool.may_keep_it_elsewhere {
            return None;
        }
        let mut kept = self
            .disk
            .software
            .venvs
            .keys()
            .filter(|it| it.contains("/virtualenvs/"));
        match (kept.next(), kept.next()) {
            (Some(only), None) => Some(only.clone()),
            (None, _) if self.disk.lists_software() => None,
            _ => Some(ANY.to_owned()),
        }
    }
}

fn is_named_like_conda(prefix: &str) -> bool {
    let name = path::name(prefix);
    ["conda", "forge", "mamba"]
        .iter()
        .any(|part| name.contains(part))
}

fn activate_venv(prefix: &str, state: &mut State) {
    state
        .process
        .variables
        .prepend_to_path(&format!("{prefix}/bin"));
    state.process.variables.set_exported("VIRTUAL_ENV", prefix);
}

/// Takes the environment that this variable names off `PATH`.
pub(super) fn deactivate(variable: &str, state: &mut State) {
    let entry = format!("{}/bin:", state.get(variable).unwrap_or(ANY));
    let path = state
        .get("PATH")
        .unwrap_or_default()
        .replacen(&entry, "", 1);
    state.process.variables.set("PATH", &path);
    state.process.variables.unset(variable);
}

/// The options at the start, and the words after them.
fn split_options(words: &[String]) -> (&[String], &[String]) {
    let mut at = 0;
    while let Some(word) = words.get(at).filter(|word| word.starts_with('-')) {
        at += if VALUED_RUN_OPTIONS.contains(&word.as_str()) {
            2
        } else {
            1
        };
        if word == "--" {
            break;
        }
    }
    words.split_at(at.min(words.len()))
}
