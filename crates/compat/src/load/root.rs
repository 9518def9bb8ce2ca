//! A root with all that it loads, prepared so that judging it needs no report.

use crate::{
    Code,
    cuda::{Device, DriverImports, Kernels, RuntimeCompiler},
    doubt::Doubt,
    evidence::{Basis, Role},
    index::FileId,
    issue::{Issue, Subject},
    weigh::{Weigher, rival_fares_better},
};
use cudafit_facts::Runtime;
use std::sync::Arc;

/// Making an issue, and weighing it among the others. Each of its doubts is copied and looked at as well.
const ISSUE_STEPS: usize = 48;
const DOUBT_STEPS: usize = 4;

#[derive(Debug)]
pub(crate) struct Root {
    pub(crate) name: Arc<str>,
    pub(crate) basis: Basis,
    /// `None` where support libraries stand in for a root.
    pub(crate) main: Option<MainFile>,
    pub(crate) libraries: Vec<UsedLibrary>,
    pub(crate) compilers: Vec<RuntimeCompiler>,
    /// A file that could decide was not read whole.
    pub(crate) is_damaged: bool,
    /// It is an archive that could not be read, and may hold anything.
    pub(crate) is_unopened: bool,
    /// Why another root may have been overlooked.
    pub(super) doubt: Option<Doubt>,
}

/// The file from which a root opens the driver.
#[derive(Debug)]
pub(crate) struct MainFile {
    pub(crate) id: FileId,
    pub(crate) path: String,
}

/// A library as one root uses it. Its builds are alternatives.
#[derive(Debug)]
pub(crate) struct UsedLibrary {
    pub(crate) role: Role,
    pub(super) builds: Vec<Build>,
    pub(super) fast_path: FastPath,
    /// Of a side library that is loaded whenever its package is imported, its role in a load error.
    pub(super) role_in_loading: Option<Role>,
    /// An installed library that imports its package, if that is an extension.
    pub(super) needed_by: Option<Arc<str>>,
}

/// What shows that its package does not need a side library on every GPU.
#[derive(Debug, Default)]
pub(super) struct FastPath {
    /// It starts at a newer GPU than its package does.
    pub(super) starts_later: bool,
    /// The kernels of the libraries that are named like it.
    pub(super) siblings: Vec<Arc<Kernels>>,
}

impl FastPath {
    fn applies_on(&self, device: &Device) -> bool {
        let mut siblings = self.siblings.iter();
        self.starts_later || siblings.any(|it| device.check_kernels(it).is_none())
    }
}

#[derive(Debug)]
pub(super) struct Build {
    pub(super) subject: Arc<Subject>,
    pub(super) kernels: Option<Arc<Kernels>>,
    /// PTX that it holds as text besides.
    pub(super) text: Option<Arc<Kernels>>,
    /// Other libraries' kernels. If one of them loads, the failure of `kernels` is not proof.
    pub(super) rivals: Arc<[Arc<Kernels>]>,
    /// With a doubt if it is only a guess.
    pub(super) runtime: Option<(Runtime, Option<Doubt>)>,
    pub(super) link_issues: Vec<Issue>,
    /// Its own, and those of what it links.
    pub(super) driver_imports: Vec<DriverImports>,
    /// Why the workload may not use this file at all.
    pub(super) doubts: Vec<Doubt>,
}

impl Root {
    /// One with nothing to judge.
    pub(super) fn empty(name: Arc<str>, basis: Basis) -> Self {
        Self {
            name,
            basis,
            main: None,
            libraries: Vec::new(),
            compilers: Vec::new(),
            is_damaged: false,
            is_unopened: false,
            doubt: None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.libraries.is_empty() && self.compilers.is_empty()
    }

    /// The most that judging it on one device takes, in the budget's steps.
    pub(crate) fn effort(&self) -> usize {
        let of_libraries: usize = self.libraries.iter().map(UsedLibrary::effort).sum();
        of_libraries + ISSUE_STEPS * self.compilers.len()
    }

    /// What is wrong with it, were it the workload. With no device, only what is wrong on any.
    pub(crate) fn issues(&self, device: Option<&Device>, weigher: &Weigher) -> Vec<Issue> {
        let mut issues = Vec::new();
        for library in &self.libraries {
            issues.extend(library.issues(device, weigher));
        }
        if let Some(device) = device {
            let found = self.compilers.iter().filter_map(|it| it.check(device));
            issues.extend(found.filter(|issue| weigher.admits(issue)));
        }
        if self.is_damaged {
            for issue in issues.iter_mut().filter(|it| it.role.is_essential()) {
                issue.doubts.push(Doubt::Unreadable);
            }
        }
        let mut causes = weigher.causes_only(issues);
        for issue in &mut causes {
            issue.doubts.extend(self.doubt.clone());
        }
        causes
    }
}

impl UsedLibrary {
    pub(super) fn new(role: Role, mut builds: Vec<Build>) -> Self {
        builds.shrink_to_fit();
        Self {
            role,
            builds,
            fast_path: FastPath::default(),
            role_in_loading: None,
            needed_by: None,
        }
    }

