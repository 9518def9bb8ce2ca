//! The places where a GPU pod could run, grouped by profile.

pub(crate) mod clouds;
mod exports;
mod place;
mod pool;
mod profile;
mod published;
mod records;
mod resources;
mod sources;

pub use place::{Health, Labels, Place, PlaceCount};
pub use pool::Pool;
pub use profile::{FactSource, Facts, Profile};
pub use published::{FleetSpec, ProfileCount, PublishedFleet};
pub use records::{Marks, NodeReader, NodeRecord, ProbeRecord, SliceRecord};
pub use resources::Resources;
pub use sources::{NodeName, NodeState, NodeStates, Silences, Sources};

use crate::pod::Selector;
use cudafit_compat::{Finding, RuntimeMode};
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

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Place>> {
        self.places.iter().filter(|place| !place.is_pool)
    }

    pub fn pools(&self) -> impl Iterator<Item = &Arc<Place>> {
        self.places.iter().filter(|place| place.is_pool)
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

#[derive(Debug, Default, PartialEq)]
pub struct Fleet {
    /// Sorted by label.
    pub groups: Vec<Group>,
    /// GPU nodes of which nothing is known. Any image may fit them.
    pub unprobed: Vec<Arc<Place>>,
    /// No autoscaler can add a kind of node that is not here.
    pub is_complete: bool,
    /// The clouds' GPU model labels that are in use, with their values.
    pub(crate) model_labels: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Fleet {
    pub fn of(
        nodes: &NodeStates,
        pools: &[Pool],
        runtime: Option<RuntimeMode>,
        is_complete: bool,
    ) -> Self {
        let nodes = nodes
            .values()
            .map(|node| (node.place.clone(), node.facts.clone()));
        let pools = pools
            .iter()
            .map(|pool| (Arc::new(pool.place()), Some(pool.facts(runtime))));
        Self::of_places(nodes.chain(pools), is_complete)
    }

    pub fn of_places(
        places: impl IntoIterator<Item = (Arc<Place>, Option<Facts>)>,
        is_complete: bool,
    ) -> Self {
        let mut fleet = Self {
            is_complete,
            ..Self::default()
        };
        let mut groups: HashMap<Arc<Profile>, Group> = HashMap::new();
        for (place, facts) in places {
            fleet.note_model_labels(&place);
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

    fn note_model_labels(&mut self, place: &Place) {
        for key in clouds::model_labels() {
            if let Some(model) = place.labels.get(key) {
                self.model_labels
                    .entry(key)
                    .or_default()
                    .insert(model.to_owned());
            }
        }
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
            cluster.is_complete = is_complete;
            let selector =
                selector(json!([{ "key": key, "operator": operator, "values": [value] }]));
            let mut needed = vec!["amd64", "arm64", "s390x"];
            needed.retain(|it| cluster.fleet().may_use_for(&selector, it));
            assert_eq!(needed.join(" "), expected, "{key} {operator} {value}");
        }
    }
}
