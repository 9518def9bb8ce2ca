//! Picks the roots: what the workload may be there to run.

use super::{
    candidates::{Candidate, Candidates, RootKind, can_be_root},
    cpu_only::{self, Unlinked},
    libraries::{Libraries, Reached},
    owners::Owners,
    pools::{self, Pool},
    programs, uses,
};
use crate::{
    doubt::Doubt,
    evidence::{Basis, Evidence},
    follow::{Course, Launch, LaunchSet, Opacity, PythonRun, Reach, SysPath, Target},
    index::{ComponentId, Components},
    issue::Issue,
    load::{Cache, Loader},
    trail::Trail,
};

#[derive(Debug)]
pub(crate) struct Workload {
    /// The strongest come first.
    pub(crate) candidates: Vec<Candidate>,
    /// Whether what is not known, or a JIT front end, may use the image's support libraries.
    pub(crate) may_use_support: bool,
    /// Why it would compute on the CPU, if it would.
    pub(crate) cpu_only: Vec<Issue>,
    pub(crate) unmatched_uses: Vec<Issue>,
    /// Why a root may have been overlooked.
    pub(crate) doubt: Option<Doubt>,
}

struct Picker<'a> {
    loader: &'a Loader<'a>,
    course: &'a Course,
    libraries: Libraries<'a>,
    candidates: Candidates,
    /// The launches that fail if all their roots do.
    firm: LaunchSet,
    /// The launches of libraries that may run anything, each with the way to its library.
    opaque_entries: Vec<(&'a SysPath, Trail)>,
    may_use_support: bool,
}

impl Workload {
    pub(crate) fn find(
        loader: &Loader,
        components: &Components,
        course: &Course,
        uses: &[String],
    ) -> Self {
        let owners = Owners::new(loader.files, components);
        let picker = Picker {
            loader,
            course,
            libraries: Libraries {
                files: loader.files,
                disk: loader.start.disk,
                components,
                owners: &owners,
            },
            candidates: Candidates::default(),
            firm: LaunchSet::default(),
            opaque_entries: Vec::new(),
            may_use_support: false,
        };
        let (mut workload, doubt) = loader.watching(|| picker.pick(uses));
        for cpu_only in &mut workload.cpu_only {
            cpu_only.doubts.extend(doubt.clone());
        }
        workload.doubt = doubt;
        workload
    }
}

impl<'a> Picker<'a> {
    fn pick(mut self, uses: &[String]) -> Workload {
        let declared = uses::Declared::find(uses, self.course, &self.libraries);
        let rest = if declared.components.is_empty() {
            self.add_followed();
            self.add_pools();
            self.weigh_optional();
            self.add_last_resorts();
            self.doubt_if_avoidable();
            Evidence::NotReached
        } else {
            for &id in &declared.components {
                let basis = Basis::new(declared.evidence, &Trail::default());
                self.candidates.add(RootKind::Component(id), basis);
            }
            Evidence::NotDeclared
        };
        self.add_bystanders(rest);
        let cpu_only = self.cpu_only();
        self.candidates.all.sort_by_key(|it| it.basis.evidence);
        Workload {
            candidates: self.candidates.all,
            may_use_support: self.may_use_support,
            cpu_only,
            unmatched_uses: declared.unmatched,
            doubt: None,
        }
    }

    /// The engines that the start comes to by name.
    fn add_followed(&mut self) {
        for (at, launch) in self.course.launches.iter().enumerate() {
            let mut basis = Basis::new(Evidence::Started, &launch.trail);
            basis.surely_loads = self.course.always_needs(at);
            let is_firm = match &launch.target {
                Target::Program(id) => {
                    let builds = programs::builds_of(*id, self.course, self.loader.files);
                    programs::add(
                        &mut self.candidates,
                        &builds,
                        &basis,
                        self.loader,
                        &self.libraries,
                    )
                }
                Target::Plain(path) => programs::add_plug_ins(
                    &mut self.candidates,
                    path,
                    &[],
                    true,
                    &launch.trail,
                    &self.libraries,
                ),
                Target::OtherEngine(name) => {
                    programs::add_plug_ins(
                        &mut self.candidates,
                        name,
                        &[],
                        true,
                        &launch.trail,
                        &self.libraries,
                    );
                    self.add_driver_user(name, basis);
                    true
                }
                Target::Python(run) => self.add_imported(run, basis.surely_loads, &launch.trail),
                Target::Opaque { .. } | Target::Contents { .. } => false,
            };
            if is_firm {
                self.firm = self.firm.with(at);
            }
        }
    }

