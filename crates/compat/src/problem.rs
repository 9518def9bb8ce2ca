//! What can be wrong, as values. How much it matters and how it is said are decided elsewhere.

use crate::{
    Capability, Code, CudaVersion, DriverVersion, Gpu, PtxVersion,
    cuda::{Chooser, Driver, Kernels, Requirement},
    load::Via,
    tables::{
        compilers::Compiler,
        driver_functions::FunctionSet,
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
    DriverLacksFunctions {
        /// Never empty.
        functions: FunctionSet,
        driver: Driver,
    },
    /// It is asked only for PTX.
    CompilerPtxTooNew {
        compiler: Compiler,
        version: CudaVersion,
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
        /// The root has no kernels to fall back on, and the compiler no target whose cubins would do.
        is_fatal: bool,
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
    CpuOnlyFramework {
        framework: &'static Framework,
        overwrite: Option<Overwrite>,
        /// Nothing else that the start reaches uses the GPU.
        is_alone: bool,
    },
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

/// What goes wrong with one library that a file links, or opens by name.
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
        overwrite: Option<Overwrite>,
    },
    Absent {
        needed: String,
        /// The major version of CUDA that the file is built for.
        toolkit: Option<u16>,
        context: Option<Context>,
    },
    OffSearchPath {
        needed: String,
        dir: String,
    },
    /// A package beside it has a copy, and nothing that the application imports loads that.
    NotLoadedFirst {
        needed: String,
        dir: String,
    },
}

/// What is built for another CUDA than a file is.
#[derive(Debug)]
pub(crate) enum Context {
    /// The framework that it extends.
    Framework(Arc<str>, CudaVersion),
    /// The image's libraries, with their major version.
    Libraries(u16),
}

/// Two packages that list one file, by their names.
#[derive(Debug, Clone)]
pub(crate) struct Overwrite {
    pub(crate) winner: Arc<str>,
    pub(crate) loser: Arc<str>,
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
    /// The same for PTX that is held as plain text.
    TextTooNew(PtxVersion),
    PtxJit {
        is_forced: bool,
    },
    Compressed,
    Concatenated,
    /// It has one, from a toolkit of this major version.
    CubinTooNew {
        major: u16,
    },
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
            Self::OffSearchPath { needed, dir } | Self::NotLoadedFirst { needed, dir } => {
                needed.len() + dir.len()
            }
            Self::Absent { needed, .. } => needed.len(),
        };
        size_of::<Self>() + text
    }
}

impl Problem {
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::Link(problem) => match **problem {
                LinkProblem::MissingSymbols { .. } => Code::UndefinedSymbol,
                LinkProblem::Absent { .. }
                | LinkProblem::OffSearchPath { .. }
                | LinkProblem::NotLoadedFirst { .. } => Code::MissingLibrary,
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
                KernelProblem::PtxTooNew { .. } | KernelProblem::TextTooNew(_) => Code::PtxTooNew,
                KernelProblem::PtxJit { .. } => Code::PtxJit,
                KernelProblem::Compressed
                | KernelProblem::Concatenated
                | KernelProblem::CubinTooNew { .. } => Code::DriverTooOld,
            },
            Self::RuntimeTooNew { .. }
            | Self::CompilerTooNew { .. }
            | Self::DriverLacksFunctions { .. } => Code::DriverTooOld,
            Self::CompilerPtxTooNew { .. } => Code::PtxTooNew,
            Self::GpuUnknownToCompiler { .. } | Self::GpuUnknownToXla { .. } => {
                Code::JitUnknownArch
            }
            Self::RequirementUnmet { .. } => Code::RequirementUnmet,
            Self::CpuOnlyFramework { .. } | Self::BackEndNotLinked(_) => Code::CpuOnlyBuild,
            Self::NoCudaCode | Self::NoCudaCodeReached | Self::TooIntricate => Code::NoCudaCode,
            Self::DamagedFile { .. } => Code::DamagedFile,
            Self::UnmatchedUses { .. } => Code::UnmatchedUses,
            Self::UnsupportedGpu { .. } => Code::UnsupportedGpu,
            Self::NodeUnhealthy { .. } => Code::NodeUnhealthy,
        }
    }

    pub(crate) fn is_about_a_compiler(&self) -> bool {
        matches!(
            self,
            Self::CompilerTooNew { .. }
                | Self::CompilerPtxTooNew { .. }
                | Self::GpuUnknownToCompiler { .. }
        )
    }

    /// Whether it is likely to end the workload, though its code is only a warning's.
    pub(crate) fn is_likely_failure(&self) -> bool {
        matches!(self, Self::GpuUnknownToCompiler { is_fatal: true, .. })
    }

    /// Whether a problem of this kind can never be proven from an image.
    pub(crate) fn is_only_suspected(&self) -> bool {
        match self {
            // A program may open the library by its path before the loader looks for it.
            Self::Link(problem) => matches!(**problem, LinkProblem::OffSearchPath { .. }),
            // Few drivers have been tried with concatenated groups, and none with a newer toolkit's cubin.
            Self::Kernels { problem, .. } => matches!(
                problem,
                KernelProblem::Concatenated | KernelProblem::CubinTooNew { .. }
            ),
            // The compiler may never be called.
            Self::CompilerTooNew { .. } => true,
            _ => false,
        }
    }
}
