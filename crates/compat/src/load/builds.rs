//! Prepares single files for judging: their kernels, their runtime and their link issues.

use super::{
    ld_so::Loader,
    linking::Linked,
    root::{Build, UsedLibrary},
    runtimes::{self, LoadedRuntimes},
};
use crate::{CudaVersion, cuda::Author, evidence::Role, index::FileId, issue::Subject};
use std::sync::Arc;

/// With its subject, and the library that it is a build of.
const BUILD_BYTES: usize = 384;

pub(super) struct Builder<'a> {
    loader: &'a Loader<'a>,
    oldest_shared_runtime: Option<CudaVersion>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(loader: &'a Loader<'a>) -> Self {
        Self {
            loader,
            oldest_shared_runtime: runtimes::oldest_shared(loader.files),
        }
    }

    pub(super) fn linked(&self, id: FileId, package: &Arc<str>, linked: &Linked) -> Build {
        let budget = self.loader.files.budget;
        let mut build = self.build(id, package, &linked.loaded.runtimes);
        for (importer, issue) in budget.limit(&linked.loaded.issues) {
            let subject = Subject::new(package.clone(), &self.loader.files.get(*importer).path);
            let issue = issue.clone().about(&subject).doubted_by(&linked.doubts);
            budget.keep(issue.bytes() + size_of::<Subject>() + subject.path.len());
            build.link_issues.push(issue);
        }
        build.link_issues.shrink_to_fit();
        build
    }

    /// For a library that is opened on demand, if at all, so what it links is not held against it.
    pub(super) fn unlinked(
        &self,
        builds: &[FileId],
        package: &Arc<str>,
        role: Role,
    ) -> UsedLibrary {
        let runtimes = LoadedRuntimes::default();
        let builds = builds.iter().map(|&id| self.build(id, package, &runtimes));
        UsedLibrary::new(role, builds.collect())
    }

    fn build(&self, id: FileId, package: &Arc<str>, loaded: &LoadedRuntimes) -> Build {
        let binary = self.loader.files.get(id);
        let kernels = self.loader.files.kernels(id, Author::of(binary));
        let runtime = match (loaded.called_by(binary), &kernels) {
            (Some(runtime), _) => Some((runtime, None)),
            (None, Some(kernels)) => runtimes::guess(kernels, self.oldest_shared_runtime),
            (None, None) => None,
        };
        let doubts = self.loader.start.doubts_about_file(&binary.path);
        let budget = self.loader.files.budget;
        budget.spend(binary.needed.len());
        budget.keep(BUILD_BYTES + binary.path.len() + size_of_val(&doubts[..]));
        Build {
            subject: Subject::new(package.clone(), &binary.path),
            kernels,
            rivals: Arc::default(),
            runtime,
            link_issues: Vec::new(),
            doubts,
        }
    }
}
