//! Finds an image's report in the cluster or beside the image, or scans it. Replicas share scans by claiming them.

use super::{Failure, Resolved, Unread};
use crate::{config::Config, lease::Leases, memo::Memo, metrics::Metrics};
use cudafit_cluster::{crd::ImageReport, names};
use cudafit_compat::Report;
use cudafit_image::{Cache, Digest, REPORT_VERSION, Scanner, is_below};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::json;
use std::{path::Path, sync::Arc, time::Duration};
use tokio::time::Instant;

const LAYER_CACHE_BYTES: u64 = 256 << 20;

/// How often a replica looks whether another has finished.
const POLL: Duration = Duration::from_millis(500);

/// A scan goes on after the pods' deadline, for the next pod's sake, but not for ever.
const DEADLINES_PER_SCAN: u32 = 6;

/// Before an image that could not be scanned is downloaded again.
const AFTER_TRANSIENT_FAILURE: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_secs(300);

pub(super) struct Reports {
    api: Api<ImageReport>,
    config: Arc<Config>,
    scanner: Scanner,
    leases: Leases,
    metrics: Arc<Metrics>,
    /// By the name of the ImageReport.
    loaded: moka::sync::Cache<String, Arc<Report>>,
    scans: Memo<String, Result<Arc<Report>, Failure>>,
}

fn name_of(image: &Resolved, digest: &Digest) -> String {
    ImageReport::name_for(&image.repository, &digest.to_string())
}

/// glibc would keep a scan's buffers, which are half of our memory, for a next one that may be days away.
#[cfg_attr(target_env = "gnu", expect(unsafe_code))]
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

impl Reports {
    pub(super) fn new(
        client: kube::Client,
        config: Arc<Config>,
        layer_cache: Option<&Path>,
        leases: Leases,
        metrics: Arc<Metrics>,
    ) -> Self {
        let cache = layer_cache.map(|dir| Cache::new(dir, LAYER_CACHE_BYTES));
        Self {
            api: Api::all(client),
            scanner: Scanner::new(cache, config.scans.workers).for_tenants(),
            loaded: moka::sync::Cache::builder()
                .max_capacity(256)
                .time_to_live(config.scans.remember_tags)
                .build(),
            scans: Memo::new(config.scans.deadline + AFTER_FAILURE),
            config,
            leases,
            metrics,
        }
    }

    /// A report that needs no scan.
    pub(super) async fn existing(&self, image: &Resolved, digest: &Digest) -> Option<Arc<Report>> {
        let name = name_of(image, digest);
        if let Some(report) = self.loaded.get(&name) {
            return Some(report);
        }
        let report = match self.stored(image, digest).await {
            Some(report) => report,
            None => self.attached(image, digest).await?,
        };
        self.loaded.insert(name, report.clone());
        Some(report)
    }

    fn trusts(&self, repository: &str) -> bool {
        self.config
            .registries
            .trust_reports_from
            .iter()
            .any(|prefix| is_below(repository, prefix))
    }

    async fn stored(&self, image: &Resolved, digest: &Digest) -> Option<Arc<Report>> {
        let name = name_of(image, digest);
        let stored = self
            .api
            .get_opt(&name)
            .await
            .inspect_err(|error| tracing::warn!(%error, "cannot get a report"));
        let stored = stored.ok()??;
        let is_usable = stored.spec.repository == image.repository
            && (stored.spec.origin != ImageReport::ATTACHED || self.trusts(&image.repository));
        let report = stored
            .report()
            .filter(|report| is_usable && report.scanner >= REPORT_VERSION)?;
        if ImageReport::last_used(&stored.metadata)
            < Timestamp::now() - self.config.scans.keep_reports / 10
        {
            let touch = json!({ "metadata": { "annotations": { names::LAST_USED: Timestamp::now().to_string() } } });
            // If this fails the report may be collected, which costs a scan.
            let _ = self
                .api
                .patch(&name, &PatchParams::default(), &Patch::Merge(touch))
                .await;
        }
        Some(Arc::new(report))
    }

    async fn attached(&self, image: &Resolved, digest: &Digest) -> Option<Arc<Report>> {
        if !self.trusts(&image.repository) {
            return None;
        }
        let found = image.remote.attached_report(digest).await;
        let report = found
            .inspect_err(|error| tracing::warn!(%error, "cannot read an attached report"))
            .ok()??;
        // The pod that is waiting needs the report, and not its copy.
        tokio::spawn(self.store(image, digest, ImageReport::ATTACHED, &report));
        Some(Arc::new(report))
    }

