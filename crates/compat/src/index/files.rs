//! Looks up a report's files.

use crate::{
    Report,
    cuda::{Author, Kernels},
    issue::Subject,
    tables::packages,
};
use cudafit_facts::{Binary, BinaryKind, Package, libraries, path, relevance};
use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// An index into the report's binaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(usize);

/// An index into the report's packages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackageId(usize);

pub(crate) struct Files<'a> {
    pub(crate) report: &'a Report,
    by_path: HashMap<&'a str, FileId>,
    by_name: HashMap<&'a str, Vec<FileId>>,
    /// The files of packages, by their environment and their own name.
    by_name_in_environment: HashMap<(&'a str, &'a str), Vec<FileId>>,
    /// The same files, by their environment and their package's name.
    by_package: HashMap<(&'a str, &'a str), Vec<FileId>>,
    linked_from_elsewhere: HashSet<FileId>,
    derived: Vec<Derived>,
}

/// What is worked out about a file once, however many roots use it.
#[derive(Default)]
struct Derived {
    is_support: OnceCell<bool>,
    kernels_if_nvidias: OnceCell<Option<Arc<Kernels>>>,
    kernels_otherwise: OnceCell<Option<Arc<Kernels>>>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(report: &'a Report) -> Self {
        let mut files = Self {
            report,
            by_path: HashMap::new(),
            by_name: HashMap::new(),
            by_name_in_environment: HashMap::new(),
            by_package: HashMap::new(),
            linked_from_elsewhere: HashSet::new(),
            derived: Vec::new(),
        };
        let mut names = BTreeSet::new();
        for (id, binary) in files.all() {
            files.by_path.insert(&binary.path, id);
            files.derived.push(Derived::default());
            names.extend([(binary.file_name(), id), (binary.link_name(), id)]);
            if let Some(package) = files.package(id) {
                let key = (environment_of(&package.location), package.name.as_str());
                files.by_package.entry(key).or_default().push(id);
            }
        }
        for link in report.links.keys() {
            if let Some(id) = files.at(link) {
                names.insert((path::name(link), id));
                if path::parent(link) != path::parent(&files.get(id).path) {
                    files.linked_from_elsewhere.insert(id);
                }
            }
        }
        for (name, id) in names {
            files.by_name.entry(name).or_default().push(id);
            if let Some(environment) = files.environment(id) {
                let copies = files.by_name_in_environment.entry((environment, name));
                copies.or_default().push(id);
            }
        }
        files
    }

    pub(crate) fn get(&self, id: FileId) -> &'a Binary {
        &self.report.binaries[id.0]
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (FileId, &'a Binary)> + use<'a> {
        let binaries = self.report.binaries.iter().enumerate();
        binaries.map(|(at, binary)| (FileId(at), binary))
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.report.binaries.len()).map(FileId)
    }

    /// Follows the image's symbolic links.
    pub(crate) fn resolve(&self, path: &str) -> Option<String> {
        path::resolve(path, |link| self.report.links.get(link).map(String::as_str))
    }

    pub(crate) fn at(&self, path: &str) -> Option<FileId> {
        self.by_path.get(self.resolve(path)?.as_str()).copied()
    }

    /// Every file that goes by this name, wherever it lies, in the report's order.
    pub(crate) fn named(&self, name: &str) -> &[FileId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Those of them that the same Python could load as `neighbour`.
    pub(crate) fn named_beside(&self, neighbour: FileId, name: &'a str) -> &[FileId] {
        let Some(environment) = self.environment(neighbour) else {
            return &[];
        };
        let copies = self.by_name_in_environment.get(&(environment, name));
        copies.map_or(&[], Vec::as_slice)
    }

    /// Whether this copy of a library has every symbol that `importer` takes from it.
    pub(crate) fn is_complete_for(&self, copy: FileId, importer: FileId) -> bool {
        let lacking = &self.get(importer).missing_symbols;
        !lacking.contains_key(&self.get(copy).path)
    }

    /// Whether its `$ORIGIN` is always its own directory. A library's is that of the link that led to it.
    pub(crate) fn has_one_origin(&self, id: FileId) -> bool {
        self.get(id).kind == BinaryKind::Program || !self.linked_from_elsewhere.contains(&id)
    }

    pub(crate) fn package(&self, id: FileId) -> Option<&'a Package> {
        self.report.packages.get(self.get(id).package?)
    }

