//! Gathers what a pod's placement needs, and remembers the answer. Webhooks and controllers both ask here.

use crate::{
    images::{Access, Failure, Image, Images, Patience, Unread},
    inventory::Snapshot,
    memo::Memo,
};
use cudafit_cluster::{
    Claim, Demand, GpuContainer, Placement, Policy, Subject, names::is_object_name, place,
};
use cudafit_compat::Container;
use cudafit_image::Digest;
use cudafit_text as text;
use kube::{Api, Client, api::DynamicObject};
use moka::{policy::EvictionPolicy, sync::Cache};
use std::{hash::Hash, sync::Arc, time::Duration};

const CLAIM_MEMORY: Duration = Duration::from_secs(30);

/// A claim may be applied just after its pod.
const MISSING_CLAIM_MEMORY: Duration = Duration::from_secs(3);

/// An image, the architectures for which it was read, and how it is started.
type SubjectKey = ((String, Digest), Vec<bool>, Container);

/// The generation of the fleet, a demand, and what its images were.
type DecisionKey = (u64, Demand, Vec<Option<(String, Digest)>>);

pub(crate) struct Judged {
    pub(crate) container: String,
    /// What its image's name stood for.
    pub(crate) digest: Digest,
    pub(crate) subject: Arc<Subject>,
}

pub(crate) struct Decision {
    /// Empty if, after all, no container gets a GPU.
    pub(crate) containers: Vec<Judged>,
    pub(crate) placement: Placement,
}

pub(crate) fn subjects(containers: &[Judged]) -> Vec<(&str, &Subject)> {
    containers
        .iter()
        .map(|judged| (judged.container.as_str(), &*judged.subject))
        .collect()
}

pub(crate) struct Decider {
    client: Client,
    images: Images,
    policy: Policy,
    /// Whether a claim in a namespace is for a GPU. `None` if it could not be read.
    claims: Memo<(String, Claim), Option<bool>>,
    subjects: Cache<SubjectKey, Arc<Subject>>,
    decisions: Cache<DecisionKey, Arc<Decision>>,
}

fn cache<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>(
    capacity: u64,
) -> Cache<K, V> {
    let builder = Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru());
    builder.time_to_idle(Duration::from_secs(600)).build()
}

impl Decider {
    pub(crate) fn new(client: Client, images: Images, policy: Policy) -> Self {
        Self {
            client,
            images,
            policy,
            claims: Memo::new(CLAIM_MEMORY),
            subjects: cache(512),
            decisions: cache(256),
        }
    }

    pub(crate) async fn decide(
        &self,
        namespace: &str,
        demand: &Demand,
        snapshot: &Snapshot,
        patience: Patience,
    ) -> Result<Arc<Decision>, Unread> {
        let images = self
            .images_of(namespace, demand, snapshot, patience)
            .await?;
        let identities = images
            .iter()
            .map(|image| Some(image.as_ref()?.identity.clone()))
            .collect();
        let key = (snapshot.generation, demand.clone(), identities);
        if let Some(decision) = self.decisions.get(&key) {
            return Ok(decision);
        }
        let decide = || {
            let judged = self.judged(demand, &images);
            // Our own earlier exclusions must not hide the nodes that the pod asked for.
            let placement = place(
                &subjects(&judged),
                &demand.selector.unsteered(),
                &snapshot.fleet,
            );
            Arc::new(Decision {
                containers: judged,
                placement,
            })
        };
        // Judging a new image takes milliseconds, during which other requests must go on.
        Ok(tokio::task::block_in_place(|| {
            self.decisions.get_with(key, decide)
        }))
    }

    /// For a pod that has its node, and so needs no placement.
    pub(crate) async fn judge(
        &self,
        namespace: &str,
        demand: &Demand,
        snapshot: &Snapshot,
    ) -> Result<Vec<Judged>, Unread> {
        Ok(self.judged(
            demand,
            &self
                .images_of(namespace, demand, snapshot, Patience::none())
                .await?,
        ))
    }

    async fn images_of(
        &self,
        namespace: &str,
        demand: &Demand,
        snapshot: &Snapshot,
        patience: Patience,
    ) -> Result<Vec<Option<Image>>, Unread> {
        let access = Access {
            namespace: namespace.to_owned(),
            pull_secrets: demand.pull_secrets.clone(),
            service_account: demand.service_account.clone(),
        };
        let found = demand
            .containers
            .iter()
            .map(|container| self.image(&access, container, snapshot, patience));
        let mut found = futures::future::join_all(found).await;
        // One failure settles it, whatever the other scans will say.
        if let Some(at) = found
            .iter()
            .position(|image| matches!(image, Err(Unread::Failed(_))))
        {
            found.swap(0, at);
        }
        found.into_iter().collect()
    }

    /// `None` if the container gets no GPU.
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
                let image = text::shorten(&text::printable(&container.image), 200).into_owned();
                let message = format!("{image} could not be inspected: {}", failure.message).into();
                Err(Unread::Failed(Failure { message, ..failure }))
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
        let read = || {
            let api: Api<DynamicObject> =
                Api::namespaced_with(self.client.clone(), namespace, &claim.resource());
            let name = claim.name().to_owned();
            async move {
                is_object_name(&name).then_some(())?;
                Some(Claim::is_for_gpu(&api.get(&name).await.ok()?.data))
            }
        };
        let holds = |age, answer: &Option<bool>| {
            age < answer.map_or(MISSING_CLAIM_MEMORY, |_| CLAIM_MEMORY)
        };
        let answer = self
            .claims
            .get(
                &(namespace.to_owned(), claim.clone()),
                patience.until,
                holds,
                read,
            )
            .await;
        Ok(answer.ok_or(Unread::Pending)? == Some(true))
    }

    fn judged(&self, demand: &Demand, images: &[Option<Image>]) -> Vec<Judged> {
        let judged = |(container, image): (&GpuContainer, &Option<Image>)| {
            let Image { identity, builds } = image.as_ref()?;
            let read = builds.iter().map(|(_, report)| report.is_some()).collect();
            let subject = self.subjects.get_with(
                (identity.clone(), read, container.settings.clone()),
                || {
                    let builds = builds
                        .iter()
                        .map(|(architecture, report)| (architecture.as_str(), report.as_deref()));
                    Arc::new(Subject::new(builds, &container.settings, &self.policy))
                },
            );
            Some(Judged {
                container: container.name.clone(),
                digest: identity.1.clone(),
                subject,
            })
        };
        demand
            .containers
            .iter()
            .zip(images)
            .filter_map(judged)
            .collect()
    }
}
