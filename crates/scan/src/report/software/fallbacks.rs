//! Works out which submodules of an application's package may have a fallback bound to their names.

use super::modules_in;
use crate::Tree;
use cudafit_facts::{
    path,
    software::python::{EVERY_NAME, Module, When},
};
use std::collections::HashSet;

/// Leaves as the package's bound names those that may keep a submodule from being imported.
///
/// It must come before attributes are dropped, after which `from .a import B` looks like `from . import a`.
pub(super) fn keep_possible_fallbacks(init: &mut Module, dir: &str, tree: &Tree) {
    let mut conditional = init.imports.iter().filter(|it| it.when == When::Sometimes);
    let may_bind_any = conditional.any(|it| it.name.ends_with(EVERY_NAME));
    let mut always_imported = HashSet::new();
    for import in &init.imports {
        let [submodule, ref within @ ..] = parts_below(&import.name, path::name(dir))[..] else {
            continue;
        };
        if import.when == When::Always {
            always_imported.insert(submodule);
        } else if within.is_empty() || may_bind_any {
            // The other branch may bind it in a way that cannot be read.
            init.bound_names.insert(submodule.to_owned());
        }
    }
    if !init.bound_names.is_empty() {
        let submodules = modules_in(tree, dir);
        init.bound_names
            .retain(|name| submodules.contains(&**name) && !always_imported.contains(&**name));
    }
}

/// It is empty if the imported name lies outside the package.
fn parts_below<'a>(name: &'a str, package: &str) -> Vec<&'a str> {
    let parts: Vec<&str> = name.split('.').collect();
    let package_at = match parts[..] {
        ["", first, ..] if !first.is_empty() => Some(0),
        _ => parts.iter().rposition(|part| *part == package),
    };
    package_at.map_or_else(Vec::new, |at| parts[at + 1..].to_vec())
}
