//! A *head start* is a library that something in a Python process loads first, so that the loader never searches for it.
//!
//! The order of imports is not known, so this only gives a doubt.

use super::{
    ld_so::{Cache, Loader},
    process::{Binding, Process},
};
use crate::{doubt::Doubt, follow::PythonRun, index::FileId, workload::top_of};
use cudafit_facts::{BinaryKind, libraries, software::python::Library};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// What importing the start's installed libraries loads. Each is with the top-level name of one that does so.
#[derive(Default)]
pub(super) struct HeadStarts {
    /// The stems of the libraries that their Python opens.
    opened: HashMap<String, Arc<str>>,
    /// By the name that is asked for, the copies that their binaries get.
    linked: HashMap<String, BTreeMap<FileId, Arc<str>>>,
}

impl HeadStarts {
    pub(super) fn find(loader: &Loader) -> Self {
        let mut head_starts = Self::default();
        let mut seen = HashSet::new();
        for run in &loader.start.python_runs {
            for (top, library) in imported_libraries(run, loader) {
                let top = Arc::<str>::from(top);
                for stem in &library.opens {
                    head_starts
                        .opened
                        .entry(stem.clone())
                        .or_insert(Arc::clone(&top));
                }
                let files = library.loads.iter().flat_map(|it| loader.files.named(it));
                for &file in files.filter(|&&file| seen.insert(file)) {
                    head_starts.add_process(&loader.load(file, Cache::AsShipped), &top);
                }
            }
        }
        head_starts
    }

    fn add_process(&mut self, process: &Process, top: &Arc<str>) {
        for binding in &process.bindings {
            if let Some(provider) = process.provider_of(binding) {
                let copies = self.linked.entry(binding.name.to_owned()).or_default();
                copies.entry(provider.file).or_insert(Arc::clone(top));
            }
        }
    }
}

/// With those that they import or build on, in turn.
fn imported_libraries<'a>(run: &'a PythonRun, loader: &Loader<'a>) -> Vec<(&'a str, &'a Library)> {
    let disk = loader.start.disk;
    let mut pending = Vec::from_iter(run.imports.iter().map(|it| top_of(&it.name)));
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(top) = pending.pop() {
        if !seen.insert(top) {
            continue;
        }
        for site in run.sys_path.sites_with(top, disk) {
            if let Some(library) = disk.library(site, top) {
                let needed = library.imports.iter().chain(&library.builds_on);
                pending.extend(needed.map(String::as_str));
                found.push((top, library));
            }
        }
    }
    found
}

/// For a binding of the process of `entry`, to which the loader's own search gives `found`, or nothing.
pub(super) fn doubt(
    loader: &Loader,
    entry: FileId,
    binding: &Binding,
    found: Option<FileId>,
) -> Option<Doubt> {
    // A program is a process of its own.
    if loader.files.get(entry).kind != BinaryKind::Library {
        return None;
    }
    let start = loader.start;
    let has_other = |copies: &[FileId]| copies.iter().any(|&copy| Some(copy) != found);
    if let Some(module) = &start.changes.preloader
        && (has_other(loader.files.named(binding.name)) || !start.disk.mounts.is_empty())
    {
        return Some(Doubt::MayPreload(Arc::clone(module)));
    }
    let head_starts = loader.head_starts();
    if let Some(top) = head_starts.opened.get(libraries::stem(binding.name))
        && has_other(loader.files.named_beside(entry, binding.name))
    {
        return Some(Doubt::MayPreload(Arc::clone(top)));
    }
    let mut copies = head_starts.linked.get(binding.name)?.iter();
    let (_, top) = copies.find(|(copy, _)| Some(**copy) != found)?;
    Some(Doubt::MayPreload(Arc::clone(top)))
}
