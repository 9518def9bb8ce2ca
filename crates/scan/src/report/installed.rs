//! Puts the installed packages together from their metadata files.

use crate::{
    Error, Tree,
    file::FileFacts,
    limits,
    packages::{self, Files, Metadata},
};
use cudafit_facts::{Package, package_name, path, relevance};
use std::collections::BTreeMap;

pub(super) struct Installed<'a> {
    /// With its direct requirements only.
    pub(super) package: Package,
    /// Those that could hold code, relative to the package's location.
    pub(super) files: Vec<&'a Files>,
}

/// Where one package's metadata lies.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place<'a> {
    CondaFile(&'a str),
    PipDir(&'a str),
}

/// Those of conda first, and then those of pip.
pub(super) fn find(tree: &Tree) -> Result<impl Iterator<Item = Installed<'_>>, Error> {
    let mut found = BTreeMap::new();
    let mut weight = 0;
    for file in tree.paths_below("") {
        let Some(metadata) = metadata_at(tree, file) else {
            continue;
        };
        let dir = path::parent(file);
        if is_only_cached(dir) {
            continue;
        }
        // Any number of links may lead to one file, and a package has its location and its name twice.
        weight += metadata.weight() + size_of::<Installed>() + 2 * file.len();
        if weight > limits::PACKAGE_BYTES {
            return Err(Error::Limit {
                what: "bytes of installed packages' metadata",
                limit: limits::PACKAGE_BYTES as u64,
            });
        }
        let place = if path::name(dir) == "conda-meta" {
            Place::CondaFile(file)
        } else {
            Place::PipDir(dir)
        };
        found
            .entry(place)
            .or_insert_with(|| Installed::named_after(dir))
            .add(metadata);
    }
    Ok(found.into_values())
}

/// Through links too: uv can install a package as links into its cache.
fn metadata_at<'a>(tree: &'a Tree, file: &str) -> Option<&'a Metadata> {
    // The name rules out nearly every path, and costs less than following links.
    packages::parser_for(file)?;
    match tree.facts_at(file)? {
        FileFacts::Package(metadata) => Some(metadata),
        _ => None,
    }
}

/// Some tools keep whole environments in a cache directory, and those count as installed.
fn is_only_cached(dir: &str) -> bool {
    relevance::is_in_conda_cache(dir)
        || (relevance::is_in_cache(dir) && path::site_packages(dir).is_none())
}

impl<'a> Installed<'a> {
    /// From a directory such as `torch-2.8.0.dist-info`.
    fn named_after(dir: &str) -> Self {
        let mut parts = path::name(dir)
            .trim_end_matches(".dist-info")
            .trim_end_matches(".egg-info")
            .split('-');
        let package = Package {
            name: package_name(parts.next().unwrap_or_default()),
            version: parts.next().unwrap_or_default().to_owned(),
            location: path::parent(dir).to_owned(),
            ..Package::default()
        };
        Self {
            package,
            files: Vec::new(),
        }
    }

    fn add(&mut self, metadata: &'a Metadata) {
        let package = &mut self.package;
        if !metadata.name.is_empty() {
            package.name = metadata.name.clone();
            package.version = metadata.version.clone();
        }
        package.requires.extend(metadata.requires.iter().cloned());
        package.modules.extend(metadata.modules.iter().cloned());
        package.commands.extend(metadata.commands.iter().cloned());
        self.files.push(&metadata.files);
    }
}
