//! A program that a start comes to, with the setting in which it runs.

use super::{Changes, PythonRun, SysPath};
use crate::{
    index::{FileId, Files},
    trail::Trail,
};
use std::{collections::BTreeMap, rc::Rc};

#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) target: Target,
    pub(crate) setting: Setting,
    /// What may have been done to the image's software by then.
    pub(crate) changes: Changes,
    pub(crate) trail: Trail,
}

impl Launch {
    /// The name of its program, if that is known to be no Python and to be no engine by its kind.
    pub(crate) fn program_without_python<'a>(&'a self, files: &Files<'a>) -> Option<&'a str> {
        match &self.target {
            Target::Program(id) => Some(&files.get(*id).path),
            Target::Plain(name)
            | Target::Opaque {
                name,
                opacity: Opacity::Foreign,
                ..
            } => Some(name),
            _ => None,
        }
    }

    /// Whether it could load CUDA code, so that its setting and the changes before it count.
    pub(crate) fn may_load_cuda(&self) -> bool {
        match &self.target {
            Target::Python(run) => {
                let is_open_ended = run.unread.is_some() || run.dynamic.is_some();
                is_open_ended || !run.imports.is_empty() || !run.natives.is_empty()
            }
            Target::Opaque { opacity, .. } => *opacity != Opacity::Idle,
            Target::Plain(_) => false,
            Target::Program(_) | Target::OtherEngine(_) | Target::Contents { .. } => true,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    /// A program of the report.
    Program(FileId),
    /// The path of a program that holds no CUDA code and links none.
    Plain(String),
    /// The name of a program that uses the GPU with none of the image's kernels.
    OtherEngine(String),
    Python(Rc<PythonRun>),
    /// What it goes on to run cannot be seen. The path is that of the Python which it would find.
    Opaque {
        name: String,
        opacity: Opacity,
        sys_path: SysPath,
    },
    /// Nothing in particular, so the question is about the image itself.
    Contents {
        sys_path: SysPath,
        /// Whether nothing could pick another Python.
        is_settled: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opacity {
    /// It waits for people or for other programs, as `sleep` and a notebook server do.
    Idle,
    /// It is the runtime of another language.
    Foreign,
    /// It is not in the image, or was not read.
    Unseen,
    OnVolume,
}

/// What a process starts with, as far as it bears on loading.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Setting {
    pub(crate) working_dir: String,
    /// Those of [`Self::VARIABLES`] that the start has changed. `None` is one that it has unset.
    pub(crate) changed: BTreeMap<&'static str, Option<String>>,
}

impl Setting {
    pub(crate) const VARIABLES: &[&str] = &[
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "LD_BIND_NOW",
        "CUDA_VISIBLE_DEVICES",
        "CUDA_FORCE_PTX_JIT",
        "CUDA_FORCE_JIT",
        "CUDA_DISABLE_PTX_JIT",
        "CUDA_DISABLE_JIT",
        "CUPY_COMPILE_WITH_PTX",
    ];
}

/// Some of a course's launches, by their places in its list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaunchSet(u64);

impl LaunchSet {
    /// A start with more launches is cut short.
    pub(super) const CAPACITY: usize = u64::BITS as usize;

    pub(crate) fn with(self, launch: usize) -> Self {
        Self(self.0 | 1 << launch)
    }

    pub(crate) fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }
}
