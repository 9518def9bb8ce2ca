//! Finds out whether a container's DRA claims give it a GPU.

use crate::{failures::Failure, images::Patience, lookups::Lookups};
use cudafit_cluster::{
    plan::Unread,
    pod::{Claim, GpuContainer},
};
use cudafit_gather::claims;
use kube::Client;
use std::time::Duration;

const MEMORY: Duration = Duration::from_secs(30);

/// A claim may be applied just after its pod.
const MEMORY_OF_MISSING: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    namespace: String,
    claim: Claim,
}

pub(super) struct Claims {
    client: Client,
    /// Whether a claim is for a GPU. `None` if it does not exist.
    lookups: Lookups<Key, Option<bool>>,
}

impl Claims {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            lookups: Lookups::new("the API server", MEMORY),
        }
    }

    pub(super) async fn give_gpu(
        &self,
        namespace: &str,
        container: &GpuContainer,
        patience: Patience,
    ) -> Result<bool, Unread> {
        let mut has_gpu = container.claims.is_empty();
        for claim in &container.claims {
            let key = Key {
                namespace: namespace.to_owned(),
                claim: claim.clone(),
            };
            let ask = || read(self.client.clone(), key.clone());
            has_gpu |= self.lookups.get(&key, patience, lifetime, ask).await? == Some(true);
        }
        Ok(has_gpu)
    }
}

async fn read(client: Client, key: Key) -> Result<Option<bool>, Failure> {
    let answer = claims::is_for_gpu(&client, &key.namespace, &key.claim).await;
    answer.map_err(|error| Failure::of_api("the pod's resource claim", &error))
}

fn lifetime(answer: &Option<bool>) -> Duration {
    match answer {
        Some(_) => MEMORY,
        None => MEMORY_OF_MISSING,
    }
}
