//! Keeps a record of each object of one cluster-scoped kind. Unlike kube's store, it signals only when a record changes.

use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use std::{
    collections::{BTreeMap, HashSet},
    fmt::Debug,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use tokio::sync::Notify;

/// A page of whole objects is the peak of our memory.
pub(crate) const PAGE_SIZE: u32 = 100;

type Name = Arc<str>;

pub(super) struct Store<Record> {
    records: Mutex<BTreeMap<Name, Arc<Record>>>,
    is_synced: AtomicBool,
    changed: Arc<Notify>,
}

impl<Record: PartialEq> Store<Record> {
    pub(super) fn new(changed: &Arc<Notify>) -> Self {
        Self {
            records: Mutex::default(),
            is_synced: AtomicBool::new(false),
            changed: changed.clone(),
        }
    }

    pub(super) fn records(&self) -> MutexGuard<'_, BTreeMap<Name, Arc<Record>>> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_synced(&self) -> bool {
        self.is_synced.load(Relaxed)
    }

    /// Runs for ever. While the API server is away, the last known state stays.
    pub(super) async fn follow<K>(
        &self,
        api: Api<K>,
        config: watcher::Config,
        mut record_of: impl FnMut(&K) -> Option<Record>,
    ) where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let mut unlisted = HashSet::new();
        let mut events = watcher(api, config.page_size(PAGE_SIZE))
            .default_backoff()
            .boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => unlisted = self.records().keys().cloned().collect(),
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                    let name = Name::from(object.name_any());
                    unlisted.remove(&name);
                    self.set(name, record_of(&object));
                }
                Ok(watcher::Event::Delete(object)) => self.set(object.name_any().into(), None),
                Ok(watcher::Event::InitDone) => {
                    for name in std::mem::take(&mut unlisted) {
                        self.set(name, None);
                    }
                    self.is_synced.store(true, Relaxed);
                }
                // The cluster does not serve this kind, so there are none.
                Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                    if status.code == 404 =>
                {
                    self.is_synced.store(true, Relaxed);
                }
                Err(error) => {
                    tracing::warn!(%error, kind = %K::kind(&()), "cannot watch; trying again")
                }
            }
        }
    }

    fn set(&self, name: Name, record: Option<Record>) {
        let mut records = self.records();
        if records.get(&name).map(Arc::as_ref) == record.as_ref() {
            return;
        }
        match record {
            Some(record) => records.insert(name, Arc::new(record)),
            None => records.remove(&name),
        };
        self.changed.notify_one();
    }
}
