//! A pod is evicted only if that loses no work and helps.
//!
//! The checks come in steps, each of which needs one more answer from the API server. What can be told from memory
//! is first, because after a bad driver upgrade thousands of pods pass here.

use super::{
    notice::{OnNode, Spared},
    owner::Owner,
    situation::Situation,
};
use crate::{
    fleet::{Fleet, Health, Place},
    placement::{Assessment, JudgedContainer},
    pod::{self, PodSummary, Reach, Selector},
    policy::{EvictionPolicy, Mode},
};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// By which a pod asks autoscalers not to be moved.
const PINNING: [(&str, &str); 2] = [
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
];

/// The last hour's evictions.
#[derive(Debug, Default)]
pub struct Ledger(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    at: Timestamp,
    owner_uid: String,
}

impl Ledger {
    pub fn record(&mut self, owner: &Owner, now: Timestamp) {
        self.0.retain(|entry| entry.at > now - HOUR);
        self.0.push(Entry {
            at: now,
            owner_uid: owner.uid().to_owned(),
        });
    }

    fn since(&self, start: Timestamp) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.at > start)
    }

    fn count_of(&self, owner: &Owner, start: Timestamp) -> usize {
        self.since(start)
            .filter(|entry| entry.owner_uid == owner.uid())
            .count()
    }
}

/// The first step, which the plan for a bound pod takes.
pub(super) fn check_summary(
    pod: &PodSummary,
    on_node: &OnNode,
    containers: &[JudgedContainer],
    situation: &Situation,
) -> Result<(), Spared> {
    let policy = &situation.policy.eviction;
    // First, because it also puts the mark in doubt.
    if !knows_digest(pod, &on_node.assessment.container) {
        return Err(Spared::DigestUnknown);
    }
    if !policy.enabled || situation.mode != Mode::Enforce {
        return Err(Spared::EvictionIsOff);
    }
    if pod.is_ready && !policy.ready_pods {
        return Err(Spared::Ready);
    }
    if pod.traits.belongs_to_its_node {
        return Err(Spared::BelongsToItsNode);
    }
    if !pod.traits.has_controller {
        return Err(Spared::NoController);
    }
    let selector = pod
        .request
        .as_ref()
        .map(|request| request.selector.unsteered())
        .unwrap_or_default();
    if !open_places(containers, situation.fleet).any(|place| selector.selects(place)) {
        return Err(Spared::NoPlace);
    }
    Ok(())
}

fn knows_digest(pod: &PodSummary, container: &str) -> bool {
    let mut containers = pod.request.iter().flat_map(|it| &it.containers);
    containers.any(|it| it.name == container && it.names_digest())
}

pub fn check_rate(ledger: &Ledger, policy: &EvictionPolicy, now: Timestamp) -> Result<(), Spared> {
    if ledger.since(now - MINUTE).count() >= policy.per_minute {
        return Err(Spared::ClusterLimit);
    }
    Ok(())
}

pub fn check_annotations(pod: &Pod) -> Result<(), Spared> {
    for (key, value) in PINNING {
        if pod.annotations().get(key).is_some_and(|set| set == value) {
            return Err(Spared::Pinned(key));
        }
    }
    Ok(())
}

/// Returns the pod that the owner would create next.
pub fn check_owner(
    pod: &Pod,
    owner: &Owner,
    ledger: &Ledger,
    situation: &Situation,
) -> Result<Pod, Spared> {
    if ledger.count_of(owner, situation.now - HOUR) >= situation.policy.eviction.per_owner_per_hour
    {
        return Err(Spared::OwnerLimit);
    }
    // A Job's status may not show the last minute's evictions yet.
    if !owner.survives_eviction(pod, ledger.count_of(owner, situation.now - MINUTE)) {
        return Err(Spared::CouldFailJob);
    }
    let replacement = owner.replacement(pod);
    if pod::node_of(&replacement).is_some() {
        return Err(Spared::ReplacementNamesNode);
    }
    Ok(replacement)
}

/// `admitted` is the replacement after a dry run. If the webhook is down, or passes it over, it would land here again.
pub fn check_replacement(
    admitted: &Pod,
    containers: &[JudgedContainer],
    situation: &Situation,
) -> Result<(), Spared> {
    let selector = Selector::of_pod(admitted);
    let may_return = situation
        .node
        .is_none_or(|node| selector.selects(&node.place));
    // A gated one may be released unjudged, as when its tag has been deleted.
    if may_return {
        return Err(Spared::ReplacementNotSteered);
    }
    // Its affinity also tells whether it is kept off the places where failure is likely.
    let mut places = Assessment::fitting_places(containers, situation.fleet);
    if places.all(|place| selector.reach(place) == Reach::No) {
        return Err(Spared::NoPlace);
    }
    Ok(())
}

/// Those that fit, and that take pods now.
fn open_places<'a>(
    containers: &'a [JudgedContainer],
    fleet: &'a Fleet,
) -> impl Iterator<Item = &'a Place> {
    Assessment::fitting_places(containers, fleet)
        .filter(|place| !place.is_closed && place.health() != Health::Unhealthy)
}