    pub(crate) fn package_id(&self, id: FileId) -> Option<PackageId> {
        self.package(id)?;
        self.get(id).package.map(PackageId)
    }

    /// The files of the packages that this file's package depends on.
    pub(crate) fn required_by(&self, id: FileId) -> Vec<FileId> {
        let Some(package) = self.package(id) else {
            return Vec::new();
        };
        let environment = environment_of(&package.location);
        let names = package.requires.iter();
        let required = names.filter_map(|name| self.by_package.get(&(environment, name.as_str())));
        required.flatten().copied().collect()
    }

    /// What to call the owner of a file: "torch 2.8.0", or else the file's own name.
    pub(crate) fn label(&self, id: FileId) -> Arc<str> {
        match self.package(id) {
            Some(package) => format!("{} {}", package.name, package.version)
                .trim_end()
                .into(),
            None => self.get(id).file_name().into(),
        }
    }

    pub(crate) fn subject(&self, id: FileId) -> Arc<Subject> {
        Subject::new(self.label(id), &self.get(id).path)
    }

    /// `None` if the file says nothing about where it runs.
    pub(crate) fn kernels(&self, id: FileId, author: Author) -> Option<Arc<Kernels>> {
        let cell = match author {
            Author::Nvidia => &self.derived[id.0].kernels_if_nvidias,
            Author::Other => &self.derived[id.0].kernels_otherwise,
        };
        cell.get_or_init(|| Kernels::of(self.get(id), author).map(Arc::new))
            .clone()
    }

    /// Whether a file serves workloads, and is never one itself.
    pub(crate) fn is_support(&self, id: FileId) -> bool {
        let cell = &self.derived[id.0].is_support;
        *cell.get_or_init(|| is_support(self.get(id), self.package(id)))
    }

    /// Whether it is a program that belongs to no package.
    pub(crate) fn is_loose_program(&self, id: FileId) -> bool {
        self.get(id).kind == BinaryKind::Program && self.package(id).is_none()
    }

    pub(crate) fn uses_cuda(&self, id: FileId) -> bool {
        let binary = self.get(id);
        let mut needed = binary.needed.iter();
        !binary.kernels.is_empty()
            || binary.runtime.is_some()
            || needed.any(|name| libraries::is_cuda(name) || libraries::is_driver(name))
    }

    /// The prefix that its package is installed in. A conda prefix holds its own `site-packages`.
    pub(crate) fn environment(&self, id: FileId) -> Option<&'a str> {
        Some(environment_of(&self.package(id)?.location))
    }
}

fn is_support(binary: &Binary, package: Option<&Package>) -> bool {
    if packages::is_support_library(binary.link_name()) {
        return true;
    }
    match package {
        Some(package) => packages::is_support_package(&package.name),
        None => {
            packages::is_in_toolkit(&binary.path)
                || packages::is_sample(&binary.path)
                || relevance::is_in_cache(&binary.path)
        }
    }
}

/// The environment of every Python that was installed with the system.
const SYSTEM_ENVIRONMENT: &str = "/usr";

/// The prefix that a package location or a `bin` directory belongs to.
pub(crate) fn environment_of(dir: &str) -> &str {
    let prefix = match path::name(dir) {
        "site-packages" | "dist-packages" => path::parent(path::parent(path::parent(dir))),
        "bin" => path::parent(dir),
        _ => dir,
    };
    if matches!(prefix, "" | "/usr/local") || prefix.ends_with("/.local") {
        SYSTEM_ENVIRONMENT
    } else {
        prefix
    }
}
