//! The connection to a cluster, which notes each right that it lacks and goes on without.

use crate::{manifests::Manifest, output};
use anyhow::Context;
use cudafit_cluster::Fleet;
use cudafit_compat::RuntimeMode;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::de::DeserializeOwned;
use std::{
    cell::RefCell,
    collections::BTreeSet,
    fmt::Debug,
    path::{Path, PathBuf},
    time::Duration,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(70);
const PAGE_SIZE: u32 = 500;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterFlags {
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace)]
    pub(crate) namespace: Option<String>,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    cudafit_cluster::names::is_object_name(name)
        .then(|| name.to_owned())
        .ok_or("that is no namespace's name")
}

#[derive(clap::Args)]
pub(crate) struct Scope {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub(crate) all_namespaces: bool,
    /// Take only the workloads and pods with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub(crate) selector: Option<String>,
}

pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    missing_rights: RefCell<BTreeSet<String>>,
}

impl ClusterFlags {
    pub(crate) async fn connect(&self) -> anyhow::Result<Cluster> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let load = async {
            anyhow::Ok(match (&self.kubeconfig, &self.context) {
                (Some(file), _) => {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?
                }
                (None, Some(_)) => Config::from_kubeconfig(&options).await?,
                (None, None) => Config::infer().await?,
            })
        };
        let mut config = load.await.context("there is no cluster to ask")?;
        (config.connect_timeout, config.read_timeout) = (Some(CONNECT_TIMEOUT), Some(READ_TIMEOUT));
        cudafit_image::install_tls_provider();
        let namespace = self
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster {
            client: Client::try_from(config)?,
            namespace,
            missing_rights: RefCell::default(),
        })
    }

    /// The nodes in a saved file, or else the cluster's.
    pub(crate) async fn fleet(
        &self,
        saved: Option<&Path>,
        runtime: Option<RuntimeMode>,
    ) -> anyhow::Result<(Fleet, Option<Cluster>)> {
        if let Some(file) = saved {
            let nodes = Manifest::read(file)?.nodes()?;
            return Ok((Fleet::of_nodes(&nodes, runtime), None));
        }
        let cluster = self
            .connect()
            .await
            .context("give --fleet, or a kubeconfig")?;
        let nodes = cluster.nodes(None).await?.unwrap_or_default();
        Ok((Fleet::of_nodes(&nodes, runtime), Some(cluster)))
    }
}

impl Cluster {
    /// `None` stands for all.
    pub(crate) fn namespace_in(&self, scope: &Scope) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|_| !scope.all_namespaces)
    }

    pub(crate) fn missing_rights(&self) -> Vec<String> {
        self.missing_rights.borrow().iter().cloned().collect()
    }

    /// `None` if the right is missing.
    pub(crate) fn allowed<T>(
        &self,
        outcome: kube::Result<T>,
        verb: &str,
        kind: &ApiResource,
        namespace: Option<&str>,
    ) -> anyhow::Result<Option<T>> {
        let resource = format!("{}.{}", kind.plural, kind.group);
        let place = namespace.map_or("in the whole cluster".to_owned(), |name| {
            format!("in namespace {name}")
        });
        let right = format!("{verb} {} {place}", resource.trim_end_matches('.'));
        match outcome {
            Ok(found) => Ok(Some(found)),
            Err(kube::Error::Api(status)) if status.code == 403 => {
                if self.missing_rights.borrow_mut().insert(right.clone()) {
                    output::warn(&format!("you lack the right to {right}; going on without"));
                }
                Ok(None)
            }
            Err(kube::Error::Api(status)) => anyhow::bail!("cannot {right}: {}", status.message),
            Err(error) => Err(error).context(format!("cannot {right}")),
        }
    }

    /// Hands each object to `keep`, page by page. `None` if the right is missing.
    pub(crate) async fn list<K, T>(
        &self,
        api: Api<K>,
        kind: &ApiResource,
        selector: Option<&str>,
        mut keep: impl FnMut(K) -> Option<T>,
    ) -> anyhow::Result<Option<Vec<T>>>
    where
        K: kube::Resource + Clone + DeserializeOwned + Debug,
    {
        let mut page = ListParams {
            label_selector: selector.map(str::to_owned),
            ..ListParams::default().limit(PAGE_SIZE)
        };
        let mut kept = Vec::new();
        loop {
            let Some(list) = self.allowed(api.list(&page).await, "list", kind, api.namespace())?
            else {
                return Ok(None);
            };
            kept.extend(list.items.into_iter().filter_map(&mut keep));
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(Some(kept));
            }
        }
    }

    pub(crate) async fn nodes(&self, selector: Option<&str>) -> anyhow::Result<Option<Vec<Node>>> {
        let slim = |mut node: Node| {
            node.metadata.managed_fields = None;
            node.status
                .iter_mut()
                .for_each(|status| status.images = None);
            Some(node)
        };
        self.list(
            Api::all(self.client.clone()),
            &ApiResource::erase::<Node>(&()),
            selector,
            slim,
        )
        .await
    }

    pub(crate) fn api(&self, kind: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, kind),
            None => Api::all_with(self.client.clone(), kind),
        }
    }

    /// `None` if it does not exist, or the right is missing.
    pub(crate) async fn get(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
        name: &str,
    ) -> anyhow::Result<Option<DynamicObject>> {
        if ![Some(name), namespace]
            .into_iter()
            .flatten()
            .all(cudafit_cluster::names::is_object_name)
        {
            return Ok(None);
        }
        match self.api(kind, namespace).get(name).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            outcome => self.allowed(outcome, "get", kind, namespace),
        }
    }
}
