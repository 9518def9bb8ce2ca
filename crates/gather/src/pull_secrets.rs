//! A pod's own credentials for registries. Secrets are fetched by name, and never listed or kept.

use crate::get_named;
use cudafit_cluster::pod::GpuRequest;
use cudafit_image::Keyring;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, Client};
use std::sync::Arc;

/// Each takes a request. A pod's own are bounded by its budget.
const MAX_OF_ACCOUNT: usize = 64;

/// Everything that decides which credentials a pod has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    pub namespace: String,
    /// Shared, since it is part of a key for each of the pod's images.
    pull_secrets: Arc<[String]>,
    service_account: Option<String>,
}

impl Access {
    pub fn of(namespace: &str, request: &GpuRequest) -> Self {
        Self {
            namespace: namespace.to_owned(),
            pull_secrets: request.pull_secrets[..].into(),
            service_account: request.service_account.clone(),
        }
    }

    /// Those that it names, and those that it will get from its service account.
    pub async fn secret_names(&self, client: &Client) -> kube::Result<Vec<String>> {
        let mut names = self.pull_secrets.to_vec();
        let Some(account) = &self.service_account else {
            return Ok(names);
        };
        let accounts: Api<ServiceAccount> = Api::namespaced(client.clone(), &self.namespace);
        if let Some(account) = get_named(&accounts, account).await? {
            names.extend(
                account
                    .image_pull_secrets
                    .into_iter()
                    .flatten()
                    .take(MAX_OF_ACCOUNT)
                    .map(|secret| secret.name),
            );
        }
        Ok(names)
    }
}

/// Like the kubelet, it passes over a secret that is missing or is no pull secret.
pub async fn keyring(
    client: &Client,
    namespace: &str,
    name: &str,
) -> kube::Result<Option<Keyring>> {
    let secrets: Api<Secret> = Api::namespaced(client.clone(), namespace);
    let secret = get_named(&secrets, name).await?;
    let config = secret.as_ref().and_then(docker_config);
    Ok(config.and_then(|config| Keyring::parse(config, name).ok()))
}

fn docker_config(secret: &Secret) -> Option<&[u8]> {
    let key = match secret.type_.as_deref()? {
        "kubernetes.io/dockerconfigjson" => ".dockerconfigjson",
        "kubernetes.io/dockercfg" => ".dockercfg",
        _ => return None,
    };
    Some(&secret.data.as_ref()?.get(key)?.0)
}
