//! Looks things up in a report.

use crate::{Code, Finding, Report, Severity, tables::packages};
use cudafit_facts::{Binary, Package, path};
use std::collections::HashMap;

/// An index into the report's binaries.
pub(super) type Id = usize;

pub(super) struct Files<'a> {
    pub(super) report: &'a Report,
    by_path: HashMap<&'a str, Id>,
    by_name: HashMap<&'a str, Vec<Id>>,
}

impl<'a> Files<'a> {
    pub(super) fn new(report: &'a Report) -> Self {
        let by_path = report
            .binaries
            .iter()
            .enumerate()
            .map(|(id, binary)| (binary.path.as_str(), id))
            .collect();
        let mut files = Self {
            report,
            by_path,
            by_name: HashMap::new(),
        };
        let own = report
            .binaries
            .iter()
            .enumerate()
            .flat_map(|(id, b)| [(b.file_name(), id), (b.link_name(), id)]);
        let linked = report
            .links
            .keys()
            .filter_map(|link| Some((path::name(link), files.at(link)?)));
        for (name, id) in own.chain(linked).collect::<std::collections::BTreeSet<_>>() {
            files.by_name.entry(name).or_default().push(id);
        }
        files
    }

    pub(super) fn get(&self, id: Id) -> &'a Binary {
        &self.report.binaries[id]
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (Id, &'a Binary)> + use<'a> {
        self.report.binaries.iter().enumerate()
    }

    pub(super) fn resolve(&self, path: &str) -> Option<String> {
        path::resolve(path, |link| self.report.links.get(link).map(String::as_str))
    }

    pub(super) fn at(&self, path: &str) -> Option<Id> {
        self.by_path.get(self.resolve(path)?.as_str()).copied()
    }

    /// Every file that goes by this name, wherever it lies.
    pub(super) fn named(&self, name: &str) -> &[Id] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn package(&self, id: Id) -> Option<&'a Package> {
        self.report.packages.get(self.get(id).package?)
    }

    /// What to call the owner of a file: "torch 2.8.0", or else the file's own name.
    pub(super) fn label(&self, id: Id) -> String {
        match self.package(id) {
            Some(package) => format!("{} {}", package.name, package.version)
                .trim_end()
                .to_owned(),
            None => self.get(id).file_name().to_owned(),
        }
    }

    /// Whether a file serves workloads, and is never one itself.
    pub(super) fn is_support(&self, id: Id) -> bool {
        let binary = self.get(id);
        packages::is_support_library(binary.link_name())
            || match self.package(id) {
                Some(package) => packages::is_support_package(&package.name),
                None => [
                    packages::is_in_toolkit,
                    packages::is_sample,
                    cudafit_facts::relevance::is_in_cache,
                ]
                .iter()
                .any(|is| is(&binary.path)),
            }
    }

    /// Whether one Python could have loaded both. A conda prefix holds its own `site-packages`.
    pub(super) fn share_environment(&self, a: Id, b: Id) -> bool {
        let (Some(a), Some(b)) = (self.package(a), self.package(b)) else {
            return false;
        };
        a.location == b.location || environment_of(&a.location) == environment_of(&b.location)
    }

    pub(super) fn damage_notes(&self) -> impl Iterator<Item = Finding> {
        const MAX_NOTES: usize = 10;
        let notes = self.all().filter_map(|(id, binary)| {
            let message = format!(
                "{} could not be read whole: {}",
                binary.file_name(),
                binary.damage.as_ref()?
            );
            let note = Finding::new(
                Code::NoCudaCode,
                Severity::Note,
                &message,
                "Check that the file is complete",
            );
            Some(note.about(&self.label(id), &binary.path))
        });
        notes.take(MAX_NOTES)
    }
}

/// The environment of every Python that was installed with the system.
pub(super) const SYSTEM: &str = "/usr";

/// The prefix that a package location or a `bin` directory belongs to.
pub(super) fn environment_of(dir: &str) -> &str {
    let prefix = match path::name(dir) {
        "site-packages" | "dist-packages" => path::parent(path::parent(path::parent(dir))),
        "bin" => path::parent(dir),
        _ => dir,
    };
    if matches!(prefix, "" | "/usr/local") || prefix.ends_with("/.local") {
        SYSTEM
    } else {
        prefix
    }
}
