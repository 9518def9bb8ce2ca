//! The files that a container sees: those that its report lists, under its volumes.

use crate::{
    Container,
    budget::Budget,
    index::{FileId, Files},
};
use cudafit_facts::{
    BinaryKind, Package, package_name, path,
    software::{Script, Software, is_known, places, python::Library},
};
use std::{
    collections::{BTreeSet, HashMap},
    ops::Bound,
    sync::LazyLock,
};

/// In most images the first is a link to the second.
const TOKEN_DIRS: [&str; 2] = ["/var/run/secrets", "/run/secrets"];

/// As in Linux.
pub(super) const MAX_PATH_BYTES: usize = 4096;

/// A listing stops here.
const MAX_LISTED: usize = 4096;

/// A module's name, as one more library builds on it.
const REQUIREMENT_BYTES: usize = 64;

static NO_SOFTWARE: LazyLock<Software> = LazyLock::new(Software::default);

pub(crate) struct Disk<'a> {
    files: &'a Files<'a>,
    pub(crate) software: &'a Software,
    pub(crate) mounts: BTreeSet<String>,
    /// The directories that hold installed libraries.
    pub(crate) sites: BTreeSet<&'a str>,
    has_data_volume: bool,
    /// For a report that lists no libraries, what its packages tell of them, by their site and top-level name.
    inferred: HashMap<(&'a str, &'a str), Library>,
    /// The report's binaries and interpreters, and where its packages lie.
    other_paths: BTreeSet<&'a str>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Entry<'a> {
    Script(&'a Script),
    /// A program of the report.
    Binary(FileId),
    /// Any other program.
    Program,
    OnVolume,
    /// The report would not list it, if it were there.
    Unlisted,
    Absent,
}

impl Entry<'_> {
    pub(super) fn is_listed(self) -> bool {
        matches!(self, Self::Script(_) | Self::Binary(_) | Self::Program)
    }
}

impl<'a> Disk<'a> {
    pub(crate) fn new(files: &'a Files<'a>, container: &Container) -> Self {
        let report = files.report;
        let mut other_paths = BTreeSet::new();
        other_paths.extend(report.binaries.iter().map(|it| it.path.as_str()));
        other_paths.extend(report.interpreters.iter().map(String::as_str));
        other_paths.extend(report.packages.iter().map(|it| it.location.as_str()));
        let mounts = container.mounts.iter();
        let mounts: BTreeSet<String> = mounts.filter_map(|mount| files.resolve(mount)).collect();
        let software = report.software.as_ref().unwrap_or(&NO_SOFTWARE);
        let inferred = if software.sites.is_empty() {
            libraries_of_packages(files)
        } else {
            HashMap::new()
        };
        let listed = software.sites.keys().map(String::as_str);
        Self {
            files,
            software,
            sites: listed
                .chain(inferred.keys().map(|(site, _)| *site))
                .collect(),
            inferred,
            has_data_volume: !mounts.iter().all(|mount| is_for_tokens(mount)),
            mounts,
            other_paths,
        }
    }

