//! Builds the stand-in for NVML and libcuda in `tests/fixtures/driver`, and sets what it pretends.

use crate::{binary, checkout, host::Host, process::run};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub struct Driver {
    dir: TempDir,
    /// Where its probe runs.
    pub host: Host,
}

impl Driver {
    /// See [`Driver::set`].
    pub fn build(state: &str) -> Self {
        let driver = Self {
            dir: tempfile::tempdir().unwrap(),
            host: Host::default(),
        };
        driver.compile("nvml.c", "libnvidia-ml.so.1", &[]);
        driver.compile("cuda.c", "libcuda.so.1", &[]);
        driver.set(state);
        driver
    }

    fn compile(&self, source: &str, library: &str, more: &[PathBuf]) {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"])
            .arg(self.dir().join(library));
        run(cc
            .arg(checkout("tests/fixtures/driver").join(source))
            .args(more))
        .success();
    }

    /// Gives its libcuda every function that a real one exports. Those that it had not are never called.
    pub fn export_as(&self, real: &Path) {
        let mut nm = Command::new("nm");
        let names = run(nm
            .args(["--dynamic", "--defined-only", "--just-symbols"])
            .arg(real))
        .success();
        let functions = names
            .lines()
            .map(|name| format!("__attribute__((weak)) void {name}(void) {{}}\n"));
        let source = self.dir().join("exports.c");
        fs::write(&source, String::from_iter(functions)).unwrap();
        self.compile("cuda.c", "libcuda.so.1", &[source]);
    }

    /// A library to preload, which refuses the device files as a device cgroup does.
    pub fn device_cgroup(&self) -> PathBuf {
        self.compile("cgroup.c", "cgroup.so", &[]);
        self.dir().join("cgroup.so")
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Words of the form `KEY=VALUE`, which `state.h` lists. A running probe sees them in its next round.
    pub fn set(&self, state: &str) {
        fs::write(self.dir().join("next"), state).unwrap();
        fs::rename(self.dir().join("next"), self.dir().join("state")).unwrap();
    }

    /// The words in one of the libraries' logs: `inventories`; `contexts`, `launches` and `tries` of newer PTX, with their
    /// devices; or `compilations` by a real compiler.
    pub fn log(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.dir().join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// The real probe, which finds these libraries as it would the real ones.
    pub fn probe(&self, arguments: &str) -> Command {
        let mut command = self.host.command(&binary("cudafit-node-probe"));
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("LD_LIBRARY_PATH", self.dir())
            .env("STAND_IN", self.dir())
            .args(arguments.split_whitespace());
        command
    }
}
