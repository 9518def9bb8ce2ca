//! Finds the package that each file belongs to.

use crate::{Tree, file::FileFacts};
use cudafit_facts::{Package, package_name, path, relevance};
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(super) struct Owners {
    /// Every installed package, each with its direct requirements.
    installed: Vec<Package>,
    by_file: HashMap<String, usize>,
    by_name: HashMap<(String, String), usize>,
    /// Those that own a file of the report, in the report's order.
    claimed: Vec<usize>,
}

impl Owners {
    pub(super) fn of(tree: &Tree) -> Self {
        // conda first, so that pip's record wins where both list a file: Python's names are the ones that commands use.
        let mut found: BTreeMap<(bool, &str), (Package, Vec<&str>)> = BTreeMap::new();
        for (file, manifest) in tree
            .below("")
            .filter_map(|(file, _)| Some((file, manifest_at(tree, file)?)))
        {
            let dir = path::parent(file);
            let location = path::parent(dir);
            if relevance::is_in_conda_cache(dir)
                || (relevance::is_in_cache(dir) && path::site_packages(dir).is_none())
            {
                continue;
            }
            let is_pip = path::name(dir) != "conda-meta";
            let (package, files) = found
                .entry((is_pip, if is_pip { dir } else { file }))
                .or_insert_with(|| (named_after(dir, location), Vec::new()));
            if !manifest.name.is_empty() {
                (package.name, package.version) = (manifest.name.clone(), manifest.version.clone());
            }
            package.requires.extend(manifest.requires.iter().cloned());
            package.modules.extend(manifest.modules.iter().cloned());
            package.commands.extend(manifest.commands.iter().cloned());
            files.extend(manifest.files.iter().map(String::as_str));
        }
        let mut owners = Self {
            installed: Vec::new(),
            by_file: HashMap::new(),
            by_name: HashMap::new(),
            claimed: Vec::new(),
        };
        for (package, files) in found.into_values() {
            let at = owners.installed.len();
            let real = files
                .iter()
                .filter_map(|file| tree.resolve(&path::join(&package.location, file)));
            owners.by_file.extend(
                real.filter(|file| tree.facts_at(file).is_some())
                    .map(|file| (file, at)),
            );
            owners.install(package);
        }
        owners
    }

    fn install(&mut self, package: Package) -> usize {
        self.by_name.insert(
            (package.location.clone(), package.name.clone()),
            self.installed.len(),
        );
        self.installed.push(package);
        self.installed.len() - 1
    }

    /// The owner's index in [`Self::into_packages`].
    pub(super) fn claim(&mut self, file: &str) -> Option<usize> {
        let owner = self
            .by_file
            .get(file)
            .copied()
            .or_else(|| self.by_directory(file))?;
        Some(
            self.claimed
                .iter()
                .position(|&at| at == owner)
                .unwrap_or_else(|| {
                    self.claimed.push(owner);
                    self.claimed.len() - 1
                }),
        )
    }

    /// Some images delete package metadata, and source builds may have no list of files.
    fn by_directory(&mut self, file: &str) -> Option<usize> {
        let location = path::site_packages(file)?;
        let mut parts = file[location.len() + 1..].split('/');
        let module = parts.next()?.split('.').next()?;
        let name = package_name(&if module == "nvidia" {
            format!("nvidia-{}", parts.next()?)
        } else {
            module.to_owned()
        });
        let known = self
            .by_name
            .get(&(location.to_owned(), name.clone()))
            .copied();
        let at = known.unwrap_or_else(|| {
            self.install(Package {
                name,
                location: location.to_owned(),
                ..Package::default()
            })
        });
        self.installed[at].modules.insert(module.to_owned());
        Some(at)
    }

    pub(super) fn into_packages(self) -> Vec<Package> {
        let kept: BTreeSet<&str> = self
            .claimed
            .iter()
            .map(|&at| self.installed[at].name.as_str())
            .collect();
        let finish = |package: &Package| {
            let mut reached = BTreeSet::new();
            let mut pending: Vec<&String> = package.requires.iter().collect();
            while let Some(name) = pending.pop() {
                let required = self
                    .by_name
                    .get(&(package.location.clone(), name.clone()))
                    .filter(|_| reached.insert(name));
                pending.extend(
                    required
                        .into_iter()
                        .flat_map(|&at| &self.installed[at].requires),
                );
            }
            let requires = reached
                .into_iter()
                .chain(&package.requires)
                .filter(|name| **name != package.name && kept.contains(name.as_str()));
            Package {
                requires: requires.cloned().collect(),
                ..package.clone()
            }
        };
        self.claimed
            .iter()
            .map(|&at| finish(&self.installed[at]))
            .collect()
    }
}

/// Through links too: uv can install a package as links into its cache.
fn manifest_at<'a>(tree: &'a Tree, file: &str) -> Option<&'a crate::packages::Metadata> {
    crate::packages::parser_for(file)?;
    if let FileFacts::Package(manifest) = tree.facts_at(file)? {
        Some(manifest)
    } else {
        None
    }
}

/// From a directory such as `torch-2.8.0.dist-info`.
fn named_after(dir: &str, location: &str) -> Package {
    let mut parts = path::name(dir)
        .trim_end_matches(".dist-info")
        .trim_end_matches(".egg-info")
        .split('-');
    let (name, version) = (
        package_name(parts.next().unwrap_or_default()),
        parts.next().unwrap_or_default().to_owned(),
    );
    Package {
        name,
        version,
        location: location.to_owned(),
        ..Package::default()
    }
}
