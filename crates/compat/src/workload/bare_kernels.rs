//! Adds the kernel files that a start with no other kernels may load by itself.

use super::{candidates::RootKind, reached::APPLICATION, roots::Picker};
use crate::{
    cuda::Author,
    doubt::Doubt,
    evidence::{Basis, Evidence},
    follow::SysPath,
    index::ComponentId,
    tables::python,
    trail::{Link, Trail},
};
use cudafit_facts::{libraries, path};

impl Picker<'_> {
    pub(super) fn add_bare_kernels(&mut self) {
        let mut driver_user = None;
        for candidate in &self.candidates.all {
            match &candidate.kind {
                _ if !candidate.basis.evidence.is_pointed_at() => {}
                RootKind::Program(builds)
                    if self
                        .loader
                        .files
                        .kernels(builds[0], Author::Other)
                        .is_some() =>
                {
                    return;
                }
                kind if self.may_load_files(kind) => {
                    driver_user = Some(candidate.basis.trail.clone())
                }
                RootKind::Program(_) | RootKind::Other(_) => {}
                _ => return,
            }
        }
        let mut found = std::mem::take(&mut self.bare_kernels);
        if let Some(trail) = driver_user {
            found.extend(
                self.beside_the_application()
                    .into_iter()
                    .map(|id| (id, trail.clone())),
            );
        }
        for (id, trail) in found {
            let basis = self.basis_of_bare_kernels(id, &trail);
            self.candidates.add(RootKind::Component(id), basis);
        }
    }

    /// Whether it calls the driver itself, and brings no compiler. Files beside other engines are caches or test data.
    fn may_load_files(&self, kind: &RootKind) -> bool {
        match kind {
            RootKind::Program(builds) => {
                let mut needed = self.loader.files.get(builds[0]).needed.iter();
                needed.any(|name| libraries::is_driver(name))
            }
            RootKind::Other(name) => {
                **name == *APPLICATION || name.starts_with('/') || python::is_driver_binding(name)
            }
            _ => false,
        }
    }

    fn basis_of_bare_kernels(&self, id: ComponentId, trail: &Trail) -> Basis {
        let file = self
            .loader
            .files
            .get(self.libraries.components.get(id).main_file());
        Basis {
            doubt: Some(Doubt::MayNotLoadFile),
            ..Basis::new(Evidence::PlugIn, &trail.then(Link::MayOpen, &file.path))
        }
    }

    fn beside_the_application(&self) -> Vec<ComponentId> {
        let files = self.loader.files;
        let start = self.loader.start;
        let mut found = Vec::new();
        for (id, component) in files.budget.limit(self.libraries.components.with_code()) {
            if component.package.is_some() || !component.has_only_bare_kernels() {
                continue;
            }
            let file = &files.get(component.main_file()).path;
            let mut runs = files.budget.limit(&start.python_runs);
            if start.may_be_plug_in(file) || runs.any(|run| is_beside_script(file, &run.sys_path)) {
                found.push(id);
            }
        }
        found
    }
}

/// Python puts the directory of its script first. Everything lies below the root, so there only its own files count.
fn is_beside_script(file: &str, sys_path: &SysPath) -> bool {
    match sys_path.dirs.first().map(String::as_str) {
        None => false,
        Some("") => path::parent(file).is_empty(),
        Some(dir) => path::is_within(file, dir),
    }
}