    pub(crate) fn budget(&self) -> &'a Budget {
        self.files.budget
    }

    /// Whether the report lists the image's scripts and libraries at all.
    pub(crate) fn lists_software(&self) -> bool {
        self.files.report.software.is_some() && !self.software.cut_short.contains("/")
    }

    pub(crate) fn library<'s>(&'s self, site: &'s str, top: &'s str) -> Option<&'s Library> {
        self.files.pay_for_search(site);
        match self.software.sites.get(site) {
            Some(site) => site.libraries.get(top),
            None => self.inferred.get(&(site, top)),
        }
    }

    /// Another library of the same site that builds on the one which holds this file, in whole or in part.
    pub(crate) fn library_that_needs(&self, file: &str) -> Option<&'a str> {
        let (site, own) = path::python_library(file)?;
        let mut others = self
            .budget()
            .limit(&self.software.sites.get(site)?.libraries);
        let (top, _) = others.find(|(_, it)| {
            it.imports.contains(own)
                || it.builds_on.contains(own)
                || it.imported_by.contains_key(own)
        })?;
        Some(top)
    }

    pub(crate) fn is_mounted(&self, path: &str) -> bool {
        if self.mounts.is_empty() {
            return false;
        }
        let outer = [path, ""].into_iter().chain(path::ancestors(path));
        self.budget().limit(outer).any(|place| {
            self.files.pay_for_search(place);
            self.mounts.contains(place)
        })
    }

    /// Tokens do not count. Kubernetes and its add-ons mount them in pods whose templates name no volume.
    pub(crate) fn has_data_volume(&self) -> bool {
        self.has_data_volume
    }

    /// With links followed. `None` if it is not known, or no file could have it.
    pub(crate) fn resolve(&self, dir: &str, path: &str) -> Option<String> {
        let joined = path::join(dir, path);
        self.budget().look_up(joined.len());
        if joined.len() > MAX_PATH_BYTES || !is_known(&joined) {
            return None;
        }
        self.files.resolve(&joined)
    }

    /// `real` has been resolved.
    pub(super) fn entry(&self, real: &str) -> Entry<'a> {
        if self.is_mounted(real) {
            return Entry::OnVolume;
        }
        if let Some(script) = self.software.scripts.get(real) {
            return Entry::Script(script);
        }
        if let Some(id) = self.files.at(real)
            && self.files.get(id).kind == BinaryKind::Program
        {
            return Entry::Binary(id);
        }
        let names = self.software.programs.get(path::parent(real));
        if names.is_some_and(|names| names.contains(path::name(real)))
            || self.files.report.interpreters.contains(real)
        {
            return Entry::Program;
        }
        if places::is_surely_listed(real) && self.is_complete_at(real) {
            Entry::Absent
        } else {
            Entry::Unlisted
        }
    }

    pub(super) fn is_complete_at(&self, real: &str) -> bool {
        let mut outer = path::ancestors(real).chain([real]);
        self.lists_software()
            && places::may_hold_own_scripts(real)
            && !places::is_made_at_run_time(real)
            && !outer.any(|place| self.software.cut_short.contains(place))
    }

    /// Whether anything that the report lists lies there, or below.
    pub(super) fn holds(&self, real: &str) -> bool {
        self.entry(real).is_listed()
            || self.other_paths.contains(real)
            || self.software.programs.contains_key(real)
            || self.software.sites.contains_key(real)
            || self.paths_starting(&format!("{real}/")).next().is_some()
    }

    /// Those of listed files, and of directories of programs and libraries.
    pub(super) fn paths_starting<'s>(
        &'s self,
        start: &'s str,
    ) -> impl Iterator<Item = &'a str> + 's {
        let from = (Bound::Included(start), Bound::Unbounded);
        let is_within = move |path: &&str| path.starts_with(start);
        let software = self.software;
        let scripts = software
            .scripts
            .range::<str, _>(from)
            .map(|it| it.0.as_str());
        let programs = software
            .programs
            .range::<str, _>(from)
            .map(|it| it.0.as_str());
        let sites = software.sites.range::<str, _>(from).map(|it| it.0.as_str());
        let others = self.other_paths.range::<str, _>(from).copied();
        scripts
            .take_while(is_within)
            .chain(programs.take_while(is_within))
            .chain(sites.take_while(is_within))
            .chain(others.take_while(is_within))
    }

    pub(super) fn binaries_starting<'s>(
        &'s self,
        start: &'s str,
    ) -> impl Iterator<Item = FileId> + 's {
        let from = (Bound::Included(start), Bound::Unbounded);
        let paths = self.other_paths.range::<str, _>(from);
        paths
            .take_while(move |it| it.starts_with(start))
            .filter_map(|it| self.files.at(it))
    }

    /// The names in a directory that the report lists.
    pub(super) fn list(&self, real_dir: &str) -> BTreeSet<&'a str> {
        let start = format!("{real_dir}/");
        let below = self.paths_starting(&start).take(MAX_LISTED);
        let below = below.inspect(|path| self.files.pay_for_search(path));
        let mut names: BTreeSet<&str> = below
            .filter_map(|path| path[start.len()..].split('/').next())
            .collect();
        let programs = self.software.programs.get(real_dir).into_iter().flatten();
        names.extend(programs.take(MAX_LISTED).map(String::as_str));
        names
    }
}

fn is_for_tokens(mount: &str) -> bool {
    TOKEN_DIRS.iter().any(|dir| path::is_within(mount, dir))
}

/// The one that is named like the package, or else the first public one.
pub(super) fn main_module(package: &Package) -> Option<&String> {
    let public = package.modules.iter().filter(|top| !top.starts_with('_'));
    public.min_by_key(|top| package_name(top) != package.name)
}

/// Each library builds on those of the packages that its own requires.
fn libraries_of_packages<'a>(files: &Files<'a>) -> HashMap<(&'a str, &'a str), Library> {
    let packages = &files.report.packages;
    let mut modules_by_name = HashMap::new();
    for package in packages {
        if let Some(module) = main_module(package) {
            modules_by_name.insert(package.name.as_str(), module);
        }
    }
    let mut libraries: HashMap<(&str, &str), Library> = HashMap::new();
    for package in packages {
        for top in files.budget.limit(&package.modules) {
            files
                .budget
                .keep(size_of::<Library>() + REQUIREMENT_BYTES * package.requires.len());
            let required = package
                .requires
                .iter()
                .filter_map(|it| modules_by_name.get(it.as_str()));
            let library = libraries.entry((&package.location, top)).or_default();
            library.builds_on.extend(required.copied().cloned());
        }
    }
    // conda's packages list no modules, but their files show where those lie.
    for (_, binary) in files.all() {
        if let Some((site, top)) = path::python_library(&binary.path) {
            libraries.entry((site, top)).or_default();
        }
    }
    libraries
}
