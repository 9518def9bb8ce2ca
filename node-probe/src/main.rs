//! `cudafit-node-probe`: reports a node's GPUs and driver, and proves that CUDA works on them.

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    cudafit_node_probe::Cli::parse()
        .run()
        .unwrap_or_else(|error| {
            eprintln!("error: {}", cudafit_text::error_chain(error.as_ref()));
            ExitCode::from(2)
        })
}
