//! Keeps, for each object of one kind, only what we need of it. Whole objects would not fit in memory.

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

/// A page of whole objects is the peak of our memory.
const PAGE_SIZE: u32 = 100;

/// `NAME` or `NAMESPACE/NAME`.
pub(crate) type Key = Arc<str>;

pub(crate) struct Mirror<V> {
    items: Mutex<BTreeMap<Key, Arc<V>>>,
    is_synced: AtomicBool,
}

impl<V> Default for Mirror<V> {
    fn default() -> Self {
        Self {
            items: Mutex::default(),
            is_synced: AtomicBool::new(false),
        }
    }
}

impl<V: PartialEq> Mirror<V> {
    pub(crate) fn items(&self) -> MutexGuard<'_, BTreeMap<Key, Arc<V>>> {
        self.items.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.is_synced.load(Relaxed)
    }

    /// Runs for ever. While the API server is away, the last known state stays.
    pub(crate) async fn follow<K>(
        &self,
        api: Api<K>,
        config: watcher::Config,
        mut slim: impl FnMut(K) -> Option<V>,
        changed: impl Fn(&Key),
    ) where
        K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let key_of = |object: &K| -> Key {
            object
                .namespace()
                .map_or(object.name_any(), |namespace| {
                    format!("{namespace}/{}", object.name_any())
                })
                .into()
        };
        let set = |key: Key, value: Option<V>| {
            let mut items = self.items();
            if items.get(&key).map(Arc::as_ref) != value.as_ref() {
                match value {
                    Some(value) => items.insert(key.clone(), Arc::new(value)),
                    None => items.remove(&key),
                };
                drop(items);
                changed(&key);
            }
        };
        let mut unlisted = HashSet::new();
        let mut events = watcher(api, config.page_size(PAGE_SIZE))
            .default_backoff()
            .boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => unlisted = self.items().keys().cloned().collect(),
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                    let key = key_of(&object);
                    unlisted.remove(&key);
                    set(key, slim(object));
                }
                Ok(watcher::Event::Delete(object)) => set(key_of(&object), None),
                Ok(watcher::Event::InitDone) => {
                    std::mem::take(&mut unlisted)
                        .into_iter()
                        .for_each(|key| set(key, None));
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
}
