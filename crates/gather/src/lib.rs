//! The reads that come before a plan. The operator and the plugin share them, so that they plan from the same facts.
//!
//! What to do about a failed read is left to the caller. This crate has no stable interface.

#![doc(hidden)]

pub mod claims;
pub mod pull_secrets;
pub mod reports;

use cudafit_cluster::names::is_object_name;
use kube::Api;
use serde::de::DeserializeOwned;

/// `None` if there is no such object. The name comes from a pod or a manifest, so it may be no name at all.
pub async fn get_named<K: Clone + DeserializeOwned + std::fmt::Debug>(
    api: &Api<K>,
    name: &str,
) -> kube::Result<Option<K>> {
    if !is_object_name(name) {
        return Ok(None);
    }
    match api.get(name).await {
        // Also where the cluster does not serve the kind, which `get_opt` takes for an error.
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        outcome => outcome.map(Some),
    }
}
