//! What can be wrong, as values. How much it matters and how it is said are decided elsewhere.

use crate::{
    Capability, Code, CudaVersion, DriverVersion, Gpu, PtxVersion,
    cuda::{Chooser, Driver, Kernels, Requirement},
    load::Via,
    tables::{
        compilers::Compiler,
        frameworks::{BackEnd, Framework},
    },
};
use cudafit_facts::Runtime;
use std::{ops::RangeInclusive, sync::Arc};

#[derive(Debug, Clone)]
pub(crate) enum Problem {
    Link(Arc<LinkProblem>),
    Libcuda(Chooser, LibcudaProblem),
    Kernels {
        gpu: Capability,
        driver: Driver,
        problem: KernelProblem,
    },
    RuntimeTooNew {
        runtime: Runtime,
        /// The version that was judged, where the file gives only a lower bound.
        assumed: CudaVersion,
        driver: Driver,
    },
    CompilerTooNew {
        compiler: Compiler,
        version: CudaVersion,
        driver: Driver,
    },
    GpuUnknownToCompiler {
        compiler: Compiler,
        version: CudaVersion,
        gpu: Capability,
    },
    GpuUnknownToXla {
        newest: Capability,
        gpu: Capability,
    },
    RequirementUnmet {
        requirement: Arc<Requirement>,
        gpu: Gpu,
        driver: DriverVersion,
    },
    CpuOnlyFramework(&'static Framework),
    BackEndNotLinked(&'static BackEnd),
    NoCudaCode,
    /// The image has some, and the start does not come to it.
    NoCudaCodeReached,
    /// Judging it would take more than the budget allows.
    TooIntricate,
    DamagedFile {
        damage: Arc<str>,
    },
    UnmatchedUses {
        name: Arc<str>,
        cause: UnmatchedCause,
        /// The names that would match, packages first.
        choices: Arc<[String]>,
    },
    UnsupportedGpu {
        gpu: Gpu,
        driver: DriverVersion,
        /// The branches that do support it.
        branches: RangeInclusive<u16>,
    },
    NodeUnhealthy {
        count: usize,
        example: Arc<str>,
    },
}

/// What goes wrong with one `DT_NEEDED` entry, before any CUDA call is made.
#[derive(Debug)]
pub(crate) enum LinkProblem {
    MissingSymbols {
        needed: String,
        /// The path of the copy that the loader picks, and what leads it there.
        provider: String,
        via: Option<Via>,
        /// Never empty.
        symbols: Vec<String>,
        /// The directory of a copy that has them.
        better_dir: Option<String>,
    },
    Absent {
        needed: String,
    },
    OffSearchPath {
        needed: String,
        dir: String,
    },
}

/// What follows from a `libcuda` of the image being loaded in place of the node's.
#[derive(Debug, Clone)]
pub(crate) enum LibcudaProblem {
    Stub,
    Conflict {
        version: DriverVersion,
        host: DriverVersion,
        cause: ConflictCause,
    },
    /// It works, and the node's own driver would not.
    ForwardCompat {
        version: DriverVersion,
        host: DriverVersion,
    },
    UnknownVersion {
        host: DriverVersion,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum ConflictCause {
    HostIsNewer,
    ConsumerGpu(Gpu),
    /// With the branches that it does work on.
    UnlistedBranch(Vec<u16>),
}

/// Why a name in `uses` picks no root.
#[derive(Debug, Clone, Copy)]
pub(crate) enum UnmatchedCause {
    /// A report keeps only what bears on CUDA, so a pure Python package is absent too.
    Absent,
    Support,
    NoKernels,
}

/// Why a library has no cubin that loads at once.
#[derive(Debug, Clone)]
pub(crate) enum KernelProblem {
    /// With what it has.
    NoneForGpu(Arc<Kernels>),
    CubinsRuledOut,
    PtxRuledOut,
    PtxTooNew {
        version: PtxVersion,
        is_forced: bool,
    },
    PtxJit {
        is_forced: bool,
    },
    Compressed,
    Concatenated,
}

impl LinkProblem {
    /// Roughly its memory.
    pub(crate) fn bytes(&self) -> usize {
        let text = match self {
            Self::MissingSymbols {
                needed,
                provider,
                symbols,
                better_dir,
                ..
            } => {
                let texts = symbols.iter().chain(better_dir).chain([needed, provider]);
                texts.map(|text| size_of::<String>() + text.len()).sum()
            }
            Self::OffSearchPath { needed, dir } => needed.len() + dir.len(),
            Self::Absent { needed } => needed.len(),
        };
        size_of::<Self>() + text
    }
}

impl Problem {
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::Link(problem) => match **problem {
                LinkProblem::MissingSymbols { .. } => Code::UndefinedSymbol,
                LinkProblem::Absent { .. } | LinkProblem::OffSearchPath { .. } => {
                    Code::MissingLibrary
                }
            },
            Self::Libcuda(_, problem) => match problem {
                LibcudaProblem::Stub => Code::StubDriver,
                LibcudaProblem::Conflict { .. } => Code::CompatConflict,
                LibcudaProblem::ForwardCompat { .. } | LibcudaProblem::UnknownVersion { .. } => {
                    Code::ForwardCompat
                }
            },
            Self::Kernels { problem, .. } => match problem {
                KernelProblem::NoneForGpu(_)
                | KernelProblem::CubinsRuledOut
                | KernelProblem::PtxRuledOut => Code::NoKernelImage,
                KernelProblem::PtxTooNew { .. } => Code::PtxTooNew,
                KernelProblem::PtxJit { .. } => Code::PtxJit,
                KernelProblem::Compressed | KernelProblem::Concatenated => Code::DriverTooOld,
            },
            Self::RuntimeTooNew { .. } | Self::CompilerTooNew { .. } => Code::DriverTooOld,
            Self::GpuUnknownToCompiler { .. } | Self::GpuUnknownToXla { .. } => {
                Code::JitUnknownArch
            }
            Self::RequirementUnmet { .. } => Code::RequirementUnmet,
            Self::CpuOnlyFramework(_) | Self::BackEndNotLinked(_) => Code::CpuOnlyBuild,
            Self::NoCudaCode | Self::NoCudaCodeReached | Self::TooIntricate => Code::NoCudaCode,
            Self::DamagedFile { .. } => Code::DamagedFile,
            Self::UnmatchedUses { .. } => Code::UnmatchedUses,
            Self::UnsupportedGpu { .. } => Code::UnsupportedGpu,
            Self::NodeUnhealthy { .. } => Code::NodeUnhealthy,
        }
    }

    /// Whether a problem of this kind can never be proven from an image.
    pub(crate) fn is_only_suspected(&self) -> bool {
        match self {
            // A program may open the library by its path before the loader looks for it.
            Self::Link(problem) => matches!(**problem, LinkProblem::OffSearchPath { .. }),
            // Few drivers have been tried with concatenated groups.
            Self::Kernels { problem, .. } => matches!(problem, KernelProblem::Concatenated),
            // The compiler may never be called.
            Self::CompilerTooNew { .. } => true,
            _ => false,
        }
    }
}
