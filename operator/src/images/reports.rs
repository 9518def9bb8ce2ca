//! Gets a build's report, by a scan if there is none, and keeps it in the cluster. Replicas share each scan by a lease.

use super::patience::Patience;
use crate::{
    allocator, config::Config, lease::Leases, metrics::Metrics, single_flight::SingleFlight,
};
use cudafit_cluster::{
    crd::ImageReport,
    names,
    plan::{ReadFailure, Unread},
    policy::Policy,
};
use cudafit_compat::Report;
use cudafit_gather::reports::{self, Existing, ReportFinder, Stored};
use cudafit_image::{Cache, Digest, Reference, RemoteImage, Scanner};
use cudafit_text as text;
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::json;
use std::{path::Path, sync::Arc, time::Duration};
use tokio::time::Instant;

const LAYER_CACHE_BYTES: u64 = 256 << 20;
const MAX_LOADED: u64 = 256;

/// A failure's message goes into a pod's condition.
const MAX_FAILURE_BYTES: usize = 600;

/// How often a replica looks whether another has finished.
const POLL: Duration = Duration::from_millis(500);

/// A scan goes on after the pods' deadline, for the next pod's sake, but not for ever.
const DEADLINES_PER_SCAN: u32 = 6;

/// A report's use is noted this often in the time after which it would be collected.
const USES_NOTED_IN_A_LIFE: u32 = 10;

/// Before an image that could not be scanned is downloaded again.
const AFTER_TRANSIENT_FAILURE: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_secs(300);

/// An image that a registry has confirmed.
pub(super) struct Remote {
    pub(super) reference: Reference,
    pub(super) repository: String,
    pub(super) image: RemoteImage,
}

impl Remote {
    /// Of the ImageReport for one of its builds.
    fn report_name(&self, digest: &Digest) -> String {
        ImageReport::name_for(&self.repository, &digest.to_string())
    }
}

pub(crate) struct Loaded {
    pub(crate) report: Report,
    /// Of its content, so that what was decided from another report is not used.
    pub(super) fingerprint: u128,
    /// It came from the registry, where it may be replaced.
    is_attached: bool,
}

impl Loaded {
    fn scanned(report: Report) -> Arc<Self> {
        Self::new(report, false)
    }

    fn attached(report: Report) -> Arc<Self> {
        Self::new(report, true)
    }

    fn new(report: Report, is_attached: bool) -> Arc<Self> {
        let fingerprint =
            xxhash_rust::xxh3::xxh3_128(&serde_json::to_vec(&report).unwrap_or_default());
        Arc::new(Self {
            report,
            fingerprint,
            is_attached,
        })
    }
}

pub(super) fn failure_of(error: cudafit_image::Error) -> ReadFailure {
    let message = text::shorten(&text::error_chain(&error), MAX_FAILURE_BYTES).into();
    ReadFailure {
        message,
        is_transient: error.is_transient(),
    }
}

type Scan = Result<Arc<Loaded>, ReadFailure>;

pub(crate) struct Reports {
    api: Api<ImageReport>,
    finder: ReportFinder,
    config: Arc<Config>,
    scanner: Scanner,
    leases: Leases,
    metrics: Arc<Metrics>,
    /// All three by the name of the ImageReport.
    loaded: moka::sync::Cache<String, Arc<Loaded>>,
    scans: SingleFlight<String, Scan>,
    /// The newest attached report. `None` if the registry could not be asked.
    corrections: SingleFlight<String, Option<Arc<Loaded>>>,
}

impl Reports {
    pub(crate) fn new(
        client: &kube::Client,
        config: Arc<Config>,
        policy: &Policy,
        layer_cache: Option<&Path>,
        leases: Leases,
        metrics: Arc<Metrics>,
    ) -> Self {
        let cache = layer_cache.map(|dir| Cache::new(dir, LAYER_CACHE_BYTES));
        Self {
            api: Api::all(client.clone()),
            finder: ReportFinder::new(client.clone(), policy),
            scanner: Scanner::new(cache, config.scans.workers).for_tenants(),
            loaded: moka::sync::Cache::builder()
                .max_capacity(MAX_LOADED)
                .time_to_live(config.scans.remember_tags)
                .build(),
            scans: SingleFlight::new(config.scans.deadline + AFTER_FAILURE),
            corrections: SingleFlight::new(config.scans.remember_tags),
            config,
            leases,
            metrics,
        }
    }

