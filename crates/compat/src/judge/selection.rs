//! Picks the roots: what the workload is there to run.

use super::{
    files::{Files, Id, environment_of},
    loader::{Cache, Loader, Process},
    root::Standing,
    units::Unit,
};
use crate::{Code, Finding, Severity, tables::packages};
use cudafit_facts::{BinaryKind, libraries, package_name, path};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    /// A unit, and the program through which it is loaded if the command names one.
    Unit(usize, Option<Id>),
    Program(Id),
}

#[derive(Debug, Default)]
pub(super) struct Selection {
    pub(super) roots: Vec<(Subject, Standing)>,
    pub(super) cpu_only: Vec<Finding>,
}

pub(super) fn select(loader: &Loader, units: &[Unit], uses: &[String]) -> Selection {
    let (files, launch) = (loader.files, loader.launch);
    let environments: BTreeSet<&str> = units.iter().filter_map(environment).collect();
    let selected = launch.environment(&environments);
    let on_python_path = |unit: &Unit| {
        let dirs = launch
            .env
            .get("PYTHONPATH")
            .into_iter()
            .flat_map(|list| list.split(':'));
        unit.package
            .is_some_and(|package| dirs.map(path::clean).any(|dir| dir == package.location))
    };
    let is_elsewhere = |unit: &Unit| {
        selected
            .as_deref()
            .zip(environment(unit))
            .is_some_and(|(selected, own)| selected != own)
            && !on_python_path(unit)
    };
    let in_selected = |unit: &&Unit| selected.is_some() && environment(unit) == selected.as_deref();
    let selection_matters = units
        .iter()
        .filter(in_selected)
        .any(|unit| unit.has_kernels() || unit.framework.is_some());
    let is_near = |at: usize| !selection_matters || !is_elsewhere(&units[at]);

    let mut selection = Selection::default();
    let programs = torch_programs(loader, units);
    let unlinked = programs.iter().all(|(_, has_cuda)| !has_cuda);
    selection.cpu_only.extend(
        programs
            .iter()
            .filter(|_| unlinked)
            .take(1)
            .map(|&(program, _)| unlinked_torch(files, program)),
    );
    let is_unused_torch = |unit: &Unit| {
        !selection.cpu_only.is_empty()
            && unit
                .framework
                .is_some_and(|(id, _)| is_torch_cpu(files, id))
    };

    let named = named(loader, units, uses, is_near);
    // `./check_gpu; python train.py` names a program, but not the one that matters.
    let names_packages = named
        .iter()
        .any(|subject| matches!(subject, Subject::Unit(_, None)));
    let named_decide = !named.is_empty() && (names_packages || !launch.runs_python());
    let mut roots: Vec<(Subject, Standing)> = named
        .iter()
        .map(|&subject| (subject, Standing::Deciding))
        .collect();
    for at in (0..units.len()).filter(|&at| is_root(units, at)) {
        let is_covered = |subject: &Subject| match *subject {
            Subject::Unit(other, _) => other == at || units[other].bases.contains(&at),
            Subject::Program(id) => units[at].members.contains(&id),
        };
        let standing = if named_decide || is_unused_torch(&units[at]) {
            Standing::Bystander
        } else if is_near(at) {
            Standing::Deciding
        } else if launch.pins_environment() {
            Standing::Bystander
        } else {
            Standing::Possible
        };
        if !named.iter().any(is_covered) {
            roots.push((Subject::Unit(at, None), standing));
        }
    }

    if roots
        .iter()
        .all(|(_, standing)| *standing != Standing::Deciding)
        && selection.cpu_only.is_empty()
    {
        let frameworks = units.iter().enumerate().filter(|&(at, unit)| {
            is_near(at) && !unit.members.iter().any(|&id| uses_cuda(files, id))
        });
        selection
            .cpu_only
            .extend(frameworks.filter_map(|(_, unit)| cpu_only(files, unit)));
        if roots.is_empty() && selection.cpu_only.is_empty() && !launch.runs_python() {
            roots.extend(
                last_resorts(loader, units)
                    .into_iter()
                    .map(|subject| (subject, Standing::Deciding)),
            );
        }
    }
    selection.roots = roots;
    selection
}

