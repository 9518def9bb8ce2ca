//! A root with all that it loads, prepared so that judging it needs no report.

use crate::{
    cuda::{Device, Kernels, RuntimeCompiler},
    doubt::Doubt,
    evidence::{Evidence, Role},
    index::FileId,
    issue::{Issue, Subject},
    weigh::{Weigher, rival_fares_better},
};
use cudafit_facts::Runtime;
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Root {
    pub(crate) name: Arc<str>,
    pub(crate) evidence: Evidence,
    /// `None` where support libraries stand in for a root.
    pub(crate) main: Option<MainFile>,
    pub(crate) libraries: Vec<UsedLibrary>,
    pub(crate) compilers: Vec<RuntimeCompiler>,
    /// A file that could decide was not read whole.
    pub(crate) is_damaged: bool,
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
}

#[derive(Debug)]
pub(super) struct Build {
    pub(super) subject: Arc<Subject>,
    pub(super) kernels: Option<Arc<Kernels>>,
    /// Other libraries' kernels. If one of them loads, the failure of `kernels` is not proof.
    pub(super) rivals: Vec<Arc<Kernels>>,
    /// With a doubt if it is only a guess.
    pub(super) runtime: Option<(Runtime, Option<Doubt>)>,
    pub(super) link_issues: Vec<Issue>,
    /// Why the workload may not use this file at all.
    pub(super) doubts: Vec<Doubt>,
}

impl Root {
    pub(crate) fn is_empty(&self) -> bool {
        self.libraries.is_empty() && self.compilers.is_empty()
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
    pub(crate) fn issues(&self, device: Option<&Device>, weigher: &Weigher) -> Vec<Issue> {
        let builds = self.builds.iter().map(|it| it.issues(device, self.role));
        weigher.best_build(builds)
    }
}

impl Build {
    fn issues(&self, device: Option<&Device>, role: Role) -> Vec<Issue> {
        let mut issues = self.link_issues.clone();
        if let Some(device) = device {
            let own = [self.runtime_issue(device), self.kernel_issue(device)];
            issues.extend(own.into_iter().flatten().map(|it| it.about(&self.subject)));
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
