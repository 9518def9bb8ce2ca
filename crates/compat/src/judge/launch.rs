//! What a container's command, variables and volumes say about what will run, and what they leave in doubt.

use super::files::{Files, Id, SYSTEM, environment_of};
use crate::{Container, tables::packages};
use cudafit_facts::{BinaryKind, Effect, path};
use std::collections::{BTreeMap, BTreeSet};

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

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Every word is looked up along every path, so each has a bound. What lies beyond one is a doubt.
const MAX_WORDS: usize = 4096;
const MAX_PATH_ENTRIES: usize = 256;
const MAX_VALUE_BYTES: usize = 16 << 10;

/// Each is the reason why an error of some kind is not proof.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    /// The GPU may not be for CUDA at all.
    pub(super) unused: Option<String>,
    /// The programs and packages that run may not be the image's.
    pub(super) software: Option<String>,
    /// The loader may search elsewhere.
    pub(super) library_path: Option<String>,
}

pub(super) struct Launch<'a> {
    files: &'a Files<'a>,
    container: &'a Container,
    pub(super) env: BTreeMap<&'a str, &'a str>,
    /// The variables that are too long to follow.
    oversized: BTreeSet<&'a str>,
    pub(super) working_dir: &'a str,
    mounts: Vec<String>,
    /// The words in a program's place, as written.
    commands: Vec<String>,
    /// The programs in the report that some word names.
    pub(super) programs: BTreeSet<Id>,
    /// The top-level modules after `-m`, `import` or `from`.
    pub(super) modules: BTreeSet<String>,
    /// The first word that names a Python.
    python: Option<String>,
    pub(super) effects: BTreeSet<Effect>,
    pub(super) doubts: Doubts,
}

impl<'a> Launch<'a> {
    pub(super) fn new(files: &'a Files<'a>, container: &'a Container) -> Self {
        let config = &files.report.config;
        let mut env: BTreeMap<&str, &str> = config
            .env
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        for (name, value) in &container.env {
            match value {
                Some(value) => env.insert(name, value),
                None => env.remove(name.as_str()),
            };
        }
        let is_oversized = |value: &str| {
            value.len() > MAX_VALUE_BYTES || value.matches([':', ';']).count() >= MAX_PATH_ENTRIES
        };
        let oversized = env
            .extract_if(.., |_, value| is_oversized(value))
            .map(|(name, _)| name)
            .collect();
        let argv: [&[String]; 2] = match (container.command.is_empty(), container.args.is_empty()) {
            (false, _) => [&container.command, &container.args],
            (true, false) => [&config.entrypoint, &container.args],
            (true, true) => [&config.entrypoint, &config.cmd],
        };
        let line = argv.concat().join(" ");
        let mut launch = Self {
            files,
            container,
            env,
            oversized,
            working_dir: Some(
                container
                    .working_dir
                    .as_deref()
                    .unwrap_or(&config.working_dir),
            )
            .filter(|dir| !is_oversized(dir))
            .unwrap_or_default(),
            mounts: container
                .mounts
                .iter()
                .filter_map(|mount| files.resolve(mount))
                .collect(),
            commands: Vec::new(),
            programs: BTreeSet::new(),
            modules: BTreeSet::new(),
            python: None,
            effects: Effect::of_shell(&line),
            doubts: Doubts::default(),
        };
        let mut count = 0;
        for command in line.split([';', '&', '|', '\n', '(', ')']) {
            let words: Vec<&str> = cudafit_facts::words(command).collect();
            launch.read_command(&words[..words.len().min(MAX_WORDS.saturating_sub(count))]);
            count += words.len();
        }
        if count > MAX_WORDS {
            launch.doubts.software = Some("the command is too long to follow".to_owned());
        }
        launch.find_doubts();
        launch
    }

    fn read_command(&mut self, words: &[&str]) {
        let mut in_program_place = true;
        for (at, &word) in words.iter().enumerate() {
            let name = path::name(word);
            let places = self.places_of(word);
            let is_python = name
                .strip_prefix("python")
                .is_some_and(|v| v.chars().all(|c| c.is_ascii_digit() || c == '.'));
            if is_python {
                self.python.get_or_insert_with(|| word.to_owned());
            } else if in_program_place || word.contains('/') {
                let program = places.iter().find_map(|place| self.files.at(place));
                self.programs
                    .extend(program.filter(|&id| self.files.get(id).kind == BinaryKind::Program));
            }
            if at > 0 && matches!(words[at - 1], "-m" | "import" | "from") {
                self.modules
                    .extend(word.split('.').next().map(str::to_owned));
            }
            // After a `cd` only a script's name is left to go by.
            let scripts = self.files.report.scripts.iter();
            let started = scripts.filter(|(script, _)| {
                places.contains(script) || (name.contains('.') && path::name(script) == name)
            });
            self.effects
                .extend(started.flat_map(|(_, effects)| effects));

            if !in_program_place
                || word.starts_with('-')
                || word.contains('=')
                || word.starts_with(|c: char| c.is_ascii_digit())
            {
                continue;
            }
            let is_module = at > 0 && words[at - 1] == "-m";
            let is_read_by_python = self.python.is_some() && !is_python;
            let from_volume = word.contains('/') || name.ends_with(".sh");
            if from_volume
                && !is_read_by_python
                && places.first().is_some_and(|place| self.is_mounted(place))
            {
                self.doubts.software = Some(format!("the command runs {word} from a volume"));
            }
            if !WRAPPERS.contains(&name) && !is_module {
                self.commands.push(word.to_owned());
            }
            in_program_place = WRAPPERS.contains(&name) || is_python || name.ends_with(".sh");
        }
    }

