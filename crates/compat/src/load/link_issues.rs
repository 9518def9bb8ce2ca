//! Finds the libraries and symbols that a process lacks.

use super::{
    head_starts,
    ld_so::Loader,
    process::{Binding, Object, Process},
};
use crate::{
    doubt::Doubt,
    index::{FileId, Files},
    issue::Issue,
    problem::{LinkProblem, Problem},
};
use cudafit_facts::{BinaryKind, libraries, path};
use std::{cell::LazyCell, sync::Arc};

/// Each issue with the file that asks for what is lacking.
pub(super) fn find(loader: &Loader, entry: FileId, process: &Process) -> Vec<(FileId, Issue)> {
    let files = loader.files;
    let start = loader.start;
    // A volume over a directory that the loader searches could hold the right library.
    let covered_dir = LazyCell::new(|| loader.listed_dir_on_volume(process));
    // Python has the loader bind every function of what it opens at once.
    let may_bind_lazily = files.get(entry).kind == BinaryKind::Program
        && start.env.get("LD_BIND_NOW").is_none_or(str::is_empty);
    let mut issues = Vec::new();
    for binding in files.budget.limit(&process.bindings) {
        let provider = process.provider_of(binding);
        let problem = match provider {
            Some(provider) => missing_symbols(files, process, binding, provider),
            None => missing_library(files, binding.name),
        };
        let Some(problem) = problem else {
            continue;
        };
        let involved = [binding.importer]
            .into_iter()
            .chain(provider.map(|it| it.file));
        let covered_file = involved
            .map(|id| &files.get(id).path)
            .find(|path| start.is_mounted(path));

        files.budget.keep(problem.bytes());
        let mut issue = Issue::new(Problem::Link(Arc::new(problem)));
        if let Some(place) = covered_file.or(covered_dir.as_ref()) {
            files.budget.keep(place.len());
            issue
                .doubts
                .push(Doubt::VolumeCovers(place.as_str().into()));
        }
        if provider.is_some() && may_bind_lazily && files.get(binding.importer).binds_lazily {
            issue.doubts.push(Doubt::BoundLazily);
        }
        issue
            .doubts
            .extend(head_starts::doubt(loader, entry, binding));
        if process.is_cut_short {
            issue.doubts.push(Doubt::LoadCutShort);
        }
        let issue = issue.doubted_by(&start.doubts.library_path);
        files.budget.keep(issue.bytes());
        issues.push((binding.importer, issue));
    }
    issues
}

fn missing_symbols(
    files: &Files,
    process: &Process,
    binding: &Binding,
    provider: &Object,
) -> Option<LinkProblem> {
    let lacking = &files.get(binding.importer).missing_symbols;
    let provider_path = &files.get(provider.file).path;
    let symbols = lacking.get(provider_path).filter(|it| !it.is_empty())?;
    let copies = files.named(binding.name).iter().copied();
    let complete: Vec<FileId> = copies
        .filter(|&copy| files.is_complete_for(copy, binding.importer))
        .collect();
    // A symbol is taken from any loaded object, such as a preloaded copy.
    if complete.iter().any(|&id| process.object_of(id).is_some()) {
        return None;
    }
    Some(LinkProblem::MissingSymbols {
        needed: binding.name.to_owned(),
        provider: provider_path.clone(),
        via: provider.via.clone(),
        symbols: symbols.clone(),
        better_dir: complete.first().map(|&id| dir_of(files, id)),
    })
}

fn missing_library(files: &Files, name: &str) -> Option<LinkProblem> {
    if !libraries::is_cuda(name) || files.report.partial {
        return None;
    }
    let needed = name.to_owned();
    Some(match files.named(name).first() {
        Some(&copy) => LinkProblem::OffSearchPath {
            needed,
            dir: dir_of(files, copy),
        },
        None => LinkProblem::Absent { needed },
    })
}

fn dir_of(files: &Files, id: FileId) -> String {
    path::parent(&files.get(id).path).to_owned()
}
