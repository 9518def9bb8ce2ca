//! Finds workloads that would hold a GPU and compute on the CPU.

use super::candidates::{Candidates, RootKind};
use crate::{
    doubt::Doubt,
    evidence::Evidence,
    follow::{Course, Target},
    index::{Component, ComponentId, Components, FileId, Files},
    issue::Issue,
    load::{Cache, Loader, Process},
    problem::Problem,
    tables::frameworks::{self, BACK_ENDS, BackEnd},
    trail::Trail,
};
use cudafit_facts::{Package, libraries};
use std::collections::HashSet;

/// An image may have thousands of environments, and every judgement repeats each issue. All are alike.
const MAX_FRAMEWORKS: usize = 64;

/// A program that links a framework without the CUDA back end that lies beside it.
pub(super) struct Unlinked {
    program: FileId,
    back_end: &'static BackEnd,
}

impl Unlinked {
    /// `None` if any program that could be the workload does link the back end.
    pub(super) fn find(loader: &Loader, components: &Components, course: &Course) -> Option<Self> {
        if loader.start.runs_python() {
            return None;
        }
        BACK_ENDS
            .iter()
            .find_map(|back_end| Self::of_back_end(back_end, loader, components, course))
    }

    fn of_back_end(
        back_end: &'static BackEnd,
        loader: &Loader,
        components: &Components,
        course: &Course,
    ) -> Option<Self> {
        let mut first = None;
        let programs = possible_programs(back_end, loader, components, course);
        for program in loader.files.budget.limit(programs) {
            let process = loader.load(program, Cache::AsShipped);
            if !asks_for(&process, back_end.core) {
                continue;
            }
            let mut names = process.files().map(|id| loader.files.get(id).file_name());
            if asks_for(&process, back_end.cuda) || names.any(|name| back_end.is_cuda(name)) {
                return None;
            }
            first.get_or_insert(Self { program, back_end });
        }
        first
    }

    /// Whether this is the framework whose back end goes unused.
    pub(super) fn is_about(&self, component: &Component, loader: &Loader) -> bool {
        component
            .framework
            .is_some_and(|(marker, _)| self.back_end.is_core(loader.files.get(marker).file_name()))
    }

    pub(super) fn issue(&self, loader: &Loader) -> Issue {
        let problem = Problem::BackEndNotLinked(self.back_end);
        let mut issue = issue_about(problem, self.program, &[self.program], loader);
        // A preloaded back end registers itself, as a linked one does.
        issue
            .doubts
            .extend_from_slice(&loader.start.doubts.library_path);
        issue
    }
}

/// The programs that could be the workload. There are none unless the image has the back end.
fn possible_programs(
    back_end: &BackEnd,
    loader: &Loader,
    components: &Components,
    course: &Course,
) -> Vec<FileId> {
    let files = loader.files;
    let copies: Vec<FileId> = files
        .ids()
        .filter(|&id| back_end.is_cuda(files.get(id).file_name()))
        .collect();
    if copies.is_empty() {
        return Vec::new();
    }
    let mut started = Vec::new();
    let mut is_open_ended = false;
    for launch in &course.launches {
        match launch.target {
            Target::Program(id) => started.push(id),
            Target::Contents { .. } | Target::Opaque { .. } => is_open_ended = true,
            _ => {}
        }
    }
    if !started.is_empty() || !is_open_ended {
        return started;
    }
    // With no program named, a back end that Python can import is more likely meant.
    let owners = copies.into_iter().filter_map(|id| components.owner_of(id));
    let mut packages = owners.filter_map(|owner| components.get(owner).package);
    if packages.any(|package| !package.modules.is_empty()) {
        return Vec::new();
    }
    files
        .ids()
        .filter(|&id| files.is_loose_program(id) && !files.is_support(id))
        .collect()
}

fn asks_for(process: &Process, stem: &str) -> bool {
    let mut bindings = process.bindings.iter();
    bindings.any(|binding| libraries::stem(binding.name).starts_with(stem))
}

