//! What happens when one of the image's own copies of `libcuda` is loaded on a node.

use super::Driver;
use crate::{
    DriverVersion, Gpu,
    doubt::Doubt,
    issue::{Issue, Subject},
    load::Via,
    problem::{ConflictCause, LibcudaProblem, Problem},
    thresholds,
};
use cudafit_facts::{Binary, CompatNote, driver_version_in, path};
use std::{cmp::Ordering, sync::Arc};

/// What puts the image's copy ahead of the node's.
#[derive(Debug, Clone)]
pub(crate) enum Chooser {
    Loader(Via),
    ContainerRuntime,
    /// It links the newest of the copies in one directory.
    Ldconfig,
    StartupCode,
}

/// The driver that a container ends up with.
pub(crate) enum LoadedDriver {
    Host,
    /// A forward-compatibility driver, with the issue to raise if the image cannot do without it.
    Compat(Driver, Issue),
    /// A newer one that is not meant for this GPU or branch.
    Barred(Driver, Issue),
    Broken(Issue),
}

impl LoadedDriver {
    pub(super) fn issue_mut(&mut self) -> Option<&mut Issue> {
        match self {
            Self::Host => None,
            Self::Compat(_, issue) | Self::Barred(_, issue) | Self::Broken(issue) => Some(issue),
        }
    }
}

/// One copy in the image.
#[derive(Debug, Clone)]
pub(super) struct Libcuda {
    subject: Arc<Subject>,
    pub(super) version: Option<DriverVersion>,
    pub(super) note: Option<CompatNote>,
    is_stub: bool,
}

impl Libcuda {
    pub(super) fn new(binary: &Binary) -> Self {
        let version = driver_version_in(binary.file_name());
        let says_nothing = version.is_none() && binary.compat.is_none();
        Self {
            subject: Subject::new("".into(), binary),
            version,
            note: binary.compat.clone(),
            is_stub: says_nothing && thresholds::is_stub_sized(binary.size),
        }
    }

    pub(super) fn path(&self) -> &str {
        &self.subject.path
    }

    /// Jetson's builds all have this name, whatever their release.
    pub(super) fn is_for_jetson(&self) -> bool {
        path::name(self.path()) == "libcuda.so.1.1" && !self.is_stub
    }

    pub(super) fn load(&self, chooser: Chooser, gpu: &Gpu, host: DriverVersion) -> LoadedDriver {
        if self.is_stub {
            return LoadedDriver::Broken(self.issue(chooser, LibcudaProblem::Stub));
        }
        let Some(version) = self.version else {
            // Nothing can be held against a driver of unknown version.
            let issue = self.issue(chooser, LibcudaProblem::UnknownVersion { host });
            return LoadedDriver::Compat(Driver::UNLIMITED, issue);
        };
        let conflict = match version.compare(host) {
            Ordering::Equal => return LoadedDriver::Host,
            Ordering::Less => Some(ConflictCause::HostIsNewer),
            Ordering::Greater => self.bar_to_forward_compatibility(gpu, host),
        };
        let cuda = self.note.as_ref().and_then(|note| note.cuda);
        let driver = Driver::listed(version, cuda);
        let Some(cause) = conflict else {
            let issue = self.issue(chooser, LibcudaProblem::ForwardCompat { version, host });
            return LoadedDriver::Compat(driver, issue);
        };
        let problem = LibcudaProblem::Conflict {
            version,
            host,
            cause,
        };
        let mut issue = self.issue(chooser, problem);
        if version.branch() == host.branch() {
            issue.doubts.push(Doubt::SameBranch);
        }
        if version.compare(host).is_gt() {
            LoadedDriver::Barred(driver, issue)
        } else {
            LoadedDriver::Broken(issue)
        }
    }

    fn bar_to_forward_compatibility(
        &self,
        gpu: &Gpu,
        host: DriverVersion,
    ) -> Option<ConflictCause> {
        if gpu.is_consumer() {
            return Some(ConflictCause::ConsumerGpu(gpu.clone()));
        }
        let branches = &self.note.as_ref()?.host_branches;
        if branches.contains(&host.branch()) {
            return None;
        }
        Some(ConflictCause::UnlistedBranch(branches.clone()))
    }

    fn issue(&self, chooser: Chooser, problem: LibcudaProblem) -> Issue {
        Issue::new(Problem::Libcuda(chooser, problem)).about(&self.subject)
    }
}
