//! Works out which submodules of an application's package may have a fallback bound to their names.

use super::modules_in;
use crate::Tree;
use cudafit_facts::{
    path,
    software::python::{EVERY_NAME, Module, When, is_identifier},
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
        } else {
            // The other branch may bind the name in a way that cannot be read.
            let named = submodules_named(&import.name, path::name(dir), may_bind_any);
            init.bound_names.extend(named);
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
    is_identifier(submodule).then_some(submodule)
}

/// The parts of an imported name that may be submodules of `package`. Only the last is bound, unless `may_bind_any`.
fn submodules_named(name: &str, package: &str, may_bind_any: bool) -> Vec<String> {
    let parts: Vec<&str> = name.split('.').collect();
    let mut named = Vec::new();
    for at in 1..parts.len() {
        let follows_lone_dot = at == 1 && parts[0].is_empty();
        let is_bound = may_bind_any || at + 1 == parts.len();
        if (follows_lone_dot || parts[at - 1] == package) && is_bound {
            named.push(parts[at].to_owned());
        }
    }
    named
}
