//! Follows a Python from its arguments through the application's own modules, to the libraries that they import.

mod editables;
mod invocation;
mod launchers;
mod modules;
mod path_edits;
mod sys_path;
mod through_libraries;
mod walk;

pub(crate) use path_edits::may_bring_libraries;
pub(crate) use sys_path::SysPath;
pub(super) use walk::EntryPoint;

use crate::{index::FileId, trail::Trail};
use cudafit_facts::software::python::When;

/// How surely something is loaded. The weakest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// An installed library imports it in some place, and does not require it.
    Optional,
    /// The application imports it in a branch, a `try` block or a function that may not be called.
    Conditional,
    /// An installed library builds on it.
    Usual,
    Sure,
}

impl Reach {
    fn of(when: When, is_main: bool) -> Option<Self> {
        match when {
            When::Always => Some(Self::Sure),
            When::AsMain => is_main.then_some(Self::Sure),
            When::Sometimes => Some(Self::Conditional),
        }
    }
}

/// What one Python process loads.
#[derive(Debug, Default)]
pub(crate) struct PythonRun {
    pub(crate) sys_path: SysPath,
    pub(crate) imports: Vec<Import>,
    /// The report's files that the application loads itself.
    pub(crate) natives: Vec<(FileId, Reach, Trail)>,
    /// The way to code that it surely runs, and that cannot be read.
    pub(crate) unread: Option<Trail>,
    /// The way to a module that may load code which cannot be told.
    pub(crate) dynamic: Option<Trail>,
    /// Whether the application opens the driver itself.
    pub(crate) uses_driver: bool,
}

/// Each is worked out once, so two are the same only if they are one.
impl PartialEq for PythonRun {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// An installed library that the application imports.
#[derive(Debug)]
pub(crate) struct Import {
    /// A dotted name.
    pub(crate) name: String,
    pub(crate) reach: Reach,
    /// Whether the library is the program: `-m` names it, or one of its commands is started.
    pub(crate) is_entry: bool,
    /// It ends with the importer.
    pub(crate) trail: Trail,
}
