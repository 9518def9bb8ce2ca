//! Finds the roots of a start that cannot be followed to an engine: all that it might use.

use super::{
    candidates::{Candidates, RootKind, can_be_root},
    libraries::Libraries,
};
use crate::{
    doubt::Doubt,
    evidence::{Basis, Evidence},
    follow::{Launch, Opacity, SysPath, Target},
    index::{ComponentId, FileId},
    load::{Cache, Loader},
    tables::{commands, compilers},
    trail::Trail,
};
use cudafit_facts::path;
use std::collections::BTreeSet;

/// Making a candidate, and finding it among those that are known.
const MEMBER_STEPS: usize = 16;

/// What an unknown workload can choose from.
pub(super) struct Pool<'p> {
    pub(super) sys_path: &'p SysPath,
    /// That of each root that it can load.
    pub(super) basis: Basis,
    /// Whether nothing could pick another Python.
    pub(super) is_settled: bool,
    /// Whether it waits for people to start something.
    is_idle: bool,
    /// The name of the program, if it is known to be no Python.
    pub(super) without_python: Option<&'p str>,
}

impl<'p> Pool<'p> {
    pub(super) fn new(sys_path: &'p SysPath, evidence: Evidence, trail: &Trail) -> Self {
        Self {
            sys_path,
            basis: Basis::new(evidence, trail),
            is_settled: false,
            is_idle: false,
            without_python: None,
        }
    }

    pub(super) fn opaque(sys_path: &'p SysPath, name: &str, trail: &Trail) -> Self {
        let mut pool = Self::new(sys_path, Evidence::WithinReach, trail);
        pool.basis.doubt = Some(Doubt::Opaque(name.into()));
        pool
    }

    pub(super) fn add_to(
        &self,
        candidates: &mut Candidates,
        left_out: &BTreeSet<ComponentId>,
        libraries: &Libraries,
    ) {
        let Libraries {
            components,
            owners,
            disk,
            ..
        } = libraries;
        let mut members = Vec::new();
        for (id, component) in disk.budget().limit(components.all()) {
            if component.has_kernels() || component.framework.is_some() {
                members.push((id, owners.is_visible(id, components, self.sys_path, disk)));
            }
        }
        let mut in_packages = members
            .iter()
            .filter(|(id, _)| components.get(*id).package.is_some());
        let sees_a_package = in_packages.any(|(_, is_visible)| *is_visible);
        if self.is_idle && sees_a_package {
            members.retain(|(id, _)| !is_program_with_only_text(*id, libraries));
        }
        let is_surely_this_python =
            self.is_settled && self.basis.evidence != Evidence::Installed && disk.lists_software();
        // A Python with nothing that could use a GPU is hardly the one that is meant.
        let is_any_meant = !sees_a_package && !is_surely_this_python;
        disk.budget().spend(MEMBER_STEPS * members.len());
        for (id, is_visible) in members {
            let is_in_reach = is_visible || is_any_meant;
            if !components.get(id).has_kernels() {
                if is_in_reach && self.without_python.is_none() {
                    candidates.frameworks.push((id, self.basis.trail.clone()));
                }
            } else if can_be_root(id, components) && !left_out.contains(&id) {
                candidates.add(
                    RootKind::Component(id),
                    self.basis_of(id, is_in_reach, libraries),
                );
            }
        }
    }

    /// Engines that compile all their kernels. Many are installed for other ends, so they count only where nothing
    /// else could be meant.
    pub(super) fn add_compiling_engines(&self, candidates: &mut Candidates, libraries: &Libraries) {
        let Libraries {
            files,
            components,
            owners,
            disk,
        } = libraries;
        if self.without_python.is_some() {
            return;
        }
        for (id, component) in disk.budget().limit(components.all()) {
            if component.package.is_some()
                && component.compiles_everything()
                && owners.is_visible(id, components, self.sys_path, disk)
            {
                candidates.add(RootKind::Component(id), self.basis.clone());
            }
        }
        let top = compilers::NVVM_LIBRARY;
        let mut sites = self.sys_path.sites_with(top, disk).into_iter();
        if sites.any(|site| disk.library(site, top).is_some())
            && !files.with_stem("nvvm").is_empty()
            && candidates.frameworks.is_empty()
        {
            candidates.add(RootKind::NvvmFrontEnd(top.into()), self.basis.clone());
        }
    }

