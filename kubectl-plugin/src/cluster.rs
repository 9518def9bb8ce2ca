//! The connection to a cluster, which notes each right that it lacks and goes on without.

use crate::output;
use anyhow::Context;
use cudafit_cluster::{decode::Decoded, names::is_object_name};
use cudafit_gather::pages::Pages;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::de::DeserializeOwned;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    path::PathBuf,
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
    if is_object_name(name) {
        Ok(name.to_owned())
    } else {
        Err("that is no namespace's name")
    }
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
    /// The kinds for which something else stands in, so that the right to them is not missed.
    dispensable: RefCell<BTreeSet<String>>,
    /// For each kind, the objects that cannot be read.
    skipped: RefCell<BTreeMap<String, BTreeSet<String>>>,
}

impl ClusterFlags {
    pub(crate) async fn connect(&self) -> anyhow::Result<Cluster> {
        let mut config = self.config().await.context("there is no cluster to ask")?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        cudafit_image::install_tls_provider();
        let namespace = self
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        Ok(Cluster {
            client: Client::try_from(config)?,
            namespace,
            missing_rights: RefCell::default(),
            dispensable: RefCell::default(),
            skipped: RefCell::default(),
        })
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(file), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        })
    }

    /// That of an object in a manifest which names none.
    pub(crate) fn default_namespace<'a>(&'a self, cluster: Option<&'a Cluster>) -> &'a str {
        match cluster {
            Some(cluster) => &cluster.namespace,
            None => self.namespace.as_deref().unwrap_or("default"),
        }
    }

    /// For the commands that look everywhere unless they are told otherwise. `None` stands for all.
    pub(crate) fn named_namespace(&self, all_namespaces: bool) -> Option<&str> {
        if all_namespaces {
            None
        } else {
            self.namespace.as_deref()
        }
    }
}

/// `None` if the kind is not served here or the right is missing, for what a command can well do without.
pub(crate) fn if_available<T>(outcome: kube::Result<T>) -> kube::Result<Option<T>> {
    match outcome {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Hands each object to `visit`, page by page.
pub(crate) async fn for_each<K>(
    api: &Api<Decoded<K>>,
    filter: ListParams,
    mut visit: impl FnMut(Decoded<K>),
) -> kube::Result<()>
where
    K: kube::Resource + Clone + DeserializeOwned,
{
    let mut pages = Pages::new(api, filter.limit(PAGE_SIZE));
    while let Some(objects) = pages.next().await? {
        objects.for_each(&mut visit);
    }
    Ok(())
}

impl Cluster {
    /// `None` stands for all.
    pub(crate) fn namespace_in(&self, scope: &Scope) -> Option<&str> {
        if scope.all_namespaces {
            None
        } else {
            Some(&self.namespace)
        }
    }

    pub(crate) fn missing_rights(&self) -> Vec<String> {
        self.missing_rights.borrow().iter().cloned().collect()
    }

    pub(crate) fn do_without<K: kube::Resource<DynamicType = ()>>(&self) {
        self.dispensable
            .borrow_mut()
            .insert(K::kind(&()).into_owned());
    }

    pub(crate) fn note_missing(&self, right: String) {
        if !self.missing_rights.borrow().contains(&right) {
            output::warn(&format!("you lack the right to {right}; going on without"));
            self.missing_rights.borrow_mut().insert(right);
        }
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
                if !self.dispensable.borrow().contains(&kind.kind) {
                    self.note_missing(right);
                }
                Ok(None)
            }
            Err(kube::Error::Api(status)) => anyhow::bail!("cannot {right}: {}", status.message),
            Err(error) => Err(error).context(format!("cannot {right}")),
        }
    }

    /// `None`, with a warning, for an object that cannot be read.
    pub(crate) fn readable<K>(&self, kind: &ApiResource, object: Decoded<K>) -> Option<K> {
        let error = match object.0 {
            Ok(object) => return Some(object),
            Err(unreadable) => unreadable.to_string(),
        };
        let mut skipped = self.skipped.borrow_mut();
        if skipped
            .entry(kind.kind.clone())
            .or_default()
            .insert(error.clone())
        {
            output::warn(&format!("skipping an object: {} {error}", kind.kind));
        }
        None
    }

    pub(crate) fn has_skipped(&self, kind: &ApiResource) -> bool {
        self.skipped.borrow().contains_key(&kind.kind)
    }

    /// Hands each readable object with these labels to `visit`. It returns `false` if the right is missing.
    pub(crate) async fn list<K>(
        &self,
        api: Api<Decoded<K>>,
        kind: &ApiResource,
        selector: Option<&str>,
        mut visit: impl FnMut(K),
    ) -> anyhow::Result<bool>
    where
        K: kube::Resource + Clone + DeserializeOwned + Debug,
    {
        let listing = self.list_all(api, kind, selector, |object| {
            if let Some(object) = self.readable(kind, object) {
                visit(object);
            }
        });
        listing.await
    }

    /// The same, with those that cannot be read.
    pub(crate) async fn list_all<K>(
        &self,
        api: Api<Decoded<K>>,
        kind: &ApiResource,
        selector: Option<&str>,
        visit: impl FnMut(Decoded<K>),
    ) -> anyhow::Result<bool>
    where
        K: kube::Resource + Clone + DeserializeOwned + Debug,
    {
        let filter = ListParams {
            label_selector: selector.map(str::to_owned),
            ..ListParams::default()
        };
        let outcome = for_each(&api, filter, visit).await;
        Ok(self
            .allowed(outcome, "list", kind, api.namespace())?
            .is_some())
    }

    /// `None` stands for all namespaces, or for a kind that has none.
    pub(crate) fn api(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
    ) -> Api<Decoded<DynamicObject>> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, kind),
            None => Api::all_with(self.client.clone(), kind),
        }
    }

    pub(crate) fn pods(&self, namespace: Option<&str>) -> Api<Decoded<Pod>> {
        match namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}
