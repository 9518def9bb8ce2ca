//! Finds the package that each file belongs to.

use super::{installed, room::Room};
use crate::{Error, Tree, file::FileFacts, packages::Files};
use cudafit_facts::{Package, package_name, path};
use std::collections::{BTreeSet, HashMap};

/// An index into [`Owners::installed`].
#[derive(Clone, Copy, PartialEq)]
struct InstalledId(usize);

/// The packages that list one file.
#[derive(Default)]
struct Claims {
    /// The last one whose record the file does not contradict.
    intact: Option<InstalledId>,
    /// The last one that wrote a file of another size.
    altered: Option<InstalledId>,
}

#[derive(Default)]
pub(super) struct Owners<'t> {
    /// Every installed package, each with its direct requirements.
    installed: Vec<Package>,
    by_file: HashMap<&'t str, Claims>,
    by_location_and_name: HashMap<(String, String), InstalledId>,
    /// Those that own a file of the report, in the report's order.
    reported: Vec<InstalledId>,
}

impl<'t> Owners<'t> {
    pub(super) fn of(tree: &'t Tree) -> Result<Self, Error> {
        let mut owners = Self::default();
        // pip's come last, so they win where conda lists the same file: Python's names are the ones that commands use.
        for found in installed::find(tree)? {
            let id = owners.add(found.package);
            for (file, size) in found.files.into_iter().flat_map(Files::iter) {
                let listed = path::join(&owners.get(id).location, file);
                if let Some(real) = tree.real_path(&listed) {
                    let claims = owners.by_file.entry(real).or_default();
                    if is_altered(tree, real, size) {
                        claims.altered = Some(id);
                    } else {
                        claims.intact = Some(id);
                    }
                }
            }
        }
        Ok(owners)
    }

    /// Puts the file's package into the report, and gives its index in [`Self::into_packages`].
    pub(super) fn report_owner_of(&mut self, file: &str) -> Option<usize> {
        let owner = match self.by_file.get(file) {
            Some(claims) => claims.intact.or(claims.altered)?,
            None => self.owner_by_directory(file)?,
        };
        Some(self.report(owner))
    }

    /// Likewise for a package whose file this one has replaced.
    pub(super) fn report_loser_of(&mut self, file: &str) -> Option<usize> {
        let claims = self.by_file.get(file)?;
        let winner = claims.intact?;
        let loser = claims.altered?;
        // Conda lists the files of its Python packages too, and patches some.
        let is_other = self.get(winner).location == self.get(loser).location;
        is_other.then(|| self.report(loser))
    }

    fn report(&mut self, package: InstalledId) -> usize {
        if let Some(index) = self.reported.iter().position(|&id| id == package) {
            return index;
        }
        self.reported.push(package);
        self.reported.len() - 1
    }

    /// The reported packages, each requiring those of them that it depends on, directly or not.
    pub(super) fn into_packages(self, room: &mut Room) -> Result<Vec<Package>, Error> {
        let reported = self.reported.iter().map(|&id| self.get(id));
        let names: BTreeSet<&String> = reported.clone().map(|package| &package.name).collect();
        let mut packages = Vec::new();
        for package in reported {
            let mut requires = self.all_requirements(package);
            requires.retain(|name| **name != package.name && names.contains(name));
            let package = Package {
                requires: requires.into_iter().cloned().collect(),
                ..package.clone()
            };
            room.take(&package)?;
            packages.push(package);
        }
        Ok(packages)
    }

    /// Its own requirements, and the installed packages that those lead to in the same location.
    fn all_requirements<'a>(&'a self, package: &'a Package) -> BTreeSet<&'a String> {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(&package.requires);
        while let Some(name) = pending.pop() {
            if let Some(id) = self.find(&package.location, name)
                && reached.insert(name)
            {
                pending.extend(&self.get(id).requires);
            }
        }
        reached.extend(&package.requires);
        reached
    }

    /// Some images delete package metadata, and source builds may have no list of files.
    fn owner_by_directory(&mut self, file: &str) -> Option<InstalledId> {
        if path::archive_of(file).is_some() {
            return None;
        }
        let location = path::site_packages(file)?;
        let mut parts = file[location.len() + 1..].split('/');
        let module = parts.next()?.split('.').next()?;
        // NVIDIA's wheels share one top-level directory.
        let name = if module == "nvidia" {
            package_name(&format!("nvidia-{}", parts.next()?))
        } else {
            package_name(module)
        };
        let id = match self.find(location, &name) {
            Some(id) => id,
            None => self.add(Package {
                name,
                location: location.to_owned(),
                ..Package::default()
            }),
        };
        self.installed[id.0].modules.insert(module.to_owned());
        Some(id)
    }

    fn add(&mut self, package: Package) -> InstalledId {
        let id = InstalledId(self.installed.len());
        let key = (package.location.clone(), package.name.clone());
        self.by_location_and_name.insert(key, id);
        self.installed.push(package);
        id
    }

    fn get(&self, id: InstalledId) -> &Package {
        &self.installed[id.0]
    }

    fn find(&self, location: &str, name: &str) -> Option<InstalledId> {
        let key = (location.to_owned(), name.to_owned());
        self.by_location_and_name.get(&key).copied()
    }
}

fn is_altered(tree: &Tree, file: &str, recorded_size: Option<u64>) -> bool {
    match (tree.facts_at(file), recorded_size) {
        (Some(FileFacts::Binary(facts)), Some(size)) => facts.binary.size != size,
        _ => false,
    }
}
