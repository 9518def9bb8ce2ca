//! Finds the packages that editable installs leave in their source trees, and serve through import hooks.

use super::{
    SysPath,
    modules::{self, Place},
};
use crate::follow::Disk;
use cudafit_facts::path;
use std::collections::{HashMap, HashSet};

/// Those of one Python, by their dotted names.
pub(super) struct Editables<'a>(HashMap<&'a str, Editable<'a>>);

struct Editable<'a> {
    path: &'a str,
    comes_first: bool,
    /// Its compiled half lies among the installed libraries, as scikit-build-core leaves it.
    is_split: bool,
}

impl<'a> Editables<'a> {
    pub(super) fn of(sys_path: &SysPath, disk: &Disk<'a>) -> Self {
        let mut by_name = HashMap::new();
        let mut seen = HashSet::new();
        for dir in &sys_path.dirs {
            // The path may name a site many times, and its names are paid for once.
            if !seen.insert(dir) {
                continue;
            }
            let Some(site) = disk.software.sites.get(dir) else {
                continue;
            };
            for (name, path) in &site.editable {
                let comes_first = sys_path.is_served_first(dir, name, disk);
                by_name.entry(name.as_str()).or_insert(Editable {
                    path,
                    comes_first,
                    is_split: comes_first && site.libraries.contains_key(name),
                });
            }
        }
        Self(by_name)
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn is_split(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|it| it.is_split)
    }

    /// The first part of a dotted name, or more parts if a hook serves those.
    pub(super) fn root_of<'n>(&self, name: &'n str) -> &'n str {
        let top = name.split('.').next().unwrap_or_default();
        if self.has(top) {
            return top;
        }
        let ends = name.match_indices('.').map(|(at, _)| at);
        let mut packages = ends.chain([name.len()]).map(|end| &name[..end]);
        packages.find(|it| self.has(it)).unwrap_or(top)
    }

    /// Asks the hooks and searches the path, in Python's order.
    pub(super) fn find(&self, root: &str, sys_path: &SysPath, disk: &Disk) -> Place {
        let Some(editable) = self.0.get(root) else {
            return modules::find_in(&sys_path.dirs, root, disk);
        };
        if !editable.comes_first {
            let place = modules::find_in(&sys_path.dirs, root, disk);
            if matches!(
                place,
                Place::Library | Place::File(_) | Place::Package(_, Some(_))
            ) {
                return place;
            }
        }
        match disk.resolve("", editable.path) {
            Some(real) => {
                let dirs = [path::parent(&real).to_owned()];
                modules::find_in(&dirs, path::name(&real), disk)
            }
            None => Place::Unseen,
        }
    }
}
