//! A machine with the stand-in driver, on which `gpu-check` runs.

use cudafit_tests::{
    binary,
    driver::Driver,
    fixture,
    process::{Output, run},
    rootfs::Rootfs,
};
use serde_json::Value;
use std::{fs, path::Path, process::Command};

// The stand-in's words for a driver.
pub(crate) const R470: &str = "driver=470.256.02 cuda=11040 ptx=74";
pub(crate) const R535: &str = "driver=535.104.05 cuda=12020 ptx=82";
pub(crate) const R550: &str = "driver=550.54.15 cuda=12040 ptx=84";
pub(crate) const R580: &str = "driver=580.178.04 cuda=13000 ptx=90";
pub(crate) const R595: &str = "driver=595.45.04 cuda=13020 ptx=92";

const FAULTS: [&str; 4] = ["FALSE ALARM", "MISSED FAILURE", "WRONG ERROR", "NOT RUN"];

pub(crate) struct Machine {
    pub(crate) driver: Driver,
    /// The working directory. Its `bin` is all of the `PATH`.
    pub(crate) home: Rootfs,
}

impl Machine {
    /// Its nvidia-smi knows of one GPU, and withholds all else.
    pub(crate) fn new(state: &str) -> Self {
        let machine = Self {
            driver: Driver::build(state),
            home: Rootfs::default(),
        };
        machine.set_nvidia_smi("GPU-0, [N/A], [N/A], [N/A]", "[N/A]");
        machine
    }

    pub(crate) fn set_nvidia_smi(&self, listing: &str, capabilities: &str) {
        let script =
            format!("case $1 in *compute_cap) echo '{capabilities}';; *) echo '{listing}';; esac");
        self.home.script("bin/nvidia-smi", &script);
    }

    /// Copies fixtures into `kernels`, for a check that needs only some.
    pub(crate) fn with_fixtures(self, names: &[&str]) -> Self {
        for name in names {
            self.home.copy(&fixture(name), &format!("kernels/{name}"));
        }
        self
    }

    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("LD_LIBRARY_PATH", self.driver.dir())
            .env("STAND_IN", self.driver.dir())
            .env("PATH", self.home.path("bin"))
            .current_dir(self.home.root());
        command
    }

    pub(crate) fn gpu_check(&self, arguments: &str) -> Command {
        let mut command = self.command(&binary("gpu-check"));
        command.args(arguments.split_whitespace());
        command
    }

    /// The arguments are split at spaces.
    pub(crate) fn run(&self, arguments: &str) -> Output {
        run(&mut self.gpu_check(arguments))
    }

    pub(crate) fn check_every_fixture(&self) -> Output {
        run(self.gpu_check("").arg(fixture("")))
    }

    pub(crate) fn result_text(&self) -> String {
        fs::read_to_string(self.home.path("gpu-check.json")).unwrap()
    }

    pub(crate) fn result(&self) -> Value {
        serde_json::from_str(&self.result_text()).unwrap()
    }
}

/// A row of the table, with its cells joined by bars.
#[track_caller]
pub(crate) fn row(output: &Output, name: &str) -> String {
    let mut rows = output.stdout.lines().map(cells);
    let found = rows.find(|cells| cells.first() == Some(&name));
    let found = found.unwrap_or_else(|| panic!("no {name} in:\n{}", output.stdout));
    found[1..].join(" | ")
}

/// The name and the fault of each row that has one.
pub(crate) fn faults(output: &Output) -> Vec<String> {
    let mut faults = Vec::new();
    for cells in output.stdout.lines().map(cells) {
        if let [name, .., fault] = cells[..]
            && FAULTS.contains(&fault)
        {
            faults.push(format!("{name}: {fault}"));
        }
    }
    faults
}

fn cells(line: &str) -> Vec<&str> {
    let cells = line.split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).collect()
}
