//! Finds the programs that may load a library, from names alone and without loading any of them.

use super::ld_so::Loader;
use crate::index::{FileId, Files};
use cudafit_facts::path;
use std::collections::{HashMap, HashSet};

/// The `DT_NEEDED` entries of an image, read backwards.
pub(super) struct Importers<'a> {
    files: &'a Files<'a>,
    /// The names that are asked for, by each file that could answer them.
    answers: HashMap<FileId, Vec<&'a str>>,
    /// The files that ask for each name.
    importers: HashMap<&'a str, Vec<FileId>>,
    /// Every program asks for these.
    preloads: HashSet<&'a str>,
}

impl<'a> Importers<'a> {
    pub(super) fn new(loader: &Loader<'a>) -> Self {
        let files = loader.files;
        let mut importers: HashMap<&str, Vec<FileId>> = HashMap::new();
        for (id, binary) in files.all() {
            for name in &binary.needed {
                importers.entry(path::name(name)).or_default().push(id);
            }
        }
        let preloads: HashSet<&str> = loader.preloads.iter().map(|it| path::name(it)).collect();
        let mut answers: HashMap<FileId, Vec<&str>> = HashMap::new();
        for &name in importers.keys().chain(&preloads) {
            let cached = loader.in_shipped_cache(name).map(|object| object.file);
            for file in files.named(name).iter().copied().chain(cached) {
                answers.entry(file).or_default().push(name);
            }
        }
        Self {
            files,
            answers,
            importers,
            preloads,
        }
    }

    /// Every program outside a package that loads one of `targets`, and perhaps more, in the report's order.
    pub(super) fn loose_programs_reaching(&self, targets: &[FileId]) -> Vec<FileId> {
        let mut reaching = HashSet::new();
        let mut followed_names = HashSet::new();
        let mut pending = targets.to_vec();
        while let Some(file) = pending.pop() {
            for &name in self.answers.get(&file).into_iter().flatten() {
                if self.preloads.contains(name) {
                    return self.loose_programs_among(self.files.ids());
                }
                if followed_names.insert(name) {
                    let importers = &self.importers[name];
                    pending.extend(importers.iter().filter(|&&it| reaching.insert(it)));
                }
            }
        }
        self.loose_programs_among(reaching.into_iter())
    }

    fn loose_programs_among(&self, ids: impl Iterator<Item = FileId>) -> Vec<FileId> {
        let mut programs: Vec<FileId> = ids.filter(|&id| self.files.is_loose_program(id)).collect();
        programs.sort_unstable();
        programs
    }
}
