//! Matches the names in a container's `uses` with the image's components.

use crate::{
    index::{ComponentId, Components, Files},
    issue::Issue,
    problem::{Problem, UnmatchedCause},
};
use cudafit_facts::{Package, package_name};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

/// An annotation can hold thousands of names, and every judgement repeats each note.
const MAX_UNMATCHED: usize = 32;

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

/// The components that `uses` names, in their own order.
pub(super) fn declared(uses: &[String], components: &Components) -> Vec<ComponentId> {
    let judgeable = judgeable(components);
    let found: BTreeSet<ComponentId> = distinct(uses).flat_map(|it| judgeable.find(it)).collect();
    found.into_iter().collect()
}

/// An issue for each name that matches nothing that can be judged.
pub(super) fn unmatched(uses: &[String], files: &Files, components: &Components) -> Vec<Issue> {
    let judgeable = judgeable(components);
    let names: Vec<&str> = distinct(uses)
        .filter(|name| judgeable.find(name).next().is_none())
        .take(MAX_UNMATCHED)
        .collect();
    if names.is_empty() {
        return Vec::new();
    }
    let mut all_files = Names::new();
    for (id, binary) in files.all() {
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
