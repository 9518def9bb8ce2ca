//! Gathers a pod's claims and images, has them judged, and remembers the answer. Webhooks and controllers both ask here.

use crate::{
    images::{Image, ImageId, Images, Patience},
    single_flight::SingleFlight,
    turns::{Priority, Turns},
    watch::Snapshot,
};
use cudafit_cluster::{
    placement::{ImageJudge, JudgedContainer, JudgedPod, Steering},
    plan::{ReadFailure, Unread},
    pod::{Claim, GpuContainer, GpuRequest},
    policy::Policy,
};
use cudafit_compat::Container;
use cudafit_gather::{claims, pull_secrets::Access};
use cudafit_text as text;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use moka::{policy::EvictionPolicy, sync::Cache};
use std::{hash::Hash, sync::Arc, time::Duration};

const CLAIM_MEMORY: Duration = Duration::from_secs(30);

/// A claim may be applied just after its pod.
const MISSING_CLAIM_MEMORY: Duration = Duration::from_secs(3);

const MAX_IMAGE_JUDGES: u64 = 512;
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
struct ImageJudgeKey {
    image: ImageId,
    start: Container,
}

impl ImageJudgeKey {
    fn of(image: &Image, container: &GpuContainer) -> Self {
        Self {
            image: image.id(),
            start: container.start.clone(),
        }
    }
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
    policy: Arc<Policy>,
    /// Whether a claim is for a GPU. `None` if it could not be read.
    claims: SingleFlight<ClaimKey, Option<bool>>,
    image_judges: Cache<ImageJudgeKey, Arc<ImageJudge>>,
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
            policy,
            claims: SingleFlight::new(CLAIM_MEMORY),
            image_judges: cache(MAX_IMAGE_JUDGES),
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
        let placement = self.turns.run(patience.priority, || {
            self.placements
                .get_with(key, || self.new_placement(request, &images, snapshot))
        });
        Ok(placement.await)
    }

    fn new_placement(
        &self,
        request: &GpuRequest,
        images: &[Option<Image>],
        snapshot: &Snapshot,
    ) -> Arc<Placement> {
        let containers = self.judge(request, images);
        let steering = Steering::of(&containers, &snapshot.fleet);
        let judged = JudgedPod::new(containers, &request.selector, &snapshot.fleet);
        Arc::new(Placement { judged, steering })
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
        if let Some(containers) = self.already_judged(request, &images) {
            return Ok(containers);
        }
        let containers = self
            .turns
            .run(Priority::Background, || self.judge(request, &images));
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

    fn already_judged(
        &self,
        request: &GpuRequest,
        images: &[Option<Image>],
    ) -> Option<Vec<JudgedContainer>> {
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let judge = self
                .image_judges
                .get(&ImageJudgeKey::of(image, container))?;
            containers.push(judged_container(container, image, judge));
        }
        Some(containers)
    }

    fn judge(&self, request: &GpuRequest, images: &[Option<Image>]) -> Vec<JudgedContainer> {
        let mut containers = Vec::new();
        for (container, image) in with_gpus(request, images) {
            let judge = self.image_judge(image, container);
            containers.push(judged_container(container, image, judge));
        }
        containers
    }

    fn image_judge(&self, image: &Image, container: &GpuContainer) -> Arc<ImageJudge> {
        self.image_judges
            .get_with(ImageJudgeKey::of(image, container), || {
                let builds = image.builds.iter();
                let reports = builds.map(|(architecture, loaded)| {
                    (architecture.as_str(), loaded.as_ref().map(|it| &it.report))
                });
                Arc::new(ImageJudge::new(reports, &container.start, &self.policy))
            })
    }
}

fn judged_container(
    container: &GpuContainer,
    image: &Image,
    judge: Arc<ImageJudge>,
) -> JudgedContainer {
    JudgedContainer {
        name: container.name.clone(),
        digest: Some(image.digest.to_string()),
        image: judge,
    }
}

fn with_gpus<'a>(
    request: &'a GpuRequest,
    images: &'a [Option<Image>],
) -> impl Iterator<Item = (&'a GpuContainer, &'a Image)> {
    let all = request.containers.iter().zip(images);
    all.filter_map(|(container, image)| Some((container, image.as_ref()?)))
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
