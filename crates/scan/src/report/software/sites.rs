//! Finds the directories of installed Python libraries, and how those libraries lead to each other.

use super::{json_bytes, library::Modules, modules_in, requirements::Requirements, start_up};
use crate::{Tree, limits};
use cudafit_facts::{
    Package, Report, libraries, path, relevance,
    software::{
        Software,
        python::{Library, is_identifier},
    },
};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Libraries lead to CUDA code through chains that are far shorter.
const MAX_CHAIN: usize = 8;

/// Each costs a walk through the importing library. transformers has about twenty.
const MAX_TRACED: usize = 64;

/// By their top-level names.
type Libraries<'a> = BTreeMap<&'a str, Modules<'a>>;

/// An image whose libraries are too many to keep is judged without them.
pub(super) fn add(software: &mut Software, tree: &Tree, report: &Report, packages: &[Package]) {
    let dirs = site_dirs(tree, packages);
    if dirs.len() > limits::REPORT_SITES {
        return give_up(software);
    }
    let mut found: BTreeMap<&str, Libraries> = BTreeMap::new();
    for (dir, listed) in dirs {
        let mut libraries = libraries_in(tree, dir);
        if let Some(listed) = listed {
            libraries.retain(|top, _| listed.contains(top));
        }
        found.insert(dir, libraries);
    }
    let importable = importable_names(tree, &found);
    let mut requirements = Requirements::of(packages);
    let kept = KeptFiles::of(report);
    for (dir, libraries) in &found {
        let mut site = start_up::site_at(tree, dir);
        for (top, modules) in libraries {
            let Some(required) = requirements.modules_for(dir, top) else {
                return give_up(software);
            };
            let mut library = modules.fold();
            library.builds_on.extend(required);
            keep_what_matters(&mut library, top, &importable, &kept);
            site.libraries.insert((*top).to_owned(), library);
        }
        start_up::add_edits_by_libraries(&mut site, tree, dir);
        software.sites.insert((*dir).to_owned(), site);
    }
    add_importers(software, &found, report);
    fit(software);
}

fn give_up(software: &mut Software) {
    software.sites.clear();
    software.cut_short.insert("/".to_owned());
}

/// A directory that is not named for its libraries comes with the names that its packages list.
fn site_dirs<'a>(
    tree: &'a Tree,
    packages: &'a [Package],
) -> BTreeMap<&'a str, Option<HashSet<&'a str>>> {
    let mut dirs: BTreeMap<&str, Option<HashSet<&str>>> = BTreeMap::new();
    for package in packages.iter().filter(|it| !it.modules.is_empty()) {
        let listed = dirs.entry(&package.location).or_default();
        let modules = package.modules.iter().map(String::as_str);
        listed.get_or_insert_default().extend(modules);
    }
    for dir in tree.paths_below("").filter_map(path::site_packages) {
        dirs.insert(dir, None);
    }
    dirs.retain(|dir, _| !relevance::is_in_conda_cache(dir) && !is_within_a_library(dir));
    dirs
}

/// As the copies that setuptools bundles are.
fn is_within_a_library(dir: &str) -> bool {
    path::site_packages(dir).is_some()
}

fn libraries_in<'a>(tree: &'a Tree, dir: &str) -> Libraries<'a> {
    let mut libraries = Libraries::new();
    for file in tree.paths_below(dir) {
        let below = &file[dir.len() + 1..];
        let top = path::module_in(dir, file);
        if let Some(facts) = tree.facts_at(file)
            && is_identifier(top)
            && Modules::can_hold(facts)
        {
            libraries.entry(top).or_default().add(below, facts);
        }
    }
    libraries
}

/// What a library could import besides the standard library: other libraries, and editable installs.
fn importable_names(tree: &Tree, found: &BTreeMap<&str, Libraries>) -> HashSet<String> {
    let mut names = HashSet::new();
    let mut added = BTreeSet::new();
    for (dir, libraries) in found {
        names.extend(libraries.keys().map(|top| (*top).to_owned()));
        let site = start_up::site_at(tree, dir);
        let tops = site.editable.keys().filter_map(|it| it.split('.').next());
        names.extend(tops.map(str::to_owned));
        added.extend(
            site.paths
                .iter()
                .map(|it| path::clean(&path::join(dir, it))),
        );
    }
    for dir in added.iter().take(limits::REPORT_SITES) {
        names.extend(modules_in(tree, dir).into_iter().map(str::to_owned));
    }
    names
}

/// The names by which libraries may ask for the report's files.
struct KeptFiles<'a> {
    names: HashSet<&'a str>,
    stems: HashSet<&'a str>,
}

impl<'a> KeptFiles<'a> {
    fn of(report: &'a Report) -> Self {
        let names: HashSet<&str> = report.binaries.iter().map(|it| it.file_name()).collect();
        let stems = names.iter().map(|name| libraries::stem(name)).collect();
        Self { names, stems }
    }
}

/// Leaves each importable name in the surest list that has it.
fn keep_what_matters(
    library: &mut Library,
    top: &str,
    importable: &HashSet<String>,
    kept: &KeptFiles,
) {
    let mut listed = HashSet::from([top.to_owned()]);
    for names in [
        &mut library.imports,
        &mut library.builds_on,
        &mut library.may_import,
    ] {
        names.retain(|name| importable.contains(name) && listed.insert(name.clone()));
    }
    library
        .loads
        .retain(|name| kept.names.contains(name.as_str()));
    library
        .opens
        .retain(|stem| kept.stems.contains(stem.as_str()));
    library
        .may_open
        .retain(|stem| kept.stems.contains(stem.as_str()) && !library.opens.contains(stem));
}

/// For each library that another imports only in places, and that leads to CUDA code, says in which.
fn add_importers(software: &mut Software, found: &BTreeMap<&str, Libraries>, report: &Report) {
    let wanted = leading_to_cuda(software, report);
    for (dir, site) in &mut software.sites {
        for (top, library) in &mut site.libraries {
            let others = library.builds_on.iter().chain(&library.may_import);
            for other in others.filter(|it| wanted.contains(*it)).take(MAX_TRACED) {
                let importers = found[dir.as_str()][top.as_str()].importers_of(vec![other]);
                if !importers.is_empty() {
                    library.imported_by.insert(other.clone(), importers);
                }
            }
        }
    }
}

/// The libraries that hold a file of the report, and those that always import one that does.
fn leading_to_cuda(software: &Software, report: &Report) -> HashSet<String> {
    let mut leading = HashSet::new();
    for package in &report.packages {
        leading.extend(package.modules.iter().cloned());
    }
    for _ in 0..MAX_CHAIN {
        for (top, library) in software.sites.values().flat_map(|site| &site.libraries) {
            if !library.opens.is_empty() || library.imports.iter().any(|it| leading.contains(it)) {
                leading.insert(top.clone());
            }
        }
    }
    leading
}

/// Gives up the finest facts first, and then whole sites.
fn fit(software: &mut Software) {
    if json_bytes(&software.sites) > limits::REPORT_LIBRARY_BYTES {
        let libraries = software
            .sites
            .values_mut()
            .flat_map(|it| it.libraries.values_mut());
        libraries.for_each(|library| library.imported_by.clear());
    }
    if json_bytes(&software.sites) > limits::REPORT_LIBRARY_BYTES {
        give_up(software);
    }
}
