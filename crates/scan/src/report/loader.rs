//! Gathers what an image tells glibc's loader.

use super::relevance::Relevant;
use crate::{Tree, file::FileFacts, ldso, limits};
use cudafit_facts::{ConfDir, LoaderConfig, path};
use std::collections::{BTreeMap, BTreeSet};

/// On one `include` line. Real ones have one.
const MAX_PATTERNS: usize = 8;

/// The paths that one pattern is tried on.
const MAX_CANDIDATES: usize = 4 * limits::CONF_DIRS;

/// Of the cache and the preloads it keeps only the names that lead to CUDA code.
pub(super) fn config(tree: &Tree, relevant: &Relevant) -> LoaderConfig {
    let mut conf = Vec::new();
    read_conf(tree, ldso::CONF, &mut BTreeSet::new(), &mut conf);
    LoaderConfig {
        conf,
        cache: cache(tree, relevant),
        preload: preload(tree, relevant),
    }
}

fn cache(tree: &Tree, relevant: &Relevant) -> BTreeMap<String, String> {
    let Some(FileFacts::LoaderCache(entries)) = tree.facts_at(ldso::CACHE) else {
        return BTreeMap::new();
    };
    // In reverse, so that the first entry for a name stays.
    entries
        .iter()
        .rev()
        .filter(|(name, _)| relevant.is_wanted(name))
        .cloned()
        .collect()
}

fn preload(tree: &Tree, relevant: &Relevant) -> Vec<String> {
    lines(tree, ldso::PRELOAD)
        .flat_map(|line| line.split([' ', '\t', ':']))
        .filter(|name| relevant.is_wanted(path::name(name)))
        .take(limits::CONF_DIRS)
        .map(str::to_owned)
        .collect()
}

/// Without comments and empty lines.
fn lines<'a>(tree: &'a Tree, file: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let text = match tree.facts_at(file) {
        Some(FileFacts::LoaderText(text)) => text,
        _ => "",
    };
    text.lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
}

fn read_conf(tree: &Tree, file: &str, seen: &mut BTreeSet<String>, dirs: &mut Vec<ConfDir>) {
    if seen.len() >= limits::CONF_DIRS || !seen.insert(file.to_owned()) {
        return;
    }
    for line in lines(tree, file).take(limits::CONF_DIRS) {
        if let Some(("include", patterns)) = line.split_once([' ', '\t']) {
            for pattern in patterns.split_whitespace().take(MAX_PATTERNS) {
                for included in expand(tree, &path::join(path::parent(file), pattern)) {
                    read_conf(tree, included, seen, dirs);
                }
            }
        } else if line.starts_with('/')
            && line.len() <= limits::PATH_BYTES
            && dirs.len() < limits::CONF_DIRS
        {
            dirs.push(ConfDir {
                dir: path::clean(line),
                file: file.to_owned(),
            });
        }
    }
}

/// The files that match a pattern with at most one `*`, in its last part.
fn expand<'a>(tree: &'a Tree, pattern: &str) -> Vec<&'a str> {
    let Some(dir) = tree.resolve(path::parent(pattern)) else {
        return Vec::new();
    };
    let glob = path::name(pattern);
    tree.paths_below(&dir)
        .take(MAX_CANDIDATES)
        .filter(|file| path::parent(file) == dir && matches(glob, path::name(file)))
        .collect()
}

fn matches(glob: &str, name: &str) -> bool {
    match glob.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == glob,
    }
}
