//! Caches that are bounded by the memory of what they hold, since one report can be a thousand times another.

use moka::{
    policy::EvictionPolicy,
    sync::{Cache, CacheBuilder},
};
use std::{hash::Hash, sync::Arc};

pub(crate) trait Weighed {
    /// Roughly its size in memory, with that of its key.
    fn bytes(&self) -> usize;
}

pub(crate) type WeighedCache<K, V> = Cache<K, Arc<V>>;

/// The entry that was used longest ago goes first.
pub(crate) fn cache<K, V>(mebibytes: u32) -> CacheBuilder<K, Arc<V>, WeighedCache<K, V>>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Weighed + Send + Sync + 'static,
{
    let capacity = mebibytes << 20;
    // What is heavier than the cache would never be kept, and so would be made again for ever.
    let heaviest = capacity / 4 * 3;
    Cache::builder()
        .max_capacity(capacity.into())
        .eviction_policy(EvictionPolicy::lru())
        .weigher(move |_, value: &Arc<V>| value.bytes().min(heaviest as usize) as u32)
}
