//! Finds the side libraries that their package picks by GPU.

use super::root::FastPath;
use crate::{
    Capability,
    cuda::Author,
    index::{Files, Library},
};
use std::collections::HashMap;

/// A family of libraries has a few members, and each is checked for every other.
const MAX_SIBLINGS: usize = 8;

/// One for each of `sides`.
pub(super) fn among(files: &Files, main: &Library, sides: &[&Library]) -> Vec<FastPath> {
    let mut families: HashMap<String, Vec<&Library>> = HashMap::new();
    for &side in sides {
        families
            .entry(family_of(files, side))
            .or_default()
            .push(side);
    }
    let oldest_of_package = oldest_gpu(files, main);
    let mut fast_paths = Vec::new();
    for &side in sides {
        let family = families[&family_of(files, side)].iter();
        let siblings = family
            .filter(|it| it.builds != side.builds)
            .take(MAX_SIBLINGS);
        fast_paths.push(FastPath {
            starts_later: oldest_gpu(files, side) > oldest_of_package,
            siblings: siblings
                .filter_map(|it| files.kernels(it.builds[0], Author::Other))
                .collect(),
        });
    }
    fast_paths
}

/// `_fa2.so` and `_fa3.so` are of one family.
fn family_of(files: &Files, library: &Library) -> String {
    let path = &files.get(library.builds[0]).path;
    files.budget.spend(path.len());
    path.replace(|c: char| c.is_ascii_digit(), "")
}

fn oldest_gpu(files: &Files, library: &Library) -> Option<Capability> {
    let mut targets = Vec::new();
    for kernels in library
        .builds
        .iter()
        .filter_map(|&id| files.kernels(id, Author::Other))
    {
        files.budget.spend(kernels.effort());
        targets.extend(
            kernels
                .cubin_targets()
                .into_iter()
                .chain(kernels.ptx_targets()),
        );
    }
    targets.into_iter().map(|target| target.capability()).min()
}
