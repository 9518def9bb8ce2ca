//! What a driver can do, and which CUDA runtimes it runs.

use crate::{
    CudaVersion, DriverVersion, Gpu, Node, PtxVersion,
    doubt::Doubt,
    issue::Issue,
    problem::Problem,
    tables::{driver_functions::FunctionSet, gpus, releases},
};
use cudafit_facts::Runtime;

/// The most that a driver could support. `None` sets no limit, as for a driver newer than the table.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Driver {
    pub(crate) version: DriverVersion,
    pub(crate) cuda: Option<CudaVersion>,
    pub(crate) ptx: Option<PtxVersion>,
    /// The functions that it is known not to export.
    pub(super) lacks: FunctionSet,
}

impl Driver {
    /// One that is newer than any code.
    pub(crate) const UNLIMITED: Self = Self {
        version: DriverVersion::unknown(),
        cuda: None,
        ptx: None,
        lacks: FunctionSet::EMPTY,
    };

    pub(crate) fn of(node: &Node, gpu: &Gpu) -> Self {
        let listed = if gpus::is_jetson(gpu.capability) {
            Self::of_jetson(node.driver, node.cuda)
        } else {
            Self::listed(node.driver, node.cuda)
        };
        let measured = node.missing_functions;
        Self {
            ptx: node.ptx.or(listed.ptx),
            lacks: measured.map_or(listed.lacks, |it| it.completed_for(node.driver.branch())),
            ..listed
        }
    }

    /// Its number sets no limit. With a measured CUDA version, it has the limits of that release's usual driver.
    fn of_jetson(version: DriverVersion, measured: Option<CudaVersion>) -> Self {
        let usual = match measured.and_then(releases::of_cuda) {
            Some(release) => Self::listed(release.driver, measured),
            None => Self::UNLIMITED,
        };
        Self {
            version,
            cuda: measured,
            ..usual
        }
    }

    /// An unlisted branch gets the limits of the next listed one, so it is never rejected for being unlisted.
    pub(crate) fn listed(version: DriverVersion, measured: Option<CudaVersion>) -> Self {
        let (_, next_listed) = releases::around(version.branch());
        let cuda = measured.or(next_listed.map(|release| release.cuda));
        Self {
            version,
            cuda,
            ptx: cuda.and_then(releases::of_cuda).map(|release| release.ptx),
            lacks: FunctionSet::absent_from(version.branch()),
        }
    }

    pub(super) fn is_before(&self, cuda: CudaVersion) -> bool {
        self.cuda.is_some_and(|own| own < cuda)
    }

    pub(super) fn compiles(&self, ptx: PtxVersion) -> bool {
        self.ptx.is_none_or(|limit| ptx <= limit)
    }

    /// A toolkit writes its own version of PTX, whatever the target.
    pub(super) fn compiles_ptx_of(&self, toolkit: CudaVersion) -> bool {
        match releases::of_cuda(toolkit) {
            Some(release) => self.compiles(release.ptx),
            None => !self.is_before(toolkit),
        }
    }

    pub(super) fn runs(&self, runtime: CudaVersion) -> bool {
        self.has_cuda_for(runtime) && !self.is_below_floor(runtime)
    }

    /// From 11 on, a runtime needs a driver of its major version; before, one of its own release.
    pub(crate) fn has_cuda_for(&self, runtime: CudaVersion) -> bool {
        if releases::has_minor_version_compatibility(runtime) {
            !self.is_before(CudaVersion::new(runtime.major, 0))
        } else {
            !self.is_before(runtime)
        }
    }

    /// Whether it is of the branch of the documented minimum, and older than that.
    fn is_below_floor(&self, runtime: CudaVersion) -> bool {
        releases::has_minor_version_compatibility(runtime)
            && releases::least_driver(runtime).is_some_and(|floor| {
                self.version.branch() == floor.branch() && self.version.compare(floor).is_lt()
            })
    }

    pub(crate) fn check_runtime(&self, runtime: Runtime) -> Option<Issue> {
        let assumed = likely_version(runtime);
        if self.runs(assumed) {
            return None;
        }
        let mut issue = Issue::new(Problem::RuntimeTooNew {
            runtime,
            assumed,
            driver: *self,
        });
        if self.runs(runtime.version) {
            issue.doubts.push(Doubt::RuntimeMinorUnknown);
        }
        if self.has_cuda_for(assumed) {
            issue.doubts.push(Doubt::FloorMayNotBeChecked);
        }
        Some(issue)
    }
}

/// A soname gives only the major version, and few runtimes are the first release of theirs.
fn likely_version(runtime: Runtime) -> CudaVersion {
    let version = runtime.version;
    if runtime.or_newer && version.minor == 0 && releases::has_minor_version_compatibility(version)
    {
        CudaVersion::new(version.major, 1)
    } else {
        version
    }
}
