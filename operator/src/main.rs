//! `cudafit-operator`: the admission webhooks and the controllers behind them.

mod admission;
mod cli;
mod config;
mod controllers;
mod decide;
mod images;
mod inventory;
mod lease;
mod memo;
mod metrics;
mod mirror;
mod operator;
mod server;
mod tls;
mod uninstall;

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
