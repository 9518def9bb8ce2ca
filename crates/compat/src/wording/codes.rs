//! What each code means, whatever the image and the node.

use crate::Code;

impl Code {
    /// One sentence, for a list of rules.
    #[doc(hidden)]
    pub fn meaning(self) -> &'static str {
        match self {
            Self::UndefinedSymbol => "A library needs a symbol that the one it gets does not have",
            Self::MissingLibrary => "A library that is needed cannot be found",
            Self::StubDriver => "A stub is loaded in place of the driver's library",
            Self::CompatConflict => "The image's own libcuda does not work with the node's driver",
            Self::RequirementUnmet => "The node does not meet the image's NVIDIA_REQUIRE variables",
            Self::DriverTooOld => "The node's driver is too old for the image's CUDA",
            Self::NoKernelImage => "The image has no kernels for the GPU",
            Self::PtxTooNew => "The image's PTX is too new for the node's driver",
            Self::PtxJit => "The driver has to compile PTX at each start",
            Self::JitUnknownArch => "A compiler in the image does not know the GPU",
            Self::CpuOnlyBuild => "A framework is built without CUDA",
            Self::ForwardCompat => "The image relies on a forward-compatible libcuda",
            Self::NodeUnhealthy => "CUDA fails its test on some nodes",
            Self::NoCudaCode => "No CUDA code was found",
            Self::DamagedFile => "A file could not be read in full",
            Self::UnmatchedUses => "A name in uses matches nothing in the image",
            Self::UnsupportedGpu => "The node's driver does not support its GPU",
            Self::ObservedCrash => "This image has crashed on such a node",
            Self::AvoidedGpu => "An ImageException keeps the image off this GPU",
            Self::Excepted => "An ImageException changes the verdict",
            Self::DriverUnknown => "The node's driver is not known",
        }
    }
}
