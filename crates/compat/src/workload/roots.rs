//! Picks the roots: what the workload may be there to run.

use super::{
    archives,
    candidates::{Candidate, Candidates, RootKind, can_be_root},
    cpu_only::{self, Unlinked},
    libraries::Libraries,
    owners::Owners,
    pools::{self, Pool},
    uses,
};
use crate::{
    doubt::Doubt,
    evidence::{Basis, Evidence},
    follow::{Course, LaunchSet, Opacity, SysPath, Target},
    index::{ComponentId, Components},
    issue::Issue,
    load::Loader,
    trail::Trail,
};
use std::collections::BTreeSet;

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

pub(super) struct Picker<'a> {
    pub(super) loader: &'a Loader<'a>,
    pub(super) course: &'a Course,
    pub(super) libraries: Libraries<'a>,
    pub(super) candidates: Candidates,
    /// The launches that fail if all their roots do.
    pub(super) firm: LaunchSet,
    /// The launches of libraries that may run anything, each with the way to its library.
    pub(super) opaque_entries: Vec<(&'a SysPath, Trail)>,
    /// The imported libraries that have only bare kernel files.
    pub(super) bare_kernels: Vec<(ComponentId, Trail)>,
    pub(super) may_use_support: bool,
    /// Whether the start may use whatever the image holds.
    pub(super) is_open_ended: bool,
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
            bare_kernels: Vec::new(),
            may_use_support: false,
            is_open_ended: false,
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
        let is_declared = !declared.components.is_empty() || !declared.cpu_builds.is_empty();
        let rest = if !is_declared {
            self.add_followed();
            self.add_bare_kernels();
            let leftovers =
                archives::leftovers(self.loader.files, self.libraries.components, self.course);
            self.add_pools(&leftovers);
            self.weigh_optional();
            self.add_last_resorts(&leftovers);
            self.doubt_if_avoidable();
            Evidence::NotReached
        } else {
            for &id in &declared.components {
                let basis = Basis::new(declared.evidence, &Trail::default());
                self.candidates.add(RootKind::Component(id), basis);
            }
            let cpu_builds = declared.cpu_builds.iter().map(|&id| (id, Trail::default()));
            self.candidates.named_frameworks.extend(cpu_builds);
            Evidence::NotDeclared
        };
        self.add_bystanders(rest);
        let cpu_only = self.cpu_only();
        if !is_declared {
            for (path, basis) in
                archives::unopened_in_reach(self.loader.files, self.course, self.is_open_ended)
            {
                self.candidates.add(RootKind::Unopened(path.into()), basis);
            }
        }
        self.candidates.all.sort_by_key(|it| it.basis.evidence);
        Workload {
            candidates: self.candidates.all,
            may_use_support: self.may_use_support,
            cpu_only,
            unmatched_uses: declared.unmatched,
            doubt: None,
        }
    }

    /// What the start might use where it cannot be followed.
    fn add_pools(&mut self, leftovers: &BTreeSet<ComponentId>) {
        let mut left_out = self.candidates.covered(self.libraries.components);
        left_out.extend(leftovers);
        let has_engine = self.candidates.any(Evidence::is_pointed_at);
        let launches = &self.course.launches;
        let mut pools = Vec::new();
        for (at, launch) in launches.iter().enumerate() {
            if let Some(pool) = pools::for_work(launch, has_engine) {
                if pool.basis.doubt.is_none() {
                    self.firm = self.firm.with(at);
                }
                pools.push(pool);
            }
        }
        // What idles beside the work is not why the pod asks for a GPU.
        if !self.needs_an_engine() {
            pools.extend(
                launches
                    .iter()
                    .filter_map(|it| pools::for_idling(it, has_engine)),
            );
            for (sys_path, trail) in &self.opaque_entries {
                pools.push(Pool::opaque(sys_path, trail.last(), trail));
            }
        }
        let every_python = SysPath::of_every_python(self.libraries.disk);
        if pools.is_empty() && !has_engine {
            let files = self.loader.files;
            let others = launches
                .iter()
                .filter_map(|it| Some((it, it.program_without_python(files)?)));
            for (launch, name) in others.take(1) {
                let mut pool = Pool::opaque(&every_python, name, &launch.trail);
                pool.without_python = Some(name);
                pools.push(pool);
            }
        }
        self.may_use_support |= !pools.is_empty();
        self.is_open_ended = !pools.is_empty();
        for pool in &mut pools {
            pool.is_settled &= !self.loader.start.env.is_hidden("PATH");
            pool.add_to(&mut self.candidates, &left_out, &self.libraries);
        }
        if !self.candidates.any(Evidence::decides) {
            for pool in &pools {
                pool.add_compiling_engines(&mut self.candidates, &self.libraries);
            }
        }
    }

    fn needs_an_engine(&self) -> bool {
        self.course.needs_one_of(self.firm) && !self.course.ends_idle()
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

    fn add_last_resorts(&mut self, leftovers: &BTreeSet<ComponentId>) {
        if !self.candidates.all.is_empty()
            || !self.candidates.frameworks.is_empty()
            || self.loader.start.runs_python()
        {
            return;
        }
        let mut launches = self.course.launches.iter();
        let Some(launch) = launches
            .find(|it| matches!(it.target, Target::Contents { .. } | Target::Opaque { .. }))
        else {
            return;
        };
        for kind in pools::last_resorts(self.loader, &self.libraries, leftovers) {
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
            None if self.needs_an_engine() => return,
            None => Doubt::MayGoOnWithout,
        };
        for candidate in &mut self.candidates.all {
            candidate.basis.doubt.get_or_insert(doubt.clone());
        }
    }

    fn add_bystanders(&mut self, evidence: Evidence) {
        let components = self.libraries.components;
        let covered = self.candidates.covered(components);
        for (id, _) in components.all().filter(|(id, _)| !covered.contains(id)) {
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
        let mut named = std::mem::take(&mut self.candidates.named_frameworks);
        named.extend(cpu_only::set_overwritten_aside(
            self.loader.files,
            components,
            &mut self.candidates,
        ));
        let is_alone = !self.candidates.any(Evidence::decides);
        if is_alone {
            named.extend_from_slice(&self.candidates.frameworks);
        }
        cpu_only::frameworks(self.loader, components, &named, is_alone)
    }
}
