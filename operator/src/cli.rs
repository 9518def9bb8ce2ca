//! The command line.

use crate::{
    config::Config,
    run::{self, Flags},
    uninstall,
};
use anyhow::Context;
use std::path::PathBuf;
use tracing_subscriber::EnvFilter;

/// Keeps GPU pods off nodes where their CUDA code cannot run
#[derive(clap::Parser)]
#[command(
    name = "cudafit-operator",
    version,
    args_conflicts_with_subcommands = true
)]
pub(crate) struct Cli {
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the custom resource definitions
    Crds,
    /// Check a configuration, and exit with status 2 if it has a mistake
    CheckConfig { file: PathBuf },
    /// Remove the webhooks, stop the operator, and take its gates, labels, conditions and taints off the cluster
    Uninstall {
        /// The operator's namespace
        #[arg(long, env = "POD_NAMESPACE", default_value = "cudafit")]
        namespace: String,
    },
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let filter = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new("info,kube_client=off"));
        tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_env_filter(filter)
            .init();
        cudafit_image::install_tls_provider();
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(self.dispatch());
        // A scan may be under way, and another replica will take it over.
        runtime.shutdown_background();
        outcome
    }

    async fn dispatch(self) -> anyhow::Result<()> {
        match self.command {
            Some(Command::Crds) => print!("{}", cudafit_cluster::definitions::manifest()?),
            Some(Command::CheckConfig { file }) => {
                Config::load(&file)?;
            }
            Some(Command::Uninstall { namespace }) => {
                uninstall::run(client().await?, &namespace).await?
            }
            None => {
                let config = match &self.flags.config {
                    Some(file) => Config::load(file)?,
                    None => Config::default(),
                };
                run::run(client().await?, config, self.flags).await?;
            }
        }
        Ok(())
    }
}

async fn client() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer()
        .await
        .context("cannot find the cluster")?;
    // A disruption budget's 429 must come back at once.
    config.default_retry = false;
    Ok(kube::Client::try_from(config)?)
}
