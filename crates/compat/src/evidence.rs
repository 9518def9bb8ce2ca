//! Why a root counts, and what each file is to its root.
//!
//! A root is a package or program that the workload may be there to run.

/// Why something was taken for a root, or set aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The container's `uses` names it.
    Declared,
    /// The command names one of its modules or programs.
    Named,
    /// A program that the command starts links it.
    Linked,
    /// It has kernels, and nothing says that something else is meant.
    Installed,
    /// It only calls CUDA libraries, or is a bare kernel file, but the image has nothing better.
    LastResort,
    /// The image has no root, so its support libraries stand in for one.
    SupportOnly,
    /// It is in another Python environment, to which the command may yet switch.
    OtherEnvironment,
    /// It is in another environment than that of the Python which the command starts.
    UnreachableEnvironment,
    /// The command or `uses` names something else.
    NotNamed,
    /// The programs link this framework without its CUDA back end.
    BackEndNotLinked,
}

/// How far a root bears on the verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Deciding,
    /// Probably not meant. Its findings are notes, but if it runs then nothing is proven.
    Possible,
    /// Not meant. Its findings are notes.
    Bystander,
}

impl Evidence {
    pub(crate) fn standing(self) -> Standing {
        match self {
            Self::Declared
            | Self::Named
            | Self::Linked
            | Self::Installed
            | Self::LastResort
            | Self::SupportOnly => Standing::Deciding,
            Self::OtherEnvironment => Standing::Possible,
            Self::UnreachableEnvironment | Self::NotNamed | Self::BackEndNotLinked => {
                Standing::Bystander
            }
        }
    }

    pub(crate) fn decides(self) -> bool {
        self.standing() == Standing::Deciding
    }

    pub(crate) fn may_be_meant(self) -> bool {
        self.standing() != Standing::Bystander
    }
}

/// What a file is to its root.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It bears on every root, as the driver does.
    WholeImage,
    /// The root's main library, or the program itself.
    Main,
    /// The main library of a framework that the root builds on, and cannot run without.
    Framework,
    /// A compiler that the root calls as it runs.
    Compiler,
    /// The main library of any other dependency, which may be linked and never used.
    Dependency,
    /// The main library of a package that builds on the root.
    Extension,
    /// Another library of a package, which is opened on demand if at all.
    Side,
    /// One of NVIDIA's libraries or their like. Linked does not mean used.
    Support,
    /// Its users call it only on the GPUs that it supports, or only on request.
    Optional,
    /// It is built for single architectures, so its users must already choose by GPU.
    Specialised,
}

/// How much a root needs a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reliance {
    Always,
    Sometimes,
    WhereItWorks,
}

impl Role {
    pub(crate) fn reliance(self) -> Reliance {
        match self {
            Self::WholeImage | Self::Main | Self::Framework | Self::Compiler => Reliance::Always,
            Self::Dependency | Self::Extension | Self::Side | Self::Support => Reliance::Sometimes,
            Self::Optional | Self::Specialised => Reliance::WhereItWorks,
        }
    }

    pub(crate) fn is_essential(self) -> bool {
        self.reliance() == Reliance::Always
    }
}
