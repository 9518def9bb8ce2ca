//! The reasons why a problem that was found may not be met when the pod runs.

use crate::Certainty;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Doubt {
    // The GPU may not be wanted for the image's CUDA code.
    NonComputeCommand(Arc<str>),
    GpusHidden,
    NoComputeCapability,

    // The software that runs may not be the image's.
    CommandTooLong,
    ProgramOnVolume(Arc<str>),
    InstallsSoftware,
    SearchPathOnVolume {
        variable: &'static str,
        dir: Arc<str>,
    },
    FileOnVolume,

    // The loader may find other libraries.
    EditsLibraryPath,
    HiddenVariable(&'static str),
    VolumeCovers(Arc<str>),
    CacheMayBeRebuilt,
    UntriedEntryPoints,
    LoadCutShort,

    // The file does not show everything.
    Unreadable,
    UnreadableFile(Arc<str>),
    UnknownDeviceCode,
    MayRelink,
    SomeKernelsFit,
    RivalRuns,
    RuntimeMinorUnknown,
    RuntimeGuessed,

    // The driver or the container runtime may decide otherwise.
    JitVariablesMayChange,
    MayBeBareCubin,
    MayBeCached,
    RequirementMayChange,
    SameBranch,
    HostDriverMaySuffice,
    DriverWasMeasured,

    // Another case may be the real one.
    OtherRoot(Arc<str>),
    OtherBuild,
    OtherLibcuda,
    OtherRuntimeMode,
    OtherGpu,
}

impl Doubt {
    /// The most that a failure can be, with this doubt. It stays likely if the doubt rests on nothing that
    /// speaks against the failure itself.
    pub(crate) fn leaves(&self) -> Certainty {
        match self {
            Self::CommandTooLong
            | Self::ProgramOnVolume(_)
            | Self::InstallsSoftware
            | Self::SearchPathOnVolume { .. }
            | Self::HiddenVariable(_) => Certainty::Likely,
            _ => Certainty::Possible,
        }
    }
}