/// `None` for what any Python could import, such as a `pip install --target` directory.
fn environment<'a>(unit: &Unit<'a>) -> Option<&'a str> {
    let package = unit.package?;
    let is_site = matches!(
        path::name(&package.location),
        "site-packages" | "dist-packages"
    );
    (is_site || package.modules.is_empty()).then(|| environment_of(&package.location))
}

/// It has kernels and builds on nothing else that has. A framework stays a root whatever it requires.
fn is_root(units: &[Unit], at: usize) -> bool {
    let unit = &units[at];
    let is_extension = |&base: &usize| !units[base].bases.contains(&at);
    unit.has_kernels() && (unit.framework.is_some() || !unit.bases.iter().any(is_extension))
}

fn named(
    loader: &Loader,
    units: &[Unit],
    uses: &[String],
    is_near: impl Fn(usize) -> bool,
) -> Vec<Subject> {
    let (files, launch) = (loader.files, loader.launch);
    let packages_where = |wanted: &dyn Fn(&Unit) -> bool| {
        let found: Vec<usize> = (0..units.len())
            .filter(|&at| !units[at].libraries.is_empty() && wanted(&units[at]))
            .collect();
        let any_near = found.iter().any(|&at| is_near(at));
        found
            .into_iter()
            .filter(|&at| is_near(at) || !any_near)
            .map(|at| Subject::Unit(at, None))
            .collect::<Vec<_>>()
    };
    let declared = packages_where(&|unit| {
        uses.iter().any(|name| match unit.package {
            Some(package) => package.name == package_name(name) || package.modules.contains(name),
            None => unit.name == *name,
        })
    });
    if !declared.is_empty() {
        return declared;
    }

    let mut named = packages_where(&|unit| {
        unit.package.is_some_and(|package| {
            !package.modules.is_disjoint(&launch.modules)
                || launch
                    .command_names()
                    .any(|name| package.commands.contains(name))
        })
    });
    // Compilers and profilers only wrap a workload, but a sample that is started by name is one.
    let is_workload = |&id: &Id| !files.is_support(id) || packages::is_sample(&files.get(id).path);
    let is_compute = |&id: &Id| !packages::is_non_compute_command(files.get(id).file_name());
    for program in launch
        .programs
        .iter()
        .copied()
        .filter(is_workload)
        .filter(is_compute)
    {
        let process = loader.load(program, Cache::AsShipped);
        let linked: Vec<usize> = linked_units(units, &process).collect();
        let has_kernels = super::kernels::Kernels::of(files.get(program), false).is_some();
        if !has_kernels && !linked.is_empty() {
            named.retain(
                |subject| !matches!(subject, Subject::Unit(at, None) if linked.contains(at)),
            );
            named.extend(
                linked
                    .into_iter()
                    .map(|at| Subject::Unit(at, Some(program))),
            );
        } else if has_kernels
            || (process.ids().any(|id| uses_cuda(files, id))
                && !process.ids().any(|id| is_torch_cpu(files, id)))
        {
            named.push(Subject::Program(program));
        }
    }
    named
}

/// The units whose main library a process loads.
pub(super) fn linked_units(units: &[Unit], process: &Process) -> impl Iterator<Item = usize> {
    let is_loaded = |unit: &Unit| {
        unit.libraries.first().is_some_and(|main| {
            main.kind == BinaryKind::Library && main.builds.iter().any(|&id| process.has(id))
        })
    };
    (0..units.len()).filter(move |&at| is_loaded(&units[at]))
}

pub(super) fn uses_cuda(files: &Files, id: Id) -> bool {
    let binary = files.get(id);
    !binary.kernels.is_empty()
        || binary.runtime.is_some()
        || binary
            .needed
            .iter()
            .any(|name| libraries::is_cuda(name) || libraries::is_driver(name))
}

