//! The section `fleet`: what an administrator says of the nodes that may yet join.

use super::{DAY, section};
use cudafit_cluster::{
    fleet::{DeclaredPool, Pool},
    names,
};
use serde::Deserialize;
use std::time::Duration;

section!(Fleet {
    complete: Option<bool> = None,
    cluster_autoscaler: Option<bool> = None,
    pools: Vec<DeclaredPool> = Vec::new(),
    #[serde(with = "humantime_serde")]
    remember_pools: Duration = DAY,
});

impl Fleet {
    /// They are no error, since they only cannot be steered by.
    pub(super) fn warn_of_invalid_labels(&self) {
        for pool in &self.pools {
            for (key, value) in &pool.labels {
                if !names::is_label(key, value) {
                    tracing::warn!(pool = pool.name, key, value, "no node can have this label");
                }
            }
        }
    }

    pub(crate) fn pools(&self) -> Vec<Pool> {
        self.pools.iter().map(DeclaredPool::pool).collect()
    }
}