    /// A report that needs no scan.
    pub(super) async fn existing(&self, remote: &Remote, digest: &Digest) -> Option<Arc<Loaded>> {
        let name = remote.report_name(digest);
        if let Some(loaded) = self.loaded.get(&name) {
            return Some(loaded);
        }
        let loaded = match self
            .finder
            .existing(&remote.repository, &remote.image, digest, log)
            .await?
        {
            Existing::Stored(stored) => self.note_use(&name, stored).await,
            Existing::Attached(report) => {
                // The pod that is waiting needs the report, and not its copy.
                tokio::spawn(store(
                    self.api.clone(),
                    object_of(remote, digest, ImageReport::ATTACHED, &report),
                ));
                Loaded::attached(report)
            }
        };
        self.loaded.insert(name, loaded.clone());
        Some(loaded)
    }

    /// `known`, or the report that has been attached in its place.
    pub(super) async fn newest(
        self: &Arc<Self>,
        remote: &Arc<Remote>,
        digest: &Digest,
        known: &Arc<Loaded>,
        patience: Patience,
    ) -> Result<Arc<Loaded>, Unread> {
        if !known.is_attached {
            return Ok(known.clone());
        }
        // Only a pod that is about to be rejected waits for the registry to say that nothing has changed.
        let must_ask = patience.asked_after.is_some();
        let until = if must_ask {
            patience.until
        } else {
            Instant::now()
        };
        let name = remote.report_name(digest);
        // Another pod's resolution may have brought a later one.
        let known = self.loaded.get(&name).unwrap_or_else(|| known.clone());
        let answer = self.corrections.get(
            &name,
            until,
            |age, newest| age < self.lifetime_of_answer(newest) && patience.accepts(age),
            || {
                self.clone()
                    .load_newest(remote.clone(), digest.clone(), known.clone())
            },
        );
        match answer.await.flatten() {
            Some(newest) => Ok(newest),
            None if must_ask => Err(Unread::Pending),
            None => Ok(known),
        }
    }

    fn lifetime_of_answer(&self, newest: &Option<Arc<Loaded>>) -> Duration {
        match newest {
            Some(_) => self.config.scans.remember_tags,
            None => AFTER_TRANSIENT_FAILURE,
        }
    }

    /// `None` if the registry could not be asked.
    async fn load_newest(
        self: Arc<Self>,
        remote: Arc<Remote>,
        digest: Digest,
        known: Arc<Loaded>,
    ) -> Option<Arc<Loaded>> {
        let correction = self
            .finder
            .correction_of(&known.report, &remote.repository, &remote.image, &digest)
            .await;
        let Some(report) = correction.map_err(log).ok()? else {
            return Some(known);
        };
        let object = object_of(&remote, &digest, ImageReport::ATTACHED, &report);
        store(self.api.clone(), object).await;
        let corrected = Loaded::attached(report);
        self.loaded
            .insert(remote.report_name(&digest), corrected.clone());
        Some(corrected)
    }

    async fn note_use(&self, name: &str, stored: Stored) -> Arc<Loaded> {
        let now = Timestamp::now();
        if stored.last_used < now - self.config.scans.keep_reports / USES_NOTED_IN_A_LIFE {
            let touch =
                json!({ "metadata": { "annotations": { names::LAST_USED: now.to_string() } } });
            // If this fails the report may be collected, which costs a scan.
            let _ = self
                .api
                .patch(name, &PatchParams::default(), &Patch::Merge(touch))
                .await;
        }
        Loaded::new(stored.report, stored.is_copy_of_attached)
    }

    /// The outcome of a scan, which is started if need be.
    pub(super) async fn scanned(
        self: &Arc<Self>,
        remote: &Arc<Remote>,
        digest: &Digest,
        may_start: bool,
    ) -> Result<Arc<Loaded>, Unread> {
        let name = remote.report_name(digest);
        let scan = if may_start {
            let scan = self.scans.get(
                &name,
                Instant::now(),
                |age, scan| age < self.lifetime_of(scan),
                || self.clone().share_scan(remote.clone(), digest.clone()),
            );
            scan.await
        } else {
            self.scans.peek(&name)
        };
        scan.ok_or(Unread::Pending)?.map_err(Unread::Failed)
    }

