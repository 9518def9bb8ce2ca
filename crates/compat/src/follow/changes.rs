//! Notes what a start does to the image's software before the workload runs.

use super::{
    follower::Follower,
    state::{State, States},
    variables::ANY,
    wrappers::value_of_option,
};
use crate::{doubt::Doubt, tables::commands};
use cudafit_facts::{Effect, package_name, path, software::is_known};
use std::{collections::BTreeSet, sync::Arc};

/// Of each kind. A finding names one doubt, and a start that installs more names them all.
const MAX_DOUBTS: usize = 16;
const MAX_NAMES: usize = 256;

/// Looking through this many of an older report's scripts costs a step.
const SCRIPTS_PER_STEP: usize = 16;

#[derive(Debug, Clone, Default)]
pub(crate) struct Changes {
    /// Why the programs and packages that run may not be the image's.
    pub(crate) doubts: Vec<Doubt>,
    /// The packages that are installed or removed by name.
    pub(crate) packages: BTreeSet<String>,
    /// Whether the loader may find other files.
    pub(crate) edits_loader: bool,
    /// A module of the application that names a CUDA library, or opens one that it does not name. That copy may load first.
    pub(crate) preloader: Option<Arc<str>>,
    /// Whether a script that was not read sets variables that say how kernels are loaded.
    pub(crate) sets_cuda_variables: bool,
    /// The files and directories that are written to.
    written: BTreeSet<String>,
}

impl Changes {
    pub(crate) fn doubt(&mut self, doubt: Doubt) {
        let is_strongest = self.doubts.iter().all(|it| doubt.leaves() < it.leaves());
        if is_strongest || (self.doubts.len() < MAX_DOUBTS && !self.doubts.contains(&doubt)) {
            self.doubts.push(doubt);
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for doubt in &other.doubts {
            self.doubt(doubt.clone());
        }
        self.packages.extend(other.packages.iter().cloned());
        self.edits_loader |= other.edits_loader;
        self.preloader = self.preloader.take().or(other.preloader.clone());
        self.sets_cuda_variables |= other.sets_cuda_variables;
    }

    /// All the text that a copy of it holds anew.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.packages.iter().chain(&self.written)
    }

    pub(super) fn is_written(&self, real: &str) -> bool {
        let mut places = path::ancestors(real).chain([real]);
        places.any(|place| self.written.contains(place))
    }

    pub(super) fn has_written_in(&self, real_dir: &str) -> bool {
        let mut written = self.written.iter();
        self.is_written(real_dir) || written.any(|it| path::parent(it) == real_dir)
    }

    /// `words` are an installer's arguments.
    pub(super) fn install(&mut self, words: &[String]) {
        self.doubt(Doubt::InstallsSoftware);
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            // `torch==2.8.0`, `jax[cuda12]`, `conda-forge::cupy`, `/wheels/torch-2.8.0-cp312-linux.whl`
            let requirement = path::name(word.rsplit("::").next().unwrap_or(word));
            let is_wheel = requirement.ends_with(".whl");
            let mut parts =
                requirement.split(|c| "=<>!~[@; ".contains(c) || (is_wheel && c == '-'));
            if self.packages.len() < MAX_NAMES {
                self.packages.extend(parts.next().map(package_name));
            }
        }
    }
}

impl<'a> Follower<'a> {
    /// For a program that installs only if it is told to.
    pub(super) fn run_installer(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        let subcommand = arguments.iter().find(|word| !word.starts_with('-'));
        let installs = |word: &String| commands::INSTALL_WORDS.contains(&word.as_str());
        if arguments.iter().any(installs) || subcommand.is_some_and(|it| !is_known(it)) {
            self.changes.install(arguments);
        }
        state.after_chore()
    }

    pub(super) fn run_builder(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        if !matches!(arguments, [only] if only == "--version" || only == "-V") {
            self.changes.doubt(Doubt::InstallsSoftware);
        }
        state.after_chore()
    }

    pub(super) fn run_loader_tool(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        let only_prints = arguments
            .iter()
            .any(|it| it == "-p" || it.starts_with("--print"));
        self.changes.edits_loader |= !only_prints;
        state.after_chore()
    }

