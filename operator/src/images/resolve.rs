//! Resolves image names, remembers what they stood for, and collects the report of each build.

use super::{
    credentials::Credentials,
    patience::Patience,
    reports::{Loaded, Remote, Reports, failure_of},
};
use crate::{config::Config, single_flight::SingleFlight};
use anyhow::Context;
use cudafit_cluster::{
    fleet::Fleet,
    plan::{ReadFailure, Unread},
};
use cudafit_gather::pull_secrets::Access;
use cudafit_image::{Digest, Reference, Registries};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// A failure is remembered for long enough that every waiting pod sees it.
const FAILURE_MEMORY: Duration = Duration::from_secs(3);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(90);

pub(crate) struct Image {
    repository: String,
    pub(crate) digest: Digest,
    /// By architecture. `None` for a build that no node could need.
    pub(crate) builds: Vec<(String, Option<Arc<Loaded>>)>,
}

/// Equal for images that get equal verdicts. The digest alone would not do, because a report can be corrected.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ImageId {
    repository: String,
    digest: Digest,
    fingerprints: Vec<Option<u128>>,
}

impl Image {
    pub(crate) fn id(&self) -> ImageId {
        let reports = self.builds.iter().map(|(_, loaded)| loaded.as_ref());
        ImageId {
            repository: self.repository.clone(),
            digest: self.digest.clone(),
            fingerprints: reports
                .map(|loaded| loaded.map(|loaded| loaded.fingerprint))
                .collect(),
        }
    }
}

/// A name means something only together with the credentials that it is asked with.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Query {
    access: Access,
    name: String,
}

struct Resolved {
    remote: Arc<Remote>,
    /// The reports that needed no scan at the time.
    existing: BTreeMap<Digest, Arc<Loaded>>,
}

type Resolution = Result<Arc<Resolved>, ReadFailure>;

pub(crate) struct Images {
    remember: Duration,
    resolver: Arc<Resolver>,
    resolutions: SingleFlight<Query, Resolution>,
}

impl Images {
    pub(crate) fn new(
        client: kube::Client,
        config: Arc<Config>,
        own_namespace: &str,
        reports: Reports,
    ) -> anyhow::Result<Self> {
        let remember = config.scans.remember_tags;
        let resolver = Resolver {
            registries: Registries::new(config.registries.options())
                .context("registries.caFiles")?,
            credentials: Credentials::new(client, config, own_namespace)?,
            reports: Arc::new(reports),
        };
        Ok(Self {
            remember,
            resolver: Arc::new(resolver),
            resolutions: SingleFlight::new(remember + RESOLVE_TIMEOUT),
        })
    }

    pub(crate) async fn find(
        &self,
        access: &Access,
        name: &str,
        fleet: &Arc<Fleet>,
        patience: Patience,
    ) -> Result<Image, Unread> {
        let query = Query {
            access: access.clone(),
            name: name.to_owned(),
        };
        let resolution = self.resolutions.get(
            &query,
            patience.until,
            |age, resolution| self.still_holds(age, resolution, patience),
            || {
                self.resolver
                    .clone()
                    .resolve_in_time(query.clone(), fleet.clone())
            },
        );
        let resolved = resolution
            .await
            .ok_or(Unread::Pending)?
            .map_err(Unread::Failed)?;
        let remote = &resolved.remote;
        let reports = &self.resolver.reports;

        // Every scan is started before any is found to be missing.
        let mut builds = Vec::new();
        for (architecture, digest) in &remote.image.platforms {
            let report = match resolved.existing.get(digest) {
                Some(known) => reports
                    .newest(remote, digest, known, patience)
                    .await
                    .map(Some),
                None if !fleet.may_use(architecture) => Ok(None),
                None => reports
                    .scanned(remote, digest, patience.may_scan)
                    .await
                    .map(Some),
            };
            builds.push(report.map(|report| (architecture.clone(), report)));
        }
        Ok(Image {
            repository: remote.repository.clone(),
            digest: remote.image.digest.clone(),
            builds: builds.into_iter().collect::<Result<_, _>>()?,
        })
    }

    fn still_holds(&self, age: Duration, resolution: &Resolution, patience: Patience) -> bool {
        let lifetime = if resolution.is_ok() {
            self.remember
        } else {
            FAILURE_MEMORY
        };
        age < lifetime && patience.accepts(age)
    }
}

struct Resolver {
    registries: Registries,
    credentials: Credentials,
    reports: Arc<Reports>,
}

impl Resolver {
    async fn resolve_in_time(self: Arc<Self>, query: Query, fleet: Arc<Fleet>) -> Resolution {
        match tokio::time::timeout(RESOLVE_TIMEOUT, self.resolve(&query, &fleet)).await {
            Ok(resolution) => resolution,
            Err(_) => Err(ReadFailure::transient(
                "the registry did not answer in time",
            )),
        }
    }

    async fn resolve(&self, query: &Query, fleet: &Fleet) -> Resolution {
        let reference: Reference = query.name.parse().map_err(failure_of)?;
        let keychain = self.credentials.keychain(&query.access).await?;
        let image = self
            .registries
            .resolve(&reference, &keychain)
            .await
            .map_err(failure_of)?;
        let remote = Arc::new(Remote {
            repository: reference.name(),
            reference,
            image,
        });
        let mut existing = BTreeMap::new();
        for (architecture, digest) in &remote.image.platforms {
            if fleet.may_use(architecture)
                && let Some(report) = self.reports.existing(&remote, digest).await
            {
                existing.insert(digest.clone(), report);
            }
        }
        Ok(Arc::new(Resolved { remote, existing }))
    }
}
