//! `cudafit-operator`: the admission webhooks and the controllers behind them.
//!
//! Each gathers (`watch`, `images`, `judging`), asks `cudafit_cluster::plan` what to do, and applies the answer.

mod allocator;
mod cli;
mod config;
mod controllers;
mod images;
mod judging;
mod lease;
mod metrics;
mod run;
mod single_flight;
mod status;
mod tls;
mod turns;
mod uninstall;
mod watch;
mod webhooks;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", cudafit_text::error_chain(error.as_ref()));
            ExitCode::from(2)
        }
    }
}