    pub(super) fn run_copier(&mut self, arguments: &[String], state: State<'a>) -> States<'a> {
        let operands: Vec<&String> = arguments.iter().filter(|it| !it.starts_with('-')).collect();
        if let [.., source, destination] = operands[..]
            && !is_data(source)
        {
            self.note_written(destination, &state);
        }
        state.after_chore()
    }

    /// Any of its operands may be a file that it writes. Other words, such as sed's commands, name no file that matters.
    pub(super) fn run_editor(
        &mut self,
        name: &str,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        let is_in_place = |word: &String| word.starts_with("-i") || word.starts_with("--in-place");
        if name == "sed" && !arguments.iter().any(is_in_place) {
            return state.after_chore();
        }
        for word in arguments.iter().filter(|it| !is_data(it)) {
            match word.split_once('=') {
                _ if word.contains("://") => self.note_written(path::name(word), &state),
                Some((option, file)) if option.starts_with("--") => self.note_written(file, &state),
                _ if !word.starts_with('-') => self.note_written(word, &state),
                _ => {}
            }
        }
        state.after_chore()
    }

    pub(super) fn run_unpacker(
        &mut self,
        name: &str,
        arguments: &[String],
        state: State<'a>,
    ) -> States<'a> {
        if let [clone, .., destination] = arguments
            && clone == "clone"
        {
            self.note_written(destination, &state);
        }
        let unpacks = match name {
            "git" => arguments
                .iter()
                .any(|it| commands::CHECKOUT_WORDS.contains(&it.as_str())),
            "tar" => extracts(arguments),
            _ => true,
        };
        if unpacks {
            let dir = value_of_option(arguments, &["-C", "--directory", "-d"]);
            self.note_written(dir.unwrap_or("."), &state);
        }
        state.after_chore()
    }

    pub(super) fn note_written(&mut self, place: &str, state: &State) {
        if place.is_empty() {
            return;
        }
        let name = path::name(place);
        self.changes.edits_loader |=
            place.contains("ld.so") || place.contains("compat") || name.contains(".so");
        let Some(real) = self.disk.resolve(&state.process.dir, place) else {
            if path::site_packages(&format!("{place}/")).is_some() {
                self.changes.doubt(Doubt::InstallsSoftware);
            }
            return;
        };
        // `ln` and `mv` replace a link, and not what it leads to.
        let named = self.find_at(place, state).path;
        if path::site_packages(&format!("{real}/")).is_some() {
            self.changes.doubt(Doubt::InstallsSoftware);
        } else if path::name(&real).starts_with("lib") {
            self.changes.edits_loader = true;
        }
        if self.changes.written.len() < MAX_NAMES {
            self.changes.written.extend([named, real]);
        }
    }

    /// The script is followed as the image has it all the same.
    pub(super) fn doubt_if_written(&mut self, real: &str) {
        if self.changes.is_written(real) {
            self.changes.doubt(Doubt::MayBeReplaced(real.into()));
        }
    }

    /// All that the first scanner kept of a script. After a `cd` only its name is left to go by.
    pub(super) fn apply_effects_of(&mut self, script: &str, state: &mut State) {
        let name = path::name(script);
        let scripts = &self.files.report.scripts;
        if !self.spend(scripts.len() / SCRIPTS_PER_STEP) {
            return;
        }
        let namesakes = scripts.iter().filter(|(file, _)| path::name(file) == name);
        for effect in namesakes.flat_map(|(_, effects)| effects) {
            match effect {
                Effect::InstallsPackages => self.changes.doubt(Doubt::InstallsSoftware),
                Effect::EditsLibraryPath => self.changes.edits_loader = true,
                Effect::SetsCudaVariables => self.changes.sets_cuda_variables = true,
                Effect::SwitchesEnvironment => {
                    state.process.variables.prepend_to_path(ANY);
                }
            }
        }
    }
}

/// tar's first word needs no dash.
fn extracts(arguments: &[String]) -> bool {
    let mut letters = arguments
        .iter()
        .filter(|it| it.starts_with('-') && !it.starts_with("--"));
    arguments
        .first()
        .is_some_and(|it| it.contains('x') || !is_known(it))
        || letters.any(|it| it.contains('x'))
        || arguments.iter().any(|it| it == "--extract")
}

fn is_data(file: &str) -> bool {
    commands::DATA_ENDINGS.iter().any(|it| file.ends_with(it))
}
