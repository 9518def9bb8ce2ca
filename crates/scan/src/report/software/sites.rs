//! Finds the directories of installed Python libraries, and how those libraries lead to each other.

use super::{
    cut_short, json_bytes, known::Known, library::Modules, modules_in, requirements::Requirements,
    start_up,
};
use crate::{Tree, limits};
use cudafit_facts::{
    Package, Report, path, relevance,
    software::{
        Software,
        python::{Library, Site, is_identifier},
    },
};
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashSet},
};

/// Libraries lead to CUDA code through chains that are far shorter.
const MAX_CHAIN: usize = 8;

/// Each costs a walk through the importing library. transformers has about twenty.
const MAX_TRACED: usize = 64;

/// The top-level names in all sites, and in the directories that those add. A report has room for far fewer libraries.
const MAX_NAMES: usize = 100_000;

/// The top-level names of each site's libraries.
type Tops<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// An image whose libraries are too many to keep is judged without them.
pub(super) fn add(software: &mut Software, tree: &Tree, report: &Report, packages: &[Package]) {
    match sites(tree, report, packages) {
        Some(sites) => software.sites = sites,
        None => cut_short(software, "/"),
    }
}

/// The modules of only one library are in memory at a time.
fn sites(tree: &Tree, report: &Report, packages: &[Package]) -> Option<BTreeMap<String, Site>> {
    let tops = tops_by_site(tree, packages)?;
    let mut sites = BTreeMap::new();
    let mut room = limits::REPORT_LIBRARY_BYTES;
    for dir in tops.keys() {
        let site = start_up::site_at(tree, dir)?;
        room = room.checked_sub(json_bytes(&site))?;
        sites.insert((*dir).to_owned(), site);
    }
    let known = Known::of(importable_names(tree, &tops, &sites)?, report);
    let mut requirements = Requirements::of(packages);
    for (dir, site) in &mut sites {
        let (dir, tops) = tops.get_key_value(dir.as_str())?;
        for top in tops {
            let mut library = Modules::of(tree, dir, top, &known)?.fold();
            let required = requirements.modules_for(dir, top)?;
            library
                .builds_on
                .extend(required.into_iter().map(str::to_owned));
            keep_what_matters(&mut library, top, &known);
            room = room.checked_sub(top.len() + json_bytes(&library))?;
            site.libraries.insert((*top).to_owned(), library);
        }
        start_up::add_edits_by_libraries(site, tree, dir);
    }
    let room = limits::REPORT_LIBRARY_BYTES.checked_sub(json_bytes(&sites))?;
    // They are the finest facts, and are given up first.
    let mut traced = sites.clone();
    let has_importers = add_importers(&mut traced, tree, report, &known, room).is_some();
    let fits = has_importers && json_bytes(&traced) <= limits::REPORT_LIBRARY_BYTES;
    Some(if fits { traced } else { sites })
}

fn tops_by_site<'a>(tree: &'a Tree, packages: &'a [Package]) -> Option<Tops<'a>> {
    let dirs = site_dirs(tree, packages);
    if dirs.len() > limits::REPORT_SITES {
        return None;
    }
    let mut found = Tops::new();
    let mut room = MAX_NAMES;
    for (dir, listed) in dirs {
        let mut tops = tops_in(tree, dir);
        if let Some(listed) = listed {
            tops.retain(|top| listed.contains(top));
        }
        room = room.checked_sub(tops.len())?;
        found.insert(dir, tops);
    }
    Some(found)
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

fn tops_in<'a>(tree: &'a Tree, dir: &str) -> BTreeSet<&'a str> {
    let mut tops = BTreeSet::new();
    for file in tree.paths_below(dir) {
        let top = path::module_in(dir, file);
        if !tops.contains(top)
            && is_identifier(top)
            && tree.facts_at(file).is_some_and(Modules::can_hold)
        {
            tops.insert(top);
        }
    }
    tops
}

/// What a library could import besides the standard library: other libraries, and editable installs.
fn importable_names<'a>(
    tree: &'a Tree,
    tops: &Tops<'a>,
    sites: &BTreeMap<String, Site>,
) -> Option<HashSet<Cow<'a, str>>> {
    let mut names: HashSet<Cow<str>> = tops.values().flatten().map(|&top| top.into()).collect();
    let mut added = BTreeSet::new();
    for (dir, site) in sites {
        let editable = site.editable.keys().filter_map(|it| it.split('.').next());
        names.extend(editable.map(|top| top.to_owned().into()));
        for entry in &site.paths {
            added.insert(path::clean(&path::join(dir, entry)));
            if added.len() > limits::REPORT_SITES {
                added.pop_last();
            }
        }
    }
    for dir in &added {
        names.extend(modules_in(tree, dir).into_iter().map(Cow::from));
        if names.len() > MAX_NAMES {
            return None;
        }
    }
    Some(names)
}

/// Leaves each importable name in the surest list that has it.
fn keep_what_matters(library: &mut Library, top: &str, known: &Known) {
    let mut listed = HashSet::from([top.to_owned()]);
    for names in [
        &mut library.imports,
        &mut library.builds_on,
        &mut library.may_import,
    ] {
        names.retain(|name| known.importable(name).is_some() && listed.insert(name.clone()));
    }
    library
        .may_open
        .retain(|stem| !library.opens.contains(stem));
}

/// For each library that another imports only in places, and that leads to CUDA code, says in which. `None` if that
/// takes more than `room` bytes of JSON.
fn add_importers(
    sites: &mut BTreeMap<String, Site>,
    tree: &Tree,
    report: &Report,
    known: &Known,
    mut room: usize,
) -> Option<()> {
    let wanted = leading_to_cuda(sites, report);
    for (dir, site) in sites {
        for (top, library) in &mut site.libraries {
            let others = library.builds_on.iter().chain(&library.may_import);
            let traced = Vec::from_iter(others.filter(|it| wanted.contains(*it)).take(MAX_TRACED));
            if traced.is_empty() {
                continue;
            }
            let modules = Modules::of(tree, dir, top, known)?;
            let importers = modules.importers();
            for other in traced {
                let found = importers.of(vec![other]);
                if !found.is_empty() {
                    room = room.checked_sub(json_bytes(&found))?;
                    library.imported_by.insert(other.clone(), found);
                }
            }
        }
    }
    Some(())
}

/// The libraries that hold a file of the report, and those that always import one that does.
fn leading_to_cuda(sites: &BTreeMap<String, Site>, report: &Report) -> HashSet<String> {
    let mut leading = HashSet::new();
    for package in &report.packages {
        leading.extend(package.modules.iter().cloned());
    }
    for _ in 0..MAX_CHAIN {
        for (top, library) in sites.values().flat_map(|site| &site.libraries) {
            if !library.opens.is_empty() || library.imports.iter().any(|it| leading.contains(it)) {
                leading.insert(top.clone());
            }
        }
    }
    leading
}
