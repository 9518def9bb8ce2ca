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
        if import.when == When::Always {
            always_imported.extend(submodule_imported_from(&import.name));
            continue;
        }
        // The other branch may bind the name in a way that cannot be read.
        let parts: Vec<&str> = import.name.split('.').collect();
        for at in 1..parts.len() {
            let follows_package = parts[at - 1] == path::name(dir) || parts[..at] == [""];
            let is_last = at + 1 == parts.len();
            if follows_package && (is_last || may_bind_any) {
                init.bound_names.insert(parts[at].to_owned());
            }
        }
    }
    if !init.bound_names.is_empty() {
        let submodules = modules_in(tree, dir);
        init.bound_names
            .retain(|name| submodules.contains(&**name) && !always_imported.contains(&**name));
    }
}

/// The `a` of `from .a import b`. No other form surely imports a submodule: `from . import a` takes a name that is
/// bound already, and an absolute name may lead to another package of the same name.
fn submodule_imported_from(name: &str) -> Option<&str> {
    let (submodule, _) = name.strip_prefix('.')?.split_once('.')?;
    Some(submodule)
}
