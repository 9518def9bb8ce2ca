//! Finds the libraries and symbols that a process lacks.

use super::{
    head_starts,
    ld_so::Loader,
    neighbours,
    opened::Opened,
    process::{Binding, Object, Process},
};
use crate::{
    doubt::Doubt,
    index::{FileId, Files},
    issue::Issue,
    problem::{Context, LinkProblem, Problem},
    tables::{frameworks, libraries as known},
};
use cudafit_facts::{BinaryKind, libraries, path};
use std::{cell::LazyCell, sync::Arc};

/// What is wrong with one library that a file asks for.
struct Lack<'a> {
    importer: FileId,
    name: &'a str,
    provider: Option<FileId>,
    problem: LinkProblem,
    doubts: Vec<Doubt>,
}

struct Inspector<'a> {
    loader: &'a Loader<'a>,
    files: &'a Files<'a>,
    entry: FileId,
    process: &'a Process<'a>,
}

/// Each issue with the file that asks for what is lacking.
pub(super) fn find(
    loader: &Loader,
    entry: FileId,
    process: &Process,
    opened: &[Opened],
) -> Vec<(FileId, Issue)> {
    let files = loader.files;
    let start = loader.start;
    let inspector = Inspector {
        loader,
        files,
        entry,
        process,
    };
    let linked = files.budget.limit(&process.bindings);
    let of_linked = linked.filter_map(|it| inspector.lack_of_linked(it));
    let of_opened = opened.iter().filter_map(|it| inspector.lack_of_opened(it));
    // A volume over a directory that the loader searches could hold the right library.
    let covered_dir = LazyCell::new(|| loader.listed_dir_on_volume(process));
    let mut issues = Vec::new();
    for lack in of_linked.chain(of_opened) {
        let covered_file = [lack.importer]
            .into_iter()
            .chain(lack.provider)
            .map(|id| &files.get(id).path)
            .find(|path| start.is_mounted(path));

        files.budget.keep(lack.problem.bytes());
        let mut issue = Issue::new(Problem::Link(Arc::new(lack.problem)));
        if let Some(place) = covered_file.or(covered_dir.as_ref()) {
            files.budget.keep(place.len());
            issue
                .doubts
                .push(Doubt::VolumeCovers(place.as_str().into()));
        }
        issue.doubts.extend(lack.doubts);
        issue
            .doubts
            .extend(head_starts::doubt(loader, entry, lack.importer, lack.name));
        if process.is_cut_short {
            issue.doubts.push(Doubt::LoadCutShort);
        }
        let issue = issue.doubted_by(&start.doubts.library_path);
        files.budget.keep(issue.bytes());
        issues.push((lack.importer, issue));
    }
    issues
}

/// Whether a function that `importer` lacks is missed only when it is called. Python has the loader bind every
/// function of what it opens at once.
pub(super) fn binds_lazily(loader: &Loader, entry: FileId, importer: FileId) -> bool {
    loader.files.get(entry).kind == BinaryKind::Program
        && loader.files.get(importer).binds_lazily
        && loader
            .start
            .env
            .get("LD_BIND_NOW")
            .is_none_or(str::is_empty)
}