    /// A program that has plug-ins opens the driver only to choose among them.
    fn add_driver_user(&mut self, name: &str, basis: Basis) {
        if !self.candidates.any(|it| it == Evidence::PlugIn) {
            self.candidates.add(RootKind::Other(name.into()), basis);
        }
    }

    /// Gives whether it surely imports an engine, or a library that builds on one.
    fn add_imported(&mut self, run: &'a PythonRun, is_needed: bool, trail: &Trail) -> bool {
        let mut found = self.libraries.follow(&run.imports, &run.sys_path);
        found.engines.extend(self.natives(run));
        if run.uses_driver {
            found.other_engines.push((
                "the application".to_owned(),
                Reach::Conditional,
                trail.clone(),
            ));
        }
        let mut surest = Reach::Optional;
        for engine in found.engines {
            surest = surest.max(engine.reach);
            let mut basis = basis_of_import(engine.reach, &engine.trail);
            basis.surely_loads = is_needed && self.loads_main_library(&engine);
            let added = self.candidates.add(RootKind::Component(engine.id), basis);
            added.has_extensions |= engine.is_plug_in;
        }
        for (name, reach, trail) in found.other_engines {
            self.may_use_support |= reach > Reach::Optional;
            self.candidates
                .add(RootKind::Other(name.into()), basis_of_import(reach, &trail));
        }
        let frameworks = found
            .frameworks
            .into_iter()
            .filter(|it| it.reach > Reach::Optional);
        self.candidates
            .frameworks
            .extend(frameworks.map(|it| (it.id, it.trail)));
        let opaque = found
            .is_cut_short
            .then(|| trail.clone())
            .or(found.opaque_entry);
        if let Some(trail) = opaque
            && (surest < Reach::Usual || found.is_cut_short)
        {
            self.opaque_entries.push((&run.sys_path, trail));
        }
        surest >= Reach::Usual && !found.is_cut_short
    }

    /// The components of the binaries that the application loads itself.
    fn natives(&self, run: &PythonRun) -> Vec<Reached> {
        let components = self.libraries.components;
        let mut reached = Vec::new();
        for (file, reach, trail) in &run.natives {
            let Some(owner) = components.owner_of(*file) else {
                continue;
            };
            let component = components.get(owner);
            let own = component.has_kernels().then_some(&owner);
            reached.extend(
                own.into_iter()
                    .chain(&component.dependencies)
                    .map(|&id| Reached {
                        id,
                        reach: *reach,
                        trail: trail.clone(),
                        loads: vec![*file],
                        is_plug_in: false,
                    }),
            );
        }
        reached
    }

    fn loads_main_library(&self, engine: &Reached) -> bool {
        let loads_it = |&file| {
            let process = self.loader.load(file, Cache::AsShipped);
            self.libraries
                .components
                .loaded_with(process.files())
                .contains(&engine.id)
        };
        engine.reach == Reach::Sure && engine.loads.iter().any(loads_it)
    }

    /// What the start might use where it cannot be followed.
    fn add_pools(&mut self) {
        let covered = self.candidates.covered(self.libraries.components);
        let has_engine = self.candidates.any(Evidence::is_pointed_at);
        let launches = || self.course.launches.iter().enumerate();
        let mut pools = Vec::new();
        for (at, launch) in launches() {
            if let Some(pool) = working_pool(launch, has_engine) {
                if pool.basis.doubt.is_none() {
                    self.firm = self.firm.with(at);
                }
                pools.push(pool);
            }
        }
        // What idles beside the work, or after it, is not why the pod asks for a GPU.
        if !self.course.needs_one_of(self.firm) {
            pools.extend(launches().filter_map(|(_, launch)| idle_pool(launch, has_engine)));
            for (sys_path, trail) in &self.opaque_entries {
                pools.push(Pool::opaque(sys_path, trail.last(), trail));
            }
        }
        let every_python = SysPath::of_every_python(self.libraries.disk);
        if pools.is_empty() && !has_engine {
            let files = self.loader.files;
            let others = launches()
                .filter_map(|(_, launch)| Some((launch, launch.program_without_python(files)?)));
            for (launch, name) in others.take(1) {
                let mut pool = Pool::opaque(&every_python, name, &launch.trail);
                pool.without_python = Some(name);
                pools.push(pool);
            }
        }
        self.may_use_support |= !pools.is_empty();
        for mut pool in pools {
            pool.is_settled &= !self.loader.start.env.is_hidden("PATH");
            pool.add_to(&mut self.candidates, &covered, &self.libraries);
        }
    }

