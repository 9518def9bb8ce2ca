//! Finds the file that a module's name leads to, as Python's path finder does.

use crate::{
    follow::{Disk, disk::Entry},
    tables::standard_library,
};
use cudafit_facts::{
    path,
    software::{
        Body,
        python::{EVERY_NAME, Module, Use, When, is_identifier},
    },
};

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

pub(super) fn find_in(dirs: &[String], name: &str, disk: &Disk) -> Place {
    let mut portions = Vec::new();
    let mut otherwise = Place::Nowhere;
    for dir in dirs {
        if is_behind_standard_library(dir, name) {
            continue;
        }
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

/// A `.pth` file may name a directory within a library, of which a report lists nothing. The standard library comes first.
fn is_behind_standard_library(dir: &str, name: &str) -> bool {
    standard_library::has(name) && path::site_packages(dir).is_some()
}

/// The `__init__.py` of the package in `dir`, if it has been read.
fn init_of<'a>(dir: &str, disk: &Disk<'a>) -> Option<&'a Module> {
    let file = module_file(&format!("{dir}/__init__"), disk)?;
    match &disk.software.scripts.get(&file)?.body {
        Body::Python(module) => Some(module),
        _ => None,
    }
}

/// Whether the package may have bound the submodule's name to a fallback.
pub(super) fn is_optional(dirs: &[String], submodule: &str, disk: &Disk) -> bool {
    let [dir] = dirs else {
        return false;
    };
    init_of(dir, disk).is_some_and(|init| init.bound_names.contains(submodule))
}

/// The submodules that `from package import *` imports, for the package in `dir`.
pub(super) fn exports_of(dir: &str, disk: &Disk) -> Vec<Use> {
    let Some(module) = init_of(dir, disk) else {
        return Vec::new();
    };
    let mut exports = module.exports.clone();
    if exports.iter().any(|export| export.name == EVERY_NAME) {
        exports.extend(every_submodule(dir, disk));
    }
    exports.retain(|export| is_identifier(&export.name));
    exports
}

fn every_submodule(dir: &str, disk: &Disk) -> Vec<Use> {
    let mut submodules = Vec::new();
    for file in disk.list(dir) {
        let name = file.split('.').next().unwrap_or_default();
        if !name.starts_with("__") {
            submodules.push(Use {
                name: name.to_owned(),
                when: When::Sometimes,
            });
        }
    }
    submodules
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
