//! A semaphore for each key, so that one key's work waits for itself and for no other's.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, Weak},
};
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

pub(crate) type Permit = Result<OwnedSemaphorePermit, AcquireError>;

pub(crate) struct Lanes<K> {
    width: usize,
    open: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Hash + Eq> Lanes<K> {
    pub(crate) fn new(width: usize) -> Self {
        Self {
            width,
            open: Mutex::default(),
        }
    }

    pub(crate) async fn enter(&self, key: K) -> Permit {
        self.lane(key).acquire_owned().await
    }

    fn lane(&self, key: K) -> Arc<Semaphore> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lane) = open.get(&key).and_then(Weak::upgrade) {
            return lane;
        }
        // Sweeping only in place of growing keeps the cost of each call constant.
        if open.len() == open.capacity() {
            open.retain(|_, lane| lane.strong_count() > 0);
        }
        let lane = Arc::new(Semaphore::new(self.width));
        open.insert(key, Arc::downgrade(&lane));
        lane
    }
}