    /// What a library may import counts only where the start reaches nothing else.
    fn weigh_optional(&mut self) {
        if self.candidates.any(Evidence::decides) || !self.candidates.frameworks.is_empty() {
            return;
        }
        for candidate in &mut self.candidates.all {
            if candidate.basis.evidence == Evidence::Optional {
                candidate.basis.evidence = Evidence::OnlyOptional;
                candidate.basis.doubt = Some(Doubt::OptionalImport);
            }
        }
    }

    fn add_last_resorts(&mut self) {
        if !self.candidates.all.is_empty()
            || !self.candidates.frameworks.is_empty()
            || self.loader.start.runs_python
        {
            return;
        }
        let mut launches = self.course.launches.iter();
        let Some(launch) = launches
            .find(|it| matches!(it.target, Target::Contents { .. } | Target::Opaque { .. }))
        else {
            return;
        };
        for kind in pools::last_resorts(self.loader, &self.libraries) {
            self.candidates
                .add(kind, Basis::new(Evidence::LastResort, &launch.trail));
        }
    }

    /// A failure is proven only if the start cannot go well without some engine.
    fn doubt_if_avoidable(&mut self) {
        let foreign = self
            .course
            .launches
            .iter()
            .find_map(|launch| match &launch.target {
                Target::Opaque {
                    name,
                    opacity: Opacity::Foreign,
                    ..
                } => Some(name.as_str()),
                _ => None,
            });
        let doubt = match foreign {
            Some(name) => Doubt::Opaque(name.into()),
            None if self.course.needs_one_of(self.firm) => return,
            None => Doubt::MayGoOnWithout,
        };
        for candidate in &mut self.candidates.all {
            candidate.basis.doubt.get_or_insert(doubt.clone());
        }
    }

    fn add_bystanders(&mut self, evidence: Evidence) {
        let components = self.libraries.components;
        let covered = self.candidates.covered(components);
        for (id, _) in components
            .all()
            .filter(|(id, _)| covered.binary_search(id).is_err())
        {
            if can_be_root(id, components) {
                self.candidates.add(
                    RootKind::Component(id),
                    Basis::new(evidence, &Trail::default()),
                );
            } else if self.is_application(id) {
                let basis = Basis::new(Evidence::BuildsOnRoot, &Trail::default());
                self.candidates.add(RootKind::Component(id), basis);
            }
        }
    }

    /// As vLLM: it has kernels and commands, and nothing builds on it.
    fn is_application(&self, id: ComponentId) -> bool {
        let component = self.libraries.components.get(id);
        let has_commands = component.package.is_some_and(|it| !it.commands.is_empty());
        has_commands && component.has_kernels() && component.dependents.is_empty()
    }

    fn cpu_only(&mut self) -> Vec<Issue> {
        let components = self.libraries.components;
        if let Some(unlinked) = Unlinked::find(self.loader, components, self.course) {
            for candidate in &mut self.candidates.all {
                if let RootKind::Component(id) = candidate.kind
                    && candidate.basis.evidence > Evidence::Labelled
                    && unlinked.is_about(components.get(id), self.loader)
                {
                    candidate.basis.evidence = Evidence::BackEndNotLinked;
                }
            }
            return vec![unlinked.issue(self.loader)];
        }
        if self.candidates.any(Evidence::decides) {
            return Vec::new();
        }
        cpu_only::frameworks(self.loader, components, &self.candidates.frameworks)
    }
}

fn basis_of_import(reach: Reach, trail: &Trail) -> Basis {
    match reach {
        Reach::Sure | Reach::Usual => Basis::new(Evidence::Imported, trail),
        Reach::Conditional => Basis {
            doubt: Some(Doubt::ConditionalImport),
            ..Basis::new(Evidence::ImportedSometimes, trail)
        },
        Reach::Optional => Basis::new(Evidence::Optional, trail),
    }
}

/// For a launch that may do the work with anything.
fn working_pool(launch: &Launch, has_engine: bool) -> Option<Pool<'_>> {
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

fn idle_pool(launch: &Launch, has_engine: bool) -> Option<Pool<'_>> {
    match &launch.target {
        Target::Opaque {
            name,
            opacity: Opacity::Idle,
            sys_path,
        } => Some(Pool::opaque(sys_path, name, &launch.trail)),
        Target::Contents { sys_path, .. } if has_engine => {
            Some(Pool::opaque(sys_path, "the shell", &launch.trail))
        }
        _ => None,
    }
}
