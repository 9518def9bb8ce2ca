//! Ties Python's top-level names to the components that hold their code.

use crate::{
    follow::{Disk, SysPath},
    index::{ComponentId, Components, Files},
};
use cudafit_facts::{libraries, path};
use std::collections::{BTreeSet, HashMap};

/// A site, and a top-level name in it.
type Name<'a> = (&'a str, &'a str);

#[derive(Default)]
pub(super) struct Owners<'a> {
    by_name: HashMap<Name<'a>, Vec<ComponentId>>,
    names: HashMap<ComponentId, BTreeSet<Name<'a>>>,
    /// The components outside any site, by the stem of their main library. A conda package of Python opens one by name.
    by_stem: HashMap<&'a str, Vec<ComponentId>>,
    /// The packages that compile all their kernels, by the first part of their names.
    compiling: HashMap<&'a str, Vec<ComponentId>>,
}

impl<'a> Owners<'a> {
    pub(super) fn new(files: &Files<'a>, components: &Components<'a>) -> Self {
        let mut owners = Self::default();
        for (id, component) in components.all() {
            let mut names = BTreeSet::new();
            if let Some(package) = component.package {
                if component.compiles_everything() && !component.has_kernels() {
                    let first = package.name.split('-').next().unwrap_or_default();
                    owners.compiling.entry(first).or_default().push(id);
                }
                names.extend(
                    package
                        .modules
                        .iter()
                        .map(|top| (package.location.as_str(), top.as_str())),
                );
            }
            for file in component.members.iter().map(|&it| &files.get(it).path) {
                if let Some(site) = path::site_packages(path::archive_of(file).unwrap_or(file)) {
                    names.insert((site, path::module_in(site, file)));
                }
            }
            for &name in &names {
                owners.by_name.entry(name).or_default().push(id);
            }
            if names.is_empty() {
                let main = component
                    .main_library()
                    .map_or(component.members[0], |it| it.builds[0]);
                let stem = libraries::stem(files.get(main).file_name());
                owners.by_stem.entry(stem).or_default().push(id);
            }
            owners.names.insert(id, names);
        }
        owners
    }

    pub(super) fn of<'s>(&'s self, site: &'s str, top: &'s str) -> &'s [ComponentId] {
        let by_name: &HashMap<Name<'s>, _> = &self.by_name;
        by_name.get(&(site, top)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of_stem(&self, stem: &str) -> &[ComponentId] {
        self.by_stem.get(stem).map_or(&[], Vec::as_slice)
    }

    pub(super) fn compiling_for(&self, top: &str) -> &[ComponentId] {
        self.compiling.get(top).map_or(&[], Vec::as_slice)
    }

    /// Whether it is part of a Python library.
    pub(super) fn is_python(&self, id: ComponentId) -> bool {
        !self.names[&id].is_empty()
    }

    pub(super) fn names_of(&self, id: ComponentId) -> impl Iterator<Item = Name<'a>> {
        self.names[&id].iter().copied()
    }

    /// Whether a Python with this path can load it. What belongs to no package can be loaded by any.
    pub(super) fn is_visible(
        &self,
        id: ComponentId,
        components: &Components,
        sys_path: &SysPath,
        disk: &Disk,
    ) -> bool {
        if self.is_python(id) {
            return disk.budget().limit(self.names_of(id)).any(|(site, top)| {
                match disk.library(site, top) {
                    Some(_) => sys_path.sites_with(top, disk).contains(&site),
                    None => {
                        disk.budget().spend(sys_path.dirs.len());
                        sys_path.dirs.iter().any(|dir| dir == site)
                    }
                }
            });
        }
        let prefixes = &sys_path.prefixes;
        let location = components.get(id).package.map(|it| &it.location);
        prefixes.is_empty() || location.is_none_or(|it| prefixes.contains(it))
    }
}
