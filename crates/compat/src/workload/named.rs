//! Finds the roots that `uses` or the command names.

use super::{
    python::PythonScope,
    roots::{Candidate, RootKind},
    uses,
};
use crate::{
    cuda::Author,
    evidence::Evidence,
    index::{ComponentId, Components, FileId, Files},
    load::{Cache, Loader, Process},
    tables::{frameworks::BACK_ENDS, packages},
};
use std::collections::BTreeSet;

/// `uses` outranks the command, unless it names nothing that can be judged.
pub(super) fn roots(
    loader: &Loader,
    components: &Components,
    scope: &PythonScope,
    uses: &[String],
) -> Vec<Candidate> {
    let declared = uses::declared(uses, components);
    if !declared.is_empty() {
        return candidates(declared, Evidence::Declared, components, scope);
    }
    let packages = named_by_command(loader, components);
    let mut named = candidates(packages, Evidence::Named, components, scope);
    for &program in &loader.start.command.programs {
        if may_be_workload(loader.files, program) {
            add_program(&mut named, program, loader, components);
        }
    }
    named
}

fn named_by_command(loader: &Loader, components: &Components) -> Vec<ComponentId> {
    let command = &loader.start.command;
    let programs: BTreeSet<&str> = command.program_names().collect();
    let mut named = Vec::new();
    for (id, component) in components.with_code() {
        let Some(package) = component.package else {
            continue;
        };
        let mut modules = package.modules.iter();
        let mut commands = package.commands.iter();
        if modules.any(|module| command.modules.contains(module))
            || commands.any(|name| programs.contains(name.as_str()))
        {
            named.push(id);
        }
    }
    named
}

/// A name means the copies that the workload's Python can import, if there are any.
fn candidates(
    mut found: Vec<ComponentId>,
    evidence: Evidence,
    components: &Components,
    scope: &PythonScope,
) -> Vec<Candidate> {
    if found.iter().any(|&id| scope.includes(components.get(id))) {
        found.retain(|&id| scope.includes(components.get(id)));
    }
    let kinds = found.into_iter().map(RootKind::Component);
    kinds.map(|kind| Candidate { kind, evidence }).collect()
}

/// Compilers and profilers only wrap a workload, but a sample that is started by name is one.
fn may_be_workload(files: &Files, program: FileId) -> bool {
    let binary = files.get(program);
    let is_tool = files.is_support(program) && !packages::is_sample(&binary.path);
    !is_tool && !packages::is_non_compute_command(binary.file_name())
}

/// A program with no kernels of its own stands for the components that it links.
fn add_program(
    named: &mut Vec<Candidate>,
    program: FileId,
    loader: &Loader,
    components: &Components,
) {
    let process = loader.load(program, Cache::AsShipped);
    let linked = components.loaded_with(process.files());
    let has_kernels = loader.files.kernels(program, Author::Other).is_some();
    if !has_kernels && !linked.is_empty() {
        named.retain(|it| !matches!(it.kind, RootKind::Component(id) if linked.contains(&id)));
        named.extend(linked.into_iter().map(|component| Candidate {
            kind: RootKind::LinkedComponent { component, program },
            evidence: Evidence::Linked,
        }));
    } else if has_kernels || calls_cuda_itself(loader.files, &process) {
        named.push(Candidate {
            kind: RootKind::Program(program),
            evidence: Evidence::Named,
        });
    }
}

/// The core of a framework's CUDA build links CUDA libraries even where its back end is left out.
fn calls_cuda_itself(files: &Files, process: &Process) -> bool {
    let mut names = process.files().map(|id| files.get(id).file_name());
    let has_core = names.any(|name| BACK_ENDS.iter().any(|back_end| back_end.is_core(name)));
    !has_core && process.files().any(|id| files.uses_cuda(id))
}
