//! The nodes without their names: those that the scheduler cannot tell apart are one kind, with a count.

use super::{
    Fleet, Health, Labels, Place, Resources,
    likeness::Likeness,
    naming::NodeNames,
    withheld::{LabelCensus, Withheld},
};
use crate::{Interner, crd, dra::Device, names};
use k8s_openapi::{
    api::core::v1::Taint, apimachinery::pkg::api::resource::Quantity, jiff::Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::Not, sync::Arc};

/// The `Fleet` is one object, and etcd takes none above 1.5 MiB.
const MAX_BYTES: usize = 512 << 10;

/// No kind is smaller, so more than fit by this measure need not be written out.
const MIN_KIND_BYTES: usize = 256;

/// A label with more values than this is withheld. Each is tried in turn, until the kinds are few enough.
const MOST_VALUES: [usize; 4] = [64, 16, 4, 1];

/// Nodes with the same profile, labels, taints, devices and state, and of nearly the same size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeKind {
    /// One of the profiles. It is empty if their GPU is not known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub profile: String,
    #[schemars(with = "i64")]
    pub count: usize,
    #[schemars(schema_with = "crd::any_object")]
    labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crd::any_objects")]
    taints: Vec<Taint>,
    /// The most that one of them offers.
    #[schemars(schema_with = "crd::any_object")]
    resources: BTreeMap<String, Quantity>,
    /// Of the devices that they have more of than they offer now.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "crd::any_object")]
    capacity: BTreeMap<String, Quantity>,
    /// The kinds of GPU that they offer through DRA.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crd::any_objects")]
    devices: Vec<Arc<Device>>,
    #[serde(default, skip_serializing_if = "Not::not")]
    cordoned: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    not_ready: bool,
    /// They are not ready, and nothing says that they will be.
    #[serde(default, skip_serializing_if = "Not::not")]
    dead: bool,
}

/// All of a fleet's nodes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeKinds {
    pub kinds: Vec<NodeKind>,
    /// The keys of the labels that are left out. One that ends in * stands for all that start so, and one that starts with # is a digest.
    #[schemars(with = "Vec<String>")]
    pub withheld_labels: Arc<Withheld>,
}

/// A node, and the label of its profile.
type Member<'a> = (&'a str, &'a Place);

impl NodeKinds {
    /// `None` if the nodes differ too much, whichever labels are left out.
    pub(super) fn of(fleet: &Fleet) -> Option<Self> {
        let mut members = Vec::new();
        for group in &fleet.groups {
            members.extend(group.nodes().map(|node| (group.label.as_str(), &**node)));
        }
        members.extend(fleet.unprobed.iter().map(|node| ("", &**node)));

        let nodes = members.iter().map(|(_, node)| *node);
        let names = NodeNames::of(nodes.clone());
        let census = LabelCensus::of(nodes, &names);
        MOST_VALUES
            .iter()
            .find_map(|&most| Self::unless_too_large(&members, &names, &census, most))
    }

    fn unless_too_large(
        members: &[Member],
        names: &NodeNames,
        census: &LabelCensus,
        most_values: usize,
    ) -> Option<Self> {
        let shows_label = |key: &str| census.shows(key, most_values);
        let mut alike: BTreeMap<Likeness, Vec<&Place>> = BTreeMap::new();
        for &(profile, node) in members {
            let likeness = Likeness::of(profile, node, names, shows_label);
            alike.entry(likeness).or_default().push(node);
            if alike.len() * MIN_KIND_BYTES > MAX_BYTES {
                return None;
            }
        }
        let kinds = alike
            .iter()
            .map(|(likeness, nodes)| NodeKind::of(likeness, nodes));
        let all = Self {
            kinds: kinds.collect(),
            withheld_labels: Arc::new(census.withheld(most_values)),
        };
        let bytes = serde_json::to_vec(&all).ok()?.len();
        (bytes <= MAX_BYTES).then_some(all)
    }
}

impl NodeKind {
    fn of(likeness: &Likeness, nodes: &[&Place]) -> Self {
        let mut resources = Resources::default();
        for node in nodes {
            resources = resources.at_least(&node.resources);
        }
        let labels = likeness.labels.iter();
        let taints = likeness.taints.iter().map(|&(key, value, effect)| Taint {
            key: key.to_owned(),
            value: value.map(str::to_owned),
            effect: effect.to_owned(),
            time_added: None,
        });
        Self {
            profile: likeness.profile.to_owned(),
            count: nodes.len(),
            labels: labels
                .map(|&(key, value)| (key.into(), value.into()))
                .collect(),
            taints: taints.collect(),
            resources: resources.quantities(),
            capacity: nodes[0].capacity.quantities(),
            devices: likeness.devices.to_vec(),
            cordoned: likeness.is_cordoned,
            not_ready: likeness.is_down,
            dead: likeness.is_dead,
        }
    }

    /// For nodes of which nothing is published but their profile's labels and their health.
    pub(super) fn with_health(
        mut labels: BTreeMap<String, String>,
        health: Health,
        count: usize,
    ) -> Self {
        labels.insert(names::HEALTH.to_owned(), health.to_string());
        Self {
            profile: labels.get(names::PROFILE).cloned().unwrap_or_default(),
            count,
            labels,
            resources: Resources::one(names::WHOLE_GPU).quantities(),
            ..Self::default()
        }
    }

    /// Any one of its nodes.
    pub(super) fn place(&self, withheld: &Arc<Withheld>) -> Place {
        let name = match self.profile.as_str() {
            "" => "a node whose GPU is not known".to_owned(),
            profile => format!("a node of profile {profile}"),
        };
        Place {
            name,
            labels: Labels::new(&self.labels, &mut Interner::default()),
            withheld: Some(withheld.clone()),
            taints: self.taints.clone(),
            is_cordoned: self.cordoned,
            down_since: self.not_ready.then(Timestamp::default),
            is_dead: self.dead,
            has_gpus: true,
            resources: Resources::of(&self.resources).unwrap_or_default(),
            capacity: Resources::of(&self.capacity).unwrap_or_default(),
            devices: self.devices.clone(),
            ..Place::default()
        }
    }
}