    pub(crate) fn issues(&self, device: Option<&Device>, weigher: &Weigher) -> Vec<Issue> {
        let builds = self.builds.iter().map(|it| self.issues_of(it, device));
        weigher.best_build(builds)
    }

    fn effort(&self) -> usize {
        // All its builds have the same rivals.
        let rivals = self.builds.first().map_or(&[][..], |build| &build.rivals);
        let others = rivals.iter().chain(&self.fast_path.siblings);
        let of_others: usize = others.map(|kernels| kernels.effort()).sum();
        self.builds.iter().map(|it| it.effort() + of_others).sum()
    }

    fn issues_of(&self, build: &Build, device: Option<&Device>) -> Vec<Issue> {
        let mut issues = build.issues(device, self.role);
        // One that has code for this GPU may well be picked, so a driver that cannot load it still counts.
        for issue in &mut issues {
            if matches!(issue.code(), Code::NoKernelImage | Code::PtxJit)
                && device.is_some_and(|it| self.fast_path.applies_on(it))
            {
                issue.role = Role::FastPath;
            }
            if issue.is_load_error() {
                self.weigh_load_error(issue);
            }
        }
        // Text for other GPUs alone is a fast path.
        if !self.role.is_essential() && build.kernels.as_ref().is_some_and(|it| it.is_text) {
            issues.retain(|issue| issue.code() != Code::NoKernelImage);
        }
        issues
    }

    /// Its kernels may never be launched, but a failure to load ends the import of whatever needs it.
    fn weigh_load_error(&self, issue: &mut Issue) {
        issue.role = self.role_in_loading.unwrap_or(self.role);
        // One that loads on no node has gone unnoticed so far, and so is hardly used.
        if let Some(top) = &self.needed_by
            && issue.role == Role::Extension
            && issue.code() == Code::DriverTooOld
        {
            issue.role = Role::NeededExtension;
            issue.doubts.push(Doubt::NeededOnlyBy(Arc::clone(top)));
        }
    }
}

impl Build {
    fn effort(&self) -> usize {
        let of_an_issue = ISSUE_STEPS + DOUBT_STEPS * self.doubts.len();
        let mut effort = of_an_issue + self.kernels.as_deref().map_or(0, Kernels::effort);
        effort += self
            .text
            .as_deref()
            .map_or(0, |it| of_an_issue + it.effort());
        effort += of_an_issue * self.driver_imports.len();
        for issue in &self.link_issues {
            effort += of_an_issue + DOUBT_STEPS * issue.doubts.len();
        }
        effort
    }

    fn issues(&self, device: Option<&Device>, role: Role) -> Vec<Issue> {
        let mut issues = self.link_issues.clone();
        if let Some(device) = device {
            let too_new = self
                .runtime_issue(device)
                .or_else(|| device.check_toolkit(self.kernels.as_ref()?));
            let own = [too_new, self.kernel_issue(device), self.text_issue(device)];
            issues.extend(own.into_iter().flatten().map(|it| it.about(&self.subject)));
            let imports = self.driver_imports.iter();
            issues.extend(imports.filter_map(|it| it.check(&device.driver)));
        }
        for issue in &mut issues {
            issue.role = role;
            issue.doubts.extend_from_slice(&self.doubts);
        }
        issues
    }

    fn runtime_issue(&self, device: &Device) -> Option<Issue> {
        let (runtime, doubt) = self.runtime.as_ref()?;
        let issue = device.driver.check_runtime(*runtime)?;
        Some(issue.doubted_by(doubt.as_slice()))
    }

    fn text_issue(&self, device: &Device) -> Option<Issue> {
        let issue = device.check_kernels(self.text.as_ref()?)?;
        (issue.code() == Code::PtxTooNew).then(|| issue.doubted_by(&[Doubt::HasFatbinsToo]))
    }

    fn kernel_issue(&self, device: &Device) -> Option<Issue> {
        let mut issue = device.check_kernels(self.kernels.as_ref()?)?;
        if self
            .rivals
            .iter()
            .any(|it| rival_fares_better(device.check_kernels(it), &issue))
        {
            issue.doubts.push(Doubt::RivalRuns);
        }
        Some(issue)
    }
}
