//! Why a root counts, and what each file is to its root.
//!
//! A root is a package or program that the workload may be there to run.

use crate::{doubt::Doubt, trail::Trail};

/// All that says why something is a root.
#[derive(Debug, Clone)]
pub(crate) struct Basis {
    pub(crate) evidence: Evidence,
    /// The way from the command to it.
    pub(crate) trail: Trail,
    /// Why the start may not need it.
    pub(crate) doubt: Option<Doubt>,
    /// Whether every start that goes well loads its main library, so that an error in loading is never caught.
    pub(crate) surely_loads: bool,
    /// The same for its Python, and so for the files that come with every import of that.
    pub(crate) is_surely_imported: bool,
}

impl Basis {
    pub(crate) fn new(evidence: Evidence, trail: &Trail) -> Self {
        Self {
            evidence,
            trail: trail.clone(),
            doubt: None,
            surely_loads: false,
            is_surely_imported: false,
        }
    }

    /// Whether a file of this role is loaded before anything could choose another engine.
    pub(crate) fn always_loads(&self, role: Role) -> bool {
        match role {
            Role::Main => self.surely_loads,
            Role::Imported => self.is_surely_imported,
            _ => false,
        }
    }
}

/// Why something was taken for a root, or set aside. The strongest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// The container's `uses` names it.
    Declared,
    /// The image's label does.
    Labelled,
    /// The start runs it.
    Started,
    /// A program that the start runs links it.
    Linked,
    /// The application surely imports it, or a library that builds on it.
    Imported,
    /// It lies where a program that the start runs keeps its plug-ins.
    PlugIn,
    /// The application imports it in a branch, a `try` block or a function.
    ImportedSometimes,
    /// The image's Python runs code that cannot be read, and can import it.
    OnSysPath,
    /// The start names nothing, so the image's contents decide.
    Installed,
    /// What the start goes on to run cannot be seen, and may use it.
    WithinReach,
    /// A library may import it, and the start reaches no other engine.
    OnlyOptional,
    /// It is a Python package, and the start runs a program that is no Python.
    OutOfTheWay,
    /// It only calls CUDA libraries, or is a bare kernel file, but the image has nothing better.
    LastResort,
    /// The image has no root, so its support libraries stand in for one.
    SupportOnly,
    /// A library may import it, and the start reaches another engine more surely.
    Optional,
    /// It is in another Python environment, to which the start may yet switch.
    OtherEnvironment,
    /// The Python that the start runs cannot import it.
    UnreachableEnvironment,
    /// The programs link this framework without its CUDA back end.
    BackEndNotLinked,
    /// A build without CUDA was installed over it.
    Overwritten,
    /// It is an application that builds on a root, and is judged as a part of that.
    BuildsOnRoot,
    /// `uses` names something else.
    NotDeclared,
    /// The start was followed to its end, and never comes to it.
    NotReached,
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
            | Self::Labelled
            | Self::Started
            | Self::Linked
            | Self::Imported
            | Self::PlugIn
            | Self::ImportedSometimes
            | Self::OnSysPath
            | Self::Installed
            | Self::WithinReach
            | Self::OnlyOptional
            | Self::OutOfTheWay
            | Self::LastResort
            | Self::SupportOnly => Standing::Deciding,
            Self::Optional | Self::OtherEnvironment => Standing::Possible,
            Self::UnreachableEnvironment
            | Self::BackEndNotLinked
            | Self::Overwritten
            | Self::BuildsOnRoot
            | Self::NotDeclared
            | Self::NotReached => Standing::Bystander,
        }
    }

    /// Whether something points at this very root, and it is not merely one of several that might be meant.
    pub(crate) fn is_pointed_at(self) -> bool {
        self <= Self::ImportedSometimes
    }

    pub(crate) fn is_from_import(self) -> bool {
        matches!(
            self,
            Self::Imported | Self::ImportedSometimes | Self::OnlyOptional | Self::Optional
        )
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
    /// Another library of the root, where it cannot load and every import of the root loads it.
    Imported,
    /// The main library of a framework that the root builds on, and cannot run without.
    Framework,
    /// A compiler that the root calls as it runs.
    Compiler,
    /// The main library of any other dependency, which may be linked and never used.
    Dependency,
    /// The main library of a package that builds on the root.
    Extension,
    /// The same, where it cannot load and another installed library imports it.
    NeededExtension,
    /// Another library of a package, which is opened on demand if at all.
    Side,
    /// One of NVIDIA's libraries or their like. Linked does not mean used.
    Support,
    /// Its users call it only on the GPUs that it supports, or only on request.
    Optional,
    /// A side library for newer GPUs than its package's oldest, or for others than a sibling's.
    FastPath,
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
            Self::WholeImage
            | Self::Main
            | Self::Imported
            | Self::Framework
            | Self::Compiler
            | Self::NeededExtension => Reliance::Always,
            Self::Dependency | Self::Extension | Self::Side | Self::Support => Reliance::Sometimes,
            Self::Optional | Self::FastPath | Self::Specialised => Reliance::WhereItWorks,
        }
    }

    pub(crate) fn is_essential(self) -> bool {
        self.reliance() == Reliance::Always
    }
}
