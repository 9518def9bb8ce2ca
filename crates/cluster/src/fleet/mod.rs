//! The places where a GPU pod could run, grouped by profile.

mod autoscalers;
pub(crate) mod clouds;
mod discovery;
mod exports;
mod health;
mod kinds;
mod learned;
mod likeness;
mod machines;
mod mixed;
mod naming;
mod place;
mod pool;
mod profile;
mod published;
mod records;
mod resources;
mod sources;
pub(crate) mod withheld;

pub use autoscalers::Autoscalers;
pub use learned::LearnedPool;
pub use place::{Health, Labels, Place, PlaceCount, PlaceKind};
pub use pool::{DeclaredPool, Pool};
pub use profile::{FactSource, Facts, Profile};
pub use published::{FleetSpec, ProfileCount, PublishedException, PublishedFleet};
pub use records::{Marks, NodeReader, NodeRecord, ProbeRecord, SliceRecord};
pub use resources::Resources;
pub(crate) use resources::amount_of;
pub use sources::{NodeMemory, NodeName, NodeState, NodeStates, Sources};
pub use withheld::Withheld;

use crate::{
    dra::{Device, GpuClasses},
    names,
    pod::Selector,
    policy::Policy,
};
use cudafit_compat::Finding;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

/// The places that have one profile.
#[derive(Debug, PartialEq)]
pub struct Group {
    pub label: String,
    pub profile: Arc<Profile>,
    pub sources: BTreeSet<FactSource>,
    pub places: Vec<Arc<Place>>,
}

impl Group {
    fn new(profile: Arc<Profile>) -> Self {
        Self {
            label: profile.label(),
            profile,
            sources: BTreeSet::new(),
            places: Vec::new(),
        }
    }

    fn facts(&self) -> Option<Facts> {
        Some(Facts {
            profile: self.profile.clone(),
            source: *self.sources.first()?,
        })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Place>> {
        self.places.iter().filter(|place| !place.is_pool())
    }

    pub fn pools(&self) -> impl Iterator<Item = &Arc<Place>> {
        self.places.iter().filter(|place| place.is_pool())
    }

    /// A note, because the state may pass and says nothing about the image.
    pub fn health_finding(&self) -> Option<Finding> {
        let mut failing = self
            .nodes()
            .filter(|node| node.health() == Health::Unhealthy);
        let example = failing.next()?;
        Some(Finding::node_unhealthy(1 + failing.count(), &example.name))
    }
}

/// The nodes that may yet join a cluster.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Growth {
    /// No autoscaler can add a kind of node that is neither here nor declared.
    pub is_complete: bool,
    pub declared: Vec<Pool>,
    /// Only while it is not complete, so they never cause a rejection.
    pub learned: Vec<LearnedPool>,
    pub autoscalers: Autoscalers,
}

#[derive(Debug, Default, PartialEq)]
pub struct Fleet {
    /// Sorted by label.
    pub groups: Vec<Group>,
    /// GPU nodes of which nothing is known. Any image may fit them.
    pub unprobed: Vec<Arc<Place>>,
    /// No autoscaler can add a kind of node that is not here.
    pub is_complete: bool,
    pub autoscalers: Autoscalers,
    pub classes: GpuClasses,
    /// The key of the taint that the operator takes off new nodes.
    pub(crate) startup_taint: Option<String>,
    /// The clouds' GPU model labels that are in use, with their values.
    pub(crate) model_labels: BTreeMap<&'static str, BTreeSet<String>>,
    /// The extended resources that some GPU node lists.
    pub(crate) offered: BTreeSet<String>,
    /// The kinds of GPU that some node offers through DRA.
    pub(crate) devices: BTreeSet<Arc<Device>>,
}

impl Fleet {
    pub fn of(nodes: &NodeStates, growth: &Growth, classes: GpuClasses, policy: &Policy) -> Self {
        let nodes = nodes
            .values()
            .map(|node| (node.place.clone(), node.facts.clone()));
        Self::of_nodes(nodes, growth, classes, policy)
    }

    fn of_nodes(
        nodes: impl Iterator<Item = (Arc<Place>, Option<Facts>)>,
        growth: &Growth,
        classes: GpuClasses,
        policy: &Policy,
    ) -> Self {
        let declared = growth.declared.iter();
        let declared = declared.map(|pool| (pool.place().into(), Some(pool.facts(policy.runtime))));
        let learned = growth.learned.iter();
        let learned = learned.map(|pool| (pool.place().into(), Some(pool.facts())));
        let empty = Self {
            is_complete: growth.is_complete,
            autoscalers: growth.autoscalers.clone(),
            classes,
            startup_taint: policy.health.startup_taint.clone(),
            ..Self::default()
        };
        empty.with_places(nodes.chain(declared).chain(learned))
    }

