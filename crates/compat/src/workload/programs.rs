//! Finds the roots of a program that a start runs: itself, what it links, and its plug-ins.

use super::{
    candidates::{Candidates, RootKind, can_be_root},
    libraries::Libraries,
    plug_ins::Home,
};
use crate::{
    cuda::Author,
    evidence::{Basis, Evidence},
    follow::{Course, Target},
    index::{FileId, Files},
    load::{Cache, Loader, Process},
    tables::{frameworks::BACK_ENDS, packages},
    trail::{Link, Trail},
};
use cudafit_facts::BinaryKind;

/// With its entry in the table of those that are known.
const CANDIDATE_BYTES: usize = 256;

/// Gives whether it found any. `builds` is the program, or its builds for different GPUs.
pub(super) fn add(
    candidates: &mut Candidates,
    builds: &[FileId],
    basis: &Basis,
    loader: &Loader,
    libraries: &Libraries,
) -> bool {
    let files = loader.files;
    let program = builds[0];
    let has_kernels = files.kernels(program, Author::Other).is_some();
    // A toolkit's tools only prepare a workload, but a sample that is started by name is one.
    if files.is_support(program) && !has_kernels && !packages::is_sample(&files.get(program).path) {
        return false;
    }
    let process = loader.load(program, Cache::AsShipped);
    let linked = libraries.components.loaded_with(process.files());
    let is_root = has_kernels || (linked.is_empty() && calls_cuda_itself(files, &process));
    if is_root {
        candidates.add(RootKind::Program(builds.to_vec()), basis.clone());
    } else {
        // A program with no kernels of its own stands for the components that it links.
        for &component in &linked {
            let basis = Basis {
                evidence: Evidence::Linked,
                trail: basis
                    .trail
                    .then(Link::Links, &libraries.components.get(component).name),
                ..basis.clone()
            };
            files.budget.keep(CANDIDATE_BYTES + basis.trail.bytes());
            candidates.add(RootKind::LinkedComponent { component, program }, basis);
        }
    }
    let mut loaded = Vec::from_iter(process.files());
    loaded.sort_unstable();
    let path = &files.get(program).path;
    let needs_back_end = !has_kernels && linked.is_empty() && !has_core(files, &process);
    let has_plug_ins = add_plug_ins(
        candidates,
        path,
        &loaded,
        needs_back_end,
        &basis.trail,
        libraries,
    );
    is_root || !linked.is_empty() || has_plug_ins
}

/// A program that needs a back end may open any library in its home. `loaded` is sorted.
pub(super) fn add_plug_ins(
    candidates: &mut Candidates,
    program: &str,
    loaded: &[FileId],
    needs_back_end: bool,
    trail: &Trail,
    libraries: &Libraries,
) -> bool {
    let Libraries {
        files,
        components,
        owners,
        ..
    } = libraries;
    let home = Home::of(program, files.report);
    let mut has_any = false;
    for (id, component) in files.budget.limit(components.with_code()) {
        let main = &component.libraries[0];
        let file = &files.get(main.builds[0]).path;
        files.budget.look_up(file.len());
        let is_in_place = home.has_plug_in(file) || (needs_back_end && home.holds(file));
        if is_in_place
            && main.kind == BinaryKind::Library
            && !owners.is_python(id)
            && loaded.binary_search(&main.builds[0]).is_err()
            && can_be_root(id, components)
        {
            let trail = trail.then(Link::MayOpen, file);
            candidates.add(
                RootKind::Component(id),
                Basis::new(Evidence::PlugIn, &trail),
            );
            has_any = true;
        }
    }
    has_any
}

/// The core of a framework's CUDA build links CUDA libraries even where its back end is left out.
fn calls_cuda_itself(files: &Files, process: &Process) -> bool {
    !has_core(files, process) && process.files().any(|id| files.may_call_driver(id))
}

fn has_core(files: &Files, process: &Process) -> bool {
    let mut names = process.files().map(|id| files.get(id).file_name());
    names.any(|name| BACK_ENDS.iter().any(|back_end| back_end.is_core(name)))
}

/// The program, with those whose paths differ from its own only in digits, if the start picks one of them.
pub(super) fn builds_of(program: FileId, course: &Course, files: &Files) -> Vec<FileId> {
    let shape = |id: FileId| files.get(id).path.replace(|c: char| c.is_ascii_digit(), "");
    let mut builds = Vec::new();
    for (at, launch) in course.launches.iter().enumerate() {
        if let Target::Program(other) = launch.target
            && shape(other) == shape(program)
        {
            if course.always_needs(at) {
                return vec![program];
            }
            builds.push(other);
        }
    }
    builds.sort_unstable();
    builds.dedup();
    builds
}
