//! Picks the few binaries that matter out of an image's thousands.

use super::{architecture, archives::Member};
use crate::{Tree, elf::Symbols, file::BinaryFacts};
use cudafit_facts::{path, relevance};
use std::collections::{BTreeSet, HashSet};

/// Enough to name, where a broken build has left thousands.
const MAX_DAMAGED: usize = 100;

/// A binary that a program in the image could load.
pub(super) struct Loadable<'a> {
    pub(super) path: &'a str,
    pub(super) facts: &'a BinaryFacts,
    /// Every name that it goes by: its own, its soname and those of links to it.
    pub(super) names: Vec<&'a str>,
    /// It lies in conda's cache, and no link from outside leads to it.
    is_spare_copy: bool,
}

pub(super) struct Relevant<'a> {
    /// CUDA code, frameworks, and whatever links them, sorted by path.
    pub(super) files: Vec<Loadable<'a>>,
    /// The symbols of the files that are left out, but export some that are named like CUDA's.
    pub(super) other_exporters: Vec<&'a Symbols>,
    /// The names by which files ask for those that are kept.
    needed_names: HashSet<&'a str>,
}

impl<'a> Relevant<'a> {
    pub(super) fn of(
        tree: &'a Tree,
        members: &'a [Member],
        architecture: &str,
        interpreters: &BTreeSet<&str>,
    ) -> Self {
        let all = loadable_files(tree, members, architecture);
        let (is_chosen, needed_names) = with_dependents(&all, seeds(&all));
        let mut files = Vec::new();
        let mut other_exporters = Vec::new();
        for (file, is_chosen) in all.into_iter().zip(is_chosen) {
            // An interpreter's RPATH is searched for the libraries of every module that it loads.
            let lends_rpath = file.facts.binary.rpath.is_some() && interpreters.contains(file.path);
            if is_chosen || lends_rpath {
                files.push(file);
            } else if file.facts.symbols.has_exports() {
                other_exporters.push(&file.facts.symbols);
            }
        }
        Self {
            files,
            other_exporters,
            needed_names,
        }
    }

    /// Whether a library name leads to CUDA code, or would if it were there.
    pub(super) fn is_wanted(&self, name: &str) -> bool {
        self.needed_names.contains(name) || relevance::is_kept_library(name)
    }
}

impl<'a> Loadable<'a> {
    fn new(file: &'a str, facts: &'a BinaryFacts) -> Self {
        let mut names = vec![path::name(file)];
        names.extend(facts.binary.soname.as_deref());
        Self {
            path: file,
            facts,
            names,
            is_spare_copy: relevance::is_in_conda_cache(file),
        }
    }

    /// Whether it holds CUDA code, or is or needs a library that reports keep.
    fn matters_by_itself(&self) -> bool {
        let binary = &self.facts.binary;
        let needed = binary.needed.iter().map(String::as_str);
        let mut names = self.names.iter().copied().chain(needed);
        binary.has_device_code()
            || !binary.compiler_calls.is_empty()
            || !binary.driver_imports.is_empty()
            || binary.runtime.is_some()
            || binary.compiler.is_some()
            || names.any(relevance::is_kept_library)
    }
}

/// Sorted by path.
fn loadable_files<'a>(
    tree: &'a Tree,
    members: &'a [Member],
    architecture: &str,
) -> Vec<Loadable<'a>> {
    // The loader passes over files built for another processor.
    let machine = architecture::machine(architecture);
    let mut files: Vec<Loadable> = tree
        .binaries()
        .chain(members.iter().map(|(file, facts)| (file.as_str(), *facts)))
        .filter(|(_, facts)| facts.machine.is_none() || facts.machine == machine)
        .map(|(file, facts)| Loadable::new(file, facts))
        .collect();
    files.sort_by_key(|file| file.path);
    files.dedup_by_key(|file| file.path);
    for (link, target) in tree.resolved_links() {
        let Ok(at) = files.binary_search_by(|file| file.path.cmp(&target)) else {
            continue;
        };
        files[at].names.push(path::name(link));
        if !relevance::is_in_conda_cache(link) {
            files[at].is_spare_copy = false;
        }
    }
    files.retain(|file| !file.is_spare_copy);
    files
}

/// The indices of the files that are kept whatever else the image holds.
fn seeds(files: &[Loadable]) -> Vec<usize> {
    let mattering = (0..files.len()).filter(|&at| files[at].matters_by_itself());
    let damaged = (0..files.len()).filter(|&at| files[at].facts.binary.damage.is_some());
    mattering.chain(damaged.take(MAX_DAMAGED)).collect()
}

/// Follows `needed` backwards from the seeds. Gives whether each file was reached, and the names that led there.
fn with_dependents<'a>(files: &[Loadable<'a>], seeds: Vec<usize>) -> (Vec<bool>, HashSet<&'a str>) {
    // Sorted lists take a fraction of the memory of maps to lists, and an image may have a million names.
    let mut needing = Vec::new();
    let mut named = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let needed = file.facts.binary.needed.iter();
        needing.extend(needed.map(|name| (path::name(name), at)));
        named.extend(file.names.iter().map(|&name| (name, at)));
    }
    needing.sort_unstable();
    named.sort_unstable();

    let mut is_reached = vec![false; files.len()];
    let mut needed_names = HashSet::new();
    let mut pending = seeds;
    while let Some(at) = pending.pop() {
        if is_reached[at] {
            continue;
        }
        is_reached[at] = true;
        for &name in &files[at].names {
            let mut dependents = files_with(name, &needing).peekable();
            if dependents.peek().is_some() && needed_names.insert(name) {
                pending.extend(dependents);
                // Another file of the same name could be loaded in its place.
                pending.extend(files_with(name, &named));
            }
        }
    }
    (is_reached, needed_names)
}

fn files_with(name: &str, sorted: &[(&str, usize)]) -> impl Iterator<Item = usize> {
    let first = sorted.partition_point(|(other, _)| *other < name);
    let same = sorted[first..].iter().take_while(move |it| it.0 == name);
    same.map(|&(_, at)| at)
}
