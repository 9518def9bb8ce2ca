//! `kubectl cudafit`. It also works alone, with no cluster.

mod catalog;
mod claims;
mod cli;
mod cluster;
mod commands;
mod examination;
mod formats;
mod help;
mod history;
mod images;
mod inventory;
mod judging;
mod manifests;
mod output;
mod precedents;
mod prospects;
mod rules;
mod sections;
mod stand_ins;
mod story;
mod templates;
mod values;
mod why;
mod workloads;

use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = cli::Cli::of_process();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    output::finish(runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run());
        // After an error, other layers may still be being read.
        runtime.shutdown_background();
        outcome
    }))
}