    /// Where a word could point: below the working directory, or along `PATH`.
    fn places_of(&self, word: &str) -> Vec<String> {
        let on_path = self.search_path().filter(|_| !word.contains('/'));
        let places = std::iter::once(self.working_dir)
            .chain(on_path)
            .map(|dir| path::join(dir, word));
        places
            .filter_map(|place| self.files.resolve(&place))
            .collect()
    }

    fn search_path(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.env
            .get("PATH")
            .copied()
            .unwrap_or(DEFAULT_PATH)
            .split(':')
            .map(|dir| dir.trim_end_matches('/'))
    }

    fn find_doubts(&mut self) {
        let names: Vec<&str> = self
            .command_names()
            .filter(|name| !CHORES.contains(name) && !name.ends_with(".sh"))
            .collect();
        let first = names.first();
        let only_non_compute = names
            .iter()
            .all(|name| packages::is_non_compute_command(name))
            && self.modules.is_empty();
        let capabilities = self
            .env
            .get("NVIDIA_DRIVER_CAPABILITIES")
            .copied()
            .unwrap_or("all");
        self.doubts.unused = if let Some(name) = first.filter(|_| only_non_compute) {
            Some(format!(
                "the command runs {name}, which needs none of the image's kernels"
            ))
        } else if matches!(self.env.get("CUDA_VISIBLE_DEVICES"), Some(&"" | &"-1")) {
            Some("CUDA_VISIBLE_DEVICES hides every GPU".to_owned())
        } else if !capabilities.is_empty()
            && !capabilities.contains("all")
            && !capabilities.contains("compute")
        {
            Some("NVIDIA_DRIVER_CAPABILITIES does not ask for compute".to_owned())
        } else {
            None
        };

        let installs = self.effects.contains(&Effect::InstallsPackages);
        self.doubts.software = (self.doubts.software.take())
            .or_else(|| {
                installs.then(|| "the start command installs or builds software".to_owned())
            })
            .or_else(|| self.volume_on("PATH").filter(|_| self.python.is_some()))
            .or_else(|| self.volume_on("PYTHONPATH"));

        let edits = self.effects.contains(&Effect::EditsLibraryPath);
        let hidden = ["LD_LIBRARY_PATH", "LD_PRELOAD"]
            .into_iter()
            .find(|name| self.is_hidden(name));
        self.doubts.library_path = (edits
            .then(|| "the start command edits the library path".to_owned()))
        .or_else(|| {
            hidden.map(|name| {
                format!("{name} cannot be followed; it may come from a Secret or ConfigMap")
            })
        })
        .or_else(|| self.volume_on("LD_LIBRARY_PATH"))
        .or_else(|| self.doubts.software.clone());
    }

    fn volume_on(&self, variable: &str) -> Option<String> {
        let mut dirs = self
            .env
            .get(variable)?
            .split(':')
            .filter_map(|dir| self.files.resolve(&path::join(self.working_dir, dir)));
        dirs.find(|dir| self.is_mounted(dir))
            .map(|dir| format!("{dir}, on {variable}, is a volume"))
    }

    pub(super) fn is_mounted(&self, path: &str) -> bool {
        self.mounts.iter().any(|mount| path::is_within(path, mount))
    }

    /// Whether a variable may have a value that cannot be seen. A listed variable outranks `envFrom`.
    pub(super) fn is_hidden(&self, name: &str) -> bool {
        match self.container.env.get(name) {
            _ if self.oversized.contains(name) => true,
            Some(value) => value.is_none(),
            None => self
                .container
                .hidden_env_prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix.as_str())),
        }
    }

    pub(super) fn command_names(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().map(|word| path::name(word))
    }

    pub(super) fn runs_python(&self) -> bool {
        self.python.is_some()
    }

    /// Whether the Python environment is settled: nothing runs that could pick another.
    pub(super) fn pins_environment(&self) -> bool {
        self.runs_python()
            || (self.container.command.is_empty()
                && self.files.report.config.cmd.is_empty()
                && self.commands.is_empty())
    }

    /// The one of `environments` that the command and `PATH` select.
    pub(super) fn environment(&self, environments: &BTreeSet<&str>) -> Option<String> {
        let word = self.python.as_ref().or(self.commands.first());
        let given = word
            .filter(|word| word.contains('/'))
            .map(|word| path::clean(&path::join(self.working_dir, word)));
        let given = given.filter(|program| {
            path::name(path::parent(program)) == "bin" && !WRAPPERS.contains(&path::name(program))
        });
        if given.is_none()
            && (self.effects.contains(&Effect::SwitchesEnvironment) || self.is_hidden("PATH"))
        {
            return None;
        }
        let interpreters = &self.files.report.interpreters;
        let name = self.python.as_deref().unwrap_or("python3");
        let on_path = || {
            let dirs = self
                .search_path()
                .filter(|_| self.env.contains_key("PATH") || self.runs_python());
            let mut dirs = dirs.filter_map(|dir| self.files.resolve(dir));
            let serves = |dir: &String| {
                let environment = environment_of(dir);
                interpreters.contains(&format!("{dir}/{name}"))
                    || (environment != SYSTEM && environments.contains(environment))
            };
            dirs.find(serves).map(|dir| format!("{dir}/{name}"))
        };
        let program = given.or_else(on_path)?;
        // A venv's Python is a link to the system's, but a link in a system directory is only a shortcut.
        let mut dir = self.files.resolve(path::parent(&program))?;
        if environment_of(&dir) == SYSTEM {
            dir = path::parent(&self.files.resolve(&program)?).to_owned();
        }
        Some(environment_of(&dir).to_owned())
    }
}
