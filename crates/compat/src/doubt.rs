//! The reasons why a problem that was found may not be met when the pod runs.

use crate::Certainty;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Doubt {
    // The GPU may not be wanted for the image's CUDA code.
    NonComputeCommand(Arc<str>),
    OnlyChores,
    GpusHidden,
    MayHideGpus(Arc<str>),
    NoComputeCapability,

    // The software that runs may not be the image's.
    CommandTooLong,
    NothingJudged,
    MalformedCommand,
    ProgramOnVolume(Arc<str>),
    Unfollowed(Arc<str>),
    MayBeReplaced(Arc<str>),
    InstallsSoftware,
    InstallsPackage(Arc<str>),
    UnknownEnvironment,
    UserSiteOnVolume(Arc<str>),
    EditsSysPath(Arc<str>),
    EditsLibraries(Arc<str>),
    SearchPathOnVolume {
        variable: &'static str,
        dir: Arc<str>,
    },
    FileOnVolume,

    // The start may not need this root.
    Opaque(Arc<str>),
    NoPythonStarts(Arc<str>),
    ConditionalImport,
    OptionalImport,
    MayGoOnWithout,
    InArchive(Arc<str>),
    /// Only this library is known to import it.
    NeededOnlyBy(Arc<str>),

    // The loader may find other libraries.
    EditsLibraryPath,
    MayPreload(Arc<str>),
    HiddenVariable(&'static str),
    VolumeCovers(Arc<str>),
    CacheMayBeRebuilt,
    UntriedEntryPoints,
    LoadCutShort,
    BoundLazily,
    MayOpenByPath,
    OpenedOnDemand,
    OpenedForSomeWork,

    // The file does not show everything.
    Unreadable,
    UnreadableFile(Arc<str>),
    UnknownDeviceCode,
    MayRelink,
    SomeKernelsFit,
    SomeKernelsCompile,
    MayNotLoadText,
    HasFatbinsToo,
    MayNotLoadFile,
    CompilesAsItRuns,
    CompilesForSomeWork,
    MayAssembleItself,
    RivalRuns,
    RuntimeMinorUnknown,
    RuntimeGuessed,

    // The driver or the container runtime may decide otherwise.
    JitVariablesMayChange,
    MayBeBareCubin,
    MayBeCached,
    RequirementMayChange,
    SameBranch,
    FloorMayNotBeChecked,
    HostDriverMaySuffice,
    DriverWasMeasured,
    DormantDriver(Arc<str>),
    DriverMayBeSupplied(Arc<str>),
    DependsOnLdconfig,

    // Another case may be the real one.
    OtherRoot(Arc<str>),
    /// The start reaches this root, and another as well.
    OtherEngine(Arc<str>),
    OtherBuild,
    OtherLibcuda,
    OtherContainerToolkit,
    OtherRuntimeMode,
    HookMayBeOff,
    OtherGpu,
}

impl Doubt {
    /// The most that a failure can be, with this doubt. It stays likely if the doubt rests on nothing that
    /// speaks against the failure itself.
    pub(crate) fn leaves(&self) -> Certainty {
        match self {
            Self::MayHideGpus(_)
            | Self::CommandTooLong
            | Self::MalformedCommand
            | Self::ProgramOnVolume(_)
            | Self::Unfollowed(_)
            | Self::MayBeReplaced(_)
            | Self::InstallsSoftware
            | Self::UnknownEnvironment
            | Self::UserSiteOnVolume(_)
            | Self::EditsSysPath(_)
            | Self::EditsLibraries(_)
            | Self::MayPreload(_)
            | Self::Opaque(_)
            | Self::ConditionalImport
            | Self::OptionalImport
            | Self::MayGoOnWithout
            | Self::InArchive(_)
            | Self::NeededOnlyBy(_)
            | Self::MayOpenByPath
            | Self::OpenedOnDemand
            | Self::SomeKernelsCompile
            | Self::MayNotLoadText
            | Self::MayNotLoadFile
            | Self::CompilesAsItRuns
            | Self::DormantDriver(_)
            | Self::DriverMayBeSupplied(_)
            | Self::DependsOnLdconfig
            | Self::OtherEngine(_)
            | Self::HookMayBeOff
            | Self::SearchPathOnVolume { .. }
            | Self::HiddenVariable(_) => Certainty::Likely,
            _ => Certainty::Possible,
        }
    }
}
