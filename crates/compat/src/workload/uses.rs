//! Matches the names in a container's `uses` with the image's components.

use super::{cpu_only::overwriting_file, libraries::Libraries};
use crate::{
    evidence::Evidence,
    follow::{Course, Import, Reach, SysPath, Target},
    index::{ComponentId, Components, FileId, Files},
    issue::Issue,
    problem::{Problem, UnmatchedCause},
    trail::Trail,
};
use cudafit_facts::{Package, package_name};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// An annotation can hold thousands of names, and every judgement repeats each note.
const MAX_UNMATCHED: usize = 32;

/// Sorting a component among those that were found.
const STEPS_PER_MATCH: usize = 4;

/// Finds values by any name that `uses` may give for them.
struct Names<'a, T> {
    /// These compare without regard to case or separator.
    packages: HashMap<&'a str, Vec<T>>,
    /// Modules, and the files that belong to no package.
    exact: HashMap<&'a str, Vec<T>>,
}

impl<'a, T: Copy> Names<'a, T> {
    fn new() -> Self {
        Self {
            packages: HashMap::new(),
            exact: HashMap::new(),
        }
    }

    fn add(&mut self, package: Option<&'a Package>, file_name: &'a str, value: T) {
        let Some(package) = package else {
            self.exact.entry(file_name).or_default().push(value);
            return;
        };
        self.packages.entry(&package.name).or_default().push(value);
        for module in &package.modules {
            self.exact.entry(module).or_default().push(value);
        }
    }

    fn find(&self, name: &str) -> impl Iterator<Item = T> {
        let by_package = self.packages.get(package_name(name).as_str());
        let found = by_package.into_iter().chain(self.exact.get(name));
        found.flatten().copied()
    }
}

fn judgeable<'a>(components: &'a Components) -> Names<'a, ComponentId> {
    let mut names = Names::new();
    for (id, component) in components.with_code() {
        names.add(component.package, &component.name, id);
    }
    names
}

/// Each also goes by the name of the build that it has replaced.
fn cpu_builds<'a>(files: &Files<'a>, components: &'a Components) -> Names<'a, ComponentId> {
    let mut names = Names::new();
    for (id, component) in components.all().filter(|(_, it)| it.cpu_build.is_some()) {
        names.add(component.package, &component.name, id);
        if let Some(loser) =
            overwriting_file(files, component).and_then(|it| files.overwritten_by(it))
        {
            names.add(Some(loser), "", id);
        }
    }
    names
}

/// What the container's `uses` names, or else the image's label.
pub(super) struct Declared {
    /// In their own order.
    pub(super) components: Vec<ComponentId>,
    /// The frameworks among them that have no CUDA back end.
    pub(super) cpu_builds: Vec<ComponentId>,
    pub(super) evidence: Evidence,
    /// An issue for each name that matches nothing that can be judged.
    pub(super) unmatched: Vec<Issue>,
}

impl Declared {
    pub(super) fn find(uses: &[String], course: &Course, libraries: &Libraries) -> Self {
        let Libraries {
            files, components, ..
        } = libraries;
        let (uses, evidence) = match uses {
            [] => (&files.report.config.uses[..], Evidence::Labelled),
            _ => (uses, Evidence::Declared),
        };
        let judgeable = judgeable(components);
        let cpu_builds = cpu_builds(files, components);
        let mut found = BTreeSet::new();
        let mut unmatched_names = Vec::new();
        for name in files.budget.limit(distinct(uses)) {
            let mut named = Vec::from_iter(judgeable.find(name));
            if named.is_empty() && unmatched_names.len() < MAX_UNMATCHED {
                named = engines_behind(name, libraries);
                if named.is_empty() {
                    named.extend(cpu_builds.find(name));
                }
                unmatched_names.extend(named.is_empty().then_some(name));
            }
            files.budget.spend(STEPS_PER_MATCH * named.len());
            found.extend(named);
        }
        let (cpu_builds, with_code) = importable_copies(found, course, libraries)
            .into_iter()
            .partition(|&id| components.get(id).cpu_build.is_some());
        Self {
            components: with_code,
            cpu_builds,
            evidence,
            unmatched: unmatched(unmatched_names, files, components),
        }
    }
}

/// For a library with no kernels of its own, such as jax. Where it leads to no engine, it may lead to a CPU-only build.
fn engines_behind(name: &str, libraries: &Libraries) -> Vec<ComponentId> {
    let import = Import {
        name: name.replace('-', "_"),
        reach: Reach::Sure,
        is_entry: false,
        trail: Trail::default(),
    };
    let found = libraries.follow(&[import], &SysPath::of_every_python(libraries.disk));
    let mut reached = found.engines;
    reached.retain(|it| it.reach >= Reach::Usual);
    if reached.is_empty() {
        reached = found.frameworks;
        reached.retain(|it| {
            let component = libraries.components.get(it.id);
            component
                .cpu_build
                .is_some_and(|(_, it)| it.is_imported_as(name))
        });
    }
    reached.iter().map(|it| it.id).collect()
}

/// A name means the copies that the workload's Python can import, if there are any.
fn importable_copies(
    found: BTreeSet<ComponentId>,
    course: &Course,
    libraries: &Libraries,
) -> Vec<ComponentId> {
    let Libraries {
        owners,
        components,
        disk,
        ..
    } = libraries;
    let mut sys_paths = Vec::new();
    for launch in &course.launches {
        match &launch.target {
            Target::Python(run) => sys_paths.push(&run.sys_path),
            Target::Opaque { sys_path, .. } | Target::Contents { sys_path, .. } => {
                sys_paths.push(sys_path)
            }
            _ => {}
        }
    }
    sys_paths.dedup();
    let mut importable = Vec::from_iter(found.iter().copied());
    importable.retain(|&id| {
        sys_paths
            .iter()
            .any(|it| owners.is_visible(id, components, it, disk))
    });
    if importable.is_empty() {
        found.into_iter().collect()
    } else {
        importable
    }
}

fn unmatched(names: Vec<&str>, files: &Files, components: &Components) -> Vec<Issue> {
    if names.is_empty() {
        return Vec::new();
    }
    let mut all_files = Names::new();
    for (id, binary) in files.budget.limit(files.all()) {
        let modules = files.package(id).map_or(0, |it| it.modules.len());
        files.budget.keep(size_of::<FileId>() * modules);
        all_files.add(files.package(id), binary.file_name(), id);
    }
    let choices = choices(components);
    let mut issues = Vec::new();
    for name in names {
        let cause = if all_files.find(name).next().is_none() {
            UnmatchedCause::Absent
        } else if all_files.find(name).all(|id| files.is_support(id)) {
            UnmatchedCause::Support
        } else {
            UnmatchedCause::NoKernels
        };
        issues.push(Issue::new(Problem::UnmatchedUses {
            name: name.into(),
            cause,
            choices: Arc::clone(&choices),
        }));
    }
    issues
}

fn distinct(uses: &[String]) -> impl Iterator<Item = &str> {
    let mut seen = HashSet::new();
    let names = uses.iter().map(String::as_str);
    names.filter(move |name| seen.insert(*name))
}

fn choices(components: &Components) -> Arc<[String]> {
    let mut packages = BTreeSet::new();
    let mut loose_files = BTreeSet::new();
    for (_, component) in components.with_code() {
        match component.package {
            Some(package) => packages.insert(package.name.clone()),
            None => loose_files.insert(component.name.to_string()),
        };
    }
    packages.into_iter().chain(loose_files).collect()
}
