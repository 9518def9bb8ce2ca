//! Gathers what a directory of libraries adds to every Python that starts with it.

use crate::{
    Tree,
    file::FileFacts,
    script::{Setting, dir_added_at_start},
};
use cudafit_facts::{
    path,
    software::python::{Site, is_identifier},
};

/// Python imports them at every start, if it finds them.
const CUSTOMIZERS: [&str; 2] = ["sitecustomize", "usercustomize"];

/// With its `.pth` files, its editable installs and its packages that are links to directories, but no libraries.
pub(super) fn site_at(tree: &Tree, dir: &str) -> Site {
    let mut site = Site::default();
    for file in children(tree, dir) {
        match tree.facts_at(file) {
            Some(FileFacts::Setting(Setting::Paths { dirs, .. })) => {
                site.paths.extend_from_slice(dirs);
            }
            Some(FileFacts::Setting(Setting::Editable {
                modules,
                comes_first,
            })) => {
                site.editable.extend(modules.iter().cloned());
                if *comes_first {
                    let names = modules.iter().map(|(name, _)| name.clone());
                    site.editable_first.extend(names);
                }
            }
            None if is_identifier(path::name(file)) => {
                let name = path::name(file).to_owned();
                site.editable
                    .extend(tree.resolve(file).map(|to| (name, to)));
            }
            _ => {}
        }
    }
    site
}

/// Adds to its paths what the libraries do that are imported at every start. It needs those to be there already.
pub(super) fn add_edits_by_libraries(site: &mut Site, tree: &Tree, dir: &str) {
    let mut imported = Vec::from(CUSTOMIZERS);
    for file in children(tree, dir) {
        if let Some(FileFacts::Setting(Setting::Paths { imports, .. })) = tree.facts_at(file) {
            imported.extend(imports.iter().map(String::as_str));
        }
    }
    imported.sort_unstable();
    imported.dedup();
    for name in imported {
        let top = name.split('.').next().unwrap_or_default();
        let Some(library) = site.libraries.get(top) else {
            continue;
        };
        for edit in library.path_edits_with(name) {
            site.paths.push(dir_added_at_start(edit));
        }
    }
}

fn children<'a>(tree: &'a Tree, dir: &'a str) -> impl Iterator<Item = &'a str> {
    let below = tree.paths_below(dir);
    below.filter(move |file| path::parent(file) == dir)
}
