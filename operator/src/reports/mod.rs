//! The reports that need no scan: those in memory, those in the cluster, and those attached to their images.
//!
//! Only the caches here hold reports, so their memory does not grow with the number of images that pods name.

mod build;
mod loaded;
mod storage;

pub(crate) use build::{Build, Remote};
pub(crate) use loaded::Loaded;

use crate::{
    config::Config,
    images::Patience,
    lanes::Lanes,
    single_flight::SingleFlight,
    weighed::{self, WeighedCache},
};
use cudafit_cluster::{plan::Unread, policy::Policy};
use cudafit_compat::Report;
use cudafit_gather::reports::{self, ReportFinder};
use std::{sync::Arc, time::Duration};
use storage::Storage;
use tokio::{sync::Semaphore, time::Instant};

pub(crate) const LOADED_MIB: u32 = 48;
const UNSTORED_MIB: u32 = 48;

/// A running pod is looked at again within a day.
const FORGET_UNSTORED_AFTER: Duration = Duration::from_secs(2 * 24 * 3600);

/// Each is held in several forms while it is read.
const STORED_READ_AT_ONCE: usize = 8;
const ATTACHED_READ_AT_ONCE_PER_REGISTRY: usize = 8;

/// Among many images, a report may have left the cache again by the time that its pod comes back for it.
const WAIT_OF_WHOEVER_BEGINS: Duration = Duration::from_millis(250);

/// Before a registry that could not be asked for a newer report is asked again.
const AFTER_FAILURE: Duration = Duration::from_secs(10);

pub(crate) struct Reports {
    storage: Storage,
    finder: ReportFinder,
    remember: Duration,
    reads_of_stored: Semaphore,
    reads_of_attached: Lanes<String>,
    /// All four by the name of the ImageReport.
    loaded: WeighedCache<Arc<str>, Loaded>,
    /// Scanned ones that the cluster has not taken. Making one again would gate its pods again.
    unstored: WeighedCache<Arc<str>, Loaded>,
    /// Whether one was found.
    searches: SingleFlight<Arc<str>, bool>,
    /// Whether the registry could be asked for a newer attached one.
    corrections: SingleFlight<Arc<str>, bool>,
}

impl Reports {
    pub(crate) fn new(client: &kube::Client, config: &Config, policy: &Policy) -> Self {
        let remember = config.scans.remember_tags;
        Self {
            storage: Storage::new(client.clone(), config.scans.keep_reports),
            finder: ReportFinder::new(client.clone(), policy),
            remember,
            reads_of_stored: Semaphore::new(STORED_READ_AT_ONCE),
            reads_of_attached: Lanes::new(ATTACHED_READ_AT_ONCE_PER_REGISTRY),
            // It outlasts every resolution that has seen it.
            loaded: weighed::cache(LOADED_MIB)
                .time_to_live(2 * remember)
                .build(),
            unstored: weighed::cache(UNSTORED_MIB)
                .time_to_idle(FORGET_UNSTORED_AFTER)
                .build(),
            searches: SingleFlight::new(remember),
            corrections: SingleFlight::new(remember),
        }
    }

    /// `absence_holds` is how long it is believed that there is none.
    pub(crate) async fn find(
        self: &Arc<Self>,
        build: &Build,
        absence_holds: Duration,
        patience: Patience,
    ) -> Result<Option<Arc<Loaded>>, Unread> {
        if !self.loaded.contains_key(&build.name) {
            let search = self.search(build, absence_holds, patience.until).await;
            search.ok_or(Unread::Pending)?;
        }
        match self.loaded.get(&build.name) {
            Some(known) if known.is_attached => self.newest(build, known, patience).await.map(Some),
            other => Ok(other),
        }
    }

    /// Looks for the report again, unless that has been done lately. A deleted one is then forgotten.
    pub(crate) async fn refresh(self: &Arc<Self>, build: &Build, until: Instant) {
        self.search(build, self.remember, until).await;
    }

    async fn search(
        self: &Arc<Self>,
        build: &Build,
        absence_holds: Duration,
        until: Instant,
    ) -> Option<bool> {
        let holds = |age, was_found: &bool| {
            if *was_found {
                age < self.remember && self.loaded.contains_key(&build.name)
            } else {
                age < absence_holds
            }
        };
        let mut has_begun = false;
        let load = || {
            has_begun = true;
            let reports = self.clone();
            let build = build.clone();
            async move { reports.load(&build).await }
        };
        let found = self.searches.get(&build.name, until, holds, load).await;
        if found.is_some() || !has_begun {
            return found;
        }
        let soon = Instant::now() + WAIT_OF_WHOEVER_BEGINS;
        self.searches.wait(&build.name, soon).await
    }