    fn lifetime_of(&self, scan: &Scan) -> Duration {
        match scan {
            // Until every name that was resolved before the report was stored has been resolved again.
            Ok(_) => 2 * self.config.scans.remember_tags,
            Err(failure) if failure.is_transient => AFTER_TRANSIENT_FAILURE,
            Err(_) => AFTER_FAILURE,
        }
    }

    async fn share_scan(self: Arc<Self>, remote: Arc<Remote>, digest: Digest) -> Scan {
        let name = remote.report_name(&digest);
        let mut lock = self.leases.lock(&name);
        let scan = loop {
            // If the API server cannot say who has the lease, a second scan is better than none.
            let is_ours = lock.try_hold().await != Some(false);
            match self.finder.stored(&remote.repository, &digest).await {
                Ok(Some(stored)) => break Ok(self.note_use(&name, stored).await),
                Ok(None) => {}
                Err(error) => log(error),
            }
            if is_ours {
                let mut scan = std::pin::pin!(self.scan(&remote, &digest));
                break tokio::select! {
                    outcome = &mut scan => outcome,
                    () = lock.keep() => scan.await,
                };
            }
            tokio::time::sleep(POLL).await;
        };
        lock.release().await;
        scan
    }

    async fn scan(&self, remote: &Remote, digest: &Digest) -> Scan {
        let started = Instant::now();
        let repository = &remote.repository;
        tracing::info!(repository, %digest, "scanning");
        let limit = self.config.scans.deadline * DEADLINES_PER_SCAN;
        let outcome = match tokio::time::timeout(
            limit,
            self.scanner.scan_remote(&remote.image, digest),
        )
        .await
        {
            Ok(scanned) => scanned.map_err(failure_of),
            Err(_) => Err(ReadFailure {
                message: "the scan took too long".into(),
                is_transient: false,
            }),
        };
        let seconds = started.elapsed().as_secs_f64();
        // A scan's buffers are half of our memory, and the next scan may be days away.
        allocator::return_free_memory();
        let label = if outcome.is_ok() { "done" } else { "failed" };
        self.metrics
            .scans
            .get_or_create(&[("outcome", label)])
            .inc();
        self.metrics.scan_seconds.observe(seconds);
        let report = outcome
            .inspect_err(|failure| tracing::warn!(repository, %digest, error = %failure.message, "the scan failed"))?;
        tracing::info!(repository, %digest, seconds, "scanned");
        store(
            self.api.clone(),
            object_of(remote, digest, ImageReport::SCANNED, &report),
        )
        .await;
        Ok(Loaded::scanned(report))
    }
}

fn log(error: reports::Error) {
    tracing::warn!(%error, "cannot look for a report");
}

fn object_of(
    remote: &Remote,
    digest: &Digest,
    origin: &str,
    report: &Report,
) -> Option<ImageReport> {
    let Some(mut object) = ImageReport::of(&remote.repository, &digest.to_string(), origin, report)
    else {
        tracing::warn!(
            report = remote.report_name(digest),
            "the report is too large to store"
        );
        return None;
    };
    let by_digest = format!("{}@{}", remote.repository, remote.image.digest);
    object.spec.references = vec![remote.reference.to_string(), by_digest];
    object
        .annotations_mut()
        .insert(names::LAST_USED.to_owned(), Timestamp::now().to_string());
    Some(object)
}

/// A report that cannot be stored is still used.
async fn store(api: Api<ImageReport>, object: Option<ImageReport>) {
    let Some(object) = object else { return };
    let name = object.name_any();
    if let Err(error) = create_or_replace(&api, &name, object).await {
        tracing::warn!(%error, report = name, "cannot store the report");
    }
}

async fn create_or_replace(
    api: &Api<ImageReport>,
    name: &str,
    mut object: ImageReport,
) -> kube::Result<ImageReport> {
    let Some(old) = api.get_metadata_opt(name).await? else {
        return api.create(&PostParams::default(), &object).await;
    };
    object.metadata.resource_version = old.resource_version();
    api.replace(name, &PostParams::default(), &object).await
}
