//! Gathers a pod's claims and images, has them judged, and remembers the answer. Webhooks and controllers both ask here.

mod containers;

use crate::{
    images::{Image, ImageId, Images, Patience},
    single_flight::SingleFlight,
    turns::{Priority, Turns},
    watch::Snapshot,
};
use containers::ContainerJudges;
use cudafit_cluster::{
    fleet::Fleet,
    placement::{JudgedContainer, JudgedPod, Steering},
    plan::{ReadFailure, Unread},
    pod::{Claim, GpuContainer, GpuRequest},
    policy::Policy,
};
use cudafit_gather::{claims, pull_secrets::Access};
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use moka::{policy::EvictionPolicy, sync::Cache};
use std::{hash::Hash, sync::Arc, time::Duration};

const CLAIM_MEMORY: Duration = Duration::from_secs(30);

/// A claim may be applied just after its pod.
const MISSING_CLAIM_MEMORY: Duration = Duration::from_secs(3);

const MAX_PLACEMENTS: u64 = 256;
const FORGET_WHEN_IDLE: Duration = Duration::from_secs(600);

/// The name is a tenant's, and goes into a condition.
const MAX_IMAGE_NAME_BYTES: usize = 200;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClaimKey {
    namespace: String,
    claim: Claim,
}

#[derive(PartialEq, Eq, Hash)]
struct PlacementKey {
    fleet_generation: u64,
    request: GpuRequest,
    images: Vec<Option<ImageId>>,
}

/// Where a pod fits, and what keeps it there.
pub(crate) struct Placement {
    pub(crate) judged: JudgedPod,
    steering: Steering,
}

impl Placement {
    fn new(containers: Vec<JudgedContainer>, request: &GpuRequest, fleet: &Fleet) -> Self {
        let judged = JudgedPod::new(containers, &request.selector, fleet);
        let steering = Steering::of(&judged, fleet);
        Self { judged, steering }
    }

    pub(crate) fn patch(&self, pod: &Pod, policy: &Policy) -> json_patch::Patch {
        let pinned = if policy.pin_digests {
            &self.judged.containers[..]
        } else {
            &[]
        };
        self.steering.patch(pod, pinned)
    }
}

/// A placement as a plan takes it.
pub(crate) fn judged(placement: &Result<Arc<Placement>, Unread>) -> Result<&JudgedPod, &Unread> {
    placement.as_ref().map(|placement| &placement.judged)
}

pub(crate) struct Judges {
    client: Client,
    images: Images,
    /// Whether a claim is for a GPU. `None` if it could not be read.
    claims: SingleFlight<ClaimKey, Option<bool>>,
    container_judges: ContainerJudges,
    placements: Cache<PlacementKey, Arc<Placement>>,
    turns: Turns,
}

fn cache<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>(
    capacity: u64,
) -> Cache<K, V> {
    let builder = Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru());
    builder.time_to_idle(FORGET_WHEN_IDLE).build()
}

impl Judges {
    pub(crate) fn new(client: Client, images: Images, policy: Arc<Policy>) -> Self {
        Self {
            client,
            images,
            claims: SingleFlight::new(CLAIM_MEMORY),
            container_judges: ContainerJudges::new(policy),
            placements: cache(MAX_PLACEMENTS),
            turns: Turns::new(),
        }
    }

    pub(crate) async fn place(
        &self,
        namespace: &str,
        request: &GpuRequest,
        snapshot: &Snapshot,
        patience: Patience,
    ) -> Result<Arc<Placement>, Unread> {
        let images = self
            .images_of(namespace, request, snapshot, patience)
            .await?;
        let key = PlacementKey {
            fleet_generation: snapshot.generation,
            request: request.clone(),
            images: images
                .iter()
                .map(|image| image.as_ref().map(Image::id))
                .collect(),
        };
        if let Some(placement) = self.placements.get(&key) {
            return Ok(placement);
        }
        let placements = self.placements.clone();
        let judges = self.container_judges.clone();
        let request = request.clone();
        let fleet = snapshot.fleet.clone();
        let placement = self.turns.run(patience.priority, move || {
            placements.get_with(key, || {
                let containers = judges.judge(&request, &images);
                Arc::new(Placement::new(containers, &request, &fleet))
            })
        });
        Ok(placement.await)
    }

    /// For a pod that has its node, and so needs no placement.
    pub(crate) async fn containers(
        &self,
        namespace: &str,
        request: &GpuRequest,
        snapshot: &Snapshot,
    ) -> Result<Vec<JudgedContainer>, Unread> {
        let images = self
            .images_of(namespace, request, snapshot, Patience::none())
            .await?;
        if let Some(containers) = self.container_judges.already_judged(request, &images) {
            return Ok(containers);
        }
        let judges = self.container_judges.clone();
        let request = request.clone();
        let containers = self.turns.run(Priority::Background, move || {
            judges.judge(&request, &images)
        });
        Ok(containers.await)
    }

    /// One for each of the request's containers. `None` if it gets no GPU.
    async fn images_of(
        &self,
        namespace: &str,
        request: &GpuRequest,
        snapshot: &Snapshot,
        patience: Patience,
    ) -> Result<Vec<Option<Image>>, Unread> {
        let access = Access::of(namespace, request);
        let lookups = request
            .containers
            .iter()
            .map(|container| self.image(&access, container, snapshot, patience));
        let images = futures::future::join_all(lookups).await;
        // One failure settles it, whatever the other scans will say.
        for image in &images {
            if let Err(failed @ Unread::Failed(_)) = image {
                return Err(failed.clone());
            }
        }
        images.into_iter().collect()
    }

    async fn image(
        &self,
        access: &Access,
        container: &GpuContainer,
        snapshot: &Snapshot,
        patience: Patience,
    ) -> Result<Option<Image>, Unread> {
        let mut has_gpu = container.claims.is_empty();
        for claim in &container.claims {
            has_gpu |= self.is_for_gpu(&access.namespace, claim, patience).await?;
        }
        if !has_gpu {
            return Ok(None);
        }
        match self
            .images
            .find(access, &container.image, &snapshot.fleet, patience)
            .await
        {
            Err(Unread::Failed(failure)) => {
                let name = text::printable(&container.image);
                let name = text::shorten(&name, MAX_IMAGE_NAME_BYTES);
                let message = format!("{name} could not be inspected: {}", failure.message).into();
                Err(Unread::Failed(ReadFailure { message, ..failure }))
            }
            found => found.map(Some),
        }
    }

    /// A claim that cannot be read is taken to be for some other device.
    async fn is_for_gpu(
        &self,
        namespace: &str,
        claim: &Claim,
        patience: Patience,
    ) -> Result<bool, Unread> {
        let key = ClaimKey {
            namespace: namespace.to_owned(),
            claim: claim.clone(),
        };
        let answer = self
            .claims
            .get(&key, patience.until, claim_still_holds, || {
                read_claim(self.client.clone(), key.clone())
            });
        Ok(answer.await.ok_or(Unread::Pending)? == Some(true))
    }
}

async fn read_claim(client: Client, key: ClaimKey) -> Option<bool> {
    claims::is_for_gpu(&client, &key.namespace, &key.claim)
        .await
        .ok()?
}

fn claim_still_holds(age: Duration, answer: &Option<bool>) -> bool {
    age < if answer.is_some() {
        CLAIM_MEMORY
    } else {
        MISSING_CLAIM_MEMORY
    }
}
