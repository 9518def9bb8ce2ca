//! A *head start* is a library that something in Python loads first, so that the loader never searches for it.
//!
//! It only speaks for the image, so it counts whatever may load: in any order, and in any Python of the start.

use super::ld_so::{Cache, Loader};
use crate::{
    doubt::Doubt, follow::PythonRun, index::FileId, tables::libraries::preloads_only_on_request,
    workload::top_of,
};
use cudafit_facts::{BinaryKind, libraries, path, software::python::Library};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// The installed libraries that may be imported, by site and top-level name.
type Imported<'a> = BTreeMap<(&'a str, &'a str), &'a Library>;

#[derive(Default)]
pub(super) struct HeadStarts {
    /// By the stem of a library, an installed package whose Python code names it.
    opened: HashMap<String, Arc<str>>,
    /// By the name that is asked for, the copies that binaries get, each with the file name of one such binary.
    linked: HashMap<String, BTreeMap<FileId, Arc<str>>>,
    is_cut_short: bool,
}

impl HeadStarts {
    pub(super) fn find(loader: &Loader) -> Self {
        let mut imported = Imported::new();
        let mut natives = HashSet::new();
        for run in &loader.start.python_runs {
            add_imported(run, loader, &mut imported);
            natives.extend(run.natives.iter().map(|(file, ..)| *file));
        }
        let mut found = Self::default();
        for (&(_, top), library) in &imported {
            if preloads_only_on_request(top) {
                continue;
            }
            for stem in library.opens.iter().chain(&library.may_open) {
                found.opened.insert(stem.clone(), top.into());
            }
        }
        for (file, binary) in loader.files.budget.limit(loader.files.all()) {
            // Packages hold thousands of files. One with no path of its own nearly always gets the loader's usual copy.
            let has_own_path = binary.rpath.is_some() || binary.runpath.is_some();
            if binary.kind == BinaryKind::Library
                && (natives.contains(&file)
                    || (has_own_path && lies_in(&imported, &binary.path, loader)))
            {
                found.add_linked_by(file, loader);
            }
        }
        found
    }

    /// Whether a copy of this library may be loaded first.
    pub(super) fn has(&self, name: &str) -> bool {
        self.is_cut_short
            || self.opened.contains_key(libraries::stem(name))
            || self.linked.contains_key(name)
    }

    fn add_linked_by(&mut self, file: FileId, loader: &Loader) {
        let name = Arc::<str>::from(loader.files.get(file).file_name());
        let process = loader.load(file, Cache::AsShipped);
        self.is_cut_short |= process.is_cut_short;
        for binding in &process.bindings {
            if let Some(provider) = process.provider_of(binding)
                && !provider.is_neighbour
            {
                let copies = self.linked.entry(binding.name.to_owned()).or_default();
                copies.entry(provider.file).or_insert(Arc::clone(&name));
            }
        }
    }
}

fn lies_in(imported: &Imported, file: &str, loader: &Loader) -> bool {
    path::ancestors(file).any(|dir| {
        loader.files.pay_for_search(dir);
        imported.contains_key(&(dir, path::module_in(dir, file)))
    })
}

/// It goes on past engines, since their parts load libraries too.
fn add_imported<'a>(run: &'a PythonRun, loader: &Loader<'a>, imported: &mut Imported<'a>) {
    let disk = loader.start.disk;
    let mut pending = Vec::from_iter(run.imports.iter().map(|it| (top_of(&it.name), false)));
    let mut seen = HashSet::new();
    while let Some((top, is_optional)) = pending.pop() {
        loader.files.budget.look_up(top.len());
        if loader.files.budget.is_spent() {
            return;
        }
        if !seen.insert((top, is_optional)) {
            continue;
        }
        for site in run.sys_path.sites_with(top, disk) {
            let Some(library) = disk.library(site, top) else {
                continue;
            };
            imported.insert((site, top), library);
            let needed = library.imports.iter().chain(&library.builds_on);
            pending.extend(needed.map(|it| (it.as_str(), is_optional)));
            // Optional imports are followed one level deep, since the next level reaches nearly every library.
            if !is_optional {
                let optional = library.may_import.iter().chain(library.imported_by.keys());
                pending.extend(optional.map(|it| (it.as_str(), true)));
            }
        }
    }
}

/// For a file that lacks the library of this name or some of its symbols, in the process of `entry`.
pub(super) fn doubt(loader: &Loader, entry: FileId, importer: FileId, name: &str) -> Option<Doubt> {
    let files = loader.files;
    let start = loader.start;
    // A program is a process of its own.
    if files.get(entry).kind != BinaryKind::Library {
        return None;
    }
    let mut all_copies = files.named(name).iter();
    let has_good_copy = all_copies.any(|&copy| files.is_complete_for(copy, importer));
    if let Some(module) = &start.changes.preloader
        && (has_good_copy || start.disk.has_data_volume())
    {
        return Some(Doubt::MayPreload(Arc::clone(module)));
    }
    if !has_good_copy {
        return None;
    }
    let head_starts = loader.head_starts();
    if let Some(opener) = head_starts.opened.get(libraries::stem(name)) {
        return Some(Doubt::MayPreload(Arc::clone(opener)));
    }
    for (&copy, linker) in head_starts.linked.get(name).into_iter().flatten() {
        if files.is_complete_for(copy, importer) {
            return Some(Doubt::MayPreload(Arc::clone(linker)));
        }
    }
    head_starts.is_cut_short.then_some(Doubt::LoadCutShort)
}
