//! Combines what Nodes, probes and ResourceSlices say into one state for each node.

use super::{
    exports::UsualExports,
    health::{Report, distrust_mass_failure},
    mixed,
    place::{Health, Place},
    pool::Pool,
    profile::{FactSource, Facts, Profile},
    records::{Marks, NodeRecord, ProbeRecord, SliceRecord},
};
use crate::{Interner, dra::Device, policy::Policy};
use k8s_openapi::jiff::Timestamp;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

/// How long facts outlast their source. GPU Feature Discovery's labels vanish for about a minute when it restarts.
const GRACE: Duration = Duration::from_secs(120);

pub type NodeName = Arc<str>;
pub type NodeStates = BTreeMap<NodeName, NodeState>;

/// What is carried from one look at the nodes to the next.
#[derive(Default)]
pub struct NodeMemory {
    /// Since when each node has had no facts but those that the operator wrote on it.
    pub(crate) silent_since: HashMap<NodeName, Timestamp>,
    /// When each node's driver was last seen being replaced, until its probe reports again.
    upgraded_at: HashMap<NodeName, Timestamp>,
}

#[derive(Debug, PartialEq)]
pub struct NodeState {
    pub place: Arc<Place>,
    pub marks: Arc<Marks>,
    pub facts: Option<Facts>,
    /// The facts are current and whole, and the driver is not being replaced. Only then can they cause an eviction.
    pub is_certain: bool,
    /// `None` if it shows no sign of a GPU.
    pub health: Option<Health>,
    pub(crate) probe: Option<Arc<ProbeRecord>>,
    /// Its probe has not come back from a restart.
    pub(crate) is_probe_overdue: bool,
    /// A taint could keep its driver from being installed.
    pub(crate) may_await_installer: bool,
    /// It is younger than the longest that the startup taint stays.
    pub(crate) is_new: bool,
}

impl NodeState {
    pub fn profile(&self) -> Option<&Arc<Profile>> {
        self.facts.as_ref().map(|facts| &facts.profile)
    }

    /// Something on the node has told its driver.
    pub(crate) fn has_told_driver(&self) -> bool {
        let facts = self.facts.as_ref();
        facts.is_some_and(|it| it.source != FactSource::Declared && it.profile.knows_driver())
    }

    pub fn certain_profile(&self) -> Option<&Arc<Profile>> {
        if self.is_certain {
            self.profile()
        } else {
            None
        }
    }
}

pub struct Sources<'a> {
    pub nodes: &'a BTreeMap<NodeName, Arc<NodeRecord>>,
    /// `None` if they cannot be read. What the operator recorded from a probe then stands in for it.
    pub probes: Option<&'a BTreeMap<NodeName, Arc<ProbeRecord>>>,
    pub slices: Vec<&'a SliceRecord>,
    pub pools: &'a [Pool],
}

/// What all of a node's slices say.
struct Sliced {
    profile: Profile,
    devices: Vec<Arc<Device>>,
}

/// A profile as its source gives it, without the node's processor and runtime.
type Claimed<'a> = (&'a Profile, FactSource);

