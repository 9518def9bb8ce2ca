//! `kubectl cudafit`. It also works alone, with no cluster.

mod attach;
mod check;
mod cli;
mod cluster;
mod images;
mod inspect;
mod output;

use clap::Parser;
use cli::{Cli, Command};
use std::process::ExitCode;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(anyhow::Error::from).and_then(
            |runtime| {
                let outcome = runtime.block_on(run(command));
                // After an error, other layers may still be being read.
                runtime.shutdown_background();
                outcome
            },
        );
    output::finish(outcome)
}

async fn run(command: Command) -> anyhow::Result<output::Answer> {
    match command {
        Command::Inspect(arguments) => inspect::run(arguments).await,
        Command::Check(arguments) => check::run(arguments).await,
        Command::Attach(arguments) => attach::run(arguments).await,
    }
}
