//! Walks an application's own modules, from its entry point to the installed libraries.

mod imports;
mod natives;

use super::{
    PythonRun, Reach, SysPath,
    editables::Editables,
    modules::{self, Place},
    path_edits,
    through_libraries::ThroughLibraries,
};
use crate::{
    doubt::Doubt,
    follow::{follower::Follower, state::State},
    trail::{Link, Trail},
};
use cudafit_facts::{
    libraries, path,
    software::{
        Body, is_known, places,
        python::{Module, PathEdit, Use},
    },
};
use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
    rc::Rc,
};

/// Looking up this many names costs a step of the budget. A large project checked out in full has 20,000 imports.
const LOOKUPS_PER_STEP: usize = 2;

/// Comparing this many file names costs as much as one lookup.
const NAMES_PER_LOOKUP: usize = 64;

/// The commands of one application that are followed. With more it counts as dynamic.
const MAX_COMMANDS: usize = 32;

/// What messages call a module that has no file.
const INLINE_CODE: &str = "the code in the command";

/// Where a Python starts.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::follow) enum EntryPoint<'a> {
    /// The path of one of the report's scripts.
    File(String),
    /// As with `-m`.
    Module(String),
    /// A module that is imported, and then served.
    Application(String),
    /// The library of a launcher.
    Import(String),
    Code(Cow<'a, Module>),
    /// The name of code that cannot be read.
    Unseen(String),
}

pub(super) struct Walked {
    pub(super) run: PythonRun,
    /// What its modules may start, each with the way to that module.
    pub(super) commands: Vec<(Vec<String>, Trail)>,
}

/// How a module comes to be loaded.
#[derive(Clone)]
struct Arrival {
    reach: Reach,
    is_main: bool,
    /// It ends with the importer.
    trail: Trail,
}

impl Arrival {
    /// That of a package around the module, which is never the program itself.
    fn as_import(&self) -> Self {
        Self {
            is_main: false,
            ..self.clone()
        }
    }
}

pub(super) struct Walk<'f, 'a> {
    follower: &'f mut Follower<'a>,
    working_dir: Rc<str>,
    walked: Walked,
    pending: VecDeque<(String, Arrival)>,
    /// Of files and of dotted names, the surest way so far.
    reached: HashMap<String, Reach>,
    /// Of top-level names, and of the dotted ones that a hook serves.
    roots: HashMap<String, Place>,
    editables: Editables<'a>,
    through_libraries: ThroughLibraries,
    lookups: usize,
}

impl<'f, 'a> Walk<'f, 'a> {
    pub(super) fn new(follower: &'f mut Follower<'a>, sys_path: SysPath, state: &State) -> Self {
        let editables = Editables::of(&sys_path, follower.disk);
        let run = PythonRun {
            sys_path,
            ..PythonRun::default()
        };
        Self {
            follower,
            working_dir: Rc::clone(&state.process.dir),
            walked: Walked {
                run,
                commands: Vec::new(),
            },
            pending: VecDeque::new(),
            reached: HashMap::new(),
            roots: HashMap::new(),
            editables,
            through_libraries: ThroughLibraries::default(),
            lookups: 0,
        }
    }

    pub(super) fn finish(mut self, entries: &[EntryPoint]) -> Walked {
        self.pay(self.editables.count() / NAMES_PER_LOOKUP);
        let dirs = &self.walked.run.sys_path.dirs;
        if let Place::File(file) = modules::find_in(dirs, "sitecustomize", self.follower.disk) {
            self.enter(&EntryPoint::File(file));
        }
        for entry in entries {
            self.enter(entry);
        }
        while !self.follower.files.budget.is_spent() {
            if let Some((file, arrival)) = self.pending.pop_front() {
                self.read_file(&file, &arrival);
            } else if let Some(wanted) = self.through_libraries.pop() {
                self.import_for_library(wanted);
            } else {
                break;
            }
        }
        self.walked
    }

    fn enter(&mut self, entry: &EntryPoint) {
        let mut arrival = Arrival {
            reach: Reach::Sure,
            is_main: matches!(
                entry,
                EntryPoint::File(_) | EntryPoint::Module(_) | EntryPoint::Code(_)
            ),
            trail: self.follower.context.trail.clone(),
        };
        match entry {
            EntryPoint::File(file) => self.load(file, &arrival),
            EntryPoint::Code(module) => {
                arrival.trail = arrival.trail.then(Link::Runs, INLINE_CODE);
                self.read_module(module, None, &arrival);
            }
            EntryPoint::Import(name) => {
                self.import(name, None, &arrival);
            }
            EntryPoint::Module(name) | EntryPoint::Application(name) => {
                match self.import(name, None, &arrival) {
                    Place::Library | Place::File(_) => {}
                    Place::Package(dirs, init) => {
                        match modules::find_in(&dirs, "__main__", self.follower.disk) {
                            Place::File(main) if arrival.is_main => self.load(&main, &arrival),
                            _ if init.is_some() && !arrival.is_main => {}
                            _ => self.pass_unread(name, &arrival),
                        }
                    }
                    Place::Unseen | Place::Nowhere => self.pass_unread(name, &arrival),
                }
            }
            EntryPoint::Unseen(name) => self.pass_unread(name, &arrival),
        }
    }

