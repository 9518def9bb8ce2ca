//! Tries a patch on a new pod in a dry run first, because a policy that refuses it would make the pod's creation fail.

use crate::single_flight::SingleFlight;
use cudafit_cluster::{decode::Decoded, pod};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client, Resource,
    api::PostParams,
    core::{Request, admission::AdmissionRequest},
};
use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};
use tokio::time::{Instant, timeout};

/// By this our webhooks know a rehearsal, which passes through them too.
const FIELD_MANAGER: &str = "cudafit-rehearsal";

/// A controller's pods are alike, and it tries again if a new policy refuses one.
const HOLDS_FOR_A_CONTROLLER: Duration = Duration::from_secs(30);

/// Nothing tries again for a bare pod, so only those that come together share an answer. Nor is a silence kept longer.
const HOLDS_BRIEFLY: Duration = Duration::from_secs(1);

/// No webhook call lasts longer.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Reception {
    Accepted,
    /// With the API server's message.
    Refused(Arc<str>),
    Unknown,
}

pub(crate) struct Rehearsals {
    client: Client,
    hasher: RandomState,
    receptions: SingleFlight<u64, Reception>,
}

/// Anyone can claim so, but only for a dry run, which creates nothing.
pub(super) fn is_rehearsal<K: Resource>(request: &AdmissionRequest<K>) -> bool {
    let options = request.options.as_ref();
    request.dry_run && options.is_some_and(|options| options.0["fieldManager"] == FIELD_MANAGER)
}

impl Rehearsals {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            hasher: RandomState::new(),
            receptions: SingleFlight::new(HOLDS_FOR_A_CONTROLLER),
        }
    }

    pub(super) async fn reception(
        &self,
        namespace: &str,
        pod: &Pod,
        patch: &json_patch::Patch,
        until: Instant,
    ) -> Reception {
        let changes = serde_json::to_vec(patch).unwrap_or_default();
        let (key, lifetime) = match pod::controller_of(&pod.metadata) {
            Some(owner) => (
                self.hasher.hash_one((namespace, changes, &owner.uid)),
                HOLDS_FOR_A_CONTROLLER,
            ),
            None => {
                let spec = serde_json::to_vec(&pod.spec).unwrap_or_default();
                let marks = (&pod.metadata.labels, &pod.metadata.annotations);
                let key = self.hasher.hash_one((namespace, changes, spec, marks));
                (key, HOLDS_BRIEFLY)
            }
        };
        let holds = |age, reception: &Reception| match reception {
            Reception::Accepted => age < lifetime,
            Reception::Refused(_) | Reception::Unknown => age < HOLDS_BRIEFLY,
        };
        let rehearse = || {
            rehearse(
                self.client.clone(),
                namespace.to_owned(),
                patched(pod, patch),
            )
        };
        let reception = self.receptions.get(&key, until, holds, rehearse).await;
        reception.unwrap_or(Reception::Unknown)
    }
}

/// As JSON. `None` if the patch does not apply.
fn patched(pod: &Pod, patch: &json_patch::Patch) -> Option<Vec<u8>> {
    let mut pod = pod.clone();
    pod.metadata.managed_fields = None;
    // Setting that would need a right on the owner.
    for owner in pod.metadata.owner_references.iter_mut().flatten() {
        owner.block_owner_deletion = None;
    }
    let mut pod = serde_json::to_value(pod).ok()?;
    json_patch::patch(&mut pod, patch).ok()?;
    serde_json::to_vec(&pod).ok()
}

async fn rehearse(client: Client, namespace: String, pod: Option<Vec<u8>>) -> Reception {
    let options = PostParams {
        dry_run: true,
        field_manager: Some(FIELD_MANAGER.to_owned()),
    };
    let pods = Request::new(Pod::url_path(&(), Some(&namespace)));
    let Some(Ok(request)) = pod.map(|pod| pods.create(&options, pod)) else {
        return Reception::Unknown;
    };
    match timeout(TIMEOUT, client.request::<Decoded<Pod>>(request)).await {
        Ok(Ok(_)) => Reception::Accepted,
        // Its name is taken, which is found out after admission.
        Ok(Err(kube::Error::Api(status))) if status.is_already_exists() => Reception::Accepted,
        Ok(Err(kube::Error::Api(status))) if cudafit_gather::is_refusal(&status) => {
            Reception::Refused(status.message.into())
        }
        Ok(Err(_)) | Err(_) => Reception::Unknown,
    }
}
