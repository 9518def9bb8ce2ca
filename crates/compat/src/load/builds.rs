//! Prepares single files for judging: their kernels, their runtime, their imports and their link issues.

use super::{
    ld_so::Loader,
    linking::Linked,
    root::{Build, UsedLibrary},
    runtimes::{self, LoadedRuntimes},
};
use crate::{
    CudaVersion,
    cuda::{Author, DriverImports, Kernels},
    evidence::Role,
    index::FileId,
    issue::Subject,
};
use cudafit_facts::{BinaryKind, Entry};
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
            let subject = Subject::new(package.clone(), self.loader.files.get(*importer));
            let issue = issue.clone().about(&subject).doubted_by(&linked.doubts);
            budget.keep(issue.bytes() + size_of::<Subject>() + subject.path.len());
            build.link_issues.push(issue);
        }
        build.link_issues.shrink_to_fit();
        for &(importer, is_lazy) in budget.limit(&linked.loaded.driver_users) {
            build
                .driver_imports
                .extend(self.driver_imports(importer, package, is_lazy));
        }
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
        let mut all = Vec::new();
        for &id in builds {
            let mut build = self.build(id, package, &runtimes);
            build
                .driver_imports
                .extend(self.driver_imports(id, package, false));
            all.push(build);
        }
        UsedLibrary::new(role, all)
    }

    /// `None` if every known driver has them all.
    fn driver_imports(
        &self,
        id: FileId,
        package: &Arc<str>,
        is_bound_lazily: bool,
    ) -> Option<DriverImports> {
        let binary = self.loader.files.get(id);
        let budget = self.loader.files.budget;
        let functions = self.loader.files.driver_imports(id);
        if functions.is_empty() {
            return None;
        }
        budget.keep(BUILD_BYTES + binary.path.len());
        Some(DriverImports {
            importer: Subject::new(package.clone(), binary),
            functions,
            is_bound_lazily,
        })
    }

    /// The PTX that a file holds as text, beside the kernels of its fatbins.
    fn extra_text(&self, id: FileId, kernels: &Kernels) -> Option<Arc<Kernels>> {
        let files = self.loader.files;
        if kernels.is_text || files.is_support(id) || files.get(id).kind == BinaryKind::Kernels {
            return None;
        }
        let text = Kernels::as_text(files.get(id))?;
        files
            .budget
            .keep(BUILD_BYTES + size_of::<Entry>() * text.effort());
        Some(Arc::new(text))
    }

    fn build(&self, id: FileId, package: &Arc<str>, loaded: &LoadedRuntimes) -> Build {
        let binary = self.loader.files.get(id);
        let kernels = self.loader.files.kernels(id, Author::of(binary));
        let runtime = match (loaded.called_by(binary), &kernels) {
            (Some(runtime), _) => Some((runtime, None)),
            (None, Some(kernels)) if !kernels.is_text => {
                runtimes::guess(kernels, self.oldest_shared_runtime)
            }
            (None, _) => None,
        };
        let doubts = self.loader.start.doubts_about_file(&binary.path);
        let budget = self.loader.files.budget;
        budget.spend(binary.needed.len());
        budget.keep(BUILD_BYTES + binary.path.len() + size_of_val(&doubts[..]));
        Build {
            subject: Subject::new(package.clone(), binary),
            text: kernels.as_deref().and_then(|it| self.extra_text(id, it)),
            kernels,
            rivals: Arc::default(),
            runtime,
            link_issues: Vec::new(),
            driver_imports: Vec::new(),
            doubts,
        }
    }
}
