//! The command line.

use crate::{config::Config, operator, uninstall};
use anyhow::Context;
use std::{net::SocketAddr, path::PathBuf, time::Duration};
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

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The configuration. Without it, every setting has its default
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the webhooks are served, over TLS
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:9443")]
    pub(crate) listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) metrics_listen: SocketAddr,
    /// The namespace for its leases and its certificate
    #[arg(long, env = "POD_NAMESPACE", default_value = "cudafit")]
    pub(crate) namespace: String,
    /// Serve the tls.crt and tls.key in this directory, and make no certificate
    #[arg(long, value_name = "DIR")]
    pub(crate) tls_dir: Option<PathBuf>,
    /// A name or address for its own certificate [default: cudafit.NAMESPACE.svc]
    #[arg(long, value_name = "NAME", conflicts_with = "tls_dir")]
    pub(crate) tls_name: Vec<String>,
    /// Keep the facts of scanned layers here
    #[arg(long, value_name = "DIR")]
    pub(crate) layer_cache: Option<PathBuf>,
    /// How long to go on serving after SIGTERM, while the Service stops sending requests
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = humantime_serde::re::humantime::parse_duration)]
    pub(crate) shutdown_delay: Duration,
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
        let outcome = runtime.block_on(async {
            match self.command {
                Some(Command::Crds) => print!("{}", cudafit_cluster::crd::manifest()?),
                Some(Command::CheckConfig { file }) => drop(Config::load(&file)?),
                Some(Command::Uninstall { namespace }) => {
                    uninstall::run(client().await?, &namespace).await?
                }
                None => {
                    let config = self
                        .flags
                        .config
                        .as_deref()
                        .map(Config::load)
                        .transpose()?
                        .unwrap_or_default();
                    operator::run(client().await?, config, self.flags).await?;
                }
            }
            Ok(())
        });
        // A scan may be under way, and another replica will take it over.
        runtime.shutdown_background();
        outcome
    }
}

async fn client() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer()
        .await
        .context("cannot find the cluster")?;
    // Every caller has its own way to try again, and a disruption budget's 429 must come back at once.
    config.default_retry = false;
    Ok(kube::Client::try_from(config)?)
}
