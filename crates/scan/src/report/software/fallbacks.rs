//! Works out which submodules of an application's package may have a fallback bound to their names.

use crate::Tree;
use cudafit_facts::{
    path,
    software::python::{EVERY_NAME, Module, When},
};
use std::collections::HashSet;

/// It must come before attributes are dropped, after which `from .a import B` looks like `from . import a`.
pub(super) fn settle(init: &mut Module, dir: &str, tree: &Tree) {
    let conditional = init.imports.iter().filter(|it| it.when == When::Sometimes);
    let names: Vec<&str> = conditional.map(|it| it.name.as_str()).collect();
    let may_bind_any = names.iter().any(|name| name.ends_with(EVERY_NAME));
    for name in names {
        match parts_below(name, path::name(dir))[..] {
            // The other branch may bind it in a way that cannot be read.
            [submodule] => init.optional_submodules.insert(submodule.to_owned()),
            [submodule, ..] if may_bind_any => {
                init.optional_submodules.insert(submodule.to_owned())
            }
            _ => continue,
        };
    }
    if !init.optional_submodules.is_empty() {
        let submodules = submodules_in(dir, tree);
        init.optional_submodules
            .retain(|name| submodules.contains(name.as_str()));
    }
}

/// None if the imported name lies outside the package.
fn parts_below<'a>(name: &'a str, package: &str) -> Vec<&'a str> {
    if let Some(relative) = name.strip_prefix('.') {
        return relative
            .split('.')
            .take_while(|it| !it.is_empty())
            .collect();
    }
    let from_package = name.split('.').skip_while(|part| *part != package);
    from_package.skip(1).collect()
}

fn submodules_in<'a>(dir: &str, tree: &'a Tree) -> HashSet<&'a str> {
    let below = tree.paths_below(dir).map(|file| &file[dir.len() + 1..]);
    below.filter_map(|it| it.split(['/', '.']).next()).collect()
}
