//! What a driver can do, and `DriverTooOld` for a CUDA runtime.

use crate::{
    Code, CudaVersion, DriverVersion, Finding, Node, PtxVersion, Severity, tables::releases,
};
use cudafit_facts::Runtime;

/// The most that a driver could support. `None` sets no limit, as for a driver newer than the table.
#[derive(Debug, Clone)]
pub(super) struct Driver {
    pub(super) version: DriverVersion,
    pub(super) cuda: Option<CudaVersion>,
    pub(super) ptx: Option<PtxVersion>,
}

impl Driver {
    pub(super) fn of(node: &Node) -> Self {
        let listed = Self::listed(node.driver, node.cuda);
        Self {
            ptx: node.ptx.or(listed.ptx),
            ..listed
        }
    }

    /// An unlisted branch gets the limits of the next listed one, so it is never rejected for being unlisted.
    pub(super) fn listed(version: DriverVersion, cuda: Option<CudaVersion>) -> Self {
        let cuda = cuda.or_else(|| {
            releases::around(version.branch())
                .1
                .map(|release| release.cuda)
        });
        Self {
            version,
            cuda,
            ptx: cuda.and_then(releases::of_cuda).map(|release| release.ptx),
        }
    }

    pub(super) fn ideal() -> Self {
        Self {
            version: DriverVersion::new(u16::MAX, None, None),
            cuda: None,
            ptx: None,
        }
    }

    pub(super) fn is_before(&self, cuda: CudaVersion) -> bool {
        self.cuda.is_some_and(|own| own < cuda)
    }

    /// "driver 535.104.05 (CUDA 12.2)"
    pub(super) fn describe(&self) -> String {
        let cuda = self
            .cuda
            .map(|cuda| format!(" (CUDA {cuda})"))
            .unwrap_or_default();
        format!("driver {}{cuda}", self.version)
    }

    /// From 11 on, a runtime needs a driver of its major version; before, one of its own release.
    pub(super) fn runs(&self, runtime: CudaVersion) -> bool {
        let needed = if runtime.major >= 11 {
            CudaVersion::new(runtime.major, 0)
        } else {
            runtime
        };
        let below_floor = |floor: DriverVersion| {
            self.version.branch() == floor.branch() && self.version.compare(floor).is_lt()
        };
        !self.is_before(needed)
            && !releases::least_driver(runtime)
                .filter(|_| runtime.major >= 11)
                .is_some_and(below_floor)
    }

    pub(super) fn check_runtime(&self, runtime: Runtime, subject: &str) -> Option<Finding> {
        let Runtime { version, or_newer } = runtime;
        let likely = if or_newer && version.minor == 0 && version.major >= 11 {
            CudaVersion::new(version.major, 1)
        } else {
            version
        };
        if self.runs(likely) {
            return None;
        }
        let name = if or_newer {
            version.major.to_string()
        } else {
            version.to_string()
        };
        let least = releases::least_driver(likely)
            .map_or(format!("a CUDA {} driver", version.major), |driver| {
                format!("driver {driver}")
            });
        let message = format!(
            "{subject} uses CUDA {name}, which needs {least} or newer, and the node has {}",
            self.describe()
        );
        let remedy = format!("Upgrade to {least} or newer, or use a build for an older CUDA");
        let finding = Finding::new(Code::DriverTooOld, Severity::Error, &message, &remedy);
        let doubt = self
            .runs(version)
            .then_some("the runtime's minor version is not known");
        Some(
            finding
                .seen_as("CUDA driver version is insufficient for CUDA runtime version")
                .doubted(doubt),
        )
    }
}
