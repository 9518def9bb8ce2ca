//! A small client for OCI registries.
//!
//! It is our own because references come from tenants: credentials belong to one request and not to a
//! registry, and every address that a registry sends us to has to pass the guard.

mod auth;
mod download;
mod guard;
mod referrers;
mod repository;
mod transport;

pub(crate) use repository::Repository;
pub use transport::install_tls_provider;

use crate::{
    Error, Keychain, Reference, is_below,
    manifest::{self, Platforms},
    reference::canonical_host,
};
use cudafit_scan::Digest;
use serde::Deserialize;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};
use transport::Transport;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RegistryOptions {
    /// Registries, or paths in them. If any are listed, no other is contacted.
    pub allow: Vec<String>,
    /// For a registry, the `HOST[/PREFIX]` of each mirror to try first.
    pub mirrors: BTreeMap<String, Vec<String>>,
    /// Hosts that may speak plain HTTP. Loopback always may.
    pub plain_http: Vec<String>,
    /// PEM files with certificate authorities to trust besides the system's.
    pub ca_files: Vec<PathBuf>,
}

impl RegistryOptions {
    /// Returns the key at fault and what is wrong with it.
    pub fn validate(&self) -> Result<(), (&'static str, String)> {
        let mirrors = self
            .mirrors
            .iter()
            .flat_map(|(registry, mirrors)| mirrors.iter().chain([registry]));
        let names = self.allow.iter().map(|name| ("allow", name));
        let mut names = names
            .chain(mirrors.map(|name| ("mirrors", name)))
            .chain(self.plain_http.iter().map(|name| ("plainHttp", name)));
        names.try_for_each(|(key, name)| {
            Self::validate_prefix(name).map_err(|problem| (key, problem))
        })
    }

    /// Accepts `HOST[:PORT][/PATH]`.
    pub fn validate_prefix(prefix: &str) -> Result<(), String> {
        let name = format!("{}/a/b", prefix.trim_end_matches('/'));
        match name.parse::<Reference>() {
            Ok(reference) if reference.name() == name => Ok(()),
            _ => Err(format!(
                "{prefix:?} is not a registry such as docker.io or ghcr.io/team, with no scheme, tag or wildcard"
            )),
        }
    }
}

#[derive(Debug)]
pub struct Registries {
    transport: Arc<Transport>,
    options: RegistryOptions,
    /// What a digest in a repository was found to offer. With it a known image costs one HEAD request, which
    /// registries do not count as a pull.
    platforms: moka::sync::Cache<(String, Digest), Platforms>,
}

/// An image that the caller's credentials can pull.
#[derive(Debug, Clone)]
pub struct RemoteImage {
    pub(crate) repository: Arc<Repository>,
    /// Of the index, if there is one.
    pub digest: Digest,
    /// The manifest for each Linux architecture.
    pub platforms: Platforms,
}

impl Registries {
    pub fn new(options: RegistryOptions) -> Result<Self, Error> {
        Ok(Self {
            transport: Arc::new(Transport::new(&options)?),
            options,
            platforms: moka::sync::Cache::new(4096),
        })
    }

    /// Tries each mirror and then the registry, each with every credential that matches and then with none.
    pub async fn resolve(
        &self,
        reference: &Reference,
        keychain: &Keychain,
    ) -> Result<RemoteImage, Error> {
        if !self.options.allow.is_empty()
            && !self
                .options
                .allow
                .iter()
                .any(|prefix| is_below(&reference.name(), prefix))
        {
            return Err(Error::NotAllowed(reference.name()));
        }
        let mirrors = self
            .options
            .mirrors
            .iter()
            .filter(|(registry, _)| canonical_host(registry) == reference.registry);
        for mirror in mirrors.flat_map(|(_, mirrors)| mirrors) {
            let name = format!("{}/{}", mirror.trim_end_matches('/'), reference.repository);
            match self.resolve_at(&name, reference, keychain, false).await {
                Ok(image) => return Ok(image),
                Err(error) => {
                    tracing::debug!(%error, mirror, "the mirror does not serve the image")
                }
            }
        }
        self.resolve_at(&reference.name(), reference, keychain, false)
            .await
    }

    /// Resolves at the registry itself, with credentials that are asked to allow pushing.
    pub async fn resolve_for_push(
        &self,
        reference: &Reference,
        keychain: &Keychain,
    ) -> Result<RemoteImage, Error> {
        self.resolve_at(&reference.name(), reference, keychain, true)
            .await
    }

    async fn resolve_at(
        &self,
        name: &str,
        reference: &Reference,
        keychain: &Keychain,
        push: bool,
    ) -> Result<RemoteImage, Error> {
        let (credentials, mut first_error) = keychain.credentials_for(name).await;
        let mut refusal = None;
        for credential in credentials.into_iter().map(Some).chain([None]) {
            let repository = Arc::new(Repository::new(
                self.transport.clone(),
                name,
                credential,
                push,
            ));
            match self.resolve_in(repository, name, reference).await {
                // Many registries say "not found" to those who may not know.
                Err(error @ (Error::Denied { .. } | Error::NotFound { .. })) => {
                    refusal.get_or_insert(error);
                }
                other => return other,
            }
        }
        // A credential helper that failed is the likelier cause of a refusal.
        first_error = first_error.filter(|_| matches!(refusal, Some(Error::Denied { .. })));
        Err(first_error
            .or(refusal)
            .expect("at least one attempt is made"))
    }

    async fn resolve_in(
        &self,
        repository: Arc<Repository>,
        name: &str,
        reference: &Reference,
    ) -> Result<RemoteImage, Error> {
        let announced = repository.head_manifest(&reference.version()).await?;
        let known = reference
            .digest
            .clone()
            .or(announced.clone())
            .filter(|_| announced.is_some());
        if let Some((platforms, digest)) = known.and_then(|digest| {
            Some((
                self.platforms.get(&(name.to_owned(), digest.clone()))?,
                digest,
            ))
        }) {
            return Ok(RemoteImage {
                repository,
                digest,
                platforms,
            });
        }
        let bytes = repository.get_manifest(&reference.version()).await?;
        let digest = reference
            .digest
            .clone()
            .unwrap_or_else(|| Digest::sha256(&bytes));
        let platforms =
            manifest::platforms(&*repository, &digest, &manifest::verified(&digest, bytes)?)
                .await?;
        self.platforms
            .insert((name.to_owned(), digest.clone()), platforms.clone());
        Ok(RemoteImage {
            repository,
            digest,
            platforms,
        })
    }
}
