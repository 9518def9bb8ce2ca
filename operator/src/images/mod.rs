//! From a pod's image name to its reports.
//!
//! A name is always resolved with the pod's own credentials first. Only the digest that comes back leads to a report.

mod credentials;
mod reports;

pub(crate) use credentials::Access;

use crate::{cli::Flags, config::Config, lease::Leases, memo::Memo, metrics::Metrics};
use anyhow::Context;
use credentials::Credentials;
use cudafit_cluster::Fleet;
use cudafit_compat::Report;
use cudafit_image::{Digest, Reference, Registries, RemoteImage};
use cudafit_text as text;
use reports::Reports;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::Instant;

/// A failure is remembered for long enough that every waiting pod sees it.
const FAILURE_MEMORY: Duration = Duration::from_secs(3);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) message: Arc<str>,
    pub(crate) is_transient: bool,
}

impl Failure {
    fn transient(message: impl std::fmt::Display) -> Self {
        Self {
            message: message.to_string().into(),
            is_transient: true,
        }
    }
}

impl From<cudafit_image::Error> for Failure {
    fn from(error: cudafit_image::Error) -> Self {
        Self {
            message: text::shorten(&text::error_chain(&error), 600).into(),
            is_transient: error.is_transient(),
        }
    }
}

/// Why there is no answer.
#[derive(Debug, Clone)]
pub(crate) enum Unread {
    Pending,
    Failed(Failure),
}

/// How far a caller will go for an answer. Nobody waits for a scan.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) until: Instant,
    /// Names that were resolved before this are resolved again.
    pub(crate) resolved_after: Option<Instant>,
    pub(crate) may_scan: bool,
}

impl Patience {
    /// Starts what is needed and returns at once.
    pub(crate) fn none() -> Self {
        Self {
            until: Instant::now(),
            resolved_after: None,
            may_scan: true,
        }
    }
}

struct Resolved {
    reference: Reference,
    repository: String,
    remote: RemoteImage,
    /// The reports that existed at the time.
    stored: BTreeMap<Digest, Arc<Report>>,
}

pub(crate) struct Image {
    /// Names the content: the same identity always gives the same builds, as far as they were read.
    pub(crate) identity: (String, Digest),
    /// By architecture. `None` for a build that no node could need.
    pub(crate) builds: Vec<(String, Option<Arc<Report>>)>,
}

pub(crate) struct Images {
    remember: Duration,
    registries: Arc<Registries>,
    credentials: Arc<Credentials>,
    reports: Arc<Reports>,
    resolutions: Memo<(Access, String), Result<Arc<Resolved>, Failure>>,
}

impl Images {
    pub(crate) fn new(
        client: kube::Client,
        config: Arc<Config>,
        flags: &Flags,
        leases: Leases,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            remember: config.scans.remember_tags,
            resolutions: Memo::new(config.scans.remember_tags + RESOLVE_TIMEOUT),
            registries: Arc::new(
                Registries::new(config.registries.options()).context("registries.caFiles")?,
            ),
            credentials: Arc::new(Credentials::new(
                client.clone(),
                config.clone(),
                &flags.namespace,
            )?),
            reports: Arc::new(Reports::new(
                client,
                config,
                flags.layer_cache.as_deref(),
                leases,
                metrics,
            )),
        })
    }

    pub(crate) async fn find(
        &self,
        access: &Access,
        name: &str,
        fleet: &Arc<Fleet>,
        patience: Patience,
    ) -> Result<Image, Unread> {
        let holds = |age: Duration, outcome: &Result<_, _>| {
            age < if outcome.is_ok() {
                self.remember
            } else {
                FAILURE_MEMORY
            } && patience
                .resolved_after
                .is_none_or(|after| age <= after.elapsed())
        };
        let key = (access.clone(), name.to_owned());
        let resolution = self.resolutions.get(&key, patience.until, holds, || {
            self.resolve(key.clone(), fleet.clone())
        });
        let resolved = resolution
            .await
            .ok_or(Unread::Pending)?
            .map_err(Unread::Failed)?;

        // Every scan is started before any is found to be missing.
        let mut builds = Vec::new();
        for (architecture, digest) in &resolved.remote.platforms {
            let report = match resolved.stored.get(digest) {
                Some(report) => Ok(Some(report.clone())),
                None if !fleet.may_use(architecture) => Ok(None),
                None => self
                    .reports
                    .scanned(&resolved, digest, patience.may_scan)
                    .await
                    .map(Some),
            };
            builds.push(report.map(|report| (architecture.clone(), report)));
        }
        let identity = (resolved.repository.clone(), resolved.remote.digest.clone());
        Ok(Image {
            identity,
            builds: builds.into_iter().collect::<Result<_, _>>()?,
        })
    }

    fn resolve(
        &self,
        (access, name): (Access, String),
        fleet: Arc<Fleet>,
    ) -> impl Future<Output = Result<Arc<Resolved>, Failure>> + use<> {
        let (registries, credentials, reports) = (
            self.registries.clone(),
            self.credentials.clone(),
            self.reports.clone(),
        );
        let resolve = async move {
            let reference: Reference = name.parse()?;
            let remote = registries
                .resolve(&reference, &credentials.keychain(&access).await?)
                .await?;
            let mut resolved = Resolved {
                repository: reference.name(),
                reference,
                remote,
                stored: BTreeMap::new(),
            };
            for (architecture, digest) in resolved.remote.platforms.clone() {
                if fleet.may_use(&architecture)
                    && let Some(report) = reports.existing(&resolved, &digest).await
                {
                    resolved.stored.insert(digest, report);
                }
            }
            Ok(Arc::new(resolved))
        };
        async {
            let outcome = tokio::time::timeout(RESOLVE_TIMEOUT, resolve).await;
            outcome
                .unwrap_or_else(|_| Err(Failure::transient("the registry did not answer in time")))
        }
    }
}
