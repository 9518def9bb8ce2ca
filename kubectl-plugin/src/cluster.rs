//! The flags that say which cluster to read, or which file stands for it.

use anyhow::{Context, bail};
use cudafit_cluster::yaml;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::Value;
use std::{
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterFlags {
    /// Take the nodes from the output of `kubectl get nodes -o json` or `-o yaml`; - is standard input
    #[arg(long, value_name = "FILE")]
    fleet: Option<PathBuf>,
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterFlags {
    async fn client(&self) -> anyhow::Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Ok(Client::try_from(config)?)
    }

    pub(crate) async fn nodes(&self) -> anyhow::Result<Vec<Node>> {
        if let Some(file) = &self.fleet {
            return read_nodes(file).with_context(|| format!("cannot read the fleet in {}", file.display()));
        }
        let client = self.client().await.context("no cluster to judge against; give --gpu and --driver, or --fleet")?;
        Ok(Api::all(client).list(&Default::default()).await.context("cannot list the cluster's nodes")?.items)
    }
}

fn read_nodes(file: &Path) -> anyhow::Result<Vec<Node>> {
    let mut bytes = Vec::new();
    if file == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)?;
    } else {
        bytes = std::fs::read(file)?;
    }
    let mut nodes = Vec::new();
    for mut document in yaml::documents::<Value>(&bytes)? {
        let items = match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            _ if document.is_object() => vec![document],
            _ => bail!("it is not the output of `kubectl get nodes -o json` or `-o yaml`"),
        };
        for item in items {
            let name = item["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            nodes.push(serde_json::from_value(item).with_context(|| format!("{name:?} is not a Node"))?);
        }
    }
    Ok(nodes)
}
