//! The command line.

use crate::{attach, check, inspect};
use clap::{Parser, Subcommand};

pub(crate) const SOURCE_HELP: &str = "An image reference, oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:TAG], \
    dir:ROOT, report:FILE, or the path of a wheel, ELF file or fatbin";

/// Finds out whether the CUDA code in an image runs on a GPU and driver
#[derive(Parser)]
#[command(name = "kubectl-cudafit", bin_name = "kubectl cudafit", version)]
#[command(after_help = "Examples:
  kubectl cudafit inspect vllm/vllm-openai:v0.11.2
  kubectl cudafit check vllm/vllm-openai:v0.11.2 --gpu A100 --driver 535

Exit status: 0 compatible or degraded, 1 incompatible, 2 usage or I/O error, 3 unknown")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Inspect(inspect::Arguments),
    Check(check::Arguments),
    Attach(attach::Arguments),
}
