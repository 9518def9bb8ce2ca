//! Picks the scripts that a report has room for.

use super::{cut_short, fallbacks, json_bytes};
use crate::{Tree, file::FileFacts, limits, script::is_package};
use cudafit_facts::{
    BinaryKind, path, relevance,
    software::{
        Body, Script, Software, places,
        python::{EVERY_NAME, Module},
    },
};
use std::collections::{HashMap, HashSet};

/// A tree of scripts is named by this many directories, as `/opt/project` is.
const TREE_DEPTH: usize = 2;

/// A file, and its facts unless it was not read.
type Candidate<'a> = (&'a str, Option<&'a Script>);

/// It needs the sites to be there already.
pub(super) fn add(software: &mut Software, tree: &Tree) {
    let mut found = candidates(software, tree);
    sort_by_use(&mut found);
    let served = served_by_hooks(software);
    let mut module_names = module_names(tree);
    module_names.extend(served.iter().map(String::as_str));
    let mut room = limits::REPORT_SCRIPT_BYTES;
    for (file, script) in found {
        let mut script = script.cloned().unwrap_or_default();
        if let Body::Python(module) = &mut script.body {
            if is_package(file) {
                fallbacks::keep_possible_fallbacks(module, path::parent(file), tree);
            }
            drop_attributes(module, &module_names);
        }
        match room.checked_sub(file.len() + json_bytes(&script)) {
            Some(left) => {
                room = left;
                // A copy has none of the room that the dropped attributes took.
                software.scripts.insert(file.to_owned(), script.clone());
            }
            None => cut_short(software, tree_of(file)),
        }
    }
}

fn candidates<'a>(software: &Software, tree: &'a Tree) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    for (file, facts) in tree.files() {
        let script = match facts {
            FileFacts::Script(facts) => Some(&facts.script),
            FileFacts::Binary(facts) if facts.binary.kind == BinaryKind::Library => None,
            FileFacts::LibraryModule(_) => None,
            _ => continue,
        };
        // A compiled module may import anything, so it is listed as one that was not read.
        let is_listed = script.is_some() || file.ends_with(".py") || is_extension(file);
        if is_listed && is_own(software, file) {
            found.push((file, script));
        }
    }
    found
}

fn is_extension(file: &str) -> bool {
    let name = path::name(file);
    name.ends_with(".so") && !name.starts_with("lib")
}

/// Environments in a cache directory are real, so their programs count.
fn is_own(software: &Software, file: &str) -> bool {
    let is_only_cached =
        relevance::is_in_cache(file) && !places::is_program_dir(path::parent(file));
    places::may_hold_own_scripts(file) && !is_only_cached && !is_in_library(software, file)
}

/// As `pip install --target` leaves them, which may be beside an application's own files.
fn is_in_library(software: &Software, file: &str) -> bool {
    path::ancestors(file).any(|dir| {
        let top = path::module_in(dir, file);
        let site = software.sites.get(dir);
        site.is_some_and(|it| it.libraries.contains_key(top))
    })
}

/// An application is small beside the checkouts of others' projects, and its start scripts lie near its top.
fn sort_by_use(found: &mut [Candidate]) {
    let mut sizes: HashMap<&str, usize> = HashMap::new();
    for (file, _) in found.iter() {
        *sizes.entry(tree_of(file)).or_default() += 1;
    }
    found.sort_by_cached_key(|&(file, _)| {
        let depth = file.matches('/').count();
        let is_near_a_start = depth <= TREE_DEPTH || places::is_program_dir(path::parent(file));
        let size = if is_near_a_start {
            0
        } else {
            sizes[tree_of(file)]
        };
        (size, depth)
    });
}

fn tree_of(file: &str) -> &str {
    let dirs: Vec<&str> = path::ancestors(file).collect();
    let at = dirs.len().saturating_sub(TREE_DEPTH);
    dirs.get(at).copied().unwrap_or("/")
}

/// Every name that a module or package of the image has, and the one that stands for all.
fn module_names(tree: &Tree) -> HashSet<&str> {
    let mut names = HashSet::from([EVERY_NAME]);
    for file in tree.paths_below("") {
        names.extend(path::name(file).split('.').next());
        names.insert(path::name(path::parent(file)));
    }
    names
}

/// A hook may serve a directory under another name than its own.
fn served_by_hooks(software: &Software) -> Vec<String> {
    let names = software.sites.values().flat_map(|it| it.editable.keys());
    names
        .flat_map(|it| it.split('.'))
        .map(str::to_owned)
        .collect()
}

/// `from a import B, C` names two modules that do not exist, and comes to `a`.
fn drop_attributes(module: &mut Module, module_names: &HashSet<&str>) {
    module
        .exports
        .retain(|export| module_names.contains(export.name.as_str()));
    for import in &mut module.imports {
        if let Some((package, last)) = import.name.rsplit_once('.')
            && !module_names.contains(last)
        {
            let is_relative = package.chars().all(|c| c == '.');
            import
                .name
                .truncate(package.len() + usize::from(is_relative));
        }
    }
    module.imports = cudafit_source::python::without_repeats(std::mem::take(&mut module.imports));
}