    /// Every place, with its facts.
    pub fn places(&self) -> impl Iterator<Item = (Arc<Place>, Option<Facts>)> {
        let known = self.groups.iter().flat_map(|group| {
            let places = group.places.iter();
            places.map(|place| (place.clone(), group.facts()))
        });
        known.chain(self.unprobed.iter().map(|node| (node.clone(), None)))
    }

    /// The same cluster with other places.
    pub fn with_places(
        &self,
        places: impl IntoIterator<Item = (Arc<Place>, Option<Facts>)>,
    ) -> Self {
        let mut fleet = Self {
            is_complete: self.is_complete,
            autoscalers: self.autoscalers.clone(),
            classes: self.classes.clone(),
            startup_taint: self.startup_taint.clone(),
            ..Self::default()
        };
        let mut groups: HashMap<Arc<Profile>, Group> = HashMap::new();
        for (place, facts) in places {
            if facts.is_some() || place.has_gpus {
                fleet.note(&place);
            }
            match facts {
                Some(Facts { profile, source }) => {
                    let group = groups
                        .entry(profile.clone())
                        .or_insert_with(|| Group::new(profile));
                    group.sources.insert(source);
                    group.places.push(place);
                }
                None if place.has_gpus => fleet.unprobed.push(place),
                None => {}
            }
        }
        fleet.groups = groups.into_values().collect();
        fleet.groups.sort_by(|a, b| a.label.cmp(&b.label));
        fleet
    }

    fn note(&mut self, place: &Place) {
        for label in clouds::MODEL_LABELS {
            if let Some(model) = place.labels.get(label.key) {
                let seen = self.model_labels.entry(label.key).or_default();
                seen.insert(model.to_owned());
            }
        }
        for (resource, _) in place.resources.iter() {
            if names::is_extended_resource(resource) && !self.offered.contains(resource) {
                self.offered.insert(resource.to_owned());
            }
        }
        self.devices.extend(place.devices.iter().cloned());
    }

    /// The unprobed nodes that are not dead.
    pub(crate) fn live_unprobed(&self) -> impl Iterator<Item = &Arc<Place>> {
        self.unprobed.iter().filter(|node| !node.is_dead)
    }

    fn may_gain_nodes(&self) -> bool {
        !self.is_complete || self.groups.is_empty()
    }

    /// Whether an image's build for this architecture could be needed.
    pub fn may_use(&self, architecture: &str) -> bool {
        if self.may_gain_nodes() && matches!(architecture, "amd64" | "arm64") {
            return true;
        }
        self.groups
            .iter()
            .any(|group| group.profile.architecture == architecture)
    }

    /// The same for one pod.
    pub fn may_use_for(&self, selector: &Selector, architecture: &str) -> bool {
        let own = selector.unsteered();
        if !self.may_use(architecture) || !own.allows_architecture(architecture) {
            return false;
        }
        if self.may_gain_nodes() {
            return true;
        }
        let probed = self.groups.iter().flat_map(|group| &group.places);
        let mut selects_any = false;
        for place in probed.chain(&self.unprobed).filter(|it| own.selects(it)) {
            if place.architecture() == architecture {
                return true;
            }
            selects_any = true;
        }
        // Its nodes are yet to join.
        !selects_any
    }
}

#[cfg(test)]
mod tests {
    use crate::{names::ARCHITECTURE, testing::*};
    use serde_json::json;

    #[test]
    fn a_pod_needs_only_the_builds_for_the_nodes_that_it_can_select() {
        let nodes = [
            node("x", "H100").labelled(ARCHITECTURE, "amd64"),
            node("grace", "H100").labelled(ARCHITECTURE, "arm64"),
        ];
        let host = "kubernetes.io/hostname";
        for (key, operator, value, is_complete, expected) in [
            ("zone", "NotIn", "a", true, "amd64 arm64"),
            (ARCHITECTURE, "In", "amd64", true, "amd64"),
            (ARCHITECTURE, "NotIn", "amd64", false, "arm64"),
            (host, "In", "grace", true, "arm64"),
            (host, "In", "grace", false, "amd64 arm64"),
            (host, "In", "absent", true, "amd64 arm64"),
        ] {
            let mut cluster = Cluster::of(nodes.clone());
            cluster.growth.is_complete = is_complete;
            let selector =
                selector(json!([{ "key": key, "operator": operator, "values": [value] }]));
            let mut needed = vec!["amd64", "arm64", "s390x"];
            needed.retain(|it| cluster.fleet().may_use_for(&selector, it));
            assert_eq!(needed.join(" "), expected, "{key} {operator} {value}");
        }
    }
}
