//! How a container starts: the image's settings with the container's laid over them.

use super::{
    command::Command,
    doubts::StartDoubts,
    env::{self, Env},
};
use crate::{Container, doubt::Doubt, index::Files};
use cudafit_facts::{Config, path};

/// In most images the first is a link to the second.
const TOKEN_DIRS: [&str; 2] = ["/var/run/secrets", "/run/secrets"];

pub(crate) struct Start<'a> {
    pub(crate) env: Env<'a>,
    pub(crate) working_dir: &'a str,
    pub(super) mounts: Vec<String>,
    pub(crate) command: Command,
    /// Whether the container has a command of its own, or the image a `CMD`.
    pub(super) has_command: bool,
    pub(crate) doubts: StartDoubts,
}

impl<'a> Start<'a> {
    pub(crate) fn new(files: &Files<'a>, container: &'a Container) -> Self {
        let config = &files.report.config;
        let mounts = container.mounts.iter();
        let mut start = Self {
            env: Env::new(config, container),
            working_dir: working_dir(config, container),
            mounts: mounts.filter_map(|mount| files.resolve(mount)).collect(),
            command: Command::default(),
            has_command: !container.command.is_empty() || !config.cmd.is_empty(),
            doubts: StartDoubts::default(),
        };
        start.command = Command::read(&command_line(config, container), files, &start);
        start.doubts = StartDoubts::find(files, &start);
        start
    }

    pub(crate) fn is_mounted(&self, path: &str) -> bool {
        self.mounts.iter().any(|mount| path::is_within(path, mount))
    }

    /// Tokens do not count. Kubernetes and its add-ons mount them in pods whose templates name no volume.
    pub(crate) fn has_data_volume(&self) -> bool {
        self.mounts.iter().any(|mount| !is_for_tokens(mount))
    }

    /// Why the workload may not use the image's file at this path.
    pub(crate) fn doubts_about_file(&self, path: &str) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if self.is_mounted(path) {
            doubts.push(Doubt::FileOnVolume);
        }
        doubts.extend(self.doubts_about_contents());
        doubts
    }

    /// Why the image's contents may not show what the workload does with its GPU.
    pub(crate) fn doubts_about_contents(&self) -> Vec<Doubt> {
        [&self.doubts.software[..], &self.doubts.cuda_unused[..]].concat()
    }
}

fn is_for_tokens(mount: &str) -> bool {
    TOKEN_DIRS.iter().any(|dir| path::is_within(mount, dir))
}

fn working_dir<'a>(config: &'a Config, container: &'a Container) -> &'a str {
    let dir = container
        .working_dir
        .as_ref()
        .unwrap_or(&config.working_dir);
    if env::is_oversized(dir) { "" } else { dir }
}

/// As in Kubernetes, a container's command replaces both the entry point and the image's arguments.
fn command_line(config: &Config, container: &Container) -> String {
    let parts: [&[String]; 2] = if !container.command.is_empty() {
        [&container.command, &container.args]
    } else if !container.args.is_empty() {
        [&config.entrypoint, &container.args]
    } else {
        [&config.entrypoint, &config.cmd]
    };
    parts.concat().join(" ")
}
