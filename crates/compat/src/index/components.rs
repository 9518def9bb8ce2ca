//! Groups files into components: packages, programs, and libraries that belong to no package.

use super::{FileId, Files, Library, PackageId, dependencies, libraries};
use crate::{
    budget::Budget,
    cuda::Author,
    tables::{
        compilers,
        frameworks::{self, Framework},
        packages,
    },
};
use cudafit_facts::{BinaryKind, Package, path};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// An index into [`Components`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ComponentId(usize);

/// Files that are installed and used together. Support files are in no component.
#[derive(Debug)]
pub(crate) struct Component<'a> {
    pub(crate) name: Arc<str>,
    pub(crate) package: Option<&'a Package>,
    /// Never empty.
    pub(crate) members: Vec<FileId>,
    /// Those with kernels, the main one first.
    pub(crate) libraries: Vec<Library>,
    /// Libraries that may be the real main one.
    pub(crate) rivals: Vec<FileId>,
    /// The members that call NVRTC or NVVM.
    pub(crate) compiler_callers: Vec<FileId>,
    /// The file that makes it a framework, and which.
    pub(crate) framework: Option<(FileId, &'static Framework)>,
    /// What it is a build of, if that has CUDA builds and none of its files uses CUDA. With the file that shows it.
    pub(crate) cpu_build: Option<(FileId, &'static Framework)>,
    /// The components with kernels that it requires or links.
    pub(crate) dependencies: BTreeSet<ComponentId>,
    /// The components that have it among their dependencies.
    pub(crate) dependents: Vec<ComponentId>,
}

impl<'a> Component<'a> {
    fn new(files: &Files<'a>, members: Vec<FileId>) -> Self {
        let framework = members.iter().find_map(|&id| {
            let framework = frameworks::framework_of(files.get(id).file_name())?;
            Some((id, framework))
        });
        let marker = framework.map(|(marker, _)| marker);
        let mut own =
            libraries::group_builds(files, &members, Author::Other, libraries::without_variant);
        let extension = files.package(members[0]).and_then(frameworks::extension_of);
        let mut cpu_build = framework.or(extension.map(|it| (members[0], it)));
        if cpu_build.is_some() && members.iter().any(|&id| files.uses_cuda(id)) {
            cpu_build = None;
        }
        let mut compiler_callers = members.clone();
        compiler_callers.retain(|&id| !files.get(id).compiler_calls.is_empty());
        // The builds of a framework share their strings, with or without CUDA.
        if cpu_build.is_some() {
            own.clear();
            compiler_callers.clear();
        }
        let generations = libraries::generations_built_for(&own, marker);
        libraries::sort_main_first(files, &mut own, generations);
        let namesake = own.first().map_or(members[0], |main| main.builds[0]);
        Self {
            name: files.label(namesake),
            package: files.package(namesake),
            rivals: libraries::rivals(files, &own, generations),
            libraries: own,
            compiler_callers,
            cpu_build,
            framework,
            members,
            dependencies: BTreeSet::new(),
            dependents: Vec::new(),
        }
    }

    pub(crate) fn main_library(&self) -> Option<&Library> {
        self.libraries.first()
    }

    /// The file that stands for it.
    pub(crate) fn main_file(&self) -> FileId {
        let with_kernels = self.main_library().map(|it| it.builds[0]);
        match with_kernels {
            Some(main) if self.has_kernels() => main,
            _ => self
                .compiler_callers
                .first()
                .copied()
                .or(with_kernels)
                .unwrap_or(self.members[0]),
        }
    }

    /// Whether the kernels that any workload runs with it are compiled at that time.
    pub(crate) fn compiles_everything(&self) -> bool {
        let is_listed = self
            .package
            .is_some_and(|it| compilers::compiles_everything(&it.name));
        let has_none =
            !self.has_kernels() && self.framework.is_none() && self.dependencies.is_empty();
        !self.compiler_callers.is_empty() && (is_listed || has_none)
    }

    /// Whether all its device code is in files of their own.
    pub(crate) fn has_only_bare_kernels(&self) -> bool {
        self.main_library().is_some() && !self.has_kernels()
    }

    /// Bare kernel files do not count: whether anything loads them cannot be seen.
    pub(crate) fn has_kernels(&self) -> bool {
        self.main_library()
            .is_some_and(|main| main.kind != BinaryKind::Kernels)
    }
}

pub(crate) struct Components<'a> {
    budget: &'a Budget,
    all: Vec<Component<'a>>,
    owners: HashMap<FileId, ComponentId>,
}

