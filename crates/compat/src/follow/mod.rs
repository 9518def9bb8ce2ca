//! Follows a container's start through its wrappers, scripts and Python modules, and runs nothing.
//!
//! A script is followed in all the states that it can be in at once. Text that is known only at run time holds
//! [`UNKNOWN`](cudafit_facts::software::UNKNOWN), and a test that depends on it goes both ways.

mod changes;
mod disk;
mod environments;
mod follower;
mod launch;
mod lookup;
mod pattern;
mod prefixes;
mod programs;
mod python;
mod shell;
mod state;
mod variables;
mod wrappers;

pub(crate) use changes::Changes;
pub(crate) use disk::Disk;
pub(crate) use launch::{Launch, LaunchSet, Opacity, Setting, Target};
pub(crate) use prefixes::Prefixes;
pub(crate) use python::{Import, PythonRun, Reach, SysPath, may_bring_libraries};

use crate::{Container, index::Files};
use cudafit_facts::BinaryKind;
use follower::Follower;
use typed_arena::Arena;
use variables::{Inherited, Unset};

/// What a start comes to.
#[derive(Debug)]
pub(crate) struct Course {
    /// The programs that it may start, other than shells, wrappers and chores.
    pub(crate) launches: Vec<Launch>,
    /// For each way in which it can go well, the launches that must succeed.
    ways: Vec<LaunchSet>,
    /// Whether it was too long to follow to its end.
    pub(crate) is_cut_short: bool,
}

impl Course {
    pub(crate) fn follow(files: &Files, disk: &Disk, container: &Container) -> Self {
        let course = Self::supposing(Unset::Unset, files, disk, container);
        if !course.ways.is_empty() && !course.launches.is_empty() {
            return course;
        }
        // It stops, or starts nothing, for want of a variable, which whoever asks has most likely left out.
        Self::supposing(Unset::Unknown, files, disk, container)
    }

    /// Whether the start cannot go well unless this launch does.
    pub(crate) fn always_needs(&self, launch: usize) -> bool {
        self.needs_one_of(LaunchSet::default().with(launch))
    }

    /// Whether it cannot go well if all of these fail.
    pub(crate) fn needs_one_of(&self, launches: LaunchSet) -> bool {
        let mut ways = self.ways.iter();
        !self.ways.is_empty() && ways.all(|way| !way.shared_with(launches).is_empty())
    }

    /// Whether it ends by waiting for people. What it ran before may have been only a check.
    pub(crate) fn ends_idle(&self) -> bool {
        let last = self.launches.last().map(|it| &it.target);
        matches!(
            last,
            Some(Target::Opaque {
                opacity: Opacity::Idle,
                ..
            })
        )
    }

    fn supposing(unset: Unset, files: &Files, disk: &Disk, container: &Container) -> Self {
        let inherited = Inherited::new(files.report, container, unset);
        let parsed = Arena::new();
        let follower = Follower::new(files, disk, &inherited, &parsed);
        let dir = container.working_dir.as_ref();
        let dir = dir.unwrap_or(&files.report.config.working_dir);
        follower.follow(&argv(files, container), dir)
    }
}

/// As in Kubernetes, a container's command replaces both the entry point and the image's arguments.
fn argv(files: &Files, container: &Container) -> Vec<String> {
    let config = &files.report.config;
    // A file that is scanned by itself is its report's entry point, even if it is a wheel or a library.
    let mut programs = files.all().filter(|(_, it)| it.kind == BinaryKind::Program);
    let is_no_program =
        files.report.partial && !programs.any(|(_, it)| config.entrypoint.contains(&it.path));
    let parts: [&[String]; 2] = if !container.command.is_empty() {
        [&container.command, &container.args]
    } else if is_no_program {
        [&[], &container.args]
    } else if !container.args.is_empty() {
        [&config.entrypoint, &container.args]
    } else {
        [&config.entrypoint, &config.cmd]
    };
    parts.concat()
}
