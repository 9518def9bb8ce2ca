//! Follows an application's imports through installed libraries, and stops at the engines.

use super::{owners::Owners, path_editors::PathEditors};
use crate::{
    follow::{Disk, Import, Reach, SysPath},
    index::{ComponentId, Components, FileId, Files},
    tables::{compilers, python},
    trail::{Link, Trail},
};
use cudafit_facts::{
    libraries,
    software::python::{Library, is_within_any},
};
use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    rc::Rc,
};

/// NVIDIA's wheels share this name. They name the driver, and compute nothing by themselves.
const NVIDIA: &str = "nvidia";

/// What a start's libraries may take in all. vLLM with all its dependencies takes some hundreds.
const MAX_VISITS: usize = 20_000;

/// Queueing a visit, with its trail.
const VISIT_STEPS: usize = 12;

/// A component that a Python loads.
pub(super) struct Reached {
    pub(super) id: ComponentId,
    pub(super) reach: Reach,
    pub(super) trail: Trail,
    /// The files that importing it always loads.
    pub(super) loads: Rc<[FileId]>,
    /// Whether a framework finds it by itself.
    pub(super) is_plug_in: bool,
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) engines: Vec<Reached>,
    /// The top-level names of engines with no kernels to judge.
    pub(super) other_engines: Vec<(String, Reach, Trail)>,
    /// The same for those that compile with NVVM.
    pub(super) nvvm_front_ends: Vec<(String, Reach, Trail)>,
    /// Components that have only bare kernel files.
    pub(super) bare_kernels: Vec<(ComponentId, Reach, Trail)>,
    /// Frameworks with no kernels of their own.
    pub(super) frameworks: Vec<Reached>,
    /// The way to a library that is the program, and that may run anything.
    pub(super) opaque_entry: Option<Trail>,
    /// A library whose edit of `sys.path` may bring in other engines than these.
    pub(super) path_editor: Option<String>,
    pub(super) is_cut_short: bool,
}

pub(super) struct Libraries<'a> {
    pub(super) files: &'a Files<'a>,
    pub(super) disk: &'a Disk<'a>,
    pub(super) components: &'a Components<'a>,
    pub(super) owners: &'a Owners<'a>,
}

struct Visit<'v> {
    name: &'v str,
    reach: Reach,
    is_entry: bool,
    /// It ends with this library.
    trail: Trail,
}

struct Walk<'w> {
    libraries: &'w Libraries<'w>,
    sys_path: &'w SysPath,
    pending: VecDeque<Visit<'w>>,
    reached: HashMap<&'w str, Reach>,
    /// What the engines require. A JIT front end among that is a part of its engine.
    parts: BTreeSet<&'w str>,
    path_editors: PathEditors<'w>,
    found: Found,
}

impl Libraries<'_> {
    pub(super) fn follow(&self, imports: &[Import], sys_path: &SysPath) -> Found {
        let mut walk = Walk {
            libraries: self,
            sys_path,
            pending: imports.iter().map(first_visit).collect(),
            reached: HashMap::new(),
            parts: BTreeSet::new(),
            path_editors: PathEditors::default(),
            found: Found::default(),
        };
        for _ in self.files.budget.limit(0..MAX_VISITS) {
            let Some(visit) = walk.pending.pop_front() else {
                break;
            };
            walk.visit(&visit);
        }
        let mut found = walk.found;
        let path_editor = walk.path_editors.one_that_matters(self.disk);
        found.path_editor = path_editor.map(str::to_owned);
        found.is_cut_short = !walk.pending.is_empty();
        found
            .other_engines
            .retain(|(top, ..)| !walk.parts.contains(top.as_str()));
        found
    }
}

fn first_visit(import: &Import) -> Visit<'_> {
    let link = match import.reach {
        Reach::Sure => Link::Imports,
        _ => Link::MayImport,
    };
    Visit {
        name: &import.name,
        reach: import.reach,
        is_entry: import.is_entry,
        trail: import.trail.then(link, top_of(&import.name)),
    }
}