impl Sources<'_> {
    /// It brings `memory` up to date, for the next call.
    pub fn states(&self, policy: &Policy, memory: &mut NodeMemory, now: Timestamp) -> NodeStates {
        let sliced = self.sliced();
        let declared = Vec::from_iter(self.pools.iter().map(|it| (it, it.facts(None).profile)));
        let exports = self.usual_exports();
        let before = std::mem::take(memory);
        let mut profiles = Interner::default();
        let mut states = NodeStates::new();
        for (name, node) in self.nodes {
            let probe = self.probes.and_then(|probes| probes.get(name));
            let report = probe
                .map(|probe| Report::new(probe, &node.place, before.upgraded_at.get(name), now));
            let report = report.as_ref();
            if let Some(at) = report.and_then(|it| it.upgraded_at) {
                memory.upgraded_at.insert(name.clone(), at);
            }
            let is_stale = report.is_some_and(|it| it.is_stale(&policy.health));
            let probed = self.probed(node, probe);
            let sliced = sliced.get(&**name);
            let mut current = current_facts(node, probed, is_stale, sliced);

            let mut best = current.or(probed);
            if let (None, Some(recorded)) = (best, &node.marks.facts)
                && recorded.source.outlasts_silence()
            {
                let since = before.silent_since.get(name).copied().unwrap_or(now);
                memory.silent_since.insert(name.clone(), since);
                if now < since + GRACE {
                    best = Some((&recorded.profile, recorded.source));
                }
            }
            if best.is_none() {
                best = facts_from_labels(node, &declared);
                let is_of_cloud = matches!(best, Some((_, FactSource::CloudLabels)));
                if is_of_cloud && !node.is_model_hand_written {
                    current = best;
                }
            }
            let facts = best.map(|(profile, source)| {
                let mut profile = profile
                    .clone()
                    .on(node.place.architecture(), policy.runtime);
                if source == FactSource::Probe {
                    exports.apply_to(&mut profile);
                }
                Facts {
                    profile: profiles.share(profile),
                    source,
                }
            });

            let health = report.map_or(Health::Unknown, |it| it.health(&policy.health));
            let is_in_doubt = is_stale
                || facts
                    .as_ref()
                    .is_some_and(|it| it.profile.node.has_unseen_gpus)
                || probe.is_some_and(|probe| probe.is_between_drivers)
                || node.place.is_upgrading_driver();
            let has_gpus = facts.is_some()
                || node.place.has_gpus
                || health == Health::Unhealthy
                || probe.is_some_and(|probe| probe.state.is_fault());
            let state = NodeState {
                place: completed(&node.place, sliced, now),
                marks: node.marks.clone(),
                facts,
                is_certain: current.is_some() && !is_in_doubt,
                health: has_gpus.then_some(health),
                probe: probe.cloned(),
                is_probe_overdue: report.is_some_and(Report::is_overdue),
                may_await_installer: report.is_some_and(Report::may_await_installer),
                is_new: node.place.created > now - policy.health.startup_limit,
            };
            states.insert(name.clone(), state);
        }
        mixed::set_apart_where_label_is_taken(&mut states);
        distrust_mass_failure(&mut states, &policy.health);
        states
    }

    fn usual_exports(&self) -> UsualExports {
        let probed = self.nodes.iter().filter_map(|(name, node)| {
            let probe = self.probes.and_then(|probes| probes.get(name));
            self.probed(node, probe)
        });
        UsualExports::of(probed.map(|(profile, _)| profile))
    }

    /// A node may have several slices.
    fn sliced(&self) -> HashMap<&str, Sliced> {
        let mut by_node: HashMap<&str, Sliced> = HashMap::new();
        for slice in &self.slices {
            let sliced = match by_node.remove(slice.node.as_str()) {
                Some(earlier) => Sliced {
                    profile: earlier.profile.with_gpus_of(&slice.profile),
                    devices: [&earlier.devices[..], &slice.devices].concat(),
                },
                None => Sliced {
                    profile: slice.profile.clone(),
                    devices: slice.devices.clone(),
                },
            };
            by_node.insert(&slice.node, sliced);
        }
        by_node
    }

    fn probed<'a>(
        &self,
        node: &'a NodeRecord,
        probe: Option<&'a Arc<ProbeRecord>>,
    ) -> Option<Claimed<'a>> {
        let profile = match (self.probes, &node.marks.facts) {
            (None, Some(recorded)) if recorded.source == FactSource::Probe => &recorded.profile,
            _ => probe?.profile.as_ref()?,
        };
        Some((profile, FactSource::Probe))
    }
}

/// From the best source that is still speaking.
fn current_facts<'a>(
    node: &'a NodeRecord,
    probed: Option<Claimed<'a>>,
    is_probe_stale: bool,
    sliced: Option<&'a Sliced>,
) -> Option<Claimed<'a>> {
    if probed.is_some() && !is_probe_stale {
        return probed;
    }
    let sliced = sliced.map(|it| &it.profile);
    match (node.labelled.as_deref(), sliced) {
        // Labels show one model, and slices list them all.
        (Some(labelled), Some(sliced))
            if labelled.node.has_unseen_gpus || sliced.node.gpus.len() > 1 =>
        {
            Some((sliced, FactSource::ResourceSlice))
        }
        (Some(labelled), _) => Some((labelled, FactSource::FeatureDiscovery)),
        (None, sliced) => Some((sliced?, FactSource::ResourceSlice)),
    }
}

/// For a node on which nothing has looked at the GPUs. A declared driver is better than none.
fn facts_from_labels<'a>(
    node: &'a NodeRecord,
    declared: &'a [(&Pool, Arc<Profile>)],
) -> Option<Claimed<'a>> {
    let of_cloud = node
        .of_cloud
        .as_deref()
        .map(|it| (it, FactSource::CloudLabels));
    match of_cloud {
        Some((profile, _)) if profile.knows_driver() => of_cloud,
        _ => declared_facts(node, declared).or(of_cloud),
    }
}

/// Those of the one declared pool that a GPU node can be of.
fn declared_facts<'a>(
    node: &NodeRecord,
    declared: &'a [(&Pool, Arc<Profile>)],
) -> Option<Claimed<'a>> {
    if !node.place.has_gpus && node.of_cloud.is_none() {
        return None;
    }
    let mut possible = declared.iter().filter(|(pool, profile)| {
        let has_its_gpu = node.of_cloud.iter().all(|it| it.has_gpus_like(profile));
        has_its_gpu && pool.has_node(&node.place)
    });
    match (possible.next(), possible.next()) {
        (Some((_, profile)), None) => Some((profile, FactSource::Declared)),
        _ => None,
    }
}

/// With what a Node object does not tell by itself.
fn completed(place: &Arc<Place>, sliced: Option<&Sliced>, now: Timestamp) -> Arc<Place> {
    let is_dead = place.is_dead_at(now);
    if sliced.is_none() && !is_dead {
        return place.clone();
    }
    Arc::new(Place {
        devices: sliced.map(|it| it.devices.clone()).unwrap_or_default(),
        is_dead,
        ..Place::clone(place)
    })
}

#[cfg(test)]
mod tests;
