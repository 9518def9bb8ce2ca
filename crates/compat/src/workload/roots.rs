//! Picks the roots: what the workload may be there to run.

use super::{
    cpu_only::{self, Unlinked},
    named,
    python::PythonScope,
    uses,
};
use crate::{
    doubt::Doubt,
    evidence::Evidence,
    index::{ComponentId, Components, FileId},
    issue::Issue,
    load::{Cache, Loader},
    tables::packages,
};
use std::collections::HashSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RootKind {
    Component(ComponentId),
    /// A component as a program loads it.
    LinkedComponent {
        component: ComponentId,
        program: FileId,
    },
    Program(FileId),
}

/// A root, before it is known what it loads.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) kind: RootKind,
    pub(crate) evidence: Evidence,
}

#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) candidates: Vec<Candidate>,
    /// Why it would compute on the CPU, if it would.
    pub(crate) cpu_only: Vec<Issue>,
    pub(crate) unmatched_uses: Vec<Issue>,
    /// Why a root may have been overlooked.
    pub(crate) doubt: Option<Doubt>,
}

impl Workload {
    pub(crate) fn find(loader: &Loader, components: &Components, uses: &[String]) -> Self {
        let (mut workload, doubt) = loader.watching(|| Self::pick(loader, components, uses));
        for cpu_only in &mut workload.cpu_only {
            cpu_only.doubts.extend(doubt.clone());
        }
        workload.doubt = doubt;
        workload
    }

    fn pick(loader: &Loader, components: &Components, uses: &[String]) -> Self {
        let runs_python = loader.start.command.runs_python();
        let scope = PythonScope::new(loader.files, components, loader.start);
        let unlinked = Unlinked::find(loader, components);
        let mut candidates = named::roots(loader, components, &scope, uses);

        let excludes_others = excludes_others(&candidates, runs_python);
        let covered = covered_by(&candidates, components);
        for (id, component) in components.all() {
            if !can_be_root(id, components) || covered.contains(&id) {
                continue;
            }
            let evidence = if excludes_others {
                Evidence::NotNamed
            } else if unlinked.iter().any(|it| it.is_about(component, loader)) {
                Evidence::BackEndNotLinked
            } else if scope.includes(component) {
                Evidence::Installed
            } else if scope.is_settled {
                Evidence::UnreachableEnvironment
            } else {
                Evidence::OtherEnvironment
            };
            let kind = RootKind::Component(id);
            candidates.push(Candidate { kind, evidence });
        }

        let cpu_only = if let Some(unlinked) = unlinked {
            vec![unlinked.issue(loader)]
        } else if candidates.iter().any(|it| it.evidence.decides()) {
            Vec::new()
        } else {
            cpu_only::frameworks(loader, components, &scope)
        };
        if candidates.is_empty() && cpu_only.is_empty() && !runs_python {
            let evidence = Evidence::LastResort;
            for kind in last_resorts(loader, components) {
                candidates.push(Candidate { kind, evidence });
            }
        }
        Self {
            candidates,
            cpu_only,
            unmatched_uses: uses::unmatched(uses, loader.files, components),
            doubt: None,
        }
    }
}

/// `./check_gpu; python train.py` names a program, but not the one that matters.
fn excludes_others(named: &[Candidate], runs_python: bool) -> bool {
    if runs_python {
        named
            .iter()
            .any(|it| matches!(it.kind, RootKind::Component(_)))
    } else {
        !named.is_empty()
    }
}

/// The components that are already judged as part of a named root.
fn covered_by(named: &[Candidate], components: &Components) -> HashSet<ComponentId> {
    let mut covered = HashSet::new();
    for candidate in named {
        match candidate.kind {
            RootKind::Component(component) | RootKind::LinkedComponent { component, .. } => {
                covered.insert(component);
                covered.extend(&components.get(component).dependencies);
            }
            RootKind::Program(program) => covered.extend(components.owner_of(program)),
        }
    }
    covered
}

/// It has kernels and builds on nothing else that has. A framework stays a root whatever it requires.
fn can_be_root(id: ComponentId, components: &Components) -> bool {
    let component = components.get(id);
    // Of two that depend on each other, neither is an extension of the other.
    let mut dependencies = component.dependencies.iter();
    let stands_alone = dependencies.all(|&other| components.get(other).dependencies.contains(&id));
    component.has_kernels() && (component.framework.is_some() || stands_alone)
}

/// Bare kernel files, or else programs that only call CUDA libraries. Beside a real root they would
/// hide its failure.
fn last_resorts(loader: &Loader, components: &Components) -> Vec<RootKind> {
    let bare: Vec<RootKind> = components
        .with_code()
        .map(|(id, _)| RootKind::Component(id))
        .collect();
    if !bare.is_empty() {
        return bare;
    }
    let callers = loader.files.ids().filter(|&id| is_cuda_caller(id, loader));
    callers.map(RootKind::Program).collect()
}

fn is_cuda_caller(id: FileId, loader: &Loader) -> bool {
    let files = loader.files;
    if !files.is_loose_program(id)
        || files.is_support(id)
        || packages::is_non_compute_command(files.get(id).file_name())
    {
        return false;
    }
    let process = loader.load(id, Cache::AsShipped);
    process.files().any(|loaded| files.uses_cuda(loaded))
}
