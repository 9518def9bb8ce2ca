//! A work queue in which each key stands once, at the earliest time that anyone asked for.

use crate::mirror::Key;
use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, PoisonError},
    time::Duration,
};
use tokio::{sync::Notify, time::Instant};

#[derive(Default)]
pub(super) struct Queue {
    entries: Mutex<Entries>,
    added: Notify,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Key, Instant>,
    by_time: BTreeSet<(Instant, Key)>,
}

impl Queue {
    pub(super) fn add(&self, key: &Key, delay: Duration) {
        let (mut entries, due) = (
            self.entries.lock().unwrap_or_else(PoisonError::into_inner),
            Instant::now() + delay,
        );
        if entries.by_key.get(key).is_none_or(|earlier| due < *earlier) {
            if let Some(later) = entries.by_key.insert(key.clone(), due) {
                entries.by_time.remove(&(later, key.clone()));
            }
            entries.by_time.insert((due, key.clone()));
            self.added.notify_one();
        }
    }

    /// It loses no key if it is cancelled.
    pub(super) async fn next(&self) -> Key {
        loop {
            let due = {
                let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
                match entries.by_time.first().cloned() {
                    Some((due, key)) if due <= Instant::now() => {
                        entries.by_time.pop_first();
                        entries.by_key.remove(&key);
                        return key;
                    }
                    first => {
                        first.map_or(Instant::now() + Duration::from_secs(3600), |(due, _)| due)
                    }
                }
            };
            let _ = tokio::time::timeout_at(due, self.added.notified()).await;
        }
    }
}
