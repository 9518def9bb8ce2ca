//! Looks up a report's files.

use crate::{
    Report,
    budget::Budget,
    cuda::{Author, Kernels},
    issue::Subject,
    problem::Overwrite,
    tables::{driver_functions::FunctionSet, packages},
};
use cudafit_facts::{Binary, BinaryKind, Package, libraries, path, relevance};
use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// A search of the links compares a path with a few others, far faster than it could be hashed.
const LINK_SEARCH_STEPS: usize = 4;
const COMPARED_BYTES_PER_STEP: usize = 256;

/// Splitting this much of a path into its parts takes a step.
const SPLIT_BYTES_PER_STEP: usize = 2;

/// Whoever asks for required files looks at the name of each, and sorts it into a set.
const STEPS_PER_REQUIRED_FILE: usize = 8;

/// What the copies of one container take, and each entry in them.
const CONTAINER_BYTES: usize = 256;
const KERNEL_ENTRY_BYTES: usize = 32;

/// An index into the report's binaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(usize);

/// An index into the report's packages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackageId(usize);

pub(crate) struct Files<'a> {
    pub(crate) report: &'a Report,
    /// Every stage has the files at hand, and pays for each look at them.
    pub(crate) budget: &'a Budget,
    by_path: HashMap<&'a str, FileId>,
    /// The names in each directory that lead to a file.
    by_dir: HashMap<&'a str, HashMap<&'a str, FileId>>,
    by_name: HashMap<&'a str, Vec<FileId>>,
    /// NVIDIA's libraries, by the stems of their sonames.
    by_stem: HashMap<&'a str, Vec<FileId>>,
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
    driver_imports: OnceCell<FunctionSet>,
    kernels_if_nvidias: OnceCell<Option<Arc<Kernels>>>,
    kernels_otherwise: OnceCell<Option<Arc<Kernels>>>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(report: &'a Report, budget: &'a Budget) -> Self {
        let mut files = Self {
            report,
            budget,
            by_path: HashMap::new(),
            by_dir: HashMap::new(),
            by_name: HashMap::new(),
            by_stem: HashMap::new(),
            by_name_in_environment: HashMap::new(),
            by_package: HashMap::new(),
            linked_from_elsewhere: HashSet::new(),
            derived: Vec::new(),
        };
        let mut names = BTreeSet::new();
        for (id, binary) in files.all() {
            files.by_path.insert(&binary.path, id);
            files.add_to_dir(&binary.path, id);
            files.derived.push(Derived::default());
            names.extend([(binary.file_name(), id), (binary.link_name(), id)]);
            if libraries::is_cuda(binary.link_name()) {
                let stem = libraries::stem(binary.link_name());
                files.by_stem.entry(stem).or_default().push(id);
            }
            if let Some(package) = files.package(id) {
                let key = (environment_of(&package.location), package.name.as_str());
                files.by_package.entry(key).or_default().push(id);
            }
        }
        for link in report.links.keys() {
            if let Some(id) = files.at(link) {
                files.add_to_dir(link, id);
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

    fn add_to_dir(&mut self, place: &'a str, id: FileId) {
        let names = self.by_dir.entry(path::parent(place)).or_default();
        names.insert(path::name(place), id);
    }

    pub(crate) fn get(&self, id: FileId) -> &'a Binary {
        self.budget.spend(1);
        &self.report.binaries[id.0]
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (FileId, &'a Binary)> + use<'a> {
        self.budget.spend(self.report.binaries.len());
        let binaries = self.report.binaries.iter().enumerate();
        binaries.map(|(at, binary)| (FileId(at), binary))
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.report.binaries.len()).map(FileId)
    }

    /// Follows the image's symbolic links.
    pub(crate) fn resolve(&self, path: &str) -> Option<String> {
        self.budget.spend(path.len() / SPLIT_BYTES_PER_STEP);
        if self.budget.is_spent() {
            return None;
        }
        path::resolve(path, |place| self.read_link(place))
    }

    fn read_link(&self, place: &str) -> Option<&'a str> {
        self.pay_for_search(place);
        if self.budget.is_spent() {
            return None;
        }
        let target = self.report.links.get(place)?;
        self.budget.spend(target.len() / SPLIT_BYTES_PER_STEP);
        Some(target)
    }

    /// For finding a path among sorted ones.
    pub(crate) fn pay_for_search(&self, place: &str) {
        let comparing = place.len() / COMPARED_BYTES_PER_STEP;
        self.budget.spend(LINK_SEARCH_STEPS + comparing);
    }

    /// The directory that a path leads to, if any name in it leads to a file.
    pub(crate) fn dir_at(&self, path: &str) -> Option<&'a str> {
        let (dir, _) = self.by_dir.get_key_value(self.resolve(path)?.as_str())?;
        Some(dir)
    }

    /// `dir` is one that [`Self::dir_at`] gave.
    pub(crate) fn in_dir(&self, dir: &str, name: &str) -> Option<FileId> {
        self.budget.look_up(dir.len());
        self.budget.look_up(name.len());
        self.by_dir.get(dir)?.get(name).copied()
    }

    pub(crate) fn at(&self, path: &str) -> Option<FileId> {
        self.by_path.get(self.resolve(path)?.as_str()).copied()
    }

    /// Every file that goes by this name, wherever it lies, in the report's order.
    pub(crate) fn named(&self, name: &str) -> &[FileId] {
        self.budget.look_up(name.len());
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Every version of one of NVIDIA's libraries.
    pub(crate) fn with_stem(&self, stem: &str) -> &[FileId] {
        self.budget.look_up(stem.len());
        self.by_stem.get(stem).map_or(&[], Vec::as_slice)
    }

    /// The files of this name that the same Python could load as `neighbour`.
    pub(crate) fn named_beside<'s>(&'s self, neighbour: FileId, name: &'s str) -> &'s [FileId] {
        let Some(environment) = self.environment(neighbour) else {
            return &[];
        };
        let by_name: &HashMap<(&'s str, &'s str), _> = &self.by_name_in_environment;
        let copies = by_name.get(&(environment, name));
        copies.map_or(&[], Vec::as_slice)
    }

    /// Whether this copy of a library has every symbol that `importer` takes from it.
    pub(crate) fn is_complete_for(&self, copy: FileId, importer: FileId) -> bool {
        let lacking = &self.get(importer).missing_symbols;
        let place = &self.get(copy).path;
        self.pay_for_search(place);
        !lacking.contains_key(place)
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

    /// The files of the same package, with this one. There are none if it belongs to no package.
    pub(super) fn in_package_of(&self, id: FileId) -> &[FileId] {
        let key = self
            .package(id)
            .map(|it| (environment_of(&it.location), it.name.as_str()));
        key.and_then(|key| self.by_package.get(&key))
            .map_or(&[], Vec::as_slice)
    }

    /// The files of the packages that this file's package depends on.
    pub(crate) fn required_by(&self, id: FileId) -> Vec<FileId> {
        let Some(package) = self.package(id) else {
            return Vec::new();
        };
        let environment = environment_of(&package.location);
        let mut required = Vec::new();
        for name in self.budget.limit(&package.requires) {
            self.budget.look_up(environment.len() + name.len());
            if let Some(members) = self.by_package.get(&(environment, name.as_str())) {
                self.budget.spend(STEPS_PER_REQUIRED_FILE * members.len());
                required.extend(members);
            }
        }
        required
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
        Subject::new(self.label(id), self.get(id))
    }

    /// `None` unless the file has taken the place of another package's.
    pub(crate) fn overwrite_of(&self, id: FileId) -> Option<Overwrite> {
        Some(Overwrite {
            winner: self.package(id)?.name.as_str().into(),
            loser: self.overwritten_by(id)?.name.as_str().into(),
        })
    }

    pub(crate) fn overwritten_by(&self, id: FileId) -> Option<&'a Package> {
        self.report.packages.get(self.get(id).overwrote?)
    }

    /// `None` if the file says nothing about where it runs.
    pub(crate) fn kernels(&self, id: FileId, author: Author) -> Option<Arc<Kernels>> {
        let cell = match author {
            Author::Nvidia => &self.derived[id.0].kernels_if_nvidias,
            Author::Other => &self.derived[id.0].kernels_otherwise,
        };
        cell.get_or_init(|| self.find_kernels(id, author)).clone()
    }

    fn find_kernels(&self, id: FileId, author: Author) -> Option<Arc<Kernels>> {
        let binary = self.get(id);
        for set in &binary.kernels {
            let bytes = CONTAINER_BYTES + KERNEL_ENTRY_BYTES * set.entries.len();
            self.budget.keep(bytes);
        }
        self.budget.keep(KERNEL_ENTRY_BYTES * binary.text_ptx.len());
        if self.budget.is_spent() {
            return None;
        }
        Kernels::of(binary, author).map(Arc::new)
    }

    /// Those that some driver lacks.
    pub(crate) fn driver_imports(&self, id: FileId) -> FunctionSet {
        let cell = &self.derived[id.0].driver_imports;
        *cell.get_or_init(|| FunctionSet::named(&self.get(id).driver_imports))
    }

    /// Whether a file serves workloads, and is never one itself.
    pub(crate) fn is_support(&self, id: FileId) -> bool {
        let cell = &self.derived[id.0].is_support;
        *cell.get_or_init(|| is_support(self.get(id), self.package(id)))
    }

    /// Whether Python loads it whenever the library that holds `main` is imported. A wheel may have several libraries.
    pub(crate) fn loads_with_library_of(&self, id: FileId, main: FileId) -> bool {
        let Some((site, top)) = path::python_library(&self.get(id).path) else {
            return false;
        };
        if path::python_library(&self.get(main).path) != Some((site, top)) {
            return false;
        }
        self.pay_for_search(site);
        let software = self.report.software.as_ref();
        let library = software.and_then(|it| it.sites.get(site)?.libraries.get(top));
        library.is_some_and(|it| it.loads.contains(self.get(id).file_name()))
    }

    /// Whether it is a program that belongs to no package.
    pub(crate) fn is_loose_program(&self, id: FileId) -> bool {
        self.get(id).kind == BinaryKind::Program && self.package(id).is_none()
    }

    pub(crate) fn uses_cuda(&self, id: FileId) -> bool {
        let binary = self.get(id);
        self.budget.spend(binary.needed.len());
        let mut needed = binary.needed.iter();
        !binary.kernels.is_empty()
            || binary.runtime.is_some()
            || needed.any(|name| libraries::is_cuda(name) || libraries::is_driver(name))
    }

    /// Whether it uses CUDA, or at least has something to hand to the driver. CPU-only builds may have that too.
    pub(crate) fn may_call_driver(&self, id: FileId) -> bool {
        let binary = self.get(id);
        self.uses_cuda(id) || binary.has_device_code() || !binary.compiler_calls.is_empty()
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