impl<'a> Components<'a> {
    pub(crate) fn new(files: &Files<'a>, pinned_copy: &dependencies::PinnedCopy) -> Self {
        let mut components = Self {
            budget: files.budget,
            all: Vec::new(),
            owners: HashMap::new(),
        };
        for members in group_members(files) {
            let id = ComponentId(components.all.len());
            components
                .owners
                .extend(members.iter().map(|&file| (file, id)));
            components.all.push(Component::new(files, members));
        }
        for (dependent, dependency) in dependencies::find(files, &components, pinned_copy) {
            components.all[dependent.0].dependencies.insert(dependency);
            components.all[dependency.0].dependents.push(dependent);
        }
        components
    }

    pub(crate) fn get(&self, id: ComponentId) -> &Component<'a> {
        self.budget.spend(1);
        &self.all[id.0]
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (ComponentId, &Component<'a>)> {
        self.budget.spend(self.all.len());
        let components = self.all.iter().enumerate();
        components.map(|(at, component)| (ComponentId(at), component))
    }

    /// Those with device code, which can therefore be judged.
    pub(crate) fn with_code(&self) -> impl Iterator<Item = (ComponentId, &Component<'a>)> {
        self.all()
            .filter(|(_, component)| component.main_library().is_some())
    }

    pub(crate) fn owner_of(&self, file: FileId) -> Option<ComponentId> {
        self.budget.spend(1);
        self.owners.get(&file).copied()
    }

    /// The components whose main library is among the files of a process.
    pub(crate) fn loaded_with(&self, files: impl Iterator<Item = FileId>) -> BTreeSet<ComponentId> {
        let mut loaded = BTreeSet::new();
        for file in files {
            if let Some(owner) = self.owner_of(file)
                && let Some(main) = self.get(owner).main_library()
                && main.kind == BinaryKind::Library
                && main.builds.binary_search(&file).is_ok()
            {
                loaded.insert(owner);
            }
        }
        loaded
    }
}

/// What the members of one component have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey {
    Path(String),
    Package(PackageId),
}

fn group_members(files: &Files) -> Vec<Vec<FileId>> {
    let framework_dirs = framework_dirs(files);
    let mut groups: BTreeMap<GroupKey, Vec<FileId>> = BTreeMap::new();
    for (id, binary) in files.all() {
        if files.is_support(id) {
            continue;
        }
        let dir = path::parent(&binary.path);
        let key = if let Some(package) = files.package_id(id) {
            GroupKey::Package(package)
        } else if binary.kind == BinaryKind::Library && framework_dirs.contains(dir) {
            GroupKey::Path(libraries::without_variant(dir))
        } else {
            GroupKey::Path(libraries::without_variant(&binary.path))
        };
        groups.entry(key).or_default().push(id);
    }
    groups.into_values().collect()
}

/// The directories that a framework has to itself, as an unpacked libtorch does.
fn framework_dirs<'a>(files: &Files<'a>) -> HashSet<&'a str> {
    let mut dirs = HashSet::new();
    for (_, binary) in files.all() {
        let dir = path::parent(&binary.path);
        let is_marker = frameworks::framework_of(binary.file_name()).is_some();
        if is_marker && !packages::is_shared_library_dir(dir) {
            dirs.insert(dir);
        }
    }
    dirs
}
