//! Gathers what a directory of libraries adds to every Python that starts with it.

use super::json_bytes;
use crate::{Tree, file::FileFacts, limits, script::Setting};
use cudafit_facts::{
    path,
    software::{
        UNKNOWN,
        python::{Site, is_identifier},
    },
};
use std::collections::BTreeSet;

/// Python imports them at every start, if it finds them.
const CUSTOMIZERS: [&str; 2] = ["sitecustomize", "usercustomize"];

/// With its `.pth` files, its editable installs and its packages that are links to directories, but no libraries.
/// `None` if a report has no room for those.
pub(super) fn site_at(tree: &Tree, dir: &str) -> Option<Site> {
    let mut site = Site::default();
    let mut room = limits::REPORT_LIBRARY_BYTES;
    for file in children(tree, dir) {
        let facts = tree.facts_at(file);
        if let Some(FileFacts::Setting(setting)) = facts {
            room = room.checked_sub(json_bytes(setting))?;
        }
        match facts {
            Some(FileFacts::Setting(Setting::Paths { dirs, sites, .. })) => {
                site.paths.extend_from_slice(dirs);
                site.added_sites.extend(sites.iter().cloned());
            }
            Some(FileFacts::Setting(Setting::Editable {
                modules,
                comes_first,
                is_cut_short,
            })) => {
                if *is_cut_short {
                    site.paths.push(UNKNOWN.into());
                }
                site.editable.extend(modules.iter().cloned());
                if *comes_first {
                    let names = modules.iter().map(|(name, _)| name.clone());
                    site.editable_first.extend(names);
                }
            }
            None if is_identifier(path::name(file)) => {
                if let Some(target) = tree.resolve(file) {
                    room = room.checked_sub(path::name(file).len() + target.len())?;
                    site.editable.insert(path::name(file).to_owned(), target);
                }
            }
            _ => {}
        }
    }
    Some(site)
}

/// Adds to its paths what the libraries may do that are imported at every start. It needs those to be there already.
pub(super) fn add_edits_by_libraries(site: &mut Site, tree: &Tree, dir: &str) {
    let mut imported = BTreeSet::from(CUSTOMIZERS);
    for file in children(tree, dir) {
        if let Some(FileFacts::Setting(Setting::Paths { imports, .. })) = tree.facts_at(file) {
            imported.extend(imports.iter().map(String::as_str));
        }
    }
    let mut dirs = BTreeSet::new();
    for name in imported {
        let top = name.split('.').next().unwrap_or_default();
        let Some(library) = site.libraries.get(top) else {
            continue;
        };
        for edit in library.path_edits_with(name) {
            dirs.insert(edit.dir().to_owned());
            // Whether it is made, and where on the path, is not known.
            dirs.insert(UNKNOWN.into());
        }
    }
    site.paths.extend(dirs);
}

fn children<'a>(tree: &'a Tree, dir: &'a str) -> impl Iterator<Item = &'a str> {
    let below = tree.paths_below(dir);
    below.filter(move |file| path::parent(file) == dir)
}