impl Inspector<'_> {
    fn lack_of_linked<'b>(&self, binding: &'b Binding) -> Option<Lack<'b>> {
        let provider = self.process.provider_of(binding);
        if let Some(provider) = provider
            && let Some(problem) = self.missing_symbols(binding, provider)
        {
            let is_lazy = binds_lazily(self.loader, self.entry, binding.importer);
            return Some(Lack {
                importer: binding.importer,
                name: binding.name,
                provider: Some(provider.file),
                problem,
                doubts: Vec::from_iter(is_lazy.then_some(Doubt::BoundLazily)),
            });
        }
        self.lack_of_library(binding.importer, binding.name, provider)
    }

    fn lack_of_opened<'b>(&self, opened: &'b Opened) -> Option<Lack<'b>> {
        let doubt = opened.doubt.clone()?;
        let mut lack = self.lack_of_library(opened.opener, &opened.name, opened.copy.as_ref())?;
        lack.doubts.insert(0, doubt);
        Some(lack)
    }

    fn lack_of_library<'b>(
        &self,
        importer: FileId,
        name: &'b str,
        provider: Option<&Object>,
    ) -> Option<Lack<'b>> {
        let (problem, doubt) = match provider {
            Some(copy) if copy.is_neighbour => {
                neighbours::problem(self.loader, self.entry, name, copy.file)?
            }
            Some(_) => return None,
            None => (self.missing_library(importer, name)?, None),
        };
        Some(Lack {
            importer,
            name,
            provider: provider.map(|it| it.file),
            problem,
            doubts: Vec::from_iter(doubt),
        })
    }

    fn missing_symbols(&self, binding: &Binding, provider: &Object) -> Option<LinkProblem> {
        let files = self.files;
        let lacking = &files.get(binding.importer).missing_symbols;
        let provider_path = &files.get(provider.file).path;
        let symbols = lacking.get(provider_path).filter(|it| !it.is_empty())?;
        let copies = files.named(binding.name).iter().copied();
        let complete: Vec<FileId> = copies
            .filter(|&copy| files.is_complete_for(copy, binding.importer))
            .collect();
        // A symbol is taken from any loaded object, such as a preloaded copy.
        if complete
            .iter()
            .any(|&id| self.process.object_of(id).is_some())
        {
            return None;
        }
        Some(LinkProblem::MissingSymbols {
            needed: binding.name.to_owned(),
            provider: provider_path.clone(),
            via: provider.via.clone(),
            symbols: symbols.clone(),
            better_dir: complete.first().map(|&id| dir_of(files, id)),
            overwrite: files.overwrite_of(provider.file),
        })
    }

    fn missing_library(&self, importer: FileId, name: &str) -> Option<LinkProblem> {
        let files = self.files;
        if !libraries::is_cuda(name) || files.report.partial {
            return None;
        }
        let needed = name.to_owned();
        if let Some(&copy) = files.named(name).first() {
            let dir = dir_of(files, copy);
            return Some(LinkProblem::OffSearchPath { needed, dir });
        }
        let mut askers = [importer, self.entry].into_iter();
        let toolkit =
            known::toolkit_of(name).or_else(|| askers.find_map(|it| files.toolkit_of(it)));
        Some(LinkProblem::Absent {
            needed,
            toolkit,
            context: toolkit.and_then(|it| self.other_toolkit(importer, it)),
        })
    }

    /// What shows that the rest of the image is made for another CUDA than this major version.
    fn other_toolkit(&self, importer: FileId, toolkit: u16) -> Option<Context> {
        let files = self.files;
        let framework = self.process.files().find(|&id| {
            frameworks::framework_of(files.get(id).file_name()).is_some()
                && files.package_id(id) != files.package_id(importer)
        });
        if let Some(id) = framework
            && let Some(runtime) = self.runtime_linked_by(id)
        {
            let context = Context::Framework(files.label(id), runtime.version);
            return (runtime.version.major != toolkit).then_some(context);
        }
        let present = files.toolkits();
        let newest = present.last().copied().map(Context::Libraries);
        newest.filter(|_| !present.contains(&toolkit))
    }

    fn runtime_linked_by(&self, importer: FileId) -> Option<cudafit_facts::Runtime> {
        let mut bindings = self.files.budget.limit(&self.process.bindings);
        let cudart =
            bindings.find(|it| it.importer == importer && libraries::stem(it.name) == "cudart")?;
        self.files
            .get(self.process.provider_of(cudart)?.file)
            .runtime
    }
}

fn dir_of(files: &Files, id: FileId) -> String {
    path::parent(&files.get(id).path).to_owned()
}
