//! Finds the file that a module's name leads to, as Python's path finder does.

use super::SysPath;
use crate::follow::{Disk, disk::Entry};
use cudafit_facts::path;

/// One module has a source file, and an extension for each version of Python.
const MAX_NAMESAKES: usize = 8;

/// What one part of a dotted name is.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Place {
    /// An installed library, which the report has only as a whole.
    Library,
    File(String),
    /// The directories of a package, and its `__init__.py` unless it is a namespace.
    Package(Vec<String>, Option<String>),
    /// It may lie where the report does not show.
    Unseen,
    /// It is part of the standard library, or no module.
    Nowhere,
}

pub(super) fn find_top(top: &str, sys_path: &SysPath, disk: &Disk) -> Place {
    let place = find_in(&sys_path.dirs, top, disk);
    if matches!(
        place,
        Place::Library | Place::File(_) | Place::Package(_, Some(_))
    ) {
        return place;
    }
    // The finder of an editable install is asked last.
    let mut sites = sys_path
        .dirs
        .iter()
        .filter_map(|dir| disk.software.sites.get(dir));
    match sites.find_map(|site| site.editable.get(top)) {
        Some(mapped) => {
            let dirs = Vec::from_iter(disk.resolve("", path::parent(mapped)));
            find_in(&dirs, path::name(mapped), disk)
        }
        None => place,
    }
}

pub(super) fn find_in(dirs: &[String], name: &str, disk: &Disk) -> Place {
    let mut portions = Vec::new();
    let mut otherwise = Place::Nowhere;
    for dir in dirs {
        if let Some(library) = disk.library(dir, name) {
            if !library.is_namespace {
                return Place::Library;
            }
            otherwise = Place::Library;
            continue;
        }
        let Some(package) = disk.resolve("", &format!("{dir}/{name}")) else {
            continue;
        };
        if let Some(init) = module_file(&format!("{package}/__init__"), disk) {
            return Place::Package(vec![package], Some(init));
        }
        if let Some(file) = module_file(&format!("{dir}/{name}"), disk) {
            return Place::File(file);
        }
        let source = format!("{dir}/{name}.py");
        let is_listed = disk.sites.contains(dir.as_str()) || disk.is_complete_at(&source);
        if disk.is_mounted(&package) || disk.is_mounted(&source) || !is_listed {
            if otherwise == Place::Nowhere {
                otherwise = Place::Unseen;
            }
        } else if disk.holds(&package) && !disk.entry(&package).is_listed() {
            portions.push(package);
        }
    }
    if portions.is_empty() {
        otherwise
    } else {
        Place::Package(portions, None)
    }
}

/// An extension comes before source, and source before bare bytecode. `stem` is the path without an ending.
fn module_file(stem: &str, disk: &Disk) -> Option<String> {
    let start = format!("{stem}.");
    let mut namesakes = disk.paths_starting(&start).take(MAX_NAMESAKES);
    let extension = namesakes.find(|it| it.ends_with(".so") && !it[start.len()..].contains('/'));
    if let Some(extension) = extension.filter(|it| !disk.is_mounted(it)) {
        return Some(extension.to_owned());
    }
    let mut sources = ["py", "pyc"]
        .iter()
        .filter_map(|it| disk.resolve("", &format!("{start}{it}")));
    sources.find(|real| matches!(disk.entry(real), Entry::Script(_)))
}
