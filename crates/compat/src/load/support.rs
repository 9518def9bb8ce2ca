//! Picks the support libraries whose kernels bear on a root.

use super::runtimes::LoadedRuntimes;
use crate::{
    cuda::Author,
    index::{FileId, Files, Library, PackageId, group_builds},
    tables::packages,
    thresholds,
};
use cudafit_facts::{BinaryKind, libraries, path};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// The wide libraries among `used`, by package and the largest first.
pub(super) fn libraries_among(files: &Files, used: impl Iterator<Item = FileId>) -> Vec<Library> {
    let mut by_package: BTreeMap<Option<PackageId>, Vec<FileId>> = BTreeMap::new();
    for id in used {
        if files.get(id).kind != BinaryKind::Kernels {
            files.budget.spend(files.get(id).path.len());
            by_package.entry(files.package_id(id)).or_default().push(id);
        }
    }
    let mut wide = Vec::new();
    for members in by_package.values() {
        let mut found = group_builds(files, members, Author::Nvidia, stem_of);
        found.sort_by_key(|library| Reverse(library.bytes));
        // A package's narrow libraries are engines for single generations, which it picks by GPU.
        let widest = found.iter().map(|it| it.generations).max().unwrap_or(0);
        found.retain(|library| thresholds::is_wide(library.generations, widest));
        wide.extend(found);
    }
    wide
}

fn stem_of(path: &str) -> String {
    libraries::stem(path::name(path)).to_owned()
}

/// The files that software which is installed or mounted later could use.
pub(super) fn usable_files(files: &Files) -> BTreeSet<FileId> {
    let mut usable = BTreeSet::new();
    for (id, binary) in files.all() {
        let is_tool = binary.kind == BinaryKind::Program
            && packages::is_in_toolkit(&binary.path)
            && !packages::is_sample(&binary.path);
        if binary.damage.is_none()
            && !is_tool
            && !packages::is_in_profiler(&binary.path)
            && !libraries::is_driver(binary.link_name())
        {
            usable.insert(id);
        }
    }
    usable
}

/// Of several runtimes the oldest may be the one that is used. A `libcudart` itself shows it best.
pub(super) fn holder_of_oldest_runtime(files: &Files, among: &BTreeSet<FileId>) -> Option<FileId> {
    let runtimes = LoadedRuntimes::default();
    let ranked = among.iter().filter_map(|&id| {
        let binary = files.get(id);
        let major = runtimes.own(binary)?.version.major;
        let is_only_a_caller = libraries::runtime_in(binary.file_name()).is_none();
        Some((major, is_only_a_caller, id))
    });
    ranked.min().map(|(_, _, id)| id)
}
