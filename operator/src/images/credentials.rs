//! The credentials with which one pod's images may be read. Secrets are fetched by name, and never listed or kept.

use super::Failure;
use crate::config::Config;
use anyhow::Context;
use cudafit_cluster::{names::is_object_name, pod, yaml};
use cudafit_image::{Keychain, Keyring, Providers};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, Client};
use std::sync::Arc;

/// Everything that decides which credentials a pod has.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub(crate) namespace: String,
    pub(crate) pull_secrets: Vec<String>,
    pub(crate) service_account: Option<String>,
}

pub(super) struct Credentials {
    client: Client,
    config: Arc<Config>,
    own_namespace: String,
    providers: Option<Arc<Providers>>,
}

impl Credentials {
    pub(super) fn new(
        client: Client,
        config: Arc<Config>,
        own_namespace: &str,
    ) -> anyhow::Result<Self> {
        let providers = config
            .registries
            .credential_providers
            .as_ref()
            .map(|given| {
                let listed = yaml::from_slice(&std::fs::read(&given.config)?)?;
                anyhow::Ok(Arc::new(Providers::new(listed, given.bin_dir.clone())?))
            });
        let providers = providers
            .transpose()
            .context("registries.credentialProviders")?;
        Ok(Self {
            client,
            config,
            own_namespace: own_namespace.to_owned(),
            providers,
        })
    }

    pub(super) async fn keychain(&self, access: &Access) -> Result<Keychain, Failure> {
        let serves = |namespaces: &Option<Vec<String>>| {
            namespaces
                .as_ref()
                .is_none_or(|all| all.contains(&access.namespace))
        };
        let mut names = access.pull_secrets.clone();
        if let Some(account) = access
            .service_account
            .as_ref()
            .filter(|name| is_object_name(name))
        {
            let accounts: Api<ServiceAccount> =
                Api::namespaced(self.client.clone(), &access.namespace);
            let account = accounts
                .get_opt(account)
                .await
                .map_err(Failure::transient)?;
            names.extend(
                account
                    .and_then(|it| it.image_pull_secrets)
                    .into_iter()
                    .flatten()
                    .map(|secret| secret.name),
            );
        }
        let registries = &self.config.registries;
        let own = registries
            .secrets
            .iter()
            .filter(|secret| serves(&secret.namespaces));
        let mut wanted: Vec<(&str, &str)> = names
            .iter()
            .map(|name| (&*access.namespace, &**name))
            .collect();
        wanted.extend(own.map(|secret| (&*self.own_namespace, &*secret.name)));

        let mut keychain = Keychain::default();
        for (namespace, name) in wanted {
            keychain
                .keyrings
                .extend(self.keyring(namespace, name).await?);
        }
        if registries
            .credential_providers
            .as_ref()
            .is_some_and(|providers| serves(&providers.namespaces))
        {
            keychain.providers = self.providers.clone();
        }
        Ok(keychain)
    }

    /// Like the kubelet, it passes over a secret that is missing or is no pull secret.
    async fn keyring(&self, namespace: &str, name: &str) -> Result<Option<Keyring>, Failure> {
        if !is_object_name(name) {
            return Ok(None);
        }
        let secrets: Api<Secret> = Api::namespaced(self.client.clone(), namespace);
        let secret = secrets.get_opt(name).await.map_err(|error| match error {
            kube::Error::Api(status) => {
                Failure::transient(format!("cannot get a pull secret: {}", status.reason))
            }
            // Other errors may quote the answer.
            _ => Failure::transient("cannot get a pull secret from the API server"),
        })?;
        Ok(secret
            .as_ref()
            .and_then(pod::docker_config)
            .and_then(|config| Keyring::parse(config, name).ok()))
    }
}
