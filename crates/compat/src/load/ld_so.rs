//! A model of the order in which glibc loads shared libraries.

use super::{
    head_starts::HeadStarts,
    process::{Binding, Object, ObjectId, Process, Via},
    search::LIBRARY_PATH_SEPARATORS,
    search_paths::SearchPaths,
};
use crate::{
    doubt::Doubt,
    index::{FileId, Files},
    tables::libraries::preloads_only_on_request,
    workload::Start,
};
use cudafit_facts::{BinaryKind, libraries, path};
use std::cell::{Cell, OnceCell};

/// How many files one judge loads in all. Thousands of roots may each load thousands of libraries,
/// which no index makes linear, so there is a bound.
const LOAD_BUDGET: usize = 250_000;

/// Beyond the budget a process is followed this far, which is still all of a typical one.
const FILES_BEYOND_BUDGET: usize = 64;

/// An object goes into a few tables, and whoever asked for the process goes through them all again.
const OBJECT_STEPS: usize = 16;

/// Most NVIDIA runtimes rebuild the loader's cache from `ld.so.conf` when a container starts, and some do not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Cache {
    AsShipped,
    Rebuilt,
}

pub(crate) struct Loader<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) start: &'a Start<'a>,
    /// The names in `LD_PRELOAD` and `/etc/ld.so.preload`.
    pub(super) preloads: Vec<&'a str>,
    pub(super) search_paths: SearchPaths<'a>,
    /// Only a process that lacks something needs them.
    head_starts: OnceCell<HeadStarts>,
    files_loaded: Cell<usize>,
    processes_cut_short: Cell<usize>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(files: &'a Files<'a>, start: &'a Start<'a>) -> Self {
        let mut preloads = start.env.list("LD_PRELOAD", &[' ', ':']);
        preloads.extend(files.report.loader.preload.iter().map(String::as_str));
        preloads.retain(|name| !name.is_empty());
        Self {
            files,
            start,
            preloads,
            search_paths: SearchPaths::new(files),
            head_starts: OnceCell::new(),
            files_loaded: Cell::new(0),
            processes_cut_short: Cell::new(0),
        }
    }

    /// Starts a program, or opens a library from its environment's Python.
    pub(crate) fn load(&self, entry: FileId, cache: Cache) -> Process<'a> {
        let mut process = Process::default();
        for file in self.interpreter_for(entry).into_iter().chain([entry]) {
            self.add(&mut process, self.opened_by_path(file), None);
        }
        self.preload(&mut process, cache);

        let is_over_budget = self.files_loaded.get() >= LOAD_BUDGET;
        // Breadth first, as glibc does.
        let mut requester = ObjectId::FIRST;
        while let Some(object) = process.object(requester) {
            let importer = object.file;
            if is_over_budget && process.objects().len() > FILES_BEYOND_BUDGET {
                process.is_cut_short = true;
                self.processes_cut_short.update(|count| count + 1);
                break;
            }
            for name in self.files.budget.limit(&self.files.get(importer).needed) {
                self.files.budget.look_up(name.len());
                let provider = process
                    .object_named(name)
                    .or_else(|| self.load_needed(&mut process, entry, requester, name, cache));
                process.bindings.push(Binding {
                    importer,
                    name,
                    provider,
                });
            }
            requester = requester.next();
        }
        self.files_loaded
            .update(|count| count + process.objects().len());
        process
    }

    pub(super) fn head_starts(&self) -> &HeadStarts {
        self.head_starts.get_or_init(|| HeadStarts::find(self))
    }

    pub(crate) fn library_path(&self) -> Vec<&'a str> {
        self.start
            .env
            .list("LD_LIBRARY_PATH", LIBRARY_PATH_SEPARATORS)
    }

    /// Runs a step, and gives a doubt with its result if any process that it loaded was cut short.
    pub(crate) fn watching<T>(&self, step: impl FnOnce() -> T) -> (T, Option<Doubt>) {
        let before = self.processes_cut_short.get();
        let result = step();
        let is_cut_short = self.processes_cut_short.get() > before;
        (result, is_cut_short.then_some(Doubt::LoadCutShort))
    }

    /// What `dlopen` would give `entry`, or, with no entry, a program with no paths of its own.
    pub(crate) fn open(&self, entry: Option<FileId>, name: &str, cache: Cache) -> Option<Object> {
        if !self.may_find(name) {
            return None;
        }
        let mut process = Process::default();
        let mut requester = ObjectId::FIRST;
        if let Some(entry) = entry {
            process = self.load(entry, cache);
            requester = process.object_of(entry)?;
        } else {
            self.preload(&mut process, cache);
        }
        match process.object_named(name) {
            Some(loaded) => process.object(loaded).cloned(),
            None => self.search(&process, requester, name, cache),
        }
    }

    /// What `dlopen` would give a file of a process that `entry` started.
    pub(super) fn open_within(
        &self,
        process: &Process,
        entry: FileId,
        opener: FileId,
        name: &str,
        cache: Cache,
    ) -> Option<Object> {
        match process.object_named(name) {
            Some(loaded) => process.object(loaded).cloned(),
            None => self.find_needed(process, entry, process.object_of(opener)?, name, cache),
        }
    }

    /// Of several files that go by a name, the one that the importer's own RPATH or RUNPATH leads to.
    pub(crate) fn pinned_copy(&self, importer: FileId, name: &str) -> Option<FileId> {
        if self.files.named(name).len() < 2 || !self.files.has_one_origin(importer) {
            return None;
        }
        let mut process = Process::default();
        let requester = self.add(&mut process, self.opened_by_path(importer), None);
        let found = self.search(&process, requester, name, Cache::AsShipped)?;
        matches!(found.via, Some(Via::Rpath | Via::Runpath)).then_some(found.file)
    }

    fn load_needed(
        &self,
        process: &mut Process<'a>,
        entry: FileId,
        requester: ObjectId,
        name: &'a str,
        cache: Cache,
    ) -> Option<ObjectId> {
        let mut object = self.find_needed(process, entry, requester, name, cache)?;
        object.parent = Some(requester);
        Some(self.add(process, object, Some(name)))
    }

    fn find_needed(
        &self,
        process: &Process,
        entry: FileId,
        requester: ObjectId,
        name: &str,
        cache: Cache,
    ) -> Option<Object> {
        let importer = process.object(requester)?.file;
        if self.opens_by_path(entry, name)
            && let Some(copy) = self.beside_in_python(entry, importer, name)
        {
            return Some(self.opened_by_path(copy));
        }
        self.in_archives(importer, name)
            .or_else(|| self.search(process, requester, name, cache))
            .or_else(|| self.neighbour(entry, importer, name))
            .or_else(|| self.beside_plug_in(entry, name))
    }

    fn preload(&self, process: &mut Process<'a>, cache: Cache) {
        for &name in self.files.budget.limit(&self.preloads) {
            if let Some(mut object) = self.search(process, ObjectId::FIRST, name, cache) {
                object.via = Some(Via::Preload);
                self.add(process, object, Some(name));
            }
        }
    }

    fn add(&self, process: &mut Process<'a>, object: Object, name: Option<&'a str>) -> ObjectId {
        self.files.budget.spend(OBJECT_STEPS);
        let soname = self.files.get(object.file).soname.as_deref();
        process.add(object, soname.into_iter().chain(name))
    }

    fn opened_by_path(&self, file: FileId) -> Object {
        Object {
            file,
            origin: path::parent(&self.files.get(file).path).to_owned(),
            parent: None,
            via: None,
            is_neighbour: false,
        }
    }

    /// Conda's Python has an RPATH, which everything that it opens inherits.
    fn interpreter_for(&self, entry: FileId) -> Option<FileId> {
        if self.files.get(entry).kind != BinaryKind::Library {
            return None;
        }
        let bin = format!("{}/bin", self.files.environment(entry)?);
        let from_bin = self.files.report.interpreters.range(bin.clone()..);
        self.files
            .budget
            .limit(from_bin)
            .take_while(|python| python.starts_with(&bin))
            .filter(|python| path::parent(python) == bin)
            .find_map(|python| self.files.at(python))
    }

    /// Whether the Python library of `entry`, or one that it imports, opens a library of this name before it loads.
    fn opens_by_path(&self, entry: FileId, name: &str) -> bool {
        let file = &self.files.get(entry).path;
        let disk = self.start.disk;
        let Some((site, top)) = path::python_library(file) else {
            return false;
        };
        let Some(own) = disk.library(site, top) else {
            return false;
        };
        let imported = own.imports.iter().chain(&own.builds_on);
        let mut all = imported
            .map(String::as_str)
            .chain([top])
            .filter(|top| !preloads_only_on_request(top))
            .filter_map(|top| disk.library(site, top));
        libraries::is_cuda(name) && all.any(|library| library.opens.contains(libraries::stem(name)))
    }

    /// A program that opens a plug-in by its path also puts the plug-in's directory on the library path.
    fn beside_plug_in(&self, entry: FileId, name: &str) -> Option<Object> {
        let plug_in = self.files.get(entry);
        if plug_in.kind != BinaryKind::Library || !self.start.may_be_plug_in(&plug_in.path) {
            return None;
        }
        let beside = format!("{}/{name}", path::parent(&plug_in.path));
        Some(self.opened_by_path(self.files.at(&beside)?))
    }

    /// Whoever unpacks a library from an archive unpacks what that needs too, and from the same archive if it can.
    fn in_archives(&self, importer: FileId, name: &str) -> Option<Object> {
        let archive_of = |id| path::archive_of(&self.files.get(id).path);
        let own = archive_of(importer)?;
        let copies = self.files.budget.limit(self.files.named(name)).copied();
        let packed = copies.filter(|&id| archive_of(id).is_some());
        let nearest = packed.min_by_key(|&id| archive_of(id) != Some(own))?;
        Some(self.opened_by_path(nearest))
    }

    fn neighbour(&self, entry: FileId, importer: FileId, name: &str) -> Option<Object> {
        let copy = self.beside_in_python(entry, importer, name)?;
        Some(Object {
            is_neighbour: true,
            ..self.opened_by_path(copy)
        })
    }

    /// The copy that a Python package would open by its path.
    fn beside_in_python(&self, entry: FileId, importer: FileId, name: &str) -> Option<FileId> {
        if libraries::is_driver(name) {
            return None;
        }
        let copies = self.files.named_beside(entry, name).iter().copied();
        copies.min_by_key(|&copy| !self.files.is_complete_for(copy, importer))
    }
}