pub(crate) fn top_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl<'w> Walk<'w> {
    fn visit(&mut self, visit: &Visit<'w>) {
        let top = top_of(visit.name);
        let disk = self.libraries.disk;
        let is_news = self
            .reached
            .get(top)
            .is_none_or(|known| *known < visit.reach);
        if is_news {
            self.reached.insert(top, visit.reach);
        }
        for site in disk.budget().limit(self.sys_path.sites_with(top, disk)) {
            let Some(library) = disk.library(site, top) else {
                continue;
            };
            if is_news && !self.stop_at_engine(site, library, visit) {
                self.go_on(library, visit);
            }
            if compilers::is_nvvm_front_end(visit.name) {
                let trail = visit.trail.then(Link::FoundIn, site);
                self.found
                    .nvvm_front_ends
                    .push((top.to_owned(), visit.reach, trail));
            }
            if self.is_engine(site, top, library) {
                self.path_editors.add_engine(top);
            } else {
                self.follow_submodule(library, visit);
            }
            if visit.reach > Reach::Optional {
                for edit in library.path_edits_with(visit.name) {
                    self.path_editors.add_edit(top, &edit, disk);
                }
            }
        }
    }

    /// Its own, and those that it opens by name.
    fn components_of(&self, site: &str, top: &str, library: &Library) -> Vec<ComponentId> {
        let Libraries {
            owners,
            components,
            disk,
            ..
        } = self.libraries;
        let budget = disk.budget();
        budget.spend(library.opens.len() + owners.of(site, top).len());
        let opened = budget.limit(library.opens.iter().flat_map(|stem| owners.of_stem(stem)));
        let in_reach = opened.filter(|&&id| owners.is_visible(id, components, self.sys_path, disk));
        owners
            .of(site, top)
            .iter()
            .chain(in_reach)
            .copied()
            .collect()
    }

    fn is_engine(&self, site: &str, top: &str, library: &Library) -> bool {
        let mut own = self.components_of(site, top, library).into_iter();
        own.any(|id| self.libraries.components.get(id).has_kernels())
    }

    /// False if the library is none.
    fn stop_at_engine(&mut self, site: &str, library: &'w Library, visit: &Visit) -> bool {
        let top = top_of(visit.name);
        let own = self.components_of(site, top, library);
        let components = self.libraries.components;
        let trail = visit.trail.then(Link::FoundIn, site);
        let known = self.found.engines.len();
        for &id in self.libraries.files.budget.limit(&own) {
            self.add_component(id, library, visit, &trail);
        }
        let has_cuda_code = self.found.engines.len() > known;
        if has_cuda_code {
            self.parts.extend(
                library
                    .imports
                    .iter()
                    .chain(&library.builds_on)
                    .map(String::as_str),
            );
        }
        if has_cuda_code || own.iter().any(|&id| components.get(id).framework.is_some()) {
            return true;
        }
        for &id in own
            .iter()
            .filter(|&&id| components.get(id).has_only_bare_kernels())
        {
            self.found
                .bare_kernels
                .push((id, visit.reach, trail.clone()));
        }
        let compiling = self.libraries.compiling_engines(top, &own, self.sys_path);
        for &id in &compiling {
            self.found.engines.push(Reached {
                id,
                reach: visit.reach,
                trail: trail.clone(),
                loads: Rc::default(),
                is_plug_in: false,
            });
        }
        if !compiling.is_empty() {
            return false;
        }
        if (library.uses_driver && top != NVIDIA) || self.is_jit_front_end(top) {
            self.found
                .other_engines
                .push((top.to_owned(), visit.reach, trail));
        }
        false
    }

    fn is_jit_front_end(&self, top: &str) -> bool {
        let mut names = self
            .libraries
            .files
            .all()
            .map(|(_, it)| libraries::stem(it.file_name()));
        python::is_jit_front_end(top)
            && python::gpu_compiler_of(top).is_none_or(|it| names.any(|name| name == it))
    }

    fn add_component(&mut self, id: ComponentId, library: &Library, visit: &Visit, trail: &Trail) {
        let Libraries {
            files, components, ..
        } = self.libraries;
        let component = components.get(id);
        let named = library
            .loads
            .iter()
            .flat_map(|name| files.named(name))
            .copied();
        let loads: Vec<FileId> = named
            .filter(|&it| components.owner_of(it) == Some(id))
            .collect();
        let loads = Rc::from(loads);
        let reached = |id, reach, trail: &Trail| {
            files.budget.keep(size_of::<Reached>() + trail.bytes());
            Reached {
                id,
                reach,
                trail: trail.clone(),
                loads: Rc::clone(&loads),
                is_plug_in: false,
            }
        };
        let plug_ins = self.libraries.plug_ins_of(id, self.sys_path);
        // Where its framework has no kernels either, that one says it all.
        let is_cpu_extension = component.cpu_build.is_some()
            && component.framework.is_none()
            && !component.dependencies.is_empty();
        if component.has_kernels() {
            self.found.engines.push(reached(id, visit.reach, trail));
        } else if is_cpu_extension || (component.framework.is_some() && plug_ins.is_empty()) {
            self.found.frameworks.push(reached(id, visit.reach, trail));
        }
        // An application may import an extension for the sake of what that builds on. A program is meant itself.
        if !(visit.is_entry && component.has_kernels())
            && component.framework.is_none_or(|_| !component.has_kernels())
        {
            for &other in &component.dependencies {
                let trail = trail.then(Link::BuildsOn, &components.get(other).name);
                self.found
                    .engines
                    .push(reached(other, visit.reach.min(Reach::Usual), &trail));
            }
        }
        for other in plug_ins {
            let trail = trail.then(Link::MayOpen, &components.get(other).name);
            let plug_in = reached(other, visit.reach.min(Reach::Usual), &trail);
            self.found.engines.push(Reached {
                is_plug_in: true,
                ..plug_in
            });
        }
    }

    fn go_on(&mut self, library: &'w Library, visit: &Visit) {
        if visit.is_entry && (library.is_dynamic || !self.libraries.disk.lists_software()) {
            self.found.opaque_entry.get_or_insert(visit.trail.clone());
        }
        self.add_visits(&library.imports, Link::Imports, Reach::Sure, visit);
        self.add_visits(&library.builds_on, Link::BuildsOn, Reach::Usual, visit);
        // What may be imported by what may be imported is nearly every library.
        if visit.reach > Reach::Optional {
            self.add_visits(&library.may_import, Link::MayImport, Reach::Optional, visit);
        }
    }

    /// `import transformers.trainer` is sure to import torch, where `import transformers` is not.
    fn follow_submodule(&mut self, library: &'w Library, visit: &Visit) {
        for (other, importers) in &library.imported_by {
            self.libraries.files.budget.look_up(visit.name.len());
            if is_within_any(visit.name, importers) {
                self.add_visits([other], Link::Imports, Reach::Sure, visit);
            }
        }
    }

    fn add_visits(
        &mut self,
        names: impl IntoIterator<Item = &'w String>,
        link: Link,
        reach: Reach,
        from: &Visit,
    ) {
        let reach = reach.min(from.reach);
        for name in names {
            self.libraries.files.budget.spend(VISIT_STEPS);
            if self
                .reached
                .get(name.as_str())
                .is_none_or(|known| *known < reach)
            {
                self.pending.push_back(Visit {
                    name,
                    reach,
                    is_entry: false,
                    trail: from.trail.then(link, name),
                });
            }
        }
    }
}