    fn basis_of(&self, id: ComponentId, is_in_reach: bool, libraries: &Libraries) -> Basis {
        let mut sites = libraries.owners.names_of(id).map(|(site, _)| site);
        // Code may put such a directory on its path by itself.
        let is_in_plain_dir = sites.any(|site| !path::name(site).ends_with("-packages"));
        let evidence = match (is_in_reach || is_in_plain_dir, self.without_python) {
            (true, Some(name)) if libraries.owners.is_python(id) => {
                let mut basis = Basis::new(Evidence::OutOfTheWay, &self.basis.trail);
                basis.doubt = Some(Doubt::NoPythonStarts(name.into()));
                return basis;
            }
            (true, _) => return self.basis.clone(),
            (false, _) if self.is_settled => Evidence::UnreachableEnvironment,
            (false, _) => Evidence::OtherEnvironment,
        };
        Basis::new(evidence, &self.basis.trail)
    }
}

/// PTX among a program's strings is too weak a sign that people come for it, and not for the image's packages.
fn is_program_with_only_text(id: ComponentId, libraries: &Libraries) -> bool {
    let component = libraries.components.get(id);
    component.main_library().is_some_and(|main| main.is_text)
        && libraries.files.is_loose_program(component.main_file())
}

/// For a launch that may do the work with anything.
pub(super) fn for_work(launch: &Launch, has_engine: bool) -> Option<Pool<'_>> {
    let mut pool = match &launch.target {
        Target::Contents {
            sys_path,
            is_settled,
        } if !has_engine => {
            let mut pool = Pool::new(sys_path, Evidence::Installed, &launch.trail);
            pool.is_settled = *is_settled;
            return Some(pool);
        }
        Target::Opaque {
            name,
            opacity: Opacity::Unseen | Opacity::OnVolume,
            sys_path,
        } => {
            return Some(Pool::opaque(sys_path, name, &launch.trail));
        }
        Target::Python(run) => match (&run.unread, &run.dynamic) {
            (Some(trail), _) => Pool::new(&run.sys_path, Evidence::OnSysPath, trail),
            (None, Some(trail)) => Pool::opaque(&run.sys_path, trail.last(), trail),
            (None, None) => return None,
        },
        _ => return None,
    };
    pool.is_settled = true;
    Some(pool)
}

/// For a launch that waits for whatever people start beside it.
pub(super) fn for_idling(launch: &Launch, has_engine: bool) -> Option<Pool<'_>> {
    let mut pool = match &launch.target {
        Target::Opaque {
            name,
            opacity: Opacity::Idle,
            sys_path,
        } => Pool::opaque(sys_path, name, &launch.trail),
        Target::Contents { sys_path, .. } if has_engine => {
            Pool::opaque(sys_path, "the shell", &launch.trail)
        }
        _ => return None,
    };
    pool.is_idle = true;
    Some(pool)
}

/// Bare kernel files, or else programs that only call CUDA libraries. Beside a real root they would
/// hide its failure.
pub(super) fn last_resorts(
    loader: &Loader,
    libraries: &Libraries,
    left_out: &BTreeSet<ComponentId>,
) -> Vec<RootKind> {
    let with_code = libraries.components.with_code().map(|(id, _)| id);
    let usable = with_code.filter(|id| !left_out.contains(id));
    let bare: Vec<RootKind> = usable.map(RootKind::Component).collect();
    if !bare.is_empty() {
        return bare;
    }
    let ids = loader.files.budget.limit(loader.files.ids());
    let callers = ids.filter(|&id| is_cuda_caller(id, loader));
    callers.map(|id| RootKind::Program(vec![id])).collect()
}

fn is_cuda_caller(id: FileId, loader: &Loader) -> bool {
    let files = loader.files;
    if !files.is_loose_program(id)
        || files.is_support(id)
        || commands::kind(files.get(id).file_name()).is_some()
    {
        return false;
    }
    let process = loader.load(id, Cache::AsShipped);
    process.files().any(|loaded| files.may_call_driver(loaded))
}
