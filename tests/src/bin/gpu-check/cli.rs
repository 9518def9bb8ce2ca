//! The command line.

use crate::{check, kernel, table::say};
use anyhow::Context;
use std::{path::PathBuf, process::ExitCode};

/// Five minutes, less some time to end the last child and write the result file.
const BUDGET_SECONDS: u16 = 290;

/// What the probe allows a device.
const DEADLINE_SECONDS: u16 = 60;

/// Compares the probe with nvidia-smi, and cudafit's verdicts with real launches on this machine's GPUs
#[derive(clap::Parser)]
#[command(name = "gpu-check", version, arg_required_else_help = true)]
#[command(after_help = "Examples:
  gpu-check kernels
  gpu-check kernels --python /opt/venv/bin/python --output l4-550.54.15.json
  gpu-check --load kernels/cuda12-sm80.fatbin

The exit status is 0 if all agrees, 1 if anything disagrees or was not run, and 2 if nothing could be checked.")]
pub(crate) struct Cli {
    /// The directory of the kernel fixtures
    #[arg(required_unless_present = "load")]
    directory: Option<PathBuf>,
    /// Only launch this fatbin or cubin on the first visible GPU, and print the result
    #[arg(long, value_name = "FILE", exclusive = true)]
    load: Option<PathBuf>,
    /// Also judge and launch each known engine of this interpreter. It may be repeated
    #[arg(long = "python", value_name = "PATH")]
    pub(crate) pythons: Vec<PathBuf>,
    /// Leave out this engine, such as one whose installation is broken. It may be repeated
    #[arg(long, value_name = "ENGINE")]
    pub(crate) skip: Vec<String>,
    /// The directory of the engines' launch scripts [default: `engines` beside DIRECTORY]
    #[arg(long, value_name = "DIR")]
    pub(crate) engines: Option<PathBuf>,
    /// Where to write the results
    #[arg(short, long, value_name = "FILE", default_value = "gpu-check.json")]
    pub(crate) output: PathBuf,
    /// The longest that the whole check may take
    #[arg(long, value_name = "SECONDS", default_value_t = BUDGET_SECONDS, value_parser = seconds())]
    pub(crate) budget: u16,
    /// The longest that one launch may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEADLINE_SECONDS, value_parser = seconds())]
    pub(crate) deadline: u16,
}

fn seconds() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..)
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(file) = &self.load {
            say(kernel::launch(file)?);
            return Ok(ExitCode::SUCCESS);
        }
        let directory = self.directory.as_ref().context("give a directory")?;
        check::run(directory, &self)
    }
}