    /// Brings the report into memory, and says whether there is one.
    pub(crate) async fn load(&self, build: &Build) -> bool {
        let stored = self.stored(build).await.map_err(log);
        let is_surely_unstored = stored.is_ok();
        let mut found = stored.ok().flatten();
        if found.is_none() {
            found = self.attached(build).await;
        }
        if found.is_none() {
            found = self.unstored(build).await;
        }
        match found {
            Some(loaded) => self.loaded.insert(build.name.clone(), loaded),
            None if is_surely_unstored => self.loaded.invalidate(&build.name),
            None => {}
        }
        self.loaded.contains_key(&build.name)
    }

    async fn stored(&self, build: &Build) -> Result<Option<Arc<Loaded>>, reports::Error> {
        let _permit = self.reads_of_stored.acquire().await;
        let repository = &build.remote.repository;
        let Some(stored) = self.finder.stored(repository, &build.digest).await? else {
            return Ok(None);
        };
        self.storage.note_use(build, stored.last_used).await;
        Ok(Some(Loaded::new(stored.report, stored.is_copy_of_attached)))
    }

    async fn attached(&self, build: &Build) -> Option<Arc<Loaded>> {
        let loaded = Loaded::attached(self.ask_registry(build).await.map_err(log).ok()??);
        let _ = self.storage.store(build, &loaded).await;
        Some(loaded)
    }

    async fn ask_registry(&self, build: &Build) -> Result<Option<Report>, reports::Error> {
        let Remote {
            repository, image, ..
        } = &*build.remote;
        let _permit = self
            .reads_of_attached
            .enter(build.registry().to_owned())
            .await;
        self.finder.attached(repository, image, &build.digest).await
    }

    async fn unstored(&self, build: &Build) -> Option<Arc<Loaded>> {
        let loaded = self.unstored.get(&build.name)?;
        if !loaded.is_too_large() {
            self.store(build, &loaded).await;
        }
        Some(loaded)
    }

    /// Takes what a scan has made.
    pub(crate) async fn add(&self, build: &Build, report: Report) {
        let loaded = Loaded::scanned(report);
        self.unstored.insert(build.name.clone(), loaded.clone());
        self.store(build, &loaded).await;
        self.loaded.insert(build.name.clone(), loaded);
    }

    async fn store(&self, build: &Build, loaded: &Loaded) {
        match self.storage.store(build, loaded).await {
            Ok(()) => self.unstored.invalidate(&build.name),
            Err(storage::Error::TooLarge) => loaded.note_too_large(),
            Err(storage::Error::Api(_)) => {}
        }
    }

    /// `known`, or the report that has been attached in its place.
    async fn newest(
        self: &Arc<Self>,
        build: &Build,
        known: Arc<Loaded>,
        patience: Patience,
    ) -> Result<Arc<Loaded>, Unread> {
        // Only a pod that is about to be rejected waits for the registry to say that nothing has changed.
        let must_ask = patience.asked_after.is_some();
        let until = if must_ask {
            patience.until
        } else {
            Instant::now()
        };
        let holds = |age, could_ask: &bool| {
            let lifetime = if *could_ask {
                self.remember
            } else {
                AFTER_FAILURE
            };
            age < lifetime && patience.accepts(age)
        };
        let correct = || self.clone().correct(build.clone(), known.fingerprint);
        let could_ask = self
            .corrections
            .get(&build.name, until, holds, correct)
            .await;
        if must_ask && could_ask != Some(true) {
            return Err(Unread::Pending);
        }
        Ok(self.loaded.get(&build.name).unwrap_or(known))
    }

    /// Returns whether the registry could be asked.
    async fn correct(self: Arc<Self>, build: Build, known: u128) -> bool {
        let Ok(attached) = self.ask_registry(&build).await.map_err(log) else {
            return false;
        };
        if let Some(newest) = attached.map(Loaded::attached)
            && newest.fingerprint != known
        {
            let _ = self.storage.store(&build, &newest).await;
            self.loaded.insert(build.name, newest);
        }
        true
    }
}

fn log(error: reports::Error) {
    tracing::warn!(%error, "cannot look for a report");
}