/// The file by which a CPU-only build has replaced the core of another build of its framework.
pub(super) fn overwriting_file(files: &Files, component: &Component) -> Option<FileId> {
    component.cpu_build?;
    component.members.iter().copied().find(|&id| {
        let file = files.get(id);
        file.overwrote.is_some() && frameworks::framework_of(file.file_name()).is_some()
    })
}

/// What is left of a CUDA build is never loaded, once a CPU-only one has been installed over it. Gives those of the
/// CPU-only builds that the start may use.
pub(super) fn set_overwritten_aside(
    files: &Files,
    components: &Components,
    candidates: &mut Candidates,
) -> Vec<(ComponentId, Trail)> {
    let mut in_use = Vec::new();
    for (winner, component) in files.budget.limit(components.all()) {
        let Some(loser) =
            overwriting_file(files, component).and_then(|it| files.overwritten_by(it))
        else {
            continue;
        };
        for candidate in files.budget.limit(&mut candidates.all) {
            if let RootKind::Component(id) = candidate.kind
                && is_package(components.get(id), loser)
            {
                if candidate.basis.evidence.decides() {
                    in_use.push((winner, candidate.basis.trail.clone()));
                }
                candidate.basis.evidence = Evidence::Overwritten;
            }
        }
        let in_reach = files.budget.limit(&candidates.frameworks);
        in_use.extend(in_reach.filter(|(id, _)| *id == winner).cloned());
    }
    in_use
}

fn is_package(component: &Component, package: &Package) -> bool {
    component
        .package
        .is_some_and(|it| std::ptr::eq(it, package))
}

/// An issue for each of the frameworks in reach that was built without CUDA.
pub(super) fn frameworks(
    loader: &Loader,
    components: &Components,
    in_reach: &[(ComponentId, Trail)],
    is_alone: bool,
) -> Vec<Issue> {
    let files = loader.files;
    let mut issues = Vec::new();
    let mut seen = HashSet::new();
    for (id, trail) in in_reach.iter().filter(|(id, _)| seen.insert(*id)) {
        if issues.len() == MAX_FRAMEWORKS {
            break;
        }
        let component = components.get(*id);
        let Some((marker, framework)) = component.cpu_build else {
            continue;
        };
        let overwriting = overwriting_file(files, component);
        if overwriting.is_none() && has_cuda_twin(component, components) {
            continue;
        }
        let problem = Problem::CpuOnlyFramework {
            framework,
            overwrite: overwriting.and_then(|it| files.overwrite_of(it)),
            is_alone,
        };
        let mut issue = issue_about(
            problem,
            overwriting.unwrap_or(marker),
            &component.members,
            loader,
        );
        issue.trail = trail.clone();
        issues.push(issue);
    }
    issues
}

/// Whether a CUDA build was installed over it, which leaves only its files with other names.
fn has_cuda_twin(component: &Component, components: &Components) -> bool {
    let Some(own) = component.package else {
        return false;
    };
    components.all().any(|(_, other)| {
        let shares_a_module = other
            .package
            .is_some_and(|it| it.location == own.location && !it.modules.is_disjoint(&own.modules));
        let is_same_framework =
            other.framework.map(|(_, it)| it.name) == component.framework.map(|(_, it)| it.name);
        other.has_kernels() && is_same_framework && shares_a_module
    })
}

/// `searched` are the files in which a back end would have shown.
fn issue_about(problem: Problem, file: FileId, searched: &[FileId], loader: &Loader) -> Issue {
    let files = loader.files;
    let mut issue = Issue::new(problem).about(&files.subject(file));
    issue.doubts = loader.start.doubts_about_file(&files.get(file).path);
    if searched.iter().any(|&id| files.get(id).damage.is_some()) {
        issue.doubts.push(Doubt::Unreadable);
    }
    issue
}
