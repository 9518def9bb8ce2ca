//! Gets the reports of images that pods name: the operator's where they exist, and otherwise by scanning here.

use crate::{cluster::Cluster, images::Images, output};
use cudafit_cluster::crd::ImageReport;
use cudafit_compat::Report;
use cudafit_image::{Error, Keyring, REPORT_VERSION, Reference, RemoteImage};
use cudafit_text as text;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, ResourceExt, api::ApiResource};
use std::collections::{BTreeMap, BTreeSet};
use tokio::sync::OnceCell;

/// By architecture. `None` for a build that no node could need.
pub(crate) type Builds = BTreeMap<String, Option<Report>>;

/// Where a pod's credentials are kept: a namespace, its pull secrets, and an account that names more.
pub(crate) type Credentials<'a> = (&'a str, &'a [String], Option<&'a str>);

pub(crate) struct Catalog<'a> {
    images: &'a Images,
    cluster: Option<&'a Cluster>,
    architectures: BTreeSet<&'a str>,
    all_stored: OnceCell<Vec<ImageReport>>,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(
        images: &'a Images,
        cluster: Option<&'a Cluster>,
        architectures: BTreeSet<&'a str>,
    ) -> Self {
        Self {
            images,
            cluster,
            architectures,
            all_stored: OnceCell::new(),
        }
    }

    pub(crate) async fn builds(
        &self,
        name: &str,
        credentials: &BTreeSet<Credentials<'_>>,
    ) -> Result<Builds, String> {
        let describe = |error: Error| {
            format!(
                "{name} could not be inspected: {}",
                text::error_chain(&error)
            )
        };
        // A pod's image is a reference and nothing else: `dir:/` must not make us read this machine.
        let reference: Reference = name.parse().map_err(describe)?;
        let remote = match self.resolve(&reference, credentials).await {
            Ok(remote) => remote,
            Err(error) => {
                return self
                    .remembered(&reference, &error)
                    .await
                    .ok_or_else(|| describe(error));
            }
        };
        let mut builds = Builds::new();
        for (architecture, digest) in &remote.platforms {
            let mut report = None;
            if self.architectures.contains(architecture.as_str()) {
                report = self
                    .stored(&ImageReport::name_for(
                        &reference.name(),
                        &digest.to_string(),
                    ))
                    .await;
                if report.is_none() {
                    report = Some(
                        self.images
                            .scanner
                            .scan_remote(&remote, digest)
                            .await
                            .map_err(describe)?,
                    );
                }
            }
            builds.insert(architecture.clone(), report);
        }
        Ok(builds)
    }

    /// Secrets are read only if the user's own credentials do not do.
    async fn resolve(
        &self,
        reference: &Reference,
        credentials: &BTreeSet<Credentials<'_>>,
    ) -> Result<RemoteImage, Error> {
        let mut outcome = self
            .images
            .registries
            .resolve(reference, &self.images.keychain)
            .await;
        for credentials in credentials {
            if matches!(
                outcome,
                Err(Error::Denied { .. } | Error::NotFound { .. } | Error::Credentials { .. })
            ) {
                let keyrings = self.keyrings(credentials).await.unwrap_or_default();
                if !keyrings.is_empty() {
                    outcome = self
                        .images
                        .registries
                        .resolve(
                            reference,
                            &cudafit_image::Keychain {
                                keyrings,
                                ..Default::default()
                            },
                        )
                        .await;
                }
            }
        }
        outcome
    }

    async fn keyrings(
        &self,
        &(namespace, secrets, account): &Credentials<'_>,
    ) -> Option<Vec<Keyring>> {
        let cluster = self.cluster?;
        let get = async |kind, name: &str| {
            cluster
                .get(&kind, Some(namespace), name)
                .await
                .ok()
                .flatten()
        };
        let mut names = secrets.to_vec();
        if let Some(account) = account {
            let account: ServiceAccount = get(ApiResource::erase::<ServiceAccount>(&()), account)
                .await?
                .try_parse()
                .ok()?;
            names.extend(
                account
                    .image_pull_secrets
                    .into_iter()
                    .flatten()
                    .map(|secret| secret.name),
            );
        }
        let mut keyrings = Vec::new();
        for name in names {
            let secret = get(ApiResource::erase::<Secret>(&()), &name)
                .await
                .and_then(|secret| secret.try_parse().ok());
            keyrings.extend(
                secret
                    .as_ref()
                    .and_then(cudafit_cluster::pod::docker_config)
                    .and_then(|it| Keyring::parse(it, &name).ok()),
            );
        }
        Some(keyrings)
    }

    async fn stored(&self, name: &str) -> Option<Report> {
        let stored = self
            .cluster?
            .get(&ApiResource::erase::<ImageReport>(&()), None, name)
            .await
            .ok()??;
        stored
            .try_parse::<ImageReport>()
            .ok()?
            .report()
            .filter(|report| report.scanner >= REPORT_VERSION)
    }

    /// For a registry that only the cluster can reach: the operator's newest reports under this name.
    async fn remembered(&self, reference: &Reference, error: &Error) -> Option<Builds> {
        let (cluster, kind) = (self.cluster?, ApiResource::erase::<ImageReport>(&()));
        let list = async || {
            cluster
                .list(Api::all(cluster.client.clone()), &kind, None, Some)
                .await
                .ok()
                .flatten()
                .unwrap_or_default()
        };
        let wanted = reference
            .digest
            .as_ref()
            .map_or(reference.to_string(), |digest| {
                format!("{}@{digest}", reference.name())
            });
        let is_wanted = |stored: &&ImageReport| {
            stored.spec.references.contains(&wanted)
                || wanted == format!("{}@{}", stored.spec.repository, stored.spec.digest)
        };
        let mut found: Vec<&ImageReport> = self
            .all_stored
            .get_or_init(list)
            .await
            .iter()
            .filter(is_wanted)
            .collect();
        found.sort_by_key(|stored| stored.creation_timestamp());
        let stored_at = found.last()?.creation_timestamp()?.0;
        if reference.digest.is_none() {
            output::warn(&format!(
                "{reference}: {error}; using the operator's report of {stored_at}, though the tag may have moved"
            ));
        }
        Some(
            found
                .into_iter()
                .map(|stored| (stored.spec.architecture.clone(), stored.report()))
                .collect(),
        )
    }
}
