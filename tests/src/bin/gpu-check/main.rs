//! `gpu-check`: compares the probe with nvidia-smi, and our verdicts with what a real GPU does.

mod budget;
mod check;
mod cli;
mod fixtures;
mod gpus;
mod kernel;
mod nvidia_smi;
mod python;
mod scan;
mod selection;
mod table;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    cli::Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("error: {}", cudafit_text::error_chain(error.as_ref()));
        ExitCode::from(2)
    })
}