    /// A report that cannot be stored is still used.
    fn store(
        &self,
        image: &Resolved,
        digest: &Digest,
        origin: &str,
        report: &Report,
    ) -> impl Future<Output = ()> + use<> {
        let (api, name) = (self.api.clone(), name_of(image, digest));
        let object = ImageReport::of(&image.repository, &digest.to_string(), origin, report);
        let references = vec![
            image.reference.to_string(),
            format!("{}@{}", image.repository, image.remote.digest),
        ];
        async move {
            let Some(mut object) = object else {
                return tracing::warn!(report = name, "the report is too large to store");
            };
            object.spec.references = references;
            object
                .annotations_mut()
                .insert(names::LAST_USED.to_owned(), Timestamp::now().to_string());
            let write = async {
                object.metadata.resource_version = api
                    .get_metadata_opt(&name)
                    .await?
                    .and_then(|old| old.resource_version());
                match object.metadata.resource_version {
                    Some(_) => api.replace(&name, &PostParams::default(), &object).await,
                    None => api.create(&PostParams::default(), &object).await,
                }
            };
            if let Err(error) = write.await {
                tracing::warn!(%error, report = name, "cannot store the report");
            }
        }
    }

    /// The outcome of a scan, which is started if need be.
    pub(super) async fn scanned(
        self: &Arc<Self>,
        image: &Arc<Resolved>,
        digest: &Digest,
        may_start: bool,
    ) -> Result<Arc<Report>, Unread> {
        let name = name_of(image, digest);
        let holds = |age, outcome: &Result<_, Failure>| match outcome {
            Ok(_) => age < 2 * self.config.scans.remember_tags,
            Err(failure) => {
                age < if failure.is_transient {
                    AFTER_TRANSIENT_FAILURE
                } else {
                    AFTER_FAILURE
                }
            }
        };
        let start = || {
            let (reports, image, digest) = (self.clone(), image.clone(), digest.clone());
            async move { reports.share_scan(&image, &digest).await }
        };
        let outcome = if may_start {
            self.scans.get(&name, Instant::now(), holds, start).await
        } else {
            self.scans.peek(&name)
        };
        outcome.ok_or(Unread::Pending)?.map_err(Unread::Failed)
    }

    async fn share_scan(&self, image: &Resolved, digest: &Digest) -> Result<Arc<Report>, Failure> {
        let mut claim = self.leases.claim(&name_of(image, digest));
        let outcome = loop {
            // If the API server cannot say who has the claim, a second scan is better than none.
            let is_ours = claim.try_hold().await != Some(false);
            if let Some(report) = self.stored(image, digest).await {
                break Ok(report);
            }
            if is_ours {
                let mut scan = std::pin::pin!(self.scan(image, digest));
                break tokio::select! {
                    outcome = &mut scan => outcome,
                    () = claim.keep() => scan.await,
                };
            }
            tokio::time::sleep(POLL).await;
        };
        claim.release().await;
        outcome
    }

    async fn scan(&self, image: &Resolved, digest: &Digest) -> Result<Arc<Report>, Failure> {
        let (started, repository) = (Instant::now(), &image.repository);
        tracing::info!(repository, %digest, "scanning");
        let limit = self.config.scans.deadline * DEADLINES_PER_SCAN;
        let outcome = match tokio::time::timeout(
            limit,
            self.scanner.scan_remote(&image.remote, digest),
        )
        .await
        {
            Ok(scanned) => scanned.map_err(Failure::from),
            Err(_) => Err(Failure {
                message: "the scan took too long".into(),
                is_transient: false,
            }),
        };
        let seconds = started.elapsed().as_secs_f64();
        return_free_memory();
        self.metrics
            .scans
            .get_or_create(&[("outcome", if outcome.is_ok() { "done" } else { "failed" })])
            .inc();
        self.metrics.scan_seconds.observe(seconds);
        let report = outcome
            .inspect_err(|failure| tracing::warn!(repository, %digest, error = %failure.message, "the scan failed"))?;
        tracing::info!(repository, %digest, seconds, "scanned");
        self.store(image, digest, ImageReport::SCANNED, &report)
            .await;
        Ok(Arc::new(report))
    }
}
