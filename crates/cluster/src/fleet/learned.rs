//! What an autoscaler's pools have, going by their nodes. It outlasts the nodes, so that it serves a pool at zero.

use super::{
    clouds::{self, Origin},
    naming::NodeNames,
    place::{Place, PlaceKind},
    profile::{FactSource, Facts, Profile},
    resources::Resources,
    sources::{NodeState, NodeStates},
};
use crate::{crd, names, policy::Policy};
use k8s_openapi::{api::core::v1::Taint, jiff::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

/// They are kept in the `Fleet`, which must stay small.
const MAX_POOLS: usize = 200;
const MAX_OWN_LABELS: usize = 16;
const MAX_RESOURCES: usize = 16;

/// Of the labels that every node gets, those by which pods choose a kind of machine.
const TELLING_LABELS: [&str; 5] = [
    names::ARCHITECTURE,
    "kubernetes.io/os",
    clouds::INSTANCE_TYPE,
    "nvidia.com/gpu.present",
    names::GPU_PRODUCT,
];

/// `last_seen` is moved only so often, since each move is a write.
const RENEWALS_IN_A_LIFE: u32 = 24;

/// One kind of machine that a pool has made. One of Karpenter's pools can make several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LearnedPool {
    pub name: String,
    /// Those that name the pool and its machine, and those that its administrator gave it.
    pub labels: BTreeMap<String, String>,
    /// Those that its nodes keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crd::any_objects")]
    pub taints: Vec<Taint>,
    /// How many its newest node offers of each extended resource.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, i64>")]
    pub resources: BTreeMap<String, u64>,
    /// The processor, GPUs and driver of that node.
    #[schemars(schema_with = "crd::any_object")]
    pub facts: Arc<Profile>,
    /// When that node was made.
    #[schemars(with = "String")]
    pub made_at: Timestamp,
    /// When a node with those facts was last seen.
    #[schemars(with = "String")]
    pub last_seen: Timestamp,
}

impl LearnedPool {
    /// `known` brought up to date with these nodes, and without what has not been seen for `remember`.
    pub fn after(
        known: &[Self],
        nodes: &NodeStates,
        policy: &Policy,
        remember: Duration,
        now: Timestamp,
    ) -> Vec<Self> {
        let mut pools = BTreeMap::new();
        for pool in known {
            let is_current = now.duration_since(pool.last_seen).unsigned_abs() < remember;
            if let Some(key) = Origin::of(|key| pool.labels.get(key).map(String::as_str))
                && is_current
                && !pool.facts.node.gpus.is_empty()
            {
                pools.insert(key, pool.clone());
            }
        }
        let seen = rounded_down(now, remember / RENEWALS_IN_A_LIFE);
        let names = NodeNames::of(nodes.values().map(|node| &*node.place));
        for (key, (node, profile)) in models_among(nodes) {
            match pools.get_mut(&key) {
                Some(pool) if pool.rank() > rank_of(node, profile) => pool.confirm(profile, seen),
                _ => {
                    pools.insert(key, Self::of(key, node, profile, &names, policy, seen));
                }
            }
        }
        let mut pools = Vec::from_iter(pools.into_values());
        pools.sort_by_key(|pool| Reverse(pool.last_seen));
        pools.truncate(MAX_POOLS);
        pools
    }

    fn of(
        origin: Origin,
        node: &NodeState,
        profile: &Arc<Profile>,
        names: &NodeNames,
        policy: &Policy,
        seen: Timestamp,
    ) -> Self {
        let place = &node.place;
        let own = place.labels.iter().filter(|(key, value)| {
            !clouds::is_automatic(key)
                && !clouds::is_general(key)
                && !names.are_in_label(key, value)
        });
        let telling = place
            .labels
            .iter()
            .filter(|(key, _)| TELLING_LABELS.contains(key));
        let labels = own
            .take(MAX_OWN_LABELS)
            .chain(telling)
            .chain([origin.pool])
            .chain(origin.machine);
        let mut taints = place.taints.clone();
        taints.retain(|taint| !place.will_lose(taint, policy.health.startup_taint.as_deref()));
        taints.retain(|taint| !names.are_in_taint(taint));
        Self {
            name: origin.pool.1.to_owned(),
            labels: labels
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            taints,
            resources: place.resources.devices().take(MAX_RESOURCES).collect(),
            facts: profile.clone(),
            made_at: place.created,
            last_seen: seen,
        }
    }

    fn rank(&self) -> Rank {
        (self.facts.knows_driver(), self.made_at)
    }

    /// An older node with the same facts shows that they still hold.
    fn confirm(&mut self, profile: &Arc<Profile>, seen: Timestamp) {
        if self.facts == *profile {
            self.last_seen = seen;
        }
    }

    pub(super) fn place(&self) -> Place {
        Place {
            resources: Resources::of_devices(&self.resources),
            ..Place::of_pool(
                PlaceKind::LearnedPool,
                &self.name,
                &self.labels,
                &self.taints,
            )
        }
    }

    pub(super) fn facts(&self) -> Facts {
        Facts {
            profile: self.facts.clone(),
            source: FactSource::Learned,
        }
    }
}

/// The next node will be like the newest, but one whose driver is not known yet must not make us forget it.
type Rank = (bool, Timestamp);

fn rank_of(node: &NodeState, profile: &Profile) -> Rank {
    (profile.knows_driver(), node.place.created)
}

/// For each kind of machine in each pool, the node that ranks highest.
fn models_among(nodes: &NodeStates) -> BTreeMap<Origin<'_>, (&NodeState, &Arc<Profile>)> {
    let mut models: BTreeMap<Origin, (&NodeState, &Arc<Profile>)> = BTreeMap::new();
    for node in nodes.values() {
        if let Some(profile) = node.certain_profile()
            && let Some(key) = node.place.origin()
        {
            let best = models.entry(key).or_insert((node, profile));
            if rank_of(node, profile) > rank_of(best.0, best.1) {
                *best = (node, profile);
            }
        }
    }
    models
}

fn rounded_down(time: Timestamp, step: Duration) -> Timestamp {
    let step = step.as_secs().max(1) as i64;
    let second = time.as_second();
    Timestamp::from_second(second - second % step).unwrap_or(time)
}

#[cfg(test)]
mod tests;
