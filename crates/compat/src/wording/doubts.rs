//! Words for doubts. Each completes "not certain, because".

use super::reasons::named;
use crate::doubt::Doubt;
use std::borrow::Cow;

pub(super) fn reason(doubt: &Doubt) -> Cow<'static, str> {
    match doubt {
        Doubt::NonComputeCommand(name) => {
            format!("the command runs {name}, which needs none of the image's kernels").into()
        }
        Doubt::OnlyChores => "the command computes nothing".into(),
        Doubt::GpusHidden => "CUDA_VISIBLE_DEVICES hides every GPU".into(),
        Doubt::MayHideGpus(module) => format!("{module} may hide every GPU").into(),
        Doubt::NoComputeCapability => "NVIDIA_DRIVER_CAPABILITIES does not ask for compute".into(),

        Doubt::CommandTooLong => "the command is too long to follow".into(),
        Doubt::NothingJudged => "none of its code was judged".into(),
        Doubt::MalformedCommand => "the shell text of the command cannot be read".into(),
        Doubt::Unfollowed(name) => format!("what {} does cannot be seen", named(name)).into(),
        Doubt::MayBeReplaced(file) => format!("the start may write over {file}").into(),
        Doubt::InstallsPackage(name) => format!("the start installs {name} anew").into(),
        Doubt::UnknownEnvironment => {
            "the start picks its programs in a way that cannot be followed".into()
        }
        Doubt::UserSiteOnVolume(dir) => {
            format!("Python looks in {dir} first, which is on a volume").into()
        }
        Doubt::EditsSysPath(file) => format!("{file} edits sys.path").into(),
        Doubt::EditsLibraries(file) => format!("{file} may write over installed libraries").into(),
        Doubt::ProgramOnVolume(word) => {
            format!("the command runs {} from a volume", named(word)).into()
        }
        Doubt::InstallsSoftware => "the start command installs or builds software".into(),
        Doubt::SearchPathOnVolume { variable, dir } => {
            format!("{dir}, on {variable}, is a volume").into()
        }
        Doubt::FileOnVolume => "a volume covers the file".into(),

        Doubt::Opaque(name) => format!("what {} goes on to run cannot be seen", named(name)).into(),
        Doubt::NoPythonStarts(name) => format!("the command runs {name}, and no Python").into(),
        Doubt::ConditionalImport => "the application may do without it".into(),
        Doubt::OptionalImport => "only a library imports it, and not always".into(),
        Doubt::MayGoOnWithout => "the start may go on without it".into(),
        Doubt::InArchive(file) => format!("what is loaded from {file} cannot be seen").into(),
        Doubt::NeededOnlyBy(top) => {
            format!("the workload may not use the part of {top} that imports it").into()
        }

        Doubt::MayPreload(module) => {
            format!("{module} may first open a copy of the library that fits").into()
        }
        Doubt::EditsLibraryPath => "the start command edits the library path".into(),
        Doubt::HiddenVariable(name) => {
            format!("{name} cannot be followed; it may come from a Secret or ConfigMap").into()
        }
        Doubt::VolumeCovers(place) => format!("a volume covers {place}").into(),
        Doubt::CacheMayBeRebuilt => {
            "it depends on whether the container runtime rebuilds /etc/ld.so.cache".into()
        }
        Doubt::UntriedEntryPoints => "too many programs may load it to follow them all".into(),
        Doubt::LoadCutShort => "the image has too many libraries to follow them all".into(),
        Doubt::BoundLazily => "a function is looked up only when it is first called".into(),
        Doubt::MayOpenByPath => "a package may open it by a path that cannot be seen".into(),
        Doubt::OpenedOnDemand => "it is opened only once it is needed".into(),
        Doubt::OpenedForSomeWork => "only some kinds of work open it".into(),

        Doubt::Unreadable => "part of it could not be read".into(),
        Doubt::UnreadableFile(name) => format!("{name} could not be read").into(),
        Doubt::UnknownDeviceCode => {
            "it also holds a kind of device code that cudafit does not know".into()
        }
        Doubt::MayRelink => "the driver may link it anew from its relocatable PTX".into(),
        Doubt::SomeKernelsFit => "some of its kernels are built for this GPU".into(),
        Doubt::SomeKernelsCompile => "a smaller part of its kernels has PTX that does load".into(),
        Doubt::MayNotLoadText => "what it does with that PTX cannot be seen".into(),
        Doubt::HasFatbinsToo => "its other kernels may be all that the workload runs".into(),
        Doubt::MayNotLoadFile => "which kernel files are loaded cannot be seen".into(),
        Doubt::CompilesAsItRuns => "the kernels are compiled only as it runs".into(),
        Doubt::CompilesForSomeWork => "only a part of the package compiles kernels".into(),
        Doubt::MayAssembleItself => "it may make cubins with the image's nvJitLink".into(),
        Doubt::RivalRuns => "a larger part of the package does run".into(),
        Doubt::RuntimeMinorUnknown => "the runtime's minor version is not known".into(),
        Doubt::RuntimeGuessed => "only its compiler's version is known".into(),

        Doubt::JitVariablesMayChange => "the CUDA variables may change at start".into(),
        Doubt::MayBeBareCubin => "the variable does not apply to a cubin outside a fatbin".into(),
        Doubt::MayBeCached => "a volume may hold what the driver has compiled before".into(),
        Doubt::RequirementMayChange => "the variable may come from a Secret or ConfigMap".into(),
        Doubt::SameBranch => "both are of one branch".into(),
        Doubt::FloorMayNotBeChecked => {
            "the driver is of the right branch, and the runtime may ask for no more".into()
        }
        Doubt::HostDriverMaySuffice => "the node's own driver may be enough".into(),
        Doubt::DriverWasMeasured => {
            "the node reports this driver beside this GPU, so cudafit's table may be wrong".into()
        }
        Doubt::DormantDriver(file) => {
            format!("start-up code may switch to the image's own {file}").into()
        }
        Doubt::DriverMayBeSupplied(dir) => {
            format!("{} may bring a forward-compatibility driver", named(dir)).into()
        }
        Doubt::DependsOnLdconfig => {
            "it depends on which copy ldconfig links when the container starts".into()
        }

        Doubt::OtherEngine(name) => format!("the GPU may be for {name}, which it loads too").into(),
        Doubt::HookMayBeOff => {
            "the node's container runtime may leave the image's libcuda alone".into()
        }
        Doubt::OtherRoot(name) => format!("the workload may use only {name}").into(),
        Doubt::OtherBuild => "another build of the library may be the one that is loaded".into(),
        Doubt::OtherLibcuda => "it depends on which libcuda is loaded".into(),
        Doubt::OtherContainerToolkit => {
            "it depends on the version of the node's container toolkit".into()
        }
        Doubt::OtherRuntimeMode => "it depends on the mode of the node's container runtime".into(),
        Doubt::OtherGpu => "the node has other GPUs too".into(),
    }
}