/// Programs that only call CUDA libraries, and bare kernel files. Beside a real root they would hide its failure.
fn last_resorts(loader: &Loader, units: &[Unit]) -> Vec<Subject> {
    let files = loader.files;
    let programs = files.all().filter(|&(id, binary)| {
        binary.kind == BinaryKind::Program && binary.package.is_none() && !files.is_support(id)
    });
    let callers = programs.filter(|&(id, binary)| {
        !packages::is_non_compute_command(binary.file_name())
            && loader
                .load(id, Cache::AsShipped)
                .ids()
                .any(|id| uses_cuda(files, id))
    });
    let bare = (0..units.len())
        .filter(|&at| !units[at].libraries.is_empty())
        .map(|at| Subject::Unit(at, None));
    let bare: Vec<Subject> = bare.collect();
    if bare.is_empty() {
        callers.map(|(id, _)| Subject::Program(id)).collect()
    } else {
        bare
    }
}

fn is_torch_cpu(files: &Files, id: Id) -> bool {
    libraries::stem(files.get(id).file_name()) == "torch_cpu"
}

/// The C++ programs that could be the workload and link libtorch, and whether each also links its CUDA back end.
/// Empty unless the image has that back end.
fn torch_programs(loader: &Loader, units: &[Unit]) -> Vec<(Id, bool)> {
    let (files, launch) = (loader.files, loader.launch);
    let is_cuda_half =
        |id: Id| libraries::stem(files.get(id).file_name()).starts_with("torch_cuda");
    if launch.runs_python() || !files.all().any(|(id, _)| is_cuda_half(id)) {
        return Vec::new();
    }
    let has_python_torch = units.iter().any(|unit| {
        unit.package
            .is_some_and(|package| !package.modules.is_empty())
            && unit.members.iter().any(|&id| is_cuda_half(id))
    });
    let loose = files.all().filter(|&(id, binary)| {
        binary.kind == BinaryKind::Program && binary.package.is_none() && !files.is_support(id)
    });
    let candidates: Vec<Id> = match (launch.programs.is_empty(), has_python_torch) {
        (false, _) => launch.programs.iter().copied().collect(),
        (true, false) => loose.map(|(id, _)| id).collect(),
        (true, true) => Vec::new(),
    };
    let asks_for = |process: &Process, stem: &str| {
        process
            .bindings
            .iter()
            .any(|binding| libraries::stem(binding.name).starts_with(stem))
    };
    let loaded = candidates
        .into_iter()
        .map(|id| (id, loader.load(id, Cache::AsShipped)));
    let users = loaded.filter(|(_, process)| asks_for(process, "torch_cpu"));
    users
        .map(|(id, process)| {
            (
                id,
                asks_for(&process, "torch_cuda") || process.ids().any(is_cuda_half),
            )
        })
        .collect()
}

fn unlinked_torch(files: &Files, program: Id) -> Finding {
    let name = files.label(program);
    let message = format!(
        "{name} links libtorch_cpu but not libtorch_cuda, so it holds a GPU and computes on the CPU"
    );
    let remedy = "Link with -Wl,--no-as-needed -ltorch_cuda";
    Finding::new(Code::CpuOnlyBuild, Severity::Warning, &message, remedy)
        .about(&name, &files.get(program).path)
}

fn cpu_only(files: &Files, unit: &Unit) -> Option<Finding> {
    let (marker, framework) = unit.framework?;
    let name = files.label(marker);
    let message = format!(
        "{name} is a build of {} with no CUDA back end, so it holds a GPU and computes on the CPU",
        framework.name
    );
    let remedy = format!("{}, or do not ask for a GPU", framework.remedy);
    Some(
        Finding::new(Code::CpuOnlyBuild, Severity::Warning, &message, &remedy)
            .about(&name, &files.get(marker).path),
    )
}