    fn pass_unread(&mut self, name: &str, arrival: &Arrival) {
        let name = if is_known(name) {
            name
        } else {
            "code that cannot be seen"
        };
        let run = &mut self.walked.run;
        let slot = if arrival.is_main || arrival.reach == Reach::Sure {
            &mut run.unread
        } else {
            &mut run.dynamic
        };
        slot.get_or_insert_with(|| arrival.trail.then(Link::Runs, name));
    }

    fn note_dynamic(&mut self, arrival: &Arrival) {
        let run = &mut self.walked.run;
        run.dynamic.get_or_insert_with(|| arrival.trail.clone());
    }

    /// Whether this is the surest way to it so far.
    fn is_news(&mut self, key: &str, reach: Reach) -> bool {
        if self.reached.get(key).is_some_and(|known| *known >= reach) {
            return false;
        }
        self.reached.insert(key.to_owned(), reach);
        true
    }

    fn load(&mut self, file: &str, arrival: &Arrival) {
        if self.is_news(file, arrival.reach) || arrival.is_main {
            // What is sure comes first, so that few modules are read twice.
            match arrival.reach {
                Reach::Sure => self.pending.push_front((file.to_owned(), arrival.clone())),
                _ => self.pending.push_back((file.to_owned(), arrival.clone())),
            }
        }
    }

    fn read_file(&mut self, file: &str, arrival: &Arrival) {
        self.follower.doubt_if_written(file);
        let link = match arrival.reach {
            _ if arrival.is_main => Link::Runs,
            Reach::Sure => Link::Imports,
            _ => Link::MayImport,
        };
        let within = Arrival {
            trail: arrival.trail.then(link, file),
            ..*arrival
        };
        self.follower.files.budget.keep(within.trail.bytes());
        if let Some(id) = self.follower.files.at(file) {
            self.walked
                .run
                .natives
                .push((id, arrival.reach, within.trail));
            return;
        }
        match self
            .follower
            .disk
            .software
            .scripts
            .get(file)
            .map(|it| &it.body)
        {
            Some(Body::Python(module)) => self.read_module(module, Some(file), &within),
            _ if arrival.is_main => self.pass_unread(file, arrival),
            _ => self.note_dynamic(&within),
        }
    }

    /// Its `arrival` ends with the module itself.
    fn read_module(&mut self, module: &Module, file: Option<&str>, arrival: &Arrival) {
        for edit in &module.path_edits {
            self.edit_path(edit, file, arrival);
        }
        self.note_changes(module, file.unwrap_or(INLINE_CODE), arrival.reach);
        // The whole of a command's script is to import its library.
        let is_command =
            arrival.is_main && file.is_some_and(|it| places::is_program_dir(path::parent(it)));
        for import in &module.imports {
            if let Some(mut next) = arrival_of(import, arrival) {
                let known = self.walked.run.imports.len();
                next.is_main = false;
                self.import(&import.name, file, &next);
                for added in &mut self.walked.run.imports[known..] {
                    added.is_entry = is_command && added.reach == Reach::Sure;
                }
            }
        }
        for library in &module.libraries {
            if let Some(next) = arrival_of(library, arrival) {
                self.open(&library.name, &next);
            }
        }
        let commands = &mut self.walked.commands;
        let room = MAX_COMMANDS.saturating_sub(commands.len());
        commands.extend(
            module
                .commands
                .iter()
                .take(room)
                .map(|it| (it.clone(), arrival.trail.clone())),
        );
        if module.is_dynamic || module.commands.len() > room {
            self.note_dynamic(arrival);
        }
    }

    fn note_changes(&mut self, module: &Module, name: &str, reach: Reach) {
        let changes = &mut self.follower.changes;
        if module.hides_gpus && reach == Reach::Sure {
            changes.doubt(Doubt::GpusHidden);
        } else if module.hides_gpus || module.may_hide_gpus {
            changes.doubt(Doubt::MayHideGpus(name.into()));
        }
        if module.edits_libraries {
            changes.doubt(Doubt::EditsLibraries(name.into()));
        }
        let mut named = module.libraries.iter();
        if module.opens_unnamed || named.any(|it| libraries::is_cuda(&it.name)) {
            changes.preloader.get_or_insert_with(|| name.into());
        }
    }

    fn pay(&mut self, lookups: usize) -> bool {
        self.lookups += lookups;
        let steps = self.lookups / LOOKUPS_PER_STEP;
        self.lookups %= LOOKUPS_PER_STEP;
        self.follower.spend(steps)
    }

    /// The order of edits and imports is not kept, so an edit that could hide a library is a doubt.
    fn edit_path(&mut self, edit: &PathEdit, file: Option<&str>, arrival: &Arrival) {
        let disk = self.follower.disk;
        let real = disk.resolve(&self.working_dir, edit.dir());
        if path_edits::may_bring_libraries(real.as_deref(), disk) {
            let editor = file.unwrap_or(INLINE_CODE);
            self.follower
                .changes
                .doubt(Doubt::EditsSysPath(editor.into()));
            self.note_dynamic(arrival);
        }
        path_edits::apply(&mut self.walked.run.sys_path, edit, real, file);
        self.roots.clear();
    }
}

/// `None` if it happens only where the module is the program, and it is not.
fn arrival_of(used: &Use, importer: &Arrival) -> Option<Arrival> {
    Some(Arrival {
        reach: importer.reach.min(Reach::of(used.when, importer.is_main)?),
        ..importer.clone()
    })
}
