//! Finds an image's Python interpreters, by their names.

use crate::Tree;
use cudafit_facts::{path, relevance, software::places};
use std::collections::BTreeSet;

/// Real images have a few for each environment.
const MAX_INTERPRETERS: usize = 1000;

/// Links count too.
pub(super) fn find(tree: &Tree) -> BTreeSet<&str> {
    tree.paths_below("")
        .filter(|file| is_interpreter(file))
        .take(MAX_INTERPRETERS)
        .collect()
}

fn is_interpreter(file: &str) -> bool {
    places::python_version(path::name(file)).is_some()
        && path::name(path::parent(file)) == "bin"
        && !relevance::is_in_conda_cache(file)
}
